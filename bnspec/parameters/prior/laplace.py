"""The kernels of a Dirichlet-multinomial regression: Laplace approximations, and the moments that they predict.

A row with features x is Dirichlet with strength s round softmax(x . b_k) over the states k. The coefficients are
b_k = y_k * trend + own_k, where y places ordered states on a line. Two states need only the trend, and unordered ones
have none. The likelihood's curvature is taken as diagonal in the states, which is exact for two, and makes the cost
linear in their number.
"""

import math
from typing import NamedTuple

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.jit import allowance, inlined, kernel, routine

NO_DISPERSION = 1e9
"""From this strength on, a row is its mean."""
NEGLIGIBLE = 4.0
"""A point of the grid whose log evidence is this far behind the best has no weight, and is not searched beyond."""
_MOST_STEPS = 60
_CONVERGED = 0.02  # nats that the last Newton step gains
_LONGEST_STEP = 4.0  # in logits
_CALL_WORK = 100_000_000
# Gauss-Hermite quadrature of a standard normal, at 0 and at plus and minus each node.
_NEAR, _FAR = 1.3556261799742659, 2.8569700138728056
_AT_ZERO, _AT_NEAR, _AT_FAR = 8 / 15, 0.22207592200561266, 0.011257411327720688


class Grid(NamedTuple):
    """The priors to average over, by point."""

    line: Floats
    """Each state's y, the same at every point."""
    precisions: Floats
    """Of each column's own coefficients, and of its trend."""
    sizes: Ints
    """How many of the first columns are in use."""
    strengths: Floats
    neighbours: Ints


class Gaussians(NamedTuple):
    """By point. State k has the coefficients `mean[k] + own[k] @ e_k + shared[k] @ e`, for standard normal e."""

    mean: Floats
    own: Floats
    """Upper triangular. Empty for two states."""
    shared: Floats
    """Empty without a trend."""
    modes: Floats
    """Each state's coefficients, and then the trend."""
    evidence: Floats
    """As a log, and NaN until the point has been fitted."""


class _Newton(NamedTuple):
    """The state of one fit. Vectors have a row for each state, and a last one for the trend."""

    features: Floats
    counts: Floats
    line: Floats
    precisions: Floats
    point: Floats
    gradient: Floats
    step: Floats
    rows: Floats
    """By row and state: the softmax, and the likelihood's curvature in the logit."""
    matrices: Floats
    """The inverse Hessian of each state; then the trend's covariance, a root of that, and room for a Hessian."""
    scratch: Floats
    moments: Floats


@inlined
def _square(x: float) -> float:
    return x * x


@inlined
def _dot(a: Floats, b: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += a[i] * b[i]
    return total


@inlined
def _add(target: Floats, factor: float, source: Floats, size: int) -> None:
    for i in range(size):
        target[i] += factor * source[i]


@routine
def _invert(matrix: Floats, size: int, root: Floats, inverse: Floats) -> float:
    """From the lower triangle of `matrix`: its inverse, an upper triangular root of that, and its log determinant."""
    log_determinant = 0.0
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i, j] - _dot(matrix[i], matrix[j], j)
            matrix[i, j] = math.sqrt(max(rest, 1e-12 * matrix[i, i], 1e-300)) if i == j else rest / matrix[j, j]
        log_determinant += 2 * math.log(matrix[i, i])
    for i in range(size):
        for j in range(size):
            root[i, j] = 0.0
        for j in range(i, size):
            root[i, j] = ((i == j) - _dot(matrix[j, i:], root[i, i:], j - i)) / matrix[j, j]
    for i in range(size):
        for j in range(i + 1):
            inverse[i, j] = inverse[j, i] = _dot(root[i, i:], root[j, i:], size - i)
    return log_determinant


@routine
def _polygammas(x: float) -> tuple[float, float, float]:
    """The log of the gamma function and its first two derivatives, by recurrence and Stirling's series."""
    product, first, second = 1.0, 0.0, 0.0
    while x < 6:
        product, first, second, x = product * x, first - 1 / x, second + 1 / (x * x), x + 1
    r, logged = 1 / x, math.log(x)
    value = (x - 0.5) * logged - x + r * (1 / 12 - r * r * (1 / 360 - r * r / 1260))
    first += logged - r * (0.5 + r * (1 / 12 - r * r * (1 / 120 - r * r / 252)))
    second += r * (1 + r * (0.5 + r * (1 / 6 - r * r * (1 / 30 - r * r / 42))))
    return value - (math.log(product) if product != 1 else 0.0), first, second


