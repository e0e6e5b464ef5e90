"""A discrete variable, and how text names its states."""

import math
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property, lru_cache, reduce
from operator import or_
from typing import Any, TypeVar

MAX_STATES = 10_000
MOST_VALUES, MOST_NUMBERS = 64, 12
"""The limits on a column that the spec does not declare."""

Key = TypeVar("Key")
DEFAULT_MISSING = ("", "?", "NA", "N/A", "NaN")
_NEGATIVE_CODES = (-1, -7, -8, -9, -77, -88, -96, -97, -98, -99, -777, -888, -996, -997, -998, -999, -9999, -99999)
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_BOUND = re.compile(r"\s*(<=|>=|[<>\u2264\u2265])\s*(\S.*)")
# Full-width letters and digits, curly quotation marks, dashes and the minus sign.
_TYPOGRAPHIC = {point: point - 0xFEE0 for point in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u2018\u2019\u201c\u201d\u2010\u2011\u2013\u2014\u2212", "''\"\"-----"
)
_SIGNS = {0x2264: "<=", 0x2265: ">="}
# The spaces in `> 50` and `20 - 50`.
_LOOSE = re.compile(r"(?:(?<=[<>])|(?<=[<>]=)) (?=[-.\d])|(?<=\d) (?=- ?\d)|(?:(?<=\d-)|(?<=\d -)) (?=\d)")
# The apostrophe with which a CSV file keeps a spreadsheet from computing a cell.
_FORMULA_GUARD = re.compile(r"^'(?=\s*[=@+-])")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))


@lru_cache(maxsize=4096)
def number(text: str) -> Decimal | None:
    """The decimal number that `text` spells. Decimal keeps long identifiers apart, which a float would merge."""
    text = text.strip()
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def bound(text: str) -> tuple[str, str] | None:
    """The sign and the rest of a censored value, such as a laboratory's `<5`."""
    found = _BOUND.fullmatch(text)
    return found and (found[1].translate(_SIGNS), found[2])


def cut_text(value: float) -> str:
    """A cut point as it was typed, or rounded if it is a quantile with endless digits."""
    whole = f"{value:.10g}"
    return f"{value:.5g}" if len(whole) > 10 and abs(value) < 1e4 else whole


def just_inside(sign: str, limit: float) -> float:
    """The value nearest to `limit` that a censored value allows."""
    return limit if "=" in sign else math.nextafter(limit, -math.inf if sign == "<" else math.inf)


def tidy(text: str) -> str:
    """`text` without stray spaces, and with its accents in one form."""
    return " ".join((text if text.isascii() else unicodedata.normalize("NFC", text).translate(_INVISIBLE)).split())


@lru_cache(maxsize=4096)
def fold(text: str) -> str:
    """`text` without its letter case, stray spaces and typographic punctuation."""
    text = _FORMULA_GUARD.sub("", text)
    text = tidy(text) if text.isascii() else tidy(text).translate(_TYPOGRAPHIC).translate(_SIGNS)
    return (_LOOSE.sub("", text) if " " in text else text).casefold()


def _lookup(pairs: Iterable[tuple[Key, int]]) -> dict[Key, int | None]:
    """Codes by key. A key that two states share names neither."""
    codes: dict[Key, int | None] = {}
    for key, code in pairs:
        codes[key] = code if codes.get(key, code) == code else None
    return codes


