"""A query with its names resolved."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from bnspec.core.arrays import Bools, Floats
from bnspec.core.diagnostics import Span, error, listing
from bnspec.core.diagram import Utility
from bnspec.core.quoting import scalar
from bnspec.core.tables import Assignment
from bnspec.core.variable import Variable, number

Events = tuple[tuple[int, tuple[int, ...]], ...]
"""Variables, each with the states that it may be in."""
# Probabilities that differ by less than this share are tied: the difference is rounding.
TIED = 1e-12


@dataclass(frozen=True)
class Likelihood:
    """Uncertain evidence, which Pearl calls virtual: how likely what was seen is under each state, up to a factor."""

    weights: tuple[float, ...]


Findings = tuple[tuple[int, tuple[int, ...] | Likelihood], ...]


@dataclass(frozen=True)
class Query:
    """P(events | given, do). A variable named without a state has all its states and is in `listed`."""

    text: str
    events: Events
    given: Findings
    do: Assignment
    listed: tuple[int, ...] = ()
    kind: Literal["probability", "odds", "expectation"] = "probability"
    """Only a probability has `listed`. An expectation has one event, with all the states of its variable."""
    utilities: tuple[Utility, ...] = ()
    """In an expectation of their sum. Its events are then their parents."""

    @property
    def known(self) -> set[int]:
        """The variables that it sets, or is given in one state."""
        return {*dict(self.do), *(v for v, seen in self.given if isinstance(seen, tuple) and len(seen) == 1)}


NO_EVIDENCE = Query("", (), (), ())


def utility_query(text: str, variables: Sequence[Variable], utilities: Sequence[Utility]) -> Query:
    parents = sorted({v for utility in utilities for v in utility.parents})
    events = tuple((v, tuple(range(variables[v].size))) for v in parents)
    return Query(text, events, (), (), kind="expectation", utilities=tuple(utilities))


def setting_decisions(variables: Sequence[Variable], query: Query, *spans: Span) -> Query:
    """To observe a decision is to set it: the choice says nothing of what was known when it was made."""
    settings = []
    for v, seen in query.given:
        if variables[v].decision:
            if isinstance(seen, Likelihood) or len(seen) != 1:
                message, hint = f"`{variables[v].name}` is a decision, so it takes one state", "ask once for each"
                raise error("bad-decision", message, *spans, hint=hint)
            settings.append((v, seen[0]))
    if not settings:
        return query
    given = tuple(finding for finding in query.given if not variables[finding[0]].decision)
    return replace(query, given=given, do=(*query.do, *settings))


def likelihood(variable: Variable, pairs: Sequence[tuple[int, float]], *spans: Span) -> Likelihood:
    """From states with their numbers. A state that is left out is not guessed to have 0, or what remains of 1."""
    weights, problem = dict(pairs), ""
    if len(weights) < len(pairs):
        problem = "names a state twice"
    elif absent := [state for k, state in enumerate(variable.states) if k not in weights]:
        problem = f"lacks {listing(absent)}"
    elif not all(0 <= weight < math.inf for weight in weights.values()) or not any(weights.values()):
        problem = "needs finite numbers of 0 or more, and one above 0"
    if problem:
        hint = "for each state, give the chance of what was seen if that state were the true one"
        raise error("bad-likelihood", f"the uncertain evidence on `{variable.name}` {problem}", *spans, hint=hint)
    return Likelihood(tuple(weights[k] for k in range(variable.size)))


def state_values(variable: Variable, *spans: Span) -> tuple[float, ...]:
    """The number that each state stands for: the one stored, its name, its bin's mean, or its bin's middle."""
    if variable.values:
        return variable.values
    ends = (variable.range[0], *variable.cuts, variable.range[1]) if variable.cuts else [None] * (variable.size + 1)
    values = {}
    means = variable.means or [None] * variable.size
    for state, mean, (low, high) in zip(variable.states, means, pairwise(ends), strict=True):
        if (own := number(state)) is not None:
            values[state] = float(own)
        elif mean is not None:
            values[state] = mean
        elif low is not None and high is not None:
            values[state] = (low + high) / 2
    if lacking := [state for state in variable.states if state not in values]:
        why = "a bin with an open end has no middle" if variable.cuts else "only a state that is a number has its own"
        example = ", ".join(f"{scalar(state)}: NUMBER" for state in variable.states[:8]) + ", ..." * (variable.size > 8)
        hint = f"give the variable `values: {{{example}}}`" + ", or `range: [LEAST, GREATEST]`" * bool(variable.cuts)
        raise error("no-value", f"`{variable.name}` has no value for {listing(lacking)}: {why}", *spans, hint=hint)
    return tuple(values.values())


def likeliest(posteriors: Floats) -> Bools:
    """In each row, the states that tie for the highest probability."""
    best: Bools = posteriors >= posteriors.max(axis=1, keepdims=True) * (1 - TIED)
    return best
