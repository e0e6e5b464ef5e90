"""CaMAP, from "Constrained Adjusted Maximum a Posteriori Estimation of Bayesian Network Parameters".

Equation numbers are the paper's.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.diagnostics import Diagnostic
from bnspec.parameters.estimator import Estimate, Estimator
from bnspec.parameters.layout import TableLayout, largest, owners_of
from bnspec.parameters.problem import FitProblem, Prior

if TYPE_CHECKING:
    from bnspec.parameters.constraints.feasible_set import FeasibleSet


CANDIDATES = np.arange(1.0, 51.0)
_BOUND_NOISE = 0.05
"""A bound that is a whole number comes out a little above it under every other seed, and must not be rounded up."""


def sample_size_bound(variables: int, most_parents: int, error: float = 0.1, risk: float = 0.05) -> float:
    """Equation 6: the cases that make frequencies good to `error` a variable, in all but `risk` of samples.

    It is derived for binary variables.
    """
    epsilon = variables * error
    grid = 1 + 3 * variables / epsilon
    return 288 * variables**2 * 2.0**most_parents / epsilon**2 * math.log(grid) ** 2 * math.log(grid / epsilon / risk)


class Qmap(Estimator):
    """Equation 11 at the global ESS, projected on the region."""

    @cached_property
    def _centroid(self) -> tuple[Floats, tuple[Diagnostic, ...]]:
        """The mean of all feasible tables, and what went wrong in sampling it."""
        problem, means = self.problem, self.problem.layout.uniform()
        if not problem.feasible:
            return means, ()
        from bnspec.parameters.constraints.centroid import centroid

        known = problem.feasible.centroids
        if problem.seed not in known:
            known[problem.seed] = centroid(problem.feasible, problem.seed, problem.executor)
        means[problem.feasible.cells], warnings = known[problem.seed]
        return means, warnings

    def prior(self, counts: Floats, means: Floats) -> Prior:
        return _global(self.problem, counts, means)

    def estimate(self, counts: Floats) -> Estimate:
        means, warnings = self._centroid
        prior = self.prior(counts, means)
        return Estimate(self.problem.constrained_mean(counts, prior), prior, warnings)

    def review(self, counts: Floats, estimate: Estimate) -> tuple[Diagnostic, ...]:
        if not self.problem.feasible:
            return ()
        from bnspec.parameters.methods.calibration import outweighed

        return outweighed(self.problem, counts, estimate.prior, estimate.table)


class Camap(Qmap):
    """The same, with a local ESS for each row that its constraints need."""

    def prior(self, counts: Floats, means: Floats) -> Prior:
        return adjusted(self.problem, counts, means)


def adjusted(problem: FitProblem, counts: Floats, means: Floats) -> Prior:
    """The prior with these means, and with each row's local ESS.

    The bounds hold for one ESS in all rows of a constraint, so the rows' own together may still break it. Projection
    mends that. A higher ESS would too, but it spreads to the rows' neighbours and drowns their cases.
    """
    prior = _global(problem, counts, means)
    if not problem.feasible:
        return prior
    feasible, stack = problem.feasible, problem.feasible.stack
    # The expert chose the strength of some rows. Their regions keep the global ESS, and are projected if need be.
    adjustable = np.bincount(stack.owners, problem.given[feasible.rows], len(stack)) == 0
    bounds = np.zeros(len(prior.ess))
    bounds[feasible.rows] = ess_bounds(feasible, counts, prior.means)[feasible.rows] * adjustable[stack.owners]
    ess, low = prior.ess.copy(), np.flatnonzero(bounds - _BOUND_NOISE > prior.ess)
    least = np.ceil(bounds[low] - _BOUND_NOISE)
    owners = np.full(len(bounds), -1)
    owners[low] = np.arange(len(low))
    likelihoods = _held_out(problem.layout, counts, means, owners, len(low))
    ess[low] = np.maximum(least, _best(np.where(least[:, None] <= CANDIDATES, likelihoods, -np.inf)))
    return Prior(prior.means, ess)


def ess_bounds(feasible: FeasibleSet, counts: Floats, means: Floats) -> Floats:
    """For each row, the ESS from which on its inequalities hold, if their other rows have the same.

    At ESS a, a statement reads: the sum over its rows of pull / (cases + a) is at most its slack at the prior. For
    one row that gives equations 17, 18 and 20, and for two, equation 23. More rows are merged into two, which
    errs on the safe side.
    """
    layout, faces = feasible.layout, feasible.stack.faces
    totals, count = layout.totals(counts), len(faces.bounds)
    cells, rows = feasible.cells[faces.matrix.indices], feasible.rows[faces.matrix.indices]
    pairs, pair_of = np.unique(owners_of(faces.matrix.indptr) * len(totals) + rows, return_inverse=True)
    pulls = np.bincount(pair_of, faces.matrix.data * (counts[cells] - totals[rows] * means[cells]), len(pairs))
    face, row = np.divmod(pairs, len(totals))
    cases = totals[row]
    first = np.where(np.bincount(face, minlength=count)[face] > 2, pulls > 0, np.diff(face, prepend=-1) > 0)
    p, q = np.bincount(face, pulls * first, count), np.bincount(face, pulls * ~first, count)
    m, n = np.full(count, cases.max(initial=0)), largest(cases * ~first, face, count)
    np.minimum.at(m, face[first], cases[first])

    slack = np.where(feasible.barrier.moving, np.maximum(faces.slack(means[feasible.cells]), 1e-18), 1)
    b, c = m + n - (p + q) / slack, m * n - (p * n + q * m) / slack
    discriminant = b**2 - 4 * c
    roots = np.where(feasible.barrier.moving & (discriminant > 0), (np.sqrt(np.abs(discriminant)) - b) / 2, 0)
    return largest(roots[face], row, len(totals))


def _global(problem: FitProblem, counts: Floats, means: Floats) -> Prior:
    layout = problem.layout
    if problem.ess:
        return problem.prior(means, problem.ess)
    learned = np.where(problem.given[layout.row_of], 0, counts)
    likelihoods = _held_out(layout, learned, means, layout.variable_of, len(layout.variables))
    return problem.prior(means, _best(likelihoods)[layout.variable_of])


def _held_out(layout: TableLayout, counts: Floats, means: Floats, owners: Ints, blocks: int) -> Floats:
    """The leave-one-out log likelihood of each block of rows, at each candidate ESS. Rows of block -1 are skipped."""
    cells = np.flatnonzero((counts > 0) & (means > 0) & (owners >= 0)[layout.row_of])
    rows, seen, left_out, prior = layout.row_of[cells], counts[cells], np.minimum(counts[cells], 1), means[cells]
    others = layout.totals(counts)[rows] - left_out
    terms = (seen * np.log((seen - left_out + ess * prior) / (others + ess)) for ess in CANDIDATES)
    return np.stack([np.bincount(owners[rows], term, blocks) for term in terms], axis=1)


def _best(likelihoods: Floats) -> Floats:
    """The smallest candidate that ties with the best, up to rounding."""
    best = likelihoods.max(axis=1, keepdims=True)
    chosen: Floats = CANDIDATES[(likelihoods >= best - 1e-12 * (1 + np.abs(best))).argmax(axis=1)]
    return chosen
