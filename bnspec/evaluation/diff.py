"""What changed between two models. Everything is matched by name, so no order of variables or parents matters."""

from __future__ import annotations

import heapq
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import BnspecError
from bnspec.core.diagram import Diagram, Utility, known_at
from bnspec.core.executor import checkpoint
from bnspec.core.graph import edge_changes, edges_of, named_edges
from bnspec.core.model import Model
from bnspec.core.scales import states_of_interest
from bnspec.core.tables import joint_size, reorder, select_rows, unravel
from bnspec.core.variable import Variable
from bnspec.evaluation.choices import ChoiceChange, UtilityChange, changed_choices, changed_utilities
from bnspec.inference.decisions.following import followed
from bnspec.inference.exact import marginals, posterior

_NOISE = 1e-9


class Tolerance(NamedTuple):
    """A cell has moved if it passes either. The share of the cell itself is what makes rare events count."""

    absolute: float
    relative: float = 1.0


@dataclass(frozen=True)
class VariableChange:
    variable: str
    change: Literal["added", "removed", "states", "order", "cuts", "range", "values", "decision", "chance"]
    before: tuple[str, ...] | tuple[float | None, ...]
    """The states, or the numbers that changed."""
    after: tuple[str, ...] | tuple[float | None, ...]


@dataclass(frozen=True)
class EdgeChange:
    parent: str
    """A reversed edge is given as it is afterwards."""
    child: str
    change: Literal["gained", "lost", "reversed", "settled", "unsettled"]


@dataclass(frozen=True)
class Move:
    """The cell that moved most in one table row, or in one marginal."""

    variable: str
    state: str
    given: dict[str, str]
    before: float
    after: float
    ranges: tuple[str, ...] = ()
    """The numbers that the binned states among these stand for."""

    @property
    def size(self) -> float:
        return abs(self.after - self.before)


@dataclass(frozen=True)
class Diff:
    variables: tuple[VariableChange, ...]
    edges: tuple[EdgeChange, ...]
    rows_moved: int
    rows: tuple[Move, ...]
    """Those that moved most, largest first."""
    marginals_moved: int | None
    """None when a model is too large for exact marginals."""
    marginals: tuple[Move, ...]
    utilities: tuple[UtilityChange, ...]
    choices: tuple[ChoiceChange, ...] | None
    """Where the best choice changed. None when a diagram is too large to solve."""

    @property
    def same(self) -> bool:
        moved = self.rows_moved or self.marginals_moved
        return not (self.variables or self.edges or moved or self.utilities or self.choices)


def diff(
    before: Model, after: Model, most: int, utilities: tuple[Sequence[Utility], Sequence[Utility]] = ((), ())
) -> Diff:
    first, second = Diagram.of(before, utilities[0]), Diagram.of(after, utilities[1])
    rows = moved_rows(before, after, most)
    count, moves = None, []
    with suppress(BnspecError):
        old, new = marginals(followed(first)), marginals(followed(second))
        pairs = (
            (_Table(before, a, (), old[a][None]), _Table(after, b, (), new[b][None])) for a, b in _kept(before, after)
        )
        moves = [move for pair in pairs for move in _moves(*pair, 1, Tolerance(0))[1]]
        count = len(moves)
    # GeNIe lists a noisy-MAX node's states downwards and does not say so, where a spec's run upwards.
    alike = {
        after.variables[b].name
        for a, b in _kept(before, after)
        if before.variables[a].ordered != after.variables[b].ordered
        and before.variables[a].states == after.variables[b].states[::-1]
    }
    variables = tuple(c for c in changed_variables(before, after) if c.change != "order" or c.variable not in alike)
    decided = changed_utilities(first, second), changed_choices(first, second)
    return Diff(variables, changed_edges(before, after), *rows, count, _largest(moves, most), *decided)


