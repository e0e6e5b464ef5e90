"""Which of two copied columns gets an edge is chosen by a rule, and marked."""

import numpy as np
import pandas as pd
import pytest

import bnspec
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
    assert copied_columns(table(columns, sizes=[3] * 7)) == [[0, 1], [2, 5]]


def test_copies_with_gaps_agree_on_most_cases():
    columns = [[0, 1, 0, 1, 2, 1], [1, 0, 1, 0, 1, 2], [0, 1, 2, 2, 2, 2], [0, 1, 1, 1, 0, 1]]
    assert copied_columns(table(columns, sizes=[2] * 4)) == [[0, 1]]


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
def test_a_belief_settles_it(cases, lines, effect):
    result = run(cases, structure={"tiers": TIERS}, **lines)
    assert not warned(result)
    assert result.network.evaluate("P(C=1 | do(B=1))") == pytest.approx(effect, abs=0.03)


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
