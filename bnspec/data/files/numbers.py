"""Numbers as different countries write them."""

import re
from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum
from functools import lru_cache

from bnspec.core.variable import fold, number

SAMPLE_ROWS = 2000
_DOUBTFUL = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_HUNDREDS, _TENS = re.compile(r" *[1-9]\d\d *", re.ASCII), re.compile(r" *[1-9]\d\d? *", re.ASCII)
_PADDED = re.compile(r" *-?\d+\.\d\d0 *", re.ASCII)
_FORMS = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}(?P<group>[{other} '])(\d{{2,3}}(?P=group))*\d{{3}})"
        rf"([{mark}]\d+)?([eE][+-]?\d{{1,3}})?",
        re.ASCII,
    )
    for mark, other in (".,", ",.")
}


class Marks(StrEnum):
    """What a column makes of 1.234 and 1,234. Every other number can be read in only one way."""

    POINT = "."
    COMMA = ","
    PLAIN = "plain"
    """Nothing shows. 1.234 is taken to be about one, as in nearly every file, and 1,234 is in doubt."""
    UNKNOWN = "unknown"


@lru_cache(maxsize=4096)
def in_doubt(text: str, marks: Marks) -> bool:
    found = _DOUBTFUL.fullmatch(fold(text))
    return found is not None and (marks is Marks.UNKNOWN or (marks is Marks.PLAIN and found[1] == ","))


@lru_cache(maxsize=4096)
def plain(text: str, marks: Marks) -> str | None:
    """The number that `text` spells, with a decimal point and no grouping. None if it is no number, or in doubt."""
    if in_doubt(text, marks):
        return None
    text = fold(text)
    for mark in ",." if marks is Marks.COMMA else ".,":
        if found := _FORMS[mark].fullmatch(text):
            text = text.replace(found["group"] or " ", "").replace(mark, ".")
            break
    return None if number(text) is None else text


def shown_marks(cells: Iterable[str]) -> set[Marks]:
    """The decimal marks of those cells that can be read in only one way."""
    texts = {fold(cell) for cell in set(cells) if "," in cell or "." in cell}
    readings = ([Marks(mark) for mark, form in _FORMS.items() if form.fullmatch(text)] for text in texts)
    return {marks[0] for marks in readings if len(marks) == 1}


def judge(sample: Sequence[Collection[str]], usual: Marks = Marks.PLAIN) -> list[Marks]:
    """Each column's marks, from a sample of its text cells, else from the other columns, else the `usual` ones."""
    shown = list(map(shown_marks, sample))
    # In a column of words, `1,2` is more likely a list than a number.
    in_file = set().union(
        *(marks for marks, cells in zip(shown, sample, strict=True) if marks and _mostly_numbers(cells))
    )
    judged = []
    for cells, in_column in zip(sample, shown, strict=True):
        if evidence := in_column or in_file:
            judged.append(next(iter(evidence)) if len(evidence) == 1 else Marks.UNKNOWN)
        else:
            # Beside 950, 1.234 may well be a thousand and more. So may 1.200 beside 50, which is not written 50.000.
            whole = _TENS if any(map(_PADDED.fullmatch, cells)) else _HUNDREDS
            judged.append(Marks.UNKNOWN if any(map(whole.fullmatch, cells)) else usual)
    return judged


def _mostly_numbers(cells: Collection[str]) -> bool:
    filled = [cell for cell in cells if any(map(str.isdigit, cell))]
    return all(plain(cell, Marks.POINT) for cell in filled) and len(cells) - len(filled) <= 3
