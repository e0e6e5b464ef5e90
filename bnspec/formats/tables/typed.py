"""Parquet files and DataFrames, whose columns have types."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from bnspec.core.diagnostics import Span, error
from bnspec.core.files import reading
from bnspec.formats.tables.header import header_names
from bnspec.formats.tables.numbers import Marks
from bnspec.formats.tables.source import Source
from bnspec.formats.tables.table import BATCH_CELLS, Batch, Column, Part, Table, cell_text, strings, to_numpy

if TYPE_CHECKING:
    import pandas as pd


def open_parquet(path: Path, source: Source) -> Table:
    import pyarrow.parquet as pq

    with _parquet_errors(path, source), path.open("rb"), pq.ParquetFile(path) as file:
        schema = file.schema_arrow
    # pandas stores an index without a name as a column.
    names = header_names(["" if name.startswith("__index_level_") else name for name in schema.names])

    def parse(record: pa.RecordBatch, columns: Sequence[int], start: int) -> Batch:
        with _parquet_errors(path, source):
            found = {c: _from_arrow(record.column(schema.names[c])) for c in columns}
        return Batch(record.num_rows, found, lambda row, _: Span(f"{path}, row {start + row + 1}"))

    def parts(columns: Sequence[int]) -> Iterator[Part]:
        chosen, start = [schema.names[c] for c in columns], 0
        texts = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
        with _parquet_errors(path, source), pq.ParquetFile(path, read_dictionary=texts, pre_buffer=False) as file:
            for record in file.iter_batches(_batch_rows(columns), columns=chosen):
                yield partial(parse, record, columns, start)
                start += record.num_rows

    marks = [_marks(pa.types.is_floating(kind) or pa.types.is_decimal(kind), source) for kind in schema.types]
    return Table(names, Span(str(path)), parts, marks.__getitem__)


def open_frame(frame: pd.DataFrame, source: Source) -> Table:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise error("bad-data", f"the data must be a pandas DataFrame, not a {type(frame).__name__}")
    arrays = [series.array for _, series in frame.items()]

    @cache
    def categories(c: int) -> tuple[list[str | None], bool]:
        array = arrays[c]
        if not isinstance(array, pd.Categorical):
            return [], False
        values = array.categories
        return list(map(cell_text, values.to_numpy() if values.dtype == np.float32 else values.tolist())), bool(
            array.ordered
        )

    def parse(columns: Sequence[int], start: int, stop: int) -> Batch:
        found = {}
        for c in columns:
            array = arrays[c]
            if isinstance(array, pd.Categorical):
                # A gap's code is -1.
                found[c] = Column(pa.array([None, *categories(c)[0]], pa.string()), array.codes[start:stop] + 1)
            else:
                found[c] = _from_pandas(array if stop - start == len(frame) else array[start:stop])
        return Batch(stop - start, found, lambda row, _: Span(f"the DataFrame, at index {frame.index[start + row]}"))

    def parts(columns: Sequence[int]) -> Iterator[Part]:
        step = _batch_rows(columns)
        for start in range(0, len(frame), step):
            yield partial(parse, columns, start, min(start + step, len(frame)))

    names = header_names([cell_text(name) for name in frame.columns.tolist()])
    return Table(names, Span("the DataFrame"), parts, lambda c: _marks(arrays[c].dtype.kind == "f", source), categories)


def _batch_rows(columns: Sequence[int]) -> int:
    return max(1 << 14, BATCH_CELLS // max(1, len(columns)))


def _marks(is_number: bool, source: Source) -> Marks:
    return Marks(source.decimal) if source.decimal and not is_number else Marks.PLAIN


@contextmanager
def _parquet_errors(path: Path, source: Source) -> Iterator[None]:
    with reading(path, *source.spans):
        try:
            yield
        except (pa.ArrowException, ValueError, OverflowError) as failure:
            raise OSError(f"it is not a sound Parquet file ({failure})") from None


def _from_pandas(array: Any) -> Column:
    import pandas as pd

    is_special = isinstance(array.dtype, pd.SparseDtype | pd.IntervalDtype | pd.PeriodDtype)
    if not is_special and (array.dtype.kind in "biuf" or hasattr(array, "__arrow_array__")):
        return _from_arrow(pa.array(array))
    objects = np.asarray(array, object)
    if pd.api.types.infer_dtype(objects) == "string":
        codes, values = pd.factorize(objects)
        return Column(strings([None, *values]), codes + 1)
    # Factorizing would merge True with 1.
    return Column.of([None if gap else cell_text(cell) for cell, gap in zip(objects, pd.isna(objects), strict=True)])


def _from_arrow(array: pa.Array | pa.ChunkedArray) -> Column:
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if pa.types.is_dictionary(array.type) and (array.null_count or array.type.index_type != pa.int32()):
        array = array.dictionary_decode()
    if pa.types.is_nested(array.type) or pa.types.is_null(array.type) or isinstance(array.type, pa.BaseExtensionType):
        return Column.of(_texts(array))
    if pa.types.is_float16(array.type):
        array = array.cast(pa.float32())
    if not pa.types.is_dictionary(array.type):
        array = array.dictionary_encode("encode")
    values = array.dictionary
    if pa.types.is_floating(values.type):
        import pyarrow.compute as pc

        values = pc.if_else(pc.is_nan(values), pa.nulls(len(values), values.type), values)
    is_plain = (
        pa.types.is_integer,
        pa.types.is_floating,
        pa.types.is_decimal,
        pa.types.is_string,
        pa.types.is_large_string,
    )
    values = values.cast(pa.string()) if any(test(values.type) for test in is_plain) else strings(_texts(values))
    return Column(values, to_numpy(array.indices, np.int32))


def _texts(array: pa.Array) -> list[str | None]:
    return [None if value is None else cell_text(value) for value in array.to_pylist()]
