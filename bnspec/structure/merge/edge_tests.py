"""The last word on a refined merge: each edge is put to a test of its own, with the inputs' odds as its prior.

A score charges for every cell of a table, also those that cannot occur. So on few cases it drops true edges of an
expert, and keeps false ones on the strength of the confidence alone. A test of the one edge tells the two apart better.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from bnspec.core.graph import Edge, Graph, ancestors, edges_of
from bnspec.core.knowledge import Rules
from bnspec.core.tables import MAX_TABLE_CELLS, joint_size
from bnspec.data.coded import Data
from bnspec.data.counts import family_counts
from bnspec.structure.merge.records import ReviewRecord
from bnspec.structure.scores.gtest import GTest

# The log odds that restore an edge. Nearer even, it is as often false as true, and predicts worse either way.
_MARGIN = 1.0


def review(
    start: Graph, data: Data, rules: Rules, odds: Mapping[Edge, float]
) -> tuple[Graph, tuple[ReviewRecord, ...]]:
    """Removes the edges whose posterior odds are below even, then restores the inputs' edges that are well above."""
    graph, test, changes = list(start), GTest(data), []
    log_cases = math.log(max(data.worth, 1))

    def others(parent: int, child: int) -> tuple[int, ...]:
        return tuple(p for p in graph[child] if p != parent)

    def posterior(edge: Edge) -> float:
        """The test's deviate is taken as one parameter, whose Bayes factor is as BIC has it."""
        deviate = max(0.0, float(test.strengths(edge[1], others(*edge), [edge[0]])[0]))
        return odds.get(edge, 0.0) + (deviate**2 - log_cases) / 2

    def predicts(parent: int, child: int) -> bool:
        """The test has no power on a table that is nearly empty, so an edge that helps to predict stays regardless."""
        simpler = [others(parent, child), (), *((p,) for p in others(parent, child))]
        return _leave_one_out(data, child, graph[child]) > max(
            _leave_one_out(data, child, parents) for parents in simpler
        )

    def fits(parent: int, child: int) -> bool:
        cells = joint_size(data.variables, (*graph[child], parent, child))
        room = len(graph[child]) != rules.max_parents and cells <= MAX_TABLE_CELLS
        return room and parent not in graph[child] and child not in ancestors(tuple(graph), [parent])

    def affordable(parent: int, child: int) -> bool:
        """Even a true edge is left out if it spreads the cases so thin that predictions suffer."""
        loss = _leave_one_out(data, child, graph[child]) - _leave_one_out(data, child, (*graph[child], parent))
        return loss <= odds[parent, child] + log_cases

    def toggle(parent: int, child: int) -> None:
        graph[child] = tuple(sorted({parent} ^ set(graph[child])))
        names = data.variables[parent].name, data.variables[child].name
        changes.append(ReviewRecord(*names, parent in graph[child], posterior((parent, child))))

    for edge in sorted((edge for edge in edges_of(start) if edge not in rules.required), key=posterior):
        if posterior(edge) < 0 and not predicts(*edge):
            toggle(*edge)
    wanted = [edge for edge, prior in odds.items() if prior > 0 and rules.allowed[edge] and fits(*edge)]
    for edge in sorted(wanted, key=lambda edge: (-posterior(edge), edge)):
        if fits(*edge) and posterior(edge) > _MARGIN and affordable(*edge):
            toggle(*edge)
    return tuple(graph), tuple(changes)


def _leave_one_out(data: Data, child: int, parents: Sequence[int]) -> float:
    """The log likelihood of each case's state from all other cases, with one more case a row spread evenly."""
    counts = family_counts(data, child, parents)
    rows, states = np.nonzero(counts)
    seen = counts[rows, states]
    own = np.minimum(seen, 1)  # A cell of weighted or drawn cases may hold less than one.
    chances = (seen - own + 1 / counts.shape[1]) / (counts.sum(axis=1)[rows] - own + 1)
    return round(math.fsum(seen * np.log(chances)), 6)
