"""An additive softmax regression of the target on many variables at once, with a Laplace approximation.

A table's regression (`prior/regression.py`) has a few parents, whose effects share one scale. Here the cases are rows
of data, and each term has a variance of its own, found by MacKay's updates of the evidence.
"""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.blas import one_blas_thread
from bnspec.core.executor import checkpoint
from bnspec.core.variable import Variable, number
from bnspec.data.coded import Data
from bnspec.data.counts import family_counts
from bnspec.parameters.dirichlet import softmax
from bnspec.parameters.prior.design import basis
from bnspec.parameters.target.stacking import left_out, ridge, stacked

Term = tuple[int, ...]
"""The variables that an effect is a function of: none, one or two."""

_INTERCEPT, _EFFECT, _WALK, _PAIR, _WEAK_PAIR = range(5)
_VARIANCES = np.array([25.0, 0.15, 0.02, 0.02, 0.003])
"""Of a coefficient of each kind, before the cases."""
_POOLING = np.array([2.0, 2.0, 2.0, 2.0, 10.0])
"""The coefficients that a kind's variance is worth in each of its terms."""
_DISCRIMINANT_SCALES = np.array([0.0, 1.0, 0.5, 0.0, 0.0])
_WAVES, _PAIR_WAVES, _TESTED_WAVES, _WEAK_WAVES = 12, 4, 2, 1
"""Of an ordered variable: alone, in a pair that interacts, in the test for that, and in any other pair."""
_MOST_COEFFICIENTS, _AMPLE_COEFFICIENTS = 1200, 400
"""The second is as many as are worth their time in finer waves."""
_HEREDITY = 0.7
_ROUNDS, _MOST_STEPS, _CONVERGED = 8, 40, 0.05
_BATCH_CELLS = 1 << 21


def contrasts(data: Data, v: int, waves: int) -> Floats:
    """Columns that are functions of a variable, each with a mean of 0. They have a row a state, and zeros for a gap.

    An ordered variable's are a line, which has a variance of 1, and the first waves of a random walk.
    """
    variable, shares = data.variables[v], _shares(data, v)
    ordered = variable.ordered and variable.size > 2
    columns = basis(variable.size, ordered)[:, : waves if ordered else None].copy()
    columns -= shares @ columns
    if ordered:
        columns *= np.r_[1 / math.sqrt(shares @ columns[:, 0] ** 2), [2.0] * (columns.shape[1] - 1)]
    else:
        columns *= math.sqrt(2)
    return np.vstack([columns, np.zeros(columns.shape[1])])


def _shares(data: Data, v: int) -> Floats:
    counts = np.bincount(data.codes[v], data.weights, data.sizes[v] + 1)[:-1] + 1 / data.sizes[v]
    shares: Floats = counts / counts.sum()
    return shares


def _values(variable: Variable) -> Floats | None:
    """The number that each state stands for, where that is known. An open bin with no mean is as wide as the next."""
    if variable.size < 3:
        return None
    if variable.values:
        return np.array(variable.values)
    if cuts := variable.cuts:
        edges = np.array([2 * cuts[0] - cuts[1], *cuts, 2 * cuts[-1] - cuts[-2]])
        middles, means = edges[:-1] / 2 + edges[1:] / 2, variable.means or [None] * variable.size
        return np.array([own if mean is None else mean for mean, own in zip(means, middles, strict=True)])
    numbers = np.array([math.nan if (value := number(state)) is None else float(value) for state in variable.states])
    return numbers if np.isfinite(numbers).all() else None


