"""What every fit method is given."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.executor import Executor
from bnspec.core.knowledge import Contrast, TableKnowledge
from bnspec.core.tables import select_rows
from bnspec.parameters.layout import TableLayout

if TYPE_CHECKING:
    from bnspec.parameters.constraints.feasible_set import FeasibleSet
    from bnspec.parameters.panel.mixture import Mixture


@dataclass(frozen=True, eq=False)
class Prior:
    """A Dirichlet distribution for each row."""

    means: Floats
    """By cell."""
    ess: Floats
    """By row. A fixed row has a finite stand-in, as its cells are known anyway."""


class FitProblem:
    """A network's layout and the expert's knowledge, in vectors over all its cells or rows."""

    def __init__(
        self, layout: TableLayout, knowledge: TableKnowledge, ess: float | None, seed: int, executor: Executor
    ):
        self.layout, self.ess, self.seed, self.executor = layout, ess, seed, executor
        self.expert = np.full(len(layout.row_of), np.nan)
        """The expert's rows, and NaN elsewhere."""
        self.strengths = np.zeros(len(layout.widths))
        cells, rows = layout.tables(self.expert), layout.by_variable(self.strengths)
        for v in knowledge.tables:
            cells[v][:] = knowledge.expert_rows(layout.variables, layout.graph, v)
            rows[v][:] = knowledge.expert_strengths(layout.variables, layout.graph, v)
        self.pools: dict[int, Mixture] = {}
        """The panel's rows, by table. In `expert` and `strengths` they have the Dirichlet of the same moments."""
        if knowledge.estimates:
            from bnspec.parameters.panel.mixture import pools

            self.pools = pools(layout, knowledge.estimates)
        for v, pool in self.pools.items():
            cells[v][pool.rows], rows[v][pool.rows] = pool.mean, pool.strength
        self.opinions = np.nan_to_num(self.expert * np.nan_to_num(self.strengths, posinf=0)[layout.row_of])
        """The cases that experts' rows stand for, by cell. A fixed row has none."""
        self.flat = np.zeros(len(layout.widths), np.bool_)
        """The rows that follow from an expert's row and a published figure. A prior of their own would pull on both,
        so they get a flat one, which is known and can be divided out."""
        pairs = [own for each in knowledge.contrasts if (own := self.rows_of(each))]
        stated = np.isfinite(self.strengths) & (self.strengths > 0)
        # One such row may be the baseline of the next.
        pairs += [pair[::-1] for pair in pairs]
        while found := [row for a, b in pairs if stated[b].all() and not self.strengths[a].any() for row in a]:
            self.flat[found], stated[found], self.strengths[found] = True, True, layout.widths[found]
        self.expert = np.where(self.flat[layout.row_of], layout.uniform(), self.expert)
        self.given = self.strengths > 0
        """By row."""
        self.known = np.isinf(self.strengths)[layout.row_of] | (self.expert == 0)
        """The cells that no data move: those of fixed rows, and the expert's zeros."""
        self.feasible: FeasibleSet | None = None
        if knowledge.constraints:
            from bnspec.parameters.constraints import feasible_set

            self.feasible = feasible_set.prepared(layout, knowledge, np.where(self.known, self.expert, np.nan))

    def rows_of(self, contrast: Contrast) -> list[list[int]]:
        """The rows that each side averages, or none unless each condition names only parents."""
        layout, parents = self.layout, self.layout.graph[contrast.child]
        if any({v for v, _ in given} - {*parents} for given in contrast.given):
            return []
        rows = (select_rows(layout.variables, parents, {v: [state] for v, state in own}) for own in contrast.given)
        return [[int(layout.first_row[contrast.child]) + row for row in own] for own in rows]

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
        return self.feasible.project(table, weights) if self.feasible else table

    def constrained_mean(self, counts: Floats, prior: Prior) -> Floats:
        """`mean`, or where that breaks a constraint, the feasible table that best explains the same counts."""
        weights = self.layout.totals(counts) + prior.ess
        return self.project(self.mean(counts, prior), np.where(weights > 0, weights, 1e-6))
