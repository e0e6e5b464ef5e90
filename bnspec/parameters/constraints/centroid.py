"""The centroid of each region.

A small one is cut into simplices. Any other has the mean of hit-and-run chains that start far apart and must agree.
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from bnspec.core import seeds
from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import Diagnostic
from bnspec.core.executor import Executor, checkpoint
from bnspec.parameters.constraints.feasible_set import FeasibleSet
from bnspec.parameters.constraints.programs import vertices
from bnspec.parameters.constraints.sampler import FINE_ERROR, SPARE_WORK, WARN_AT_ERROR, Chain, chains, not_converged
from bnspec.parameters.layout import largest

CHAINS = 4
_RECORDS = 256
"""Of one chain in one round."""
_BATCHES = 8
_MOST_R_HAT = 1.05
_TARGET_ERROR = 0.002
_EXACT_DIMENSIONS, _EXACT_FACES = 4, 24


@dataclass(frozen=True, eq=False)
class _Sample:
    mean: Floats
    error: float
    """The largest standard error in `mean`."""
    r_hat: float
    """The largest of any cell."""


def centroid(feasible: FeasibleSet, seed: int, executor: Executor) -> tuple[Floats, tuple[Diagnostic, ...]]:
    """By cell of the stack, with a warning for each table whose chains ran out of work."""
    stack = feasible.stack
    if not len(stack):
        return np.zeros(0), ()
    weights, cells = np.ones(len(stack.faces.bounds)), np.ones(len(feasible.cells))
    centre = feasible.centre(weights)
    exact = _exact_centroids(feasible, centre)
    if len(exact) == len(stack):
        return np.concatenate(list(exact.values())), ()
    # `chains` gives cells that an equality ties one prior between them, which is not quite uniform.
    uniform = [
        replace(chain, exponents=0 * chain.exponents, powers=0 * chain.powers)
        for chain in chains(feasible, 0 * cells, cells, centre, weights)
    ]
    starts = spread_starts(feasible, centre, [seeds.derive(seed, *chain.name) for chain in uniform])

    def sample(b: int) -> _Sample:
        if b in exact:
            return _Sample(exact[b], 0, 1)
        own = starts[:, slice(*stack.faces.starts[b : b + 2])]
        found = _sample(uniform[b], own.copy(), seed, SPARE_WORK // len(uniform))
        if found.r_hat > _MOST_R_HAT:
            # They are still near their vertices, so a chain from the centre is the better guess.
            return replace(found, mean=uniform[b].sample(seed, _TARGET_ERROR, 0).mean)
        return found

    samples = executor.threads(sample, range(len(uniform)), "Sampling tables")
    warnings: dict[str, Diagnostic] = {}
    for chain, found, span in zip(uniform, samples, feasible.spans, strict=True):
        name = chain.name[0]
        if found.r_hat > _MOST_R_HAT:
            fault = f"chains from different starts disagree on its prior (R-hat {min(found.r_hat, 99):.2f})"
        elif found.error > WARN_AT_ERROR:
            fault = f"sampling left its prior uncertain by about {found.error:.2g}"
        else:
            continue
        warnings.setdefault(name, not_converged(name, fault, span))
    means = np.where(feasible.moving, np.concatenate([found.mean for found in samples]), centre[stack.floors])
    return means, tuple(warnings[name] for name in sorted(warnings))


def _exact_centroids(feasible: FeasibleSet, centre: Floats) -> dict[int, Floats]:
    """The cells of each small region, from the slacks at its analytic `centre`."""
    stack, barrier, found = feasible.stack, feasible.barrier, {}
    moving, regions = np.flatnonzero(barrier.moving), np.arange(len(stack) + 1)
    firsts = (pairwise(np.searchsorted(owners, regions)) for owners in (barrier.owners, barrier.direction_owners))
    slacks = centre.copy()
    for b, ((top, bottom), (left, right)) in enumerate(zip(*firsts, strict=True)):
        if right - left <= _EXACT_DIMENSIONS and bottom - top <= _EXACT_FACES:
            checkpoint()
            if right > left:
                faces = moving[top:bottom]
                # Along these axes even a thin region is about as wide as it is long.
                axes = np.linalg.qr(barrier.slopes[top:bottom, left:right].toarray() / centre[faces, None])[0]
                slacks[faces] *= 1 + axes @ _polytope_centroid(axes)
            found[b] = slacks[stack.floors[stack.cells(b)]]
    return found


def _polytope_centroid(slopes: Floats) -> Floats:
    """Of the points x at which 1 + `slopes` @ x is nowhere negative, by the cones from 0 to its triangulated hull."""
    from scipy.spatial import ConvexHull, HalfspaceIntersection

    faces, dimensions = slopes.shape
    if dimensions == 1:
        return np.array([-(1 / slopes.min() + 1 / slopes.max()) / 2])
    halves = np.column_stack([-slopes, -np.ones(faces)])
    corners = HalfspaceIntersection(halves, np.zeros(dimensions), qhull_options="Q12").intersections
    # Joggling (QJ) settles which corners of a flat side make its simplices.
    cones = corners[ConvexHull(corners, qhull_options="QJ").simplices]
    found: Floats = np.average(cones.sum(axis=1), axis=0, weights=abs(np.linalg.det(cones))) / (dimensions + 1)
    return found


def spread_starts(feasible: FeasibleSet, centre: Floats, region_seeds: list[int]) -> Floats:
    """The slacks of all faces, for each chain: near a region's two extreme vertices in each of some random directions.

    The program moves from `centre` along directions that keep the equalities, and measures each slack against the
    centre's. A region that is 1e-9 thick then looks like any other to the solver.
    """
    barrier, starts = feasible.barrier, np.tile(centre, (CHAINS, 1))
    if not barrier.moving.any():
        return starts
    sizes = np.bincount(barrier.direction_owners, minlength=len(region_seeds))
    aims = np.concatenate(
        [
            seeds.generator(seed, "starts").standard_normal((size, CHAINS // 2))
            for seed, size in zip(region_seeds, sizes, strict=True)
        ]
    )
    slopes = barrier.slopes / centre[barrier.moving, None]
    slopes = slopes / abs(slopes).max(axis=0).toarray()
    for start, change in zip(starts, (slopes @ vertices(slopes, np.hstack([aims, -aims]))).T, strict=True):
        # No move may be open at a vertex, so a chain starts nine tenths of the way there, whatever the solver's error.
        overshoot = np.maximum(largest(-change, barrier.owners, len(region_seeds)), 1)
        start[barrier.moving] *= 1 + 0.9 * change / overshoot[barrier.owners]
    return starts


def split_r_hat(draws: Floats) -> Floats:
    """Gelman and Rubin's ratio for each cell, from draws by chain, record and cell. Each half counts as a chain."""
    halves = draws.reshape(2 * len(draws), -1, draws.shape[2])
    means, length = halves.mean(axis=1), halves.shape[1]
    # A cell that is constant but for rounding has nothing to disagree on.
    within = halves.var(axis=1, ddof=1).mean(axis=0) + (1e-10 * means[0]) ** 2 + 1e-300
    ratio: Floats = np.sqrt((length - 1) / length + means.var(axis=0, ddof=1) / within)
    return ratio


