"""Turns a fact into ranges for smooth functions of queries, on a scale where they are nearly linear in the logits."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from statistics import NormalDist
from typing import Any

import numpy as np

from bnspec.core.expressions import Abs, Comparison, Product, Sum, quantities, total
from bnspec.inference.query import Query

_ONE: Sum[Query] = Sum((), 1.0)
_MOST_KINKS = 3
NEXT_TO_NOTHING = 1e-14
"""What stands in for a stated 0, which has no logarithm."""


@dataclass(frozen=True)
class Bound:
    """`low <= value <= high`. The value is `top`, or if there is a `bottom`, the logarithm of their ratio."""

    top: Sum[Query]
    bottom: Sum[Query] | None
    low: float
    high: float
    deviations: tuple[float, float] = (0, 0)
    """Of a published figure's value, below and above its estimate."""

    @property
    def is_logit(self) -> bool:
        return isinstance(only := self.top.only, Query) and only.kind == "odds" and self.bottom == _ONE

    @cached_property
    def queries(self) -> list[Query]:
        return list(dict.fromkeys(quantities(self.top, self.bottom or _ONE)))

    def value(self, values: Mapping[Query, Any]) -> Any:
        top = total(self.top, values)
        return top if self.bottom is None else np.log(top / total(self.bottom, values))

    def slopes(self, values: Mapping[Query, Any]) -> Iterator[tuple[Query, float]]:
        """The derivative of the value by each mention of a query."""
        if self.bottom is None:
            yield from _slopes(self.top, values, 1.0)
        else:
            yield from _slopes(self.top, values, 1 / total(self.top, values))
            if self.bottom.terms:
                yield from _slopes(self.bottom, values, -1 / total(self.bottom, values))


def bounds_of(claim: Comparison[Query]) -> list[Bound]:
    ranges: dict[Sum[Query], tuple[float, float]] = {}
    found = []
    for (left, right), operator in zip(pairwise(claim.sides), claim.operators, strict=True):
        gap = left.plus(right.times(-1))
        low, high = {"=": (-claim.tolerance, claim.tolerance), "<": (-math.inf, 0), ">": (0, math.inf)}[operator[0]]
        if not left.terms:
            gap, low, high = gap.times(-1), -high, -low
        if left.terms and right.terms and low in (0, -math.inf) and (ratio := _as_ratio(gap)):
            found.append(Bound(*ratio, low, high))
        elif gap.terms:
            # The two ends of a range are one bound.
            before = ranges.get(side := Sum(gap.terms), (-math.inf, math.inf))
            ranges[side] = max(before[0], low - gap.constant), min(before[1], high - gap.constant)
    return found + [_ranged(*piece) for side, ends in ranges.items() for piece in _unfolded(side, *ends)]


def figure_bound(claim: Comparison[Query], low: float, high: float, level: float) -> Bound:
    """An equality at the estimate, with the deviations of a normal distribution that is split there."""
    side, estimate = claim.sides
    whole, point = (
        _ranged(Sum(side.terms), a - side.constant, b - side.constant)
        for a, b in ((low, high), (estimate.constant, estimate.constant))
    )
    score = NormalDist().inv_cdf((1 + level) / 2)
    below, above = (point.low - whole.low) / score, (whole.high - point.low) / score
    # An end that was rounded to 0 or 100% is infinitely far on this scale, so the other stands in.
    deviations = below if below < math.inf else above, above if above < math.inf else below
    return Bound(whole.top, whole.bottom, point.low, point.low, deviations)


def unscaled(side: Sum[Query], bound: Bound, value: float) -> float:
    """What a figure's expression comes to when its bound has this value."""
    if bound.bottom:
        value = math.exp(min(value, 700))
    factor, term = side.terms[0] if len(side.terms) == 1 else (1.0, None)
    if isinstance(term, Query) and term.kind == "probability":
        value /= 1 + value
    return factor * value + side.constant


