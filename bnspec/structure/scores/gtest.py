"""The G-squared test of conditional independence, for many candidates against one target at a time.

Unlike a score, it must know in which stratum each count falls. A *cell* is a configuration of the given variables and
the target that occurs in the data. Only rows in which a candidate is not at its mode are counted: the mode's count is
what is left.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnspec.core.arrays import Codes, Floats, Ints
from bnspec.core.executor import checkpoint
from bnspec.core.jit import inlined, kernel, routine
from bnspec.core.tables import MAX_TABLE_CELLS
from bnspec.data.coded import Data

Indices = NDArray[np.uint32]
_SMALL_TABLE = 1 << 12
_LARGEST_SWEEP = 1 << 21
_WORK_A_CALL = 200_000_000


class _Index(NamedTuple):
    """The data, and where they depart from the modes. A *slot* is one state of one variable."""

    codes: Codes
    weights: Ints
    sizes: Ints
    modes: Ints
    first_slot: Ints
    slot_totals: Ints
    """The cases in each slot, or 0 in a mode's."""
    rows: Indices
    """The rows that depart from the mode, variable by variable."""
    first_row: Ints
    slots: Indices
    """The same departures, row by row."""
    row_start: Ints
    xlogx: Floats
    scale: float


def _index_of(data: Data) -> _Index:
    totals = [
        np.bincount(c, data.weights, size).astype(np.int64) for c, size in zip(data.codes, data.sizes, strict=True)
    ]
    modes = np.array([counts.argmax() for counts in totals], np.int64)
    rare = [np.flatnonzero(column != mode).astype(np.uint32) for column, mode in zip(data.codes, modes, strict=True)]
    row_start = np.zeros(len(data.weights) + 1, np.int64)
    for v, rows in enumerate(rare):
        totals[v][modes[v]] = 0
        row_start[1:][rows] += 1
    row_start, first_slot = row_start.cumsum(), data.sizes.cumsum() - data.sizes
    slots, filled = np.empty(row_start[-1], np.uint32), row_start.copy()
    for v, rows in enumerate(rare):
        slots[filled[rows]] = first_slot[v] + data.codes[v, rows]
        filled[rows] += 1
    counts = np.arange(min(data.total + 1, 1 << 16), dtype=np.float64)
    return _Index(
        data.codes,
        data.weights,
        data.sizes,
        modes,
        first_slot,
        slot_totals=np.concatenate(totals),
        rows=np.concatenate(rare),
        first_row=np.cumsum([0, *map(len, rare)]),
        slots=slots,
        row_start=row_start,
        xlogx=counts * np.log(np.maximum(counts, 1)),
        scale=data.scale,
    )


@inlined
def _xlogx(count: int, known: Floats) -> float:
    return known[np.uint64(count)] if count < len(known) else count * math.log(count)


@routine
def _statistic(
    table: Ints, start: int, size: int, mode: int, stratum: Ints, total: Ints, xlogx: Floats, scale: float, out: Floats
) -> None:
    """From the `size` columns of `table` at `start`, which has a row for each cell and a spare one of zeros."""
    spare, statistic, freedom, first = len(total), 0.0, 0, 0
    while first < len(total):
        last = first + 1
        while last < len(total) and stratum[last] == stratum[first]:
            last += 1
        if last - first > 1:
            gain, cases, seen = 0.0, 0, 0
            for c in range(first, last):
                left = total[c]
                for slot in range(np.uint64(start), np.uint64(start + size)):
                    gain += _xlogx(table[c, slot], xlogx)
                    table[spare, slot] += table[c, slot]
                    left -= table[c, slot]
                table[spare, start + mode] += left
                gain += _xlogx(left, xlogx) - _xlogx(total[c], xlogx)
                cases += total[c]
            for slot in range(np.uint64(start), np.uint64(start + size)):
                gain -= _xlogx(table[spare, slot], xlogx)
                seen += table[spare, slot] > 0
                table[spare, slot] = 0
            # Williams' correction, without which thin strata make anything look dependent.
            correction = 1 + (last - first + 1) * (seen + 1) / (6 * cases * scale)
            statistic += 2 * scale * (gain + _xlogx(cases, xlogx)) / correction
            freedom += (last - first - 1) * (seen - 1)
        first = last
    out[0], out[1] = statistic, freedom
    if freedom:
        # Wilson and Hilferty's cube root. It is rounded, so that copies of a variable tie on every platform.
        variance = 2 / (9 * freedom)
        deviate = ((max(statistic, 0.0) / freedom) ** (1 / 3) - 1 + variance) / math.sqrt(variance)
        out[2] = math.floor(1e4 * deviate) / 1e4


