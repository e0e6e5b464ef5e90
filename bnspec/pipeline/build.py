"""Builds a model from a plan and its training cases: the graph, then the tables."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from bnspec.cluster.shards import Shards
from bnspec.compiler.facts import unlinked
from bnspec.compiler.plan import Plan
from bnspec.core.diagnostics import BnspecError, Diagnostic, Origin, Span, warning
from bnspec.core.diagram import Diagram, Utility
from bnspec.core.executor import Executor
from bnspec.core.expressions import quantities
from bnspec.core.graph import edges_of
from bnspec.core.knowledge import ExpertTable, TableKnowledge
from bnspec.core.model import Model
from bnspec.core.support import Support, rejection, unidentified_warnings
from bnspec.data.coded import Data
from bnspec.data.files.source import Source
from bnspec.inference.missing_links import gaps, refuse_gaps
from bnspec.inference.open_edges import refuse_unstated
from bnspec.parameters.em.records import EmRecord
from bnspec.parameters.fit import Fit, Fitter
from bnspec.pipeline.directions import unstated_edges
from bnspec.pipeline.labels import check_labels
from bnspec.pipeline.links import barred, choices, for_facts, for_outputs
from bnspec.pipeline.load import LoadedSpec
from bnspec.pipeline.structure import Graphs, find_graphs
from bnspec.pipeline.support import unidentified, with_empty_rows
from bnspec.pipeline.tables import fit_tables, no_counts, with_cuts


@dataclass(frozen=True, eq=False)
class Build:
    model: Model
    """A decision's table here is how the cases made it, which is what held-out cases follow too."""
    data: Data | Shards | None
    """The training cases."""
    graphs: Graphs
    """Its graph lacks the links that the model has only so that an effect can be estimated."""
    knowledge: TableKnowledge
    """The plan's, with the tables that a merge kept."""
    fit: Fit
    em: EmRecord | None
    fit_seconds: float
    utilities: tuple[Utility, ...]
    notes: tuple[Diagnostic, ...] = ()
    """Warnings on the spec's own build, which that of a fold need not repeat."""

    @cached_property
    def diagram(self) -> Diagram:
        return Diagram.of(self.model, self.utilities)

    @property
    def count(self) -> int:
        return self.data.count if self.data else 0

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        return (*self.graphs.warnings, *self.notes, *self.fit.warnings)

    @property
    def rejected(self) -> tuple[str, ...]:
        """The constraints and facts, as they were written."""
        return tuple(
            str(own.origin.text) for kind in (self.fit.verdicts, self.fit.facts) for own in kind if own.rejected
        )

    @property
    def rejections(self) -> tuple[Diagnostic, ...]:
        """For whoever does not see the run's summary or its report."""
        return tuple(
            rejection(f"this {kind} (p = {own.p_value:.2g})", own.origin.span)
            for kind, verdicts in (("constraint", self.fit.verdicts), ("fact", self.fit.facts))
            for own in verdicts
            if own.rejected
        )


def build(
    plan: Plan,
    data: Data | Shards | None,
    executor: Executor,
    *,
    source: Source | None = None,
    explain: bool = True,
    intervals: bool = True,
) -> Build:
    """`explain` asks the structure steps for their bootstraps and their verdicts on beliefs.

    Without `intervals` only the fit's tables are of use. Shards serve a plan that has no structure step.
    """
    graphs = Graphs(plan.graph) if isinstance(data, Shards) else find_graphs(plan, data, executor, explain=explain)
    started = time.perf_counter()
    variables = with_cuts(plan, data)
    knowledge, graph = plan.knowledge, graphs.graph
    if plan.steps:
        if isinstance(data, Data) and not plan.fit.keeps_tables:
            graphs = _with_facts(plan, graphs)
            graph = for_outputs(plan, graphs.graph, graphs.alike, data)
        if failures := list(unlinked(variables, graph, plan.facts, learned=True)):
            raise BnspecError(*(failure.diagnostics[0] for failure in failures))
    if plan.steps and any(constraint.if_linked is not None for constraint in knowledge.constraints):
        from bnspec.parameters.constraints.conflicts import find_conflicts

        conflicts = find_conflicts(variables, graph, knowledge.settled)
        if any(conflict.severity == "error" for conflict in conflicts):
            raise BnspecError(*conflicts)
    if plan.fit.keeps_tables and graphs.inherited:
        knowledge = _with_inherited(plan, graphs, executor)
    fit, em = fit_tables(plan, graph, knowledge, plan.fit, data, executor, source=source, intervals=intervals)
    earlier = plan.unstated.among({*edges_of(graph)})
    open_edges = graphs.open_edges | earlier.open_edges
    model = Model(
        plan.name,
        variables,
        graph,
        fit.tables,
        open_edges,
        plan.description,
        learned_edges=unstated_edges(plan, graph) - open_edges,
        trust_learned_directions=plan.trust_learned_directions,
        copies=tuple(dict.fromkeys((*graphs.copied_columns, *earlier.copies))),
        barred=barred(plan, graph, graphs.alike) if plan.steps and data else earlier.barred,
    )
    for fact in plan.facts:
        try:
            refuse_unstated(model, [setting for query in fact.queries for setting in query.do])
        except BnspecError as failure:
            raise BnspecError(failure.diagnostics[0].at(fact.origin.span)) from None
    return Build(model, data, graphs, knowledge, fit, em, time.perf_counter() - started, plan.utilities)


