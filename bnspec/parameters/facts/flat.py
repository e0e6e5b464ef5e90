"""The prior that flat rows imply for their average. A published figure takes its place (Bayesian melding)."""

from typing import NamedTuple

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.inference.query import Query

_NEWTON_STEPS = 6


class FlatSide(NamedTuple):
    """The side of a figure whose prior is divided out."""

    query: Query
    rows: tuple[int, ...] = ()
    """The flat rows that it averages."""
    of_ratio: bool = True


def log_density_of_average(value: Floats, weights: Floats) -> Floats:
    """Of uniform variables, by the saddlepoint approximation (Daniels). `weights` are as (variable, point)."""
    value = np.minimum(value, 1 - value).clip(1e-100)
    tilt = len(weights) / value
    for _ in range(_NEWTON_STEPS):
        own = (tilt * weights).clip(1e-3)
        tail = np.exp(-own) / -np.expm1(-own)
        mean, variance = (weights * (1 / own - tail)).sum(axis=0), (weights**2 * (own**-2 - tail - tail**2)).sum(axis=0)
        if (abs(mean / value - 1) < 0.01).all():
            break
        # On the reciprocal of the mean, which is nearly linear in the tilt.
        tilt = (tilt + (mean / value - 1) * mean / variance).clip(0)
    own = (tilt * weights).clip(1e-100)
    return np.asarray(np.log(-np.expm1(-own) / own).sum(axis=0) + tilt * value - np.log(variance) / 2)
