"""One query as a function of the tables' cells, prepared once: its value, and its gradient by one backward pass."""

import math
from collections.abc import Hashable, Iterator, Sequence
from functools import reduce
from itertools import pairwise

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.executor import checkpoint
from bnspec.core.jit import inlined, kernel, vectorised
from bnspec.core.model import Model
from bnspec.inference.elimination import Scope
from bnspec.inference.exact import planned
from bnspec.inference.query import Query, state_values

_BATCH_CELLS = 1_000_000
# A shared program grows to so many cells, or times one query's, which leaves room for a batch of sets of tables.
_SHARED_CELLS, _SHARED_TIMES = 200_000, 4


@inlined
def _multiply(factors: Floats, at: Ints, product: Floats) -> None:
    for column in range(len(product)):
        product[column] = 1.0
    for k in range(1, len(at)):
        cell = np.uint64(at[k])
        for column in range(len(product)):
            product[column] *= factors[cell, column]


@vectorised(lambda factors, at, _: np.add(factors[at[0]], np.multiply.reduce(factors[at[1:]]), factors[at[0]]))
@inlined
def _add_product(factors: Floats, at: Ints, product: Floats) -> None:
    """Adds to the first of the cells `at` the product of the others."""
    cell = np.uint64(at[0])
    if len(at) == 3:
        left, right = np.uint64(at[1]), np.uint64(at[2])
        for column in range(len(product)):
            factors[cell, column] += factors[left, column] * factors[right, column]
    else:
        _multiply(factors, at, product)
        for column in range(len(product)):
            factors[cell, column] += product[column]


def _steps(program: Ints, starts: Ints, factors: Floats, shares: Floats) -> int:
    steps = sum(math.prod(program[at + 1 : at + 2 + program[at]].tolist()) for at in starts)
    return steps * (1 + int(factors.shape[1]) // (3 if len(shares) else 300))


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
            elif not backwards:
                _add_product(factors, at, product)
            else:
                _multiply(factors, at, product)
                cell = np.uint64(at[0])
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
            starts.append(len(program))
            members = [(offsets[member], plan.scopes[member]) for member in (result, *step.operands)]
            program += _instruction(step.kept + step.summed, members, sizes)
        self._program, self._starts = np.array(program, np.int64), np.array(starts, np.int64)
        self._answer, self._size = offsets[-2:]
        self._plan, self._sizes, self._ends = plan, sizes, offsets[: len(families) + 1]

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
        return self._ratio(parts[0] if len(parts) == 1 else np.hstack(parts))

    def _ratio(self, joint: Floats) -> Floats:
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


class QueryFunctions:
    """The values of several queries on one graph. A sum that their plans have in common is done once."""

    def __init__(self, functions: Sequence[QueryFunction], cells: Ints) -> None:
        """`cells` are all that they depend on, in rising order."""
        self._programs = [_SharedProgram()]
        for function in functions:
            if self._programs[-1].size > max(_SHARED_CELLS, _SHARED_TIMES * function._size):
                self._programs.append(_SharedProgram())
            self._programs[-1].add(function, np.searchsorted(cells, function.cells))

    def values(self, cells: Floats) -> list[Floats]:
        """By query, from a column of those cells for each set of tables."""
        return [values for program in self._programs for values in program.values(cells)]


class _SharedProgram:
    def __init__(self) -> None:
        self.size = 0
        self._factors: dict[Hashable, tuple[int, Scope]] = {}
        """The first cell and the scope of each factor, by what it is made of."""
        self._tables: list[tuple[Ints, Ints, Floats]] = []
        self._answers: list[tuple[QueryFunction, slice]] = []
        self._program, self._starts = list[int](), list[int]()

    def add(self, function: QueryFunction, places: Ints) -> None:
        plan, sizes, factors = function._plan, function._sizes, list[tuple[int, Scope]]()

        def is_new(key: Hashable) -> bool:
            scope, new = plan.scopes[len(factors)], key not in self._factors
            factors.append(self._factors.setdefault(key, (self.size, scope)))
            self.size += new * math.prod(sizes[v] for v in scope)
            return new

        for start, end in pairwise(function._ends):
            own, masks = places[start:end], function._masks[start:end]
            if is_new((own.tobytes(), masks.tobytes())):
                self._tables.append((np.arange(factors[-1][0], self.size), own, masks))
        for step in plan.steps:
            operands = [factors[operand] for operand in step.operands]
            # Only the answer needs its axes in a given order.
            if is_new((frozenset(operands), step.kept if step is plan.steps[-1] else frozenset(step.kept))):
                self._starts.append(len(self._program))
                self._program += _instruction(step.kept + step.summed, [factors[-1], *operands], sizes)
        self._answers.append((function, slice(factors[-1][0], factors[-1][0] + function._size - function._answer)))

    def values(self, cells: Floats) -> Iterator[Floats]:
        program, starts = np.array(self._program, np.int64), np.array(self._starts, np.int64)
        empty = np.zeros(0, np.int64)
        rows, places, masks = map(np.concatenate, zip((empty, empty, empty), *self._tables, strict=True))
        step, parts = max(1, _SHARED_TIMES * _BATCH_CELLS // max(self.size, 1)), []
        for k in range(0, cells.shape[1], step):
            checkpoint()
            factors = np.zeros((self.size, min(step, cells.shape[1] - k)))
            factors[rows] = cells[places, k : k + step] * masks[:, None]
            _contract(program, starts, factors, np.zeros((0, 0)))
            parts.append([function._ratio(factors[answer]) for function, answer in self._answers])
        return map(np.concatenate, zip(*parts, strict=True))


def _instruction(axes: Scope, members: Sequence[tuple[int, Scope]], sizes: list[int]) -> list[int]:
    """One step for `_contract`, from the first cell and the scope of its result and of each operand."""
    jumps = zip(*(_jumps(scope, axes, sizes) for _, scope in members), strict=True)
    head = len(axes), len(members), *(sizes[v] for v in axes), *(first for first, _ in members)
    return [*head, *(jump for across in jumps for jump in across)]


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
