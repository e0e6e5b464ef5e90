"""Moves a fit's tables until the facts hold, and verifies that by plain inference."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bnspec.core import seeds
from bnspec.core.arrays import Floats
from bnspec.core.blas import one_blas_thread
from bnspec.core.diagnostics import BnspecError, error
from bnspec.core.expressions import holds, measured
from bnspec.core.knowledge import TableKnowledge
from bnspec.core.model import Model
from bnspec.inference import answers
from bnspec.inference.gradients import QueryFunction
from bnspec.parameters.constraints.stack import Statements
from bnspec.parameters.dirichlet import Distribution, TruncatedDirichlet
from bnspec.parameters.facts.bounds import Bound, bounds_of, figure_bound, on_branch
from bnspec.parameters.facts.centre import PRECISION, Centre, Linears, Posterior, find_centre
from bnspec.parameters.facts.draws import GivenFacts
from bnspec.parameters.facts.pooling import NO_CASES, correlation_root, informed, with_cases
from bnspec.parameters.facts.predictive import predictive
from bnspec.parameters.facts.published import GivenFigures, determined, flat_tops
from bnspec.parameters.facts.records import Fact
from bnspec.parameters.facts.system import System
from bnspec.parameters.facts.ties import with_ties
from bnspec.parameters.problem import FitProblem

MAX_SLOPES, MAX_BOUNDS = 50_000_000, 2_000
_ATTEMPTS = 5
_SHOWN_FACTS = 12
_SEARCH_WORK = 3_000_000
"""What the search for a small set of conflicting facts may spend, in evaluations of cells a step."""
_ONE_TOO_MANY = "leave out one figure that follows from the rest. Two of one quantity are pooled if written alike"


def is_met(fact: Fact, model: Model) -> bool:
    """By plain inference, which shares no arithmetic with the search. An equality with 0 needs its own tolerance."""
    with suppress(BnspecError):
        values = {query: answers.value(model, query) for query in fact.queries}
        return holds(replace(fact.claim, tolerance=fact.claim.tolerance + PRECISION), values, 1e-10)
    return False


def as_in(figure: Fact, model: Model) -> Fact:
    """With the model's value for its estimate."""
    values = {query: answers.value(model, query) for query in figure.queries}
    return figure.at(float(measured(figure.claim.sides[0], values)[0]))


def _bounds(fact: Fact) -> list[Bound]:
    return [figure_bound(fact.claim, *fact.interval)] if fact.interval else bounds_of(fact.claim)


class Imposed(NamedTuple):
    table: Floats
    distribution: GivenFacts


