"""Fitted tables, with how sure they are."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import Diagnostic
from bnspec.parameters.records import Verdict

if TYPE_CHECKING:
    from bnspec.parameters.truncated import TruncatedDirichlet

Tables = tuple[Floats, ...]


@dataclass(frozen=True, eq=False)
class Fit:
    """Each tuple of arrays has one for each variable, laid out as its table. Intervals are computed on first use."""

    method: str
    tables: Tables
    counts: Tables
    priors: Tables
    """The mean of each row's prior. For `posterior` it is the mean before the constraints cut the prior down."""
    ess: tuple[Floats, ...]
    """The cases that each row's prior is worth: 0 where there is no prior, infinite in a fixed row."""
    verdicts: tuple[Verdict, ...]
    """In the order of the constraints."""
    warnings: tuple[Diagnostic, ...]
    distribution: TruncatedDirichlet

    @cached_property
    def lower(self) -> Tables:
        """The lower end of each cell's 90% credible interval, widened where needed to hold the estimate."""
        return tuple(map(np.minimum, self.distribution.lower, self.tables))

    @cached_property
    def upper(self) -> Tables:
        return tuple(map(np.maximum, self.distribution.upper, self.tables))

    @property
    def variances(self) -> Tables:
        return self.distribution.variances

    def draws(self, count: int, seed: int) -> list[Tables]:
        """Whole sets of tables from the posterior. Each meets the constraints."""
        return self.distribution.draws(count, seed)
