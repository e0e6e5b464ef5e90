"""Warns of answers that rest on rows or states that no case shows."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import BnspecError, Diagnostic, warning
from bnspec.core.model import Model
from bnspec.core.quoting import quote
from bnspec.core.tables import Assignment, row_names
from bnspec.inference.decisions.solver import Solution
from bnspec.inference.exact import known_states
from bnspec.inference.query import Query, utility_query
from bnspec.inference.reduction import ReducedModel

MUCH = 0.1
HINT = "the number there is a guess: see its interval, or bound it under `constraints`"


def guesses(model: Model, terms: Iterable[Query], *, compiled: bool = False) -> Iterator[Diagnostic]:
    """Once for each table that has much of a term's weight on such rows, or in which a finding is such a state.

    `compiled` is for a caller who may ask many times.
    """
    rows, states, variables = model.support.empty_rows, model.support.unseen_states, model.variables
    left = {*rows, *states}
    for term in terms if left else ():
        if compiled and unguessed(model, term) is not None:
            continue
        given, cells = dict(term.given), {}
        with suppress(BnspecError):  # Answering will say so.
            cells = ReducedModel(model, given, dict(term.do)).cell_posteriors([v for v, _ in term.events], left)
        for v in sorted(cells):
            name, seen = variables[v].name, given.get(v)
            if isinstance(seen, tuple) and {*seen} <= {*states.get(v, ())}:
                finding = f"{quote(name)}={quote(variables[v].states[seen[0]])}"
                message = f"this rests on the finding `{finding}`, which no case shows"
            elif v in rows and (shares := cells[v].sum(axis=1) * rows[v]).sum() >= MUCH:
                parents = row_names(variables, model.graph[v], int(shares.argmax()))
                row = ", ".join(f"{quote(parent)}={quote(state)}" for parent, state in parents.items())
                message = f"{shares.sum():.0%} of this rests on rows of `{name}` that no case shows, such as `{row}`"
            else:
                continue
            left.remove(v)
            yield warning("no-cases", message, hint=HINT)


def unguessed(model: Model, term: Query) -> list[Floats] | None:
    """The posterior of each variable that a plain term asks about, from the kernel. None if it may have `guesses`."""
    from bnspec.inference.rows import predict_one

    known, do = known_states(dict(term.given)), dict(term.do)
    if known is None or not known.keys().isdisjoint(do):
        return None
    posteriors = []
    for v, _ in term.events:
        if v in known or v in do or not (found := predict_one(model, v, known, do)) or found[1] >= MUCH:
            return None
        posteriors.append(found[0])
    return posteriors


def guessed_options(solution: Solution) -> Iterator[Diagnostic]:
    """An option that is never the best counts too, since a guess may be why it loses."""
    model, given = solution.model, solution.given
    settings: list[Assignment] = [((d, k),) for d in solution.rules for k in range(model.variables[d].size)]
    worths = (utility_query("", model.variables, [utility]) for utility in solution.diagram.utilities)
    terms = (replace(own, given=given.given, do=given.do + do) for own in worths for do in settings or [()])
    return guesses(model, terms)