def strongest(data: Data, target: int, candidates: Sequence[int]) -> list[int]:
    """All of them or, where one regression cannot hold so many, those that tell most of the target on their own."""
    states = int(data.sizes[target])
    widths = {v: (states - 1) * (2 if data.variables[v].ordered else int(data.sizes[v])) for v in candidates}
    if sum(widths.values()) <= _MOST_COEFFICIENTS:
        return list(candidates)

    def dependence(v: int) -> float:
        """Pearson's statistic, as a deviate."""
        counts = family_counts(data, target, [v]) + 1e-9
        expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
        freedom = max((len(counts) - 1) * (states - 1), 1)
        return (float(((counts - expected) ** 2 / expected).sum()) - freedom) / math.sqrt(freedom)

    best = sorted((v for v in candidates if widths[v] <= _MOST_COEFFICIENTS), key=dependence, reverse=True)
    used = itertools.accumulate(widths[v] for v in best)
    return sorted(v for v, total in zip(best, used, strict=True) if total <= _MOST_COEFFICIENTS)


def _prior_odds(factors: Floats) -> float:
    """The log odds that a pair interacts, by EM from every pair's log Bayes factor and a prior of about one pair."""
    odds = -math.log(len(factors))
    for _ in range(_MOST_STEPS):
        expected = (1 + np.tanh((factors + odds) / 2)).sum() / 2
        odds = math.log((expected + 1) / (len(factors) - expected + 1))
    return odds


