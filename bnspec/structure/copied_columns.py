"""Columns that are copies of each other: no data can say which of them a third variable is linked to."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnspec.core.arrays import Bools, Ints
from bnspec.core.graph import Edge, Graph, ancestors, edges_of, from_edges
from bnspec.core.knowledge import Belief, Rules
from bnspec.core.model import Copy
from bnspec.data.coded import Data
from bnspec.structure.displaced import stated_edges

_GLANCES = (64, 2048)  # rows, which tell nearly all pairs apart
_FEW = 4  # other columns, which are not worth a glance
_FALSE_ALARMS = 0.05  # among all pairs of columns


def copied_columns(data: Data) -> list[list[int]]:
    """The groups of columns that are one-to-one recodings of each other, in more cases than chance explains."""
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
            for rows in (*(_GLANCES if len(others) > _FEW else ()), len(data.weights)):
                others = others[_functions_of(data, first, others, max(len(data.weights) // rows, 1))]
            group = [first, *(v for v in others.tolist() if _is_copy(data, first, v))]
            groups += [group] * (len(group) > 1)
            columns = [v for v in columns if v not in group]
    return sorted(groups)


def _functions_of(data: Data, column: int, others: Ints, stride: int) -> Bools:
    """Whether each of the others takes one state for each of the column's, in every `stride`th row."""
    own, theirs, agree = data.codes[column, ::stride], data.codes[others, ::stride], np.ones(len(others), bool)
    for state in np.flatnonzero(np.bincount(own)[: data.sizes[column]]).tolist() if len(others) else ():
        cells = theirs.compress(own == state, axis=1)
        # A gap is coded above every state.
        agree &= ((cells == cells.min(axis=1, keepdims=True)) | (cells == data.sizes[others, None])).all(axis=1)
    return agree


def _is_copy(data: Data, a: int, b: int) -> bool:
    """Of a column `b` that is a function of `a`. Most of each state's cases must show both columns."""
    both, states = (data.codes[[a, b]] < data.sizes[[a, b], None]).all(axis=0), set()
    for v in a, b:
        alone, beside = (
            np.bincount(data.codes[v], own)[: data.sizes[v]] for own in (data.weights, data.weights * both)
        )
        if (2 * beside <= alone)[alone > 0].any():
            return False
        cases = beside[beside > 0] * data.scale
        states.add(len(cases))
    # Of all the ways to shuffle one column, one agrees with the other, and more where states are equally common.
    alike = np.unique(cases, return_counts=True)[1]
    log_odds = math.lgamma(cases.sum() + 1) - sum(math.lgamma(n + 1) for n in (*cases, *alike))
    return len(states) == 1 and log_odds > math.log(math.comb(len(data.variables), 2) / _FALSE_ALARMS)


def _knowledge(rules: Rules, beliefs: Sequence[Belief]) -> tuple[set[Edge], Bools]:
    """The edges that somebody states, and those that nobody rules out or doubts."""
    free = rules.allowed.copy()
    for belief in beliefs:
        free[belief.edge] &= belief.exists
    return stated_edges(rules, beliefs), free


def favouring_originals(
    rules: Rules, beliefs: Sequence[Belief], groups: Sequence[Sequence[int]], target: int | None
) -> Rules:
    """Rules under which a copy has no edge that its original could have, unless somebody states it.

    The original is the target, or else the copy with a stated cause outside the group. Failing that, it is one that is
    not stated to come from another copy: that which may be a parent of most of them, then that with a stated effect,
    and then the first that is declared.
    """
    if not groups:
        return rules
    (stated, free), allowed = _knowledge(rules, beliefs), rules.allowed.copy()
    known = from_edges(len(free), stated)
    for group in groups:
        outer = [(a, b) for a, b in stated if (a in group) != (b in group)]
        caused, causing = {b for _, b in outer}, {a for a, _ in outer}
        derived = {b for a, b in stated if a in group}
        ranks = [
            (v != target, v not in caused, v in derived, -free[v, group].sum(), v not in causing, v) for v in group
        ]
        ranked = [rank[-1] for rank in sorted(ranks)]
        outside = ~np.isin(np.arange(len(free)), group)
        for place, first in enumerate(ranked):
            above = ancestors(known, [first])
            for later in ranked[place + 1 :]:
                # Unless it can be the other's child, a copy needs its own causes to depend on them.
                if free[first, later] and later not in above:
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
