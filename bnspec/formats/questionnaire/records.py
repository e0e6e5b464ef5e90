"""Questions and answers, by the names of variables and states."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal

from bnspec.core.diagnostics import Span


@dataclass(frozen=True)
class HowMany:
    """Asks for the range of one cell of a table."""

    variable: str
    state: str
    given: tuple[tuple[str, str], ...]
    """Each parent with its state."""


@dataclass(frozen=True)
class WhichWay:
    """Asks whether a parent increases or decreases a variable."""

    variable: str
    cause: str


Question = HowMany | WhichWay


@dataclass(frozen=True)
class Range:
    """Probabilities, exactly as they were typed."""

    low: Decimal
    high: Decimal


@dataclass(frozen=True)
class Answer:
    question: Question
    reply: Range | bool
    """For a `WhichWay`, whether the cause increases the variable."""
    why: str
    source: str
    span: Span
