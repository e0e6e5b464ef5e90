"""The default fit: the mean of a learned Dirichlet prior, updated by the counts and cut down by the constraints."""

from bnspec.core.arrays import Floats
from bnspec.parameters.problem import Estimate, Prior, Problem
from bnspec.parameters.truncated import TruncatedDirichlet


def mean(problem: Problem, counts: Floats) -> Estimate:
    prior = _prior(problem, counts)
    distribution = TruncatedDirichlet(problem, counts, prior)
    return Estimate(distribution.mean, prior, distribution.warnings, distribution)


def smooth_mean(problem: Problem, counts: Floats) -> Estimate:
    prior = _prior(problem, counts)
    return Estimate(TruncatedDirichlet(problem, counts, prior).smooth_mean, prior)


def _prior(problem: Problem, counts: Floats) -> Prior:
    return problem.prior(problem.layout.uniform(), problem.ess or 1.0)
