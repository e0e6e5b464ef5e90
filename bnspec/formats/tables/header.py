"""Finds the header below any title, and the rows that are no cases."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from bnspec.core.arrays import Bools
from bnspec.core.diagnostics import error
from bnspec.core.variable import fold, tidy
from bnspec.formats.tables.table import Batch, Table

_MOST_TITLE_ROWS = 50


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> int | None:
    """The index of the header among a file's first rows, or None if they are all empty.

    It is the first row that names the most of the `wanted` columns, or else the first that is no title.
    """
    filled = {r: cells for r, row in enumerate(rows) if (cells := [c for c, cell in enumerate(row) if cell.strip()])}
    candidates = list(filled)[:_MOST_TITLE_ROWS]
    if not candidates:
        return None
    folded = set(map(fold, wanted))
    named = {r: len(folded.intersection(map(fold, rows[r]))) for r in candidates}
    width = sorted(len(filled[r]) for r in filled)[len(filled) * 3 // 4]

    def is_title(r: int) -> bool:
        count = len(filled[r])
        if count >= width:
            return False
        if count == 1:
            # `,a` is the header of a table of one column and its row labels.
            return width > 2 or filled[r] == [0]
        return rows[r][0].startswith("#") or 2 * count <= width or (r + 1 not in filled and count < width - 1)

    first = next((r for r in candidates if not is_title(r)), candidates[0])
    best = max(candidates, key=named.__getitem__)
    is_better = named[best] > named[first] and (not named[first] or len(filled[first]) < len(filled[best]))
    return best if is_better else first


def rows_of(batch: Batch, texts: Sequence[str]) -> Bools | None:
    """The rows in which each column that was read holds its one of `texts`, or None if there is no such row."""
    rows = np.ones(batch.rows, np.bool_)
    for c, column in sorted(batch.columns.items(), key=lambda item: len(item[1].values)):
        wanted = texts[c]
        if len(column.values) > np.count_nonzero(rows):
            rows[rows] = [tidy(column.values[i].as_py() or "") == wanted for i in column.indices[rows].tolist()]
        elif any(same := [tidy(text or "") == wanted for text in column.texts]):
            rows &= np.array(same).take(column.indices)
        else:
            return None
        if not rows.any():
            return None
    return rows


def refuse_repeats(table: Table, batch: Batch) -> None:
    """Files that were joined end to end repeat their header, which would otherwise become states."""
    if len(batch.columns) > 1 and (repeats := rows_of(batch, table.names)) is not None:
        raise error(
            "repeated-header",
            "the header appears again among the rows",
            batch.place(int(repeats.argmax()), 0),
            hint="delete this line; to read several files as one, give `path` a pattern such as `part-*.csv`",
        )


def empty_rows(batch: Batch) -> Bools | None:
    return rows_of(batch, [""] * (max(batch.columns, default=0) + 1))


def without_empty_rows(batch: Batch) -> Batch:
    empty = empty_rows(batch)
    if empty is None:
        return batch
    kept = np.flatnonzero(~empty)
    columns = {c: column.keeping(~empty) for c, column in batch.columns.items()}
    return Batch(len(kept), columns, lambda row, c: batch.place(int(kept[row]), c))


def header_names(cells: Sequence[str], width: int = 0) -> tuple[str, ...]:
    return (*map(tidy, cells), *[""] * (width - len(cells)))
