"""Tells the directions that the spec states from those that only the data gave."""

from collections import defaultdict

from bnspec.compiler.plan import Plan
from bnspec.core.graph import Edge, Graph, edges_of


def directed(plan: Plan) -> frozenset[Edge]:
    """The required edges but those of estimates: whoever gives a number has not said what causes what."""
    estimates = {estimate.origin for estimate in plan.knowledge.estimates}
    return frozenset(edge for edge, origin in plan.required.items() if origin not in estimates)


def unstated_edges(plan: Plan, graph: Graph) -> frozenset[Edge]:
    """The edges of `graph` that no line of the spec points as they stand."""
    if not plan.steps:
        return plan.unstated.edges.intersection(edges_of(graph))
    used = {"expert", *(name for step in plan.steps for name in step.inputs)}
    believed, denied = defaultdict[Edge, float](float), set[Edge]()
    for belief in (belief for name, opinion in plan.opinions.items() if name in used for belief in opinion.beliefs):
        if belief.exists:
            believed[belief.edge] = max(believed[belief.edge], belief.confidence)
        else:
            denied.add(belief.edge)
    influences = {(constraint.if_linked, constraint.child) for constraint in plan.knowledge.constraints}
    required = directed(plan)

    def stated(edge: Edge) -> bool:
        reverse = edge[1], edge[0]
        if edge in required or any(s.rules.allowed[edge] and not s.rules.allowed[reverse] for s in plan.steps):
            return True
        # Where lines disagree, only the more confident states anything.
        if believed[edge] or believed[reverse]:
            return believed[edge] > believed[reverse]
        return (edge in influences or reverse in denied) and not (reverse in influences or edge in denied)

    return frozenset(edge for edge in edges_of(graph) if edge in plan.unstated.edges or not stated(edge))
