"""What every kind of file is read into: batches of columns, each a few texts and an index for every row.

pyarrow imports pandas, which takes longer than reading a small file, whenever it converts from Python or to numpy.
The helpers here go through buffers instead.
"""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from bnspec.core.arrays import Bools
from bnspec.core.diagnostics import Span
from bnspec.core.distinct import Whole
from bnspec.formats.tables.numbers import Marks

BATCH_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class Column:
    values: pa.Array
    """Arrow strings, some of which no row may use. A null is a cell that is missing whatever the markers are."""
    indices: Whole
    """Each row's place in `values`."""

    @staticmethod
    def of(cells: Sequence[str | None]) -> Column:
        places = {text: place for place, text in enumerate(dict.fromkeys(cells))}
        return Column(strings(list(places)), np.fromiter(map(places.__getitem__, cells), np.int32, len(cells)))

    @cached_property
    def texts(self) -> list[str | None]:
        return list(self.values.to_pylist())

    def keeping(self, rows: Bools) -> Column:
        return Column(self.values, self.indices[rows])

    def cells(self) -> pa.Array:
        return self.values.take(from_numpy(self.indices))


@dataclass(frozen=True, eq=False)
class Batch:
    rows: int
    columns: Mapping[int, Column]
    """By position in the header."""
    place: Callable[[int, int], Span]
    """Where the cell of a row and a column is. It may be slow."""


Part = Callable[[], Batch]
"""The work of parsing a batch, which any thread may do."""


@dataclass(frozen=True, eq=False)
class Table:
    names: tuple[str, ...]
    """The header's cells, "" for a column with no name."""
    span: Span
    parts: Callable[[Sequence[int]], Iterator[Part]]
    """The rows in order, with at least the given columns."""
    marks: Callable[[int], Marks]
    """How a column writes its numbers."""
    categories: Callable[[int], tuple[Sequence[str | None], bool]] = lambda _: ((), False)
    """The values that a column's type allows, and whether it orders them."""


def to_numpy(array: pa.Array, dtype: DTypeLike) -> NDArray[Any]:
    """A view of numbers. What it holds in the place of a null is arbitrary."""
    return np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))[array.offset :]


def from_numpy(values: NDArray[Any], valid: Bools | None = None) -> pa.Array:
    buffers = [_validity(valid), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _validity(valid: Bools | None) -> pa.Buffer | None:
    return None if valid is None or valid.all() else pa.py_buffer(np.packbits(valid, bitorder="little"))


def strings(texts: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode(errors="replace") for text in texts]
    valid = np.array([text is not None for text in texts])
    offsets = np.array([0, *map(len, encoded)]).cumsum(dtype=np.int32)
    buffers = [_validity(valid), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def cell_text(value: object) -> str:
    """A typed cell as a text file would hold it."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
