"""A Netica model's words and inputs, on the way to a spec and back."""

import io
import re

import pandas as pd
import pytest
from click.testing import CliRunner

import bnspec
from bnspec.cli.main import bnspec as command
from bnspec.formats import read, write
from tests.formats.support import saved
from tests.formats.test_editors import ROWS, convert, diff, dne

STATES = "states = (a, b, c);"
# As Netica saves it: a line may be continued inside a character, and bytes that print stand for themselves.
WIDE = '"\\FF\\FE\\1C a\\00\\1D \\n\\\n\t\t\\00\\\\\\00\\"\\00\\E9\\000\\00"'
TEXT = '\u201ca\u201d\n\\"é0'


def test_utf16_text_is_read_and_written(tmp_path):
    titles = r'statetitles = ("\FF\FEe\22 \002\00", "b", "c");'
    spec = convert(dne(tmp_path, f"{titles} comment = {WIDE};"), "b.yaml")
    back = convert(spec, "c.dne")
    load = read(tmp_path / "a.dne").variables[0]
    assert (load.states[0], load.description) == ("\u2265 2", TEXT)
    assert read(back).variables[0].description == TEXT
    assert titles in back.read_text("ascii")


@pytest.mark.parametrize(
    "keys",
    [
        'statetitles = ("Not at all", "Some", ">= 2");',
        'statetitles = ("0 to <1", "1 to <2", ">= 2"); discrete = FALSE; levels = (0, 1, 2, INFINITY);',
        f'{STATES} statetitles = ("Year 0", "b", "Year 10"); levels = (0, 5, 10);',
    ],
)
def test_state_titles_and_the_name_go_back_to_netica(tmp_path, keys):
    source = dne(tmp_path, keys)
    text = convert(convert(source, "b.yaml"), "c.dne").read_text()
    assert re.search("statetitles.*?;", keys)[0] in text
    assert "bnet N {" in text
    assert "left-out" not in {note.code for note in write(read(source), tmp_path / "d.dne")}
    assert diff(source, tmp_path / "c.dne") == diff(source, source)


@pytest.mark.parametrize("comment", ["one \ntwo  words \n\n  three  ", "one \n \n# two", " one \ntwo", "one \ntwo\n "])
def test_a_comment_keeps_its_lines_and_stray_spaces(tmp_path, comment):
    escaped = comment.replace("\n", r"\n")
    spec = convert(dne(tmp_path, f'{STATES} comment = "{escaped}";'), "b.yaml")
    assert read(convert(spec, "c.dne")).variables[0].description == comment
    assert ("description: |-" in spec.read_text()) == (comment[0] != " " and comment[-2] != "\n")


def test_an_input_with_no_table_is_uniform_until_it_is_learned(tmp_path):
    nodes = f"node Load {{ {STATES} }}; node Crack {{ states = (no, yes); parents = (Load); probs = {ROWS}; }};"
    source = saved(tmp_path, "a.dne", f"bnet N {{ {nodes} }};")
    network = bnspec.read(source)
    assert network.query("Crack")["yes"] == pytest.approx((0.1 + 0.3 + 0.6) / 3)
    assert [found.code for found in network.warnings] == ["missing-table"]
    spec = convert(source, "b.yaml")
    saved(tmp_path, "a.csv", "Load,Crack\n" + "a,no\n" * 200)
    spec.write_text(spec.read_text() + "data: a.csv\nstrength: fixed\n")
    assert bnspec.read(spec).query("Load")["a"] > 0.95


def test_a_question_is_told_which_decision_it_leaves_open(tmp_path):
    network = bnspec.read(dne(tmp_path, f"{STATES} kind = DECISION;"))
    assert network.query("Crack", {"Load": "b"})["yes"] == pytest.approx(0.3)
    with pytest.raises(bnspec.BnspecError, match=r"no-utility.*does not set `Load`"):
        network.query("Crack")


@pytest.mark.parametrize("line", ["Load: [a, b, c]", "Load: {states: [a, b, c], ordered: descending}"])
def test_an_index_counts_the_states_as_they_are_listed(tmp_path, line):
    saved(tmp_path, "a.cas", "Load\n#0\n#0\n#1\na\n")
    lines = "bnspec: 1", "data: a.cas", "pipeline: [{fit: {method: ml}}]", f"variables: {{{line}}}"
    spec = saved(tmp_path, "b.yaml", "\n".join(lines))
    assert bnspec.read(spec).query("Load").to_dict() == pytest.approx({"a": 0.75, "b": 0.25, "c": 0})


def predicted(model, cases):
    return CliRunner().invoke(command, ["predict", str(model), str(cases), "--target", "Crack"])


@pytest.mark.parametrize("lines", [STATES, f"{STATES} discrete = FALSE; levels = (30, 20, 10, 0);"])
def test_an_index_is_that_of_the_netica_file(tmp_path, lines):
    result = predicted(dne(tmp_path, lines), saved(tmp_path, "a.cas", "Load\n#0\n#2\n"))
    assert [*pd.read_csv(io.StringIO(result.stdout))["P(Crack=yes)"]] == pytest.approx([0.1, 0.6])


@pytest.mark.parametrize(
    ("name", "k", "model"), [("a.cas", 3, "b.yaml"), ("a.csv", 1, "b.yaml"), ("a.cas", 1, "b.json")]
)
def test_an_index_that_has_no_sure_state_is_explained(tmp_path, name, k, model):
    result = predicted(convert(dne(tmp_path, STATES), model), saved(tmp_path, name, f"Load\n#{k}\n"))
    assert result.exit_code == 2
    assert f'{{STATE: ["#{k}"], ...}}' in result.output
