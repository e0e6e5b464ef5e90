"""Whom each edge of a model comes from."""

from dataclasses import dataclass
from typing import Literal

from bnspec.compiler.plan import Plan
from bnspec.core.diagnostics import Origin
from bnspec.core.graph import Edge, edges_of
from bnspec.pipeline.build import Build


@dataclass(frozen=True)
class EdgeOrigin:
    source: Literal["expert", "data", "both"]
    """`both` is an edge that someone stated, and for which a structure step found evidence in the data.

    One that only a fact or an output brings is the expert's.
    """
    statements: tuple[Origin, ...]
    """The lines that state it."""
    strength: float | None
    """The share of the last step's resamples that link its two variables, if it has any and had a choice."""


def edge_origins(plan: Plan, build: Build) -> dict[Edge, EdgeOrigin]:
    stated: dict[Edge, list[Origin]] = {}
    used = {"expert", *(name for step in plan.steps for name in step.inputs)}
    for name, opinion in plan.opinions.items():
        for belief in opinion.beliefs:
            if belief.exists and name in used:
                stated.setdefault(belief.edge, []).append(belief.origin)
    steps = build.graphs.records[-1:]
    backed = {(b.parent, b.child) for step in steps for b in step.beliefs if b.exists and (b.evidence or 0) > 0}
    linked = {frozenset((s.parent, s.child)): s.linked for step in steps for s in step.bootstrap}
    origins, searched = {}, {names for step in steps for names in step.edges}
    for edge in edges_of(build.model.graph):
        names = tuple(plan.variables[v].name for v in edge)
        statements = tuple(dict.fromkeys(stated.get(edge) or filter(None, [plan.required.get(edge)])))
        origins[edge] = EdgeOrigin(
            "data" if not statements and names in searched else "both" if names in backed else "expert",
            statements,
            linked.get(frozenset(names), 0.0) if linked and edge not in plan.required else None,
        )
    return origins
