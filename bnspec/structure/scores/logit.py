"""Logit models of a variable: effects that add up need few cases, where a full table would be nearly empty."""

import math
from collections.abc import Sequence

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.executor import checkpoint
from bnspec.core.tables import case_rows
from bnspec.data.coded import Data

_SWEEPS, _CONVERGED = 50, 0.01
_CONCENTRATIONS = (10.0, 100.0, 1000.0)
_log_gamma = np.vectorize(math.lgamma, otypes=[float])


def log_likelihood(data: Data, child: int, terms: Sequence[Sequence[int]]) -> float:
    """Of the logit model of the child with an effect for each configuration of each term."""
    return multinomial(*_fitted(data, child, terms))


def scattered_log_likelihood(data: Data, child: int, parents: Sequence[int]) -> float:
    """Of a table whose rows are Dirichlet around a logit model with an effect for each parent, as in the fit."""
    counts, fitted = _fitted(data, child, [[p] for p in parents])
    seen, cases = counts > 0, counts.sum(axis=1)

    def rising(start: Floats | float, steps: Floats) -> float:
        return float((_log_gamma(start + steps) - _log_gamma(start)).sum())

    scattered = (rising(c * fitted[seen], counts[seen]) - rising(c, cases) for c in _CONCENTRATIONS)
    return max(multinomial(counts, fitted), *scattered)


def multinomial(counts: Floats, table: Floats) -> float:
    """The log likelihood of a table."""
    return float(counts[counts > 0] @ np.log(table[counts > 0]))


def _fitted(data: Data, child: int, terms: Sequence[Sequence[int]]) -> tuple[Floats, Floats]:
    """The counts and the model's probabilities, by iterative scaling, in the rows that have cases."""
    members = [*sorted({v for term in terms for v in term}), child]
    cases, size = data.columns(members), int(data.sizes[child])
    # The cases are sorted, so those of a row stand together.
    first = np.r_[True, (cases.codes[:-1, 1:] != cases.codes[:-1, :-1]).any(axis=0)]
    counts = np.zeros((first.sum(), size))
    counts[first.cumsum() - 1, cases.codes[-1]] = cases.weights * cases.scale
    rows = [case_rows(cases.variables, [members.index(v) for v in term], cases.codes[:, first]) for term in terms]
    cells = [np.unique(row, return_inverse=True)[1][:, None] * size + np.arange(size) for row in rows]
    observed = [np.bincount(cell.ravel(), counts.ravel()) for cell in cells]
    totals, fitted, total = counts.sum(axis=1, keepdims=True), np.full(counts.shape, 1 / size), -math.inf
    for _ in range(_SWEEPS):
        checkpoint()
        for cell, margin in zip(cells, observed, strict=True):
            expected = np.bincount(cell.ravel(), (totals * fitted).ravel())
            fitted *= (margin / np.maximum(expected, np.finfo(float).tiny))[cell]
            fitted /= fitted.sum(axis=1, keepdims=True)
        before, total = total, multinomial(counts, fitted)
        if total - before < _CONVERGED:
            break
    return counts, fitted
