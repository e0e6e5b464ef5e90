"""Sorts rows and merges the equal ones, in little more memory than their bits."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bnspec.core.arrays import Ints

Whole = NDArray[np.integer[Any]]


@dataclass
class _Word:
    """Neighbouring columns packed into 32 bits a row, the first one highest."""

    bits: NDArray[np.uint32]
    widths: list[int]


def distinct(columns: Iterable[Whole], weights: Ints | None) -> tuple[Iterator[Whole], Ints]:
    """The columns of the distinct rows in sorted order, and their summed weights. Rows of weight 0 are left out.

    Columns go in and come out one at a time, so that the caller need never hold two copies of a large table.
    """
    words = _pack(columns)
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
    return _unpack(words), totals


def _pack(columns: Iterable[Whole]) -> list[_Word]:
    words: list[_Word] = []
    for column in columns:
        width = max(1, int(column.max(initial=0)).bit_length())
        if words and sum(words[-1].widths) + width <= 32:
            word = words[-1]
            word.bits <<= width
            np.bitwise_or(word.bits, column, out=word.bits, dtype=np.uint32, casting="unsafe")
            word.widths.append(width)
        else:
            words.append(_Word(column.astype(np.uint32), [width]))
    return words


def _unpack(words: list[_Word]) -> Iterator[Whole]:
    while words:
        word = words.pop(0)
        shift = sum(word.widths)
        for width in word.widths:
            shift -= width
            column = np.empty(len(word.bits), np.min_scalar_type((1 << width) - 1))
            np.right_shift(word.bits, shift, out=column, casting="unsafe")
            column &= (1 << width) - 1
            yield column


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
