"""Turns the default fit into one that predicts the target, and keeps the expert's knowledge."""

import itertools
from collections.abc import Callable
from functools import cached_property

import numpy as np

from bnspec.core import seeds
from bnspec.core.arrays import Floats
from bnspec.core.knowledge import TableKnowledge
from bnspec.core.tables import Tables
from bnspec.data.coded import Data
from bnspec.parameters.dirichlet import Distribution
from bnspec.parameters.problem import FitProblem
from bnspec.parameters.sampled import Revised
from bnspec.parameters.target.additive import Additive, batches, strongest
from bnspec.parameters.target.junction import JunctionTree

_DAMPING = 0.5
_INTERVAL_DRAWS = 60
_SWEEPS, DRAW_SWEEPS = 60, 4
"""Of proportional fitting. Few leave the predictors' distribution a little off, and never the regression."""


def held_tables(data: Data, knowledge: TableKnowledge) -> set[int]:
    """The variables whose tables a regression may not replace: the expert gave numbers, or no case shows them."""
    numbered = (constraint.child for constraint in knowledge.constraints if not constraint.influence)
    estimated = (estimate.child for estimate in knowledge.estimates)
    unseen = np.flatnonzero(data.codes.min(axis=1) == data.sizes).tolist()
    decisions = (v for v, variable in enumerate(data.variables) if variable.decision)
    return {*knowledge.tables, *numbered, *estimated, *unseen, *decisions}


class Tuning:
    def __init__(self, problem: FitProblem, knowledge: TableKnowledge, data: Data, target: int) -> None:
        self.problem, self._knowledge, self._data, self._target = problem, knowledge, data, target
        self._held = held_tables(data, knowledge)
        self.tree = JunctionTree(data.variables, problem.layout.graph, target, self._held)

    def __call__(self, table: Floats, distribution: Distribution, counts: Floats) -> tuple[Floats, Distribution]:
        """A target with no child to tune keeps its fit, since its own table is a regression already."""
        if len(self.tree.families) == 1:
            return table, distribution
        cases = self.problem.layout.table(counts, self._target).sum(axis=0)
        leeway = _Leeway(self.regression.response(), cases * (self._target not in self._held))
        tuned = self.joined(table[None], self.regression.mean[None], counts, _SWEEPS, leeway)[0]
        return tuned, TunedPosterior(self, distribution, counts, leeway.excess)

    @cached_property
    def regression(self) -> Additive:
        data, target = self._data, self._target
        terms = [(v,) for v in strongest(data, target, [v for v in self.tree.predictors if data.sizes[v] > 1])]
        regression = Additive(sample := data.pilot(self.problem.seed), target, terms)
        pairs = [pair for pair in regression.interactions() if self.tree.holding(pair) is not None]
        families = (sorted(v for v in family if (v,) in terms) for family in self.tree.families.values())
        linked = {pair for family in families for pair in itertools.combinations(family, 2)}
        weak = regression.weak_pairs(sorted(linked.difference(pairs)))
        regression = Additive(data, target, [*terms, *pairs], regression, weak)
        if sample is data:
            regression.stack()
        signs = {
            (influence.effect if influence.cause == target else influence.cause, influence.rising)
            for influence in (constraint.influence for constraint in self._knowledge.constraints)
            if influence and not influence.when and target in (influence.cause, influence.effect)
        }
        for v, rising in sorted(signs):
            if (v,) in terms:
                regression.believe(v, rising)
        return regression

    def joined(
        self, fitted: Floats, coefficients: Floats, counts: Floats, sweeps: int, excess: Callable[[Floats], Floats]
    ) -> Floats:
        """Each draw of all cells, with a draw of the regression written into it."""
        layout, target, joined = self.problem.layout, self._target, fitted.copy()
        cells = {v: slice(layout.first_cell[v], layout.first_cell[v + 1]) for v in self.tree.families}
        cases = layout.table(counts, target).sum(axis=1) + 1e-9
        tables = {v: fitted[:, own] for v, own in cells.items()}
        effects = self.regression.effects(coefficients)
        for v, table in self.tree.tables(tables, effects, cases / cases.sum(), sweeps, excess).items():
            # A target that is held keeps its stated prevalence, which its children's tables update by Bayes' rule.
            if v not in self._held:
                joined[:, cells[v]] = table
        weights = layout.totals(counts) + 1
        return np.array([self.problem.project(table, weights) for table in joined])


class _Leeway:
    """Lets the target's prevalence give way, within its standard error, so that the intercept need not.

    The graph only approximates how the predictors go together, so the two disagree. Where the classes lie apart, a
    prevalence that is a little off would take a great shift of every prediction to mend.
    """

    def __init__(self, response: Floats, cases: Floats) -> None:
        self._response, total = response, cases.sum() + 1
        self._errors = np.sqrt(np.maximum(cases - 1, 0) * (1 - cases / total)) / total
        self.excess: Floats = np.zeros(len(cases))

    def __call__(self, shift: Floats) -> Floats:
        excess = np.clip(self.excess - _DAMPING * self._response @ shift.ravel(), -self._errors, self._errors)
        gains, losses = np.maximum(excess, 0), np.maximum(-excess, 0)
        moved = min(gains.sum(), losses.sum())
        self.excess = moved * (gains / gains.sum() - losses / losses.sum()) if moved else 0 * excess
        return self.excess


class TunedPosterior(Revised):
    """Each draw joins a draw of the default fit to a draw of the regression."""

    def __init__(self, tuning: Tuning, fitted: Distribution, counts: Floats, excess: Floats) -> None:
        super().__init__(tuning.problem.layout, fitted)
        self._tuning, self._counts, self._excess = tuning, counts, excess

    def cells(self, count: int, seed: int) -> Floats:
        cells = self._before.cells(count, seed)
        coefficients = self._tuning.regression.draws(count, seeds.generator(seed, "target"))
        for part in batches(count, 4 * cells.shape[1]):
            cells[part] = self._tuning.joined(
                cells[part], coefficients[part], self._counts, DRAW_SWEEPS, lambda _: self._excess
            )
        return cells

    @cached_property
    def _sample(self) -> Floats:
        return self.cells(_INTERVAL_DRAWS, self._tuning.problem.seed)

    def _with_cells(self, tables: Tables, own: Floats) -> Tables:
        tuned = self._layout.tables(own)
        return tuple(tuned[v] if v in self._tuning.tree.families else table for v, table in enumerate(tables))
