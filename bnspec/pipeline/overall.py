"""Gives each `logistic` table with an `overall` the baseline at which the model has that probability."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np

from bnspec.core.arrays import Bools
from bnspec.core.canonical import shift_to, shifted
from bnspec.core.diagnostics import BnspecError, error
from bnspec.core.expressions import Comparison, Sum
from bnspec.core.graph import Graph, topological_order
from bnspec.core.knowledge import ExpertTable, TableKnowledge
from bnspec.core.model import Model
from bnspec.core.tables import Tables, reorder, row_states
from bnspec.core.variable import Variable
from bnspec.inference.exact import posterior
from bnspec.inference.query import Query
from bnspec.parameters.em.records import EmRecord
from bnspec.parameters.facts.records import Fact
from bnspec.parameters.fit import Fit, Fitter

_MOST_FITS, _MOST_WITH_FACTS = 12, 3
Fitted = tuple[Fit, EmRecord | None]


def meeting_overalls(
    variables: Sequence[Variable],
    graph: Graph,
    knowledge: TableKnowledge,
    facts: Sequence[Fact],
    fit: Callable[[TableKnowledge], Fitted],
) -> Fitted:
    """A baseline depends on the fit of the tables above it. With gaps or facts, those depend on it in turn."""
    waiting = [v for v, table in knowledge.tables.items() if table.overall]
    if not waiting:
        return fit(knowledge)
    fitted, before = fit(knowledge.settled), None
    # A table that data may move has its `overall` only as a prior.
    fixed = [v for v in waiting if np.isinf(knowledge.tables[v].strength).all()] if fitted[0].facts else []
    for _ in range(_MOST_WITH_FACTS if fixed else _MOST_FITS):
        solved = _with_baselines(variables, graph, knowledge, fitted[0].tables)
        if before and all(np.allclose(solved.tables[v].rows, before.tables[v].rows, 1e-7, 0) for v in waiting):
            return fitted
        if not knowledge.by_child.keys().isdisjoint(waiting):
            from bnspec.parameters.constraints.conflicts import find_conflicts

            if conflicts := find_conflicts(variables, graph, solved):
                raise BnspecError(*conflicts)
        try:
            fitted, before = fit(solved), solved
        except BnspecError as failure:
            # The facts may yet hold with another baseline.
            if not fixed or failure.diagnostics[0].code != "conflicting-facts":
                raise
            before = None
            break
    if not fixed:
        return fitted

    # Facts move the parents anew for each baseline, so at last the overall probabilities are met as facts too.
    from bnspec.parameters.facts.solver import as_in

    model = Model("", tuple(variables), graph, fitted[0].tables)
    facts = [as_in(own, model) if own.interval else own for own in facts]
    facts += [_overall_fact(knowledge.tables[v]) for v in fixed]
    if before:
        with suppress(BnspecError):
            return Fitter(variables, graph, before, facts=facts).nudged(fitted[0]), fitted[1]
    rough, freed = list(fitted[0].tables), dict(solved.tables)
    for v in fixed:
        rough[v], table = solved.expert_rows(variables, graph, v), solved.tables[v]
        freed[v] = replace(table, strength=np.where(_generated(table), 1, np.inf))
    ratios = [fact for v in fixed for fact in _odds_ratios(variables, solved.tables[v])]
    loose = Fitter(variables, graph, replace(solved, tables=freed), facts=[*facts, *ratios])
    met = loose.nudged(replace(fitted[0], tables=tuple(rough)), hold=1).tables
    found = {v: replace(solved.tables[v], rows=reorder(met[v], variables, graph[v], freed[v].parents)) for v in fixed}
    solved = replace(solved, tables={**solved.tables, **found})
    last, em = fit(solved)
    return Fitter(variables, graph, solved, facts=facts).nudged(replace(last, tables=met)), em


def _overall_fact(table: ExpertTable) -> Fact:
    assert table.overall
    state, wanted = table.overall
    side = Sum(((1.0, Query("", ((table.child, (state,)),), (), ())),))
    return Fact(table.origin, Comparison((side, Sum((), wanted)), ("=",)))


def _odds_ratios(variables: Sequence[Variable], table: ExpertTable) -> Iterator[Fact]:
    """They leave the baseline free, and nothing else."""

    def odds(row: int) -> Sum[Query]:
        query = Query("", ((table.child, (1,)),), (), row_states(variables, table.parents, row), kind="odds")
        return Sum(((table.rows[row, 0] / table.rows[row, 1], query),))

    for pair in pairwise(map(odds, np.flatnonzero(_generated(table)).tolist())):
        yield Fact(table.origin, Comparison(pair, ("=",)))


def _generated(table: ExpertTable) -> Bools:
    """The rows that are not written under `given`."""
    return ~np.isin(np.arange(len(table.rows)), list(table.row_origins))


def _with_baselines(
    variables: Sequence[Variable], graph: Graph, knowledge: TableKnowledge, fitted: Tables
) -> TableKnowledge:
    """The knowledge with those tables solved, for parents that are distributed as under the `fitted` tables."""
    tables, solved = list(fitted), dict(knowledge.tables)
    for v in topological_order(graph):
        if v in solved and solved[v].overall:
            solved[v] = table = _solved(Model("", tuple(variables), graph, tuple(tables)), solved[v])
            # Its own children are solved for it as written, unless data will move it.
            if np.isinf(table.strength).all():
                tables[v] = replace(knowledge, tables=solved).expert_rows(variables, graph, v)
    return replace(knowledge, tables=solved)


def _solved(model: Model, table: ExpertTable) -> ExpertTable:
    assert table.overall
    state, wanted = table.overall
    shares, rows = posterior(model, table.parents).ravel(), table.rows.copy()
    free = _generated(table)
    least = float(shares[~free] @ rows[~free, state])
    most = least + float(shares[free].sum())
    if not least < wanted < most:
        message = f"the rows under `given` keep the overall probability between {least:.3g} and {most:.3g}"
        raise error("bad-table", message, table.origin.span, hint="correct `overall`, or those rows")
    logits = np.log(rows[free, state]) - np.log(rows[free, 1 - state])
    rows[free] = shifted(logits, shift_to(logits, shares[free], wanted - least))[:, [1 - state, state]]
    return replace(table, rows=rows)
