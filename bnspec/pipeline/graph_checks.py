"""Checks on the graph. Each gives its verdict, and the path or edge that decided it."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import TypeVar

from bnspec.compiler.claims import Independence, Link
from bnspec.core.graph import reverse
from bnspec.core.model import Model
from bnspec.core.quoting import quote
from bnspec.pipeline.directions import edge_hangs_on, path_hangs_on, refuse_open

Place = TypeVar("Place")


def link(model: Model, claim: Link) -> tuple[bool, str]:
    start, end = claim.start, claim.end
    refuse_open(model, (edge_hangs_on if claim.direct else path_hangs_on)(model, start, end))
    children = reverse(model.graph)

    def route(a: int, b: int) -> list[int]:
        return [a, b] * (b in children[a]) if claim.direct else _shortest(a, children.__getitem__, b.__eq__)

    forward = route(start, end)
    found = forward or route(end, start)
    message = (
        f"the graph has {_spelled(model, found)}" if found else f"no {'edge' if claim.direct else 'path'} joins them"
    )
    return bool(forward) == claim.exists, message


def independence(model: Model, claim: Independence) -> tuple[bool, str]:
    """By d-separation. A place is a variable, with whether the walk came to it from a parent."""
    children, given = reverse(model.graph), set(claim.given)

    def onward(place: tuple[int, bool]) -> Iterable[tuple[int, bool]]:
        v, from_parent = place
        if v not in given:
            yield from ((child, True) for child in children[v])
        if from_parent == (v in given):
            yield from ((parent, False) for parent in model.graph[v])

    walk = [v for v, _ in _shortest((claim.first, False), onward, lambda place: place[0] == claim.second)]
    return not walk, f"they are connected by {_spelled(model, walk)}" if walk else "every path between them is blocked"


def _shortest(start: Place, onward: Callable[[Place], Iterable[Place]], is_end: Callable[[Place], bool]) -> list[Place]:
    before, queue = {start: start}, deque([start])
    while queue:
        place = queue.popleft()
        if is_end(place):
            walk = [place]
            while walk[-1] != start:
                walk.append(before[walk[-1]])
            return walk[::-1]
        for following in onward(place):
            if following not in before:
                before[following] = place
                queue.append(following)
    return []


def _spelled(model: Model, walk: list[int]) -> str:
    steps = (f" {'->' if a in model.graph[b] else '<-'} {quote(model.variables[b].name)}" for a, b in pairwise(walk))
    return quote(model.variables[walk[0]].name) + "".join(steps)
