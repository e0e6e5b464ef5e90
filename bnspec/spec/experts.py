"""The keys of a spec's `experts`."""

from typing import ClassVar

from pydantic import Field

from bnspec.spec.fields import ConstraintItem, Fraction, Line, Many, Positive, Section


class EstimateItem(ConstraintItem):
    """An item of `estimates`. A statement alone stands for `estimate`."""

    short: ClassVar[str] = "estimate"
    statement: Line = Field(alias="estimate")
    """A range that holds one cell of a table, or one probability in the whole model, with 90% probability."""
    best: Fraction | None = None
    """The value that the cell is as likely to be above as below."""
    overall: bool = False
    """Whether it speaks of the whole model, as a fact does. It does anyway if the stated edges make it no cell."""


class ExpertSpec(Section):
    """One member of the panel. A list alone stands for `estimates`."""

    short: ClassVar[str] = "estimates"
    weight: Positive = 1
    """Their share in the pool, relative to the others who estimate the same row."""
    estimates: Many[EstimateItem] = []
    """What they believe."""
