"""Reads the pieces that tables are written in: distributions by state, and rows by their parents' states."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

import numpy as np

from bnspec.compiler.context import Context
from bnspec.compiler.events import Resolver
from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import error, listing
from bnspec.core.knowledge import Assignment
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
        raise error("bad-table", f"this row of `{variable.name}` lacks {listing(absent)}", span(), hint=hint)
    if abs(total - 1) > ROUNDING:
        message = f"this row of `{variable.name}` sums to {total:.6g}, not 1"
        raise error("bad-table", message, span(), hint="correct the numbers; a fraction such as `1/3` is exact")
    values = np.array([row[code] for code in range(variable.size)])
    return values if abs(total - 1) < 1e-12 else values / total


def row_key(context: Context, child: int, text: Text) -> tuple[Assignment, bool]:
    """The parents' states that `A=a, B=b` names, and whether `...` follows them."""
    given, others = _plain_key(context, text), False
    if given is None:
        from bnspec.spec.grammar import parse

        conditions = parse(text, "conditions")
        if conditions.do:
            raise error("bad-table", "`do` has no place in a table", text.span(), hint="write `A=a, B=b`")
        given, others = Resolver(context.names, text).assignment(conditions.given), conditions.others
    if any(v == child for v, _ in given):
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
