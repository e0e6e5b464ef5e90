"""The policy that would be best if a draw of the tables were true, and what any policy is worth in each draw."""

from collections.abc import Iterator, Mapping

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.inference.decisions.solver import Solution, affected
from bnspec.inference.draws import Draws

Policies = Mapping[int, Floats]
"""For each decision, its table: by situation and option, or by draw, situation and option."""

MOST_CELLS = 100_000
"""What a draw may cost for one decision's situations."""
_BATCH_CELLS = 4_000_000
# Rivals are sought among this many draws, and each costs a sum over all the draws.
_SOUGHT, _MOST_RIVALS = 200, 12


def batches(solution: Solution, draws: Draws) -> Iterator[Draws]:
    """Few enough draws at a time for each to hold a policy of its own."""
    step = _BATCH_CELLS // min(MOST_CELLS, sum(rule.worth.size for rule in solution.rules.values()))
    for start in range(0, len(draws.tables), step):
        yield Draws(draws.model, draws.tables[start : start + step], fixed=solution.rules)


def best_policies(solution: Solution, draws: Draws) -> Policies:
    """By backward induction in every draw at once. A decision that would cost too much keeps the solution's rule."""
    sums = solution.expectations(draws.model)
    # Earlier decisions are made by lot meanwhile, so that every situation which some policy leads to occurs.
    sums.policies = {d: np.ones_like(rule.table) for d, rule in solution.rules.items()}
    for d, rule in reversed(list(solution.rules.items())):
        axes = (*rule.parents, d)
        terms = [sums.plan(utility, axes) for utility in affected(solution.diagram.utilities, tuple(sums.graph), d)]
        if rule.worth.size + sum(term.plan.cells for term in terms) > MOST_CELLS:
            sums.policies[d] = rule.table
        else:
            worth = sums.total(terms, axes, draws).reshape(-1, *rule.worth.shape)
            sums.policies[d] = np.eye(sums.sizes[d])[worth.argmax(axis=2)]
    return sums.policies


def policy_worth(solution: Solution, draws: Draws, policies: Policies) -> Floats:
    """By draw. A decision that `policies` leaves out follows the solution."""
    sums = solution.expectations(draws.model, policies=policies)
    return sums.total([sums.plan(utility, ()) for utility in solution.diagram.utilities], (), draws)


def rivals(solution: Solution, draws: Draws) -> list[Policies]:
    """Other policies that are best in some draw. Each is that of the first draw in which those before it fall short."""
    sums = solution.expectations(draws.model)
    if sum(sums.plan(utility, ()).plan.cells for utility in solution.diagram.utilities) > MOST_CELLS:
        return []
    draws = next(batches(solution, Draws(draws.model, draws.tables[:_SOUGHT])))
    best = best_policies(solution, draws)
    most, reached = policy_worth(solution, draws, best), policy_worth(solution, draws, {})
    found: list[Policies] = []
    while len(found) < _MOST_RIVALS and len(short := np.flatnonzero(most > reached + 100 * solution.noise)):
        found.append({d: table[short[0]] if table.ndim == 3 else table for d, table in best.items()})
        reached = np.maximum(reached, policy_worth(solution, draws, found[-1]))
    return found
