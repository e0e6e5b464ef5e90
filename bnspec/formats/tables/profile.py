"""Sums up what each column of a file holds, for drafting a spec."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.diagnostics import BnspecError, error
from bnspec.core.variable import DEFAULT_MISSING, fold
from bnspec.formats.tables.cells import Cells, doubt, plain_numbers
from bnspec.formats.tables.opening import Header, tables
from bnspec.formats.tables.source import Source
from bnspec.formats.tables.strays import refuse_strays

_MOST_TEXTS = 2000
_GAPS = frozenset(map(fold, DEFAULT_MISSING))


@dataclass
class Profile:
    name: str
    gaps: Counter[str] = field(default_factory=Counter)
    """Cells that hold a default marker."""
    words: Counter[str] = field(default_factory=Counter)
    """Cells that are no numbers. Past a few thousand different ones, the rest are left out."""
    numerals: Counter[str] = field(default_factory=Counter)
    """Numbers as they were written, with the same limit."""
    spelled: dict[str, str | None] = field(default_factory=dict)
    """The number that each of `numerals` spells, and None for each of `words`."""
    values: Floats = field(default_factory=lambda: np.empty(0))
    """Every different number, rising."""
    counts: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    doubt: BnspecError | None = None
    _parts: list[tuple[Floats, Ints]] = field(default_factory=list)

    def add(self, cells: Cells) -> None:
        if len(self.words) > _MOST_TEXTS:
            return
        column = cells.column
        counts = np.bincount(column.indices, minlength=len(column.values))
        bulk = max(len(self.numerals), len(counts)) > _MOST_TEXTS
        values = plain_numbers(cells, ()) if bulk else np.full(len(counts), np.nan)
        for i in np.flatnonzero(np.isnan(values) & (counts > 0)).tolist():
            text = column.values[i].as_py() or ""
            if fold(text) in _GAPS:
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
        known = ~np.isnan(values) & (counts > 0)
        self._parts.append((values[known], counts[known]))

    def finish(self) -> None:
        values, counts = map(np.concatenate, zip(*self._parts, strict=True))
        self._parts.clear()
        self.values, places = np.unique(values + 0.0, return_inverse=True)
        self.counts = np.bincount(places, counts, len(self.values)).astype(np.int64)


def profile(source: Source) -> tuple[int, list[Profile]]:
    """The number of rows of a single file, and a profile of each named column."""
    table = next(tables(source, ()))
    header = Header(table, table.names)
    profiles = {c: Profile(name) for c, name in enumerate(table.names) if name and header.find(name) is not None}
    rows = 0
    for part in table.parts(list(profiles)):
        batch = part()
        refuse_strays(table, batch, {})
        rows += batch.rows
        for c, column in profiles.items():
            column.add(Cells(table, batch, c))
    if not rows:
        raise error("no-rows", "the data have a header and no cases", table.span)
    for column in profiles.values():
        column.finish()
    return rows, list(profiles.values())
