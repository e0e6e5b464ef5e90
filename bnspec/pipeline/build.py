"""Builds a model from a plan and its training cases: the graph, then the tables."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace

from bnspec.compiler.plan import Plan
from bnspec.core.data import Data
from bnspec.core.diagnostics import BnspecError, Origin, Span
from bnspec.core.knowledge import ExpertTable, TableKnowledge
from bnspec.core.model import Model
from bnspec.core.shards import Shards
from bnspec.core.workers import Workers
from bnspec.parameters.conflicts import find_conflicts
from bnspec.parameters.em_records import EmRecord
from bnspec.parameters.fit import Fit, Fitter
from bnspec.pipeline.fitting import fit_tables, no_counts
from bnspec.pipeline.graphs import Graphs, find_graphs


@dataclass(frozen=True, eq=False)
class Build:
    model: Model
    data: Data | Shards | None
    """The training cases."""
    graphs: Graphs
    knowledge: TableKnowledge
    """The plan's, with the tables that a merge kept."""
    fit: Fit
    em: EmRecord | None
    fit_seconds: float

    @property
    def cases(self) -> int:
        return self.data.cases if isinstance(self.data, Data) else self.data.count if self.data else 0


def build(
    plan: Plan, data: Data | Shards | None, workers: Workers, *, explain: bool = True, intervals: bool = True
) -> Build:
    """`explain` asks the structure steps for their bootstraps and their verdicts on beliefs.

    Without `intervals` only the fit's tables are of use. Shards serve a plan that has no structure step.
    """
    graphs = Graphs(plan.graph) if isinstance(data, Shards) else find_graphs(plan, data, workers, explain=explain)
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
    fit, em = fit_tables(plan, graphs.graph, knowledge, plan.fit, data, workers, intervals=intervals)
    model = Model(plan.name, variables, graphs.graph, fit.tables, graphs.open_edges, plan.description)
    return Build(model, data, graphs, knowledge, fit, em, time.perf_counter() - started)


def _with_inherited(plan: Plan, graphs: Graphs, workers: Workers) -> TableKnowledge:
    """An input's table is kept. Where it breaks a constraint, the nearest table that does not takes its place."""
    kept = {v: pair for v, pair in graphs.inherited.items() if v not in plan.knowledge.tables}
    wanted = no_counts(plan.variables, graphs.graph)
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
