"""Guesses each row of each table from the other rows, never from its own cases."""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.jit import kernel
from bnspec.core.model import MAX_STATES
from bnspec.core.seeds import generator
from bnspec.core.workers import checkpoint
from bnspec.parameters.layout import Layout, starts_of

_CALL_CELLS = 500_000

# A row with many cases casts one vote, shared among its states. Most of these are in votes.
_HALF_VOTE = 2.2
"""The cases at which a row casts half a vote."""
_POOLED = 1.2
"""The pull of the uniform row on the guess from all of a table's rows."""
_KIN = 3.0
"""The pull of a coarser guess on the one from like rows in the network."""
_EFFECT, _EFFECT_POWER = 1.4, 0.45
"""The pull of "no effect" on the effect of a parent's state, and how far that effect is followed."""
_TREND, _TREND_POWER = 0.55, 1.3
"""The same for the slope of the child's states along a parent's."""
_NEIGHBOURS, _NEIGHBOUR_POWER = 1.2, 1.5
"""The same for the rows that differ in one parent."""
_DECAY, _REACH = 0.37, 8
"""What is left of a neighbour's vote for each state that lies between, and the most states that it carries across."""
_NOVELTY = 0.18
"""The doubt about a row for each of its parents' states that no other row with cases has."""


@kernel
def _within_tables(
    votes: Floats, pooled: Floats, tables: Ints, parent_sizes: Ints, local: Floats, trust: Floats
) -> None:
    """Adds what the parents say of each row to its `local` logits, and lowers its `trust` if their states are new.

    A table is (first cell, first row, rows, states, first parent, last parent).
    """
    for table in range(len(tables)):
        first, first_row, rows, states = tables[table, 0], tables[table, 1], tables[table, 2], tables[table, 3]
        weight, level, near = np.zeros(rows), np.zeros(rows), np.zeros(rows * states)
        total = total_level = 0.0
        for row in range(rows):
            for k in range(states):
                weight[row] += votes[first + row * states + k]
                level[row] += votes[first + row * states + k] * (2 * k / (states - 1) - 1)
            total, total_level = total + weight[row], total_level + level[row]
        stride = rows
        for parent in range(tables[table, 4], tables[table, 5]):
            size = parent_sizes[parent]
            stride //= size
            margin, margin_weight = np.zeros(size * states), np.zeros(size)
            sum_x = sum_xx = sum_xy = agreeing = pairs = 0.0
            for row in range(rows):
                state, cell = row // stride % size, first + row * states
                x = 2 * state / (size - 1) - 1
                margin_weight[state] += weight[row]
                sum_x, sum_xx, sum_xy = sum_x + weight[row] * x, sum_xx + weight[row] * x * x, sum_xy + level[row] * x
                for k in range(states):
                    margin[state * states + k] += votes[cell + k]
                for step in range(1, min(size - state, _REACH + 1)):
                    pairs += weight[row] * weight[row + step * stride]
                    for k in range(states):
                        agreeing += votes[cell + k] * votes[cell + step * stride * states + k]
            # Neighbours across a parent count for as much as those that have cases agree.
            likeness = ((agreeing + 0.25) / (pairs + 0.5)) ** 2
            for row in range(rows):
                state, cell = row // stride % size, first + row * states
                x, others, alike = 2 * state / (size - 1) - 1, total - weight[row], margin_weight[state] - weight[row]
                trust[first_row + row] *= 1 - _NOVELTY / (1 + 10 * alike)
                centre = (sum_x - weight[row] * x) / (others + 0.01)
                covariance = sum_xy - level[row] * x - centre * (total_level - level[row])
                slope = covariance / (sum_xx - weight[row] * x * x - others * centre * centre + _TREND)
                for k in range(states):
                    lift = (margin[state * states + k] - votes[cell + k]) / pooled[cell + k] + _EFFECT
                    local[cell + k] += _EFFECT_POWER * math.log(lift)
                    local[cell + k] += _TREND_POWER * slope * (x - centre) * (2 * k / (states - 1) - 1)
                share = likeness
                for step in range(1, min(size - state, _REACH + 1)):
                    for k in range(states):
                        here, there = row * states + k, (row + step * stride) * states + k
                        near[here] += share * votes[first + there]
                        near[there] += share * votes[first + here]
                    share *= _DECAY
        for row in range(rows):
            cell, top, mass = first + row * states, -math.inf, 0.0
            for k in range(states):
                top = max(top, local[cell + k])
            for k in range(states):
                mass += math.exp(local[cell + k] - top)
            for k in range(states):
                lift = near[row * states + k] / (math.exp(local[cell + k] - top) / mass + 1e-3) + _NEIGHBOURS
                local[cell + k] += _NEIGHBOUR_POWER * math.log(lift)


