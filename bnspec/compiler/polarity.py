"""Which state a gate or a noisy cause brings about. A wrong guess turns the table over, so only plain names count."""

from collections.abc import Mapping
from typing import cast

from bnspec.compiler.context import Context
from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import error
from bnspec.core.quoting import quote, scalar
from bnspec.core.scales import affirmative, is_absent, is_normal, plain_order
from bnspec.core.variable import Variable, fold
from bnspec.spec.text import Text


def _is_declared_ordered(context: Context, variable: Variable) -> bool:
    """Whether the spec says more of the order than a list of states does."""
    own = context.spec.variables.get(cast(Text, variable.name))
    return bool(own and (own.ordered or own.cuts or own.bins))


def _plainly_true(context: Context, variable: Variable) -> int | None:
    """The state that reads as yes, or else the one that is known to be higher, unless that is the normal one."""
    if (yes := affirmative(variable.states)) is not None:
        return yes
    first, second = variable.states
    higher = variable.ordered and (_is_declared_ordered(context, variable) or plain_order(variable.states))
    return 1 if (higher or is_absent(first)) and not is_normal(second) else None


def _need_two(variable: Variable, where: Text) -> None:
    if variable.size != 2:
        message = f"this needs two states, and `{variable.name}` has {variable.size}"
        raise error("bad-table", message, where.span(), hint="name a parent's state; for the child, see `noisy_max`")


def true_input(context: Context, variable: Variable, key: Text) -> int:
    """The state that a parent's name alone stands for."""
    _need_two(variable, key)
    if (yes := _plainly_true(context, variable)) is not None:
        return yes
    hint = "write " + " or ".join(f"`{quote(variable.name)}={quote(state)}`" for state in variable.states)
    raise error("missing-state", f"which state of `{variable.name}` counts as true?", key.span(), hint=hint)


def effect_state(
    context: Context, child: int, name: Text, state: Text | None, causes: Mapping[tuple[int, int], Text], kind: str
) -> int:
    """The state that `noisy_or`, `logistic` or a gate brings about."""
    variable = context.variables[child]
    _need_two(variable, name)
    if state is not None:
        return context.names.state(child, state, state.span())
    if (yes := _plainly_true(context, variable)) is not None:
        return yes
    # Gates say when a system works as often as when it fails, so only inputs of the same name settle which.
    first, second = variable.states
    inputs = [context.variables[v].states[k] for v, k in causes]
    agree = not any(map(is_normal, inputs)) if kind == "noisy_or" else set(map(fold, inputs)) == {fold(second)}
    if agree and kind != "logistic" and is_normal(first) and not is_normal(second):
        return 1
    one, other = (f"state: {scalar(state)}" for state in variable.states)
    beside = {"noisy_or": "causes", "logistic": "odds_ratios", "at_least": "of"}.get(kind)
    hint = f"add `{one}` or `{other}` beside `{beside}`"
    if beside is None:
        listed = ", ".join(scalar(str(key)) for key in causes.values())
        hint = f"write `{kind}: {{{one}, inputs: [{listed}]}}`, or the same with `{other}`"
    message = f"which state of `{variable.name}` does this `{kind}` bring about?"
    raise error("missing-state", message, name.span(), hint=hint)


def check_lowest(context: Context, child: int, name: Text, leak: Floats | None) -> None:
    """`noisy_max` starts from the first state and moves towards the last. Refuses a list that may run the other way."""
    variable = context.variables[child]
    states = variable.states
    if variable.size < 2 or _is_declared_ordered(context, variable):
        return
    by_name = (is_normal(states[0]) or plain_order(states)) and not is_normal(states[-1])
    if not by_name and (leak is None or leak[-1] > leak[0]):
        message = f"`noisy_max` has the causes move `{variable.name}` from `{states[0]}` towards `{states[-1]}`"
        key, listed = scalar(variable.name), [scalar(state) for state in states]
        hint = (
            f"if they do, declare `{key}: {{states: [{', '.join(listed)}], ordered: true}}`; "
            f"if they move it the other way, `{key}: {{states: [{', '.join(reversed(listed))}], ordered: true}}`"
        )
        raise error("unordered-states", message, name.span(), hint=hint)
