"""Lowers the figures of the cases that a check may name: metrics, `rows` and `missing`."""

from typing import cast

from bnspec.compiler import claims
from bnspec.compiler.resolver import Resolver
from bnspec.core.diagnostics import error
from bnspec.core.quoting import quote
from bnspec.core.scales import affirmative
from bnspec.spec import syntax

_AT_A_THRESHOLD = ("sensitivity", "specificity")


def lower_measure(resolver: Resolver, term: syntax.Measure) -> claims.Quantity:
    text, span = resolver.text[term.start : term.end], resolver.text.span(term.start, term.end)
    if term.threshold is not None and term.name not in _AT_A_THRESHOLD:
        raise error("bad-check", f"`{term.name}` takes no threshold", span, hint="remove `at` and its number")
    if term.threshold is not None and not 0 < term.threshold <= 1:
        raise error("bad-check", "a threshold is a probability above 0", span, hint="write it as `at 0.2` or `at 20%`")
    members = resolver.distinct(event.variable for event in term.when)
    when = tuple(zip(members, map(resolver.states, term.when), strict=True))
    if when:
        text += " when " + ", ".join(map(_spelled, term.when))
    if term.target is None:
        if term.name not in ("rows", "log_loss"):
            raise error("bad-check", f"`{term.name}` needs a variable", span, hint=f"write `{term.name}(Variable)`")
        return claims.RowCount(text) if term.name == "rows" else claims.Metric(text, "log_loss", None, None, when)
    if term.name == "rows" or (term.name == "missing" and term.given):
        raise error("bad-check", f"`{term.name}` does not take these", span, hint="write `rows` or `missing(Variable)`")
    target, *given = resolver.distinct((term.target.variable, *(term.given or ())))
    variable, states = resolver.names.variables[target], tuple[int, ...]()
    if term.name in (*_AT_A_THRESHOLD, *claims.CALIBRATION):
        # Which of `[benign, malignant]` is the positive one is not for us to guess.
        positive = affirmative(variable.states) if variable.size == 2 and not term.target.operator else None
        states = resolver.states(term.target) if positive is None else (positive,)
    elif term.target.operator:
        hint = f"write `{term.name}({quote(variable.name)})`"
        raise error("bad-check", f"`{term.name}` is of a variable, not of one state", span, hint=hint)
    if term.name == "missing":
        return claims.Missing(text, target)
    if term.name in (*_AT_A_THRESHOLD, *claims.CALIBRATION) and len(states) in (0, variable.size):
        raise error("bad-check", f"this is true of every state of `{variable.name}`, or of none", span)
    name = cast(claims.MetricName, term.name)
    return claims.Metric(text, name, target, tuple(given) or None, when, states, term.threshold or 0.5)


def _spelled(event: syntax.Event) -> str:
    states = ", ".join(quote(word.text) for word in event.states)
    return quote(event.variable.text) + (f" in {{{states}}}" if event.operator == "in" else event.operator + states)
