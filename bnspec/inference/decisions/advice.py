"""What a solved diagram says: the worth of each option, the policy, and what it would pay to know."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.diagnostics import BnspecError
from bnspec.core.graph import ancestors, mutilated, reverse
from bnspec.core.tables import row_names
from bnspec.inference.answers import Posterior, credible
from bnspec.inference.decisions.doubts import drawn_worth, option_worth, row_values
from bnspec.inference.decisions.solver import Solution, affected, best_options, solve
from bnspec.inference.exact import posterior

MOST_SITUATIONS = 1_000
MOST_BELIEFS = 20


@dataclass(frozen=True)
class Option:
    """To take one state of the first decision whatever is seen before it, and then follow the best policy."""

    state: str
    utility: float
    lower: float | None = None
    """The ends of its 90% credible interval. Only a spec gives them."""
    upper: float | None = None
    chance_best: float | None = None
    """The share of the draws in which the best whole policy starts with it. Options that tie share a draw."""


@dataclass(frozen=True)
class Situation:
    given: dict[str, str]
    best: tuple[str, ...]
    """The options that tie for the best. The policy takes the first."""
    advantage: float
    """How much more that is worth than the next option."""
    probability: float
    """Of the situation, when every decision follows the best policy."""


@dataclass(frozen=True)
class Policy:
    decision: str
    situations: tuple[Situation, ...]
    """Those that the best policy can lead to."""
    omitted: int
    """How many rarer ones are not listed."""


@dataclass(frozen=True)
class Threat:
    """A table row whose doubt threatens a choice."""

    variable: str
    given: dict[str, str]
    value: float
    """What it would be worth to know the row exactly: the expected value of partial perfect information."""


@dataclass(frozen=True)
class Advice:
    utility: float
    """The expected utility of the best policy."""
    decision: str | None
    """The first that is still to be made."""
    options: tuple[Option, ...]
    policy: tuple[Policy, ...]
    information: dict[str, float | None]
    """What it would be worth to learn a variable before the first decision. None where that is too large to solve."""
    beliefs: tuple[Threat, ...]


def advise(solution: Solution, unsure: Posterior | None, seed: int = 0) -> Advice:
    first = next((solution.diagram.model.variables[d].name for d in solution.rules), None)
    policies = tuple(policy(solution, d) for d in solution.rules)
    beliefs = threats(solution, unsure, seed)[:MOST_BELIEFS]
    return Advice(solution.utility, first, options(solution, unsure, seed), policies, information(solution), beliefs)


def options(solution: Solution, unsure: Posterior | None, seed: int = 0) -> tuple[Option, ...]:
    if not solution.rules:
        return ()
    model = solution.diagram.model
    states, worth = model.variables[next(iter(solution.rules))].states, option_worth(solution, model)
    columns = [worth]
    if unsure:
        drawn, adapted = drawn_worth(solution, unsure, seed)
        best = best_options(adapted, 10 * solution.noise)
        columns += [*credible(worth, drawn).values(), (best / best.sum(axis=1, keepdims=True)).mean(axis=0)]
    return tuple(map(Option, states, *(column.tolist() for column in columns)))


def threats(solution: Solution, unsure: Posterior | None, seed: int) -> tuple[Threat, ...]:
    model = solution.diagram.model
    return tuple(
        Threat(model.variables[v].name, row_names(model.variables, model.graph[v], row), value)
        for (v, row), value in (row_values(solution, unsure, seed).items() if unsure and solution.rules else ())
    )


def chances(solution: Solution, decision: int, *, any_policy: bool = False) -> Floats:
    """Of a decision's situations: under the best policy, or if earlier decisions were made by lot."""
    model = solution.diagram.model if any_policy else solution.model
    return posterior(
        model, solution.rules[decision].parents, dict(solution.given.given), dict(solution.given.do)
    ).ravel()


def advantages(solution: Solution, decision: int) -> Floats:
    rule = solution.rules[decision]
    ranked = np.sort(rule.worth, axis=1)
    return np.where(rule.best.sum(axis=1) > 1, 0, ranked[:, -1] - ranked[:, -2])


def situations(solution: Solution, decision: int, rows: Ints, shares: Floats) -> Iterator[Situation]:
    variables, rule, leads = solution.diagram.model.variables, solution.rules[decision], advantages(solution, decision)
    for row in rows.tolist():
        best = tuple(variables[decision].states[k] for k in np.flatnonzero(rule.best[row]))
        yield Situation(row_names(variables, rule.parents, row), best, float(leads[row]), float(shares[row]))


def policy(solution: Solution, decision: int) -> Policy:
    shares = chances(solution, decision)
    count = int(np.count_nonzero(shares))
    rows = np.sort(np.argsort(-shares, kind="stable")[: min(count, MOST_SITUATIONS)])
    name = solution.diagram.model.variables[decision].name
    return Policy(name, tuple(situations(solution, decision, rows, shares)), count - len(rows))


def information(solution: Solution) -> dict[str, float | None]:
    """The expected value of perfect information, largest first. What a decision affects cannot be learned before it."""
    diagram, model, given = solution.diagram, solution.diagram.model, solution.given
    graph = mutilated(model.graph, dict(given.do))
    excluded = {*ancestors(reverse(graph), solution.rules), *diagram.decisions, *given.known}
    telling = ancestors(reverse(graph), solution.consulted)
    # A utility that no decision affects is worth the same whatever is learned.
    at_stake = {utility for d in solution.rules for utility in affected(diagram.utilities, graph, d)}
    before = solution.utility
    if 0 < len(at_stake) < len(diagram.utilities):
        diagram = replace(diagram, utilities=tuple(utility for utility in diagram.utilities if utility in at_stake))
        before = solve(diagram, given).utility
    found: dict[str, float | None] = {}
    for v, variable in enumerate(model.variables if solution.rules else ()):
        if v not in excluded:
            found[variable.name] = None
            with suppress(BnspecError):
                gain = solve(diagram, given, [v]).utility - before if at_stake and v in telling else 0.0
                found[variable.name] = gain if gain > 100 * solution.noise else 0.0
    return dict(sorted(found.items(), key=lambda pair: math.inf if pair[1] is None else -pair[1]))
