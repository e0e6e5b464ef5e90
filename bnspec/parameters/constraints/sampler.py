"""Samples a truncated Dirichlet: a density on a polytope that is a product of powers of the faces' slacks.

It is hit-and-run along a fixed set of sparse directions, with slice sampling on each chord. Each region has its chain.
"""

import math
from dataclasses import dataclass

import numpy as np

from bnspec.core import seeds
from bnspec.core.arrays import Floats, Ints
from bnspec.core.diagnostics import Diagnostic, Span, warning
from bnspec.core.executor import checkpoint
from bnspec.core.jit import kernel
from bnspec.parameters.constraints.equalities import Vector
from bnspec.parameters.constraints.feasible_set import FeasibleSet, tied_sums
from bnspec.parameters.constraints.stack import block_matrix, product
from bnspec.parameters.layout import largest, owners_of, starts_of

RECORDS = 1024
_BATCHES = 32
_MOST_SWEEPS = 200_000
_MOST_WORK = 200_000_000
_CALL_WORK = 5_000_000
FINE_ERROR = 0.0005
WARN_AT_ERROR = 0.01
SPARE_WORK = 20_000_000
"""What the regions share to sample beyond their target, so that in a small spec the seed hardly shows."""
_TINY = 1e-280


@kernel(
    steps=lambda faces, powers, sweeps, draws: len(draws) * sweeps * (2 * len(faces) + 5 * np.count_nonzero(powers))
)
def _walk(
    slack: Floats,
    exponents: Floats,
    starts: Ints,
    faces: Ints,
    slopes: Floats,
    powers: Floats,
    sweeps: int,
    seed: int,
    draws: Floats,
    means: Floats,
) -> None:
    """Fills each row of `draws` with the first slacks after more `sweeps`, and of `means` with their mean over those.

    Move m changes `faces[starts[m]:starts[m + 1]]` at the rates `slopes`. A density that soars like d^(a - 1) at a
    distance d from an end of the chord is flat in d^a, so that is the scale on which the slice is searched: `powers`
    has the `a` of both ends, or zeros where the density is flat already.
    """
    np.random.seed(seed)
    for record in range(len(draws)):
        for sweep in range(sweeps):
            for move in range(len(starts) - 1):
                first, last = starts[move], starts[move + 1]
                back = ahead = math.inf
                for i in range(first, last):
                    reach = slack[faces[i]] / slopes[i]
                    if slopes[i] > 0:
                        back = min(back, reach)
                    else:
                        ahead = min(ahead, -reach)
                half = (back + ahead) / 2
                # A point is held as its offset from the nearer end, which keeps tiny slacks exact.
                end, offset = (-back, back) if back < ahead else (ahead, -ahead)
                if powers[move, 0] == 0:
                    # Every other sweep mirrors the point, which cancels much of the noise of the one before.
                    end, offset = -back, ahead if (record * sweeps + sweep) & 1 else 2 * half * np.random.random()
                else:
                    low, high, level, u = 0.0, 2.0, 0.0, 0.0
                    side = 0 if back < ahead else 1
                    power, logged = powers[move, side], math.log(abs(offset) / half)
                    here = abs(2 * side - math.exp(power * logged))
                    for attempt in range(200):
                        density = (1 - power) * logged - math.log(power)
                        for i in range(first, last):
                            if exponents[faces[i]] != 0:
                                there = slopes[i] * (slack[faces[i]] / slopes[i] + end + offset)
                                density += exponents[faces[i]] * math.log(max(there, _TINY))
                        if attempt == 0:
                            level = density + math.log(np.random.random())
                        elif density >= level:
                            break
                        elif u < here:
                            low = u
                        else:
                            high = u
                        u = low + (high - low) * np.random.random()
                        side = 0 if u < 1 else 1
                        power = powers[move, side]
                        logged = max(math.log(min(u, 2 - u)) / power, math.log(_TINY / half))
                        offset = half * math.exp(logged)
                        end, offset = (-back, offset) if side == 0 else (ahead, -offset)
                    else:
                        continue
                for i in range(first, last):
                    slack[faces[i]] = max(slopes[i] * (slack[faces[i]] / slopes[i] + end + offset), _TINY)
            for cell in range(draws.shape[1]):
                means[record, cell] += slack[cell] / sweeps
        for cell in range(draws.shape[1]):
            draws[record, cell] = slack[cell]


@dataclass(frozen=True, eq=False)
class ChainSummary:
    mean: Floats
    lower: Floats
    upper: Floats
    variance: Floats
    error: float
    """The largest standard error in `mean`."""
    sweeps: int


