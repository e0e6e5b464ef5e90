"""Lowers the declared variables."""

import itertools
import math
from bisect import bisect_right
from dataclasses import replace

from bnspec.compiler.context import Context
from bnspec.core.diagnostics import error, listing
from bnspec.core.names import unknown_name
from bnspec.core.scales import ends_in_normal, runs_downwards
from bnspec.core.variable import DEFAULT_MISSING, MAX_STATES, Variable, fold, number
from bnspec.spec.text import Text
from bnspec.spec.variables import VariableSpec

MAX_VARIABLES = 20_000


def file_markers(context: Context) -> tuple[str, ...]:
    data = context.spec.data
    return DEFAULT_MISSING if data is None or data.missing is None else tuple(map(str, data.missing))


def declare(context: Context, has_data: bool) -> list[Variable]:
    """The variables that are declared without a mistake. Those without states get them from the data."""
    if len(context.spec.variables) > MAX_VARIABLES:
        message = f"a spec may have at most {MAX_VARIABLES:,} variables"
        raise error("too-large", message, context.document.span("variables"))
    variables = []
    for name, spec in context.spec.variables.items():
        if context.document.intact("variables", name):
            with context.trying():
                # `convert` turns falling intervals round, so the order of bins need not be Netica's.
                sign = 0 if spec.cuts or spec.bins or not spec.states else -1 if spec.ordered == "descending" else 1
                if spec.ordered == "descending":
                    spec = _lowest_first(name, spec)
                _check_keys(name, spec, has_data)
                variables.append(replace(_variable(name, spec, file_markers(context)), listing=sign))
    return variables


def _lowest_first(name: Text, spec: VariableSpec) -> VariableSpec:
    """Everything past this point takes ordered states to rise."""
    if not spec.states:
        hint = f"list them, highest first, as in `{name}: {{states: [high, low], ordered: descending}}`"
        raise error("bad-variable", f"`{name}` needs its states", name.span(), hint=hint)
    states = dict(reversed(spec.states.items())) if isinstance(spec.states, dict) else spec.states[::-1]
    return spec.model_copy(update={"states": states, "ordered": True})


def _check_keys(name: Text, spec: VariableSpec, has_data: bool) -> None:
    problem = hint = ""
    if not name.strip() or not name.isprintable():
        problem, hint = "is not a usable name", "name it with one line of text"
    elif spec.cuts is not None and spec.bins is not None:
        problem, hint = "has both `cuts` and `bins`", "keep one"
    elif spec.cuts is not None and (not spec.cuts or any(a >= b for a, b in itertools.pairwise(spec.cuts))):
        problem, hint = "needs cuts that rise", "list each inner cut point once, lowest first"
    elif spec.hidden and (spec.column or spec.cuts or spec.bins or spec.missing):
        problem, hint = "is hidden, so it has no column to read", "remove `column`, `cuts`, `bins` and `missing`"
    elif spec.decision and not (spec.states or spec.cuts):
        problem, hint = "is a decision, so it needs its options", "list them under `states`"
    elif spec.bins and not has_data:
        problem, hint = "has `bins`, but there are no data to find them in", "give `cuts`, or add `data`"
    elif spec.bins == "auto" and spec.states:
        problem, hint = "names its bins, so their number cannot be `auto`", f"write `bins: {len(spec.states)}`"
    elif not (spec.states or spec.cuts or spec.bins):
        if spec.states is not None or spec.hidden or not has_data or spec.ordered:
            problem, hint = "needs its states", f"list them, lowest first, as in `{name}: [no, yes]`"
    elif spec.states and len(spec.states) > MAX_STATES:
        problem, hint = f"has more than {MAX_STATES:,} states", "merge some of them"
    elif spec.states and (count := len(spec.cuts) + 1 if spec.cuts else spec.bins) and count != len(spec.states):
        problem, hint = f"is cut into {count} parts but has {len(spec.states)} states", "name each part, lowest first"
    elif spec.states and (spec.cuts or spec.bins) and not spec.ordered and runs_downwards(list(spec.states)):
        problem, hint = "names its bins from high to low", "add `ordered: descending`, or `ordered: true` if they rise"
    elif stray := _stray_number(spec):
        problem = f"has the state `{stray}`, which would also be a value in another of its bins"
        hint = "name the bins with words or ranges, such as `low` or `0-3`"
    elif spec.range and not (spec.cuts or spec.bins):
        problem, hint = "has a `range`, but is not cut into bins", "add `cuts` or `bins`, or remove `range`"
    if problem:
        raise error("bad-variable", f"`{name}` {problem}", name.span(), hint=hint)


