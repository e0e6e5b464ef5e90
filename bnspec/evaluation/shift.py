"""Sums up a model's cases for its lock file, and tests whether other cases come from the same population.

The tests compare two samples, not a sample with the model: a model need not fit its own cases, and that is no drift.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np

from bnspec.core.arrays import Codes, Floats, Ints
from bnspec.core.diagnostics import BnspecError
from bnspec.core.executor import checkpoint
from bnspec.core.graph import ancestors, edges_of
from bnspec.core.model import Model
from bnspec.core.scales import states_of_interest
from bnspec.core.seeds import generator
from bnspec.data.cases import Cases, binned
from bnspec.evaluation.diff import ranges
from bnspec.formats.baseline import BASE, ColumnProfile
from bnspec.formats.spread import TableSpread
from bnspec.inference.exact import posterior
from bnspec.inference.marginals import edge_joints
from bnspec.pipeline.spread import two_digits

Kind = Literal["missing", "shares", "association"]
_LEVELS: dict[Kind, float] = {"missing": 0.001, "shares": 0.041, "association": 0.008}
"""The 5% of false alarms, by kind of test. Bonferroni's rule shares each among the variables."""
_FEW = 30
_SLIGHT = 0.05
"""Any lock may hide a smaller shift of a rare state, so that is not worth a word."""
_MOST_SURPRISE = 3.0
_MOST_PARTNERS, _MOST_UNLINKED, _MOST_SWAPS = 12, 3, 6
_SWAPS_PART = 0.25
"""Of the level of the association."""
_SURE_PARTNER = 0.05
_PAIR_WORK = 300_000_000
_Scores = tuple[tuple[float, ...], tuple[float, ...]]
_CERTAIN = 1e10
_Moves = tuple[int, ...]
"""By how many cases a lock's count may have been nearer to the new share before it was rounded. Each is as likely."""
_EXACT, _ROUNDED, _FURTHEST = (0,), tuple(range(BASE)), (1 - BASE,)


@dataclass(frozen=True)
class Shift:
    """A column that differs by more than sampling explains, with the share that moved most."""

    variable: str
    kind: Kind
    state: str
    """Empty for the share that is missing."""
    given: dict[str, str]
    before: float
    after: float
    p_value: float
    ranges: tuple[str, ...] = ()
    """The numbers that the binned states among these stand for."""

    @property
    def size(self) -> float:
        return abs(self.after - self.before)


def profile(model: Model, cases: Cases, key: int) -> dict[str, ColumnProfile]:
    """`key` decides which way each count is rounded."""
    sample, found = _Sample(model, cases), {}
    for v, scores in sample.unlinked_partners().items():
        name, size = model.variables[v].name, max(BASE, BASE * round(two_digits(sample.sizes[v]) / BASE))
        *counts, other, gaps = sample.counts(v)
        rng = generator(key, "profile", name)
        missing = _rounded([gaps, sum(counts) + other], size, rng)[0]
        known = size * (1 - missing)
        shares = _rounded(counts, known, rng) if known >= 2 * BASE and any(counts) else ()
        column = ColumnProfile(cases=size, missing=missing, shares=shares, scores=scores if shares else {})
        if shares and (parts := sample.association(v, column)):
            means = {model.variables[u].name: round(sample.moments(own)[0], 3) for u, own in parts.items()}
            whole = sample.summary(sum(parts.values()))
            swaps = (
                (*pair, sample.summary(sample.against_swap(v, column, *pair))) for pair in _alike(model, v, column)
            )
            told = tuple(swap for swap in swaps if swap[2][0] > 0)
            column = column.model_copy(update={"association": whole, "partners": means, "swaps": told})
        found[name] = column
    return found


def _alike(model: Model, v: int, column: ColumnProfile) -> list[tuple[int, int]]:
    """The commonest pairs of states whose shares are too near for a swap of their codes to show in them."""
    shares, known = column.shares, column.cases * (1 - column.missing)
    common = [k for k, share in enumerate(shares) if share * known >= _FEW and not model.variables[v].cuts]
    common = sorted(common, key=lambda k: -shares[k])[:_MOST_SWAPS]
    pairs = combinations(common, 2)
    near = [(a, b) for a, b in pairs if (shares[a] - shares[b]) ** 2 * known < 25 * (shares[a] + shares[b])]
    return near[:_MOST_SWAPS]


