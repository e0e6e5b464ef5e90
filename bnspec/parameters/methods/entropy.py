"""The convex programs of `cme`."""

from collections.abc import Sequence

import cvxpy as cp
import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import error
from bnspec.parameters.constraints.programs import solve
from bnspec.parameters.constraints.region import Region
from bnspec.parameters.constraints.stack import Stack
from bnspec.parameters.layout import largest, owners_of, starts_of

_SPARSE = {"direct_solve_method": "qdldl"}  # On large regions Clarabel would choose one that is three times slower.


def greatest_entropy(regions: Sequence[Region], floors: Floats, weights: Floats) -> Floats:
    """The point of greatest entropy above `floors`, which are first lowered, row by row, as little as they must be.

    Rows of more weight give way less. The point meets the constraints only as closely as the solver works.
    """
    stack = Stack(regions)
    starts = starts_of([len(row) for region in regions for row in region.rows])
    rows = owners_of(starts)
    shares = (weights / largest(weights, stack.owners, len(stack))[stack.owners])[starts[:-1]]
    x, lowered = cp.Variable(len(floors)), cp.Variable(len(shares), nonneg=True)
    inside = [stack.faces.matrix @ x <= stack.faces.bounds, stack.equalities.matrix @ x == stack.equalities.bounds]
    cost = np.maximum(shares, 1e-4) @ (cp.square(lowered) + 1e-3 * lowered)
    if not solve(cp.Minimize(cost), [*inside, x >= cp.multiply(floors, 1 - lowered[rows])], cp.CLARABEL, **_SPARSE):
        raise error("fit-failed", "the solver could not find the tables of `cme`", hint="use another fit method")
    point = np.asarray(x.value)
    floors = floors * (1 - np.asarray(lowered.value)[rows]) - 1e-7
    # The lowered floors may leave no room to speak of, and then the first point stands.
    if solve(cp.Maximize(cp.sum(cp.entr(x))), [*inside, x >= floors], cp.CLARABEL, **_SPARSE):
        point = np.asarray(x.value)
    point = np.maximum(point, 1e-12)
    normalised: Floats = point / np.bincount(rows, point)[rows]
    return normalised
