"""Moves many draws of the regions' cells to their nearest points inside.

Under an influence this is isotonic regression of each draw: Dunson and Neelon's projection of a posterior.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bnspec.core.arrays import Bools, Floats, Ints
from bnspec.core.executor import checkpoint
from bnspec.core.jit import kernel
from bnspec.parameters.constraints.feasible_set import FeasibleSet
from bnspec.parameters.layout import largest

Csr = tuple[Ints, Ints, Floats]
_SWEEPS = 60
_CALL_WORK = 100_000_000


@kernel(steps=lambda faces, points: len(points) * len(faces[1]) * _SWEEPS // 8)
def _hildreth(faces: Csr, moves: Csr, bounds: Floats, blocks: Ints, points: Floats) -> None:
    """Hildreth's method, on the faces of each block in turn. A unit of a face's move takes a unit off its sum."""
    for point in points:
        multipliers = np.zeros(len(bounds))
        for block in range(len(blocks) - 1):
            for _ in range(_SWEEPS):
                largest = 0.0
                for face in range(blocks[block], blocks[block + 1]):
                    excess = -bounds[face]
                    for i in range(faces[0][face], faces[0][face + 1]):
                        excess += faces[2][i] * point[faces[1][i]]
                    change = max(excess, -multipliers[face])
                    if change:
                        multipliers[face] += change
                        largest = max(largest, abs(change))
                        for i in range(moves[0][face], moves[0][face + 1]):
                            point[moves[1][i]] -= change * moves[2][i]
                if largest < 1e-7:
                    break


def project(feasible: FeasibleSet, regions: Bools, points: Floats, variances: Floats, inside: Floats) -> Floats:
    """`points` has a draw of the stack's cells in each row, of which the chosen `regions` are moved.

    A cell gives way by its variance. `inside` is a point with room at every face that can have any.
    """
    stack = feasible.stack
    chosen = np.flatnonzero(regions[stack.faces.owners] & feasible.barrier.moving)
    faces, bounds, owners = stack.faces.matrix[chosen], stack.faces.bounds[chosen], stack.faces.owners[chosen]
    covariance = sparse.diags_array(variances, format="csr")
    # Independent cells, given that every equality holds.
    equalities = stack.equalities.matrix[np.flatnonzero(regions[stack.equalities.owners])]
    spread = equalities @ covariance
    gains = sparse.csr_array(_pseudo_inverse(spread @ equalities.T) @ spread)
    points = points - (points - inside) @ equalities.T @ gains
    moves = faces @ covariance - (faces @ spread.T) @ gains
    moves = sparse.csr_array(moves / np.maximum(moves.multiply(faces).sum(axis=1), 1e-300)[:, None])
    matrices = [(each.indptr.astype(np.int64), each.indices.astype(np.int64), each.data) for each in (faces, moves)]
    blocks, points = np.searchsorted(owners, np.arange(len(stack) + 1)), np.ascontiguousarray(points)
    step = max(1, _CALL_WORK // (_SWEEPS * (faces.nnz + moves.nnz + 1)))
    for first in range(0, len(points), step):
        checkpoint()
        _hildreth(matrices[0], matrices[1], bounds, blocks, points[first : first + step])
    # The method only nears a region, so a last small step towards the inside makes every draw meet the constraints.
    room = np.maximum(bounds - faces @ inside, 1e-300)
    for point in points:
        excess = np.maximum(faces @ point - bounds, 0)
        point += largest(excess / (excess + room), owners, len(stack))[stack.owners] * (inside - point)
    return np.maximum(points, 0)


def _pseudo_inverse(gram: sparse.csr_array) -> sparse.csr_array:
    """Block by block. Most equalities are a row's sum, which shares no cell with another and is a block of one."""
    count, labels = connected_components(gram, directed=False)
    sizes, scale = np.bincount(labels, minlength=count), 1 / np.sqrt(np.maximum(gram.diagonal(), 1e-300))
    inverse = sparse.diags_array(scale**2 * (sizes[labels] == 1)).tolil()
    for label in np.flatnonzero(sizes > 1):
        members = np.flatnonzero(labels == label)
        scales = np.outer(scale[members], scale[members])
        block = np.linalg.pinv(gram[members][:, members].toarray() * scales, 1e-12, hermitian=True)
        inverse[np.ix_(members, members)] = block * scales
    return sparse.csr_array(inverse)
