"""What every fit method is given, and what it gives back."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import Diagnostic
from bnspec.core.knowledge import TableKnowledge
from bnspec.core.model import reorder
from bnspec.core.workers import Workers
from bnspec.parameters.layout import Layout

if TYPE_CHECKING:
    from bnspec.parameters.borrowing import Borrower
    from bnspec.parameters.leaning import Leaning
    from bnspec.parameters.polytopes import Polytopes
    from bnspec.parameters.truncated import TruncatedDirichlet


@dataclass(frozen=True, eq=False)
class Prior:
    """A Dirichlet distribution for each row."""

    means: Floats
    """By cell."""
    ess: Floats
    """By row. A fixed row has a finite stand-in, as its cells are known anyway."""
    gap: float = 1.0
    """How far an influence holds rows apart, as a share of what cutting down independent rows would."""


@dataclass(frozen=True, eq=False)
class Estimate:
    table: Floats
    prior: Prior
    warnings: tuple[Diagnostic, ...] = ()
    distribution: TruncatedDirichlet | None = None
    """The posterior, if the method has sampled it already."""


class Problem:
    """A network's layout and the expert's knowledge, in vectors over all its cells or rows."""

    def __init__(self, layout: Layout, knowledge: TableKnowledge, ess: float | None, seed: int, workers: Workers):
        self.layout, self.ess, self.seed, self.workers = layout, ess, seed, workers
        self.expert = np.full(len(layout.row_of), np.nan)
        """The expert's rows, and NaN elsewhere."""
        self.strengths = np.zeros(len(layout.widths))
        cells, rows = layout.tables(self.expert), layout.by_variable(self.strengths)
        for v, table in knowledge.tables.items():
            cells[v][:] = reorder(table.rows, layout.variables, table.parents, layout.graph[v])
            rows[v][~np.isnan(cells[v][:, 0])] = table.strength
        self.given = self.strengths > 0
        """By row."""
        self.known = np.isinf(self.strengths)[layout.row_of] | (self.expert == 0)
        """The cells that no data move: those of fixed rows, and the expert's zeros."""
        self.polytopes: Polytopes | None = None
        if knowledge.constraints:
            from bnspec.parameters import polytopes

            self.polytopes = polytopes.Polytopes(layout, knowledge, np.where(self.known, self.expert, np.nan))

    def prior(self, means: Floats, ess: Floats | float) -> Prior:
        """A method's own prior, replaced by the expert's in the rows that the expert gave."""
        strengths = np.where(np.isinf(self.strengths), 1.0, self.strengths)
        return Prior(np.where(np.isnan(self.expert), means, self.expert), np.where(self.given, strengths, ess))

    def pseudo_counts(self, prior: Prior) -> Floats:
        return prior.means * prior.ess[self.layout.row_of]

    def mean(self, counts: Floats, prior: Prior) -> Floats:
        """The posterior mean, were there no constraints."""
        return np.where(self.known, self.expert, self.layout.normalised(counts + self.pseudo_counts(prior)))

    def project(self, table: Floats, weights: Floats) -> Floats:
        return self.polytopes.project(table, weights) if self.polytopes else table

    def constrained_mean(self, counts: Floats, prior: Prior) -> Floats:
        """`mean`, or where that breaks a constraint, the feasible table that best explains the same counts."""
        weights = self.layout.totals(counts) + prior.ess
        return self.project(self.mean(counts, prior), np.where(weights > 0, weights, 1e-6))

    @cached_property
    def borrower(self) -> Borrower:
        from bnspec.parameters.borrowing import Borrower

        return Borrower(self.layout)

    @cached_property
    def leaning(self) -> Leaning | None:
        if not self.polytopes or not len(self.polytopes.stack):
            return None
        from bnspec.parameters.leaning import Leaning

        return Leaning(self.polytopes)

    @cached_property
    def centroid(self) -> tuple[Floats, tuple[Diagnostic, ...]]:
        """The mean of all feasible tables, with a warning for each chain that fell short."""
        from bnspec.parameters.truncated import TruncatedDirichlet

        flat = Prior(self.layout.uniform(), self.layout.widths.astype(np.float64))
        uniform = TruncatedDirichlet(self, np.zeros(len(self.known)), flat, error=0.002)
        return uniform.mean, uniform.warnings
