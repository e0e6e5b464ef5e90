"""Evaluates a plan's checks on its finished model."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from bnspec.cluster.shards import Shards
from bnspec.compiler.claims import Best, Check, Independence, Link, Metric, Quantity, RowCount
from bnspec.compiler.plan import Plan
from bnspec.core.diagnostics import BnspecError, error, listing
from bnspec.core.diagram import Diagram
from bnspec.core.executor import Executor
from bnspec.core.expressions import NOISE, Comparison, Product, Sum, holds, nodes, quantities, total
from bnspec.core.graph import active_trail, directed_path
from bnspec.core.knowledge import Influence
from bnspec.core.model import Model
from bnspec.core.quoting import quote
from bnspec.data.cases import Cases
from bnspec.evaluation import held_out
from bnspec.evaluation.choices import best_holds
from bnspec.evaluation.records import CheckResult, Figure, HeldOut
from bnspec.evaluation.vacuous import why_vacuous
from bnspec.inference import answers
from bnspec.inference.copied_columns import refuse_copied, refuse_copied_link
from bnspec.inference.decisions.following import answering, freed
from bnspec.inference.exact import posterior
from bnspec.inference.guesses import guesses
from bnspec.inference.open_edges import arrows, edge_hangs_on, path_hangs_on, refuse_open
from bnspec.inference.query import Query
from bnspec.parameters.constraints.records import Verdict
from bnspec.parameters.facts.records import FactVerdict
from bnspec.pipeline.build import Build
from bnspec.pipeline.links import Linking, as_stored, by_term
from bnspec.pipeline.load import Dataset, LoadedSpec

Finding = tuple[bool, str, Mapping[str, float]]
"""Whether a check holds, what was found, and the values."""
_MOST_LISTED = 10
_COUNTING_NOISE = 1e-15


def evaluate(
    loaded: LoadedSpec, built: Build, executor: Executor, linked: Linking = as_stored
) -> tuple[tuple[CheckResult, ...], HeldOut | None]:
    plan, dataset = loaded.plan, loaded.dataset
    sides = (side for check in plan.checks if isinstance(check.claim, Comparison) for side in check.claim.sides)
    metrics = [quantity for quantity in quantities(*sides) if isinstance(quantity, Metric)]
    tried: HeldOut | BnspecError | None = None
    if dataset and (metrics or dataset.test):
        try:
            tried = held_out.evaluate(plan, dataset, built, metrics, executor)
        except BnspecError as failure:
            tried = failure
    results = tuple(map(_Checker(plan, dataset, built, tried, linked).result, plan.checks))
    return results, tried if isinstance(tried, HeldOut) else None


def held_by_model(plan: Plan, built: Build) -> set[int]:
    """The numbers of the checks that read no cases, and pass."""
    checker, held = _Checker(plan, None, built, None), set()
    for number, check in enumerate(plan.checks):
        with suppress(BnspecError):
            if checker.finding(check)[0]:
                held.add(number)
    return held


@dataclass(frozen=True)
class _Checker:
    """Whatever raises an error here is a check that cannot run."""

    plan: Plan
    dataset: Dataset | None
    built: Build
    tried: HeldOut | BnspecError | None
    linked: Linking = lambda diagram, _: diagram
    known: dict[tuple[Query, Diagram], float] = field(default_factory=dict)

    @property
    def found(self) -> Model:
        """For claims on the graph. A link that is there only to be measured is no finding."""
        return replace(self.built.model, graph=self.built.graphs.graph)

    def result(self, check: Check) -> CheckResult:
        try:
            passed, message, values = self.finding(check)
        except BnspecError as failure:
            first = failure.diagnostics[0]
            return CheckResult(check.origin, "cannot_run", first.message + (first.hint and f"\nhint: {first.hint}"))
        if passed and (note := why_vacuous(self.plan, self.built.model, check.claim)):
            message += f"\nnote: {note}"
        finite = {text: value for text, value in values.items() if math.isfinite(value)}
        return CheckResult(check.origin, "passed" if passed else "failed", message, finite)

    def finding(self, check: Check) -> Finding:
        match claim := check.claim:
            case Comparison():
                return self.comparison(claim)
            case Influence():
                return _influence(self.influenced(claim), claim)
            case Best():
                return best_holds(self.built.diagram, claim)
            case Link():
                return _link(self.found, claim)
            case Independence():
                return _independence(self.found, claim)
        self.cases()
        rejected = [verdict for verdict in self.built.fit.verdicts if verdict.rejected]
        facts = [fact for fact in self.built.fit.facts if fact.rejected]
        count = len(rejected) + len(facts)
        head = f"the data reject {count} of {len(self.built.fit.verdicts) + len(self.built.fit.facts)}"
        head += "; the counts are effective cases, allowing for missing cells" * bool(rejected and self.built.em)
        lines = [head, *map(_rejection, rejected[:_MOST_LISTED]), *map(_tested, facts[:_MOST_LISTED])]
        return not count, "\n".join(lines), {"rejected": count}

    def influenced(self, claim: Influence) -> Model:
        """The decisions that the claim varies or fixes are set, and the others follow the best policy."""
        diagram, named = self.built.diagram, dict([(claim.cause, 0), *claim.when])
        do = {d: named[d] for d in diagram.decisions if d in named}
        term = Query("", tuple((v, (0,)) for v in (claim.effect, *named)), (), tuple(do.items()))
        return freed(answering(diagram, None, [term])[0], do)

    def comparison(self, claim: Comparison[Quantity]) -> Finding:
        terms = [quantity for quantity in quantities(*claim.sides) if isinstance(quantity, Query)]
        diagrams = by_term(self.linked, self.built.diagram, terms)
        values = {quantity: self.value(quantity, diagrams) for quantity in quantities(*claim.sides)}
        noise = _COUNTING_NOISE if all(isinstance(quantity, RowCount) for quantity in values) else NOISE
        passed = holds(claim, values, noise)
        # The figures shown must bear the verdict out: 0.39999 fails `>= 0.4`, so it cannot be shown as 0.4.
        for digits in range(4, 18):
            shown = {q: f"{value:.{16 if isinstance(q, RowCount) else digits}g}" for q, value in values.items()}
            with suppress(BnspecError):  # too few digits can make a divisor 0
                if holds(claim, {quantity: float(text) for quantity, text in shown.items()}, noise) == passed:
                    break
        message = ", ".join(f"{quantity.text} = {text}{self.interval(quantity)}" for quantity, text in shown.items())
        if isinstance(tried := self.tried, HeldOut) and any(isinstance(quantity, Metric) for quantity in values):
            message += " on the test cases" if tried.source == "test" else f" by {tried.folds}-fold cross-validation"
            message += f", {tried.repeats} times over" * (tried.repeats > 1)
        if any(isinstance(node, Product) for node in nodes(*claim.sides)):
            message += f"\nthe sides come to {_sides(claim, values, passed)}"
        if math.inf in values.values():
            message += "\nthe model gives probability 0 to a held-out case"
        notes = (own for term in terms for own in guesses(answering(diagrams[term], None, [term])[0], [term]))
        message += "".join(dict.fromkeys(f"\nnote: {own.message}" for own in notes))
        return passed, message, {quantity.text: value for quantity, value in values.items()}

    def value(self, quantity: Quantity, diagrams: Mapping[Query, Diagram]) -> float:
        if isinstance(quantity, Query):
            if (key := (quantity, diagrams[quantity])) not in self.known:
                self.known[key] = answers.value(answering(diagrams[quantity], None, [quantity])[0], quantity)
            return self.known[key]
        cases = self.cases()
        if isinstance(quantity, Metric):
            return self.metric(quantity)
        return cases.count if isinstance(quantity, RowCount) else cases.missing(quantity.variable) / cases.count

    def cases(self) -> Cases | Shards:
        if self.dataset is None:
            raise error("cannot-run", "this check needs data, and the spec has none")
        return self.dataset.cases

    def metric(self, metric: Metric) -> float:
        figure = self.figure(metric)
        if figure.problem:
            raise error("cannot-run", figure.problem)
        return math.inf if figure.value is None else figure.value

    def figure(self, metric: Metric) -> Figure:
        if isinstance(self.tried, BnspecError):
            raise self.tried
        assert self.tried
        return next(figure for figure in self.tried.figures if figure.metric == metric.text)

    def interval(self, quantity: Quantity) -> str:
        figure = self.figure(quantity) if isinstance(quantity, Metric) else None
        return (
            f" (90% interval {figure.lower:.3g} to {figure.upper:.3g})" if figure and figure.upper is not None else ""
        )


def _sides(claim: Comparison[Quantity], values: Mapping[Quantity, float], passed: bool) -> str:
    """With as many digits as bear the verdict out."""
    for digits in range(4, 18):
        shown = [f"{total(side, values):.{digits}g}" for side in claim.sides]
        if holds(replace(claim, sides=tuple(Sum((), float(text)) for text in shown)), {}) == passed:
            break
    return f"{', '.join(shown[:-1])} and {shown[-1]}"


def _rejection(verdict: Verdict) -> str:
    rows = []
    for row in verdict.counts[:_MOST_LISTED]:
        given = ", ".join(f"{quote(name)}={quote(state)}" for name, state in row.given.items())
        counts = ", ".join(f"{count:.0f} {quote(state)}" for state, count in row.counts.items())
        rows.append(f"\n  {quote(verdict.variable)}{given and ' | '}{given}: {counts}")
    if verdict.rows > len(rows):
        rows.append(f"\n  and {verdict.rows - len(rows):,} more")
    return _tested(verdict) + "".join(rows)


def _tested(verdict: Verdict | FactVerdict) -> str:
    return f"{verdict.origin.span}: {verdict.origin.text} (p = {verdict.p_value:.2g})"


def _influence(model: Model, claim: Influence) -> Finding:
    """No step up in the cause may move the effect the wrong way, and one at least must move it the right way."""
    cause, effect = model.variables[claim.cause], model.variables[claim.effect]
    joint = posterior(model, [claim.cause, claim.effect], dict(claim.when))
    possible = np.flatnonzero(joint.any(axis=1))
    if len(possible) < 2 or effect.size < 2:
        raise error("cannot-run", f"`{cause.name if len(possible) < 2 else effect.name}` can take only one state here")
    rows = joint[possible] / joint[possible].sum(axis=1, keepdims=True)
    tails, heads = rows[:, :0:-1].cumsum(axis=1)[:, ::-1], rows[:, :-1].cumsum(axis=1)
    # The smaller of a probability and its complement has the finer rounding.
    rises = np.where(tails[1:] < 0.5, np.diff(tails, axis=0), -np.diff(heads, axis=0))
    scales = np.array([a + b for a, b in pairwise(np.minimum(tails, heads))])
    moves = np.where(abs(rises) > NOISE * scales, rises if claim.rising else -rises, 0)
    passed = bool(moves.any() and moves.min() >= 0)
    step, state = np.unravel_index(moves.argmax() if passed else moves.argmin(), moves.shape)
    when = "".join(f", {quote(model.variables[v].name)}={quote(model.variables[v].states[k])}" for v, k in claim.when)
    event = f"{quote(effect.name)}{'=' if state + 2 == effect.size else '>='}{quote(effect.states[state + 1])}"
    values = {
        f"P({event} | {quote(cause.name)}={quote(cause.states[possible[k]])}{when})": float(tails[k, state])
        for k in (step, step + 1)
    }
    digits = next((n for n in range(4, 17) if len({f"{value:.{n}g}" for value in values.values()}) > 1), 4)
    found = ", ".join(f"{text} = {value:.{digits if moves.any() else 4}g}" for text, value in values.items())
    return passed, found if moves.any() else f"it has no influence: {found}", values


def _link(model: Model, claim: Link) -> Finding:
    start, end = claim.start, claim.end
    refuse_copied_link(model, start, end, direct=claim.direct)
    refuse_open(model, (edge_hangs_on if claim.direct else path_hangs_on)(model, start, end))

    def route(a: int, b: int) -> list[int]:
        return [a, b] * (a in model.graph[b]) if claim.direct else directed_path(model.graph, a, b)

    forward = route(start, end)
    found = forward or route(end, start)
    message = (
        f"the graph has {_spelled(model, found)}" if found else f"no {'edge' if claim.direct else 'path'} joins them"
    )
    if learned := [edge for edge in pairwise(found) if edge in model.learned_edges]:
        message += f"\nonly the data gave the direction of {listing(arrows(model, learned))}"
    return bool(forward) == claim.exists, message, {}


def _independence(model: Model, claim: Independence) -> Finding:
    ends, given = (claim.first, claim.second), set(claim.given)
    refuse_copied(model, {*ends, *given}, lambda graph: not active_trail(graph, *ends, given))
    trail = active_trail(model.graph, *ends, given)
    found = f"they are connected by {_spelled(model, trail)}" if trail else "every path between them is blocked"
    return not trail, found, {}


def _spelled(model: Model, walk: list[int]) -> str:
    steps = (f" {'->' if a in model.graph[b] else '<-'} {quote(model.variables[b].name)}" for a, b in pairwise(walk))
    return quote(model.variables[walk[0]].name) + "".join(steps)
