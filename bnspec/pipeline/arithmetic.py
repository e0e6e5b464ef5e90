"""Decides comparisons so that rounding never does."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise

from bnspec.compiler.claims import Quantity, Rows
from bnspec.core.diagnostics import error
from bnspec.spec.syntax import Abs, Comparison, Sum

NOISE = 1e-9
"""As a share of the numbers compared, so that claims on rare events keep their meaning."""
_COUNTING_NOISE = 1e-15


def quantities(*sums: Sum[Quantity]) -> Iterator[Quantity]:
    for side in sums:
        for _, term in side.terms:
            yield from quantities(term.inside) if isinstance(term, Abs) else [term]


def holds(comparison: Comparison[Quantity], values: Mapping[Quantity, float]) -> bool:
    share = _COUNTING_NOISE if all(isinstance(quantity, Rows) for quantity in values) else NOISE
    sides = [_total(side, values) for side in comparison.sides]
    verdicts = []
    for operator, ((left, left_size), (right, right_size)) in zip(comparison.operators, pairwise(sides), strict=True):
        gap, noise = left - right, share * (left_size + right_size)
        if math.isnan(gap):
            raise error("cannot-run", "an infinite log loss leaves this comparison without a value")
        equal = abs(gap) <= comparison.tolerance + noise
        outcomes = {"=": equal, "<=": gap <= noise, ">=": gap >= -noise, "<": gap < -noise, ">": gap > noise}
        verdicts.append(outcomes[operator])
    return all(verdicts)


def _total(side: Sum[Quantity], values: Mapping[Quantity, float]) -> tuple[float, float]:
    """Its value, and the size of the finite numbers that went into it."""
    total, size = side.constant, abs(side.constant)
    for factor, term in side.terms:
        value, own_size = _total(term.inside, values) if isinstance(term, Abs) else (values[term], values[term])
        total += factor * abs(value)
        size += abs(factor) * own_size if math.isfinite(own_size) else 0
    return total, size
