"""The graph of a spec with a `target`: every variable that the rules allow bears on it directly.

Such a variable is the target's child where it may be, since then it costs no table a parent too many. The children's
families are grown as a junction tree, which `parameters/target` needs to hold a regression exactly.
"""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from bnspec.core.arrays import Bools, Floats
from bnspec.core.blas import one_blas_thread
from bnspec.core.executor import checkpoint
from bnspec.core.graph import Graph, ancestors, edges_of, from_edges, topological_order
from bnspec.core.knowledge import Belief, Rules, TableKnowledge
from bnspec.core.tables import MAX_TABLE_CELLS, joint_size
from bnspec.data.coded import Data
from bnspec.parameters.target.additive import Additive, contrasts, strongest
from bnspec.parameters.target.tuning import held_tables
from bnspec.structure.displaced import stated_edges
from bnspec.structure.outcome_parents import most_cells, open_to, outcome_parents

_FREE_CELLS, _MOST_CELLS = 2500, 20_000
_CELL_COST = 0.02
"""The log Bayes factor that each further cell of a child's table must bring, since it costs time."""
_WAVES = 3
_INTERACTION = 20.0
"""How much more an interaction counts than a dependence that only describes the predictors."""


@one_blas_thread()
def around_target(
    learned: Graph,
    data: Data,
    target: int,
    rules: Rules,
    beliefs: Sequence[Belief],
    knowledge: TableKnowledge,
    seed: int,
) -> Graph:
    """Of `learned` it keeps the edges that were stated, and those into variables that are no child of the target."""
    held = held_tables(data, knowledge)
    size, allowed, data = len(learned), open_to(learned, rules, beliefs), data.pilot(seed)
    most = size if rules.max_parents is None else rules.max_parents
    graph = list(from_edges(size, stated_edges(rules, beliefs).intersection(edges_of(learned))))
    barred = [
        v
        for v, parents in enumerate(graph)
        if target not in parents
        and (
            not allowed[target, v]
            or len(parents) >= most
            or joint_size(data.variables, [*parents, target, v]) > MAX_TABLE_CELLS
        )
    ]
    below = {v for v in range(size) if target in ancestors(tuple(graph), graph[v])}
    above = ancestors(tuple(graph), [target, *(v for v in barred if v not in below)])
    causes = [v for v in sorted(above) if allowed[v, target]]
    graph[target] = outcome_parents(data, target, graph[target], causes, most, most_cells(knowledge, target), 0.0)
    children = [v for v in range(size) if v not in above and v not in barred]
    chosen = strongest(data, target, [*graph[target], *children])
    children = [v for v in children if v in chosen or target in graph[v]]
    _grow(graph, children, _Dependence(data, target, [*graph[target], *children]), allowed, most, held)
    for child in topological_order(learned):
        for parent in () if child == target or child in children else learned[child]:
            family = tuple(sorted({*graph[child], parent}))
            fits = len(family) <= most and joint_size(data.variables, [*family, child]) <= MAX_TABLE_CELLS
            if fits and child not in ancestors(tuple(graph), [parent]):
                graph[child] = family
    return tuple(graph)


class _Dependence:
    """Scores a child's parents as a regression of its contrasts on theirs and the target's, by the BIC."""

    def __init__(self, data: Data, target: int, predictors: Sequence[int]) -> None:
        self.data, self.target, members = data, target, [target, *predictors]
        columns = [contrasts(data, v, _WAVES)[data.codes[v]] for v in members]
        owners, x = np.repeat(members, [each.shape[1] for each in columns]), np.hstack(columns)
        self._places = {v: np.flatnonzero(owners == v) for v in members}
        self._gram: Floats = x.T @ (x * (data.weights * data.scale)[:, None]) + np.eye(len(owners))
        self._known: dict[frozenset[int], float] = {}
        terms = [(v,) for v in sorted(predictors) if data.sizes[v] > 1]
        self._interactions = Additive(data, target, terms).interactions()

    def gain(self, child: int, parents: Collection[int]) -> float:
        """What these parents add to the target alone."""
        y, worth = self.target, max(self.data.worth, 1)
        explained = self._volume(child, y) - self._volume(y) - self._volume(child, y, *parents)
        explained += self._volume(y, *parents)
        coefficients = len(self._places[child]) * sum(len(self._places[p]) for p in parents)
        odds = sum(self.interaction(child, p) for p in parents)
        return (worth * explained - math.log(worth + 1) * coefficients) / 2 + _INTERACTION * odds

    def interaction(self, a: int, b: int) -> float:
        return self._interactions.get((min(a, b), max(a, b)), 0.0)

    def _volume(self, *members: int) -> float:
        if (key := frozenset(members)) not in self._known:
            places = np.concatenate([self._places[v] for v in sorted(key)])
            self._known[key] = float(np.linalg.slogdet(self._gram[np.ix_(places, places)])[1])
        return self._known[key]


def _grow(
    graph: list[tuple[int, ...]],
    children: Sequence[int],
    dependence: _Dependence,
    allowed: Bools,
    most: int,
    held: Collection[int],
) -> None:
    """Prim's algorithm, in which a child takes its parents from one family that is in the tree already.

    With one parent each, it gives the tree-augmented network of Friedman, Geiger and Goldszmidt. The table of a
    `held` variable will not be tuned, so it is made nobody's parent.
    """
    data, target = dependence.data, dependence.target
    stated = {v: set(graph[v]) - {target} for v in children}
    best = {v: (-math.inf if stated[v] else 0.0, stated[v]) for v in children}
    # Under tiers, an edge can only come from a variable that was placed before.
    reach = dict(zip(children, allowed[np.ix_(children, children)].sum(axis=1).tolist(), strict=True))
    family = set(graph[target])
    while best:
        checkpoint()
        for v in best:
            for extra in (
                _subsets(sorted(p for p in family - stated[v] if allowed[p, v])) if stated[v] <= family else ()
            ):
                parents = {*stated[v], *extra}
                cells = joint_size(data.variables, [*parents, target, v])
                if not extra or (len(parents) < most and cells <= _MOST_CELLS):
                    gain = dependence.gain(v, parents) - _CELL_COST * max(cells - _FREE_CELLS, 0)
                    best[v] = max(best[v], (gain, parents), key=lambda pair: pair[0])
        ready = (v for v in best if best.keys().isdisjoint(ancestors(tuple(graph), graph[v])))
        v = max(ready, key=lambda v: (v not in held, reach[v], best[v][0]))
        gain, parents = best.pop(v)
        graph[v] = tuple(sorted({*parents, target}))
        family = set() if v in held or gain == -math.inf else {*parents, v}


def _subsets(members: Sequence[int]) -> Iterator[tuple[int, ...]]:
    return itertools.chain.from_iterable(itertools.combinations(members, size) for size in range(4))
