"""Revises a searched graph link by link: adds those too weak for the score to afford, and drops those with no support.

The steps are the insertions and deletions of Chickering's greedy equivalence search, so the result does not hang on
which of its equivalent graphs the search returned. Each is judged by a Bayes factor for that link alone.
"""

import itertools
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from bnspec.core.equivalence import PartialGraph
from bnspec.core.executor import checkpoint
from bnspec.core.graph import Edge, Graph, ancestors, edges_of, reverse
from bnspec.core.knowledge import Belief, Rules
from bnspec.core.tables import MAX_TABLE_CELLS, joint_size
from bnspec.data.coded import Data
from bnspec.structure.scores.bayes_factor import log_bayes_factor
from bnspec.structure.scores.gtest import GTest
from bnspec.structure.scores.priors import log_odds
from bnspec.structure.scores.scorer import edge_cost
from bnspec.structure.turning import turned

_MARGIN = 2.0
"""The log odds that overrule the search: for a link, and again for each v-structure that directs an open one."""
_MOST_CANDIDATES = 3  # for each family
_PROMISING, _BEYOND_DOUBT = 1.0, 12.0  # normal deviates of the G-squared test, which is far quicker
_WIDE, _DENSE = 100, 3  # variables, and edges for each: past both, steps are dear and predict no better
_VARIABLES_A_STEP = 20  # in each round of a wide graph
_FACTORS, _SPARE_FACTORS = 8, 1_200
"""The Bayes factors to work out, for each variable and beyond. Where all columns share a cause, links never end."""


class _Step(NamedTuple):
    """Gives the child these parents by directing its open links, and then adds `parent` to them or drops it."""

    loss: float
    child: int
    parent: int
    parents: tuple[int, ...]


def revised(graph: Graph, data: Data, rules: Rules, beliefs: Sequence[Belief], room: Sequence[int]) -> Graph:
    """`room` has the cells that each variable's table may grow to."""
    if len(graph) > _WIDE and len(edges_of(graph)) > _DENSE * len(graph):
        return graph
    return _Revision(data, rules, beliefs, room).run(turned(graph, data, rules, beliefs, room))


