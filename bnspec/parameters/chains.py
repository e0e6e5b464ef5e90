"""Sets up a chain for each region: its density, its start, and directions that suit both."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.parameters.chain import Chain
from bnspec.parameters.directions import Vector
from bnspec.parameters.layout import largest, owners_of, starts_of
from bnspec.parameters.polytopes import Polytopes
from bnspec.parameters.stack import block_matrix, product


def near_mean(polytopes: Polytopes, counts: Floats, prior: Floats, gaps: Floats | float) -> tuple[Floats, Floats]:
    """The slacks at a point near the mean of the truncated Dirichlet, and the weights whose centre it is.

    With its parameters as weights, the centre is exactly the mean of a Dirichlet. A face that the posterior is pressed
    against holds the mean off as a weight of 1 does, and one that is many standard deviations away does nothing. The
    curve between is that of a truncated normal, and a first centre tells how far each face is. `gaps` scales the
    hold of each face.
    """
    faces, floors, rows = polytopes.stack.faces, polytopes.stack.floors, polytopes.rows
    shared = prior.copy()
    for sums, _ in _pools(polytopes):
        shared[np.concatenate(sums)] /= len(sums)
    totals = np.bincount(rows, counts + prior)[rows]
    free = (counts + prior) / totals
    spread = np.sqrt(faces.matrix.power(2) @ (free * (1 - free) / (totals + 1))) + 1e-150
    weights = np.full(len(spread), 0.5)
    weights[floors] = cell_weights = np.maximum(counts + shared, 1e-12)
    weights = gaps * np.exp(-0.58 * (polytopes.centre(weights) / spread) ** 2) + 1e-5
    weights[floors] = cell_weights
    return polytopes.centre(weights), weights


def chains(polytopes: Polytopes, counts: Floats, prior: Floats, start: Floats, weights: Floats) -> list[Chain]:
    """`counts` and `prior` are by cell of the stack. `start` and `weights` are those of `near_mean`."""
    stack = polytopes.stack
    exponents = _exponents(polytopes, counts, prior)
    # How far a face typically is from the chain, or how far it lets the chain move. Where the density soars, the
    # chain spends most of its time far closer than the mean.
    reach = start / np.sqrt(np.maximum(weights, 1)) / abs(stack.faces.matrix).max(axis=1).toarray().ravel()
    reach *= np.exp(1 - 1 / np.clip(exponents + 1, 0.01, 1))
    by_cell = np.full(len(reach), np.inf)
    by_cell[stack.floors] = reach[stack.floors]
    moves = [_distinct(a + b) for a, b in zip(polytopes.bases(reach), polytopes.bases(by_cell), strict=True)]
    rates = product(block_matrix(moves, stack.starts), -stack.faces.matrix)
    rates.sort_indices()
    starts, faces = rates.indptr.astype(np.int64), rates.indices.astype(np.int64)
    move_of, count = owners_of(starts), len(starts) - 1
    soaring = largest(-exponents[faces], 2 * move_of + (rates.data < 0), 2 * count).reshape(count, 2)
    powers = np.maximum(1 - soaring, 0.002) * (largest(np.abs(exponents[faces]), move_of, count) > 1e-12)[:, None]

    found, first_move = [], starts_of([len(each) for each in moves])
    for b, region in enumerate(stack.regions):
        own, (first, last) = slice(*stack.faces.starts[b : b + 2]), first_move[b : b + 2]
        entries, name = slice(starts[first], starts[last]), polytopes.layout.variables[region.child].name
        steps = starts[first : last + 1] - entries.start, faces[entries] - own.start, rates.data[entries]
        found.append(
            Chain((name, region.cells[0]), len(region.cells), start[own], exponents[own], *steps, powers[first:last])
        )
    return found


def _exponents(polytopes: Polytopes, counts: Floats, prior: Floats) -> Floats:
    """The power of each face's slack in the density. Tied cells add up their counts, under the mean of their priors."""
    floors = polytopes.stack.floors
    exponents = np.zeros(len(polytopes.stack.faces.bounds))
    exponents[floors] = counts + prior - 1
    for sums, face in _pools(polytopes):
        if len(sums) == 1:
            alpha = exponents[floors[sums[0]]] + 1
            exponents[floors[sums[0]]] = alpha / min(alpha.sum(), 1) - 1
            continue
        singles = floors[[cells[0] for cells in sums if len(cells) == 1]]
        total = exponents[singles].sum() + (len(sums) - 1) * (1 - np.mean([prior[cells].sum() for cells in sums]))
        exponents[singles] = 0
        exponents[face] = total
    return exponents


def _pools(polytopes: Polytopes) -> Iterator[tuple[list[Ints], int]]:
    """Each pool's sums and face, numbered as in the stack."""
    stack = polytopes.stack
    for b, pools in enumerate(polytopes.pools):
        for pool in pools:
            yield [stack.starts[b] + np.array(places) for places in pool.sums], stack.faces.starts[b] + pool.face


def _distinct(moves: list[Vector]) -> list[Vector]:
    """Without those that only rescale an earlier one."""
    found: dict[frozenset[tuple[int, float]], Vector] = {}
    for move in moves:
        unit = move[min(move)]
        found.setdefault(frozenset((place, step / unit) for place, step in move.items()), move)
    return list(found.values())
