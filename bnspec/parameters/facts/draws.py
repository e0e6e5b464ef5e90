"""Draws of the tables that meet the facts, and the cells' intervals."""

from functools import cached_property

import numpy as np
from scipy.special import expit, log_ndtr, ndtri_exp

from bnspec.core import seeds
from bnspec.core.arrays import Bools, Floats, Ints
from bnspec.core.blas import one_blas_thread
from bnspec.core.executor import checkpoint
from bnspec.core.tables import Tables
from bnspec.parameters.dirichlet import Distribution
from bnspec.parameters.facts.centre import TOLERANCE, Centre, Posterior
from bnspec.parameters.facts.newton import newton_steps
from bnspec.parameters.facts.sampler import Sampler
from bnspec.parameters.facts.system import System
from bnspec.parameters.problem import FitProblem
from bnspec.parameters.sampled import Revised
from bnspec.parameters.target.tuning import TunedPosterior

_INTERVAL_DRAWS, _INTERVAL_CELLS = 400, 20_000_000
_INTERVAL_WORK = 200_000
"""For one set of tables. The cells' intervals take the facts that would cost more than this as linear.

Those rest on many tables, and hold no one cell tightly.
"""
_AMPLE = 3
"""Standard deviations of room, with which a fact rules out few draws."""
_OWN_SLOPES = 100_000
"""Up to so many equalities times cells, each draw goes by its own slopes, since the centre's mislead a far one."""
_ROUNDS, _AIMING, _PATIENCE, _SHRINKING = 60, 3, 8, 0.25


