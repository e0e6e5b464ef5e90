"""A graph of the links that most searches find, where a score has many optima of nearly equal height."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnspec.core.executor import SERIAL, Executor
from bnspec.core.graph import Graph, from_edges
from bnspec.core.knowledge import Belief, Rules
from bnspec.core.seeds import derive
from bnspec.data.coded import Data
from bnspec.structure.scores.scorer import Scorer
from bnspec.structure.search.objective import Objective, links
from bnspec.structure.search.orders import crossed, order_search


def consensus(
    data: Data, rules: Rules, beliefs: Sequence[Belief], searches: int, seed: int, executor: Executor = SERIAL
) -> Graph:
    """The best graph found among the links that more than half of so many short searches from scratch agree on.

    Their best result is whichever narrow optimum one of them chanced on, which the next seed would miss. The searches
    share their scores, so all but the first are cheap.
    """
    objective, bare = Objective.of(Scorer(data), rules, beliefs), from_edges(len(data.variables), rules.required)
    seeds = [derive(seed, "consensus", k) for k in range(searches)]
    found = executor.threads(lambda stream: order_search(objective, bare, "vote", stream, SERIAL), seeds)
    votes = np.sum([links(graph) for graph in found], axis=0)
    agreed = 2 * (votes + votes.T) > searches
    pruned = (tuple(tuple(p for p in parents if agreed[v, p]) for v, parents in enumerate(graph)) for graph in found)
    narrow = replace(objective, allowed=objective.allowed & agreed)
    return order_search(narrow, crossed(objective, pruned), "quick", seed, executor)
