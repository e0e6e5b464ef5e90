"""`do` rests only on directions that the spec states."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml

import bnspec
from bnspec.core.diagnostics import BnspecError
from tests.support import SHARED, needs_shared

EFFECT = "P(C=1 | do(A=1))"
SPEC = {"bnspec": 1, "variables": {name: ["0", "1"] for name in "ABC"}, "pipeline": "learn"}
HALVES = {"0": 0.5, "1": 0.5}


@pytest.fixture(scope="module")
def cases():
    """From A -> C <- B, whose directions the data can tell."""
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 2000)) < 0.5
    return pd.DataFrame({"A": a, "B": b, "C": rng.random(2000) < 0.1 + 0.4 * a + 0.4 * b}).astype(int)


@pytest.mark.parametrize(
    "lines",
    [
        {"edges": ["A -> C"]},
        {"edges": ["no edge C -> A"]},
        {"networks": {"panel": ["A -> C"]}, "pipeline": "merge"},
        {"structure": {"required": ["A -> C"]}},
        {"structure": {"forbidden": ["* -> A"]}},
        {"structure": {"tiers": [["A"], ["C"]]}},
        {"pipeline": [{"learn": {"forbidden": ["C -> A"]}}]},
        {"tables": {"A": {"p": HALVES, "strength": 1}}},
        {"constraints": ["A increases C"]},
        {"constraints": ["A increases C if linked"]},
    ],
    ids=str,
)
def test_each_way_to_state_a_direction(cases, lines):
    network = bnspec.run(SPEC | lines, data=cases).network
    assert network.learned_edges == [("B", "C")]
    assert network.evaluate(EFFECT) == pytest.approx(0.7, abs=0.04)
    with pytest.raises(BnspecError, match="does not state that of `B -> C`"):
        network.evaluate("P(A=1 | do(C=1))")


@pytest.mark.parametrize(
    "lines",
    [
        {},
        {"edges": ["C -> A"]},
        {"edges": ["no edge C -> A", "no edge A -> C"]},
        {"networks": {"one": ["A -> C"], "other": ["C -> A"]}, "pipeline": "merge"},
        {"networks": {"unused": ["A -> C"]}},
    ],
    ids=str,
)
def test_what_does_not_state_it(cases, lines):
    result = bnspec.run(SPEC | lines | {"checks": [f"{EFFECT} > 0", "edge A -> C"]}, data=cases)
    assert result.network.learned_edges == [("A", "C"), ("B", "C")]
    assert [check.status for check in result.checks] == ["cannot_run", "passed"]
    assert "only the data gave the direction of `A -> C`" in result.checks[1].message


def test_learned_directions_may_be_trusted_and_open_ones_never(cases):
    spec = SPEC | {"structure": {"trust_learned_directions": True}}
    assert bnspec.run(spec, data=cases).network.evaluate(EFFECT) == pytest.approx(0.7, abs=0.04)
    with pytest.raises(BnspecError, match="open-edge"):
        bnspec.run(spec | {"variables": {}}, data=cases[["A", "C"]]).network.evaluate(EFFECT)


def settling(network, text):
    """Each block of YAML that the refusal prints."""
    with pytest.raises(BnspecError, match="open-edge") as refusal:
        network.evaluate(text)
    return [yaml.safe_load(block) for block in re.findall(r"^structure:(?:\n  .*)+", str(refusal.value), re.MULTILINE)]


def test_the_lines_that_a_refusal_prints_settle_it(cases):
    spec, cases = {"bnspec": 1}, cases.rename(columns={"A": "No Edge: *"})
    text = "P(C=1 | do(`No Edge: *`=1))"
    required, forbidden = settling(bnspec.run(spec, data=cases).network, text)
    for lines in (required, forbidden):
        assert bnspec.run(spec | lines, data=cases).network.evaluate(text) == pytest.approx(0.7, abs=0.04)


@needs_shared
def test_survival_is_not_taken_for_a_cause_of_sex():
    cases = pd.read_csv(SHARED / "data/tabular/titanic.csv")[["pclass", "survived", "sex"]]
    text = "P(survived=survived | do(sex=female)) - P(survived=survived | do(sex=male))"
    _, no_cause = settling(bnspec.run({"bnspec": 1}, data=cases).network, text)
    rates = (cases.survived == "survived").groupby(cases.sex).mean()
    found = bnspec.run({"bnspec": 1} | no_cause, data=cases).network.evaluate(text)
    assert found == pytest.approx(rates.female - rates.male, abs=0.02)


def test_an_estimate_keeps_its_edge_and_states_no_direction(cases):
    spec = SPEC | {"experts": {"Ann": {"estimates": ["0.5 <= P(C=1 | A=1, ...) <= 0.9"]}}}
    with pytest.raises(BnspecError, match="does not state that of `A -> C`"):
        bnspec.run(spec, data=cases).network.evaluate(EFFECT)
    network = bnspec.run(spec | {"structure": {"required": ["A -> C"]}}, data=cases).network
    assert network.evaluate(EFFECT) == pytest.approx(0.7, abs=0.04)