def implied_profile(model: Model, tables: Mapping[str, TableSpread], cases: Cases) -> dict[str, ColumnProfile]:
    """For a model that was built on no cases: its marginals, at what its tables are worth. Any gaps are as expected."""
    sample, found = _Sample(model, cases), {}
    decisions = {v for v, variable in enumerate(model.variables) if variable.decision}
    for v in sample.codes:
        causes = ancestors(model.graph, [v])
        spreads = (tables[name] for u in causes if (name := model.variables[u].name) in tables)
        size = min((sum(filter(None, spread.concentration)) for spread in spreads), default=_CERTAIN)
        if not causes & decisions:
            with suppress(BnspecError):  # too large for exact inference
                found[model.variables[v].name] = ColumnProfile(
                    cases=min(max(size, 1), _CERTAIN),
                    missing=min(1, sample.counts(v)[-1] / sample.total),
                    shares=tuple(posterior(model, [v]).clip(0, 1).tolist()),
                )
    return found


def _rounded(counts: Sequence[float], size: float, rng: np.random.Generator) -> tuple[float, ...]:
    """Shares of `size` cases, by controlled random rounding, after counts below the base are suppressed.

    Were it to the nearest, a change would show the states of a single new case.
    """
    shares = np.array(counts) / sum(counts)
    least = min((BASE - 1e-6) / size, shares.max())
    # What is suppressed is left over, unless it is few cases even so.
    rest = shares[shares < least].sum()
    shares, whole = shares * (shares >= least), 1 - rest * (rest < least)
    steps = max(1, round(size / BASE))
    ends = np.floor(shares.cumsum() / whole * steps + rng.uniform(1e-3, 1 - 1e-3))
    return tuple(float(f"{own / steps:.{max(3, len(str(int(size))))}g}") for own in np.diff(ends, prepend=0))


@dataclass(frozen=True)
class Shifts:
    sure: tuple[Shift, ...]
    """The surest first. A column that moved also moves its associations, so those are listed only where none did."""
    undecided: tuple[str, ...] = ()
    """The other columns that may have shifted, for all that a lock of few cases shows of them."""


def shifts(model: Model, columns: Mapping[str, ColumnProfile], cases: Cases, *, rounded: bool = True) -> Shifts:
    """The `columns` of a model that was built on no cases are not `rounded`."""
    sample = _Sample(model, cases)
    old = {v: columns[model.variables[v].name] for v in sample.codes if model.variables[v].name in columns}

    def significant(tests: list[Shift]) -> list[Shift]:
        return [test for test in tests if test.p_value * len(tests) < _LEVELS[test.kind]]

    def in_margins(moves: _Moves) -> list[Shift]:
        gaps = significant([_missing(sample, v, column, moves) for v, column in old.items()])
        return gaps + significant([test for v, column in old.items() for test in _shares(sample, v, column, moves)])

    found = in_margins(_ROUNDED if rounded else _EXACT)
    found = found or significant([test for v in old for test in _association(sample, v, old)])
    undecided = {model.variables[v].name for v, own in old.items() if not own.shares and any(sample.counts(v)[:-1])}
    undecided |= {test.variable for test in in_margins(_FURTHEST) if test.size > _SLIGHT} if rounded else set()
    found.sort(key=lambda shift: (shift.p_value, -shift.size))
    sure = tuple(replace(s, ranges=ranges(model, {s.variable: s.state} | s.given)) for s in found)
    return Shifts(sure, tuple(sorted(undecided - {shift.variable for shift in found})))


