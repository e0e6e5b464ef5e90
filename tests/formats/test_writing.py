import re
from dataclasses import replace

import pygraphviz
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bnspec.core.diagnostics import BnspecError
from bnspec.core.variable import Variable
from bnspec.formats import read, read_model, write
from tests.formats.support import FILES, GARDEN, TABLE_FORMATS, assert_same, edges, saved
from tests.support import random_model

PIECES = [*" ,;:=|\"'`\\()[]{}<>&%#*-.\n\t\r\x00é日1a_", "//", "/*", "node", "table", "no", "&amp;", "\\n", "x" * 31]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join)
NAMES = st.lists(TEXTS.filter(str.strip), min_size=3, max_size=3, unique=True)


def awkward(names, states, text):
    variables = [Variable(name, tuple(states[: x.size])) for name, x in zip(names, GARDEN.variables, strict=True)]
    variables[0] = replace(variables[0], label=text, description=text)
    return replace(GARDEN, name=text, description=text, variables=tuple(variables))


@pytest.mark.parametrize("extension", [*TABLE_FORMATS, ".bif.gz"])
def test_a_round_trip_keeps_the_network(tmp_path, extension):
    model, path = random_model(1, size=12, max_states=4, max_parents=3), tmp_path / f"a{extension}"
    write(model, path)
    assert_same(read_model(path), model, [x.name for x in model.variables] if extension == ".uai" else None)


@pytest.mark.parametrize("extension", [*TABLE_FORMATS[:-1], ".dot"])
@settings(max_examples=50, derandomize=True, deadline=None)
@given(NAMES, NAMES, TEXTS)
def test_awkward_names_survive_or_are_reported(tmp_path_factory, extension, names, states, text):
    model, path = awkward(names, states, text), tmp_path_factory.getbasetemp() / f"awkward{extension}"
    report = "\n".join(note.message for note in write(model, path) if note.code == "renamed")
    again = read(path)
    assert again.graph == model.graph
    for old, new in zip(model.variables, again.variables, strict=True):
        for before, after in zip((old.name, *old.states), (new.name, *new.states), strict=False):
            assert before == after or f"`{before}` is `{after}`" in report
    if extension != ".dot":
        assert_same(again.model(), model, [x.name for x in again.variables])


def test_new_names_keep_the_meaning_and_the_old_name_becomes_a_label(tmp_path):
    income = Variable("Größe (€)", ("<=50K", ">50K"))
    season = Variable("Season", ("-1", "a b", "a_b"))
    write(replace(GARDEN, variables=(income, season, GARDEN.variables[2])), tmp_path / "a.xdsl")
    first, second, _ = read(tmp_path / "a.xdsl").variables
    assert (first.name, first.label, first.states) == ("Größe", "Größe (€)", ("le_50K", "gt_50K"))
    assert second.states == ("minus_1", "a_b_2", "a_b")


@pytest.mark.parametrize("extension", [".xmlbif", ".xdsl", ".net", ".dne"])
def test_details_are_kept_or_listed(tmp_path, extension):
    model = read_model(FILES / "garden.json")
    (note,) = write(model, tmp_path / f"a{extension}")
    assert re.findall("(?:for|;) the (.*?) of", note.message) == [
        "unsettled direction",
        *["cuts"] * (extension == ".xmlbif"),
        *("spellings", "missing markers", "column names", "`hidden` marks"),
    ]
    again = read(tmp_path / f"a{extension}")
    rain = again.variables[0]
    assert (again.name, again.description) == ("garden", "Is the lawn wet?")
    assert (rain.label, rain.description, rain.position) == ("Rain at night", "More than 1 mm.", (100, 50))


@pytest.mark.parametrize("extension", [".bif", ".xmlbif", ".net", ".dne"])
def test_a_network_may_lack_tables(tmp_path, extension):
    write(replace(read(FILES / "garden.bif"), tables=(GARDEN.tables[0], None, None)), tmp_path / f"a{extension}")
    again = read(tmp_path / f"a{extension}")
    assert (edges(again), again.tables[1:]) == (edges(GARDEN), (None, None))


@pytest.mark.parametrize("extension", [*TABLE_FORMATS, ".png"])
def test_a_refusal_leaves_the_old_file(tmp_path, extension):
    path = saved(tmp_path, f"a{extension}", "old")
    with pytest.raises(BnspecError):
        write(read(saved(tmp_path, "graph.txt", "A -> B")), path)
    assert path.read_text() == "old"


def test_one_warning_has_all_the_new_names(tmp_path):
    notes = write(awkward(["a b", "c d", "e"], ["<5", "5", ">5"], ""), tmp_path / "a.bif")
    (note,) = (x for x in notes if x.code == "renamed")
    assert all(f"is `{new}`" in note.message for new in ("a_b", "c_d", "lt_5"))


def test_learned_directions_are_kept_or_listed(tmp_path):
    model = replace(GARDEN, learned_edges=frozenset({(0, 2)}), trust_learned_directions=True)
    write(model, tmp_path / "a.json")
    again = read_model(tmp_path / "a.json")
    assert (again.learned_edges, again.trust_learned_directions) == ({(0, 2)}, True)
    assert "learned direction of `Rain -> Wet`" in write(model, tmp_path / "a.bif")[0].message


def test_graphviz_draws_names_as_text(tmp_path):
    write(awkward(['a"b', "<b>&lt;", "c\\N"], ["x", "y", "z"], ""), tmp_path / "a.dot")
    svg = pygraphviz.AGraph(str(tmp_path / "a.dot")).draw(format="svg", prog="dot").decode()
    assert sorted(re.findall(">([^<]*)</text>", svg)) == ["&lt;b&gt;&amp;lt;", "a&quot;b", "c\\N"]


def test_mermaid(tmp_path):
    model = replace(awkward(['<b>"x"', "end", "a_b"], ["x", "y", "z"], ""), open_edges=frozenset({(1, 2)}))
    write(model, tmp_path / "a.mmd")
    nodes = '  n0["#60;b#62;#34;x#34;"]\n  n1["end"]\n  n2["a_b"]\n'
    assert (tmp_path / "a.mmd").read_text() == f"flowchart TD\n{nodes}  n0 --> n2\n  n1 -.-> n2\n"
