"""The blocks of `key = value;` that Hugin and Netica share, and their ways of naming states by numbers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from lark import Token

from bnspec.core.diagnostics import Span, error
from bnspec.core.variable import Variable, number
from bnspec.formats.networks.grammar import STRING, Node, at, numbers, unquoted
from bnspec.formats.networks.numbers import Numbers
from bnspec.formats.networks.source import Source

_ITEM = re.compile(rf'{STRING}|[^\s(),"]+')


@dataclass(frozen=True)
class Block:
    source: Source
    head: tuple[Token, ...]
    """The words before the brace."""
    fields: dict[str, Token]
    inner: tuple[Node, ...]

    @staticmethod
    def of(source: Source, node: Node) -> Block:
        """From a `block` of head tokens, `field`s and further blocks. A field is its key and then its value."""
        head = tuple(child for child in node.children if isinstance(child, Token))
        fields: dict[str, Token] = {}
        for key, *value in (child.children for child in node.children[len(head) :] if child.data == "field"):
            if key in fields:
                raise error("bad-network", f"`{key}` is given twice", at(source, key))
            if value and isinstance(value[0], Token):
                fields[str(key)] = value[0]
        inner = tuple(child for child in node.children[len(head) :] if child.data == "block")
        return Block(source, head, fields, inner)

    @property
    def span(self) -> Span:
        return at(self.source, self.head[-1])

    def blocks(self) -> list[Block]:
        return [Block.of(self.source, node) for node in self.inner]

    def items(self, key: str) -> list[str]:
        return [unquoted(item) for item in _ITEM.findall(self.fields.get(key, ""))]

    def text(self, key: str) -> str:
        return "".join(self.items(key))

    def numbers(self, key: str) -> Numbers:
        return numbers(self.source, self.fields[key])


def with_intervals(variable: Variable, bounds: Sequence[str], span: Span) -> Variable:
    """The variable as a discretised number. `bounds` has both ends, and names the states that have no name."""
    if variable.states and len(bounds) != variable.size + 1:
        raise error("bad-network", f"`{variable.name}` has {variable.size} states and {len(bounds)} bounds", span)
    spans = [low if low == high else f"{low} to {high}" for low, high in pairwise(bounds)]
    states = tuple(state or span for state, span in zip(variable.states or spans, spans, strict=True))
    values = [float(bound) if number(bound) is not None else float("nan") for bound in bounds]
    cuts = tuple(values[1:-1])
    # Cuts rise, and leave no state as a single point. The ends may be infinite.
    if all(abs(cut) < float("inf") for cut in cuts) and not any(low >= high for low, high in pairwise(values)):
        return replace(variable, states=states, cuts=cuts, ordered=True)
    return replace(variable, states=states)
