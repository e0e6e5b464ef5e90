"""Reads what an expert typed in the answer cells. A ValueError says why it cannot be read, and what to type."""

from __future__ import annotations

import re
from decimal import Decimal

from bnspec.core.variable import fold
from bnspec.formats.questionnaire.records import Range

_NO_ANSWER = re.compile(
    r"[-\u2013\u2014?]*|n/?a|unknown|unsure|not sure|no idea|skip|(i )?(can ?not|can.?t|don.?t|do not) (say|know|tell)"
)
_RISING = re.compile(r"likelier|more( likely)?|higher|up|increases?|\+")
_FALLING = re.compile(r"less( likely)?|lower|down|decreases?")
_FIGURE = re.compile(r"(\d{1,9}(?:[.,]\d{0,20})?|[.,]\d{1,20}) ?(%|per ?cent|(?:/|in|of|out of) ?100)?", re.ASCII)
_BETWEEN = re.compile(r" ?(?:[-\u2013\u2014]|to) ?")
_AT_LEAST, _AT_MOST = re.compile(r"^(>=?|≥|at least|over) ?"), re.compile(r"^(<=?|≤|at most|under|up to) ?")


def says_nothing(text: str) -> bool:
    return bool(_NO_ANSWER.fullmatch(fold(text).rstrip(".")))


def direction(text: str) -> bool:
    """Whether it says likelier."""
    word = fold(text).rstrip(".")
    if not _RISING.fullmatch(word) and not _FALLING.fullmatch(word):
        raise ValueError(f"`{text}` is not a direction", "type `likelier`, `less likely` or `cannot say`")
    return bool(_RISING.fullmatch(word))


def bounds(lowest: str, highest: str) -> Range:
    """From numbers out of 100. Either may be empty."""
    low, high = fold(lowest), fold(highest)
    if not (low and high):
        # One cell may hold the whole range, or say itself which bound it is.
        only = low or high
        if _AT_LEAST.match(only) or _AT_MOST.match(only):
            low, high = (only, "") if _AT_LEAST.match(only) else ("", only)
        elif len(ends := _BETWEEN.split(only)) == 2 and all(ends):
            low, high = ends
    typed = [_figure(text) for text in (_AT_LEAST.sub("", low), _AT_MOST.sub("", high)) if text]
    values = [value for value, _ in typed]
    if len(typed) != bool(low) + bool(high):
        raise ValueError("a bound has no number", "type a number from 0 to 100")
    if max(values) <= 1 and any(value % 1 for value in values) and not any(marked for _, marked in typed):
        value = next(value for value in values if value % 1)
        hint = f"type `{value}%` for {value} cases of 100, or `{(100 * value).normalize():f}` if it is a probability"
        raise ValueError(f"`{value}` may be a probability or a number out of 100", hint)
    least, most = values[0] if low else Decimal(0), values[-1] if high else Decimal(100)
    if least > most:
        raise ValueError(f"the lowest, {least}, is above the highest, {most}", "swap or correct them")
    return Range(least / 100, most / 100)


def _figure(text: str) -> tuple[Decimal, bool]:
    """Its value, and whether it says that it is out of 100."""
    match = _FIGURE.fullmatch(text)
    if not match or (value := Decimal(match[1].replace(",", "."))) > 100:
        raise ValueError(f"`{text}` is not a number out of 100", "type a number from 0 to 100, such as `20` or `2.5%`")
    return value, bool(match[2])
