"""Reduces a model, by evidence and interventions, to the factors that one query needs."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from weakref import WeakKeyDictionary

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import BnspecError, error, listing
from bnspec.core.graph import ancestors, mutilated, reverse
from bnspec.core.model import Model
from bnspec.inference.contract import beliefs
from bnspec.inference.elimination import MAX_CELLS, SAMPLING_HINT, EliminationPlan, Scope, best_plan, too_large
from bnspec.inference.query import Likelihood

Evidence = Mapping[int, int | tuple[int, ...] | Likelihood]
"""Each observed variable's state, the states of which it has one, or a likelihood."""
NOTHING: Mapping[int, int] = MappingProxyType({})
_KEPT_PLANS = 64
_ALL = slice(None)


class Factors:
    """What all queries to one model share."""

    def __init__(self, model: Model) -> None:
        self.sizes = sizes = [variable.size for variable in model.variables]
        # A variable of one state gets no axis: it changes nothing, and numpy allows only 64.
        self.scopes = [tuple(u for u in (*parents, v) if sizes[u] > 1) for v, parents in enumerate(model.graph)]
        self.cubes = [
            table.reshape([sizes[u] for u in scope]) for table, scope in zip(model.tables, self.scopes, strict=True)
        ]
        self.children = reverse(model.graph)
        self.can_fail = [(table.min(axis=0) == 0).tolist() for table in model.tables]
        """By variable and state: whether some states of the parents rule it out."""
        self.plans: dict[tuple[Scope, ...], EliminationPlan] = {}


_factors: WeakKeyDictionary[Model, Factors] = WeakKeyDictionary()


def _possible(seen: int | tuple[int, ...] | Likelihood) -> list[int]:
    if isinstance(seen, Likelihood):
        return [state for state, weight in enumerate(seen.weights) if weight]
    return sorted(set(seen)) if isinstance(seen, tuple) else [seen]


