"""A finished network, and the layout of its tables."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import Span, error, listing
from bnspec.core.graph import Edge, Graph
from bnspec.core.names import Names
from bnspec.core.variable import Variable

MAX_STATES = 10_000
MAX_TABLE_CELLS = 10_000_000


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

    @cached_property
    def names(self) -> Names:
        return Names(self.variables)


def table_shape(variables: Sequence[Variable], child: int, parents: Sequence[int], *spans: Span) -> tuple[int, int]:
    """(rows, states) of a table. Call it before allocating one: it refuses a table past the limit."""
    rows, states = math.prod(variables[p].size for p in parents), variables[child].size
    if rows * states > MAX_TABLE_CELLS:
        size = f"{rows * states:,}" if rows < 10**18 else f"about 10^{math.log10(rows * states):.0f}"
        raise error(
            "table-too-large",
            f"the table of `{variables[child].name}` would have {size} cells; the limit is {MAX_TABLE_CELLS:,}",
            *spans,
            hint=f"drop or coarsen some of its parents: {listing(variables[p].name for p in parents)}",
        )
    return rows, states


def configurations(variables: Sequence[Variable], parents: Sequence[int]) -> Iterator[tuple[str, ...]]:
    """The parents' states in each row of a table."""
    return itertools.product(*(variables[p].states for p in parents))


def reorder(table: Floats, variables: Sequence[Variable], parents: Sequence[int], wanted: Sequence[int]) -> Floats:
    """The same table with its parents in another order."""
    # Parents of one state do not affect the layout, and would count towards numpy's limit on axes.
    axes = [p for p in parents if variables[p].size > 1]
    cube = table.reshape(*(variables[p].size for p in axes), table.shape[1])
    return cube.transpose(*(axes.index(p) for p in wanted if p in axes), len(axes)).reshape(table.shape)