class GivenFacts(Revised):
    """The sampler's draws where it has any, and else the rough ones from which it starts.

    For those, draws from before the facts are moved to the centre, and then updated by each fact as by an observation.
    That is a serial ensemble Kalman filter whose observations are ranges. It is linear, so Newton steps follow.
    """

    def __init__(
        self,
        problem: FitProblem,
        before: Distribution,
        system: System,
        posterior: Posterior,
        centre: Centre,
        stated: Floats,
    ) -> None:
        """`stated` has the bounds' deviations as they were before any cases."""
        super().__init__(problem.layout, before)
        self._problem, self._system, self._posterior, self.centre = problem, system, posterior, centre
        self._stated = stated
        self._moves = centre.slopes * centre.variances
        self._gram = self._moves @ centre.slopes.T

    def cells(self, count: int, seed: int) -> Floats:
        if self.sampled is None:
            return self._drawn(count, seed)
        drawn = self._before.cells(count, seed)
        chosen = seeds.generator(seed, "facts").permutation(len(self.sampled))
        drawn[:, self._system.cells] = self.sampled[np.resize(chosen, count)]
        return drawn

    def held(self, cells: Floats, estimate: Floats) -> Floats:
        """A quick stand-in for a draw: one that ignores the facts, updated by each range as by a normal observation."""
        own, cells = self._system.cells, cells.copy()
        changes = self.centre.slopes @ ((cells[own] - estimate[own]) / np.maximum(self.centre.point, 1e-300))
        # By adding, which undoes the change exactly: a chain would pile up what a step in logits leaves.
        moved = cells[own] - self._precisions @ changes @ self._moves * self.centre.point
        moved -= self.centre.point * (self._system.totals(moved) - 1)
        cells[own] = self._system.moved(np.maximum(moved, cells[own] / 10), np.zeros(()))
        return cells

    @cached_property
    def _precisions(self) -> Floats:
        widths, found = self.centre.high - self.centre.low, np.zeros(self._gram.shape)
        closed = self._live[np.isfinite(widths[self._live])]
        own, variances = np.ix_(closed, closed), widths**2 / 12
        variances[: len(self._system.bounds)] += self._stated.mean(axis=0) ** 2
        found[own] = np.linalg.pinv(self._gram[own] + np.diag(variances[closed]), 1e-12, hermitian=True)
        return found

    @cached_property
    def sampled(self) -> Floats | None:
        """Points from the exact posterior, if it is needed and affordable."""
        # A target's regression ties whole tables together, and the sampler moves one at a time.
        if isinstance(self._before, TunedPosterior):
            return None
        sampler = Sampler(self._problem, self._before, self._system, self._posterior, self.centre)
        with one_blas_thread(), np.errstate(all="ignore"):
            return sampler.sample(lambda count: self._drawn(count, self._problem.seed)[:, self._system.cells])

    @cached_property
    def _sample(self) -> Floats:
        if self.sampled is not None:
            return self.sampled
        count = int(np.clip(_INTERVAL_CELLS // len(self._layout.row_of), 20, _INTERVAL_DRAWS))
        return self._drawn(count, self._problem.seed, _INTERVAL_WORK)[:, self._system.cells]

    def _with_cells(self, tables: Tables, own: Floats) -> Tables:
        cells, moving = self._layout.join(tables), self.centre.variances > 0
        cells[self._system.cells[moving]] = own[moving]
        return self._layout.tables(cells)

    @one_blas_thread()
    @np.errstate(all="ignore")
    def _drawn(self, count: int, seed: int, work: float = np.inf) -> Floats:
        """They meet the cheapest facts exactly, as many as one draw's `work` allows."""
        system, centre, mean = self._system, self.centre, self._posterior.mean
        drawn, order = self._before.cells(count, seed), np.argsort(system.works, kind="stable")
        checked = np.sort(order[(system.works[order].cumsum() <= work) | (system.work <= work)])
        rooms = np.minimum(centre.values - centre.low, centre.high - centre.values) / np.sqrt(self._gram.diagonal())
        if (rooms[: len(order)] > _AMPLE).all():
            values = self._values(drawn[:, system.cells], checked)
            met = ((system.low <= values) & (values <= system.high)).all(axis=1)
            if met.mean() > 0.9:
                drawn[~met] = drawn[met][: np.count_nonzero(~met)]
                return drawn
        # A cell that fell keeps its relative spread. One that rose gains the gamma variate of the cases that it gained.
        ess, rng = np.minimum(self._posterior.ess, 1e15), seeds.generator(seed, "facts")
        gained = rng.standard_gamma(ess * np.maximum(centre.point - mean, 0), (count, len(mean))) / ess
        points = drawn[:, system.cells] * np.minimum(centre.point / np.maximum(mean, 1e-300), 1) + gained
        points = system.moved(np.maximum(points, 1e-30 * centre.point), np.zeros(()))
        values = centre.values + (points / np.maximum(centre.point, 1e-300) - 1) @ centre.slopes.T
        found = self._linear(self._values(points, checked))[:, checked]
        values[:, checked] = np.where(np.isfinite(found), found, values[:, checked])
        aims, pushes, gains = self._filtered(values, rng)
        drawn[:, system.cells] = self._corrected(self._pushed(points, pushes), aims, gains, checked)
        return drawn

    def _values(self, points: Floats, checked: Ints) -> Floats:
        """Of the bounds. Those that are not `checked` have the centre's."""
        if len(checked) == (count := len(self._system.bounds)):
            return self._system.values(points)
        values = np.tile(self.centre.values[:count], (len(points), 1))
        values[:, checked] = self._system.of_columns(np.ascontiguousarray(points.T), checked).T
        return values

    def _pushed(self, points: Floats, pushes: Floats) -> Floats:
        """In logits, so that a draw whose row is nearly certain stays so."""
        return self._system.moved(points, np.clip(pushes @ self._moves, -2, 2))

    def _linear(self, values: Floats) -> Floats:
        own, values = self._system.logits, values.copy()
        values[..., own] = _on_tangent(values[..., own], self.centre.values[own])
        return values

    def _filtered(self, values: Floats, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """The values after every update, and the multipliers that bring them about.

        Last comes, for each value, the multipliers that change it while the others give way as far as they are free.
        """
        centre, count = self.centre, len(values)
        values, pushes, gains = values.copy(), np.zeros(values.shape), np.eye(len(self._gram))
        widths = (centre.high - centre.low) ** 2 / self._gram.diagonal()
        for j in self._live[np.argsort(widths[self._live])].tolist():
            checkpoint()
            covariances = gains[j] @ self._gram
            if (variance := covariances[j]) <= 1e-9 * self._gram[j, j]:
                continue
            levels = (np.argsort(np.argsort(values[:, j], kind="stable")) + rng.uniform(0.01, 0.99, count)) / count
            free = centre.values[j] - variance * centre.forces[j]
            aims = _truncated(levels, free, np.sqrt(variance), centre.low[j], centre.high[j])
            aims = _on_tangent(aims, centre.values[j]) if j in self._system.logits else aims
            if j >= len(self._system.bounds):  # the draws met the constraints to begin with
                aims = np.clip(values[:, j], centre.low[j], centre.high[j])
            shifts = (aims - values[:, j]) / variance
            values += np.outer(shifts, covariances)
            pushes += np.outer(shifts, gains[j])
            gains -= np.outer(covariances, gains[j]) * max(1 - aims.var() / variance, 0) / variance
        # A later update may have pushed an earlier value out. It is reflected back in.
        low, high = self._linear(centre.low), self._linear(centre.high)
        inside = np.where(values < low, np.minimum(2 * low - values, centre.values), values)
        return (
            np.where(values > high, np.maximum(2 * high - values, centre.values), inside),
            pushes,
            gains,
        )

    @cached_property
    def _live(self) -> Ints:
        return np.flatnonzero((self._gram.diagonal() > 1e-20) & np.isfinite(self.centre.values))

    def _corrected(self, points: Floats, aims: Floats, gains: Floats, checked: Ints) -> Floats:
        """Newton steps. Where they fail, the rows on which a broken fact rests most are drawn towards the centre.

        Draws that still fail give their places to others or, if most do, go to the centre with all their rows.
        """
        system, centre, count = self._system, self.centre, len(self._system.bounds)
        live, covariances = np.intersect1d(self._live, checked), gains @ self._gram
        equal = live[(centre.low >= centre.high)[live]]
        ranges = live[((centre.low < centre.high) & (covariances.diagonal() > 1e-9 * self._gram.diagonal()))[live]]
        inverse = np.linalg.pinv(self._gram[equal][:, equal], 1e-12, hermitian=True)
        parts = system.totals((self._moves * centre.slopes)[:count])
        rests_on = (parts >= 0.1 * parts.max(axis=1, keepdims=True)).astype(np.float64)
        low, high, steps = self._linear(centre.low), self._linear(centre.high), _Secant(len(points), len(equal))
        left: Ints = np.arange(len(points))
        done = np.tile(centre.point, (len(points), 1))
        for number in range(_ROUNDS):
            checkpoint()
            points, values = self._constrained(points), aims.copy()
            values[:, :count] = self._values(points, checked)
            # The centre meets every fact, but one that holds by a fixed 0 has no logarithm there.
            excess = np.nan_to_num(np.maximum(centre.low - values, values - centre.high), nan=1)
            excess = np.where(np.isfinite(centre.values), excess, 0)[:, :count]
            # At first every draw goes for its aims, so that it does not stop wherever it came inside.
            aiming = number < _AIMING
            outside: Bools = (excess.max(axis=1, initial=0) > TOLERANCE) | aiming
            done[left[~outside]] = points[~outside]
            left = left[outside]
            points, aims, values, excess = (each[outside] for each in (points, aims, values, excess))
            if not len(left):
                break
            if number >= 4 * _PATIENCE and len(left) < len(done) / 2:
                done[left] = np.delete(done, left, axis=0)[: len(left)]
                break
            values, pushes = self._linear(values), np.zeros(values.shape)
            values = np.where(np.isfinite(values), values, aims)
            if 0 < len(equal) * len(system.cells) <= _OWN_SLOPES:
                logits = newton_steps(system, self._posterior, points, equal, aims[:, equal])
                points, values = system.moved(points, logits), values + logits @ centre.slopes.T
            else:
                pushes[:, equal] = steps.next(outside, aims[:, equal] - values[:, equal]) @ inverse
                values += pushes[:, equal] @ self._gram[equal]
            for j in ranges:
                if len(out := np.flatnonzero((values[:, j] < low[j]) | (values[:, j] > high[j]) | aiming)):
                    shifts = (aims[out, j] - values[out, j])[:, None] / covariances[j, j]
                    values[out] += shifts * covariances[j]
                    pushes[out] += shifts * gains[j]
            points = self._pushed(points, pushes)
            if number >= _PATIENCE:
                far = excess > np.where(system.low < system.high, TOLERANCE, 1e-2)
                chosen = far @ rests_on > 0 if number < 4 * _PATIENCE else far.any(axis=1, keepdims=True)
                points += _SHRINKING * chosen * (centre.point - points)
                aims[:, :count] += _SHRINKING * far * (centre.values[:count] - aims[:, :count])
        return done

    def _constrained(self, points: Floats) -> Floats:
        feasible, cells = self._problem.feasible, self._system.cells
        if not (feasible and self._posterior.linears):
            return points
        from bnspec.parameters.constraints.projection import project

        own = np.isin(feasible.cells, cells)
        places, regions = np.searchsorted(cells, feasible.cells[own]), np.bincount(feasible.stack.owners, own) > 0
        inside, variances = feasible.middle.copy(), np.ones(len(own))
        inside[own] = 0.999 * self.centre.point[places] + 0.001 * inside[own]
        variances[own] = inside[own] / np.minimum(self._posterior.ess[places], 1e15)
        stacked = np.tile(inside, (len(points), 1))
        stacked[:, own] = points[:, places]
        points = points.copy()
        points[:, places] = project(feasible, regions, stacked, variances, inside)[:, own]
        return np.maximum(points, 1e-30 * self.centre.point)


class _Secant:
    """Broyden's method for many systems at once, each with the identity as its first Jacobian."""

    def __init__(self, count: int, size: int) -> None:
        self._inverses = np.tile(np.eye(size, dtype=np.float32), (count, 1, 1))
        self._step: Floats = np.zeros((count, size))
        self._residuals: Floats = np.zeros((count, size))

    def next(self, kept: Bools, residuals: Floats) -> Floats:
        """`kept` says which systems go on."""
        inverses, step = self._inverses[kept], self._step[kept]
        foreseen = np.einsum("nij,nj->ni", inverses, self._residuals[kept] - residuals)
        agreement, size = (step * foreseen).sum(axis=1), (step**2).sum(axis=1)
        scale = np.where(agreement > 0.1 * size, 1 / agreement, 0)
        inverses += np.einsum("ni,nj,n->nij", step - foreseen, np.einsum("ni,nij->nj", step, inverses), scale)
        step = np.einsum("nij,nj->ni", inverses, residuals)
        self._inverses, self._residuals = inverses, residuals
        self._step = step / np.maximum(abs(step).max(axis=1, initial=0, keepdims=True), 1)
        return np.asarray(self._step)


def _on_tangent(logits: Floats, centre: Floats) -> Floats:
    """Logits on the scale of their probabilities, with the same value and slope at `centre`."""
    rare = np.where(centre < 0, 1, -1)
    scaled: Floats = centre + rare * (expit(rare * logits) / expit(rare * centre) - 1) / expit(abs(centre))
    return scaled


def _truncated(levels: Floats, mean: float, deviation: float, low: float, high: float) -> Floats:
    """Quantiles of a normal distribution cut down to a range, however far out that is."""
    if low >= high:
        return np.full(len(levels), low)
    if low > mean:
        return -_truncated(1 - levels, -mean, deviation, -high, -low)
    below, above = log_ndtr((np.array([low, high]) - mean) / deviation)
    logs = np.logaddexp(below + np.log1p(-levels), above + np.log(levels))
    quantiles: Floats = np.clip(mean + deviation * ndtri_exp(logs), low, high)
    return quantiles
