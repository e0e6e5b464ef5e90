"""Says whether a model has drifted from its lock file. What counts depends on what changed: the spec or the data."""

from dataclasses import dataclass
from typing import Literal

from bnspec.cluster.shards import at_hand
from bnspec.compiler.plan import Plan
from bnspec.core.diagram import Diagram
from bnspec.core.graph import edges_of, named_edges
from bnspec.core.model import Model
from bnspec.data.cases import Cases
from bnspec.evaluation.choices import (
    ChoiceChange,
    OutputChange,
    UtilityChange,
    changed_choices,
    changed_outputs,
    changed_utilities,
)
from bnspec.evaluation.diff import (
    EdgeChange,
    Move,
    Tolerance,
    VariableChange,
    changed_edges,
    changed_variables,
    moved_rows,
)
from bnspec.evaluation.digests import data_checksum, order_digest, spec_digest
from bnspec.evaluation.run import Run
from bnspec.evaluation.shift import Shift, shifts
from bnspec.formats import NetworkFile

Cause = Literal["nothing", "seed", "order", "spec", "data", "both", "batch", "unknown"]
"""What differs from when the lock was written. A `batch` is tried with no build. An older lock leaves it `unknown`."""
_MOST_ROWS = 5
_UNKNOWN_CAUSE = 0.01
_EXACT, _ITERATED, _SAMPLED = Tolerance(1e-6, 1e-6), Tolerance(1e-3, 1e-3), Tolerance(0.003, 0.1)


@dataclass(frozen=True)
class Drift:
    """How a model differs from its lock file. What new cases are expected to move is left out."""

    drifted: bool
    cause: Cause
    shifts: tuple[Shift, ...] | None = None
    """None unless new cases were tested."""
    variables: tuple[VariableChange, ...] = ()
    edges: tuple[EdgeChange, ...] = ()
    edges_allowed: int | None = None
    directions: tuple[EdgeChange, ...] = ()
    """The edges on whose direction `do` may now rest, or may no longer."""
    rows_moved: int = 0
    """By more than `probability_allowed`, or without it by more than the samplers' error."""
    rows: tuple[Move, ...] = ()
    probability_allowed: float | None = None
    utilities: tuple[UtilityChange, ...] = ()
    choices: tuple[ChoiceChange, ...] | None = ()
    """Where the best choice changed, however little the tables moved. None when a diagram is too large to solve."""
    outputs: tuple[OutputChange, ...] = ()


def drift(lock: NetworkFile, outcome: Run) -> Drift:
    """What a changed edge does to its table counts as that edge, and not again as moved cells."""
    plan, before, after = outcome.plan, Diagram(lock.model(), lock.utilities), outcome.build.diagram
    locked, model = before.model, after.model
    cases = at_hand(outcome.loaded.dataset.cases) if outcome.loaded.dataset else None
    variables, cause = changed_variables(locked, model), _cause(lock, outcome, cases)
    if cause == "order":
        return Drift(False, cause)
    # An edit of the variables changes how the same file is coded, and with that its checksum.
    stated = {variable.name for variable in plan.variables if variable.cuts}
    recoded = any(c.variable in stated or c.change in ("added", "removed", "states") for c in variables)
    cause = "spec" if cause == "both" and recoded else cause
    shifted = shifted_columns(lock, plan, cases) if cases and cause in ("data", "both") else None
    probability, allowed = plan.drift_probability, plan.drift_edges
    if cause == "unknown":
        probability, allowed = _UNKNOWN_CAUSE if probability is None else probability, allowed or 0
    # New cases move cuts, states, edges and cells by chance. Those then count only against limits that the spec states.
    by_chance = cause == "data" and shifted is not None
    if by_chance:
        variables = tuple(change for change in variables if change.change in ("added", "removed"))
    edges = () if by_chance and allowed is None else changed_edges(locked, model)
    directions = () if by_chance or allowed is not None else _changed_directions(locked, model)
    outputs, count, rows = changed_outputs(lock.outputs, outcome.output_values, probability or 0), 0, tuple[Move, ...]()
    if probability is not None:
        count, rows = moved_rows(locked, model, _MOST_ROWS, probability, averaged=True)
    elif by_chance:
        outputs = tuple(change for change in outputs if None in (change.before, change.after))
    else:
        tolerances = _tolerances(outcome)
        count, rows = moved_rows(locked, model, _MOST_ROWS, tolerances, averaged=True)
        outputs = changed_outputs(lock.outputs, outcome.output_values, max(tolerances.values()).absolute)
    decided = changed_utilities(before, after), changed_choices(before, after), outputs
    drifted = any((shifted, variables, directions, count, *decided)) or len(edges) > (allowed or 0)
    return Drift(drifted, cause, shifted, variables, edges, allowed, directions, count, rows, probability, *decided)


def shifted_columns(lock: NetworkFile, plan: Plan, cases: Cases) -> tuple[Shift, ...] | None:
    """None if the lock has no profile of its cases. A stated `drift.probability` excuses the smaller shifts."""
    if not (lock.baseline and lock.baseline.columns):
        return None
    found = shifts(lock.model(), lock.baseline.columns, cases)
    return tuple(shift for shift in found if shift.size > (plan.drift_probability or 0))


def _cause(lock: NetworkFile, outcome: Run, cases: Cases | None) -> Cause:
    if lock.baseline is None:
        return "unknown"
    edited = lock.baseline.spec != spec_digest(outcome.loaded)
    if lock.baseline.data != (data_checksum(cases) if cases else ""):
        return "both" if edited else "data"
    # Outputs do not shape the model, so the digest leaves them out.
    if edited or {own.output for own in lock.outputs} != {own.output for own in outcome.output_values}:
        return "spec"
    return "nothing" if lock.baseline.order == order_digest(outcome.loaded) else "order"


def _tolerances(outcome: Run) -> dict[str, Tolerance]:
    """How far each table may differ between machines."""
    built = outcome.build
    plain = _ITERATED if built.em or built.fit.facts else _EXACT
    return {
        variable.name: _SAMPLED if v in built.knowledge.by_child else plain
        for v, variable in enumerate(built.model.variables)
    }


def _changed_directions(before: Model, after: Model) -> tuple[EdgeChange, ...]:
    def settled(model: Model) -> dict[tuple[str, str], bool]:
        unsettled = model.open_edges | (frozenset() if model.trust_learned_directions else model.learned_edges)
        edges = sorted(edges_of(model.graph))
        return dict(zip(named_edges(model.variables, edges), (edge not in unsettled for edge in edges), strict=True))

    old, new = settled(before), settled(after)
    return tuple(
        EdgeChange(*edge, "settled" if now else "unsettled")
        for edge, now in sorted(new.items())
        if old.get(edge, now) != now
    )
