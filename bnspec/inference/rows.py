"""Exact inference on many rows at a time, each with its own gaps. `codes` is laid out as `Data.codes` is."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import ref

import numpy as np

from bnspec.core.arrays import Bools, Codes, Floats, Ints
from bnspec.core.executor import SERIAL, Executor, checkpoint
from bnspec.core.graph import topological_order
from bnspec.core.model import Model
from bnspec.inference.contract import beliefs, distribution
from bnspec.inference.reduction import NOTHING, ReducedModel
from bnspec.inference.row_kernel import EMPTY_ROW, PROGRAM_CELLS, UNSEEN_STATE, Families, Guesses, Memory, eliminate

_BATCH_CELLS = 1 << 19
_BATCHES_AT_ONCE = 16
_UNWEIGHTED = np.empty(0)
_thread = threading.local()
_HINT = "a row has too many linked gaps for this graph: give it more cells, or lower `structure.max_parents`"


def predict(
    model: Model, target: int, codes: Codes, *, possible: bool = False, guessed: Floats | None = None
) -> Floats:
    """The target's posterior in each row, given the row's other cells. An impossible row is all zeros.

    A caller who knows that every row is `possible` saves the search for those that are not.
    `guessed` is filled with how much of each answer rests on what no case shows.
    """
    space, answers = _workspace(model), np.empty((codes.shape[1], model.variables[target].size))
    wanted = space.has_zeros & (not possible)
    for batch, rows, places in _distinct(codes, space.net.sizes, target):
        solved = _solve(model, rows, wanted, target, guessing=guessed is not None and space.has_guesses)
        answers[batch] = solved.posteriors[places]
        if guessed is not None:
            guessed[batch] = solved.guessed[places] if space.has_guesses else 0
    return answers


def predict_one(
    model: Model, target: int, evidence: Mapping[int, int], do: Mapping[int, int] = NOTHING
) -> tuple[Floats, float] | None:
    """`predict` and its `guessed` for one row, with no cost to set up after the first. None if impossible or wide."""
    space = _workspace(model)
    row, totals, posteriors = space.gaps.copy(), np.empty(1), np.empty((1, model.variables[target].size))
    for v, state in (*evidence.items(), *do.items()):
        row[0, v] = state
    row[0, target] = model.variables[target].size
    guessed = np.zeros(1) if space.has_guesses else _UNWEIGHTED
    _, net, has_zeros, _, memory, guesses, _ = space
    if do:  # The kernel reads no table that `order` leaves out.
        net = net._replace(order=np.array([v for v in net.order.tolist() if v not in do], np.int64))
    eliminate(net, row, 0, int(target), has_zeros, _UNWEIGHTED, memory, guesses, totals, posteriors, guessed)
    return (posteriors[0], guessed[0] if space.has_guesses else 0) if totals[0] > -np.inf else None


def log_likelihood(model: Model, codes: Codes) -> Floats:
    """The natural log of the probability of each row's known cells, which is -inf for an impossible row."""
    net, answers = _workspace(model).net, np.empty(codes.shape[1])
    for batch, rows, places in _distinct(codes, net.sizes):
        answers[batch] = _solve(model, rows, np.ones(len(codes), bool)).totals[places]
    return answers


class Expectation:
    """The E-step of EM for one graph and one set of cases, which it sorts once."""

    def __init__(self, model: Model, codes: Codes, weights: Floats | Ints, executor: Executor = SERIAL) -> None:
        self._model, self._net, self._executor = model, _families(model), executor
        self._batches = [
            (rows, np.bincount(places, weights[batch]).astype(float))
            for batch, rows, places in _distinct(codes, self._net.sizes)
        ]

    def __call__(self, tables: Sequence[Floats]) -> tuple[Floats, float]:
        """The expected counts of all tables' cells as one vector, and the log-likelihood of the known cells.

        A gap with nothing known below it is not counted, for it would only echo its table. Nor is an impossible row.
        """
        model = replace(self._model, tables=tuple(tables))

        def count(batch: tuple[Codes, Floats]) -> tuple[Floats, float]:
            rows, weights = batch
            solved = _solve(model, rows, np.ones(len(tables), bool), weights=weights)
            return solved.counts, float((solved.totals * weights).sum())

        counts, total = np.zeros(self._net.offsets[-1]), 0.0
        for start in range(0, len(self._batches), _BATCHES_AT_ONCE):
            for more, part in self._executor.threads(count, self._batches[start : start + _BATCHES_AT_ONCE]):
                counts += more
                total += part
        return counts, total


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


