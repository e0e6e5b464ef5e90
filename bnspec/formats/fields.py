"""The `key = value;` fields of Hugin and Netica."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from bnspec.core.diagnostics import error
from bnspec.formats.blocks import STRING, Block, unquoted
from bnspec.formats.numbers import Numbers, point

WORD = r'[^\s=(){};"]++'
_ITEM = re.compile(rf'{STRING}|[^\s(),"]+')
_SLOT = re.compile(rf'[(,]\s*+({STRING}|[^\s(),"]*+)')


class Fields:
    """A block whose statements each have a `key` and a `value`."""

    def __init__(self, block: Block, unquote: Callable[[str], str] = unquoted) -> None:
        self.block, self.span, self.head = block, block.span, block.head.split()
        self._unquote = unquote
        self._found: dict[str, re.Match[str]] = {}
        for match in block.statements:
            if self._found.setdefault(match["key"], match) is not match:
                raise error("bad-network", f"`{match['key']}` is given twice", block.source.span(match.start("key")))

    def __contains__(self, key: str) -> bool:
        return key in self._found

    def inner(self) -> list[Fields]:
        return [Fields(block, self._unquote) for block in self.block.inner]

    def items(self, key: str) -> list[str]:
        return [*map(self._unquote, _ITEM.findall(self._found[key]["value"]))] if key in self._found else []

    def slots(self, key: str) -> list[str]:
        """As `items`, but an entry left empty between commas keeps its place."""
        slots = [*map(self._unquote, _SLOT.findall(self._found[key]["value"]))] if key in self._found else []
        items = self.items(key)
        return slots if any(slots) and list(filter(None, slots)) == list(filter(None, items)) else items

    def inherit(self, bases: Sequence[Fields]) -> None:
        """Takes the fields of `bases` that this block does not set itself."""
        own = set(self._found)
        for base in bases:
            for key in base._found.keys() - own:
                if key in self and self.items(key) != base.items(key):
                    raise error("bad-network", f"this inherits two values of `{key}`", self.span, hint="state it here")
                self._found[key] = base._found[key]

    def text(self, key: str) -> str:
        return "".join(self.items(key))

    def numbers(self, key: str) -> Numbers:
        return Numbers(self.block.source, self._found[key]["value"], self._found[key].start("value"))

    def point(self, key: str) -> tuple[float, float] | None:
        return point(self._found[key]["value"]) if key in self._found else None
