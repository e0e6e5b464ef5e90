"""Pools the published figures of one quantity."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from statistics import NormalDist

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.parameters.facts.bounds import Bound, figure_bound, unscaled
from bnspec.parameters.facts.records import Fact

_SCORE = NormalDist().inv_cdf(0.975)


def of_studies(studies: Sequence[Fact]) -> tuple[Fact, Fact]:
    """The mean with its confidence interval, and with the prediction interval for a new population.

    By DerSimonian and Laird's random effects, which are inverse-variance weights where the studies agree.
    """
    bounds = [figure_bound(fact.claim, *fact.interval) for fact in studies if fact.interval]
    values, deviations = np.array([own.low for own in bounds]), np.array([own.deviations for own in bounds])
    weights = deviations.mean(axis=1) ** -2
    cochran = weights @ (values - np.average(values, weights=weights)) ** 2
    between = max(cochran - len(values) + 1, 0) * weights.sum() / (2 * weights[1:] @ weights.cumsum()[:-1])
    shares = 1 / (1 / weights + between)
    shares /= shares.sum()
    figure, variances = partial(restated, studies[0], bounds[0], shares @ values), shares**2 @ (deviations**2 + between)
    return figure(np.sqrt(variances)), figure(np.sqrt(variances + between))


def restated(fact: Fact, bound: Bound, value: float, deviations: Floats) -> Fact:
    """The figure with another value and deviations, which are on the scale of its `bound`."""
    ends = value - _SCORE * deviations[0], value, value + _SCORE * deviations[1]
    low, estimate, high = sorted(unscaled(fact.claim.sides[0], bound, float(end)) for end in ends)
    return replace(fact.at(estimate), interval=(low, high, 0.95))
