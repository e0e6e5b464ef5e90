"""What Netica, Hugin, GeNIe and MSBN put in their files beside plain tables."""

import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import bnspec
from bnspec.cli import convert as convert_cli
from bnspec.cli import diff as diff_cli
from bnspec.cli import predict as predict_cli
from bnspec.core.diagnostics import BnspecError
from bnspec.formats import read, read_model, write
from bnspec.pipeline.load import load_spec
from tests.formats.support import FILES, GARDEN, TABLE_FORMATS, assert_same, saved

ROWS = "((0.9, 0.1), (0.7, 0.3), (0.4, 0.6))"


def dne(folder, load, table=f"probs = {ROWS};", prior="(0.2, 0.3, 0.5)"):
    nodes = f"node Load {{ {load} probs = {prior}; }};\nnode Crack {{ states = (no, yes); parents = (Load); {table} }};"
    return saved(folder, "a.dne", f"bnet N {{\n{nodes}\n}};")


def xdsl(folder, nodes):
    return saved(folder, "a.xdsl", f'<smile version="1.0" id="N"><nodes>{nodes}</nodes></smile>')


def convert(source, name):
    result = CliRunner().invoke(convert_cli.command, [str(source), str(target := source.with_name(name))])
    assert result.exit_code == 0, result.output
    return target


def diff(first, second):
    return json.loads(CliRunner().invoke(diff_cli.command, [str(first), str(second), "--json"]).stdout)


def risks(path, loads):
    network = bnspec.read(path)
    return [round(network.query("Crack", {"Load": load})["yes"], 9) for load in loads]


def refusals(path):
    with pytest.raises(BnspecError) as caught:
        read(path)
    return caught.value.diagnostics


@pytest.mark.parametrize("extension", [".dne", ".net", ".xdsl", ".json"])
@pytest.mark.parametrize(
    ("keys", "loads", "outside"),
    [
        ("discrete = FALSE; levels = (0, 2, 4, 9);", [0, 2, 9], 9.5),
        ("discrete = FALSE; levels = (0, 0, 4, 9);", [0, 1e-9, 4], -1),
        ("discrete = FALSE; levels = (0, 2, 2, 9);", [1.999, 2, 2.001], -1),
        ("discrete = FALSE; levels = (0, 2, 9, 9);", [0, 8.999, 9], 10),
        ("discrete = FALSE; levels = (9, 4, 2, 0); states = (high, mid, low);", [4, 2, 0], 10),
        ("discrete = FALSE; levels = (INFINITY, 4, 0, 0);", [1e9, 0.1, 0], -1),
        ("discrete = FALSE; levels = (-INFINITY, 2, 4, INFINITY);", [-1e9, 3, 1e9], "x"),
        ('discrete = FALSE; levels = (0, 2, 4, 9); statetitles = (, "high", "low");', [1, 3, 5], 10),
        ('discrete = FALSE; levels = (0, 2, 4, 9); statetitles = ("1", "2", "3");', [1, 3, 5], 10),
        ("discrete = TRUE; levels = (-1, 0.5, 7); states = (a, b, c);", [-1, 0.5, 7], 3),
    ],
)
def test_levels_place_numbers_and_survive_a_spec(tmp_path, extension, keys, loads, outside):
    source = dne(tmp_path, keys)
    again = convert(convert(source, "b.yaml"), f"c{extension}")
    assert risks(source, loads) == risks(again, loads) == [0.1, 0.3, 0.6]
    assert [bnspec.read(again).query("Load", {"Crack": "yes"}).max()] == pytest.approx([0.3 / 0.41])
    with pytest.raises(BnspecError):
        risks(again, [outside])
    assert diff(source, again)["same"]


def test_netica_gets_its_own_levels_back(tmp_path):
    text = convert(
        convert(dne(tmp_path, "discrete = FALSE; levels = (0, 0, 4, INFINITY);"), "b.yaml"), "c.dne"
    ).read_text()
    assert "levels = (0, 0, 4, INFINITY);" in text
    assert text.count("states =") == 1