def _with_facts(plan: Plan, graphs: Graphs) -> Graphs:
    """The cases showed no direction for a link that only a fact brings, so it is open unless the spec states it."""
    graph = for_facts(plan, graphs.graph)
    if graph == graphs.graph:
        return graphs
    unsettled = unstated_edges(plan, graph).difference(edges_of(graphs.graph))
    return replace(graphs, graph=graph, open_edges=graphs.open_edges | unsettled)


def _with_inherited(plan: Plan, graphs: Graphs, executor: Executor) -> TableKnowledge:
    """An input's table is kept. Where it breaks a constraint, the nearest table that does not takes its place."""
    stated = {*plan.knowledge.tables, *(estimate.child for estimate in plan.knowledge.estimates)}
    kept = {v: pair for v, pair in graphs.inherited.items() if v not in stated}
    wanted = no_counts(plan.variables, graphs.graph)
    for v, (_, table) in kept.items():
        wanted[v] = table
    constraints = tuple(constraint for constraint in plan.knowledge.constraints if constraint.child in kept)
    if constraints:
        fitter = Fitter(plan.variables, graphs.graph, TableKnowledge(constraints), method="cml", executor=executor)
        nearest = fitter.tables(wanted)
        for constraint in constraints:
            wanted[constraint.child] = nearest[constraint.child]
    tables = {
        v: ExpertTable(
            v, graphs.graph[v], wanted[v], math.inf, Origin(name, Span(plan.file, label=f"network `{name}`"))
        )
        for v, (name, _) in kept.items()
    }
    return replace(plan.knowledge, tables={**plan.knowledge.tables, **tables})


def surprises(plan: Plan, model: Model) -> Iterator[Diagnostic]:
    """Statements that hold to the letter in this graph, and perhaps not as they were meant."""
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


def build_spec(loaded: LoadedSpec, executor: Executor, *, explain: bool = True) -> Build:
    """The spec's own model, built on all but the cases of `data.test`."""
    built = _on_own_cases(loaded, executor, explain=explain)
    for output in loaded.plan.outputs:
        refuse_gaps(built.model, gaps(built.model, quantities(output.expression)), *output.spans)
    refuse_gaps(built.model, gaps(built.model, choices(loaded.plan)), loaded.document.span("utilities"))
    return built


def _on_own_cases(loaded: LoadedSpec, executor: Executor, *, explain: bool) -> Build:
    plan, dataset = loaded.plan, loaded.dataset
    if dataset is None:
        return build(plan, None, executor, explain=explain)
    if (
        isinstance(dataset.cases, Shards)
        and dataset.cases.countable
        and not (plan.steps or dataset.test or plan.target is not None)
    ):
        return _with_support(plan, build(plan, dataset.cases, executor, source=dataset.source))
    data = dataset.split(plan.seed)[0].coded()
    built = build(plan, data, executor, source=dataset.source, explain=explain)
    notes = list(dataset.copies.warnings if dataset.copies else ())
    if built.em and built.em.hidden:
        from bnspec.pipeline.panel import in_force

        pooled = in_force(plan.variables, plan.knowledge.overall_estimates, built.data, built.fit)
        facts = (*plan.facts, *pooled)
        check_labels(loaded.document, built.model, built.knowledge, facts, built.em.hidden)
        support = Support(unidentified=unidentified(built.model, built.knowledge, facts, built.em.hidden, data))
        notes += unidentified_warnings(support, built.model.variables, Span(plan.file))
        built = replace(built, model=replace(built.model, support=support))
    return _with_support(plan, replace(built, notes=tuple(notes)))


def _with_support(plan: Plan, built: Build) -> Build:
    return replace(built, model=with_empty_rows(plan, built.model, built.knowledge, built.fit.counts))
