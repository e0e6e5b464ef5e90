"""The mean of each bin of a numeric column, and its limits, from totals that can be added up over batches and files."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from itertools import islice

import numpy as np

from bnspec.core.arrays import Codes, Floats, Ints
from bnspec.core.seeds import generator
from bnspec.core.variable import Variable
from bnspec.data.coded import Whole, distinct

Totals = Mapping[int, Floats]
"""By variable: the weighted sum of the numbers in each bin, the sum of their weights, the least and the greatest."""
_REACH = 4
"""How far beyond its cases a number may lie, in widths of their span."""
_MANY = 100
"""With so many cases, under 1% of new ones lie below them all."""


def bin_totals(values: Floats, codes: Codes | Ints, weights: Floats | Ints | None, size: int) -> Floats:
    """A cell with no number, such as `<5` or the name of a bin, is NaN and does not count."""
    known = np.isfinite(values) & (codes < size)
    shares = np.ones(np.count_nonzero(known)) if weights is None else weights[known]
    values, codes, least, most = values[known], codes[known], np.full(size, np.inf), np.full(size, -np.inf)
    np.minimum.at(least, codes, np.where(shares > 0, values, np.inf))
    np.maximum.at(most, codes, np.where(shares > 0, values, -np.inf))
    with np.errstate(over="ignore"):
        return np.array([*(np.bincount(codes, each, size) for each in (shares * values, shares)), least, most], float)


def added(parts: Iterable[Totals]) -> dict[int, Floats]:
    whole: dict[int, Floats] = {}
    for part in parts:
        for v, new in part.items():
            old = whole.get(v)
            whole[v] = (
                new if old is None else np.array([*(old[:2] + new[:2]), np.fmin(old, new)[2], np.fmax(old, new)[3]])
            )
    return whole


def with_means(variables: Sequence[Variable], totals: Totals) -> list[Variable]:
    found = list(variables)
    for v, (sums, weights, least, most) in totals.items():
        plausible = _plausible(float(least.min()), float(most.max()), sums, weights, found[v].cuts)
        found[v] = replace(found[v], plausible=plausible)
        with np.errstate(all="ignore"):
            # Ten digits drop what the order of the rows does to a sum.
            means = tuple(float(f"{mean + 0.0:.10g}") if np.isfinite(mean) else None for mean in sums / weights)
        if not variables[v].values and any(mean is not None for mean in means):
            found[v] = replace(found[v], means=means)
    return found


def _plausible(
    least: float, most: float, sums: Floats, weights: Floats, cuts: Sequence[float]
) -> tuple[float, float] | None:
    """Rounded outwards to one digit, so that a stored model does not give away its extreme cases."""
    reach = _REACH * (most - least)
    # Where no case comes near zero, a smaller unit shows as a ratio, though the difference is slight.
    low = max(least - reach, least / (1 + _REACH)) if least > most / 10 else least - reach
    if (least == 0 or (least > 0 and weights.sum() >= _MANY)) and all(cut > 0 for cut in cuts):
        # A count or an amount piles up against zero. A temperature that has merely stayed above it thins out there.
        low = max(low, 0) if (sums / weights.sum()).sum() < most / 3 else low
    low = float(Context(1, ROUND_FLOOR).create_decimal(f"{min((low, *cuts)):.10g}"))
    high = float(Context(1, ROUND_CEILING).create_decimal(f"{max((most + reach, *cuts)):.10g}"))
    return (low, high) if reach > 0 and np.isfinite([low, high]).all() else None


@dataclass(frozen=True, eq=False)
class Measurements:
    """The numbers behind columns with cuts, kept so that a split can leave out those of the held-out cases.

    They are no part of the distinct rows, so they have no say in which cases are held out.
    """

    rows: Ints
    """Of each entry, in rising order. An entry is the cases of one distinct row that have the same numbers."""
    cases: Ints
    numbers: Mapping[int, Floats]

    @staticmethod
    def of(columns: Sequence[Whole], weights: Ints | None, numbers: Mapping[int, Floats]) -> Measurements:
        """`columns` are all that tell the distinct rows apart."""
        ranked = {v: np.unique(values + 0.0, return_inverse=True) for v, values in numbers.items()}
        merged, cases = distinct([*columns, *(places for _, places in ranked.values())], weights)
        is_new = np.zeros(len(cases), bool)
        for column in islice(merged, len(columns)):
            is_new[1:] |= column[1:] != column[:-1]
        return Measurements(is_new.cumsum(), cases, {v: levels[next(merged)] for v, (levels, _) in ranked.items()})

    def taking(self, cases: Ints) -> Measurements:
        """With so many of each row's cases, drawn without replacement, less the rows that have none."""
        rng, before, taken = generator(0, "measurements"), np.append(0, self.cases.cumsum()), np.zeros_like(self.cases)
        bounds = np.searchsorted(self.rows, np.arange(len(cases) + 1))
        low, high, wanted = bounds[:-1], bounds[1:], cases
        # Each run of entries shares its cases out between its halves, so all rows are drawn from at once.
        while len(low):
            taken[low] = wanted
            low, high, wanted = (each[(high - low > 1) & (wanted > 0)] for each in (low, high, wanted))
            middle = (low + high) // 2
            left, right = before[middle] - before[low], before[high] - before[middle]
            share, is_part = left.copy(), wanted < left + right
            share[is_part] = rng.hypergeometric(left[is_part], right[is_part], wanted[is_part])
            low, high, wanted = np.append(low, middle), np.append(middle, high), np.append(share, wanted - share)
        keep, rows = taken > 0, (cases > 0).cumsum() - 1
        return Measurements(rows[self.rows[keep]], taken[keep], {v: own[keep] for v, own in self.numbers.items()})

    def totals(self, variables: Sequence[Variable], codes: Codes, survey: Ints | None) -> Totals:
        """`codes` and the `survey` weights are by row."""
        weights = self.cases if survey is None else self.cases * survey[self.rows]
        return {v: bin_totals(own, codes[v][self.rows], weights, variables[v].size) for v, own in self.numbers.items()}
