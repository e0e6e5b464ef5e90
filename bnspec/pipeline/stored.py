"""Draws from a stored model's posterior, as `spread.py` summed it up.

Each row is a Dirichlet of the same mean and variance. A Gaussian copula lets rows err together as those of a regression
do: all of them, and those that agree on a parent. The draws are then moved inside the constraints, and given the facts.
A family of another graph is fitted to the counts that the model expects of it, and the stored residuals.
Those counts have been shrunk once already, so what the prior does to them alone is undone.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.diagnostics import BnspecError, Origin, Span, error
from bnspec.core.executor import SERIAL
from bnspec.core.graph import Edge, Graph, ancestors
from bnspec.core.knowledge import ExpertTable, TableKnowledge
from bnspec.core.model import Model
from bnspec.core.seeds import generator
from bnspec.core.tables import Tables, table_shape
from bnspec.formats.spread import LEVELS, Spread, TableSpread
from bnspec.inference.draws import Draws
from bnspec.inference.exact import posterior
from bnspec.inference.query import Query
from bnspec.parameters.methods import METHODS
from bnspec.pipeline.graph_draws import Drawing, in_groups, over_graphs, widened

if TYPE_CHECKING:
    from bnspec.parameters.fit import Fit


class StoredPosterior:
    def __init__(self, model: Model, spread: Spread, span: Span, lacking: str = "") -> None:
        """`lacking` is what an older file leaves out, without which its intervals would be wrong."""
        self._model, self._spread, self._span, self._lacking = model, spread, span, lacking

    def draws(self, terms: Sequence[Query], count: int, seed: int) -> Iterator[Draws]:
        from bnspec.pipeline.links import with_effects
        from bnspec.pipeline.statements import rules_of

        model, spread = self._model, self._spread
        if self._lacking:
            message = f"this lock file does not record {self._lacking}, so it has no intervals"
            raise error("bad-argument", message, self._span, hint="`bnspec check --update` writes one that does")
        asked = {model.variables[v].name for term in terms for v, _ in term.events}
        predicts = bool(spread.regression and spread.regression.target in asked)
        if not spread.graphs:
            return in_groups(self._drawing(model.graph, predicts), count, seed)
        if not (method := METHODS.get(spread.method)) or (spread.constraints and not method.constrained):
            raise error("bad-network", f"the method `{spread.method}` does not fit the model", self._span)
        rules, graphs = rules_of(model, spread), (model.graph, *spread.resampled_graphs(model.variables, model.graph))
        if predicts:
            # The spec's regression differs less between graphs than the families fitted here, so they get half the say.
            graphs = (model.graph,) * (spread.graphs - 1) + graphs

        def unstated(links: Sequence[Edge]) -> list[Edge]:
            return [link for link in links if rules.allowed[link[::-1]] and not model.trust_learned_directions]

        linked = (with_effects(replace(model, graph=own), terms, rules, unstated)[0] for own in graphs)
        drawing = partial(self._drawing, predicts=predicts)
        return over_graphs([widened(model, own, rules, terms) for own in linked], drawing, count, seed)

    def _drawing(self, graph: Graph, predicts: bool) -> Drawing:
        """A graph on which the statements cannot be met gives way to the model's own."""
        spread = self._spread if predicts else self._spread.model_copy(update={"regression": None})
        try:
            return _OnGraph(self._model, spread, graph, self._span).drawing()
        except BnspecError:
            if graph == self._model.graph:
                raise
            return self._drawing(self._model.graph, predicts)


