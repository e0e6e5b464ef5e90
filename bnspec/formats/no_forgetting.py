"""Edges that a diagram implies, and that other programs need in order to solve the same problem.

GeNIe and Netica forget nothing, but take the order of the decisions from a path through them all. Hugin and aGrUM
solve a limited-memory diagram, in which a decision knows only its parents.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from bnspec.core.diagnostics import BnspecError, Diagnostic, listing, warning
from bnspec.core.diagram import Diagram, decision_order
from bnspec.core.graph import ancestors
from bnspec.formats.network_file import NetworkFile


def with_implied_edges(network: NetworkFile, notes: list[Diagnostic], *, limited_memory: bool = False) -> NetworkFile:
    """For writing alone: a decision's placeholder table keeps its shape."""
    decisions, graph = decision_order(network.variables, network.graph), list(network.graph)
    if limited_memory and len(decisions) > 1:
        from bnspec.inference.decisions.solver import solve

        # Only what bears on a decision is added, since all that it knows could make its table huge.
        with suppress(BnspecError):
            for d, rule in solve(Diagram(network.model(), network.utilities)).rules.items():
                graph[d] = tuple(sorted({*graph[d], *rule.parents}))
    for first, later in pairwise(decisions):
        if first not in ancestors(tuple(graph), [later]):
            graph[later] = tuple(sorted((*graph[later], first)))
    names = [variable.name for variable in network.variables]
    if added := [f"{names[p]} -> {names[d]}" for d in decisions for p in graph[d] if p not in network.graph[d]]:
        notes.append(warning("implied-edges", f"added {listing(added)}, to say what is known at each decision"))
    return replace(network, graph=tuple(graph))
