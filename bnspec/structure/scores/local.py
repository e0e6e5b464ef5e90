"""The scores, each as a function F of a set of variables: a family scores F(child and parents) - F(parents).

F is a sum of whole numbers (`unit` to a nat), so it does not depend on the order of cells, on the way in which they
were counted, or on which thread came first, and equivalent graphs tie exactly.

In a kernel a family is an array: its number of parents, the child, and the parents in any order.
"""

import math
from typing import NamedTuple

import numpy as np

from bnspec.core.arrays import Ints
from bnspec.core.jit import allowance, inlined, kernel, routine
from bnspec.core.tables import MAX_TABLE_CELLS
from bnspec.structure.scores.counting import PackedRows, Tally, count

KINDS = ("bic", "aic", "bdeu", "qnml", "auto")
_BIC, _AIC, _BDEU, _QNML, _AUTO = range(len(KINDS))
_DISCOUNT = 0.25  # of log n, which `auto` takes off each occupied cell
IMPOSSIBLE = -(2**61)
"""The score of a family whose table would be too large."""


class Scoring(NamedTuple):
    rows: PackedRows
    tally: Tally
    kind: int
    cases: int
    """The effective sample size."""
    total: int
    """Of the rows' weights."""
    scale: float
    """The cases that a weight of 1 is worth."""
    unit: float
    terms: Ints
    """What a cell adds to F, for small counts."""
    keys: Ints
    """A random word for each variable. A set's key is their exclusive or."""
    cache: Ints
    """Pairs (key ^ F, F). Threads share it without a lock: a half-written pair matches no key."""


def small_terms(score: str, cases: int, unit: float) -> Ints:
    n = np.arange(min(cases + 1, 4096))
    return (unit * (n - (_DISCOUNT if score == "auto" else 0.0)) * np.log(np.maximum(n, 1))).astype(np.int64)


@routine
def _regret(cases: int, cells: float) -> float:
    """The log of the multinomial NML's normaliser, by Szpankowski and Weinberger's approximation."""
    if cells == 1 or cases == 1:
        return math.log(cells)
    ratio = cells / cases
    c = 0.5 + 0.5 * math.sqrt(1 + 4 / ratio)
    return cases * (math.log1p(ratio * c) + ratio * math.log(c) - 1 / c) - 0.5 * math.log(c + 2 / ratio)


@routine
def _sparse_penalty(cases: int, cells: int, occupied: float, singles: float) -> float:
    """The cost of saying which cells have cases, then how many each has. docs/methods/learn.md explains the weights.

    Where many cells hold a single case, the empty ones are empty by chance, so naming them has to cost in full.
    """
    which = math.lgamma(cells + 1.0) - math.lgamma(occupied + 1.0) - math.lgamma(cells - occupied + 1.0)
    size = math.log(cells)
    return (0.5 + 0.6 * singles / occupied) * which + 0.5 * _regret(cases, occupied) + 0.25 * (occupied + size * size)


@inlined
def _of_counts(scoring: Scoring, counts: Ints, cells: int) -> int:
    total, unit, scale = 0, scoring.unit, scoring.scale
    if scoring.kind == _BDEU:
        empty = math.lgamma(1 / cells)
        for n in counts:
            total += int(unit * (math.lgamma(n * scale + 1 / cells) - empty))
        return total
    occupied, singles = float(len(counts)), 0.0
    if scale == 1:
        discount = _DISCOUNT if scoring.kind == _AUTO else 0.0
        for n in counts:
            total += scoring.terms[n] if n < len(scoring.terms) else int(unit * (n - discount) * math.log(n))
            singles += n == 1
    elif scoring.kind == _AUTO:
        # A count that is not whole stands for the whole ones on either side, so a sliver of a case costs a sliver.
        lacking, near = 0, 0
        for n in counts:
            cases = n * scale
            if cases > 1:
                total += int(unit * (cases - _DISCOUNT) * math.log(cases))
            lacking += int(unit * max(1 - cases, 0))
            near += int(unit * max(1 - abs(cases - 1), 0))
        occupied, singles = occupied - lacking / unit, near / unit
    else:
        for n in counts:
            total += int(unit * n * scale * math.log(n * scale))
    if scoring.kind == _BIC:
        penalty = 0.5 * math.log(scoring.cases) * cells
    elif scoring.kind == _AIC:
        penalty = cells
    elif scoring.kind == _QNML:
        penalty = _regret(scoring.cases, cells)
    else:
        penalty = _sparse_penalty(scoring.cases, cells, max(occupied, 1.0), singles)
    return total - int(unit * penalty)


@routine
def _compute(scoring: Scoring, slot: int, key: int, members: Ints) -> int:
    cells = 1
    for v in members:
        cells *= scoring.rows.sizes[v]
    scoring.tally.counts[0], found = scoring.total, 1
    if len(members):
        found = count(scoring.rows, scoring.tally, slot, key ^ scoring.keys[members[-1]], members, cells)
    value = _of_counts(scoring, scoring.tally.counts[:found], cells)
    cache, at = scoring.cache, key & (len(scoring.cache) - 4)
    cache[at + 2], cache[at + 3] = cache[at], cache[at + 1]
    cache[at], cache[at + 1] = ~key ^ value, value
    return value


@inlined
def _of_set(scoring: Scoring, slot: int, key: int, members: Ints) -> int:
    cache, at = scoring.cache, key & (len(scoring.cache) - 4)
    for entry in range(at, at + 4, 2):
        value: int = cache[entry + 1]
        if cache[entry] ^ value == ~key:
            return value
    return _compute(scoring, slot, key, members)


@inlined
def family_score(scoring: Scoring, family: Ints) -> int:
    child, end = family[1], family[0] + 2
    key, cells = 0, scoring.rows.sizes[child]
    for i in range(2, end):
        key ^= scoring.keys[family[i]]
        cells *= scoring.rows.sizes[family[i]]
        if cells > MAX_TABLE_CELLS:
            return IMPOSSIBLE
    return _of_set(scoring, 0, key ^ scoring.keys[child], family[1:end]) - _of_set(scoring, 1, key, family[2:end])


@routine
def toggle(family: Ints, v: int) -> None:
    """Adds `v` to the parents, or removes it if it is one."""
    end = family[0] + 2
    for i in range(2, end):
        if family[i] == v:
            family[i] = family[end - 1]
            family[0] -= 1
            return
    family[end] = v
    family[0] += 1


@kernel(steps=lambda scoring, scores, done: (len(scores) - done) * (50 + len(scoring.rows.weights) // 16))
def score_toggled(scoring: Scoring, families: Ints, wanted: Ints, scores: Ints, done: int, work: int) -> int:
    """Scores, for each (f, v) in `wanted`, family f with v toggled, or as it is where v is -1.

    Starts at `done`, and returns how far it got for `work`.
    """
    scoring.tally.work[0] = 0
    while done < len(scores) and scoring.tally.work[0] < allowance(work):
        family, v = families[wanted[0, done]], wanted[1, done]
        if v >= 0:
            toggle(family, v)
        scores[done] = family_score(scoring, family)
        if v >= 0:
            toggle(family, v)
        done += 1
    return done
