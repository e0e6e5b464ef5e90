"""Runs a plan's structure steps, and records what each did."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from bnspec.compiler.plan import Plan, Step
from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import Diagnostic, Origin, Span
from bnspec.core.executor import SERIAL, Executor
from bnspec.core.graph import Edge, Graph, edges_of, named_edges
from bnspec.core.knowledge import Belief, Opinion
from bnspec.core.model import Copy
from bnspec.data.coded import Data
from bnspec.pipeline.copies import Copies
from bnspec.pipeline.directions import directed
from bnspec.spec.steps import StepName
from bnspec.spec.steps.learn import LearnOptions
from bnspec.structure.bootstrap import bootstrap, on_resamples
from bnspec.structure.decompose.records import DecomposeRecord
from bnspec.structure.groups import Groups
from bnspec.structure.merge.records import MergeRecord
from bnspec.structure.orient import orient
from bnspec.structure.outcomes import outcome
from bnspec.structure.records import BeliefRecord, EdgeSupport
from bnspec.structure.search.records import LearnRecord
from bnspec.structure.task import StepTask

LEARNED_CONFIDENCE = 0.9
_IF_LINKED = 0.05
_NEARLY_ALL = 0.95


@dataclass(frozen=True)
class StepRecord:
    step: StepName
    name: str
    """What a merge calls the result."""
    seconds: float
    edges: tuple[tuple[str, str], ...]
    """The result, as (parent, child)."""
    beliefs: tuple[BeliefRecord, ...]
    """What became of each belief that the step weighed."""
    bootstrap: tuple[EdgeSupport, ...]
    learn: LearnRecord | None = None
    """The decisions, under the step's own kind."""
    decompose: DecomposeRecord | None = None
    merge: MergeRecord | None = None


@dataclass(frozen=True, eq=False)
class Graphs:
    """What the structure steps made."""

    graph: Graph
    open_edges: frozenset[Edge] = frozenset()
    by_name: Mapping[str, Graph] = field(default_factory=dict)
    """The result of each step."""
    records: tuple[StepRecord, ...] = ()
    inherited: Mapping[int, tuple[str, Floats]] = field(default_factory=dict)
    """The tables that came with the families which the last step took, each with its input's name."""
    copies: Copies | None = None
    copied_columns: tuple[Copy, ...] = ()
    alike: tuple[tuple[int, ...], ...] = ()
    column_warnings: tuple[Diagnostic, ...] = ()

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        return (*(self.copies.warnings if self.copies else ()), *self.column_warnings)


def find_graphs(plan: Plan, data: Data | None, executor: Executor, *, explain: bool) -> Graphs:
    """Without `explain`, beliefs are not weighed and nothing is bootstrapped. The graphs are the same."""
    copies = Copies(plan, data) if data and plan.steps else None
    return replace(_run_steps(plan, copies.cases if copies else data, executor, explain=explain), copies=copies)


def resampled_graphs(plan: Plan, data: Data, resamples: int, executor: Executor) -> list[Graph]:
    """The last graph of the plan's whole sequence of steps, on each of so many random halves of the cases.

    The searches are quick ones. Halves differ by far more than a longer search would gain on any of them.
    """
    cases = Copies(plan, data).cases
    steps = tuple(replace(step, options=step.options.model_copy(update={"effort": "quick"})) for step in plan.steps)
    return on_resamples(partial(_last_graph, replace(plan, steps=steps)), cases, resamples, plan.seed, executor)


def _last_graph(plan: Plan, data: Data, seed: int) -> Graph:
    return _run_steps(replace(plan, seed=seed), data, SERIAL, explain=False).graph


def _run_steps(plan: Plan, data: Data | None, executor: Executor, *, explain: bool) -> Graphs:
    if not plan.steps:
        return Graphs(plan.graph)
    from bnspec.pipeline.copied_columns import CopiedColumns

    opinions, found, filled, columns = dict(plan.opinions), Graphs(plan.graph), data, CopiedColumns(plan, data)
    groups = Groups.of(data)
    for place, step in enumerate(plan.steps):
        started, inputs = time.perf_counter(), tuple(opinions[name] for name in step.inputs)
        beliefs = (*step.beliefs, *(belief for opinion in inputs if not opinion.learned for belief in opinion.beliefs))
        searched, scores = columns.as_searched(step), step.given_scores
        rules, held = groups.settled(searched.rules, beliefs, plan.seed) if groups else (searched.rules, beliefs)
        searched = replace(searched, rules=rules)
        filled, agreed = _filled(searched, filled, plan.seed, executor)
        task = StepTask(plan.variables, filled, rules, held, inputs, scores, plan.seed, executor, agreed)
        graph, decided = step.options.run(task)
        graph, aimed = _revised(plan, step, task, graph, data), False
        if step is plan.steps[-1] and data and not step.keeps_families:
            graph, aimed = _for_outcomes(plan, searched, beliefs, graph, data), plan.target is not None
        graph, open_edges = _oriented(plan, step, beliefs, graph, keep=aimed or step.keeps_families)
        details: dict[str, Any] = {"beliefs": (), "bootstrap": ()} | ({step.kind: decided} if decided else {})
        if explain and filled and beliefs:
            from bnspec.structure.beliefs import weigh

            asked = graph, step.rules, beliefs, step.options.score
            weighed = weigh(filled, *asked)
            details["beliefs"] = tuple(groups.reweighed(weighed, *asked) if groups else weighed)
        elif explain:
            details["beliefs"] = tuple(outcome(plan.variables, graph, step.rules, belief) for belief in beliefs)
        if explain and data and step.options.bootstrap:
            learner = partial(_last_graph, replace(plan, steps=plan.steps[: place + 1]))
            support = bootstrap(
                learner, data, step.options.bootstrap, plan.seed, executor, rules=step.rules, beliefs=beliefs
            )
            details["bootstrap"] = tuple(support)
        edges = named_edges(plan.variables, edges_of(graph))
        record = StepRecord(step.kind, step.name, time.perf_counter() - started, edges, **details)
        inherited = _inherited(inputs, decided) if isinstance(decided, MergeRecord) else {}
        found = Graphs(graph, open_edges, {**found.by_name, step.name: graph}, (*found.records, record), inherited)
        opinions[step.name] = _opinion(plan, step.name, graph)
    marks = columns.marks(found.graph, found.open_edges)
    return replace(found, copied_columns=marks, alike=columns.groups, column_warnings=columns.warnings(marks))


