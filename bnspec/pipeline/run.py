"""Runs a whole plan: sets held-out cases aside, builds the model, and evaluates the checks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from bnspec.compiler.plan import Plan
from bnspec.core.diagnostics import Diagnostic, warning
from bnspec.core.model import Model
from bnspec.core.shards import Shards
from bnspec.core.workers import Workers
from bnspec.pipeline.build import Build, build
from bnspec.pipeline.check_records import CheckResult, HeldOut
from bnspec.pipeline.checks import evaluate
from bnspec.pipeline.held_out import split


@dataclass(frozen=True, eq=False)
class Outcome:
    plan: Plan
    build: Build
    checks: tuple[CheckResult, ...]
    held_out: HeldOut | None = None
    """Present when the spec has `data.test`, or a check on a metric."""

    @property
    def ok(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        return (*self.plan.warnings, *_surprises(self.plan, self.build.model), *self.build.fit.warnings)


def _surprises(plan: Plan, model: Model) -> Iterator[Diagnostic]:
    """Statements that hold to the letter in a learned graph, and perhaps not as they were meant."""
    graph, names = model.graph, [variable.name for variable in model.variables]
    for constraint in plan.knowledge.constraints if plan.steps else ():
        if constraint.if_linked not in (None, *graph[constraint.child]):
            yield warning("unused", "the graph lacks this edge, so this has no effect", constraint.origin.span)
    beliefs = plan.opinions["expert"].beliefs if plan.steps and "expert" in plan.opinions else ()
    stated = {belief.edge for belief in beliefs}
    for belief in beliefs:
        parent, child = belief.edge
        if not belief.exists and child in graph[parent] and (child, parent) not in stated:
            edge = f"{names[child]} -> {names[parent]}"
            hint = f"add `no edge {edge}` if you mean that they are not linked at all"
            yield warning("linked-in-reverse", f"the model has `{edge}` instead", belief.origin.span, hint=hint)


def build_plan(plan: Plan, workers: Workers, *, explain: bool = True) -> Build:
    sample = plan.sample
    if sample and isinstance(sample.cases, Shards) and sample.cases.countable and not (plan.steps or sample.test):
        return build(plan, sample.cases, workers)
    training, _ = split(plan)
    return build(plan, training.coded() if training else None, workers, explain=explain)


def run(plan: Plan, workers: Workers, *, explain: bool = True) -> Outcome:
    built = build_plan(plan, workers, explain=explain)
    return Outcome(plan, built, *evaluate(plan, built, workers))
