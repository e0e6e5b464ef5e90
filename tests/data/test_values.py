"""States that are discovered, numbers and weights."""

import itertools
import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import yaml

from bnspec.core.variable import DEFAULT_MISSING, Variable
from bnspec.data.coding.read import read_cases
from bnspec.data.files.source import Source
from tests.data.support import faults, places, tally

BINNED = [Variable("X", ("low", "high"))]


def column(*cells, separator="\t"):
    return "".join(f"{cell}{separator}{'k' if r else 'K'}\n" for r, cell in enumerate(["X", *cells]))


@pytest.mark.parametrize(
    ("cells", "states", "ordered"),
    [
        (["10", "9.0", "-1", "+9", "1e1"], ("-1", "9", "10"), True),
        (["x10", "X9", "x1"], ("x1", "X9", "x10"), False),
        (["Yes", "yes ", "yes", "NO"], ("NO", "yes"), False),
        (["Yes", "yes", "NA"], ("yes",), False),
        (["01", "1", "02"], ("01", "1", "02"), True),
        (["1,5", "2", "1.5"], ("1.5", "2"), True),
        (["1,2", "1,2,3", "none"], ("1,2", "1,2,3", "none"), False),
        (["01/02/2024", "02/01/2024"], ("01/02/2024", "02/01/2024"), False),
        (["None", "nil", "?"], ("nil", "None"), False),
    ],
)
def test_states_seen_do_not_depend_on_the_order_of_rows(saved, cells, states, ordered):
    for order in itertools.islice(itertools.permutations(cells), 0, None, 5):
        found = read_cases(saved(column(*order)), [Variable("X", ())]).variables[0]
        assert (found.states, found.ordered) == (states, ordered)


def test_discovered_columns_follow_the_declared_ones_by_name(saved):
    declared = [Variable("Z", ("p", "q", "unseen"), column="z_raw"), Variable("H", ("0", "1"), hidden=True)]
    cases = read_cases(saved("id,C,z_raw,Empty,B\n1,b,q,,u\n2,c,p,,u\n"), declared, discover=True, ignore=["id"])
    assert [(v.name, v.size) for v in cases.variables] == [("Z", 3), ("H", 2), ("B", 1), ("C", 2)]
    assert (cases.missing(1), [warning.code for warning in cases.warnings]) == (2, ["empty-column"])


def test_limits_on_undeclared_columns(saved):
    words, numbers = [f"w{k}" for k in range(65)], list(range(13))
    assert len(tally(saved(column(*words[:64])))) == 64
    assert len(tally(saved(column(*numbers[:12], "1.0", "NA")))) == 13
    assert "ignore" in faults(saved(column(*words)))[0].hint
    assert "`cuts` or `bins`" in faults(saved(column(*numbers)))[0].hint
    assert len(tally(saved(column(*range(300))), [Variable("X", ())])) == 300


@pytest.mark.parametrize(
    ("text", "options", "code"),
    [
        ("A,B\nx,y\n", {"ignore": ["C"]}, "missing-column"),
        ("A,,B\nx,y,z\n", {}, "nameless-column"),
        ("A,B\nx,\nx,y\n", {"missing": ["?"]}, "unknown-value"),
        ("A,B\nx,#DIV/0!\nx,1\n", {}, "unknown-value"),
    ],
)
def test_discovery_drops_and_invents_nothing(saved, text, options, code):
    assert [fault.code for fault in faults(saved(text), **options)] == [code]


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        (column("1.234", "2"), {}, [1.234, 2]),
        (column("1.234", "2,5"), {}, [2.5, 1234]),
        (column("1,234", "2,5", separator=";"), {}, [1.234, 2.5]),
        (column('"1,234"', "2.5", separator=","), {}, [2.5, 1234]),
        (column("1.234.567,5", "1 000", "\u22123", separator=";"), {}, [-3, 1000, 1234567.5]),
        ("X;Y\n1.234;0,5\n7;1\n", {}, [7, 1234]),
        (column("1,234"), {"decimal": ","}, [1.234]),
        (column("1,234"), {"decimal": "."}, [1234]),
    ],
)
def test_numbers_are_read_as_their_file_shows(saved, text, options, values):
    assert read_cases(saved(text, **options), BINNED, bins={0}).numbers[0].tolist() == values


@pytest.mark.parametrize(
    "text",
    [column("7", "1,234"), column("7", "1.234", separator=";"), column("950", "1.234"), column("1,5", "1.234", "1.5")],
)
def test_a_number_in_doubt_is_never_guessed(saved, text):
    declared = [Variable("X", ("1", "1.5", "7", "950", "1234"))]
    cut = [Variable("X", ("low", "high"), cuts=(5,))]
    for variables, options in [((), {}), (declared, {}), (cut, {}), (BINNED, {"bins": {0}})]:
        assert places(faults(saved(text), variables, **options)) == [("ambiguous-number", 3)]