@pytest.mark.parametrize("levels", ["0, 4, 2, 9", "0, 2, 2, 2", "0, x, 4, 9", "0, 2, INFINITY, INFINITY"])
def test_levels_that_make_no_intervals_are_refused(tmp_path, levels):
    assert [found.code for found in refusals(dne(tmp_path, f"discrete = FALSE; levels = ({levels});"))] == [
        "bad-network"
    ]


def test_a_function_into_falling_levels(tmp_path):
    text = """bnet N { node A { states = (a, b, c); probs = (0.2, 0.3, 0.5); };
        node B { discrete = FALSE; levels = (9, 4, 0); states = (big, small); parents = (A);
            functable = (5, #1, big); };
    };"""
    assert bnspec.read(saved(tmp_path, "a.dne", text)).query("B")["big"] == pytest.approx(0.7)


def test_a_row_may_name_a_state_or_be_impossible(tmp_path):
    path = dne(tmp_path, "states = (a, b, c);", "probs = ((#1), (no), (@imposs, @imposs));", "(0.2, 0.8, 0)")
    assert bnspec.read(path).query("Crack")["yes"] == pytest.approx(0.2)
    assert [found.code for found in read(path).warnings] == ["read-in-doubt"]


@pytest.mark.parametrize("table", ["probs = ((#1), (0, 1), (@imposs, @imposs));", "functable = (no, yes, @undef);"])
def test_a_row_without_numbers_that_can_occur_is_refused(tmp_path, table):
    (found,) = refusals(dne(tmp_path, "states = (a, b, c);", table))
    assert "no numbers given `Load=c`" in found.message


@pytest.mark.parametrize("table", ["probs = ((0.9, 0.1), (0, 1), (*, *));", "functable = (no, yes, @undef);"])
def test_an_undefined_row_is_refused_though_a_table_is_yet_to_be_learned(tmp_path, table):
    (found,) = refusals(dne(tmp_path, "states = (a, b, c);", table, prior="(*, *, *)"))
    assert "no numbers given `Load=c`" in found.message


def test_an_impossible_row_is_tested_if_the_tables_above_it_are_there(tmp_path):
    table = "probs = ((0.9, 0.1), (0, 1), (@imposs, @imposs));"
    assert read(dne(tmp_path, "states = (a, b, c);", table, prior="(*, *, *)")).tables[1][2].tolist() == [0.5, 0.5]
    (found,) = refusals(dne(tmp_path, "states = (a, b, c);", table + " }; node Other { states = (x, y);"))
    assert "no numbers given `Load=c`" in found.message


@pytest.mark.parametrize(
    ("keys", "cells"),
    [
        ('states = (a, b, c); statetitles = ("A", "In between", "Full");', ["a", '"In between"', "Full"]),
        ('states = (a, b, c); statetitles = ("Top", , "End"); discrete = FALSE; levels = (9, 4, 2, 0);', "Top b End"),
        ("numstates = 3;", "#0 #1 #2"),
    ],
)
def test_a_case_file_gives_states_by_their_titles_or_indices(tmp_path, keys, cells):
    spec = convert(dne(tmp_path, keys), "b.yaml")
    cases = saved(tmp_path, "a.cas", "\n".join(["Load", *(cells.split() if isinstance(cells, str) else cells), ""]))
    for model in (tmp_path / "a.dne", spec):
        rows = CliRunner().invoke(predict_cli.command, [str(model), str(cases), "--target", "Crack"]).stdout
        found = [float(row["P(Crack=yes)"]) for row in csv.DictReader(rows.splitlines())]
        assert found == pytest.approx([0.1, 0.3, 0.6])


