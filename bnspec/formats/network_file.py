"""What a network file holds, which may be less than a model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import Diagnostic, Span, error, listing
from bnspec.core.diagram import OutputValue, Utility, placeholder
from bnspec.core.graph import Edge, Graph, find_cycle
from bnspec.core.model import Barred, Copy, Model
from bnspec.core.support import Support
from bnspec.core.variable import Variable

if TYPE_CHECKING:
    from bnspec.formats.baseline import Baseline
    from bnspec.formats.spread import Spread


@dataclass(frozen=True, eq=False)
class NoisyMax:
    """The numbers behind a table. The child's states run downwards, as in GeNIe."""

    causes: Mapping[int, Floats]
    """For each parent, the child's distribution if that parent alone acted: a row for each of its states."""
    leak: Floats


@dataclass(frozen=True, eq=False)
class NetworkFile:
    name: str
    variables: tuple[Variable, ...]
    """They have no states in a file that holds a graph alone."""
    graph: Graph
    """Only a graph without tables can have a cycle."""
    tables: tuple[Floats | None, ...]
    open_edges: frozenset[Edge] = frozenset()
    description: str = ""
    warnings: tuple[Diagnostic, ...] = ()
    spans: tuple[Span, ...] = ()
    """Where the file declares each variable."""
    edge_spans: Mapping[Edge, Span] = field(default_factory=dict)
    experience: Mapping[int, Floats] = field(default_factory=dict)
    """The cases that each row of a table is worth, where that is known."""
    fitted_to_data: bool = False
    """Whether `experience` includes cases that bnspec counted."""
    noisy_max: Mapping[int, NoisyMax] = field(default_factory=dict)
    learned: frozenset[Edge] = frozenset()
    """The edges whose direction only the data gave. Another tool's file has none."""
    trust_learned: bool = False
    copies: tuple[Copy, ...] = ()
    barred: Barred | None = None
    utilities: tuple[Utility, ...] = ()
    outputs: tuple[OutputValue, ...] = ()
    """What a spec's outputs came to. Only bnspec's own format holds them."""
    spread: Spread | None = None
    """How sure the model is. Only bnspec's own format holds it."""
    baseline: Baseline | None = None
    """Of a lock file."""
    inputs: frozenset[int] = frozenset()
    """Roots with no table, which the file's program takes as uniform. A spec leaves them to be learned."""
    support: Support = field(default_factory=Support)
    target: int | None = None
    rejected: tuple[str, ...] = ()
    """The spec's constraints and facts that its data reject. Only bnspec's own format holds these three."""

    @staticmethod
    def of(model: Model, utilities: Sequence[Utility] = ()) -> NetworkFile:
        return NetworkFile(
            model.name,
            model.variables,
            model.graph,
            model.tables,
            model.open_edges,
            model.description,
            learned=model.learned_edges,
            trust_learned=model.trust_learned_directions,
            copies=model.copies,
            barred=model.barred,
            utilities=tuple(utilities),
            support=model.support,
        )

    def model(self) -> Model:
        """Refuses a file that lacks a table."""
        if lacking := [v for v, table in enumerate(self.tables) if table is None and v not in self.inputs]:
            raise error(
                "no-tables",
                f"the network has no table for {listing(self.variables[v].name for v in lacking)}",
                *self.spans[lacking[0] : lacking[0] + 1],
                hint="convert it to a spec (`.yaml`), then add data or tables",
            )
        tables = tuple(placeholder(self.variables, v, ()) if own is None else own for v, own in enumerate(self.tables))
        return Model(
            self.name,
            self.variables,
            self.graph,
            tables,
            self.open_edges,
            self.description,
            self.learned,
            self.trust_learned,
            self.copies,
            self.barred,
            self.support,
        )

    def refuse_cycle(self) -> None:
        if cycle := find_cycle(self.graph):
            names = [self.variables[parent].name for parent, _ in cycle]
            shown = " -> ".join([*names[:20], *["..."] * (len(names) > 20), names[0]])
            spans = (self.edge_spans[edge] for edge in cycle[:20] if edge in self.edge_spans)
            raise error("cycle", f"the edges form a cycle: {shown}", *spans, hint="remove or reverse one of them")
