"""Lowers checks and queries."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from bnspec.compiler import claims
from bnspec.compiler.metrics import lower_measure
from bnspec.compiler.resolver import Resolver
from bnspec.core.diagnostics import Span, error, warning
from bnspec.core.diagram import TOTAL, Utility
from bnspec.core.expressions import Comparison, Sum, mapped, quantities
from bnspec.core.names import Names, unknown_name
from bnspec.inference.query import NO_EVIDENCE, Query, setting_decisions, state_values, utility_query
from bnspec.spec import syntax
from bnspec.spec.grammar import parse
from bnspec.spec.text import File, Text

if TYPE_CHECKING:
    from bnspec.compiler.context import Context
    from bnspec.spec.fields import Item


def lower_checks(context: Context) -> tuple[claims.Check, ...]:
    checks = []
    for item, statement in context.parsed(context.spec.checks, "statement"):
        with context.trying():
            checks.append(lower_check(context, item, statement))
            _warn_of_percent(context, checks[-1])
    return tuple(checks)


def lower_check(context: Context, item: Item, statement: syntax.Statement) -> claims.Check:
    claim = _claim(Resolver(context.names, item.statement, context.utilities), statement)
    need_values(context, claim.sides if isinstance(claim, Comparison) else (), item.origin.span)
    return claims.Check(item.origin, claim)


def _warn_of_percent(context: Context, check: claims.Check) -> None:
    """`missing(A) <= 5` can never fail."""
    sides = check.claim.sides if isinstance(check.claim, Comparison) else ()
    terms = [pair for side in sides for pair in side.terms]
    if len(terms) == 1 and terms[0][0] == 1 and (level := max(side.constant for side in sides)) > 1:
        term = terms[0][1]
        is_metric = isinstance(term, claims.Metric) and term.name not in ("log_loss", *claims.CALIBRATION)
        if is_metric or isinstance(term, claims.Missing) or (isinstance(term, Query) and term.kind == "probability"):
            message = f"this compares a share, which is at most 1, with {level:g}"
            context.report(warning("bad-check", message, check.origin.span, hint=f"did you mean {level:g}%?"))


def need_values(context: Context, sums: Sequence[Sum[Any]], *spans: Span) -> None:
    """For `E(X)`. The values of bins may wait for the cases."""
    for term in quantities(*sums):
        if isinstance(term, Query) and term.kind == "expectation" and not term.utilities:
            variable = context.variables[term.events[0][0]]
            declared = context.spec.variables.get(cast(Text, variable.name))
            if not (variable.cuts or (declared and declared.bins)):
                state_values(variable, *spans)


def lower_expression(
    names: Names,
    expression: str,
    given: Query = NO_EVIDENCE,
    *,
    listing: bool = False,
    utilities: Sequence[Utility] = (),
) -> Sum[Query]:
    """An expression typed on its own, with the evidence of `given` in each term.

    With `listing`, a variable may stand without a state if its `P(...)` is the whole expression.
    """
    text = expression if isinstance(expression, Text) else Text.at(expression, File("query"))
    resolver, parsed = Resolver(names, text, utilities), parse(text, "expression")

    def lowered(term: syntax.Probability | syntax.Measure) -> Query:
        span = text.span(term.start, term.end)
        if isinstance(term, syntax.Measure):
            raise error("bad-argument", f"`{term.name}` is a figure of the cases", span, hint="put it under `checks`")
        own = _probability(resolver, term, listing=listing and term is parsed.only)
        if twice := {v for v, _ in (*own.given, *own.do)} & {v for v, _ in (*given.given, *given.do)}:
            message = f"`{names.variables[min(twice)].name}` is in the evidence twice"
            raise error("repeated-variable", message, span, hint="name it once")
        return replace(own, given=own.given + given.given, do=own.do + given.do)

    return mapped(parsed, lowered)


def lower_evidence(names: Names, evidence: str) -> Query:
    """What stands after a query's bar, typed on its own."""
    return lower_conditions(names, Text.at(evidence, File("query")))


def lower_conditions(names: Names, text: Text, *, setting: bool = False) -> Query:
    """With `setting`, all of it stands inside `do(...)`."""
    conditions = parse(text, "conditions") if text.strip() else syntax.Conditions()
    if setting:
        conditions = conditions._replace(given=(), do=(*conditions.given, *conditions.do))
    return _probability(Resolver(names, text), syntax.Probability((), conditions, 0, len(text)), listing=True)


