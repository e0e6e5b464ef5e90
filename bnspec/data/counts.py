"""Counts the cases in each cell of a family's table."""

import math
from collections.abc import Sequence

import numpy as np

from bnspec.core.arrays import Codes, Floats, Ints
from bnspec.core.graph import Graph
from bnspec.core.jit import kernel, vectorised
from bnspec.core.tables import table_shape
from bnspec.data.coded import Data, Sample

_BLOCK = 4096  # rows, whose cell numbers stay in the processor's cache


def _count_by_numpy(codes: Codes, weights: Ints, sizes: Ints, family: Ints, counts: Ints) -> None:
    cells, gap = np.zeros(len(weights), np.int64), len(counts) - 1
    for v in family:
        cells = np.where(codes[v] == sizes[v], gap, np.minimum(cells * sizes[v] + codes[v], gap))
    np.add.at(counts, cells, weights)


@kernel(steps=lambda weights, family: (10 + len(weights) // 100) * len(family))
@vectorised(_count_by_numpy)
def _count(codes: Codes, weights: Ints, sizes: Ints, family: Ints, counts: Ints) -> None:
    """Rows with a gap go to the last of `counts`, which is past the table's cells."""
    cells, gap = np.empty(_BLOCK, np.int64), len(counts) - 1
    for start in range(0, len(weights), _BLOCK):
        block = weights[start : start + _BLOCK]
        cells[: len(block)] = 0
        for v in family:
            column, size = codes[v, start : start + _BLOCK], sizes[v]
            for row in range(len(block)):
                cells[row] = gap if column[row] == size else min(cells[row] * size + column[row], gap)
        for row in range(len(block)):
            counts[cells[row]] += block[row]


def family_counts(data: Data, child: int, parents: Sequence[int]) -> Floats:
    """Effective counts in the layout of the child's table, over the cases in which the whole family is known."""
    return _scaled_counts(data, child, parents, data.scale)


def _scaled_counts(data: Data, child: int, parents: Sequence[int], scale: float | Floats) -> Floats:
    shape = table_shape(data.variables, child, parents)
    counts = np.zeros(math.prod(shape) + 1, np.int64)
    _count(data.codes, data.weights, data.sizes, np.array([*parents, child], np.int64), counts)
    return np.multiply(counts[:-1].reshape(shape), scale, dtype=float)


def graph_counts(data: Data, graph: Graph) -> list[Floats]:
    """`family_counts` of every variable, at what the cases are worth to each row of its table."""
    return [_scaled_counts(data, v, parents, row_scales(data, v, parents)) for v, parents in enumerate(graph)]


def row_scales(data: Data, child: int, parents: Sequence[int]) -> float | Floats:
    """The independent cases that a weight of 1 is worth to a table or, as a column, to each of its rows.

    A row has Kish's effective size of its own cases. That of the whole survey would flatter a heavily weighted part.
    """
    scale = data.scale if data.table_scales is None else float(data.table_scales[child])
    if data.sample is None or not np.ptp(data.sample.design.weights):
        return scale
    (total,), (squares,) = _weight_sums(data.sample, data.sizes, [])
    # By Kish, a weight of 1 is worth the inverse of the mean weight, itself weighted.
    own, own_squares = _weight_sums(data.sample, data.sizes, parents)
    # Cases that lack a parent are shared out in proportion.
    shared = (_ratio(own_squares, own) * own.sum() + squares - own_squares.sum()) / total
    in_row = np.where(own > 0, shared, squares / total)
    cells = (each.reshape(len(own), -1) for each in _weight_sums(data.sample, data.sizes, [*parents, child]))
    scales: Floats = scale * squares / total / (in_row * _beyond_kish(*cells))
    return scales[:, None]


def _beyond_kish(sums: Floats, squares: Floats) -> Floats:
    """Each row's design effect over Kish's, by Rao and Scott's first-order correction. A rare, heavy state raises it.

    It is never below 1, since the few cases of a rare state mostly understate its weights.
    """
    mean, freedom = _ratio(squares.sum(axis=1), sums.sum(axis=1)), np.count_nonzero(sums, axis=1) - 1
    return np.maximum(_ratio(_ratio(squares, sums).sum(axis=1) - mean, mean * freedom), 1)


def _weight_sums(sample: Sample, sizes: Ints, family: Sequence[int]) -> Floats:
    """For each combination of the family's states, the sum of its cases' weights, and of their squares."""
    cells, known = np.zeros(sample.codes.shape[1], np.int64), np.ones(sample.codes.shape[1], np.bool_)
    for v in family:
        cells = cells * sizes[v] + sample.codes[v]
        known &= sample.codes[v] < sizes[v]
    cells, totals, count = cells[known], sample.design.totals[known].astype(float), int(sizes[list(family)].prod())
    squares = totals * sample.design.weights[known]
    return np.array([np.bincount(cells, each, count) for each in (totals, squares)], float)


def _ratio(above: Floats, below: Floats) -> Floats:
    ratios: Floats = np.divide(above, below, out=np.zeros(above.shape), where=below > 0)
    return ratios
