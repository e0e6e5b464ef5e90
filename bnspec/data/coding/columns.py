"""Reads a variable's column, batch by batch.

`read` may run in any thread. `add` takes its results in the order of the file.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bnspec.core.arrays import Codes, Floats, Ints
from bnspec.core.diagnostics import BnspecError, Diagnostic, Span, error, listing, warning
from bnspec.core.scales import plain_order
from bnspec.core.variable import DEFAULT_MISSING, MAX_STATES, MOST_NUMBERS, MOST_VALUES, Variable, fold, number
from bnspec.data.coded import code_type
from bnspec.data.coding import cells as reading
from bnspec.data.coding.cells import Cells
from bnspec.data.coding.states import (
    SHEET_ERROR,
    is_marker,
    state_names,
    unclear_markers,
    unclear_region,
    unclear_spellings,
    with_states,
)
from bnspec.data.files.batches import Categories, recoded


class ColumnReader(Protocol):
    variable: Variable

    def read(self, cells: Cells, weights: Ints | None) -> Any: ...

    def add(self, part: Any) -> None: ...

    def finish(self) -> Variable: ...

    def warnings(self) -> Iterable[Diagnostic]: ...

    def codes(self) -> Codes:
        """The whole column. The reader lets go of it."""


class _Growing:
    """An array that grows in place. A list of parts would double the memory that a large file needs."""

    def __init__(self) -> None:
        self._bytes, self._type = bytearray(), np.dtype(np.uint8)

    def append(self, part: NDArray[Any]) -> None:
        if (wider := np.promote_types(self._type, part.dtype)) != self._type:
            self._bytes, self._type = bytearray(self.drained().astype(wider).data), wider
        self._bytes += np.ascontiguousarray(part, self._type).data

    def drained(self) -> NDArray[Any]:
        whole, self._bytes = np.frombuffer(self._bytes, self._type), bytearray()
        return whole


@dataclass
class DeclaredColumn:
    variable: Variable
    _column: _Growing = field(default_factory=_Growing)

    def read(self, cells: Cells, weights: Ints | None) -> Codes:
        return reading.codes(cells, self.variable)

    def add(self, part: Codes) -> None:
        self._column.append(part)

    def finish(self) -> Variable:
        return self.variable

    def warnings(self) -> Iterable[Diagnostic]:
        return ()

    def codes(self) -> Codes:
        return self._column.drained()


@dataclass
class BinnedColumn:
    variable: Variable
    _column: _Growing = field(default_factory=_Growing)
    numbers: Floats = field(init=False)
    _guess: Diagnostic | None = None

    def read(self, cells: Cells, weights: Ints | None) -> tuple[Floats, Diagnostic | None]:
        return reading.numbers(cells, self.variable), reading.guessed(cells)

    def add(self, part: tuple[Floats, Diagnostic | None]) -> None:
        self._column.append(part[0])
        self._guess = self._guess or part[1]

    def warnings(self) -> Iterable[Diagnostic]:
        return filter(None, [self._guess])

    def finish(self) -> Variable:
        self.numbers = self._column.drained()
        return self.variable

    def codes(self) -> Codes:
        codes: Codes = np.isnan(self.numbers).astype(code_type([self.variable])) * self.variable.size
        return codes


@dataclass(frozen=True)
class _Seen:
    texts: list[str | None]
    """None for a missing cell, and for a value that no row uses."""
    indices: Codes
    weights: Ints | None
    numbers: dict[str, str | None]
    categories: Categories
    doubt: BnspecError | None
    guess: Diagnostic | None
    has_na: bool


@dataclass
class DiscoveredColumn:
    """A variable whose states are the values seen."""

    variable: Variable
    declared: bool
    spans: Sequence[Span]
    _column: _Growing = field(default_factory=_Growing)
    """Each row's place in `_places`."""
    _places: dict[str | None, int] = field(default_factory=dict)
    _weights: list[Ints] = field(default_factory=list)
    _numbers: dict[str, str | None] = field(default_factory=dict)
    """The number that each text spells, if any."""
    _categories: Categories = field(default_factory=Categories)
    _doubt: BnspecError | None = None
    _guess: Diagnostic | None = None
    _has_na: bool = False
    _codes: dict[str | None, int] = field(default_factory=dict)

    def read(self, cells: Cells, weights: Ints | None) -> _Seen:
        column = cells.column
        categories, texts = cells.categories, list(column.texts)
        if not categories.values:
            used = column.used() if weights is None else np.bincount(column.indices, weights, len(texts)) > 0
            texts = [text if is_used else None for text, is_used in zip(texts, used.tolist(), strict=True)]
        texts += categories.values if categories.declared else ()
        if len(texts) - texts.count(None) > self._most_spellings:
            raise self._too_many([text for text in texts if text is not None])
        numbers: dict[str, str | None] = {}
        doubt, has_na = None, "NA" in texts
        for i, text in enumerate(texts):
            if text is None:
                continue
            spelled = cells.plain(text)
            is_state = categories.declared and text in DEFAULT_MISSING[2:]  # `NA` may be North America
            if not is_state and reading.code_of(cells, self.variable, text) == 0:
                texts[i] = None
            elif not fold(text) or SHEET_ERROR.fullmatch(text):
                cells.refuse(np.arange(len(texts)) == i, partial(_no_value, cells.name))
                texts[i] = None
            else:
                numbers[text] = spelled
                if spelled is None and cells.in_doubt(text):
                    numbers[text] = "0"
                    doubt = doubt or reading.doubt(text, cells.name, cells.first(i))
        indices = column.indices.astype(np.min_scalar_type(len(texts)))
        return _Seen(texts, indices, weights, numbers, categories, doubt, reading.guessed(cells), has_na)

    def add(self, part: _Seen) -> None:
        self._numbers |= part.numbers
        if len(self._numbers) > self._most_spellings:
            raise self._too_many(list(self._numbers))
        places = [self._places.setdefault(text, len(self._places)) for text in part.texts]
        self._column.append(recoded(part.indices, np.array(places, np.min_scalar_type(len(self._places)))))
        self._weights += [] if part.weights is None else [part.weights]
        self._doubt, self._guess = self._doubt or part.doubt, self._guess or part.guess
        self._has_na |= part.has_na
        if part.categories.declared and part.categories is not self._categories:
            # Each file of a glob lists its own.
            values = [*dict.fromkeys([*self._categories.values, *part.categories.values])]
            self._categories = replace(part.categories, values=values)
        elif not self._categories.declared:
            self._categories = part.categories

    def finish(self) -> Variable:
        numeric = None not in self._numbers.values()
        if numeric and self._doubt:
            raise self._doubt
        categories = self._categories
        names = state_names(dict.fromkeys(self._numbers, 0), self._numbers)
        if categories.declared:
            names = {text: text for text in names}
        elif len(set(names.values())) < len(names):
            names = state_names(self._cases(), self._numbers)
        states = set(names.values())
        if not states and self.declared:
            raise error(
                "empty-column",
                f"column `{self.variable.heading}` has no values to take states from",
                *self.spans,
                hint="declare its states, or list it under `data.ignore`",
            )
        listed = [*categories.values, *names] if categories.ordered or categories.declared else []
        order = [names[text] for text in listed if text is not None and text in names]
        most = MAX_STATES if self.declared else MOST_NUMBERS if numeric and not order else MOST_VALUES
        if len(states) > most:
            raise self._too_many(list(states))
        unclear = None if categories.values else unclear_markers(states, self.variable.missing)
        if self._has_na and "NA" not in states:
            unclear = unclear or unclear_region(states)
        if question := unclear or unclear_spellings(names, self._numbers):
            lines = "".join(f"\n       {line}  # {when}" for line, when in question.choices.items())
            message = f"in column `{self.variable.heading}`, {question.text}?"
            others = " (and the others by `columns: all` under `data`)" * (not self.declared)
            raise error(
                "unclear-states", message, *self.spans, hint=f"declare the variable{others} with one of:{lines}"
            )
        self.variable = with_states(self.variable, states, order)
        if categories.declared and not categories.ordered:
            self.variable = replace(self.variable, ordered=plain_order(self.variable.states) == [*self.variable.states])
        places = {state: code for code, state in enumerate(self.variable.states)}
        self._codes = {text: places[name] for text, name in names.items()}
        return self.variable

    def warnings(self) -> Iterator[Diagnostic]:
        name, states = self.variable.heading, self.variable.states
        if not states:
            yield warning("empty-column", f"column `{name}` is empty, so it is no variable", *self.spans)
        words = [state for state in states if number(state) is None]
        if not words and len(states) > MOST_NUMBERS:
            message = f"each of the {len(states)} numbers in column `{name}` is read as a state"
            yield warning("too-many-values", message, *self.spans, hint="give it `cuts` or `bins`, or list its states")
        if self._guess and not words:
            yield self._guess
        is_stray = len(words) == 1 and len(states) > 2 and plain_order(states) is None
        if odd := words if is_stray else [word for word in words if is_marker(word, words)]:
            yield warning(
                "odd-state",
                f"{listing(odd)} in column `{name}` is read as a state",
                *self.spans,
                hint="list it under `missing` if it means not known, or else declare the column's states",
            )

    def codes(self) -> Codes:
        codes = [self._codes.get(text, self.variable.size) for text in self._places]
        return recoded(self._column.drained(), np.array(codes, code_type([self.variable])))

    @property
    def _most_spellings(self) -> int:
        """Past this, reading stops without waiting to see which spellings are the same state."""
        return 4 * MAX_STATES if self.declared else 16 * MOST_VALUES

    def _cases(self) -> dict[str, int]:
        self._column.append(places := self._column.drained())
        counts = np.bincount(places, np.concatenate(self._weights) if self._weights else None, len(self._places))
        return {text: int(counts[self._places[text]]) for text in self._numbers}

    def _too_many(self, texts: Sequence[str]) -> BnspecError:
        words = sorted(text for text in texts if (self._numbers.get(text) or number(text)) is None)
        hint = "list it under `data.ignore`, or declare its states"
        if len(words) <= 3:
            hint = "declare it with `cuts` or `bins`, or list it under `data.ignore`"
            hint += f"; {listing(words)} may belong under `missing`" * bool(words)
        most = MAX_STATES if self.declared else MOST_VALUES if words else MOST_NUMBERS
        message = f"column `{self.variable.heading}` has more than {most} different {'values' if words else 'numbers'}"
        return error("too-many-values", message, *self.spans, hint=hint)


def _no_value(name: str, text: str, span: Span) -> BnspecError:
    message = f"{reading.shown(text)} in column `{name}` cannot be a state"
    return error("unknown-value", message, span, hint=f'add "{text.strip()}" to `missing` if it means not known')
