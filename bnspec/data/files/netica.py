"""Netica's case files."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from bnspec.core.diagnostics import error
from bnspec.data.files.batches import DataFile, PendingBatch
from bnspec.data.files.header import header_names
from bnspec.data.files.lines import Line, line_parts, numbered_lines, span_of
from bnspec.data.files.numbers import Marks
from bnspec.data.files.source import Source

_COMMENT = re.compile(r'("[^"]*")|//.*|/\*.*?(\*/|$)')
_CELL = re.compile(r'"[^"]*"|[^\s,]+|(?<![^,])\s*(?=,|$)')
_UNCERTAIN = re.compile(r"(?:^|[\s,])~?[{\[]|\d\+-\d")


def open_netica(path: Path, source: Source) -> DataFile:
    header = next(_lines(path, source), None)
    if header is None:
        raise error("no-rows", f"`{path}` is empty", *source.spans)
    tabbed = header[1].strip().split("\t")
    is_tabbed = len(tabbed) > 1 and all(tabbed) and "  " not in header[1]
    names = header_names(
        [name.strip('"') for name in (tabbed if is_tabbed else _CELL.findall(header[1].strip(", \t")))]
    )

    def split(line: Line) -> list[str | None]:
        text = line[1]
        if ("{" in text or "[" in text or "+-" in text) and _UNCERTAIN.search(text):
            message, hint = "this case has an uncertain finding", "give one value, or `*` for none"
            raise error("unknown-value", message, span_of(path, line), hint=hint)
        cells = text.split("\t")
        if not is_tabbed or len(cells) != len(names):
            cells = _CELL.findall(text) if "," in text or '"' in text else text.split()
            cells = cells[:-1] if len(cells) > len(names) and not cells[-1].strip() else cells
        return [None if (bare := cell.strip(' \t"')) in ("*", "?", "") else bare for cell in cells]

    def parts(_: Sequence[int]) -> Iterator[PendingBatch]:
        return line_parts(path, islice(_lines(path, source), 1 + (source.skip or 0), None), len(names), split)

    own = {name.lower(): name for name in names}
    return DataFile(
        names,
        span_of(path, header),
        parts,
        lambda _: Marks.POINT,
        weight=own.get("numcases"),
        identifier=own.get("idnum"),
        has_indices=True,
    )


def _lines(path: Path, source: Source) -> Iterator[Line]:
    """Those that hold more than comments, which are written as in C++."""
    opened = None
    for number, text in numbered_lines(path, source):
        if opened or "/" in text:
            text, before, opened = f"/*{text}" if opened else text, opened, None
            if any(found[2] == "" for found in _COMMENT.finditer(text)):
                opened = before or (number, text)
            text = _COMMENT.sub(lambda found: found[1] or " ", text)
        if text.strip(", \t"):
            yield number, text
    if opened:
        raise error("open-quote", "a comment opens and nothing closes it", span_of(path, opened), hint="add `*/`")
