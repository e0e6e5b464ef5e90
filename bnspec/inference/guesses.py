"""Warns of answers that rest on rows or states that no case shows."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bnspec.core.arrays import Bools, Codes, Floats
from bnspec.core.diagnostics import BnspecError, Diagnostic, warning
from bnspec.core.model import Model
from bnspec.core.quoting import quote
from bnspec.core.tables import Assignment, row_names
from bnspec.inference.bearing import requisite_tables
from bnspec.inference.decisions.following import predict_following
from bnspec.inference.decisions.solver import Solution
from bnspec.inference.exact import posterior
from bnspec.inference.query import Query, utility_query

_MUCH = 0.1
HINT = "the number there is a guess: see its interval, or bound it under `constraints`"


def guesses(model: Model, terms: Iterable[Query]) -> Iterator[Diagnostic]:
    """Once for each table that has much of a term's weight on such rows, or in which a finding is such a state."""
    rows, states, variables = model.support.empty_rows, model.support.unseen_states, model.variables
    left = {*rows, *states}
    for term in terms if left else ():
        given = dict(term.given)
        for v in sorted(left & requisite_tables(model.graph, term)):
            name, seen = variables[v].name, given.get(v)
            if isinstance(seen, tuple) and seen and {*seen} <= {*states.get(v, ())}:
                finding = f"{quote(name)}={quote(variables[v].states[seen[0]])}"
                message = f"this rests on the finding `{finding}`, which no case shows"
            elif v in rows and (shares := _shares(model, v, term)).sum() >= _MUCH:
                parents = row_names(variables, model.graph[v], int(shares.argmax()))
                row = ", ".join(f"{quote(parent)}={quote(state)}" for parent, state in parents.items())
                message = f"{shares.sum():.0%} of this rests on rows of `{name}` that no case shows, such as `{row}`"
            else:
                continue
            left.remove(v)
            yield warning("no-cases", message, hint=HINT)


def is_plainly_no_guess(model: Model, query: Query, answer: Floats) -> bool:
    """For a caller who asks many times. One pass of the kernel clears most plain queries of `guesses`."""
    rows, states = model.support.empty_rows, model.support.unseen_states
    if not (rows or states):
        return True
    known = {v: seen[0] for v, seen in query.given if isinstance(seen, tuple) and len(seen) == 1}
    is_plain = not query.do and len(query.listed) == 1 and len(known) == len(query.given)
    if not is_plain or query.listed[0] in known or any(known.get(v) in own for v, own in states.items()):
        return False
    from bnspec.inference.rows import cell_posteriors

    cells, starts = cell_posteriors(model, query.listed[0], known, answer)
    return all((own @ cells[starts[v] : starts[v + 1]].reshape(len(own), -1)).sum() < _MUCH for v, own in rows.items())


def _shares(model: Model, v: int, term: Query) -> Floats:
    with suppress(BnspecError):  # Answering will say so.
        return posterior(model, model.graph[v], dict(term.given), dict(term.do)).ravel() * model.support.empty_rows[v]
    return np.zeros(1)


def guessed_options(solution: Solution) -> Iterator[Diagnostic]:
    """An option that is never the best counts too, since a guess may be why it loses."""
    model, given = solution.model, solution.given
    settings: list[Assignment] = [((d, k),) for d in solution.rules for k in range(model.variables[d].size)]
    worths = (utility_query("", model.variables, [utility]) for utility in solution.diagram.utilities)
    terms = (replace(own, given=given.given, do=given.do + do) for own in worths for do in settings or [()])
    return guesses(model, terms)


def other_guess(model: Model) -> Model | None:
    """The model with each empty row moved half way to its least likely state."""
    tables = list(model.tables)
    for v, empty in model.support.empty_rows.items():
        tables[v] = tables[v] * np.where(empty, 0.5, 1)[:, None]
        tables[v][empty, tables[v][empty].argmin(axis=1)] += 0.5
    return replace(model, tables=tuple(tables)) if model.support.empty_rows else None


def guessed_rows(model: Model, other: Model | None, target: int, codes: Codes, posteriors: Floats) -> Bools:
    """For many rows at once: those that the `other_guess` moves, or in which a finding that matters is unseen."""
    found = np.zeros(len(posteriors), bool)
    if other:
        found |= abs(predict_following(other, target, codes) - posteriors).max(axis=1) >= _MUCH / 2
    for v, states in model.support.unseen_states.items():
        if (rows := np.isin(codes[v], states)).any():
            always = (u for u, own in enumerate(model.variables) if (codes[u, rows] < own.size).all())
            term = Query("", ((target, ()),), tuple((u, (0,)) for u in always), ())
            found |= rows & (v in requisite_tables(model.graph, term))
    return found
