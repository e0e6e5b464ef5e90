"""Spreadsheets."""

from __future__ import annotations

import zipfile
from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path

import python_calamine as calamine

from bnspec.core.diagnostics import Span, did_you_mean, error, listing
from bnspec.core.files import reading
from bnspec.core.variable import fold
from bnspec.formats.tables.header import find_header, header_names
from bnspec.formats.tables.numbers import SAMPLE_ROWS, Marks, judge
from bnspec.formats.tables.source import Source
from bnspec.formats.tables.strays import without_empty_rows
from bnspec.formats.tables.table import BATCH_CELLS, Batch, Column, Part, Table, cell_text, mixed_column

MOST_UNPACKED_BYTES = 1 << 31


def open_workbook(path: Path, source: Source, wanted: Collection[str]) -> Table:
    with reading(path, *source.spans), path.open("rb") as file:
        try:
            if zipfile.is_zipfile(file):
                with zipfile.ZipFile(file) as archive:
                    if sum(entry.file_size for entry in archive.infolist()) > MOST_UNPACKED_BYTES:
                        raise error(
                            "too-large", f"`{path}` unpacks to over 2 GiB", *source.spans, hint="save it as CSV"
                        )
            sheet = _sheet(calamine.CalamineWorkbook.from_path(path), path, source, wanted)
        except (calamine.CalamineError, zipfile.BadZipFile) as failure:
            raise OSError(f"it is not a sound workbook ({failure})") from None
    head = _head(sheet)
    r = find_header(head, wanted)
    if r is None:
        raise error("no-rows", f"sheet `{sheet.name}` of `{path}` is empty", *source.spans)
    names, name = header_names(head[r]), f"{path}[{sheet.name}]"

    def parse(rows: Sequence[Sequence[object]], first_line: int) -> Batch:
        def place(row: int, c: int) -> Span:
            cells = list(map(_text, rows[row]))
            column = sum(len(cell) + 3 for cell in cells[:c]) + 1
            return Span(name, first_line + row, column, len(cells[c]), " | ".join(cells))

        return without_empty_rows(Batch(len(rows), dict(enumerate(map(_column, zip(*rows, strict=True)))), place))

    def parts(_: Sequence[int]) -> Iterator[Part]:
        every: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
        rows = islice(every, r + 1, None)
        line = r + 2
        while batch := list(islice(rows, max(1, BATCH_CELLS // 8 // len(names)))):
            yield partial(parse, batch, line)
            line += len(batch)

    @cache
    def judged() -> list[Marks]:
        rows = list(islice(sheet.iter_rows(), r + 1, r + 1 + SAMPLE_ROWS))
        return judge([{cell for cell in column if isinstance(cell, str)} for column in zip(*rows, strict=True)])

    return Table(names, Span(name, r + 1, text=" | ".join(names)), parts, lambda c: judged()[c])


def _column(cells: Sequence[object]) -> Column:
    if calamine.CellError in set(map(type, cells)):
        cells = [_text(cell) if isinstance(cell, calamine.CellError) else cell for cell in cells]
    return mixed_column(cells)


def _text(cell: object) -> str:
    return cell.value if isinstance(cell, calamine.CellError) else cell_text(cell)


def _head(sheet: calamine.CalamineSheet) -> list[list[str]]:
    return [list(map(cell_text, row)) for row in islice(sheet.iter_rows(), 200)] if sheet.height else []


def _sheet(
    book: calamine.CalamineWorkbook, path: Path, source: Source, wanted: Collection[str]
) -> calamine.CalamineSheet:
    """The sheet that is named, or the only one that can hold the data."""
    if source.sheet is not None:
        for name in book.sheet_names:
            if fold(name) == fold(source.sheet):
                return book.get_sheet_by_name(name)
        hint = did_you_mean(source.sheet, book.sheet_names) or f"choose from {listing(book.sheet_names)}"
        raise error("unknown-sheet", f"`{path}` has no sheet `{source.sheet}`", *source.spans, hint=hint)
    sheets = _visible(book)
    if not sheets:
        raise error("no-rows", f"`{path}` has no visible sheet", *source.spans)
    merits = [_merit(sheet, wanted) for sheet in sheets]
    best = [sheet for sheet, merit in zip(sheets, merits, strict=True) if merit == max(merits)]
    if len(best) > 1 and any(max(merits)):
        raise error(
            "which-sheet",
            f"`{path}` has several sheets that may hold the data: {listing(sheet.name for sheet in best)}",
            *source.spans,
            hint="name one under `data.sheet`",
        )
    return best[0]


def _merit(sheet: calamine.CalamineSheet, wanted: Collection[str]) -> tuple[int, bool, bool]:
    """How many wanted columns a sheet has, and whether it has more than a column of notes."""
    head = _head(sheet)
    r = find_header(head, wanted)
    if r is None or r + 1 == len(head):
        return 0, False, False
    return len({*map(fold, wanted)} & {*map(fold, head[r])}), sheet.width > 1, True


def _visible(book: calamine.CalamineWorkbook) -> list[calamine.CalamineSheet]:
    return [
        book.get_sheet_by_name(about.name)
        for about in book.sheets_metadata
        if about.typ == calamine.SheetTypeEnum.WorkSheet and about.visible == calamine.SheetVisibleEnum.Visible
    ]


def largest_sheet(path: Path) -> str:
    return max(_visible(calamine.CalamineWorkbook.from_path(path)), key=lambda sheet: sheet.height * sheet.width).name
