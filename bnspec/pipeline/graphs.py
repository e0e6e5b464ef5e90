"""Runs a plan's structure steps."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from bnspec.compiler.plan import Plan, Step
from bnspec.core.arrays import Floats
from bnspec.core.data import Data
from bnspec.core.diagnostics import Origin, Span
from bnspec.core.graph import Edge, Graph, edges_of
from bnspec.core.knowledge import Belief, Opinion
from bnspec.core.variable import Variable
from bnspec.core.workers import SERIAL, Workers
from bnspec.pipeline.records import StepRecord

LEARNED_CONFIDENCE = 0.9
_HINT = 0.05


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


@dataclass(frozen=True, eq=False)
class _Task:
    """A step with all that it needs but the cases, so that a bootstrap can repeat it anywhere."""

    step: Step
    variables: tuple[Variable, ...]
    opinions: tuple[Opinion, ...]

    @property
    def beliefs(self) -> tuple[Belief, ...]:
        stated = (belief for opinion in self.opinions if not opinion.learned for belief in opinion.beliefs)
        return (*self.step.beliefs, *stated)


# The algorithms are imported when they run, since most specs use one of them or none.
def _learn(task: _Task, data: Data | None, seed: int, workers: Workers) -> tuple[Graph, Any]:
    from bnspec.structure.learn import learn

    assert data
    return learn(data, task.step.rules, task.beliefs, seed=seed, workers=workers, **task.step.options)


def _decompose(task: _Task, data: Data | None, seed: int, workers: Workers) -> tuple[Graph, Any]:
    from bnspec.structure.decompose import decompose

    assert data
    return decompose(data, task.step.rules, task.beliefs, seed=seed, workers=workers, **task.step.options)


def _merge(task: _Task, data: Data | None, seed: int, workers: Workers) -> tuple[Graph, Any]:
    from bnspec.structure.merge import merge

    return merge(task.variables, data, task.opinions, task.step.rules, seed=seed, workers=workers, **task.step.options)


_STEPS: dict[str, Callable[[_Task, Data | None, int, Workers], tuple[Graph, Any]]] = {
    "learn": _learn,
    "decompose": _decompose,
    "merge": _merge,
}


def find_graphs(plan: Plan, data: Data | None, workers: Workers, *, explain: bool) -> Graphs:
    """Without `explain`, beliefs are not weighed and nothing is bootstrapped. The graphs are the same."""
    opinions, found = dict(plan.opinions), Graphs(plan.graph)
    whole = data
    for step in plan.steps:
        started = time.perf_counter()
        task = _Task(step, plan.variables, tuple(opinions[name] for name in step.inputs))
        whole = whole and _completed(task, whole, plan.seed, workers)
        graph, decided = _STEPS[step.kind](task, whole, plan.seed, workers)
        graph, open_edges = _oriented(plan, task, graph)
        beliefs, support = _explain(task, graph, data, whole, plan.seed, workers) if explain else ((), ())
        record = StepRecord(
            step=step.kind,
            name=step.name,
            seconds=time.perf_counter() - started,
            edges=tuple((plan.variables[a].name, plan.variables[b].name) for a, b in edges_of(graph)),
            beliefs=tuple(beliefs),
            bootstrap=tuple(support),
            **{step.kind: decided},
        )
        inherited = _inherited(task, decided) if step.kind == "merge" else {}
        found = Graphs(graph, open_edges, {**found.by_name, step.name: graph}, (*found.records, record), inherited)
        opinions[step.name] = _opinion(plan, step.name, graph)
    return found


def _completed(task: _Task, data: Data, seed: int, workers: Workers) -> Data:
    if data.complete:
        return data
    from bnspec.structure.incomplete import completed

    return completed(data, task.step.rules, task.step.beliefs, seed, workers)


def _oriented(plan: Plan, task: _Task, graph: Graph) -> tuple[Graph, frozenset[Edge]]:
    from bnspec.structure.orient import orient

    # `A increases C if linked` says which way the link runs, where nothing stronger does.
    constraints = plan.knowledge.constraints
    hints = [Belief((c.if_linked, c.child), True, _HINT, c.origin) for c in constraints if c.if_linked is not None]
    nearest, open_edges = orient(graph, task.step.rules, (*task.beliefs, *hints))
    if task.step.kind != "merge" or task.step.options["refine"]:
        return nearest, open_edges
    # The published merge keeps its inputs' families as they are. An edge that could as well follow the expert is open.
    return graph, frozenset((a, b) for a, b in edges_of(graph) if a not in nearest[b] or (a, b) in open_edges)


def _repeat(task: _Task, data: Data, seed: int) -> Graph:
    return _STEPS[task.step.kind](task, _completed(task, data, seed, SERIAL), seed, SERIAL)[0]


def _explain(
    task: _Task, graph: Graph, data: Data | None, whole: Data | None, seed: int, workers: Workers
) -> tuple[Sequence[Any], Sequence[Any]]:
    if data is None or whole is None or not (task.beliefs or task.step.bootstrap):
        return (), ()
    from bnspec.structure.bootstrap import bootstrap
    from bnspec.structure.evidence import weigh

    step = task.step
    resample = partial(bootstrap, rules=step.rules, beliefs=task.beliefs)
    return (
        weigh(whole, graph, step.rules, task.beliefs, step.options["score"]) if task.beliefs else (),
        resample(partial(_repeat, task), data, step.bootstrap, seed, workers) if step.bootstrap else (),
    )


def _inherited(task: _Task, decided: Any) -> dict[int, tuple[str, Floats]]:
    tables = {opinion.name: opinion.tables for opinion in task.opinions}
    sources = ((v, node.source) for v, node in enumerate(decided.nodes))
    return {v: (source, tables[source][v]) for v, source in sources if v in tables.get(source, ())}


def _opinion(plan: Plan, name: str, graph: Graph) -> Opinion:
    origin = Origin(name, Span(plan.file))
    beliefs = tuple(Belief(edge, True, LEARNED_CONFIDENCE, origin) for edge in edges_of(graph))
    return Opinion(name, frozenset(range(len(graph))), beliefs, learned=True)
