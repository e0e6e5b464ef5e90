"""Cases before their numeric columns are cut, so that held-out cases can be set aside first."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from bnspec.core.arrays import Codes, Floats, Ints
from bnspec.core.diagnostics import BnspecError, Diagnostic, Span, error
from bnspec.core.seeds import generator
from bnspec.core.variable import Variable
from bnspec.data.auto_bins import round_cuts, with_bins
from bnspec.data.coded import Data, Whole, distinct, stacked
from bnspec.data.design import Design
from bnspec.data.means import Measurements, Totals, bin_totals, with_means

MOST_DRAWN = 10**9 - 1


@dataclass(frozen=True, eq=False)
class Cases:
    """The distinct rows in sorted order. Whatever is drawn from them is drawn a case or a group at a time."""

    variables: tuple[Variable, ...]
    codes: Codes
    """As `Data.codes`. A binned variable's known cells hold 0."""
    weights: Ints
    """How many cases each row holds."""
    numbers: Mapping[int, Floats] = field(default_factory=dict)
    """Each binned variable's value in each row, NaN where it is missing."""
    spans: Mapping[str, Span] = field(default_factory=dict)
    """Where the variables are declared, by name."""
    warnings: tuple[Diagnostic, ...] = ()
    """What the reader of the file would have the user check."""
    design: Design | None = None
    """With an entry for each row, if the cases have survey weights or groups."""
    group_labels: frozenset[str] = frozenset()
    """Of all the groups that were read."""
    totals: Totals = field(default_factory=dict)
    """Of the columns that were cut as they were read."""
    measurements: Measurements | None = None
    """The numbers behind `totals`, if a fraction of the cases is to be held out."""
    automatic: frozenset[int] = frozenset()
    """The binned variables that are cut at round numbers."""

    @staticmethod
    def of(
        variables: Sequence[Variable],
        columns: Iterable[Whole],
        weights: Ints | None = None,
        numbers: Mapping[int, Floats] = {},
        survey: Ints | None = None,
        groups: Ints | None = None,
        measured: Mapping[int, Floats] = {},
    ) -> Cases:
        """Cases from rows in any order, with a column of codes for each variable."""
        levels: dict[int, Floats] = {}

        def ranks(v: int) -> Ints:
            levels[v], places = np.unique(numbers[v] + 0.0, return_inverse=True)  # adding 0 turns -0.0 into 0.0
            return places

        sampling = [column for column in (survey, groups) if column is not None]
        keys: Iterable[Whole] = chain(columns, map(ranks, sorted(numbers)), sampling)
        measurements = Measurements.of(keys := list(keys), weights, measured) if measured else None
        merged, weights = distinct(keys, weights)
        codes = stacked(merged, variables, len(weights))
        cases = Cases(tuple(variables), codes, weights, {v: values[next(merged)] for v, values in levels.items()})
        cases = replace(cases, measurements=measurements)
        if not sampling:
            return cases
        survey = np.ones_like(weights) if survey is None else next(merged).astype(np.int64)
        return replace(cases, design=Design(weights, survey, None if groups is None else next(merged).astype(np.int64)))

    @property
    def row_totals(self) -> Ints:
        """What each row weighs in a share: its cases, times any survey weight."""
        return self.design.totals if self.design else self.weights

    @cached_property
    def count(self) -> int:
        return int(self.weights.sum())

    def missing(self, v: int) -> int:
        """How many cases lack variable `v`."""
        return int(self.weights[self.codes[v] == self.variables[v].size].sum())

    def with_bins(self, counts: Mapping[int, int]) -> Cases:
        """The same cases, with so many automatic bins for each of these variables."""
        variables, codes = list(self.variables), self.codes.copy()
        for v, count in counts.items():
            variables[v] = with_bins(variables[v], count)
            codes[v] = np.isnan(self.numbers[v]) * count
        return replace(self, variables=tuple(variables), codes=codes, automatic=frozenset(counts))

    def split(self, fraction: float, seed: int) -> tuple[Cases, Cases]:
        """The training cases, and the `fraction` that is held out."""
        size = round(fraction * self.count)
        if (places := self._shuffled_groups(2, generator(seed, "split"))) is not None:
            ends = np.bincount(places, self.weights).cumsum()[:-1]
            return self.apart(self.weights * (places <= abs(ends - size).argmin()))
        if not 0 < size < self.count:
            raise error("too-few-cases", f"holding out {fraction:g} of {self.count} cases leaves one part empty")
        return self.apart(_draw(self.weights, size, generator(seed, "split")))

    def folds(self, k: int, seed: int) -> list[Ints]:
        """For each of `k` folds, how many of each row's cases it holds out. Each case is held out once."""
        if k > self.count:
            raise error("too-few-cases", f"{self.count} cases cannot make {k} folds", hint="lower `folds`")
        rng, left, folds = generator(seed, "folds"), self.weights, []
        if (places := self._shuffled_groups(k, rng)) is not None:
            return [self.weights * (places % k == fold) for fold in range(k)]
        for fold in range(k):
            held = _draw(left, (self.count + fold) // k, rng)
            left = left - held
            folds.append(held)
        return folds

    def coded(self, like: Sequence[Variable] | None = None) -> Data:
        """Data in which binned variables are cut at these cases' quantiles, or where `like` cuts them."""
        variables = tuple(like or self._cut())
        if not self.numbers and not self.design:
            return Data(variables, self.codes, self.weights)
        columns = (
            binned(self.numbers[v], variable) if v in self.numbers else self.codes[v]
            for v, variable in enumerate(variables)
        )
        if self.design:
            return Data.sampled(variables, stacked(columns, variables, len(self.weights)), self.design)
        merged, weights = distinct(columns, self.weights)
        return Data(variables, stacked(merged, variables, len(weights)), weights)

    def apart(self, held: Ints) -> tuple[Cases, Cases]:
        """The training cases and the held-out ones of a fold."""
        training = self._reweighted(self.weights - held)
        if self.measurements:
            kept = self.measurements.taking(self.weights - held)
            survey = training.design.weights if training.design else None
            training = replace(training, measurements=kept, totals=kept.totals(self.variables, training.codes, survey))
        return training, self._reweighted(held)

    def _reweighted(self, weights: Ints) -> Cases:
        keep = weights > 0
        numbers = {v: values[keep] for v, values in self.numbers.items()}
        codes, design = np.compress(keep, self.codes, axis=1), self.design and self.design.taking(weights)
        return replace(self, codes=codes, weights=weights[keep], numbers=numbers, design=design, measurements=None)

    def _shuffled_groups(self, parts: int, rng: np.random.Generator) -> Ints | None:
        """The place of each row's group in a random order, if there are groups."""
        if self.design is None or self.design.groups is None:
            return None
        present, groups = np.unique(self.design.groups, return_inverse=True)
        if len(present) < parts:
            message = f"{parts} parts need as many groups, and the data have {len(present)}"
            raise error("too-few-cases", message, hint="lower `folds`, or give `data.test` a file")
        return rng.permutation(len(present))[groups]

    def _cut(self) -> list[Variable]:
        variables = list(self.variables)
        faults: list[Diagnostic] = []
        weights = self.row_totals
        for v, values in self.numbers.items():
            if v in self.automatic and (known := ~np.isnan(values)).any():
                cuts = round_cuts(values[known], weights[known], variables[v].size)
                variables[v] = replace(variables[v], cuts=cuts)
                continue
            name = variables[v].name
            spans = [self.spans[name]] if name in self.spans else []
            try:
                variables[v] = replace(variables[v], cuts=_cuts(variables[v], values, weights, self.weights, spans))
            except BnspecError as failure:
                faults += failure.diagnostics
        if faults:
            raise BnspecError(*faults)
        own = {v: bin_totals(x, binned(x, variables[v]), weights, variables[v].size) for v, x in self.numbers.items()}
        return with_means(variables, {**self.totals, **own})


def binned(values: Floats, variable: Variable) -> Ints:
    """The codes of numbers, by the variable's cuts. NaN is missing."""
    return np.where(np.isnan(values), variable.size, np.searchsorted(variable.cuts, values, side="right"))


def quantiles(values: Floats, weights: Ints, bins: int) -> tuple[float, ...]:
    """The inner cuts of equal shares, interpolated as `numpy.quantile` does on the rows written out one a case."""
    order = np.argsort(values)
    values, ends = values[order], np.cumsum(weights[order])
    cuts = []
    for k in range(1, bins):
        rank, share = divmod((int(ends[-1]) - 1) * k, bins)
        low, high = values[np.searchsorted(ends, [rank, rank + (share > 0)], side="right")].tolist()
        # Twelve digits drop the noise of the arithmetic. A cut stays between its neighbours all the same.
        cut = float(f"{low * (1 - share / bins) + high * (share / bins):.12g}")
        cuts.append(cut if low < cut <= high else high)
    return tuple(cuts)


def _cuts(variable: Variable, values: Floats, weights: Ints, cases: Ints, spans: Sequence[Span]) -> tuple[float, ...]:
    known = ~np.isnan(values)
    if not known.any():
        raise error("empty-column", f"`{variable.name}` has no numbers to find bins from", *spans, hint="give `cuts`")
    values, weights, cases = values[known], weights[known], cases[known]
    cuts = quantiles(values, weights, variable.size)
    for low, high in pairwise((float(values.min()), *cuts)):
        if low == high:
            raise error(
                "tied-cuts",
                f"`{variable.name}` cannot be cut into {variable.size} equal bins: "
                f"{cases[values == low].sum()} of its {cases.sum()} training values are {low:.12g}",
                *spans,
                hint=f"give `cuts` or fewer `bins`, or list {low:.12g} under `missing` if it means not known",
            )
    return cuts


def _draw(weights: Ints, size: int, rng: np.random.Generator) -> Ints:
    """How many of each row's cases are among `size` drawn without replacement."""
    if weights.sum() > MOST_DRAWN:
        raise error("too-large", f"cannot split more than {MOST_DRAWN:,} cases", hint="give `data.test` a file")
    return rng.multivariate_hypergeometric(weights, size)
