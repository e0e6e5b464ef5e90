"""Intervals on a graph that was learned."""

import pandas as pd
import pytest

import bnspec

# 55% against 45%, which is too weak for a search to keep. The difference has a standard error of 0.07.
CASES = pd.DataFrame(
    [("no", "no")] * 55 + [("no", "yes")] * 45 + [("yes", "no")] * 45 + [("yes", "yes")] * 55, columns=["A", "B"]
)
SPEC = {"bnspec": 1, "variables": {"A": ["no", "yes"], "B": ["no", "yes"]}}


@pytest.mark.parametrize("condition", ["A={}", "do(A={})"])
def test_a_dropped_edge_is_not_taken_as_absent(condition):
    network = bnspec.run(SPEC | {"structure": {"tiers": ["A", "B"]}}, data=CASES).network
    first, second = (f"P(B=yes | {condition.format(state)})" for state in ("yes", "no"))
    value, lower, upper = network.evaluate(f"{first} - {second}", interval=True)
    assert (network.edges, value) == ([], pytest.approx(0.1, abs=0.02) if "do" in condition else 0)
    assert (lower, upper) == pytest.approx((0.1 - 1.645 * 0.07, 0.1 + 1.645 * 0.07), abs=0.04)


def test_a_joint_event_allows_for_a_dropped_edge():
    """With even margins, the covariance is a quarter of the difference."""
    network = bnspec.run(SPEC, data=CASES).network
    _, lower, upper = 4 * network.evaluate("P(A=yes, B=yes) - P(A=yes) * P(B=yes)", interval=True)
    assert (lower, upper) == pytest.approx((0.1 - 1.645 * 0.07, 0.1 + 1.645 * 0.07), abs=0.04)


def test_an_edge_that_the_rules_forbid_is_absent():
    network = bnspec.run(SPEC | {"structure": {"forbidden": ["* -> *"]}}, data=CASES).network
    assert network.evaluate("P(B=yes | A=yes) - P(B=yes | A=no)", interval=True).tolist() == pytest.approx([0, 0, 0])
