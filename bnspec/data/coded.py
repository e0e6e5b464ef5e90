"""Cases with every cell coded as a state, sorted, and with equal rows merged: what learning and fitting work on."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bnspec.core.arrays import Codes, Floats, Ints
from bnspec.core.seeds import generator
from bnspec.core.variable import Variable
from bnspec.data.design import Design

_PILOT_CASES = 20_000

Whole = NDArray[np.integer[Any]]


def code_type(variables: Sequence[Variable]) -> type[np.unsignedinteger[Any]]:
    return np.uint8 if all(variable.size <= 255 for variable in variables) else np.uint16


def stacked(columns: Iterable[Whole], variables: Sequence[Variable], rows: int) -> Codes:
    """The next column for each variable, in the layout of `Data.codes`."""
    codes: Codes = np.empty((len(variables), rows), code_type(variables))
    for row, column in zip(codes, columns, strict=False):
        row[:] = column
    return codes


@dataclass(frozen=True, eq=False)
class Sample:
    codes: Codes
    """As `Data.codes`, with a row for each of the design's entries."""
    design: Design


@dataclass(frozen=True, eq=False)
class Data:
    """The distinct rows in sorted order, so that nothing downstream depends on the order of a file."""

    variables: tuple[Variable, ...]
    codes: Codes
    """C-contiguous, (variables, rows). A missing cell holds its variable's `size`."""
    weights: Ints
    """At least 1. How many cases each row stands for or, in a survey, the sum of their weights."""
    scale: float = field(default=1.0, kw_only=True)
    """The independent cases that a weight of 1 is worth."""
    table_scales: Floats | None = field(default=None, kw_only=True)
    """The same for each variable's table, where groups make them differ."""
    sample: Sample | None = field(default=None, kw_only=True)
    """The cases behind the rows, if they have survey weights or groups."""

    @staticmethod
    def of(variables: Sequence[Variable], codes: Codes | Ints, weights: Ints | None = None, scale: float = 1.0) -> Data:
        """Data from rows in any order, laid out as `codes` is."""
        columns, weights = distinct(codes, weights)
        return Data(tuple(variables), stacked(columns, variables, len(weights)), weights, scale=scale)

    @staticmethod
    def sampled(variables: Sequence[Variable], codes: Codes, design: Design) -> Data:
        """Data from a row for each of the design's entries."""
        scale, table_scales = design.scales(codes, np.array([variable.size for variable in variables]))
        data = Data.of(variables, codes, design.totals, scale)
        return replace(data, table_scales=table_scales, sample=Sample(codes, design))

    def columns(self, chosen: Sequence[int]) -> Data:
        return Data.of([self.variables[v] for v in chosen], self.codes[list(chosen)], self.weights, self.scale)

    @cached_property
    def sizes(self) -> Ints:
        return np.array([variable.size for variable in self.variables], np.int64)

    @cached_property
    def cases(self) -> Ints:
        """How many cases each row holds, whatever their weights."""
        return distinct(self.sample.codes, self.sample.design.cases)[1] if self.sample else self.weights

    @cached_property
    def count(self) -> int:
        return int(self.cases.sum())

    @cached_property
    def total(self) -> int:
        return int(self.weights.sum())

    @property
    def worth(self) -> float:
        """The effective sample size."""
        return self.total * self.scale

    @cached_property
    def complete(self) -> bool:
        return bool((self.codes.max(axis=1, initial=0) < self.sizes).all())

    def reweighted(self, weights: Ints) -> Data:
        keep = weights > 0
        codes = np.compress(keep, self.codes, axis=1)
        return Data(self.variables, codes, weights[keep], scale=self.scale, table_scales=self.table_scales)

    def pilot(self, seed: int) -> Data:
        """A sample of very many cases, which does as well for the early steps of a search, or for choosing terms."""
        if min(len(self.weights), self.worth) <= 2 * _PILOT_CASES:
            return self
        drawn = self.reweighted(generator(seed, "pilot").binomial(self.weights, _PILOT_CASES / self.total))
        return Data(drawn.variables, drawn.codes, drawn.weights)

    def resampled(self, rng: np.random.Generator) -> Data:
        """About half the cases or groups, and at least one, drawn without replacement.

        Halves vary round the whole as much as fresh samples vary round the truth. So do draws with replacement, but
        their copies of a case look like dependence to a structure search.
        """
        while self.sample:
            if (cases := self.sample.design.half(rng)).any():
                codes = np.compress(cases > 0, self.sample.codes, axis=1)
                return Data.sampled(self.variables, codes, self.sample.design.taking(cases))
        while True:
            weights = rng.binomial(self.weights, 0.5)
            if weights.any() or not self.count:
                return self.reweighted(weights)


@dataclass
class _Word:
    """Neighbouring columns packed into one number a row, the first one highest."""

    bits: Whole
    widths: list[int]


def distinct(columns: Iterable[Whole], weights: Ints | None) -> tuple[Iterator[Whole], Ints]:
    """The columns of the distinct rows in sorted order, and their summed weights. Rows of weight 0 are left out.

    Columns go in and come out one at a time, so that the caller need never hold two copies of a large table.
    """
    # Bytes first, then words: numpy handles a byte several times faster than it widens one.
    layouts: list[list[int]] = []

    def packed_bytes() -> Iterator[tuple[Whole, int]]:
        for byte in _pack(((column, int(column.max(initial=1)).bit_length()) for column in columns), 8):
            layouts.append(byte.widths)
            yield byte.bits, sum(byte.widths)

    words = list(_pack(packed_bytes(), 32))
    order = _order(words)
    if weights is not None:
        order = order[(weights > 0)[order]]
    is_first = np.zeros(len(order), np.bool_)
    is_first[:1] = True
    for word in words:
        word.bits = word.bits.take(order)
        is_first[1:] |= word.bits[1:] != word.bits[:-1]
    starts = np.flatnonzero(is_first)
    for word in words:
        word.bits = word.bits.take(starts)
    totals = np.diff(starts, append=len(order)) if weights is None else np.add.reduceat(weights[order], starts)
    octets = chain.from_iterable(_unpack(words.pop(0)) for _ in range(len(words)))
    return chain.from_iterable(map(_unpack, map(_Word, octets, layouts))), totals


def _pack(columns: Iterable[tuple[Whole, int]], room: int) -> Iterator[_Word]:
    """Columns with their widths, in words of `room` bits. A wider column has a word to itself."""
    word = None
    for column, width in columns:
        if word and sum(word.widths) + width <= room:
            word.bits *= 1 << width
            word.bits += column.astype(word.bits.dtype, copy=False)
            word.widths.append(width)
            continue
        if word:
            yield word
        word = _Word(column.astype(_holding(max(width, room))), [width])
    if word:
        yield word


def _unpack(word: _Word) -> Iterator[Whole]:
    shift = sum(word.widths)
    for width in word.widths:
        shift -= width
        column = (word.bits >> shift).astype(_holding(width), copy=False)
        column &= (1 << width) - 1
        yield column


def _holding(width: int) -> type[np.unsignedinteger[Any]]:
    return np.uint8 if width <= 8 else np.uint32


def _order(words: list[_Word]) -> Ints:
    """A radix sort, last word first. Sorting keys that end in their position is stable, and far faster than argsort."""
    order = np.arange(len(words[0].bits))
    for word in reversed(words):
        keys = word.bits.take(order).astype(np.uint64)
        keys <<= 32
        keys |= np.arange(len(order), dtype=np.uint32)
        keys.sort()
        keys &= 0xFFFFFFFF
        order = order.take(keys.view(np.int64))
    return order
