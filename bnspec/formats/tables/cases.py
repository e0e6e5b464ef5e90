"""Reads a source's cases, for learning."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np

from bnspec.core.arrays import Ints
from bnspec.core.cases import Cases
from bnspec.core.diagnostics import BnspecError, Span, error, listing
from bnspec.core.variable import DEFAULT_MISSING, Variable, fold
from bnspec.core.workers import checkpoint, cores
from bnspec.formats.tables.cells import MOST_FAULTS, Cells, Faults, counts, shown
from bnspec.formats.tables.gathering import Binned, Declared, Discovered, Gatherer
from bnspec.formats.tables.opening import Header, tables
from bnspec.formats.tables.rows import Rows, locate, read_rows
from bnspec.formats.tables.source import Source
from bnspec.formats.tables.strays import refuse_strays
from bnspec.formats.tables.table import Part, Table

__all__ = ["Rows", "locate", "read_cases", "read_rows"]

Outcome = TypeVar("Outcome")
MOST_CASES = 10**15
WEIGHT_NAMES = {"n", "count", "counts", "freq", "frequency", "cases"}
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
    not_counts: Collection[str] = (),
) -> Cases:
    """The cases of the declared `variables`, followed with `discover` by the other columns, sorted by name.

    A variable without states takes those seen. One whose index is in `bins` has states, and no cuts yet.
    `missing` is for the discovered columns. `spans` are the spec's lines, by variable or ignored column.
    `not_counts` are columns known to be no weights, which unlike those in `ignore` need not be there.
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
    with reader.faults.gathering():
        for outcome in _in_order(tasks, min(jobs or cores(), _MOST_THREADS)):
            reader.add(outcome)
        found = reader.finish(found)
    reader.faults.check()
    cases = reader.cases(found)
    if not source.weight and not discover and not bins and len(cases.weights) == cases.count > 2:
        _refuse_counts([name for name in reader.others(first) if fold(name) not in map(fold, not_counts)], first)
    return cases


def _refuse_counts(unused: Sequence[str], table: Table) -> None:
    """For rows that are all different, as those of a contingency table are."""
    for name in unused:
        if fold(name) in WEIGHT_NAMES:
            hint = f"add `weight: {name}` to `data` if it does, or `ignore: [{name}]` if not"
            raise error("bad-weight", f"does the column `{name}` count each row's cases?", table.span, hint=hint)


@dataclass
class _Outcome:
    rows: int = 0
    weights: Ints | None = None
    parts: dict[int, Any] = field(default_factory=dict)
    faults: dict[int, BnspecError] = field(default_factory=dict)


@dataclass
class _Reader:
    source: Source
    ignore: Collection[str]
    spans: Mapping[str, Span]
    discover: bool
    gatherers: dict[int, Gatherer] = field(default_factory=dict)
    rows: int = 0
    weights: list[Ints] = field(default_factory=list)
    faults: Faults = field(default_factory=Faults)
    failed: set[int] = field(default_factory=set)
    """Variables whose columns have shown errors, and are read no further."""

    def where(self, name: str) -> tuple[Span, ...]:
        return (self.spans[name],) if name in self.spans else ()

    def wanted(self) -> list[str]:
        columns = [gatherer.variable.heading for gatherer in self.gatherers.values()]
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
                places[v] = header.require(gatherer.variable.heading, self.where(gatherer.variable.name))
        for name in self.ignore:
            if not header.every(name):
                with faults.gathering():
                    header.require(name, self.where(name))
        if self.source.weight:
            with faults.gathering():
                weight = header.require(self.source.weight, self.source.spans)
        if self.discover and (extra := self.others(table)):
            faults.found += error("extra-column", f"the first file lacks {listing(extra)}", table.span).diagnostics
        faults.check()
        # A first column without a name holds row labels, as R and pandas write them.
        nameless = [c for c, name in enumerate(table.names) if c and not name and self.discover and table.span.line]
        columns = sorted({*places.values(), *nameless, *([] if weight is None else [weight])})
        for part in table.parts(columns):
            yield partial(self.read, table, part, places, weight, nameless)

    def read(
        self, table: Table, part: Part, places: Mapping[int, int], weight: int | None, nameless: Sequence[int]
    ) -> _Outcome:
        batch = part()
        refuse_strays(table, batch, {c: self.gatherers[v].variable for v, c in places.items()})
        for c in nameless:
            filled = np.array([bool(text and text.strip()) for text in batch.columns[c].texts])
            Cells(table, batch, c).refuse(filled, _nameless)
        outcome = _Outcome(batch.rows, None if weight is None else counts(Cells(table, batch, weight)))
        for v in sorted(places.keys() - self.failed.copy()):
            try:
                outcome.parts[v] = self.gatherers[v].read(Cells(table, batch, places[v]), outcome.weights)
            except BnspecError as failure:
                outcome.faults[v] = failure
        return outcome

    def add(self, outcome: _Outcome) -> None:
        self.rows += outcome.rows
        if outcome.weights is not None:
            self.weights.append(outcome.weights)
        for v in sorted(self.gatherers.keys() - self.failed):
            try:
                if v in outcome.faults:
                    raise outcome.faults[v]
                self.gatherers[v].add(outcome.parts[v])
            except BnspecError as failure:
                self.failed.add(v)
                self.faults.found += failure.diagnostics
        if len(self.faults.found) >= MOST_FAULTS or len(self.failed) == len(self.gatherers):
            self.faults.check()

    def finish(self, variables: list[Variable]) -> list[Variable]:
        """The variables with the states that were seen."""
        total = sum(weights.sum(dtype=np.float64) for weights in self.weights) if self.weights else self.rows
        if not total:
            raise error("no-rows", "the data have a header and no cases", *self.source.spans)
        if total > MOST_CASES:
            raise error("too-large", f"the weights add up to more than {MOST_CASES:,}", *self.source.spans)
        for v in sorted(self.gatherers.keys() - self.failed):
            with self.faults.gathering():
                variables[v] = self.gatherers[v].finish()
        return variables

    def cases(self, variables: list[Variable]) -> Cases:
        gatherers = self.gatherers
        # Undeclared columns come last, so leaving out the empty ones moves no declared variable.
        kept = {v: variable for v, variable in enumerate(variables) if variable.states}
        if not kept:
            raise error("no-variables", "the data have no column to make a variable of", *self.source.spans)
        undeclared = [g.variable for g in gatherers.values() if isinstance(g, Discovered) and not g.declared]
        if len(undeclared) > 2 and all(variable.name in variable.states for variable in undeclared):
            message = "each column's name is also one of its values, so the first row looks like a case"
            raise error("no-header", message, *self.source.spans, hint="add a row of names above it")
        columns = (
            gatherers[v].codes() if v in gatherers else np.full(self.rows, kept[v].size, np.uint16) for v in kept
        )
        numbers = {v: gatherer.numbers for v, gatherer in gatherers.items() if isinstance(gatherer, Binned)}
        cases = Cases.of(list(kept.values()), columns, np.concatenate(self.weights) if self.weights else None, numbers)
        warnings = [
            w for gatherer in gatherers.values() if isinstance(gatherer, Discovered) for w in gatherer.warnings()
        ]
        return replace(cases, spans=dict(self.spans), warnings=tuple(warnings))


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
