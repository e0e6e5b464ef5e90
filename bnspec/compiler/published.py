"""Checks a published figure's interval, and pools those of one quantity."""

import math
from collections.abc import Mapping
from dataclasses import replace

from bnspec.core.diagnostics import Origin, error
from bnspec.core.expressions import Abs, Product, Sum, nodes
from bnspec.inference.query import Query
from bnspec.parameters.facts.bounds import NEXT_TO_NOTHING, figure_bound
from bnspec.parameters.facts.records import Fact
from bnspec.parameters.facts.studies import of_studies


def check_figure(fact: Fact, expression: str) -> None:
    if not fact.interval:
        return
    (side, *rest), (low, high, level) = fact.claim.sides, fact.interval
    value = rest[-1].constant
    as_range = f"write it as a range: `{low:g} <= {expression} <= {high:g}`"
    if len(rest) > 1 or rest[0].terms or any(isinstance(term, Abs) for term in nodes(side)):
        message, hint = "an interval goes with one expression, without `abs`", "write `P(A=a) = 23% (95% CI 20 to 26)`"
    elif not 0.5 <= level < 1:
        message, hint = f"this interval's level is {100 * level:g}%", "a level is at least 50%, and below 100%"
    elif not -1e15 < low <= value <= high < 1e15:
        message = f"the estimate {value:g} is outside its interval, {low:g} to {high:g}"
        hint = "write the lower end first, and all three numbers in one unit"
    elif low == high:
        message, hint = "this interval has no width", "give more digits, or leave it out"
    else:
        bound = figure_bound(fact.claim, low, high, level)
        if bound.bottom and low < 0 and not side.constant and side.terms[0][0] > 0:
            message, hint = f"this cannot take the value {low:g}", "a ratio is given as itself, not as its logarithm"
        elif (bound.bottom and abs(bound.low) >= -math.log(NEXT_TO_NOTHING) - 1) or math.inf in bound.deviations:
            message, hint = "a figure at the very limit of what is possible has no normal distribution", as_range
        else:
            return
    raise error("bad-fact", message, fact.origin.span, hint=hint)


def pooled(facts: Mapping[Fact, str], has_data: bool) -> tuple[Fact, ...]:
    """With one figure in place of those of the same quantity, at the line of the first. Each has its expression."""
    groups: dict[object, list[Fact]] = {}
    for place, fact in enumerate(facts):
        bound = fact.interval and figure_bound(fact.claim, *fact.interval)
        groups.setdefault((_meaning(bound.top), bound.bottom) if bound else place, []).append(fact)
    return tuple(own[0] if len(own) == 1 else _as_one(own, facts[own[0]], has_data) for own in groups.values())


def _meaning(term: Sum[Query] | Query | Abs[Query] | Product[Query]) -> object:
    """Whatever the spelling."""
    if isinstance(term, Sum):
        return tuple((factor, _meaning(own)) for factor, own in term.terms), term.constant
    if isinstance(term, Product):
        return tuple(map(_meaning, term.factors)), tuple(map(_meaning, term.divisors))
    return (term.kind, *map(frozenset, (term.events, term.given, term.do))) if isinstance(term, Query) else term


def _as_one(studies: list[Fact], expression: str, has_data: bool) -> Fact:
    (fact, predicted), origins = of_studies(studies), [own.origin for own in studies]
    assert fact.interval and predicted.interval
    estimate, (low, high, _) = fact.claim.sides[1].constant, fact.interval
    text = f"{expression} = {estimate:.3g} (95% CI {low:.3g} to {high:.3g}), pooled from {len(studies)} figures"
    # The cases are of one more population, which may differ from the studies' mean as much as the studies do.
    if has_data and predicted != fact:
        fact, (low, high, _) = predicted, predicted.interval
        text += f"; prediction interval {low:.3g} to {high:.3g}"
    why, source = ("; ".join(filter(None, own)) for own in zip(*((o.why, o.source) for o in origins), strict=True))
    return replace(fact, origin=Origin(text, origins[0].span, why, source))
