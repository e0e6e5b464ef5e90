"""Compiles a spec to a plan, and finds every error that its text has."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bnspec.compiler import opinions
from bnspec.compiler.checks import lower_checks
from bnspec.compiler.constraints import finish, fix_parents, lower_constraints
from bnspec.compiler.context import Context, Symbols, TooManyErrors
from bnspec.compiler.data import ColumnSummary, DataRequest, request, resolve_variables
from bnspec.compiler.decisions import fix_decisions, lower_outputs, lower_utilities, refuse_numbers
from bnspec.compiler.experts import check_unwritten, lower_estimates
from bnspec.compiler.facts import lower_facts, unlinked
from bnspec.compiler.hidden import check_told_apart
from bnspec.compiler.plan import Plan
from bnspec.compiler.rules import RuleSet
from bnspec.compiler.steps import list_steps, lower_steps
from bnspec.compiler.tables import check_blank, check_forgotten, lay_out, read_tables
from bnspec.compiler.target import lower_target
from bnspec.compiler.unstated import lower_unstated
from bnspec.compiler.variables import declare
from bnspec.core.diagnostics import BnspecError, Diagnostic, Origin, error, warning
from bnspec.core.graph import Graph, from_edges
from bnspec.core.knowledge import TableKnowledge
from bnspec.core.tables import MAX_TABLE_CELLS, joint_size, table_shape
from bnspec.spec.document import MAX_ERRORS, Document, from_text
from bnspec.spec.fields import ConstraintItem
from bnspec.spec.models import DriftSpec


@dataclass(frozen=True, eq=False)
class Compilation:
    plan: Plan | None
    """Faulty parts are cut out, and so is all that names a variable which waits for a summary of the columns. None if
    compiling could not go on."""
    symbols: Symbols
    diagnostics: tuple[Diagnostic, ...]
    waiting: bool = False
    """Whether some variables wait. The plan is fit to run only if none does, and no diagnostic is an error."""


def compile_spec(
    spec: str | Document,
    columns: ColumnSummary | None = None,
    *,
    data_given: bool = False,
    constraints: Sequence[ConstraintItem] = (),
) -> Compilation:
    """`data_given` says that cases come with the run, whatever the spec names. `constraints` follow its own."""
    try:
        document = from_text(spec) if isinstance(spec, str) else spec
    except BnspecError as failure:
        return Compilation(None, Symbols(()), failure.diagnostics)
    context, plan, known, stopped = Context(document), None, True, list[Diagnostic]()
    try:
        with context.trying():
            has_data = _has_data(document, data_given or columns is not None)
            known = resolve_variables(context, has_data, columns)
            empty = columns.empty if columns else ()
            unseen = {v for v, variable in enumerate(context.variables) if variable.hidden or variable.name in empty}
            plan = _plan(context, has_data, unseen, [*document.spec.constraints, *constraints])
    except TooManyErrors:
        stopped.append(warning("too-many-errors", f"stopped after {MAX_ERRORS} errors"))
    return Compilation(plan, context.names, in_order([*context.problems, *stopped], document.file), not known)


def data_request(document: Document, *, data_given: bool = False) -> DataRequest | None:
    """What to read for the spec. None if it has no data, or a mistake that `compile_spec` will report is in the way."""
    with suppress(BnspecError, TooManyErrors):
        if _has_data(document, data_given):
            context = Context(document)
            return request(context, declare(context, has_data=True))
    return None


def in_order(diagnostics: Iterable[Diagnostic], file: str) -> tuple[Diagnostic, ...]:
    """Each once, with the spec's own lines first, from the top."""

    def place(diagnostic: Diagnostic) -> tuple[bool, int]:
        own = bool(diagnostic.spans) and diagnostic.spans[0].file == file
        return not own, diagnostic.spans[0].line if own else 0

    return tuple(sorted(dict.fromkeys(diagnostics), key=place))


def _has_data(document: Document, data_given: bool) -> bool:
    return data_given or document.spec.data is not None or not document.intact("data")


