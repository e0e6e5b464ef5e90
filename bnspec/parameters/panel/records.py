"""What a run records of the panel."""

from dataclasses import dataclass

from bnspec.core.diagnostics import Origin


@dataclass(frozen=True)
class OpinionRecord:
    """One expert's estimate of a cell."""

    expert: str
    low: float
    high: float
    best: float | None
    log_bayes_factor: float
    """How much better than the pool it predicted the row's cases. 0 with no case."""
    origin: Origin


@dataclass(frozen=True)
class Interval:
    value: float
    lower: float
    upper: float


@dataclass(frozen=True)
class PooledCell:
    variable: str
    state: str
    given: dict[str, str]
    opinions: tuple[OpinionRecord, ...]
    disagreement: float
    """The share of the variance of the cell's pooled log odds that lies between the experts, from 0 to 1."""
    pooled: Interval
    """The pool's mean and 90% interval, before data and constraints."""
    count: float
    """The cases in this cell."""
    cases: float
    """The cases in its row."""
    fitted: Interval
    overall: bool = False
    """Whether it is a probability in the whole model, and no cell of a table."""


@dataclass(frozen=True)
class ExpertRecord:
    name: str
    weight: float
    cells: int
    tested: int
    """The cells whose row has cases."""
    log_bayes_factor: float
    """The sum of those of their opinions. Above 0, the data bear them out better than the pool."""


@dataclass(frozen=True)
class PanelRecord:
    experts: tuple[ExpertRecord, ...]
    """Those whom the data bear out best come first."""
    cells: tuple[PooledCell, ...]
    """Those with the most disagreement come first."""
