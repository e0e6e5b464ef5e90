"""Fits under the panel's estimates of the whole model, which unlike facts give way when they cannot be met."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from bnspec.cluster.shards import Shards
from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import BnspecError, Diagnostic, Origin, Span, listing, warning
from bnspec.core.expressions import Comparison, Sum
from bnspec.core.knowledge import CellEstimate, TableKnowledge
from bnspec.core.variable import Variable
from bnspec.data.coded import Data
from bnspec.inference.bearing import unlinked_pair
from bnspec.parameters.facts.records import Fact
from bnspec.parameters.fit import Fit
from bnspec.parameters.layout import TAILS, TableLayout
from bnspec.parameters.panel.overall import OverallPool, overall_pools
from bnspec.parameters.panel.ranges import SOURCE
from bnspec.pipeline.overall import Fitted

_ROUNDING = 1e-6


def counted_pools(
    variables: Sequence[Variable], estimates: Sequence[CellEstimate], data: Data | Shards | None
) -> list[OverallPool]:
    def counter(v: int, given: tuple[int, ...]) -> Floats:
        from bnspec.data.counts import family_counts

        if isinstance(data, Shards):
            return data.counts(tuple(given if u == v else () for u in range(len(variables))))[v]
        assert data
        return family_counts(data, v, given)

    return overall_pools(variables, estimates, None if data is None else counter)


def as_fact(pool: OverallPool) -> Fact:
    (low, high), term = pool.ends, Sum(((1.0, pool.query),))
    sides = (*[Sum((), low)] * (low > 0), term, *[Sum((), high)] * (high < 1 or not low))
    text = " <= ".join(pool.query.text if side is term else f"{side.constant:.3g}" for side in sides)
    origin = Origin(text, pool.estimates[0].origin.span, source=SOURCE)
    return Fact(origin, Comparison(sides, ("<=",) * (len(sides) - 1)))


def as_figure(pool: OverallPool) -> Fact | None:
    """With the pool's mean and 90% interval, which unlike a range has tails. A pool with an open end gives none."""
    low, high = (float(pool.mixture.quantile(level)[0, 0]) for level in TAILS)
    mean = float(pool.mixture.mean[0, 0])
    if not (pool.ends[0] > 0 and pool.ends[1] < 1 and 1e-12 < low < mean < high < 1 - 1e-12):
        return None
    text = f"{pool.query.text} = {mean:.3g} (90% CI {low:.3g} to {high:.3g})"
    claim = Comparison((Sum(((1.0, pool.query),)), Sum((), mean)), ("=",))
    return Fact(Origin(text, pool.estimates[0].origin.span, source=SOURCE), claim, (low, high, 0.9))


def in_force(
    variables: Sequence[Variable], estimates: Sequence[CellEstimate], data: Data | Shards | None, fit: Fit
) -> list[Fact]:
    """The pools that the fit met, in the form in which it did."""
    forms = (form for pool in counted_pools(variables, estimates, data) for form in (as_figure(pool), as_fact(pool)))
    judged = {verdict.origin for verdict in fit.facts}
    return [form for form in forms if form and form.origin in judged]


def meeting_pools(
    layout: TableLayout, knowledge: TableKnowledge, data: Data | Shards | None, fit: Callable[[Sequence[Fact]], Fitted]
) -> Fitted:
    """A pool is met as a figure if it has room, and else as a range.

    One that is unlinked or still in a conflict is left out, since a compromise would look sure.
    """
    pools, cells = counted_pools(layout.variables, knowledge.overall_estimates, data), knowledge.estimates
    facts, notes, plain = list(map(as_fact, pools)), list[Diagnostic](), cache(lambda: fit(())[0])
    for fact in facts[:]:
        if edge := unlinked_pair(layout.graph, fact.queries):
            facts.remove(fact)
            first, second = (layout.variables[v].name for v in edge)
            message = f"left out, since in this graph `{first}` has no bearing on `{second}`"
            notes.append(warning("unused", message, fact.origin.span, hint="link the two, from cause to effect"))
    # A figure would overrule other opinions on its tables, where a range only cuts them down.
    unsure = {cell.child for cell in cells} | {
        v for v, own in knowledge.tables.items() if np.isfinite(own.strength).any()
    }
    figures = {
        fact: figure
        for pool in pools
        if (fact := as_fact(pool)) in facts
        and (figure := as_figure(pool))
        and unsure.isdisjoint(fact.bears_on(layout.graph))
    }
    while True:
        try:
            fitted, em = fit(met := [figures.get(fact, fact) for fact in facts])
            blamed, spans = _overruling(met, layout, cells, fitted, plain()) if cells and facts else ([], [])
            if not blamed:
                # Cases may overrule an opinion, and that is no failure.
                verdicts = (replace(v, rejected=v.rejected and v.origin.source != SOURCE) for v in fitted.facts)
                return replace(fitted, facts=tuple(verdicts), warnings=(*fitted.warnings, *notes)), em
            blamed = [fact for fact, form in zip(facts, met, strict=True) if form in blamed]
        except BnspecError as failure:
            spans = [span for each in failure.diagnostics if each.code == "conflicting-facts" for span in each.spans]
            if not (spans and facts):
                raise
            blamed = [fact for fact in facts if str(fact.origin.span) in map(str, spans)] or facts
        if not figures.keys().isdisjoint(blamed):
            figures = {fact: figure for fact, figure in figures.items() if fact not in blamed}
            continue
        facts = [fact for fact in facts if fact not in blamed]
        message = f"left out, as at odds with the rest: the panel's {listing(fact.origin.text for fact in blamed)}"
        notes.append(warning("panel-disagrees", message, *spans, hint="talk it over"))


def _overruling(
    facts: Sequence[Fact], layout: TableLayout, cells: Sequence[CellEstimate], fitted: Fit, plain: Fit
) -> tuple[list[Fact], list[Span]]:
    """Those that moved an estimated cell so far that its intervals with and without them do not meet."""
    for cell in cells:
        v, rows = cell.child, cell.rows(layout.variables, layout.graph[cell.child])
        apart = (fitted.upper[v] < plain.lower[v] - _ROUNDING) | (fitted.lower[v] > plain.upper[v] + _ROUNDING)
        if apart[rows, cell.state].any():
            moved = {verdict.origin: {row.variable for row in verdict.rows} for verdict in fitted.facts}
            active = [fact for fact in facts if moved.get(fact.origin)]
            blamed = [fact for fact in active if layout.variables[v].name in moved[fact.origin]] or active
            return blamed, [*(fact.origin.span for fact in blamed), cell.origin.span.saying("it would overrule this")]
    return [], []