def test_a_decimal_comma_far_down_the_file_still_casts_doubt(saved):
    assert faults(saved(column("1.234", *["7"] * 40_000, "1,5")), BINNED, bins={0})[0].code == "ambiguous-number"


@pytest.mark.parametrize("mark", ".,")
@pytest.mark.parametrize("rows", [20, 2000])
def test_cuts_and_markers_on_few_and_on_many_numbers(saved, rows, mark):
    values = np.r_[np.random.default_rng(0).normal(5, 3, rows).round(3), 4.0, 6.5]
    source = saved(
        column(*(f"{value}".replace(".", mark) for value in values), "-999", f"-999{mark}0", "NA", separator=";")
    )
    missing = (*DEFAULT_MISSING, "-999")
    cut = Variable("X", ("a", "b", "c"), cuts=(4, 6.5), missing=missing)
    assert read_cases(source, [cut]).weights.tolist() == [*np.bincount(np.digitize(values, [4, 6.5])), 3]
    data = read_cases(source, [Variable("X", ("a", "b"), missing=missing)], bins={0}).coded()
    assert data.variables[0].cuts == pytest.approx([np.median(values)])


@pytest.mark.parametrize("cell", ["12 kg", "inf", "1e999", "2024-01-02", "low"])
def test_a_binned_column_holds_numbers_only(saved, cell):
    assert places(faults(saved(column(1, cell, 3)), BINNED, bins={0})) == [("not-a-number", 3)]


def test_a_contingency_table_equals_its_rows(saved):
    counted = saved("A,n\nYes,1\nyes,2.0\nno,2\nmaybe,0\nYes,0\n", weight="n")
    assert tally(counted) == tally(saved("A\nyes\nno\nYes\nyes\nno\n", "rows.csv")) == {("no",): 2, ("yes",): 3}
    assert read_cases(counted, [], discover=True).variables[0].states == ("no", "yes")


@pytest.mark.parametrize("cell", ["-1", "0.5", "", "many", "1e30"])
def test_weights_are_whole_counts(saved, cell):
    assert places(faults(saved(f"A,n\nx,1\nx,{cell}\n", weight="n"))) == [("bad-weight", 3)]


def test_a_shard_can_be_read_elsewhere(saved):
    task = pickle.dumps(partial(read_cases, saved("X\nlow\nhigh\nlow\n"), BINNED))
    assert pickle.loads(pickle.dumps(pickle.loads(task)())).coded().weights.tolist() == [2, 1]


def test_files_may_order_their_columns_differently_but_not_add_any(saved):
    paths = [saved(text, f"{k}.csv").paths[0] for k, text in enumerate(["A,B\nx,1\n", "B;A\n2;y\n", "A,B,C\nx,1,z\n"])]
    assert tally(Source(tuple(paths[:2]))) == {("x", "1"): 1, ("y", "2"): 1}
    assert faults(Source(tuple(paths)))[0].code == "extra-column"


@pytest.mark.parametrize(
    ("cells", "count"),
    [
        (["AA", "Aa", "aa"], 3),
        (["AaBb", "AABb", "aabb"], 3),
        (["Y", "y", "n"], 2),
        (["M", "m", "F"], 2),
        (["New York", "new york", "NEW YORK"], 1),
        (["1", "1.0", "1.00"], 1),
    ],
)
def test_letter_case_that_plainly_matters_or_does_not(saved, cells, count):
    assert len(tally(saved(column(*cells)))) == count


@pytest.mark.parametrize(
    "cells", [("A", "a"), ("mPa", "MPa"), ("allele B", "allele b"), ("1.1", "1.10"), ("XX", "xx"), ("AABB", "aabb")]
)
def test_unclear_spellings_are_shown_both_ways(saved, cells):
    source = saved(column(*cells, "z"))
    (fault,) = faults(source)
    apart, joined = (yaml.load(line, yaml.BaseLoader)["states"] for line in fault.hint.splitlines()[1:])
    assert len(tally(source, [Variable("X", tuple(apart))])) == 3
    assert len(tally(source, [Variable("X", tuple(joined), spellings=tuple(map(tuple, joined.values())))])) == 2


CUT = Variable("X", ("a", "b", "c"), cuts=(5, 20), range=(0, 50), missing=("-9",))


