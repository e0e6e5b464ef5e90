"""What a lock file holds beyond its model. Nothing here is a case or an exact count."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from bnspec.core.variable import Variable
from bnspec.formats.spread import Share, Size, Strict, TableSpread

BASE = 5
"""Cases are rounded to a multiple of this, and a table row with fewer shows none."""
_Score = Annotated[float, Field(ge=-1e6, le=1e6)]
_Moments = tuple[_Score, Annotated[float, Field(ge=0, le=1e6)]]
Adjustment = tuple[str, dict[str, str], Annotated[float, Field(ge=-1, le=1)]]


class ColumnProfile(Strict):
    """A variable's column in the cases that the model was built on. Shares are rounded to five cases."""

    cases: Size
    """The effective sample size, to two digits."""
    missing: Share = 0
    shares: tuple[Share, ...] = ()
    """Of each state, among the cases that have one. What they leave of 1 is in the states that show 0."""
    association: _Moments | None = None
    """The mean and the standard deviation of a case's pointwise mutual information with the variable's partners."""
    partners: dict[str, _Score] = Field(default_factory=dict)
    """Each partner's part in that mean."""
    scores: dict[str, tuple[tuple[_Score, ...], tuple[_Score, ...]]] = Field(default_factory=dict)
    """For a partner that is no neighbour: scores of the variable's states and of its, whose product stands in."""
    swaps: tuple[tuple[int, int, _Moments], ...] = ()
    """Two states of like shares, and what a case's association would lose if their codes were swapped."""


class Baseline(Strict):
    """What the model was built from."""

    spec: str
    """A digest of all in the spec that shapes the model."""
    order: str = ""
    """A digest of the same in the order that it was written in."""
    data: str = ""
    """A checksum of the cases, of 16 bits."""
    seed: int = Field(ge=0, lt=2**63)
    release: str = ""
    """The version of bnspec that wrote the lock."""
    masked: bool = False
    """Whether the model is masked, and the checksum slow to compute. Version 2 has neither."""
    suppressed: str = ""
    """A checksum of the table rows with few cases, of 16 bits."""
    adjusted: tuple[Adjustment, ...] = ()
    """Rows on which a choice or a check hangs: the variable, its parents' states, and the factor of the row's noise."""
    columns: dict[str, ColumnProfile] = Field(default_factory=dict)
    searched: bool = False
    """Of version 2: whether the graph was learned."""
    facts: bool = False
    """Of version 2: whether the spec has facts."""
    tables: dict[str, TableSpread] = Field(default_factory=dict)
    """Of version 2, which has no `spread`."""

    def misfits(self, variables: tuple[Variable, ...]) -> Iterator[tuple[str, str]]:
        """The paths to the entries that do not fit the model."""
        sizes = {variable.name: variable.size for variable in variables}
        for name, column in self.columns.items():
            scored = ((len(a), len(b)) == (sizes[name], sizes.get(other)) for other, (a, b) in column.scores.items())
            lengths = (sizes.get(name),) if column.scores else (0, sizes.get(name))
            swapped = all(0 <= k < len(column.shares) for a, b, _ in column.swaps for k in (a, b))
            is_known = swapped and {name, *column.partners} <= sizes.keys()
            if not is_known or len(column.shares) not in lengths or not all(scored):
                yield "columns", name
