"""The default fit: the mean of a learned Dirichlet prior, updated by the counts and cut down by the constraints."""

from dataclasses import replace

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.parameters.problem import Estimate, Prior, Problem
from bnspec.parameters.truncated import TruncatedDirichlet

_GAP = 0.02
"""Independent rows that are put in order spread out like order statistics, but real tables are full of near ties."""


def mean(problem: Problem, counts: Floats) -> Estimate:
    prior = _prior(problem, counts)
    distribution = TruncatedDirichlet(problem, counts, prior)
    return Estimate(distribution.mean, prior, distribution.warnings, distribution)


def smooth_mean(problem: Problem, counts: Floats) -> Estimate:
    prior = _prior(problem, counts)
    return Estimate(TruncatedDirichlet(problem, counts, prior).smooth_mean, prior)


def _prior(problem: Problem, counts: Floats) -> Prior:
    layout = problem.layout
    if problem.ess:
        return problem.prior(layout.uniform(), problem.ess)
    if problem.given.all() or not counts.any():
        return problem.prior(layout.uniform(), layout.widths.astype(np.float64))
    from bnspec.parameters.learned import learn

    leaning = problem.leaning
    guesses = problem.borrower.guesses(counts + leaning.hints if leaning else counts)
    alpha = problem.pseudo_counts(problem.prior(*learn(layout, counts, *guesses, leaning.ranges if leaning else None)))
    if leaning:
        alpha = leaning.raised(alpha)
    # As the data dwindle, the prior becomes the flat one that no data give.
    flat = 1 / (1 + layout.totals(counts).sum() / len(layout.variables)) ** 2
    alpha += (1 - alpha) * flat
    return replace(problem.prior(layout.normalised(alpha), layout.totals(alpha)), gap=_GAP + (1 - _GAP) * flat)
