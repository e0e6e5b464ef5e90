"""Builds a model from a plan and its training cases: the graph, then the tables."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnspec.compiler.plan import FitStep, Plan
from bnspec.core.arrays import Floats
from bnspec.core.data import Data
from bnspec.core.diagnostics import BnspecError, Diagnostic, Origin, Span, error
from bnspec.core.graph import Graph
from bnspec.core.knowledge import ExpertTable, TableKnowledge
from bnspec.core.model import Model, table_shape
from bnspec.core.variable import Variable
from bnspec.core.workers import Workers
from bnspec.parameters.conflicts import find_conflicts
from bnspec.parameters.em import EmRecord, estimate
from bnspec.parameters.fit import Fit, Fitter, impossible_cells
from bnspec.pipeline.graphs import Graphs, find_graphs

_MOST_LOCATED = 5


@dataclass(frozen=True, eq=False)
class Build:
    model: Model
    data: Data | None
    """The training cases."""
    graphs: Graphs
    knowledge: TableKnowledge
    """The plan's, with the tables that a merge kept."""
    fit: Fit
    em: EmRecord | None
    fit_seconds: float


def build(plan: Plan, data: Data | None, workers: Workers, *, explain: bool = True) -> Build:
    """`explain` asks the structure steps for their bootstraps and their verdicts on beliefs."""
    graphs = find_graphs(plan, data, workers, explain=explain)
    started = time.perf_counter()
    variables = plan.variables
    if data:
        variables = tuple(
            replace(a, cuts=b.cuts) if b.cuts else a for a, b in zip(variables, data.variables, strict=True)
        )
    knowledge = plan.knowledge
    if plan.steps and any(constraint.if_linked is not None for constraint in knowledge.constraints):
        conflicts = find_conflicts(variables, graphs.graph, knowledge)
        if any(conflict.severity == "error" for conflict in conflicts):
            raise BnspecError(*conflicts)
    if plan.fit.keeps_tables and graphs.inherited:
        knowledge = _with_inherited(plan, graphs, workers)
    fit, em = fit_tables(plan, graphs.graph, knowledge, plan.fit, data, workers)
    model = Model(plan.name, variables, graphs.graph, fit.tables, graphs.open_edges, plan.description)
    return Build(model, data, graphs, knowledge, fit, em, time.perf_counter() - started)


def fit_tables(
    plan: Plan, graph: Graph, knowledge: TableKnowledge, step: FitStep, data: Data | None, workers: Workers
) -> tuple[Fit, EmRecord | None]:
    fitter = Fitter(plan.variables, graph, knowledge, method=step.method, ess=step.ess, seed=plan.seed, workers=workers)
    if data is None:
        return fitter.fit(_no_counts(plan.variables, graph)), None
    _refuse_impossible(plan, knowledge, data)
    return estimate(data, fitter, plan.seed, workers)


def _no_counts(variables: Sequence[Variable], graph: Graph) -> list[Floats]:
    return [np.zeros(table_shape(variables, v, parents)) for v, parents in enumerate(graph)]


def _with_inherited(plan: Plan, graphs: Graphs, workers: Workers) -> TableKnowledge:
    """An input's table is kept. Where it breaks a constraint, the nearest table that does not takes its place."""
    kept = {v: pair for v, pair in graphs.inherited.items() if v not in plan.knowledge.tables}
    wanted = _no_counts(plan.variables, graphs.graph)
    for v, (_, table) in kept.items():
        wanted[v] = table
    constraints = tuple(constraint for constraint in plan.knowledge.constraints if constraint.child in kept)
    if constraints:
        fitter = Fitter(plan.variables, graphs.graph, TableKnowledge(constraints), method="cml", workers=workers)
        nearest = fitter.tables(wanted)
        for constraint in constraints:
            wanted[constraint.child] = nearest[constraint.child]
    tables = {
        v: ExpertTable(
            v, graphs.graph[v], wanted[v], math.inf, Origin(name, Span(plan.file, label=f"network `{name}`"))
        )
        for v, (name, _) in kept.items()
    }
    return TableKnowledge(plan.knowledge.constraints, {**plan.knowledge.tables, **tables})


def _refuse_impossible(plan: Plan, knowledge: TableKnowledge, data: Data) -> None:
    """A zero of the expert's stays zero, so a case that hits one cannot be fitted."""
    if not knowledge.tables or plan.sample is None:
        return
    from bnspec.core.counts import family_counts
    from bnspec.formats.tables.cases import locate

    counts = [np.zeros(0)] * len(plan.variables)
    for v, table in knowledge.tables.items():
        counts[v] = family_counts(data, v, table.parents)
    found: list[Diagnostic] = []
    for assignment, origin in impossible_cells(counts, knowledge)[:_MOST_LOCATED]:
        case = ", ".join(f"{plan.variables[v].name}={plan.variables[v].states[state]}" for v, state in assignment)
        spans = (
            origin.span.saying(origin.span.label or "probability 0"),
            locate(plan.sample.source, data.variables, assignment),
        )
        hint = "correct the case, or give the state a small probability"
        found += error("impossible-case", f"a table rules out a case with {case}", *spans, hint=hint).diagnostics
    if found:
        raise BnspecError(*found)
