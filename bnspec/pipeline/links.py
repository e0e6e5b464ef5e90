"""Puts back the links that a search left out and a question hangs on.

A search drops a link that the cases do not prove, which does not prove it absent. Without it an effect would be exactly
zero, and a fact would be met as if it had no bar.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from bnspec.compiler.facts import allows_no_effect
from bnspec.compiler.plan import Plan
from bnspec.core.diagram import Diagram
from bnspec.core.expressions import quantities
from bnspec.core.graph import Edge, Graph, ancestors, edges_of, from_edges, reverse
from bnspec.core.knowledge import Rules
from bnspec.core.model import Barred, Model, allowed_by, barred_by
from bnspec.data.coded import Data
from bnspec.inference.bearing import has_bearing
from bnspec.inference.missing_links import Gap, gaps, refuse_gaps
from bnspec.inference.query import Query, utility_query
from bnspec.pipeline.directions import unstated_edges
from bnspec.pipeline.graph_draws import Widening

Linking = Callable[[Diagram, Sequence[Query]], Diagram]
"""Gives the diagram with the links that some questions need."""
Alike = Sequence[Sequence[int]]
"""The groups of copied columns."""
_FEW_EDGES = 3


def for_facts(plan: Plan, graph: Graph) -> Graph:
    """With a link from each variable after a bar that has no bearing on what stands before it."""
    queries = [query for fact in plan.facts if not allows_no_effect(fact) for query in fact.queries]
    for own in plan.knowledge.overall_estimates:
        queries.append(Query("", ((own.child, (own.state,)),), tuple((v, (k,)) for v, k in own.given), ()))
    for query in queries:
        targets = [v for v, _ in query.events]
        for v, target in product((v for v, _ in (*query.do, *query.given)), targets):
            if not has_bearing(graph, query, v, targets):
                wider = Widening(Model("", plan.variables, graph, ()), graph, _open_rules(plan))
                _ = wider.add(v, target) or v in dict(query.do) or wider.add(target, v)
                graph = wider.graph
    return graph


def choices(plan: Plan) -> list[Query]:
    """The expected utility with each decision set."""
    worth = utility_query("", plan.variables, plan.utilities)
    return [replace(worth, do=((d, 0),)) for d, variable in enumerate(plan.variables) if variable.decision]


def for_outputs(plan: Plan, graph: Graph, alike: Alike, data: Data | None = None) -> Graph:
    """With the links for the effects that the outputs ask for, and for those of the decisions on the utilities."""
    terms = [*choices(plan), *quantities(*(output.expression for output in plan.outputs))]
    if not any(term.do for term in terms):
        return graph
    return for_effects(plan, Model("", plan.variables, graph, (), barred=barred(plan, graph, alike)), terms, data)[0]


def for_effects(plan: Plan, model: Model, terms: Sequence[Query], data: Data | None = None) -> tuple[Graph, list[Gap]]:
    """`with_effects`, under the spec's rules."""

    def unstated(links: Sequence[Edge]) -> Collection[Edge]:
        return () if plan.trust_learned_directions else unstated_edges(plan, from_edges(len(model.graph), links))

    return with_effects(model, terms, _open_rules(plan), unstated, data)


def with_effects(
    model: Model,
    terms: Sequence[Query],
    rules: Rules,
    unstated: Callable[[Sequence[Edge]], Collection[Edge]],
    data: Data | None = None,
) -> tuple[Graph, list[Gap]]:
    """The graph in which whatever is set can affect what is asked, and then the gaps that are left.

    A weak effect may run through any cause of what is asked, so each gets a link, if `do` would accept its direction.
    An interval needs them all, but each idle one adds noise to an estimate. So with `data`, where they are many, all
    but the most direct need a Bayes factor above 1.
    """
    if not (found := gaps(model, terms)):
        return model.graph, []
    graph, wider = model.graph, Widening(model, model.graph, rules)
    # The most direct links have the first claim on the room in a table.
    direct = [gap.links[0] for gap in found]
    links = list(dict.fromkeys([*direct, *(link for gap in found for link in gap.links)]))
    refused = unstated(links)
    few = {link for gap in found if _new_edges(graph, gap) <= _FEW_EDGES for link in gap.links}
    sure = {*direct, *few}
    added = [link for link in links if link not in refused and wider.add(*link, None if link in sure else data)]
    for parent, child in added:
        # A link from a common cause may have been dropped too, which would confound the estimate.
        for cause in graph[parent]:
            wider.add(cause, child, None if (parent, child) in few else data)
    return wider.graph, [gap for gap in found if gap.links[0] not in added]


def _new_edges(graph: Graph, gap: Gap) -> int:
    return sum(len({parent, *graph[parent]}.difference(graph[child])) for parent, child in gap.links)


def as_stored(diagram: Diagram, terms: Sequence[Query]) -> Diagram:
    """Without the cases no link can be put back, so a question that needs one is refused."""
    refuse_gaps(diagram.model, gaps(diagram.model, terms))
    return diagram


def by_term(linked: Linking, diagram: Diagram, terms: Sequence[Query]) -> dict[Query, Diagram]:
    """Each term has the links that it would have alone. One that sets nothing has those of the effect beside it."""
    effects = {frozenset(dict(term.events)): term for term in reversed(terms) if term.do}
    return {
        term: linked(diagram, [term if term.do else effects.get(frozenset(dict(term.events)), term)]) for term in terms
    }


def barred(plan: Plan, graph: Graph, alike: Alike) -> Barred:
    """The edges that a search's graph lacks for a better reason than that it did not find them."""
    allowed, children = _open_rules(plan).allowed, reverse(graph)
    if plan.fit.keeps_tables and all(step.keeps_families for step in plan.steps):
        # Such a merge only chooses among its inputs' edges.
        earlier = plan.unstated.barred
        weighed = np.zeros_like(allowed) if earlier is None else allowed_by(earlier, len(graph))
        for belief in (belief for opinion in plan.opinions.values() for belief in opinion.beliefs):
            weighed[belief.edge] |= belief.exists
        allowed &= weighed
    for group in alike:
        for v in group:
            # Beside its copy, a column's effect would be a share of theirs that no case bears on.
            below = ancestors(children, {*group} - {v}) - ancestors(graph, group)
            allowed[v, list(below)] = False
    for edge in edges_of(graph):
        allowed[edge] = True
    return barred_by(allowed)


def _open_rules(plan: Plan) -> Rules:
    """The last step's. A link that the expert denies, and the cases do not show, stays out."""
    allowed = plan.steps[-1].rules.allowed.copy()
    for belief in plan.opinions["expert"].beliefs if "expert" in plan.opinions else ():
        allowed[belief.edge] &= belief.exists
    return replace(plan.steps[-1].rules, allowed=allowed)
