"""Arrow arrays of any type, as columns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from bnspec.formats.tables.numbers import SAMPLE_ROWS, Marks, judge
from bnspec.formats.tables.table import BATCH_CELLS, Column, cell_text, mixed_column, strings, to_numpy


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
    return Column(strings([None if value is None else cell_text(value) for value in values.to_pylist()]), indices)
