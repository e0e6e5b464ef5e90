"""Fits the tables of a graph to a plan's cases, and finds the line of a case that the expert ruled out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnspec.cluster.shards import Shards
from bnspec.compiler.plan import FitStep, Plan
from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import BnspecError, Diagnostic, Span, error
from bnspec.core.executor import SERIAL, Executor
from bnspec.core.graph import Graph
from bnspec.core.knowledge import TableKnowledge
from bnspec.core.tables import Assignment, table_shape
from bnspec.core.variable import Variable
from bnspec.data.coded import Data
from bnspec.data.files.source import Source
from bnspec.parameters.em.records import EmRecord
from bnspec.parameters.facts.records import Fact
from bnspec.parameters.fit import Fit, Fitter, impossible_cells
from bnspec.parameters.layout import TableLayout
from bnspec.parameters.methods import METHODS
from bnspec.pipeline.overall import Fitted, meeting_overalls

_MOST_LOCATED = 5


def no_counts(variables: Sequence[Variable], graph: Graph) -> list[Floats]:
    return [np.zeros(table_shape(variables, v, parents)) for v, parents in enumerate(graph)]


def with_cuts(plan: Plan, data: Data | Shards | None) -> tuple[Variable, ...]:
    """The plan's variables, with the bins that the training cases gave."""
    if not data:
        return plan.variables
    return tuple(
        replace(a, cuts=b.cuts, means=b.means, plausible=b.plausible) if b.cuts else a
        for a, b in zip(plan.variables, data.variables, strict=True)
    )


def fit_tables(
    plan: Plan,
    graph: Graph,
    knowledge: TableKnowledge,
    step: FitStep,
    data: Data | Shards | None,
    executor: Executor,
    *,
    source: Source | None = None,
    intervals: bool = True,
) -> tuple[Fit, EmRecord | None]:
    """`source` is where the data were read, in which to find the line of an impossible case."""
    variables = with_cuts(plan, data)

    def fitted(pooled: Sequence[Fact] = ()) -> Fitted:
        told = replace(plan, facts=(*plan.facts, *pooled)) if pooled else plan
        return meeting_overalls(
            variables,
            graph,
            knowledge,
            told.facts,
            lambda own: _fit(told, graph, own, step, data, executor, source, intervals),
        )

    if not knowledge.overall_estimates:
        return fitted()
    from bnspec.pipeline.panel import meeting_pools

    return meeting_pools(TableLayout(variables, graph), knowledge, data, fitted)


def check_facts(plan: Plan) -> None:
    """Raises the errors that no cases could mend. Where the graph is learned, only a run can tell."""
    if not plan.steps:
        try:
            fit_tables(plan, plan.graph, plan.knowledge, plan.fit, None, SERIAL)
        except BnspecError as failure:
            if failure.diagnostics[0].code in ("conflicting-facts", "bad-fact", "too-large"):
                raise


def aim_of(plan: Plan, step: FitStep, data: Data | Shards | None) -> tuple[Data, int] | None:
    """The cases and the target, where the fit tunes the tables to predict one."""
    if plan.target is not None and isinstance(data, Data) and step.method == "posterior" and not step.ess:
        return data, plan.target
    return None


def _fit(
    plan: Plan,
    graph: Graph,
    knowledge: TableKnowledge,
    step: FitStep,
    data: Data | Shards | None,
    executor: Executor,
    source: Source | None,
    intervals: bool,
) -> tuple[Fit, EmRecord | None]:
    fitter = Fitter(
        with_cuts(plan, data),
        graph,
        knowledge,
        facts=plan.facts if METHODS[step.method].constrained else (),
        aim=aim_of(plan, step, data),
        method=step.method,
        ess=step.ess,
        seed=plan.seed,
        executor=executor,
        reviews=intervals,
    )
    if data is None:
        return fitter.fit(no_counts(plan.variables, graph)), None
    from bnspec.data.counts import graph_counts

    counts = data.counts(graph) if isinstance(data, Shards) else graph_counts(data, graph)
    _refuse_impossible(source, knowledge, data.variables, counts)
    if isinstance(data, Shards) or data.complete:
        return fitter.fit(counts), None
    from bnspec.parameters.em.e_step import ImpossibleCase
    from bnspec.parameters.em.iteration import estimate

    try:
        return estimate(data, fitter, plan.seed, executor, intervals=intervals)
    except ImpossibleCase as failure:
        found, line = failure.diagnostics[0], _line(source, data.variables, failure.known)
        raise BnspecError(replace(found, spans=(*found.spans, *line))) from None


def _refuse_impossible(
    source: Source | None, knowledge: TableKnowledge, variables: Sequence[Variable], counts: Sequence[Floats]
) -> None:
    """A zero of the expert's stays zero, so a case that hits one cannot be fitted."""
    found: list[Diagnostic] = []
    for states, origin in impossible_cells(variables, counts, knowledge)[:_MOST_LOCATED]:
        case = ", ".join(f"{variables[v].name}={variables[v].states[state]}" for v, state in states)
        spans = origin.span.saying(origin.span.label or "a zero here"), *_line(source, variables, states)
        hint = "correct the case, or replace the zero with a small probability"
        found += error("impossible-case", f"a table rules out a case with {case}", *spans, hint=hint).diagnostics
    if found:
        raise BnspecError(*found)


def _line(source: Source | None, variables: Sequence[Variable], states: Assignment) -> list[Span]:
    from bnspec.data.coding.rows import locate

    return [locate(source, variables, states)] if source else []