class ReducedModel:
    """A model under evidence and interventions. A *family* is a variable standing for its table."""

    def __init__(self, model: Model, evidence: Evidence, do: Mapping[int, int]) -> None:
        self.model, self.evidence, self.do = model, evidence, do
        self.shared = _factors.get(model) or _factors.setdefault(model, Factors(model))
        self.graph = mutilated(model.graph, do) if do else model.graph
        self.known = dict(do)
        self.masks: dict[int, Floats] = {}
        """For an observed variable that may still be in several states, the likelihood of each. The greatest is 1."""
        self.risky: list[int] = []
        """The observations that can be impossible. Other variables always have a state to take."""
        for v, seen in evidence.items():
            states = _possible(seen)
            if not states or (v in do and do[v] not in states):
                raise self.impossible([v])
            if v in do:
                continue
            if len(states) == 1:
                self.known[v] = states[0]
            elif isinstance(seen, Likelihood):
                self.masks[v] = np.divide(seen.weights, max(seen.weights))
            else:
                self.masks[v] = np.isin(np.arange(self.shared.sizes[v]), states).astype(float)
            if all(map(self.shared.can_fail[v].__getitem__, states)):
                self.risky.append(v)

    def is_open(self, v: int) -> bool:
        return v not in self.known and self.shared.sizes[v] > 1

    def families(self, targets: Iterable[int] = ()) -> dict[int, Scope]:
        """The open variables of each family at or above the targets and the evidence. The rest sum to 1."""
        return {v: self._scope(v) for v in sorted(self._above(targets))}

    def part(self, targets: Sequence[int], others: Iterable[int] = ()) -> dict[int, Scope]:
        """The families that bear on the targets, and those that are linked to the families `others`."""
        return self._linked([*filter(self.is_open, targets), *others], self._above(targets))

    def parts(self, targets: Sequence[int]) -> Iterator[dict[int, Scope]]:
        """The families at or above the targets and the evidence, in unlinked groups. Each group holds a target."""
        unseen = self._above(targets)
        return (self._linked([v], unseen) for v in targets if v in unseen)

    def risky_parts(self) -> Iterator[dict[int, Scope]]:
        """The evidence is possible if each of these groups of families has a sum above zero."""
        return self.parts(self.risky)

    def _above(self, targets: Iterable[int]) -> set[int]:
        return ancestors(self.graph, (*targets, *self.evidence)).difference(self.do)

    def _scope(self, v: int) -> Scope:
        known, scope = self.known, self.shared.scopes[v]
        return scope if known.keys().isdisjoint(scope) else tuple([u for u in scope if u not in known])

    def _linked(self, starts: list[int], unseen: set[int]) -> dict[int, Scope]:
        """Takes out of `unseen` the families that open variables link to `starts`."""
        found, children, queue = {}, self.shared.children, sorted(set(starts))
        unseen.difference_update(queue)
        for v in queue:
            scope = found[v] = self._scope(v)
            near = unseen.intersection(scope + children[v] if v in scope else scope)
            unseen -= near
            queue += near
        return found

    def plan(self, families: Mapping[int, Scope], keep: Scope, hint: str) -> EliminationPlan:
        """A plan within the limit, which queries of the same shape share."""
        plans, key = self.shared.plans, (keep, *families.values())
        plan = plans.get(key)
        if plan is None:
            if len(plans) >= _KEPT_PLANS:
                plans.clear()
            plan = plans[key] = best_plan(key[1:], self.shared.sizes, keep)
        if plan.cells > MAX_CELLS:
            raise too_large([plan], self.model.variables, hint)
        return plan

    def cells(self, v: int) -> tuple[int | slice, ...]:
        """Selects what is known from a family's cube."""
        return tuple([self.known.get(u, _ALL) for u in self.shared.scopes[v]])

    def factors(self, families: Mapping[int, Scope], drawn: Callable[[int], Floats] | None = None) -> list[Floats]:
        """Each family's factor, from the model's cube, or from one that has a first axis for draws."""
        cubes, scopes, factors = self.shared.cubes, self.shared.scopes, []
        for v, scope in families.items():
            factor = drawn(v) if drawn else cubes[v]
            if len(scope) < len(scopes[v]):
                factor = factor[..., *self.cells(v)]
            factors.append(factor * self.masks[v] if v in self.masks else factor)
        return factors

    def tabled(self, v: int, values: Floats) -> Floats:
        """`values` over a family's open variables, in the layout of its table."""
        cube = np.zeros(self.shared.cubes[v].shape)
        cube[self.cells(v)] = values
        return cube.reshape(self.model.tables[v].shape)

    def cell_posteriors(self, targets: Sequence[int], wanted: Collection[int]) -> dict[int, Floats]:
        """The probability of each cell, in those of the `wanted` tables that bear on the targets."""
        families = self.part(targets)
        if families.keys().isdisjoint(wanted):
            return {}
        joints, _ = beliefs(self.plan(families, (), SAMPLING_HINT), self.factors(families))
        return {v: self.tabled(v, joint) for v, joint in zip(families, joints, strict=True) if v in wanted}

    def widened(self, values: Floats, targets: Sequence[int]) -> Floats:
        """`values` over the open targets, with an axis for each of the others too. An axis of draws stays first."""
        if (opened := sum(map(self.is_open, targets))) == len(targets):
            return values
        wide = np.zeros([*values.shape[: values.ndim - opened], *(self.shared.sizes[v] for v in targets)])
        wide[..., *(_ALL if self.is_open(v) else self.known.get(v, 0) for v in targets)] = values
        return wide

    def impossible(self, involved: Iterable[int]) -> BnspecError:
        """The error for observations that cannot occur together."""
        said = []
        for v in sorted(set(involved)):
            name, states = self.model.variables[v].name, self.model.variables[v].states
            if v in self.do:
                said.append(f"do({name}={states[self.do[v]]})")
            if isinstance(seen := self.evidence.get(v), tuple | Likelihood):
                said.append(f"{name} in {{{', '.join(states[state] for state in _possible(seen))}}}")
            elif seen is not None:
                said.append(f"{name}={states[seen]}")
        return error(
            "impossible-evidence", f"the evidence is impossible: the model gives {listing(said)} probability 0"
        )
