"""Lowers what nobody stated of a graph that an earlier search found: `unstated`, and the marks of network files."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bnspec.compiler.context import Context
from bnspec.compiler.opinions import StatedGraph
from bnspec.compiler.plan import Unstated
from bnspec.compiler.rules import RuleSet, arrow, listed_edges
from bnspec.core.diagnostics import error
from bnspec.core.graph import Edge
from bnspec.core.model import Copy, allowed_by, barred_by
from bnspec.spec.fields import EdgeItem


def lower_unstated(context: Context, stated: Mapping[str, StatedGraph], rules: RuleSet) -> Unstated:
    """Less what the spec settles. `rules` are as written, before a table makes its edges required."""
    expert = stated.get("expert")
    sources = [_written(context, expert), *(graph.unstated for graph in stated.values())]
    if not any(source != Unstated() for source in sources):
        return Unstated()
    allowed = rules.lowered().allowed
    believers = Counter(edge for graph in stated.values() for edge in graph.edges)
    doubters = Counter(edge for source in sources for edge in source.edges)

    def is_unstated(edge: Edge) -> bool:
        return edge not in rules.required and allowed[edge[::-1]] and doubters[edge] >= believers[edge]

    copies = (
        replace(copy, edges=tuple(e for e in copy.edges if e not in rules.required and allowed[copy.swapped(e)]))
        for source in sources
        for copy in source.copies
    )
    found = Unstated(
        frozenset(filter(is_unstated, (edge for source in sources for edge in source.open_edges))),
        frozenset(filter(is_unstated, (edge for source in sources for edge in source.learned_edges))),
        tuple(copy for copy in copies if copy.edges),
    )
    if not (searches := [allowed_by(own.barred, len(allowed)) for own in sources if own.barred is not None]):
        return found
    for edge, exists in expert.beliefs if expert else ():
        allowed[edge] &= exists
    return replace(found, barred=barred_by(allowed & np.any(searches, axis=0)))


def _written(context: Context, expert: StatedGraph | None) -> Unstated:
    if (spec := context.spec.unstated) is None:
        return Unstated()
    believed = expert.edges if expert else {}

    def edges(items: Sequence[EdgeItem], holder: int | None = None) -> list[Edge]:
        found = []
        for edge, origin in listed_edges(context, items, wildcards=False):
            if edge in believed and holder in (None, *edge):
                found.append(edge)
            elif context.whole:
                fault = "does not meet the `holder`" if edge in believed else "is not under `edges`"
                context.refuse(error("bad-edge", f"{arrow(context, edge)} {fault}", origin.span, hint="remove it here"))
        return found

    copies = []
    for copy in spec.copies:
        with context.trying():
            holder, other = (context.names.variable(name, name.span()) for name in (copy.holder, copy.other))
            copies.append(Copy(holder, other, tuple(edges(copy.edges, holder))))
    open_edges, learned = frozenset(edges(spec.open_edges)), frozenset(edges(spec.learned_edges))
    return Unstated(open_edges, learned, tuple(copies), () if spec.missing_links else None)
