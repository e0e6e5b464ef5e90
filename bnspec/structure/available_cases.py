"""Judges a graph's edges on the cases that show the variables concerned, where no drawn cell can speak for them."""

import itertools
from collections.abc import Collection, Sequence

from bnspec.core.graph import Edge, Graph, ancestors, edges_of, from_edges, reverse
from bnspec.core.knowledge import Belief, Rules
from bnspec.core.tables import MAX_TABLE_CELLS, joint_size
from bnspec.structure.displaced import stated_edges
from bnspec.structure.imputation import Imputation
from bnspec.structure.scores.gtest import GTest
from bnspec.structure.scores.priors import log_odds
from bnspec.structure.scores.scorer import Scorer, edge_cost

_DEVIATE = 2.0  # of a G-squared test, above which a dependence may be real
_MOST_PARENTS = 4  # that widening gives a variable
_MOST_NEIGHBOURS = 8  # The neighbours of a hub are not all tried against each other.


def borne_out(
    imputation: Imputation,
    graph: Graph,
    rules: Rules,
    beliefs: Sequence[Belief],
    score: str = "auto",
    *,
    final: bool = False,
) -> Graph:
    """The graph with its shortcuts moved to where they belong, and less the edges that only drawn cells support.

    Only an edge whose ends are seldom shown together is in doubt. A `final` graph, a step's own, keeps stated ones.
    """
    stated, cost = stated_edges(rules, beliefs), edge_cost(score, len(graph))
    odds, safe, kept = log_odds(beliefs, cost), stated if final else rules.required, []
    graph = _rerouted(imputation, graph, rules, stated, {edge for edge in odds if odds[edge] < -cost}, score)

    def in_doubt(parent: int, child: int) -> bool:
        return (parent, child) not in safe and imputation.seldom_shown([parent, child])

    def support(parent: int, child: int, parents: list[int]) -> float:
        others = [p for p in parents if p != parent]
        # Stated parents must not make another one dearer.
        contexts = {tuple(others), tuple(p for p in others if (p, child) not in stated)}
        gain = max(gain_shown(imputation, [child, parent], context, score) for context in contexts)
        # The search has charged the edge's cost. It is paid again, since drawn cells paid most of it.
        return gain + odds.get((parent, child), -cost)

    for child, family in enumerate(graph):
        parents = list(family)
        while doubted := [p for p in parents if in_doubt(p, child)]:
            least, weakest = min((support(p, child, parents), p) for p in doubted)
            if least > 0:
                break
            parents.remove(weakest)
        kept.append(tuple(parents))
    return tuple(kept)


def gain_shown(imputation: Imputation, shown: Sequence[int], others: Sequence[int], score: str) -> float:
    """What `shown[0]` gains from the parent `shown[1]` beside all the rest, on the cases that show all of `shown`."""
    rest = range(2, len(shown) + len(others))
    both, without = _scores(imputation, shown, others, [[1, *rest], rest], score)
    return both - without


def widened(imputation: Imputation, graph: Graph) -> Graph:
    """Also links two neighbours of a variable, where they still look dependent on the cases that show all three.

    Cells drawn from a graph hide the edges that it lacks. Those drawn from a wider one let the next search choose.
    """
    children, found = reverse(graph), []
    for middle in range(len(graph)):
        neighbours = (*graph[middle], *children[middle])
        for a, b in itertools.combinations(neighbours if len(neighbours) <= _MOST_NEIGHBOURS else (), 2):
            if a not in graph[b] and b not in graph[a] and imputation.seldom_shown([a, b, middle]):
                cases = imputation.showing([a, b, middle])
                if cases.count and (deviate := GTest(cases).strengths(0, [2], [1])[0]) > _DEVIATE:
                    found.append((deviate, a, b))
    for _, a, b in sorted(found, reverse=True):
        parent, child = (b, a) if b in ancestors(graph, [a]) else (a, b)
        cells = joint_size(imputation.variables, [*graph[child], parent, child])
        if cells <= min(imputation.worth, MAX_TABLE_CELLS) and len(graph[child]) < _MOST_PARENTS:
            graph = from_edges(len(graph), {*edges_of(graph), (parent, child)})
    return graph


def _rerouted(
    imputation: Imputation, graph: Graph, rules: Rules, stated: Collection[Edge], doubted: Collection[Edge], score: str
) -> Graph:
    """Replaces A - C by B - C, where B is a neighbour of A that explains C better on the cases that show all three.

    Drawn cells cannot tell: once the graph has A - C, the B that is drawn from it says little of C.
    """

    def advantage(end: int, old: int, new: int) -> float:
        rest = [p for p in graph[end] if p not in (old, new)]
        given = range(3, 3 + len(rest))
        families = [[2, *given], [1, *given], [1, 2, *given], given]
        replaced, present, both, neither = _scores(imputation, [end, old, new], rest, families, score)
        both -= edge_cost(score, len(graph))
        # Cases too few to show the present link cannot speak against it.
        return replaced - present if replaced > max(present, both) and present > neither else 0.0

    def linking(a: int, b: int, rest: Graph) -> Graph | None:
        if a in rest[b] or b in rest[a]:
            return rest
        for parent, child in ((a, b), (b, a)):
            room = len(rest[child]) != rules.max_parents
            room &= joint_size(imputation.variables, [*rest[child], parent, child]) <= MAX_TABLE_CELLS
            allowed = rules.allowed[parent, child] and (parent, child) not in doubted
            if room and allowed and child not in ancestors(rest, [parent]):
                return from_edges(len(rest), [*edges_of(rest), (parent, child)])
        return None

    children = reverse(graph)
    for parent, child in [edge for edge in edges_of(graph) if edge not in stated]:
        if parent not in graph[child]:
            continue
        moves = [
            (advantage(end, old, new), new, (new, child) if end == child else (parent, new))
            for end, old in ((child, parent), (parent, child))
            for new in (*graph[old], *(children[old] if len(children[old]) <= _MOST_NEIGHBOURS else ()))
            if new != end and imputation.seldom_shown([end, old, new])
        ]
        best, new, link = max(moves, default=(0.0, parent, (parent, child)))
        if best > 0:
            edges = set(edges_of(graph)) - {(parent, child)}
            if {parent, child} <= set(graph[new]) and (child, new) not in stated:
                # It lies between the two, so it must not be left as their common effect.
                edges, link = edges - {(child, new)}, (new, child)
            graph = linking(*link, from_edges(len(graph), edges)) or graph
            children = reverse(graph)
    return graph


def _scores(
    imputation: Imputation, shown: Sequence[int], others: Sequence[int], families: Sequence[Sequence[int]], score: str
) -> list[float]:
    """Of the first variable, under each set of parents, which are places in `shown` and then `others`."""
    cases = imputation.showing(shown, others)
    if not cases.count:
        return [0.0] * len(families)
    scorer = Scorer(cases, score)
    scores = scorer.families([(0, parents) for parents in families])
    return [value + scorer.edge_cost * len(parents) for value, parents in zip(scores, families, strict=True)]
