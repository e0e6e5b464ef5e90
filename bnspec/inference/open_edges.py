"""Refuses what hangs on a direction that is not settled: an intervention, or a claim on an edge or a path.

What lies below a variable depends only on that variable's parents. So for a path, one equivalent graph is tried for
each way of directing the open edges at its start, and not the whole class.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from bnspec.core.diagnostics import error, listing
from bnspec.core.equivalence import PartialGraph
from bnspec.core.executor import checkpoint
from bnspec.core.graph import Edge, Graph, ancestors, edges_of
from bnspec.core.model import Model
from bnspec.core.quoting import quote, scalar
from bnspec.inference.copied_columns import refuse_copied

MOST_GRAPHS = 2_000
_MOST_WORK = 3_000_000


def unstated_at(model: Model, variables: set[int]) -> list[Edge]:
    """The edges that keep these variables from being set."""
    doubtful = model.open_edges if model.trust_learned_directions else model.open_edges | model.learned_edges
    return sorted(edge for edge in doubtful if not variables.isdisjoint(edge))


def refuse_unstated(model: Model, do: Iterable[tuple[int, int]]) -> None:
    """What `do` brings about depends only on the joint distribution and the parents of the variables that it sets."""
    variables = {v for v, _ in do}
    refuse_copied(model, variables)
    if variables and (edges := unstated_at(model, variables)):
        names = [model.variables[v].name for v in sorted(variables) if any(v in edge for edge in edges)]
        message = (
            f"`do` needs the direction of every edge at {listing(names)}, "
            f"and the spec does not state that of {listing(arrows(model, edges))}"
        )
        lines = [f"or, if nothing in the model is a cause of {listing(names)}:", "structure:", "  forbidden:"]
        lines += [f"    - {scalar(f'* -> {quote(name)}', flow=False)}" for name in names]
        if model.open_edges.isdisjoint(edges):
            lines.append("or accept the directions that the data gave, with `trust_learned_directions: true` there")
        raise error("open-edge", message, hint="\n".join([_settling(model, edges), *lines]))


def refuse_open(model: Model, edges: Sequence[Edge]) -> None:
    if edges:
        named = listing(arrows(model, edges))
        message = f"the answer hangs on the direction of {named}, which neither the data nor the expert settled"
        raise error("open-edge", message, hint=_settling(model, edges))


def arrows(model: Model, edges: Iterable[Edge]) -> list[str]:
    return [" -> ".join(quote(model.variables[v].name) for v in edge) for edge in edges]


def _settling(model: Model, edges: Sequence[Edge]) -> str:
    lines = ["add this to the spec, and turn each arrow that does not run from cause to effect:", "structure:"]
    return "\n".join([*lines, "  required:", *(f"    - {scalar(line, flow=False)}" for line in arrows(model, edges))])


def edge_hangs_on(model: Model, start: int, end: int) -> list[Edge]:
    edge = _as_in(model.graph, start, end)
    return [edge] if edge in model.open_edges and end in _unsettled(model).open[start] else []


def path_hangs_on(model: Model, start: int, end: int) -> list[Edge]:
    """A few open edges which, once settled as they stand, leave only graphs that agree with the model."""
    if not any(start in edge for edge in model.open_edges):
        return []
    partial, exists = _unsettled(model), start in ancestors(model.graph, [end])
    links = sorted(_as_in(model.graph, start, other) for other in partial.open[start])
    most = min(MOST_GRAPHS, _MOST_WORK // sum(1 + len(others) ** 2 for others in partial.open))
    if len(links) >= most:
        return links
    differing, harmless = [], set[Edge]()
    graphs = _graphs(model, partial, links)
    for graph in islice(graphs, most):
        checkpoint()
        turned = {(a, b) for a, b in links if a not in graph[b]}
        if not turned or (start in ancestors(graph, [end])) == exists:
            harmless |= turned
        else:
            differing.append(turned)
    if not differing and next(graphs, None):
        return links
    named = []
    while differing:
        suspects = sorted(set().union(*differing))
        named.append(max(suspects, key=lambda edge: (edge not in harmless, sum(edge in own for own in differing))))
        differing = [turned for turned in differing if named[-1] not in turned]
    return named


def _unsettled(model: Model) -> PartialGraph:
    partial = PartialGraph(model.graph)
    for edge in edges_of(model.graph):
        if edge not in model.open_edges:
            partial.direct(*edge)
    return partial


def _as_in(graph: Graph, v: int, w: int) -> Edge:
    return (v, w) if v in graph[w] else (w, v)


def _graphs(model: Model, partial: PartialGraph, links: Sequence[Edge]) -> Iterator[Graph]:
    """A graph for each way of directing `links`. Elsewhere it follows the model as far as it can."""
    rest = sorted(model.open_edges)
    turns: list[tuple[Edge, list[Edge], bool]] = []
    while True:
        turns += [(link, made, False) for link in links if (made := partial.direct(*link))]
        completion = [edge for link in rest for edge in partial.direct(*link)]
        yield tuple(
            own if parents == set(own) else tuple(sorted(parents))
            for own, parents in zip(model.graph, partial.parents, strict=True)
        )
        partial.undo(completion)
        while turns and turns[-1][2]:
            partial.undo(turns.pop()[1])
        if not turns:
            return
        (a, b), made, _ = turns.pop()
        partial.undo(made)
        turns.append(((a, b), partial.direct(b, a), True))
