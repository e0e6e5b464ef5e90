"""Tries a spec's graphs, and every fit method, on the same held-out cases."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from bnspec.compiler.plan import FitStep, Plan
from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import BnspecError, Span, error
from bnspec.core.executor import Executor, checkpoint
from bnspec.core.graph import Graph, from_edges
from bnspec.core.model import Model
from bnspec.core.tables import case_rows
from bnspec.data.coded import Data
from bnspec.evaluation.held_out import finite, score, total_loss, trials
from bnspec.parameters.methods import METHODS
from bnspec.pipeline.build import Build
from bnspec.pipeline.load import LoadedSpec
from bnspec.pipeline.tables import fit_tables

_MOST_CONSTRAINED_ROWS = 100
"""Summed over the constraints. Past it, some fit methods are too slow to try on more than one dealing into folds."""


@dataclass(frozen=True)
class Candidate:
    """One graph with the spec's fit method, or one fit method on the spec's graph."""

    name: str
    chosen: bool
    """Whether it is the spec's own model."""
    nodes: dict[str, float]
    """For each variable that it covers: 1 - P(observed state | parents), summed over the cases."""
    prediction_error: float | None = None
    """The total. None when it does not cover every variable."""
    log_loss: float | None = None
    """The mean of -ln P(case). None when it is infinite, or does not cover every variable."""
    impossible: int = 0
    """The cases that it rules out."""
    note: str = ""


@dataclass(frozen=True)
class Ranking:
    source: Literal["test", "cross_validation"]
    folds: int
    cases: int
    graphs: tuple[Candidate, ...]
    methods: tuple[Candidate, ...]
    repeats: int = 1
    """How many times the cases were dealt into folds."""
    method_repeats: int = 1
    """On how many of those dealings the `methods` were tried."""


@dataclass(frozen=True, eq=False)
class _Tally:
    errors: Floats
    loss: float
    impossible: int


_Trial = tuple[int, int, dict[str, _Tally | str], dict[str, _Tally | str]]
"""The cases, their total weight, and each graph's and each method's tally, or why it has none."""


def compare(loaded: LoadedSpec, executor: Executor) -> Ranking:
    plan, dataset = loaded.plan, loaded.dataset
    if dataset is None:
        raise error("missing-key", "a comparison needs held-out cases", Span(plan.file), hint="add `data` to the spec")
    graph = plan.certain_graph
    rows = sum(math.prod(plan.variables[p].size for p in graph[own.child]) for own in plan.knowledge.constraints)
    again = partial(_trial, plan, rows <= _MOST_CONSTRAINED_ROWS)
    outcomes, repeats = trials(plan, dataset, partial(_trial, plan, True), executor, again=again)
    counts, totals, graphs, methods = zip(*outcomes, strict=True)
    methods, parts = tuple(filter(None, methods)), len(counts) // repeats
    cases, everything = sum(counts) // repeats, range(len(plan.variables))
    observed = [v for v in everything if not plan.variables[v].hidden]

    def candidate(name: str, chosen: bool, folds: Sequence[Mapping[str, _Tally | str]], covers: set[int]) -> Candidate:
        tallies = [tally for fold in folds if isinstance(tally := fold[name], _Tally)]
        if reasons := [reason for fold in folds if isinstance(reason := fold[name], str)]:
            return Candidate(name, chosen, {}, note=reasons[0])
        total = sum(totals[: len(folds)])
        errors = np.sum([tally.errors for tally in tallies], axis=0) * (cases / total)
        nodes = {plan.variables[v].name: float(errors[v]) for v in observed if v in covers}
        if len(nodes) < len(observed):
            return Candidate(name, chosen, nodes, note="covers only some variables")
        loss = sum(tally.loss for tally in tallies)
        impossible = math.ceil(sum(tally.impossible for tally in tallies) * parts / len(folds))
        return Candidate(name, chosen, nodes, math.fsum(nodes.values()), finite(loss / total), impossible)

    covers = {name: set(opinion.covers) for name, opinion in plan.opinions.items() if name != _own(plan)}
    fits = [candidate(name, name == plan.fit.method, methods, set(everything)) for name in METHODS]
    stated = {"constraints": plan.knowledge.constraints, "facts": plan.facts, "experts": plan.knowledge.every_estimate}
    if without := next((f"without the {key}" for key, lines in stated.items() if lines), ""):
        fits = [c if METHODS[c.name].constrained else replace(c, note=c.note or without) for c in fits]
    return Ranking(
        "test" if dataset.test else "cross_validation",
        parts,
        cases,
        tuple(candidate(name, name == _own(plan), graphs, covers.get(name, set(everything))) for name in graphs[0]),
        tuple(fits),
        repeats,
        len(methods) // parts,
    )


def _own(plan: Plan) -> str:
    return plan.steps[-1].name if plan.steps else "expert"


def _rivals(plan: Plan, built: Build) -> Iterator[tuple[str, Graph, Mapping[int, Floats]]]:
    """Each other graph, with the tables that it brings."""
    for name, opinion in plan.opinions.items():
        stated = from_edges(len(plan.variables), opinion.edges)
        graph = from_edges(len(plan.variables), [*opinion.edges, *plan.required])
        yield name, graph, {v: table for v, table in opinion.tables.items() if graph[v] == stated[v]}
    yield from ((name, graph, {}) for name, graph in built.graphs.by_name.items())


def _trial(plan: Plan, with_methods: bool, built: Build, data: Data, executor: Executor) -> _Trial:
    def tried(graph: Graph, step: FitStep, own: Mapping[int, Floats]) -> _Tally | str:
        knowledge = plan.knowledge if METHODS[step.method].constrained else replace(plan.knowledge, constraints=())
        try:
            fitted = fit_tables(plan, graph, knowledge, step, built.data, executor, intervals=False)[0].tables
            tables = tuple(own.get(v, table) for v, table in enumerate(fitted))
            return _tally(replace(built.model, graph=graph, tables=tables), data)
        except BnspecError as failure:
            return failure.diagnostics[0].message

    chosen = _tally(built.model, data)
    graphs = {name: tried(graph, plan.fit, own) for name, graph, own in _rivals(plan, built) if name != _own(plan)}
    methods = {
        name: chosen if name == plan.fit.method else tried(built.model.graph, FitStep(name, None), {})
        for name in (METHODS if with_methods else ())
    }
    return data.count, data.total, {**graphs, _own(plan): chosen}, methods


def _tally(model: Model, data: Data) -> _Tally:
    return _Tally(np.array([_node_error(model, data, v) for v in range(len(model.graph))]), *total_loss(model, data))


def _node_error(model: Model, data: Data, v: int) -> float:
    """Over the cases that have the variable. A parent that is not known is averaged over."""
    checkpoint()
    family = [*model.graph[v], v]
    cells = case_rows(data.variables, family, data.codes)
    whole = (data.codes[family] < data.sizes[family, None]).all(axis=0)
    total = data.weights[whole] @ (1 - model.tables[v].ravel()[cells[whole]])
    if (gaps := ~whole & (data.codes[v] < data.sizes[v])).any():
        scored = score(model, data.reweighted(data.weights * gaps), v, model.graph[v])
        total += scored.weights @ (1 - scored.chances)
    return float(total)
