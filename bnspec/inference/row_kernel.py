"""Variable elimination on one row after another, in logarithms.

A row's known cells cut the graph apart, so its cost depends on its gaps and not on the width of the whole graph.
Factor v < n is the table of variable v, and factor n + s is the result of step s. All lie in one flat array.
"""

import math
from typing import NamedTuple

import numpy as np

from bnspec.core.arrays import Bools, Codes, Floats, Ints
from bnspec.core.jit import allowance, kernel, routine

PROGRAM_CELLS = 1 << 21
"""A row that needs more than this is left to the caller."""
MAX_WIDTH = PROGRAM_CELLS.bit_length() + 1
_WORK_PER_CALL = 20_000_000


class Families(NamedTuple):
    """Family v is members[starts[v]:starts[v + 1]], and its cell is offsets[v] + the sum of state times stride."""

    sizes: Ints
    order: Ints
    """Children first."""
    starts: Ints
    members: Ints
    strides: Ints
    offsets: Ints


class Memory(NamedTuple):
    """Each array has PROGRAM_CELLS to work in. In `logs` and `masses` they follow the cells of the tables."""

    logs: Floats
    masses: Floats
    program: Ints
    shares: Floats


class Guesses(NamedTuple):
    """What no case shows."""

    tables: Bools
    """Those that have any such cell."""
    cells: Codes
    """`EMPTY_ROW`, else `UNSEEN_STATE`, else 0."""


UNSEEN_STATE, EMPTY_ROW = 1, 2
# The rows of the scratch array `links`, which has a column for each axis of each factor.
_VARIABLE, _STRIDE, _FACTOR, _NEXT = range(4)
# The rows of the scratch array `notes`, which has a column for each variable or factor.
_STATUS, _FIRST, _COST, _MARK, _OPEN, _CLIQUE, _BEGIN, _END, _USED, _BASE, _STRIDES = range(11)
_BARREN, _RELEVANT, _QUEUED = range(3)


@routine
def _select(net: Families, row: Codes, target: int, wanted: Bools, links: Ints, notes: Ints) -> tuple[int, int, int]:
    """Lists the families in use and their open variables. Returns how many there are of each, and of links."""
    sizes, order, starts, members, strides, _ = net
    for v in order:
        notes[_STATUS, v] = _RELEVANT if row[v] < sizes[v] or v == target else _BARREN
        notes[_FIRST, v] = notes[_MARK, v] = -1
        notes[_COST, v] = 0
    used = opened = count = 0
    for v in order:
        if notes[_STATUS, v] == _BARREN:
            continue
        notes[_BEGIN, v] = count
        for k in range(starts[v], starts[v + 1]):
            u = members[k]
            if row[u] == sizes[u]:
                notes[_STATUS, u] = _RELEVANT
                links[_VARIABLE, count], links[_STRIDE, count], links[_FACTOR, count] = u, strides[k], v
                links[_NEXT, count] = notes[_FIRST, u]
                notes[_FIRST, u] = count
                count += 1
        notes[_END, v] = count
        if v == target or (wanted[v] and row[v] < sizes[v]):
            notes[_STATUS, v], notes[_USED, used] = _QUEUED, v
            used += 1
    done = 0
    while done < used:
        v = notes[_USED, done]
        done += 1
        for k in range(notes[_BEGIN, v], notes[_END, v]):
            u = links[_VARIABLE, k]
            if notes[_COST, u] == 0:
                notes[_COST, u], notes[_OPEN, opened] = -1, u
                opened += 1
                link = notes[_FIRST, u]
                while link >= 0:
                    factor = links[_FACTOR, link]
                    if notes[_STATUS, factor] != _QUEUED:
                        notes[_STATUS, factor], notes[_USED, used] = _QUEUED, factor
                        used += 1
                    link = links[_NEXT, link]
    return used, opened, count


