"""The independence graph, from Markov blankets found forward and backward."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from bnspec.core.workers import Workers
from bnspec.structure.decompose.gtest import GTest

Links = dict[int, set[int]]
"""An undirected graph, as each node's neighbours."""


@dataclass(frozen=True)
class Linker:
    test: GTest
    alpha: float
    known: Links
    """Links that hold whatever the tests say."""

    def whole(self, workers: Workers) -> Links:
        nodes, bar = list(self.known), self._bar(len(self.known))
        marginal = self._marginal(workers)
        first = workers.threads(lambda v: self._blanket(v, [], marginal[v], bar), nodes, "Markov blankets")
        near = _symmetric(dict(zip(nodes, first, strict=True)))

        # A spouse may look independent until the common child is given, and is then a neighbour's neighbour.
        def with_spouses(v: int) -> list[int]:
            return self._blanket(v, first[v], near[v].union(*(near[u] for u in near[v])), bar)

        links = _symmetric(dict(zip(nodes, workers.threads(with_spouses, nodes, "Spouses"), strict=True)))
        return {v: links[v] | self.known[v] for v in nodes}

    def side(self, links: Links, own: frozenset[int], separator: frozenset[int]) -> Links:
        """The graph of one side. Leaving the other side out changes only the links inside the separator."""
        bar = self._bar(len(own) + len(separator))
        inherited = {z: links[z] & own for z in separator}
        inner = {}
        for z in sorted(separator):
            blanket = self._blanket(z, [], inherited[z] | separator, bar)
            blanket = self._blanket(z, blanket, inherited[z] | separator, bar)
            inner[z] = separator & {*blanket, *self.known[z]}
        tested = _symmetric(inner)
        return {v: links[v] if v in own else inherited[v] | tested[v] for v in sorted(own | separator)}

    def _bar(self, size: int) -> float:
        """`alpha` is shared among a node's candidates: a false link at every node would leave no small separator."""
        return -NormalDist().inv_cdf(max(self.alpha / max(1, size - 1), 1e-300))

    def _marginal(self, workers: Workers) -> Links:
        """The pairs that are dependent given nothing. Each is tested once, from its cheaper end."""
        order, bar = np.argsort(self.test.costs, kind="stable"), self._bar(len(self.known))

        def dependent(place: int) -> list[int]:
            return [int(v) for v in order[:place][self.test.strengths(order[place], [], order[:place]) > bar]]

        found = workers.threads(dependent, range(len(order)), "Pairs")
        return _symmetric(dict(zip(order.tolist(), found, strict=True)))

    def _blanket(self, v: int, start: Sequence[int], pool: Iterable[int], bar: float) -> list[int]:
        """Adds the strongest candidate and drops those that then look independent; then prunes the weakest members."""
        blanket = list(start)
        candidates = np.array(sorted(set(pool).difference([v, *start])), np.int64)
        while len(candidates):
            strengths = self.test.strengths(v, blanket, candidates)
            best = int(strengths.argmax())
            if strengths[best] > bar:
                blanket.append(int(candidates[best]))
                strengths[best] = -np.inf
            candidates = candidates[strengths > bar]
        while len(blanket) > 1 and blanket != list(start):
            weakest, member = min(
                (self.test.strengths(v, [w for w in blanket if w != u], np.array([u], np.int64))[0], u) for u in blanket
            )
            if weakest > bar:
                break
            blanket.remove(member)
        return blanket


def _symmetric(blankets: Mapping[int, Iterable[int]]) -> Links:
    """A link wherever either end found the other: a false link does little harm, and a missing one loses an edge."""
    links = {v: set(blanket) for v, blanket in blankets.items()}
    for v, blanket in blankets.items():
        for u in blanket:
            links[u].add(v)
    return links