def _claim(resolver: Resolver, statement: syntax.Statement) -> claims.Claim:
    match statement:
        case Comparison(sides, operators, tolerance):
            if not any(side.terms for side in sides):
                raise error("bad-check", "this compares two numbers", resolver.text.span(), hint="add a `P(...)`")
            return Comparison(tuple(mapped(side, partial(_quantity, resolver)) for side in sides), operators, tolerance)
        case syntax.Influence():
            if statement.if_linked:
                raise error("bad-check", "`if linked` is for constraints", resolver.text.span(), hint="remove it")
            return resolver.influence(statement)
        case syntax.Link(direct, exists, start, end):
            first, second = resolver.distinct((start, end))
            return claims.Link(direct, exists, first, second)
        case syntax.Independence():
            first, second, *given = resolver.distinct((statement.first, statement.second, *statement.given))
            return claims.Independence(first, second, tuple(given))
        case syntax.Best():
            return _best(resolver, statement)
    return statement


def _best(resolver: Resolver, statement: syntax.Best) -> claims.Best:
    ((decision, state),) = resolver.assignment([statement.choice])
    name, span = resolver.names.variables[decision].name, resolver.span(statement.choice.variable)
    if not resolver.names.variables[decision].decision:
        raise error("bad-decision", f"`{name}` is not a decision", span, hint="give the variable `decision: true`")
    given = _probability(resolver, syntax.Probability((), statement.conditions, 0, len(resolver.text)), listing=False)
    if decision in dict(given.do):
        raise error("repeated-variable", f"`{name}` is named twice", span, hint="name it once")
    return claims.Best(decision, state, given)


def _quantity(resolver: Resolver, term: syntax.Probability | syntax.Measure) -> claims.Quantity:
    return (
        lower_measure(resolver, term)
        if isinstance(term, syntax.Measure)
        else _probability(resolver, term, listing=False)
    )


def _probability(resolver: Resolver, term: syntax.Probability, *, listing: bool) -> Query:
    conditions = term.conditions
    if conditions.others:
        span, hint = resolver.text.span(term.start, term.end), "a query averages over what it does not name: remove it"
        raise error("bad-check", "`...` is for constraints", span, hint=hint)
    if utilities := _utilities(resolver, term):
        own = _probability(resolver, term._replace(events=()), listing=False)
        return replace(utility_query(own.text, resolver.names.variables, utilities), given=own.given, do=own.do)
    targets = resolver.distinct(event.variable for event in term.events)
    observed = resolver.distinct(event.variable for event in (*conditions.given, *conditions.do))
    bare = tuple(v for v, event in zip(targets, term.events, strict=True) if not event.operator)
    listed = bare if listing and term.kind == "probability" else ()
    whole = bare if term.kind == "expectation" else listed
    events = tuple(
        (v, tuple(range(resolver.names.variables[v].size)) if v in whole else resolver.states(event))
        for v, event in zip(targets, term.events, strict=True)
    )
    given = tuple(zip(observed, map(resolver.finding, conditions.given), strict=False))
    text = resolver.text[term.start : term.end]
    query = Query(text, events, given, resolver.assignment(conditions.do), listed, term.kind)
    return setting_decisions(resolver.names.variables, query, resolver.text.span(term.start, term.end))


def _utilities(resolver: Resolver, term: syntax.Probability) -> Sequence[Utility]:
    """Those that an `E(...)` names, if it names no variable."""
    word = term.events[0].variable if term.kind == "expectation" and term.events else None
    if word is None or word.text in resolver.names.index:
        return ()
    found = [utility for utility in resolver.utilities if word.text in (TOTAL, utility.name)]
    if not found and word.text == TOTAL:
        raise error("no-utility", "the model has no utilities", resolver.span(word), hint="add `utilities` to the spec")
    if not found and resolver.utilities:
        choices = [TOTAL, *(utility.name for utility in resolver.utilities), *resolver.names.index]
        message = f"there is no variable or utility `{word.text}`"
        raise unknown_name("unknown-variable", message, word.text, choices, resolver.span(word))
    return found
