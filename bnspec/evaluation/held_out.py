"""Tries a plan on cases that its model was not built on: those of `data.test`, else by cross-validation."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from bnspec.compiler.claims import Metric
from bnspec.compiler.plan import Plan
from bnspec.core.arrays import Bools, Floats, Ints
from bnspec.core.diagnostics import BnspecError
from bnspec.core.executor import SERIAL, Executor
from bnspec.core.model import Model
from bnspec.core.seeds import derive
from bnspec.data.cases import Cases
from bnspec.data.coded import Data
from bnspec.data.files.source import Source
from bnspec.evaluation.figures import Losses, loss_figure, target_figure
from bnspec.evaluation.metrics import Scored, prediction
from bnspec.evaluation.records import Figure, HeldOut
from bnspec.inference.query import Events
from bnspec.inference.rows import log_likelihood, predict
from bnspec.pipeline.build import Build, build
from bnspec.pipeline.load import Dataset

_ENOUGH_CASES, _MOST_BUILDS = 1_000, 50
Outcome = TypeVar("Outcome")
Measure = Callable[[Build, Data, Executor], Outcome]
Task = tuple[int, tuple[int, ...] | None]
"""A target and its evidence."""


def trials(
    plan: Plan,
    dataset: Dataset,
    measure: Measure[Outcome],
    executor: Executor,
    built: Build | None = None,
    again: Measure[Outcome] | None = None,
) -> tuple[list[Outcome], int]:
    """What `measure` makes of each build and its held-out cases, and how many times each case is held out.

    `built` is the plan's own build, if it is at hand. `again` takes the place of `measure` after the first dealing.
    """
    training, test = dataset.split(plan.seed)
    if test:
        built = built or build(plan, training.coded(), executor, source=dataset.source, explain=False)
        return [measure(built, test.coded(built.model.variables), executor)], 1
    repeats = _repeats(plan, training.count)
    dealings = [(plan.seed, measure), *((derive(plan.seed, "repeat", k), again or measure) for k in range(1, repeats))]
    folds = [(seed, held, own) for seed, own in dealings for held in training.folds(plan.folds, seed)]
    # A fold may travel to a cluster, and a DataFrame is too large to take along for an error's sake.
    source = dataset.source if dataset.source.frame is None else None
    try:
        return executor.map(partial(_fold, plan, training, source), folds, "cross-validation"), repeats
    except BnspecError as failure:
        found = (replace(each, message=f"in cross-validation, {each.message}") for each in failure.diagnostics)
        raise BnspecError(*found) from None


def _repeats(plan: Plan, count: int) -> int:
    """With few cases, how they are dealt into folds moves a metric nearly as much as the cases themselves do."""
    return 1 if plan.folds >= count else max(1, min(round((_ENOUGH_CASES / count) ** 2), _MOST_BUILDS // plan.folds))


def _fold(plan: Plan, cases: Cases, source: Source | None, fold: tuple[int, Ints, Measure[Outcome]]) -> Outcome:
    seed, held, measure = fold
    plan, (training, test) = replace(plan, seed=seed), cases.apart(held)
    built = build(plan, training.coded(), SERIAL, source=source, explain=False, intervals=False)
    return measure(built, test.coded(built.model.variables), SERIAL)


def task_of(metric: Metric) -> Task:
    assert metric.target is not None
    return metric.target, metric.given and tuple(sorted(metric.given))


def named(plan: Plan, task: Task) -> tuple[str, tuple[str, ...] | None]:
    target, given = task
    return plan.variables[target].name, tuple(plan.variables[v].name for v in given) if given else None


@dataclass(frozen=True, eq=False)
class _Fold:
    cases: int
    total: int
    loss: float
    impossible: int
    scored: dict[tuple[Task, Events], Scored]
    """By task and subgroup."""
    losses: dict[Events, Losses]


def evaluate(plan: Plan, dataset: Dataset, built: Build, metrics: Sequence[Metric], executor: Executor) -> HeldOut:
    metrics = list(dict.fromkeys(metrics))
    folds, repeats = trials(plan, dataset, partial(_measure, metrics), executor, built)

    scored = {key: [fold.scored[key] for fold in folds] for key in folds[0].scored}
    records = {
        (task, when): prediction(plan.variables[task[0]], named(plan, task)[1], own, repeats)
        for (task, when), own in scored.items()
    }

    def figure(metric: Metric) -> Figure:
        if metric.target is None:
            return loss_figure(metric, [fold.losses[metric.when] for fold in folds], repeats)
        key = task_of(metric), metric.when
        return target_figure(metric, plan.variables[metric.target], records[key], scored[key], repeats)

    return HeldOut(
        source="test" if dataset.test else "cross_validation",
        folds=len(folds) // repeats,
        cases=sum(fold.cases for fold in folds) // repeats,
        log_loss=finite(sum(fold.loss for fold in folds) / sum(fold.total for fold in folds)),
        impossible=math.ceil(sum(fold.impossible for fold in folds) / repeats),
        predictions=tuple(record for (_, when), record in records.items() if not when),
        figures=tuple(map(figure, metrics)),
        repeats=repeats,
    )


def _measure(metrics: Sequence[Metric], built: Build, data: Data, _: Executor) -> _Fold:
    losses, subgroups = {}, [metric.when for metric in metrics if metric.target is None]
    try:
        logs = log_likelihood(built.model, data.codes)
        loss, impossible = _summed(logs, data)
    except BnspecError:
        if subgroups:
            raise
        loss, impossible = math.nan, 0
    scale = data.scale if data.table_scales is None else float(data.table_scales.min())
    for when in subgroups:
        rows = _members(data, when)
        losses[when] = Losses(-logs[rows], data.weights[rows], data.cases[rows], scale)
    wanted = dict.fromkeys((task_of(metric), metric.when) for metric in metrics if metric.target is not None)
    scored = {(task, when): score(built.model, data, *task, when) for task, when in wanted}
    return _Fold(data.count, data.total, loss, impossible, scored, losses)


def total_loss(model: Model, data: Data) -> tuple[float, int]:
    """The weighted sum of -ln P(case), and the cases that make it infinite."""
    return _summed(log_likelihood(model, data.codes), data)


def _summed(logs: Floats, data: Data) -> tuple[float, int]:
    return max(0.0, -math.fsum(logs * data.weights)), int(data.cases[np.isinf(logs)].sum())


def _members(data: Data, when: Events) -> Bools:
    rows = np.ones(len(data.weights), np.bool_)
    for v, states in when:
        rows &= np.isin(data.codes[v], states)
    return rows


def score(model: Model, data: Data, target: int, given: Iterable[int] | None, when: Events = ()) -> Scored:
    known = (data.codes[target] < data.sizes[target]) & _members(data, when)
    codes = np.compress(known, data.codes, axis=1)
    observed = codes[target].astype(np.int64)
    for v in set(range(len(codes))).difference(range(len(codes)) if given is None else given):
        codes[v] = data.sizes[v]
    scale = data.scale if data.table_scales is None else float(data.table_scales[target])
    return Scored(predict(model, target, codes), observed, data.weights[known], data.cases[known], scale)


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
