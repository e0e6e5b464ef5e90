"""Fits the tables of a network to counts, by any method, under the expert's knowledge."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from bnspec.core.arrays import Bools, Floats
from bnspec.core.diagnostics import Diagnostic, Origin
from bnspec.core.executor import SERIAL, Executor
from bnspec.core.graph import Graph
from bnspec.core.knowledge import Constraint, TableKnowledge
from bnspec.core.tables import Assignment, Tables, row_states
from bnspec.core.variable import Variable
from bnspec.data.coded import Data
from bnspec.parameters.constraints.records import Verdict
from bnspec.parameters.dirichlet import Distribution, TruncatedDirichlet
from bnspec.parameters.estimator import Estimate
from bnspec.parameters.facts.records import Fact, FactVerdict, contrasts
from bnspec.parameters.layout import TableLayout
from bnspec.parameters.methods import METHODS
from bnspec.parameters.problem import FitProblem, Prior

if TYPE_CHECKING:
    from bnspec.parameters.facts.draws import GivenFacts
    from bnspec.parameters.panel.mixture import Mixture


@dataclass(frozen=True, eq=False)
class Fit:
    """Each tuple of arrays has one for each variable, laid out as its table. Intervals are computed on first use."""

    method: str
    tables: Tables
    counts: Tables
    priors: Tables
    """The mean of each row's prior. For `posterior` it is the mean before the constraints cut the prior down."""
    ess: tuple[Floats, ...]
    """The cases that each row's prior is worth: 0 where there is no prior, infinite in a fixed row."""
    verdicts: tuple[Verdict, ...]
    """In the order of the constraints."""
    warnings: tuple[Diagnostic, ...]
    distribution: Distribution
    facts: tuple[FactVerdict, ...] = ()
    flat: tuple[Bools, ...] = ()
    """Whether a published figure takes the place of each row's prior."""

    @cached_property
    def lower(self) -> Tables:
        """The lower end of each cell's 90% credible interval, widened where needed to hold the estimate."""
        return tuple(map(np.minimum, self.distribution.lower, self.tables))

    @cached_property
    def upper(self) -> Tables:
        return tuple(map(np.maximum, self.distribution.upper, self.tables))

    @property
    def variances(self) -> Tables:
        return self.distribution.variances

    def held(self, cells: Floats, estimate: Floats) -> Floats:
        """A draw of all cells round the estimate, roughly held to the facts."""
        return cast("GivenFacts", self.distribution).held(cells, estimate) if self.facts else cells

    def draws(self, count: int, seed: int) -> list[Tables]:
        """Whole sets of tables from the posterior. Each meets the constraints and the facts."""
        return self.distribution.draws(count, seed)