class FactSolver:
    """Prepares the facts' queries once, for any number of fits. Tables and counts are vectors of all cells."""

    def __init__(
        self, problem: FitProblem, knowledge: TableKnowledge, facts: Sequence[Fact], hold: float = 1.0
    ) -> None:
        """For `hold`, see `find_centre`."""
        self.problem, self.layout, self.facts, self.hold = problem, problem.layout, facts, hold
        self.knowledge = knowledge
        self.bounds = {fact: _bounds(fact) for fact in facts}
        self.settled = problem.known.copy()
        if problem.feasible:
            self.settled[problem.feasible.cells[~problem.feasible.moving]] = True
        even, first_cell = self.model(self.layout.uniform()), self.layout.first_cell
        self.function = cache(lambda query: QueryFunction(even, query, first_cell))
        if sum(map(len, self.bounds.values())) > MAX_BOUNDS:
            raise error("too-large", f"facts may make {MAX_BOUNDS:,} comparisons at most", facts[-1].origin.span)
        for fact in facts:
            self.check(fact)
        self.whole = self.system(facts)
        if len(self.whole.bounds) * (cells := len(self.whole.cells)) > MAX_SLOPES:
            message = f"{len(facts):,} facts rest on {cells:,} cells, and the product may be {MAX_SLOPES:,} at most"
            raise error("too-large", message, facts[-1].origin.span, hint="state fewer facts, or shrink the tables")
        self._linears = cache(self.linears)
        self._stated = self.whole.deviations
        self._last: Centre | None = None
        self._likeliest: Floats | None = None

    @one_blas_thread()
    @np.errstate(all="ignore")
    def given(self, counts: Floats) -> "FactSolver":
        """With the published figures pooled with these cases."""
        system, counts = self.whole, counts[self.whole.cells]
        if not (system.deviations.any() and counts[~self.problem.known[system.cells]].any()):
            return self
        counts = counts + self._baselines
        start = self._start_seeing(counts) if self._likeliest is None else self._likeliest
        pooled, ess = copy(self), self._seeing(self._baselines).ess
        pooled.facts, self._likeliest = with_cases(self.facts, system, self._seeing(counts), start, ess)
        pooled.bounds = {fact: self.bounds.get(fact) or _bounds(fact) for fact in pooled.facts}
        pooled.whole, pooled._linears = pooled.system(pooled.facts), cache(self.linears)
        return pooled

    @cached_property
    def _baselines(self) -> Floats:
        """The experts' opinions that pooling needs: what cases say of a ratio depends on what is known of its baseline.

        Those that bear on a figure by themselves are left out, since the figure takes their place.
        """
        opinions: Floats = self.problem.opinions[self.whole.cells]
        if not opinions.any():
            return opinions
        return np.where(informed(self.whole, self._seeing(opinions), self._start_seeing(opinions)), 0, opinions)

    def _seeing(self, counts: Floats) -> Posterior:
        """With no prior. `counts` are those of the cells under the facts."""
        system, problem = self.whole, self.problem
        alpha = np.where(problem.known[system.cells], problem.expert[system.cells], counts + NO_CASES)
        ess, fixed = system.totals(alpha), np.isinf(problem.strengths)[system.rows][system.row_of]
        return Posterior(alpha / ess, np.where(fixed, np.inf, ess), self._linears(system))

    def _start_seeing(self, counts: Floats) -> Floats:
        return self.start(self.whole, replace(self._seeing(counts), mean=self._seeing(counts + 1).mean), 0)

    def m_step(self, table: Floats, ess: Floats, seen: Floats | float, counts: Floats | None) -> Floats:
        """For EM. It goes on from its last answer, and verifies nothing. `seen` is each row's cases without a gap.

        Judged by the expected counts, every end would look far off, and EM could creep up to one that no case opposes.
        Without `counts` the published figures stay as they are stated.
        """
        system = self.whole if counts is None else self.given(counts).whole
        inflation = np.maximum(ess / (seen + 2), 1)[self.whole.rows][self.whole.row_of]
        posterior, cells = replace(self.posterior(self.whole, table, ess), inflation=inflation), table.copy()
        with np.errstate(all="ignore"):
            start = self._last.point if self._last else self.start(self.whole, posterior, 0)
            centre = find_centre(system, posterior, start, hold=self.hold)
        if centre.met:
            self._last, cells[self.whole.cells] = centre, centre.point
        return cells

    @np.errstate(all="ignore")
    def nearest(self, table: Floats, ess: Floats) -> tuple[Centre, Floats, Posterior]:
        """The centre, all cells there, and the posterior before. Raises an error at facts that it cannot meet."""
        posterior = self.posterior(self.whole, table, ess)
        centre, cells, broken = self.solved(self.facts, self.whole, table, posterior)
        if broken:
            raise self.conflict(table, ess, centre, cells, broken)
        return centre, cells, posterior

    @one_blas_thread()
    @np.errstate(all="ignore")
    def impose(self, table: Floats, distribution: Distribution, *, is_mean: bool = False) -> Imposed:
        """The estimate and the posterior under the facts. `is_mean` says whether `table` is a posterior mean."""
        system, (centre, cells, posterior) = self.whole, self.nearest(table, distribution.ess)
        if isinstance(distribution, TruncatedDirichlet) and distribution.regressed:
            tied = with_ties(self.problem, distribution, system, posterior, centre, self.hold)
            own, broken = self.verified(self.facts, system, table, tied.point)
            centre, cells = (centre, cells) if broken else (tied, own)
        kind = GivenFigures if system.deviations.any() else GivenFacts
        if kind is GivenFigures and len(stuck := determined(system, posterior, centre)):
            spans = [fact.origin.span for fact, own in zip(self.facts, self.spans(), strict=True) if own.start in stuck]
            message = "a figure cannot vary within its interval, since the other statements settle its value"
            raise error("conflicting-facts", message, *spans[:_SHOWN_FACTS], hint=_ONE_TOO_MANY)
        given = kind(self.problem, distribution, system, posterior, centre, self._stated)
        if isinstance(given, GivenFigures):
            given.root = correlation_root(self.facts)
        if is_mean and given.sampled is not None:
            point = predictive(self.layout, system, self.function, posterior, centre.point, given.sampled)
            own, broken = self.verified(self.facts, system, table, point)
            cells = cells if broken else own
        return Imposed(cells, given)

    def model(self, cells: Floats) -> Model:
        return Model("", tuple(self.layout.variables), self.layout.graph, self.layout.tables(cells))

    def check(self, fact: Fact) -> None:
        try:
            tables = self.system([fact]).tables
        except BnspecError as failure:
            raise BnspecError(replace(failure.diagnostics[0].at(fact.origin.span), hint="")) from None
        for variable in (self.layout.variables[v] for v in tables):
            if variable.decision:
                message = f"this depends on how `{variable.name}` is decided"
                hint = f"give it after the bar, as in `{variable.name}={variable.states[0]}`"
                raise error("bad-fact", message, fact.origin.span, hint=hint)

    def system(self, facts: Sequence[Fact]) -> System:
        return System(self.layout, [bound for fact in facts for bound in self.bounds[fact]], self.function)

    def posterior(self, system: System, table: Floats, ess: Floats) -> Posterior:
        # A zero that only the counts gave, as under `cml`, may have to give way.
        mean = np.where(self.settled, table, np.maximum(table, 1e-13))[system.cells]
        # A thin Dirichlet's mean gives way far less than its mode, as its variance is bounded.
        ess = np.where(np.isinf(self.problem.strengths), np.inf, np.maximum(ess, 2))
        ess = ess[system.rows][system.row_of]
        return Posterior(mean, ess, self._linears(system), tops=flat_tops(system, self.problem, ess * mean))

    def linears(self, system: System) -> Linears | None:
        feasible = self.problem.feasible
        if not feasible or not (own := np.isin(feasible.cells, system.cells)).any():
            return None
        stack, faces = feasible.stack, feasible.barrier.moving.copy()
        faces[stack.floors] = False
        equalities = Statements([region.equalities for region in stack.regions], stack.starts)
        matrix = sparse.vstack([stack.faces.matrix[np.flatnonzero(faces)], equalities.matrix], format="csr")
        bounds = np.append(stack.faces.bounds[faces], equalities.bounds)
        kept, places = np.flatnonzero(abs(matrix) @ own), np.searchsorted(system.cells, feasible.cells)
        matrix = matrix[kept]
        matrix = sparse.csr_array((matrix.data, places[matrix.indices], matrix.indptr), (len(kept), len(system.cells)))
        return Linears(matrix, bounds[kept], kept >= faces.sum())

    def solved(
        self, facts: Sequence[Fact], system: System, table: Floats, posterior: Posterior, attempts: int = _ATTEMPTS
    ) -> tuple[Centre, Floats, list[Fact]]:
        """The centre, all cells there, and the facts that are not met."""
        for attempt in range(attempts):
            last = self._last if system is self.whole and not attempt else None
            start = last.point if last else self.start(system, posterior, attempt)
            # No slope leads across the kink of an `abs`, so each side of it is tried.
            branch = [replace(bound, top=on_branch(bound.top, (-1) ** attempt)) for bound in system.bounds]
            if attempt in (1, 2) and branch != system.bounds:
                start = find_centre(System(self.layout, branch, self.function), posterior, start).point
            centre = find_centre(system, posterior, start, hold=self.hold)
            cells, broken = self.verified(facts, system, table, centre.point)
            if not broken:
                break
        return centre, cells, broken

    def verified(
        self, facts: Sequence[Fact], system: System, table: Floats, point: Floats
    ) -> tuple[Floats, list[Fact]]:
        """All cells with the point among them, and the facts that are not met: all, if a constraint is not."""
        cells = table.copy()
        cells[system.cells] = point
        # What a stated 0 has driven to next to nothing is 0.
        gone = (cells < 1e-11) & (cells < 1e-3 * table)
        if gone.any() and not self.broken(facts, np.where(gone, 0, cells)):
            cells[gone] = 0
        return cells, self.broken(facts, cells) or ([] if self.within_constraints(cells) else list(facts))

    def within_constraints(self, cells: Floats) -> bool:
        with suppress(BnspecError):
            if self.problem.feasible:
                self.problem.feasible.check(cells)
            return True
        return False

    def start(self, system: System, posterior: Posterior, attempt: int) -> Floats:
        """Off the mean, where even tables can leave a fact with no slope. At first, later rows favour later states."""
        layout, rows = self.layout, self.layout.row_of[system.cells]
        tables = layout.variable_of[rows]
        down = (rows - layout.first_row[tables] + 0.5) / np.diff(layout.first_row)[tables] - 0.5
        across = (system.cells - layout.row_starts[rows] + 0.5) / layout.widths[rows] - 0.5
        logits = 4 * down * across
        if attempt:
            # In opposite pairs, to cover more ground.
            pair = (attempt + 1) // 2
            logits = (-1) ** attempt * 2 * pair * seeds.generator(0, "facts", pair).standard_normal(len(rows))
        start = system.moved(posterior.mean, logits / np.sqrt(posterior.ess + 1))
        return np.where(np.isinf(posterior.ess), posterior.mean, start)

    def broken(self, facts: Sequence[Fact], cells: Floats) -> list[Fact]:
        model = self.model(cells)
        return [fact for fact in facts if not is_met(fact, model)] if np.isfinite(cells).all() else list(facts)

    def conflict(self, table: Floats, ess: Floats, centre: Centre, cells: Floats, broken: list[Fact]) -> BnspecError:
        """Names as few facts as still fail together, as far as the work allows."""
        facts, work = list(self.facts), 0
        pulls = abs(centre.forces) * np.sqrt(centre.slopes**2 @ centre.variances)
        strain = {fact: pulls[own].sum() for fact, own in zip(facts, self.spans(), strict=True)}
        suspects = sorted(facts, key=lambda fact: -strain[fact])

        def fails(chosen: list[Fact]) -> bool:
            nonlocal work, cells
            if not chosen or work > _SEARCH_WORK:
                return False
            system = self.system(chosen)
            work += system.work + 10_000 * len(chosen)
            _, found, unmet = self.solved(chosen, system, table, self.posterior(system, table, ess), 3)
            cells = found if unmet else cells
            return bool(unmet)

        fewer = [*([fact] for fact in broken[:3]), *(suspects[:size] for size in (2, 4, 8, 16))]
        facts = next((chosen for chosen in fewer if len(chosen) < len(facts) and fails(chosen)), suspects)
        for fact in facts[::-1]:
            if fails(rest := [other for other in facts if other is not fact]):
                facts = rest
        model, spans = self.model(cells), []
        for fact in sorted(facts[:_SHOWN_FACTS], key=self.facts.index):
            sides = [f"{value:.4g}" for value in self.sides(model, fact) if value is not None]
            spans.append(fact.origin.span.saying(f"came to {' and '.join(sides)}" if sides else "has no value"))
        tables = self.system(facts).tables
        beside = [c.origin.span for c in self.knowledge.constraints if c.child in tables]
        beside += [table.origin.span for v, table in self.knowledge.tables.items() if v in tables]
        spans += [span.saying("also bears on these tables") for span in beside[:4]]
        what = "this fact" if len(facts) == 1 else f"these {len(facts)} facts together"
        hint = "widen or remove one of them" if len(facts) > 1 else "widen or remove it"
        hint = _ONE_TOO_MANY if len(facts) > 1 and any(fact.interval for fact in facts) else hint
        hint += ". A fact adds no edge: if it needs variables to be linked, put the edge under `structure: required`"
        return error("conflicting-facts", f"no tables were found that meet {what}", *spans, hint=hint)

    def spans(self) -> list[slice]:
        """Where each fact's bounds are among all."""
        ends = np.cumsum([len(self.bounds[fact]) for fact in self.facts]).tolist()
        return list(map(slice, [0, *ends], ends))

    def sides(self, model: Model, fact: Fact) -> tuple[float | None, ...]:
        """The value of each side that is no plain number."""
        sides = [side for side in fact.claim.sides if side.terms]
        with suppress(BnspecError):
            values = {query: answers.value(model, query) for query in fact.queries}
            return tuple(float(measured(side, values)[0]) for side in sides)
        return (None,) * len(sides)
