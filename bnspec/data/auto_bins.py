"""`bins: auto`: as many bins as the cases bear, cut at round numbers near equal shares."""

import math
from dataclasses import replace

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.variable import Variable

FEW = 3
_FEWEST, _MOST = 2, 16


def with_bins(variable: Variable, count: int) -> Variable:
    return replace(variable, states=tuple(f"bin{k + 1}" for k in range(count)))


def bin_count(values: Floats, weights: Ints, *, smoothed: bool) -> int:
    """As for a histogram, it grows with the cube root of the cases. Unless a regression has `smoothed` them, bins must
    also be seen in pairs, and it is the fifth root. Ties make it less, and NaN is missing.
    """
    known = ~np.isnan(values)
    if not known.any():
        return _FEWEST
    counts = np.bincount(np.unique(values[known], return_inverse=True)[1], weights[known])
    wanted = min(round(2 * counts.sum() ** (1 / 3) if smoothed else counts.sum() ** (1 / 5)), _MOST)
    tied = counts * wanted > counts.sum()
    apart = round(tied.sum() + wanted * math.sqrt(counts[~tied].sum() / counts.sum()))
    return max(_FEWEST, min(wanted, apart, len(counts)))


def round_cuts(values: Floats, weights: Ints, bins: int) -> tuple[float, ...]:
    """Each bin takes an equal share of the cases that are left, so a value that many cases have gets one to itself."""
    levels, places = np.unique(values, return_inverse=True)
    ends, cuts, first = np.cumsum(np.bincount(places, weights)), list[float](), 0
    for left in range(bins, 1, -1):
        if first >= len(levels) - 1:  # a fold may have fewer values than the whole
            cuts.append(roundest(top := max([levels[-1], *cuts]), top + max(abs(top), 1), top))
            continue
        done, latest = ends[first - 1] if first else 0, max(first, len(levels) - left)
        share = (ends[-1] - done) / left
        low, middle, high = (
            first + int(abs(ends[first : latest + 1] - done - share * part).argmin()) for part in (0.75, 1, 1.25)
        )
        cuts.append(roundest(levels[low], levels[high + 1], levels[middle + 1]))
        first = int(np.searchsorted(levels, cuts[-1]))
    return tuple(cuts)


def roundest(low: float, high: float, near: float) -> float:
    """The number with the fewest digits above `low` and up to `high`, and of those the nearest to `near`."""
    top = math.floor(math.log10(max(abs(low), abs(high)))) + 1
    for power in range(top, top - 15, -1):
        for unit in (10, 5):
            step = float(f"{unit}e{power - 1}")
            steps = round(near / step) if 0 < step < math.inf else 0
            found = (float(f"{(steps + k) * unit}e{power - 1}") for k in (0, -1, 1))
            if inside := [cut for cut in found if low < cut <= high]:
                return inside[0]
    return float(high)
