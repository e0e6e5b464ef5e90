"""Compiles a spec to a plan, or raises every error that it has."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bnspec.compiler import opinions
from bnspec.compiler.checks import lower_checks
from bnspec.compiler.constraints import finish, fix_parents, lower_constraints
from bnspec.compiler.context import Context, TooManyErrors
from bnspec.compiler.data import Reader, load_variables
from bnspec.compiler.plan import Plan
from bnspec.compiler.rules import Structure
from bnspec.compiler.steps import list_steps, lower_steps
from bnspec.compiler.tables import lay_out, read_tables
from bnspec.core.diagnostics import BnspecError, Diagnostic, Origin, error, warning
from bnspec.core.graph import Graph, from_edges
from bnspec.core.knowledge import TableKnowledge
from bnspec.core.model import table_shape
from bnspec.spec.document import MAX_ERRORS, load
from bnspec.spec.items import ConstraintItem
from bnspec.spec.models import DriftSpec


def compile_spec(
    spec: Path | Mapping[str, Any],
    data: Any = None,
    reader: Reader | None = None,
    constraints: Sequence[ConstraintItem] = (),
) -> Plan:
    """`data` is a path or a DataFrame to read in place of the spec's file. `constraints` follow the spec's own."""
    document = load(spec)
    document.spec.constraints.extend(constraints)
    context = Context(document)
    if isinstance(spec, Path):
        context.inputs.append(spec)
    stopped: tuple[Diagnostic, ...] = ()
    try:
        with context.trying():
            plan = _plan(context, data, reader)
    except TooManyErrors:
        stopped = (warning("too-many-errors", f"stopped after {MAX_ERRORS} errors"),)
    if context.errors:
        raise BnspecError(*_in_order(context), *stopped)
    return plan


def _in_order(context: Context) -> tuple[Diagnostic, ...]:
    """The spec's own lines first, from the top."""

    def place(diagnostic: Diagnostic) -> tuple[bool, int]:
        own = bool(diagnostic.spans) and diagnostic.spans[0].file == context.document.file
        return not own, diagnostic.spans[0].line if own else 0

    return tuple(sorted(context.problems, key=place))


def _plan(context: Context, data: Any, reader: Reader | None) -> Plan:
    spec, document = context.spec, context.document
    has_data = spec.data is not None or data is not None or not document.intact("data")
    sample = load_variables(context, has_data, data, reader)
    listed, fit = list_steps(context, has_data)
    structure = Structure(context)
    drafts = _drafts(context, structure)
    expert = drafts.get("expert")
    knowledge = _knowledge(context, structure, expert, has_data, learns=bool(listed))
    if structure.check(structure.required):
        for draft in drafts.values():
            opinions.settle(context, draft, structure)
    graph = from_edges(len(context.variables), (expert.edges if expert else {}) | structure.required)
    _check_tables(context, from_edges(len(graph), structure.required) if listed else graph, knowledge, bool(listed))
    steps = lower_steps(context, listed, drafts, structure, has_data)
    checks = lower_checks(context)
    drift = spec.drift or DriftSpec()
    return Plan(
        file=document.file,
        name=str(spec.name or Path(document.file).stem),
        description=str(spec.description or ""),
        seed=spec.seed,
        variables=tuple(context.variables),
        sample=sample,
        graph=graph,
        required=structure.required,
        opinions={name: draft.opinion() for name, draft in drafts.items()},
        steps=steps,
        fit=fit,
        knowledge=knowledge,
        checks=checks,
        folds=spec.folds,
        drift_probability=drift.probability,
        drift_edges=drift.edges,
        inputs=tuple(context.inputs),
        warnings=_in_order(context),
    )


def _drafts(context: Context, structure: Structure) -> dict[str, opinions.Draft]:
    drafts = {}
    if context.spec.edges:
        drafts["expert"] = opinions.draft(context, "expert", context.spec.edges, is_expert=True)
        opinions.harden(context, drafts["expert"], structure)
    for name, network in context.spec.networks.items():
        if name == "expert":
            context.refuse(error("bad-pipeline", "`expert` is the name of `edges`", name.span(), hint="rename this"))
        else:
            drafts[str(name)] = opinions.draft(context, str(name), network, is_expert=False)
    return drafts


def _knowledge(
    context: Context, structure: Structure, expert: opinions.Draft | None, has_data: bool, *, learns: bool
) -> TableKnowledge:
    """Lowers constraints and tables. Both add required edges, and then fix families in the light of them all."""
    believed = {
        edge: origin
        for edge, origin in (expert.edges if expert else {}).items()
        if not (expert and edge in expert.from_file and structure.obstacle(edge))
    }
    linked = {v for edge in (*believed, *structure.required) for v in edge}
    edges_known = context.whole
    constraints = lower_constraints(context, structure)
    written = read_tables(context, structure, has_data)
    parents: dict[int, dict[int, Origin]] = defaultdict(dict)
    for (parent, child), origin in (structure.required | believed).items():
        parents[child][parent] = origin

    tables, sound = {}, []
    for table in written:
        linked.add(table.child)
        with context.trying():
            tables[table.child] = lay_out(context, table, parents[table.child], structure)
    for lowered in constraints:
        with context.trying():
            isolated = learns and edges_known and lowered.child not in linked
            fix_parents(context, lowered, parents[lowered.child], structure, isolated=isolated)
            sound.append(lowered)
    for child in structure.fixed:
        for parent, origin in parents[child].items():
            structure.require([(parent, child)], origin)
    return TableKnowledge(finish(sound), tables)


def _check_tables(context: Context, graph: Graph, knowledge: TableKnowledge, learns: bool) -> None:
    """Holds sizes and constraints against the parents that are sure."""
    oversized = set(range(len(graph)))
    for v, parents in enumerate(graph):
        with context.trying():
            if parents and context.name(v) not in context.spec.tables:
                table_shape(context.variables, v, parents, context.document.span("variables", context.name(v)))
            oversized.remove(v)
    for constraint in knowledge.constraints:
        if not learns and constraint.if_linked not in (None, *graph[constraint.child]) and context.whole:
            context.report(warning("unused", "these are not linked, so this has no effect", constraint.origin.span))
    if knowledge.constraints:
        from bnspec.parameters.conflicts import find_conflicts

        constraints = tuple(constraint for constraint in knowledge.constraints if constraint.child not in oversized)
        with context.trying():
            context.report(*find_conflicts(context.variables, graph, TableKnowledge(constraints, knowledge.tables)))
