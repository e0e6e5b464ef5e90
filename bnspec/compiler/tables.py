"""Lowers the expert's tables."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bnspec.compiler.context import Context
from bnspec.compiler.distributions import Generator, distribution, generator, row_key
from bnspec.compiler.rules import RuleSet
from bnspec.core.arrays import Floats, Ints
from bnspec.core.diagnostics import Origin, error, listing, warning
from bnspec.core.graph import Graph, ancestors
from bnspec.core.knowledge import ExpertTable, TableKnowledge
from bnspec.core.quoting import quote, scalar
from bnspec.core.tables import Assignment, row_names, select_rows, table_shape
from bnspec.parameters.facts.records import Fact
from bnspec.spec.tables import TableSpec
from bnspec.spec.text import Text

_SHOWN_ROWS = 4


@dataclass(frozen=True)
class RowKey:
    text: Text
    given: Assignment
    others: bool


@dataclass(frozen=True)
class Written:
    """A table as it was written, before all its parents are known."""

    child: int
    origin: Origin
    rows: list[tuple[RowKey, Floats]]
    rest: Generator | None
    row_strengths: list[tuple[RowKey, float]]
    strength: float
    """Of the other rows. NaN if the data need one and the spec has none."""
    left_open: bool
    """Whether it says `p: unknown`."""


def read_tables(context: Context, rules: RuleSet, has_data: bool) -> list[Written]:
    found = []
    for name, spec in context.spec.tables.items():
        if context.document.intact("tables", name):
            with context.trying():
                table = _read(context, name, spec, has_data and not context.document.locked)
                named = {v for key, _ in table.rows for v, _ in key.given}
                named.update(table.rest.parents if table.rest else ())
                rules.require(((parent, table.child) for parent in sorted(named)), table.origin)
                found.append(table)
    if context.spec.strength and not context.spec.tables and context.document.intact("tables"):
        context.report(warning("unused", "there is no table for this `strength`", context.document.span("strength")))
    return found


def _read(context: Context, name: Text, spec: TableSpec, has_data: bool) -> Written:
    child, rows = context.names.variable(name, name.span()), []
    for key, numbers in spec.given.items():
        with context.trying():
            rows.append((RowKey(key, *row_key(context, child, key)), distribution(context, child, numbers, key)))
    rest = generator(context, child, name, spec)
    left_open, has_numbers = spec.p == "unknown", bool(spec.given or rest)
    if not has_numbers and not left_open:
        raise error("bad-table", f"the table of `{name}` has no numbers", name.span(), hint="add `p` or `given`")
    own, by_row = (None, spec.strength) if isinstance(spec.strength, dict) else (spec.strength, {})
    row_strengths = [(RowKey(key, *row_key(context, child, key)), cases) for key, cases in by_row.items()]
    strength = own or context.spec.strength
    if strength is None and by_row and has_data and context.document.intact("strength"):
        strength = math.nan
    elif strength is None and has_numbers and has_data and context.document.intact("strength"):
        message = f"should the data change the table of `{name}`?"
        hint = (
            "add `strength: fixed` to keep it, or `strength: 20` for a prior worth 20 cases a row, here or at the top"
        )
        context.refuse(error("missing-strength", message, name.span(), hint=hint))
    origin = Origin(f"the table of {name}", name.span(), str(spec.why or ""), str(spec.source or ""))
    return Written(child, origin, rows, rest, row_strengths, strength or math.inf, left_open)


def lay_out(context: Context, table: Written, known: Mapping[int, Origin], rules: RuleSet) -> ExpertTable:
    """The table over all its known parents, which it thereby fixes."""
    parents = tuple(sorted(known))
    rules.fixed[table.child] = frozenset(parents), table.origin
    rows = np.full(table_shape(context.variables, table.child, parents, table.origin.span), np.nan)
    owners: dict[int, Origin] = {}
    for key, p in table.rows:
        _claim_rows(context, key, known, owners, rows, p)
    if table.rest:
        _fill(context, table, table.rest, parents, rows)
    strength = _strengths(context, table, known, rows) if table.row_strengths else table.strength
    overall = table.rest.overall if table.rest else None
    return ExpertTable(table.child, parents, rows, strength, table.origin, owners, overall)


def _claim_rows(
    context: Context,
    key: RowKey,
    parents: Mapping[int, Origin],
    owners: dict[int, Origin],
    rows: Floats,
    value: Floats | float,
) -> list[int]:
    """Puts `value` in the rows that a key names. An earlier key in `owners` may name them too, if it agrees."""
    states = {v: [state] for v, state in key.given}
    if strangers := [context.name(v) for v in states if v not in parents]:
        raise error("bad-table", f"this table has no parent {listing(strangers)}", key.text.span(), hint="leave it out")
    if not key.others and (omitted := sorted(parents.keys() - states.keys())):
        message = f"this row leaves out {listing(map(context.name, omitted))}, among its variable's parents"
        hint = f"name every parent, or write `{key.text}, ...` if the row is the same whatever they are"
        raise error("omitted-parent", message, key.text.span(), parents[omitted[0]].span, hint=hint)
    origin = Origin(str(key.text), key.text.span())
    indices = select_rows(context.variables, sorted(parents), states)
    for index in indices:
        if owners.setdefault(index, origin) is not origin and not np.allclose(rows[index], value, 1e-12, 0):
            spans, hint = (origin.span, owners[index].span), "make them agree, or narrow one of them"
            raise error("bad-table", "these give the same row different numbers", *spans, hint=hint)
    rows[indices] = value
    return indices


def _strengths(context: Context, table: Written, parents: Mapping[int, Origin], rows: Floats) -> Floats:
    strengths, given, owners = np.full(len(rows), table.strength), ~np.isnan(rows[:, 0]), dict[int, Origin]()
    for key, cases in table.row_strengths:
        if not given[_claim_rows(context, key, parents, owners, strengths, cases)].any():
            context.report(warning("unused", "the table has no numbers for this row", key.text.span()))
    if len(lacking := np.flatnonzero(given & np.isnan(strengths))):
        keys, shown = _row_keys(context, sorted(parents), lacking)
        message = f"should the data change the rows of `{context.name(table.child)}` for {shown}?"
        hint = f"add `{scalar(keys[0], flow=False)}: 20` or `: fixed` under `strength`, or a `strength` at the top"
        raise error("missing-strength", message, table.origin.span, hint=hint)
    return strengths


def _row_keys(context: Context, parents: Sequence[int], indices: Ints) -> tuple[list[str], str]:
    """The first of these rows as keys of `given`, and as a list for a message."""
    rows = (row_names(context.variables, parents, row) for row in indices[:_SHOWN_ROWS].tolist())
    keys = [", ".join(f"{quote(name)}={quote(state)}" for name, state in row.items()) for row in rows]
    return keys, listing(keys) + f" and {len(indices) - len(keys):,} more" * (len(indices) > len(keys))


def _fill(context: Context, table: Written, rest: Generator, parents: Sequence[int], rows: Floats) -> None:
    source = np.zeros(1, np.int64)
    for v in parents:
        size = context.variables[v].size
        source = (source[:, None] * size + np.arange(size)).ravel() if v in rest.parents else source.repeat(size)
    empty = np.isnan(rows[:, 0])
    if not empty.any():
        message = f"`given` lists every row of `{context.name(table.child)}`, so the rest of its table is not used"
        context.report(warning("unused", message, table.origin.span))
    elif rest.parents and (idle := [context.name(v) for v in parents if v not in rest.parents]):
        message = f"this table does not name {listing(idle)}, so its rows are the same whatever that parent is"
        context.report(warning("unused", message, table.origin.span, hint="name the parent, or remove its edge"))
    rows[empty] = rest.make()[source[empty]]


def check_forgotten(
    context: Context, written: Sequence[Written], knowledge: TableKnowledge, has_data: bool, unseen: set[int]
) -> None:
    """Refuses rows that a table leaves out when no case can show them, since they would be a guess."""
    for table in written:
        laid = knowledge.tables.get(table.child)
        if laid is None or table.left_open:
            continue
        hidden = [context.name(v) for v in (*laid.parents, laid.child) if v in unseen]
        if (hidden or not has_data) and len(absent := _absent_rows(context, laid, knowledge)):
            keys, shown = _row_keys(context, laid.parents, absent)
            reason = f"no case shows {listing(hidden)}" if has_data else "there are no data to learn from"
            message = f"the table of `{context.name(laid.child)}` has no row for {shown}, and {reason}"
            cells = ", ".join(f"{scalar(state)}: ..." for state in context.variables[laid.child].states[:8])
            hint = (
                f"add `{scalar(keys[0], flow=False)}: {{{cells}}}` under `given`, "
                "or `p: unknown` beside `given` to leave the other rows open"
            )
            context.refuse(error("missing-row", message, table.origin.span, hint=hint))


def check_blank(context: Context, graph: Graph, knowledge: TableKnowledge, facts: Sequence[Fact]) -> None:
    """With no data. A model may be written a table at a time, and `elicit` asks for the rest, so it is no error."""
    pooled = (v for each in knowledge.overall_estimates for v in (each.child, *dict(each.given)))
    stated = ancestors(graph, pooled).union((each.child for each in knowledge.estimates), knowledge.by_child)
    stated.update(*(fact.bears_on(graph) for fact in facts))
    unwritten = ((v, x) for v, x in enumerate(context.variables) if x.name not in context.spec.tables)
    blank = [x.name for v, x in unwritten if v not in stated and x.size > 1 and not x.decision]
    if blank:
        message = (
            f"there are no data, table or constraint for {listing(blank)}, so all states are taken as equally likely"
        )
        hint = f"add the numbers under `tables`, or `{scalar(blank[0])}: {{p: unknown}}` to leave them open"
        context.report(warning("missing-table", message, context.document.span("variables", blank[0]), hint=hint))


def _absent_rows(context: Context, table: ExpertTable, knowledge: TableKnowledge) -> Ints:
    """A row with a range of its own under `constraints`, or with an estimate, was not forgotten."""
    absent = np.isnan(table.rows[:, 0])
    for estimate in knowledge.estimates:
        if estimate.child == table.child:
            absent[estimate.rows(context.variables, table.parents)] = False
    for constraint in knowledge.by_child.get(table.child, ()):
        for relation in constraint.relations if constraint.kind == "range" else ():
            if len(given := relation.terms[0].given) == len(table.parents):
                absent[select_rows(context.variables, table.parents, {v: [state] for v, state in given})] = False
    return np.flatnonzero(absent)
