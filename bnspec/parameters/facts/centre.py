"""A point near the mean of the tables' posterior once it is cut down to the tables that meet some bounds.

As under linear constraints, it is a weighted centre: it maximises the rows' Dirichlet log densities in their logits,
plus a weight times the logarithm of the room at each end of each bound. The bounds are not linear, so it is found by
sequential quadratic programming. Each step solves a dual problem of the size of the list of bounds.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.special import expit

from bnspec.core.arrays import Bools, Floats
from bnspec.core.executor import checkpoint
from bnspec.parameters.constraints.feasible_set import holding_off
from bnspec.parameters.facts.flat import FlatSide
from bnspec.parameters.facts.system import System

_STEPS, _LAST_STEPS, _DUAL_STEPS = 80, 60, 40
_LONGEST = 2.0
"""Of a step, in any logit."""
_RIDGES = 1e-11, 1e-3
"""Levenberg and Marquardt's damping, for bounds that follow from others. It fades as they come to be met."""
_NO_SLOPE = 1e-10
_FAINT = 1e-7
_CONSTRAINT_HOLD = 0.05
"""The least weight of a constraint. The mean has allowed for it, so it gains weight only as facts use up its room."""
PRECISION, TOLERANCE = 1e-12, 1e-9
"""To which the estimate meets a bound, and a draw."""


class Linears(NamedTuple):
    """The constraints on a point: `matrix @ point` is at most `bounds`, or equals them."""

    matrix: sparse.csr_array
    bounds: Floats
    equal: Bools

    def met(self, points: Floats) -> Bools:
        """Whether each point, a row, meets them all."""
        excess = points @ self.matrix.T - self.bounds
        return np.asarray((np.where(self.equal, abs(excess), excess) <= 1e-11).all(axis=1))


@dataclass(frozen=True, eq=False)
class Posterior:
    """Before the bounds: a Dirichlet for each row."""

    mean: Floats
    ess: Floats
    """For each cell, the cases that its row is worth. Infinite where it cannot move."""
    linears: Linears | None = None
    inflation: Floats | None = None
    """For each cell, how many times greater its variance may be, where its cases are only expected counts."""
    tops: Mapping[int, FlatSide] = field(default_factory=dict)
    """By bound, the sides whose flat prior is divided out."""
    noisy: bool = False
    """Whether a published figure is an observation with its deviations, and no equality."""


@dataclass(frozen=True, eq=False)
class Centre:
    """A point, and the problem as it looks from there. After the bounds come the constraints in play."""

    point: Floats
    met: bool
    values: Floats
    low: Floats
    high: Floats
    slopes: Floats
    """Of each value, by the logits."""
    variances: Floats
    """Of each logit, before the bounds."""
    forces: Floats
    """The Lagrange multiplier of each value."""


