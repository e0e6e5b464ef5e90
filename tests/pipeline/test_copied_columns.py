"""Which of two copied columns gets an edge is chosen by a rule, and marked."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import bnspec
from bnspec.cli.main import bnspec as command
from bnspec.core.diagnostics import BnspecError
from bnspec.structure.copied_columns import copied_columns
from tests.structure.enumeration import table

TIERS = [["P", "Q"], ["A"], ["B"], ["C"]]


@pytest.fixture(scope="module")
def cases():
    """From P -> A <- Q and A -> C. B is A with its states exchanged."""
    rng = np.random.default_rng(0)
    p, q = rng.random((2, 2000)) < 0.5
    a = rng.random(2000) < 0.1 + 0.4 * p + 0.4 * q
    return pd.DataFrame({"P": p, "Q": q, "A": a, "B": ~a, "C": rng.random(2000) < 0.2 + 0.6 * a}).astype(int)


def run(cases, order="PQABC", structure=(), **lines):
    spec = {"bnspec": 1, "variables": {name: ["0", "1"] for name in order}, "pipeline": "learn"}
    return bnspec.run(spec | {"structure": {"trust_learned_directions": True, **dict(structure)}} | lines, data=cases)


def warned(result):
    return [note.message for note in result.warnings if note.code == "copied-columns"]


def test_copies_are_the_columns_that_part_the_cases_alike():
    columns = [[0, 1, 2, 2], [2, 0, 1, 1], [0, 1, 1, 1], [0, 0, 0, 0], [1, 1, 1, 1], [1, 0, 0, 0], [0, 1, 2, 1]]
    assert copied_columns(table(columns, [10] * 4, [3] * 7)) == [[0, 1], [2, 5]]


def test_copies_with_gaps_agree_on_most_cases():
    columns = [[0, 1, 0, 1, 2, 1], [1, 0, 1, 0, 1, 2], [0, 1, 2, 2, 2, 2], [0, 1, 1, 1, 0, 1]]
    assert copied_columns(table(columns, [10] * 6, [2] * 4)) == [[0, 1]]


@pytest.mark.parametrize(("ill", "rows", "copies"), [(1, 20, False), (2, 20, False), (5, 20, True), (1, 500, False)])
def test_rare_findings_that_meet_by_chance_are_no_copies(ill, rows, copies):
    """Among 45 pairs, it takes more than 45 / 0.05 ways to choose the ill."""
    columns = [[1, 0], [1, 0], *[[0, 0]] * 8]
    assert bool(copied_columns(table(columns, [ill, rows - ill], [2] * 10))) == copies


def test_a_column_is_no_copy_of_one_that_lacks_most_of_its_findings():
    assert copied_columns(table([[0, 1, 2], [0, 1, 1]], [900, 5, 95], [2, 2])) == []


@pytest.mark.parametrize(
    "structure", [{"tiers": TIERS}, {"forbidden": ["B -> A"]}, {"required": ["A -> B", "Q -> B"]}], ids=str
)
def test_a_copy_that_must_come_first_keeps_its_causes(cases, structure):
    network = run(cases, "PQBAC", structure).network
    assert network.evaluate("P(A=1 | P=1)") == pytest.approx(0.7, abs=0.03)


def test_three_copies_have_one_original(cases):
    result = run(cases.assign(D=cases.A), "PQDABC")
    assert set(result.network.edges) == {("P", "D"), ("Q", "D"), ("D", "A"), ("D", "B"), ("D", "C")}
    assert len(warned(result)) == 2


def test_the_target_is_the_original(cases):
    assert {("B", v) for v in "PQAC"} <= set(run(cases, target="B").network.edges)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("first", "second"), ["AB", "BA"])
def test_the_first_copy_takes_the_edges_on_any_seed(cases, first, second, seed):
    result = run(cases, f"PQ{first}{second}C", seed=seed)
    assert set(result.network.edges) == {("P", first), ("Q", first), (first, second), (first, "C")}
    assert len(warned(result)) == 1


def test_the_choice_holds_with_gaps(cases):
    gaps = cases.astype("Int64").mask(np.random.default_rng(1).random(cases.shape) < 0.05)
    result = run(gaps, "PQBAC")
    assert set(result.network.edges) == {("P", "B"), ("Q", "B"), ("B", "A"), ("B", "C")}
    assert warned(result)


def test_a_stated_cause_says_which_is_the_original(cases):
    result = run(cases, edges=["P -> B"])
    assert set(result.network.edges) == {("P", "B"), ("Q", "B"), ("B", "A"), ("B", "C")}
    assert [message.endswith("place in `B -> C`") for message in warned(result)] == [True]


@pytest.mark.parametrize("pipeline", ["learn", [{"learn": {"score": "bic"}}], "decompose"], ids=str)
def test_setting_a_copy_is_refused_and_setting_its_cause_is_not(cases, pipeline, tmp_path):
    result = run(cases, structure={"tiers": TIERS}, pipeline=pipeline)
    result.network.save(tmp_path / "model.json")
    for network in (result.network, bnspec.read(tmp_path / "model.json")):
        assert network.evaluate("P(C=1 | do(P=1))") == pytest.approx(0.2 + 0.6 * 0.7, abs=0.03)
        with pytest.raises(BnspecError, match="choice between copies"):
            network.evaluate("P(C=1 | do(B=1))")


@pytest.mark.parametrize(
    ("lines", "effect"),
    [({"edges": ["A -> C"]}, 0.5), ({"edges": ["B -> C"]}, 0.2), ({"edges": ["no edge A -> C"]}, 0.2)],
    ids=str,
)
def test_a_belief_settles_it(cases, lines, effect, tmp_path):
    result = run(cases, structure={"tiers": TIERS}, **lines)
    assert not warned(result)
    result.save(tmp_path)
    for network in (result.network, bnspec.read(tmp_path / "model.json")):
        assert network.evaluate("P(C=1 | do(B=1))") == pytest.approx(effect, abs=0.03)


@pytest.mark.parametrize(
    ("tiers", "withheld", "answered"),
    [
        (TIERS, ["edge A -> C", "no edge B -> C", "no path B -> C"], ["path A -> C", "edge P -> A", "no edge C -> B"]),
        ([], ["edge P -> A", "no edge P -> B", "path A -> C", "edge A -> B"], ["path P -> C", "path P -> B"]),
    ],
)
def test_only_claims_that_hang_on_the_choice_are_withheld(cases, tiers, withheld, answered):
    result = run(cases, structure={"tiers": tiers}, checks=withheld + answered)
    assert [check.passed for check in result.checks] == [False] * len(withheld) + [True] * len(answered)
    assert all("choice between copies" in check.message for check in result.checks[: len(withheld)])


@pytest.mark.filterwarnings("ignore:.*masked-lock")
def test_a_lock_keeps_the_mark(cases, tmp_path):
    cases.to_csv(tmp_path / "cases.csv", index=False)
    (tmp_path / "a.yaml").write_text("bnspec: 1\ndata: cases.csv\nstructure: {trust_learned_directions: true}\n")
    assert CliRunner().invoke(command, ["check", "--update", str(tmp_path / "a.yaml")]).exit_code == 0
    with pytest.raises(BnspecError, match="choice between copies"):
        bnspec.read(tmp_path / "a.lock.json").evaluate("P(C=1 | do(B=1))")
