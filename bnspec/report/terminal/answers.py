"""The answers to queries as terminal text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from bnspec.core.names import Names
from bnspec.core.quoting import quote
from bnspec.report.terminal.columns import columns

if TYPE_CHECKING:
    from bnspec.inference.answers import AnswerRow, Mpe
    from bnspec.inference.sensitivity import Sensitivity

_HEADINGS = {"error": "standard error", "lower": "90% from", "upper": "to"}
_MOST_VARIABLES = 20


def chance(value: float) -> str:
    """Four decimals, and more where those would show 0 or 1 for what is neither."""
    if 0 < value < 0.001:
        return f"{value:.3g}"
    return f"{value:.12g}" if 0.9999 < value < 1 - 1e-12 else f"{value:.4f}"


def _cell(names: Names, variable: str, state: str, given: Mapping[str, str]) -> str:
    conditions = ", ".join(_event(names, name, value) for name, value in given.items())
    return f"P({_event(names, variable, state)}{conditions and ' | '}{conditions})"


def _event(names: Names, variable: str, state: str) -> str:
    bounds = names.caption(variable, state).removeprefix(state)
    return f"{quote(variable)}={quote(state)}{bounds}"


def answer_text(names: Names, outcomes: Sequence[AnswerRow]) -> str:
    listed, figures = outcomes[0]
    if not listed and len(figures) == 1:
        return chance(figures["probability"])
    rows = (
        [*map(names.caption, states, states.values()), *map(chance, figures.values())] for states, figures in outcomes
    )
    return columns([*listed, *(_HEADINGS.get(name, name) for name in figures)], rows)


def all_text(names: Names, outcomes: Sequence[AnswerRow]) -> str:
    """The distributions of many variables, each named once."""
    rows, last = [], None
    for states, figures in outcomes:
        ((name, state),) = states.items()
        rows.append([name if name != last else "", names.caption(name, state), *map(chance, figures.values())])
        last = name
    return columns(["variable", "state", *(_HEADINGS.get(name, name) for name in outcomes[0][1])], rows)


def value_text(figures: Mapping[str, float]) -> str:
    shown = [_figure(value) for value in figures.values()]
    return columns([_HEADINGS.get(name, name) for name in figures], [shown]) if len(shown) > 1 else shown[0]


def _figure(value: float) -> str:
    return "-" * (value < 0) + (chance(abs(value)) if abs(value) < 1e9 else f"{abs(value):.5g}")


def explanation_text(names: Names, explanation: Mpe) -> str:
    table = columns(["variable", "likeliest state"], names.captioned(explanation.states.items()))
    return f"{table}\n\nprobability of all these together: {chance(explanation.probability)}"


def sensitivity_text(names: Names, record: Sensitivity) -> str:
    parts = [f"{_event(names, record.variable, record.state)} has probability {chance(record.probability)}"]
    if record.variables:
        observations = [
            [
                e.variable,
                _figure(e.information),
                chance(e.low),
                names.caption(e.variable, e.low_state),
                chance(e.high),
                names.caption(e.variable, e.high_state),
            ]
            for e in record.variables[:_MOST_VARIABLES]
        ]
        parts.append(columns(["observing", "bits", "lowest", "at", "highest", "at"], observations))
        if len(record.variables) > _MOST_VARIABLES:
            parts[-1] += f"\nand {len(record.variables) - _MOST_VARIABLES} more, which `--json` lists"
    if record.cells:
        cells = [
            [
                _cell(names, e.variable, e.state, e.given),
                chance(e.value),
                "+" * (e.slope > 0) + _figure(e.slope),
                chance(e.lowered),
                chance(e.raised),
            ]
            for e in record.cells
        ]
        parts.append(columns(["table cell", "value", "slope", "odds halved", "odds doubled"], cells))
    return "\n\n".join(parts)
