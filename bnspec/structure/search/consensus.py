"""The best graph among the links that many searches find, where a score has many optima of nearly equal height."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnspec.core.executor import SERIAL, Executor
from bnspec.core.graph import Graph, from_edges
from bnspec.core.knowledge import Belief, Rules
from bnspec.core.seeds import derive
from bnspec.data.coded import Data
from bnspec.structure.orient import orient
from bnspec.structure.scores.scorer import Scorer
from bnspec.structure.search.objective import Objective, links
from bnspec.structure.search.orders import crossed, order_search

_LEAST_SHARE = 0.2


def consensus(
    data: Data, rules: Rules, beliefs: Sequence[Belief], searches: int, seed: int, executor: Executor = SERIAL
) -> Graph:
    """The best graph found among the links that at least a fifth of so many short searches from scratch have.

    A rarer link belongs to a narrow optimum that one search chanced on, and that the next seed would miss. Between
    rival links the score decides, since a near-even vote would fall by chance. The searches share their scores, so all
    but the first are cheap.
    """
    objective, bare = Objective.of(Scorer(data), rules, beliefs), from_edges(len(data.variables), rules.required)
    seeds = [derive(seed, "consensus", k) for k in range(searches)]
    found = executor.threads(lambda stream: order_search(objective, bare, "vote", stream, SERIAL), seeds)
    votes = np.sum([links(graph) for graph in found], axis=0)
    agreed = votes + votes.T >= _LEAST_SHARE * searches
    pruned = (tuple(tuple(p for p in parents if agreed[v, p]) for v, parents in enumerate(graph)) for graph in found)
    narrow = replace(objective, allowed=objective.allowed & agreed)
    best = order_search(narrow, crossed(objective, pruned), "normal", seed, executor)
    # What is drawn from a graph, and how its links are judged, must not hang on which equivalent one was met.
    return orient(best, rules, beliefs)[0]