class Borrower:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        sizes = [variable.size for variable in layout.variables]
        parents = [[sizes[p] for p in family if sizes[p] > 1] for family in layout.graph]
        starts = starts_of([len(family) for family in parents])
        self._parent_sizes = np.array([size for family in parents for size in family], np.int64)
        columns = (
            layout.first_cell[:-1],
            layout.first_row[:-1],
            np.diff(layout.first_row),
            sizes,
            starts[:-1],
            starts[1:],
        )
        tables = np.stack(columns, axis=1)[np.array(sizes) > 1]
        self._calls = np.split(tables, np.flatnonzero(np.diff(tables[:, 0] // _CALL_CELLS)) + 1)
        self._own_table = self._bins(layout.variable_of)
        keys = [_kinship(size, family) for size, family in zip(sizes, parents, strict=True)]
        self._kin = [self._bins(np.concatenate(level)) for level in zip(*keys, strict=True)]

    def guesses(self, counts: Floats) -> tuple[Floats, Floats]:
        """Three logits for each cell, and the trust that each row's deserve.

        They are from the table's rows as a whole, from what its parents do, and from like rows all over the network.
        """
        layout = self._layout
        votes = counts / (layout.totals(counts) + _HALF_VOTE)[layout.row_of]
        pooled = self._polled(votes, self._own_table, _POOLED, layout.uniform())
        kin = layout.uniform()
        for bins in self._kin:
            kin = self._polled(votes, bins, _KIN, kin)
        local, trust = np.zeros(len(counts)), np.ones(len(layout.widths))
        for tables in self._calls:
            checkpoint()
            _within_tables(votes, pooled, tables, self._parent_sizes, local, trust)
        return np.stack([np.log(pooled), local, np.log(kin)]), trust

    def _polled(self, votes: Floats, bins: Ints, pull: float, towards: Floats) -> Floats:
        """The shares of the votes in each row's class, without its own."""
        return self._layout.normalised(np.bincount(bins, votes)[bins] - votes + pull * towards)

    def _bins(self, keys: Ints) -> Ints:
        """A number for each state of each class of rows, by cell."""
        layout = self._layout
        _, firsts, classes = np.unique(keys, return_index=True, return_inverse=True)
        shifts = starts_of(layout.widths[firsts])[classes] - layout.row_starts[:-1]
        bins: Ints = np.arange(len(layout.row_of)) + shifts[layout.row_of]
        return bins


def _kinship(states: int, parent_sizes: list[int]) -> tuple[Ints, Ints]:
    """Two keys for each row: how high its parents' states are on average, and which they are in any order."""
    height, exact = np.zeros(1), np.zeros(1, np.int64)
    for size in parent_sizes:
        height = np.add.outer(height, np.arange(size) / (size - 1)).ravel()
        exact = np.add.outer(exact, _marks(size)).ravel()
    coarse = np.rint(4 * height / len(parent_sizes) + 1e-9).astype(np.int64) if parent_sizes else np.array([5])
    return coarse * (MAX_STATES + 1) + states, exact * (MAX_STATES + 1) + states


@cache
def _marks(size: int) -> Ints:
    """A number for each state of a parent, such that different sets of them have different sums."""
    return generator(0, "kin", size).integers(2**43, size=size)
