"""Says whether a model has drifted from its lock file. What counts depends on what changed: the spec or the data."""

from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import zip_longest
from typing import Literal

from bnspec.compiler.plan import Plan
from bnspec.core.arrays import Floats
from bnspec.core.diagram import Diagram, OutputValue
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
from bnspec.evaluation.disclosure import Mask, mask_of
from bnspec.evaluation.outputs import evaluate_outputs
from bnspec.evaluation.run import Run
from bnspec.evaluation.shift import Shift, Shifts, shifts
from bnspec.formats import NetworkFile
from bnspec.formats.spread import Spread
from bnspec.pipeline.spread import spread_of

Cause = Literal["nothing", "seed", "order", "spec", "data", "both", "release", "batch", "unknown"]
"""What differs from when the lock was written. `release` is the data and bnspec's version. A `batch` is tried with no
build. An older lock leaves it `unknown`."""
_MOST_ROWS = 5
_UNKNOWN_CAUSE = 0.01
_RESAMPLED = 0.25
"""How far another sample of the posterior under facts may move a cell, in its standard deviations."""
_LESS_SURE = 1.5
"""How far a row's variance may change. It is taken from draws."""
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
    absent: tuple[str, ...] = ()
    """The variables for which a batch has no column, and which were not tested."""
    skipped: tuple[str, ...] = ()
    """The checks that need those."""
    suppressed_moved: bool = False
    """Whether all that an edit moved is rows whose few cases the lock leaves out."""
    intervals_moved: tuple[str, ...] = ()
    """The tables that an edit made more or less sure, where it moved no probability."""
    undecided: tuple[str, ...] = ()
    """The columns that may have shifted, but of which the lock has too few cases to tell."""
    masked: bool = False
    """Whether the numbers are those of a lock file, and so not quite the model's."""


def as_locked(outcome: Run, model: Model) -> tuple[Diagram, tuple[OutputValue, ...]]:
    """The run's diagram and outputs, with `model` in place of its own."""
    if model is outcome.build.model:
        return outcome.build.diagram, outcome.output_values
    diagram = Diagram.of(model, outcome.plan.utilities)
    return diagram, replace(outcome, outputs=evaluate_outputs(outcome.plan.outputs, diagram, None, 0)).output_values


def drift(lock: NetworkFile, outcome: Run) -> Drift:
    """What a changed edge does to its table counts as that edge, and not again as moved cells."""
    plan, before = outcome.plan, Diagram(lock.model(), lock.utilities)
    mask = mask_of(outcome.loaded, outcome.build, lock.baseline)
    locked, cases = before.model, mask.cases if mask else None
    cause = _cause(lock, outcome, cases)
    shown, margins = outcome.build.model, dict[str, Floats]()
    if mask and lock.baseline and lock.baseline.masked:
        shown, margins = comparable(locked, mask, same_cases=cause not in ("data", "both", "release"))
    after, values = as_locked(outcome, shown)
    model, variables = after.model, changed_variables(locked, after.model)
    # An edit of the variables changes how the same file is coded, and with that its checksum.
    stated = {variable.name for variable in plan.variables if variable.cuts}
    recoded = any(c.variable in stated or c.change in ("added", "removed", "states") for c in variables)
    cause = "spec" if cause == "both" and recoded else cause
    tested = shifted_columns(lock, plan, cases) if cases and cause in ("data", "both", "release") else None
    shifted = tested.sure if tested else None
    probability, allowed = plan.drift_probability, plan.drift_edges
    if cause == "unknown":
        probability, allowed = _UNKNOWN_CAUSE if probability is None else probability, allowed or 0
    # New cases move cuts, states, edges and cells by chance. Those then count only against limits that the spec states.
    by_chance = cause == "data" and shifted is not None
    if by_chance:
        variables = tuple(change for change in variables if change.change in ("added", "removed"))
    edges = () if by_chance and allowed is None else changed_edges(locked, model)
    directions = () if by_chance or allowed is not None else _changed_directions(locked, model)
    tolerances = _tolerances(outcome)
    limit = max(tolerances.values()).absolute if probability is None else probability
    # Noise in the tables moves an output by about as much as it moves a cell of the best known row.
    noise = max((float(own.max(axis=1).min()) for own in margins.values()), default=0)
    if outcome.build.fit.facts and cause in ("nothing", "order"):
        # The order of statements or another machine can change the sample, and the lock's cannot be drawn again.
        for variable, variances in zip(shown.variables, outcome.build.fit.variances, strict=True):
            margins[variable.name] = margins.get(variable.name, 0) + _RESAMPLED * variances**0.5
            noise = max(noise, _RESAMPLED * float(variances.max()) ** 0.5)
    outputs, count, rows = changed_outputs(lock.outputs, values, limit + noise), 0, tuple[Move, ...]()
    if by_chance and probability is None:
        outputs = tuple(change for change in outputs if None in (change.before, change.after))
    else:
        beyond = tolerances if probability is None else probability
        count, rows = moved_rows(locked, model, _MOST_ROWS, beyond, averaged=True, margins=margins)
    # A lock has the choices of its spec, whatever the noise.
    decided = changed_utilities(before, after), changed_choices(before, outcome.build.diagram), outputs
    drifted = any((shifted, variables, directions, count, *decided)) or len(edges) > (allowed or 0)
    found = Drift(drifted, cause, shifted, variables, edges, allowed, directions, count, rows, probability, *decided)
    found = replace(found, undecided=tested.undecided if tested else (), masked=shown is not outcome.build.model)
    is_unseen = cause == "spec" and not (drifted or edges) and probability is None
    if is_unseen and mask and lock.baseline and lock.baseline.suppressed not in ("", mask.suppressed):
        return replace(found, drifted=True, suppressed_moved=True)
    if is_unseen and not mask and (names := _changed_certainty(lock, outcome)):
        return replace(found, drifted=True, intervals_moved=names)
    return found


