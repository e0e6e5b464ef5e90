"""Checks and queries with their names resolved."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from bnspec.core.diagnostics import Origin
from bnspec.core.knowledge import Assignment
from bnspec.spec.syntax import Comparison, NoRejected

Events = tuple[tuple[int, tuple[int, ...]], ...]
"""Variables, each with the states that it may be in."""
MetricName = Literal["accuracy", "auc", "brier", "log_loss", "prediction_error"]


@dataclass(frozen=True)
class Probability:
    """P(events | given, do). In a query, a variable named without a state has all its states and is in `listed`."""

    text: str
    events: Events
    given: Events
    do: Assignment
    listed: tuple[int, ...] = ()


@dataclass(frozen=True)
class Metric:
    """With no target, the log loss of whole cases. With `given` None, the evidence is every other variable."""

    text: str
    name: MetricName
    target: int | None
    given: tuple[int, ...] | None


@dataclass(frozen=True)
class Rows:
    text: str


@dataclass(frozen=True)
class Missing:
    """The share of the cases in which a variable is not known."""

    text: str
    variable: int


Quantity = Probability | Metric | Rows | Missing


@dataclass(frozen=True)
class Influence:
    cause: int
    effect: int
    rising: bool
    when: Assignment


@dataclass(frozen=True)
class Link:
    direct: bool
    """An edge, as against a path."""
    exists: bool
    start: int
    end: int


@dataclass(frozen=True)
class Independence:
    first: int
    second: int
    given: tuple[int, ...]


Claim = Comparison[Quantity] | Influence | Link | Independence | NoRejected


@dataclass(frozen=True)
class Check:
    origin: Origin
    claim: Claim
