"""What the compiler makes of a spec: all that a run needs, checked and immutable."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from bnspec.compiler.claims import Check
from bnspec.core.diagnostics import Diagnostic, Origin
from bnspec.core.graph import Edge, Graph
from bnspec.core.knowledge import Belief, Opinion, Rules, TableKnowledge
from bnspec.core.variable import Variable

if TYPE_CHECKING:
    from bnspec.core.cases import Cases
    from bnspec.core.shards import Shards
    from bnspec.formats.tables.source import Source


@dataclass(frozen=True, eq=False)
class Step:
    """A structure step."""

    kind: Literal["learn", "decompose", "merge"]
    name: str
    """What a merge calls its result."""
    rules: Rules
    options: Mapping[str, Any]
    """The keyword arguments of the algorithm."""
    bootstrap: int = 0
    beliefs: tuple[Belief, ...] = ()
    """The expert's beliefs, if this step is the one to weigh them."""
    inputs: tuple[str, ...] = ()
    """The graphs that a merge takes."""


@dataclass(frozen=True)
class FitStep:
    method: str
    ess: float | None
    keeps_tables: bool = False
    """Whether a node that the merge takes from an input with tables keeps that table."""


@dataclass(frozen=True, eq=False)
class Sample:
    """A spec's data."""

    source: Source
    cases: Cases | Shards
    """All of `source`."""
    test: Cases | float | None
    """The cases of a second file, or the share of `cases` to hold out."""


@dataclass(frozen=True, eq=False)
class Plan:
    file: str
    name: str
    description: str
    seed: int
    variables: tuple[Variable, ...]
    """One with `bins` has no cuts until its training cases are known."""
    sample: Sample | None
    graph: Graph
    """The expert's edges with the required ones. It is the model's graph when there are no `steps`."""
    required: Mapping[Edge, Origin]
    opinions: Mapping[str, Opinion]
    """`expert`, where the spec has edges, and the `networks`."""
    steps: tuple[Step, ...]
    fit: FitStep
    knowledge: TableKnowledge
    checks: tuple[Check, ...]
    folds: int
    drift_probability: float
    drift_edges: int
    inputs: tuple[Path, ...]
    """Every file that was read."""
    warnings: tuple[Diagnostic, ...]
