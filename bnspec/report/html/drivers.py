"""Which variables tell most about the outcomes that a spec cares for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from bnspec.compiler.claims import Metric
from bnspec.compiler.plan import Plan
from bnspec.core.expressions import Comparison, quantities
from bnspec.core.graph import ancestors, reverse
from bnspec.core.knowledge import Influence
from bnspec.core.model import Model
from bnspec.core.scales import states_of_interest
from bnspec.inference.marginals import Marginals, is_cheap
from bnspec.inference.query import Query
from bnspec.inference.sensitivity import Sensitivity, sensitivity

MOST_OUTCOMES = 4


@dataclass(frozen=True)
class Drivers:
    variable: int
    analysis: Sensitivity | None
    """None when the model is too tangled around the variable for an exact answer."""
    whole: bool
    """Whether every variable was tried, or only its children and what lies above them and it."""


def drivers(plan: Plan, model: Model, marginals: Marginals) -> list[Drivers]:
    """For the variables that the checks ask about, or else for the one with most ancestors."""
    outcomes: dict[int, int | None] = {}
    for v, state in _asked(plan):
        if outcomes.get(v) is None:
            outcomes[v] = state
    children = reverse(model.graph)
    if not outcomes:
        ends = [v for v, below in enumerate(children) if not below]
        outcomes[max(ends, key=lambda v: (len(ancestors(model.graph, [v])), v))] = None
    found, unsettled = [], model.support.unsettled
    linked = (v for v in outcomes if model.variables[v].size > 1 and (model.graph[v] or children[v]))
    for v in [v for v in linked if v not in unsettled][:MOST_OUTCOMES]:
        state = outcomes[v]
        if state is None:
            state = max(states_of_interest(model.variables[v]), key=marginals.states[v].round(12).__getitem__)
        whole = not marginals.samples
        kept = range(len(model.graph)) if whole else sorted(ancestors(model.graph, [v, *children[v]]))
        part = model if whole else _part(model, list(kept))
        analysis = sensitivity(part, kept.index(v), state, cells=0) if whole or is_cheap(part) else None
        if analysis:
            settled = (own for own in analysis.variables if model.names.index[own.variable] not in unsettled)
            analysis = replace(analysis, variables=tuple(settled))
        found.append(Drivers(v, analysis, whole))
    return found


def _asked(plan: Plan) -> Iterator[tuple[int, int | None]]:
    """Each variable that a check is about, with its state if the check names one."""
    for claim in (check.claim for check in plan.checks):
        if isinstance(claim, Influence):
            yield claim.effect, None
        for quantity in quantities(*claim.sides) if isinstance(claim, Comparison) else ():
            if isinstance(quantity, Query):
                yield from ((v, states[0] if len(states) == 1 else None) for v, states in quantity.events)
            elif isinstance(quantity, Metric) and quantity.target is not None:
                yield quantity.target, None


def _part(model: Model, kept: list[int]) -> Model:
    """`kept` holds all its own ancestors."""
    place = {v: k for k, v in enumerate(kept)}
    graph = tuple(tuple(place[p] for p in model.graph[v]) for v in kept)
    return Model(model.name, tuple(model.variables[v] for v in kept), graph, tuple(model.tables[v] for v in kept))