def changed_variables(before: Model, after: Model) -> tuple[VariableChange, ...]:
    changes = [
        VariableChange(v.name, "removed", v.states, ()) for v in before.variables if v.name not in after.names.index
    ]
    changes += [
        VariableChange(v.name, "added", (), v.states) for v in after.variables if v.name not in before.names.index
    ]
    for a, b in _kept(before, after):
        old, new = before.variables[a], after.variables[b]
        if old.states != new.states:
            kind: Literal["order", "states"] = "order" if set(old.states) == set(new.states) else "states"
            changes.append(VariableChange(new.name, kind, old.states, new.states))
        if old.decision != new.decision:
            changes.append(VariableChange(new.name, "decision" if new.decision else "chance", (), ()))
        # Some formats cannot hold these numbers, so their absence is no change.
        if old.cuts and new.cuts and old.cuts != new.cuts:
            changes.append(VariableChange(new.name, "cuts", old.cuts, new.cuts))
        if (None, None) not in (old.range, new.range) and old.range != new.range:
            changes.append(VariableChange(new.name, "range", old.range, new.range))
        values = dict(zip(old.states, old.values, strict=False))
        if any(values.get(state, value) != value for state, value in zip(new.states, new.values, strict=False)):
            changes.append(VariableChange(new.name, "values", old.values, new.values))
    return tuple(changes)


def changed_edges(before: Model, after: Model) -> tuple[EdgeChange, ...]:
    gained, lost, turned = edge_changes(*(set(named_edges(m.variables, edges_of(m.graph))) for m in (before, after)))
    # Nothing is forgotten, so an edge from what a decision knows in any case says nothing new.
    gained, lost = gained - _known(before), lost - _known(after)
    return (
        *(EdgeChange(a, b, "reversed" if (a, b) in turned else "gained") for a, b in sorted(gained | turned)),
        *(EdgeChange(a, b, "lost") for a, b in sorted(lost)),
    )


def _known(model: Model) -> set[tuple[str, str]]:
    known = known_at(model.variables, model.graph)
    return set(named_edges(model.variables, [(v, d) for d, own in known.items() for v in own]))


def moved_rows(
    before: Model,
    after: Model,
    most: int,
    beyond: float | Mapping[str, Tolerance] = 0,
    *,
    averaged: bool = False,
    margins: Mapping[str, Floats] = {},
) -> tuple[int, tuple[Move, ...]]:
    """How many rows moved by more than `beyond`, and the `most` that moved furthest.

    A row is a configuration of the parents that both models give the variable. The other parents take the states
    that move it most, or are `averaged` over. `margins`, laid out as `after`'s tables, add to what a cell may move.
    """
    count, moves = 0, list[Move]()
    for a, b in _kept(before, after):
        checkpoint()
        if before.variables[a].decision or after.variables[b].decision:
            continue
        old, new = (
            _Table(before, a, before.graph[a], before.tables[a]),
            _Table(after, b, after.graph[b], after.tables[b]),
        )
        if averaged:
            with suppress(BnspecError):
                old, new = old.averaged(new.names), new.averaged(old.names)
        tolerance = beyond[after.variables[b].name] if isinstance(beyond, Mapping) else Tolerance(beyond)
        margin = margins.get(after.variables[b].name)
        if margin is not None and margin.shape != new.rows.shape:
            margin = np.broadcast_to(margin.mean(axis=0), new.rows.shape)
        own_count, own_moves = _moves(old, new, most, tolerance, margin)
        count += own_count
        moves += own_moves
    return count, _largest(moves, most)


def ranges(model: Model, states: Mapping[str, str]) -> tuple[str, ...]:
    """Such as `Age is 40 to below 65`, for each binned state whose name does not give its range."""
    variables = (model.variables[model.names.index[name]] for name in states if name in model.names.index)
    return tuple(f"{v.name} is {words}" for v in variables if (words := v.bin_ranges.get(states[v.name])))


def _kept(before: Model, after: Model) -> list[tuple[int, int]]:
    return [(before.names.index[name], b) for name, b in after.names.index.items() if name in before.names.index]


def _largest(moves: Sequence[Move], most: int) -> tuple[Move, ...]:
    return tuple(heapq.nlargest(most, moves, key=lambda move: round(move.size, 12)))


