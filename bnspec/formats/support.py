"""Where nothing stands behind a stored model's numbers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from bnspec.core.graph import Graph
from bnspec.core.model import Model
from bnspec.core.names import Names
from bnspec.core.support import Support, Unidentified
from bnspec.core.tables import joint_size
from bnspec.core.variable import Variable
from bnspec.formats.spread import Strict

_Some = Annotated[tuple[str, ...], Field(min_length=1)]


class StoredUnidentified(Strict):
    """Hidden variables that no number of cases can settle."""

    hidden: _Some
    tables: _Some
    """Those that could be otherwise."""
    lacking: int
    """How many more numbers would settle them."""


class StoredSupport(Strict):
    """What neither the cases nor the spec settle. A lock file has only `unidentified`."""

    empty_rows: dict[str, tuple[int, ...]] = Field(default_factory=dict)
    """The rows with no case and no stated number, counted from 0 with the last parent running fastest."""
    unseen_states: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    unidentified: tuple[StoredUnidentified, ...] = ()

    @staticmethod
    def of(model: Model) -> StoredSupport:
        support, variables = model.support, model.variables

        def named(some: Sequence[int]) -> tuple[str, ...]:
            return tuple(variables[v].name for v in some)

        return StoredSupport(
            empty_rows={
                variables[v].name: tuple(np.flatnonzero(own).tolist()) for v, own in support.empty_rows.items()
            },
            unseen_states={
                variables[v].name: tuple(variables[v].states[k] for k in own)
                for v, own in support.unseen_states.items()
            },
            unidentified=tuple(
                StoredUnidentified(hidden=named(own.hidden), tables=named(own.tables), lacking=own.lacking)
                for own in support.unidentified
            ),
        )

    def misfits(self, variables: Sequence[Variable], graph: Graph) -> Iterator[tuple[str, str | int]]:
        """The paths to the entries that do not fit the model."""
        index = Names(variables).index
        for name, rows in self.empty_rows.items():
            if name not in index or not all(0 <= row < joint_size(variables, graph[index[name]]) for row in rows):
                yield "empty_rows", name
        for name, states in self.unseen_states.items():
            if name not in index or not {*states} <= {*variables[index[name]].states}:
                yield "unseen_states", name
        for k, own in enumerate(self.unidentified):
            if not {*own.hidden, *own.tables} <= index.keys():
                yield "unidentified", k

    def opened(self, variables: Sequence[Variable], graph: Graph) -> Support:
        index = Names(variables).index
        rows = {index[name]: own for name, own in self.empty_rows.items()}
        states = {index[name]: own for name, own in self.unseen_states.items()}
        return Support(
            {v: np.isin(np.arange(joint_size(variables, graph[v])), own) for v, own in rows.items()},
            {v: tuple(map(variables[v].states.index, own)) for v, own in states.items()},
            tuple(
                Unidentified(tuple(index[n] for n in own.hidden), tuple(index[n] for n in own.tables), own.lacking)
                for own in self.unidentified
            ),
        )
