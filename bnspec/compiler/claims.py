"""Checks and outputs with their names resolved."""

from dataclasses import dataclass
from typing import Literal

from bnspec.core.diagnostics import Origin, Span
from bnspec.core.expressions import Comparison, Sum
from bnspec.core.knowledge import Influence
from bnspec.inference.query import Events, Query
from bnspec.spec.syntax import NoRejected

MetricName = Literal[
    "accuracy",
    "auc",
    "brier",
    "log_loss",
    "prediction_error",
    "sensitivity",
    "specificity",
    "calibration_slope",
    "observed_expected",
]
CALIBRATION = ("calibration_slope", "observed_expected")


@dataclass(frozen=True)
class Metric:
    """With no target, the log loss of whole cases. With `given` None, the evidence is every other variable."""

    text: str
    name: MetricName
    target: int | None
    given: tuple[int, ...] | None
    when: Events = ()
    """The subgroup whose cases count."""
    states: tuple[int, ...] = ()
    """Those of the target that are positive, for a metric that needs them."""
    threshold: float = 0.5


@dataclass(frozen=True)
class RowCount:
    text: str


@dataclass(frozen=True)
class Missing:
    """The share of the cases in which a variable is not known."""

    text: str
    variable: int


Quantity = Query | Metric | RowCount | Missing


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


@dataclass(frozen=True)
class Best:
    """That a state of a decision is the best, once the evidence of `given` is known."""

    decision: int
    state: int
    given: Query


Claim = Comparison[Quantity] | Influence | Link | Independence | NoRejected | Best


@dataclass(frozen=True)
class Check:
    origin: Origin
    claim: Claim


@dataclass(frozen=True, eq=False)
class Output:
    """One of the spec's outputs, with one scenario's evidence in each term."""

    text: str
    scenario: str
    expression: Sum[Query]
    spans: tuple[Span, ...]
    plain: Sum[Query]
    """Without the scenario's evidence, which is `conditions`."""
    conditions: Query
