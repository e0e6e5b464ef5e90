"""The paper's second stage: a node whose family fits in no leaf has false parents, whose edges are reversed."""

from __future__ import annotations

from collections.abc import Iterator

from bnspec.core.graph import Edge
from bnspec.core.workers import checkpoint
from bnspec.structure.decompose.draft import Draft


def repairs(draft: Draft, leaves: dict[int, frozenset[int]]) -> Iterator[tuple[int, int | None, Draft]]:
    """Each problematic node in turn, with its target leaf and the graph once the node is dealt with."""
    for v in draft.parents:
        homes = {place: leaf for place, leaf in leaves.items() if v in leaf}
        if not any(draft.parents[v] <= leaf for leaf in homes.values()):
            checkpoint()
            target, repaired = _repair(draft, v, homes)
            # The family may be right after all, if the tests missed the link between two of its parents.
            draft = repaired if repaired.gain(draft) > 0 else draft
            yield v, target, draft


def _repair(draft: Draft, v: int, homes: dict[int, frozenset[int]]) -> tuple[int | None, Draft]:
    places = {p: [place for place, leaf in homes.items() if p in leaf] for p in sorted(draft.parents[v])}
    unshared = {p: found[0] for p, found in places.items() if len(found) == 1}
    target = None
    # The parent that gains most by its reversal goes first, so that the surest one is left to fix the target.
    for p in sorted(unshared, key=lambda p: -_reversed(draft, (p, v)).gain(draft)):
        turned = _reversed(draft, (p, v))
        if target not in (None, unshared[p]) or turned.gain(draft) > 0:
            draft = turned
        elif p in draft.parents[v]:
            target = unshared[p]
    return target, draft


def _reversed(draft: Draft, edge: Edge) -> Draft:
    """The same graph where the rules forbid it."""
    parent, child = edge
    if parent not in draft.parents[child] or not draft.reversible(edge) or not draft.has_room(parent):
        return draft
    turned = draft.copy()
    turned.reverse(edge)
    turned.cut_cycles([parent])
    turned.trim([parent])
    return turned
