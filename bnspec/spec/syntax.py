"""Parsed statements. Names are still text, each with its offsets in the statement."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

Quantity = TypeVar("Quantity")


class Word(NamedTuple):
    text: str
    start: int
    end: int


class Event(NamedTuple):
    """`A`, `A=a`, `A>=a` or `A in {a, b}`. A variable alone has no `operator`."""

    variable: Word
    operator: str = ""
    states: tuple[Word, ...] = ()


class Conditions(NamedTuple):
    given: tuple[Event, ...] = ()
    do: tuple[Event, ...] = ()
    others: bool = False
    """Whether `...` stands among them."""


class Probability(NamedTuple):
    events: tuple[Event, ...]
    conditions: Conditions
    start: int
    end: int


class Measure(NamedTuple):
    """A metric, `rows` or `missing`."""

    name: str
    target: Word | None
    given: tuple[Word, ...] | None
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Sum(Generic[Quantity]):
    terms: tuple[tuple[float, Quantity | Abs[Quantity]], ...] = ()
    constant: float = 0.0

    def times(self, factor: float) -> Sum[Quantity]:
        return Sum(tuple((factor * own, term) for own, term in self.terms), factor * self.constant)

    def plus(self, *others: Sum[Quantity]) -> Sum[Quantity]:
        parts = (self, *others)
        return Sum(tuple(term for part in parts for term in part.terms), sum(part.constant for part in parts))


@dataclass(frozen=True, slots=True)
class Abs(Generic[Quantity]):
    inside: Sum[Quantity]


@dataclass(frozen=True, slots=True)
class Comparison(Generic[Quantity]):
    """A chain: `operators[i]` stands between `sides[i]` and `sides[i + 1]`. `tolerance` widens each `=`."""

    sides: tuple[Sum[Quantity], ...]
    operators: tuple[str, ...]
    tolerance: float = 0.0


class Influence(NamedTuple):
    cause: Word
    rising: bool
    effect: Word
    when: tuple[Event, ...]
    if_linked: bool


class Edges(NamedTuple):
    """Every variable of each group points at every variable of the next. An empty word is `*`."""

    exists: bool
    groups: tuple[tuple[Word, ...], ...]


class Link(NamedTuple):
    direct: bool
    """An edge, as against a path."""
    exists: bool
    start: Word
    end: Word


class Independence(NamedTuple):
    first: Word
    second: Word
    given: tuple[Word, ...]


@dataclass(frozen=True)
class NoRejected:
    """`no rejected constraints`."""


Arithmetic = Comparison[Probability | Measure]
Statement = Arithmetic | Influence | Link | Independence | NoRejected
