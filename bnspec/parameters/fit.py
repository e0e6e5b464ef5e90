"""Fits the tables of a network to counts, by any method, under the expert's knowledge."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import Origin, error
from bnspec.core.graph import Graph
from bnspec.core.knowledge import Assignment, TableKnowledge
from bnspec.core.variable import Variable
from bnspec.core.workers import SERIAL, Workers
from bnspec.parameters import baselines, camap, posterior
from bnspec.parameters.layout import Layout, assignment
from bnspec.parameters.problem import Estimate, Prior, Problem
from bnspec.parameters.records import Verdict
from bnspec.parameters.result import Fit, Tables
from bnspec.parameters.truncated import TruncatedDirichlet

__all__ = ["METHODS", "Fit", "Fitter", "impossible_cells"]


@dataclass(frozen=True)
class Method:
    estimate: Callable[[Problem, Floats], Estimate]
    constrained: bool = True
    """Whether it can honour constraints."""
    step: Callable[[Problem, Floats], Estimate] | None = None
    """What EM iterates in its place, if `estimate` is noisy or slow."""


METHODS = {
    "posterior": Method(posterior.mean, step=posterior.smooth_mean),
    "camap": Method(camap.camap),
    "ml": Method(baselines.likelihood, constrained=False),
    "map": Method(baselines.flat_prior, constrained=False),
    "me": Method(baselines.entropy, constrained=False),
    "cml": Method(baselines.likelihood),
    "cme": Method(baselines.constrained_entropy),
    "qmap": Method(camap.qmap),
}


class Fitter:
    """Prepares the regions once, for any number of fits. Counts are by variable, and may be fractional or all zero."""

    def __init__(
        self,
        variables: Sequence[Variable],
        graph: Graph,
        knowledge: TableKnowledge,
        *,
        method: str = "posterior",
        ess: float | None = None,
        seed: int = 0,
        workers: Workers = SERIAL,
    ) -> None:
        self.variables, self.graph, self.knowledge, self.method = tuple(variables), graph, knowledge, method
        if knowledge.constraints and not METHODS[method].constrained:
            span = knowledge.constraints[0].origin.span
            raise error("bad-pipeline", f"`{method}` cannot honour constraints", span, hint="use `posterior`")
        self._problem = Problem(Layout(self.variables, graph), knowledge, ess, seed, workers)

    def tables(self, counts: Sequence[Floats]) -> Tables:
        """An M-step. For `posterior` it is a smooth stand-in for the sampled mean in the rows that have constraints."""
        method = METHODS[self.method]
        return self._checked((method.step or method.estimate)(self._problem, self._possible(counts)))

    def fit(self, counts: Sequence[Floats]) -> Fit:
        problem, layout, possible = self._problem, self._problem.layout, self._possible(counts)
        estimate = METHODS[self.method].estimate(problem, possible)
        tables, prior = self._checked(estimate), estimate.prior
        verdicts: tuple[Verdict, ...] = ()
        if problem.polytopes:
            from bnspec.parameters.verdicts import judge

            verdicts = judge(problem.polytopes, layout.join(counts), estimate.table)
        return Fit(
            self.method,
            tables,
            tuple(counts),
            layout.tables(prior.means),
            layout.by_variable(np.where(problem.given, problem.strengths, prior.ess)),
            verdicts,
            estimate.warnings,
            estimate.distribution or TruncatedDirichlet(problem, possible, self._proper(prior)),
        )

    def _possible(self, counts: Sequence[Floats]) -> Floats:
        """The counts as one vector, without those in known cells."""
        return np.where(self._problem.known, 0, self._problem.layout.join(counts))

    def _checked(self, estimate: Estimate) -> Tables:
        if self._problem.polytopes:
            self._problem.polytopes.check(estimate.table)
        return self._problem.layout.tables(estimate.table)

    def _proper(self, prior: Prior) -> Prior:
        """A prior to take intervals from. A row whose own rules out a state has one case instead, spread evenly."""
        problem, layout = self._problem, self._problem.layout
        ruled_out = problem.pseudo_counts(prior) == 0
        if problem.polytopes:
            ruled_out[problem.polytopes.cells[~problem.polytopes.moving]] = False
        improper = ~problem.given & ((prior.ess == 0) | (layout.totals(ruled_out.astype(np.float64)) > 0))
        return Prior(np.where(improper[layout.row_of], layout.uniform(), prior.means), np.where(improper, 1, prior.ess))


def impossible_cells(counts: Sequence[Floats], knowledge: TableKnowledge) -> list[tuple[Assignment, Origin]]:
    """The states of each family that has cases where an expert's table says zero, with the line that says so."""
    found = []
    for child, table in knowledge.tables.items():
        for row, state in np.argwhere((table.rows == 0) & (counts[child] > 0)).tolist():
            states = (*assignment({p: counts[p].shape[1] for p in table.parents}, row), (child, state))
            found.append((states, table.row_origins.get(row, table.origin)))
    return found
