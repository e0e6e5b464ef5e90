"""Chooses among equivalent graphs, and finds the directions that nothing settled."""

from __future__ import annotations

from collections.abc import Sequence

from bnspec.core.graph import Edge, Graph, edges_of
from bnspec.core.knowledge import Belief, Rules
from bnspec.structure.equivalence import PartialGraph
from bnspec.structure.priors import log_odds


def orient(graph: Graph, rules: Rules, beliefs: Sequence[Belief] = ()) -> tuple[Graph, frozenset[Edge]]:
    """The equivalent graph within the rules that is nearest the expert's directions, then the declared order.

    Also returns its open edges: those that run the other way in an equivalent graph which suits the expert as well.
    """
    partial = PartialGraph(graph)
    for parent, child in edges_of(graph):
        if (parent, child) in rules.required or not rules.allowed[child, parent]:
            partial.direct(parent, child)
    odds = log_odds(beliefs)
    leanings = {edge: odds[edge] - odds.get(edge[::-1], 0.0) for edge in odds}
    for (a, b), leaning in sorted(leanings.items(), key=lambda item: (-abs(item[1]), item[0])):
        if leaning:
            partial.direct(*((a, b) if leaning > 0 else (b, a)))
    links = sorted((a, b) for a, others in enumerate(partial.open) for b in others if a < b)
    for a, b in links:
        partial.direct(a, b)
    opened = frozenset((a, b) if a in partial.parents[b] else (b, a) for a, b in links)
    return tuple(tuple(sorted(parents)) for parents in partial.parents), opened
