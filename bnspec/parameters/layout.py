"""All the tables of a network as one vector, so that a fit is a few array operations whatever their number."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bnspec.core.arrays import Floats, Ints
from bnspec.core.graph import Graph
from bnspec.core.tables import table_shape
from bnspec.core.variable import Variable

TAILS = 0.05, 0.95
"""The levels at the ends of a 90% interval."""


def starts_of(sizes: Sequence[int] | Ints) -> Ints:
    """Where each of consecutive blocks starts, and where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def owners_of(starts: Ints) -> Ints:
    """The block of each item."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def largest(values: Floats, owners: Ints, blocks: int) -> Floats:
    """The largest value in each block, and at least 0."""
    found = np.zeros(blocks)
    np.maximum.at(found, owners, values)
    return found


class TableLayout:
    """Cells run table by table and row by row. Rows are numbered through the whole network in the same order."""

    def __init__(self, variables: Sequence[Variable], graph: Graph) -> None:
        self.variables, self.graph = variables, graph
        self.shapes = [table_shape(variables, v, parents) for v, parents in enumerate(graph)]
        self.first_cell = starts_of([rows * states for rows, states in self.shapes])
        self.first_row = starts_of([rows for rows, _ in self.shapes])
        self.variable_of = owners_of(self.first_row)
        """By row."""
        self.widths = np.array([states for _, states in self.shapes], np.int64)[self.variable_of]
        self.row_starts = starts_of(self.widths)
        self.row_of = owners_of(self.row_starts)
        """By cell."""

    def join(self, tables: Sequence[Floats]) -> Floats:
        return np.concatenate([np.zeros(0), *(table.ravel() for table in tables)])

    def tables(self, cells: Floats) -> tuple[Floats, ...]:
        ends = pairwise(self.first_cell.tolist())
        return tuple(cells[start:end].reshape(shape) for (start, end), shape in zip(ends, self.shapes, strict=True))

    def by_variable(self, rows: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        return tuple(rows[start:end] for start, end in pairwise(self.first_row.tolist()))

    def totals(self, cells: Floats) -> Floats:
        """The sum of each row."""
        return np.add.reduceat(cells, self.row_starts[:-1])

    def uniform(self) -> Floats:
        return (1 / self.widths)[self.row_of]

    def table(self, cells: NDArray[Any], v: int) -> NDArray[Any]:
        return cells[self.first_cell[v] : self.first_cell[v + 1]].reshape(self.shapes[v])

    def normalised(self, cells: Floats) -> Floats:
        """Each row over its sum. A row of zeros becomes uniform."""
        totals = self.totals(cells)[self.row_of]
        return np.divide(cells, totals, out=self.uniform(), where=totals > 0)