def _unfolded(side: Sum[Query], low: float, high: float) -> Iterator[tuple[Sum[Query], float, float]]:
    """A ceiling on `abs(x)` is one on `x` and one on `-x`, which have no kink for the search to circle."""
    kinks = [k for k, (_, term) in enumerate(side.terms) if isinstance(term, Abs)]
    if low < high and len(side.terms) > 1 and len(kinks) <= _MOST_KINKS:
        for k in kinks:
            factor, term = side.terms[k]
            if isinstance(term, Abs) and math.isfinite(high if factor > 0 else low):
                own, other = [(-math.inf, high), (low, math.inf)][:: 1 if factor > 0 else -1]
                for sign in 1, -1:
                    whole = Sum(side.terms[:k] + side.terms[k + 1 :]).plus(term.inside.times(sign * factor))
                    yield from _unfolded(Sum(whole.terms), own[0] - whole.constant, own[1] - whole.constant)
                yield from _unfolded(side, *other)
                return
    if math.isfinite(low) or math.isfinite(high):
        yield side, low, high


def on_branch(side: Sum[Query], sign: float) -> Sum[Query]:
    """What it is where everything inside an `abs` has this sign."""

    def changed(term: Query | Abs[Query] | Product[Query]) -> Query | Product[Query]:
        if isinstance(term, Abs):
            return Product((on_branch(term.inside, sign).times(sign),))
        if isinstance(term, Product):
            return Product(*(tuple(on_branch(x, sign) for x in parts) for parts in (term.factors, term.divisors)))
        return term

    return Sum(tuple((factor, changed(term)) for factor, term in side.terms), side.constant)


def _ranged(side: Sum[Query], low: float, high: float) -> Bound:
    if len(side.terms) == 1 and (factor := side.terms[0][0]):
        side, (low, high) = (
            Sum(((1.0, side.terms[0][1]),)),
            sorted((low / factor, high / factor)) if low <= high else (low, high),
        )
    only = side.only
    if isinstance(only, Abs) and low <= 0:
        return _ranged(Sum(only.inside.terms), -high - only.inside.constant, high - only.inside.constant)
    if low in (0, -math.inf) and high in (0, math.inf) and (ratio := _as_ratio(side)):
        return Bound(*ratio, low, high)
    if not _is_positive(side):
        return Bound(side, None, low, high)
    if isinstance(only, Query) and only.kind == "probability":
        side = Sum(((1.0, replace(only, kind="odds")),))
        low, high = (end / (1 - end) if end < 1 else math.inf for end in (low, high))
    if high <= 0 or low == math.inf:
        low = high = NEXT_TO_NOTHING if high <= 0 else 1 / NEXT_TO_NOTHING
    return Bound(side, _ONE, math.log(low) if low > 0 else -math.inf, math.log(high))


def _as_ratio(gap: Sum[Query]) -> tuple[Sum[Query], Sum[Query]] | None:
    """Two positive sums whose difference it is."""
    top, bottom = (
        Sum(tuple(pair for pair in side.terms if pair[0] > 0), max(side.constant, 0)) for side in (gap, gap.times(-1))
    )
    return (top, bottom) if _is_positive(top) and _is_positive(bottom) else None


def _is_positive(side: Sum[Query]) -> bool:
    def positive(term: Query | Abs[Query] | Product[Query]) -> bool:
        if isinstance(term, Product):
            return all(map(_is_positive, (*term.factors, *term.divisors)))
        return isinstance(term, Query) and term.kind != "expectation"

    some = bool(side.terms) or side.constant > 0
    return some and side.constant >= 0 and all(factor > 0 and positive(term) for factor, term in side.terms)


def _slopes(side: Sum[Query], values: Mapping[Query, Any], scale: float) -> Iterator[tuple[Query, float]]:
    for factor, term in side.terms:
        if isinstance(term, Abs):
            yield from _slopes(term.inside, values, scale * factor * np.copysign(1, total(term.inside, values)))
        elif isinstance(term, Product):
            above, below = ([total(part, values) for part in parts] for parts in (term.factors, term.divisors))
            outer = scale * factor / math.prod(below)
            for k, part in enumerate(term.factors):
                yield from _slopes(part, values, outer * math.prod(above[:k] + above[k + 1 :]))
            for part, own in zip(term.divisors, below, strict=True):
                yield from _slopes(part, values, -outer * math.prod(above) / own)
        else:
            yield term, scale * factor
