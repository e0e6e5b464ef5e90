"""Chooses the pairs of variables that the order search may link."""

from __future__ import annotations

import numpy as np

from bnspec.core.arrays import Bools, Ints
from bnspec.core.graph import Graph, reverse
from bnspec.core.workers import Workers
from bnspec.structure.problem import Problem, links
from bnspec.structure.scorer import family_rows
from bnspec.structure.scores import IMPOSSIBLE

_FIRST = 6  # candidates of each variable, from pairs
_NEW = 3  # more in each widening
_MOST_SIBLINGS = 8  # The children of a hub are not all candidates of each other.


class Candidates:
    """It starts from the pairs that score best alone, and widens to those that matter only beside other parents."""

    def __init__(self, problem: Problem, workers: Workers) -> None:
        self._problem, self._workers = problem, workers
        orphans = [(v, ()) for v in range(len(problem.allowed))]
        gains = problem.scorer.gains(family_rows(orphans), np.triu(problem.allowed | problem.allowed.T), workers)
        gains = np.where(problem.allowed, np.maximum(gains, gains.T) + problem.prior, IMPOSSIBLE)
        believed = problem.prior > problem.prior.diagonal()
        near = (_best(gains, _FIRST) & (gains > IMPOSSIBLE // 2)) | believed
        self.near: Bools = near | near.T
        self._exhausted: set[tuple[int, tuple[int, ...]]] = set(orphans)
        """The families that nothing outside the candidates would improve."""

    def widen(self, graph: Graph) -> None:
        problem, near, children = self._problem, self.near, reverse(graph)
        families = [family for family in enumerate(graph) if family not in self._exhausted]
        # Turning an edge round can call for a link between any two nodes that are two steps apart.
        close: list[set[int]] = [set() for _ in graph]
        for v, parents in families:
            for p in parents:
                close[v].update([p], graph[p], children[p] if len(children[p]) <= _MOST_SIBLINGS else ())
                close[p].update(parents)
        near |= links(tuple(tuple(others - {v}) for v, others in enumerate(close)))
        near |= near.T
        if families:
            nodes = [v for v, _ in families]
            gains = problem.scorer.gains(family_rows(families), problem.allowed[nodes] & ~near[nodes], self._workers)
            gains += problem.prior[nodes]
            near[nodes] |= _best(gains, _NEW) & (gains > 0)
            near |= near.T
            self._exhausted.update(families[i] for i in np.flatnonzero((gains > 0).sum(axis=1) <= _NEW))


def _best(gains: Ints, count: int) -> Bools:
    """The `count` best of each row. A stable sort breaks ties in the same way on every processor."""
    chosen = np.zeros(gains.shape, bool)
    np.put_along_axis(chosen, np.argsort(-gains, axis=1, kind="stable")[:, :count], True, axis=1)
    return chosen
