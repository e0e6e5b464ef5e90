"""Lowers the pipeline."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from bnspec.compiler.context import Context
from bnspec.compiler.opinions import StatedGraph
from bnspec.compiler.plan import FitStep, Step, Unstated
from bnspec.compiler.rules import RuleSet, forbidding, listed_edges
from bnspec.core.diagnostics import Span, error, listing, warning
from bnspec.core.names import unknown_name
from bnspec.parameters.methods import METHODS
from bnspec.spec.steps import FitOptions, StepSpec
from bnspec.spec.steps.base import FromDataOptions, GraphOptions
from bnspec.spec.steps.merge import MergeOptions
from bnspec.spec.text import Text


@dataclass(frozen=True)
class Listed:
    kind: str
    options: GraphOptions
    span: Span


def list_steps(context: Context, has_data: bool, has_constraints: bool) -> tuple[list[Listed], FitStep]:
    pipeline = context.spec.pipeline
    if pipeline is None:
        has_edges = "edges" in context.document.tree or not context.document.intact("edges")
        pipeline = "fit" if has_edges or not has_data or not context.document.intact("pipeline") else "learn"
    if isinstance(pipeline, str):
        steps: list[Any] = [{"fit": {"method": "camap"}} if pipeline == "camap" else {pipeline: {}}]
        steps = [{"learn": {}}, *steps] if pipeline == "merge" and has_data else steps
        pipeline = [StepSpec.model_validate(step) for step in steps]
    listed: list[Listed] = []
    fit: FitOptions | None = None
    for place, step in enumerate(pipeline):
        span = context.document.span("pipeline", place)
        if fit is not None:
            context.refuse(error("bad-pipeline", "nothing can follow `fit`", span, hint="make `fit` the last step"))
        for kind, options in step:
            if isinstance(options, GraphOptions):
                listed.append(Listed(kind, options, span))
            elif options:
                fit = options
    last = listed[-1].options if listed else None
    keeps_tables = fit is None and isinstance(last, MergeOptions) and not last.refine
    fit = fit or FitOptions()
    span = context.document.span("pipeline", len(pipeline) - 1, "fit")
    if not METHODS[fit.method].constrained and (has_constraints or context.spec.facts or context.spec.experts):
        key = "constraints" if has_constraints else "facts" if context.spec.facts else "experts"
        spans = span, context.document.span(key)
        able = listing(name for name, method in METHODS.items() if method.constrained)
        hint = f"choose from {able}; `bnspec compare` shows the others beside them"
        context.refuse(error("bad-pipeline", f"`{fit.method}` cannot honour {key}", *spans, hint=hint))
    if fit.ess and not METHODS[fit.method].has_prior:
        context.refuse(error("bad-pipeline", f"`{fit.method}` has no prior for `ess` to weigh", span, hint="remove it"))
    return listed, FitStep(fit.method, fit.ess, keeps_tables)


def lower_steps(
    context: Context, listed: list[Listed], stated: Mapping[str, StatedGraph], rules: RuleSet, has_data: bool
) -> tuple[Step, ...]:
    steps: list[Step] = []
    graphs = list(stated)
    for entry in listed:
        with context.trying():
            name = _name(entry, graphs, listed)
            graphs.append(name)
            steps.append(_step(context, entry, name, graphs[:-1], stated, rules, has_data))
    merged = {name for step in steps for name in step.inputs}
    if context.whole:
        for step, entry in zip(steps[:-1], listed, strict=False):
            if step.name not in merged:
                hint = "add a `merge` that takes it, or remove it"
                context.refuse(error("bad-pipeline", "no later step uses this step's graph", entry.span, hint=hint))
        _warn_unused(context, steps, merged, stated)
    if "expert" not in stated:
        return tuple(steps)
    beliefs = tuple(stated["expert"].beliefs.values())
    last = max((place for place, step in enumerate(steps) if "expert" in step.inputs), default=-1)
    return tuple(
        replace(step, beliefs=beliefs) if place > last and isinstance(step.options, FromDataOptions) else step
        for place, step in enumerate(steps)
    )


def _name(entry: Listed, graphs: list[str], listed: list[Listed]) -> str:
    stands_for_learn = isinstance(entry.options, FromDataOptions) and all(other.kind != "learn" for other in listed)
    name = entry.options.name or ("learned" if stands_for_learn else entry.options.result_name or entry.kind)
    if name in graphs or name == "expert":
        raise error("bad-pipeline", f"the name `{name}` is taken", entry.span, hint="name this step's graph with `as`")
    return str(name)


def _step(
    context: Context,
    entry: Listed,
    name: str,
    graphs: list[str],
    stated: Mapping[str, StatedGraph],
    rules: RuleSet,
    has_data: bool,
) -> Step:
    spec = entry.options
    by_score = isinstance(spec, MergeOptions) and isinstance(spec.node_score, str)
    if not has_data and (isinstance(spec, FromDataOptions) or spec.bootstrap or by_score):
        raise error("bad-pipeline", f"this `{entry.kind}` needs data", entry.span, hint="add `data` to the spec")
    if isinstance(spec, FromDataOptions):
        forbidden = dict(listed_edges(context, spec.forbidden, wildcards=True))
        for edge, origin in rules.required.items():
            if rule := forbidding(forbidden, edge):
                context.refuse(rules.clash(edge, origin, rule.span.saying("forbidden here")))
        return Step(entry.kind, name, rules.lowered(forbidden), spec)
    assert isinstance(spec, MergeOptions)
    inputs = graphs if spec.inputs is None else [_graph(text, graphs, context) for text in spec.inputs]
    if len(set(inputs)) < max(2, len(inputs)) and context.whole:
        hint = "give `edges`, `networks` or a `learn` step before it, and name each input once"
        raise error("bad-pipeline", "`merge` needs two or more different graphs", entry.span, hint=hint)
    given = (
        _given_scores(context, spec.node_score, inputs, stated, entry.span) if isinstance(spec.node_score, dict) else {}
    )
    return Step(entry.kind, name, rules.lowered(), spec, inputs=tuple(inputs), given_scores=given)


def _graph(text: Text, graphs: list[str], context: Context) -> str:
    if text not in graphs and context.document.intact("networks", text):
        raise unknown_name("unknown-graph", f"there is no graph `{text}` here", text, graphs, text.span())
    return str(text)


def _given_scores(
    context: Context,
    given: dict[Text, dict[Text, float]],
    inputs: list[str],
    stated: Mapping[str, StatedGraph],
    span: Span,
) -> dict[str, dict[int, float]]:
    scores = {
        _graph(name, inputs, context): {context.names.variable(node, node.span()): n for node, n in numbers.items()}
        for name, numbers in given.items()
    }
    for name in inputs:
        own = scores.get(name, {})
        if name in stated:
            # A score for a node that no edge mentions says that the input has it as a root.
            stated[name].covers.update(own)
        covers = stated[name].covers if name in stated else range(len(context.variables))
        if (absent := [context.name(v) for v in sorted(covers) if v not in own]) and context.whole:
            message = f"`node_score` has no number of `{name}` for {listing(absent)}"
            raise error("bad-pipeline", message, span, hint="give one for every node of every input")
    return scores


def _warn_unused(context: Context, steps: list[Step], merged: set[str], stated: Mapping[str, StatedGraph]) -> None:
    spec, span = context.spec, context.document.span
    unused = [(f"the network `{name}`", name.span(), "merge") for name in spec.networks if name not in merged]
    if not steps and spec.edges:
        if spec.edges.confidence:
            unused.append(("this `confidence`", span("edges", "confidence"), "learn"))
        unused += [("this edge's `confidence`", i.statement.span(), "learn") for i in spec.edges.edges if i.confidence]
    # Rules and denials settle what an earlier search left in doubt.
    is_stated = not (steps or spec.unstated or any(own.unstated != Unstated() for own in stated.values()))
    if is_stated and "expert" in stated:
        denials = [belief for belief in stated["expert"].beliefs.values() if not belief.exists]
        unused += [("this `no edge`", belief.origin.span, "learn") for belief in denials]
    if is_stated and spec.structure:
        keys = [key for key in ("forbidden", "tiers", "max_parents") if key in spec.structure.model_fields_set]
        unused += [(f"`{key}`", span("structure", key), "learn") for key in keys]
    if steps and "expert" in stated and "expert" not in merged and all(step.inputs for step in steps):
        unused.append(("the expert's graph", span("edges"), "merge"))
    for what, where, step in unused:
        context.report(warning("unused", f"no step uses {what}", where, hint=f"a `{step}` step would"))