def test_a_title_never_takes_the_place_of_another_state(tmp_path):
    path = dne(tmp_path, 'states = (a, b, c); statetitles = ("B", "A", "Full");')
    assert risks(path, "AB") == [0.1, 0.3]
    assert "state titles" in read(path).warnings[0].message


def test_nodes_inherit_what_they_do_not_state(tmp_path):
    text = """define node flag { kind = NATURE; states = (no, yes); probs = (0.5, 0.5); };
        bnet N { define node rare (flag) { probs = (0.99, 0.01); };
        node A (rare) { }; node B (flag) { states = (f, t); }; };"""
    model = read_model(saved(tmp_path, "a.dne", text))
    assert [(x.name, x.states) for x in model.variables] == [("A", ("no", "yes")), ("B", ("f", "t"))]
    assert [table[0, 1] for table in model.tables] == [0.01, 0.5]
    assert "`odd`" in refusals(saved(tmp_path, "b.dne", text.replace("A (rare)", "A (odd)")))[0].message


@pytest.mark.parametrize("extension", [".dne", ".net"])
@pytest.mark.parametrize("counts", ["20", "(20, 20, 20)"])
def test_experience_becomes_strength_and_back(tmp_path, counts, extension):
    spec = convert(dne(tmp_path, "states = (a, b, c);", f"probs = {ROWS}; numcases = {counts};"), "b.yaml")
    assert "    strength: 20\n" in spec.read_text()
    assert {v: rows.tolist() for v, rows in read(convert(spec, f"c{extension}")).experience.items()} == {1: [20] * 3}


def test_cases_add_to_the_experience(tmp_path):
    spec = convert(dne(tmp_path, "states = (a, b, c);", f"probs = {ROWS}; numcases = 20;"), "b.yaml")
    saved(tmp_path, "cases.csv", "Load,Crack\na,yes\na,no\nc,no\n")
    spec.write_text(spec.read_text() + "data: cases.csv\nstrength: fixed\n")
    assert read(convert(spec, "c.dne")).experience[1].tolist() == [22, 20, 21]
    assert "experience" not in convert(spec, "c.net").read_text()


@pytest.mark.parametrize("extension", [".dne", ".net"])
def test_uneven_experience_becomes_a_strength_for_each_row_and_back(tmp_path, extension):
    source = dne(tmp_path, "discrete = FALSE; levels = (9, 4, 2, 0);", f"probs = {ROWS}; numcases = (1, *, 3);")
    assert read(convert(convert(source, "b.yaml"), f"c{extension}")).experience[1].tolist() == [3, 0, 1]


@pytest.mark.parametrize("gap", ["", "b,\n"])
def test_each_row_is_updated_by_its_own_experience(tmp_path, gap):
    spec = convert(dne(tmp_path, "states = (a, b, c);", f"probs = {ROWS}; numcases = (9, *, 1);"), "b.yaml")
    saved(tmp_path, "cases.csv", "Load,Crack\na,yes\nb,yes\nc,yes\n" + gap)
    spec.write_text(spec.read_text().replace("  Load:\n    p", "  Load:\n    strength: 5\n    p") + "data: cases.csv\n")
    with pytest.raises(BnspecError, match=r"missing-strength.*`Load=b`"):
        bnspec.read(spec)
    spec.write_text(spec.read_text() + "strength: fixed\n")
    expected = [(0.1 * 9 + 1) / 10, 0.3, (0.6 + 1) / 2]
    assert bnspec.read(spec).table("Crack")["yes"].tolist() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("strength", "code"),
    [
        ({"A=x": 2}, "omitted-parent"),
        ({"A=x, ...": 2, "B=x, ...": 3}, "bad-table"),
        ({"D=x, ...": 2}, "bad-table"),
        ({"A=z, ...": 2}, "unknown-state"),
        ({"A=x, ...": 0}, "wrong-value"),
        ([2, 3], "wrong-value"),
    ],
)
def test_a_mistake_in_the_strengths_is_one_error(strength, code):
    table = {"p": {"x": 0.5, "y": 0.5}, "strength": strength}
    variables = {name: ["x", "y"] for name in "ABCD"}
    with pytest.raises(BnspecError) as caught:
        load_spec({"bnspec": 1, "variables": variables, "edges": ["A, B -> C"], "tables": {"C": table}})
    assert [found.code for found in caught.value.diagnostics if found.severity == "error"] == [code]


