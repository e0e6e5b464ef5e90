import gzip

import numpy as np
import pytest

from bnspec.core.diagnostics import BnspecError
from bnspec.formats import read, read_model
from tests.formats.support import FILES, GARDEN, TABLE_FORMATS, assert_same, edges, saved


def changed(folder, extension, old, new):
    text = (FILES / f"garden{extension}").read_text()
    assert old in text
    return saved(folder, f"changed{extension}", text.replace(old, new, 1))


def refusal(path):
    with pytest.raises(BnspecError) as caught:
        read_model(path)
    return caught.value.diagnostics[0]


@pytest.mark.parametrize("extension", TABLE_FORMATS)
@pytest.mark.parametrize(
    ("suffix", "save"),
    [
        ("", str.encode),
        (".gz", lambda text: gzip.compress(text.encode())),
        ("", lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")),
        ("", lambda text: f"\n\n{text}".encode("utf-16")),
    ],
)
def test_each_format_gives_the_same_network(tmp_path, extension, suffix, save):
    path = saved(tmp_path, f"GARDEN{extension.upper()}{suffix}", save((FILES / f"garden{extension}").read_text()))
    assert_same(read_model(path), GARDEN, ["X0", "X1", "X2"] if extension == ".uai" else None)


@pytest.mark.parametrize("extension", [".json", ".xdsl", ".net", ".dne"])
def test_labels_comments_and_positions(extension):
    rain = read(FILES / f"garden{extension}").variables[0]
    assert (rain.label, rain.description, rain.position) == ("Rain at night", "More than 1 mm.", (100, 50))


def test_a_bif_table_has_the_child_slowest_and_a_default_fills_the_rest(tmp_path):
    head = (FILES / "garden.bif").read_text().partition("probability ( Wet")[0]
    table = 'probability ("Wet" "Rain" "Season") { table .9 .8 .7 .4 .25 .05 .1 .2 .3 .6 .75 .95; }'
    assert_same(read_model(saved(tmp_path, "a.bif", head + table)), GARDEN)
    default = changed(tmp_path, ".bif", "(autumn, yes)", "default")
    assert_same(read_model(default), GARDEN)


def test_bif_names_with_spaces(tmp_path):
    text = (FILES / "garden.bif").read_text().replace("Rain", "Night rain").replace("summer", "high summer")
    model = read_model(saved(tmp_path, "a.bif", text))
    assert_same(model, GARDEN, ["Night rain", "Season", "Wet"])
    assert model.variables[1].states[1] == "high summer"


def xdsl_with(folder, node):
    text = (FILES / "garden.xdsl").read_text().replace("</nodes>", f"{node}</nodes>")
    return saved(folder, "more.xdsl", text)


def test_a_deterministic_node(tmp_path):
    node = """<deterministic id="Mow"><state id="no"/><state id="yes"/><parents>Season Wet</parents>
        <resultingstates>yes no yes yes no no</resultingstates></deterministic>"""
    assert read_model(xdsl_with(tmp_path, node)).tables[3][:, 1].tolist() == [1, 0, 1, 1, 0, 0]


def test_noisy_max_parameters_follow_the_strengths(tmp_path):
    node = """<noisymax id="Moss"><state id="much"/><state id="some"/><state id="none"/><parents>Season</parents>
        <strengths>2 0 1</strengths><parameters>.5 .3 .2  .1 .3 .6  0 0 1  0 .5 .5</parameters></noisymax>"""
    # Autumn is strongest, then spring. The leak lifts half of what would be `none` to `some`.
    expected = [[0.1, 0.6, 0.3], [0, 0.5, 0.5], [0.5, 0.4, 0.1]]
    np.testing.assert_allclose(read_model(xdsl_with(tmp_path, node)).tables[3], expected)


@pytest.mark.parametrize(
    ("fields", "states", "cuts"),
    [
        ("states = (off, on); functable = (on, #0);", ("off", "on"), ()),
        ("discrete = TRUE; levels = (0, 5); functable = (5.0, 0);", ("0", "5"), ()),
        ("numstates = 2; probs = (0, 1, 1, 0);", ("s0", "s1"), ()),
        ("discrete = FALSE; levels = (0, 2, INFINITY); functable = (7.5, 1);", ("0 to 2", "2 to INFINITY"), (2,)),
    ],
)
def test_netica_states_and_function_tables(tmp_path, fields, states, cuts):
    model = read_model(changed(tmp_path, ".dne", "node Wet", f"node Hose {{ parents = (Rain); {fields} }};\nnode Wet"))
    assert (model.variables[2].states, model.variables[2].cuts) == (states, cuts)
    assert model.tables[2].tolist() == [[0, 1], [1, 0]]


def test_hugin_intervals_become_cuts(tmp_path):
    interval = 'states = ("" ""); subtype = interval; state_values = (0 1 infinity);'
    rain = read(changed(tmp_path, ".net", 'states = ("no" "yes");', interval)).variables[0]
    assert (rain.states, rain.cuts, rain.ordered) == (("0 to 1", "1 to infinity"), (1,), True)


def test_a_hugin_class_without_instances_is_a_network(tmp_path):
    nodes = (FILES / "garden.net").read_text().partition("}")[2]
    assert_same(read_model(saved(tmp_path, "a.net", f"class garden {{ inputs = (); {nodes} }}")), GARDEN)


@pytest.mark.parametrize(
    ("extension", "old", "new", "name"),
    [
        (".bif", "type discrete [ 2 ] { no, yes }", "type continuous", "Rain"),
        (".xmlbif", "nature", "continuous", "Rain"),
        (".xdsl", "</nodes>", '<maux id="Joy"/></nodes>', "Joy"),
        (".xdsl", "</nodes>", '<equation id="Depth"/></nodes>', "Depth"),
        (".xdsl", 'id="Wet"', 'id="Wet" dynamic="plate"', "Wet"),
        (".net", "discrete node", "continuous node", "Season"),
        (".net", "node Wet", "instance Shed : Building (roof=Rain; damp=Wet) {}\nnode Wet", "Shed"),
        (".net", "data = (0.8 0.2);", "model_data = (if (1 == 2, 0, 1));", "Rain"),
        (".dne", "discrete = TRUE", "discrete = FALSE", "Rain"),
        (".dne", "probs = (0.8, 0.2);", 'equation = "P(Rain) = 0.2";', "Rain"),
        (".uai", "BAYES", "MARKOV", "MARKOV"),
    ],
)
def test_what_is_no_discrete_network_is_refused_by_name(tmp_path, extension, old, new, name):
    found = refusal(changed(tmp_path, extension, old, new))
    assert found.code == "not-discrete"
    assert f"`{name}`" in found.message
    assert found.spans[0].line


@pytest.mark.parametrize("extension", TABLE_FORMATS)
@pytest.mark.parametrize("wrong", ["0.65", "-0.75", "1e999", "0.7.5", "0.75 0"])
def test_a_wrong_number_is_an_error_at_its_line(tmp_path, extension, wrong):
    if (extension, wrong) == (".net", "0.65"):
        pytest.skip("Hugin's rows need not sum to one")
    found = refusal(changed(tmp_path, extension, "0.75", wrong))
    assert found.spans[0].line
    assert wrong in found.spans[0].text or " " in wrong


@pytest.mark.parametrize(
    "row", ["0.33, 0.33, 0.33", "0.5, 0.3, 0.198", "0.334, 0.334, 0.333", "0.3333333, 0.3333333, 0.3333333"]
)
def test_rounded_rows_are_scaled(tmp_path, row):
    numbers = np.array(row.split(","), float)
    network = read(changed(tmp_path, ".bif", "0.5, 0.3, 0.2", row))
    np.testing.assert_allclose(network.tables[1][0], numbers / numbers.sum(), rtol=1e-14)
    assert [found.code for found in network.warnings] == ["rows-scaled"] * (len(row) < 20)


@pytest.mark.parametrize("row", ["0.3, 0.3, 0.3", "0.5, 0.3, 0.195", "0.98, 0.01, 0.001", "0, 0, 0", "50, 30, 20"])
def test_rows_that_rounding_does_not_explain_are_refused(tmp_path, row):
    assert refusal(changed(tmp_path, ".bif", "0.5, 0.3, 0.2", row)).code == "bad-table"


@pytest.mark.parametrize(
    ("extension", "old", "new", "code", "words"),
    [
        (".bif", "(autumn, yes) 0.05, 0.95;", "", "bad-table", "no row given `Season=autumn`, `Rain=yes`"),
        (".bif", "(autumn, yes)", "(autumn, no)", "bad-table", "two rows"),
        (".bif", "(autumn, yes)", "(autum, yes)", "unknown-state", "`autum`"),
        (".bif", "| Season", "| Seasn", "unknown-variable", "`Seasn`"),
        (".bif", "variable Wet", "variable Rain", "repeated-variable", "`Rain`"),
        (".bif", "summer, autumn", "summer, summer", "repeated-state", "`summer`"),
        (".bif", "( Rain ) {\n  table", "( Rain | Wet ) {\n  default", "cycle", "Rain -> Wet"),
        (".bif", "table 0.8, 0.2;", "", "no-tables", "`Rain`"),
        (".bif", "0.8, 0.2;", "0.8, 0.2", "syntax", "`table`"),
        (".net", '"Rain at night";', '"Rain at night"', "syntax", "`label`"),
        (".net", "Season Rain", "Rain Rain", "bad-network", "twice"),
        (".net", "(Rain)", "(Rain Season)", "syntax", "one child"),
        (".dne", "0.25, 0.75", "*, *", "bad-table", "no numbers given"),
        (".json", '"version": 1', '"version": 99, "more": 0', "unknown-version", "version 99"),
        (".json", '"hidden"', '"hiden"', "bad-network", "`hiden`"),
        (".json", '"cuts": [1.0]', '"cuts": [1.0, 2.0]', "bad-network", "`cuts`"),
        (".json", '["Rain", "Wet"]', '["Wet", "Rain"]', "bad-network", "open edge"),
    ],
)
def test_mistakes_are_named_at_a_line(tmp_path, extension, old, new, code, words):
    found = refusal(changed(tmp_path, extension, old, new))
    assert (found.code, words in found.message) == (code, True)
    assert found.spans[0].line


def test_a_file_without_tables_is_a_graph_with_states(tmp_path):
    network = read(saved(tmp_path, "a.net", (FILES / "garden.net").read_text().replace("data", "unused")))
    assert network.tables == (None, None, None)
    assert edges(network) == edges(GARDEN)
    assert "Wet | Season Rain" in network.edge_spans[0, 2].text


def test_what_a_model_has_no_place_for_is_listed(tmp_path):
    (found,) = read(changed(tmp_path, ".net", "data = (0.8 0.2);", "data = (0.8 0.2); fading = 0.9;")).warnings
    assert found.message == "left out fading: `Rain`"
