"""Reads a source's cases, whole for learning or row by row for prediction."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from bnspec.core.arrays import Codes, Ints
from bnspec.core.cases import Cases
from bnspec.core.data import code_type
from bnspec.core.diagnostics import BnspecError, Diagnostic, Span, error, listing
from bnspec.core.variable import DEFAULT_MISSING, Variable
from bnspec.core.workers import checkpoint, cores
from bnspec.formats.tables.cells import Cells, Faults, codes, counts, shown
from bnspec.formats.tables.gathering import Binned, Declared, Discovered, Gatherer
from bnspec.formats.tables.opening import Header, tables
from bnspec.formats.tables.source import Source
from bnspec.formats.tables.table import Batch, Part, Table

Outcome = TypeVar("Outcome")
MOST_CASES = 10**15
_MOST_THREADS = 8


def read_cases(
    source: Source,
    variables: Sequence[Variable],
    *,
    bins: Collection[int] = (),
    discover: bool = False,
    ignore: Collection[str] = (),
    missing: Sequence[str] = DEFAULT_MISSING,
    spans: Mapping[str, Span] = {},
    jobs: int | None = None,
) -> Cases:
    """The cases of the declared `variables`, followed with `discover` by the other columns, sorted by name.

    A variable without states takes those seen. One whose index is in `bins` has states, and no cuts yet.
    `missing` is for the discovered columns. `spans` are the spec's lines, by variable or ignored column.
    """
    reader = _Reader(source, ignore, spans, discover)
    for v, variable in enumerate(variables):
        if variable.hidden:
            continue
        if v in bins:
            reader.gatherers[v] = Binned(variable)
        elif variable.states:
            reader.gatherers[v] = Declared(variable)
        else:
            reader.gatherers[v] = Discovered(variable, True, reader.where(variable.name))
    found = list(variables)
    opened = tables(source, reader.wanted())
    first = next(opened)
    if discover:
        for name in reader.others(first, found):
            reader.gatherers[len(found)] = Discovered(Variable(name, (), missing=tuple(missing)), False, [first.span])
            found.append(reader.gatherers[len(found)].variable)
    if not found:
        raise error("no-variables", f"{first.span.file} has no column to make a variable of", *source.spans)
    tasks = chain.from_iterable(map(reader.tasks, chain([first], opened)))
    for outcome in _in_order(tasks, min(jobs or cores(), _MOST_THREADS)):
        reader.add(outcome)
    return replace(reader.finish(found), spans={v.name: spans[v.name] for v in variables if v.name in spans})


@dataclass
class _Outcome:
    rows: int = 0
    weights: Ints | None = None
    parts: dict[int, Any] = field(default_factory=dict)
    faults: list[Diagnostic] = field(default_factory=list)


@dataclass
class _Reader:
    source: Source
    ignore: Collection[str]
    spans: Mapping[str, Span]
    discover: bool
    gatherers: dict[int, Gatherer] = field(default_factory=dict)
    rows: int = 0
    weights: list[Ints] = field(default_factory=list)

    def where(self, name: str) -> tuple[Span, ...]:
        return (self.spans[name],) if name in self.spans else ()

    def wanted(self) -> list[str]:
        columns = [_column(gatherer.variable) for gatherer in self.gatherers.values()]
        return [*columns, *self.ignore, *([self.source.weight] if self.source.weight else [])]

    def others(self, table: Table, variables: Sequence[Variable] = ()) -> list[str]:
        """The names of the columns that nothing claims."""
        header = Header(table, self.wanted())
        claimed = {c for name in self.wanted() for c in header.every(name)}
        names = sorted({name for c, name in enumerate(table.names) if name and c not in claimed})
        for variable in variables:
            if variable.name in names:
                raise error(
                    "repeated-variable",
                    f"the column `{variable.name}` has the name of a variable that does not read it",
                    *self.where(variable.name),
                    table.span,
                    hint="list the column under `data.ignore`, or rename the variable",
                )
        return names

    def tasks(self, table: Table) -> Iterator[Callable[[], _Outcome]]:
        header, faults = Header(table, self.wanted()), Faults()
        places, weight = {}, None
        for v, gatherer in self.gatherers.items():
            with faults.gathering():
                places[v] = header.require(_column(gatherer.variable), self.where(gatherer.variable.name))
        for name in self.ignore:
            if not header.every(name):
                with faults.gathering():
                    header.require(name, self.where(name))
        if self.source.weight:
            with faults.gathering():
                weight = header.require(self.source.weight, self.source.spans)
        if self.discover and (extra := self.others(table)):
            faults.add(*error("extra-column", f"the first file lacks {listing(extra)}", table.span).diagnostics)
        faults.check()
        # A first column without a name holds row labels, as R and pandas write them.
        nameless = [c for c, name in enumerate(table.names) if c and not name and self.discover and table.span.line]
        columns = sorted({*places.values(), *nameless, *([] if weight is None else [weight])})
        for part in table.parts(columns):
            yield partial(self.read, table, part, places, weight, nameless)

    def read(
        self, table: Table, part: Part, places: Mapping[int, int], weight: int | None, nameless: Sequence[int]
    ) -> _Outcome:
        batch, faults = part(), Faults()
        outcome = _Outcome(batch.rows)
        for c in nameless:
            with faults.gathering():
                filled = np.array([bool(text and text.strip()) for text in batch.columns[c].texts])
                Cells(table, batch, c).refuse(filled, _nameless)
        if weight is not None:
            with faults.gathering():
                outcome.weights = counts(Cells(table, batch, weight))
        for v, c in places.items():
            with faults.gathering():
                outcome.parts[v] = self.gatherers[v].read(Cells(table, batch, c), outcome.weights)
        faults.check()
        return outcome

    def add(self, outcome: _Outcome) -> None:
        self.rows += outcome.rows
        if outcome.weights is not None:
            self.weights.append(outcome.weights)
        for v, part in outcome.parts.items():
            self.gatherers[v].add(part)

    def finish(self, variables: list[Variable]) -> Cases:
        weights = np.concatenate(self.weights) if self.weights else None
        total = self.rows if weights is None else weights.sum(dtype=np.float64)
        if not total:
            raise error("no-rows", "the data have a header and no cases", *self.source.spans)
        if total > MOST_CASES:
            raise error("too-large", f"the weights add up to more than {MOST_CASES:,}", *self.source.spans)
        faults = Faults()
        for v, gatherer in self.gatherers.items():
            with faults.gathering():
                variables[v] = gatherer.finish()
        faults.check()
        columns = (
            self.gatherers[v].codes() if v in self.gatherers else np.full(self.rows, variable.size, np.uint16)
            for v, variable in enumerate(variables)
        )
        numbers = {v: gatherer.numbers for v, gatherer in self.gatherers.items() if isinstance(gatherer, Binned)}
        return Cases.of(variables, columns, weights, numbers)


def _column(variable: Variable) -> str:
    return variable.column or variable.name


def _nameless(text: str, span: Span) -> BnspecError:
    return error(
        "nameless-column", f"{shown(text)} is in a column with no name", span, hint="name or delete the column"
    )


def _in_order(tasks: Iterator[Callable[[], Outcome]], threads: int) -> Iterator[Outcome]:
    """The tasks' results, with only a few tasks in memory at once."""
    first = list(islice(tasks, 2))
    if len(first) < 2 or threads == 1:
        for task in chain(first, tasks):
            checkpoint()
            yield task()
        return
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[Outcome]] = deque()
        for task in chain(first, tasks):
            checkpoint()
            running.append(pool.submit(task))
            if len(running) > threads + 1:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@dataclass(frozen=True, eq=False)
