"""The rows of a workbook's sheet."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import python_calamine as calamine

from bnspec.core.diagnostics import Span, error
from bnspec.formats.tables.header import find_header, header_names
from bnspec.formats.tables.numbers import SAMPLE_ROWS, Marks, judge
from bnspec.formats.tables.sheets import choose_sheet, first_rows, open_book
from bnspec.formats.tables.source import Source
from bnspec.formats.tables.strays import without_empty_rows
from bnspec.formats.tables.table import BATCH_CELLS, Batch, Column, Part, Table, cell_text, mixed_column


def open_workbook(path: Path, source: Source, wanted: Collection[str]) -> Table:
    with open_book(path, source) as book:
        sheet = choose_sheet(book, path, source, wanted)
    head = first_rows(sheet)
    r = find_header(head, wanted)
    if r is None:
        raise error("no-rows", f"sheet `{sheet.name}` of `{path}` is empty", *source.spans)
    names, name = header_names(head[r]), f"{path}[{sheet.name}]"

    def parse(rows: Sequence[Sequence[object]], first_line: int) -> Batch:
        def place(row: int, c: int) -> Span:
            cells = list(map(_text, rows[row]))
            column = sum(len(cell) + 3 for cell in cells[:c]) + 1
            return Span(name, first_line + row, column, len(cells[c]), " | ".join(cells))

        batch = Batch(len(rows), dict(enumerate(map(_column, zip(*rows, strict=True)))), place)
        return batch if source.keep_empty else without_empty_rows(batch)

    def parts(_: Sequence[int]) -> Iterator[Part]:
        rows = _unmerged(sheet, r + 1)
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


def _unmerged(sheet: calamine.CalamineSheet, start: int) -> Iterator[Sequence[object]]:
    """The rows from `start` on. A cell that is merged down a column is stored once, and holds for each of its rows."""
    margin = sheet.start[1] if sheet.start else 0
    merges: dict[int, list[tuple[int, int]]] = {}
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        if left == right and 0 <= left - margin < sheet.width:
            merges.setdefault(top, []).append((left - margin, bottom))
    spanning: dict[int, tuple[int, Any]] = {}
    rows: Iterator[list[Any]] = sheet.iter_rows(preserve_errors=True)
    for r, row in enumerate(islice(rows, start, None), start):
        if merges:
            spanning |= {c: (bottom, row[c]) for c, bottom in merges.get(r, ())}
            for c, (bottom, value) in spanning.items():
                if r <= bottom:
                    row[c] = value
        yield row