@dataclass(frozen=True)
class Variable:
    name: str
    states: tuple[str, ...]
    ordered: bool = False
    """Whether `states` is known to run from lowest to highest."""
    spellings: tuple[tuple[str, ...], ...] = ()
    """For each state, the other ways in which the data spell it. Empty when there are none."""
    cuts: tuple[float, ...] = ()
    """Inner cut points of a numeric column. A value equal to a cut belongs to the state above it."""
    range: tuple[float | None, float | None] = (None, None)
    """The least and the greatest value that a numeric column may hold. None is no bound."""
    values: tuple[float, ...] = ()
    """The number that each state stands for, where one is given."""
    means: tuple[float | None, ...] = ()
    """The mean of the cases in each bin. None where no case has a number."""
    plausible: tuple[float, float] | None = None
    """Beyond these, a number is so far from the cases that it is likelier a slip. A `range` overrules them."""
    missing: tuple[str, ...] = DEFAULT_MISSING
    """Every text that means "not known" in this variable's column, unless it names a state."""
    column: str = ""
    """The data's column, when it is not `name`."""
    hidden: bool = False
    decision: bool = False
    """Whether its state is chosen, and not left to chance."""
    label: str = ""
    description: str = ""
    position: tuple[float, float] | None = None
    listing: int = field(default=0, compare=False)
    """1 if its spec or Netica file lists the states in this order, -1 if in reverse, else 0. No model file keeps it."""

    @property
    def size(self) -> int:
        return len(self.states)

    @property
    def heading(self) -> str:
        """The name of its column in the data."""
        return self.column or self.name

    @cached_property
    def bin_ranges(self) -> dict[str, str]:
        """Such as `40 to below 65`, for each bin whose name does not give its range."""
        if not self.cuts:
            return {}
        cuts, found = [*map(cut_text, self.cuts)], {}
        if len(set(cuts)) < len(cuts):
            cuts = [*map(repr, self.cuts)]
        for k, state in enumerate(self.states):
            ends = cuts[max(k - 1, 0) : k + 1]
            words = " to below ".join(ends) if 0 < k < len(cuts) else f"{ends[0]} or more" if k else f"below {ends[0]}"
            if not {end.lstrip("-") for end in ends} <= {*re.findall(r"(?<![^\W_])[\d.]+", state)}:
                found[state] = words
        return found

    @cached_property
    def captions(self) -> tuple[str, ...]:
        """The states as people are shown them."""
        return tuple(map(self.caption, self.states))

    def caption(self, state: str) -> str:
        return f"{state} ({self.bin_ranges[state]})" if state in self.bin_ranges else state

    @cached_property
    def _texts(self) -> list[tuple[str, int]]:
        spellings = self.spellings or [()] * self.size
        return [(text, code) for code, state in enumerate(self.states) for text in (state, *spellings[code])]

    @cached_property
    def _exact(self) -> dict[str, int | None]:
        return _lookup(self._texts)

    @cached_property
    def _folded(self) -> dict[str, int | None]:
        return dict.fromkeys(map(fold, self.missing), self.size) | _lookup((fold(t), code) for t, code in self._texts)

    @cached_property
    def _markers(self) -> set[Decimal | None]:
        return {number(marker) for marker in self.missing if self._folded[fold(marker)] == self.size}

    @cached_property
    def _numbers(self) -> dict[Decimal | None, int | None]:
        values: dict[Decimal | None, int | None] = _lookup(
            (Decimal(str(value)), code) for code, value in enumerate(self.values)
        )
        names = _lookup((number(text), code) for text, code in self._texts)
        return {**dict.fromkeys(self._markers, self.size), **values, **names}

    @property
    def limits(self) -> tuple[float, float]:
        """`range`, with infinity for no bound."""
        low, high = self.range
        return -math.inf if low is None else low, math.inf if high is None else high

    def is_far(self, values: Any) -> Any:
        """Whether a number, or each of an array, is not `plausible`."""
        low, high = self.plausible if self.plausible and self.range == (None, None) else (-math.inf, math.inf)
        far = (values < low) | (values > high)
        if low == 0:  # A balance can be overdrawn, though no case was. So only a code is far just below zero.
            far &= (values < -high) | (values > 0) | reduce(or_, (values == code for code in _NEGATIVE_CODES))
        return far

    def named(self, text: str) -> int | None:
        """As `code`, but without reading `text` as a number."""
        for form in (text, text.strip()):
            if form in self._exact:
                return self._exact[form]
        return self._folded.get(fold(text))

    def code(self, text: str) -> int | None:
        """The index of the state that a cell names, `size` for a missing cell, and None for anything else."""
        value = number(text)
        if value is not None and self.cuts:
            return self.size if value in self._markers else self._bin(float(value))
        code = self.named(text)
        if code is None and self.cuts and (censored := bound(text)) and (limit := number(censored[1])) is not None:
            code = self._bin(just_inside(censored[0], float(limit)))
            return code if code == self._bin(self.limits[censored[0][0] == ">"]) else None
        return self._numbers.get(value) if code is None and value is not None else code

    def at_index(self, index: int) -> int | None:
        """The state at that place in the list that declared them."""
        return range(self.size)[:: self.listing][index] if self.listing and index < self.size else None

    def _bin(self, value: float) -> int | None:
        low, high = self.limits
        return bisect_right(self.cuts, value) if low <= value <= high else None
