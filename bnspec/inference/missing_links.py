"""Finds the effects that a model would show as exactly zero only because a search found no edge.

A search drops a link that the cases do not prove, which does not prove it absent.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from bnspec.core.diagnostics import Span, error
from bnspec.core.diagram import known_at
from bnspec.core.graph import Edge, ancestors, mutilated, reverse, topological_order
from bnspec.core.model import Model
from bnspec.core.quoting import quote, scalar
from bnspec.inference.bearing import has_bearing
from bnspec.inference.copied_columns import copies_at
from bnspec.inference.open_edges import arrows
from bnspec.inference.query import Query


@dataclass(frozen=True)
class Gap:
    """No edge runs from a set variable or one of its effects to an asked variable or one of its causes."""

    causes: tuple[int, ...]
    effects: tuple[int, ...]
    links: tuple[Edge, ...]
    """The edges that could, from the first of `causes` that has any. The most direct is first."""


def gaps(model: Model, terms: Iterable[Query]) -> list[Gap]:
    # To set a copy has a refusal of its own.
    setting = [term for term in terms if term.do and not copies_at(model, dict(term.do))]
    if model.barred is None or not setting:
        return []
    order, found = topological_order(model.graph), list[Gap]()
    for term in setting:
        held = {*dict(term.do), *dict(term.given)}
        cut = mutilated(model.graph, held)
        for target in (target for target, _ in term.events if target not in held):
            above = ancestors(cut, [target]) - held
            effects = tuple(w for w in reversed(order) if w in above)
            for v in (v for v, _ in term.do if not has_bearing(model.graph, term, v, [target])):
                below = ancestors(reverse(cut), [v])
                causes = tuple(u for u in order if u in below)
                if links := next(filter(None, (tuple(_links(model, u, effects)) for u in causes)), None):
                    found.append(Gap(causes, effects, links))
    return list(dict.fromkeys(found))


def could_affect(model: Model, variables: Iterable[int]) -> dict[int, list[int]]:
    """For each of these, the variables on which one more edge could give it an effect, or another one."""
    if model.barred is None:
        return {}
    children, every, free = reverse(model.graph), range(len(model.graph)), dict[int, set[int]]()
    found = {}
    for v in variables:
        below = ancestors(children, [v])
        free |= {u: {w for _, w in _links(model, u, every) if w not in children[u]} for u in below - free.keys()}
        found[v] = sorted(ancestors(children, set().union(*(free[u] for u in below))))
    return found


def _links(model: Model, parent: int, children: Iterable[int]) -> Iterator[Edge]:
    # What comes before a variable is no effect of it.
    known = known_at(model.variables, model.graph)[parent] if model.variables[parent].decision else ()
    closed = ancestors(model.graph, [parent, *known])
    closed.update(*(barred for parents, barred in model.barred or () if parent in parents))
    return ((parent, child) for child in children if child not in closed)


def refuse_gaps(model: Model, found: Sequence[Gap], *spans: Span) -> None:
    if found:
        gap = found[0]
        (link,) = arrows(model, gap.links[:1])
        names = [quote(variable.name) for variable in model.variables]
        denial = " -> ".join(", ".join(names[v] for v in own) for own in (gap.causes, gap.effects))
        lines = ["to estimate the effect, add this to the spec that has the cases:", "structure:", "  required:"]
        lines += [f"    - {scalar(link, flow=False)}", "or, if there can be none:", "structure:", "  forbidden:"]
        hint = "\n".join([*lines, f"    - {scalar(denial, flow=False)}"])
        message = f"this would show no effect only because the search left out `{link}`"
        raise error("missing-link", message, *spans, hint=hint)
