"""Drives the search over node orders."""

from __future__ import annotations

import numpy as np

from bnspec.core.graph import Graph, topological_order
from bnspec.core.seeds import derive
from bnspec.core.workers import Workers, checkpoint
from bnspec.structure.orders import BEST, Chain, Space, advance
from bnspec.structure.problem import Problem
from bnspec.structure.scorer import WORK_A_CALL, family_rows

_EFFORTS = {"quick": 1, "normal": 10, "thorough": 100}


def search(problem: Problem, start: Graph, effort: str, seed: int, workers: Workers) -> Graph:
    size, scorer, graph = len(start), problem.scorer, start
    near = np.zeros((size, size), bool)
    for epoch in range(3):
        families = family_rows(list(enumerate(graph)), 26)
        gains = scorer.gains(families, problem.allowed, workers) + problem.prior
        top = np.argsort(-gains, axis=1, kind="stable")[:, :8]
        near[np.arange(size)[:, None], top] = True
        for v, parents in enumerate(graph):
            near[v, list(parents)] = True
            families[v, -1] = round((scorer.family(v, parents) + scorer.edge_cost * len(parents)) * scorer.unit)
            families[v, -1] += problem.prior[v, list(parents)].sum()
        candidate = (near | near.T) & problem.allowed
        starts = np.r_[0, candidate.sum(axis=1).cumsum()]
        most = min(problem.max_parents, families.shape[1] - 4)
        space = Space(problem.prior, problem.required, candidate, np.nonzero(candidate)[1].copy(), starts, most)
        order = np.array(topological_order(graph))
        state = np.array([derive(seed, epoch), _EFFORTS[effort] * size * epoch // 3, size, 0, 0, 0, 0])
        place = 2 * np.argsort(order)
        chain = Chain(np.stack([families] * 4), np.stack([order] * 2), place, order.copy(), np.ones(size, bool), state)
        with scorer.scoring() as scoring:
            while not advance(scoring, space, chain, WORK_A_CALL):
                checkpoint()
        graph = tuple(tuple(sorted(row[2 : 2 + row[0]])) for row in chain.families[BEST].tolist())
    return graph
