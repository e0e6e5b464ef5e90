"""Columns that are copies of each other: no data can say which of them a third variable is linked to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnspec.core.arrays import Bools, Ints
from bnspec.core.graph import Edge, Graph, edges_of
from bnspec.core.knowledge import Belief, Rules
from bnspec.core.model import Copy
from bnspec.data.coded import Data
from bnspec.structure.displaced import stated_edges

_GLANCES = (64, 2048)  # rows, which tell nearly all pairs apart


def copied_columns(data: Data) -> list[list[int]]:
    """The groups of columns that are one-to-one recodings of each other. A constant column is in none."""
    alike: defaultdict[bytes, list[int]] = defaultdict(list)
    for v, column in enumerate(data.codes):
        shown = column if data.complete else column[column < data.sizes[v]]
        if (changes := shown[1:] != shown[:-1]).any():
            # Without gaps, copies change from row to row together.
            alike[np.packbits(changes).tobytes() if data.complete else b""].append(v)
    groups = []
    for columns in alike.values():
        while len(columns) > 1:
            first, others = columns[0], np.array(columns[1:])
            for rows in (*_GLANCES, len(data.weights)):
                others = others[_functions_of(data, first, others, max(len(data.weights) // rows, 1))]
            group = [first, *(v for v in others.tolist() if _is_copy(data, first, v))]
            groups += [group] * (len(group) > 1)
            columns = [v for v in columns if v not in group]
    return sorted(groups)


def _functions_of(data: Data, column: int, others: Ints, stride: int) -> Bools:
    """Whether each of the others takes one state for each of the column's, in every `stride`th row."""
    own, theirs, agree = data.codes[column, ::stride], data.codes[others, ::stride], np.ones(len(others), bool)
    for state in np.unique(own[own < data.sizes[column]]) if len(others) else ():
        cells = theirs[:, own == state]
        # A gap is coded above every state.
        agree &= ((cells == cells.min(axis=1, keepdims=True)) | (cells == data.sizes[others, None])).all(axis=1)
    return agree


def _is_copy(data: Data, a: int, b: int) -> bool:
    """Of a column `b` that is a function of `a`. The cases that show both must be most, and show every state."""
    shown = data.codes[[a, b]] < data.sizes[[a, b], None]
    both = shown.all(axis=0)
    parts = (a, shown[0]), (b, shown[1]), (a, both), (b, both)
    states = {len(np.unique(data.codes[v, rows])) for v, rows in parts}
    return len(states) == 1 and bool(2 * data.weights[both].sum() > data.weights[shown.any(axis=0)].sum())


def _knowledge(rules: Rules, beliefs: Sequence[Belief]) -> tuple[set[Edge], Bools]:
    """The edges that somebody states, and those that nobody rules out or doubts."""
    free = rules.allowed.copy()
    for belief in beliefs:
        free[belief.edge] &= belief.exists
    return stated_edges(rules, beliefs), free


def favouring_originals(rules: Rules, beliefs: Sequence[Belief], groups: Sequence[Sequence[int]]) -> Rules:
    """Rules under which a copy has no edge that its original could have, unless somebody states it.

    The original is the copy with a stated cause outside the group. Failing that, it is one that is not stated to come
    from another copy: that with a stated effect, or else the first that is declared.
    """
    if not groups:
        return rules
    (stated, free), allowed = _knowledge(rules, beliefs), rules.allowed.copy()
    for group in groups:
        outer = [(a, b) for a, b in stated if (a in group) != (b in group)]
        caused, causing = {b for _, b in outer}, {a for a, _ in outer}
        derived = {b for a, b in stated if a in group}
        ranked = sorted(group, key=lambda v: (v not in caused, v in derived, v not in causing, v))
        outside = ~np.isin(np.arange(len(free)), group)
        for place, first in enumerate(ranked):
            for later in ranked[place + 1 :]:
                allowed[outside & free[:, first], later] = False
                allowed[later, outside & free[first]] = False
                if place and free[ranked[0], first] and free[ranked[0], later]:
                    allowed[first, later] = allowed[later, first] = False
    for a, b in stated:
        allowed[a, b], allowed[b, a] = rules.allowed[a, b], rules.allowed[b, a]
    return replace(rules, allowed=allowed)


def unplaced(
    graph: Graph, open_edges: frozenset[Edge], rules: Rules, beliefs: Sequence[Belief], groups: Sequence[Sequence[int]]
) -> tuple[Copy, ...]:
    """The edges that could as well be at a copy of one of their ends, for all that rules and beliefs say."""
    if not groups:
        return ()
    (stated, free), edges, found = _knowledge(rules, beliefs), edges_of(graph), []
    for group in groups:
        for holder in group:
            outer = [edge for edge in edges if holder in edge and not set(edge) <= set(group)]
            for other in group:
                swap = Copy(holder, other, ()).swapped
                movable = [e for e in outer if stated.isdisjoint((e, e[::-1])) and free[swap(e)]]
                # Causes move all together, and only if the holder can become the copy of the other.
                causes = [edge for edge in outer if edge[1] == holder]
                if not free[other, holder] or (holder, other) in stated or not set(causes) <= set(movable):
                    movable = [edge for edge in movable if edge not in causes or edge in open_edges]
                if movable and other != holder:
                    found.append(Copy(holder, other, tuple(sorted(movable))))
    return tuple(found)
