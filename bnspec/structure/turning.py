"""Turns round the edges that a search pointed the wrong way, to save the price of a large table.

A score charges for a whole table, so a variable with many parents is cheaper as the parent of some of them, even with
the false links that this needs. Here a table may instead be a logit model, whose price is the sum of its parents'.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from bnspec.core.graph import Edge, Graph, edges_of, find_cycle, from_edges
from bnspec.core.knowledge import Belief, Rules
from bnspec.core.tables import joint_size
from bnspec.data.coded import Data
from bnspec.data.counts import family_counts
from bnspec.structure.scores.logit import multinomial, scattered_log_likelihood
from bnspec.structure.scores.priors import log_odds
from bnspec.structure.scores.scorer import Scorer

_MARGIN = 10.0
"""The log odds that overrule the search. Equivalent graphs do not tie as logit models, so a near tie means nothing."""
_FITS, _SPARE_FITS = 1, 100
"""The logit models to fit, for each variable and beyond."""


def turned(graph: Graph, data: Data, rules: Rules, beliefs: Sequence[Belief], room: Sequence[int]) -> Graph:
    """Turns the edge that gains most, until none gains. `room` has the cells that each table may grow to."""
    turning = _Turning(data, rules, beliefs, room)
    while True:
        edges = edges_of(graph)
        steps = sorted((-gain, edge) for edge in edges if (gain := turning.gain(graph, edge)) > _MARGIN)
        trials = (from_edges(len(graph), {*edges, edge[::-1]} - {edge}) for _, edge in steps)
        found = next((trial for trial in trials if not find_cycle(trial)), None)
        if found is None:
            return graph
        graph = found


class _Turning:
    def __init__(self, data: Data, rules: Rules, beliefs: Sequence[Belief], room: Sequence[int]) -> None:
        self._data, self._rules, self._room = data, rules, room
        self._scorer = Scorer(data)
        self._odds = log_odds(beliefs, self._scorer.edge_cost)
        self._saturated = cache(self._of_table)
        self._logits: dict[tuple[int, tuple[int, ...]], float] = {}

    def gain(self, graph: Graph, edge: Edge) -> float:
        """In log odds, or 0 where the turn is barred or cannot pass the margin."""
        (parent, child), rules, cost = edge, self._rules, self._scorer.edge_cost
        before = [(v, graph[v]) for v in edge]
        after = [
            (parent, tuple(sorted((*graph[parent], child)))),
            (child, tuple(p for p in graph[child] if p != parent)),
        ]
        full = len(graph[parent]) == rules.max_parents or not self._has_room(*after[0])
        if full or edge in rules.required or not rules.allowed[child, parent]:
            return 0.0
        prior = self._odds.get((child, parent), -cost) - self._odds.get(edge, -cost)
        # No logit model fits better than the full table, so most edges need none fitted.
        most = sum(self._score(*family, at_most=True) for family in after) - sum(self._scorer.families(before))
        if prior + most <= _MARGIN or len(self._logits) > _FITS * len(graph) + _SPARE_FITS:
            return 0.0
        # It is rounded, so that ties are the same on every platform.
        return round(prior + sum(self._score(*f) for f in after) - sum(self._score(*f) for f in before), 4)

    def _has_room(self, child: int, parents: tuple[int, ...]) -> bool:
        return joint_size(self._data.variables, (child, *parents)) <= self._room[child]

    def _score(self, child: int, parents: tuple[int, ...], *, at_most: bool = False) -> float:
        """As a table or as a logit model, whichever is better."""
        table, family = self._scorer.family(child, parents), (child, parents)
        if len(parents) < 2 or not self._has_room(*family):
            return table
        alone = self._price(child)
        price = alone + sum(self._price(child, p) - alone for p in parents)
        most = self._saturated(*family) - price
        if at_most or most <= table:
            return max(table, most)
        if family not in self._logits:
            self._logits[family] = scattered_log_likelihood(self._data, *family)
        return max(table, self._logits[family] - price)

    def _price(self, child: int, *parents: int) -> float:
        return self._saturated(child, parents) - self._scorer.family(child, parents)

    def _of_table(self, child: int, parents: tuple[int, ...]) -> float:
        counts = family_counts(self._data, child, parents)
        return multinomial(counts, counts / np.maximum(counts.sum(axis=1, keepdims=True), np.finfo(float).tiny))
