"""Turns Python's arguments into a model's variables and states, or into a `BnspecError`."""

import os
import sys
import warnings
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from bnspec.core.diagnostics import BnspecError, Diagnostic, error
from bnspec.core.names import Names, far_number
from bnspec.core.scales import affirmative
from bnspec.inference.query import Events, Findings, Likelihood, Query, likelihood, setting_decisions


def bad(argument: str, wanted: str, value: object) -> BnspecError:
    return error("bad-argument", f"`{argument}` must be {wanted}, not {value!r:.60}")


def warn(diagnostics: Iterable[Diagnostic]) -> None:
    """Python's warnings, at the line that called the library."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("bnspec."):
        level, frame = level + 1, frame.f_back
    for diagnostic in diagnostics:
        warnings.warn(str(diagnostic), stacklevel=level)


def path(value: object) -> Path:
    if not isinstance(value, str | os.PathLike) or "\0" in str(value):
        raise error("bad-argument", f"expected the path of a file, not {value!r:.60}")
    return Path(value)


def whole(argument: str, value: object, least: int = -(2**63), most: int = 2**64) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise bad(argument, "a whole number", value)
    if not least <= int(value) <= most:
        raise error("bad-argument", f"`{argument}` must be from {least:,} to {most:,}")
    return int(value)


def flag(argument: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise bad(argument, "True or False", value)
    return bool(value)


def variable(names: Names, name: object) -> int:
    if not isinstance(name, (str, Integral)):
        raise error("bad-argument", f"expected the name of a variable, not {name!r:.60}")
    return names.variable(str(name))


def variables(names: Names, some: object) -> tuple[int, ...]:
    """One name, or several."""
    found = tuple(variable(names, name) for name in _several(some))
    if len(set(found)) < len(found):
        repeated = names.variables[next(v for v in found if found.count(v) > 1)].name
        raise error("repeated-variable", f"`{repeated}` is named twice", hint="name it once")
    return found


def query(
    names: Names, targets: tuple[int, ...], given: object, do: object, unknown: Literal["error", "missing"]
) -> Query:
    """For the joint distribution of the targets."""
    asked, settings = _events(names, "do", do), []
    unread = {*targets, *dict(asked)}
    evidence = _row(names, given, unread, unknown) if _is_row(given) else _events(names, "given", given)
    for v, states in asked:
        if isinstance(states, Likelihood) or len(states) > 1 or v in dict(evidence):
            message = f"`do` sets `{names.variables[v].name}` to one state, which is then not `given` too"
            raise error("bad-argument", message)
        settings.append((v, states[0]))
    events = tuple((v, tuple(range(names.variables[v].size))) for v in targets)
    return setting_decisions(names.variables, Query("", events, evidence, tuple(settings), targets))


def _several(some: object) -> Iterable[object]:
    is_one = isinstance(some, (str, bytes, Mapping)) or not isinstance(some, Iterable) or getattr(some, "ndim", 1) != 1
    return [some] if is_one else some  # type: ignore[return-value]


def _events(names: Names, argument: str, states: object) -> Findings:
    if states is None:
        return ()
    # A Series is no Mapping, but has its methods.
    if not hasattr(states, "items"):
        raise bad(argument, "a dict of variables and their states", states)
    pairs = list(states.items())
    keys = [name if name in names.index else _reader(names, name) for name, _ in pairs]
    events: list[tuple[int, tuple[int, ...] | Likelihood]] = []
    for v, (_, values) in zip(variables(names, keys), pairs, strict=True):
        if argument == "given" and _is_gap(names, v, values):
            continue
        if isinstance(values, Mapping):
            events.append((v, _likelihood(names, v, values)))
        elif codes := tuple(sorted({state(names, v, value) for value in _several(values)})):
            events.append((v, codes))
        else:
            raise error("bad-argument", f"`{argument}` has no state for `{names.variables[v].name}`")
    return tuple(events)


def _likelihood(names: Names, v: int, weights: Mapping[object, object]) -> Likelihood:
    pairs = []
    for key, weight in weights.items():
        if not isinstance(weight, Real) or not abs(weight) <= sys.float_info.max:  # type: ignore[operator]
            raise bad("given", f"a finite number for each state of `{names.variables[v].name}`", weight)
        pairs.append((state(names, v, key), float(weight)))
    return likelihood(names.variables[v], pairs)


def _reader(names: Names, column: object) -> object:
    """The name of the variable that reads a column, if just one does."""
    readers = [variable.name for variable in names.variables if variable.column and variable.column == column]
    return readers[0] if len(readers) == 1 else column


def _is_gap(names: Names, v: int, value: Any) -> bool:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return False
    return bool(pd.isna(value)) or names.variables[v].code(str(value)) == names.variables[v].size


def _is_row(given: object) -> bool:
    if isinstance(given, pd.Series):
        return not any(isinstance(value, list | tuple | set | Mapping) for value in given)
    return isinstance(given, pd.DataFrame)


def _row(names: Names, row: Any, unread: set[int], unknown: Literal["error", "missing"]) -> Events:
    """The evidence in a row of a table, as `predict` reads it."""
    from bnspec.data.coding.rows import read_rows, unused_columns
    from bnspec.data.files.source import Source
    from bnspec.inference.predictions import absence, absent_variables

    frame = row.to_frame().T if isinstance(row, pd.Series) else row
    if len(frame) != 1:
        raise error("bad-argument", f"`given` must be one row, not {len(frame):,}", hint="`predict` takes many")
    wanted = [v for v, variable in enumerate(names.variables) if v not in unread and not variable.hidden]
    sought = [names.variables[v] for v in wanted]
    (rows,) = read_rows(Source(frame=frame, unknown=unknown, keep_empty=True), sought)
    for v in rows.far:
        raise far_number(f"`{rows.batch.columns[rows.columns[v]].text(0)}`", sought[v])
    warn(rows.unknowns.warnings())
    if (absent := absent_variables(rows, sought, names.variables)) and unused_columns(rows.file, names.variables):
        if not rows.present:
            raise error("missing-column", "`given` names no variable that could be evidence")
        warn([absence(absent)])
    codes = zip(wanted, rows.codes[:, 0].tolist(), strict=True)
    return tuple((v, (code,)) for v, code in codes if code < names.variables[v].size)


def state(names: Names, v: int, value: object) -> int:
    """A value names a state as a cell would. It is never a position."""
    if isinstance(value, str):
        return names.state(v, value)
    own = names.variables[v]
    if isinstance(value, bool | np.bool_) and own.size == 2 and (yes := affirmative(own.states)) is not None:
        return yes if value else 1 - yes
    if value is None or (isinstance(value, float | np.floating) and np.isnan(value)):
        raise error("unknown-state", f"`{own.name}` has no state {value}", hint="leave out what is not known")
    return names.state(v, str(value))
