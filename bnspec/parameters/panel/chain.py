"""Samples a region in which some rows have a mixture, not a Dirichlet."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice

import numpy as np

from bnspec.core import seeds
from bnspec.core.arrays import Floats, Ints
from bnspec.core.executor import checkpoint
from bnspec.parameters.constraints.region import MAX_REGION_CELLS, Region
from bnspec.parameters.constraints.sampler import Chain, ChainSummary
from bnspec.parameters.layout import TAILS
from bnspec.parameters.panel.joint import JointRegions
from bnspec.parameters.panel.mixture import Mixture, Shared

_MOVES, _MOST_SWEEPS = 6, 60
_CELLS = 500_000
"""In all the walkers of a summary."""

Proposal = Callable[[int, np.random.Generator, Shared | None], Floats]


class MixtureChain:
    """Many independence Metropolis samplers side by side, which start from draws of the Dirichlets' own chain.

    Each row in turn is proposed from its posterior without the constraints, and kept if it meets them. So where the
    constraints leave the mixture no room, as an equality does, the row stays with the Dirichlet of the same moments.

    A walker keeps its expert and their error in the table's level, so the constraints have no say on those. A region
    with several of the panel's rows is therefore left to `joint` if it can be.
    """

    def __init__(
        self, start: Chain, region: Region, alpha: Floats, mixture: Mixture, joint: JointRegions | None
    ) -> None:
        """`alpha` has the Dirichlets' parameters of the whole table."""
        self.name, self._start, self._region = start.name, start, region
        self._width, self._alpha = alpha.shape[1], alpha.ravel()[region.cells]
        self._mixture, self._joint = mixture, joint

    def draws(self, count: int, seed: int) -> Floats:
        if (cells := self._jointly(count, seed)) is not None:
            return cells
        cells = self._start.draws(count, seed)
        self._burn_in(self._sweeps(cells, seed))
        return cells

    def sample(self, seed: int, target: float, spare: int) -> ChainSummary:
        count = int(np.clip(self._joint.batch if self._joint else _CELLS // len(self._region.cells), 500, 4000))
        if (cells := self._jointly(count, seed)) is not None:
            means, length = cells, 1
        else:
            sweeps = self._sweeps(cells := self._start.draws(count, seed), seed)
            length = self._burn_in(sweeps)
            means = sum((cells for _ in islice(sweeps, length)), np.zeros(cells.shape)) / length
        lower, upper = np.quantile(cells, TAILS, axis=0)
        error = float(means.std(axis=0).max() / np.sqrt(count))
        return ChainSummary(means.mean(axis=0), lower, upper, cells.var(axis=0), error, count * length)

    def _jointly(self, count: int, seed: int) -> Floats | None:
        return self._joint.draws(self._region, count, seed) if self._joint else None

    def _burn_in(self, sweeps: Iterator[float]) -> int:
        """Until every row has moved a few times in the average walker. Gives the sweeps that it took."""
        return next(done for done, moves in enumerate(sweeps, 1) if moves >= _MOVES or done == _MOST_SWEEPS)

    def _sweeps(self, cells: Floats, seed: int) -> Iterator[float]:
        """Moves `cells` on, and after each sweep tells how often the slowest row has moved so far."""
        rng, moves = seeds.generator(seed, "panel", *self.name), np.zeros(len(self._rows))
        shared = self._mixture.shared(len(cells), rng) if _pooled(self._region, self._mixture) > 1 else None
        while True:
            checkpoint()
            for k, (places, propose, columns, factors, bounds) in enumerate(self._rows):
                before = cells[:, places]
                cells[:, places] = propose(len(cells), rng, shared)
                broken = (cells[:, columns] @ factors - bounds).max(axis=1) > 0
                cells[:, places] = np.where(broken[:, None], before, cells[:, places])
                moves[k] += 1 - broken.mean()
            yield float(moves.min(initial=_MOVES))

    @cached_property
    def _rows(self) -> list[tuple[list[int], Proposal, list[int], Floats, Floats]]:
        """Each row that is in no equality: its cells, its proposal, and the inequalities on it as a matrix."""
        region, found = self._region, []
        tied = {place for linear in region.equalities for place in linear.factors}
        mentions: dict[int, set[int]] = {}
        for k, linear in enumerate(region.inequalities):
            for place in linear.factors:
                mentions.setdefault(region.cells[place] // self._width, set()).add(k)
        for places in (places for places in region.rows if tied.isdisjoint(places)):
            row = region.cells[places[0]] // self._width
            linears = [region.inequalities[k] for k in sorted(mentions[row])]
            columns = sorted({place for linear in linears for place in linear.factors})
            factors = np.array([[linear.factors.get(place, 0.0) for linear in linears] for place in columns])
            propose = partial(self._propose, np.flatnonzero(self._mixture.rows == row), self._alpha[places])
            found.append((places, propose, columns, factors, np.array([linear.bound for linear in linears])))
        return list(found)

    def _propose(
        self, place: Ints, alpha: Floats, count: int, rng: np.random.Generator, shared: Shared | None
    ) -> Floats:
        return self._mixture.draws(place, count, rng, shared)[:, 0] if len(place) else rng.dirichlet(alpha, count)


def _pooled(region: Region, mixture: Mixture) -> int:
    """How many of its rows the panel estimates."""
    return len(np.intersect1d(np.array(region.cells) // mixture.order.shape[2], mixture.rows))


def with_mixture(
    plain: Sequence[Chain], regions: Sequence[Region], alpha: Floats, mixture: Mixture, seed: int
) -> list[Chain | MixtureChain]:
    """For the regions of one table, in place of their `plain` chains."""
    several = [region for region in regions if _pooled(region, mixture) > 1 and not region.equalities]
    is_small = sum(len(region.cells) for region in several) <= MAX_REGION_CELLS
    joints: dict[Region, JointRegions] = {}
    for group in [several] if several and is_small else [[region] for region in several]:
        own = seeds.derive(seed, "panel", plain[0].name[0], group[0].cells[0])
        joints |= dict.fromkeys(group, JointRegions(group, alpha, mixture, own))
    return [
        MixtureChain(chain, region, alpha, mixture, joints.get(region)) if _pooled(region, mixture) else chain
        for chain, region in zip(plain, regions, strict=True)
    ]
