"""The posterior of the tables: a Dirichlet for each row, cut down to the tables that meet the constraints."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from bnspec.core import seeds
from bnspec.core.arrays import Bools, Floats, Ints
from bnspec.core.diagnostics import Diagnostic
from bnspec.core.tables import Tables
from bnspec.parameters.layout import TAILS
from bnspec.parameters.problem import FitProblem, Prior

if TYPE_CHECKING:
    from bnspec.parameters.constraints.sampler import Chain, ChainSummary
    from bnspec.parameters.panel.chain import MixtureChain

_AIMED_ERROR = 0.003
_FOR_INTERVALS = 20
"""Intervals come from a fixed number of records, which this part of the spare work already spaces well apart."""


class Distribution(Protocol):
    """What a fit is unsure of."""

    @property
    def ess(self) -> Floats:
        """The cases that each row is worth, with its prior."""

    @property
    def lower(self) -> Tables: ...

    @property
    def upper(self) -> Tables: ...

    @property
    def variances(self) -> Tables: ...

    def cells(self, count: int, seed: int) -> Floats:
        """Draws, as (draw, cell)."""

    def draws(self, count: int, seed: int) -> list[Tables]: ...


class TruncatedDirichlet:
    """Rows in no constraint have closed forms. The others are sampled, once, when something first needs that.

    A row that a panel estimates has a mixture in place of its Dirichlet.
    """

    def __init__(self, problem: FitProblem, counts: Floats, prior: Prior, *, is_estimate: bool = True) -> None:
        """Unless its mean is the estimate, it serves only for intervals."""
        self._problem, self._layout, self._is_estimate = problem, problem.layout, is_estimate
        self.pools = {v: pool.updated(self._layout.table(counts, v)) for v, pool in problem.pools.items()}
        if self.pools:
            # Whatever needs a Dirichlet gets the one with the moments of the mixture's posterior.
            counts, prior = counts.copy(), Prior(prior.means.copy(), prior.ess.copy())
            for v, pool in self.pools.items():
                self._layout.table(counts, v)[pool.rows] = 0
                self._layout.table(prior.means, v)[pool.rows] = pool.mean
                prior.ess[self._layout.first_row[v] + pool.rows] = pool.strength
        self._counts, self._prior = counts, problem.pseudo_counts(prior)
        self._free_mean = problem.mean(counts, prior)
        self._alpha = counts + self._prior
        self._totals = self._layout.totals(self._alpha)[self._layout.row_of]
        self._varies = ~problem.known & (self._alpha > 0) & (self._alpha < self._totals)
        self._feasible = problem.feasible if problem.feasible and len(problem.feasible.stack) else None
        self._sampled: Bools = np.ones(len(self._feasible.stack) if self._feasible else 0, np.bool_)
        """The regions whose mean and intervals come from a chain."""

    @property
    def ess(self) -> Floats:
        return self._layout.totals(self._alpha)

    @cached_property
    def smooth_mean(self) -> Floats:
        """A feasible table near `mean` that needs no sampling, and so varies smoothly with the counts."""
        table = self._free_mean.copy()
        if self._feasible:
            table[self._feasible.cells] = self._smooth_slacks()[self._feasible.stack.floors]
        return table

    @cached_property
    def mean(self) -> Floats:
        if not self._feasible or not self._sampled.any():
            return self.smooth_mean
        cells, stack = self._feasible.cells, self._feasible.stack
        sampled = self._with_samples(self.smooth_mean, "mean")
        # A cell with almost no prior and no case is nearly always far below its mean, which rests on rare visits that a
        # chain may never make. The smooth mean has its size right.
        sweeps = np.array([self._summaries[b].sweeps if b in self._summaries else 0 for b in range(len(stack))])
        sunk = self._with_samples(self.smooth_mean, "lower")[cells] < 1e-6 * self.smooth_mean[cells]
        smooth = cells[(self._alpha[cells] * sweeps[stack.owners] < 20) & sunk]
        if not len(smooth):
            return sampled
        sampled[smooth] = self.smooth_mean[smooth]
        sampled[cells] = self._layout.normalised(sampled)[cells]
        return self._feasible.project(sampled, self._layout.totals(self._alpha))

    @cached_property
    def warnings(self) -> tuple[Diagnostic, ...]:
        if not self._feasible:
            return ()
        from bnspec.parameters.constraints.sampler import WARN_AT_ERROR, not_converged

        worst = {}
        for b, summary in sorted(self._summaries.items(), key=lambda item: item[1].error):
            if summary.error > WARN_AT_ERROR:
                worst[self._chains[b].name[0]] = summary.error, self._feasible.spans[b]
        return tuple(
            not_converged(name, f"sampling left cells uncertain by about {size:.2g}", span)
            for name, (size, span) in sorted(worst.items())
        )

    @cached_property
    def lower(self) -> Tables:
        return self._layout.tables(self._with_spread(self._quantile(TAILS[0]), "lower"))

    @cached_property
    def upper(self) -> Tables:
        return self._layout.tables(self._with_spread(self._quantile(TAILS[1]), "upper"))

    @cached_property
    def variances(self) -> Tables:
        variances = self._varies * self._free_mean * (1 - self._free_mean) / (self._totals + 1)
        for v, pool in self.pools.items():
            self._layout.table(variances, v)[pool.rows] = pool.variance
        return self._layout.tables(self._with_spread(variances, "variance"))

    @property
    def dirichlets(self) -> tuple[Floats, Floats]:
        """The counts and the prior's pseudo-counts, by cell."""
        return self._counts, self._prior

    @property
    def regressed(self) -> Collection[int]:
        """The tables whose rows err together, which their Dirichlets do not show."""
        return [v for v, pool in self.pools.items() if len(pool.rows) > 1]

    def draws(self, count: int, seed: int) -> list[Tables]:
        return list(map(self._layout.tables, self.cells(count, seed)))

    def cells(self, count: int, seed: int) -> Floats:
        """Draws, as (draw, cell)."""

        def free(v: int) -> Floats:
            return self._free_draws(v, np.arange(self._layout.shapes[v][0]), count, seed).reshape(count, -1)

        drawn = np.hstack(self._problem.executor.threads(free, range(len(self._layout.shapes))))
        if self._feasible:
            drawn[:, self._feasible.cells] = self._constrained(drawn[:, self._feasible.cells], seed)
        return drawn

    def _parameters(self, v: int, rows: Ints, count: int, rng: np.random.Generator) -> Floats:
        """Of the Dirichlets of some rows of a table, as (draw, row, state)."""
        return np.tile(self._layout.table(self._alpha, v)[rows], (count, 1, 1))

    def _free_draws(self, v: int, rows: Ints, count: int, seed: int) -> Floats:
        """Draws of those rows, were there no constraints."""
        layout, rng = self._layout, seeds.generator(seed, "tables", self._layout.variables[v].name)
        alpha = self._parameters(v, rows, count, rng)
        # Gamma(a) is Gamma(a + 1) times U^(1/a). In logarithms, a tiny `a` cannot make a whole row zero.
        logs = np.log(rng.standard_gamma(alpha + 1)) - rng.standard_exponential(alpha.shape) / np.maximum(alpha, 1e-280)
        known, means = (layout.table(cells, v)[rows] for cells in (self._problem.known, self._free_mean))
        drawn = np.where(known, means, softmax(logs))
        if pool := self.pools.get(v):
            _, own, places = np.intersect1d(rows, pool.rows, return_indices=True)
            drawn[:, own] = pool.draws(places, count, rng)
        return drawn

    def _constrained(self, free: Floats, seed: int) -> Floats:
        """Draws of the regions' cells, in place of as many `free` ones."""
        assert self._feasible
        stack, tied = self._feasible.stack, self.regressed
        drawn = self._problem.executor.threads(lambda chain: chain.draws(len(free), seed), self._chains)
        for b, region in enumerate(stack.regions):
            if region.child in tied:
                drawn[b] = in_the_order_of(free[:, stack.cells(b)], drawn[b])
        return np.hstack(drawn)

    def _quantile(self, level: float) -> Floats:
        from scipy.special import betaincinv

        alpha, table = self._alpha[self._varies], self._free_mean.copy()
        table[self._varies] = betaincinv(alpha, self._totals[self._varies] - alpha, level)
        for v, pool in self.pools.items():
            self._layout.table(table, v)[pool.rows] = pool.quantile(level)
        return table

    def _with_samples(self, table: Floats, field: str) -> Floats:
        assert self._feasible
        table = table.copy()
        for b, summary in self._summaries.items():
            own = self._feasible.stack.cells(b)
            moving = self._feasible.moving[own]
            table[self._feasible.cells[own][moving]] = getattr(summary, field)[moving]
        return table

    def _with_spread(self, table: Floats, field: str) -> Floats:
        """`table` with the regions' own values of a `ChainSummary`'s field."""
        if not self._feasible:
            return table
        table[self._feasible.cells] = 0 if field == "variance" else self.smooth_mean[self._feasible.cells]
        return self._with_samples(table, field)

    def _smooth_slacks(self) -> Floats:
        return self._near_mean[0]

    @cached_property
    def _near_mean(self) -> tuple[Floats, Floats]:
        return self._centre(1.0)

    def _centre(self, gaps: Floats | float) -> tuple[Floats, Floats]:
        from bnspec.parameters.constraints.feasible_set import near_mean

        assert self._feasible
        cells = self._feasible.cells
        return near_mean(self._feasible, self._counts[cells], self._prior[cells], gaps)

    @cached_property
    def _chains(self) -> list[Chain | MixtureChain]:
        from bnspec.parameters.constraints.sampler import chains

        assert self._feasible
        cells, stack = self._feasible.cells, self._feasible.stack
        plain = chains(self._feasible, self._counts[cells], self._prior[cells], *self._near_mean)
        found: list[Chain | MixtureChain] = list(plain)
        for v, pool in self.pools.items():
            if blocks := [b for b, region in enumerate(stack.regions) if region.child == v]:
                from bnspec.parameters.panel.chain import with_mixture

                own = [plain[b] for b in blocks], [stack.regions[b] for b in blocks]
                mixed = with_mixture(*own, self._layout.table(self._alpha, v), pool, self._problem.seed)
                for b, chain in zip(blocks, mixed, strict=True):
                    found[b] = chain
        return found

    @cached_property
    def _summaries(self) -> dict[int, ChainSummary]:
        from bnspec.parameters.constraints.sampler import SPARE_WORK

        blocks = np.flatnonzero(self._sampled).tolist()
        chains = [self._chains[b] for b in blocks]

        spare = SPARE_WORK // max(len(self._sampled), 1 if self._is_estimate else _FOR_INTERVALS)

        def summary(chain: Chain | MixtureChain) -> ChainSummary:
            return chain.sample(self._problem.seed, _AIMED_ERROR, spare)

        return dict(zip(blocks, self._problem.executor.threads(summary, chains, "Sampling tables"), strict=True))


def in_the_order_of(free: Floats, drawn: Floats) -> Floats:
    """A chain knows nothing of other rows. Sorted as the free draws are, it errs with them (Iman and Conover)."""
    centred = free - free.mean(axis=0)
    axis = centred.T @ centred[:, centred.var(axis=0).argmax()]
    ranks = np.argsort(np.argsort(free @ axis, kind="stable"))
    ordered: Floats = drawn[np.argsort(drawn @ axis, kind="stable")[ranks]]
    return ordered


def softmax(logits: Floats) -> Floats:
    """Along the last axis. scipy's would cost a small run a tenth of its time to import."""
    # numpy reduces a short last axis many times more slowly than a first one.
    powers = np.moveaxis(logits, -1, 0).copy()
    powers -= powers.max(axis=0)
    np.exp(powers, out=powers)
    powers /= powers.sum(axis=0)
    return np.ascontiguousarray(np.moveaxis(powers, 0, -1))
