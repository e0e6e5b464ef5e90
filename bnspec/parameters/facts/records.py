"""A fact as it is stated, and what a fit reports about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bnspec.core.diagnostics import Origin
from bnspec.core.expressions import Comparison, Sum, quantities
from bnspec.core.graph import Graph
from bnspec.core.knowledge import Contrast
from bnspec.inference.bearing import requisite_tables
from bnspec.inference.query import Query


@dataclass(frozen=True)
class Fact:
    origin: Origin
    claim: Comparison[Query]
    interval: tuple[float, float, float] | None = None
    """Of a published figure, whose claim is `expression = estimate`: the two ends, and the level as a share."""
    correlations: tuple[tuple[int, float], ...] = ()
    """Of a figure that was pooled with cases: earlier figures, by their place among the figures, that err with it."""

    def at(self, estimate: float) -> "Fact":
        """A figure as a plain equality with another estimate."""
        return Fact(self.origin, replace(self.claim, sides=(self.claim.sides[0], Sum((), estimate))))

    @property
    def queries(self) -> list[Query]:
        return list(dict.fromkeys(quantities(*self.claim.sides)))

    def bears_on(self, graph: Graph) -> set[int]:
        """The variables on whose tables its value can depend."""
        return {v for query in self.queries for v in requisite_tables(graph, query)}


def contrast(queries: Sequence[Query]) -> Contrast | None:
    """If they are two that ask the same of one variable, each under plain conditions."""
    if len(queries) != 2 or queries[0].events != queries[1].events or len(queries[0].events) != 1:
        return None
    conditions = []
    for query in queries:
        given = [(v, seen[0]) for v, seen in query.given if isinstance(seen, tuple) and len(seen) == 1]
        if len(given) < len(query.given) or query.kind == "expectation":
            return None
        conditions.append((*given, *query.do))
    return Contrast(queries[0].events[0][0], tuple(conditions))


def contrasts(facts: Sequence[Fact]) -> tuple[Contrast, ...]:
    return tuple(found for fact in facts if fact.interval and (found := contrast(fact.queries)))


@dataclass(frozen=True)
class MovedRow:
    """The cell that moved most in one row of a table."""

    variable: str
    state: str
    given: dict[str, str]
    """The state of each parent."""
    before: float
    after: float


@dataclass(frozen=True)
class FactVerdict:
    """What a fact did to the model, and how it fared against the data."""

    origin: Origin
    before: tuple[float | None, ...]
    """The value of each side that is no plain number, in the fit without any facts. None where it has no value."""
    after: tuple[float | None, ...]
    rows: tuple[MovedRow, ...]
    """The rows that it moved most."""
    rejected: bool
    """Whether the cases break it by more than chance explains, allowing for the number of facts."""
    p_value: float
    """The chance of evidence this strong against a true fact, before allowing for the other facts."""
