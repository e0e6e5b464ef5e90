"""The default fit: the mean of a learned Dirichlet prior, updated by the counts and cut down by the constraints."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.parameters.layout import largest, owners_of
from bnspec.parameters.problem import Estimate, Prior, Problem
from bnspec.parameters.truncated import TruncatedDirichlet

if TYPE_CHECKING:
    from bnspec.parameters.polytopes import Polytopes

_ROOM = 0.7
"""The weight with which a constraint holds the prior's mean off its boundary, in cases."""
_WORTH = 2.0
"""The cases that a constraint adds to the prior of its rows."""


def mean(problem: Problem, counts: Floats) -> Estimate:
    prior = _prior(problem, counts)
    distribution = TruncatedDirichlet(problem, counts, prior)
    return Estimate(distribution.mean, prior, distribution.warnings, distribution)


def smooth_mean(problem: Problem, counts: Floats) -> Estimate:
    prior = _prior(problem, counts)
    return Estimate(TruncatedDirichlet(problem, counts, prior).smooth_mean, prior)


def _prior(problem: Problem, counts: Floats) -> Prior:
    layout = problem.layout
    if problem.ess:
        return problem.prior(layout.uniform(), problem.ess)
    if problem.given.all() or not counts.any():
        return problem.prior(layout.uniform(), layout.widths.astype(np.float64))
    from bnspec.parameters.learned import learn

    alpha = problem.pseudo_counts(problem.prior(*learn(layout, problem.borrower, counts)))
    if problem.polytopes:
        alpha[problem.polytopes.cells] = _with_room(problem.polytopes, alpha)
    # As the data dwindle, the prior becomes the flat one that no data give.
    alpha += (1 - alpha) / (1 + layout.totals(counts).sum() / len(layout.variables)) ** 2
    return problem.prior(layout.normalised(alpha), layout.totals(alpha))


def _with_room(polytopes: Polytopes, alpha: Floats) -> Floats:
    """The prior of the constrained cells, raised on the side that each constraint favours.

    People state what holds with room to spare. A prior that leans towards zeros would, once cut down, pile up on the
    boundary instead. A constraint's weight is shared among the statements that it expands to.
    """
    layout, statements, stack = polytopes.layout, polytopes.statements, polytopes.stack
    rows = len(layout.widths)
    pairs = np.unique(owners_of(statements.matrix.indptr) * rows + layout.row_of[statements.matrix.indices])
    statement, row = np.divmod(pairs, rows)
    said = np.bincount(row, 1 / np.diff(statements.starts)[statements.owners[statement]], rows)
    share = (said / np.maximum(np.bincount(row, minlength=rows), 1))[polytopes.rows]
    faces = stack.faces.matrix
    weights = _ROOM * largest(share[faces.indices], owners_of(faces.indptr), faces.shape[0])
    weights[stack.floors] = own = alpha[polytopes.cells]
    ess = layout.totals(alpha) + _WORTH * said
    return np.maximum(own, ess[polytopes.rows] * polytopes.centre(weights)[stack.floors])