def _stray_number(spec: VariableSpec) -> str | None:
    """A state of a numeric column may be a number only if that number falls in it."""
    for code, state in enumerate(spec.states or () if spec.cuts or spec.bins else ()):
        for text in (state, *(spec.states[state] if isinstance(spec.states, dict) else ())):
            value = number(text)
            if value is not None and (not spec.cuts or bisect_right(spec.cuts, float(value)) != code):
                return text
    return None


def _variable(name: Text, spec: VariableSpec, markers: tuple[str, ...]) -> Variable:
    spellings = spec.states if isinstance(spec.states, dict) else {}
    _check_spellings(name, spec)
    parts = len(spec.cuts) + 1 if spec.cuts else spec.bins if isinstance(spec.bins, int) else 0
    states = tuple(map(str, spec.states or (f"bin{k + 1}" for k in range(parts))))
    values = _values(name, spec, states)
    plainly_ordered = bool(parts or spec.bins) or (
        bool(states)
        and not runs_downwards(states)
        and list(values) == sorted(values)
        and (bool(values) or not ends_in_normal(states))
    )
    return Variable(
        name=str(name),
        states=states,
        ordered=plainly_ordered if spec.ordered is None else bool(spec.ordered),
        spellings=tuple(tuple(map(str, texts)) for texts in spellings.values()) if any(spellings.values()) else (),
        cuts=tuple(spec.cuts or ()),
        range=_range(name, spec),
        values=values,
        missing=tuple(dict.fromkeys((*markers, *map(str, spec.missing)))),
        column=str(spec.column or "") if spec.column != name else "",
        hidden=spec.hidden,
        decision=spec.decision,
        label=str(spec.label or ""),
        description=str(spec.description or ""),
        position=spec.position,
    )


def _range(name: Text, spec: VariableSpec) -> tuple[float | None, float | None]:
    low, high = spec.range or (-math.inf, math.inf)
    if not low < high:
        raise error(
            "bad-variable", f"`{name}` needs a `range` that rises", name.span(), hint="write `[least, greatest]`"
        )
    # A cut at the top leaves its state that one value. One at the bottom would leave the first state none.
    if outside := [cut for cut in spec.cuts or () if not low < cut <= high]:
        message = f"the cut {outside[0]:g} of `{name}` leaves a state with no value in its `range`"
        raise error("bad-variable", message, name.span(), hint="widen `range`, or remove the cut")
    return (low if math.isfinite(low) else None, high if math.isfinite(high) else None)


def _values(name: Text, spec: VariableSpec, states: tuple[str, ...]) -> tuple[float, ...]:
    if spec.values is None:
        return ()
    if not states:
        raise error("bad-variable", f"`{name}` has `values`, so it needs its states", name.span(), hint="add `states`")
    known = set(states)
    for state in spec.values:
        if state not in known:
            raise unknown_name("unknown-state", f"`{name}` has no state `{state}`", state, states, state.span())
    values = {str(state): value for state, value in spec.values.items()}
    if absent := [state for state in states if state not in values]:
        message = f"the `values` of `{name}` lack {listing(absent)}"
        raise error("bad-variable", message, name.span(), hint="give every state its number")
    return tuple(values[state] for state in states)


def _check_spellings(name: Text, spec: VariableSpec) -> None:
    """No text may stand for two states, or for a state and for a missing cell."""
    owners: dict[str, tuple[int, Text]] = {}
    markers = {fold(marker): marker for marker in spec.missing}
    for code, state in enumerate(spec.states or ()):
        for text in (state, *(spec.states[state] if isinstance(spec.states, dict) else ())):
            owner, first = owners.setdefault(text, (code, text))
            if owner != code:
                spans = text.span(), first.span().saying("first here")
                raise error("repeated-state", f"`{text}` stands for two states of `{name}`", *spans, hint="keep one")
            if fold(text) in markers:
                message = f"`{text}` is both a state of `{name}` and its marker of a missing cell"
                raise error("repeated-state", message, markers[fold(text)].span(), text.span(), hint="keep one")
