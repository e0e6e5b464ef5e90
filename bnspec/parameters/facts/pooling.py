"""Pools published figures with the cases."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnspec.core.arrays import Bools, Floats
from bnspec.parameters.facts.centre import Centre, Posterior, find_centre
from bnspec.parameters.facts.records import Fact
from bnspec.parameters.facts.studies import restated
from bnspec.parameters.facts.system import System

NO_CASES = 1e-4
"""What a cell gains, so that every logit is finite and an empty row says next to nothing."""
_HOLD = 0.05
"""Keeps a figure just inside what is certain."""
_SLIGHT_GAIN, _SLIGHT_MOVE = 0.04, 0.1
"""In precision, and in deviations. Under both, it was not the cases that moved a figure, and it stays as stated."""


def with_cases(
    facts: Sequence[Fact], system: System, cases: Posterior, start: Floats, ess: Floats
) -> tuple[list[Fact], Floats]:
    """Each figure where the studies and the `cases` are likeliest together, with its error there. Then that point.

    All are pooled at once, since the cases may show only a product of two, and then their errors are correlated.
    `ess` is what each row is worth without them.
    """
    centre = find_centre(system, replace(cases, noisy=True), start, hold=_HOLD, precision=1e-6)
    own = np.flatnonzero(system.deviations.any(axis=0))
    if not (centre.met and np.isfinite(centre.values[own]).all()):
        return list(facts), start
    stated, values = system.deviations[:, own], centre.values[own]
    # A row's variance is bounded, as if by one more case. What that and the other facts say is taken out again.
    gains, axes = np.linalg.eigh(_precision(system, centre, cases.ess + 1) - _precision(system, centre, ess + 1))
    gained = axes * np.maximum(gains, 0) @ axes.T
    below, above = (np.linalg.inv(gained + np.diag(side**-2)) for side in stated)
    deviations = np.sqrt([below.diagonal(), above.diagonal()])
    sizes = np.sqrt((below + above).diagonal())
    correlations = (below + above) / np.outer(sizes, sizes)
    moved = ((stated / deviations).max(axis=0) ** 2 > 1 + _SLIGHT_GAIN) | (
        abs(values - system.low[own]) > _SLIGHT_MOVE * stated.max(axis=0)
    )
    found = list(facts)
    for k, place in enumerate(place for place, fact in enumerate(facts) if fact.interval):
        if moved[k]:
            earlier = tuple((j, round(r, 5)) for j, r in enumerate(correlations[k, :k].tolist()) if abs(r) > 0.02)
            fact = restated(facts[place], system.bounds[own[k]], values[k], deviations[:, k])
            found[place] = replace(fact, correlations=earlier)
    return found, centre.point


def informed(system: System, experts: Posterior, start: Floats) -> Bools:
    """The cells under the figures that the `experts` say something of, with no case at all."""
    centre = find_centre(system, replace(experts, noisy=True), start, hold=_HOLD, precision=1e-6)
    own = np.flatnonzero(system.deviations.any(axis=0))
    if centre.met and np.isfinite(centre.values[own]).all():
        nothing = np.where(np.isinf(experts.ess), np.inf, NO_CASES)
        gains = (_precision(system, centre, experts.ess) - _precision(system, centre, nothing)).diagonal()
        own = own[gains * system.deviations.max(axis=0)[own] ** 2 > _SLIGHT_GAIN]
    return np.asarray(system.uses[own].any(axis=0))


def _precision(system: System, centre: Centre, ess: Floats) -> Floats:
    """Fisher's information on the figures, once the equalities and the ranges have had their say on the tables."""
    noise, widths = np.zeros(len(centre.values)), centre.high - centre.low
    noise[: len(system.bounds)] = system.deviations.mean(axis=0) ** 2
    used = np.isfinite(widths) & np.isfinite(centre.values)
    slopes, noise = centre.slopes[used], noise[used]
    covariance = slopes / (ess * np.maximum(centre.point, 1e-100)) @ slopes.T
    # A trace of noise, for figures that follow from other statements.
    covariance += np.diag(widths[used] ** 2 / 12 + 1e-12 * (noise + covariance.diagonal()) + 1e-100)
    sizes = np.outer(*[covariance.diagonal() ** -0.5] * 2)
    precision: Floats = (np.linalg.inv(covariance * sizes) * sizes)[np.ix_(noise > 0, noise > 0)]
    return precision


def correlation_root(facts: Sequence[Fact]) -> Floats:
    """Turns independent normal scores, one for each figure, into ones with the figures' correlations."""
    figures = [fact for fact in facts if fact.interval]
    matrix = np.eye(len(figures))
    for k, fact in enumerate(figures):
        for j, correlation in (pair for pair in fact.correlations if pair[0] < k):
            matrix[j, k] = matrix[k, j] = correlation
    values, axes = np.linalg.eigh(matrix)
    root: Floats = axes * np.sqrt(np.maximum(values, 0)) @ axes.T
    return root
