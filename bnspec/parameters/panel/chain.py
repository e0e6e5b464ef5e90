"""Samples a region in which some rows have a mixture, not a Dirichlet."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import islice

import numpy as np

from bnspec.core import seeds
from bnspec.core.arrays import Floats, Ints
from bnspec.core.executor import checkpoint
from bnspec.parameters.constraints.region import Region
from bnspec.parameters.constraints.sampler import Chain, ChainSummary
from bnspec.parameters.layout import TAILS
from bnspec.parameters.panel.mixture import Mixture, Shared

_MOVES, _MOST_SWEEPS = 6, 60
_CELLS = 500_000
"""In all the walkers of a summary."""
_MOST_BATCHES, _ENOUGH = 50, 1_000
"""Of rejection sampling, and the draws that those must give."""

Proposal = Callable[[int, np.random.Generator, Shared | None], Floats]


class MixtureChain:
    """Many independence Metropolis samplers side by side, which start from draws of the Dirichlets' own chain.

    Each row in turn is proposed from its posterior without the constraints, and kept if it meets them. So where the
    constraints leave the mixture no room, as an equality does, the row stays with the Dirichlet of the same moments.

    A walker keeps its expert and their error in the table's level, so the constraints have no say on those. A region
    with several of the panel's rows is therefore sampled by rejection if it can be.
    """

    def __init__(self, start: Chain, region: Region, width: int, alpha: Floats, mixture: Mixture) -> None:
        """`alpha` has the Dirichlets' parameters, by cell of the region."""
        self.name, self._start, self._region = start.name, start, region
        self._width, self._alpha, self._mixture = width, alpha, mixture

    def draws(self, count: int, seed: int) -> Floats:
        if (cells := self._by_rejection(count, seed)) is not None:
            return cells
        cells = self._start.draws(count, seed)
        self._burn_in(self._sweeps(cells, seed))
        return cells

    def sample(self, seed: int, target: float, spare: int) -> ChainSummary:
        count = int(np.clip(_CELLS // len(self._region.cells), 500, 4000))
        if (cells := self._by_rejection(count, seed)) is not None:
            means, length = cells, 1
        else:
            sweeps = self._sweeps(cells := self._start.draws(count, seed), seed)
            length = self._burn_in(sweeps)
            means = sum((cells for _ in islice(sweeps, length)), np.zeros(cells.shape)) / length
        lower, upper = np.quantile(cells, TAILS, axis=0)
        error = float(means.std(axis=0).max() / np.sqrt(count))
        return ChainSummary(means.mean(axis=0), lower, upper, cells.var(axis=0), error, count * length)

    def _by_rejection(self, count: int, seed: int) -> Floats | None:
        region, rng, kept = self._region, seeds.generator(seed, "panel", *self.name), list[Floats]()
        pooled, own = self._pooled
        if len(own) < 2 or region.equalities:
            return None
        batch = int(np.clip(_CELLS // len(region.cells), 100, 4000))
        while sum(map(len, kept)) < count and len(kept) < _MOST_BATCHES:
            checkpoint()
            cells = np.empty((batch, len(region.cells)))
            for places in (region.rows[k] for k in np.setdiff1d(np.arange(len(region.rows)), pooled)):
                cells[:, places] = rng.dirichlet(self._alpha[places], batch)
            cells[:, [region.rows[k] for k in pooled]] = self._mixture.draws(own, batch, rng)
            for _, _, columns, factors, bounds in self._rows:
                cells = cells[(cells[:, columns] @ factors <= bounds).all(axis=1)]
            kept.append(cells)
            # Three standard errors short of the rate that would give enough.
            if (sum(map(len, kept)) ** 0.5 + 1.5) ** 2 < len(kept) * _ENOUGH / _MOST_BATCHES:
                return None
        return np.resize(np.vstack(kept), (count, len(region.cells)))

    @cached_property
    def _pooled(self) -> tuple[Ints, Ints]:
        """The places of the panel's rows among the region's, and among the mixture's."""
        rows = [self._region.cells[places[0]] // self._width for places in self._region.rows]
        return np.intersect1d(rows, self._mixture.rows, return_indices=True)[1:]

    def _burn_in(self, sweeps: Iterator[float]) -> int:
        """Until every row has moved a few times in the average walker. Gives the sweeps that it took."""
        return next(done for done, moves in enumerate(sweeps, 1) if moves >= _MOVES or done == _MOST_SWEEPS)

    def _sweeps(self, cells: Floats, seed: int) -> Iterator[float]:
        """Moves `cells` on, and after each sweep tells how often the slowest row has moved so far."""
        rng, moves = seeds.generator(seed, "panel", *self.name), np.zeros(len(self._rows))
        shared = self._mixture.shared(len(cells), rng) if len(self._pooled[0]) > 1 else None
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
