"""Cases as compact codes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bnspec.core.arrays import Codes, Ints
from bnspec.core.distinct import Whole, distinct
from bnspec.core.variable import Variable


def code_type(variables: Sequence[Variable]) -> type[np.unsignedinteger[Any]]:
    return np.uint8 if all(variable.size <= 255 for variable in variables) else np.uint16


def stacked(columns: Iterable[Whole], variables: Sequence[Variable], rows: int) -> Codes:
    """The next column for each variable, in the layout of `Data.codes`."""
    codes: Codes = np.empty((len(variables), rows), code_type(variables))
    for row, column in zip(codes, columns, strict=False):
        row[:] = column
    return codes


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
        columns, weights = distinct(codes, weights)
        return Data(tuple(variables), stacked(columns, variables, len(weights)), weights)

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