def batches(rows: int, width: int) -> Iterator[slice]:
    step = max(1, _BATCH_CELLS // max(width, 1))
    for first in range(0, rows, step):
        checkpoint()
        yield slice(first, first + step)


class Additive:
    """The posterior of the regression on `terms`. A gap in a predictor has the mean effect."""

    def __init__(
        self,
        data: Data,
        target: int,
        terms: Sequence[Term],
        start: "Additive | None" = None,
        weak: Mapping[Term, float] | None = None,
    ) -> None:
        """`start` is a fit of the first of these terms. `weak` has further pairs, each with its prior scale."""
        self._data, self._target = data, target
        self._rows: Ints = np.flatnonzero(data.codes[target] < data.sizes[target])
        self._states = basis(int(data.sizes[target]), False) * math.sqrt(2)
        self._weak = weak or {}
        self.terms = [(), *terms, *self._weak]
        width = self._states.shape[1] * len(self.terms)
        room = max(_AMPLE_COEFFICIENTS // width, min(_MOST_COEFFICIENTS // width, _WAVES // 2), 1)
        self._waves: int = start._waves if start else min(room, _WAVES)
        pairs: dict[Term, float] = {term: 0.0 for term in terms if len(term) == 2}
        finest = (w for w in range(_PAIR_WAVES, 0, -1) if self._affordable(pairs, w, _AMPLE_COEFFICIENTS) == pairs)
        self._pair_waves = max(next(finest, 0), _TESTED_WAVES)
        parts = [self._columns(term) for term in self.terms]
        self._bases = [columns for columns, _ in parts]
        self._kinds = np.concatenate([kinds for _, kinds in parts])
        self._owners = np.repeat(np.arange(len(parts)), [len(kinds) for _, kinds in parts])
        self._variances: Floats = _VARIANCES[self._kinds]
        self.mean: Floats = np.zeros((self._states.shape[1], len(self._kinds)))
        """By contrast of the target's states, and column."""
        self._covariance: Floats
        if start:
            self.mean[:, : len(start._kinds)], self._variances[: len(start._kinds)] = start.mean, start._variances
        self._fit()

    def effects(self, coefficients: Floats) -> dict[Term, Floats]:
        """Each term's logits, with axes for the draws in `coefficients`, its variables, and the target."""
        found = {}
        for t, (term, columns) in enumerate(zip(self.terms, self._bases, strict=True)):
            logits = columns @ (self._states @ coefficients[..., self._owners == t]).swapaxes(1, 2)
            cube = logits.reshape(len(logits), *(self._data.sizes[v] + 1 for v in term), -1)
            found[term] = cube[(slice(None), *[slice(-1)] * len(term))]
        return found

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((count, self.mean.size)) @ np.linalg.cholesky(self._covariance).T
        drawn: Floats = self.mean + noise.reshape(count, *self.mean.shape)
        return drawn

    def believe(self, v: int, rising: bool) -> None:
        """Conditions on the sign of a variable's effect from its first state to its last, by matching moments."""
        t, states = self.terms.index((v,)), len(self._states)
        rise = np.zeros(len(self._kinds))
        rise[self._owners == t] = (self._bases[t][-2] - self._bases[t][0]) * (1 if rising else -1)
        sign = np.outer(np.arange(states) @ self._states, rise).ravel()
        along = self._covariance @ sign
        deviation = math.sqrt(sign @ along)
        z = max(float(sign @ self.mean.ravel()) / deviation, -30.0)
        hazard = math.exp(-z * z / 2) * math.sqrt(2 / math.pi) / math.erfc(-z / math.sqrt(2))
        self.mean = self.mean + (hazard * along / deviation).reshape(self.mean.shape)
        self._covariance = self._covariance - hazard * (hazard + z) * np.outer(along, along) / deviation**2

    def leave_out(self, v: int) -> None:
        """Conditions on a variable's having no effect."""
        own = self._coefficients(v)
        across = self._covariance[own]
        slopes = np.linalg.solve(across[:, own], across)
        self.mean = self.mean - (self.mean.ravel()[own] @ slopes).reshape(self.mean.shape)
        self._covariance = self._covariance - across.T @ slopes

    def support(self, v: int) -> float:
        """The log Bayes factor for a variable's effect, by the Savage-Dickey ratio."""
        own = self._coefficients(v)
        mean, covariance = self.mean.ravel()[own], self._covariance[np.ix_(own, own)]
        prior = np.log(self._variances[own % len(self._variances)]).sum()
        return float(np.linalg.slogdet(covariance)[1] + mean @ np.linalg.solve(covariance, mean) - prior) / 2

    def _coefficients(self, v: int) -> Ints:
        """The places of a variable's own effect in the covariance."""
        columns = np.flatnonzero(self._owners == self.terms.index((v,)))
        return np.add.outer(np.arange(len(self.mean)) * len(self._owners), columns).ravel()

    @one_blas_thread()
    def interactions(self) -> Mapping[Term, float]:
        """The log posterior odds of each pair that seems to interact, by a score test on the residuals."""
        mains = [term[0] for term in self.terms if len(term) == 1]
        if len(mains) < 2:
            return {}
        sides = [contrasts(self._data, v, _TESTED_WAVES) for v in mains]
        owners = np.repeat(np.eye(len(mains)), [side.shape[1] for side in sides], axis=0)
        slopes, bends = np.zeros((2, len(self.mean), len(owners), len(owners)))
        for rows, features in self._batches():
            x = np.hstack([side[self._data.codes[v, rows]] for v, side in zip(mains, sides, strict=True)])
            _, residuals, curvatures = self._derivatives(rows, features, self.mean)
            for k in range(len(self.mean)):
                slopes[k] += x.T @ (x * residuals[:, [k]])
                bends[k] += (x * x).T @ (x * x * curvatures[:, k, [k]])
        variances = _VARIANCES[_PAIR] * np.array([0.25, 1, 4, 16])[:, None, None, None]
        each = (slopes**2 / (bends + 1 / variances) - np.log1p(bends * variances)).sum(axis=1) / 2
        factors = np.logaddexp.reduce(owners.T @ each @ owners) - math.log(len(variances))
        odds = factors + _prior_odds(factors[np.triu_indices(len(mains), 1)])
        likely = np.argwhere(np.triu(odds > 0, 1)).tolist()
        found: dict[Term, float] = {(mains[a], mains[b]): float(odds[a, b]) for a, b in likely}
        return self._affordable(found, _TESTED_WAVES, _MOST_COEFFICIENTS // 2)

    def weak_pairs(self, pairs: Collection[Term]) -> Mapping[Term, float]:
        """Each one's prior scale, by the principle of heredity: variables with large effects interact the most."""
        sizes = {
            term[0]: math.sqrt(_shares(self._data, term[0]) @ (effect[0] ** 2).sum(axis=1))
            for term, effect in self.effects(self.mean[None]).items()
            if len(term) == 1
        }
        usual = sum(sizes.values()) / max(len(sizes), 1) + 1e-9
        shares = {v: 1 - _HEREDITY + _HEREDITY * size / usual for v, size in sizes.items()}
        scales: dict[Term, float] = {(a, b): math.sqrt(shares[a] * shares[b]) for a, b in pairs}
        return self._affordable(scales, _WEAK_WAVES, _AMPLE_COEFFICIENTS // 2)

    def _affordable(self, pairs: Mapping[Term, float], waves: int, room: int) -> dict[Term, float]:
        """Those with the greatest values, while there is room for their coefficients."""
        widths = {v: contrasts(self._data, v, waves).shape[1] for v in set(itertools.chain(*pairs))}
        found: dict[Term, float] = {}
        for a, b in sorted(pairs, key=lambda pair: -pairs[pair]):
            if (width := widths[a] * widths[b] * self._states.shape[1]) <= room:
                found[a, b], room = pairs[a, b], room - width
        return found

    @one_blas_thread()
    def stack(self) -> None:
        """Adds as much of a linear discriminant as helps to predict cases that are left out (Wolpert's stacking).

        A discriminant learns from every case, and a regression mostly from those near a border between classes.
        """
        x, scales = self._whole, _DISCRIMINANT_SCALES[self._kinds]
        weights = self._data.weights[self._rows].astype(np.float64) * self._data.scale
        classes = self._states[self._data.codes[self._target, self._rows]]
        discriminant, scores = ridge(x[:, scales > 0] * scales[scales > 0], classes, weights)
        identity = np.eye(len(self.mean))
        own = left_out(x, self.mean, self._covariance, *self._derivatives(self._rows, x, self.mean)[1:], weights)
        mix = stacked(own, scores, lambda logits: self._derivatives(self._rows, logits, identity)[1:])
        self.mean = mix[0] * self.mean
        self.mean[:, scales > 0] += mix[1] * discriminant * scales[scales > 0]
        self.mean[:, 0] += mix[2:]

    def response(self) -> Floats:
        """How the target's distribution over the cases moves with its logits."""
        bends = sum(self._derivatives(rows, x, self.mean)[2].sum(axis=0) for rows, x in self._batches())
        inverse = np.linalg.pinv(self._states)
        found: Floats = inverse.T @ bends @ inverse / (self._data.weights[self._rows].sum() * self._data.scale)
        return found

    def _columns(self, term: Term) -> tuple[Floats, Ints]:
        """A term's columns, with a row for each combination of states and gaps, and their kinds."""
        if not term:
            return np.ones((1, 1)), np.array([_INTERCEPT])
        if len(term) == 2:
            waves, kind = (_WEAK_WAVES, _WEAK_PAIR) if term in self._weak else (self._pair_waves, _PAIR)
            a, b = (contrasts(self._data, v, waves) for v in term)
            return np.kron(a, b).astype(np.float64) * self._weak.get(term, 1), np.full(a.shape[1] * b.shape[1], kind)
        variable, columns = self._data.variables[term[0]], contrasts(self._data, term[0], self._waves)
        kinds = np.full(columns.shape[1], _EFFECT)
        if variable.ordered:
            kinds[1:] = _WALK
        if variable.ordered and (values := _values(variable)) is not None and np.ptp(values):
            # An effect may be a line in the values or in their ranks, which differ where a column is skewed.
            shares = _shares(self._data, term[0])
            values = (values - shares @ values) / np.ptp(values)
            line = np.r_[values / math.sqrt(shares @ values**2), 0]
            columns = np.column_stack([line / math.sqrt(2), columns[:, 0] / math.sqrt(2), columns[:, 1:]])
            kinds = np.r_[_EFFECT, kinds]
        return columns, kinds

    def _features(self, rows: Ints) -> Floats:
        parts = []
        for term, columns in zip(self.terms, self._bases, strict=True):
            cells = np.zeros(len(rows), np.int64)
            for v in term:
                cells = cells * (self._data.sizes[v] + 1) + self._data.codes[v, rows]
            parts.append(columns[cells])
        return np.hstack(parts)

    @cached_property
    def _whole(self) -> Floats:
        return self._features(self._rows)

    def _batches(self) -> Iterator[tuple[Ints, Floats]]:
        for part in batches(len(self._rows), len(self._kinds)):
            yield (
                self._rows[part],
                self._whole if part.stop - part.start >= len(self._rows) else self._features(self._rows[part]),
            )

    def _derivatives(self, rows: Ints, features: Floats, point: Floats) -> tuple[float, Floats, Floats]:
        """The log likelihood, and each row's slopes and curvatures along the contrasts."""
        weights, seen = self._data.weights[rows] * self._data.scale, self._data.codes[self._target, rows]
        chances = softmax(features @ (self._states @ point).T)
        means = chances @ self._states
        squares = np.tensordot(chances, self._states[:, :, None] * self._states[:, None], 1)
        value = weights @ np.log(np.maximum(chances[np.arange(len(rows)), seen], 1e-300))
        curvatures = (squares - means[:, :, None] * means[:, None]) * weights[:, None, None]
        return float(value), (self._states[seen] - means) * weights[:, None], curvatures

    def _expansion(self, point: Floats) -> tuple[float, Floats, Floats]:
        """The log likelihood, its gradient, and minus its Hessian."""
        value, gradient, hessian = 0.0, np.zeros(point.shape), np.zeros(point.shape * 2)
        for rows, features in self._batches():
            own, residuals, curvatures = self._derivatives(rows, features, point)
            value, gradient = value + own, gradient + residuals.T @ features
            for j, k in itertools.combinations_with_replacement(range(len(point)), 2):
                if j == k:  # numpy halves the work of a matrix times its own transpose
                    scaled = features * np.sqrt(np.maximum(curvatures[:, j, [k]], 0))
                    hessian[j, :, k] += scaled.T @ scaled
                    continue
                hessian[j, :, k] += features.T @ (features * curvatures[:, j, [k]])
                hessian[k, :, j] = hessian[j, :, k]
        return value, gradient.ravel(), hessian.reshape(point.size, -1)

    @one_blas_thread()
    def _fit(self) -> None:
        """Newton's steps. Between the first of them, the variances are updated on the same quadratic expansion."""
        value, gradient, hessian = self._expansion(self.mean)
        for turn in range(_MOST_STEPS):
            for update in (True, False) if 0 < turn <= _ROUNDS else (False,):
                precisions = np.tile(1 / self._variances, len(self.mean))
                self._covariance = np.asarray(np.linalg.inv(hessian + np.diag(precisions)), np.float64)
                slope = gradient - precisions * self.mean.ravel()
                step = (self._covariance @ slope).reshape(self.mean.shape)
                if update:
                    self._update_variances(self.mean + step)
            if turn > _ROUNDS and slope @ step.ravel() < _CONVERGED:
                break
            before = value - (self.mean**2 / self._variances).sum() / 2
            for _ in range(_MOST_STEPS):
                value, gradient, hessian = self._expansion(self.mean + step)
                if value - ((self.mean + step) ** 2 / self._variances).sum() / 2 > before - _CONVERGED:
                    break
                step /= 2
            self.mean = self.mean + step

    def _update_variances(self, mode: Floats) -> None:
        """A variance is its coefficients' sum of squares over how many of them the cases determine."""
        squares = (mode**2).sum(axis=0)
        determined = (1 - self._covariance.diagonal().reshape(mode.shape) / self._variances).sum(axis=0)
        kinds, count = self._kinds, len(_VARIANCES)
        pooled = (np.bincount(kinds, squares, count) + _VARIANCES) / (np.bincount(kinds, determined, count) + 1)
        groups = self._owners * count + kinds
        own_squares, own_determined = (np.bincount(groups, each)[groups] for each in (squares, determined))
        self._variances = (own_squares + (_POOLING * pooled)[kinds]) / (own_determined + _POOLING[kinds])
        self._variances[0] = _VARIANCES[_INTERCEPT]
