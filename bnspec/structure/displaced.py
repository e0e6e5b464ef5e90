"""Gives back the parents that the expert's knowledge pushed out of a family.

A score charges for a whole table, so each parent that a rule or a belief puts in multiplies the price of every other.
That says nothing against the others. So they are chosen at the price that they have without the knowledge, and stay
out only if the stated parents explain their effect.
"""

import math
from collections.abc import Sequence

from bnspec.core.executor import Executor
from bnspec.core.graph import Edge, Graph, ancestors, edges_of, from_edges
from bnspec.core.knowledge import Belief, Rules
from bnspec.data.coded import Data
from bnspec.structure.orient import orient
from bnspec.structure.scores.logit import log_likelihood
from bnspec.structure.scores.priors import log_odds
from bnspec.structure.scores.scorer import Scorer
from bnspec.structure.search.step import learn

_PLAIN = 3.0  # a log Bayes factor of about 20 to 1


def stated_edges(rules: Rules, beliefs: Sequence[Belief]) -> set[Edge]:
    return {*rules.required, *(belief.edge for belief in beliefs if belief.exists and rules.allowed[belief.edge])}


def with_displaced(
    graph: Graph, data: Data, rules: Rules, beliefs: Sequence[Belief], score: str, seed: int, executor: Executor
) -> Graph:
    """`graph` with the parents that the data alone would give a variable, where stated ones took their place."""
    stated = stated_edges(rules, beliefs)
    held = stated.intersection(edges_of(graph))
    if not held:
        return graph
    allowed = rules.allowed.copy()
    for parent, child in held:
        allowed[child, parent] = False
    free, denials = Rules(allowed, frozenset(), rules.max_parents), [b for b in beliefs if not b.exists]
    own, _ = orient(learn(data, free, denials, score=score, effort="quick", seed=seed, executor=executor)[0], free)
    scorer = Scorer(data, score)
    odds = log_odds(denials, scorer.edge_cost)

    def gain(parent: int, child: int) -> float:
        rest = [p for p in own[child] if p != parent]
        prior = odds.get((parent, child), -scorer.edge_cost) + scorer.edge_cost
        return scorer.family(child, [*rest, parent]) - scorer.family(child, rest) + prior

    crowded = {child for parent, child in held if parent not in own[child]}
    lost = [(p, child) for child in crowded for p in own[child] if p not in graph[child] and (p, child) not in stated]
    found = graph
    for parent, child in sorted(lost, key=lambda edge: (-gain(*edge), edge)):
        edges, turned = {*edges_of(graph), (parent, child)}, child in graph[parent]
        if turned:
            # The search may have turned the edge to save its price, and linked the parents to make up for that.
            links = {(p, parent) for p in own[child] if p not in own[parent] and parent not in own[p]}
            edges -= {(child, parent), *links} - held
        trial = from_edges(len(graph), edges)
        full = len(graph[child]) == rules.max_parents or scorer.family(child, trial[child]) == -math.inf
        if full or child in ancestors(trial, [parent]):
            continue
        rest = [p for p in own[child] if p != parent]
        alone, beside = (
            log_likelihood(data, child, [[*rest, parent], *terms]) - log_likelihood(data, child, [rest, *terms])
            for terms in ([], [[*rest, p] for p in found[child] if p not in own[child]])
        )
        price = alone - gain(parent, child)
        # A cause earns its whole price beside the stated parents, and a stand-in for them next to nothing.
        explained = beside < price / 2
        reverse = scorer.family(parent, graph[parent]) - scorer.family(parent, trial[parent])
        if not explained and not (turned and reverse - (beside - price) > _PLAIN):
            graph = trial
    return graph