class _Sample:
    """Cases in a model's states. After those come a code for any other value, and one for a gap."""

    def __init__(self, model: Model, cases: Cases) -> None:
        self.model = model
        self.weights = cases.row_totals.astype(float)
        self.total = float(self.weights.sum())
        self.codes: dict[int, Codes] = {}
        self.others: dict[int, list[str]] = {}
        """The values that are no state of the model."""
        for own, variable in enumerate(cases.variables):
            v = model.names.index.get(variable.name)
            if v is None or variable.hidden:
                continue
            locked = model.variables[v]
            codes: Codes | Ints
            if own in cases.numbers:
                codes, places = binned(cases.numbers[own], locked), [*range(locked.size)]
            else:
                known = {state: k for k, state in enumerate(locked.states)}
                found = (known[state] if state in known else locked.code(state) for state in variable.states)
                codes, places = cases.codes[own], [locked.size if k is None else k for k in found]
                self.others[v] = [s for s, k in zip(variable.states, places, strict=True) if k == locked.size]
            self.codes[v] = np.array([*places, locked.size + 1], np.uint16)[codes]
        design = cases.design if self.codes else None
        # Gaps are tested too, so they count as a state.
        sizes = np.array([model.variables[v].size + 2 for v in self.codes])
        scale, scales = design.scales(np.array([*self.codes.values()]), sizes) if design else (1.0, None)
        self.sizes = {v: self.total * (scale if scales is None else float(scales[k])) for k, v in enumerate(self.codes)}
        """The effective sample size for each variable."""

    def counts(self, v: int) -> list[float]:
        return list(np.bincount(self.codes[v], self.weights, self.model.variables[v].size + 2).tolist())

    @cached_property
    def joints(self) -> dict[int, dict[int, Floats]]:
        """The model's P(variable, partner). Partners are neighbours, at once or through hidden variables."""
        variables = self.model.variables
        near: list[set[int]] = [set() for _ in variables]
        for a, b in edges_of(self.model.graph):
            near[a].add(b)
            near[b].add(a)
        for hidden in sorted((v for v, x in enumerate(variables) if x.hidden), key=lambda v: variables[v].name):
            for v in near[hidden]:
                near[v] |= near[hidden] - {v}
        found: dict[int, dict[int, Floats]] = {v: {} for v in self.codes}
        known = edge_joints(self.model)
        for v, own in found.items():
            checkpoint()
            for u in sorted(near[v] & found.keys(), key=lambda u: variables[u].name)[:_MOST_PARTNERS]:
                with suppress(BnspecError):  # too large for exact inference
                    own[u] = known[v, u] if (v, u) in known else posterior(self.model, [v, u])
                    known[u, v] = own[u].T
        return found

    def association(self, v: int, column: ColumnProfile, codes: Ints | None = None) -> dict[int, Floats]:
        """By partner and row: the log likelihood ratio against independence, which best tells a shuffled column."""
        ratios = {
            u: np.log((joint + 1e-12) / (np.outer(joint.sum(axis=1), joint.sum(axis=0)) + 1e-12))
            for u, joint in self.joints[v].items()
        }
        ratios |= {self.model.names.index[name]: np.outer(*scores) for name, scores in column.scores.items()}
        return {
            u: np.pad(own.clip(-_MOST_SURPRISE, _MOST_SURPRISE), (0, 2))[
                self.codes[v] if codes is None else codes, self.codes[u]
            ]
            for u, own in ratios.items()
            if u in self.codes
        }

    def against_swap(self, v: int, column: ColumnProfile, a: int, b: int) -> Floats | int:
        """By row: the log likelihood ratio against two states having each other's code."""
        swapped = np.where(self.codes[v] == a, b, np.where(self.codes[v] == b, a, self.codes[v]))
        return sum(self.association(v, column).values()) - sum(self.association(v, column, swapped).values())

    def summary(self, scores: Floats | int) -> tuple[float, float]:
        mean, deviation = self.moments(scores)
        return round(mean, 3), two_digits(deviation)

    def moments(self, scores: Floats | int) -> tuple[float, float]:
        mean = float((scores * self.weights).sum()) / self.total
        return mean, math.sqrt(((scores - mean) ** 2 * self.weights).sum() / self.total)

    def pair(self, v: int, u: int) -> Floats:
        """The counts of two variables together."""
        height, width = (self.model.variables[k].size + 2 for k in (v, u))
        cells = self.codes[v].astype(np.int64) * width + self.codes[u]
        return np.bincount(cells, self.weights, height * width).reshape(height, width)[:-2, :-2].astype(float)

    def unlinked_partners(self) -> dict[int, dict[str, _Scores]]:
        """The variables that each depends on most without an edge. Each pair has its first canonical scores."""
        found: dict[int, list[tuple[float, str, _Scores]]] = {v: [] for v in self.codes}
        # Among very many variables, only those with no neighbour are worth the search.
        every = len(found) ** 2 * (len(self.weights) + 10_000) < _PAIR_WORK
        lonely = [v for v in found if not self.joints[v]][: _PAIR_WORK // (len(found) * (len(self.weights) + 10_000))]
        for v in found if every else lonely:
            checkpoint()
            for u in found.keys() - {v, *self.joints[v]}:
                if not (every and u < v):
                    counts = self.pair(v, u) * min(self.sizes[v], self.sizes[u]) / self.total
                    if best := _canonical(counts, _SURE_PARTNER / len(found)):
                        found[v].append((best[0], self.model.variables[u].name, best[1]))
                        found[u] += [(best[0], self.model.variables[v].name, best[1][::-1])] * every
        return {v: {name: scores for _, name, scores in sorted(own)[-_MOST_UNLINKED:]} for v, own in found.items()}


def _canonical(counts: Floats, level: float) -> tuple[float, _Scores] | None:
    """By correspondence analysis, if Pearson's test finds the pair dependent. A state with few cases scores 0."""
    from scipy.special import chdtrc

    kept = counts.sum(axis=1) >= 2 * BASE, counts.sum(axis=0) >= 2 * BASE
    table = counts[np.ix_(*kept)]
    if min(table.shape) < 2 or not (table.any(axis=0).all() and table.any(axis=1).all()):
        return None
    margins = table.sum(axis=1) / table.sum(), table.sum(axis=0) / table.sum()
    residuals = (table / table.sum() - np.outer(*margins)) / np.sqrt(np.outer(*margins))
    if chdtrc((len(table) - 1) * (table.shape[1] - 1), (residuals**2).sum() * table.sum()) > level:
        return None
    left, sizes, right = np.linalg.svd(residuals)
    sign, scores = np.sign(left[abs(left[:, 0]).argmax(), 0]), [np.zeros(len(own)) for own in kept]
    for own, chosen, vector, margin in zip(scores, kept, (left[:, 0], right[0]), margins, strict=True):
        own[chosen] = (sign * vector * np.sqrt(sizes[0] / margin)).round(1) + 0.0
    return float(sizes[0] ** 2 * table.sum()), (tuple(scores[0].tolist()), tuple(scores[1].tolist()))


def _homogeneity(
    old: Floats, old_size: float, new: Floats, new_size: float, moves: _Moves = _EXACT, pooled: int = 0
) -> float:
    """The p-value of the G-test. Its mean over the `moves` is the chance of so extreme a count after random rounding.

    States that were `pooled` because chance made them rare keep their degrees of freedom.
    """
    from scipy.special import chdtrc, rel_entr

    # Rounding is small beside the sampling error of many cases.
    fewer = np.minimum(old, 1 - old) * old_size
    # A count that shows as 0 may have been any that is suppressed.
    steps = np.where(fewer < 1, max(*moves, 0), np.array(moves)[:, None]) * (fewer < _FEW)
    moved = (old + np.sign(new - old) * np.minimum(steps / old_size, abs(new - old))).clip(0, 1)
    if moves == _FURTHEST:  # a count that shows at all was too large to suppress
        moved = moved.clip(np.minimum(old, BASE / old_size), np.maximum(old, 1 - BASE / old_size))
    counts = np.stack(np.broadcast_arrays(moved * old_size, new * new_size), axis=1)
    totals = counts.sum(axis=1, keepdims=True)
    expected = counts.sum(axis=2, keepdims=True) * totals / totals.sum(axis=2, keepdims=True)
    freedom = ((totals > 1e-6).sum(axis=(1, 2)) - 1 + pooled).clip(1)
    return float(chdtrc(freedom, 2 * rel_entr(counts, expected).sum(axis=(1, 2)).clip(0)).mean())


def _one_share(old: float, old_size: float, new: float, new_size: float, moves: _Moves) -> float:
    return _homogeneity(np.array([old, 1 - old]), old_size, np.array([new, 1 - new]), new_size, moves)


def _missing(sample: _Sample, v: int, old: ColumnProfile, moves: _Moves) -> Shift:
    share = min(1, sample.counts(v)[-1] / sample.total)
    p_value = _one_share(old.missing, old.cases, share, sample.sizes[v], moves)
    return Shift(sample.model.variables[v].name, "missing", "", {}, old.missing, share, p_value)


def _shares(sample: _Sample, v: int, old: ColumnProfile, moves: _Moves) -> Iterator[Shift]:
    variable, counts = sample.model.variables[v], np.array(sample.counts(v)[:-1])
    if old.shares and old.missing < 1 and counts.any():
        before, after = np.array([*old.shares, 0]), counts / counts.sum()
        size = sample.sizes[v] * counts.sum() / sample.total
        known = old.cases * (1 - old.missing)
        # Random rounding adds its variance to that of a typical count. A small one is moved instead.
        if moves == _ROUNDED and (variance := known * before @ (before * (1 - before))) >= _FEW / 2:
            known /= 1 + BASE**2 / 6 / variance
        # States too rare to have a share are tested together.
        shown = before > 0
        was, now = np.append(before[shown], max(0, 1 - before.sum())), np.append(after[shown], after[~shown].sum())
        # Of those that could as well have had a share, chance chose the ones with the fewest cases.
        near = ~shown & (after * known >= 1)
        pooled = max(0, int(near.sum()) - 1)
        singly = moves == _FURTHEST and shown.sum() > 2  # several counts are not all rounded furthest at once
        p_value = _homogeneity(was, known, now, size, _EXACT if singly else moves, pooled)
        if singly or shown.sum() > 3:  # among many states, a test of each is quicker to see that one moved
            pairs = zip(*((before[shown | near], after[shown | near]) if pooled else (was, now)), strict=True)
            each = [_one_share(a, known, b, size, moves) for a, b in pairs]
            p_value = min(1, 2 * p_value, 2 * (int(shown.sum()) + pooled) * min(each))
        k = int(abs(after - before).argmax())
        if after[-1] >= abs(after - before).max() / 2:
            k = variable.size
        elif variable.size == 2:
            k = next(iter(states_of_interest(variable)))
        state = (*variable.states, " or ".join(sample.others.get(v, [])[:3]))[k]
        yield Shift(variable.name, "shares", state, {}, float(before[k]), float(after[k]), p_value)


def _association(sample: _Sample, v: int, columns: Mapping[int, ColumnProfile]) -> Iterator[Shift]:
    """z-tests of two means, with the larger of the two variances."""
    column, variables = columns[v], sample.model.variables
    parts = sample.association(v, column)
    if column.partners:
        parts = {u: own for u, own in parts.items() if variables[u].name in column.partners}
    elif len(sample.codes) < sum(not own.hidden for own in variables):
        return  # An older lock has only the sum over all partners.
    if not (column.association and parts):
        return
    before = sum(column.partners[variables[u].name] for u in parts) if column.partners else column.association[0]
    after, deviation = sample.moments(sum(parts.values()))
    old_size = min(columns[u].cases for u in (v, *parts) if u in columns)
    new_size = min(sample.sizes[u] for u in (v, *parts))
    # A model flatters the cases that it was fitted to, by about its parameters over their number (Akaike).
    # Scores may have far fewer than a table. Those count twice, as the partner was chosen for its strength.
    sizes = ((variables[v].size - 1, variables[u].size - 1, u in sample.joints[v]) for u in parts)
    optimism = sum(a * b if linked else min(a * b, 2 * (a + b - 1)) for a, b, linked in sizes) / old_size
    rounding = 0.0005 * len(parts) ** 0.5
    gap = max(0, after - before - rounding, before - after - optimism - rounding)

    def beyond(gap: float, *deviations: float) -> float:
        return math.erfc(gap / max(*deviations, 1e-6) / math.sqrt(2 / old_size + 2 / new_size)) / 2

    p_value = 2 * beyond(gap, column.association[1], deviation) / (1 - _SWAPS_PART)
    # The ratio against a swap has two states' parameters, and each flatters it twice.
    flattery = 4 * sum(variables[u].size - 1 for u in parts) / old_size + 0.0005
    for a, b, (was, spread) in column.swaps if len(parts) == len(column.partners) else ():
        now, deviation = sample.moments(sample.against_swap(v, column, a, b))
        p_value = min(p_value, beyond(was - flattery - now, spread, deviation) * len(column.swaps) / _SWAPS_PART)
    shift = max((_furthest(sample, v, u, column) for u in parts), key=lambda found: found[0])[1]
    yield replace(shift, p_value=min(1, p_value))


def _furthest(sample: _Sample, v: int, u: int, column: ColumnProfile) -> tuple[float, Shift]:
    """The cell of P(v | u) in which the cases are furthest from the lock, and by how much for their number."""
    counts, (child, parent) = sample.pair(v, u), (sample.model.variables[k] for k in (v, u))
    if (joint := sample.joints[v].get(u)) is None:
        joint = np.array(column.shares)[:, None] * np.maximum(1 + np.outer(*column.scores[parent.name]), 0)
    before, after = (table / np.maximum(table.sum(axis=0), 1e-300) for table in (joint, counts))
    gaps = abs(after - before) * np.sqrt(counts.sum(axis=0))
    k, j = np.unravel_index(gaps.argmax(), gaps.shape)
    given = {parent.name: parent.states[j]}
    shift = Shift(child.name, "association", child.states[k], given, float(before[k, j]), float(after[k, j]), 1)
    return float(gaps[k, j]), shift
