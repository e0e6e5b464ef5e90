"""`bnspec.Network`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bnspec.core.graph import edges_of
from bnspec.core.model import Model

if TYPE_CHECKING:
    from bnspec.parameters.fit import Fit


class Network:
    """A finished Bayesian network. Get one from `bnspec.read` or from a result."""

    def __init__(self, model: Model, fit: Fit | None = None) -> None:
        self._model, self._fit = model, fit

    @property
    def edges(self) -> list[tuple[str, str]]:
        """(parent, child) pairs."""
        variables = self._model.variables
        return [(variables[parent].name, variables[child].name) for parent, child in edges_of(self._model.graph)]