@dataclass(frozen=True, eq=False)
class _Table:
    model: Model
    child: int
    parents: tuple[int, ...]
    rows: Floats

    @property
    def names(self) -> dict[str, Variable]:
        """The parents."""
        return {self.model.variables[p].name: self.model.variables[p] for p in self.parents}

    def averaged(self, keep: dict[str, Variable]) -> _Table:
        """Given only some of the parents. A row that cannot occur is NaN."""
        parents = tuple(p for p in self.parents if self.model.variables[p].name in keep)
        if parents == self.parents:
            return self
        joint = posterior(self.model, [*parents, self.child]).reshape(-1, self.rows.shape[1])
        with np.errstate(invalid="ignore"):
            return _Table(self.model, self.child, parents, joint / joint.sum(axis=1, keepdims=True))

    def aligned(self, shared: dict[str, Sequence[str]], states: Sequence[str]) -> Floats:
        """With the axes: configuration of the `shared` parents' states, of its own other parents, and `states`."""
        variables, first = self.model.variables, [self.model.names.index[name] for name in shared]
        order = [*first, *(p for p in self.parents if p not in first)]
        picked = select_rows(variables, first, {p: _places(variables[p], shared[variables[p].name]) for p in first})
        rows = reorder(self.rows, variables, self.parents, order)
        # A state that the variable lacks has probability 0.
        cells = np.hstack([rows, np.zeros((len(rows), 1))])[:, _places(variables[self.child], states)]
        return cells.reshape(joint_size(variables, first), -1, len(states))[picked]


def _places(variable: Variable, states: Sequence[str]) -> list[int]:
    place = {state: k for k, state in enumerate(variable.states)}
    return [place.get(state, -1) for state in states]


def _moves(
    old: _Table, new: _Table, most: int, beyond: Tolerance, margin: Floats | None = None
) -> tuple[int, list[Move]]:
    child, shared = new.model.variables[new.child], dict[str, Sequence[str]]()
    for name, parent in new.names.items():
        if name in old.names:
            known = set(old.names[name].states)
            shared[name] = [state for state in parent.states if state in known]
    if not all(shared.values()):
        return 0, []
    states = list(dict.fromkeys((*child.states, *old.model.variables[old.child].states)))
    a, b = old.aligned(shared, states), new.aligned(shared, states)
    rises, falls = b.max(axis=1) - a.min(axis=1), a.max(axis=1) - b.min(axis=1)
    sizes = np.maximum(rises, falls)
    higher = np.maximum(a.max(axis=1), b.max(axis=1))
    allowed = np.minimum(beyond.absolute, beyond.relative * higher) + _NOISE * higher
    if margin is not None:
        allowed += replace(new, rows=margin).aligned(shared, states).max(axis=1)
    sizes = np.where(sizes > allowed, sizes, 0)
    largest, moves = sizes.max(axis=1), []
    own = [{name: v.states for name, v in table.names.items() if name not in shared} for table in (old, new)]
    for row in np.argsort(-largest, kind="stable")[: min(most, np.count_nonzero(largest))]:
        # A file has twelve digits, so a cell near 1 seems to move a little more or less than its complement.
        tied = np.flatnonzero(sizes[row] >= max(largest[row] * (1 - _NOISE) - 1e-11, largest[row] / 2)).tolist()
        state = max(tied, key=lambda k: (k in states_of_interest(child), k))
        sign = 1 if rises[row, state] >= falls[row, state] else -1
        was, now = int((sign * a[row, :, state]).argmin()), int((sign * b[row, :, state]).argmax())
        given = _configuration(shared, row) | _configuration(own[0], was) | _configuration(own[1], now)
        numbers = ranges(new.model, {child.name: states[state]} | given)
        values = float(a[row, was, state]), float(b[row, now, state])
        moves.append(Move(child.name, states[state], given, *values, numbers))
    return int(np.count_nonzero(largest)), moves


def _configuration(parents: Mapping[str, Sequence[str]], row: int) -> dict[str, str]:
    codes = unravel([len(states) for states in parents.values()], row)
    return {name: states[code] for (name, states), code in zip(parents.items(), codes, strict=True)}
