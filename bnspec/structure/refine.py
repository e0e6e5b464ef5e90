"""Hands a finished graph to the search as its start."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from bnspec.core.data import Data
from bnspec.core.graph import Edge, Graph, edges_of
from bnspec.core.knowledge import Belief, Rules
from bnspec.core.variable import Variable
from bnspec.core.workers import Workers
from bnspec.structure.learn import learn
from bnspec.structure.refine_records import NamedEdge, Refinement
from bnspec.structure.scorer import Scorer


def refined(
    start: Graph,
    data: Data,
    rules: Rules,
    beliefs: Sequence[Belief],
    score: str,
    effort: str,
    seed: int,
    workers: Workers,
) -> tuple[Graph, Refinement]:
    graph, record = learn(data, rules, beliefs, score=score, effort=effort, start=start, seed=seed, workers=workers)
    old, new = set(edges_of(start)), set(edges_of(graph))
    return graph, Refinement(
        score=record.score,
        before=Scorer(data, score).total(start),
        after=record.total,
        added=named(data.variables, (edge for edge in new - old if edge[::-1] not in old)),
        removed=named(data.variables, (edge for edge in old - new if edge[::-1] not in new)),
        reversed=named(data.variables, (edge for edge in new if edge[::-1] in old)),
    )


def named(variables: Sequence[Variable], edges: Iterable[Edge]) -> tuple[NamedEdge, ...]:
    return tuple((variables[parent].name, variables[child].name) for parent, child in sorted(edges))
