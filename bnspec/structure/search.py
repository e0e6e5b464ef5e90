"""Drives the search over node orders.

In each epoch the candidates widen, two chains search from the best graph so far, and their gains are put together.
The number of chains is fixed, so the result does not depend on how many threads run them.
"""

from __future__ import annotations

import random
from dataclasses import dataclass
from functools import partial

import numpy as np

from bnspec.core.graph import Graph, ancestors
from bnspec.core.seeds import derive
from bnspec.core.workers import SERIAL, Workers, checkpoint
from bnspec.structure.candidates import Candidates
from bnspec.structure.orders import BEST, RANDOM, ROUNDS, STATE_SIZE, WAITING, Chain, Space, advance
from bnspec.structure.problem import Problem
from bnspec.structure.scorer import WORK_A_CALL, family_rows

_ROOM = 26  # Past this many more parents of two states or more, a table is too large.
_DESCENTS = 5  # epochs at most before shaking starts


@dataclass(frozen=True)
class _Effort:
    rounds: float
    """For each variable, in each chain and epoch."""
    epochs: int
    patience: int
    """How many epochs in a row may gain nothing."""


_EFFORTS = {"quick": _Effort(0, 8, 2), "normal": _Effort(0.6, 12, 3), "thorough": _Effort(3, 40, 8)}


@dataclass(frozen=True)
class _Scored:
    graph: Graph
    scores: list[int]
    """Of each family, with the prior of its edges."""


def search(problem: Problem, start: Graph, effort: str, seed: int, workers: Workers) -> Graph:
    size, plan = len(start), _EFFORTS[effort]
    candidates = Candidates(problem, workers)
    best = _Scored(start, problem.units(start))
    most = min(problem.max_parents, max(map(len, start)) + _ROOM - 2)
    idle, shaking = 0, False
    with workers.progress("searching", plan.epochs) as progress:
        for epoch in range(plan.epochs):
            candidates.widen(best.graph)
            near = candidates.near
            lists, starts = np.flatnonzero(near) % size, np.append(0, near.sum(axis=1).cumsum())
            space = Space(problem.prior, problem.required, problem.allowed, near, lists, starts, most)
            # Plain descents gain more for their time than shaking does, until they stall.
            shaking |= idle > 0 or epoch >= _DESCENTS
            rounds = round(plan.rounds * (size + 10)) * shaking
            seeds = [derive(seed, "search", epoch, chain) for chain in (0, 1)]
            found = (workers if size > 12 else SERIAL).threads(partial(_run, problem, space, best, rounds), seeds)
            before, best = sum(best.scores), _cross(*found)
            idle = 0 if sum(best.scores) > before else idle + 1
            progress(1)
            if idle == plan.patience:
                progress(plan.epochs - epoch - 1)
                break
    return best.graph


def _run(problem: Problem, space: Space, start: _Scored, rounds: int, seed: int) -> _Scored:
    size = len(start.graph)
    families = family_rows(list(enumerate(start.graph)), space.max_parents + 2 - max(map(len, start.graph)))
    families[:, -1] = start.scores
    order = np.array(_random_order(start.graph, seed))
    state = np.zeros(STATE_SIZE, np.int64)
    state[[RANDOM, ROUNDS, WAITING]] = seed, rounds, size
    chain = Chain(
        np.array([families] * 4), np.array([order] * 2), 2 * order.argsort(), order, np.ones(size, bool), state
    )
    with problem.scorer.scoring() as scoring:
        while not advance((scoring, space, chain), WORK_A_CALL):
            checkpoint()
    rows = chain.families[BEST].tolist()
    return _Scored(tuple(tuple(sorted(row[2 : 2 + row[0]])) for row in rows), [row[-1] for row in rows])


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
