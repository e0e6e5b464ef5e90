"""Counts the cases in each cell of a set of variables, as fast as a search needs it.

A search asks for many sets that differ in their last variable, so the rows stay split by the others (the base).
Small tables are counted by AND and popcount on one bit set a state, large ones by a histogram of cell numbers.
A set that lies within the one counted last, as a family's parents do, is summed from that one's cells.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnspec.core.arrays import Codes, Ints
from bnspec.core.executor import checkpoint
from bnspec.core.jit import inlined, kernel, routine, vectorised
from bnspec.core.tables import MAX_TABLE_CELLS
from bnspec.data.coded import Data

Words = NDArray[np.uint64]

_MOST_STATES = 16  # of a variable that has bit sets
_MOST_MASKS = 256
_LINE = 8  # words in a cache line
_WORDS_A_ROW = 3  # a histogram spends on one row what popcount spends on this many words
# The columns of Tally.held, before the base's members.
_KEY, _MASKS, _NUMBERED, _BASE = range(4)
# The entries of Joint.shape, before its members.
_OCCUPIED, _CELLS, _WIDTH, _MEMBERS = range(4)
_ROWS_A_CELL = 3  # summing spends on one cell what a histogram spends on this many rows


class PackedRows(NamedTuple):
    """Complete data in the two forms that are counted. Threads share it."""

    codes: Codes
    weights: Ints
    sizes: Ints
    bits: Words
    """A bit set for each state, after one of all the cases. A row has a bit for each binary digit 1 of its weight."""
    shifts: Words
    """A bit in this word stands for 2 ** shift cases."""
    first: Ints
    """Where each variable's bit sets start, or 0 if it has none."""


class Joint(NamedTuple):
    """The table that was counted last, as its occupied cells."""

    shape: Ints
    cells: Ints
    counts: Ints


class Tally(NamedTuple):
    """One thread's working space. It holds two bases, since a family is scored with and without its child."""

    held: Ints
    """For each base: its key, its number of masks (-1 until split, 0 if too many), and whether it is numbered."""
    masks: Words
    totals: Ints
    """The cases in each mask."""
    places: Ints
    """Each mask's cell in the table of its base."""
    numbers: NDArray[np.uint32]
    table: Ints
    """All zeros between calls."""
    counts: Ints
    joint: Joint
    work: Ints
    """Roughly the processor cycles spent, which say when to return to Python and never affect a result. Then the
    families that a search has looked at, whether or not their scores were cached."""