def _filled(step: Step, data: Data | None, seed: int, executor: Executor) -> tuple[Data | None, Graph | None]:
    """The cases without gaps and, if filling these found one, the graph that many searches agreed on."""
    if data is None or data.complete:
        return data, None
    from bnspec.structure.structural_em import completed

    filled = completed(data, step.rules, step.beliefs, seed, executor, step.options.effort)
    return filled, filled.agreed


def _revised(plan: Plan, step: Step, task: StepTask, graph: Graph, data: Data | None) -> Graph:
    """Undoes what the score alone gets wrong: weak and idle links, displaced parents, and links that draws made."""
    if data is None or task.data is None or step.keeps_families:
        return graph
    from bnspec.structure.available_cases import borne_out
    from bnspec.structure.displaced import with_displaced
    from bnspec.structure.imputation import Completed

    rules, beliefs, score = task.rules, task.beliefs, step.options.score
    is_search = isinstance(step.options, LearnOptions) and step.options.method == "search"
    if is_search and score == "auto" and plan.target is None:
        whole = _nearly_all(data) if isinstance(task.data, Completed) else task.data
        if whole:
            graph = _link_by_link(plan, task, whole, graph)
    graph = with_displaced(graph, task.data, rules, beliefs, score, task.seed, task.executor)
    if isinstance(task.data, Completed):
        graph = borne_out(task.data.imputation, graph, rules, beliefs, score, final=True)
    return graph


def _nearly_all(data: Data) -> Data | None:
    """The cases with no gap, if the others are too few for their absence to make a link."""
    rows = (data.codes < data.sizes[:, None]).all(axis=0)
    if data.weights[rows].sum() < _NEARLY_ALL * data.weights.sum():
        return None
    return data.reweighted(data.weights * rows)


def _link_by_link(plan: Plan, task: StepTask, data: Data, graph: Graph) -> Graph:
    from bnspec.structure.outcome_parents import most_cells
    from bnspec.structure.revision import revised

    room = [most_cells(plan.knowledge, v) if _fits_weak_parents(plan) else 0 for v in range(len(graph))]
    return revised(graph, data, task.rules, task.beliefs, room)


def _fits_weak_parents(plan: Plan) -> bool:
    """Only the learned prior shares what one row shows with the others."""
    return plan.fit.method == "posterior" and not plan.fit.ess


def _for_outcomes(plan: Plan, step: Step, beliefs: tuple[Belief, ...], graph: Graph, data: Data) -> Graph:
    """Links the target, or else each outcome, to the variables whose effects are too weak for a search to afford."""
    if plan.target is not None:
        from bnspec.structure.target import around_target

        return around_target(graph, data, plan.target, step.rules, beliefs, plan.knowledge, plan.seed)
    if step.options.score != "auto" or not _fits_weak_parents(plan):
        return graph
    from bnspec.structure.outcome_parents import with_weak_parents

    return with_weak_parents(graph, data, step.rules, beliefs, plan.knowledge, plan.seed)


def _oriented(
    plan: Plan, step: Step, beliefs: tuple[Belief, ...], graph: Graph, *, keep: bool
) -> tuple[Graph, frozenset[Edge]]:
    # `A increases C if linked` says which way the link runs, where nothing stronger does.
    constraints = plan.knowledge.constraints
    hints = [Belief((c.if_linked, c.child), True, _IF_LINKED, c.origin) for c in constraints if c.if_linked is not None]
    nearest, open_edges = orient(graph, step.rules, (*beliefs, *hints))
    graph = graph if keep else nearest
    if (required := step.rules.required & directed(plan)) != step.rules.required:
        nearest, open_edges = orient(graph, replace(step.rules, required=required), (*beliefs, *hints))
    # An edge that could as well follow the expert is open.
    return graph, frozenset((a, b) for a, b in edges_of(graph) if a not in nearest[b] or (a, b) in open_edges)


def _inherited(inputs: tuple[Opinion, ...], merged: MergeRecord) -> dict[int, tuple[str, Floats]]:
    tables = {opinion.name: opinion.tables for opinion in inputs}
    sources = ((v, node.source) for v, node in enumerate(merged.nodes))
    return {v: (source, tables[source][v]) for v, source in sources if source and v in tables[source]}


def _opinion(plan: Plan, name: str, graph: Graph) -> Opinion:
    origin = Origin(name, Span(plan.file))
    beliefs = tuple(Belief(edge, True, LEARNED_CONFIDENCE, origin) for edge in edges_of(graph))
    return Opinion(name, frozenset(range(len(graph))), beliefs, learned=True)
