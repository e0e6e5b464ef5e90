"""Looks up variables and states by the names that a user typed."""

import re
from collections.abc import Iterable, Sequence

from bnspec.core.diagnostics import BnspecError, Span, did_you_mean, error, listing, nearest
from bnspec.core.quoting import quote
from bnspec.core.variable import Variable, number

FAR_HINT = "correct it, or if it is right, give the variable a `range: [LEAST, GREATEST]` that holds it"


class Names:
    def __init__(self, variables: Sequence[Variable]) -> None:
        self.variables = variables
        self.index = {variable.name: v for v, variable in enumerate(variables)}

    def variable(self, name: str, span: Span | None = None) -> int:
        if name not in self.index:
            raise unknown_name("unknown-variable", f"there is no variable `{name}`", name, list(self.index), span)
        return self.index[name]

    def state(self, v: int, text: str, span: Span | None = None) -> int:
        """A state by its name, by a spelling, or by a number that falls between its cuts."""
        variable = self.variables[v]
        code = variable.states.index(text) if text in variable.states else variable.code(text)
        spans = [span] if span else []
        if code == variable.size:
            message = f"`{text}` marks a missing value of `{variable.name}`"
            raise error("unknown-state", message, *spans, hint="leave out what is not known")
        if code is None and variable.cuts and number(text) is not None:
            low, high = variable.limits
            message = f"`{text}` is outside the range of `{variable.name}`, {low:.12g} to {high:.12g}"
            raise error("out-of-range", message, *spans, hint="correct it, or widen `range`")
        value = number(text) if variable.plausible and text not in variable.states else None
        if value is not None and variable.is_far(float(value)):
            raise far_number(f"`{text}`", variable, *spans)
        if code is None and variable.states[:1] == ("bin1",) and number(text) is not None:
            message = f"`{variable.name}` has no fixed cuts, so a number names none of its bins"
            raise error("unknown-state", message, *spans, hint=f"give it `cuts`, with {text} among them, and no `bins`")
        if code is None:
            raise unknown_name("unknown-state", f"`{variable.name}` has no state `{text}`", text, variable.states, span)
        return code

    def caption(self, variable: str, state: str) -> str:
        """A state as people are shown it."""
        return self.variables[self.index[variable]].caption(state)

    def captioned(self, states: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        return [(variable, self.caption(variable, state)) for variable, state in states]


def far_number(what: str, variable: Variable, *spans: Span) -> BnspecError:
    limits = " to ".join(f"{limit:.12g}" for limit in variable.plausible or ())
    message = f"{what} is far outside the cases that `{variable.name}` was built on, which allow {limits}"
    return error("out-of-range", message, *spans, hint=FAR_HINT)


def name_words(name: str) -> str:
    """`follow up days` for `followUp_days`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())) or name


def unknown_name(code: str, message: str, word: str, choices: Sequence[str], span: Span | None) -> BnspecError:
    """The error for a word that is none of the choices, with the nearest of them."""
    near, hint = nearest(word, choices), f"choose from {listing(choices)}"
    question = did_you_mean(word, [near]) if near else ""
    if span is None:
        return error(code, message, hint=question or hint)
    # Statements and YAML quote differently, so only a name that neither has to quote is safe to put in.
    fix = span.replacing(word, near) if near and quote(near) == near else None
    return error(code, message, span.saying(question), hint=hint, fix=fix)
