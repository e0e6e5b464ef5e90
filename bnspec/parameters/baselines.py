"""The estimators that the CaMAP paper compares with."""

from __future__ import annotations

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.parameters.problem import Estimate, Problem


def likelihood(problem: Problem, counts: Floats) -> Estimate:
    """`ml` and `cml`: the table of greatest likelihood. A row with no case is as near uniform as it can be."""
    prior = problem.prior(problem.layout.uniform(), 0.0)
    return Estimate(problem.constrained_mean(counts, prior), prior)


def flat_prior(problem: Problem, counts: Floats) -> Estimate:
    """`map`: `ess` more cases in each row, spread evenly."""
    prior = problem.prior(problem.layout.uniform(), problem.ess or 1.0)
    return Estimate(problem.mean(counts, prior), prior)


def entropy(problem: Problem, counts: Floats) -> Estimate:
    """`me`: `ess` more cases in each row, placed for the greatest entropy."""
    prior = problem.prior(_filling(problem, counts, problem.ess or 2.0), problem.ess or 2.0)
    return Estimate(problem.mean(counts, prior), prior)


def constrained_entropy(problem: Problem, counts: Floats) -> Estimate:
    """`cme`: as `me` on the region, with more than `ess` cases in the rows whose constraints need them."""
    prior = problem.prior(_filling(problem, counts, problem.ess or 1.0), problem.ess or 1.0)
    table, polytopes = problem.mean(counts, prior), problem.polytopes
    weights = problem.layout.totals(counts) + prior.ess
    if polytopes and (broken := polytopes.stack.broken(table[polytopes.cells])).any():
        from bnspec.parameters.entropy import greatest_entropy

        chosen = broken[polytopes.stack.owners]
        cells, rows = polytopes.cells[chosen], polytopes.rows[chosen]
        floors = np.where(problem.given[rows], table[cells], counts[cells] / weights[rows])
        regions = [polytopes.stack.regions[b] for b in np.flatnonzero(broken).tolist()]
        table[cells] = greatest_entropy(regions, floors, weights[rows])
    return Estimate(problem.project(table, weights), prior)


def _filling(problem: Problem, counts: Floats, ess: float) -> Floats:
    """The share of `ess` that each cell gets when it is poured over the row's counts and fills the lowest first."""
    shares = []
    for table in problem.layout.tables(counts):
        levels = (np.sort(table, axis=1).cumsum(axis=1) + ess) / np.arange(1, table.shape[1] + 1)
        shares.append(np.maximum(levels.min(axis=1, keepdims=True) - table, 0))
    return problem.layout.normalised(problem.layout.join(shares))
