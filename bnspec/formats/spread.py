"""How sure a stored model is, and what its spec held it to: all that its intervals need."""

import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from bnspec.core.graph import Graph, find_cycle
from bnspec.core.tables import joint_size
from bnspec.core.variable import Variable

LEVELS = (0.005, 0.05, 0.25, 0.5, 0.75, 0.95, 0.995)
"""Of the stored quantiles."""
Share = Annotated[float, Field(ge=0, le=1)]
Size = Annotated[float, Field(ge=1e-6, le=1e18)]
_Logit = Annotated[float, Field(ge=-700, le=700)]


class Strict(BaseModel):
    model_config = ConfigDict(
        defer_build=True, frozen=True, extra="forbid", strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    def lines(self, *listed: str) -> str:
        """With a line for each entry under the `listed` keys."""
        dump, parts = json.JSONEncoder(ensure_ascii=False).encode, list[str]()
        members: dict[str, Any] = self.model_dump(exclude_defaults=True)
        for key, own in sorted(members.items(), key=lambda member: member[0] in listed):
            text = dump(own)
            if key in listed:
                lines = [dump({k: own[k]})[1:-1] for k in own] if isinstance(own, dict) else map(dump, own)
                text = text[0] + ",".join(f"\n  {line}" for line in lines) + f"\n{text[-1]}"
            parts.append(f'"{key}": {text}')
        return f"{{{', '.join(parts)}}}"


class TableSpread(Strict):
    """How sure a table is, before any facts. Its rows are in the order in which the last parent runs fastest."""

    concentration: tuple[Size | None, ...]
    """Of the Dirichlet with each row's variance, to two digits. None is a fixed row."""
    correlation: tuple[Annotated[float, Field(ge=-3, le=3)], ...] = ()
    """What the errors of any two rows share, and then what they gain by agreeing on each parent."""
    padded: bool = False
    """Whether each row is drawn with one more case, spread evenly, since its estimate has no prior."""
    quantiles: tuple[tuple[int, tuple[tuple[_Logit, ...], ...]], ...] = ()
    """A row that a panel estimates, and the log odds of each state at 0.5, 5, 25, 50, 75, 95 and 99.5%."""
    before_facts: tuple[tuple[Size, tuple[Share, ...]], ...] = ()
    """What each row was worth, and its probabilities, in a table that facts rest on."""
    flat: tuple[int, ...] = ()
    """The rows whose `before_facts` include a flat prior, which a published figure replaces."""
    cases: Annotated[float, Field(ge=0, le=1e18)] = 0
    """Roughly what the table's cases are worth, where the graph was learned."""
    rivals: tuple[tuple[tuple[str, ...], tuple[int, ...]], ...] = ()
    """Other parents, and the numbers of the resampled graphs that gave the variable those."""
    residuals: dict[str, tuple[tuple[Annotated[float, Field(ge=-1e18, le=1e18)], ...], ...]] = Field(
        default_factory=dict
    )
    """By its state and another variable's: the cases beyond those that the model expects, rounded to five."""


class StoredRelation(Strict):
    """The sum of the terms is at most `bound`, or equals it."""

    terms: tuple[tuple[float, tuple[str, ...], dict[str, str]], ...] = Field(min_length=1)
    """A factor, the states that are summed, and the states of some parents."""
    bound: float = 0
    equal: bool = False


class StoredConstraint(Strict):
    text: str
    variable: str
    relations: tuple[StoredRelation, ...]
    if_linked: str | None = None
    influence: tuple[str, bool, dict[str, str]] | None = None
    """The cause, whether it increases the variable, and when."""


class StoredFact(Strict):
    sides: tuple[str, ...]
    operators: tuple[Literal["<", "<=", "=", ">=", ">"], ...] = Field(min_length=1)
    tolerance: Annotated[float, Field(ge=0)] = 0
    interval: tuple[float, float, Annotated[float, Field(ge=0.5, lt=1)]] | None = None
    """Of a published figure, whose second side is its estimate: the two ends, and the level."""
    correlations: tuple[tuple[Annotated[int, Field(ge=0)], Annotated[float, Field(ge=-1, le=1)]], ...] = ()
    """Of one that was pooled with cases: earlier figures, by their place among the figures, that err with it."""


class StoredRegression(Strict):
    """What the regression that wrote the tables of a target and its children was fitted to."""

    target: str
    cases: Size
    """What they are worth, to two digits."""
    gaps: dict[str, Share] = {}
    """The share of them in which a variable is unknown."""
    held: tuple[str, ...] = ()
    """The variables whose tables it may not replace."""


class Spread(Strict):
    """How sure the model is."""

    graphs: int = Field(default=0, ge=0, le=100)
    """How many graphs were learned on resamples of the cases."""
    max_parents: int | None = None
    method: str = "posterior"
    """How a family of another graph is fitted."""
    ess: Size | None = None
    barred: tuple[tuple[tuple[str, ...], tuple[str, ...]], ...] = ()
    """Parents, and the children that they may not have."""
    constraints: tuple[StoredConstraint, ...] = ()
    facts: tuple[StoredFact, ...] = ()
    pooling: bool = False
    """Whether the figures among them are as published, and still to be pooled with the cases on each graph."""
    regression: StoredRegression | None = None
    tables: dict[str, TableSpread] = {}
    """A table that is left out is fixed."""

    def resampled_graphs(self, variables: tuple[Variable, ...], graph: Graph) -> list[Graph]:
        index, found = _index(variables), [list(graph) for _ in range(self.graphs)]
        for name, table in self.tables.items():
            for parents, numbers in table.rivals:
                for number in numbers:
                    found[number][index[name]] = tuple(sorted({index[parent] for parent in parents}))
        return list(map(tuple, found))

    def misfits(self, variables: tuple[Variable, ...], graph: Graph) -> Iterator[tuple[str, str | int]]:
        """The paths to the entries that do not fit the model."""
        index = _index(variables)
        for name, table in self.tables.items():
            if name not in index or not self._fits(table, variables, graph, index, index[name]):
                yield "tables", name
        if self.regression:
            named = {self.regression.target, *self.regression.gaps, *self.regression.held}
            yield from (("regression", name) for name in sorted(named - index.keys()))
        graphs = [graph, *self.resampled_graphs(variables, graph)]
        yield from (("graphs", k) for k, own in enumerate(graphs) if find_cycle(own))
        yield from (("barred", k) for k, (a, b) in enumerate(self.barred) if not {*a, *b} <= index.keys())
        yield from (("facts", k) for k, fact in enumerate(self.facts) if len(fact.sides) != len(fact.operators) + 1)
        for k, own in enumerate(self.constraints):
            terms = [term for relation in own.relations for term in relation.terms]
            cause, _, when = own.influence or (own.variable, True, {})
            given = [*when.items(), *(pair for _, _, parents in terms for pair in parents.items())]
            states = [*given, *((own.variable, state) for _, summed, _ in terms for state in summed)]
            named = {own.variable, cause, own.if_linked or cause, *dict(given)}
            if not named <= index.keys() or any(state not in variables[index[n]].states for n, state in states):
                yield "constraints", k
            needed = {index[name] for name, _ in given if name != own.if_linked}
            if not all(needed <= {*each[index[own.variable]]} for each in graphs):
                yield "constraints", k

    def _fits(
        self, table: TableSpread, variables: tuple[Variable, ...], graph: Graph, index: dict[str, int], v: int
    ) -> bool:
        rows, size = joint_size(variables, graph[v]), variables[v].size
        return (
            len(table.concentration) == rows
            and len(table.correlation) in (0, len(graph[v]) + 1)
            and all(
                other in index and [*map(len, own)] == [variables[index[other]].size] * size
                for other, own in table.residuals.items()
            )
            and len(table.before_facts) in (0, rows)
            and all(0 <= row < rows for row in table.flat)
            and all(len(row) == size and any(row) for _, row in table.before_facts)
            and all(0 <= row < rows and [*map(len, own)] == [len(LEVELS)] * size for row, own in table.quantiles)
            and all({*parents} <= index.keys() and {*own} <= {*range(self.graphs)} for parents, own in table.rivals)
        )


def _index(variables: tuple[Variable, ...]) -> dict[str, int]:
    return {variable.name: v for v, variable in enumerate(variables)}
