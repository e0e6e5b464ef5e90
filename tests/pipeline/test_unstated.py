"""What nobody stated of a learned graph stays so in every file, and in a spec that takes its edges from one."""

import numpy as np
import pandas as pd
import pytest
import yaml

import bnspec
from bnspec.core.diagnostics import BnspecError
from tests.pipeline import test_links

FORMATS = ["json", "yaml", "bif", "bif.gz", "xmlbif", "xdsl", "net", "dne"]
VARIABLES = {name: ["no", "yes"] for name in ("A", "B", "C", "D d", "E", "F", "G")}
REFUSED = {
    "P(C=yes | do(A=yes))": "does not state that of `A -> C`",
    "P(E=yes | do(E=yes))": "does not state that of `D.d -> E`",
    "P(C=yes | do(F=yes))": "the search left out `F -> C`",
}


@pytest.fixture(scope="module")
def cases():
    """From A -> C <- B and D -> E. F and G stand alone."""
    rng = np.random.default_rng(1)
    a, b, d, f, g = rng.random((5, 2000)) < 0.5
    c, e = rng.random(2000) < 0.1 + 0.4 * a + 0.4 * b, rng.random(2000) < 0.2 + 0.6 * d
    return pd.DataFrame(np.where([a, b, c, d, e, f, g], "yes", "no").T, columns=list(VARIABLES))


def learn(cases, **structure):
    spec = {"bnspec": 1, "variables": VARIABLES, "pipeline": [{"learn": {"score": "bic"}}]}
    return bnspec.run(spec | {"structure": {"forbidden": ["G -> *"], **structure}}, data=cases).network


@pytest.fixture(scope="module")
def learned(cases):
    return learn(cases)


def assert_marked(network):
    assert (network.learned_edges, len(network.open_edges)) == ([("A", "C"), ("B", "C")], 1)
    for text, message in REFUSED.items():
        with pytest.raises(BnspecError, match=message):
            network.evaluate(text)
    assert network.evaluate("P(C=yes | do(G=yes)) - P(C=yes)") == pytest.approx(0, abs=1e-12)


def edited(path, **lines):
    spec = yaml.load(path.read_text(), yaml.BaseLoader)
    for key, own in lines.items():
        spec[key] = spec[key] | own if key == "structure" else own
    return bnspec.run(spec).network


@pytest.mark.parametrize("extension", FORMATS)
def test_the_marks_survive_a_file_and_the_way_on_to_a_spec(learned, tmp_path, extension):
    learned.save(path := tmp_path / f"a.{extension}")
    assert_marked(network := bnspec.read(path))
    network.save(tmp_path / "b.yaml")
    assert_marked(again := bnspec.read(tmp_path / "b.yaml"))
    assert not again.warnings


@pytest.mark.parametrize("extension", FORMATS)
def test_so_does_the_trust_in_learned_directions(cases, tmp_path, extension):
    learn(cases, trust_learned_directions=True).save(path := tmp_path / f"a.{extension}")
    assert bnspec.read(path).evaluate("P(C=yes | do(A=yes))") == pytest.approx(0.7, abs=0.04)


@pytest.mark.parametrize("extension", FORMATS)
def test_so_does_a_choice_between_copies(cases, tmp_path, extension):
    learn(cases.assign(F=cases.A), tiers=[["A", "B", "F"], "..."]).save(path := tmp_path / f"a.{extension}")
    with pytest.raises(BnspecError, match="choice between copies"):
        bnspec.read(path).evaluate("P(C=yes | do(F=yes))")


@pytest.mark.parametrize("extension", ["json", "bif", "dot"])
def test_a_spec_that_takes_its_edges_from_a_learned_file_has_not_stated_them(cases, learned, tmp_path, extension):
    learned.save(path := tmp_path / f"a.{extension}")
    spec = {"bnspec": 1, "variables": dict(reversed(VARIABLES.items())), "edges": {"file": str(path)}}
    for lines in {}, {"pipeline": "learn"}:
        with pytest.raises(BnspecError, match="does not state that of `A -> C`"):
            bnspec.run(spec | lines, data=cases).network.evaluate("P(C=yes | do(A=yes))")
    assert_marked(bnspec.run(spec | {"variables": VARIABLES}, data=cases).network)
    typed = bnspec.run(spec | {"edges": {"file": str(path), "edges": ["A -> C"]}}, data=cases).network
    assert typed.evaluate("P(C=yes | do(A=yes))") == pytest.approx(0.7, abs=0.04)


