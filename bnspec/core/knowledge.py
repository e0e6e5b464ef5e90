"""What the expert said, with names resolved: about the graph, and about the tables."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from bnspec.core.arrays import Bools, Floats
from bnspec.core.diagnostics import Origin
from bnspec.core.graph import Edge, Graph
from bnspec.core.tables import Assignment, reorder, select_rows, table_shape
from bnspec.core.variable import Variable


@dataclass(frozen=True, eq=False)
class Rules:
    """What no structure step may break. The required edges are allowed, acyclic and within `max_parents`."""

    allowed: Bools
    """[parent, child]. Forbidden edges, tiers and fixed families are all folded in."""
    required: frozenset[Edge] = frozenset()
    max_parents: int | None = None

    @staticmethod
    def free(size: int) -> Rules:
        return Rules(~np.eye(size, dtype=bool))


@dataclass(frozen=True)
class Belief:
    """That an edge exists, or that it does not, held with a probability in (0, 1]."""

    edge: Edge
    exists: bool
    confidence: float
    origin: Origin

    @property
    def probability(self) -> float:
        """The confidence, short of certainty: enough data overrule any belief, and only the rules are certain."""
        return min(max(self.confidence, 1e-9), 1 - 1e-9)

    @property
    def log_odds(self) -> float:
        """That the edge exists."""
        return math.log(self.probability / (1 - self.probability)) * (1 if self.exists else -1)


@dataclass(frozen=True, eq=False)
class Opinion:
    """One input of a merge: an acyclic graph over some of the variables, with no opinion on the rest."""

    name: str
    covers: frozenset[int]
    beliefs: tuple[Belief, ...]
    tables: Mapping[int, Floats] = field(default_factory=dict)
    """Its own tables, where it has them, with the parents in rising order."""
    learned: bool = False
    """Whether an earlier step made it from the same data, which makes it no independent evidence."""

    @property
    def edges(self) -> list[Edge]:
        return [belief.edge for belief in self.beliefs if belief.exists]


@dataclass(frozen=True)
class Term:
    """`factor` times the sum of the cells `states`, in the row where the parents are as `given`."""

    factor: float
    states: tuple[int, ...]
    given: Assignment


@dataclass(frozen=True)
class Relation:
    """The sum of the terms is at most `bound`, or equals it. A strict inequality has its margin in `bound`.

    It holds for every value of the parents that a term leaves out, the same value in all terms that leave it out.
    """

    terms: tuple[Term, ...]
    bound: float
    equal: bool = False


@dataclass(frozen=True)
class Influence:
    """A qualitative influence: each step up in the cause makes higher states of the effect no less likely.

    That is first-order stochastic dominance, in every row that agrees with `when`. Unless `rising`, it is the reverse.
    """

    cause: int
    effect: int
    rising: bool
    when: Assignment = ()


@dataclass(frozen=True)
class Constraint:
    """One statement about one variable's table. Every variable that it names is a parent, unless `if_linked`."""

    child: int
    relations: tuple[Relation, ...]
    kind: Literal["range", "intra-distribution", "cross-distribution", "linear"]
    origin: Origin
    if_linked: int | None = None
    """When set, the constraint applies only if this variable ends up as a parent."""
    influence: Influence | None = None
    """What the relations spell out, if the statement is an `increases` or a `decreases`."""


@dataclass(frozen=True, eq=False)
class ExpertTable:
    """Rows that the expert gave. It fixes the child's parents."""

    child: int
    parents: tuple[int, ...]
    """In rising order."""
    rows: Floats
    """In the layout of the child's table. A row that the expert did not give is NaN."""
    strength: float | Floats
    """The cases that each given row is worth: one number, or one a row. Infinity fixes a row."""
    origin: Origin
    row_origins: Mapping[int, Origin] = field(default_factory=dict)
    """The line of each row that has one of its own."""
    overall: tuple[int, float] | None = None
    """A state and its probability in the whole model. The fit shifts the log odds of the other rows to meet it."""


@dataclass(frozen=True)
class CellEstimate:
    """One expert's 90% interval for a cell, in each row that agrees with `given`."""

    expert: str
    weight: float
    child: int
    state: int
    given: Assignment
    low: float
    high: float
    best: float | None
    origin: Origin

    def rows(self, variables: Sequence[Variable], parents: Sequence[int]) -> list[int]:
        return select_rows(variables, parents, {v: [state] for v, state in self.given})


@dataclass(frozen=True)
class Contrast:
    """What a published ratio or difference compares: one variable, under two conditions."""

    child: int
    given: tuple[Assignment, ...]


@dataclass(frozen=True, eq=False)
class TableKnowledge:
    constraints: tuple[Constraint, ...] = ()
    tables: Mapping[int, ExpertTable] = field(default_factory=dict)
    estimates: tuple[CellEstimate, ...] = ()
    overall_estimates: tuple[CellEstimate, ...] = ()
    """Of probabilities in the whole model. Their `given` is evidence, and need not name parents."""
    contrasts: tuple[Contrast, ...] = ()

    @property
    def every_estimate(self) -> tuple[CellEstimate, ...]:
        return self.estimates + self.overall_estimates

    @property
    def settled(self) -> TableKnowledge:
        """Without the tables whose numbers wait for the fit."""
        return replace(self, tables={v: table for v, table in self.tables.items() if not table.overall})

    @cached_property
    def by_child(self) -> dict[int, list[Constraint]]:
        """The constraints on each table that has any."""
        families: dict[int, list[Constraint]] = {}
        for constraint in self.constraints:
            families.setdefault(constraint.child, []).append(constraint)
        return families

    def expert_rows(self, variables: Sequence[Variable], graph: Graph, v: int) -> Floats:
        """The expert's numbers in the layout of `v`'s table in this graph, and NaN where there are none."""
        if table := self.tables.get(v):
            return reorder(table.rows, variables, table.parents, graph[v])
        return np.full(table_shape(variables, v, graph[v]), np.nan)

    def expert_strengths(self, variables: Sequence[Variable], graph: Graph, v: int) -> Floats:
        """The strength of each row of `v`'s table in this graph, and 0 where the expert gave no row."""
        table = self.tables[v]
        strengths = np.where(np.isnan(table.rows[:, 0]), 0.0, table.strength)
        return reorder(strengths[:, None], variables, table.parents, graph[v])[:, 0]
