"""One expert's estimates as a distribution: a beta for a cell, and a generalised Dirichlet for a row."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, logit

from bnspec.core.arrays import Floats
from bnspec.core.knowledge import CellEstimate
from bnspec.parameters.layout import TAILS


class Beta(NamedTuple):
    a: float
    b: float

    @property
    def mean(self) -> float:
        return self.a / (self.a + self.b)

    @property
    def variance(self) -> float:
        return self.a * self.b / (self.a + self.b) ** 2 / (self.a + self.b + 1)


def of_state(estimate: CellEstimate, state: int) -> CellEstimate:
    """The same opinion of this state, which is its own or the other of two."""
    if estimate.state == state:
        return estimate
    best = None if estimate.best is None else 1 - estimate.best
    return replace(estimate, state=state, low=1 - estimate.high, high=1 - estimate.low, best=best)


def beta_of(estimate: CellEstimate) -> Beta:
    return fit_beta(estimate.low, estimate.high, estimate.best)


@lru_cache(maxsize=4096)
def fit_beta(low: float, high: float, best: float | None) -> Beta:
    """The beta whose 5%, 50% and 95% points are nearest to these on the scale of log odds. It meets two exactly.

    An end at 0 or 1 is no quantile, and neither is a best estimate at an end.
    """
    points = {level: end for level, end in zip(TAILS, (low, high), strict=True) if 0 < end < 1}
    if best is None or not low < best < high:
        return _through(points)
    plain, sharp = _through(points), _through(points := points | {0.5: best})
    # A best estimate near one end must not take away the room that was left at an open one.
    for level in (level for level in TAILS if level not in points):
        wide, narrow = (float(betaincinv(*beta, level)) for beta in (plain, sharp))
        if (wide - narrow) * (level - 0.5) > 0:
            points[level] = wide
    return _through(points)


def _through(quantiles: Mapping[float, float]) -> Beta:
    from scipy.optimize import least_squares

    points = sorted(quantiles.items())
    if len(points) < 2:
        # The density is highest at the open end, and flat if the bound says less than that would.
        level, value = points[0] if points else (0.5, 0.5)
        if value < level and level >= 0.5:
            return Beta(1.0, math.log1p(-level) / math.log1p(-value))
        return Beta(math.log(level) / math.log(value) if value > level and level <= 0.5 else 1.0, 1.0)
    levels, values = np.array(points).T
    wanted = logit(values)
    width = wanted[-1] - wanted[0]

    def errors(logs: Floats) -> Floats:
        a, b = np.exp(logs)
        sides = np.maximum([betaincinv(a, b, levels), betaincinv(b, a, 1 - levels)], 1e-300)
        found: Floats = (np.log(sides[0]) - np.log(sides[1]) - wanted) / width
        return found

    # The log odds of a beta have a mean of about log(a / b), and a variance of about 1 / a + 1 / b.
    centre, variance = wanted.mean(), (width / (3.29 if levels[-1] - levels[0] > 0.5 else 1.645)) ** 2
    start = np.logaddexp(0, [centre, -centre]) - math.log(variance)
    return Beta(*np.exp(least_squares(errors, start, diff_step=1e-7).x).tolist())


class RowOpinion(NamedTuple):
    """Connor and Mosimann's generalised Dirichlet: each state in `order` takes a beta share of what is left."""

    order: list[int]
    shares: list[Beta]


Moments = tuple[float, float]
"""A mean and a variance."""


def row_opinions(panel: Sequence[Sequence[CellEstimate]], states: int) -> list[RowOpinion]:
    """For each expert's estimates in one row. On a cell that only others estimate, an expert goes along with them."""
    cells: dict[int, list[CellEstimate]] = {}
    for estimate in (estimate for own in panel for estimate in own):
        cells.setdefault(estimate.state, []).append(estimate)
    pooled = {state: _pooled(estimates) for state, estimates in cells.items()}
    return [_opinion({each.state: _pooled([each]) for each in own}, pooled, states) for own in panel]


def _pooled(estimates: Sequence[CellEstimate]) -> Moments:
    betas, weights = [beta_of(each) for each in estimates], [each.weight for each in estimates]
    mean = float(np.average([beta.mean for beta in betas], weights=weights))
    return mean, float(np.average([beta.variance + (beta.mean - mean) ** 2 for beta in betas], weights=weights))


def _opinion(own: Mapping[int, Moments], pooled: Mapping[int, Moments], states: int) -> RowOpinion:
    """The surest cell comes first and is met exactly. Later ones keep their mean and variance, as far as they can."""
    total = sum(mean for mean, _ in own.values())
    scale = 1 / total if len(own) == states else 1 if total < 1 else 0.99 / total
    stated = {state: (mean * scale, variance) for state, (mean, variance) in own.items()}
    borrowed = {state: moments for state, moments in pooled.items() if state not in own}
    cells = [cell for group in (stated, borrowed) for cell in sorted(group.items(), key=lambda c: (c[1][1], c[0]))]
    order, shares = [state for state, _ in cells], list[Beta]()
    # The mean of what is left, and its variance over the square of that.
    left, doubt = 1.0, 0.0
    for _, (mean, variance) in cells[: states - 1]:
        share, relative = mean / left if mean < left else 0.99, variance / mean**2
        strength = (1 - share) / share / max((relative - doubt) / (1 + doubt), relative / 100) - 1
        strength = max(strength, 1 if shares else 1e-3)
        shares.append(Beta(share * strength, (1 - share) * strength))
        left, doubt = left * (1 - share), (1 + doubt) * (1 + share / (1 - share) / (strength + 1)) - 1
    # The states of which nobody spoke share the rest as under the flat prior.
    order += [state for state in range(states) if state not in pooled]
    return RowOpinion(order, shares + [Beta(1.0, states - 1.0 - k) for k in range(len(shares), states - 1)])
