"""The default fit for a whole network: a regression for each table that has cases, and the posterior that it gives."""

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.executor import SERIAL
from bnspec.parameters.dirichlet import TruncatedDirichlet, in_the_order_of
from bnspec.parameters.layout import TAILS
from bnspec.parameters.prior.regression import FittedRegression, Regression
from bnspec.parameters.problem import FitProblem, Prior

_GAP = 0.02
"""Independent rows that are put in order spread out like order statistics, but real tables are full of near ties."""
_INTERVAL_CELLS = 20_000_000
_KEPT_CELLS = 10_000_000  # of all fitted regressions together
_THREADED_CELLS = 1_000


class HierarchicalPrior:
    def __init__(self, problem: FitProblem) -> None:
        self.problem, layout, feasible = problem, problem.layout, problem.feasible
        rising: list[dict[int, bool]] = [{} for _ in layout.graph]
        for influence in (constraint.influence for constraint in feasible.constraints) if feasible else ():
            if influence and not influence.when:
                rising[influence.effect][influence.cause] = influence.rising
        written = np.logical_and.reduceat(problem.given, layout.first_row[:-1])
        self.regressions = {
            v: Regression(layout.variables, layout.graph, v, rising[v])
            for v, variable in enumerate(layout.variables)
            if variable.size > 1 and not written[v]
        }
        self._imaginary = np.zeros(len(layout.row_of))
        if feasible and len(feasible.stack):
            from bnspec.parameters.prior.from_constraints import imaginary_cases

            self._imaginary = imaginary_cases(feasible)

    def posterior(self, counts: Floats) -> "HierarchicalPosterior":
        problem, layout = self.problem, self.problem.layout
        has_cases, evidence = np.add.reduceat(counts, layout.first_cell[:-1]) > 0, counts + self._imaginary
        fitted = {v: layout.table(evidence, v) for v in self.regressions if has_cases[v]}
        learned = np.isin(layout.variable_of, list(fitted)) & ~problem.given
        sums, kept = np.ones((3, len(counts))), dict[int, FittedRegression]()

        def summarise(v: int) -> None:
            regression = self.regressions[v].fit(fitted[v])
            sums[:, layout.first_cell[v] : layout.first_cell[v + 1]] = regression.moments().reshape(3, -1)
            if regression.cells <= _KEPT_CELLS // len(fitted):
                kept[v] = regression

        largest_first = sorted(fitted, key=lambda v: -fitted[v].size)
        (problem.executor if len(counts) > _THREADED_CELLS else SERIAL).threads(summarise, largest_first)
        # The one Dirichlet for each row that has the mixture's mean. A table with no case keeps the flat prior.
        from_prior, per_case, squares = sums
        alpha = np.where(learned[layout.row_of], from_prior / per_case + self._imaginary, 1)
        # The regression's own doubt leaves a row less sure than so many cases would.
        means = from_prior + per_case * evidence
        ess = layout.totals(means * (1 - means)) / np.maximum(layout.totals(squares - means**2), 1e-200) - 1
        discount = np.where(learned, np.minimum(np.maximum(ess, 1e-3) / layout.totals(counts + alpha), 1), 1)
        prior = problem.prior(layout.normalised(alpha), layout.totals(alpha))
        return HierarchicalPosterior(self, counts, prior, discount, fitted, kept)


class HierarchicalPosterior(TruncatedDirichlet):
    """Each row alone is summed up by a Dirichlet of the same mean and variance. In a draw, rows err together."""

    def __init__(
        self,
        source: HierarchicalPrior,
        counts: Floats,
        prior: Prior,
        discount: Floats,
        fitted: Mapping[int, Floats],
        kept: Mapping[int, FittedRegression],
    ) -> None:
        """`fitted` has the counts that each regression is fitted to. One too large to be `kept` is fitted again."""
        problem = source.problem
        super().__init__(problem, counts * discount[problem.layout.row_of], Prior(prior.means, prior.ess * discount))
        self.prior, self._regressions, self._fitted, self._kept = prior, source.regressions, fitted, kept
        if feasible := self._feasible:
            stack, rows = feasible.stack, feasible.rows
            learned = np.isin(self._layout.variable_of[rows], list(fitted)) & ~problem.given[rows]
            ordered = np.bincount(stack.faces.owners, feasible.steps) > 0
            self._sampled = ~(ordered & (np.bincount(stack.owners, learned) > 0))

    @property
    def regressed(self) -> Collection[int]:
        return {*super().regressed, *self._fitted}

    def _smooth_slacks(self) -> Floats:
        assert self._feasible
        if self._sampled.all():
            return super()._smooth_slacks()
        eased = self._feasible.steps & ~self._sampled[self._feasible.stack.faces.owners]
        return self._centre(np.where(eased, _GAP, 1))[0]

    def _parameters(self, v: int, rows: Ints, count: int, rng: np.random.Generator) -> Floats:
        alpha = super()._parameters(v, rows, count, rng)
        if v in self._fitted:
            learned = ~self._problem.given[self._layout.first_row[v] + rows]
            regression = self._kept.get(v) or self._regressions[v].fit(self._fitted[v])
            alpha[:, learned] = regression.draws(rows[learned], count, rng)
        return alpha

    def _constrained(self, free: Floats, seed: int) -> Floats:
        assert self._feasible
        stack, drawn = self._feasible.stack, self._projected(free)
        blocks = np.flatnonzero(self._sampled).tolist()
        chains = [self._chains[b] for b in blocks]
        sampled = self._problem.executor.threads(lambda chain: chain.draws(len(free), seed), chains)
        for b, own in zip(blocks, sampled, strict=True):
            drawn[:, stack.cells(b)] = in_the_order_of(free[:, stack.cells(b)], own)
        return drawn

    def _projected(self, free: Floats) -> Floats:
        """The regions' cells, with those under an influence moved inside."""
        from bnspec.parameters.constraints.projection import project

        assert self._feasible
        if self._sampled.all():
            return free.copy()
        cells = self._feasible.cells
        variances = np.maximum(self._free_mean, self.smooth_mean)[cells] / (self._totals[cells] + 1)
        return project(self._feasible, ~self._sampled, free, variances, self._near_mean[0][self._feasible.stack.floors])

    def _with_spread(self, table: Floats, field: str) -> Floats:
        table = super()._with_spread(table, field)
        if self._feasible and not self._sampled.all():
            chosen = ~self._sampled[self._feasible.stack.owners] & self._feasible.moving
            table[self._feasible.cells[chosen]] = self._spread_under_influences[field][chosen]
        return table

    @cached_property
    def _spread_under_influences(self) -> dict[str, Floats]:
        assert self._feasible
        layout, feasible = self._layout, self._feasible
        count = int(np.clip(_INTERVAL_CELLS // len(feasible.cells), 100, 400))
        free, tables = np.zeros((count, len(feasible.cells))), layout.variable_of[feasible.rows]
        for v in np.unique(tables[~self._sampled[feasible.stack.owners]]).tolist():
            row, state = np.divmod(feasible.cells[tables == v] - layout.first_cell[v], layout.shapes[v][1])
            rows, places = np.unique(row, return_inverse=True)
            free[:, tables == v] = self._free_draws(v, rows, count, self._problem.seed)[:, places, state]
        drawn = self._projected(free)
        lower, upper = np.quantile(drawn, TAILS, axis=0, method="weibull")
        return {"lower": lower, "upper": upper, "variance": drawn.var(axis=0)}
