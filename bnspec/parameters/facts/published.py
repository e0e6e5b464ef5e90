"""Draws in which each published figure has the distribution that its interval states.

That is Jeffrey's rule of conditioning. A draw that has the figures at their estimates is moved to values drawn from
their intervals, by Newton steps that keep it inside the other facts and the constraints (Dikin's affine scaling).
"""

from functools import cached_property

import numpy as np
from scipy.special import ndtri

from bnspec.core import seeds
from bnspec.core.arrays import Bools, Floats, Ints
from bnspec.core.blas import one_blas_thread
from bnspec.core.expressions import Product
from bnspec.parameters.facts.centre import TOLERANCE, Centre, Posterior
from bnspec.parameters.facts.draws import GivenFacts
from bnspec.parameters.facts.flat import FlatSide
from bnspec.parameters.facts.newton import newton_steps
from bnspec.parameters.facts.records import contrast
from bnspec.parameters.facts.system import System
from bnspec.parameters.problem import FitProblem

_STEPS, _TRIES = 30, 8
_INTERVAL_DRAWS, _INTERVAL_CELLS = (200, 2_000), 200_000
_WATCHED = 24
"""So many of the inequalities steer the steps. The others are only checked."""


class GivenFigures(GivenFacts):
    root: Floats
    """Of the figures' correlations."""

    @cached_property
    def _sample(self) -> Floats:
        count = int(np.clip(_INTERVAL_CELLS // len(self._layout.row_of), *_INTERVAL_DRAWS))
        return self.cells(count, self._problem.seed)[:, self._system.cells]

    @one_blas_thread()
    @np.errstate(all="ignore")
    def cells(self, count: int, seed: int) -> Floats:
        """Values that the other statements rule out are drawn anew, so those cut the stated distribution short."""
        system, drawn, rng = self._system, super().cells(count, seed), seeds.generator(seed, "figures")
        starts, left = drawn[:, system.cells], np.arange(count)
        for _ in range(_TRIES):
            # A Latin hypercube, so that few draws give each figure its interval.
            ranks = rng.random((len(left), len(system.bounds))).argsort(axis=0)
            scores = ndtri((ranks + rng.uniform(0.01, 0.99, ranks.shape)) / len(left))
            scores[:, system.deviations.any(axis=0)] @= self.root
            points, met = self._moved(starts[left], system.low + scores * np.where(scores < 0, *system.deviations))
            drawn[np.ix_(left[met], system.cells)] = points[met]
            if not len(left := left[~met]):
                break
        if 0 < len(left) < count:
            drawn[left] = drawn[rng.choice(np.setdiff1d(np.arange(count), left), len(left))]
        return drawn

    def _moved(self, points: Floats, aims: Floats) -> tuple[Floats, Bools]:
        """The points with each equality at its aim, and which of them got there and meet all else."""
        system, centre, linears = self._system, self.centre, self._posterior.linears
        equal = system.low >= system.high
        low, high = np.where(equal, aims, system.low), np.where(equal, aims, system.high)
        (bounds, faces), left = self._watched, np.arange(len(points))
        # The metric is the posterior's curvature here, which may be far from the rows' means.
        posterior = Posterior(centre.point, self._posterior.ess, linears)
        for _ in range(_STEPS):
            ends = low[left][:, bounds], high[left][:, bounds]
            steps = newton_steps(system, posterior, points[left], bounds, *ends, faces=faces)
            points[left] = np.where(centre.variances > 0, system.moved(points[left], steps), points[left])
            # What a step leaves is about its square.
            if not len(left := left[abs(steps).max(axis=1) > 1e-7]):
                break
        values = system.values(points)
        inside = (low - TOLERANCE <= values) & (values <= high + TOLERANCE)
        met: Bools = np.asarray((inside | ~np.isfinite(centre.values[: len(equal)])).all(axis=1))
        if linears:
            met &= linears.met(points)
        return points, met

    @cached_property
    def _watched(self) -> tuple[Ints, Ints]:
        """The bounds and the constraints: every equality, and the inequalities whose room the figures use up most."""
        system, centre, linears, count = self._system, self.centre, self._posterior.linears, len(self._system.bounds)
        slopes, values, equal = centre.slopes[:count], centre.values[:count], system.low >= system.high
        rooms, live = np.minimum(values - system.low, system.high - values), self._live[self._live < count]
        moves = slopes / (self._posterior.ess * np.maximum(centre.point, 1e-300))
        own = live[equal[live]]
        shifts = np.linalg.pinv(moves[own] @ slopes[own].T, hermitian=True) @ moves[own]
        shifts = (shifts - system.totals(shifts * centre.point)) * system.deviations.max(axis=0)[own, None]
        uses = np.full(count, -1.0)
        uses[live] = np.linalg.norm(slopes[live] @ shifts.T, axis=1)
        if linears:
            uses = np.append(uses, np.linalg.norm(linears.matrix @ (shifts * centre.point).T, axis=1))
            rooms = np.append(rooms, linears.bounds - linears.matrix @ centre.point)
            equal = np.append(equal, linears.equal)
        order = np.argsort(-uses / np.maximum(rooms, 1e-300), kind="stable")
        order = order[uses[order] >= 0]
        chosen = np.append(order[equal[order]], order[~equal[order]][:_WATCHED])
        return chosen[chosen < count], chosen[chosen >= count] - count


def flat_tops(system: System, problem: FitProblem, cases: Floats) -> dict[int, FlatSide]:
    """By bound, the side of each published figure whose flat prior is divided out: the first, if both have one.

    The figure takes the place of that prior, which would otherwise pull the baseline towards one half.
    """
    empty, found, sides = system.totals(abs(cases - 1)) < 0.01, {}, {}
    for k, bound in enumerate(system.bounds):
        if any(bound.deviations) and len(bound.queries) == 2:
            top, bottom = bound.queries
            ratio = bool(bound.bottom) and isinstance(bound.top.only, Product)
            rows = problem.rows_of(own) if (own := contrast(bound.queries)) else []
            # One flat row is flat in a difference too.
            both = (FlatSide(query, (*side,), ratio) for query, side in zip(bound.queries, rows, strict=False))
            if flat := [side for side in both if problem.flat[[*side.rows]].all() and (ratio or len(side.rows) > 1)]:
                sides[k] = flat
            elif ratio:
                v = top.events[0][0]
                direct = {u for u, _ in (*top.given, *top.do)} <= {*problem.layout.graph[v]}
                if direct and top.events == bottom.events and (empty & system.uses[k])[system.table_of == v].any():
                    found[k] = FlatSide(top)
    # A probability's prior goes once, and first by the ratios that have no other side to choose.
    taken = set[object]()
    for k in sorted(sides, key=lambda k: (len(sides[k][0].rows), len(sides[k]))):
        for side in sides[k]:
            if k not in found and taken.isdisjoint(cells := {(row, side.query.events) for row in side.rows}):
                found[k], taken = side, taken | cells
    return found


def determined(system: System, posterior: Posterior, centre: Centre) -> Ints:
    """The bounds of figures that cannot vary on their own, since equalities and fixed rows settle them."""
    equal = np.flatnonzero(system.low >= system.high)
    slopes, figures = centre.slopes[equal], system.deviations.max(axis=0)[equal] > 0
    if linears := posterior.linears:
        rows = linears.matrix[np.flatnonzero(linears.equal)].toarray() * centre.point
        slopes = np.vstack([slopes, rows - centre.point * system.totals(rows)])
    slopes = slopes * (centre.variances > 0)
    sizes = np.linalg.norm(slopes, axis=1, keepdims=True)
    slopes = slopes / np.where(sizes > 1e-12, sizes, np.inf)
    leverages = np.einsum("bc,cb->b", slopes, np.linalg.pinv(slopes, 1e-9))
    return np.extract(figures & (leverages[: len(equal)] < 1 - 1e-6), equal)