class Rows:
    """A batch of rows in the order of the file."""

    codes: Codes
    """(variables, rows). A variable without a column is missing throughout."""
    present: tuple[int, ...]
    """The variables that have a column."""
    _table: Table
    _batch: Batch
    _names: tuple[str, ...]

    @property
    def cells(self) -> pa.RecordBatch:
        """The rows as they were written, in every column."""
        header, columns = Header(self._table, self._names), self._batch.columns
        arrays, names = [], []
        for c, name in enumerate(self._names):
            place = c if self._names == self._table.names else header.find(name) if name else None
            if name or (c == 0 and place is not None):
                arrays.append(pa.nulls(self._batch.rows, pa.string()) if place is None else columns[place].cells())
                names.append(name)
        return pa.RecordBatch.from_arrays(arrays, names)


def read_rows(source: Source, variables: Sequence[Variable]) -> Iterator[Rows]:
    """The rows in order, from files that may have only some of the variables."""
    wanted = [_column(variable) for variable in variables if not variable.hidden]
    names: tuple[str, ...] = ()
    for table in tables(source, wanted):
        names = names or table.names
        header = Header(table, wanted)
        places = {v: c for v, variable in enumerate(variables) if (c := _place(header, variable)) is not None}
        for part in table.parts(range(len(table.names))):
            checkpoint()
            batch, faults = part(), Faults()
            coded = np.empty((len(variables), batch.rows), code_type(variables))
            for v, variable in enumerate(variables):
                with faults.gathering():
                    coded[v] = codes(Cells(table, batch, places[v]), variable) if v in places else variable.size
            faults.check()
            yield Rows(coded, tuple(places), table, batch, names)


def _place(header: Header, variable: Variable) -> int | None:
    if variable.hidden:
        return None
    c = header.find(_column(variable))
    return header.find(variable.name) if c is None else c


def locate(source: Source, variables: Sequence[Variable], assignment: Any) -> Span:
    """Where the first case with the given states is. `assignment` pairs variables with states."""
    pairs = dict(assignment)
    chosen = [variables[v] for v in pairs]
    for rows in read_rows(source, chosen):
        hits = (rows.codes == np.array(list(pairs.values()))[:, None]).all(axis=0)
        header = Header(rows._table, ())
        if source.weight:
            hits &= counts(Cells(rows._table, rows._batch, header.require(source.weight, source.spans))) > 0
        if hits.any():
            return rows._batch.place(int(hits.argmax()), _place(header, chosen[-1]) or 0)
    return Span(str(source.paths[0]) if source.frame is None else "the DataFrame")
