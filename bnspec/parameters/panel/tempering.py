"""Sequential Monte Carlo (Del Moral, Doucet and Jasra, 2006), for constraints that few of a mixture's draws meet.

A particle holds the random numbers behind one draw of `Mixture.draws`. Breaking a constraint has a price, which rises
until it can be forbidden. An expert thus keeps particles in proportion to the chance that they gave the constraints.
"""

import math
from itertools import count, cycle
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaincinv, ndtr

from bnspec.core.arrays import Bools, Floats, Ints
from bnspec.core.executor import checkpoint
from bnspec.parameters.panel.mixture import SHARE, Mixture

_CELLS, _DRAWS = 80_000, 4_000
"""In all the particles, and the draws that they leave."""
_LEAST_RISE, _HIGHEST_PRICE, _FORBIDDEN = 1.2, 1e5, 1e100
_FEW, _MOST_MOVES, _BURN_IN = 4, 10_000, 10
_ENOUGH = 0.3
"""The share of the particles that must meet all constraints, for the others to be dropped."""
_SCORES, _SPACING = np.linspace(-12, 12, 97, retstep=True)
"""The normal scores at which the betas' quantiles are tabulated."""


class _Particles(NamedTuple):
    """The last axis runs over the particles."""

    chosen: Ints
    """By row: the opinion that it follows, numbered through all rows."""
    effects: Floats
    """By state and effect: standard normals for the table's level, and for each state of each parent."""
    noise: Floats
    """By share and row: standard normals for the row's own error."""


