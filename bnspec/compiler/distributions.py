"""Lowers the ways to write rows: distributions by state, and generators such as `noisy_or` and `logistic`."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bnspec.compiler.context import Context
from bnspec.compiler.polarity import check_lowest, effect_state, true_input
from bnspec.compiler.resolver import Resolver, need_order
from bnspec.core import canonical
from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import error, listing
from bnspec.core.tables import Assignment
from bnspec.spec.grammar import parse
from bnspec.spec.tables import LogisticSpec, NoisyMaxSpec, NoisyOrSpec, RankedSpec, TableSpec
from bnspec.spec.text import Text

ROUNDING = 1.001e-3
"""How far from 1 a distribution's sum may be, as with three times 0.333."""
_PLAIN_SETTING = re.compile(r"([^=`]+)=([^=`]+)")


def distribution(context: Context, v: int, numbers: Mapping[Text, float], where: Text) -> Floats:
    variable = context.variables[v]
    codes = {state: code for code, state in enumerate(variable.states)}
    row: dict[int, float] = {}
    for state, probability in numbers.items():
        code = codes[state] if state in codes else context.names.state(v, state, state.span())
        if code in row:
            raise error("repeated-state", f"`{variable.states[code]}` is given twice", state.span(), hint="keep one")
        row[code] = probability
    total, span = math.fsum(row.values()), next(iter(numbers), where).span
    if len(row) < variable.size:
        absent = [state for code, state in enumerate(variable.states) if code not in row]
        hint = f"add `{absent[0]}: {max(0, 1 - total):.6g}`" if len(absent) == 1 else "give every state, zeros too"
        if 1 < len(absent) <= 10 and abs(total - 1) <= ROUNDING:
            hint = f"add `{', '.join(f'{state}: 0' for state in absent)}`"
        raise error("bad-table", f"this row of `{variable.name}` lacks {listing(absent)}", span(), hint=hint)
    if abs(total - 1) > ROUNDING:
        message = f"this row of `{variable.name}` sums to {total:.6g}, not 1"
        raise error("bad-table", message, span(), hint="correct the numbers; a fraction such as `1/3` is exact")
    values = np.array([row[code] for code in range(variable.size)])
    return values if abs(total - 1) < 1e-12 else values / total


def row_key(context: Context, child: int | None, text: Text) -> tuple[Assignment, bool]:
    """The parents' states that `A=a, B=b` names, and whether `...` follows them."""
    given, others = _plain_key(context, text), False
    if given is None:
        conditions = parse(text, "conditions")
        if conditions.do:
            raise error("bad-table", "`do` has no place in a table", text.span(), hint="write `A=a, B=b`")
        given, others = Resolver(context.names, text).assignment(conditions.given), conditions.others
    if child is not None and any(v == child for v, _ in given):
        raise error("cycle", f"`{context.name(child)}` cannot be its own parent", text.span(), hint="name its parents")
    return given, others


def _plain_key(context: Context, text: Text) -> Assignment | None:
    """Looks up a key of exact names without the parser, since a converted network has tens of thousands."""
    given = {}
    for part in text.split(", "):
        setting = _PLAIN_SETTING.fullmatch(part)
        v = context.names.index.get(setting[1]) if setting else None
        if setting is None or v is None or v in given or setting[2] not in context.variables[v].states:
            return None
        given[v] = context.variables[v].states.index(setting[2])
    return tuple(sorted(given.items()))


@dataclass(frozen=True)
class Generator:
    parents: tuple[int, ...]
    """In rising order, so that the order in which they were written changes nothing."""
    make: Callable[[], Floats]
    """Called once the table is known to be within the limit on size."""
    overall: tuple[int, float] | None = None
    """As in `ExpertTable`."""


def generator(context: Context, child: int, name: Text, spec: TableSpec) -> Generator | None:
    """What fills the rows that `given` does not list."""
    keys = "p", "noisy_or", "noisy_max", "ranked", "logistic", "at_least", "and_", "or_"
    if len(used := [key.rstrip("_") for key in keys if getattr(spec, key) is not None]) > 1:
        raise error("bad-table", f"the table of `{name}` has both {listing(used)}", name.span(), hint="keep one")
    if isinstance(spec.p, dict):
        row = distribution(context, child, spec.p, name)
        return Generator((), lambda: row[None])
    if spec.noisy_or:
        return _noisy_or(context, child, name, spec.noisy_or)
    if spec.noisy_max:
        return _noisy_max(context, child, name, spec.noisy_max)
    if spec.ranked:
        return _ranked(context, child, name, spec.ranked)
    if spec.logistic:
        return _logistic(context, child, name, spec.logistic)
    if spec.at_least:
        return _gate(context, child, name, spec.at_least.of, spec.at_least.state, spec.at_least.k)
    gate = spec.and_ or spec.or_
    return _gate(context, child, name, gate.inputs, gate.state, "and" if spec.and_ else "or") if gate else None


def _false_then_true(true: int) -> list[int]:
    """The columns that turn a table of (false, true) into the child's."""
    return [0, 1] if true else [1, 0]


