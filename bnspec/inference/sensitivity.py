"""Which variables and which table cells move one answer most."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.model import Model
from bnspec.core.tables import row_names
from bnspec.inference.contract import beliefs
from bnspec.inference.exact import marginals, posterior
from bnspec.inference.reduction import NOTHING, Evidence, ReducedModel

_HINT = "a sensitivity analysis must be exact: observe more variables, or simplify the graph"
# A change of the answer that is below this share of it is rounding.
_NOISE = 1e-10


@dataclass(frozen=True)
class VariableEffect:
    """What observing one more variable could do to the answer."""

    variable: str
    information: float
    """Its mutual information with the event asked about, in bits."""
    low: float
    """The lowest answer after observing it."""
    low_state: str
    """The state that gives `low`."""
    high: float
    """The highest answer after observing it."""
    high_state: str
    """The state that gives `high`."""


@dataclass(frozen=True)
class CellEffect:
    """What changing one table cell does to the answer, while the rest of its row keeps its proportions."""

    variable: str
    state: str
    given: dict[str, str]
    """The state of each parent."""
    value: float
    """The cell as it is."""
    slope: float
    """The derivative of the answer by the cell."""
    lowered: float
    """The answer with the cell's odds halved."""
    raised: float
    """The answer with the cell's odds doubled."""


@dataclass(frozen=True)
class Sensitivity:
    variable: str
    state: str
    probability: float
    """The answer: the probability of this state, under the evidence and interventions."""
    variables: tuple[VariableEffect, ...]
    """The variables that tell something about it, most informative first."""
    cells: tuple[CellEffect, ...]
    """The cells that move it most between `lowered` and `raised`, at most one from each table row."""


def sensitivity(
    model: Model,
    target: int,
    state: int,
    evidence: Evidence = NOTHING,
    do: Mapping[int, int] = NOTHING,
    *,
    cells: int = 20,
) -> Sensitivity:
    """The effects on P(target = state | evidence, do), from posteriors with and without the event as evidence."""
    variable, distribution = model.variables[target], posterior(model, [target], evidence, do)
    answer = float(distribution[state])
    if not 0 < answer < 1:
        return Sensitivity(variable.name, variable.states[state], answer, (), ())
    before, after = ReducedModel(model, evidence, do), ReducedModel(model, {**evidence, target: state}, do)
    pairs = zip(marginals(model, evidence, do, _HINT), marginals(model, after.evidence, do, _HINT), strict=True)
    effects = [_variable_effect(model, v, answer, *pair) for v, pair in enumerate(pairs) if v != target]
    effects = [effect for effect in effects if effect.high - effect.low > _NOISE * answer]
    entropy = float(_entropy(np.array(answer)))
    effects.sort(key=lambda effect: -round(effect.information / entropy, 12))
    moving = _cell_effects(before, after, target, answer, cells) if cells else ()
    return Sensitivity(variable.name, variable.states[state], answer, tuple(effects), moving)


def _variable_effect(model: Model, v: int, answer: float, before: Floats, after: Floats) -> VariableEffect:
    possible = np.flatnonzero(before)
    answers = np.minimum(answer * after[possible] / before[possible], 1)
    information = max(0.0, float(_entropy(np.array(answer)) - before[possible] @ _entropy(answers)))
    name, states = model.variables[v].name, model.variables[v].states
    low, high = (states[possible[k]] for k in (answers.argmin(), answers.argmax()))
    return VariableEffect(name, information, float(answers.min()), low, float(answers.max()), high)


def _entropy(chances: Floats) -> Floats:
    """In bits. `log1p` keeps the digits of a rare event."""
    own, other = np.log(np.where(chances > 0, chances, 1)), np.log1p(-np.where(chances < 1, chances, 0))
    bits: Floats = -(chances * own + (1 - chances) * other) / np.log(2)
    return bits


def _cell_effects(
    before: ReducedModel, after: ReducedModel, target: int, answer: float, most: int
) -> tuple[CellEffect, ...]:
    model, part = before.model, before.part([target])
    found = []
    for v, *joints in zip(part, _joints(before, list(part)), _joints(after, list(part)), strict=True):
        table = model.tables[v]
        # Scaling a cell's odds by c scales a probability by 1 + (c - 1) * pull / (1 + (c - 1) * cell).
        without, under = (joint - table * joint.sum(axis=1, keepdims=True) for joint in joints)
        lowered, raised = (
            answer * (1 + (c - 1) * (table + under)) / (1 + (c - 1) * (table + without)) for c in (0.5, 2)
        )
        moves = np.where((table > 0) & (table < 1), abs(raised - lowered) / answer, 0).round(12)
        states = moves.argmax(axis=1)
        for row in np.argsort(-moves.max(axis=1), kind="stable")[:most]:
            cell = row, states[row]
            if moves[cell] > _NOISE:
                slope = answer * (under[cell] - without[cell]) / (table[cell] * (1 - table[cell]))
                found.append((moves[cell], v, *cell, (table[cell], slope, lowered[cell], raised[cell])))
    return tuple(
        CellEffect(
            model.variables[v].name,
            model.variables[v].states[k],
            row_names(model.variables, model.graph[v], row),
            *map(float, numbers),
        )
        for _, v, row, k, numbers in heapq.nlargest(most, found, key=lambda item: item[0])
    )


def _joints(reduced: ReducedModel, wanted: list[int]) -> list[Floats]:
    """The posterior of some families, each in the layout of its table."""
    every = reduced.families(wanted)
    families = {v: every[v] for v in wanted}
    joints, _ = beliefs(reduced.plan(families, (), _HINT), reduced.factors(families))
    return [reduced.tabled(v, joint) for v, joint in zip(families, joints, strict=True)]
