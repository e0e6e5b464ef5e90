"""The linear opinion pool of each row, as a prior and, since it is conjugate, as a posterior."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import betainc, betaln, expit, softmax

from bnspec.core.arrays import Floats, Ints
from bnspec.core.diagnostics import error
from bnspec.core.knowledge import CellEstimate
from bnspec.parameters.layout import TableLayout
from bnspec.parameters.panel.opinions import RowOpinion, row_opinions

MAX_CELLS = 200_000
"""Of one table: the cells of the rows with an estimate, counted once for each estimate."""
SHARE = 1 / 3
"""Of the variance of an expert's error in a row: one each for the table's level, its parents' effects, and the row."""

Shared = tuple[Floats, Floats]
"""What all rows of a draw have in common: each expert's Gumbel variate, and normal scores for the table's level."""


@dataclass(frozen=True, eq=False)
class Mixture:
    """Some rows of one table. Arrays run by row, then expert, then place in the expert's `order` of the states."""

    rows: Ints
    """In rising order."""
    log_weights: Floats
    """Minus infinity where a row has fewer experts than others do."""
    order: Ints
    a: Floats
    b: Floats
    experts: Ints
    """A number for each, the same in every row."""
    stated: Floats
    """`a + b` before any cases."""
    parents: tuple[int, ...] = ()
    """How many states each has."""

    def updated(self, table: Floats) -> Mixture:
        """By the counts of the whole table. An expert's weight grows with the chance that they gave those cases."""
        counts = np.take_along_axis(table[self.rows, None, :], self.order, axis=2)
        a, b = self.a + counts[..., :-1], self.b + counts[..., :0:-1].cumsum(axis=2)[..., ::-1]
        evidence = (betaln(a, b) - betaln(self.a, self.b)).sum(axis=2)
        return replace(self, log_weights=self.log_weights + evidence, a=a, b=b)

    def over(self, rows: Ints, alpha: Floats) -> Mixture:
        """Of just these rows. One that nobody estimates has the Dirichlet `alpha`, and errs on its own."""
        places, alpha = self.rows.searchsorted(rows).clip(max=len(self.rows) - 1), np.maximum(alpha, 1e-12)[:, None]
        pooled = (self.rows[places] == rows)[:, None, None]
        return replace(
            self,
            rows=rows,
            log_weights=self.log_weights[places],
            experts=self.experts[places],
            order=np.where(pooled, self.order[places], np.arange(alpha.shape[2])),
            a=np.where(pooled, self.a[places], alpha[..., :-1]),
            b=np.where(pooled, self.b[places], alpha[..., :0:-1].cumsum(axis=2)[..., ::-1]),
            stated=pooled * self.stated[places],
        )

    @cached_property
    def weights(self) -> Floats:
        weights: Floats = softmax(self.log_weights, axis=1)
        return weights

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        """Each expert's mean and variance of each cell."""
        a, b, total = self.a, self.b, self.a + self.b
        means = _broken(a / total, b / total, self.order)
        # Squares over squared means, since a plain difference of the two would lose the variance of a cell near 1.
        squares = _broken(1 + b / a / (total + 1), 1 + a / b / (total + 1), self.order, logarithms=True)
        return means, means**2 * np.expm1(squares)

    @cached_property
    def mean(self) -> Floats:
        return self._average(self._moments[0])

    @cached_property
    def variance(self) -> Floats:
        means, variances = self._moments
        return self._average(variances + (means - self.mean[:, None]) ** 2)

    @cached_property
    def strength(self) -> Floats:
        """The cases that make a Dirichlet round `mean` as sure as each row is."""
        spread = (self.mean * (1 - self.mean)).sum(axis=1) / self.variance.sum(axis=1)
        strength: Floats = np.maximum(spread - 1, 1e-3)
        return strength

    def quantile(self, level: float) -> Floats:
        """Of each cell. An expert's cell is taken as a beta, which it is exactly if it comes first or has one rival."""
        means, variances = self._moments
        rest = np.maximum(1 - means, 1e-300)
        strengths = np.maximum(means * rest / variances - 1, 1e-3)
        logits, step = np.zeros(self.mean.shape), 64.0
        while step > 1e-10:
            below = self._average(betainc(means * strengths, rest * strengths, expit(logits)[:, None]))
            logits += np.where(below < level, step, -step)
            step /= 2
        quantiles: Floats = expit(logits)
        return quantiles

    def shared(self, count: int, rng: np.random.Generator) -> Shared:
        return rng.gumbel(size=(count, self.experts.max() + 1)), rng.standard_normal((count, 1, self.order.shape[2]))

    def chosen(self, places: Ints, luck: Floats) -> Ints:
        """By draw and row, the place of the expert whom it follows."""
        chosen: Ints = (self.log_weights[places] + luck[:, self.experts[places]]).argmax(axis=2)
        return chosen

    def draws(self, places: Ints, count: int, rng: np.random.Generator, shared: Shared | None = None) -> Floats:
        """Of `rows[places]`, as (draw, row, state). Each row has its own mixture exactly, but they err together.

        A draw follows one expert through all the rows, as far as their weights allow (the Gumbel-max trick), and that
        expert's errors have a Gaussian copula. Calls with one `shared` have the same expert and level.
        """
        luck, level = shared or self.shared(count, rng)
        chosen, bias = self.chosen(places, luck), self._bias(places, level, rng)
        drawn, later = np.empty(bias.shape), np.arange(bias.shape[2] - 1, 0, -1)
        for expert in np.unique(chosen).tolist():
            order, a, b, stated = (each[places, expert] for each in (self.order, self.a, self.b, self.stated))
            # Helmert's contrasts set each state against the later ones, and are independent, as the shares must be.
            own = np.take_along_axis(bias, order[None], axis=2)
            own = (own[..., :-1] - own[..., :0:-1].cumsum(axis=2)[..., ::-1] / later) / np.sqrt(1 + 1 / later)
            # What the cases add to a row is not the expert's error.
            kept = stated / (a + b)
            normals = np.sqrt(kept) * own + np.sqrt(1 - 2 * SHARE * kept) * rng.standard_normal(own.shape)
            # Iman and Conover: the shares take the ranks of the normals.
            shares = rng.beta(a, b, own.shape).clip(1e-300, 1 - 1e-16)
            if len(places) > 1 or shared:
                np.put_along_axis(shares, normals.argsort(axis=0), np.sort(shares, axis=0), axis=0)
            used = np.nonzero(chosen == expert)
            drawn[used] = _broken(shares[used], 1 - shares[used], order[used[1]])
        return drawn

    def _bias(self, places: Ints, level: Floats, rng: np.random.Generator) -> Floats:
        """The part of an expert's error that is not a row's own, by draw, row and state."""
        sizes, (count, _, states) = self.parents or (1,), level.shape
        bias = np.tile(level, (1, len(places), 1))
        for levels in np.unravel_index(self.rows[places], sizes):
            seen, levels = np.unique(levels, return_inverse=True)
            bias += rng.standard_normal((count, len(seen), states))[:, levels] / math.sqrt(len(sizes))
        return bias * math.sqrt(SHARE)

    def _average(self, values: Floats) -> Floats:
        average: Floats = (self.weights[..., None] * values).sum(axis=1)
        return average


