"""A utility's expectation given some variables, by variable elimination. It is planned before it is computed."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.diagram import Utility
from bnspec.core.executor import checkpoint
from bnspec.core.graph import ancestors
from bnspec.core.model import Model
from bnspec.inference.contract import distribution
from bnspec.inference.draws import Draws
from bnspec.inference.elimination import EliminationPlan, Scope, best_plan
from bnspec.inference.reduction import Evidence, ReducedModel

# A plan takes only factors from 0 to 1, so a utility has an axis of three: 1, its gains and its losses.
_PARTS = 3


class Expectation(NamedTuple):
    utility: Utility
    families: dict[int, Scope]
    kept: Scope
    """The given variables that it depends on, in rising order."""
    plan: EliminationPlan
    parts: Floats | None = None
    """In place of the utility's values: by row, its gains and its losses."""


class Expectations:
    """A model under evidence and interventions, in which the parents of a decision can be changed."""

    def __init__(self, model: Model, evidence: Evidence, do: Mapping[int, int]) -> None:
        self.reduced = reduced = ReducedModel(model, evidence, do)
        self.sizes = [*reduced.shared.sizes, _PARTS]
        self.graph = list(reduced.graph)
        self.policies: dict[int, Floats] = {}
        """Tables that stand in for the model's. One with three axes has the draws first."""
        self._scopes = reduced.families(range(len(model.graph)))

    def inform(self, decision: int, parents: Scope) -> None:
        """The parents are open variables."""
        self.graph[decision], self._scopes[decision] = parents, (*parents, decision)

    def plan(self, utility: Utility, given: Collection[int]) -> Expectation:
        """Only the tables that unobserved variables link to the utility take part: the others cancel out."""
        scope = tuple(filter(self.reduced.is_open, utility.parents))
        queue = [v for v in scope if v not in given]
        holders: dict[int, list[int]] = {}
        for v in ancestors(tuple(self.graph), (*scope, *given, *self.reduced.evidence)) if queue else ():
            for u in self._scopes.get(v, ()):
                holders.setdefault(u, []).append(v)
        families, seen = dict[int, Scope](), set(scope)
        for u in queue:
            for v in holders[u]:
                families[v] = self._scopes[v]
                queue += [w for w in families[v] if w not in seen and w not in given]
                seen.update(families[v])
        kept, parts = tuple(sorted(v for v in seen if v in given)), len(self.graph)
        plan = best_plan([*families.values(), (*scope, parts)], self.sizes, (*kept, parts))
        return Expectation(utility, families, kept, plan)

    def total(self, terms: Sequence[Expectation], axes: Scope, draws: Draws | None = None) -> Floats:
        """Their sum, with an axis for the draws, if any, and then for each of `axes`. It is 0 where nothing occurs."""
        return net(self.parts(terms, axes, draws))

    def parts(self, terms: Sequence[Expectation], axes: Scope, draws: Draws | None = None) -> Floats:
        """As `total`, with a last axis for the expected gains and the expected losses."""
        first = [len(draws.tables)] if draws else []
        found = np.zeros([*first, *(self.sizes[v] for v in axes), 2])
        for term in terms:
            checkpoint()
            order = [len(first) + term.kept.index(v) for v in axes if v in term.kept]
            shape = [*first, *(self.sizes[v] if v in term.kept else 1 for v in axes), 2]
            found += self._computed(term, draws).transpose([*range(len(first)), *order, -1]).reshape(shape)
        return found

    def _computed(self, term: Expectation, draws: Draws | None) -> Floats:
        reduced, utility = self.reduced, term.utility
        axes = [v for v in utility.parents if self.sizes[v] > 1]
        values = np.multiply.outer(utility.values, (1, -1)).clip(0) if term.parts is None else term.parts
        values = values.reshape([*(self.sizes[v] for v in axes), 2])
        values = values[(*(reduced.known.get(v, slice(None)) for v in axes), ...)]
        if not term.families:
            return np.broadcast_to(values, (len(draws.tables), *values.shape)) if draws else values
        scale = float(values.max()) or 1.0
        parts = np.concatenate([np.ones((*values.shape[:-1], 1)), values / scale], axis=-1)
        if draws is None:
            joint = distribution(term.plan, [*self._factors(term, None, np.asarray), parts])[0]
        else:
            count = len(draws.tables)

            def repeated(table: Floats) -> Floats:
                return np.broadcast_to(table, (count, *table.shape))

            joint = draws.contract(term.plan, [*self._factors(term, draws.cubes, repeated), repeated(parts)])
        weight = joint[..., :1]
        return np.asarray(joint[..., 1:] / np.where(weight > 0, weight, 1) * scale)

    def _factors(
        self, term: Expectation, drawn: Callable[[int], Floats] | None, shaped: Callable[[Floats], Floats]
    ) -> list[Floats]:
        def policy(table: Floats, shape: list[int]) -> Floats:
            return table.reshape(-1, *shape) if table.ndim == 3 else shaped(table.reshape(shape))

        return [
            policy(self.policies[v], [self.sizes[u] for u in scope])
            if v in self.policies
            else self.reduced.factors({v: scope}, drawn)[0]
            for v, scope in term.families.items()
        ]


def net(parts: Floats) -> Floats:
    """Gains less losses."""
    return np.asarray(parts[..., 0] - parts[..., 1])


def rounding(parts: Floats) -> Floats:
    """The error that floating point may leave in `net`. A huge loss that is avoided adds nothing to it."""
    return np.asarray(1e-14 * (parts[..., 0] + parts[..., 1]))
