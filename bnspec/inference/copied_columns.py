"""Refuses what hangs on which of two copied columns an edge belongs to."""

from collections.abc import Callable, Collection, Iterator, Sequence

from bnspec.core.diagnostics import error, listing
from bnspec.core.graph import Graph, ancestors, edges_of, from_edges
from bnspec.core.model import Copy, Model
from bnspec.core.quoting import quote, scalar
from bnspec.core.variable import Variable


def copies_at(model: Model, variables: Collection[int]) -> list[Copy]:
    return [copy for copy in model.copies if copy.holder in variables or copy.other in variables]


def refuse_copied(model: Model, variables: Collection[int], answer: Callable[[Graph], object] | None = None) -> None:
    """Refuses a claim on these variables if moving edges to a copy changes its `answer`. Setting a copy always does."""
    for copy in copies_at(model, variables):
        if answer is None or any(answer(graph) != answer(model.graph) for graph in _moved(model.graph, copy)):
            what, hint = described(model.variables, copy)
            raise error("copied-columns", f"the answer hangs on a choice between copies: {what}", hint=hint)


def described(variables: Sequence[Variable], copy: Copy) -> tuple[str, str]:
    """What is in doubt, and the lines that settle it."""
    names = [quote(variable.name) for variable in variables]
    holder, other = names[copy.holder], names[copy.other]
    arrows = [f"{names[a]} -> {names[b]}" for a, b in copy.edges]
    what = f"no case tells {holder} from {other}, so either could take {holder}'s place in {listing(arrows)}"
    lines = ["ignore one of the columns, or add this to the spec with the right one in each line:", "structure:"]
    return what, "\n".join([*lines, "  required:", *(f"    - {scalar(arrow, flow=False)}" for arrow in arrows)])


def refuse_copied_link(model: Model, start: int, end: int, *, direct: bool) -> None:
    """For a claim that there is, or is not, an edge or a path."""
    # Between open edges, the link could also run the other way.
    either = all(any(v in edge for edge in model.open_edges) for v in (start, end))

    def answer(graph: Graph) -> bool:
        return start in graph[end] or (either and end in graph[start]) if direct else start in ancestors(graph, [end])

    refuse_copied(model, (start, end), answer)


def _moved(graph: Graph, copy: Copy) -> Iterator[Graph]:
    """With the effects at the other copy, the causes, and both. Moving the causes turns the copies' own link round."""
    effects = {edge for edge in copy.edges if edge[0] == copy.holder}
    causes = {*copy.edges} - effects
    causes |= {(copy.holder, copy.other)} if causes else set()
    for moving in (effects, causes, effects | causes):
        yield from_edges(len(graph), {copy.swapped(edge) if edge in moving else edge for edge in edges_of(graph)})
