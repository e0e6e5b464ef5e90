"""CaMAP, from "Constrained Adjusted Maximum a Posteriori Estimation of Bayesian Network Parameters".

Equation numbers are the paper's.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.parameters.layout import Layout, largest, owners_of
from bnspec.parameters.problem import Estimate, Prior, Problem

if TYPE_CHECKING:
    from bnspec.parameters.polytopes import Polytopes

CANDIDATES = np.arange(1.0, 51.0)


def sample_size_bound(variables: int, most_parents: int, error: float = 0.1, risk: float = 0.05) -> float:
    """Equation 6: the cases that make frequencies good to `error` a variable, in all but `risk` of samples.

    It is derived for binary variables.
    """
    epsilon = variables * error
    grid = 1 + 3 * variables / epsilon
    return 288 * variables**2 * 2.0**most_parents / epsilon**2 * math.log(grid) ** 2 * math.log(grid / epsilon / risk)


def camap(problem: Problem, counts: Floats) -> Estimate:
    means, warnings = problem.centroid
    prior = adjusted(problem, counts, means)
    return Estimate(problem.constrained_mean(counts, prior), prior, warnings)


def qmap(problem: Problem, counts: Floats) -> Estimate:
    """Equation 11 at the global ESS, projected on the region."""
    means, warnings = problem.centroid
    prior = _global(problem, counts, means)
    return Estimate(problem.constrained_mean(counts, prior), prior, warnings)


def adjusted(problem: Problem, counts: Floats, means: Floats) -> Prior:
    """The prior with these means, and with each row's local ESS."""
    prior = _global(problem, counts, means)
    if not problem.polytopes:
        return prior
    polytopes, stack = problem.polytopes, problem.polytopes.stack
    # The expert chose the strength of some rows. Their regions keep the global ESS, and are projected if need be.
    adjustable = np.bincount(stack.owners, problem.given[polytopes.rows], len(stack)) == 0
    bounds = np.zeros(len(prior.ess))
    bounds[polytopes.rows] = ess_bounds(polytopes, counts, prior.means)[polytopes.rows] * adjustable[stack.owners]
    wishes, low = prior.ess.copy(), np.flatnonzero(bounds > prior.ess + 1e-9)
    least = np.ceil(bounds[low] - 1e-9)
    owners = np.full(len(bounds), -1)
    owners[low] = np.arange(len(low))
    likelihoods = _held_out(problem.layout, counts, means, owners, len(low))
    wishes[low] = np.maximum(least, _best(np.where(least[:, None] <= CANDIDATES, likelihoods, -np.inf)))

    # The bounds hold for one ESS in all rows of a constraint, so the wishes together may still break it.
    ess = wishes.copy()
    table = problem.mean(counts, Prior(prior.means, wishes))[polytopes.cells]
    for b in np.unique(stack.faces.owners[stack.faces.slack(table) < -1e-13 * stack.faces.magnitude(table)]):
        if adjustable[b]:
            rows = np.unique(polytopes.rows[stack.cells(b)])
            common = np.maximum(prior.ess[rows], np.ceil(bounds[rows] - 1e-9)).max()
            ess[rows] = _granted(polytopes, b, counts, prior.means, wishes[rows], common)
    return Prior(prior.means, ess)


def ess_bounds(polytopes: Polytopes, counts: Floats, means: Floats) -> Floats:
    """For each row, the ESS from which on its inequalities hold, if their other rows have the same.

    At ESS a, a statement reads: the sum over its rows of pull / (cases + a) is at most its slack at the prior. For
    one row that gives equations 17, 18 and 20, and for two, equation 23. More rows are merged into two, which
    errs on the safe side.
    """
    layout, faces = polytopes.layout, polytopes.stack.faces
    totals, count = layout.totals(counts), len(faces.bounds)
    cells, rows = polytopes.cells[faces.matrix.indices], polytopes.rows[faces.matrix.indices]
    pairs, pair_of = np.unique(owners_of(faces.matrix.indptr) * len(totals) + rows, return_inverse=True)
    pulls = np.bincount(pair_of, faces.matrix.data * (counts[cells] - totals[rows] * means[cells]), len(pairs))
    face, row = np.divmod(pairs, len(totals))
    cases = totals[row]
    first = np.where(np.bincount(face, minlength=count)[face] > 2, pulls > 0, np.diff(face, prepend=-1) > 0)
    p, q = np.bincount(face, pulls * first, count), np.bincount(face, pulls * ~first, count)
    m, n = np.full(count, cases.max(initial=0)), largest(cases * ~first, face, count)
    np.minimum.at(m, face[first], cases[first])

    slack = np.where(polytopes.barrier.moving, np.maximum(faces.slack(means[polytopes.cells]), 1e-18), 1)
    b, c = m + n - (p + q) / slack, m * n - (p * n + q * m) / slack
    discriminant = b**2 - 4 * c
    roots = np.where(polytopes.barrier.moving & (discriminant > 0), (np.sqrt(np.abs(discriminant)) - b) / 2, 0)
    return largest(roots[face], row, len(totals))


def _global(problem: Problem, counts: Floats, means: Floats) -> Prior:
    layout = problem.layout
    if problem.ess:
        return problem.prior(means, problem.ess)
    learned = np.where(problem.given[layout.row_of], 0, counts)
    likelihoods = _held_out(layout, learned, means, layout.variable_of, len(layout.variables))
    return problem.prior(means, _best(likelihoods)[layout.variable_of])


def _held_out(layout: Layout, counts: Floats, means: Floats, owners: Ints, blocks: int) -> Floats:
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


def _granted(polytopes: Polytopes, block: int, counts: Floats, means: Floats, wishes: Floats, common: float) -> Floats:
    """A region's rows start at an ESS that serves them all, and each takes its wish if no inequality then breaks."""
    stack, rows = polytopes.stack, polytopes.stack.regions[block].rows
    own, cells = slice(*stack.faces.starts[block : block + 2]), polytopes.cells[stack.cells(block)]
    moving = polytopes.barrier.moving[own]
    matrix, bounds = stack.faces.matrix[own, stack.cells(block)], stack.faces.bounds[own]

    def estimate(row: list[int], ess: float) -> Floats:
        found: Floats = (counts[cells[row]] + ess * means[cells[row]]) / (counts[cells[row]].sum() + ess)
        return found

    ess, table = np.full(len(rows), common), np.concatenate([estimate(row, common) for row in rows])
    # A wish that was refused may be granted once its neighbours have moved.
    for _ in range(3):
        for number in np.flatnonzero(ess != wishes):
            trial = table.copy()
            trial[rows[number]] = estimate(rows[number], wishes[number])
            if (matrix @ trial <= bounds)[moving].all():
                table, ess[number] = trial, wishes[number]
    return ess
