"""The weighted centre of a polytope: the point with the greatest weighted sum of log slacks.

With counts as the weights of the cells and almost none on the other faces, it is the constrained maximum of the
likelihood. With equal weights it is a point well inside.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from bnspec.core.arrays import Bools, Floats
from bnspec.core.executor import checkpoint
from bnspec.parameters.constraints.equalities import Vector
from bnspec.parameters.constraints.stack import Stack, block_matrix, product
from bnspec.parameters.layout import largest, owners_of, starts_of

_ITERATIONS = 80
_DEFINITE = 1 + 1e-14  # times the Hessian's diagonal, for when rounding swamps a soft direction
_DENSE_CELLS = 20_000  # up to which sparse matrices cost more to set up than dense ones to solve


class Barrier:
    """Primal-dual Newton steps for all regions at once, each with its own step length and its own end."""

    def __init__(self, stack: Stack, bases: Sequence[Sequence[Vector]]) -> None:
        self.stack = stack
        self.basis = block_matrix(bases, stack.starts)
        self.direction_owners = owners_of(starts_of([len(basis) for basis in bases]))
        slopes = -product(stack.faces.matrix, self.basis)
        self.moving: Bools = np.diff(slopes.indptr) > 0
        """The faces whose slack is not the same all over the region."""
        self.slopes = slopes[np.flatnonzero(self.moving)]
        self.owners = stack.faces.owners[self.moving]
        self._dense = self.slopes.toarray() if math.prod(self.slopes.shape) <= _DENSE_CELLS else None

    def centre(
        self, start: Floats, weights: Floats, wanted: Bools | None = None, precision: float = 1e-6
    ) -> tuple[Floats, Floats]:
        """The centre of each `wanted` region, and the slack of every face there.

        `start` meets the equalities. If it is strictly inside, so is the result. If not, the result is inside only
        where the method found its way in, which the caller must check.
        """
        blocks, owners = len(self.stack), self.owners
        slacks, weights = self.stack.faces.slack(start), weights[self.moving]
        active = np.bincount(owners, minlength=blocks) > 0
        active &= True if wanted is None else wanted
        outside = np.bincount(owners, slacks[self.moving] <= 0, blocks) > 0
        slack = np.where(outside[owners], np.maximum(slacks[self.moving], 0.5), slacks[self.moving])
        gap, moved = slacks[self.moving] - slack, np.zeros(len(self.direction_owners))
        # The weights start nearly equal, where the start is nearly central, and fall to their values.
        extra, least = largest(weights, owners, blocks), 1 / np.maximum(largest(1 / weights, owners, blocks), 1e-300)
        force = (weights + extra[owners]) / slack
        for _ in range(_ITERATIONS):
            if not active.any():
                break
            checkpoint()
            extra[extra < least] = 0
            pull, stiffness = (weights + extra[owners]) / slack, force / slack
            move = self._solve(stiffness, pull - stiffness * gap, active)
            change = self.slopes @ move + gap
            push = pull - force - stiffness * change
            reach = largest(np.maximum(-change / slack, -push / force), owners, blocks)
            step = np.where(active, 0.99 / np.maximum(reach, 0.99), 0)
            settled = (largest(np.abs(change / slack), owners, blocks) < precision) & (extra == 0)
            active &= ~settled & (step > 1e-8)
            moved += step[self.direction_owners] * move
            slack, force, gap = slack + step[owners] * change, force + step[owners] * push, gap * (1 - step[owners])
            extra *= 1 - 0.97 * step**2
        slacks[self.moving] = slack
        return start + self.basis.T @ moved, slacks

    def _solve(self, stiffness: Floats, pull: Floats, active: Bools) -> Floats:
        faces, directions = active[self.owners], active[self.direction_owners]
        move = np.zeros(len(directions))
        if self._dense is not None:
            dense = self._dense[faces][:, directions]
            hessian = dense.T @ (dense * stiffness[faces, None])
            # On a unit diagonal, the choice of pivots does not go by the scales of the directions.
            scales = hessian.diagonal() ** -0.5
            hessian *= np.outer(scales, scales)
            np.fill_diagonal(hessian, _DEFINITE)
            move[directions] = scales * np.linalg.solve(hessian, scales * (pull[faces] @ dense))
            return move
        from scipy.sparse.linalg import splu

        slopes = self.slopes if active.all() else self.slopes[np.flatnonzero(faces)][:, np.flatnonzero(directions)]
        hessian = sparse.csc_array(slopes.T @ (slopes * stiffness[faces, None]))
        hessian.setdiag(hessian.diagonal() * _DEFINITE)
        factors = splu(hessian, "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True})
        move[directions] = factors.solve(slopes.T @ pull[faces])
        return move