@routine
def _plan(net: Families, target: int, opened: int, count: int, links: Ints, notes: Ints, program: Ints) -> int:
    """Writes the steps, smallest first and the target last. Returns their length, or -1 if they do not fit.

    A step is: the states of its variable, its cells, whether it ends a part, the number of its factors, then each
    factor followed by its place in each cell, and last the step's own start.
    """
    sizes = net.sizes
    result, free = len(sizes), net.offsets[len(sizes)]
    at = mark = bar = 0
    while opened:
        least, left = PROGRAM_CELLS + 1, 0
        for place in range(opened):
            v = notes[_OPEN, place]
            cells, width, factors = notes[_COST, v], 1, 0
            if v == target and opened > 1:
                cells = PROGRAM_CELLS + 1
            elif cells <= bar:  # A cost that is out of date is -1.
                mark += 1
                cells, notes[_CLIQUE, 0], notes[_MARK, v] = sizes[v], v, mark
                link = notes[_FIRST, v]
                while link >= 0 and cells <= PROGRAM_CELLS:
                    factor = links[_FACTOR, link]
                    factors += notes[_END, factor] > 0
                    for k in range(notes[_BEGIN, factor], notes[_END, factor]):
                        u = links[_VARIABLE, k]
                        if notes[_MARK, u] != mark and cells <= PROGRAM_CELLS:
                            notes[_MARK, u], notes[_CLIQUE, width] = mark, u
                            cells *= sizes[u]
                            width += 1
                    link = links[_NEXT, link]
                notes[_COST, v] = cells
            if cells > bar:
                least = min(least, cells)
                notes[_OPEN, left] = v
                left += 1
                continue
            if at + 5 + factors * (cells + 1) > PROGRAM_CELLS:
                return -1
            start = at
            program[at], program[at + 1], program[at + 2], program[at + 3] = sizes[v], cells, width == 1, factors
            at += 4
            link = notes[_FIRST, v]
            while link >= 0:
                factor = links[_FACTOR, link]
                link = links[_NEXT, link]
                if notes[_END, factor] == 0:
                    continue
                for k in range(width):
                    notes[_STRIDES, notes[_CLIQUE, k]] = 0
                for k in range(notes[_BEGIN, factor], notes[_END, factor]):
                    notes[_STRIDES, links[_VARIABLE, k]] = links[_STRIDE, k]
                notes[_END, factor] = 0
                program[at], program[at + 1], filled = factor, 0, 1
                at += 1
                for k in range(width):
                    u = notes[_CLIQUE, k]
                    stride = notes[_STRIDES, u]
                    for cell in range(at, at + filled * (sizes[u] - 1)):
                        program[np.uint64(cell + filled)] = program[np.uint64(cell)] + stride
                    filled *= sizes[u]
                at += cells
            program[at] = start
            at += 1
            notes[_BEGIN, result], notes[_BASE, result], stride = count, free, 1
            for k in range(1, width):
                u = notes[_CLIQUE, k]
                links[_VARIABLE, count], links[_STRIDE, count], links[_FACTOR, count] = u, stride, result
                links[_NEXT, count] = notes[_FIRST, u]
                notes[_FIRST, u], notes[_COST, u] = count, -1
                stride *= sizes[u]
                count += 1
            notes[_END, result] = count
            result += 1
            free += stride
        if left == opened:
            if least > PROGRAM_CELLS:
                return -1
            bar = min(least + least // 2, PROGRAM_CELLS)
        opened = left
    return at


@kernel(steps=lambda net, rows, first: (len(rows) - first) * len(net.members))
def eliminate(
    net: Families,
    rows: Codes,
    first: int,
    target: int,
    wanted: Bools,
    weights: Floats,
    memory: Memory,
    guesses: Guesses,
    totals: Floats,
    posteriors: Floats,
    guessed: Floats,
) -> int:
    """Works on `rows` from `first` on, and returns the row at which it stopped. Rows with like gaps share a plan.

    Only the parts that hold the target or a known variable in `wanted` are summed. `totals` gets the log of their
    product, or NaN for a row that is too wide. `posteriors` gets the target's distribution. If there are `weights`,
    the expected counts are added to `memory.masses`. Else `guessed`, unless it is empty, gets the most weight that
    any table in the target's part has on empty rows, or on a finding that is an unseen state.
    """
    sizes, _, starts, members, strides, offsets = net
    n = len(sizes)
    links = np.empty((4, len(members) + n * MAX_WIDTH), np.int64)
    notes = np.empty((11, 2 * n), np.int64)
    logs, masses, program, shares = memory
    guessed_tables, guessed_cells = guesses
    counting = len(weights) > 0
    used = length = work = 0
    for r in range(first, len(rows)):
        if work > allowance(_WORK_PER_CALL):
            return r
        row, same = rows[r], r > first
        for v in range(n if same else 0):
            same &= (row[v] == sizes[v]) == (rows[r - 1, v] == sizes[v])
        if not same:
            used, opened, count = _select(net, row, target, wanted, links, notes)
            length = _plan(net, target, opened, count, links, notes, program)
        work += len(members) + (length if length >= 0 else PROGRAM_CELLS)
        if length < 0:
            totals[r] = np.nan
            continue

        total, constants = 0.0, 0
        for place in range(used):
            v = notes[_USED, place]
            cell, known = offsets[v], True
            for k in range(starts[v], starts[v + 1]):
                u = members[k]
                seen = row[u] < sizes[u]
                cell += row[u] * strides[k] * seen
                known &= seen
            notes[_BASE, v] = cell
            if known:
                total += logs[cell]
                notes[_CLIQUE, constants] = cell
                constants += 1

        # Upwards. `shares` keeps each step's distribution of its variable given the others, at the step's start.
        at, result, start = 0, n, 0
        while at < length:
            start, size, cells = at, program[at], program[at + 1]
            for cell in range(start, start + cells):
                shares[np.uint64(cell)] = 0.0
            at += 4
            for _ in range(program[start + 3]):
                base = notes[_BASE, program[at]]
                for cell in range(cells):
                    shares[np.uint64(start + cell)] += logs[np.uint64(base + program[np.uint64(at + 1 + cell)])]
                at += 1 + cells
            out = notes[_BASE, result]
            for group in range(start, start + cells, size):
                top, mass = -np.inf, 0.0
                for cell in range(group, group + size):
                    top = max(top, shares[np.uint64(cell)])
                for cell in range(group, group + size):
                    value = shares[np.uint64(cell)]
                    value = 0.0 if value == -np.inf else 1.0 if value == top else math.exp(value - top)
                    shares[np.uint64(cell)] = value
                    mass += value
                if mass > 1.0:
                    top += math.log(mass)
                    for cell in range(group, group + size):
                        shares[np.uint64(cell)] /= mass
                logs[out], masses[out] = top, 0.0
                out += 1
            if program[start + 2]:
                total += logs[out - 1]
            at += 1
            result += 1
        totals[r] = total
        if total == -np.inf:
            continue
        for state in range(posteriors.shape[1]):
            posteriors[r, state] = shares[start + state]
        if not counting and len(guessed) == 0:
            continue

        # Downwards. Each step hands the mass of its cells on to its factors.
        for place in range(constants if counting else 0):
            masses[notes[_CLIQUE, place]] += weights[r]
        while at > 0:
            start = program[at - 1]
            size, cells = program[start], program[start + 1]
            result -= 1
            out = notes[_BASE, result]
            for group in range(start, start + cells, size):
                mass = masses[out]
                if program[start + 2]:
                    mass = weights[r] if counting else 1.0 if at == length else 0.0
                for cell in range(group, group + size):
                    shares[np.uint64(cell)] *= mass
                out += 1
            at = start + 4
            for _ in range(program[start + 3]):
                v = program[at]
                base = notes[_BASE, v]
                if counting or v >= n:
                    for cell in range(cells):
                        place = base + program[np.uint64(at + 1 + cell)]
                        masses[np.uint64(place)] += shares[np.uint64(start + cell)]
                elif guessed_tables[v]:
                    least, mass = UNSEEN_STATE if row[v] < sizes[v] else EMPTY_ROW, 0.0
                    for cell in range(cells):
                        if guessed_cells[np.uint64(base + program[np.uint64(at + 1 + cell)])] >= least:
                            mass += shares[np.uint64(start + cell)]
                    guessed[r] = max(guessed[r], mass)
                at += 1 + cells
            at = start
    return len(rows)