def _broken(taken: Floats, left: Floats, order: Ints, *, logarithms: bool = False) -> Floats:
    """Stick breaking: for each state, its own `taken` times the `left` of all before it."""
    logs = np.zeros(order.shape)
    logs[..., :-1] = np.log(taken)
    logs[..., 1:] += np.log(left).cumsum(axis=-1)
    cells = np.empty(order.shape)
    np.put_along_axis(cells, order, logs if logarithms else np.exp(logs), axis=-1)
    return cells


def by_row(layout: TableLayout, estimates: Sequence[CellEstimate]) -> dict[int, dict[int, list[CellEstimate]]]:
    """For each table that has estimates, those of each row, in the order of the rows."""
    tables: dict[int, dict[int, list[CellEstimate]]] = {}
    sizes: dict[int, int] = {}
    for estimate in (each for each in estimates if layout.variables[each.child].size > 1):
        v, variables, named = estimate.child, layout.variables, dict(estimate.given)
        cells = math.prod(variables[p].size for p in (*layout.graph[v], v) if p not in named)
        sizes[v] = sizes.get(v, 0) + cells
        if sizes[v] > MAX_CELLS:
            message = f"the estimates of `{variables[v].name}` expand to over {MAX_CELLS:,} cells"
            hint = "name the states of more of its parents, or give it fewer parents"
            raise error("constraint-too-large", message, estimate.origin.span, hint=hint)
        for row in estimate.rows(variables, layout.graph[v]):
            tables.setdefault(v, {}).setdefault(row, []).append(estimate)
    return {v: dict(sorted(rows.items())) for v, rows in sorted(tables.items())}


def pool(rows: Mapping[int, Sequence[CellEstimate]], states: int) -> Mixture:
    """The prior of one table's rows. Experts go by name, so that their order in the spec changes no draw."""
    found: dict[tuple[int, ...], list[tuple[float, RowOpinion]]] = {}
    for estimates in rows.values():
        if (key := tuple(map(id, estimates))) not in found:
            names = sorted({each.expert for each in estimates})
            panel = [[each for each in estimates if each.expert == name] for name in names]
            found[key] = list(zip((math.log(own[0].weight) for own in panel), row_opinions(panel, states), strict=True))
    most = max(map(len, found.values()))
    panels = (found[tuple(map(id, estimates))] for estimates in rows.values())
    padded = [panel + [(-math.inf, panel[0][1])] * (most - len(panel)) for panel in panels]
    shares = np.array([[opinion.shares for _, opinion in panel] for panel in padded])
    log_weights = np.array([[weight for weight, _ in panel] for panel in padded])
    order = np.array([[opinion.order for _, opinion in panel] for panel in padded])
    numbers = {name: k for k, name in enumerate(sorted({each.expert for own in rows.values() for each in own}))}
    experts = np.array([np.resize(sorted({numbers[each.expert] for each in own}), most) for own in rows.values()])
    return Mixture(
        np.array(list(rows)), log_weights, order, shares[..., 0], shares[..., 1], experts, shares.sum(axis=3)
    )


def pools(layout: TableLayout, estimates: Sequence[CellEstimate]) -> dict[int, Mixture]:
    sizes = [variable.size for variable in layout.variables]
    return {
        v: replace(pool(rows, sizes[v]), parents=tuple(sizes[p] for p in layout.graph[v]))
        for v, rows in by_row(layout, estimates).items()
    }
