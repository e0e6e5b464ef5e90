"""Exact inference under many sets of tables for one graph, all at once."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.executor import checkpoint
from bnspec.core.model import Model
from bnspec.core.tables import Tables
from bnspec.inference.contract import distributions
from bnspec.inference.elimination import EliminationPlan, improved
from bnspec.inference.exact import contradiction, planned
from bnspec.inference.reduction import Evidence

# Draws go through a plan in batches of about this many cells.
_BATCH_CELLS = 4_000_000


class Draws:
    """Sets of tables that stand in for a model's."""

    def __init__(self, model: Model, tables: Sequence[Tables], fixed: Collection[int] = ()) -> None:
        """The variables `fixed` keep the model's own table in every draw."""
        self.model, self.tables, self._fixed = model, tables, fixed
        self._stacks: dict[int, Floats] = {}

    def posterior(self, targets: Sequence[int], evidence: Evidence, do: Mapping[int, int]) -> Floats:
        """P(targets | evidence, do), with an axis for the draws and then one for each target."""
        reduced, families, plan = planned(self.model, targets, evidence, do)
        if not families:
            return reduced.widened(np.ones(len(self.tables)), targets)
        values = self.contract(plan, reduced.factors(families, self.cubes))
        if not values.reshape(len(values), -1).any(axis=1).all():
            raise contradiction(reduced)
        return reduced.widened(values, targets)

    def contract(self, plan: EliminationPlan, factors: Sequence[Floats]) -> Floats:
        """As `distributions`, a batch of draws at a time."""
        scopes = plan.scopes[: len(factors)]
        sizes = [1] * (1 + max((v for scope in scopes for v in scope), default=0))
        for scope, factor in zip(scopes, factors, strict=True):
            for v, size in zip(scope, factor.shape[1:], strict=True):
                sizes[v] = size
        plan = improved(plan, scopes, sizes, plan.scopes[-1], len(self.tables))
        step, parts = max(1, _BATCH_CELLS // plan.cells), []
        for start in range(0, len(self.tables), step):
            checkpoint()
            parts.append(distributions(plan, [factor[start : start + step] for factor in factors]))
        return np.concatenate(parts)

    def cubes(self, v: int) -> Floats:
        """One variable's table, with an axis for the draws and one for each of its family that has several states."""
        shape = [size for u in (*self.model.graph[v], v) if (size := self.model.variables[u].size) > 1]
        if v in self._fixed:
            return np.broadcast_to(self.model.tables[v].reshape(shape), (len(self.tables), *shape))
        return self._stack(v).reshape(-1, *shape)

    def _stack(self, v: int) -> Floats:
        """One variable's table in every draw. In memory the draws run fastest, which gives numpy long inner loops."""
        if v not in self._stacks:
            stack = np.moveaxis(np.array([tables[v] for tables in self.tables]), 0, -1).copy()
            # A draw from a thin prior can underflow to 0, which must not make possible evidence impossible.
            np.maximum(stack, np.where(self.model.tables[v] > 0, 1e-100, 0)[..., None], out=stack)
            self._stacks[v] = np.moveaxis(stack, -1, 0)
        return self._stacks[v]
