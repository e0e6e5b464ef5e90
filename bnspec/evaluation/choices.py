"""Holds a diagram's choices to a check, and to those of another diagram. Two diagrams are matched by name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnspec.compiler.claims import Best
from bnspec.core.diagnostics import BnspecError, error
from bnspec.core.diagram import Diagram, OutputValue, Utility, known_at
from bnspec.core.graph import ancestors, mutilated, reverse
from bnspec.core.quoting import quote
from bnspec.core.tables import reorder, row_names, select_rows
from bnspec.inference.decisions.advice import chances, policy, situations
from bnspec.inference.decisions.following import solved
from bnspec.inference.decisions.solver import Solution, solve

_MOST_LISTED = 10


@dataclass(frozen=True)
class ChoiceChange:
    decision: str
    given: dict[str, str]
    before: str
    after: str


@dataclass(frozen=True)
class UtilityChange:
    """A utility that was added or removed, or else its row that moved most."""

    utility: str
    change: str
    given: dict[str, str]
    before: float | None = None
    after: float | None = None


@dataclass(frozen=True)
class OutputChange:
    output: str
    scenario: str
    before: float | None
    """None for one that was added."""
    after: float | None


def best_holds(diagram: Diagram, claim: Best) -> tuple[bool, str, dict[str, float]]:
    """It must be best in every situation that the best policy can lead to."""
    later = _seen_on_the_way(diagram, claim)
    start = replace(claim.given, given=tuple(finding for finding in claim.given.given if finding[0] not in later))
    solution = solve(diagram, start) if start.given or start.do else solved(diagram)
    variable = diagram.model.variables[claim.decision]
    if claim.decision not in solution.rules:
        raise error("cannot-run", f"`{variable.name}` has only one option here")
    try:
        shares = chances(replace(solution, given=claim.given), claim.decision)
    except BnspecError as failure:
        if failure.diagnostics[0].code != "impossible-evidence":
            raise
        raise error("cannot-run", "the best policy never leads here", hint="give the earlier decisions too") from None
    against = shares * ~solution.rules[claim.decision].best[:, claim.state]
    shown = against if against.any() else shares
    rows = np.argsort(-shown, kind="stable")[: min(_MOST_LISTED, np.count_nonzero(shown))]
    lines = []
    for found in situations(solution, claim.decision, np.sort(rows), shares):
        where = ", ".join(f"{quote(name)}={quote(state)}" for name, state in found.given.items())
        lead = f" is best, by {found.advantage:.4g}" if len(found.best) == 1 else " tie for the best"
        lines.append(f"{' and '.join(map(quote, found.best))}{lead}{where and ', given '}{where}")
    return not against.any(), "\n".join(lines), {}


def _seen_on_the_way(diagram: Diagram, claim: Best) -> frozenset[int]:
    """What earlier open decisions affect and is known by this one. It picks out situations, and changes no policy."""
    model, do = diagram.model, dict(claim.given.do)
    graph = mutilated(model.graph, do)
    below = ancestors(reverse(graph), [d for d in diagram.decisions if d not in do])
    return known_at(model.variables, model.graph)[claim.decision].intersection(below)


def changed_choices(before: Diagram, after: Diagram) -> tuple[ChoiceChange, ...] | None:
    """In the situations that the second's best policy can lead to. None if either is too large to solve."""
    if not (before.decisions and after.decisions and before.utilities and after.utilities):
        return ()
    try:
        old, new = solved(before), solved(after)
        return tuple(change for d in new.rules for change in _choices(old, new, d))
    except BnspecError:
        return None


def _choices(old: Solution, new: Solution, decision: int) -> Iterator[ChoiceChange]:
    model, name = old.diagram.model, new.diagram.model.variables[decision].name
    if (twin := model.names.index.get(name)) not in old.rules:
        return
    assert twin is not None
    rule, options, shares = old.rules[twin], model.variables[twin].states, chances(old, twin, any_policy=True)
    for found in policy(new, decision).situations:
        shared = {p: model.variables[p] for p in rule.parents if model.variables[p].name in found.given}
        states = {p: [k for k, s in enumerate(x.states) if s == found.given[x.name]] for p, x in shared.items()}
        rows = np.array(select_rows(model.variables, rule.parents, states), int)
        kept = rule.best[rows][:, [k for k, option in enumerate(options) if option in found.best]].any(axis=1)
        if (lost := shares[rows] * ~kept).any():
            row = int(rows[lost.argmax()])
            given = found.given | row_names(model.variables, rule.parents, row)
            yield ChoiceChange(name, given, options[rule.best[row].argmax()], found.best[0])


def changed_utilities(before: Diagram, after: Diagram) -> tuple[UtilityChange, ...]:
    old, new = ({utility.name: utility for utility in diagram.utilities} for diagram in (before, after))
    # A format that renames a utility keeps its name as its label.
    old, new = (
        {u.label if name not in other and u.label in other else name: u for name, u in own.items()}
        for own, other in ((old, new), (new, old))
    )
    changes = [UtilityChange(name, "removed", {}) for name in old if name not in new]
    for name, utility in new.items():
        changes += _utility(before, old[name], after, utility) if name in old else [UtilityChange(name, "added", {})]
    return tuple(changes)


def _utility(before: Diagram, old: Utility, after: Diagram, new: Utility) -> list[UtilityChange]:
    variables, theirs = after.model.variables, {before.model.variables[p].name: p for p in old.parents}
    wanted = {variables[p].name: variables[p].states for p in new.parents}
    if {name: set(before.model.variables[p].states) for name, p in theirs.items()} != {
        name: set(states) for name, states in wanted.items()
    }:
        return [UtilityChange(new.name, "rows", {})]
    order = [theirs[name] for name in wanted]
    places = {p: list(map(before.model.variables[p].states.index, wanted[name])) for name, p in theirs.items()}
    values = reorder(old.values[:, None], before.model.variables, old.parents, order)
    values = values[select_rows(before.model.variables, order, places), 0]
    gaps = np.abs(new.values - values) * ~np.isclose(new.values, values, rtol=1e-9, atol=0)
    row = int(gaps.argmax())
    given = row_names(variables, new.parents, row)
    return [UtilityChange(new.name, "worth", given, float(values[row]), float(new.values[row]))] if gaps.any() else []


def changed_outputs(
    before: Sequence[OutputValue], after: Sequence[OutputValue], allowed: float
) -> tuple[OutputChange, ...]:
    """A value may move by `allowed`, or by that share of itself if it is above 1."""
    old, new = ({(each.output, each.scenario): each.value for each in values} for values in (before, after))
    return tuple(
        OutputChange(*key, old.get(key), new.get(key))
        for key in old | new
        if key not in old or key not in new or abs(new[key] - old[key]) > (allowed + 1e-9) * max(1, abs(old[key]))
    )
