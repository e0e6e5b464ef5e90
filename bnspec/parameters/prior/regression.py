"""One table's prior, as a hierarchical Dirichlet-multinomial regression on its parents.

Each row is Dirichlet round a softmax of its parents' effects. How large the effects are, whether pairs of parents
interact, and how closely the rows follow are not known: the posterior averages over a grid of these, by the evidence.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.executor import checkpoint
from bnspec.core.graph import Graph
from bnspec.core.variable import Variable
from bnspec.parameters.dirichlet import softmax
from bnspec.parameters.prior.design import Design, design
from bnspec.parameters.prior.laplace import NEGLIGIBLE, NO_DISPERSION, Gaussians, Grid, explore, mixture_moments

# The grid, whose points are equally likely before the cases.
_SCALES = 0.2, 0.6, 1.8
"""The deviation of an effect on one state's logit. For two states of each, a typical odds ratio is 1.5, 3 or 37."""
_STRENGTHS = 0.08, 0.4, 2.0, 12.0, 100.0, NO_DISPERSION
"""The cases that the regression is worth in a row: from nearly logical rows to ones that follow it exactly."""
_PAIR_SCALE = 0.5
"""Of an interaction, as a share of a main effect's."""
_TREND_SHARE = 0.6
"""Of an effect's variance, the share that moves an ordered child up or down as a whole."""
_INTERCEPT_SCALE = 1.5
_BATCH_CELLS = 1 << 18


class Regression:
    """What does not depend on the counts."""

    def __init__(self, variables: Sequence[Variable], graph: Graph, child: int, rising: Mapping[int, bool]) -> None:
        """`rising` has the direction of each influence on the child, by its cause."""
        parents, own = graph[child], variables[child]
        self.states, self.has_trend = own.size, own.ordered or own.size == 2
        self.design: Design = design(own.size, tuple((variables[p].size, variables[p].ordered) for p in parents))
        self.confounded = [k for k, p in enumerate(parents) if graph[p]] if len(parents) > 2 else []
        """With two parents a table has too few rows for shrinkage to pass one's effect to the other."""
        rises = ((self.design.rise(k), rising[p]) for k, p in enumerate(parents) if p in rising and self.has_trend)
        signs = [rise if up else -rise for rise, up in rises if rise is not None]
        self.signs = np.array(signs).reshape(-1, self.design.width)

    def fit(self, counts: Floats) -> "FittedRegression":
        return FittedRegression(self, counts)


