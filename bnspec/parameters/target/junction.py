"""Writes a regression of the target into the tables of its children, exactly.

The joint distribution is the regression's terms times potentials that do not involve the target, so the target's
posterior is the regression whatever the potentials are. Proportional fitting sets them to keep the children's own
distribution. Where the families form a junction tree, that product is an ordinary network of the same graph.
"""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.executor import checkpoint
from bnspec.core.graph import Graph, topological_order
from bnspec.core.variable import Variable
from bnspec.parameters.dirichlet import softmax
from bnspec.parameters.target.additive import Term

_CONVERGED = 2e-4
_SCALINGS, _SHIFTS = 2, 30
_TINY = 1e-100


class JunctionTree:
    """The target's family, and those of its children that hang from it. Arrays have a first axis for draws."""

    def __init__(self, variables: Sequence[Variable], graph: Graph, target: int, held: Collection[int]) -> None:
        """The `held` children stay out, and so does one whose parents are in no one family of the tree."""
        self._variables, self.target = variables, target
        self.families = {target: (*graph[target], target)}
        """Each comes after the one that it hangs from."""
        self._hosts: dict[int, int] = {}
        for v in topological_order(graph):
            if target in graph[v] and v not in held and (host := self.holding(graph[v])) is not None:
                self.families[v], self._hosts[v] = (*graph[v], v), host

    @property
    def predictors(self) -> list[int]:
        return sorted([*self.families[self.target][:-1], *self._hosts])

    def holding(self, members: Collection[int]) -> int | None:
        """The first variable whose family has all of these."""
        return next((v for v, family in self.families.items() if set(members) <= set(family)), None)

    def tables(
        self,
        fitted: Mapping[int, Floats],
        effects: Mapping[Term, Floats],
        rows: Floats,
        sweeps: int,
        excess: Callable[[Floats], Floats] = np.zeros_like,
    ) -> dict[int, Floats]:
        """`fitted` are the tables to stay near, and `rows` is the distribution of the target's parents.

        The intercept is shifted to make each of the target's states as common as under `fitted`. From that shift,
        `excess` says how much more common they may be.
        """
        target = self.target
        tables = {v: np.maximum(fitted[v], _TINY).reshape(-1, *self._sizes(own)) for v, own in self.families.items()}
        logits = {v: np.zeros(table.shape) for v, table in tables.items()}
        for term, effect in effects.items():
            host = self.holding(term)
            assert host is not None
            logits[host] += self._spread(effect, (*term, target), host)
        shares = rows.reshape(1, *tables[target].shape[1:-1], 1)
        classes = self._classes(tables, shares)
        wanted = {v: self._mixed(v, tables[v], classes[v]) for v in self._hosts}
        potentials, parents = dict(wanted), tuple(range(1, shares.ndim - 1))
        aim = prevalence = (tables[target] * shares).sum(axis=parents, keepdims=True)
        shift = np.zeros(aim.shape)
        for _ in range(sweeps):
            checkpoint()
            sums, gap = dict(logits), 0.0
            for v, host in reversed(self._hosts.items()):
                tops = sums[v].max(axis=-1, keepdims=True)
                tilt = np.exp(sums[v] - tops)
                for scaling in range(_SCALINGS):
                    product = potentials[v] * tilt
                    totals = product.sum(axis=-1, keepdims=True)
                    tables[v] = product / totals
                    got = self._mixed(v, tables[v], classes[v])
                    gap = max(gap, 0.0 if scaling else float(abs(got - wanted[v]).max()))
                    potentials[v] = _normalised(potentials[v] * wanted[v] / np.maximum(got, _TINY))
                sums[host] = sums[host] + self._spread((np.log(totals) + tops)[..., 0], self.families[v][:-1], host)
            shift = _shift(sums[target], aim, shares, shift)
            before, aim = aim, prevalence + excess(shift)
            tables[target] = softmax(sums[target] + _shift(sums[target], aim, shares, shift))
            if max(gap, abs(aim - before).max()) < _CONVERGED:
                break
            classes = self._classes(tables, shares)
        return {v: table.reshape(fitted[v].shape) for v, table in tables.items()}

    def _classes(self, tables: Mapping[int, Floats], shares: Floats) -> dict[int, Floats]:
        """For each child, the target's distribution given the child's other parents."""
        joints, found = {self.target: shares * tables[self.target]}, {}
        for v, host in self._hosts.items():
            parents, family = self.families[v][:-1], self.families[host]
            summed = joints[host].sum(axis=tuple(1 + k for k, u in enumerate(family) if u not in parents))
            above = np.maximum(self._spread(summed, [u for u in family if u in parents], v), _TINY)
            joints[v], found[v] = above * tables[v], _normalised(above, 1 + parents.index(self.target))
        return found

    def _mixed(self, v: int, table: Floats, classes: Floats) -> Floats:
        """A child's table with the target summed out."""
        mixed: Floats = (table * classes).sum(axis=1 + self.families[v].index(self.target), keepdims=True)
        return mixed

    def _spread(self, array: Floats, members: Sequence[int], v: int) -> Floats:
        """An array over `members`, with the axes of `v`'s family."""
        family = self.families[v]
        ordered = array.transpose(0, *(1 + members.index(u) for u in family if u in members))
        return ordered.reshape(len(array), *(self._variables[u].size if u in members else 1 for u in family))

    def _sizes(self, members: Sequence[int]) -> list[int]:
        return [self._variables[v].size for v in members]


def _shift(logits: Floats, prevalence: Floats, shares: Floats, shift: Floats) -> Floats:
    """What to add to the logits of the target's table for its states to be this common, from a guess at it."""
    parents = tuple(range(1, logits.ndim - 1))
    for _ in range(_SHIFTS):
        got = (softmax(logits + shift) * shares).sum(axis=parents, keepdims=True)
        shift = shift + (step := np.log(np.maximum(prevalence, _TINY) / np.maximum(got, _TINY)))
        if abs(step).max() < _CONVERGED:
            break
    return shift


def _normalised(array: Floats, axis: int = -1) -> Floats:
    shares: Floats = array / array.sum(axis=axis, keepdims=True)
    return shares
