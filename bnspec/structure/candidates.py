"""Chooses the pairs of variables that the order search may link."""

from __future__ import annotations

import numpy as np

from bnspec.core.arrays import Bools, Ints
from bnspec.core.graph import Graph
from bnspec.core.workers import Workers
from bnspec.structure.problem import Problem, links
from bnspec.structure.scorer import family_rows
from bnspec.structure.scores import IMPOSSIBLE

_FIRST = 6
_NEW = 3
_MOST_SIBLINGS = 8


class Candidates:
    """It starts from the pairs that score best alone, and widens to those that matter only beside other parents."""

    def __init__(self, problem: Problem, reach: int, workers: Workers) -> None:
        """Widening tries beside each family the `reach` variables that score best with its child alone."""
        self._problem, self._workers, size = problem, workers, len(problem.allowed)
        self._scanned: Graph = ((),) * size
        pairs = np.triu(problem.allowed | problem.allowed.T)
        gains = problem.scorer.gains(family_rows(list(enumerate(self._scanned))), pairs, workers)
        gains = np.where(problem.allowed, np.maximum(gains, gains.T) + problem.prior, IMPOSSIBLE)
        self._reach = _best(gains, reach)
        near = _best(gains, _FIRST) | (problem.prior > problem.prior.diagonal()) | problem.required
        self.near: Bools = near | near.T

    def widen(self, graph: Graph) -> None:
        problem, linked = self._problem, links(graph)
        self.near |= linked | linked.T
        changed = [v for v, parents in enumerate(graph) if parents and parents != self._scanned[v]]
        self._scanned = graph
        if changed:
            # Turning an edge round can call for a link between any two nodes that are two steps apart.
            for v in changed:
                parents = list(graph[v])
                self.near[np.ix_(parents, parents)] = True
                self.near[v] |= linked[parents].any(axis=0)
                for parent in parents:
                    if len(siblings := np.flatnonzero(linked[:, parent])) <= _MOST_SIBLINGS:
                        self.near[v, siblings] = True
            np.fill_diagonal(self.near, False)
            wanted = self._reach[changed] & problem.allowed[changed] & ~self.near[changed]
            gains = problem.scorer.gains(family_rows([(v, graph[v]) for v in changed]), wanted, self._workers)
            gains += problem.prior[changed]
            self.near[changed] |= _best(gains, _NEW) & (gains > 0)
            self.near |= self.near.T


def _best(gains: Ints, count: int) -> Bools:
    """The `count` best of each row. A stable sort breaks ties in the same way on every processor."""
    chosen = np.zeros(gains.shape, bool)
    np.put_along_axis(chosen, np.argsort(-gains, axis=1, kind="stable")[:, :count], True, axis=1)
    return chosen & (gains > IMPOSSIBLE // 2)