def test_a_bound_falls_in_the_bin_that_holds_all_of_it(saved):
    cells = ["<5", "< 0,5", "\u22644", ">20", ">=20", "0", "50", "-9"]
    assert tally(saved(column(*cells)), [CUT]) == {("a",): 4, ("c",): 3, (None,): 1}
    for cell in ("<=5", "<10", ">19.9"):
        assert places(faults(saved(column(1, cell)), [CUT])) == [("straddles-cut", 3)]
    assert places(faults(saved(column(1, "<5"), unknown="missing"), BINNED, bins={0})) == [("straddles-cut", 3)]


@pytest.mark.parametrize("rows", [3, 600])
@pytest.mark.parametrize("bins", [(), {0}])
def test_a_value_outside_the_range(saved, rows, bins):
    variable = replace(CUT, cuts=()) if bins else CUT
    text = column(-999, 50.5, *np.linspace(0, 50, rows).round(2))
    assert places(faults(saved(text), [variable], bins=bins)) == [("out-of-range", 2), ("out-of-range", 3)]
    cases = read_cases(saved(text, unknown="missing"), [variable], bins=bins)
    assert (cases.missing(0), [warning.code for warning in cases.warnings]) == (2, ["unknown-value"])


def test_a_number_names_the_state_that_it_is_the_value_of(saved):
    depth = Variable("X", ("shallow", "deep"), values=(0.1, 4.0))
    assert tally(saved(column("0.10", 4, "deep")), [depth]) == {("shallow",): 1, ("deep",): 2}
    assert faults(saved(column(2)), [depth])[0].code == "unknown-value"


@pytest.mark.parametrize("marker", ["*", ".", "NULL", "\\N", "<NA>", ".a", "NaT"])
@pytest.mark.parametrize("values", [("no", "yes"), ("0", "1")])
def test_a_marker_is_no_state_until_the_spec_says_so(saved, marker, values):
    source = saved(column(*values, marker))
    (fault,) = faults(source)
    assert fault.code == "unclear-states"
    missing, states = (next(iter(yaml.load(line, yaml.BaseLoader).values())) for line in fault.hint.splitlines()[1:])
    assert tally(source, missing=missing) == {("k", cell): 1 for cell in (*values, None)}
    assert tally(source, [Variable("X", tuple(states))])[marker,] == 1


@pytest.mark.parametrize("count", [3, 400])
def test_a_point_that_nothing_shows_to_be_the_decimal_mark_is_not_taken_in_silence(saved, count):
    cells = [f"{20 + k / 8:.3f}" for k in range(count)]
    source, halves = saved(column(*cells)), Variable("X", ("low", "high"))
    assert places(faults(source, [replace(halves, cuts=(20_200,))])) == [("ambiguous-number", 2)]
    expected = {("low",): 2, ("high",): count - 2}
    assert tally(replace(source, decimal=","), [replace(halves, cuts=(20_200,))]) == expected
    assert tally(source, [replace(halves, cuts=(20.2,))]) == expected
    assert not read_cases(source, [replace(halves, cuts=(20.2,))]).warnings
    assert places(read_cases(source, [halves], bins=[0]).warnings) == [("ambiguous-number", 2)]
    assert not read_cases(replace(source, decimal="."), [halves], bins=[0]).warnings
    shown = saved(column(*cells, "0.125"))
    assert not read_cases(shown, [halves], bins=[0]).warnings
    assert tally(shown, [replace(halves, cuts=(20_200,))]) == {("low",): count + 1}


def test_thousands_among_few_numbers_are_asked_about(saved):
    assert places(read_cases(saved(column("1.000", "2.500")), [], discover=True).warnings) == [("ambiguous-number", 2)]
    assert places(faults(saved(column("50", "1.200")))) == [("ambiguous-number", 3)]
    assert tally(saved(column("50", "1.234"))) == {("k", "50"): 1, ("k", "1.234"): 1}


@pytest.mark.parametrize("state", ["Nat", "NAT", "none", "unknown", "-"])
def test_a_word_that_is_no_marker_is_a_state(saved, state):
    assert tally(saved(column("a", state))) == {("k", "a"): 1, ("k", state): 1}


def test_na_beside_a_region_is_asked_about(saved):
    source = saved(column("EU", "NA", "AS"))
    (fault,) = faults(source)
    for line, third in zip(fault.hint.splitlines()[1:], ("NA", None), strict=True):
        states = tuple(yaml.load(line, yaml.BaseLoader)["states"])
        assert tally(source, [Variable("X", states)]) == {("EU",): 1, ("AS",): 1, (third,): 1}
    assert tally(source, missing=("",))["k", "NA"] == tally(saved(column("AA", "NA", "AG")))["k", None] == 1