class _OnGraph:
    """The distribution of one graph's tables, before the facts."""

    def __init__(self, model: Model, spread: Spread, graph: Graph, span: Span) -> None:
        from bnspec.parameters.layout import TableLayout
        from bnspec.parameters.problem import FitProblem
        from bnspec.pipeline.statements import constraint_of

        self._spread, self._span, self._stored = spread, span, model
        self._own = [spread.tables.get(variable.name) for variable in model.variables]
        self._model = replace(
            model, graph=tuple(graph[v] if own else model.graph[v] for v, own in enumerate(self._own))
        )
        self._layout = TableLayout(model.variables, self._model.graph)
        self._changed = {v for v, parents in enumerate(self._model.graph) if parents != model.graph[v]}
        self._constraints = tuple(constraint_of(model, own, span) for own in spread.constraints)
        self._rows = {v: _rows(model.tables[v], own) for v, own in enumerate(self._own) if v not in self._changed}
        stated = {
            v: ExpertTable(v, model.graph[v], means, sizes, Origin("", span))
            for v, (means, sizes) in self._rows.items()
        }
        self._knowledge = TableKnowledge(self._constraints, stated)
        self._problem = FitProblem(self._layout, self._knowledge, None, 0, SERIAL)
        for v, flat in enumerate(self._layout.by_variable(self._problem.flat)):
            if (own := self._own[v]) and v not in self._changed:
                flat[list(own.flat)] = True

    def drawing(self) -> Drawing:
        means = [
            self._rows[v][0] if v in self._rows else self._unshrunk(v, table)
            for v, table in enumerate(self._refit.tables)
        ]
        model = replace(self._model, tables=tuple(means))
        if self._spread.regression:
            from bnspec.pipeline.stored_target import TargetErrors

            self._errors = TargetErrors(model, self._spread.regression, self._problem, self._knowledge)
        if not self._spread.facts:
            return model, self.draws
        from bnspec.parameters.facts.solver import FactSolver
        from bnspec.pipeline.statements import fact_of

        facts = [fact_of(model, own, self._span) for own in self._spread.facts]
        solver = FactSolver(self._problem, self._knowledge, facts)
        if self._spread.pooling:
            shares = (posterior(model, [*parents, v]).ravel() for v, parents in enumerate(model.graph))
            counts = (share * (own.cases if own else 0) for share, own in zip(shares, self._own, strict=True))
            cases, problem, layout = np.concatenate(list(counts)), self._problem, self._layout
            # A stored row includes its cases. The rest is known to be the experts' only beside a flat row.
            stated = np.isin(layout.variable_of, layout.variable_of[problem.flat]) & ~problem.flat
            worth = layout.totals(problem.opinions)
            problem.opinions *= (stated * (1 - layout.totals(cases) / np.maximum(worth, 1e-9)).clip(0))[layout.row_of]
            solver = solver.given(cases)
        imposed = solver.impose(self._layout.join(means), self)
        return replace(model, tables=self._layout.tables(imposed.table)), imposed.distribution.draws

    @cached_property
    def _refit(self) -> Fit:
        return self._fitted({v: self._raked(v, counts) for v, counts in self._expected.items()})

    @cached_property
    def _expected(self) -> dict[int, Floats]:
        """The counts that the model expects of each changed family, with an axis for each member."""
        return {
            v: own.cases * posterior(self._stored, [*self._model.graph[v], v])
            for v, own in enumerate(self._own)
            if own and v in self._changed
        }

    @cached_property
    def _shrinkage(self) -> dict[int, Floats]:
        """The factor from a fit to the expected counts back to their own shares. It is 1 in a row that has none.

        A family in which an edge has turned has no factor: its prior shrinks what the model's did not.
        """
        alike = {v for v in self._changed if v not in ancestors(self._stored.graph, self._model.graph[v])}
        if not alike:
            return {}
        fit, factors = self._fitted(self._expected), {}
        for v in alike:
            fitted = fit.tables[v] * fit.counts[v].sum(axis=1, keepdims=True)
            factors[v] = np.divide(fit.counts[v], fitted, out=np.ones(fitted.shape), where=fitted > 1e-100).clip(1e-9)
        return factors

    def _unshrunk(self, v: int, tables: Floats) -> Floats:
        tables = tables * self._shrinkage.get(v, 1)
        tables /= tables.sum(axis=-1, keepdims=True)
        return tables

    def _fitted(self, families: dict[int, Floats]) -> Fit:
        """Of the families that differ from the model's. The other tables stand in as fixed, and without parents."""
        from bnspec.parameters.fit import Fitter

        variables = self._model.variables
        graph = tuple(parents * (v in self._changed) for v, parents in enumerate(self._model.graph))
        counts = [np.zeros(table_shape(variables, v, parents)) for v, parents in enumerate(graph)]
        for v, own in families.items():
            counts[v] = own.reshape(counts[v].shape)
        fixed = {
            v: ExpertTable(v, (), means[:1], math.inf, Origin("", self._span)) for v, (means, _) in self._rows.items()
        }
        knowledge = TableKnowledge(tuple(own for own in self._constraints if own.child in self._changed), fixed)
        return Fitter(variables, graph, knowledge, method=self._spread.method, ess=self._spread.ess).fit(counts)

    def _raked(self, v: int, counts: Floats) -> Floats:
        """The counts of a changed family, raked to what the cases showed of the variable and each new parent."""
        model, parents, cases = self._stored, self._model.graph[v], float(counts.sum())
        for axis, u in enumerate(parents):
            for a, b in ((u, v), (v, u)):
                if (own := self._own[a]) and (stored := own.residuals.get(model.variables[b].name)):
                    others = tuple(k for k in range(len(parents)) if k != axis)
                    expected = cases * np.expand_dims(posterior(model, [u, v]), others)
                    residuals = np.expand_dims(np.array(stored) if a == u else np.array(stored).T, others)
                    counts = counts * np.maximum(1 + residuals / np.maximum(expected, 1), 0.1)
        return counts * cases / max(counts.sum(), 1e-300)

    @cached_property
    def ess(self) -> Floats:
        found = []
        for v, own in enumerate(self._own):
            if v in self._changed:
                found.append(self._refit.ess[v] + self._refit.counts[v].sum(axis=1))
            else:
                sizes = (
                    np.array([worth for worth, _ in own.before_facts]) if own and own.before_facts else self._rows[v][1]
                )
                found.append(np.nan_to_num(sizes, posinf=1))
        return np.concatenate(found)

    @cached_property
    def _sample(self) -> Floats:
        return self.cells(400, 0)

    @property
    def lower(self) -> Tables:
        return self._layout.tables(np.quantile(self._sample, 0.05, axis=0))

    @property
    def upper(self) -> Tables:
        return self._layout.tables(np.quantile(self._sample, 0.95, axis=0))

    @property
    def variances(self) -> Tables:
        return self._layout.tables(self._sample.var(axis=0))

    def draws(self, count: int, seed: int) -> list[Tables]:
        return list(map(self._layout.tables, self.cells(count, seed)))

    def cells(self, count: int, seed: int) -> Floats:
        refitted, stacks = self._refit.draws(count, seed) if self._changed else [], []
        for v, own in enumerate(self._own):
            if v in self._changed:
                stacks.append(self._unshrunk(v, np.array([tables[v] for tables in refitted])))
            else:
                rng = generator(seed, "stored", self._model.variables[v].name)
                stacks.append(_drawn(*self._rows[v], own, row_levels(self._model, v), count, rng))
        drawn = np.hstack([stack.reshape(count, -1) for stack in stacks])
        if self._spread.regression:
            self._errors.write(drawn, seed)
        if not (feasible := self._problem.feasible) or not len(feasible.stack):
            return drawn
        from bnspec.parameters.constraints.projection import project

        points, regions = drawn[:, feasible.cells], np.ones(len(feasible.stack), np.bool_)
        mean = feasible.project(drawn.mean(axis=0), self.ess)[feasible.cells]
        inside = 0.99 * mean + 0.01 * feasible.middle
        variances = np.maximum(points.var(axis=0), 1e-12 * inside**2 + 1e-100)
        drawn[:, feasible.cells] = project(feasible, regions, points, variances, inside)
        return drawn


