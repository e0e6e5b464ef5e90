"""Joins the graphs of a split's two sides: by the paper's first stage, or by the older merging rules."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from bnspec.core.graph import Edge, from_edges
from bnspec.structure.decompose.draft import Draft
from bnspec.structure.decompose.swarm import Bits, fittest
from bnspec.structure.equivalence import PartialGraph

_MOST_ENUMERATED = 8


def unite(left: Draft, right: Draft) -> tuple[Draft, list[Edge]]:
    """The edges that the sides do not dispute, and those on whose direction they differ, as the left has them.

    A link inside the separator needs both sides: the one that lacks it has seen what explains it away.
    """
    separator, ours, theirs = left.parents.keys() & right.parents.keys(), left.edges, right.edges
    agreed = [edge for edge in ours | theirs if not separator.issuperset(edge) or (edge in ours and edge in theirs)]
    disputed = sorted(edge for edge in ours if edge[::-1] in theirs)
    return Draft.of(left.parents.keys() | right.parents.keys(), agreed, left.scorer, left.rules), disputed


def by_score(left: Draft, right: Draft, rng: np.random.Generator) -> Draft:
    """Orients the disputed edges for the best score."""
    shared = left.parents.keys() & right.parents.keys()
    left, right = _outwards(left, shared), _outwards(right, shared)
    agreed, disputed = unite(left, right)
    luck = dict(zip(agreed.parents, rng.random(len(agreed.parents)).tolist(), strict=True))

    def oriented(flips: Bits) -> Draft:
        draft = agreed.copy()
        edges = [edge[::-1] if flip else edge for edge, flip in zip(disputed, flips, strict=True)]
        for edge in edges:
            draft.add(edge)
        # Each side is acyclic, so every cycle passes through the separator.
        for v in sorted(shared):
            while cycle := draft.cycle_through(v):
                _break(draft, sorted(cycle, key=lambda edge: (edge not in edges, luck[edge[0]])))
        draft.trim([v for v, family in draft.parents.items() if v in shared or family is not agreed.parents[v]])
        return draft

    def fitness(flips: Bits) -> float:
        return oriented(flips).gain(agreed)

    if len(disputed) > _MOST_ENUMERATED:
        return oriented(fittest(fitness, len(disputed), rng))
    return oriented(max(itertools.product((False, True), repeat=len(disputed)), key=fitness))


def _outwards(side: Draft, separator: set[int]) -> Draft:
    """The equivalent graph whose edges leave the separator wherever the side's data leave their direction open.

    Any other choice could give a shared node a parent on each side by mere chance: a v-structure that no side has seen.
    """
    edges = sorted(side.edges)
    partial = PartialGraph(from_edges(len(side.rules.allowed), edges))
    settled = [edge for edge in edges if not side.reversible(edge)]
    leaving = [(a, b) for edge in edges for a, b in (edge, edge[::-1]) if a in separator and b not in separator]
    for edge in [*settled, *leaving, *edges]:
        partial.direct(*edge)
    return Draft.of(side.parents, ((p, v) for v in side.parents for p in partial.parents[v]), side.scorer, side.rules)


def _break(draft: Draft, cycle: Sequence[Edge]) -> None:
    """Reverses the first edge that can be reversed without closing another cycle. If none can, one goes."""
    for parent, child in cycle:
        if draft.reversible((parent, child)):
            draft.reverse((parent, child))
            if not draft.cycle_through(parent, [child]):
                return
            draft.reverse((child, parent))
    draft.remove_weakest(cycle)


def by_rules(left: Draft, right: Draft, rng: np.random.Generator) -> Draft:
    """Keeps the sides' v-structures, and turns other edges only so as to make no new one and no cycle."""
    agreed, disputed = unite(left, right)
    edges = agreed.edges.union(disputed)
    near: dict[int, set[int]] = {v: set() for v in agreed.parents}
    for parent, child in edges:
        near[parent].add(child)
        near[child].add(parent)

    fixed = Draft.of(near, [edge for edge in edges if not agreed.reversible(edge)], left.scorer, left.rules)
    for side in (left, right) if rng.random() < 0.5 else (right, left):
        for v, family in side.parents.items():
            for a, b in itertools.combinations(sorted(family & near[v]), 2):
                if b not in near[a] and v not in fixed.parents[a] | fixed.parents[b]:
                    fixed.add((a, v))
                    fixed.add((b, v))
    fixed.cut_cycles(sorted(left.parents.keys() & right.parents.keys()))
    joined = Draft.of(near, _extend(near, fixed.edges, edges), left.scorer, left.rules)
    for edge in joined.edges:
        if not left.rules.allowed[edge]:
            joined.remove(edge)
    joined.trim(near)
    return joined


def _extend(near: dict[int, set[int]], fixed: set[Edge], preferred: set[Edge]) -> list[Edge]:
    """Dor and Tarsi's extension of a partly directed graph. Where none exists, it makes the fewest new v-structures."""
    near = {v: set(around) for v, around in near.items()}

    def harm(v: int) -> tuple[bool, int, int, int]:
        """Of making `v` a sink of what is left."""
        colliders = sum(len(near[v] - near[u]) - 1 for u in near[v] if (u, v) not in fixed)
        return any((v, u) in fixed for u in near[v]), colliders, sum((v, u) in preferred for u in near[v]), v

    harms, edges = {v: harm(v) for v in near}, []
    while harms:
        sink = min(harms.values())[-1]
        del harms[sink]
        for u in near.pop(sink):
            edges.append((u, sink))
            near[u].remove(sink)
            harms[u] = harm(u)
    return edges
