"""Tables made from a few numbers. Each has a row for each configuration of the parents, the last running fastest."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from bnspec.core.arrays import Bools, Floats


def noisy_max(causes: Sequence[Floats], leak: Floats) -> Floats:
    """The child takes the highest of the states that the causes and the leak give it, each acting on its own.

    A cause has a row for each of its states: the child's distribution, lowest state first, if nothing else acted, not
    even the leak. See Díez, "Parameter adjustment in Bayes networks. The generalized noisy OR-gate".
    """
    table = np.array(leak, np.float64).reshape(1, -1)
    for cause in causes:
        # The maximum is k when one side is k and the other no higher. Differences of the cumulative product would
        # give the same, but lose small probabilities and exact zeros to rounding.
        so_far = table[:, None, :]
        below = np.zeros_like(so_far)
        below[..., 1:] = so_far[..., :-1].cumsum(axis=2)
        table = (so_far * cause.cumsum(axis=1) + below * cause).reshape(-1, len(leak))
    return table


def ranked(parent_sizes: Sequence[int], weights: Sequence[float], variance: float, states: int) -> Floats:
    """The child is normal about the weighted mean of its parents, truncated to [0, 1] and cut into equal intervals.

    See Fenton, Neil and Caballero, "Using ranked nodes to model qualitative judgments in Bayesian networks". They
    average over each parent's interval; here a parent stands at its interval's midpoint. `variance` is positive, and
    the weights are not negative and not all zero.
    """
    means = np.zeros(1)
    for size, weight in zip(parent_sizes, weights, strict=True):
        means = np.add.outer(means, weight / max(weights) * (np.arange(size) + 0.5) / size).ravel()
    distinct, rows = np.unique(means / sum(weight / max(weights) for weight in weights), return_inverse=True)
    bounds = (np.linspace(0, 1, states + 1) - distinct[:, None]) / (math.sqrt(2) * math.sqrt(variance))
    mass = np.vectorize(_normal_mass, otypes=[np.float64])(bounds[:, :-1], bounds[:, 1:])
    table: Floats = (mass / mass.sum(axis=1, keepdims=True))[rows]
    return table


def _normal_mass(low: float, high: float) -> float:
    """erf(high) - erf(low), through erfc in the tails, where both are too near one to subtract."""
    if high < -1:
        low, high = -high, -low
    return math.erfc(low) - math.erfc(high) if low > 1 else math.erf(high) - math.erf(low)


def gate(kind: Literal["and", "or"], active: Sequence[Bools]) -> Floats:
    """Columns false and true. `active` marks, for each parent, the states in which it counts as true."""
    combine = np.logical_and if kind == "and" else np.logical_or
    true = np.array([kind == "and"])
    for marks in active:
        true = combine.outer(true, marks).ravel()
    return np.column_stack([~true, true]).astype(np.float64)
