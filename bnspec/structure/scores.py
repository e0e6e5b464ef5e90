"""The scores, each as a function F of a set of variables: a family scores F(child and parents) - F(parents).

F is a sum of whole numbers (`unit` to a nat), so it does not depend on the order of cells, on the way in which they
were counted, or on which thread came first, and equivalent graphs tie exactly.

In a kernel a family is an array: its number of parents, the child, and the parents in any order.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from bnspec.core.arrays import Floats, Ints
from bnspec.core.jit import inlined, kernel, routine
from bnspec.core.model import MAX_TABLE_CELLS
from bnspec.structure.counting import Rows, Tally, count
from bnspec.structure.references import compact, reference

KINDS = ("bic", "aic", "bdeu", "qnml", "auto")
_BIC, _AIC, _BDEU, _QNML, _AUTO = range(len(KINDS))
IMPOSSIBLE = -(2**61)
"""The score of a family whose table would be too large."""


class Scoring(NamedTuple):
    rows: Rows
    tally: Tally
    kind: int
    cases: int
    unit: float
    terms: Ints
    """n log n in units, for small n."""
    keys: Ints
    """A random word for each variable. A set's key is their exclusive or."""
    cache: Ints
    """Pairs (key ^ F, F). Threads share it without a lock: a half-written pair matches no key."""
    tune: Floats


@routine
def _regret(cases: int, cells: int) -> float:
    """The log of the multinomial NML's normaliser, by Szpankowski and Weinberger's approximation."""
    if cells == 1:
        return 0.0
    ratio = cells / cases
    c = 0.5 + 0.5 * math.sqrt(1 + 4 / ratio)
    return cases * (math.log1p(ratio * c) + ratio * math.log(c) - 1 / c) - 0.5 * math.log(c + 2 / ratio)


@inlined
def _of_counts(scoring: Scoring, counts: Ints, cells: int) -> int:
    compact()
    total, unit = 0, scoring.unit
    if scoring.kind == _BDEU:
        empty = math.lgamma(1 / cells)
        for n in counts:
            total += int(unit * (math.lgamma(n + 1 / cells) - empty))
        return total
    for n in counts:
        total += scoring.terms[n] if n < len(scoring.terms) else int(unit * n * math.log(n))
    if scoring.kind == _BIC:
        penalty = 0.5 * math.log(scoring.cases) * cells
    elif scoring.kind == _AIC:
        penalty = cells
    elif scoring.kind == _QNML:
        penalty = _regret(scoring.cases, cells)
    else:
        w, m = scoring.tune, len(counts)
        penalty = w[0] * _regret(scoring.cases, cells) + w[1] * _regret(scoring.cases, m)
        penalty += w[2] * (math.lgamma(cells + 1.0) - math.lgamma(m + 1.0) - math.lgamma(cells - m + 1.0))
        penalty += w[3] * cells + w[4] * math.log(cells) ** 2 + w[5] * m
        if w[6]:
            for n in counts:
                total -= int(unit * w[6] * math.log(n))
    return total - int(unit * penalty)


@routine
def _compute(scoring: Scoring, slot: int, key: int, members: Ints) -> int:
    compact()
    cells = 1
    for v in members:
        cells *= scoring.rows.sizes[v]
    scoring.tally.counts[0], found = scoring.cases, 1
    if len(members):
        # Cell numbers depend on the order of the base, but the counts do not.
        found = count(scoring.rows, scoring.tally, slot, key ^ scoring.keys[members[-1]], members, cells)
    value = _of_counts(scoring, scoring.tally.counts[:found], cells)
    cache, at = scoring.cache, key & (len(scoring.cache) - 4)
    cache[at + 2], cache[at + 3] = cache[at], cache[at + 1]
    cache[at], cache[at + 1] = ~key ^ value, value
    return value


@inlined
def _of_set(scoring: Scoring, slot: int, key: int, members: Ints) -> int:
    compact()
    cache, at = scoring.cache, key & (len(scoring.cache) - 4)
    for entry in range(at, at + 4, 2):
        value: int = cache[entry + 1]
        if cache[entry] ^ value == ~key:
            return value
    return _compute(scoring, slot, key, members)


@inlined
def family_score(scoring: Scoring, family: Ints) -> int:
    compact()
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
    compact()
    end = family[0] + 2
    for i in range(2, end):
        if family[i] == v:
            family[i] = family[end - 1]
            family[0] -= 1
            return
    family[end] = v
    family[0] += 1


@kernel
def score_toggled(given: Scoring, families: Ints, wanted: Ints, scores: Ints, done: int, work: int) -> int:
    """Scores, for each (f, v) in `wanted`, family f with v toggled, or as it is where v is -1.

    Starts at `done`, and returns how far it got for `work`.
    """
    compact()
    scoring = reference(given)
    scoring.tally.work[0] = 0
    while done < len(scores) and scoring.tally.work[0] < work:
        family, v = families[wanted[0, done]], wanted[1, done]
        if v >= 0:
            toggle(family, v)
        scores[done] = family_score(scoring, family)
        if v >= 0:
            toggle(family, v)
        done += 1
    return done