@inlined
def _sweep(index: _Index, cell: Indices, largest: int, table: Ints) -> None:
    """Counts every variable at once. The `largest` cell's rows are passed over: it has what the others leave."""
    for row in range(len(cell)):
        if cell[row] != largest:
            counts, weight = table[cell[row]], index.weights[row]
            for slot in index.slots[index.row_start[row] : index.row_start[row + 1]]:
                counts[slot] += weight
    left = table[largest]
    for c in range(len(table)):
        counts = index.slot_totals if c == largest else table[c]
        sign = 1 if c == largest else -1
        for s in range(len(left)):
            left[s] += sign * counts[s]


def _steps(index: _Index, columns: Ints, candidates: Ints) -> int:
    """Over the rows, and over the tables, which are the larger where variables have many states."""
    rows, cells = len(index.weights), math.prod(index.sizes[columns].tolist())
    return rows * (len(columns) + len(candidates)) // 4 + min(rows, cells) * int(index.sizes[candidates].sum())


@kernel(steps=_steps)
def _tests(index: _Index, columns: Ints, candidates: Ints, results: Floats) -> None:
    """The last of `columns` is the target."""
    rows, sizes, weights = len(index.weights), index.sizes, index.weights
    cell, stratum, total = np.zeros(rows, np.uint32), np.zeros(rows, np.int64), np.zeros(rows, np.int64)
    count = 1
    for place, v in enumerate(columns):
        size, column = np.uint32(sizes[v]), index.codes[v]
        for row in range(rows):
            cell[row] = cell[row] * size + column[row]
        count *= sizes[v]
        if place + 1 == len(columns) or count * sizes[columns[place + 1]] > _SMALL_TABLE:
            number = np.zeros(count, np.int64)
            for row in range(rows):
                number[cell[row]] += weights[row]
            count = 0
            for old in range(len(number)):
                if number[old]:
                    stratum[count], total[count], number[old] = old // sizes[v], number[old], count
                    count += 1
            for row in range(rows):
                cell[row] = number[cell[row]]
    strata, largest = 0, 0
    for c in range(count):
        strata += c == 0 or stratum[c] != stratum[c - 1]
        largest = c if total[c] > total[largest] else largest

    swept = 4 * len(candidates) > len(sizes) + 32 and count * len(index.slot_totals) <= _LARGEST_SWEEP
    table = np.zeros((count + 1, len(index.slot_totals) if swept else 0), np.int64)
    if swept:
        _sweep(index, cell, largest, table)
    for place, v in enumerate(candidates):
        if strata * sizes[columns[-1]] * sizes[v] > MAX_TABLE_CELLS:
            continue
        if not swept:
            table, column = np.zeros((count + 1, sizes[v]), np.int64), index.codes[v]
            for at in index.rows[index.first_row[v] : index.first_row[v + 1]]:
                table[cell[at], column[at]] += weights[at]
        start = index.first_slot[v] if swept else 0
        _statistic(
            table, start, sizes[v], index.modes[v], stratum, total[:count], index.xlogx, index.scale, results[place]
        )


class GTest:
    def __init__(self, data: Data) -> None:
        self._index = _index_of(data)
        self._step = max(1, _WORK_A_CALL * len(data.sizes) // max(1, len(self._index.rows)))

    def results(self, target: int, given: Sequence[int], candidates: Sequence[int] | Ints) -> Floats:
        """A row for each candidate: G-squared, its degrees of freedom, and its strength."""
        columns, wanted = np.array([*given, target], np.int64), np.asarray(candidates, np.int64)
        results = np.full((len(wanted), 3), -np.inf)
        for start in range(0, len(wanted), self._step):
            checkpoint()
            _tests(self._index, columns, wanted[start : start + self._step], results[start : start + self._step])
        return results

    def strengths(self, target: int, given: Sequence[int], candidates: Sequence[int] | Ints) -> Floats:
        """Each p-value as a normal deviate, since it would underflow. Minus infinity where there is no test."""
        return self.results(target, given, candidates)[:, 2]