class _Workspace(NamedTuple):
    model: ref[Model]
    net: Families
    has_zeros: Bools
    gaps: Codes
    """One row in which nothing is known."""
    memory: Memory
    guesses: Guesses
    has_guesses: bool


def _workspace(model: Model) -> _Workspace:
    """The kernel's arguments for a model. Each thread keeps its last, since fresh memory costs more than a row."""
    last: _Workspace | None = getattr(_thread, "workspace", None)
    if last and last.model() is model:
        return last
    net = _families(model)
    cells = np.concatenate([table.ravel() for table in model.tables])
    room = len(cells) + PROGRAM_CELLS
    if last and len(last.memory.logs) == room:
        memory = last.memory
    else:
        memory = Memory(np.empty(room), np.empty(room), np.empty(PROGRAM_CELLS, np.int64), np.empty(PROGRAM_CELLS))
    _thread.workspace = None  # An interruption from here on must not leave another model's logs under the old name.
    with np.errstate(divide="ignore"):
        np.log(cells, out=memory.logs[: len(cells)])
    has_zeros = np.logical_or.reduceat(cells == 0, net.offsets[:-1])
    gaps = np.where(net.sizes > 1, net.sizes, 0).astype(np.uint16)[None]
    guesses = _guesses(model, net.offsets)
    _thread.workspace = space = _Workspace(
        ref(model), net, has_zeros, gaps, memory, guesses, bool(guesses.tables.any())
    )
    return space


def _guesses(model: Model, offsets: Ints) -> Guesses:
    rows, states = model.support.empty_rows, model.support.unseen_states
    found = Guesses(np.zeros(len(model.graph), bool), np.zeros(offsets[-1], np.uint16))
    for v in {*rows, *states}:
        cells = found.cells[offsets[v] : offsets[v + 1]].reshape(model.tables[v].shape)
        cells[:, list(states.get(v, ()))] = UNSEEN_STATE
        cells[rows.get(v, False)], found.tables[v] = EMPTY_ROW, True
    return found


class _Solved(NamedTuple):
    totals: Floats
    posteriors: Floats
    counts: Floats
    guessed: Floats


def _solve(
    model: Model, rows: Codes, wanted: Bools, target: int = -1, weights: Floats = _UNWEIGHTED, *, guessing: bool = False
) -> _Solved:
    """What `eliminate` computes, also for the rows that are too wide for it."""
    _, net, _, _, memory, guesses, _ = _workspace(model)
    counts = memory.masses[: net.offsets[-1] if len(weights) else 0]
    counts[:] = 0
    totals, posteriors = np.empty(len(rows)), np.zeros((len(rows), net.sizes[target] if target >= 0 else 0))
    done, guessed = 0, np.zeros(len(rows) * guessing)
    while done < len(rows):
        checkpoint()
        done = eliminate(net, rows, done, int(target), wanted, weights, memory, guesses, totals, posteriors, guessed)

    for r in np.flatnonzero(np.isnan(totals)):
        known = np.flatnonzero(rows[r] < net.sizes)
        reduced = ReducedModel(model, dict(zip(known.tolist(), rows[r, known].tolist(), strict=True)), NOTHING)
        keep = (target,) if target >= 0 and reduced.is_open(target) else ()
        risky = [v for v in reduced.risky if wanted[v]]
        families = reduced.part([target], risky) if target >= 0 else reduced.families()
        plan, factors = reduced.plan(families, keep, _HINT), reduced.factors(families)
        if not len(weights):
            posteriors[r], totals[r] = distribution(plan, factors)
            if guessing and totals[r] > -np.inf:
                for v, own in reduced.cell_posteriors([target], np.flatnonzero(guesses.tables).tolist()).items():
                    cells = guesses.cells[net.offsets[v] : net.offsets[v + 1]]
                    least = EMPTY_ROW if reduced.is_open(v) else UNSEEN_STATE
                    guessed[r] = max(guessed[r], own.ravel() @ (cells >= least))
            continue
        joints, totals[r] = beliefs(plan, factors)
        for v, joint in zip(families, joints, strict=True):
            counts[net.offsets[v] : net.offsets[v + 1]] += weights[r] * reduced.tabled(v, joint).ravel()
    return _Solved(totals, posteriors, counts.copy(), guessed)
