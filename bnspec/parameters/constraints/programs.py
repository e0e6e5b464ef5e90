"""The linear programs, in cvxpy, that decide a region with no evident interior and find a region's vertices."""

import threading
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from bnspec.core.arrays import Bools, Floats
from bnspec.core.diagnostics import error
from bnspec.parameters.constraints.region import Region
from bnspec.parameters.constraints.stack import Stack, Statements
from bnspec.parameters.layout import largest, owners_of

# The programs measure each cell in hundredths of its own range, so that a constraint on a probability of 1e-7 is
# decided as sharply as one on 0.1. These are in that unit.
_BROKEN = 2e-8
_ROOM = 1e-6
_NARROWEST_RANGE = 1e-5
_HIGHS = {"primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
_SOLVING = threading.Lock()
"""The filters of warnings belong to the process, and folds are fitted side by side."""


def solve(objective: cp.Minimize | cp.Maximize, constraints: list[Any], solver: str, **options: object) -> bool:
    """Whether the variables now hold a solution."""
    # cvxpy warns of a solution that is a little inaccurate. Every table is checked against its constraints anyway.
    problem = cp.Problem(objective, constraints)
    with _SOLVING, warnings.catch_warnings(action="ignore"), suppress(cp.SolverError):
        problem.solve(solver, **options)
    return problem.status in cp.settings.SOLUTION_PRESENT


def _solve_linear(objective: cp.Minimize | cp.Maximize, constraints: list[Any]) -> None:
    if not solve(objective, constraints, cp.HIGHS, **_HIGHS):
        raise error(
            "fit-failed", "the solver could not decide the constraints", hint="look for factors of extreme size"
        )


def vertices(slopes: sparse.csr_array, aims: Floats) -> Floats:
    """For each column of `aims`, the point furthest along it at which no slack, 1 + `slopes` @ point, is negative."""
    points = cp.Variable(aims.shape)
    _solve_linear(cp.Maximize(cp.sum(cp.multiply(aims, points))), [1 + slopes @ points >= 0])
    return np.asarray(points.value)


class Program:
    """Regions in one linear program. `empty` says which of them no point comes close to."""

    def __init__(self, regions: Sequence[Region]) -> None:
        self.stack = stack = Stack(regions)
        self._origin, top = _ranges(stack)
        self._unit = np.maximum(top - self._origin, _NARROWEST_RANGE) / 100
        self._x = cp.Variable(len(self._unit))
        self._slack, self._error = self._scaled(stack.faces), self._scaled(stack.equalities)
        breach = cp.Variable(len(stack), nonneg=True)
        _solve_linear(cp.Minimize(cp.sum(breach)), self._within(breach, 0))
        self._breach = np.maximum(np.asarray(breach.value), 0)
        self.empty: Bools = self._breach > _BROKEN

    def relative_interior(self) -> tuple[Floats, Bools]:
        """A point with room at every face that has room anywhere, and the faces that have none."""
        tight, points = np.ones(len(self.stack.faces.bounds), np.bool_), []
        while True:
            # The cap makes it worth more to open every face a little than a few of them wide.
            room = cp.Variable(len(tight), bounds=[0, 1e-2])
            _solve_linear(cp.Maximize(tight.astype(float) @ room), self._within(self._breach, room))
            points.append(self._origin + self._unit * np.asarray(self._x.value))
            opened = tight & (np.asarray(room.value) > _ROOM) & ~self.empty[self.stack.faces.owners]
            tight &= ~opened
            if not opened.any():
                return np.maximum(np.mean(points, axis=0), 0), tight

    def _scaled(self, statements: Statements) -> Any:
        """Each statement's slack, in units of its largest term."""
        matrix = statements.matrix @ sparse.diags_array(self._unit)
        norms = largest(np.abs(matrix.data), owners_of(matrix.indptr), matrix.shape[0])
        return statements.slack(self._origin) / norms - (matrix / norms[:, None]) @ self._x

    def _within(self, breach: Any, room: Any) -> list[Any]:
        allowed = breach[self.stack.equalities.owners]
        return [self._slack + breach[self.stack.faces.owners] >= room, self._error <= allowed, -self._error <= allowed]


def _ranges(stack: Stack) -> tuple[Floats, Floats]:
    """Rough bounds on each cell, from what each statement allows it while the other cells are within theirs."""
    matrix = sparse.vstack([stack.faces.matrix, stack.equalities.matrix, -stack.equalities.matrix], format="coo")
    bounds = np.concatenate([stack.faces.bounds, stack.equalities.bounds, -stack.equalities.bounds])
    rising, cells = matrix.data > 0, matrix.col
    low, high = np.zeros(len(stack.owners)), np.ones(len(stack.owners))
    for _ in range(10):
        best = np.where(rising, low[cells], high[cells])
        spare = np.maximum(bounds - np.bincount(matrix.row, matrix.data * best, len(bounds)), 0)
        limit = best + spare[matrix.row] / matrix.data
        np.minimum.at(high, cells[rising], limit[rising])
        np.maximum.at(low, cells[~rising], limit[~rising])
        low = np.minimum(low, high)
    return low, high
