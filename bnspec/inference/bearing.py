"""Whether a graph lets something after a query's bar, or a cell of a row, change the answer at all."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from bnspec.core.arrays import Bools
from bnspec.core.graph import Edge, Graph, active_trail, ancestors, mutilated
from bnspec.inference.query import Query


def has_bearing(graph: Graph, query: Query, v: int, targets: Iterable[int]) -> bool:
    """Whether `v`, which the query sets or is given, is d-connected to any of `targets` by the rest of its bar."""
    done, known = dict(query.do), query.known
    # A finding that leaves several states possible blocks nothing. It acts as an observed child.
    reports = tuple((u,) for u, _ in query.given if u not in known and u != v)
    cut = (*mutilated(graph, done), *reports)
    given = {*known, *range(len(graph), len(cut))} - {v}
    return any(active_trail(cut, v, target, given) for target in targets)


def requisite_tables(graph: Graph, query: Query) -> set[int]:
    """The variables on whose tables its value can depend."""
    done, events = dict(query.do), [v for v, _ in query.events]
    # A variable that is known to be in one state cuts the tables above it off from those below.
    known = query.known
    cut = mutilated(graph, done)
    families = {v: {v, *cut[v]} - known for v in ancestors(cut, [*events, *dict(query.given)]) - done.keys()}
    found, reached = set[int](), set(events)
    while linked := [v for v, family in families.items() if family & reached]:
        found.update(linked)
        reached.update(*map(families.pop, linked))
    return found


def unlinked_pair(graph: Graph, queries: Iterable[Query]) -> Edge | None:
    """The first variable after a bar that cannot change its query's answer, and what that query asks about."""
    for query in queries:
        targets = [target for target, _ in query.events]
        for v, _ in (*query.given, *query.do):
            # A finding that the others only screen off is linked all the same.
            if not any(has_bearing(graph, own, v, targets) for own in (query, replace(query, given=()))):
                return v, targets[0]
    return None


def bearing_cells(
    blankets: Sequence[set[int]], v: int, rows: int, gaps_of: Callable[[int], Bools]
) -> Iterator[tuple[int, Bools]]:
    """Variables, each with rows in which its cell may bear on `v`, which is a gap. No cell comes twice.

    They are those of its Markov blanket, and of the blanket of each gap that is met on the way.
    """
    due = {v: np.ones(rows, bool)}
    unmet = defaultdict(lambda: np.ones(rows, bool), {v: ~due[v]})
    while due:
        met = due.pop(u := next(iter(due)))
        yield u, met
        if (gaps := met & gaps_of(u)).any():
            for w in blankets[u]:
                if (new := gaps & unmet[w]).any():
                    unmet[w] ^= new
                    due[w] = new | due.get(w, False)
