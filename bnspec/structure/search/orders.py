"""Drives the search over node orders.

In each epoch the candidates widen, two searches start from the best graph so far, and their gains are put together.
The number of searches is fixed, so the result does not depend on how many threads run them.
"""

import random
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from bnspec.core.arrays import Bools, Ints
from bnspec.core.executor import SERIAL, Executor, checkpoint
from bnspec.core.graph import Graph, ancestors, reverse
from bnspec.core.seeds import derive
from bnspec.structure.scores.local import IMPOSSIBLE
from bnspec.structure.scores.scorer import WORK_A_CALL, family_rows
from bnspec.structure.search.moves import (
    BEST,
    LOOKS,
    RANDOM,
    ROUNDS,
    STATE_SIZE,
    WAITING,
    SearchState,
    Space,
    advance,
)
from bnspec.structure.search.objective import Objective, links

_FIRST = 6  # candidates of each variable, from pairs
_NEW = 3  # more in each widening
_MOST_SIBLINGS = 8  # The children of a hub are not all candidates of each other.
_ROOM = 26  # Past this many more parents of two states or more, a table is too large.
_DESCENTS = 5  # epochs at most before shaking starts
_MANY_CASES = 4_000
_SPARE = 150  # variables' worth of looks beyond a search's own, since a small graph is cheap however dense