def test_hugin_normalises_its_rows(tmp_path):
    text = 'net {} node A { states = ("a" "b" "c"); } potential (A) { data = (0 3 1); }'
    network = read(saved(tmp_path, "a.net", text))
    assert (network.tables[0].tolist(), network.warnings[0].code) == ([[0, 0.75, 0.25]], "rows-scaled")
    assert refusals(saved(tmp_path, "b.net", text.replace("3 1", "0 0")))[0].code == "bad-table"


@pytest.mark.parametrize("numbers", ["<intervals>-inf 2 4 inf</intervals>", "<pointvalues>1 3 5</pointvalues>"])
def test_genie_states_may_have_numbers_and_no_names(tmp_path, numbers):
    nodes = f"""<cpt id="Load"><state/><state id=""/><state/>{numbers}<probabilities>.2 .3 .5</probabilities></cpt>
        <cpt id="Crack"><state id="no"/><state id="yes"/><parents>Load</parents>
        <probabilities>.9 .1 .7 .3 .4 .6</probabilities></cpt>"""
    assert risks(xdsl(tmp_path, nodes), [1, 3, 5]) == [0.1, 0.3, 0.6]


def test_genie_takes_names_in_any_script(tmp_path):
    rain = replace(GARDEN.variables[0], name="雨", states=("नहीं", "sí"))
    model = replace(GARDEN, variables=(rain, *GARDEN.variables[1:]))
    assert write(model, tmp_path / "a.xdsl") == []
    assert_same(read_model(tmp_path / "a.xdsl"), model)


def test_a_noisy_max_node_stays_one_in_a_spec(tmp_path):
    flag = '<state id="on"/><state id="off"/>'
    nodes = "".join(f'<cpt id="{name}">{flag}<probabilities>.5 .5</probabilities></cpt>' for name in "AB")
    nodes += """<noisymax id="C"><state id="severe"/><state id="mild"/><state id="none"/><parents>B A</parents>
        <strengths>1 0 0 1</strengths><parameters>.5 .2 .3 0 0 1  0 0 1 0 0 1  .1 0 .9</parameters></noisymax>"""
    spec = convert(source := xdsl(tmp_path, nodes), "b.yaml")
    assert "noisy_max:" in spec.read_text()
    found = bnspec.read(spec).query("C", {"B": "off"})
    np.testing.assert_allclose(found[["severe", "mild", "none"]], [1 - 0.5 * 0.9, 0.2 * 0.9, 0.3 * 0.9])
    assert diff(source, spec)["same"]
    assert [x.states for x in read(convert(spec, "c.xdsl")).variables] == [x.states for x in read(source).variables]
    spec.write_text(spec.read_text().replace("state: severe", "state: mild"))
    with pytest.raises(BnspecError, match="neither the first nor the last"):
        bnspec.read(spec)


DSC = """belief network "garden"
node Rain { name : "Rain at night"; type : discrete[2] = { "no", "yes" }; position : (100, 50); }
node Season { type : discrete [ 3 ] = { "spring", "summer", "autumn" }; }
node Wet { type : discrete [ 2 ] = { "no", "yes" }; }
probability ( Rain ) { 0.8, 0.2; }
probability ( Season ) { 0.5, 0.3, 0.2; }
probability ( Wet | Rain, Season ) { %s }
"""


