"""Sums up what each column of a file holds."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.diagnostics import BnspecError, error
from bnspec.core.variable import DEFAULT_MISSING, fold
from bnspec.data.coding.cells import Cells, doubt, plain_numbers
from bnspec.data.files.batches import Categories, DataFile
from bnspec.data.files.header import GAPS, Header
from bnspec.data.files.numbers import Marks, in_doubt, shown_marks
from bnspec.data.files.opening import open_files
from bnspec.data.files.source import Source
from bnspec.data.files.strays import refuse_strays

_MOST_TEXTS = 2000


@dataclass
class Profile:
    name: str
    categories: Categories
    gaps: Counter[str] = field(default_factory=Counter)
    """Cells that hold a default marker."""
    words: Counter[str] = field(default_factory=Counter)
    """Cells that are no numbers. Past a few thousand different ones, the rest are left out."""
    numerals: Counter[str] = field(default_factory=Counter)
    """Numbers as they were written, with the same limit."""
    spelled: dict[str, str | None] = field(default_factory=dict)
    """The number that each of `numerals` spells, and None for each of `words`."""
    censored: dict[str, tuple[str, float]] = field(default_factory=dict)
    """The sign and the limit of each of `words` that is a bound, such as `<5`."""
    values: Floats = field(default_factory=lambda: np.empty(0))
    """Every different number, rising."""
    counts: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    doubt: BnspecError | None = None
    guess: str = ""
    """A cell such as 1.234 whose point nothing shows to be the decimal mark."""
    marks: set[Marks] = field(default_factory=set)
    """The decimal marks that its numbers show."""
    needs_mark: bool = False
    """Whether it has a number such as 1.234, which can be read in two ways."""
    _parts: list[tuple[Floats, Ints]] = field(default_factory=list)

    def add(self, cells: Cells) -> None:
        if len(self.words) > _MOST_TEXTS:
            return
        column = cells.column
        counts = np.bincount(column.indices, minlength=len(column.values))
        bulk = max(len(self.numerals), len(counts)) > _MOST_TEXTS
        values = plain_numbers(cells, ()) if bulk else np.full(len(counts), np.nan)
        unread = np.flatnonzero(np.isnan(values) & (counts > 0)).tolist()
        if not column.typed and not cells.file.decimal:
            texts = [column.values[i].as_py() or "" for i in {*unread, *range(min(len(counts), _MOST_TEXTS))}]
            self.marks |= shown_marks(texts)
            self.guess = self.guess or (cells.guess[0] if cells.guess else "")
            self.needs_mark = self.needs_mark or any(in_doubt(text, Marks.UNKNOWN) for text in texts)
        for i in unread:
            text = column.values[i].as_py() or ""
            if fold(text) in GAPS and not (self.categories.declared and text in DEFAULT_MISSING[2:]):
                self.gaps[text.strip()] += int(counts[i])
                continue
            spelled = cells.plain(text)
            if spelled is None and cells.in_doubt(text):
                self.doubt = self.doubt or doubt(text, self.name, cells.first(i))
            if spelled is not None and math.isfinite(float(spelled)):
                values[i] = float(spelled)
            else:
                spelled = None
            tally = self.words if spelled is None else self.numerals
            if text in tally or len(tally) <= _MOST_TEXTS:
                tally[text] += int(counts[i])
                self.spelled[text] = spelled
                if (censored := cells.censored(text)) and math.isfinite(limit := float(censored[1])):
                    self.censored[text] = censored[0], limit
        known = ~np.isnan(values) & (counts > 0)
        self._parts.append((values[known], counts[known]))

    def finish(self) -> None:
        values, counts = map(np.concatenate, zip(*self._parts, strict=True))
        self._parts.clear()
        self.values, places = np.unique(values + 0.0, return_inverse=True)
        self.counts = np.bincount(places, counts, len(self.values)).astype(np.int64)


@dataclass(frozen=True)
class FileProfile:
    source: Source
    """With whatever had to be found out to read the file."""
    file: DataFile
    rows: int
    columns: list[Profile]
    """Each that has a name."""


def profile(source: Source) -> FileProfile:
    try:
        file = next(open_files(source, ()))
    except BnspecError as failure:
        if failure.diagnostics[0].code != "which-sheet":
            raise
        from bnspec.data.files.workbook import main_sheet

        return profile(replace(source, sheet=main_sheet(source.paths[0], source)))
    if file.subheader:
        return replace(
            found := profile(replace(source, skip=file.subheader.rows)),
            file=replace(found.file, subheader=file.subheader),
        )
    header = Header(file, file.names)
    named = [c for c, name in enumerate(file.names) if name and header.find(name) is not None]
    profiles = {c: Profile(file.names[c], file.categories(c)) for c in named}
    rows = 0
    for part in file.parts(named):
        batch = part()
        refuse_strays(file, batch, {})
        rows += batch.rows
        for c, column in profiles.items():
            column.add(Cells(file, batch, c))
    if not rows:
        raise error("no-rows", "the data have a header and no cases", file.span)
    for column in profiles.values():
        column.finish()
    if mark := _late_mark(file, profiles):
        return replace(profile(replace(source, decimal=mark)), file=file)
    return FileProfile(source, file, rows, list(profiles.values()))


def _late_mark(file: DataFile, columns: dict[int, Profile]) -> Literal[".", ","] | None:
    """The decimal mark that the whole columns show, where a reader, which goes by the first rows, would miss it."""
    needing = {c: column for c, column in columns.items() if column.needs_mark}
    shown = set().union(*(column.marks for column in needing.values()))
    if len(shown) != 1 or not all(column.marks for column in needing.values()):
        return None
    if shown == {Marks.COMMA}:
        return "," if any(file.marks(c) is not Marks.COMMA for c in needing) else None
    return "." if any(column.doubt for column in needing.values()) else None