def _sample(chain: Chain, slacks: Floats, seed: int, spare: int) -> _Sample:
    """Runs a chain from each row of `slacks`, in rounds, until they agree and their mean is precise, or work is spent.

    A round in which they disagree is warm-up, like all before it, and the next is twice as long. To agree, each
    may spend the work that they otherwise share.
    """
    for number, slack in enumerate(slacks):
        chain.burn_in(slack, seeds.derive(seed, number))
    records = CHAINS * _RECORDS
    most, sweeps, done, kept = chain.most_sweeps // records, 1, 0, 0
    batches = np.zeros((CHAINS * _BATCHES, chain.cells))
    while True:
        runs = [chain.run(slack, _RECORDS, sweeps, seeds.derive(seed, n, done)) for n, slack in enumerate(slacks)]
        draws, means = map(np.stack, zip(*runs, strict=True))
        r_hat = float(split_r_hat(draws).max())
        batches += sweeps * means.reshape(len(batches), -1, chain.cells).mean(axis=1)
        done, kept = done + sweeps, kept + sweeps
        error = float(batches.std(axis=0).max()) / kept / math.sqrt(len(batches) - 1)
        if r_hat > _MOST_R_HAT:
            wanted, limit = 2 * sweeps, CHAINS * most
        else:
            fine = error <= _TARGET_ERROR
            aim, limit = (FINE_ERROR, min(most, spare // chain.work // records)) if fine else (_TARGET_ERROR, most)
            wanted = math.ceil(1.1 * kept * ((error / aim) ** 2 - 1))
        # No round is shorter than the one before, as its R-hat would be high for that reason alone.
        if wanted <= 0 or done + sweeps > limit:
            return _Sample(batches.mean(axis=0) / kept, error, r_hat)
        sweeps = max(sweeps, min(wanted, limit - done))
        if r_hat > _MOST_R_HAT:
            batches[:], kept = 0, 0
