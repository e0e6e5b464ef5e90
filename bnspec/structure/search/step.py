"""The `learn` step, and the same search as a refinement of a graph that another step made."""

from collections.abc import Sequence

from bnspec.core.executor import SERIAL, Executor
from bnspec.core.graph import Graph, edge_changes, edges_of, from_edges, named_edges
from bnspec.core.knowledge import Belief, Rules
from bnspec.core.tables import table_shape
from bnspec.data.coded import Data
from bnspec.structure.scores.scorer import Scorer
from bnspec.structure.search.hill_climb import hill_climb
from bnspec.structure.search.objective import Objective
from bnspec.structure.search.orders import order_search
from bnspec.structure.search.records import LearnRecord, Refinement


def learn(
    data: Data,
    rules: Rules,
    beliefs: Sequence[Belief] = (),
    *,
    method: str = "search",
    score: str = "auto",
    effort: str = "normal",
    start: Graph | None = None,
    searched: bool = False,
    seed: int = 0,
    executor: Executor = SERIAL,
) -> tuple[Graph, LearnRecord]:
    """The best graph found within the rules, by score plus the prior of the beliefs, and never worse than `start`.

    From a start that was well `searched` for, it goes on at the next lower effort.
    """
    scorer = Scorer(data, score)
    objective = Objective.of(scorer, rules, beliefs)
    first = tuple(tuple(sorted(parents)) for parents in start or from_edges(len(data.variables), rules.required))
    if not objective.admits(first):
        raise ValueError("the graph to start from has a cycle or breaks the rules")
    for child, parents in enumerate(first):
        table_shape(data.variables, child, parents)  # refuses a family past the limit
    if method == "hill_climb":
        graph = hill_climb(objective, first, executor)
    else:
        if (sample := data.pilot(seed)) is not data:
            piloted = order_search(Objective.of(Scorer(sample, score), rules, beliefs), first, effort, seed, executor)
            first = max(piloted, first, key=lambda graph: sum(objective.units(graph)))
            searched = True
        rest = ("normal" if effort == "thorough" else "quick") if searched else effort
        graph = order_search(objective, first, rest, seed, executor)
    return graph, LearnRecord(method, scorer.name, effort, scorer.total(graph), sum(map(len, graph)))


def refined(
    start: Graph,
    data: Data,
    rules: Rules,
    beliefs: Sequence[Belief],
    score: str,
    effort: str,
    seed: int,
    executor: Executor,
) -> tuple[Graph, Refinement]:
    graph, record = learn(data, rules, beliefs, score=score, effort=effort, start=start, seed=seed, executor=executor)
    changes = edge_changes(set(edges_of(start)), set(edges_of(graph)))
    added, removed, turned = (named_edges(data.variables, sorted(edges)) for edges in changes)
    return graph, Refinement(record.score, Scorer(data, score).total(start), record.total, added, removed, turned)