def _changed_certainty(lock: NetworkFile, outcome: Run) -> tuple[str, ...]:
    """With no cases to weigh against, a `strength` or the width of a range shows in the intervals alone."""
    if lock.spread is None:
        return ()

    def doubts(spread: Spread, name: str) -> list[float]:
        # Sorted, since the order of the rows follows that of the variables.
        own = spread.tables[name].concentration if name in spread.tables else ()
        return sorted(1 / (size + 1) for size in own if size)

    now, names = spread_of(outcome.posterior), sorted(variable.name for variable in lock.variables)
    pairs = ((name, zip_longest(doubts(lock.spread, name), doubts(now, name), fillvalue=0.0)) for name in names)
    return tuple(name for name, rows in pairs if any(max(row) > _LESS_SURE * min(row) for row in rows))


def comparable(locked: Model, mask: Mask, *, same_cases: bool) -> tuple[Model, dict[str, Floats]]:
    """A build with the noise that a masked lock has. A table whose noise is not known has none, but margins for it."""

    def families(model: Model) -> dict[str, object]:
        states = [(variable.name, variable.states) for variable in model.variables]
        return {states[v][0]: (states[v], {states[p] for p in own}) for v, own in enumerate(model.graph)}

    old, tables, margins = families(locked), list(mask.centre.tables), {}
    for v, (name, family) in enumerate(families(mask.centre).items()):
        if same_cases and old.get(name) == family:
            tables[v] = mask.model.tables[v]
        else:
            margins[name] = mask.margins[v]
    return replace(mask.centre, tables=tuple(tables)), margins


def shifted_columns(lock: NetworkFile, plan: Plan, cases: Cases) -> Shifts | None:
    """None if the lock has no profile of its cases. A stated `drift.probability` excuses the smaller shifts."""
    if not (lock.baseline and lock.baseline.columns):
        return None
    found = shifts(lock.model(), lock.baseline.columns, cases, rounded=bool(lock.baseline.data))
    return replace(found, sure=tuple(shift for shift in found.sure if shift.size > (plan.drift_probability or 0)))


def _cause(lock: NetworkFile, outcome: Run, cases: Cases | None) -> Cause:
    if lock.baseline is None:
        return "unknown"
    edited = lock.baseline.spec != spec_digest(outcome.loaded)
    if lock.baseline.data != (data_checksum(cases, masked=lock.baseline.masked) if cases else ""):
        # A patch release moves no model.
        is_alike = lock.baseline.release.split(".")[:2] in ([""], version("bnspec").split(".")[:2])
        return "both" if edited else "data" if is_alike else "release"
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
