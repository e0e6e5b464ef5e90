"""A finished network."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bnspec.core.arrays import Bools, Floats
from bnspec.core.graph import Edge, Graph, NamedEdge, named_edges
from bnspec.core.names import Names
from bnspec.core.support import Support
from bnspec.core.variable import Variable

Barred = tuple[tuple[tuple[int, ...], tuple[int, ...]], ...]
"""Parents, and the children that they may not have."""


def barred_by(allowed: Bools) -> Barred:
    """Children with the same forbidden parents share an entry, as those of a tier do."""
    children = dict[tuple[int, ...], list[int]]()
    for v, column in enumerate(allowed.T):
        if parents := tuple(p for p in np.flatnonzero(~column).tolist() if p != v):
            children.setdefault(parents, []).append(v)
    return tuple((parents, tuple(own)) for parents, own in children.items())


def allowed_by(barred: Barred, size: int) -> Bools:
    allowed = ~np.eye(size, dtype=bool)
    for parents, children in barred:
        allowed[np.ix_(parents, children)] = False
    return allowed


@dataclass(frozen=True)
class Copy:
    """Edges of `holder` that could as well be those of `other`, since no case tells the two columns apart."""

    holder: int
    other: int
    edges: tuple[Edge, ...]

    def swapped(self, edge: Edge) -> Edge:
        swap = {self.holder: self.other, self.other: self.holder}
        return swap.get(edge[0], edge[0]), swap.get(edge[1], edge[1])


@dataclass(frozen=True)
class NamedCopy:
    """Edges of `holder` that could as well be those of `other`, whose column is a copy of it."""

    holder: str
    other: str
    edges: tuple[NamedEdge, ...]


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    variables: tuple[Variable, ...]
    graph: Graph
    tables: tuple[Floats, ...]
    """A row for each configuration of `graph[v]`, with the last parent running fastest, and a column a state."""
    open_edges: frozenset[Edge] = frozenset()
    """The edges whose direction neither the data nor the expert settled."""
    description: str = ""
    learned_edges: frozenset[Edge] = frozenset()
    """The edges whose direction only the data gave. An edge that is neither open nor learned is stated."""
    trust_learned_directions: bool = False
    copies: tuple[Copy, ...] = ()
    barred: Barred | None = None
    """Where a search found the graph, the edges that are ruled out. Any other that it lacks was only not found."""
    support: Support = field(default_factory=Support)

    @cached_property
    def names(self) -> Names:
        return Names(self.variables)

    def named(self, barred: Barred) -> tuple[tuple[tuple[str, ...], tuple[str, ...]], ...]:
        names = [variable.name for variable in self.variables]
        return tuple((tuple(names[p] for p in parents), tuple(names[c] for c in own)) for parents, own in barred)

    @property
    def named_copies(self) -> tuple[NamedCopy, ...]:
        variables = self.variables
        return tuple(
            NamedCopy(variables[copy.holder].name, variables[copy.other].name, named_edges(variables, copy.edges))
            for copy in self.copies
        )
