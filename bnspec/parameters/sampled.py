"""What posteriors that are known only by their draws have in common."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.tables import Tables
from bnspec.parameters.dirichlet import Distribution
from bnspec.parameters.layout import TAILS, TableLayout


class Revised(ABC):
    """A distribution with some cells changed. Their intervals come from a sample, and the others keep theirs."""

    def __init__(self, layout: TableLayout, before: Distribution) -> None:
        self._layout, self._before, self.ess = layout, before, before.ess

    @abstractmethod
    def cells(self, count: int, seed: int) -> Floats: ...

    def draws(self, count: int, seed: int) -> list[Tables]:
        return list(map(self._layout.tables, self.cells(count, seed)))

    @cached_property
    def lower(self) -> Tables:
        return self._with_cells(self._before.lower, np.quantile(self._sample, TAILS[0], axis=0, method="weibull"))

    @cached_property
    def upper(self) -> Tables:
        return self._with_cells(self._before.upper, np.quantile(self._sample, TAILS[1], axis=0, method="weibull"))

    @cached_property
    def variances(self) -> Tables:
        return self._with_cells(self._before.variances, self._sample.var(axis=0))

    @cached_property
    @abstractmethod
    def _sample(self) -> Floats: ...

    @abstractmethod
    def _with_cells(self, tables: Tables, own: Floats) -> Tables:
        """`tables` with the changed cells taken from `own`, which is laid out as a draw of the sample."""