class Candidates:
    """It starts from the pairs that score best alone, and widens to those that matter only beside other parents."""

    def __init__(self, objective: Objective, executor: Executor) -> None:
        self._objective, self._executor = objective, executor
        orphans = [(v, ()) for v in range(len(objective.allowed))]
        gains = objective.scorer.gains(family_rows(orphans), np.triu(objective.allowed | objective.allowed.T), executor)
        gains = np.where(objective.allowed, np.maximum(gains, gains.T) + objective.prior, IMPOSSIBLE)
        believed = objective.prior > objective.prior.diagonal()
        near = (_best(gains, _FIRST) & (gains > IMPOSSIBLE // 2)) | believed
        self.near: Bools = near | near.T
        self._exhausted: set[tuple[int, tuple[int, ...]]] = set(orphans)
        """The families that nothing outside the candidates would improve."""

    def widen(self, graph: Graph) -> None:
        objective, near, children = self._objective, self.near, reverse(graph)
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
            gains = objective.scorer.gains(
                family_rows(families), objective.allowed[nodes] & ~near[nodes], self._executor
            )
            gains += objective.prior[nodes]
            near[nodes] |= _best(gains, _NEW) & (gains > 0)
            near |= near.T
            self._exhausted.update(families[i] for i in np.flatnonzero((gains > 0).sum(axis=1) <= _NEW))


def _best(gains: Ints, count: int) -> Bools:
    """The `count` best of each row. Of those that tie, the first."""
    chosen, left, rows = np.zeros(gains.shape, bool), gains.copy(), np.arange(len(gains))
    for _ in range(count):
        place = rows, left.argmax(axis=1)
        chosen[place], left[place] = True, np.iinfo(np.int64).min
    return chosen


@dataclass(frozen=True)
class _Effort:
    rounds: float
    """For each variable, in each search and epoch."""
    looks: int
    """The most families to look at, likewise. Sparse graphs need fewer. In dense ones each move sets off many more."""
    epochs: int
    patience: int
    """How many epochs in a row may gain nothing."""


_EFFORTS = {
    "one pass": _Effort(0, 4_000, 1, 1),
    "vote": _Effort(0, 4_000, 3, 1),
    "quick": _Effort(0, 4_000, 8, 2),
    "normal": _Effort(0.6, 4_000, 12, 3),
    "thorough": _Effort(3, 20_000, 40, 8),
}


@dataclass(frozen=True)
class _Scored:
    graph: Graph
    scores: list[int]
    """Of each family, with the prior of its edges."""


def order_search(objective: Objective, start: Graph, effort: str, seed: int, executor: Executor) -> Graph:
    size, budget = len(start), _EFFORTS[effort]
    candidates = Candidates(objective, executor)
    best = _Scored(start, objective.units(start))
    most = min(objective.max_parents, max(map(len, start)) + _ROOM - 2)
    # Among many cases an epoch is dear, and without shaking one that gains little is seldom followed by a better.
    least = size * objective.scorer.unit if not budget.rounds and objective.scorer.data.worth >= _MANY_CASES else 0
    idle, shaking = 0, False
    with executor.progress("searching", budget.epochs) as progress:
        for epoch in range(budget.epochs):
            candidates.widen(best.graph)
            near = candidates.near
            lists, starts = np.flatnonzero(near) % size, np.append(0, near.sum(axis=1).cumsum())
            space = Space(objective.prior, objective.required, objective.allowed, near, lists, starts, most)
            # Plain descents gain more for their time than shaking does, until they stall.
            shaking |= idle > 0 or epoch >= _DESCENTS
            rounds = round(budget.rounds * (size + 10)) * shaking
            seeds = [derive(seed, "search", epoch, k) for k in (0, 1)]
            families = family_rows(list(enumerate(best.graph)), most + 2 - max(map(len, best.graph)))
            families[:, -1] = best.scores
            search = partial(_run, objective, space, best.graph, families, rounds, budget.looks * (size + _SPARE))
            found = (executor if size > 12 else SERIAL).threads(search, seeds)
            before, best = sum(best.scores), _cross(*found)
            idle = 0 if sum(best.scores) > before else idle + 1
            progress(1)
            if idle == budget.patience or sum(best.scores) - before < least:
                progress(budget.epochs - epoch - 1)
                break
    return best.graph


def _run(
    objective: Objective, space: Space, start: Graph, families: Ints, rounds: int, looks: int, seed: int
) -> _Scored:
    size, order = len(start), np.array(_random_order(start, seed))
    state = np.zeros(STATE_SIZE, np.int64)
    state[[RANDOM, ROUNDS, LOOKS, WAITING]] = seed, rounds, looks, size
    searching = SearchState(
        np.array([families] * 4), np.array([order] * 2), 2 * order.argsort(), order, np.ones(size, bool), state
    )
    with objective.scorer.scoring() as scoring:
        while not advance(scoring, space, searching, WORK_A_CALL):
            checkpoint()
    best = searching.families[BEST]
    rows = best[:, : 2 + best[:, 0].max()].tolist()
    return _Scored(tuple([tuple(sorted(row[2 : 2 + row[0]])) for row in rows]), best[:, -1].tolist())


def _random_order(graph: Graph, seed: int) -> list[int]:
    """A topological order, depth first from random nodes."""
    rng = random.Random(seed)
    stack = sorted(range(len(graph)), key=lambda _: rng.random())
    placed: dict[int, None] = {}
    while stack:
        if due := [p for p in graph[stack[-1]] if p not in placed]:
            stack.append(due[int(rng.random() * len(due))])
        else:
            placed[stack.pop()] = None
    return list(placed)


def crossed(objective: Objective, graphs: Iterable[Graph]) -> Graph:
    """A graph with the best regions of them all."""
    scored = (_Scored(graph, objective.units(graph)) for graph in graphs)
    return reduce(_cross, sorted(scored, key=lambda each: -sum(each.scores))).graph


def _cross(one: _Scored, other: _Scored) -> _Scored:
    """The better graph, with every region in which the other is better still, if that closes no cycle."""
    if sum(other.scores) > sum(one.scores):
        one, other = other, one
    differing = {v for v, parents in enumerate(one.graph) if parents != other.graph[v]}
    touches: list[list[int]] = [[] for _ in one.graph]
    for v in differing:
        for p in differing & (set(one.graph[v]) ^ set(other.graph[v])):
            touches[v].append(p)
            touches[p].append(v)
    regions = tuple(map(tuple, touches))
    while differing:
        region = ancestors(regions, [min(differing)])
        differing -= region
        if sum(other.scores[v] - one.scores[v] for v in region) > 0:
            graph = tuple((other if v in region else one).graph[v] for v in range(len(regions)))
            if not any(v in ancestors(graph, graph[v]) for v in region):
                one = _Scored(graph, [(other if v in region else one).scores[v] for v in range(len(regions))])
    return one