@routine
def _softmax(x: Floats, coefficients: Floats, size: int, means: Floats) -> None:
    top, total = -math.inf, 0.0
    for k in range(len(means)):
        means[k] = _dot(x, coefficients[k], size)
        top = max(top, means[k])
    for k in range(len(means)):
        means[k] = 1.0 if means[k] == top else math.exp(max(means[k] - top, -200.0))
        total += means[k]
    for k in range(len(means)):
        means[k] /= total


@routine
def _row(counts: Floats, means: Floats, strength: float, slopes: Floats, curvatures: Floats) -> float:
    """A row's log likelihood, less what does not depend on `means`, with its derivatives by each logit."""
    value = cases = total = spread = 0.0
    states = len(counts)
    for k in range(states):
        # The mean and the variance of the cases that bear on `means`: the tables of a Chinese restaurant process.
        slopes[k], curvatures[k], alpha = counts[k], 0.0, strength * means[k]
        if counts[k] > 0 and (counts[k] == 1 or strength >= NO_DISPERSION):
            value += counts[k] * math.log(alpha)
        elif counts[k] > 0:
            after, before = _polygammas(alpha + counts[k]), _polygammas(alpha)
            value += after[0] - before[0]
            slopes[k] = alpha * (after[1] - before[1])
            curvatures[k] = slopes[k] + alpha * alpha * (after[2] - before[2])
        cases, total, spread = cases + counts[k], total + slopes[k], spread + curvatures[k]
    # The likelihood is not concave everywhere, so the curvature is kept above half of Williams's quasi-likelihood's.
    least = 0.5 * min(total, cases * (1 + strength) / (cases + strength))
    for k in range(states):
        p, lost = means[k], curvatures[k]
        slopes[k] -= p * total
        observed = total * p * (1 - p) - lost * _square(1 - p) - (spread - lost) * p * p
        curvatures[k] = max(observed, least * p * (1 - p)) * states / (states - 1)
    return value


@routine
def _differentiate(fit: _Newton, size: int, strength: float, has_own: bool) -> float:
    """The log posterior at `fit.point`, less a constant. It sets the gradient, and each row's mean and curvature."""
    features, counts, line, precisions, point, gradient, _, rows, _, _, moments = fit
    states, value = len(line), 0.0
    gradient[:] = 0.0
    for r in range(len(counts)):
        _softmax(features[r], point, size, rows[0, r])
        value += _row(counts[r], rows[0, r], strength, moments[0], rows[1, r])
        for k in range(states):
            _add(gradient[k], moments[0, k], features[r], size)
    for j in range(size):
        for k in range(states):
            gradient[states, j] += line[k] * gradient[k, j]
            own = point[k, j] - line[k] * point[states, j] if has_own else 0.0
            gradient[k, j] -= precisions[0, j] * own
            value -= 0.5 * precisions[0, j] * _square(own)
        gradient[states, j] -= precisions[1, j] * point[states, j]
        value -= 0.5 * precisions[1, j] * _square(point[states, j])
    return value


@routine
def _factorise(fit: _Newton, size: int, own: Floats, has_trend: bool) -> float:
    """Inverts the Hessian by blocks, with the roots of the states' in `own`. Returns its log determinant."""
    features, _, line, precisions, _, _, _, rows, matrices, _, _ = fit
    states, log_determinant = len(line), 0.0
    hessian = matrices[states + 2]
    for k in range(max(len(own), 1)):
        for i in range(size):
            for j in range(i + 1):
                hessian[i, j] = 0.0
        for r in range(len(features)):
            for i in range(size):
                _add(hessian[i], rows[1, r, k] * features[r, i], features[r], i + 1)
        if len(own):
            for j in range(size):
                hessian[j, j] += precisions[0, j]
            # The states have one degree of freedom fewer than their number.
            log_determinant += _invert(hessian, size, own[k], matrices[k]) * (states - 1) / states
    if has_trend:
        for i in range(size):
            for j in range(i + 1 if len(own) else 0):  # the Schur complement
                hessian[i, j] = precisions[0, i] * (i == j)
                for k in range(states):
                    hessian[i, j] -= _square(line[k]) * precisions[0, i] * precisions[0, j] * matrices[k, i, j]
            hessian[i, i] += precisions[1, i]
        log_determinant += _invert(hessian, size, matrices[states + 1], matrices[states])
    return log_determinant


