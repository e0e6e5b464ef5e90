"""A discrete variable, and how text names its states."""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Hashable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

DEFAULT_MISSING = ("", "?", "NA", "N/A", "NaN")
_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)


def number(text: str) -> Decimal | None:
    """The decimal number that `text` spells. Decimal keeps long identifiers apart, which a float would merge."""
    text = text.strip()
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def fold(text: str) -> str:
    """`text` without its letter case and outer spaces."""
    return unicodedata.normalize("NFC", text).strip().casefold()


def _keys(text: str) -> tuple[Hashable, ...]:
    """What a text is looked up by, from strict to lenient."""
    value = number(text)
    return (("exact", text), ("folded", fold(text)), *(() if value is None else (value,)))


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
    missing: tuple[str, ...] = DEFAULT_MISSING
    """Every text that means "not known" in this variable's column, unless it names a state."""
    column: str = ""
    """The data's column, when it is not `name`."""
    hidden: bool = False
    label: str = ""
    description: str = ""
    position: tuple[float, float] | None = None

    @property
    def size(self) -> int:
        return len(self.states)

    @cached_property
    def _codes(self) -> dict[Hashable, set[int]]:
        codes: dict[Hashable, set[int]] = {}
        for code, state in enumerate(self.states):
            for text in (state, *(self.spellings[code] if self.spellings else ())):
                for key in _keys(text):
                    codes.setdefault(key, set()).add(code)
        for marker in self.missing:
            if ("folded", fold(marker)) not in codes:
                for key in _keys(marker):
                    codes.setdefault(key, {self.size})
        return codes

    def code(self, text: str) -> int | None:
        """The index of the state that a cell names, `size` for a missing cell, and None for anything else."""
        value = number(text) if self.cuts else None
        if value is not None and self._codes.get(value) != {self.size}:
            return bisect_right(self.cuts, float(value))
        for key in _keys(text):
            if found := self._codes.get(key):
                return next(iter(found)) if len(found) == 1 else None
        return None
