"""Lowers the panel's estimates. They name cells as constraints do, and so add edges and fix parents alike."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from bnspec.compiler.constraints import Lowered, lower_comparison
from bnspec.compiler.context import Context
from bnspec.compiler.resolver import Resolver
from bnspec.core.diagnostics import BnspecError, error
from bnspec.core.expressions import Comparison
from bnspec.core.graph import Graph, ancestors
from bnspec.core.knowledge import CellEstimate, ExpertTable
from bnspec.core.tables import Assignment
from bnspec.spec.experts import EstimateItem
from bnspec.spec.fields import ConstraintItem
from bnspec.spec.syntax import Statement

_FORM = "write the range of one cell, as in `0.1 <= P(C=c | A=a) <= 0.3`; what is certain goes under `constraints`"
_FINEST = 1e-12


def lower_estimates(
    context: Context, lower: Callable[[Sequence[ConstraintItem]], list[Lowered]], stated: Graph
) -> tuple[list[tuple[CellEstimate, Lowered]], list[CellEstimate]]:
    """Those of cells, and those of the whole model. `lower` lowers constraints, and so requires their edges."""
    found, overall = [], dict[object, CellEstimate]()
    for name, expert in context.spec.experts.items():
        items, own = {}, _Own()
        for item, statement in context.parsed(expert.estimates, "statement"):
            with context.trying():
                if not (lowered := _of_whole_model(context, item, statement, stated)):
                    items[item.origin] = item
                    continue
                estimate = _estimate(str(name), expert.weight, item, lowered)
                state = estimate.state if context.variables[estimate.child].size > 2 else None
                if (other := overall.setdefault((name, estimate.child, estimate.given, state), estimate)) != estimate:
                    raise _twice(estimate, other)
        for lowered in lower(list(items.values())):
            with context.trying():
                estimate = _estimate(str(name), expert.weight, items[lowered.origin], lowered)
                own.add(estimate, context.variables[estimate.child].size)
                found.append((estimate, lowered))
    return found, list(overall.values())


def _of_whole_model(context: Context, item: EstimateItem, statement: Statement, stated: Graph) -> Lowered | None:
    """An estimate is no cell if it leaves out a parent, or is given a variable below its own."""
    if not isinstance(statement, Comparison):
        raise error("bad-estimate", "this is not the range of one cell", item.origin.span, hint=_FORM)
    lowered = Lowered(item.origin)
    lower_comparison(Resolver(context.names, item.statement), statement, lowered)
    possible = bool(lowered.as_fact) and not context.variables[lowered.child].decision
    if item.overall and not possible:
        message = "an `overall` estimate has no `...`, and is not of a decision"
        raise error("bad-estimate", message, item.origin.span, hint="estimate a cell of a table")
    others = lowered.parents.difference(stated[lowered.child])
    is_cell = lowered.parents.issuperset(stated[lowered.child]) and lowered.child not in ancestors(stated, others)
    return lowered if item.overall or (possible and not is_cell) else None


def _twice(estimate: CellEstimate, other: CellEstimate) -> BnspecError:
    message, spans = f"`{estimate.expert}` estimates this cell twice", (estimate.origin.span, other.origin.span)
    return error("bad-estimate", message, *spans, hint="keep one, or if these are two people, give each their own name")


def _estimate(expert: str, weight: float, item: EstimateItem, lowered: Lowered) -> CellEstimate:
    relations, span = [relation for relation, _ in lowered.relations], lowered.origin.span
    cells = {(term.states, term.given) for relation in relations for term in relation.terms}
    if len(cells) != 1 or any(len(r.terms) != 1 or not r.terms[0].factor or r.terms[0].states[1:] for r in relations):
        raise error("bad-estimate", "this is not the range of one cell", span, hint=_FORM)
    ((states, given),) = cells
    if not states:
        raise error("bad-estimate", "this names no state", span, hint=_FORM)
    ends = [(r.bound / r.terms[0].factor, r.terms[0].factor > 0, r.equal) for r in relations]
    low = max([0.0, *(level for level, is_upper, equal in ends if equal or not is_upper)])
    high = min([1.0, *(level for level, is_upper, equal in ends if equal or is_upper)])
    if low > high:
        raise error("bad-estimate", f"the lowest, {low:g}, is above the highest, {high:g}", span, hint="swap them")
    if high - low <= max(_FINEST, 1e-6 * min(high, 1 - low)):
        raise error("bad-estimate", "this leaves no room for doubt", span, hint=_FORM)
    if item.best is not None and not low <= item.best <= high:
        message = f"the best estimate, {item.best:g}, is outside its range"
        raise error("bad-estimate", message, span, hint="correct one of them")
    return CellEstimate(expert, weight, lowered.child, states[0], given, low, high, item.best, lowered.origin)


class _Own:
    """One expert's estimates so far, which must not contradict each other."""

    def __init__(self) -> None:
        self._tables: dict[int, dict[frozenset[int], dict[Assignment, list[CellEstimate]]]] = {}

    def add(self, estimate: CellEstimate, states: int) -> None:
        groups = self._tables.setdefault(estimate.child, {})
        for other in self._sharing_a_row(estimate):
            if other.state == estimate.state:
                raise _twice(estimate, other)
        row = groups.setdefault(frozenset(v for v, _ in estimate.given), {}).setdefault(estimate.given, [])
        row.append(estimate)
        too_little = len(row) == states and math.fsum(each.high for each in row) < 1 - _FINEST
        if too_little or math.fsum(each.low for each in row) > 1 + _FINEST:
            message = f"within these ranges of `{estimate.expert}`, the row cannot sum to 1"
            raise error("bad-estimate", message, *(each.origin.span for each in row[::-1]), hint="widen or move them")

    def _sharing_a_row(self, estimate: CellEstimate) -> Iterator[CellEstimate]:
        own = dict(estimate.given)
        for named, rows in self._tables[estimate.child].items():
            if named <= own.keys():
                yield from rows.get(tuple(pair for pair in estimate.given if pair[0] in named), ())
            else:
                for given, row in rows.items():
                    yield from row if all(own.get(v, state) == state for v, state in given) else ()


def check_unwritten(context: Context, table: ExpertTable, estimate: CellEstimate) -> None:
    """A row has one prior: the table's numbers, or the panel's."""
    for row in estimate.rows(context.variables, table.parents):
        if not np.isnan(table.rows[row, 0]):
            spans = estimate.origin.span, table.row_origins.get(row, table.origin).span
            hint = "take the row out of `tables`, or remove the estimate"
            raise error("bad-estimate", "`tables` gives this row already", *spans, hint=hint)
