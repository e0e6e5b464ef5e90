"""Newton's method on many draws at once, each with slopes of its own."""

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.executor import checkpoint
from bnspec.parameters.facts.centre import Posterior
from bnspec.parameters.facts.system import System

_BATCH_SLOPES = 2_000_000
_OF_ROOM = 0.8


def newton_steps(
    system: System,
    posterior: Posterior,
    points: Floats,
    bounds: Ints,
    low: Floats,
    high: Floats | None = None,
    faces: Ints | None = None,
) -> Floats:
    """The least change of each draw's logits that gives some bounds the values `low`, and keeps some constraints.

    Those are `faces`, or else the equalities. With `high` a bound may be a range. An inequality gives way as far as it
    has room, and no step uses that up. No logit moves by more than 1. Draws are rows.
    """
    rows, high = np.zeros((0, points.shape[1])), low if high is None else high
    if linears := posterior.linears:
        faces = np.flatnonzero(linears.equal) if faces is None else faces
        rows, levels = linears.matrix[faces].toarray(), np.tile(linears.bounds[faces], (len(points), 1))
        low, high = np.hstack([low, np.where(linears.equal[faces], levels, -np.inf)]), np.hstack([high, levels])
    size, steps = low.shape[1], np.zeros(points.shape)
    for part in np.array_split(np.arange(len(points)), min(1 + points.size * size // _BATCH_SLOPES, len(points))):
        checkpoint()
        own, ranged = points[part], low[part] < high[part]
        values, slopes = system.linearised(own.T, bounds)
        values = np.hstack([values.T, own @ rows.T])
        below, above = values - low[part], high[part] - values
        # A value that is outside its range is reflected back in.
        misses = np.nan_to_num((np.clip(values, low[part], high[part]) - values) * (1 + ranged))
        rooms = np.nan_to_num(np.clip(np.minimum(below, above), 0, 1e9))
        slopes = np.hstack([np.moveaxis(slopes, -1, 0), rows * own[:, None]])
        slopes = np.nan_to_num(slopes - own[:, None] * system.totals(slopes), copy=False)
        moves = slopes * np.where(posterior.mean > 0, 1 / (posterior.ess * np.maximum(own, posterior.mean)), 0)[:, None]
        gram = moves @ slopes.transpose(0, 2, 1)
        # The ridge is for equalities that follow from others.
        gram += np.eye(size) * (1e-9 * gram + 1e-100 + rooms[:, None] ** 2)
        step = (np.linalg.solve(gram, misses[..., None]).transpose(0, 2, 1) @ moves)[:, 0]
        changes = (slopes @ step[..., None])[..., 0]
        used = np.where(rooms > 0, np.maximum(-changes / below, changes / above), 0).max(axis=1, initial=0)
        steps[part] = step / np.maximum(np.maximum(abs(step).max(axis=1), used / _OF_ROOM), 1)[:, None]
    return steps