class FittedRegression:
    def __init__(self, regression: Regression, counts: Floats) -> None:
        self._design, self._counts = regression.design, counts
        seen, states = np.flatnonzero(counts.any(axis=1)), regression.states
        features, counts = self._design.rows(seen), counts[seen]
        self._propensities = self._design.propensities(regression.confounded, features, counts)
        extra, main, features = self._propensities.shape[1], self._design.main, self._with_propensities(features)
        signs = np.insert(regression.signs, [main] * extra, 0, axis=1) if extra else regression.signs
        # One row cannot stray from the others. Nor can cases that all have one state tell logical rows from a rare
        # outcome, and taking them for logical would rule out what merely has not happened yet.
        totals = counts.sum(axis=0).tolist()
        disperses = len(self._counts) > 1 and sum(total > 0 for total in totals) > 1
        self._grid = _grid(states, regression.has_trend, main + extra, features.shape[1], disperses)
        points, width = len(self._grid.sizes), features.shape[1]
        self._found = Gaussians(
            mean=np.zeros((points, states, width)),
            own=np.empty((points, states * (states > 2), width, width)),
            shared=np.empty((points, states * regression.has_trend, width, width)),
            modes=np.empty((points, states + 1, width)),
            evidence=np.full(points, np.nan),
        )
        # A rare state needs a far intercept, which a fixed normal prior would pass on to the parents' effects.
        logs = [math.log(total + 0.5) for total in totals]
        centre = sum(logs) / states
        intercept = _INTERCEPT_SCALE**2 + 0.5 * sum((log - centre) ** 2 for log in logs) / (states - 1)
        while not explore(features, counts, self._grid, intercept, signs, self._found):
            checkpoint()
        evidence = self._found.evidence
        weights = np.fmax(np.exp(evidence - np.fmax.reduce(evidence)) - math.exp(-NEGLIGIBLE), 0)
        self._weights = weights / weights.sum()

    @property
    def cells(self) -> int:
        return sum(array.size for array in self._found)

    def moments(self) -> Floats:
        """The three means of `mixture_moments`, as (mean, row, state)."""
        batches = self._batches(np.arange(len(self._counts)))
        parts = [mixture_moments(x, self._counts[rows], self._grid, self._found, self._weights) for rows, x in batches]
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)

    def draws(self, rows: Ints, count: int, rng: np.random.Generator) -> Floats:
        """The Dirichlets of some rows under each of `count` draws of the regression, as (draw, row, state)."""
        found, chosen = self._found, rng.choice(len(self._weights), count, p=self._weights)
        coefficients = found.mean[chosen]
        for point in np.unique(chosen).tolist():
            size = self._grid.sizes[point]
            own, shared = (roots[point, :, :size, :size] for roots in (found.own, found.shared))
            shape = size, np.count_nonzero(chosen == point)
            noise = own @ rng.standard_normal((len(own), *shape)) if len(own) else 0
            noise = noise + (shared @ rng.standard_normal(shape) if len(shared) else 0)
            coefficients[chosen == point, :, :size] += np.transpose(noise, (2, 0, 1))
        logits = np.empty((count, len(rows), self._counts.shape[1]))
        for part, features in self._batches(rows):
            logits[:, part] = np.tensordot(coefficients, features, (2, 1)).transpose(0, 2, 1)
        alpha: Floats = self._grid.strengths[chosen, None, None] * softmax(logits) + self._counts[rows]
        return alpha

    def _with_propensities(self, features: Floats) -> Floats:
        if not self._propensities.size:
            return features
        main = self._design.main
        return np.hstack([features[:, :main], features @ self._propensities, features[:, main:]])

    def _batches(self, rows: Ints) -> Iterator[tuple[slice, Floats]]:
        step = max(1, _BATCH_CELLS // self._design.width // self._counts.shape[1])
        for first in range(0, len(rows), step):
            checkpoint()
            yield slice(first, first + step), self._with_propensities(self._design.rows(rows[first : first + step]))


@lru_cache(1024)
def _grid(states: int, has_trend: bool, main: int, width: int, disperses: bool) -> Grid:
    """Points are (scale, strength, whether pairs interact), by their places. The middle one comes first."""
    points = list(itertools.product(range(len(_SCALES)), range(len(_STRENGTHS)), range(1 + (width > main))))
    points.sort(key=lambda point: point != (1, len(_STRENGTHS) // 2, 0))
    if not disperses:
        points = [
            (a, len(_STRENGTHS) - 1, c) for a, b, c in points if b == len(_STRENGTHS) // 2 and (main > 1 or a == 1)
        ]
    place = {point: p for p, point in enumerate(points)}
    around = [[(a - 1, b, c), (a + 1, b, c), (a, b - 1, c), (a, b + 1, c), (a, b, 1 - c)] for a, b, c in points]
    scales, strengths, pairs = np.transpose(points)
    variances = np.outer(np.take(_SCALES, scales), np.repeat([1, _PAIR_SCALE], [main, width - main])) ** 2
    shares = (1 - _TREND_SHARE, _TREND_SHARE * (states - 1)) if has_trend and states > 2 else (1, 1)
    line = np.arange(states) - (states - 1) / 2
    return Grid(
        line=line / np.linalg.norm(line) * has_trend,
        precisions=1 / (variances[:, None] * np.array(shares)[:, None]),
        sizes=np.where(pairs, width, main),
        strengths=np.take(_STRENGTHS, strengths),
        neighbours=np.array([[place.get(near, p) for near in nears] for p, nears in enumerate(around)]),
    )