def row_levels(model: Model, v: int) -> Ints:
    """Each row's state of each parent, after a 0 that all rows share."""
    sizes = [1, *(model.variables[p].size for p in model.graph[v])]
    return np.indices(sizes).reshape(len(sizes), -1)


def _rows(table: Floats, spread: TableSpread | None) -> tuple[Floats, Floats]:
    """The mean and the concentration of each row. That of a fixed row is infinite."""
    if spread is None:
        return table, np.full(len(table), math.inf)
    sizes = np.array([size or math.inf for size in spread.concentration])
    means = np.array([row for _, row in spread.before_facts]) if spread.before_facts else table
    means = means / means.sum(axis=1, keepdims=True)
    if spread.padded:
        means = means + (1 / table.shape[1] - means) / np.maximum(sizes, 1)[:, None]
    return np.where(np.isinf(sizes)[:, None], table, means), sizes


def _drawn(
    means: Floats, sizes: Floats, spread: TableSpread | None, levels: Ints, count: int, rng: np.random.Generator
) -> Floats:
    from bnspec.parameters.dirichlet import softmax

    if spread is None:
        return np.broadcast_to(means, (count, *means.shape))
    fixed = np.isinf(sizes)[:, None]
    alpha = np.broadcast_to(means * np.where(fixed, 1, sizes[:, None]), (count, *means.shape))
    logs = np.log(rng.standard_gamma(alpha + 1)) - rng.standard_exponential(alpha.shape) / np.maximum(alpha, 1e-280)
    if spread.correlation:
        # Iman and Conover: each cell's draws take the ranks of correlated normals.
        normals = rng.standard_normal(logs.shape) * max(0, 1 - sum(spread.correlation)) ** 0.5
        common = spread.correlation[0]
        for share, level in zip(spread.correlation[1:], levels[1:], strict=True):
            effects = rng.standard_normal((count, level.max() + 1, means.shape[1])) * max(0, share) ** 0.5
            normals += (effects - effects.mean(axis=1, keepdims=True))[:, level]
            common += share / effects.shape[1]
        normals += rng.standard_normal((count, 1, means.shape[1])) * max(0, common) ** 0.5
        np.put_along_axis(logs, normals.argsort(axis=0), np.sort(logs, axis=0), axis=0)
    drawn = softmax(logs)
    for row, quantiles in spread.quantiles:
        # A panel's pool is no Dirichlet: it may have two humps, or span powers of ten.
        odds = logs[:, row] - np.logaddexp.reduce(logs[:, row, None] + np.where(np.eye(len(quantiles)), -np.inf, 0), 2)
        ranks = (odds.argsort(axis=0).argsort(axis=0).T + 0.5) / count
        logits = np.array([np.interp(own, LEVELS, ends) for own, ends in zip(ranks, quantiles, strict=True)]).T
        drawn[:, row] = softmax(-np.logaddexp(0, -logits))
    return np.where(fixed, means, drawn)
