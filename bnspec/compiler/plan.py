"""What the compiler makes of a spec: all that a run needs but the cases, checked and immutable."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from bnspec.compiler.claims import Check, Output
from bnspec.core.diagnostics import Origin
from bnspec.core.diagram import Utility
from bnspec.core.graph import Edge, Graph, from_edges
from bnspec.core.knowledge import Belief, Opinion, Rules, TableKnowledge
from bnspec.core.model import Barred, Copy
from bnspec.core.variable import Variable
from bnspec.parameters.facts.records import Fact
from bnspec.spec.steps.base import GraphOptions
from bnspec.spec.steps.merge import MergeOptions


@dataclass(frozen=True, eq=False)
class Step:
    """A structure step."""

    kind: str
    """Its key in `STEPS`."""
    name: str
    """What a merge calls its result."""
    rules: Rules
    options: GraphOptions
    beliefs: tuple[Belief, ...] = ()
    """The expert's beliefs, if this step is the one to weigh them."""
    inputs: tuple[str, ...] = ()
    """The graphs that a merge takes."""
    given_scores: Mapping[str, Mapping[int, float]] = field(default_factory=dict)

    @property
    def keeps_families(self) -> bool:
        """Whether it is the published merge, which takes its inputs' families as they are."""
        return isinstance(self.options, MergeOptions) and not self.options.refine


@dataclass(frozen=True)
class FitStep:
    method: str
    ess: float | None
    keeps_tables: bool = False
    """Whether a node that the merge takes from an input with tables keeps that table."""


@dataclass(frozen=True)
class Unstated:
    """The marks, as a `Model` has them, of edges that an earlier search found."""

    open_edges: frozenset[Edge] = frozenset()
    learned_edges: frozenset[Edge] = frozenset()
    copies: tuple[Copy, ...] = ()
    barred: Barred | None = None

    @cached_property
    def edges(self) -> frozenset[Edge]:
        return self.open_edges | self.learned_edges

    def among(self, edges: Set[Edge]) -> "Unstated":
        copies = (replace(copy, edges=tuple(edge for edge in copy.edges if edge in edges)) for copy in self.copies)
        kept = tuple(copy for copy in copies if copy.edges)
        return Unstated(self.open_edges & edges, self.learned_edges & edges, kept, self.barred)


@dataclass(frozen=True, eq=False)
class Plan:
    file: str
    name: str
    description: str
    seed: int
    variables: tuple[Variable, ...]
    """One with `bins` has no cuts until its training cases are known."""
    graph: Graph
    """The expert's edges with the required ones. It is the model's graph when there are no `steps`."""
    required: Mapping[Edge, Origin]
    opinions: Mapping[str, Opinion]
    """`expert`, where the spec has edges, and the `networks`."""
    steps: tuple[Step, ...]
    fit: FitStep
    knowledge: TableKnowledge
    facts: tuple[Fact, ...]
    checks: tuple[Check, ...]
    folds: int
    drift_probability: float | None
    drift_edges: int | None
    network_files: tuple[Path, ...]
    trust_learned_directions: bool
    target: int | None
    utilities: tuple[Utility, ...]
    outputs: tuple[Output, ...]
    unstated: Unstated

    @cached_property
    def certain_graph(self) -> Graph:
        """The edges that the model will have whatever the data say."""
        return from_edges(len(self.graph), self.required) if self.steps else self.graph
