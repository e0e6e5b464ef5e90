"""Reads a source as distinct cases, for learning."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, Literal

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import BnspecError, Span, error, listing
from bnspec.core.executor import Executor, cores
from bnspec.core.variable import DEFAULT_MISSING, Variable, fold
from bnspec.data.cases import Cases
from bnspec.data.coding.cells import MOST_FAULTS, Cells, Faults, Unknowns, cut_numbers, shown
from bnspec.data.coding.columns import BinnedColumn, ColumnReader, DeclaredColumn, DiscoveredColumn
from bnspec.data.coding.sampling import (
    Labels,
    group_labels,
    group_numbers,
    is_table,
    row_weights,
    weight_line,
    which_kind,
)
from bnspec.data.design import whole_weights
from bnspec.data.files.batches import DataFile, PendingBatch, Subheader
from bnspec.data.files.header import Header
from bnspec.data.files.opening import open_files
from bnspec.data.files.source import Source
from bnspec.data.files.strays import refuse_strays
from bnspec.data.means import Totals, added, bin_totals

MOST_CASES = 10**15
WEIGHT_NAMES = {"n", "count", "counts", "freq", "frequency", "cases", "numcases"}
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
    kind: Literal["count", "survey"] | None = "count",
    group: str | None = None,
    training_groups: Collection[str] = (),
    will_split: bool = False,
) -> Cases:
    """The cases of the declared `variables`, followed with `discover` by the other columns, sorted by name.

    A variable without states takes those seen. One whose index is in `bins` has states, and no cuts yet.
    `missing` is for `group` and discovered columns. `spans` are the spec's lines, by variable or ignored column.
    `not_counts` are columns known to be no weights, which unlike those in `ignore` need not be there.
    `kind` is that of the source's weights. With None they are counts if the rows look like a table of counts.
    `training_groups` are labels that no row may have in the column `group`.
    With `will_split`, the numbers of columns with cuts are kept, for the means of the training cases alone.
    """
    reader = _Reader(source, ignore, spans, discover, kind == "survey", group, training_groups, missing, will_split)
    for v, variable in enumerate(variables):
        if variable.hidden:
            continue
        if v in bins:
            reader.readers[v] = BinnedColumn(variable)
        elif variable.states:
            reader.readers[v] = DeclaredColumn(variable)
        else:
            reader.readers[v] = DiscoveredColumn(variable, True, reader.where(variable.name))
    found = list(variables)
    opened = open_files(source, reader.wanted())
    first = next(opened)
    if not source.weight:
        reader.source = source = replace(source, weight=reader.own_weight(first))
    if discover:
        for name in reader.others(first, found):
            reader.readers[len(found)] = DiscoveredColumn(
                Variable(name, (), missing=tuple(missing)), False, [first.span]
            )
            found.append(reader.readers[len(found)].variable)
    if not found:
        raise error("no-variables", f"{first.span.file} has no column to make a variable of", *source.spans)
    tasks = chain.from_iterable(map(reader.tasks, chain([first], opened)))
    with reader.faults.gathering():
        for coded in Executor(min(jobs or cores(), _MOST_THREADS)).stream(tasks):
            reader.add(coded)
        found = reader.finish(found)
    reader.faults.check()
    cases = reader.cases(found)
    name = fold(source.weight or "")
    is_unclear = not kind and name != fold(first.weight or "")
    if (
        source.weight
        and is_unclear
        and not is_table(cases, np.concatenate(reader.weights), is_named=name in WEIGHT_NAMES)
    ):
        raise which_kind(source.weight, *reader.where(source.weight))
    if not source.weight and not discover and not bins and len(cases.weights) == cases.count > 2:
        _refuse_counts([name for name in reader.others(first) if fold(name) not in map(fold, not_counts)], first)
    return cases


def _refuse_counts(unused: Sequence[str], file: DataFile) -> None:
    """For rows that are all different, as those of a contingency table are."""
    for name in unused:
        if fold(name) in WEIGHT_NAMES:
            hint = f"add `{weight_line(name, 'count')}` to `data` if it does, or `ignore: [{name}]` if not"
            raise error("bad-weight", f"does the column `{name}` count each row's cases?", file.span, hint=hint)


@dataclass
class _CodedPart:
    rows: int = 0
    weights: Floats | None = None
    groups: Labels | None = None
    parts: dict[int, Any] = field(default_factory=dict)
    totals: dict[int, Floats] = field(default_factory=dict)
    measured: dict[int, Floats] = field(default_factory=dict)
    faults: dict[int, BnspecError] = field(default_factory=dict)
    unknowns: Unknowns = field(default_factory=Unknowns)


@dataclass
class _Reader:
    source: Source
    ignore: Collection[str]
    spans: Mapping[str, Span]
    discover: bool
    is_survey: bool
    group: str | None
    training_groups: Collection[str]
    missing: Sequence[str]
    will_split: bool
    readers: dict[int, ColumnReader] = field(default_factory=dict)
    rows: int = 0
    weights: list[Floats] = field(default_factory=list)
    groups: list[Labels] = field(default_factory=list)
    faults: Faults = field(default_factory=Faults)
    unknowns: Unknowns = field(default_factory=Unknowns)
    totals: Totals = field(default_factory=dict)
    measured: list[dict[int, Floats]] = field(default_factory=list)
    failed: set[int] = field(default_factory=set)
    """Variables whose columns have shown errors, and are read no further."""

    @property
    def discovers_states(self) -> bool:
        """If not, a row that is no case shows by its cells."""
        return any(isinstance(column, DiscoveredColumn) for column in self.readers.values())

    def where(self, name: str) -> tuple[Span, ...]:
        return (self.spans[name],) if name in self.spans else ()

    def wanted(self) -> list[str]:
        columns = [column.variable.heading for column in self.readers.values()]
        return [*columns, *self.ignore, *filter(None, [self.source.weight, self.group])]

    def own_weight(self, file: DataFile) -> str | None:
        """The column of counts that the file's format reserves, unless the spec has another use for it."""
        return None if fold(file.weight or "") in map(fold, self.wanted()) else file.weight

    def others(self, file: DataFile, variables: Sequence[Variable] = ()) -> list[str]:
        """The names of the columns that nothing claims."""
        header = Header(file, self.wanted())
        claimed = {c for name in self.wanted() for c in header.every(name)}
        names = sorted({name for c, name in enumerate(file.names) if name and c not in claimed} - {file.identifier})
        for variable in variables:
            if variable.name in names:
                raise error(
                    "repeated-variable",
                    f"the column `{variable.name}` has the name of a variable that does not read it",
                    *self.where(variable.name),
                    file.span,
                    hint="list the column under `data.ignore`, or rename the variable",
                )
        return names

    def tasks(self, file: DataFile) -> Iterator[Callable[[], _CodedPart]]:
        header, faults = Header(file, self.wanted()), Faults()
        places, weight, group = {}, None, None
        for v, column in self.readers.items():
            with faults.gathering():
                otherwise = ". Name one under `column`, or add `hidden: true` if it was not recorded"
                places[v] = header.require(column.variable.heading, self.where(column.variable.name), otherwise)
        for name in self.ignore:
            if not header.every(name):
                with faults.gathering():
                    header.require(name, self.where(name))
        if self.source.weight:
            with faults.gathering():
                weight = header.require(self.source.weight, self.where(self.source.weight) or self.source.spans)
        if self.group:
            with faults.gathering():
                group = header.require(self.group, self.where(self.group))
        if file.subheader and not file.subheader.certain and self.discovers_states:
            faults.found += _subheader(file.subheader).diagnostics
        counted = [] if self.source.weight else [*filter(None, [self.own_weight(file)])]
        if extra := self.others(file) if self.discover else counted:
            faults.found += error("extra-column", f"the first file lacks {listing(extra)}", file.span).diagnostics
        faults.check()
        # A first column without a name holds row labels, as R and pandas write them.
        nameless = [c for c, name in enumerate(file.names) if c and not name and self.discover and file.span.line]
        columns = sorted({*places.values(), *nameless, *(c for c in (weight, group) if c is not None)})
        for part in file.parts(columns):
            yield partial(self.read, file, part, places, weight, group, nameless)

    def read(
        self,
        file: DataFile,
        part: PendingBatch,
        places: Mapping[int, int],
        weight: int | None,
        group: int | None,
        nameless: Sequence[int],
    ) -> _CodedPart:
        batch = part()
        refuse_strays(file, batch, {c: self.readers[v].variable for v, c in places.items()})
        for c in nameless:
            filled = np.array([bool(text and text.strip()) for text in batch.columns[c].texts])
            Cells(file, batch, c).refuse(filled, _nameless)
        coded, cases = _CodedPart(batch.rows), None
        if weight is not None:
            coded.weights = row_weights(Cells(file, batch, weight), whole=not self.is_survey)
            cases = (coded.weights > 0 if self.is_survey else coded.weights).astype(np.int64)
        if group is not None:
            coded.groups = group_labels(Cells(file, batch, group), coded.weights, self.training_groups, self.missing)
        unknowns = coded.unknowns if self.source.unknown == "missing" else None
        for v in sorted(places.keys() - self.failed.copy()):
            try:
                cells, variable = Cells(file, batch, places[v], unknowns), self.readers[v].variable
                coded.parts[v] = self.readers[v].read(cells, cases)
                if variable.cuts and isinstance(self.readers[v], DeclaredColumn):
                    values = cut_numbers(cells, variable)
                    coded.totals[v] = bin_totals(values, coded.parts[v], coded.weights, variable.size)
                    if self.will_split:
                        coded.measured[v] = values
            except BnspecError as failure:
                coded.faults[v] = failure
        return coded

    def add(self, coded: _CodedPart) -> None:
        self.rows += coded.rows
        self.totals = added([self.totals, coded.totals])
        self.measured.append(coded.measured)
        self.unknowns.add(coded.unknowns)
        if coded.weights is not None:
            self.weights.append(coded.weights)
        if coded.groups:
            self.groups.append(coded.groups)
        for v in sorted(self.readers.keys() - self.failed):
            try:
                if v in coded.faults:
                    raise coded.faults[v]
                self.readers[v].add(coded.parts[v])
            except BnspecError as failure:
                self.failed.add(v)
                self.faults.found += failure.diagnostics
        if len(self.faults.found) >= MOST_FAULTS or len(self.failed) == len(self.readers):
            self.faults.check()

    def finish(self, variables: list[Variable]) -> list[Variable]:
        """The variables with the states that were seen."""
        cases = (weights > 0 if self.is_survey else weights for weights in self.weights)
        total = sum(map(np.sum, cases)) if self.weights else self.rows
        if not total:
            raise error("no-rows", "the data have a header and no cases", *self.source.spans)
        if total > MOST_CASES:
            raise error("too-large", f"the weights add up to more than {MOST_CASES:,}", *self.source.spans)
        for v in sorted(self.readers.keys() - self.failed):
            with self.faults.gathering():
                variables[v] = self.readers[v].finish()
        return variables

    def cases(self, variables: list[Variable]) -> Cases:
        readers = self.readers
        # Undeclared columns come last, so leaving out the empty ones moves no declared variable.
        kept = {v: variable for v, variable in enumerate(variables) if variable.states}
        if not kept:
            raise error("no-variables", "the data have no column to make a variable of", *self.source.spans)
        undeclared = [g.variable for g in readers.values() if isinstance(g, DiscoveredColumn) and not g.declared]
        if len(undeclared) > 2 and all(variable.name in variable.states for variable in undeclared):
            message = "each column's name is also one of its values, so the first row looks like a case"
            raise error("no-header", message, *self.source.spans, hint="add a row of names above it")
        columns = (readers[v].codes() if v in readers else np.full(self.rows, kept[v].size, np.uint16) for v in kept)
        numbers = {v: column.numbers for v, column in readers.items() if isinstance(column, BinnedColumn)}
        weights = np.concatenate(self.weights) if self.weights else None
        survey = whole_weights(weights) if weights is not None and self.is_survey else None
        counts = None if weights is None else (weights > 0 if self.is_survey else weights).astype(np.int64)
        groups, labels = group_numbers(self.groups, weights) if self.groups else (None, frozenset[str]())
        measured = {v: np.concatenate([part.pop(v) for part in self.measured]) for v in [*self.measured[0]]}
        cases = Cases.of(list(kept.values()), columns, counts, numbers, survey, groups, measured)
        warnings = [w for column in readers.values() for w in column.warnings()]
        warnings += self.unknowns.warnings(*self.source.spans)
        return replace(cases, spans=dict(self.spans), warnings=tuple(warnings), group_labels=labels, totals=self.totals)


def _subheader(found: Subheader) -> BnspecError:
    hint = f"add `skip: {found.rows}` to `data` if it is, or `skip: 0` if it is a case"
    return error("extra-header", "is this row a part of the header?", found.span, hint=hint)


def _nameless(text: str, span: Span) -> BnspecError:
    return error(
        "nameless-column", f"{shown(text)} is in a column with no name", span, hint="name or delete the column"
    )