class Tempering:
    def __init__(self, mixture: Mixture, factors: csr_array, bounds: Floats, rng: np.random.Generator) -> None:
        """The constraints are `factors @ cells <= bounds`, with the cells by state and then row."""
        self._mixture, self._factors, self._bounds, self._rng = mixture, factors, bounds[:, None], rng
        self._squares, (rows, _, states) = factors.power(2), mixture.order.shape
        self._order = mixture.order.reshape(-1, states).T.copy()
        a, b, stated = (each.reshape(-1, states - 1).T.copy() for each in (mixture.a, mixture.b, mixture.stated))
        self._shared, self._own = np.sqrt(stated / (a + b)), np.sqrt(1 - 2 * SHARE * stated / (a + b))
        a, b, tails = a[..., None], b[..., None], ndtr(-abs(_SCORES))
        halves = betaincinv(a, b, tails[_SCORES < 0]), 1 - betaincinv(b, a, tails[_SCORES >= 0])
        self._quantiles = np.concatenate(halves, axis=2).clip(1e-300, 1 - 1e-16)
        later = np.arange(states - 1, 0, -1)[:, None]
        self._helmert = (np.eye(states)[:-1] - np.tri(states, k=-1).T[:-1] / later) / np.sqrt(1 + 1 / later)

        parents = np.unravel_index(mixture.rows, mixture.parents)
        levels = [np.unique(each, return_inverse=True)[1] for each in (np.zeros(rows), *parents)]
        self._starts = np.cumsum([0, *(each.max() + 1 for each in levels)])
        self._levels = np.array(levels) + self._starts[:-1, None]
        self._sizes = np.sqrt([SHARE] + [SHARE / len(parents)] * len(parents))
        constraints, cells = factors.nonzero()
        self._mentions = (csr_array((np.ones(len(cells)), (cells % rows, constraints)), (rows, len(bounds))) > 0) * 1.0
        self._groups = cycle(_unrelated(self._mentions))

        self._count = many = int(np.clip(_CELLS // (rows * states), 200, 2000))
        effects, noise = (rng.standard_normal((*n, many)) for n in ((states, self._starts[-1]), (states - 1, rows)))
        self._now = _Particles(self._experts(), effects, noise)
        self._excess = self._excess_of(self._now)

    def draws(self) -> Floats | None:
        """As (draw, row, state). None if the constraints leave the mixture no room."""
        price = 0.0
        while price < _HIGHEST_PRICE and np.mean((excess := self._excess.sum(axis=0)) == 0) < _ENOUGH:
            # The largest rise that leaves most of the particles in effect.
            rises = max(price * (_LEAST_RISE - 1), 1e-3) * 1.3 ** np.arange(40)
            weights = np.exp(-rises[:, None] * (excess - excess.min()))
            effective = weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1)
            step = max(int((effective > 0.7 * self._count).sum()) - 1, 0)
            price += rises[step]
            self._resample(weights[step], self._count)
            self._sweeps(price)
        many, burn_in = self._count, 0
        if self._excess.any(axis=0).mean() > 1 - _ENOUGH:
            # Among hundreds of rows the particles jam, and are all alike. A few are freed, and the rest copy them.
            self._resample(np.ones(many), _FEW)
            for _ in range(_MOST_MOVES):
                checkpoint()
                self._move_rows(_FORBIDDEN)
                if not self._excess.any():
                    break
            burn_in = _BURN_IN
        if self._excess.any(axis=0).all():
            return None
        self._resample(np.where(self._excess.any(axis=0), 0.0, 1.0), many)
        found = []
        for _ in range(burn_in + max(_DRAWS // many, 4)):
            self._sweeps(_FORBIDDEN)
            found.append(self._cells(self._now)[0].T.copy())
        return np.vstack(found[burn_in:])

    def _resample(self, weights: Floats, many: int) -> None:
        kept = np.searchsorted(weights.cumsum() / weights.sum(), (np.arange(many) + 0.5) / many)
        self._now, self._excess = _Particles._make(each.take(kept, -1) for each in self._now), self._excess[:, kept]
        self._count = many

    def _sweeps(self, price: float) -> None:
        """Each proposal leaves the mixture as it is, so only the price decides on it."""
        for _ in range(int(np.clip(_CELLS // self._now.chosen.size, 3, 12))):
            checkpoint()
            self._move_rows(price)
            self._move_rows(price)
            self._explain()
            self._try(self._shifted(), price)
            self._try(self._now._replace(effects=self._near(self._now.effects, self._steps())), price)
            if self._mixture.order.shape[1] > 1:
                self._try(_Particles(self._experts(), self._now.effects, self._now.noise), price)

    def _try(self, new: _Particles, price: float) -> None:
        excess = self._excess_of(new)
        taken = self._accepts(price * (excess - self._excess).sum(axis=0))
        self._now = _Particles._make(
            a if a is b else np.where(taken, a, b) for a, b in zip(new, self._now, strict=True)
        )
        self._excess = np.where(taken, excess, self._excess)

    def _move_rows(self, price: float) -> None:
        """Rows that share no constraint move at once, and each is judged alone."""
        rows, now = next(self._groups), self._now
        noise, mentions = now.noise.copy(), self._mentions[rows]
        noise[:, rows] = self._near(noise[:, rows], self._steps(len(rows)))
        excess = self._excess_of(now._replace(noise=noise))
        taken = self._accepts(price * (mentions @ (excess - self._excess)))
        now.noise[:, rows] = np.where(taken, noise[:, rows], now.noise[:, rows])
        self._excess = np.where(mentions.T @ taken, excess, self._excess)

    def _shifted(self) -> _Particles:
        """All rows up or down together, which rows that hem each other in could not do one by one."""
        steps = self._steps() ** 0.5

        def shifted(normals: Floats) -> Floats:
            root = math.sqrt(normals.shape[1])
            mean = normals.mean(axis=1, keepdims=True) * root
            moved: Floats = normals + (self._near(mean, steps) - mean) / root
            return moved

        effects = np.hstack([shifted(each) for each in np.split(self._now.effects, self._starts[1:-1], axis=1)])
        return self._now._replace(effects=effects, noise=shifted(self._now.noise))

    def _explain(self) -> None:
        """Trades the shared error against the rows' own, with no change to the cells."""
        now = self._now
        effects = self._near(now.effects, self._steps())
        noise = now.noise + self._bias(now.effects - effects, now.chosen) / self._own[:, now.chosen]
        taken = self._accepts((noise**2 - now.noise**2).sum(axis=(0, 1)) / 2)
        self._now = now._replace(effects=np.where(taken, effects, now.effects), noise=np.where(taken, noise, now.noise))

    def _steps(self, *shape: int) -> Floats:
        """Of all sizes, down to what many rows leave between them."""
        return (20.0 + len(self._now.chosen)) ** -self._rng.random((*shape, self._count))

    def _near(self, normals: Floats, steps: Floats) -> Floats:
        """The preconditioned Crank-Nicolson proposal, under which standard normals stay so."""
        return np.sqrt(1 - steps**2) * normals + steps * self._rng.standard_normal(normals.shape)

    def _accepts(self, cost: Floats) -> Bools:
        return cost <= self._rng.standard_exponential(cost.shape)

    def _experts(self) -> Ints:
        mixture, (rows, most, _) = self._mixture, self._mixture.order.shape
        luck, _ = mixture.shared(self._count, self._rng)
        chosen: Ints = (mixture.chosen(np.arange(rows), luck) + most * np.arange(rows)).T.copy()
        return chosen

    def _bias(self, effects: Floats, chosen: Ints) -> Floats:
        bias = np.sum([(size * effects).take(own, 1) for size, own in zip(self._sizes, self._levels, strict=True)], 0)
        bias = np.take_along_axis(bias, self._order.take(chosen, 1), axis=0)
        scores: Floats = self._shared.take(chosen, 1) * np.einsum("ks,srp->krp", self._helmert, bias)
        return scores

    def _cells(self, particles: _Particles) -> Floats:
        """The cells, and the squares of how fast they move with the normal scores. Each is by state and row."""
        chosen, effects, noise = particles
        scores = self._bias(effects, chosen) + self._own.take(chosen, 1) * noise
        places = ((scores - _SCORES[0]) / _SPACING).clip(0, len(_SCORES) - 1.001)
        ordered, left, doubt = np.empty((2, len(effects), *chosen.shape)), np.ones(chosen.shape), np.zeros(chosen.shape)
        for k, quantiles in enumerate(self._quantiles):
            below = places[k].astype(np.int64)
            low, high = (quantiles.take(chosen * len(_SCORES) + below + side) for side in (0, 1))
            share, rate = low + (high - low) * (places[k] - below), (left * (high - low) / _SPACING) ** 2
            ordered[:, k] = left * share, rate + doubt * share**2
            left, doubt = left * (1 - share), rate + doubt * (1 - share) ** 2
        ordered[:, -1] = left, doubt
        cells = np.empty(ordered.shape)
        np.put_along_axis(cells, self._order.take(chosen, 1)[None], ordered, axis=1)
        return cells

    def _excess_of(self, particles: _Particles) -> Floats:
        """In normal scores. In probabilities, the price would favour sure experts, and rows that crowd towards 0."""
        cells, rates = self._cells(particles).reshape(2, -1, self._count)
        excess: Floats = np.maximum(self._factors @ cells - self._bounds, 0) / np.sqrt(self._squares @ rates + 1e-60)
        return excess


def _unrelated(mentions: csr_array) -> list[Ints]:
    """The rows in groups within which no two share a constraint: a greedy colouring."""
    near, colours = (mentions @ mentions.T).tocsr(), np.full(mentions.shape[0], -1)
    for row, others in enumerate(np.split(near.indices, near.indptr[1:-1])):
        used = set(colours[others].tolist())
        colours[row] = next(colour for colour in count() if colour not in used)
    return [np.flatnonzero(colours == colour) for colour in range(colours.max() + 1)]