def _plan(context: Context, has_data: bool, unseen: set[int], constraints: Sequence[ConstraintItem]) -> Plan:
    """`unseen` are the variables that no case shows."""
    spec, document = context.spec, context.document
    listed, fit = list_steps(context, has_data, bool(constraints))
    rules = RuleSet(context)
    stated = _stated_graphs(context, rules)
    expert, unstated = stated.get("expert"), lower_unstated(context, stated, rules)
    knowledge = _knowledge(context, constraints, rules, expert, has_data, unseen, learns=bool(listed))
    if rules.check(rules.required):
        for opinion in stated.values():
            opinions.settle(context, opinion, rules)
    graph = from_edges(len(context.variables), (expert.edges if expert else {}) | rules.required)
    certain = from_edges(len(graph), rules.required) if listed else graph
    knowledge = _check_tables(context, certain, knowledge, bool(listed))
    if has_data and context.whole:
        check_told_apart(context, certain, knowledge, unseen)
    steps = lower_steps(context, listed, stated, rules, has_data)
    context.utilities = lower_utilities(context)
    checks, facts = lower_checks(context), lower_facts(context, has_data)
    if not listed and context.whole:
        for failure in unlinked(context.variables, graph, facts, learned=False):
            context.refuse(failure)
    if spec.tables and not has_data and context.whole and not document.open_rows:
        check_blank(context, graph, knowledge, facts)
    drift = spec.drift or DriftSpec()
    return Plan(
        file=document.file,
        name=str(spec.name or Path(document.file).stem),
        description=str(spec.description or ""),
        seed=spec.seed,
        variables=tuple(context.variables),
        graph=graph,
        required=rules.required,
        opinions={name: each.opinion() for name, each in stated.items()},
        steps=steps,
        fit=fit,
        knowledge=knowledge,
        facts=facts,
        checks=checks,
        folds=spec.folds,
        drift_probability=drift.probability,
        drift_edges=drift.edges,
        trust_learned_directions=bool(spec.structure and spec.structure.trust_learned_directions),
        target=lower_target(context, has_data, unseen),
        network_files=tuple(context.network_files),
        utilities=context.utilities,
        outputs=lower_outputs(context),
        unstated=unstated,
    )


def _stated_graphs(context: Context, rules: RuleSet) -> dict[str, opinions.StatedGraph]:
    stated = {}
    if context.spec.edges:
        stated["expert"] = opinions.read_opinion(context, "expert", context.spec.edges, is_expert=True)
        opinions.harden(context, stated["expert"], rules)
    for name, network in context.spec.networks.items():
        if name == "expert":
            context.refuse(error("bad-pipeline", "`expert` is the name of `edges`", name.span(), hint="rename this"))
        else:
            stated[str(name)] = opinions.read_opinion(context, str(name), network, is_expert=False)
    return stated


def _knowledge(
    context: Context,
    items: Sequence[ConstraintItem],
    rules: RuleSet,
    expert: opinions.StatedGraph | None,
    has_data: bool,
    unseen: set[int],
    *,
    learns: bool,
) -> TableKnowledge:
    """Lowers constraints and tables. Both add required edges, and then fix families in the light of them all."""
    believed = {
        edge: origin
        for edge, origin in (expert.edges if expert else {}).items()
        if not (expert and edge in expert.from_file and rules.obstacle(edge))
    }
    linked = {v for edge in (*believed, *rules.required) for v in edge}
    edges_known = context.whole
    written = read_tables(context, rules, has_data)
    lower = partial(
        lower_constraints, context, rules=rules, believed=believed, loose=expert.from_file if expert else set()
    )
    constraints = lower(items)
    estimates, overall = lower_estimates(context, lower, from_edges(len(context.variables), rules.required | believed))
    parents: dict[int, dict[int, Origin]] = defaultdict(dict)
    for (parent, child), origin in (rules.required | believed).items():
        parents[child][parent] = origin
    refuse_numbers(context, [(each.child, each.origin) for each in written])
    refuse_numbers(context, [(each.child, each.origin) for each in constraints])
    refuse_numbers(context, [(each.child, each.origin) for each, _ in estimates])
    fix_decisions(context, parents, rules)

    tables, sound = {}, []
    for table in written:
        linked.add(table.child)
        with context.trying():
            laid = lay_out(context, table, parents[table.child], rules)
            if table.rows or table.rest:
                tables[table.child] = laid
    for estimate, lowered in (*((None, each) for each in constraints), *estimates):
        with context.trying():
            isolated = learns and edges_known and lowered.child not in linked
            fix_parents(context, lowered, parents[lowered.child], rules, isolated=isolated)
            if estimate is None:
                sound.append(lowered)
            elif estimate.child in tables:
                check_unwritten(context, tables[estimate.child], estimate)
    for child in rules.fixed:
        for parent, origin in parents[child].items():
            rules.require([(parent, child)], origin)
    knowledge = TableKnowledge(finish(sound), tables, tuple(each for each, _ in estimates), tuple(overall))
    if context.whole and not context.document.open_rows:
        check_forgotten(context, written, knowledge, has_data, unseen)
    return knowledge


def _check_tables(context: Context, graph: Graph, knowledge: TableKnowledge, learns: bool) -> TableKnowledge:
    """Checks sizes and constraints by the parents that are sure, and drops those on a table that is too large."""
    oversized, written = set(range(len(graph))), context.spec.tables
    for v, parents in enumerate(graph):
        with context.trying():
            # A variable's line is slow to find among thousands, so it is sought only for an error.
            if joint_size(context.variables, (*parents, v)) > MAX_TABLE_CELLS and context.name(v) not in written:
                table_shape(context.variables, v, parents, context.document.span("variables", context.name(v)))
            oversized.remove(v)
    for constraint in knowledge.constraints:
        if not learns and constraint.if_linked not in (None, *graph[constraint.child]) and context.whole:
            context.report(warning("unused", "these are not linked, so this has no effect", constraint.origin.span))
    return replace(knowledge, constraints=tuple(c for c in knowledge.constraints if c.child not in oversized))
