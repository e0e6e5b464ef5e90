"""What a constraint suggests beyond what it says.

People state what holds with room to spare. A prior that leans towards zeros would, once it is cut down to the region,
pile up on the boundary instead.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.parameters.layout import largest, owners_of
from bnspec.parameters.polytopes import Polytopes
from bnspec.parameters.stack import Statements

_ROOM = 0.7
"""The weight with which a constraint holds the prior's mean off its boundary, in cases."""
_WORTH = 2.0
"""The cases that a constraint adds to the prior of its rows."""
_HINT = 1.2
"""The cases that it counts for when other rows are guessed from its own."""


class Ranges(NamedTuple):
    """The cells that have bounds of their own."""

    cells: Ints
    low: Floats
    high: Floats
    weights: Floats
    """Below 1 where one constraint bounds many cells."""


class Leaning:
    def __init__(self, polytopes: Polytopes) -> None:
        layout, statements, faces = polytopes.layout, polytopes.statements, polytopes.stack.faces.matrix
        self._polytopes, rows = polytopes, len(layout.widths)
        pairs = np.unique(owners_of(statements.matrix.indptr) * rows + layout.row_of[statements.matrix.indices])
        statement, row = np.divmod(pairs, rows)
        said = np.bincount(row, 1 / np.diff(statements.starts)[statements.owners[statement]], rows)
        self._said = said[polytopes.rows]
        """How many constraints speak of each cell's row. One that expands to many statements is shared among them."""
        share = self._said / np.bincount(row, minlength=rows)[polytopes.rows]
        self._weights = _ROOM * largest(share[faces.indices], owners_of(faces.indptr), faces.shape[0])
        self.hints = np.zeros(len(layout.row_of))
        """Imaginary cases that show which way the constraints point each row."""
        self.hints[polytopes.cells] = _HINT * np.minimum(self._said, 2) * self._centre(np.full(len(share), 0.15))
        self.ranges = _ranges(statements)

    def raised(self, alpha: Floats) -> Floats:
        """A Dirichlet's parameters, raised on the side that each constraint favours.

        None is lowered, or a small upper bound would be taken for a zero.
        """
        cells, raised = self._polytopes.cells, alpha.copy()
        ess = self._polytopes.layout.totals(alpha)[self._polytopes.rows] + _WORTH * self._said
        raised[cells] = np.maximum(alpha[cells], ess * self._centre(alpha[cells]))
        return raised

    def _centre(self, alpha: Floats) -> Floats:
        weights, floors = self._weights.copy(), self._polytopes.stack.floors
        weights[floors] = alpha
        return self._polytopes.centre(weights)[floors]


def _ranges(statements: Statements) -> Ranges:
    matrix = statements.matrix
    single = np.flatnonzero((np.diff(matrix.indptr) == 1) & ~statements.equal)
    factors = matrix.data[matrix.indptr[single]]
    cells, owners = np.unique(matrix.indices[matrix.indptr[single]].astype(np.int64), return_inverse=True)
    limits = np.clip(statements.bounds[single] / factors, 0, 1)
    low = largest(limits * (factors < 0), owners, len(cells))
    high = 1 - largest((1 - limits) * (factors > 0), owners, len(cells))
    shares = np.minimum(1, 2 / np.diff(statements.starts)[statements.owners[single]])
    return Ranges(cells, low, high, largest(shares, owners, len(cells)))