@routine
def _advance(fit: _Newton, size: int, has_own: bool, has_trend: bool) -> float:
    """Takes Newton's step from the gradient, and returns what it should gain."""
    features, _, line, precisions, point, gradient, step, rows, matrices, scratch, _ = fit
    states, gain = len(line), 0.0
    step[:] = 0.0
    # The states' own coefficients as if the trend stood still, then the trend with them eliminated, then their answer.
    for k in range(states if has_own else 0):
        for j in range(size):
            step[k, j] = _dot(matrices[k, j], gradient[k], size)
            gain += step[k, j] * gradient[k, j]
            gradient[states, j] -= line[k] * (gradient[k, j] - precisions[0, j] * step[k, j])
    for j in range(size if has_trend else 0):
        step[states, j] = _dot(matrices[states, j], gradient[states], size)
        scratch[0, j] = precisions[0, j] * step[states, j]
        gain += step[states, j] * gradient[states, j]
    # Only differences between states matter, and the step's length is from their true curvature along it.
    bend = longest = 0.0
    for j in range(size):
        centre = 0.0
        for k in range(states):
            if has_trend:
                step[k, j] += line[k] * (_dot(matrices[k, j], scratch[0], size) if has_own else step[states, j])
            centre += step[k, j] / states
        for k in range(states):
            step[k, j] -= centre
            bend += precisions[0, j] * _square(step[k, j] - line[k] * step[states, j])
        bend += precisions[1, j] * _square(step[states, j])
    for r in range(len(features)):
        first = second = curvature = impurity = 0.0
        for k in range(states):
            change, p = _dot(features[r], step[k], size), rows[0, r, k]
            first, second, longest = first + p * change, second + p * _square(change), max(longest, abs(change))
            curvature, impurity = curvature + rows[1, r, k], impurity + p * (1 - p)
        bend += curvature * (states - 1) / states / max(impurity, 1e-300) * max(second - _square(first), 0.0)
    length = min(gain / max(bend, 1e-300), _LONGEST_STEP / max(longest, 1e-300))
    for k in range(states + 1):
        for j in range(size):
            step[k, j] *= length
            point[k, j] += step[k, j]
    return length * gain / 2


@routine
def _find_mode(fit: _Newton, size: int, strength: float, own: Floats, has_trend: bool) -> float:
    """Moves `fit.point` to the mode, and returns the log evidence."""
    states, best, evidence = len(fit.line), -math.inf, -math.inf
    for _ in range(_MOST_STEPS):
        value = _differentiate(fit, size, strength, len(own) > 0)
        if value < best:
            for k in range(states + 1):
                for j in range(size):
                    fit.step[k, j] /= 2
                    fit.point[k, j] -= fit.step[k, j]
            continue
        best, evidence = value, value - _factorise(fit, size, own, has_trend) / 2
        gain = _advance(fit, size, len(own) > 0, has_trend)
        if gain < _CONVERGED:
            evidence += gain
            break
    for j in range(size):
        evidence += 0.5 * math.log(fit.precisions[0, j]) * (states - 1) if len(own) else 0.0
        evidence += 0.5 * math.log(fit.precisions[1, j]) if has_trend else 0.0
    before = _polygammas(strength)[0]
    for row in fit.counts:
        cases = 0.0
        for k in range(states):
            cases += row[k]
        evidence -= (
            cases * math.log(strength) if strength >= NO_DISPERSION else _polygammas(strength + cases)[0] - before
        )
    return evidence


