"""`increases` does not guess which end of a list such as `[failed, worn, ok]` is more."""

import pytest

import bnspec


def run(pipe):
    return bnspec.run(
        {"bnspec": 1, "variables": {"Load": ["low", "high"], "Pipe": pipe}, "constraints": ["Load increases Pipe"]}
    )


def rise(pipe, state):
    return run(pipe).network.evaluate(f"P(Pipe={state} | Load=high) - P(Pipe={state} | Load=low)")


@pytest.mark.parametrize("states", [["failed", "worn", "ok"], ["failed", "working"], ["burst", "leak", "no damage"]])
def test_a_list_from_a_fault_to_the_normal_state_must_say_its_order(states):
    with pytest.raises(bnspec.BnspecError, match="ordered: descending"):
        run(states)
    assert rise({"states": states, "ordered": "descending"}, states[0]) > 0
    assert rise({"states": states, "ordered": True}, states[0]) < 0


@pytest.mark.parametrize(
    "states",
    [["ok", "worn", "failed"], ["poor", "moderate", "good"], ["reduced", "normal"], ["none", "some", "normal"]],
)
def test_an_ordinary_list_rises(states):
    assert rise(states, states[-1]) > 0
