"""Reads a questionnaire that was filled in, rearranged and saved again by any spreadsheet program, also as CSV."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

from bnspec.core import files
from bnspec.core.diagnostics import BnspecError, Diagnostic, Span, error, warning
from bnspec.core.variable import fold, tidy
from bnspec.data.files.source import Source
from bnspec.data.files.workbook import open_book
from bnspec.elicit import replies
from bnspec.elicit.sheet import (
    BEST,
    DIRECTION,
    HEADINGS,
    HIGHEST,
    LOWEST,
    NAME,
    NUMBER,
    QUESTION,
    REFERENCE,
    WHY,
    WRITTEN,
    Answer,
    HowMany,
    Range,
    Reference,
    decode,
    fingerprint,
)

_MOST_CELLS, _BYTES_A_CELL = 1_000_000, 10
_HEADINGS = {fold(heading): heading for heading in HEADINGS} | {"why": WHY, "best": BEST}


@dataclass(frozen=True)
class _Sheet:
    path: Path
    name: str
    cells: list[list[Any]]
    """From A1 on."""
    stored: list[tuple[Any, ...]] | None = None
    """The same with their formats and formulas. Only an xlsx file tells."""

    @cached_property
    def header(self) -> int | None:
        wanted = {fold(QUESTION), fold(REFERENCE)}
        return next((r for r, row in enumerate(self.cells) if wanted <= {fold(str(cell)) for cell in row}), None)

    @cached_property
    def columns(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {heading: [] for heading in HEADINGS}
        for c, cell in enumerate(self.cells[self.header or 0]):
            found.get(_HEADINGS.get(fold(str(cell)), ""), []).append(c)
        return found

    @cached_property
    def author(self) -> str:
        beside = (row[c + 1] for row in self.cells for c in range(len(row) - 1) if fold(str(row[c])) == fold(NAME))
        return tidy(str(next(beside, "")))

    def text(self, r: int, heading: str) -> str:
        return tidy(" ".join(str(self.cells[r][c]) for c in self.columns[heading]))

    def reply(self, r: int, heading: str) -> str:
        """An answer cell as the expert saw it."""
        if not self.columns[heading]:
            return ""
        c = self.columns[heading][0]
        cell, stored = self.cells[r][c], self.stored[r][c] if self.stored else None
        if cell == "" and stored and stored.data_type in ("e", "f"):
            raise ValueError(f"`{stored.value}` has no value", "type the answer itself")
        if isinstance(cell, date):
            raise ValueError("the spreadsheet took this answer for a date", "type it as `10 to 30` or `1 in 20`")
        if isinstance(cell, bool) or not isinstance(cell, int | float):
            return "" if replies.says_nothing(str(cell)) else tidy(str(cell))
        value = Decimal(f"{cell:.12g}")
        if stored and _is_probability(value, stored.number_format or ""):
            return f"{(100 * value).normalize():f}%"
        if stored is None and 0 < value <= 1:
            hint = "save the workbook as `.xlsx`, which tells them apart"
            raise ValueError(f"this cell may show `{value}` or `{(100 * value).normalize():f}%`", hint)
        return f"{value:f}"


def _is_probability(value: Decimal, number_format: str) -> bool:
    """Whether it shows 0.2 as 20%, 1/5 or 2E-01. A sign in quotes or after a backslash is only shown."""
    signs = "".join(number_format.replace("\\%", "").split('"')[::2])
    return "%" in signs or (value < 1 and ("?/" in signs or "0E" in signs.upper()))


def _check_size(path: Path, cells: int) -> None:
    if cells > _MOST_CELLS:
        raise error("too-large", f"`{path}` has over {_MOST_CELLS:,} cells", hint="keep only the questionnaire")


def _sheets(path: Path) -> list[_Sheet]:
    """Those that hold anything."""
    with open_book(path, Source()) as book:
        every = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        sheets = [sheet for sheet in every if sheet.end]
        _check_size(path, sum((sheet.total_height + 1) * (sheet.total_width + 1) for sheet in sheets))
        return [_Sheet(path, sheet.name, sheet.to_python(skip_empty_area=False)) for sheet in sheets]


def _with_formats(path: Path, sheets: list[_Sheet]) -> list[_Sheet]:
    """calamine does not give them."""
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True)
            stored = [list(book[own.name].iter_rows(1, len(own.cells), 1, len(own.cells[0]))) for own in sheets]
    except Exception:  # it has no error class of its own
        return sheets
    return [replace(sheet, stored=own) for sheet, own in zip(sheets, stored, strict=True)]


def _questionnaires(path: Path) -> list[_Sheet]:
    """The sheets that have the headings. In a text file, the separator is the one that gives them."""
    if path.suffix.lower() not in (".csv", ".tsv", ".txt") or zipfile.is_zipfile(path):
        return _with_formats(path, [sheet for sheet in _sheets(path) if sheet.header is not None])
    with files.reading(path):
        _check_size(path, path.stat().st_size // _BYTES_A_CELL)
        text = files.decode(path.read_bytes(), str(path)).removeprefix("\ufeff")
    for separator in ",;\t|":
        with suppress(csv.Error):
            rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True))
            if _Sheet(path, "", rows).header is not None:
                _check_size(path, len(rows) * (width := max(map(len, rows))))
                return [_Sheet(path, "", [row + [""] * (width - len(row)) for row in rows])]
    return []


def is_untouched(path: Path) -> bool:
    """Whether a file is a questionnaire as we wrote it. Its date tells of work outside the cells, such as comments."""
    try:
        sheets = _sheets(path)
        with zipfile.ZipFile(path) as archive:
            fresh = f"{WRITTEN.isoformat()}Z</dcterms:modified>".encode() in archive.read("docProps/core.xml")
    except (BnspecError, KeyError, zipfile.BadZipFile):
        return False
    if not fresh or len(sheets) != 1 or (sheet := sheets[0]).header is None:
        return False
    references = [(r, decode(sheet.text(r, REFERENCE))) for r in range(sheet.header + 1, len(sheet.cells))]
    intact = sum(1 for r, own in references if own and own.wording == fingerprint(sheet.text(r, QUESTION)))
    # The title, the instructions and the name's label; the headings; and three cells a question.
    return (
        sum(cell != "" for row in sheet.cells for cell in row) == 3 + sum(map(len, sheet.columns.values())) + 3 * intact
    )


def read_answers(path: Path, words: replies.Words) -> tuple[list[Answer], list[Diagnostic]]:
    """The answers in the order of their questions, and warnings. Every cell that cannot be read is an error."""
    sheets = _questionnaires(path)
    if not sheets:
        hint = f"give a workbook from `bnspec elicit --out`, with its headings and its `{REFERENCE}` column"
        raise error("not-a-questionnaire", f"`{path}` is not a questionnaire", Span(str(path)), hint=hint)
    answers: list[Answer] = []
    notes: list[Diagnostic] = []
    for sheet in sheets:
        file = f"{path}[{sheet.name}]" if len(sheets) > 1 else str(path)
        for heading in (LOWEST, HIGHEST, DIRECTION, REFERENCE, *[BEST] * bool(sheet.columns[BEST])):
            if len(sheet.columns[heading]) != 1:
                message, span = f"the questionnaire needs one column `{heading}`", Span(file, (sheet.header or 0) + 1)
                raise error("not-a-questionnaire", message, span, hint="restore its headings")
        answers += _answers(sheet, file, words, notes)
    if any(note.severity == "error" for note in notes):
        raise BnspecError(*notes)
    return answers, notes


def _answers(sheet: _Sheet, file: str, words: replies.Words, notes: list[Diagnostic]) -> Iterator[Answer]:
    references = {r: decode(sheet.text(r, REFERENCE)) for r in range(len(sheet.cells)) if r != sheet.header}
    wordings = {reference.wording for reference in references.values() if reference}
    known = {c for columns in sheet.columns.values() for c in columns}
    for r, reference in sorted(references.items(), key=lambda item: item[1].number if item[1] else 0):
        question, why = sheet.text(r, QUESTION), sheet.text(r, WHY)
        span = Span(file, r + 1, text=f"{sheet.text(r, NUMBER).removesuffix('.0')} {question}".strip())
        try:
            typed = [sheet.reply(r, heading) for heading in (LOWEST, HIGHEST, BEST, DIRECTION)]
            reply = _reply(reference, typed, fingerprint(question), wordings, words) if any(typed) else None
        except ValueError as failure:
            notes += error("bad-answer", failure.args[0], span, hint=failure.args[1]).diagnostics
            continue
        remarks = [tidy(str(cell)) for c, cell in enumerate(sheet.cells[r]) if c not in known]
        remark = "; ".join(filter(None, [why * (reply is None), *remarks]))
        if remark:
            notes.append(warning("remark-left-out", f"this remark is in no line: {remark}", span))
        if reference is None or reply is None:
            continue
        if fingerprint(question) != reference.wording:
            hint = "the answer is taken for the question as it was first written"
            notes.append(warning("question-changed", "the wording of this question was changed", span, hint=hint))
        source = ", ".join(filter(None, [sheet.author, sheet.path.name, f"question {reference.number}"]))
        expert = sheet.author or file.replace(sheet.path.name, sheet.path.stem)
        yield Answer(reference.question, reply, expert, why, source, span)


def _reply(
    reference: Reference | None, typed: Sequence[str], wording: int, wordings: set[int], words: replies.Words
) -> Range | bool | None:
    """None for a range that rules nothing out."""
    if reference is None:
        hint = f"restore the row's `{REFERENCE}` from a fresh questionnaire, or write the belief in the spec"
        raise ValueError("nothing ties this answer to a question", hint)
    if wording != reference.wording and wording in wordings:
        hint = "undo the sort, and sort whole rows"
        raise ValueError(f"this question stands beside the `{REFERENCE}` of another", hint)
    if isinstance(reference.question, HowMany):
        if typed[3]:
            raise ValueError(f"this question takes no `{DIRECTION}`", f"answer under `{LOWEST}` and `{HIGHEST}`")
        found = replies.estimate(typed[0], typed[1], typed[2], reference.question.out_of, words)
        return None if found.high - found.low == 1 and found.best is None else found
    directions = {replies.direction(text) for text in typed if text}
    if len(directions) > 1:
        raise ValueError("this question has opposite answers", "keep one")
    return directions.pop()
