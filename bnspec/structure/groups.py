"""Judges the links among variables that describe a large group, such as a hospital, on one case a group."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnspec.core.arrays import Codes, Ints
from bnspec.core.graph import edges_of
from bnspec.core.knowledge import Belief, Rules
from bnspec.data.coded import Data


def between_groups(rules: Rules, beliefs: Sequence[Belief], data: Data | None, seed: int) -> Rules:
    """Rules under which two such variables are linked only if the groups bear it out, or somebody states it."""
    if not (data and data.sample and (groups := data.sample.design.groups) is not None):
        return rules
    if len(shared := data.sample.design.shared(data.sample.codes, data.sizes)) < 2:
        return rules
    from bnspec.structure.search.step import learn

    # Here a gap is a state like any other.
    variables = [replace(data.variables[v], states=(*data.variables[v].states, "")) for v in shared]
    once = Data.of(variables, np.array([_commonest(data.sample.codes[v], data.sizes[v], groups) for v in shared]))
    graph = learn(once, Rules.free(len(shared)), effort="quick", seed=seed)[0]
    allowed = rules.allowed.copy()
    allowed[np.ix_(shared, shared)] = False
    found = ((shared[a], shared[b]) for a, b in edges_of(graph))
    for a, b in (*found, *rules.required, *(belief.edge for belief in beliefs if belief.exists)):
        allowed[[a, b], [b, a]] = rules.allowed[[a, b], [b, a]]
    return replace(rules, allowed=allowed)


def _commonest(column: Codes, size: int, groups: Ints) -> Ints:
    """Each group's commonest state, or a gap if it has none."""
    places = np.unique(groups, return_inverse=True)[1]
    votes = np.zeros((places.max() + 1, size + 1))
    np.add.at(votes, (places, column), 1)
    votes[:, size] = 0.5
    states: Ints = votes.argmax(axis=1)
    return states