class Fitter:
    """Prepares the regions once, for any number of fits. Counts are by variable, and may be fractional or all zero."""

    def __init__(
        self,
        variables: Sequence[Variable],
        graph: Graph,
        knowledge: TableKnowledge,
        *,
        facts: Sequence[Fact] = (),
        aim: tuple[Data, int] | None = None,
        method: str = "posterior",
        ess: float | None = None,
        seed: int = 0,
        executor: Executor = SERIAL,
        reviews: bool = True,
    ) -> None:
        """`aim` has a target that `fit` tunes the tables to predict, and the cases to learn that from.

        Without `reviews` a fit has no verdicts on its constraints, and may lack warnings.
        """
        self._reviews = reviews
        layout = TableLayout(tuple(variables), graph)
        if facts:
            knowledge = replace(knowledge, contrasts=contrasts(facts))
        if knowledge.estimates and not METHODS[method].takes_mixtures:
            from bnspec.parameters.panel.ranges import pooled_ranges

            ranges: tuple[Constraint, ...] = ()
            if METHODS[method].constrained:
                none = [np.zeros(shape) for shape in layout.shapes]
                prior = Fitter(variables, graph, knowledge, facts=facts, seed=seed, executor=executor).fit(none)
                ranges = tuple(pooled_ranges(layout, knowledge.estimates, (prior.tables, prior.lower, prior.upper)))
            knowledge = replace(knowledge, constraints=(*knowledge.constraints, *ranges), estimates=())
        self.variables, self.graph, self.knowledge, self.method = tuple(variables), graph, knowledge, method
        assert METHODS[method].constrained or not knowledge.constraints
        self._problem = FitProblem(layout, knowledge, ess, seed, executor)
        self._estimator = METHODS[method].load()(self._problem)
        self._tuning = None
        if aim:
            from bnspec.parameters.target.tuning import Tuning

            self._tuning = Tuning(self._problem, knowledge, *aim)
        self.facts, self._pooling = facts, False
        if facts:
            from bnspec.parameters.facts.solver import FactSolver

            self._solver = FactSolver(self._problem, knowledge, facts)

    @property
    def pools(self) -> Mapping[int, "Mixture"]:
        return self._problem.pools

    def tables(self, counts: Sequence[Floats], seen: Floats | float = np.inf) -> Tables:
        """An M-step. For `posterior` it is a smooth stand-in for the sampled mean in the rows that have constraints.

        `seen` is how many of each row's cases have no gap.
        """
        possible = self._possible(counts)
        estimate = self._estimator.m_step(possible)
        if self.facts:
            ess, cases = self._distribution(estimate, possible).ess, possible if self._pooling else None
            estimate = replace(estimate, table=self._solver.m_step(estimate.table, ess, seen, cases))
        return self._checked(estimate)

    def fit(self, counts: Sequence[Floats]) -> Fit:
        problem, layout, possible = self._problem, self._problem.layout, self._possible(counts)
        estimate = self._estimator.estimate(possible)
        warnings = estimate.warnings + (self._estimator.review(possible, estimate) if self._reviews else ())
        distribution = self._distribution(estimate, possible)
        if self._tuning:
            table, distribution = self._tuning(estimate.table, distribution, layout.join(counts))
            estimate = replace(estimate, table=table)
        facts: tuple[FactVerdict, ...] = ()
        if self.facts:
            solver = self._solver.given(possible)
            table, distribution = solver.impose(estimate.table, distribution, is_mean=self.method == "posterior")
            facts = self._on_facts(estimate.table, table, distribution, possible)
            estimate = replace(estimate, table=table)
        tables, prior = self._checked(estimate), estimate.prior
        verdicts: tuple[Verdict, ...] = ()
        if problem.feasible and self._reviews:
            from bnspec.parameters.constraints.verdicts import judge

            verdicts = judge(problem.feasible, layout.join(counts), estimate.table)
        return Fit(
            self.method,
            tables,
            tuple(counts),
            layout.tables(prior.means),
            layout.by_variable(np.where(problem.given, problem.strengths, prior.ess)),
            verdicts,
            warnings,
            distribution,
            facts,
            layout.by_variable(problem.flat),
        )

    def without_facts(self) -> "Fitter":
        plain = copy(self)
        plain.facts = ()
        return plain

    def pooling(self) -> "Fitter":
        """One whose M-step lets the counts move published figures, as `fit` always does."""
        other = copy(self)
        other._pooling = True
        return other

    def judged(self, fit: Fit, plain: Tables, counts: Sequence[Floats], loss: float) -> Fit:
        """With the facts' verdicts from a fit without them, whose log-likelihood is higher by `loss`."""
        before, after = map(self._problem.layout.join, (plain, fit.tables))
        return replace(fit, facts=self._on_facts(before, after, fit.distribution, self._possible(counts), loss))

    def nudged(self, fit: Fit, hold: float = 0) -> Fit:
        """With its tables moved until these facts hold, the first of which are its own. `hold` is `find_centre`'s."""
        solver, layout = self._solver, self._problem.layout
        solver.hold = hold
        model = solver.model(solver.nearest(layout.join(fit.tables), fit.distribution.ess)[1])
        facts = (replace(v, after=solver.sides(model, own)) for v, own in zip(fit.facts, self.facts, strict=False))
        return replace(fit, tables=model.tables, facts=tuple(facts))

    def _on_facts(
        self, before: Floats, after: Floats, given: Distribution, counts: Floats, most: float = np.inf
    ) -> tuple[FactVerdict, ...]:
        from bnspec.parameters.facts.verdicts import judge

        return tuple(judge(self._solver, before, after, cast("GivenFacts", given).centre, counts, most))

    def _distribution(self, estimate: Estimate, counts: Floats) -> Distribution:
        return estimate.distribution or TruncatedDirichlet(
            self._problem, counts, self._proper(estimate.prior), is_estimate=False
        )

    def _possible(self, counts: Sequence[Floats]) -> Floats:
        """The counts as one vector, without those in known cells."""
        return np.where(self._problem.known, 0, self._problem.layout.join(counts))

    def _checked(self, estimate: Estimate) -> Tables:
        if self._problem.feasible:
            self._problem.feasible.check(estimate.table)
        return self._problem.layout.tables(estimate.table)

    def _proper(self, prior: Prior) -> Prior:
        """A prior to take intervals from. A row whose own rules out a state has one case instead, spread evenly."""
        problem, layout = self._problem, self._problem.layout
        ruled_out = problem.pseudo_counts(prior) == 0
        if problem.feasible:
            ruled_out[problem.feasible.cells[~problem.feasible.moving]] = False
        improper = ~problem.given & ((prior.ess == 0) | (layout.totals(ruled_out.astype(np.float64)) > 0))
        return Prior(np.where(improper[layout.row_of], layout.uniform(), prior.means), np.where(improper, 1, prior.ess))


def impossible_cells(
    variables: Sequence[Variable], counts: Sequence[Floats], knowledge: TableKnowledge
) -> list[tuple[Assignment, Origin]]:
    """The states of each family that has cases where an expert's table says zero, with the line that says so."""
    found = []
    for child, table in knowledge.tables.items():
        for row, state in np.argwhere((table.rows == 0) & (counts[child] > 0)).tolist():
            states = (*row_states(variables, table.parents, row), (child, state))
            found.append((states, table.row_origins.get(row, table.origin)))
    return found
