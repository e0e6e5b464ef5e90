"""Chooses an outcome's parents as the terms of a regression, which is how its table will be fitted.

A score charges for a whole table, so each parent multiplies the price of the next, and a search keeps only the
strongest few. Real outcomes have many small effects that add up.
"""

import math
from collections.abc import Sequence

import numpy as np

from bnspec.core.arrays import Bools
from bnspec.core.blas import one_blas_thread
from bnspec.core.graph import Graph
from bnspec.core.knowledge import Belief, Rules, TableKnowledge
from bnspec.core.tables import joint_size
from bnspec.data.coded import Data
from bnspec.parameters.target.additive import Additive, strongest

_MOST_CELLS, _MOST_CONSTRAINED_CELLS = 20_000, 2_000
_COST = 1.0
"""The log Bayes factor that a weak parent needs where there is no target, so that few unrelated variables pass."""


def most_cells(knowledge: TableKnowledge, outcome: int) -> int:
    """How far weak parents may grow a table. Constraints tie its rows together, which makes each far dearer."""
    return _MOST_CONSTRAINED_CELLS if outcome in knowledge.by_child else _MOST_CELLS


def open_to(graph: Graph, rules: Rules, beliefs: Sequence[Belief]) -> Bools:
    """The edges that the rules allow, less those that somebody doubts and the search left out."""
    allowed = rules.allowed.copy()
    for belief in beliefs:
        if not belief.exists and belief.edge[0] not in graph[belief.edge[1]]:
            allowed[belief.edge] = False
    return allowed


def with_weak_parents(
    graph: Graph, data: Data, rules: Rules, beliefs: Sequence[Belief], knowledge: TableKnowledge, seed: int
) -> Graph:
    """Adds parents to each outcome, which is a variable that the rules allow parents and no child."""
    allowed, found = open_to(graph, rules, beliefs), list(graph)
    most = len(graph) if rules.max_parents is None else rules.max_parents
    for v in np.flatnonzero(allowed.any(axis=0) & ~rules.allowed.any(axis=1)).tolist():
        causes = np.flatnonzero(allowed[:, v]).tolist()
        found[v] = outcome_parents(data.pilot(seed), v, graph[v], causes, most, most_cells(knowledge, v), _COST)
    return tuple(found)


@one_blas_thread()
def outcome_parents(
    data: Data, outcome: int, kept: Sequence[int], causes: Sequence[int], most: int, room: int, cost: float
) -> tuple[int, ...]:
    """`kept` and those `causes` whose log Bayes factor passes `cost`, by backward elimination, in a table that fits."""
    causes = strongest(data, outcome, [v for v in causes if v not in kept and data.sizes[v] > 1])
    if not causes or data.sizes[outcome] == 1:
        return tuple(kept)
    regression = Additive(data, outcome, [(v,) for v in (*kept, *causes) if data.sizes[v] > 1])
    while causes:
        support = {v: (regression.support(v) - cost) / math.log(data.sizes[v]) for v in causes}
        weakest = min(causes, key=support.__getitem__)
        cells = joint_size(data.variables, (*kept, *causes, outcome))
        if support[weakest] > 0 and cells <= room and len(kept) + len(causes) <= most:
            break
        causes.remove(weakest)
        regression.leave_out(weakest)
    return tuple(sorted([*kept, *causes]))
