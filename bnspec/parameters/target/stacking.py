"""Weighs two predictors by how they do on each case when it is left out. Logits are along the target's contrasts."""

import math
from collections.abc import Callable

import numpy as np

from bnspec.core.arrays import Floats

_RIDGE = 0.3
_FIRST_PRECISION, _SECOND_PRECISION = 16.0, 2.0
"""Of the weights' priors, whose means are 1 and 0."""
_STEPS = 8


def ridge(x: Floats, classes: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """A regularised linear discriminant of centred columns, and its left-out scores, which have a variance of 1."""
    shares = weights / weights.sum()
    classes = classes - shares @ classes
    solved = np.linalg.solve(x.T @ (x * shares[:, None]) + _RIDGE * np.eye(x.shape[1]), x.T).T
    coefficients = (classes * shares[:, None]).T @ solved
    # The 1 is the intercept's, without which the centring would tell the other cases of the one that is left out.
    leverages = (1 + (x * solved).sum(axis=1, keepdims=True)) * np.minimum(weights, 1)[:, None] / weights.sum()
    scores = (x @ coefficients.T - leverages * classes) / np.maximum(1 - leverages, 1e-9)
    deviation = math.sqrt(shares @ (scores**2).mean(axis=1)) + 1e-9
    return coefficients / deviation, scores / deviation


def left_out(
    x: Floats, mode: Floats, covariance: Floats, residuals: Floats, curvatures: Floats, weights: Floats
) -> Floats:
    """Each row's logits after one Newton step that leaves a case of it out (approximate leave-one-out)."""
    blocks = covariance.reshape(*mode.shape, -1)
    doubts = np.stack([np.einsum("nkp,np->nk", (x @ block).reshape(len(x), *mode.shape), x) for block in blocks], 1)
    doubts /= np.maximum(weights, 1)[:, None, None]
    moves = np.linalg.solve(np.eye(len(mode)) - doubts @ curvatures, doubts @ residuals[..., None])
    logits: Floats = x @ mode.T - moves[..., 0]
    return logits


def stacked(first: Floats, second: Floats, derivatives: Callable[[Floats], tuple[Floats, Floats]]) -> Floats:
    """The two weights, which are not negative, and then an intercept. `derivatives` are each row's, at some logits."""
    rows, contrasts = first.shape
    intercepts = np.broadcast_to(np.eye(contrasts), (rows, contrasts, contrasts))
    parts = np.dstack([first, second, intercepts])
    prior = np.eye(2 + contrasts)[0]
    precisions = np.r_[_FIRST_PRECISION, _SECOND_PRECISION, [_FIRST_PRECISION] * contrasts]
    mix: Floats = prior.copy()
    free = np.ones(len(prior), bool)
    for _ in range(_STEPS):
        residuals, curvatures = derivatives(parts @ mix)
        slope = np.einsum("nk,nkq->q", residuals, parts) - precisions * (mix - prior)
        bend = np.tensordot(parts, curvatures @ parts, ((0, 1), (0, 1))) + np.diag(precisions)
        free[:2] = (mix[:2] > 0) | (slope[:2] > 0)
        step = np.linalg.solve(bend[np.ix_(free, free)], slope[free])
        mix[free] += step / max(2 * abs(step).max(), 1)  # a longer step could overshoot where the classes lie apart
        mix[:2] = np.maximum(mix[:2], 0)
    return mix
