"""Cases as compact codes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnspec.core.arrays import Codes, Ints
from bnspec.core.variable import Variable


def code_type(variables: Sequence[Variable]) -> type[np.uint8] | type[np.uint16]:
    return np.uint8 if all(variable.size <= 255 for variable in variables) else np.uint16


@dataclass(frozen=True, eq=False)
class Data:
    """The distinct rows in sorted order, so that nothing downstream depends on the order of a file."""

    variables: tuple[Variable, ...]
    codes: Codes
    """C-contiguous, (variables, rows). A missing cell holds its variable's `size`."""
    weights: Ints
    """How many cases each row stands for, at least 1."""

    @staticmethod
    def of(variables: Sequence[Variable], codes: Codes | Ints, weights: Ints | None = None) -> Data:
        """Data from rows in any order, laid out as `codes` is."""
        weights = np.ones(codes.shape[1], np.int64) if weights is None else weights
        order = np.lexsort(codes[::-1])
        order = order[weights[order] > 0]
        rows = codes[:, order].astype(code_type(variables))
        starts = np.flatnonzero(np.r_[True, (rows[:, 1:] != rows[:, :-1]).any(axis=0)][: len(order)])
        return Data(tuple(variables), np.ascontiguousarray(rows[:, starts]), np.add.reduceat(weights[order], starts))

    @cached_property
    def sizes(self) -> Ints:
        return np.array([variable.size for variable in self.variables], np.int64)

    @cached_property
    def cases(self) -> int:
        return int(self.weights.sum())

    @cached_property
    def complete(self) -> bool:
        return bool((self.codes.max(axis=1, initial=0) < self.sizes).all())

    def reweighted(self, weights: Ints) -> Data:
        keep = weights > 0
        return Data(self.variables, np.compress(keep, self.codes, axis=1), weights[keep])

    def resampled(self, rng: np.random.Generator) -> Data:
        """A bootstrap resample of the cases."""
        return self.reweighted(rng.multinomial(self.cases, self.weights / self.cases))