@routine
def _logistic_normal(
    x: Floats, mean: Floats, own: Floats, shared: Floats, size: int, scratch: Floats, moments: Floats
) -> None:
    """`moments` gets each state's softmax at the mean coefficients, and its first two moments over all of them."""
    means, states, spread = moments[0], len(moments[0]), 0.0
    _softmax(x, mean, size, means)
    # Each state's logit is set against the rest, weighted by their shares. The last row of `scratch` has that sum.
    scratch[:] = 0.0
    for k in range(states):
        for i in range(size if len(own) else 0):
            _add(scratch[k, i:], x[i], own[k, i, i:], size - i)
        moments[1, k] = _dot(scratch[k], scratch[k], size)
        spread += _square(means[k]) * moments[1, k]
        if len(shared):
            for j in range(size):
                scratch[k, j] = 0.0 if len(own) or not k else -scratch[0, j]
            for i in range(size if len(own) or not k else 0):
                _add(scratch[k], x[i], shared[k, i], size)
            _add(scratch[states], means[k], scratch[k], size)
    total = 0.0
    for k in range(states):
        p, rest = means[k], max(1 - means[k], 1e-6)
        against = max(spread - p * p * moments[1, k], 0.0)
        for j in range(size if len(shared) else 0):
            against += _square(scratch[k, j] - scratch[states, j])
        deviation = min(math.sqrt(moments[1, k] + against / _square(rest)), 30.0)
        near, far = math.exp(_NEAR * deviation), math.exp(_FAR * deviation)
        a, b = p * near / (p * near + (1 - p)), p / (p + (1 - p) * near)
        c, d = p * far / (p * far + (1 - p)), p / (p + (1 - p) * far)
        moments[1, k] = _AT_ZERO * p + _AT_NEAR * (a + b) + _AT_FAR * (c + d)
        moments[2, k] = _AT_ZERO * p * p + _AT_NEAR * (a * a + b * b) + _AT_FAR * (c * c + d * d)
        total += moments[1, k]
    for k in range(states):
        moments[1, k] /= total
        moments[2, k] /= total * total


@routine
def _mode_to_mean(fit: _Newton, size: int, own: Floats, shared: Floats) -> None:
    """Fills `shared`, and moves `fit.point` as Lindley's approximation does.

    The posterior is skewed, and a normal one round its mode would make a state that was never seen too likely.
    """
    features, _, line, precisions, point, gradient, _, rows, matrices, scratch, moments = fit
    states, root = len(line), matrices[len(line) + 1]
    for k in range(len(shared)):
        for i in range(size):
            for j in range(size):
                shared[k, i, j] = 0.0 if len(own) else line[k] * root[i, j]
            for j in range(size if len(own) else 0):
                _add(shared[k, i], line[k] * matrices[k, i, j] * precisions[0, j], root[j], size)
    gradient[:] = 0.0
    for r in range(len(features)):
        _logistic_normal(features[r], point, own, shared, size, scratch, moments)
        for k in range(states):
            p, q = moments[0, k], moments[1, k]
            shift = math.log(q / p * max(1 - p, 1e-16) / max(1 - q, 1e-16))
            _add(gradient[k], -rows[1, r, k] * (states - 1) / states * shift, features[r], size)
    for k in range(states):
        _add(gradient[states], line[k], gradient[k], size)
    _advance(fit, size, len(own) > 0, len(shared) > 0)


@routine
def _truncate(fit: _Newton, size: int, shared: Floats, sign: Floats) -> float:
    """Conditions on `sign @ trend >= 0` by matching moments, and returns the log of how likely that was."""
    states, normal = len(fit.line), fit.scratch[0]
    root = fit.matrices[states + 1]
    normal[:] = 0.0
    for i in range(size):
        _add(normal, sign[i], root[i], size)
    deviation = math.sqrt(_dot(normal, normal, size))
    z = max(_dot(sign, fit.point[states], size) / deviation, -30.0)
    chance = 0.5 * math.erfc(-z / math.sqrt(2))
    hazard = math.exp(-z * z / 2) / math.sqrt(2 * math.pi) / chance
    narrowing = 1 - math.sqrt(max(1 - hazard * (hazard + z), 0.0))
    for k in range(states + 1):
        factor = root if k == states else shared[k]
        for i in range(size):
            along = _dot(factor[i], normal, size) / deviation
            fit.point[k, i] += hazard * along
            _add(factor[i], -narrowing * along / deviation, normal, size)
    return math.log(chance)


