"""How doubt about the tables bears on the choices: the options' worth in each draw, and the rows that matter most.

The expected value of partial perfect information of a row is estimated by regression on the draws (Strong, Oakley and
Brennan, 2014). Expected utility is linear in each row, so the regression is too. It lets one decision change at a
time, or the whole policy give way to a rival, and takes the largest gain. For several decisions that is a lower bound.
"""

import math
from collections.abc import Iterator

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.graph import ancestors
from bnspec.core.model import Model
from bnspec.inference.answers import DRAWS, Posterior
from bnspec.inference.decisions.following import Following
from bnspec.inference.decisions.policies import MOST_CELLS, Policies, batches, best_policies, policy_worth, rivals
from bnspec.inference.decisions.solver import Solution, affected, refuse_large
from bnspec.inference.draws import Draws
from bnspec.inference.query import Query, utility_query

# A regression takes the likeliest of a decision's situations.
_MOST_SITUATIONS = 50
# Of each table, in all the draws together.
_MOST_KEPT_CELLS = 10_000_000
# The other rows are noise in a row's regression, so it gets up to ten times a query's draws, within this many cells.
_DRAWN_CELLS = 2_000_000
# Standard deviations by which a row must explain more than a row of noise would. Thousands of rows may be tried.
_SIGNIFICANT = 10


def option_worth(solution: Solution, model: Model, draws: Draws | None = None, later: Policies | None = None) -> Floats:
    first = next(iter(solution.rules))
    sums = solution.expectations(model, first, later)
    terms = [sums.plan(utility, [first]) for utility in solution.diagram.utilities]
    refuse_large(model, terms)
    return sums.total(terms, (first,), draws)


def drawn_worth(solution: Solution, unsure: Posterior, seed: int) -> tuple[Floats, Floats]:
    """By draw and option of the first decision: with the solution's policy after it, and with the draw's own best."""
    model, given = solution.diagram.model, solution.given
    # A learned graph is then widened by the edges from each decision to what the utilities count.
    events = utility_query("", model.variables, solution.diagram.utilities).events
    term = Query("", events, given.given, (*given.do, *((d, 0) for d in solution.rules)))
    kept, adapted = [], []
    for draws in Following(unsure, solution).draws([term], DRAWS, seed):
        kept.append(option_worth(solution, draws.model, draws))
        for part in batches(solution, draws) if len(solution.rules) > 1 else ():
            adapted.append(option_worth(solution, part.model, part, best_policies(solution, part)))
    worth = np.concatenate(kept)
    return worth, np.maximum(worth, np.concatenate(adapted)) if adapted else worth


def row_values(solution: Solution, unsure: Posterior, seed: int) -> dict[tuple[int, int], float]:
    """By variable and row, largest first: what it would be worth to know the row. Those worth nothing are left out."""
    diagram, model = solution.diagram, solution.model
    counted = [v for utility in diagram.utilities for v in utility.parents]
    above = ancestors(model.graph, [*counted, *dict(solution.given.given)])
    tables = [v for v in sorted(above) if not model.variables[v].decision and model.variables[v].size > 1]
    tables = [v for v in tables if model.tables[v].size * DRAWS <= _MOST_KEPT_CELLS]
    cells = sum(table.size for table in model.tables)
    count = int(np.clip(_DRAWN_CELLS // cells, DRAWS, 10 * DRAWS))
    likeliest: dict[int, list[int]] = {}
    stakes = {d: list[Floats]() for d in solution.rules}
    drawn = {v: list[tuple[int, Floats]]() for v in tables}
    others, switches = list[Policies](), list[Floats]()
    for group, draws in enumerate(Following(unsure, solution).draws([], count, seed)):
        # To drop a test may pay only if the treatment changes with it.
        if group == 0 and len(solution.rules) > 1:
            others = rivals(solution, draws)
        if others:
            worth = np.stack([policy_worth(solution, draws, each) for each in ({}, *others)], axis=1)
            switches.append((worth - worth[:, :1])[:, None])
        for d in list(stakes):
            if (found := _stakes(solution, d, draws)) is None:
                del stakes[d]
                continue
            likeliest.setdefault(d, np.argsort(-found[0], kind="stable")[:_MOST_SITUATIONS].tolist())
            stakes[d].append(found[1][:, likeliest[d]])
        for v in tables:
            # In a graph that gives the variable other parents, these rows do not exist.
            if draws.model.graph[v] == model.graph[v]:
                drawn[v].append((group, np.array([own[v] for own in draws.tables])))
    values: dict[tuple[int, int], float] = {}
    for v, groups in drawn.items():
        for parts in filter(None, [*stakes.values(), switches]) if groups else ():
            gains = np.concatenate([parts[group] for group, _ in groups])
            for row, value in _partial_values(np.concatenate([own for _, own in groups]), gains, solution.noise):
                values[v, row] = max(value, values.get((v, row), 0))
    return dict(sorted(values.items(), key=lambda pair: -pair[1]))


def _stakes(solution: Solution, decision: int, draws: Draws) -> tuple[Floats, Floats] | None:
    """The chance of each situation, and by draw, situation and option, the gain from leaving the policy for it."""
    rule, sums = solution.rules[decision], solution.expectations(draws.model, decision)
    axes = (*rule.parents, decision)
    terms = [sums.plan(utility, axes) for utility in affected(solution.diagram.utilities, tuple(sums.graph), decision)]
    if rule.worth.size + sum(term.plan.cells for term in terms) > MOST_CELLS:
        return None
    worth = sums.total(terms, axes, draws).reshape(-1, *rule.worth.shape)
    shares = draws.posterior(rule.parents, dict(solution.given.given), dict(solution.given.do))
    shares = shares.reshape(len(worth), -1, 1)
    return shares.mean(axis=0)[:, 0], shares * (worth - (worth * rule.table).sum(axis=2, keepdims=True))


def _partial_values(table: Floats, gains: Floats, noise: float) -> Iterator[tuple[int, float]]:
    """`table` is by draw, row and state."""
    count, mean = len(gains), gains.mean(axis=0)
    # An option that gains in no draw is no threat, and a prohibitive loss would drown the others.
    spread = ((gains - mean) * (gains.max(axis=0) > 0)).reshape(count, -1)
    for row in np.flatnonzero(np.ptp(table, axis=0).max(axis=1) > 1e-12).tolist():
        basis, lengths, _ = np.linalg.svd(table[:, row] - table[:, row].mean(axis=0), full_matrices=False)
        basis = basis[:, lengths > 1e-6 * lengths[0]]
        slopes, rank = basis.T @ spread, basis.shape[1]
        if (slopes**2).sum() * count > (rank + _SIGNIFICANT * math.sqrt(2 * rank)) * (spread**2).sum():
            fitted = mean + (basis @ slopes).reshape(gains.shape)
            value = float(fitted.max(axis=2).sum(axis=1).mean() - mean.max(axis=1).sum())
            if value > 100 * noise:
                yield row, value
