"""Counts the cases in each cell of a family's table."""

from collections.abc import Sequence

import numpy as np

from bnspec.core.arrays import Codes, Floats, Ints
from bnspec.core.graph import Graph
from bnspec.core.jit import kernel
from bnspec.core.tables import table_shape
from bnspec.data.coded import Data


@kernel
def _count(codes: Codes, weights: Ints, sizes: Ints, family: Ints, counts: Floats) -> None:
    for row in range(len(weights)):
        cell = 0
        for v in family:
            if codes[v, row] == sizes[v]:
                break
            cell = cell * sizes[v] + codes[v, row]
        else:
            counts[cell] += weights[row]


def family_counts(data: Data, child: int, parents: Sequence[int]) -> Floats:
    """Effective counts in the layout of the child's table, over the cases in which the whole family is known."""
    return _scaled_counts(data, child, parents, data.scale)


def _scaled_counts(data: Data, child: int, parents: Sequence[int], scale: float | Floats) -> Floats:
    counts = np.zeros(table_shape(data.variables, child, parents))
    _count(data.codes, data.weights, data.sizes, np.array([*parents, child], np.int64), counts.reshape(-1))
    counts *= scale
    return counts


def graph_counts(data: Data, graph: Graph) -> list[Floats]:
    """`family_counts` of every variable, at what the cases are worth to each row of its table."""
    return [_scaled_counts(data, v, parents, row_scales(data, v, parents)) for v, parents in enumerate(graph)]


def row_scales(data: Data, child: int, parents: Sequence[int]) -> float | Floats:
    """The independent cases that a weight of 1 is worth to a table or, as a column, to each of its rows.

    A row has Kish's effective size of its own cases. That of the whole survey would flatter a heavily weighted part.
    """
    scale = data.scale if data.table_scales is None else float(data.table_scales[child])
    if not parents or data.sample is None or not np.ptp(data.sample.design.weights):
        return scale
    codes, design = data.sample.codes[list(parents)], data.sample.design
    sizes, totals = data.sizes[list(parents)], design.totals.astype(float)
    known = (codes < sizes[:, None]).all(axis=0)
    rows, count = np.ravel_multi_index(tuple(codes[:, known]), tuple(sizes)), int(sizes.prod())
    squares = totals * design.weights
    own, own_squares = (np.bincount(rows, each[known], count) for each in (totals, squares))
    # The mean weight in each row. Cases that lack a parent are shared out in proportion.
    whole = squares.sum() / totals.sum()
    in_row = np.divide(own_squares, own, out=np.full(count, whole), where=own > 0)
    mean = np.where(own > 0, (in_row * totals[known].sum() + squares[~known].sum()) / totals.sum(), whole)
    scales: Floats = scale * whole / mean[:, None]
    return scales
