"""Fits under the panel's estimates of the whole model, which unlike facts give way when they cannot be met."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from bnspec.cluster.shards import Shards
from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import BnspecError, Diagnostic, Origin, warning
from bnspec.core.expressions import Comparison, Sum
from bnspec.core.knowledge import CellEstimate
from bnspec.core.variable import Variable
from bnspec.data.coded import Data
from bnspec.parameters.facts.records import Fact
from bnspec.parameters.panel.overall import OverallPool, overall_pools
from bnspec.parameters.panel.ranges import SOURCE
from bnspec.pipeline.overall import Fitted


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


def meeting_pools(pools: Sequence[OverallPool], fit: Callable[[Sequence[Fact]], Fitted]) -> Fitted:
    """All pools in a conflict are left out. To keep one would take sides, and a compromise would look sure."""
    facts, notes = list(map(as_fact, pools)), list[Diagnostic]()
    while True:
        try:
            fitted, em = fit(facts)
            return replace(fitted, warnings=(*fitted.warnings, *notes)), em
        except BnspecError as failure:
            spans = [span for each in failure.diagnostics if each.code == "conflicting-facts" for span in each.spans]
            if not (spans and facts):
                raise
        places = {str(span) for span in spans}
        blamed = [fact for fact in facts if str(fact.origin.span) in places] or facts
        facts = [fact for fact in facts if fact not in blamed]
        message = f"the model cannot meet the panel's {' and '.join(fact.origin.text for fact in blamed)}"
        notes.append(warning("panel-disagrees", f"{message}, so it goes without", *spans, hint="talk it over"))
