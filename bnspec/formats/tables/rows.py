"""Reads rows in the order of their file, for prediction and for messages."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bnspec.core.arrays import Codes
from bnspec.core.data import code_type
from bnspec.core.diagnostics import Span
from bnspec.core.knowledge import Assignment
from bnspec.core.variable import Variable
from bnspec.core.workers import checkpoint
from bnspec.formats.tables.cells import Cells, Faults, codes, counts
from bnspec.formats.tables.opening import Header, tables
from bnspec.formats.tables.source import Source
from bnspec.formats.tables.table import Batch, Column, Table


@dataclass(frozen=True, eq=False)
class Rows:
    codes: Codes
    """(variables, rows). A variable without a column is missing throughout."""
    columns: Mapping[int, int]
    """The column of each variable that has one."""
    table: Table
    batch: Batch
    names: tuple[str, ...]
    """The header of the source's first file."""

    @property
    def present(self) -> tuple[int, ...]:
        return tuple(self.columns)

    @property
    def cells(self) -> pa.RecordBatch:
        """The rows as they were written, as text, in the columns of the first file."""
        header, arrays, names = Header(self.table, self.names), [], []
        for c, name in enumerate(self.names):
            if name or c == 0:
                places = [c] if self.names == self.table.names else header.every(name)
                arrays.append(self.batch.columns[places[0]].cells() if places else pa.nulls(self.batch.rows, "string"))
                names.append(name)
        return pa.RecordBatch.from_arrays(arrays, names)


def read_rows(source: Source, variables: Sequence[Variable]) -> Iterator[Rows]:
    """At least one batch from each file, which may have only some of the variables' columns."""
    wanted = [variable.heading for variable in variables if not variable.hidden]
    names: tuple[str, ...] = ()
    for table in tables(source, wanted):
        names = names or table.names
        header = Header(table, wanted)
        columns = {v: c for v, variable in enumerate(variables) if (c := _column(header, variable)) is not None}
        for batch in _batches(table):
            checkpoint()
            coded, faults = np.empty((len(variables), batch.rows), code_type(variables)), Faults()
            for v, variable in enumerate(variables):
                with faults.gathering():
                    coded[v] = codes(Cells(table, batch, columns[v]), variable) if v in columns else variable.size
            faults.check()
            yield Rows(coded, columns, table, batch, names)


def _batches(table: Table) -> Iterator[Batch]:
    every, part = range(len(table.names)), None
    for part in table.parts(every):
        yield part()
    if part is None:
        yield Batch(0, dict.fromkeys(every, Column.of([])), lambda *_: table.span)


def _column(header: Header, variable: Variable) -> int | None:
    """Samples of a model are headed by its variables' names, so a name serves where the column is absent."""
    if variable.hidden:
        return None
    c = header.find(variable.heading)
    return header.find(variable.name) if c is None and variable.name not in header.wanted else c


def locate(source: Source, variables: Sequence[Variable], assignment: Assignment | Mapping[int, int]) -> Span:
    """Where the first case with the given states is, or just the file if there is none."""
    states = dict(assignment)
    for rows in read_rows(source, [variables[v] for v in states]):
        hits = (rows.codes == np.array(list(states.values()))[:, None]).all(axis=0)
        if source.weight:
            c = Header(rows.table, ()).require(source.weight, source.spans)
            hits &= counts(Cells(rows.table, rows.batch, c)) > 0
        if hits.any():
            return rows.batch.place(int(hits.argmax()), rows.columns.get(len(states) - 1, 0))
    return Span(rows.table.span.file)
