"""Checks a published figure's interval."""

import math

from bnspec.core.diagnostics import error
from bnspec.core.expressions import Abs, nodes
from bnspec.parameters.facts.bounds import NEXT_TO_NOTHING, figure_bound
from bnspec.parameters.facts.records import Fact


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