class _Revision:
    def __init__(self, data: Data, rules: Rules, beliefs: Sequence[Belief], room: Sequence[int]) -> None:
        self._data, self._rules, self._room = data, rules, room
        self._cost = edge_cost("auto", len(room))
        self._odds = log_odds(beliefs, self._cost)
        self._test = GTest(data)
        self._evidence, self._support = cache(self._weigh), cache(self._weigh_unless_plain)
        self._screened: set[tuple[int, tuple[int, ...]]] = set()
        self._candidates: list[set[int]] = [set() for _ in room]

    def run(self, graph: Graph) -> Graph:
        # A pair is linked at most once, so the steps cannot go round.
        added: set[frozenset[int]] = set()
        while self._evidence.cache_info().misses < _FACTORS * len(graph) + _SPARE_FACTORS:
            self._screen(graph)
            partial = self._class_of(graph)
            steps = (step for child in range(len(graph)) for step in self._steps(graph, partial, child, added))
            graph, taken = _round(graph, partial, sorted(step for step in steps if step.loss < 0), self._rules)
            if not taken:
                break
            added |= {frozenset((step.parent, step.child)) for step in taken if step.parent not in step.parents}
        return graph

    def _prior(self, edge: Edge) -> float:
        return self._odds.get(edge, -self._cost)

    def _weigh(self, a: int, b: int, given: tuple[int, ...]) -> float:
        checkpoint()
        return log_bayes_factor(self._data, a, b, given)

    def _weigh_unless_plain(self, a: int, b: int, given: tuple[int, ...]) -> float:
        too_large = joint_size(self._data.variables, (a, b, *given)) > MAX_TABLE_CELLS
        plain = too_large or self._test.strengths(a, given, [b])[0] > _BEYOND_DOUBT
        return np.inf if plain else self._evidence(a, b, given)

    def _screen(self, graph: Graph) -> None:
        """Looks, in each new family, for a dependence that the graph denies: on a variable that is not below it."""
        children, allowed = reverse(graph), self._rules.allowed
        for v, parents in enumerate(graph):
            if (v, parents) not in self._screened:
                self._screened.add((v, parents))
                wanted = allowed[v] | allowed[:, v]
                wanted[[*parents, *ancestors(children, [v])]] = False
                others = np.flatnonzero(wanted)
                strengths = self._test.strengths(v, parents, others)
                best = np.argsort(-strengths, kind="stable")[:_MOST_CANDIDATES]
                for w in others[best[strengths[best] > _PROMISING]].tolist():
                    self._candidates[v].add(w)
                    self._candidates[w].add(v)

    def _class_of(self, graph: Graph) -> PartialGraph:
        """The equivalent graphs that keep each direction which a rule or a belief backs."""
        partial, rules = PartialGraph(graph), self._rules
        for edge in edges_of(graph):
            turned = edge[1], edge[0]
            if edge in rules.required or not rules.allowed[turned] or self._prior(edge) > self._prior(turned):
                partial.direct(*edge)
        return partial

    def _steps(self, graph: Graph, partial: PartialGraph, child: int, added: set[frozenset[int]]) -> Iterator[_Step]:
        def linked(a: int, b: int) -> bool:
            return a in graph[b] or b in graph[a]

        rules, opened = self._rules, partial.open[child]
        pairs = [(a, b) for a in opened for b in partial.open[a] & opened if a < b]
        families = {tuple(sorted({*partial.parents[child], *taken})) for taken in [(), *zip(opened), *pairs]}
        new = [
            v
            for v in self._candidates[child]
            if rules.allowed[v, child] and not linked(v, child) and frozenset((v, child)) not in added
        ]
        for parents in {graph[child], *families}:
            for v in parents:
                if (v, child) not in rules.required:
                    support = self._support(*sorted((v, child)), tuple(p for p in parents if p != v))
                    # Among few variables an edge costs so little that the whole margin would keep an idle one.
                    yield _Step(support + self._prior((v, child)) + min(_MARGIN, self._cost / 2), child, v, parents)
            for v in new:
                if joint_size(self._data.variables, (child, v, *parents)) <= self._room[child]:
                    margins = 1 + sum(p in opened and not linked(p, v) for p in parents)
                    odds = self._evidence(*sorted((v, child)), parents) + self._prior((v, child))
                    yield _Step(_MARGIN * margins - odds, child, v, parents)


def _round(graph: Graph, partial: PartialGraph, steps: Sequence[_Step], rules: Rules) -> tuple[Graph, list[_Step]]:
    """Takes the best step that the graph admits.

    Finding the steps costs a pass over all variables, so a wide graph also takes the next best that need no link
    turned, and that share no variable with a better one.
    """
    most, taken, busy = len(graph) // _VARIABLES_A_STEP if len(graph) > _WIDE else 1, list[_Step](), set[int]()
    for step in steps:
        ends = {step.child, step.parent}
        if not taken:
            found = _taken(_member(graph, partial, step), step, rules)
        else:
            found = _taken(graph, step, rules) if busy.isdisjoint(ends) else None
        if found:
            graph, taken = found, [*taken, step]
        if len(taken) == most:
            break
        if taken:
            busy |= ends
    return graph, taken


def _member(graph: Graph, partial: PartialGraph, step: _Step) -> Graph:
    """An equivalent graph near this one, in which the child has the step's parents if it can."""
    wanted = [(v, step.child) if v in step.parents else (step.child, v) for v in sorted(partial.open[step.child])]
    made = [edge for link in itertools.chain(wanted, edges_of(graph)) for edge in partial.direct(*link)]
    member = tuple(tuple(sorted(own)) for own in partial.parents)
    partial.undo(made)
    return member


def _taken(graph: Graph, step: _Step, rules: Rules) -> Graph | None:
    """The graph after the step, if it admits it."""
    _, child, parent, parents = step
    if graph[child] != parents or (parent not in parents and child in ancestors(graph, [parent])):
        return None
    found = (*graph[:child], tuple(sorted({*parents} ^ {parent})), *graph[child + 1 :])
    return found if rules.max_parents is None or max(map(len, found)) <= rules.max_parents else None
