"""Where neither the cases nor the spec stand behind a model's numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bnspec.core.arrays import Bools
from bnspec.core.diagnostics import Diagnostic, Span, listing, warning
from bnspec.core.quoting import quote, scalar
from bnspec.core.variable import Variable


@dataclass(frozen=True)
class Unidentified:
    """Hidden variables whose tables could be otherwise, and give the cases just the same distribution."""

    hidden: tuple[int, ...]
    tables: tuple[int, ...]
    """Those that could be otherwise."""
    lacking: int
    """How many more numbers would settle them."""

    def described(self, variables: Sequence[Variable]) -> tuple[str, str]:
        """What is wrong, and the line that mends it."""
        hidden, sign = variables[self.hidden[0]], variables[self.tables[-1]]
        bar = "" if sign is hidden else f"{quote(hidden.name)}={quote(hidden.states[-1])}, "
        line = scalar(f"80% <= P({quote(sign.name)}={quote(sign.states[-1])} | {bar}...) <= 95%", flow=False)
        numbers = f"{self.lacking} more number{'s' * (self.lacking > 1)}"
        return (
            f"no number of cases can settle {listing(variables[v].name for v in self.hidden)}",
            f"give it more children or fewer states, or state {numbers} under `constraints`, in the form `- {line}`",
        )


@dataclass(frozen=True, eq=False)
class Support:
    """A network from another program has nothing here."""

    empty_rows: Mapping[int, Bools] = field(default_factory=dict)
    """For each table that has any, the rows with no case and no stated number."""
    unseen_states: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    """The same of a variable's own states."""
    unidentified: tuple[Unidentified, ...] = ()

    @property
    def unsettled(self) -> set[int]:
        """The hidden variables that are `unidentified`."""
        return {v for own in self.unidentified for v in own.hidden}


def rejection(what: str, span: Span) -> Diagnostic:
    hint = "the model uses it all the same, so answers that rest on it are in doubt: loosen or remove the line"
    return warning("rejected", f"the data reject {what}", span, hint=hint)


def unidentified_warnings(support: Support, variables: Sequence[Variable], span: Span) -> list[Diagnostic]:
    return [
        warning(
            "unidentified", f"{what}, so its tables show only the prior, and answers on it are refused", span, hint=hint
        )
        for what, hint in (own.described(variables) for own in support.unidentified)
    ]