@dataclass(frozen=True, eq=False)
class Chain:
    """The arguments of `_walk` for one region, whose first `cells` faces are its cells."""

    name: tuple[str, int]
    """Its variable and first cell, which seed it."""
    cells: int
    start: Floats
    exponents: Floats
    starts: Ints
    faces: Ints
    slopes: Floats
    powers: Floats

    def sample(self, seed: int, target: float, spare: int) -> ChainSummary:
        """Runs until the mean has a standard error within `target`, or the work is spent.

        It goes on towards `FINE_ERROR` as long as it has done less than `spare` work.
        """
        slack = self.burn_in(self.start.copy(), seed)
        most = max(1, self.most_sweeps // RECORDS)
        sweeps, done, batches = 1, 0, np.zeros((_BATCHES, self.cells))
        while True:
            draws, means = self.run(slack, RECORDS, sweeps, seeds.derive(seed, done))
            batches += sweeps * means.reshape(_BATCHES, -1, self.cells).mean(axis=1)
            done += sweeps
            error = float(batches.std(axis=0).max()) / done / math.sqrt(_BATCHES - 1)
            aim, limit = (target, most) if error > target else (FINE_ERROR, min(most, spare // self.work // RECORDS))
            if error <= aim or done >= limit:
                break
            sweeps = min(math.ceil(1.1 * done * ((error / aim) ** 2 - 1)), limit - done)
        draws.sort(axis=0)
        tail = round(0.05 * (RECORDS + 1))
        mean = batches.mean(axis=0) / done
        return ChainSummary(mean, draws[tail - 1].copy(), draws[-tail].copy(), draws.var(axis=0), error, done * RECORDS)

    def draws(self, count: int, seed: int) -> Floats:
        sweeps = max(1, min(3 + self.cells // 8, _MOST_WORK // self.work // max(count, 1)))
        return self.run(self.burn_in(self.start.copy(), seed), count, sweeps, seed)[0]

    @property
    def work(self) -> int:
        """The cost of a sweep. A logarithm costs about as much as ten faces."""
        return len(self.faces) + 30 * int(np.count_nonzero(self.powers)) + self.cells

    @property
    def most_sweeps(self) -> int:
        return min(_MOST_SWEEPS, _MOST_WORK // self.work)

    def burn_in(self, slack: Floats, seed: int) -> Floats:
        self.run(slack, 4 + min(self.cells, 200) // 2, 4, seeds.derive(seed, "burn-in"))
        return slack

    def run(self, slack: Floats, records: int, sweeps: int, seed: int) -> tuple[Floats, Floats]:
        """Moves `slack` on. By record: the cells after more `sweeps`, and their mean over those."""
        draws, means = np.empty((records, self.cells)), np.zeros((records, self.cells))
        step = max(1, _CALL_WORK // (self.work * sweeps))
        for first in range(0, records, step):
            checkpoint()
            stream, part = seeds.derive(seed, *self.name, first) % 2**32, slice(first, first + step)
            moves = self.starts, self.faces, self.slopes, self.powers
            _walk(slack, self.exponents, *moves, sweeps, stream, draws[part], means[part])
        return draws, means


def not_converged(variable: str, fault: str, span: Span) -> Diagnostic:
    message = f"the table of `{variable}` meets its constraints, but {fault}"
    return warning(
        "not-converged", message, span, hint="it ties many rows together; fewer parents or states would help"
    )


def chains(feasible: FeasibleSet, counts: Floats, prior: Floats, start: Floats, weights: Floats) -> list[Chain]:
    """`counts` and `prior` are by cell of the stack. `start` and `weights` are those of `near_mean`."""
    stack = feasible.stack
    exponents = _exponents(feasible, counts, prior)
    # How far a face typically is from the chain, or how far it lets the chain move. Where the density soars, the
    # chain spends most of its time far closer than the mean.
    reach = start / np.sqrt(np.maximum(weights, 1)) / abs(stack.faces.matrix).max(axis=1).toarray().ravel()
    reach *= np.exp(1 - 1 / np.clip(exponents + 1, 0.01, 1))
    by_cell = np.full(len(reach), np.inf)
    by_cell[stack.floors] = reach[stack.floors]
    moves = [_distinct(a + b) for a, b in zip(feasible.bases(reach), feasible.bases(by_cell), strict=True)]
    rates = product(block_matrix(moves, stack.starts), -stack.faces.matrix)
    rates.sort_indices()
    starts, faces = rates.indptr.astype(np.int64), rates.indices.astype(np.int64)
    move_of, count = owners_of(starts), len(starts) - 1
    soaring = largest(-exponents[faces], 2 * move_of + (rates.data < 0), 2 * count).reshape(count, 2)
    powers = np.maximum(1 - soaring, 0.002) * (largest(np.abs(exponents[faces]), move_of, count) > 1e-12)[:, None]

    found, first_move = [], starts_of([len(each) for each in moves])
    for b, region in enumerate(stack.regions):
        own, (first, last) = slice(*stack.faces.starts[b : b + 2]), first_move[b : b + 2]
        entries, name = slice(starts[first], starts[last]), feasible.layout.variables[region.child].name
        steps = starts[first : last + 1] - entries.start, faces[entries] - own.start, rates.data[entries]
        found.append(
            Chain((name, region.cells[0]), len(region.cells), start[own], exponents[own], *steps, powers[first:last])
        )
    return found


def _exponents(feasible: FeasibleSet, counts: Floats, prior: Floats) -> Floats:
    """The power of each face's slack in the density. Tied cells add up their counts, under the mean of their priors."""
    floors = feasible.stack.floors
    exponents = np.zeros(len(feasible.stack.faces.bounds))
    exponents[floors] = counts + prior - 1
    for sums, face in tied_sums(feasible):
        if len(sums) == 1:
            alpha = exponents[floors[sums[0]]] + 1
            exponents[floors[sums[0]]] = alpha / min(alpha.sum(), 1) - 1
            continue
        singles = floors[[cells[0] for cells in sums if len(cells) == 1]]
        total = exponents[singles].sum() + (len(sums) - 1) * (1 - np.mean([prior[cells].sum() for cells in sums]))
        exponents[singles] = 0
        exponents[face] = total
    return exponents


def _distinct(moves: list[Vector]) -> list[Vector]:
    """Without those that only rescale an earlier one."""
    found: dict[frozenset[tuple[int, float]], Vector] = {}
    for move in moves:
        unit = move[min(move)]
        found.setdefault(frozenset((place, step / unit) for place, step in move.items()), move)
    return list(found.values())
