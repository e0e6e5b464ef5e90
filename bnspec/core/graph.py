"""Directed graphs over variables 0..n-1, held as each node's parents."""

from __future__ import annotations

import heapq
from collections.abc import Iterable

Edge = tuple[int, int]
"""(parent, child)."""
Graph = tuple[tuple[int, ...], ...]


def from_edges(size: int, edges: Iterable[Edge]) -> Graph:
    parents: list[set[int]] = [set() for _ in range(size)]
    for parent, child in edges:
        parents[child].add(parent)
    return tuple(tuple(sorted(family)) for family in parents)


def edges_of(graph: Graph) -> list[Edge]:
    return [(parent, child) for child, parents in enumerate(graph) for parent in parents]


def reverse(graph: Graph) -> Graph:
    """Each node's children."""
    return from_edges(len(graph), ((child, parent) for parent, child in edges_of(graph)))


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