@pytest.mark.parametrize(
    "rows",
    [
        "(1, 0) : .4, .6; (0, 0) : .9, .1; (0, 1) : .8, .2; (1, 1) : .25, .75; (0, 2) : .7, .3; default : .05, .95;",
        "".join(f"(0, 0, 0) : {no}, {yes};" for no, yes in GARDEN.tables[2]),
    ],
)
def test_dsc(tmp_path, rows):
    assert_same(read_model(saved(tmp_path, "a.dsc", DSC % rows)), GARDEN)


@pytest.mark.parametrize("rows", ["(0, 3) : .5, .5;", "(0, 0) : .5, .5;", "(0, 0, 0) : .5, .5;", "function : max;"])
def test_a_wrong_dsc_table_is_refused_at_its_line(tmp_path, rows):
    assert refusals(saved(tmp_path, "a.dsc", DSC % rows))[0].spans[0].line == 7


@pytest.mark.parametrize("extension", [".bif", ".xmlbif", ".xdsl", ".net", ".dne", ".uai"])
def test_every_wrong_table_is_reported(tmp_path, extension):
    text = (FILES / f"garden{extension}").read_text().replace("0.75", "-0.75").replace("0.5", "-0.5")
    assert len(refusals(saved(tmp_path, f"a{extension}", text))) == 2


def test_every_node_of_another_kind_is_reported_and_its_children_are_not(tmp_path):
    nodes = '<equation id="A"/><noisyadder id="B"/><cpt id="C"><state id="c"/><parents>A</parents></cpt>'
    assert [found.message[:3] for found in refusals(xdsl(tmp_path, nodes))] == ["`A`", "`B`"]


@pytest.mark.parametrize(("cuts", "used"), [("2, 4", True), ("2, 5", False)])
def test_the_bins_of_a_file_are_matched_by_their_cuts(tmp_path, cuts, used):
    dne(tmp_path, "discrete = FALSE; levels = (0, 2, 4, 9); states = (low, mid, high);")
    text = f"bnspec: 1\nvariables:\n  Load: {{states: [low, mid, high], cuts: [{cuts}]}}\n  Crack: [no, yes]\n"
    saved(tmp_path, "cases.csv", "Load,Crack\n1,no\n3,yes\n")
    steps = "data: cases.csv\nnetworks: {panel: {file: a.dne}}\npipeline: [learn, merge]\n"
    warnings = load_spec(saved(tmp_path, "a.yaml", text + steps)).warnings
    assert any("other states or cuts" in found.message for found in warnings) != used


SPEC = """bnspec: 1
variables:
  Größe (cm): {cuts: [0.1234567890123456], range: [0, 3], states: [<5%, 5% or more]}
  Дождь: [нет, да]
  node: {states: [1, 0], values: {1: 3, 0: 2}}
edges: ["`Größe (cm)`, Дождь -> node"]
tables:
  node: {given: {"Дождь=да, ...": {1: 1/3, 0: 2/3}}, p: {1: 0.1, 0: 0.9}}
"""


@pytest.mark.parametrize("extension", [*TABLE_FORMATS, ".yaml"])
def test_a_spec_does_not_differ_from_its_export_until_it_changes(tmp_path, extension):
    export = convert(spec := saved(tmp_path, "a.yaml", SPEC), f"b{extension}")
    assert diff(spec, export)["same"]
    assert diff(export, spec)["same"]
    found = diff(export, saved(tmp_path, "c.yaml", SPEC.replace("0.1, 0: 0.9", "0.2, 0: 0.8")))
    assert (found["variables"], found["rows_moved"], found["rows"][0]["given"]["Дождь"]) == ([], 2, "нет")


def test_diff_shows_a_new_range_and_new_values(tmp_path):
    changed = saved(tmp_path, "b.yaml", SPEC.replace("[0, 3]", "[0, inf]").replace("1: 3", "1: 4"))
    assert [x["change"] for x in diff(saved(tmp_path, "a.yaml", SPEC), changed)["variables"]] == ["range", "values"]
