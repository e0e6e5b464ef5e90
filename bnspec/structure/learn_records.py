"""What learning a graph decided, for run.json and the report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class LearnRecord:
    method: str
    """`search` or `hill_climb`."""
    score: str
    """The score that was maximised."""
    effort: str
    """How long the search went on."""
    total: float
    """The graph's score as a natural log, without the prior of the beliefs."""
    edges: int
    """How many edges the graph has."""


@dataclass(frozen=True)
class BeliefRecord:
    parent: str
    """Where the edge starts."""
    child: str
    """Where the edge ends."""
    exists: bool
    """Whether the belief is in the edge, or in its absence."""
    confidence: float
    """The probability that the expert gave the belief."""
    verdict: Literal["kept", "reversed", "dropped"]
    """Whether the graph agrees with the belief, has the believed edge the other way round, or goes against it."""
    evidence: float | None
    """The log Bayes factor of the data for the belief, the rest of the graph held still. None if the rules decide."""
    statement: str
    """The belief as it was written."""
    where: str
    """Its file and line."""


@dataclass(frozen=True)
class EdgeSupport:
    parent: str
    """Where the edge starts, in its more frequent direction."""
    child: str
    """Where it ends."""
    linked: float
    """The share of the resamples that link the two variables in either direction."""
    forward: float
    """The share of the resamples that settle on parent -> child."""
    backward: float
    """The share of the resamples that settle on child -> parent."""
    open: float
    """The share of the resamples that link the two but leave the direction open."""
