"""Learns a graph from complete data."""

from __future__ import annotations

from collections.abc import Sequence

from bnspec.core.data import Data
from bnspec.core.graph import Graph, from_edges
from bnspec.core.knowledge import Belief, Rules
from bnspec.core.model import table_shape
from bnspec.core.seeds import generator
from bnspec.core.workers import SERIAL, Workers
from bnspec.structure.hill_climb import hill_climb
from bnspec.structure.learn_records import LearnRecord
from bnspec.structure.problem import Problem
from bnspec.structure.scorer import Scorer
from bnspec.structure.search import search

_PILOT_CASES = 20_000


def pilot(data: Data, seed: int) -> Data:
    """The early steps of a search are the dearest, and on many rows a sample does as well for them."""
    if len(data.weights) <= 2 * _PILOT_CASES:
        return data
    return data.reweighted(generator(seed, "pilot").binomial(data.weights, _PILOT_CASES / data.cases))


def learn(
    data: Data,
    rules: Rules,
    beliefs: Sequence[Belief] = (),
    *,
    method: str = "search",
    score: str = "auto",
    effort: str = "normal",
    start: Graph | None = None,
    seed: int = 0,
    workers: Workers = SERIAL,
) -> tuple[Graph, LearnRecord]:
    """The best graph found within the rules, by score plus the prior of the beliefs, and never worse than `start`."""
    scorer = Scorer(data, score)
    problem = Problem.of(scorer, rules, beliefs)
    first = tuple(tuple(sorted(parents)) for parents in start or from_edges(len(data.variables), rules.required))
    if not problem.admits(first):
        raise ValueError("the graph to start from has a cycle or breaks the rules")
    for child, parents in enumerate(first):
        table_shape(data.variables, child, parents)  # refuses a family past the limit
    if method == "hill_climb":
        graph = hill_climb(problem, first, workers)
    else:
        rest = effort
        if (sample := pilot(data, seed)) is not data:
            piloted = search(Problem.of(Scorer(sample, score), rules, beliefs), first, effort, seed, workers)
            first = max(piloted, first, key=lambda graph: sum(problem.units(graph)))
            rest = "normal" if effort == "thorough" else "quick"
        graph = search(problem, first, rest, seed, workers)
    return graph, LearnRecord(method, scorer.name, effort, scorer.total(graph), sum(map(len, graph)))