def _causes(context: Context, child: int, name: Text, keys: Iterable[Text]) -> dict[tuple[int, int], Text]:
    causes: dict[tuple[int, int], Text] = {}
    for key in keys:
        v = context.names.index.get(key, child)
        bare = ((v, true_input(context, context.variables[v], key)),) if v != child else None
        given, others = (bare, False) if bare else row_key(context, child, key)
        if len(given) != 1 or others:
            raise error("bad-table", "a cause is one state of one parent", key.span(), hint="write `Parent=state`")
        if given[0] in causes:
            raise error("repeated-state", "this is given twice", key.span(), causes[given[0]].span(), hint="keep one")
        causes[given[0]] = key
    if not causes:
        raise error("bad-table", f"the table of `{name}` names no parent", name.span(), hint="add one, or use `p`")
    return causes


def _noisy(context: Context, effects: dict[tuple[int, int], Floats], leak: Floats, columns: list[int]) -> Generator:
    parents = tuple(sorted({v for v, _ in effects}))
    nothing = np.eye(1, len(leak))[0]

    def make() -> Floats:
        causes = [np.array([effects.get((v, k), nothing) for k in range(context.variables[v].size)]) for v in parents]
        return canonical.noisy_max(causes, leak)[:, columns]

    return Generator(parents, make)


def _noisy_or(context: Context, child: int, name: Text, spec: NoisyOrSpec) -> Generator:
    causes = _causes(context, child, name, spec.causes)
    columns = _false_then_true(effect_state(context, child, name, spec.state, causes, "noisy_or"))
    effects = {cause: np.array([1 - spec.causes[key], spec.causes[key]]) for cause, key in causes.items()}
    return _noisy(context, effects, np.array([1 - spec.leak, spec.leak]), columns)


def _noisy_max(context: Context, child: int, name: Text, spec: NoisyMaxSpec) -> Generator:
    variable = context.variables[child]
    rising = list(range(variable.size))
    if spec.state is None:
        need_order(variable, name.span())
    elif (highest := context.names.state(child, spec.state, spec.state.span())) == 0:
        rising.reverse()
    elif highest != rising[-1]:
        message = f"`{spec.state}` is neither the first nor the last state of `{variable.name}`"
        raise error("bad-table", message, spec.state.span(), hint="name the end that the causes move it towards")
    causes = _causes(context, child, name, spec.causes)
    effects = {cause: distribution(context, child, spec.causes[key], key)[rising] for cause, key in causes.items()}
    leak = np.eye(1, variable.size)[0] if spec.leak is None else distribution(context, child, spec.leak, name)[rising]
    if spec.state is None:
        check_lowest(context, child, name, None if spec.leak is None else leak)
    return _noisy(context, effects, leak, rising)


def _ranked(context: Context, child: int, name: Text, spec: RankedSpec) -> Generator:
    need_order(context.variables[child], name.span())
    weights = {}
    for parent, weight in spec.weights.items():
        v = context.names.variable(parent, parent.span())
        need_order(context.variables[v], parent.span())
        if not weight:
            raise error("bad-table", f"a weight of 0 leaves `{parent}` no effect", parent.span(), hint="remove it")
        weights[v] = weight
    if not weights or child in weights:
        raise error("bad-table", f"`ranked` needs the parents of `{name}`", name.span(), hint="give each a weight")
    parents = tuple(sorted(weights))
    sizes, states = [context.variables[v].size for v in parents], context.variables[child].size
    return Generator(parents, lambda: canonical.ranked(sizes, [weights[v] for v in parents], spec.variance, states))


def _logistic(context: Context, child: int, name: Text, spec: LogisticSpec) -> Generator:
    causes = _causes(context, child, name, spec.odds_ratios)
    true = effect_state(context, child, name, spec.state, causes, "logistic")
    if (level := spec.baseline or spec.overall) is None or (spec.baseline and spec.overall):
        hint = "give `baseline`, the probability with no cause present, or `overall`, that in the whole model"
        raise error("bad-table", "`logistic` needs one of `baseline` and `overall`", name.span(), hint=hint)
    parents = tuple(sorted({v for v, _ in causes}))
    ratios = {cause: spec.odds_ratios[key] for cause, key in causes.items()}
    logs = [np.log([ratios.get((v, k), 1.0) for k in range(context.variables[v].size)]) for v in parents]
    overall = (true, level) if spec.overall else None
    return Generator(parents, lambda: canonical.logistic(logs, level)[:, _false_then_true(true)], overall)


def _gate(
    context: Context,
    child: int,
    name: Text,
    inputs: Iterable[Text],
    state: Text | None,
    kind: Literal["and", "or"] | int,
) -> Generator:
    causes, key = _causes(context, child, name, inputs), "at_least" if isinstance(kind, int) else kind
    columns = _false_then_true(effect_state(context, child, name, state, causes, key))
    parents = tuple(sorted({v for v, _ in causes}))
    if isinstance(kind, int) and kind > len(parents):
        message = f"`{name}` could never be true: `k` is {kind}, and it has only {listing(map(context.name, parents))}"
        raise error("bad-table", message, name.span(), hint="lower `k`, or name more parents")
    active = [np.array([(v, k) in causes for k in range(context.variables[v].size)]) for v in parents]
    return Generator(parents, lambda: canonical.gate(kind, active)[:, columns])
