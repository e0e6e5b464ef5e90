"""Directed graphs over variables 0..n-1, held as each node's parents."""

import heapq
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence, Set
from typing import TypeVar

from bnspec.core.variable import Variable

Edge = tuple[int, int]
"""(parent, child)."""
Graph = tuple[tuple[int, ...], ...]
NamedEdge = tuple[str, str]
Pair = TypeVar("Pair", Edge, NamedEdge)
Place = TypeVar("Place")


def from_edges(size: int, edges: Iterable[Edge]) -> Graph:
    parents: list[set[int]] = [set() for _ in range(size)]
    for parent, child in edges:
        parents[child].add(parent)
    return tuple(tuple(sorted(family)) for family in parents)


def edges_of(graph: Graph) -> list[Edge]:
    return [(parent, child) for child, parents in enumerate(graph) for parent in parents]


def named_edges(variables: Sequence[Variable], edges: Iterable[Edge]) -> tuple[NamedEdge, ...]:
    return tuple((variables[parent].name, variables[child].name) for parent, child in edges)


def reverse(graph: Graph) -> Graph:
    """Each node's children."""
    children: list[list[int]] = [[] for _ in graph]
    for child, parents in enumerate(graph):
        for parent in parents:
            children[parent].append(child)
    return tuple(map(tuple, children))


def markov_blankets(graph: Graph) -> list[set[int]]:
    """Each node's parents, its children, and their other parents."""
    return [{u for w in (v, *own) for u in (w, *graph[w])} - {v} for v, own in enumerate(reverse(graph))]


def mutilated(graph: Graph, do: Collection[int]) -> Graph:
    """Without the edges into the nodes that are set."""
    return tuple(() if v in do else parents for v, parents in enumerate(graph))


def topological_order(graph: Graph) -> list[int]:
    """Parents first, otherwise lowest index first. Nodes on or below a cycle are left out."""
    children = reverse(graph)
    waiting = [len(parents) for parents in graph]
    ready = [v for v, count in enumerate(waiting) if not count]
    order = []
    while ready:
        order.append(heapq.heappop(ready))
        for child in children[order[-1]]:
            waiting[child] -= 1
            if not waiting[child]:
                heapq.heappush(ready, child)
    return order


def find_cycle(graph: Graph) -> list[Edge]:
    """The edges of one cycle, in their order, or [] for an acyclic graph."""
    stuck = set(range(len(graph))).difference(topological_order(graph))
    if not stuck:
        return []
    v, parent_of = min(stuck), dict[int, int]()
    while v not in parent_of:
        parent_of[v] = next(p for p in graph[v] if p in stuck)
        v = parent_of[v]
    walk = list(parent_of)
    return [(parent_of[child], child) for child in reversed(walk[walk.index(v) :])]


def ancestors(graph: Graph, nodes: Iterable[int]) -> set[int]:
    """`nodes` and everything above them."""
    found = set(nodes)
    stack = list(found)
    while stack:
        for parent in graph[stack.pop()]:
            if parent not in found:
                found.add(parent)
                stack.append(parent)
    return found


def edge_changes(old: Set[Pair], new: Set[Pair]) -> tuple[set[Pair], set[Pair], set[Pair]]:
    """The edges that were gained, lost, and reversed. A reversed edge is given in its new direction."""
    turned = {edge for edge in new - old if edge[::-1] in old}
    return set(new - old - turned), {edge for edge in old - new if edge[::-1] not in new}, turned


def directed_path(graph: Graph, start: int, end: int) -> list[int]:
    """The nodes of a shortest path, or [] if there is none."""
    return _breadth_first(end, graph.__getitem__, start.__eq__)[::-1]


def active_trail(graph: Graph, start: int, end: int, given: Collection[int]) -> list[int]:
    """The nodes of a shortest trail that `given` does not block, or [] if it d-separates the two (Bayes ball)."""
    children = reverse(graph)

    def onward(visit: tuple[int, bool]) -> Iterable[tuple[int, bool]]:
        v, from_parent = visit
        if v not in given:
            yield from ((child, True) for child in children[v])
        if from_parent == (v in given):
            yield from ((parent, False) for parent in graph[v])

    return [v for v, _ in _breadth_first((start, False), onward, lambda visit: visit[0] == end)]


def _breadth_first(
    start: Place, onward: Callable[[Place], Iterable[Place]], is_end: Callable[[Place], bool]
) -> list[Place]:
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
