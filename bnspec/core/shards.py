"""Cases that stay on a cluster's workers, a file each, until something needs them all in one place."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.cases import Cases
from bnspec.core.diagnostics import Diagnostic
from bnspec.core.graph import Graph
from bnspec.core.variable import Variable


@dataclass(frozen=True, eq=False)
class Shards:
    variables: tuple[Variable, ...]
    count: int
    gaps: tuple[int, ...]
    """How many cases lack each variable."""
    countable: bool
    """Whether a fit needs nothing but counts: no cell is missing, and no variable waits for its bins."""
    digests: Mapping[Path, str]
    each: Callable[[Callable[[Cases], Any]], Iterable[Any]]
    """Applies a function to every shard where it lies."""
    warnings: tuple[Diagnostic, ...] = ()

    def missing(self, v: int) -> int:
        return self.gaps[v]

    def counts(self, graph: Graph) -> list[Floats]:
        """Each family's counts. They are whole numbers, so the order of adding them changes no bit."""
        return [np.sum(parts, axis=0) for parts in zip(*self.each(partial(_counts, graph)), strict=True)]

    @cached_property
    def gathered(self) -> Cases:
        """Every shard's distinct rows, brought together here."""
        parts: list[Cases] = list(self.each(replace))
        columns = (np.concatenate([part.codes[v] for part in parts]) for v in range(len(self.variables)))
        numbers = {v: np.concatenate([part.numbers[v] for part in parts]) for v in parts[0].numbers}
        whole = Cases.of(self.variables, columns, np.concatenate([part.weights for part in parts]), numbers)
        return replace(whole, spans=parts[0].spans)


def at_hand(cases: Cases | Shards) -> Cases:
    return cases.gathered if isinstance(cases, Shards) else cases


def _counts(graph: Graph, cases: Cases) -> list[Floats]:
    from bnspec.core.counts import graph_counts

    return graph_counts(cases.coded(), graph)
