"""The G-squared test of conditional independence, for many candidates against one target at a time."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bnspec.core.arrays import Codes, Floats, Ints
from bnspec.core.data import Data
from bnspec.core.jit import inlined, kernel
from bnspec.core.model import MAX_TABLE_CELLS
from bnspec.core.workers import checkpoint

Rows = NDArray[np.uint32]
_SMALL_TABLE = 1 << 12
_ROWS_A_CALL = 100_000_000


@kernel
def _cells(codes: Codes, weights: Ints, sizes: Ints, columns: Ints, cell: Rows, stratum: Ints, total: Ints) -> int:
    """Numbers the configurations of `columns` that occur, in order, and counts them. The last column is the target.

    Fills each row's `cell`, and each cell's `total` and `stratum`, a label for the configuration of the other columns.
    """
    cell[:] = 0
    count = 1
    for place in range(len(columns)):
        size, column = sizes[columns[place]], codes[columns[place]]
        for row in range(len(cell)):
            cell[row] = cell[row] * size + column[row]
        count *= size
        if place + 1 < len(columns) and count * sizes[columns[place + 1]] <= _SMALL_TABLE:
            continue
        slots = np.zeros(count, np.int64)
        for row in range(len(cell)):
            slots[cell[row]] += weights[row]
        count = 0
        for slot in range(len(slots)):
            if slots[slot]:
                stratum[count], total[count], slots[slot] = slot // size, slots[slot], count
                count += 1
        for row in range(len(cell)):
            cell[row] = slots[cell[row]]
    return count


@kernel
def _test(
    column: Codes,
    size: int,
    mode: int,
    rare: Rows,
    weights: Ints,
    cell: Rows,
    stratum: Ints,
    total: Ints,
    xlogx: Floats,
) -> tuple[float, int]:
    """G-squared and its degrees of freedom. Only the `rare` rows are visited: the mode's counts are what is left."""
    table = np.zeros((len(total) + 1, size), np.int64)
    for row in rare:
        table[cell[row], column[row]] += weights[row]
    margin = table[len(total)]
    statistic, freedom, first = 0.0, 0, 0
    while first < len(total):
        last = first + 1
        while last < len(total) and stratum[last] == stratum[first]:
            last += 1
        if last - first > 1:
            gain, cases, seen = 0.0, 0, 0
            for c in range(first, last):
                left = total[c]
                for state in range(size):
                    left -= table[c, state]
                table[c, mode] = left
                for state in range(size):
                    gain += _xlogx(table[c, state], xlogx)
                    margin[state] += table[c, state]
                gain -= _xlogx(total[c], xlogx)
                cases += total[c]
            for state in range(size):
                gain -= _xlogx(margin[state], xlogx)
                seen += margin[state] > 0
                margin[state] = 0
            # Williams' correction, without which thin strata make anything look dependent.
            statistic += 2 * (gain + _xlogx(cases, xlogx)) / (1 + (last - first + 1) * (seen + 1) / (6 * cases))
            freedom += (last - first - 1) * (seen - 1)
        first = last
    return statistic, freedom


@inlined
def _xlogx(count: int, known: Floats) -> float:
    return float(known[count] if count < len(known) else count * np.log(count))


@kernel
def _tests(
    codes: Codes,
    weights: Ints,
    sizes: Ints,
    modes: Ints,
    rare: Rows,
    starts: Ints,
    xlogx: Floats,
    columns: Ints,
    candidates: Ints,
    results: Floats,
) -> None:
    cell = np.empty(len(weights), np.uint32)
    stratum, total = np.empty(len(weights), np.int64), np.empty(len(weights), np.int64)
    count = _cells(codes, weights, sizes, columns, cell, stratum, total)
    strata = 0
    for c in range(count):
        strata += c == 0 or stratum[c] != stratum[c - 1]
    for place, v in enumerate(candidates):
        if strata * sizes[columns[-1]] * sizes[v] <= MAX_TABLE_CELLS:
            results[place, 0], results[place, 1] = _test(
                codes[v],
                sizes[v],
                modes[v],
                rare[starts[v] : starts[v + 1]],
                weights,
                cell,
                stratum,
                total[:count],
                xlogx,
            )


class GTest:
    def __init__(self, data: Data) -> None:
        self._data = data
        self._modes = np.array([np.bincount(column, minlength=1).argmax() for column in data.codes], np.int64)
        rare = [np.flatnonzero(c != mode).astype(np.uint32) for c, mode in zip(data.codes, self._modes, strict=True)]
        self.costs = np.array([len(rows) for rows in rare], np.int64)
        """The rows that are visited to test each variable as a candidate."""
        self._rare, self._starts = np.concatenate(rare), np.r_[0, np.cumsum(self.costs)]
        counts = np.arange(min(data.cases + 1, 1 << 16), dtype=np.float64)
        self._xlogx = counts * np.log(np.maximum(counts, 1))

    def statistics(self, target: int, given: Sequence[int], candidates: Ints) -> tuple[Floats, Floats]:
        """G-squared and its degrees of freedom for each candidate. Both are 0 where the table would be too large."""
        data, columns = self._data, np.array([*given, target], np.int64)
        results = np.zeros((len(candidates), 2))
        step = max(1, _ROWS_A_CALL // max(1, len(data.weights)))
        for start in range(0, len(candidates), step):
            checkpoint()
            part = slice(start, start + step)
            index = self._modes, self._rare, self._starts, self._xlogx
            _tests(data.codes, data.weights, data.sizes, *index, columns, candidates[part], results[part])
        return results[:, 0], results[:, 1]

    def strengths(self, target: int, given: Sequence[int], candidates: Ints) -> Floats:
        """Each p-value as a normal deviate, by Wilson and Hilferty's cube root. The p-values would underflow."""
        statistic, freedom = self.statistics(target, given, candidates)
        variance = 2 / (9 * np.maximum(freedom, 1))
        deviate = (np.cbrt(statistic / np.maximum(freedom, 1)) - 1 + variance) / np.sqrt(variance)
        # Rounded, so that copies of a variable tie on every platform.
        return np.where(freedom > 0, deviate.round(6), -np.inf)
