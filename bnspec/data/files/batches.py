"""What every kind of file is read into: batches of columns, each a few texts and an index for every row.

pyarrow imports pandas, which takes longer than reading a small file, whenever it converts from Python or to numpy.
The helpers here go through buffers instead.
"""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from bnspec.core.arrays import Bools, Codes
from bnspec.core.diagnostics import Span
from bnspec.data.coded import Whole
from bnspec.data.files.numbers import SAMPLE_ROWS, Marks, in_doubt, judge

BATCH_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class Column:
    values: pa.Array
    """Arrow strings, some of which no row may use. A null is a cell that is missing whatever the markers are."""
    indices: Whole
    """Each row's place in `values`."""
    typed: bool = False
    """The values were numbers or Booleans, not text, so a decimal mark is a point."""

    @staticmethod
    def of(cells: Sequence[str | None]) -> Column:
        places = {text: place for place, text in enumerate(dict.fromkeys(cells))}
        return Column(strings(list(places)), np.fromiter(map(places.__getitem__, cells), np.int32, len(cells)))

    @cached_property
    def texts(self) -> list[str | None]:
        return list(self.values.to_pylist())

    def text(self, row: int) -> str:
        return self.values[self.indices[row]].as_py() or ""

    def used(self) -> Bools:
        """Which of the values some row has."""
        used = np.zeros(len(self.values), np.bool_)
        used[self.indices] = True
        return used

    def taking(self, rows: Whole) -> Column:
        is_identity = len(self.indices) < len(rows) and self.indices.tolist() == list(range(len(self.indices)))
        return Column(self.values, rows if is_identity else self.indices.take(rows), self.typed)

    def cells(self) -> pa.Array:
        return self.values.cast(pa.string()).take(from_numpy(self.indices))


@dataclass(frozen=True, eq=False)
class Batch:
    rows: int
    columns: Mapping[int, Column]
    """By position in the header."""
    place: Callable[[int, int], Span]
    """Where the cell of a row and a column is. It may be slow."""


PendingBatch = Callable[[], Batch]
"""The work of parsing a batch, which any thread may do."""


@dataclass(frozen=True, eq=False)
class Categories:
    """The values that a column's type allows."""

    values: Sequence[str | None] = ()
    ordered: bool = False
    declared: bool = False
    """Someone listed them in the file, so they keep their order, and each is a state however it is spelt."""
    codes: Mapping[str, str] = field(default_factory=dict)
    """What the file stores for each label."""


@dataclass(frozen=True)
class Subheader:
    """Rows below the header that look like more of it, such as the questions of a survey or units."""

    rows: int
    span: Span
    certain: bool
    """If so, they are passed over."""


@dataclass(frozen=True, eq=False)
class DataFile:
    names: tuple[str, ...]
    """The header's cells, "" for a column with no name."""
    span: Span
    parts: Callable[[Sequence[int]], Iterator[PendingBatch]]
    """The rows in order, with at least the given columns."""
    marks: Callable[[int], Marks]
    """How a column writes its numbers."""
    categories: Callable[[int], Categories] = lambda _: Categories()
    decimal: str | None = None
    """The decimal mark, if the user has named it."""
    weight: str | None = None
    """The column that counts each row's cases, in a format that reserves one."""
    identifier: str | None = None
    """Likewise, the one that numbers the cases."""
    subheader: Subheader | None = None
    has_indices: bool = False
    """Whether `#0` stands for a variable's first state, as in Netica."""


def recoded(indices: Whole, codes: Codes) -> Codes:
    """`codes[indices]`. numpy would widen small indices first, which takes longer than the look-up."""
    if indices.itemsize == codes.itemsize == 1:
        cells, table = indices.tobytes(), codes.tobytes()[:256]
        is_identity = table == bytes(range(len(table)))
        return np.frombuffer(cells if is_identity else cells.translate(table.ljust(256)), np.uint8)
    return codes.take(indices)


def to_numpy(array: pa.Array, dtype: DTypeLike) -> NDArray[Any]:
    """A view of numbers. What it holds in the place of a null is arbitrary."""
    return np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))[array.offset :]


def from_numpy(values: NDArray[Any], valid: Bools | None = None) -> pa.Array:
    buffers = [_validity(valid), pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _validity(valid: Bools | None) -> pa.Buffer | None:
    return None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))


def strings(texts: Sequence[str | None]) -> pa.Array:
    encoded = [(text or "").encode(errors="replace") for text in texts]
    valid = np.array([text is not None for text in texts]) if None in texts else None
    offsets = np.array([0, *accumulate(map(len, encoded))], np.int32)
    buffers = [_validity(valid), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(texts), buffers)


def mixed_column(cells: Sequence[object]) -> Column:
    """Cells of any type, None for a gap."""
    kinds = set(map(type, cells))
    if kinds <= {str, type(None)}:
        return Column.of(cast(Sequence[str | None], cells))
    texts = [None if cell is None else cell_text(cell) for cell in cells]
    if not any(isinstance(cell, str) and ("." in cell or "," in cell) for cell in cells):
        return replace(Column.of(texts), typed=True)
    # A further zero keeps the number 1.234 apart from the text, which may mean a thousand and more.
    for row, (cell, text) in enumerate(zip(cells, texts, strict=True)):
        if text and not isinstance(cell, str) and in_doubt(text, Marks.UNKNOWN):
            texts[row] = f"{text}0"
    return Column.of(texts)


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


def batch_rows(columns: Sequence[int]) -> int:
    return max(1 << 14, BATCH_CELLS // max(1, len(columns)))


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def own_marks(cells: Sequence[object]) -> Marks:
    """A column of text among typed ones has only its own cells to go by."""
    return judge([{cell for cell in cells[:SAMPLE_ROWS] if isinstance(cell, str)}])[0]


def from_arrow(array: pa.Array | pa.ChunkedArray) -> Column:
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if pa.types.is_dictionary(array.type) and (array.null_count or array.type.index_type != pa.int32()):
        array = array.dictionary_decode()
    if pa.types.is_nested(array.type) or pa.types.is_null(array.type) or isinstance(array.type, pa.BaseExtensionType):
        return mixed_column(array.to_pylist())
    if pa.types.is_float16(array.type):
        array = array.cast(pa.float32())
    if not pa.types.is_dictionary(array.type):
        array = array.dictionary_encode("encode")
    values, indices = array.dictionary, to_numpy(array.indices, np.int32)
    if is_text(values.type):
        return Column(values, indices)
    if pa.types.is_floating(values.type):
        import pyarrow.compute as pc

        values = pc.if_else(pc.is_nan(values), pa.nulls(len(values), values.type), values)
    if pa.types.is_floating(values.type) or pa.types.is_integer(values.type) or pa.types.is_decimal(values.type):
        return Column(values.cast(pa.string()), indices, typed=True)
    texts = [None if value is None else cell_text(value) for value in values.to_pylist()]
    return Column(strings(texts), indices, typed=pa.types.is_boolean(values.type))