def find_centre(
    system: System,
    posterior: Posterior,
    start: Floats,
    *,
    hold: float = 1.0,
    tolerance: float = 1e-3,
    precision: float = PRECISION,
) -> Centre:
    """`hold` scales the bounds' weights: near 0, the result is the projection on their boundary.

    Once steps are within `tolerance` standard deviations, or too many, the rest only serve to meet the bounds.
    """
    mean, linears, count = posterior.mean, posterior.linears, len(system.bounds)
    point, before, pace, settled, spare = start, np.zeros(len(start)), 1.0, False, _LAST_STEPS
    pressing, multipliers, worst = np.zeros(0, np.int64), np.zeros((2, count)), np.inf
    balance = np.zeros(count)
    for number in range(_STEPS + _LAST_STEPS):
        checkpoint()
        values, slopes = system.linearised(point)
        low, high, holds = system.low, system.high, np.full(count, hold)
        if linears:
            room, usual = (linears.bounds - linears.matrix @ x for x in (point, mean))
            near = np.where(linears.equal, abs(room), np.maximum(usual, 0) / 2 - room) > PRECISION / 10
            pressing = np.append(pressing, np.setdiff1d(np.flatnonzero(near), pressing))
            # Each in units of its own terms, so that constraints on rare events keep their meaning.
            rows = linears.matrix[pressing].toarray() * point
            sizes = np.maximum(abs(rows).sum(axis=1), 1e-300)
            values, slopes = np.append(values, -room[pressing] / sizes), np.vstack([slopes, rows / sizes[:, None]])
            low = np.append(low, np.where(linears.equal[pressing], 0, -np.inf))
            high = np.append(high, np.zeros(len(pressing)))
            used = 1 - room[pressing] / np.maximum(usual[pressing], PRECISION)
            holds = np.append(holds, np.clip(hold * used, _CONSTRAINT_HOLD, 1))
            multipliers = np.pad(multipliers, ((0, 0), (0, len(values) - multipliers.shape[1])))
        slopes[~np.isfinite(values) | ~np.isfinite(slopes).all(axis=1)] = 0
        slopes -= point * system.totals(slopes)
        # The larger of the two keeps a cell from overshooting, whichever way it goes.
        scale = np.maximum(np.maximum(point, mean), 1e-300)
        variances = np.where(point > 0, 1 / (posterior.ess * scale), 0)
        moves = slopes * variances
        gram = moves @ slopes.T
        spreads = np.sqrt(gram.diagonal())
        live = spreads > _NO_SLOPE
        excess = np.fmax(np.fmax(low - values, values - high), 0)
        noise = np.zeros(len(values))
        if posterior.noisy:
            noise[:count] = np.where(values[:count] < system.low, *system.deviations)
            excess[noise > 0] = 0
        met = bool((excess[live] <= precision).all())
        equal = low >= high
        exact = equal & (noise == 0)
        # The last steps solve for an equality's change alone, since redundant ones can have huge multipliers.
        forces = (multipliers[0] - multipliers[1]) * live
        forces[:count] = np.where(exact[:count] & (spare < _LAST_STEPS), balance[:count], forces[:count])
        balance = forces
        if (settled and met) or not spare or not live.any():
            break

        # The last steps go from the point as if it were the centre, with the posterior's pull in balance.
        pull = -(forces * ~exact) @ moves if settled else np.where(variances > 0, (mean - point) / scale, 0)
        if posterior.tops and not settled:
            pull -= system.flat_slopes(point, posterior.tops.values()) * variances
        rooms = np.array([values - low, high - values])
        reach = spreads if posterior.inflation is None else np.sqrt((moves * slopes) @ posterior.inflation)
        weights = holds * holding_off(np.maximum(rooms, 0) / reach)
        weights[:, system.logits] *= _as_probabilities(values[system.logits], rooms[:, system.logits])
        weights += _FAINT
        if settled:
            weights = np.clip(multipliers * np.maximum(rooms, -rooms / 4), _FAINT, 1)
        rooms += np.outer([1, -1], slopes @ pull)
        missed, worst = worst, (excess / spreads)[live].max()
        side, row = np.nonzero(np.isfinite(rooms) & live & np.array([np.ones_like(equal), ~equal]))
        units = np.where(side, -1, 1) / spreads[row]
        found = _dual(
            (gram[row][:, row] + np.diag(noise[row] ** 2)) * np.outer(units, units),
            rooms[side, row] / spreads[row],
            np.where(equal[row], 0, weights[side, row]),
            multipliers[side, row] * spreads[row] * ~equal[row],
            float(np.clip(0.01 * worst**2, *_RIDGES)),
        )
        multipliers = np.zeros_like(multipliers)
        multipliers[side, row] = found / spreads[row]
        step = pull + (multipliers[0] - multipliers[1]) @ moves
        step -= system.totals(step * point)

        # The bounds' own curvature is left out, so steps can swing from side to side.
        change = step * np.sqrt(np.where(variances > 0, np.minimum(posterior.ess, 1e12) * point, 0))
        swing = change @ before / max(before @ before, 1e-300)
        if settled:
            pace = 1.0 if worst < missed or spare == _LAST_STEPS else max(pace / 2, 0.1)
        else:
            pace = float(np.clip(pace / max(1 - swing, 0.7), 0.1, 1))
        longest = abs(step[variances > 0]).max(initial=0)
        point = system.moved(point, np.where(variances > 0, step, 0) * min(pace, _LONGEST / max(longest, 1e-300)))
        point = np.where(np.isinf(posterior.ess), mean, point)
        spare -= settled
        settled = settled or number + 1 >= _STEPS or max(abs(change).max(), longest / 30) < tolerance
        before = change
    return Centre(point, met, values, low, high, slopes, variances, forces)


def _as_probabilities(logits: Floats, rooms: Floats) -> Floats:
    """The share of its weight with which each end holds the probability off, and not its logit.

    Under a ceiling, a rare event's mean logit is far below the logit of its mean.
    """
    rooms = np.clip(rooms, 1e-9, 50)
    beyond = expit(np.array([logits, -logits]))
    shares: Floats = np.minimum(rooms * ((1 - beyond) + 1 / np.expm1(rooms)), 1)
    return shares


def _dual(gram: Floats, rooms: Floats, weights: Floats, start: Floats, ridge: float) -> Floats:
    """The multipliers y at which each times its room, `rooms + gram @ y`, is its weight. Weight 0 is an equality.

    A primal-dual interior point method. Where the bounds conflict, the ridge makes it a least-squares compromise.
    """
    if not len(rooms):
        return rooms
    gram, rooms = gram + ridge * np.eye(len(rooms)), rooms - ridge * start
    ends = weights > 0
    y = np.where(ends & (start <= 0), weights / np.maximum(rooms, 1), start)
    room = rooms + gram @ y
    # A start with room to move: no nearer to a face than it is off the centre.
    off = np.minimum(abs(room - weights / np.where(ends, y, 1)), np.maximum(abs(room), 1)) * ends
    y = np.where(ends & (room < 0), np.maximum(y, np.minimum(-room, 1)), y)
    slack = np.where(ends, np.maximum(room, off) + 1e-14, 0)
    for _ in range(_DUAL_STEPS):
        room, divisor = rooms + gram @ y, np.where(ends, y, 1)
        aim = np.maximum(weights, 0.1 * slack * y) * ends
        matrix = gram.copy()
        matrix.flat[:: len(y) + 1] += slack / divisor
        _, change, failed = lapack.dposv(matrix, aim / divisor - room, overwrite_a=True)
        if failed:
            break
        widening = (room + gram @ change - slack) * ends
        reach = np.maximum(-change / divisor, -widening / np.where(ends, slack, 1))[ends].max(initial=0)
        length = 0.99 / max(reach, 0.99)
        y, slack = y + length * change, slack + length * widening
        if length == 1 and (abs(slack * y - weights) <= 0.01 * weights + 1e-6 * np.minimum(slack, 1) ** 2).all():
            break
    return y
