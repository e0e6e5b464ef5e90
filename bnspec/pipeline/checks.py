"""Evaluates a plan's checks on its finished model."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from bnspec.compiler.claims import Check, Independence, Influence, Link, Metric, Probability, Quantity, Rows
from bnspec.compiler.plan import Plan
from bnspec.core.cases import Cases
from bnspec.core.diagnostics import BnspecError, error
from bnspec.core.model import Model
from bnspec.core.quoting import quote
from bnspec.core.shards import Shards
from bnspec.core.workers import Workers
from bnspec.inference.query import posterior
from bnspec.parameters.records import Verdict
from bnspec.pipeline import graph_checks, held_out
from bnspec.pipeline.arithmetic import NOISE, holds, quantities
from bnspec.pipeline.build import Build
from bnspec.pipeline.check_records import CheckResult, HeldOut
from bnspec.pipeline.queries import answer
from bnspec.spec.syntax import Comparison

Finding = tuple[bool, str, Mapping[str, float]]
"""Whether a check holds, what was found, and the values."""
_MOST_LISTED = 10


def evaluate(plan: Plan, built: Build, workers: Workers) -> tuple[tuple[CheckResult, ...], HeldOut | None]:
    sides = (side for check in plan.checks if isinstance(check.claim, Comparison) for side in check.claim.sides)
    metrics = [quantity for quantity in quantities(*sides) if isinstance(quantity, Metric)]
    tried: HeldOut | BnspecError | None = None
    if plan.sample and (metrics or plan.sample.test):
        try:
            tried = held_out.evaluate(plan, built, metrics, workers)
        except BnspecError as failure:
            tried = failure
    return tuple(map(_Judge(plan, built, tried).result, plan.checks)), tried if isinstance(tried, HeldOut) else None


@dataclass(frozen=True)
class _Judge:
    """Whatever raises an error here is a check that cannot run."""

    plan: Plan
    built: Build
    tried: HeldOut | BnspecError | None
    known: dict[Quantity, float] = field(default_factory=dict)

    def result(self, check: Check) -> CheckResult:
        try:
            passed, message, values = self.finding(check)
        except BnspecError as failure:
            first = failure.diagnostics[0]
            return CheckResult(check.origin, "cannot_run", first.message + (first.hint and f"\nhint: {first.hint}"))
        finite = {text: value for text, value in values.items() if math.isfinite(value)}
        return CheckResult(check.origin, "passed" if passed else "failed", message, finite)

    def finding(self, check: Check) -> Finding:
        match claim := check.claim:
            case Comparison():
                return self.comparison(claim)
            case Influence():
                return _influence(self.built.model, claim)
            case Link():
                return *graph_checks.link(self.built.model, claim), {}
            case Independence():
                return *graph_checks.independence(self.built.model, claim), {}
        self.cases()
        rejected = [verdict for verdict in self.built.fit.verdicts if verdict.rejected]
        head = f"the data reject {len(rejected)} of {len(self.built.fit.verdicts)}"
        return not rejected, "\n".join([head, *map(_rejection, rejected[:_MOST_LISTED])]), {"rejected": len(rejected)}

    def comparison(self, claim: Comparison[Quantity]) -> Finding:
        values = {quantity: self.value(quantity) for quantity in quantities(*claim.sides)}
        passed = holds(claim, values)
        # The figures shown must bear the verdict out: 0.39999 fails `>= 0.4`, so it cannot be shown as 0.4.
        for digits in range(4, 18):
            shown = {q: f"{value:.{16 if isinstance(q, Rows) else digits}g}" for q, value in values.items()}
            if holds(claim, {quantity: float(text) for quantity, text in shown.items()}) == passed:
                break
        message = ", ".join(f"{quantity.text} = {text}" for quantity, text in shown.items())
        if isinstance(tried := self.tried, HeldOut) and any(isinstance(quantity, Metric) for quantity in values):
            message += " on the test cases" if tried.source == "test" else f" by {tried.folds}-fold cross-validation"
        if math.inf in values.values():
            message += "\nthe model gives probability 0 to a held-out case"
        return passed, message, {quantity.text: value for quantity, value in values.items()}

    def value(self, quantity: Quantity) -> float:
        if isinstance(quantity, Probability):
            if quantity not in self.known:
                self.known[quantity] = float(answer(self.built.model, quantity)["probability"])
            return self.known[quantity]
        cases = self.cases()
        if isinstance(quantity, Metric):
            return self.metric(quantity)
        return cases.count if isinstance(quantity, Rows) else cases.missing(quantity.variable) / cases.count

    def cases(self) -> Cases | Shards:
        if self.plan.sample is None:
            raise error("cannot-run", "this check needs data, and the spec has none")
        return self.plan.sample.cases

    def metric(self, metric: Metric) -> float:
        if isinstance(self.tried, BnspecError):
            raise self.tried
        assert self.tried
        if metric.target is None:
            return math.inf if self.tried.log_loss is None else self.tried.log_loss
        names = held_out.named(self.plan, held_out.task_of(metric))
        record = next(own for own in self.tried.predictions if (own.target, own.given) == names)
        if not record.cases:
            raise error("cannot-run", f"no held-out case has a value for `{record.target}`")
        if record.impossible:
            message = f"the model rules out the evidence of {record.impossible} of the {record.cases} held-out cases"
            raise error("cannot-run", message, hint="fit with a prior, or give the zeros a small probability")
        value: float | None = getattr(record, metric.name)
        if value is None and metric.name == "auc":
            message = f"`auc` needs cases with different states of `{record.target}` that are held out together"
            raise error("cannot-run", message, hint="hold out more cases, or lower `folds`")
        return math.inf if value is None else value


def _rejection(verdict: Verdict) -> str:
    rows = []
    for row in verdict.counts:
        given = ", ".join(f"{quote(name)}={quote(state)}" for name, state in row.given.items())
        counts = ", ".join(f"{count:.0f} {quote(state)}" for state, count in row.counts.items())
        rows.append(f"\n  {quote(verdict.variable)}{given and ' | '}{given}: {counts}")
    return f"{verdict.origin.span}: {verdict.origin.text} (p = {verdict.p_value:.2g})" + "".join(rows)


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
