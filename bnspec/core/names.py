"""Looks up variables and states by the names that a user typed."""

from __future__ import annotations

from collections.abc import Sequence

from bnspec.core.diagnostics import BnspecError, Span, did_you_mean, error, listing
from bnspec.core.variable import Variable


class Names:
    def __init__(self, variables: Sequence[Variable]) -> None:
        self.variables = variables
        self.index = {variable.name: v for v, variable in enumerate(variables)}

    def variable(self, name: str, span: Span | None = None) -> int:
        if name not in self.index:
            raise _unknown("unknown-variable", f"there is no variable `{name}`", name, list(self.index), span)
        return self.index[name]

    def state(self, v: int, text: str, span: Span | None = None) -> int:
        """A state by its name, by a spelling, or by a number that falls between its cuts."""
        variable = self.variables[v]
        code = variable.states.index(text) if text in variable.states else variable.code(text)
        if code == variable.size:
            message, spans = f"`{text}` marks a missing value of `{variable.name}`", [span] if span else []
            raise error("unknown-state", message, *spans, hint="leave out what is not known")
        if code is None:
            raise _unknown("unknown-state", f"`{variable.name}` has no state `{text}`", text, variable.states, span)
        return code


def _unknown(code: str, message: str, word: str, choices: Sequence[str], span: Span | None) -> BnspecError:
    near = did_you_mean(word, choices)
    hint = f"choose from {listing(choices)}"
    return error(code, message, span.saying(near), hint=hint) if span else error(code, message, hint=near or hint)
