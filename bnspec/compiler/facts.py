"""Lowers facts."""

from collections.abc import Iterator, Sequence
from typing import cast

from bnspec.compiler.checks import lower_check
from bnspec.compiler.context import Context
from bnspec.compiler.published import check_figure, pooled
from bnspec.core.diagnostics import BnspecError, error
from bnspec.core.expressions import Comparison, holds, quantities
from bnspec.core.graph import Graph
from bnspec.core.quoting import quote, scalar
from bnspec.core.variable import Variable
from bnspec.inference.bearing import unlinked_pair
from bnspec.inference.query import Query
from bnspec.parameters.facts.records import Fact
from bnspec.spec.published import read_figure


def lower_facts(context: Context, has_data: bool) -> tuple[Fact, ...]:
    facts: dict[object, tuple[Fact, str]] = {}
    # The grammar reads a published figure as far as its estimate.
    typed = [(item.origin, read_figure(item.statement)) for item in context.spec.facts]
    items = [
        item.model_copy(update={"statement": figure.equality}) if figure else item
        for item, (_, figure) in zip(context.spec.facts, typed, strict=True)
    ]
    as_typed = dict(zip(map(id, items), typed, strict=True))
    for item, statement in context.parsed(items, "statement"):
        with context.trying():
            origin, figure = as_typed[id(item)]
            span = origin.span
            claim = lower_check(context, item, statement).claim
            if not isinstance(claim, Comparison) or not all(map(_is_of_the_tables, quantities(*claim.sides))):
                hint = "an influence goes under `constraints`, and a statement on the graph or the cases under `checks`"
                raise error(
                    "bad-fact", "a fact compares `P(...)`, `odds(...)` or a variable's `E(...)`", span, hint=hint
                )
            fact = Fact(origin, cast(Comparison[Query], claim), figure[1:] if figure else None)
            _check_level(fact)
            check_figure(fact, expression := item.statement.rpartition("=")[0].strip())
            facts.setdefault((claim, fact.interval), (fact, expression))
    return pooled(dict(facts.values()), has_data)


def allows_no_effect(fact: Fact) -> bool:
    """As `P(C=c | A=a) <= 2 * P(C=c | A=b)` does, which says nothing of `P(C=c)` if the two are not linked."""
    if fact.interval or len({(query.events, query.kind) for query in fact.queries}) > 1 or len(fact.queries) < 2:
        return False
    try:
        return all(holds(fact.claim, dict.fromkeys(fact.queries, value)) for value in (1e-6, 0.5, 1.0))
    except BnspecError:
        return False


def unlinked(
    variables: Sequence[Variable], graph: Graph, facts: Sequence[Fact], *, learned: bool
) -> Iterator[BnspecError]:
    """An error for each fact that would be met as if a variable after its bar were not there."""
    for fact in (fact for fact in facts if not allows_no_effect(fact)):
        if edge := unlinked_pair(graph, fact.queries):
            first, second = (variables[v].name for v in edge)
            message = f"in this graph `{first}` has no bearing on `{second}`, so this would hold whatever `{first}` is"
            line = scalar(f"{quote(first)} -> {quote(second)}", flow=False)
            hint = f"take `{first}` out of this line, or link the two, from cause to effect:\n"
            hint += f"structure:\n  required:\n    - {line}" if learned else f"edges:\n  - {line}"
            yield error("unlinked-fact", message, fact.origin.span, hint=hint)


def _check_level(fact: Fact) -> None:
    """`P(A=a) <= 5` would hold, and say nothing."""
    sides = fact.claim.sides
    terms = [side.only for side in sides if side.terms]
    if len(terms) == 1 and isinstance(terms[0], Query) and terms[0].kind == "probability":
        for level in (fact.claim.tolerance, *(side.constant for side in sides), *(fact.interval or ())):
            if not 0 <= level <= 1:
                hint = f"did you mean {level:g}%?" if 1 < level <= 100 else "a probability lies between 0 and 1"
                raise error("bad-fact", f"this compares a probability with {level:g}", fact.origin.span, hint=hint)


def _is_of_the_tables(quantity: object) -> bool:
    return isinstance(quantity, Query) and not quantity.utilities
