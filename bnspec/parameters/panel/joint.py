"""Samples together the regions of a table that compare the panel's rows, since one expert runs through all."""

from collections.abc import Sequence
from functools import cached_property
from threading import Lock

import numpy as np
from scipy.sparse import csr_array

from bnspec.core import seeds
from bnspec.core.arrays import Floats
from bnspec.core.executor import checkpoint
from bnspec.parameters.constraints.region import Region
from bnspec.parameters.panel.mixture import Mixture

_CELLS = 500_000
_MOST_BATCHES, _ENOUGH = 50, 1_000
"""Of rejection sampling, and the draws that those must give."""


class JointRegions:
    """By rejection where enough draws meet the constraints, and else by sequential Monte Carlo."""

    def __init__(self, regions: Sequence[Region], alpha: Floats, pool: Mixture, seed: int) -> None:
        """The regions have no equality. `alpha` has the Dirichlets' parameters of the whole table."""
        self._width, self._seed = alpha.shape[1], seed
        rows = np.unique(np.concatenate([region.cells for region in regions]) // self._width)
        self._mixture = pool.over(rows, alpha[rows])
        linears = [(region.cells, linear) for region in regions for linear in region.inequalities]
        entries = [
            (k, cells[at], factor) for k, (cells, own) in enumerate(linears) for at, factor in own.factors.items()
        ]
        owners, cells, factors = map(np.array, zip(*entries, strict=True))
        columns = cells % self._width * len(rows) + rows.searchsorted(cells // self._width)
        self._factors = csr_array((factors, (owners, columns)), (len(linears), len(rows) * self._width))
        self._bounds = np.array([linear.bound for _, linear in linears])
        self.batch = int(np.clip(_CELLS // (len(rows) * self._width), 100, 4000))
        self._lock, self._last = Lock(), dict[tuple[int, int], Floats | None]()

    def draws(self, region: Region, count: int, seed: int) -> Floats | None:
        """Of one region's cells. None if the constraints leave the mixture no room."""
        with self._lock:
            if (count, seed) not in self._last:
                self._last = {(count, seed): self._draws(count, seeds.generator(self._seed, seed))}
            drawn = self._last[count, seed]
        rows, states = np.divmod(region.cells, self._width)
        return None if drawn is None else drawn[:, self._mixture.rows.searchsorted(rows), states]

    def _draws(self, count: int, rng: np.random.Generator) -> Floats | None:
        kept = list[Floats]()
        while sum(map(len, kept)) < count and len(kept) < _MOST_BATCHES:
            checkpoint()
            drawn = self._mixture.draws(np.arange(len(self._mixture.rows)), self.batch, rng)
            kept.append(drawn[(self._factors @ drawn.T.reshape(-1, self.batch) <= self._bounds[:, None]).all(axis=0)])
            # Three standard errors short of the rate that would give enough.
            if (sum(map(len, kept)) ** 0.5 + 1.5) ** 2 < len(kept) * _ENOUGH / _MOST_BATCHES:
                if self._tempered is None:
                    return None
                kept = [rng.permutation(self._tempered)]
                break
        return np.resize(np.vstack(kept), (count, *kept[0].shape[1:]))

    @cached_property
    def _tempered(self) -> Floats | None:
        from bnspec.parameters.panel.tempering import Tempering

        rng = seeds.generator(self._seed, "tempering")
        return Tempering(self._mixture, self._factors, self._bounds, rng).draws()
