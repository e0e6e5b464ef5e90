"""Whether a graph lets something after a query's bar change the answer at all."""

from collections.abc import Iterable

from bnspec.core.graph import Graph, active_trail
from bnspec.inference.query import Query


def has_bearing(graph: Graph, query: Query, v: int, targets: Iterable[int]) -> bool:
    """Whether `v`, which the query sets or is given, is d-connected to any of `targets` by the rest of its bar."""
    done = dict(query.do)
    known = {*done, *(u for u, seen in query.given if isinstance(seen, tuple) and len(seen) == 1)}
    # A finding that leaves several states possible blocks nothing. It acts as an observed child.
    reports = tuple((u,) for u, _ in query.given if u not in known and u != v)
    cut = (*(() if u in done else parents for u, parents in enumerate(graph)), *reports)
    given = {*known, *range(len(graph), len(cut))} - {v}
    return any(active_trail(cut, v, target, given) for target in targets)
