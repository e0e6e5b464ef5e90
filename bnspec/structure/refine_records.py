"""What the search changed in the graph that a merge or a decomposition handed to it."""

from __future__ import annotations

from dataclasses import dataclass

NamedEdge = tuple[str, str]
"""(parent, child)."""


@dataclass(frozen=True)
class Refinement:
    score: str
    before: float
    """The graph's score as a natural log, without the prior of the beliefs. Higher is better."""
    after: float
    added: tuple[NamedEdge, ...]
    removed: tuple[NamedEdge, ...]
    reversed: tuple[NamedEdge, ...]
    """In their new direction."""
