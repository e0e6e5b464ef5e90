"""Runs a whole plan: sets held-out cases aside, builds the model, and evaluates the checks."""

from __future__ import annotations

from dataclasses import dataclass

from bnspec.compiler.plan import Plan
from bnspec.core.diagnostics import Diagnostic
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
        return (*self.plan.warnings, *self.build.fit.warnings)


def build_plan(plan: Plan, workers: Workers, *, explain: bool = True) -> Build:
    sample = plan.sample
    if sample and isinstance(sample.cases, Shards) and sample.cases.countable and not (plan.steps or sample.test):
        return build(plan, sample.cases, workers)
    training, _ = split(plan)
    return build(plan, training.coded() if training else None, workers, explain=explain)


def run(plan: Plan, workers: Workers, *, explain: bool = True) -> Outcome:
    built = build_plan(plan, workers, explain=explain)
    return Outcome(plan, built, *evaluate(plan, built, workers))
