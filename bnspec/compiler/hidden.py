"""Finds label switching: states of a hidden variable that could be exchanged with no change to what the expert said.

The likelihood is the same either way, so the seed would decide which state is which.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bnspec.compiler.context import Context
from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import error, listing
from bnspec.core.graph import Graph, ancestors, reverse
from bnspec.core.knowledge import Relation, TableKnowledge, Term
from bnspec.core.quoting import quote, scalar
from bnspec.core.tables import Assignment
from bnspec.core.variable import Variable

Relabelling = Mapping[int, Mapping[int, int]]
"""For some variables, the new place of each state that moves."""
_Inequality = tuple[frozenset[tuple[Assignment, int, float]], float]
"""(row, state, factor) for each cell, and the bound on their sum."""


def check_told_apart(context: Context, graph: Graph, knowledge: TableKnowledge, unseen: set[int]) -> None:
    """A variable whose column is empty is as good as hidden, once a variable below it has cases."""
    variables, informed = context.variables, ancestors(graph, set(range(len(graph))) - unseen)
    hidden = [v for v in sorted(unseen) if variables[v].size > 1 and (variables[v].hidden or v in informed)]
    # A decision that no table depends on has only its utilities, which tell its options apart.
    hidden = [v for v in hidden if not variables[v].decision or any(v in parents for parents in graph)]
    # Whether facts tell states apart shows only in the fitted tables.
    if not hidden or context.spec.facts or knowledge.overall_estimates:
        return
    said, reported = Labelling(variables, graph, knowledge, unseen), set[int]()
    for v in hidden:
        for relabelling in said.relabellings(v) if v not in reported else ():
            if said.unchanged_by(relabelling):
                reported.update(relabelling)
                states = listing(variables[v].states[state] for state in sorted(relabelling[v]))
                message = f"nothing tells apart the states {states} of `{context.name(v)}`, which no case shows"
                span = context.document.span("variables", context.name(v))
                context.refuse(error("interchangeable-states", message, span, hint=said.remedy(v)))
                break


class Labelling:
    """What the spec says of the variables that no case shows."""

    def __init__(
        self, variables: Sequence[Variable], graph: Graph, knowledge: TableKnowledge, unseen: set[int]
    ) -> None:
        self.unseen = unseen
        self.variables, self.graph, self.children, self.tables = variables, graph, reverse(graph), knowledge.tables
        self.inequalities: dict[int, set[_Inequality]] = defaultdict(set)
        for constraint in knowledge.constraints:
            child = constraint.child
            if unseen & {child, *graph[child]} and constraint.if_linked in (None, *graph[child]):
                for relation in constraint.relations:
                    self.inequalities[child].update(_canonical(relation, variables[child].size))
        self.estimated: dict[int, set[_Inequality]] = defaultdict(set)
        """The ends of the panel's ranges."""
        for own in (each for each in knowledge.estimates if unseen & {each.child, *graph[each.child]}):
            for sign, end in (-1, own.low), (1, own.high):
                relation = Relation((Term(sign, (own.state,), own.given),), sign * end)
                self.estimated[own.child].update(_canonical(relation, variables[own.child].size))

    def relabellings(self, v: int) -> Iterator[Relabelling]:
        """Each exchange of two states, then reversals: `A increases B` holds as well with both turned over."""
        for a, b in itertools.combinations(range(self.variables[v].size), 2):
            yield {v: {a: b, b: a}}
        yield {v: self._reversal(v)}
        group = [v]
        for member in group:
            for child in (member, *self.children[member]):
                if child in self.tables or self.inequalities.get(child) or self.estimated.get(child):
                    group += [u for u in (child, *self.graph[child]) if u in self.unseen and u not in group]
        yield {u: self._reversal(u) for u in group}

    def _reversal(self, v: int) -> dict[int, int]:
        return dict(enumerate(reversed(range(self.variables[v].size))))

    def unchanged_by(self, relabelling: Relabelling) -> bool:
        families = {child for v in relabelling for child in (v, *self.children[v])}
        return all(self.same_rows(v, relabelling) and _same(self.inequalities[v], v, relabelling) for v in families)

    def same_rows(self, child: int, relabelling: Relabelling) -> bool:
        """Whether the numbers that the spec gives for its table, or the panel does, stay as they are."""
        if not _same(self.estimated[child], child, relabelling):
            return False
        if (table := self.tables.get(child)) is None:
            return True
        moved = self.moved(table.rows, (*table.parents, child), relabelling)
        return np.allclose(moved, table.rows, rtol=1e-9, atol=0, equal_nan=True)

    def moved(self, table: Floats, family: Sequence[int], relabelling: Relabelling) -> Floats:
        axes = [v for v in family if self.variables[v].size > 1]
        cube = table.reshape([self.variables[v].size for v in axes])
        for axis, v in enumerate(axes):
            if v in relabelling:
                cube = cube.take([relabelling[v].get(k, k) for k in range(cube.shape[axis])], axis)
        return cube.reshape(table.shape)

    def remedy(self, v: int) -> str:
        """A constraint that puts all the states in an order."""
        hidden, name = self.variables[v], quote(self.variables[v].name)
        children = sorted(self.children[v], key=lambda child: bool(self.inequalities.get(child)))
        free = [self.variables[child] for child in children if child not in {*self.tables, *self.unseen}]
        sign = next((child for child in free if child.size > 1), None)
        if sign and sign.ordered and hidden.ordered:
            line = f"{name} increases {quote(sign.name)}"
        elif sign:
            event = f"{quote(sign.name)}={quote(sign.states[-1])}"
            line = " < ".join(f"P({event} | {name}={quote(state)}, ...)" for state in hidden.states)
        elif v not in self.tables:
            line = " > ".join(f"P({name}={quote(state)} | ...)" for state in hidden.states)
        else:
            return f"give these states different numbers in the table of `{hidden.name}`, or in that of a child"
        return f"say which is which under `constraints`, as in `- {scalar(line, flow=False)}`"


def _same(known: set[_Inequality], child: int, relabelling: Relabelling) -> bool:
    def new(v: int, state: int) -> int:
        return relabelling.get(v, {}).get(state, state)

    return all(
        (frozenset((tuple((v, new(v, k)) for v, k in row), new(child, s), f) for row, s, f in cells), bound) in known
        for cells, bound in known
    )


def _canonical(relation: Relation, size: int) -> Iterator[_Inequality]:
    """One form for all ways to write a limit, such as `P(yes) <= 0.8` and `P(no) >= 0.2`. `P(yes) <= 1` is none."""
    for sign in (1, -1) if relation.equal else (1,):
        rows: dict[Assignment, list[float]] = defaultdict(lambda: [0.0] * size)
        for term in relation.terms:
            for state in term.states:
                rows[term.given][state] += sign * term.factor
        # A row sums to 1, so its least factor can move into the bound.
        least = {row: min(factors) for row, factors in rows.items()}
        bound = sign * relation.bound - sum(least.values())
        spans = [max(factors) - least[row] for row, factors in rows.items()]
        if max(spans) > 0 and sum(spans) > bound:
            scale = max(spans)
            cells = (
                (row, state, round((factor - least[row]) / scale, 12))
                for row, factors in rows.items()
                for state, factor in enumerate(factors)
                if factor > least[row]
            )
            yield frozenset(cells), round(bound / scale, 12)
