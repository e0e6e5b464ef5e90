"""Exact inference on many rows at a time, each with its own gaps. `codes` is laid out as `Data.codes` is."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bnspec.core.arrays import Bools, Codes, Floats, Ints
from bnspec.core.graph import topological_order
from bnspec.core.model import Model
from bnspec.core.workers import checkpoint
from bnspec.inference.contract import beliefs, distribution
from bnspec.inference.kernels import PROGRAM_CELLS, Families, eliminate
from bnspec.inference.query import log_evidence
from bnspec.inference.question import NOTHING, Question

_BATCH_CELLS = 1 << 22
_HINT = "a row has too many linked gaps for this graph: give it more cells, or lower `structure.max_parents`"


def predict(model: Model, target: int, codes: Codes, *, possible: bool = False) -> Floats:
    """The target's posterior in each row, given the row's other cells. An impossible row is all zeros.

    A caller who knows that every row is `possible` saves the search for those that are not.
    """
    solver = _Solver(model)
    wanted = np.array([not possible and not table.all() for table in model.tables])
    answers = np.empty((codes.shape[1], model.variables[target].size))
    for batch, rows, places in _distinct(codes, solver.net.sizes, target):
        answers[batch] = solver.solve(rows, wanted, target)[1][places]
    return answers


def log_likelihood(model: Model, codes: Codes) -> Floats:
    """The natural log of the probability of each row's known cells, which is -inf for an impossible row."""
    solver, answers = _Solver(model), np.empty(codes.shape[1])
    for batch, rows, places in _distinct(codes, solver.net.sizes):
        answers[batch] = solver.solve(rows, np.ones(len(codes), bool))[0][places]
    return answers


class Expectation:
    """The E-step of EM for one graph and one set of cases, which it sorts once."""

    def __init__(self, model: Model, codes: Codes, weights: Ints) -> None:
        self._solver, self._count = _Solver(model), len(weights)
        self._batches = [
            (batch, rows, places, np.bincount(places, weights[batch]).astype(float))
            for batch, rows, places in _distinct(codes, self._solver.net.sizes)
        ]
        self.offsets = self._solver.net.offsets
        """Where each table starts among the cells of all, and where the last one ends."""

    def __call__(self, cells: Floats) -> tuple[Floats, Floats]:
        """The expected count of each cell, and the log-likelihood of each row, given all tables as one flat array.

        A gap with nothing known below it is not counted, for it would only echo the table. Nor is an impossible row.
        """
        solver, totals = self._solver, np.empty(self._count)
        solver.load(cells)
        for batch, rows, places, weights in self._batches:
            totals[batch] = solver.solve(rows, np.ones(rows.shape[1], bool), weights=weights)[0][places]
        return solver.masses[: len(cells)].copy(), totals


def flatten(tables: Sequence[Floats]) -> Floats:
    return np.concatenate([table.ravel() for table in tables])


def unflatten(cells: Floats, like: Sequence[Floats]) -> tuple[Floats, ...]:
    parts = np.split(cells, np.cumsum([table.size for table in like[:-1]], dtype=np.int64))
    return tuple(part.reshape(table.shape) for part, table in zip(parts, like, strict=True))


def _distinct(codes: Codes, sizes: Ints, target: int = -1) -> Iterator[tuple[slice, Codes, Ints]]:
    """Batches of distinct rows, (rows, variables), with like gaps together, and where each given row went."""
    step = max(1, _BATCH_CELLS // len(sizes))
    for start in range(0, codes.shape[1], step):
        batch = slice(start, start + step)
        rows = np.array(codes[:, batch].T, np.uint16, order="C")
        rows[:, sizes == 1] = 0
        if target >= 0:
            rows[:, target] = sizes[target]
        keys = np.hstack([np.packbits(rows == sizes.astype(np.uint16), axis=1), rows.view(np.uint8)])
        _, firsts, places = np.unique(keys.view(f"V{keys.shape[1]}").ravel(), return_index=True, return_inverse=True)
        yield batch, rows[firsts], places


def _families(model: Model) -> Families:
    sizes = [variable.size for variable in model.variables]
    starts, members, strides, offsets = [0], [], [], [0]
    for v, parents in enumerate(model.graph):
        stride = 1
        for u in (v, *reversed(parents)):
            members.append(u)
            strides.append(stride)
            stride *= sizes[u]
        starts.append(len(members))
        offsets.append(offsets[-1] + stride)
    order = topological_order(model.graph)[::-1]
    return Families(*(np.array(values, np.int64) for values in (sizes, order, starts, members, strides, offsets)))


class _Solver:
    """Holds the kernel's memory, and takes over the rows that are too wide for it."""

    def __init__(self, model: Model) -> None:
        self.model, self.net = model, _families(model)
        self.logs, self.masses = np.empty((2, self.net.offsets[-1] + PROGRAM_CELLS))
        self.program, self.shares = np.empty(PROGRAM_CELLS, np.int64), np.empty(PROGRAM_CELLS)
        self.load(flatten(model.tables))

    def load(self, cells: Floats) -> None:
        self.cells = cells
        self.masses[: len(cells)] = 0
        with np.errstate(divide="ignore"):
            np.log(cells, out=self.logs[: len(cells)])

    def solve(
        self, rows: Codes, wanted: Bools, target: int = -1, weights: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The totals and posteriors of `eliminate`."""
        totals, posteriors = np.empty(len(rows)), np.zeros((len(rows), self.net.sizes[target] if target >= 0 else 0))
        memory = (self.logs, self.masses, self.program, self.shares)
        counted, done = np.empty(0) if weights is None else weights, 0
        while done < len(rows):
            checkpoint()
            done = eliminate(self.net, rows, done, int(target), wanted, counted, *memory, totals, posteriors)
        wide = np.flatnonzero(np.isnan(totals))
        model = replace(self.model, tables=unflatten(self.cells, self.model.tables)) if len(wide) else self.model
        for r in wide:
            known = np.flatnonzero(rows[r] < self.net.sizes)
            question = Question(model, dict(zip(known.tolist(), rows[r, known].tolist(), strict=True)), NOTHING)
            if weights is not None:
                totals[r] = self._count(question, weights[r])
            elif target >= 0:
                families = question.part([target], [v for v in question.risky if wanted[v]])
                plan = question.plan(families, (target,) if question.is_open(target) else (), _HINT)
                posteriors[r], totals[r] = distribution(plan, question.factors(families))
            else:
                totals[r] = log_evidence(question, question.families(), _HINT)
        return totals, posteriors

    def _count(self, question: Question, weight: float) -> float:
        families = question.families()
        joints, total = beliefs(question.plan(families, (), _HINT), question.factors(families))
        if total > -math.inf:
            for v, joint in zip(families, joints, strict=True):
                self.masses[self.net.offsets[v] : self.net.offsets[v + 1]] += weight * question.tabled(v, joint).ravel()
        return total
