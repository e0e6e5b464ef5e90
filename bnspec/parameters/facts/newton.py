"""Newton's method on many draws at once, each with slopes of its own."""

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.executor import checkpoint
from bnspec.parameters.facts.centre import Posterior
from bnspec.parameters.facts.system import System

_BATCH_SLOPES = 2_000_000


def newton_steps(system: System, posterior: Posterior, points: Floats, bounds: Ints, aims: Floats) -> Floats:
    """The least change of each draw's logits that gives some bounds their `aims` and keeps the constraints' equalities.

    No logit moves by more than 1. Draws are rows.
    """
    equalities, levels = np.zeros((0, points.shape[1])), np.zeros(0)
    if linears := posterior.linears:
        equalities, levels = linears.matrix[np.flatnonzero(linears.equal)].toarray(), linears.bounds[linears.equal]
    size, steps = len(bounds) + len(levels), np.zeros(points.shape)
    for part in np.array_split(np.arange(len(points)), min(1 + points.size * size // _BATCH_SLOPES, len(points))):
        checkpoint()
        own = points[part]
        values, slopes = system.linearised(own.T, bounds)
        misses = np.nan_to_num(np.hstack([aims[part] - values.T, levels - own @ equalities.T]))
        slopes = np.hstack([np.moveaxis(slopes, -1, 0), equalities * own[:, None]])
        slopes = np.nan_to_num(slopes - own[:, None] * system.totals(slopes), copy=False)
        moves = slopes * np.where(posterior.mean > 0, 1 / (posterior.ess * np.maximum(own, posterior.mean)), 0)[:, None]
        gram = moves @ slopes.transpose(0, 2, 1)
        # The ridge is for equalities that follow from others.
        gram += np.eye(size) * (1e-9 * gram + 1e-100)
        steps[part] = (np.linalg.solve(gram, misses[..., None]).transpose(0, 2, 1) @ moves)[:, 0]
    shortened: Floats = steps / np.maximum(abs(steps).max(axis=1, keepdims=True), 1)
    return shortened
