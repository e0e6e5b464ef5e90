"""The evidence for one link, by Johnson's Bayes factors based on test statistics.

A score charges a parent for every cell that it adds to a table. Here it pays for one effect that all strata share, or
else for an effect in each stratum, at a price that falls to nothing where the stratum could not show one.
Between ordered variables it may pay for a trend alone.
"""

from collections.abc import Sequence

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.data.coded import Data
from bnspec.data.counts import family_counts

_VARIANCES = np.array([[0.25], [0.5], [1.0], [2.0]]) ** 2
"""Of an effect, as a log odds ratio. Each is as likely beforehand."""


def log_bayes_factor(data: Data, a: int, b: int, given: Sequence[int]) -> float:
    """For a link between `a` and `b`, against their independence in each stratum of `given`."""
    counts = family_counts(data, b, [*given, a]).reshape(-1, data.sizes[a], data.sizes[b])
    rows = counts.sum(axis=2)
    telling = (np.count_nonzero(rows, axis=1) > 1) & (rows.sum(axis=1) > 1)
    telling[telling] = np.count_nonzero(counts[telling].sum(axis=1), axis=1) > 1
    if not telling.any():
        return 0.0
    counts, rows = counts[telling], rows[telling]
    columns, cases = counts.sum(axis=1), rows.sum(axis=1, keepdims=True)
    stratum, i, j = np.nonzero(counts)
    seen, n = counts[stratum, i, j], cases[:, 0]
    ratios = seen * n[stratum] / (rows[stratum, i] * columns[stratum, j])
    deviance = 2 * np.bincount(stratum, seen * np.log(ratios))
    pearson = (np.bincount(stratum, seen * ratios) - n) * (n - 1) / n
    freedom = (np.count_nonzero(rows, axis=1) - 1) * (np.count_nonzero(columns, axis=1) - 1)
    # A cell's hypergeometric variance is the product of these.
    of_rows, of_columns = rows * (1 - rows / cases), columns * (1 - columns / cases) / (cases - 1)
    information = of_rows.sum(axis=1) * of_columns.sum(axis=1) / freedom
    # Thin strata inflate G-squared, and rare cells Pearson's statistic, so the smaller counts.
    apart = _log_factors(np.minimum(deviance, pearson), freedom, information).sum(axis=1)
    pooled, shared_freedom, shared_information = _pooled(
        counts.sum(axis=0), rows.T @ (columns / cases), of_rows.T @ of_columns
    )
    shared = _log_factors(min(pooled, deviance.sum()), shared_freedom, shared_information)[:, 0]
    factors = [*apart, *shared]
    if counts[0].size > 4 and all(data.variables[v].ordered or data.sizes[v] == 2 for v in (a, b)):
        statistic, trend_information = _trend(counts, rows, columns, n)
        factors += [*_log_factors(min(statistic, deviance.sum()), 1, trend_information)[:, 0]]
    # It is rounded, so that ties are the same on every platform.
    return round(float(np.logaddexp.reduce(factors) - np.log(len(factors))), 4)


def _pooled(seen: Floats, expected: Floats, variances: Floats) -> tuple[float, int, float]:
    """The statistic of a shared effect, its degrees of freedom, and the information on each.

    As in Mantel and Haenszel's test, counts and expectations are summed over the strata. The statistic is scaled to
    have the mean of a chi-square, which is Rao and Scott's first-order correction.
    """
    possible = expected > 0
    freedom = int((possible.any(axis=0).sum() - 1) * (possible.any(axis=1).sum() - 1))
    seen, expected, variances = seen[possible], expected[possible], variances[possible]
    deviance = 2 * seen @ np.log(np.where(seen > 0, seen / expected, 1))
    pearson = ((seen - expected) ** 2 / expected).sum()
    return min(deviance, pearson) * freedom / (variances / expected).sum(), freedom, variances.sum() / freedom


def _trend(counts: Floats, rows: Floats, columns: Floats, cases: Floats) -> tuple[float, float]:
    """Mantel's statistic of a linear-by-linear association that all strata share, and the information on it."""
    x, y = (np.arange(size) / np.sqrt(size - 1) for size in counts.shape[1:])
    of_x, of_y = (margin @ own**2 - (margin @ own) ** 2 / cases for margin, own in ((rows, x), (columns, y)))
    excess, variance = (counts @ y @ x - (rows @ x) * (columns @ y) / cases).sum(), (of_x * of_y / (cases - 1)).sum()
    return excess**2 / max(variance, 1e-300), variance


def _log_factors(statistic: Floats | float, freedom: Floats | int, information: Floats | float) -> Floats:
    """A row for each prior variance. With an effect, the statistic is 1 + g times a chi-square."""
    g = _VARIANCES * information
    factors: Floats = (statistic * g / (1 + g) - freedom * np.log1p(g)) / 2
    return factors
