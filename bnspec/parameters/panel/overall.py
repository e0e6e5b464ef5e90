"""Estimates of a probability in the whole model, such as a prevalence. They are pooled, and then met as a fact is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.knowledge import CellEstimate
from bnspec.core.quoting import cell_text
from bnspec.core.tables import named_states
from bnspec.core.variable import Variable
from bnspec.inference.query import Query, setting_decisions
from bnspec.parameters.layout import TAILS
from bnspec.parameters.panel.mixture import Mixture, pool
from bnspec.parameters.panel.opinions import of_state

Counter = Callable[[int, tuple[int, ...]], Floats]
"""The cases by the states of a variable and of some others, laid out as if those were its parents."""


@dataclass(frozen=True)
class OverallPool:
    query: Query
    estimates: tuple[CellEstimate, ...]
    """All of one state, and one for each expert."""
    count: float
    cases: float
    """Those that show the evidence and the variable. `count` of them have the state."""

    @cached_property
    def mixture(self) -> Mixture:
        """Of one row: the state, and all others."""
        return pool({0: [replace(each, state=0) for each in self.estimates]}, 2)

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The 90% interval, stretched to hold the one after the cases, so that those can overrule the panel.

        It is not narrowed by them, since the fit counts them itself.
        """
        both = self.mixture, self.mixture.updated(np.array([[self.count, self.cases - self.count]]))
        ends = [float(mixture.quantile(level)[0, 0]) for mixture in both for level in TAILS]
        # An end that all left open stays open.
        low = min(ends) if any(each.low > 0 for each in self.estimates) else 0
        return low, max(ends) if any(each.high < 1 for each in self.estimates) else 1


def overall_pools(
    variables: Sequence[Variable], estimates: Sequence[CellEstimate], counter: Counter | None
) -> list[OverallPool]:
    groups: dict[object, list[CellEstimate]] = {}
    for estimate in (each for each in estimates if variables[each.child].size > 1 and each.high - each.low < 1):
        # Of two states, either speaks for both.
        key = estimate.child, estimate.given, estimate.state if variables[estimate.child].size > 2 else None
        groups.setdefault(key, []).append(estimate)
    pools = []
    for group in groups.values():
        v, state, given = group[0].child, group[0].state, group[0].given
        text = cell_text(variables[v].name, variables[v].states[state], named_states(variables, given).items())
        query = setting_decisions(variables, Query(text, ((v, (state,)),), tuple((u, (k,)) for u, k in given), ()))
        named = tuple(u for u, _ in given)
        row = counter(v, named)[group[0].rows(variables, named)[0]] if counter else np.zeros(variables[v].size)
        own = tuple(of_state(each, state) for each in group)
        pools.append(OverallPool(query, own, float(row[state]), float(row.sum())))
    return pools