@pytest.mark.parametrize(
    "lines",
    [
        {"structure": {"required": ["A -> C"]}},
        {"structure": {"forbidden": ["* -> A"]}},
        {"structure": {"tiers": ["A", "C"]}},
        {"structure": {"trust_learned_directions": True}},
        {"unstated": {"missing_links": True}},
    ],
    ids=str,
)
def test_the_lines_that_settle_a_direction_do_so_in_a_converted_spec(learned, tmp_path, lines):
    learned.save(tmp_path / "a.yaml")
    network = edited(tmp_path / "a.yaml", **lines)
    assert network.evaluate("P(C=yes | do(A=yes))") == pytest.approx(0.7, abs=0.04)
    assert not network.warnings


def test_an_output_or_a_check_of_a_converted_spec_shows_no_effect_of_zero(tmp_path):
    test_links.run().network.save(tmp_path / "a.yaml")
    with pytest.raises(BnspecError, match="left out `T -> Y`"):
        edited(tmp_path / "a.yaml", outputs=[test_links.EFFECT])
    (tmp_path / "b.yaml").write_text((tmp_path / "a.yaml").read_text() + f"checks:\n  - {test_links.EFFECT} = 0\n")
    assert [check.status for check in bnspec.run(tmp_path / "b.yaml").checks] == ["cannot_run"]


def test_a_malformed_mark_is_an_error_at_its_line(learned, tmp_path):
    learned.save(path := tmp_path / "a.bif")
    text = path.read_text()
    for wrong in '"learned", [], "C"', '"lerned"', "learned":
        path.write_text(text.replace('"learned", "A", "C"', wrong))
        with pytest.raises(BnspecError, match="no mark of") as failure:
            bnspec.read(path)
        assert wrong in failure.value.diagnostics[0].spans[0].text
    learned.save(tmp_path / "a.yaml")
    with pytest.raises(BnspecError, match="`C -> A` is not under `edges`"):
        edited(tmp_path / "a.yaml", unstated={"open_edges": ["C -> A"]})


def test_a_file_that_was_edited_under_its_marks_opens(learned, tmp_path):
    learned.save(path := tmp_path / "a.bif")
    marks = "".join(line for line in path.read_text().splitlines(True) if line.startswith("// bnspec"))
    # An edge is removed, and then a variable renamed as well.
    for first, lost in ("A", []), ("Z", ["left-out"]):
        variables = {name.replace("A", first): states for name, states in VARIABLES.items()}
        bnspec.run({"bnspec": 1, "variables": variables, "edges": ["B -> C"]}).network.save(path)
        path.write_text(path.read_text() + marks)
        network = bnspec.read(path)
        assert (network.learned_edges, network.open_edges) == ([("B", "C")], [])
        assert [note.code for note in network.warnings] == lost


def test_a_merge_keeps_the_marks_of_its_inputs_and_adds_none(cases, learned, tmp_path):
    def merged(first):
        first.save(path := tmp_path / "a.bif")
        spec = {"bnspec": 1, "variables": VARIABLES, "edges": ["B -> C"], "networks": {"old": {"file": str(path)}}}
        return bnspec.run(spec | {"pipeline": [{"merge": {"refine": False}}]}, data=cases).network

    for text, message in REFUSED.items():
        with pytest.raises(BnspecError, match=message):
            merged(learned).evaluate(text)
    stated = bnspec.run({"bnspec": 1, "variables": VARIABLES, "edges": ["A, B -> C"]}, data=cases).network
    assert merged(stated).evaluate("P(C=yes | do(F=yes)) - P(C=yes)") == pytest.approx(0, abs=1e-12)


def test_a_format_without_comments_says_what_it_loses(learned, tmp_path):
    notes = " ".join(note.message for note in learned.save(tmp_path / "a.uai"))
    assert all(what in notes for what in ("unsettled direction", "learned direction", "links that the search"))


def test_an_estimate_of_a_number_leaves_an_open_direction_open(cases):
    spec = {"bnspec": 1, "variables": VARIABLES, "structure": {"trust_learned_directions": True}, "pipeline": "learn"}
    spec["experts"] = {"Ann": ["0.7 <= P(`D d`=yes | E=yes, ...) <= 0.9"]}
    network = bnspec.run(spec, data=cases).network
    assert network.open_edges == [("E", "D d")]
    with pytest.raises(BnspecError, match="does not state that of `E -> D d`"):
        network.evaluate("P(`D d`=yes | do(E=yes))")
