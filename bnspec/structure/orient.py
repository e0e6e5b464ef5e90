"""Chooses among equivalent graphs, and finds the directions that nothing settled."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from bnspec.core.graph import Edge, Graph, ancestors, edges_of
from bnspec.core.knowledge import Belief, Rules
from bnspec.structure.equivalence import PartialGraph
from bnspec.structure.priors import log_odds

_MOST_STEPS = 5_000


def orient(graph: Graph, rules: Rules, beliefs: Sequence[Belief] = ()) -> tuple[Graph, frozenset[Edge]]:
    """The equivalent graph within the rules that is nearest the expert's directions, then the declared order.

    Also returns its open edges: those that run the other way in an equivalent graph which suits the expert as well.
    """
    partial = PartialGraph(graph)
    components = _wishes(partial, beliefs)
    for parent, child in edges_of(graph):
        if (parent, child) in rules.required or not rules.allowed[child, parent]:
            partial.direct(parent, child)
    links = sorted((a, b) for a, others in enumerate(partial.open) for b in others if a < b)
    settled: set[Edge] = set()
    for wishes in components:
        ways, complete = _nearest(partial, wishes)
        if complete:
            settled |= set.intersection(*ways)
        for edge in min(ways, key=lambda way: (sum(a > b for a, b in way), sorted(way))):
            partial.direct(*edge)
    for link in links:
        partial.direct(*link)
    edges = {(a, b) if a in partial.parents[b] else (b, a) for a, b in links}
    return tuple(tuple(sorted(parents)) for parents in partial.parents), frozenset(edges - settled)


def _wishes(partial: PartialGraph, beliefs: Sequence[Belief]) -> list[dict[Edge, int]]:
    """The directions that the expert prefers and by how much, strongest first, for each connected set of open links."""
    odds = log_odds(beliefs)
    leanings = {
        (a, b): round(1e9 * (odds.get((a, b), 0.0) - odds.get((b, a), 0.0)))
        for edge in odds
        for a, b in (edge, edge[::-1])
        if b in partial.open[a]
    }
    skeleton = tuple(map(tuple, partial.open))
    leader: dict[int, int] = {}
    components: dict[int, dict[Edge, int]] = {}
    for (a, b), leaning in sorted(leanings.items(), key=lambda item: (-item[1], item[0])):
        if leaning > 0:
            if a not in leader:
                leader |= dict.fromkeys(ancestors(skeleton, [a]), a)
            components.setdefault(leader[a], {})[a, b] = leaning
    return list(components.values())


def _nearest(partial: PartialGraph, wishes: dict[Edge, int]) -> tuple[list[set[Edge]], bool]:
    """By branch and bound, the sets of directions that go least against the wishes, and whether all were found."""
    least, ways = math.inf, list[set[Edge]]()
    trail: list[tuple[Edge, list[Edge], bool]] = []
    for step in itertools.count():
        made = {edge for _, edges, _ in trail for edge in edges}
        loss = sum(wishes.get((b, a), 0) for a, b in made)
        if loss <= least:
            if wish := next(((a, b) for a, b in wishes if b in partial.open[a]), None):
                trail.append((wish, partial.direct(*wish), False))
                continue
            least, ways = loss, [*ways, made] if loss == least else [made]
        while trail and (trail[-1][2] or not least or step > _MOST_STEPS):
            partial.undo(trail.pop()[1])
        if not trail:
            break
        (a, b), edges, _ = trail.pop()
        partial.undo(edges)
        trail.append(((b, a), partial.direct(b, a), True))
    return ways, not least or step <= _MOST_STEPS
