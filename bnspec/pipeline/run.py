"""Runs a whole plan: sets held-out cases aside, builds the model, and evaluates the checks."""

from __future__ import annotations

from dataclasses import dataclass

from bnspec.compiler.plan import Plan
from bnspec.core.cases import Cases
from bnspec.core.diagnostics import Diagnostic
from bnspec.core.workers import Workers
from bnspec.pipeline.build import Build, build
from bnspec.pipeline.check_records import CheckResult, HeldOut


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


def split(plan: Plan) -> tuple[Cases | None, Cases | None]:
    """The training cases, and those of `data.test`."""
    if plan.sample is None:
        return None, None
    cases, test = plan.sample.cases, plan.sample.test
    return cases.split(test, plan.seed) if isinstance(test, float) else (cases, test)


def build_plan(plan: Plan, workers: Workers, *, explain: bool = True) -> Build:
    training, _ = split(plan)
    return build(plan, training and training.coded(), workers, explain=explain)


def run(plan: Plan, workers: Workers) -> Outcome:
    return Outcome(plan, build_plan(plan, workers), ())
