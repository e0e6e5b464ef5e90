"""Lets the rows that facts move take along those that a regression ties to them."""

from dataclasses import replace

import numpy as np

from bnspec.parameters.dirichlet import TruncatedDirichlet
from bnspec.parameters.facts.centre import Centre, Posterior, find_centre
from bnspec.parameters.facts.system import System
from bnspec.parameters.problem import FitProblem

_DRAWS, _CELLS = 600, 4_000_000
_ROUNDS, _LONGEST = 3, 1.5


def with_ties(
    problem: FitProblem, before: TruncatedDirichlet, system: System, posterior: Posterior, centre: Centre, hold: float
) -> Centre:
    """The centre takes rows as independent. Here each row's mean shifts by its covariance with the pull on the others.

    The centre allows for constraints itself, so their rows are left out.
    """
    tables, count = system.table_of, min(_DRAWS, _CELLS // len(problem.known))
    chosen = np.isin(tables, list(before.regressed)) & (centre.variances > 0)
    if problem.feasible:
        chosen &= ~np.isin(system.cells, problem.feasible.cells)
    if count < _DRAWS / 4 or not chosen.any() or abs(centre.point / posterior.mean - 1)[chosen].max() < 1e-3:
        return centre
    drawn = before.cells(count, problem.seed)[:, system.cells]
    errors, logits = (drawn - drawn.mean(axis=0)) * chosen, np.zeros(len(tables))
    _, starts, table_of = np.unique(tables, return_index=True, return_inverse=True)
    mean = np.maximum(posterior.mean, 1e-300)
    for _ in range(_ROUNDS):
        pulls = errors * (centre.forces @ centre.slopes / np.maximum(centre.point, mean))
        on_others = np.add.reduceat(pulls, starts, axis=1)[:, table_of] - system.totals(pulls)
        # Half steps, since the facts pull less once the other rows have given way.
        logits = (logits + np.clip((errors * on_others).mean(axis=0) / mean, -_LONGEST, _LONGEST)) / 2
        shifted = replace(posterior, mean=np.where(chosen, system.moved(posterior.mean, logits), posterior.mean))
        centre = find_centre(system, shifted, centre.point, hold=hold, tolerance=0.02)
    return centre
