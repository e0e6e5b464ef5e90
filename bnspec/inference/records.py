"""What a sensitivity analysis found."""

from dataclasses import dataclass


@dataclass(frozen=True)
class VariableEffect:
    """What observing one more variable could do to the answer."""

    variable: str
    information: float
    """Its mutual information with the event asked about, in bits."""
    low: float
    """The lowest answer after observing it."""
    low_state: str
    """The state that gives `low`."""
    high: float
    """The highest answer after observing it."""
    high_state: str
    """The state that gives `high`."""


@dataclass(frozen=True)
class CellEffect:
    """What changing one table cell does to the answer, while the rest of its row keeps its proportions."""

    variable: str
    state: str
    given: dict[str, str]
    """The state of each parent."""
    value: float
    """The cell as it is."""
    slope: float
    """The derivative of the answer by the cell."""
    lowered: float
    """The answer with the cell's odds halved."""
    raised: float
    """The answer with the cell's odds doubled."""


@dataclass(frozen=True)
class Sensitivity:
    variable: str
    state: str
    probability: float
    """The answer: the probability of this state, under the evidence and interventions."""
    variables: tuple[VariableEffect, ...]
    """The variables that tell something about it, most informative first."""
    cells: tuple[CellEffect, ...]
    """The cells that move it most between `lowered` and `raised`, at most one from each table row."""
