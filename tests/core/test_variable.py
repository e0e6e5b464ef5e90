import pytest

from bnspec.core.variable import DEFAULT_MISSING, Variable


@pytest.mark.parametrize(
    ("states", "text", "code"),
    [
        (("no", "yes"), " YES ", 1),
        (("a", "A"), "A", 1),
        (("a", "A"), " A ", 1),
        (("ab", "AB"), "Ab", None),
        (("0", "1"), "1.0", 1),
        (("01", "1"), "01", 0),
        (("01", "1"), "1.0", None),
        (("EU", "NA"), "na", 1),
        (("EU", "NA"), "N/A", 2),
        (("None", "null"), "None", 0),
        (("don't know", "10-20"), "Don\u2019t  know", 0),
        (("don't know", "10-20"), "10\u201320", 1),
        *((("<=20", "20-50", ">50"), text, 0) for text in ("\u226420", "\u2264 20", "<= 20")),
        *((("<=20", "20-50", ">50"), text, 1) for text in ("20 - 50", "20 \u2013 50", "20- 50", "20 -50")),
        (("\u2264 20", "> 50"), ">50", 1),
        (("<=20", "20-50", ">50"), "<20", None),
        (("12", "3"), "1 2", None),
        (("caf\u00e9",), "cafe\u0301", 0),
        (("9007199254740992", "9007199254740993"), "9007199254740993.0", 1),
    ],
)
def test_a_cell_names_a_state_only_if_it_leaves_one_candidate(states, text, code):
    assert Variable("X", states).code(text) == code


def test_markers_apply_before_cuts_and_a_cut_belongs_to_the_state_above():
    age = Variable("Age", ("young", "old"), cuts=(40,), missing=(*DEFAULT_MISSING, "-999"))
    assert [age.code(text) for text in ("39.9", "40", "-999.0", "", "old", "forty")] == [0, 1, 2, 2, 1, None]


def test_a_spelling_wins_over_a_marker():
    variable = Variable("X", ("normal", "raised"), spellings=(("0",), ("1", "?")), missing=("0", "?", "9"))
    assert [variable.code(text) for text in ("0.0", "?", "9.0")] == [0, 1, 2]