def rows_of(data: Data) -> PackedRows:
    digits = [np.flatnonzero(data.weights & (1 << d)) for d in range(int(data.weights.max(initial=0)).bit_length())]
    words = [-(-len(rows) // 64) for rows in digits]
    small = (data.sizes <= _MOST_STATES) & (sum(words) <= len(data.weights) // 16 + 16)
    first = (1 + np.cumsum(data.sizes * small) - data.sizes) * small
    padding = -sum(words) % _LINE
    bits = _aligned(1 + int(data.sizes @ small), sum(words) + padding if small.any() else 0)
    bits[:] = 0
    shifts = _aligned(sum(words) + padding)
    shifts[:] = np.repeat(np.arange(len(words) + 1), [*words, padding])
    start, step = 0, 64 * max(1, 2**20 // len(first))
    for rows in digits if small.any() else ():
        for at in range(0, len(rows), step):
            checkpoint()
            _pack(data.codes, rows[at : at + step], first, bits, start + at // 64)
        start += -(-len(rows) // 64)
    return PackedRows(data.codes, data.weights, data.sizes, bits, shifts, first)


def _aligned(*shape: int) -> Words:
    """Unset words that start on a cache line, so that no vector of them is read from two."""
    room = np.empty(math.prod(shape) + _LINE, np.uint64)
    return room[-room.ctypes.data // 8 % _LINE :][: math.prod(shape)].reshape(shape)


def tally_for(rows: PackedRows) -> Tally:
    # The system gives memory only to the pages that are used.
    cells = min(MAX_TABLE_CELLS, math.prod(sorted(rows.sizes.tolist())[-24:]))
    room = len(rows.weights) + 1
    return Tally(
        np.full((2, _BASE + len(rows.sizes)), -1, np.int64),
        _aligned(2, _MOST_MASKS + _MOST_STATES, rows.bits.shape[1]),
        np.empty((2, _MOST_MASKS + _MOST_STATES), np.int64),
        np.empty((2, _MOST_MASKS + _MOST_STATES), np.int64),
        np.empty((2, len(rows.weights)), np.uint32),
        np.zeros(cells, np.int64),
        np.empty(room, np.int64),
        Joint(np.zeros(_MEMBERS + len(rows.sizes), np.int64), np.empty(room, np.int64), np.empty(room, np.int64)),
        np.zeros(18, np.int64)[8:10],  # on a cache line of its own, or threads slow each other down
    )


@kernel(steps=lambda rows, first: len(rows) * len(first))
def _pack(codes: Codes, rows: Ints, first: Ints, bits: Words, start: int) -> None:
    for v in range(len(first)):
        if first[v]:
            column, own = codes[v], bits[first[v] :]
            for i in range(len(rows)):
                own[column[np.uint64(rows[i])], np.uint64(start + (i >> 6))] |= np.uint64(1 << (i & 63))
    for i in range(len(rows)):
        bits[0, start + (i >> 6)] |= np.uint64(1 << (i & 63))


@inlined
def _popcount(word: np.uint64) -> np.uint64:
    """The usual sum of bits in parallel. LLVM knows it, and uses the processor's own instruction."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@routine
def _overlap(left: Words, right: Words, shifts: Words) -> int:
    cases = np.uint64(0)
    for w in range(len(left)):
        cases += _popcount(left[w] & right[w]) << (shifts[w] & np.uint64(63))
    return np.int64(cases)  # type: ignore[return-value]


@inlined
def _split(rows: PackedRows, base: Ints, masks: Words, totals: Ints, places: Ints) -> int:
    """Makes a mask for each cell of the base that has cases. Returns their number, or 0 if they do not fit."""
    for w in range(masks.shape[1]):
        masks[0, w] = rows.bits[0, w]
    totals[0], places[0], used = _overlap(masks[0], masks[0], rows.shifts), 0, 1
    for v in base:
        if not rows.first[v]:
            return 0
        for m in range(used):
            rest = masks[m]
            places[m] *= rows.sizes[v]
            for state in range(1, rows.sizes[v]):
                bits, part = rows.bits[rows.first[v] + state], masks[used]
                cases = _overlap(rest, bits, rows.shifts)
                if cases == totals[m]:
                    places[m] += state
                    break
                if cases:
                    for w in range(len(rest)):
                        part[w] = rest[w] & bits[w]
                        rest[w] &= ~bits[w]
                    totals[used], places[used] = cases, places[m] + state
                    totals[m] -= cases
                    used += 1
            if used > _MOST_MASKS:
                return 0
    return used


@inlined
def _by_bits(rows: PackedRows, masks: Words, totals: Ints, places: Ints, last: int, joint: Joint) -> int:
    found, states = 0, rows.sizes[last]
    for m in range(len(totals)):
        left = totals[m]
        for state in range(states - 1):
            cases = _overlap(masks[m], rows.bits[rows.first[last] + state], rows.shifts)
            joint.cells[found], joint.counts[found] = places[m] * states + state, cases
            found += cases > 0
            left -= cases
            if not left:
                break
        joint.cells[found], joint.counts[found] = places[m] * states + states - 1, left
        found += left > 0
    return found


@inlined
def _number(rows: PackedRows, base: Ints, numbers: NDArray[np.uint32]) -> None:
    for row in range(len(numbers)):
        numbers[row] = 0
    for v in base:
        codes, size = rows.codes[v], np.uint32(rows.sizes[v])
        for row in range(len(numbers)):
            numbers[row] = numbers[row] * size + codes[row]


@inlined
def _by_histogram(rows: PackedRows, numbers: NDArray[np.uint32], last: int, table: Ints, joint: Joint) -> int:
    codes, size, found = rows.codes[last], np.uint32(rows.sizes[last]), 0
    for row in range(len(numbers)):
        table[numbers[row] * size + codes[row]] += rows.weights[row]
    sparse = len(table) > 2 * len(numbers)
    for i in range(len(numbers) if sparse else len(table)):
        cell = numbers[i] * size + codes[i] if sparse else np.uint64(i)
        joint.cells[found], joint.counts[found] = cell, table[cell]
        found += table[cell] > 0
        table[cell] = 0
    return found


@inlined
def _from_rows(rows: PackedRows, tally: Tally, slot: int, base: Ints, last: int, cells: int) -> int:
    held, masks, totals, places = tally.held[slot], tally.masks[slot], tally.totals[slot], tally.places[slot]
    states, words = rows.sizes[last], len(rows.shifts)
    affordable = _WORDS_A_ROW * len(rows.weights)
    # Most cells of a large table are empty, so it may be cheap after all.
    if rows.first[last] and (cells - cells // states) * words <= 3 * affordable:
        if held[_MASKS] < 0:
            held[_MASKS] = _split(rows, base, masks, totals, places)
            tally.work[0] += 3 * words * held[_MASKS]
        cost = held[_MASKS] * (states - 1) * words
        if held[_MASKS] and cost <= affordable:
            tally.work[0] += cost
            return _by_bits(rows, masks, totals[: held[_MASKS]], places, last, tally.joint)
    if not held[_NUMBERED]:
        held[_NUMBERED] = 1
        _number(rows, base, tally.numbers[slot])
    tally.work[0] += 4 * len(rows.weights)
    return _by_histogram(rows, tally.numbers[slot], last, tally.table[:cells], tally.joint)


@routine
def _fill(target: Ints, source: Ints) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@routine
def _among(members: Ints, v: int) -> bool:
    found = False
    for member in members:
        found |= member == v
    return found


@inlined
def _from_joint(sizes: Ints, joint: Joint, members: Ints, table: Ints, counts: Ints) -> int:
    """Sums out the joint's other variables, by moving each cell to the first state of each."""
    occupied, span, found = joint.shape[_OCCUPIED], joint.shape[_CELLS], 0
    moved = counts[:occupied]
    for i in range(occupied):
        moved[i] = joint.cells[i]
    for v in joint.shape[_MEMBERS : _MEMBERS + joint.shape[_WIDTH]]:
        stride = span // sizes[v]
        if not _among(members, v):
            # Multiplying is several times faster than dividing, and the half keeps it exact.
            per_span, per_stride = 1 / span, 1 / stride
            for i in range(occupied):
                middle = moved[i] + 0.5
                moved[i] += int(middle * per_span) * span - int(middle * per_stride) * stride
        span = stride
    for i in range(occupied):
        table[moved[i]] += joint.counts[i]
    for i in range(occupied):
        cell = moved[i]
        counts[found] = table[cell]
        found += table[cell] > 0
        table[cell] = 0
    return found


def _count_by_numpy(rows: PackedRows, tally: Tally, slot: int, key: int, members: Ints, cells: int) -> int:
    numbers = np.zeros(len(rows.weights), np.int64)
    for v in members:
        numbers = numbers * rows.sizes[v] + rows.codes[v]
    if cells > 20 * len(numbers):
        cells, numbers = len(numbers), np.unique(numbers, return_inverse=True)[1]
    table = np.zeros(cells, np.int64)
    np.add.at(table, numbers, rows.weights)
    found = table[table > 0]
    tally.counts[: len(found)] = found
    tally.work[0] += 500 + len(numbers)
    return len(found)


@vectorised(_count_by_numpy)
@inlined
def count(rows: PackedRows, tally: Tally, slot: int, key: int, members: Ints, cells: int) -> int:
    """Puts the counts that are not zero in `tally.counts`, in no order, and returns how many there are.

    `key` names the base, which is all of `members` but the last, and `cells` is the size of their whole table.
    """
    shape = tally.joint.shape
    within = _ROWS_A_CELL * shape[_OCCUPIED] <= len(rows.weights)
    for v in members:
        within &= _among(shape[_MEMBERS : _MEMBERS + shape[_WIDTH]], v)
    if within:
        tally.work[0] += 12 * shape[_OCCUPIED]
        return _from_joint(rows.sizes, tally.joint, members, tally.table, tally.counts)
    # A base keeps the order in which its members first came.
    held = tally.held[slot]
    base = held[_BASE : _BASE + len(members) - 1]
    if held[_KEY] != key:
        held[_KEY], held[_MASKS], held[_NUMBERED] = key, -1, 0
        _fill(base, members[:-1])
    found = _from_rows(rows, tally, slot, base, members[-1], cells)
    shape[_OCCUPIED], shape[_CELLS], shape[_WIDTH], shape[_MEMBERS + len(base)] = (
        found,
        cells,
        len(members),
        members[-1],
    )
    _fill(shape[_MEMBERS:], base)
    _fill(tally.counts, tally.joint.counts[:found])
    return found
