"""The text of a network file, and places in it."""

from __future__ import annotations

import gzip
import zlib
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from bnspec.core.diagnostics import BnspecError, Span, error
from bnspec.core.files import decode, reading

MAX_BYTES = 256 << 20
MAX_DEPTH = 100


def too_deep(span: Span) -> BnspecError:
    return error("too-deep", f"this is nested more than {MAX_DEPTH} levels deep", span)


@dataclass(frozen=True)
class Source:
    path: Path
    text: str

    @staticmethod
    def load(path: Path) -> Source:
        try:
            with reading(path), gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
                raw = file.read(MAX_BYTES + 1)
        except zlib.error as failure:
            raise error("cannot-read", f"cannot read `{path}`: {failure}") from None
        if len(raw) > MAX_BYTES:
            raise error("too-large", f"`{path}` holds more than {MAX_BYTES >> 20} MB, the limit for a network")
        return Source(path, decode(raw, str(path)).replace("\r\n", "\n").replace("\r", "\n"))

    @property
    def stem(self) -> str:
        """The name of a network whose file gives it none."""
        return Path(self.path.name.removesuffix(".gz")).stem

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.lines[:-1]), initial=0))

    def span(self, offset: int, length: int = 0) -> Span:
        line = bisect_right(self._starts, offset)
        return self.line(line, offset - self._starts[line - 1] + 1, length)

    def offset(self, line: int, column: int) -> int:
        return self._starts[line - 1] + column - 1

    def line(self, line: int, column: int = 0, length: int = 0) -> Span:
        return Span(str(self.path), line, column, length, self.lines[min(line, len(self.lines)) - 1])
