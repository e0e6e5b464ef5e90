"""Fits the tables of a graph to a plan's cases, and finds the line of a case that the expert ruled out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnspec.compiler.plan import FitStep, Plan
from bnspec.core.arrays import Floats
from bnspec.core.data import Data
from bnspec.core.diagnostics import BnspecError, Diagnostic, Span, error
from bnspec.core.graph import Graph
from bnspec.core.knowledge import Assignment, TableKnowledge
from bnspec.core.model import table_shape
from bnspec.core.shards import Shards
from bnspec.core.variable import Variable
from bnspec.core.workers import Workers
from bnspec.parameters.em_records import EmRecord
from bnspec.parameters.fit import Fit, Fitter, impossible_cells

_MOST_LOCATED = 5


def no_counts(variables: Sequence[Variable], graph: Graph) -> list[Floats]:
    return [np.zeros(table_shape(variables, v, parents)) for v, parents in enumerate(graph)]


def fit_tables(
    plan: Plan,
    graph: Graph,
    knowledge: TableKnowledge,
    step: FitStep,
    data: Data | Shards | None,
    workers: Workers,
    *,
    intervals: bool = True,
) -> tuple[Fit, EmRecord | None]:
    fitter = Fitter(plan.variables, graph, knowledge, method=step.method, ess=step.ess, seed=plan.seed, workers=workers)
    if data is None:
        return fitter.fit(no_counts(plan.variables, graph)), None
    from bnspec.core.counts import graph_counts

    counts = data.counts(graph) if isinstance(data, Shards) else graph_counts(data, graph)
    _refuse_impossible(plan, knowledge, data.variables, counts)
    if isinstance(data, Shards) or data.complete:
        return fitter.fit(counts), None
    from bnspec.parameters.em import estimate
    from bnspec.parameters.em_cases import ImpossibleCase

    try:
        return estimate(data, fitter, plan.seed, workers, intervals=intervals)
    except ImpossibleCase as failure:
        found, line = failure.diagnostics[0], _line(plan, data.variables, failure.known)
        raise BnspecError(replace(found, spans=(*found.spans, line))) from None


def _refuse_impossible(
    plan: Plan, knowledge: TableKnowledge, variables: Sequence[Variable], counts: Sequence[Floats]
) -> None:
    """A zero of the expert's stays zero, so a case that hits one cannot be fitted."""
    found: list[Diagnostic] = []
    for states, origin in impossible_cells(counts, knowledge)[:_MOST_LOCATED]:
        case = ", ".join(f"{variables[v].name}={variables[v].states[state]}" for v, state in states)
        spans = origin.span.saying(origin.span.label or "a zero here"), _line(plan, variables, states)
        hint = "correct the case, or replace the zero with a small probability"
        found += error("impossible-case", f"a table rules out a case with {case}", *spans, hint=hint).diagnostics
    if found:
        raise BnspecError(*found)


def _line(plan: Plan, variables: Sequence[Variable], states: Assignment) -> Span:
    from bnspec.formats.tables.cases import locate

    assert plan.sample
    source = plan.sample.source
    return locate(source, variables, states) if source.paths or source.frame is not None else Span(plan.file)
