"""Resolves the names inside one statement."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bnspec.core.diagnostics import BnspecError, Span, error
from bnspec.core.diagram import Utility
from bnspec.core.knowledge import Influence
from bnspec.core.names import Names
from bnspec.core.quoting import scalar
from bnspec.core.scales import ends_in_normal, runs_downwards
from bnspec.core.tables import Assignment
from bnspec.core.variable import Variable, number
from bnspec.inference.query import Likelihood, likelihood
from bnspec.spec import syntax
from bnspec.spec.syntax import Event, Word
from bnspec.spec.text import Text


def need_order(variable: Variable, span: Span) -> None:
    if not variable.ordered:
        message = f"this relies on the order of the states of `{variable.name}`, which is not known"
        hint = "declare its states lowest first and without `ordered: false`; if they already are, add `ordered: true`"
        if runs_downwards(variable.states) or (variable.states and ends_in_normal(variable.states)):
            line = f"{scalar(variable.name)}: {{states: [{', '.join(map(scalar, variable.states))}], ordered: "
            hint = f"if they run from highest to lowest, declare `{line}descending}}`; if they rise, `ordered: true`"
        raise error("unordered-states", message, span.saying(", ".join(variable.states[:8])), hint=hint)


@dataclass(slots=True)
class Resolver:
    names: Names
    text: Text
    utilities: Sequence[Utility] = ()
    """What `E(...)` may name besides variables."""

    def span(self, word: Word) -> Span:
        return self.text.span(word.start, word.end)

    def variable(self, word: Word) -> int:
        found = self.names.index.get(word.text)
        return self.names.variable(word.text, self.span(word)) if found is None else found

    def distinct(self, words: Iterable[Word]) -> tuple[int, ...]:
        found: dict[int, None] = {}
        for word in words:
            if (v := self.variable(word)) in found:
                raise error("repeated-variable", f"`{word.text}` is named twice", self.span(word), hint="name it once")
            found[v] = None
        return tuple(found)

    def ordered(self, word: Word) -> int:
        v = self.variable(word)
        need_order(self.names.variables[v], self.span(word))
        return v

    def state(self, v: int, word: Word) -> int:
        try:
            return self.names.state(v, word.text)
        except BnspecError:
            # Spans are made only for errors: a large spec has a hundred thousand names.
            return self.names.state(v, word.text, self.span(word))

    def states(self, event: Event) -> tuple[int, ...]:
        """The states in which an event holds."""
        v = self.variable(event.variable)
        variable = self.names.variables[v]
        if not event.operator:
            message, hint = f"`{variable.name}` needs a state here", f"write `{variable.name}={variable.states[-1]}`"
            raise error("missing-state", message, self.span(event.variable), hint=hint)
        if event.likelihoods:
            message, hint = "uncertain evidence has no place here", "it stands after the bar of a query or a check"
            raise error("missing-state", message, self.span(event.variable), hint=hint)
        named = sorted({self.state(v, word) for word in event.states})
        if event.operator in ("=", "in"):
            return tuple(named)
        if event.operator != "!=":
            self.ordered(event.variable)
            self._check_threshold(variable, event)
        k, size = named[0], variable.size
        sides = {">=": range(k, size), ">": range(k + 1, size), "<=": range(k + 1), "<": range(k)}
        return tuple(sides.get(event.operator, [state for state in range(size) if state != k]))

    def finding(self, event: Event) -> tuple[int, ...] | Likelihood:
        """What an event says as evidence."""
        if not event.likelihoods:
            return self.states(event)
        v = self.variable(event.variable)
        pairs = [(self.state(v, word), number) for word, number in zip(event.states, event.likelihoods, strict=True)]
        return likelihood(self.names.variables[v], pairs, self.span(event.variable))

    def _check_threshold(self, variable: Variable, event: Event) -> None:
        """`Age>=52` is no set of states when 52 lies inside a bin."""
        word = event.states[0]
        value = number(word.text) if variable.cuts and word.text not in variable.states else None
        if value is not None and (event.operator not in (">=", "<") or float(value) not in variable.cuts):
            cuts = ", ".join(f"{cut:g}" for cut in variable.cuts)
            message = f"this falls inside a state of `{variable.name}`"
            raise error("unknown-state", message, self.span(word), hint=f"use `>=` or `<` with a cut: {cuts}")

    def assignment(self, events: Sequence[Event]) -> Assignment:
        """Events that each name one state."""
        pairs = []
        for v, event in zip(self.distinct(event.variable for event in events), events, strict=True):
            states = self.states(event)
            if event.operator != "=":
                message = f"`{event.variable.text}` takes one state here"
                raise error("missing-state", message, self.span(event.variable), hint="write a line for each state")
            pairs.append((v, states[0]))
        return tuple(sorted(pairs))

    def influence(self, statement: syntax.Influence) -> Influence:
        cause, rising, effect, when, _ = statement
        self.distinct((cause, effect, *(event.variable for event in when)))
        return Influence(self.ordered(cause), self.ordered(effect), rising, self.assignment(when))
