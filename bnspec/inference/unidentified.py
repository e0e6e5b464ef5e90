"""Refuses what hangs on a hidden variable that the cases cannot settle. An interval there would show only the prior."""

from collections.abc import Iterable

from bnspec.core.diagnostics import error
from bnspec.core.graph import Graph, ancestors, mutilated
from bnspec.core.model import Model
from bnspec.core.support import Unidentified
from bnspec.inference.bearing import requisite_tables
from bnspec.inference.query import Query


def refuse_unidentified(model: Model, terms: Iterable[Query]) -> None:
    for term in terms if model.support.unidentified else ():
        if own := hangs_on(model, term):
            what, hint = own.described(model.variables)
            raise error("unidentified", f"{what}, and the answer hangs on it", hint=hint)


def hangs_on(model: Model, term: Query) -> Unidentified | None:
    """All tables that fit the cases agree on the other variables, and on each effect that their distribution gives."""
    asked, do = {v for v, _ in (*term.events, *term.given)}, {v for v, _ in term.do}
    for own in model.support.unidentified:
        is_open = (asked | do) & {*own.hidden} or (do and not _is_identifiable(model.graph, {*own.hidden}, asked, do))
        if is_open and not requisite_tables(model.graph, term).isdisjoint(own.tables):
            return own
    return None


def _is_identifiable(graph: Graph, hidden: set[int], asked: set[int], do: set[int]) -> bool:
    """Whether P(asked | do) follows from the distribution of what is seen, by Tian and Pearl's algorithm."""

    def above(some: set[int], within: set[int]) -> set[int]:
        return ancestors(mutilated(graph, set(range(len(graph))) - within - hidden), some) & (within | hidden)

    def confounded(within: set[int]) -> set[int]:
        """The hidden variables share families, so all that they act on are taken as one component."""
        return {v for v in within - hidden if hidden & {*graph[v]}}

    seen = set(range(len(graph))) - hidden
    wanted, known = confounded(above(asked - do, seen - do)), confounded(seen)
    while (smaller := above(wanted, known) - hidden) != wanted:
        if smaller == known:
            return False
        known = smaller
    return True
