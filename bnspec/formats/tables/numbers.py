"""Numbers as different countries write them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from enum import Enum

from bnspec.core.variable import number, tidy

_DOUBTFUL = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_FORMS = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}(?P<group>[{other} '\u2019])(\d{{2,3}}(?P=group))*\d{{3}})"
        rf"([{mark}]\d+)?([eE][+-]?\d{{1,3}})?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}


class Marks(Enum):
    """What a column makes of 1.234 and 1,234. Every other number can be read in only one way."""

    POINT = "."
    COMMA = ","
    PLAIN = "plain"
    """1.234 is about one, as in nearly every file, and 1,234 is in doubt."""
    UNKNOWN = "unknown"


def _bare(text: str) -> str:
    return tidy(text).replace("\u2212", "-")


def in_doubt(text: str, marks: Marks) -> bool:
    found = _DOUBTFUL.fullmatch(_bare(text))
    return found is not None and (marks is Marks.UNKNOWN or (marks is Marks.PLAIN and found[1] == ","))


def plain(text: str, marks: Marks) -> str | None:
    """The number that `text` spells, with a decimal point and no grouping. None if it is no number, or in doubt."""
    if in_doubt(text, marks):
        return None
    text = _bare(text)
    for mark in ",." if marks is Marks.COMMA else ".,":
        if found := _FORMS[mark].fullmatch(text):
            text = text.replace(found["group"] or " ", "").replace(mark, ".")
            break
    return None if number(text) is None else text


def shown_marks(cells: Iterable[str]) -> set[Marks]:
    """The decimal marks of those cells that can be read in only one way."""
    texts = {_bare(cell) for cell in set(cells) if "," in cell or "." in cell}
    readings = ([Marks(mark) for mark, form in _FORMS.items() if form.fullmatch(text)] for text in texts)
    return {marks[0] for marks in readings if len(marks) == 1}
