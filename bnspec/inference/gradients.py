"""One query as a function of the tables' cells, prepared once: its value, and its gradient by one backward pass."""

import math
from functools import reduce

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.executor import checkpoint
from bnspec.core.jit import kernel
from bnspec.core.model import Model
from bnspec.inference.exact import planned
from bnspec.inference.query import Query, state_values

_BATCH_CELLS = 1_000_000


def _steps(program: Ints, starts: Ints, factors: Floats) -> int:
    steps = (math.prod(program[at + 1 : at + 2 + program[at]].tolist()) for at in starts)
    return sum(steps) * (3 + int(factors.shape[1])) // 3


@kernel(steps=_steps)
def _contract(program: Ints, starts: Ints, factors: Floats, shares: Floats) -> None:
    """Fills in the results among `factors`, which has a column for each set of tables.

    Given `shares`, it runs backwards instead. A cell's share is the derivative of the answer by the cell's logarithm.
    A step is its numbers of axes and of factors, the axes' lengths, each factor's first cell, and for each axis how
    far each factor's cell jumps when that axis moves on. Its first factor is its result.
    """
    backwards, width = len(shares) > 0, factors.shape[1]
    product = np.empty(width)
    for number in range(len(starts)):
        start = starts[len(starts) - 1 - number if backwards else number]
        axes, count, lengths = program[start], program[start + 1], start + 2
        at, states, axis = program[lengths + axes : lengths + axes + count].copy(), np.zeros(axes, np.int64), 0
        while axis >= 0:
            if width == 1:
                term = 1.0
                for k in range(1, count):
                    term *= factors[at[k], 0]
                if not backwards:
                    factors[at[0], 0] += term
                elif term > 0:
                    term *= shares[at[0], 0] / factors[at[0], 0]
                    for k in range(1, count):
                        shares[at[k], 0] += term
            else:
                for column in range(width):
                    product[column] = 1.0
                for k in range(1, count):
                    cell = np.uint64(at[k])
                    for column in range(width):
                        product[column] *= factors[cell, column]
                cell = np.uint64(at[0])
                if not backwards:
                    for column in range(width):
                        factors[cell, column] += product[column]
                else:
                    for column in range(width):
                        if product[column] > 0:
                            term = product[column] * (shares[cell, column] / factors[cell, column])
                            for k in range(1, count):
                                shares[at[k], column] += term
            axis = axes - 1
            while axis >= 0 and states[axis] == program[lengths + axis] - 1:
                states[axis] = 0
                axis -= 1
            if axis >= 0:
                states[axis] += 1
                jumps = lengths + axes + count * (axis + 1)
                for k in range(count):
                    at[k] += program[jumps + k]


class QueryFunction:
    """Its value is a ratio of two weighted sums over the joint distribution of the query's variables."""

    def __init__(self, model: Model, query: Query, first_cell: Ints) -> None:
        """`first_cell` says where each table starts in a vector of all cells."""
        targets = [v for v, _ in query.events]
        reduced, families, plan = planned(model, targets, dict(query.given), dict(query.do))
        sizes, cubes = reduced.shared.sizes, reduced.shared.cubes
        self.families, self.work = tuple(families), plan.cells
        places = [first_cell[v] + np.arange(cubes[v].size).reshape(cubes[v].shape)[reduced.cells(v)] for v in families]
        self.cells: Ints = np.concatenate([np.zeros(0, np.int64), *map(np.ravel, places)])
        """Those that it depends on."""
        self._masks = np.concatenate([[], *map(np.ravel, reduced.factors(families, lambda v: np.ones(cubes[v].shape)))])

        offsets = np.cumsum([0, *(math.prod(sizes[v] for v in scope) for scope in plan.scopes)]).tolist()
        program, starts = list[int](), []
        for result, step in enumerate(plan.steps, len(families)):
            axes, members = step.kept + step.summed, [result, *step.operands]
            jumps = [_jumps(plan.scopes[member], axes, sizes) for member in members]
            starts.append(len(program))
            program += len(axes), len(members), *(sizes[v] for v in axes), *(offsets[member] for member in members)
            program += (jump for across in zip(*jumps, strict=True) for jump in across)
        self._program, self._starts = np.array(program, np.int64), np.array(starts, np.int64)
        self._answer, self._size = offsets[-2:]

        if query.kind == "expectation":
            weights = [np.array(state_values(model.variables[targets[0]]), np.float64)]
        else:
            weights = [np.isin(np.arange(sizes[v]), states).astype(np.float64) for v, states in query.events]
        opened = (
            own if reduced.is_open(v) else own[reduced.known.get(v, 0)] for v, own in zip(targets, weights, strict=True)
        )
        self._above = np.ravel(reduce(np.multiply.outer, opened))
        self._below = 1 - self._above * (query.kind == "odds")

    def values(self, cells: Floats) -> Floats:
        """From `self.cells` in each of many sets of tables, a column for each."""
        step = max(1, _BATCH_CELLS // self._size)
        parts = [self._forwards(cells[:, k : k + step])[self._answer :] for k in range(0, cells.shape[1], step)]
        joint = parts[0] if len(parts) == 1 else np.hstack(parts)
        values: Floats = (self._above @ joint) / (self._below @ joint)
        return values

    def gradient(self, cells: Floats) -> tuple[float, Floats]:
        """Its value, and its derivative by the logarithm of each of `self.cells`, taken as free of each other."""
        values, shares = self.gradients(cells[:, None])
        return values[0], shares[:, 0]

    def gradients(self, cells: Floats) -> tuple[Floats, Floats]:
        """The same for a column of cells from each of many sets of tables."""
        factors = self._forwards(cells)
        joint, shares = factors[self._answer :], np.zeros(factors.shape)
        below = self._below @ joint
        values = self._above @ joint / below
        shares[self._answer :] = joint * (self._above[:, None] - values * self._below[:, None]) / below
        _contract(self._program, self._starts, factors, shares)
        return values, shares[: len(cells)]

    def _forwards(self, cells: Floats) -> Floats:
        checkpoint()
        factors = np.zeros((self._size, cells.shape[1]))
        factors[: len(cells)] = cells * self._masks[:, None]
        _contract(self._program, self._starts, factors, np.zeros((0, 0)))
        return factors


def _jumps(scope: tuple[int, ...], axes: tuple[int, ...], sizes: list[int]) -> list[int]:
    """How far a factor's cell moves when each axis takes its next state, and all later axes their first."""
    strides, stride = {}, 1
    for v in reversed(scope):
        strides[v], stride = stride, stride * sizes[v]
    jumps, back = [], 0
    for v in reversed(axes):
        jumps.append(strides.get(v, 0) - back)
        back += strides.get(v, 0) * (sizes[v] - 1)
    return jumps[::-1]
