"""Tries a plan on cases that its model was not built on: those of `data.test`, else by cross-validation."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from bnspec.compiler.claims import Metric
from bnspec.compiler.plan import Plan
from bnspec.core.arrays import Ints
from bnspec.core.cases import Cases
from bnspec.core.data import Data
from bnspec.core.diagnostics import BnspecError
from bnspec.core.model import Model
from bnspec.core.shards import at_hand
from bnspec.core.workers import SERIAL, Workers
from bnspec.inference.predict import log_likelihood, predict
from bnspec.pipeline.build import Build, build
from bnspec.pipeline.check_records import HeldOut
from bnspec.pipeline.metrics import Scored, prediction

Outcome = TypeVar("Outcome")
Task = tuple[int, tuple[int, ...] | None]
"""A target and its evidence."""


def split(plan: Plan) -> tuple[Cases | None, Cases | None]:
    """The training cases, and those of `data.test`."""
    if plan.sample is None:
        return None, None
    cases, test = at_hand(plan.sample.cases), plan.sample.test
    return cases.split(test, plan.seed) if isinstance(test, float) else (cases, test)


def trials(
    plan: Plan, judge: Callable[[Build, Data, Workers], Outcome], workers: Workers, built: Build | None = None
) -> list[Outcome]:
    """What `judge` makes of each build and its held-out cases. `built` is the plan's own build, if it is at hand."""
    training, test = split(plan)
    assert training
    if test:
        built = built or build(plan, training.coded(), workers, explain=False)
        return [judge(built, test.coded(built.model.variables), workers)]
    folds = training.folds(plan.folds, plan.seed)
    assert plan.sample
    # The plan may travel to a cluster, so it takes the coded cases and not their source.
    light = replace(plan, sample=replace(plan.sample, source=replace(plan.sample.source, frame=None), cases=training))
    try:
        return workers.map(partial(_fold, light, judge), folds, "cross-validation")
    except BnspecError as failure:
        found = (replace(each, message=f"in cross-validation, {each.message}") for each in failure.diagnostics)
        raise BnspecError(*found) from None


def _fold(plan: Plan, judge: Callable[[Build, Data, Workers], Outcome], held: Ints) -> Outcome:
    assert plan.sample
    training, test = at_hand(plan.sample.cases).apart(held)
    built = build(plan, training.coded(), SERIAL, explain=False, intervals=False)
    return judge(built, test.coded(built.model.variables), SERIAL)


def task_of(metric: Metric) -> Task:
    assert metric.target is not None
    return metric.target, metric.given and tuple(sorted(metric.given))


def named(plan: Plan, task: Task) -> tuple[str, tuple[str, ...] | None]:
    target, given = task
    return plan.variables[target].name, tuple(plan.variables[v].name for v in given) if given else None


def evaluate(plan: Plan, built: Build, metrics: Sequence[Metric], workers: Workers) -> HeldOut:
    assert plan.sample
    tasks = list(dict.fromkeys(task_of(metric) for metric in metrics if metric.target is not None))
    whole = any(metric.target is None for metric in metrics)
    cases, losses, impossible, scored = zip(*trials(plan, partial(_judge, tasks, whole), workers, built), strict=True)
    return HeldOut(
        source="test" if plan.sample.test else "cross_validation",
        folds=len(cases),
        cases=sum(cases),
        log_loss=finite(sum(losses) / sum(cases)),
        impossible=sum(impossible),
        predictions=tuple(
            prediction(plan.variables[task[0]], named(plan, task)[1], folds)
            for task, folds in zip(tasks, zip(*scored, strict=True), strict=True)
        ),
    )


def _judge(
    tasks: Sequence[Task], whole: bool, built: Build, data: Data, _: Workers
) -> tuple[int, float, int, list[Scored]]:
    try:
        loss, impossible = total_loss(built.model, data)
    except BnspecError:
        if whole:
            raise
        loss, impossible = math.nan, 0
    return data.cases, loss, impossible, [score(built.model, data, *task) for task in tasks]


def total_loss(model: Model, data: Data) -> tuple[float, int]:
    """The sum of -ln P(case), and the cases that make it infinite."""
    logs = log_likelihood(model, data.codes)
    return max(0.0, -math.fsum(logs * data.weights)), int(data.weights[np.isinf(logs)].sum())


def score(model: Model, data: Data, target: int, given: Iterable[int] | None) -> Scored:
    known = data.codes[target] < data.sizes[target]
    codes = np.compress(known, data.codes, axis=1)
    observed = codes[target].astype(np.int64)
    for v in set(range(len(codes))).difference(range(len(codes)) if given is None else given):
        codes[v] = data.sizes[v]
    return Scored(predict(model, target, codes), observed, data.weights[known])


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
