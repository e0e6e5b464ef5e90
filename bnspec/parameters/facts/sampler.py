"""Samples the posterior of the tables, cut down to those that meet the facts, where that is affordable.

Draws from before the facts are kept if they meet them. Where too few do, many Metropolis chains run side by side. Both
take an equality as a narrow range, as approximate Bayesian computation does, and Newton steps then close the gap.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import betaln

from bnspec.core import seeds
from bnspec.core.arrays import Bools, Floats, Ints
from bnspec.core.executor import checkpoint
from bnspec.parameters.constraints.feasible_set import tied_sums
from bnspec.parameters.dirichlet import Distribution, TruncatedDirichlet
from bnspec.parameters.facts.centre import TOLERANCE, Centre, Posterior
from bnspec.parameters.facts.newton import newton_steps
from bnspec.parameters.facts.system import System
from bnspec.parameters.panel.mixture import Mixture
from bnspec.parameters.problem import FitProblem

WALKERS = 512
_PLAIN_DRAWS, _PLAIN_CELLS = 8192, 8_000_000
_STARTS = 50
"""So many exact draws are a better start than rough ones."""
_PHASES = 16
"""Of a chain. The ends of the later half are the sample."""
_SWEEPS = 2
"""In a phase, at first. They are tripled until the walkers forget where they were."""
_FORGOTTEN = 0.25
"""As a correlation over half of the phases."""
_WORK = 3_000_000
"""What the chains may cost, in about microseconds."""
_NARROW = 0.1
"""Half of the least width of a range, in standard deviations."""
_MANY_CASES = 30
"""With so many in every cell the posterior is as good as normal."""
_REDRAWS, _RENEWED = 10, 0.1
"""A table needs no other moves if so many redraws a sweep renew this share of the walkers."""
_NEWTON_STEPS = 12


@dataclass(frozen=True, eq=False)
class _Block:
    """Cells that move together, and what must be checked when they do."""

    cells: Ints
    sums: sparse.csr_array
    """Adds up each cell's row."""
    bounds: Ints
    faces: sparse.csr_array
    """The inequalities on them."""
    limits: Floats


