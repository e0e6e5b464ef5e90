"""A statement in a list, alone or beside the reason for it."""

from __future__ import annotations

from typing import ClassVar

from pydantic import Field

from bnspec.core.diagnostics import Origin
from bnspec.spec.fields import Confidence, Line, Name, Section


class Item(Section):
    statement: Line
    why: Name | None = None
    """The reason for it."""
    source: Name | None = None
    """Who or what it comes from."""

    @property
    def origin(self) -> Origin:
        return Origin(self.statement.strip(), self.statement.span(), str(self.why or ""), str(self.source or ""))


class EdgeItem(Item):
    """An item of `required` or `forbidden`. A statement alone stands for `edge`."""

    short: ClassVar[str] = "edge"
    statement: Line = Field(alias="edge")
    """Edges, such as `A, B -> C`."""


class BeliefItem(EdgeItem):
    """An item of `edges`. A statement alone stands for `edge`."""

    confidence: Confidence | None = None
    """The expert's probability that the statement is true. Default: 0.9. In `edges`, 1 makes it a rule."""


class ConstraintItem(Item):
    """An item of `constraints`. A statement alone stands for `constraint`."""

    short: ClassVar[str] = "constraint"
    statement: Line = Field(alias="constraint")
    """A linear statement on the cells of one table, or an influence."""


class CheckItem(Item):
    """An item of `checks`. A statement alone stands for `check`."""

    short: ClassVar[str] = "check"
    statement: Line = Field(alias="check")
    """A statement on the finished model."""
