"""Reads a source row by row, for prediction and for messages."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bnspec.core.arrays import Bools, Codes
from bnspec.core.diagnostics import Span
from bnspec.core.executor import checkpoint
from bnspec.core.tables import Assignment
from bnspec.core.variable import Variable
from bnspec.data.coded import code_type
from bnspec.data.coding.cells import Cells, Faults, Unknowns, codes, far_rows
from bnspec.data.coding.sampling import (
    row_weights,
)
from bnspec.data.files.batches import Batch, Column, DataFile
from bnspec.data.files.header import Header
from bnspec.data.files.opening import open_files
from bnspec.data.files.source import Source


@dataclass(frozen=True, eq=False)
class CodedBatch:
    codes: Codes
    """(variables, rows). A variable without a column is missing throughout."""
    columns: Mapping[int, int]
    """The column of each variable that has one."""
    file: DataFile
    batch: Batch
    names: tuple[str, ...]
    """The header of the source's first file."""
    unknowns: Unknowns
    far: Mapping[int, Bools]
    """For each variable that has any, the rows whose number is far outside the cases. They are coded as gaps."""

    @property
    def present(self) -> tuple[int, ...]:
        return tuple(self.columns)

    @property
    def cells(self) -> pa.RecordBatch:
        """The rows as they were written, as text, in the columns of the first file."""
        header, arrays, names = Header(self.file, self.names), [], []
        for c, name in enumerate(self.names):
            if name or c == 0:
                places = [c] if self.names == self.file.names else header.every(name)
                arrays.append(self.batch.columns[places[0]].cells() if places else pa.nulls(self.batch.rows, "string"))
                names.append(name)
        return pa.RecordBatch.from_arrays(arrays, names)


def read_rows(source: Source, variables: Sequence[Variable]) -> Iterator[CodedBatch]:
    """At least one batch from each file, which may have only some of the variables' columns."""
    wanted = [variable.heading for variable in variables if not variable.hidden]
    names: tuple[str, ...] = ()
    for file in open_files(source, wanted):
        names = names or file.names
        header = Header(file, wanted)
        columns = {v: c for v, variable in enumerate(variables) if (c := _column(header, variable)) is not None}
        for batch in _batches(file):
            checkpoint()
            coded, faults = np.empty((len(variables), batch.rows), code_type(variables)), Faults()
            unknowns, far = Unknowns(), dict[int, Bools]()
            for v, variable in enumerate(variables):
                coded[v] = variable.size
                if v in columns:
                    cells = Cells(file, batch, columns[v], unknowns if source.unknown == "missing" else None)
                    with faults.gathering():
                        coded[v] = codes(cells, variable)
                        if variable.plausible and (rows := far_rows(cells, variable, coded[v])).any():
                            coded[v, rows], far[v] = variable.size, rows
            faults.check()
            yield CodedBatch(coded, columns, file, batch, names, unknowns, far)


def _batches(file: DataFile) -> Iterator[Batch]:
    every, part = range(len(file.names)), None
    for part in file.parts(every):
        yield part()
    if part is None:
        yield Batch(0, dict.fromkeys(every, Column.of([])), lambda *_: file.span)


def unused_columns(file: DataFile, variables: Sequence[Variable]) -> list[str]:
    header = Header(file, [name for variable in variables for name in (variable.heading, variable.name)])
    used = {c for name in header.wanted for c in header.every(name)}
    return [name for c, name in enumerate(file.names) if name and c not in used]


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
        if weight := source.weight or rows.file.weight:
            c = Header(rows.file, ()).require(weight, source.spans)
            hits &= row_weights(Cells(rows.file, rows.batch, c), whole=False) > 0
        if hits.any():
            return rows.batch.place(int(hits.argmax()), rows.columns.get(len(states) - 1, 0))
    return Span(rows.file.span.file)