@routine
def _fit_point(fit: _Newton, grid: Grid, signs: Floats, found: Gaussians, p: int, start: int, best: float) -> None:
    """From the mode at the point `start`, or from zero if that is -1."""
    size, own, shared = grid.sizes[p], found.own[p], found.shared[p]
    for j in range(fit.point.shape[1]):
        for k in range(len(fit.point)):
            fit.point[k, j] = found.modes[start, k, j] if start >= 0 and j < size else 0.0
        if j:  # the intercept's are the same at every point
            fit.precisions[0, j], fit.precisions[1, j] = grid.precisions[p, 0, j], grid.precisions[p, 1, j]
    found.evidence[p] = _find_mode(fit, size, grid.strengths[p], own, len(shared) > 0)
    for k in range(len(fit.point)):
        for j in range(fit.point.shape[1]):
            found.modes[p, k, j] = fit.point[k, j]
    if found.evidence[p] >= best - NEGLIGIBLE:
        _mode_to_mean(fit, size, own, shared)
        for sign in signs:
            found.evidence[p] += _truncate(fit, size, shared, sign)
        for k in range(len(fit.line)):
            for j in range(size):
                found.mean[p, k, j] = fit.point[k, j]


@kernel(steps=lambda features, counts: (counts.size + features.shape[1]) * features.shape[1] ** 2 // 2)
def explore(features: Floats, counts: Floats, grid: Grid, intercept: float, signs: Floats, found: Gaussians) -> bool:
    """Fits the grid's first point, and then the neighbours of the best ones. False if it must be called again.

    The rows are those with cases, and `intercept` is the prior variance of the first column's coefficients. Each row
    of `signs` times the trend is known not to be negative.
    """
    (rows, states), width, evidence = counts.shape, features.shape[1], found.evidence
    vectors, precisions = np.empty((4, states + 1, width)), np.empty((2, width))
    precisions[0, 0] = precisions[1, 0] = 1 / intercept
    by_row, matrices, moments = np.empty((2, rows, states)), np.empty((states + 3, width, width)), np.empty((3, states))
    fit = _Newton(
        features,
        counts,
        grid.line,
        precisions,
        vectors[0],
        vectors[1],
        vectors[2],
        by_row,
        matrices,
        vectors[3],
        moments,
    )
    for _ in range(1 + allowance(_CALL_WORK) // (5 * states * width * width * (rows + width))):
        best, lead, chosen, start = -math.inf, -math.inf, 0, -1
        for p in range(len(evidence)):
            if evidence[p] > best:
                best = evidence[p]
            for near in grid.neighbours[p]:
                if evidence[p] > lead and math.isnan(evidence[near]):
                    lead, chosen, start = evidence[p], near, p
        if not math.isnan(evidence[0]) and (start < 0 or lead < best - NEGLIGIBLE):
            return True
        _fit_point(fit, grid, signs, found, chosen, start, best)
    return False


@routine
def _add_moments(
    features: Floats,
    counts: Floats,
    grid: Grid,
    found: Gaussians,
    p: int,
    weight: float,
    scratch: Floats,
    moments: Floats,
    sums: Floats,
) -> None:
    strength = grid.strengths[p]
    for r in range(len(counts)):
        _logistic_normal(features[r], found.mean[p], found.own[p], found.shared[p], grid.sizes[p], scratch, moments)
        total = strength
        for k in range(counts.shape[1]):
            total += counts[r, k]
        for k in range(counts.shape[1]):
            prior = strength * moments[1, k] / total
            mean = counts[r, k] / total + prior
            square = mean * mean + _square(strength / total) * max(moments[2, k] - _square(moments[1, k]), 0.0)
            sums[0, r, k] += weight * prior
            sums[1, r, k] += weight / total
            sums[2, r, k] += weight * (square + (mean - square) / (total + 1))


@kernel(steps=lambda counts, grid, weights: counts.size * (40 + grid.sizes[weights > 0] ** 2).sum() // 4)
def mixture_moments(features: Floats, counts: Floats, grid: Grid, found: Gaussians, weights: Floats) -> Floats:
    """Three means over the grid for each cell: the prior's part of it, what one case adds to it, and its square."""
    (rows, states), width = counts.shape, features.shape[1]
    scratch, moments, sums = np.empty((states + 1, width)), np.empty((3, states)), np.empty((3, rows, states))
    sums[:] = 0.0
    for p in range(len(weights)):
        if weights[p] > 0:
            _add_moments(features, counts, grid, found, p, weights[p], scratch, moments, sums)
    return sums