class Sampler:
    """Inside it, points are columns."""

    def __init__(
        self, problem: FitProblem, before: Distribution, system: System, posterior: Posterior, centre: Centre
    ) -> None:
        self._problem, self._before, self._system, self._posterior = problem, before, system, posterior
        self._centre, self._rng = centre, seeds.generator(problem.seed, "facts", "chains")
        count = len(system.bounds)
        judged, spreads = np.isfinite(centre.values[:count]), np.sqrt(centre.slopes[:count] ** 2 @ centre.variances)
        self._ends = np.where(judged, system.low, -np.inf), np.where(judged, system.high, np.inf)
        self._margins = np.maximum(_NARROW * np.minimum(spreads, 1) - (self._ends[1] - self._ends[0]) / 2, 0)
        self._own = before if isinstance(before, TruncatedDirichlet) else None
        # Of any other distribution, only the draws and the rows' means and sizes are known.
        self._regressed = list(self._own.regressed if self._own else system.tables)
        self._moving = ~problem.known[system.cells] & (centre.point > 0)

    def sample(self, rough: Callable[[int], Floats]) -> Floats | None:
        """As (draw, cell), with each chain's draws `WALKERS` apart. None where `rough` draws must do, or will."""
        system, posterior = self._system, self._posterior
        cases = posterior.ess * np.minimum(posterior.mean, self._centre.point)
        count = min(_PLAIN_DRAWS, _PLAIN_CELLS // len(self._problem.known))
        used = self._moving & system.uses.any(axis=0)
        if (cases[used] >= _MANY_CASES).all() or count < WALKERS or _cost(system, count) > _WORK / 10:
            return None
        plain = np.ascontiguousarray(self._before.cells(count, self._problem.seed)[:, system.cells].T)
        plain[self._moving] = np.maximum(plain[self._moving], 1e-100)
        kept = plain[:, self._meets(plain, np.arange(len(system.bounds)))]
        if kept.shape[1] == count:
            return None
        if kept.shape[1] < _PLAIN_DRAWS // 3:
            if (spare := self._affordable_sweeps()) < _SWEEPS:
                return None
            starts = kept if kept.shape[1] >= _STARTS else np.hstack([kept, rough(WALKERS).T])
            walkers = starts.take(np.arange(WALKERS), axis=1, mode="wrap")
            walkers[self._moving] = np.maximum(walkers[self._moving], 1e-100)
            sweeps = _SWEEPS
            while sweeps <= spare:
                phases = [*self._walk(walkers, plain, sweeps)][_PHASES // 2 - 1 :]
                kept, spare, sweeps = np.hstack(phases[1:]), spare - sweeps, 3 * sweeps
                if _correlation(phases[0], phases[-1]) < _FORGOTTEN:
                    break
        if not self._margins.any():
            return kept.T
        points, met = self._narrowed(kept)
        if met.mean() < 0.5:
            return None
        # A draw that failed gives its place to another, so that the chains stay in step.
        points[~met] = points[self._rng.choice(np.flatnonzero(met), np.count_nonzero(~met))]
        return points

    def _affordable_sweeps(self) -> float:
        if self._system.uses.size > _WORK / 300:
            return 0
        blocks = map(self._block, (*self._groups, *self._shifted(self._moving)))
        cost = _PHASES * sum(_cost(self._system, WALKERS, own.bounds) + 60 + 8 * len(own.cells) for own in blocks)
        return _WORK / cost

    def _walk(self, walkers: Floats, plain: Floats, sweeps: int) -> Iterator[Floats]:
        """The walkers after each phase. A draw from before the facts is accepted whenever it meets them."""
        rng, free, groups = self._rng, self._moving.copy(), list(map(self._block, self._groups))

        def redraw(block: _Block) -> float:
            chosen = rng.integers(plain.shape[1], size=WALKERS)
            return self._try(walkers, block, plain[block.cells].take(chosen, axis=1), np.ones(WALKERS, np.bool_))

        # A shift goes by the rows' own Dirichlets, so a table whose rows err together is better off without.
        for block in groups[:]:
            if self._system.table_of[block.cells[0]] in self._regressed:
                renewed = sum(redraw(block) for _ in range(_REDRAWS))
                if renewed > _RENEWED and not any(k in self._posterior.tops for k in block.bounds.tolist()):
                    free[block.cells] = False
                    groups += [block] * int(_REDRAWS / max(2 * renewed, 1))
        shifted = list(map(self._block, self._shifted(free)))
        for _ in range(_PHASES):
            # Differences among fixed points keep the moves symmetric, and keep rounding errors from growing.
            others = walkers.copy()
            for _ in range(sweeps):
                checkpoint()
                for block in groups:
                    redraw(block)
                for block in shifted:
                    self._shift(walkers, block, others)
            yield walkers.copy()

    def _shift(self, walkers: Floats, block: _Block, others: Floats) -> None:
        """Differential evolution (ter Braak): by a share of the difference between two other walkers.

        In cells it keeps every equality among them. In logits it crosses orders of magnitude.
        """
        rng, old, (a, b) = self._rng, walkers[block.cells], self._rng.integers(WALKERS, size=(2, WALKERS))
        shares = 1.5 * 20 ** -rng.random(WALKERS) / np.sqrt(max(len(old) / 4, 1))
        if self._tied[block.cells].any() or rng.random() < 0.5:
            own, jacobian = others[block.cells], 0
            new = old + shares * (own.take(a, axis=1) - own.take(b, axis=1))
        else:
            own, jacobian = np.log(others[block.cells]), 1
            new = old * np.exp(shares * (own.take(a, axis=1) - own.take(b, axis=1)))
        new /= block.sums @ new
        odds = np.einsum("c,cw->w", self._powers[block.cells] + jacobian, np.log(new / old))
        for cells, pool, place in self._pooled:
            if len(places := np.flatnonzero(block.cells == cells[0])):
                row = slice(places[0], places[0] + len(cells))
                odds += _log_density(pool, place, new[row]) - _log_density(pool, place, old[row])
        self._try(walkers, block, new, (odds > np.log(rng.random(WALKERS))) & (new > 1e-101).all(axis=0))

    def _try(self, walkers: Floats, block: _Block, new: Floats, accepted: Bools) -> float:
        """Moves those of the `accepted` that then meet the constraints and the facts, and gives their share."""
        old, walkers[block.cells] = walkers[block.cells], new
        if len(block.limits):
            accepted &= (block.faces @ walkers <= block.limits).all(axis=0)
        accepted &= self._meets(walkers, block.bounds)
        if tops := [self._posterior.tops[k] for k in block.bounds.tolist() if k in self._posterior.tops]:
            after, walkers[block.cells] = self._system.flat_density(walkers, tops), old
            accepted &= self._rng.random(WALKERS) * after < self._system.flat_density(walkers, tops)
        walkers[block.cells] = np.where(accepted, new, old)
        return np.count_nonzero(accepted) / WALKERS

    def _meets(self, points: Floats, bounds: Ints, widened: float = 1) -> Bools:
        values, margins = self._system.of_columns(points, bounds), widened * self._margins[bounds, None] + TOLERANCE
        low, high = (end[bounds, None] for end in self._ends)
        # A fact that holds by a fixed 0 has no logarithm, and no ends.
        endless = (low == -np.inf) & (high == np.inf)
        meets: Bools = (((low - margins <= values) & (values <= high + margins)) | endless).all(axis=0)
        return meets

    def _narrowed(self, points: Floats) -> tuple[Floats, Bools]:
        """Each point as a row, moved from its place in the widened ranges to that in the true ones, and its success."""
        system, linears, narrow = self._system, self._posterior.linears, np.flatnonzero(self._margins)
        low, high, margins = (each[narrow, None] for each in (*self._ends, self._margins))
        aims = low + (system.of_columns(points, narrow) - low + margins) * (high - low) / (high - low + 2 * margins)
        points = points.T
        for _ in range(_NEWTON_STEPS):
            steps = newton_steps(system, self._posterior, points, narrow, aims.T)
            points = system.moved(points, steps)
            # What a step leaves is about its square.
            if np.quantile(abs(steps).max(axis=1), 0.98) < 1e-7:
                break
        points = np.where(self._moving, points, self._centre.point)
        met = self._meets(points.T, np.arange(len(system.bounds)), 0)
        if linears:
            met &= linears.met(points)
        return points, met

    @cached_property
    def _groups(self) -> list[Ints]:
        """Those that are independent before the facts."""
        regressed = np.isin(self._system.table_of, self._regressed)
        labels = np.where(regressed, -1 - self._system.table_of, self._in_regions(np.ones(len(regressed), np.bool_)))
        return _parts(labels, self._moving)

    def _shifted(self, free: Bools) -> list[Ints]:
        """Each row, then all those of each bound, then those of the bounds that share any with it."""
        labels = self._in_regions(self._tied)
        uses = np.array([np.isin(labels, labels[own & free]) & free for own in self._system.uses])
        together = np.unique(np.vstack([uses, uses @ uses.T @ uses]), axis=0)
        return _parts(labels, free) + [np.flatnonzero(own) for own in together if own.any()] * 2

    def _in_regions(self, joined: Bools) -> Ints:
        """Labels for the cells: their rows, but one for each region of those that are `joined`."""
        labels = np.full(len(self._problem.known), -1)
        if feasible := self._problem.feasible:
            labels[feasible.cells] = feasible.stack.owners
        own = labels[self._system.cells]
        return np.where(joined & (own >= 0), len(self._system.rows) + own, self._system.row_of)

    @cached_property
    def _tied(self) -> Bools:
        """The cells of the regions that have an equality."""
        tied = np.zeros(len(self._problem.known), np.bool_)
        if feasible := self._problem.feasible:
            stack = feasible.stack
            tied[feasible.cells] = np.array([bool(region.equalities) for region in stack.regions], bool)[stack.owners]
        return tied[self._system.cells]

    def _block(self, cells: Ints) -> _Block:
        rows, faces, limits = self._system.row_of[cells], sparse.csr_array((0, 1)), np.zeros(0)
        if linears := self._posterior.linears:
            own = np.flatnonzero((abs(linears.matrix[:, cells]).sum(axis=1) > 0) & ~linears.equal)
            faces, limits = linears.matrix[own], linears.bounds[own] + 1e-14
        bounds = np.flatnonzero(self._system.uses[:, cells].any(axis=1))
        return _Block(cells, sparse.csr_array(1.0 * (rows == rows[:, None])), bounds, faces, limits[:, None])

    @cached_property
    def _powers(self) -> Floats:
        """Of each cell in its row's Dirichlet density. Tied cells are one unknown, and share one prior."""
        if not self._own:
            return np.where(self._moving, self._posterior.ess * self._posterior.mean - 1, 0)
        counts, prior = self._own.dirichlets
        powers = prior - 1
        if feasible := self._problem.feasible:
            for sums, _ in tied_sums(feasible):
                powers[feasible.cells[np.concatenate(sums)]] /= len(sums)
        powers = (powers + counts)[self._system.cells]
        for cells, _, _ in self._pooled:
            powers[cells] = 0
        return powers

    @cached_property
    def _pooled(self) -> list[tuple[Ints, Mixture, int]]:
        """The cells of each row that a panel estimates, its table's mixture, and its place there."""
        return [
            (np.flatnonzero(self._system.table_of == v).reshape(self._problem.layout.shapes[v])[row], pool, place)
            for v, pool in (self._own.pools if self._own else {}).items()
            if v in self._system.tables
            for place, row in enumerate(pool.rows)
        ]


def _cost(system: System, points: int, bounds: Ints | slice = slice(None)) -> float:
    """Of one evaluation, in about microseconds."""
    return float((20 + system.works[bounds] * points / 500).sum())


def _correlation(first: Floats, last: Floats) -> float:
    """The largest over the cells that vary."""
    first, last = (own - own.mean(axis=1, keepdims=True) for own in (first, last))
    return float(((first * last).mean(axis=1) / (first.std(axis=1) * last.std(axis=1) + 1e-24)).max())


def _parts(labels: Ints, chosen: Bools) -> list[Ints]:
    return [np.flatnonzero(chosen & (labels == label)) for label in np.unique(labels[chosen])]


def _log_density(pool: Mixture, place: int, rows: Floats) -> Floats:
    """Of a mixture of generalised Dirichlets, in which each state takes a beta's share of what the earlier left."""
    cells, a, b = rows[pool.order[place]], pool.a[place, ..., None], pool.b[place, ..., None]
    left = np.log(cells[:, ::-1].cumsum(axis=1)[:, ::-1])
    logs = (a - 1) * np.log(cells[:, :-1]) + (b - 1) * left[:, 1:] - (a + b - 1) * left[:, :-1] - betaln(a, b)
    density: Floats = np.logaddexp.reduce(pool.log_weights[place, :, None] + logs.sum(axis=1))
    return density
