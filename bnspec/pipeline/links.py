"""Puts back the links that a search left out and a question hangs on.

A search drops a link that the cases do not prove, which does not prove it absent. Without it an effect would be exactly
zero, and a fact would be met as if it had no bar.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import product

from bnspec.compiler.facts import allows_no_effect
from bnspec.compiler.plan import Plan
from bnspec.core.diagnostics import Span, error, listing
from bnspec.core.diagram import known_at
from bnspec.core.expressions import quantities
from bnspec.core.graph import Edge, Graph, ancestors, from_edges, topological_order
from bnspec.core.knowledge import Rules
from bnspec.core.model import Model
from bnspec.core.quoting import scalar
from bnspec.inference.bearing import has_bearing
from bnspec.inference.open_edges import arrows
from bnspec.inference.query import NO_EVIDENCE, Query, utility_query
from bnspec.pipeline.directions import unstated_edges
from bnspec.pipeline.graph_draws import widened


def for_facts(plan: Plan, graph: Graph) -> Graph:
    """With a link from each variable after a bar that has no bearing on what stands before it."""
    queries = [query for fact in plan.facts if not allows_no_effect(fact) for query in fact.queries]
    for own in plan.knowledge.overall_estimates:
        queries.append(Query("", ((own.child, (own.state,)),), tuple((v, (k,)) for v, k in own.given), ()))
    for query in queries:
        targets = [v for v, _ in query.events]
        for v, target in product((v for v, _ in (*query.do, *query.given)), targets):
            if not has_bearing(graph, query, v, targets):
                model, rules = Model("", plan.variables, graph, ()), _open_rules(plan)
                graph = _with_edge(model, graph, rules, v, target)
                if v not in graph[target] and v not in dict(query.do):
                    graph = _with_edge(model, graph, rules, target, v)
    return graph


def for_outputs(plan: Plan, graph: Graph, alike: tuple[tuple[int, ...], ...] = ()) -> Graph:
    """With the links for the effects that the outputs ask for, and for those of the decisions on the utilities."""
    worth = utility_query("", plan.variables, plan.utilities)
    terms = [replace(worth, do=((d, 0),)) for d, variable in enumerate(plan.variables) if variable.decision]
    terms += quantities(*(output.expression for output in plan.outputs))
    return for_effects(plan, Model("", plan.variables, graph, (), alike=alike), terms)[0]


def for_effects(plan: Plan, model: Model, terms: Sequence[Query]) -> tuple[Graph, list[Edge]]:
    """As `with_links`, with those whose direction `do` would accept."""
    if not any(term.do for term in terms):
        return model.graph, []

    def is_stated(edge: Edge) -> bool:
        return plan.trust_learned_directions or not unstated_edges(plan, from_edges(len(model.graph), [edge]))

    return with_links(model, _open_rules(plan), terms, is_stated)


def with_links(
    model: Model, rules: Rules, terms: Iterable[Query], may_add: Callable[[Edge], bool]
) -> tuple[Graph, list[Edge]]:
    """The graph in which whatever is set can affect what is asked, where the rules allow. Then the links it lacks."""
    graph, lacking, known = model.graph, list[Edge](), known_at(model.variables, model.graph)
    # A stored model knows only the copies that it marks.
    alike = (*model.alike, *((copy.holder, copy.other) for copy in model.copies))
    for term in terms:
        asked = {v for v, _ in term.events}.difference(dict(term.do), dict(term.given))
        for v, _ in term.do:
            # What comes before a variable is no effect of it.
            later = asked - ancestors(graph, [v, *known.get(v, ())])
            # Beside its copy, a column's effect would be a share of theirs that no case bears on.
            copies = {w for group in alike if v in group for w in group}
            later = {target for target in later if copies.isdisjoint(ancestors(graph, [target]))}
            for target in filter(later.__contains__, topological_order(graph)):
                if rules.allowed[v, target] and not has_bearing(graph, term, v, [target]):
                    if may_add((v, target)):
                        graph = _with_edge(model, graph, rules, v, target)
                        # A link from a common cause may have been dropped too, which would confound the estimate.
                        for cause in graph[v] if v in graph[target] else ():
                            graph = _with_edge(model, graph, rules, cause, target)
                    lacking += [(v, target)] * (v not in graph[target])
    return graph, list(dict.fromkeys(lacking))


def refuse_lacking(model: Model, links: Sequence[Edge], *spans: Span) -> None:
    if links:
        named = arrows(model, links)
        message = f"this would show no effect only because the search left out {listing(named)}"
        lines = [
            "to estimate the effect, add this to the spec; if there can be none, write `forbidden` for `required`:"
        ]
        lines += ["structure:", "  required:", *(f"    - {scalar(line, flow=False)}" for line in named)]
        raise error("missing-link", message, *spans, hint="\n".join(lines))


def _with_edge(model: Model, graph: Graph, rules: Rules, parent: int, child: int) -> Graph:
    """If the rules, the order of the decisions and the size of the table allow it."""
    return widened(model, graph, rules, [replace(NO_EVIDENCE, events=((child, ()),), do=((parent, 0),))])


def _open_rules(plan: Plan) -> Rules:
    """The last step's. A link that the expert denies, and the cases do not show, stays out."""
    allowed = plan.steps[-1].rules.allowed.copy()
    for belief in plan.opinions["expert"].beliefs if "expert" in plan.opinions else ():
        allowed[belief.edge] &= belief.exists
    return replace(plan.steps[-1].rules, allowed=allowed)
