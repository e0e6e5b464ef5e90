"""Opens a source's tables, and finds columns in them by name."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bnspec.core.diagnostics import Span, did_you_mean, error, listing
from bnspec.core.files import reading
from bnspec.core.variable import fold, tidy
from bnspec.formats.tables.source import Source
from bnspec.formats.tables.table import Table

MOST_COLUMNS = 20_000


def tables(source: Source, wanted: Collection[str]) -> Iterator[Table]:
    """A table for each file. The `wanted` columns help to find the sheet and the header."""
    if source.frame is not None:
        from bnspec.formats.tables.frame import open_frame

        yield replace(open_frame(source.frame), decimal=source.decimal)
        return
    for path in source.paths:
        table = _open(path, source, wanted)
        if len(table.names) > MOST_COLUMNS:
            raise error("too-large", f"`{path}` has more than {MOST_COLUMNS:,} columns", *source.spans)
        yield replace(table, decimal=source.decimal)


def _open(path: Path, source: Source, wanted: Collection[str]) -> Table:
    with reading(path, *source.spans), path.open("rb") as file:
        start = file.read(8)
    # The first bytes say what a file is more reliably than its name.
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from bnspec.formats.tables.workbook import open_workbook

        _refuse(path, source, "a workbook", "encoding", "separator")
        return open_workbook(path, source, wanted)
    if start.startswith(b"PAR1\x15") or path.suffix.lower() == ".parquet":
        from bnspec.formats.tables.parquet import open_parquet

        _refuse(path, source, "a Parquet file", "encoding", "separator", "sheet")
        return open_parquet(path, source)
    from bnspec.formats.tables.delimited import open_delimited

    _refuse(path, source, "a text file", "sheet")
    return open_delimited(path, source, wanted)


def _refuse(path: Path, source: Source, kind: str, *options: str) -> None:
    for option in options:
        if getattr(source, option) is not None:
            raise error("unused-option", f"`{option}` does not apply to `{path}`, which is {kind}", *source.spans)


class Header:
    """Finds a column by its exact name, else ignoring case and stray spaces."""

    def __init__(self, table: Table, wanted: Collection[str]) -> None:
        self.table = table
        self.wanted = set(map(tidy, wanted))
        self._alike: dict[str, list[int]] = {}
        for c, name in enumerate(table.names):
            self._alike.setdefault(fold(name), []).append(c)

    def every(self, name: str) -> list[int]:
        alike, names = self._alike.get(fold(name), []), self.table.names
        # With variables `a` and `A`, the column `a` is not also the column of `A`.
        return [c for c in alike if names[c] == tidy(name)] or [c for c in alike if names[c] not in self.wanted]

    def find(self, name: str) -> int | None:
        found = self.every(name)
        if len(found) > 1:
            raise error(
                "repeated-column",
                f"columns {found[0] + 1} and {found[1] + 1} are both named `{name}`",
                self.table.span,
                hint="rename or delete one",
            )
        return found[0] if found else None

    def require(self, name: str, spans: Sequence[Span]) -> int:
        c = self.find(name)
        if c is None:
            names = [name for name in self.table.names if name]
            raise error(
                "missing-column",
                f"there is no column `{name}` in {self.table.span.file}",
                *spans or [self.table.span],
                hint=did_you_mean(name, set(names) - self.wanted) or f"its columns are {listing(names)}",
            )
        return c
