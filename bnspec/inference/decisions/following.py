"""Questions to a diagram. A decision that a question does not set follows the best policy."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np

from bnspec.core.arrays import Codes, Floats
from bnspec.core.diagnostics import error, listing
from bnspec.core.diagram import Diagram, placeholder
from bnspec.core.graph import ancestors, find_cycle, mutilated
from bnspec.core.model import Model
from bnspec.inference.answers import Posterior
from bnspec.inference.decisions.solver import Solution, solve
from bnspec.inference.draws import Draws
from bnspec.inference.query import NO_EVIDENCE, Query

_solutions: WeakKeyDictionary[Diagram, Solution] = WeakKeyDictionary()


def solved(diagram: Diagram) -> Solution:
    """With no evidence. It is kept for the next question."""
    if diagram not in _solutions:
        # The copy keeps the solution from holding its own key alive.
        _solutions[diagram] = solve(replace(diagram))
    return _solutions[diagram]


def followed(diagram: Diagram) -> Model:
    return solved(diagram).model if diagram.decisions else diagram.model


def answering(
    diagram: Diagram, unsure: Posterior | None, terms: Iterable[Query], *, whole: bool = False
) -> tuple[Model, Posterior | None]:
    """The network that answers the terms, and its draws. The diagram is solved only if an answer hangs on that.

    With `whole`, the answers involve every variable.
    """
    if diagram.decisions and (unset := {d for term in terms for d in _unset(diagram, term, whole)}):
        if not diagram.utilities:
            names = listing(diagram.model.variables[d].name for d in sorted(unset))
            message = f"this does not set {names}, and with no utilities there is no best policy to follow"
            hint = "set each among the conditions (after `when` in an influence), or add `utilities` to the spec"
            raise error("no-utility", message, hint=hint)
        solution = solved(diagram)
        return solution.model, unsure and Following(unsure, solution)
    return diagram.model, unsure


def predicting(diagram: Diagram, unsure: Posterior | None) -> tuple[Model, Posterior | None]:
    """As `answering`, for `predict_following`. Without utilities there is no policy, so the rows must decide."""
    return answering(diagram, unsure, [NO_EVIDENCE] if diagram.utilities else [], whole=True)


def _unset(diagram: Diagram, term: Query, whole: bool) -> set[int]:
    """The decisions above the term that it does not set."""
    do = dict(term.do)
    graph = mutilated(diagram.model.graph, do)
    asked = range(len(graph)) if whole else [v for v, _ in term.events]
    return (ancestors(graph, [*asked, *dict(term.given)]) - do.keys()).intersection(diagram.decisions)


@dataclass(frozen=True)
class Following:
    """Draws in which the decisions follow one policy, since whoever decides cannot tell which draw is true."""

    unsure: Posterior
    solution: Solution

    def draws(self, terms: Sequence[Query], count: int, seed: int) -> Iterator[Draws]:
        for draws in self.unsure.draws(terms, count, seed):
            model = self.solution.applied(draws.model)
            # A graph that was learned from other cases may put the decisions in another order.
            if not find_cycle(model.graph):
                yield Draws(model, draws.tables, fixed=self.solution.rules)


def freed(model: Model, decisions: Collection[int]) -> Model:
    """With these decisions made by lot, so that to observe one is to set it."""
    graph, tables = list(model.graph), list(model.tables)
    for d in decisions:
        graph[d], tables[d] = (), placeholder(model.variables, d, ())
    return replace(model, graph=tuple(graph), tables=tuple(tables)) if decisions else model


def predict_following(
    model: Model, target: int, codes: Codes, *, possible: bool = False, guessed: Floats | None = None
) -> Floats:
    """As `rows.predict`. A decision that a row gives is set, and the others follow their policy."""
    from bnspec.inference.rows import predict

    decisions = np.array([v for v, x in enumerate(model.variables) if x.decision], int)
    if not len(decisions):
        return predict(model, target, codes, possible=possible, guessed=guessed)
    known = codes < np.array([variable.size for variable in model.variables])[:, None]
    known[target] = False
    patterns, groups = np.unique(known[decisions].T, axis=0, return_inverse=True)
    found = np.zeros((codes.shape[1], model.variables[target].size))
    for group, pattern in enumerate(patterns):
        rows, made = groups.ravel() == group, freed(model, decisions[pattern].tolist())
        needed = ancestors(made.graph, [target, *np.flatnonzero(known[:, rows].any(axis=1)).tolist()])
        # A policy's table holds only 0 and 1. Any other only holds the place.
        if unmade := [model.variables[d].name for d in decisions[~pattern] if d in needed and made.tables[d].max() < 1]:
            message = f"a row does not give {listing(unmade)}, and with no utilities there is no best policy to follow"
            raise error("no-utility", message, hint="give each row its decisions, or add `utilities` to the spec")
        own = None if guessed is None else guessed[rows]
        found[rows] = predict(made, target, np.compress(rows, codes, axis=1), possible=possible, guessed=own)
        if guessed is not None:
            guessed[rows] = own
    return found
