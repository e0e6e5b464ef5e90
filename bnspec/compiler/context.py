"""What every part of the compiler shares: the spec, its names, and the mistakes found so far."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from bnspec.core.diagnostics import BnspecError, Diagnostic, Span, error
from bnspec.core.names import Names
from bnspec.core.variable import Variable
from bnspec.spec.document import MAX_ERRORS, Document
from bnspec.spec.items import Item
from bnspec.spec.text import Text

if TYPE_CHECKING:
    from bnspec.spec.grammar import Start

Listed = TypeVar("Listed", bound=Item)


class Scope(Names):
    """Names in a spec that may be faulty. Whatever mentions a faulty variable is passed over without a second error."""

    def __init__(self, variables: Sequence[Variable], doubtful: Callable[[str], bool] = lambda _: False) -> None:
        super().__init__(variables)
        self.doubtful = doubtful

    def variable(self, name: str, span: Span | None = None) -> int:
        if name not in self.index and self.doubtful(name):
            raise BnspecError
        return super().variable(name, span)


class TooManyErrors(Exception):
    """Ends the compilation, as more errors would help nobody."""


class Context:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.spec = document.spec
        self.problems = dict.fromkeys(document.problems)
        self.errors = len(self.problems)
        self.names = Scope(())
        self.inputs: list[Path] = []
        self.whole = not document.damaged
        """Whether every statement so far was understood. Only then does the absence of one mean anything."""

    @property
    def variables(self) -> Sequence[Variable]:
        return self.names.variables

    def name(self, v: int) -> str:
        return self.variables[v].name

    def report(self, *diagnostics: Diagnostic) -> None:
        for diagnostic in diagnostics:
            self.errors += diagnostic.severity == "error" and diagnostic not in self.problems
            self.problems[diagnostic] = None
        if self.errors >= MAX_ERRORS:
            raise TooManyErrors

    def refuse(self, failure: BnspecError) -> None:
        self.report(*failure.diagnostics)

    @contextmanager
    def trying(self) -> Iterator[None]:
        """Notes a mistake in the block, and goes on after it."""
        try:
            yield
        except BnspecError as failure:
            self.whole = False
            self.refuse(failure)

    def parsed(self, items: Sequence[Listed], start: Start) -> list[tuple[Listed, Any]]:
        """The items that parse, each with its syntax."""
        if not items:
            return []
        from bnspec.spec.grammar import parse, split_at_commas

        texts = [item.statement for item in items]
        found: dict[int, Any] = {}
        explained: set[int] = set()
        for place, text in enumerate(texts):
            with self.trying():
                try:
                    found[place] = parse(text, start)
                except BnspecError:
                    if place in explained:
                        continue
                    if split := split_at_commas(texts, place, start):
                        explained.update(split[0])
                        raise split[1] from None
                    raise
        return [(items[place], syntax) for place, syntax in found.items() if place not in explained]

    def path(self, text: Text) -> Path:
        if "\0" in text or not text.strip():
            raise error(
                "wrong-value", "this is not a file's name", text.span(), hint="give a path, relative to the spec"
            )
        return self.document.folder / text.replace("\\", "/")
