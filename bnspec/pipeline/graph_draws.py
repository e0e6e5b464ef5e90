"""Draws from a mixture of graphs, for the posterior of a spec and for that of a stored model alike."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, pairwise

from bnspec.core.diagram import decision_order
from bnspec.core.executor import checkpoint
from bnspec.core.graph import Graph, ancestors
from bnspec.core.knowledge import Rules
from bnspec.core.model import Model
from bnspec.core.seeds import derive
from bnspec.core.tables import Tables, joint_size
from bnspec.data.coded import Data
from bnspec.inference.draws import Draws
from bnspec.inference.query import Query

Drawing = tuple[Model, Callable[[int, int], list[Tables]]]
"""A model, and what gives so many draws of its tables from a seed."""
_DRAWN_CELLS = 20_000_000
_MOST_WIDENED_CELLS = 10_000
_MOST_JOINED = 4  # variables of a joint event. Linking all pairs of many would put exact answers out of reach.


def in_groups(drawing: Drawing, count: int, seed: int) -> Iterator[Draws]:
    """In groups that fit in memory."""
    model, draws = drawing
    step = max(1, _DRAWN_CELLS // sum(table.size for table in model.tables))
    for start in range(0, count, step):
        checkpoint()
        yield Draws(model, draws(min(step, count - start), derive(seed, "interval", start)))


def over_graphs(graphs: Sequence[Graph], refit: Callable[[Graph], Drawing], count: int, seed: int) -> Iterator[Draws]:
    for number, (graph, times) in enumerate(Counter(graphs).items()):
        yield from in_groups(refit(graph), count * times // len(graphs), derive(seed, "graph", number))


def widened(model: Model, graph: Graph, rules: Rules, terms: Sequence[Query]) -> Graph:
    """With an edge between each variable that is asked about and each other one in its term, if the rules allow.

    A search drops an edge that the cases do not prove, in every resample alike. That does not prove it absent, and
    without it the interval of a weak effect would be exactly zero.
    """
    wider = Widening(model, graph, rules)
    for term in terms:
        for target, _ in term.events:
            for v, _ in term.do:
                wider.add(v, target)
            for v, _ in term.given:
                _ = wider.add(v, target) or wider.add(target, v)
        if len(term.events) <= _MOST_JOINED:
            for (a, _), (b, _) in combinations(term.events, 2):
                _ = wider.add(a, b) or wider.add(b, a)
    return wider.graph


class Widening:
    """A graph on the model's variables that gains edges one by one."""

    def __init__(self, model: Model, graph: Graph, rules: Rules) -> None:
        self.graph, self._variables, self._rules = graph, model.variables, rules
        # No edge may run from a decision to what is known at an earlier one.
        self._earlier = {later: (first,) for first, later in pairwise(decision_order(model.variables, model.graph))}

    def add(self, parent: int, child: int, shown_by: Data | None = None) -> bool:
        """If the rules, the order of the decisions and the size of the table allow it, and any cases favour it."""
        graph, rules, family = self.graph, self._rules, tuple(sorted({*self.graph[child], parent}))
        fits = joint_size(self._variables, (*family, child)) <= _MOST_WIDENED_CELLS
        has_room = rules.max_parents is None or len(family) <= rules.max_parents
        ordered = tuple(own + self._earlier.get(v, ()) for v, own in enumerate(graph))
        if not (rules.allowed[parent, child] and fits and has_room) or child in ancestors(ordered, [parent]):
            return False
        if shown_by and parent not in graph[child]:
            from bnspec.structure.scores.bayes_factor import log_bayes_factor

            if log_bayes_factor(shown_by, parent, child, graph[child]) <= 0:
                return False
        self.graph = (*graph[:child], family, *graph[child + 1 :])
        return True
