"""Scores families and graphs on complete data."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from bnspec.core.arrays import Bools, Ints
from bnspec.core.executor import SERIAL, Executor, checkpoint
from bnspec.core.graph import Graph
from bnspec.core.seeds import generator
from bnspec.core.tables import MAX_TABLE_CELLS
from bnspec.data.coded import Data
from bnspec.structure.scores.counting import rows_of, tally_for
from bnspec.structure.scores.local import IMPOSSIBLE, KINDS, Scoring, score_toggled, small_terms

WORK_A_CALL = 300_000_000
"""What a kernel may spend before it returns to Python: about a tenth of a second."""
_THREADED_CELLS = 6_000_000  # families times rows


def family_rows(families: Sequence[tuple[int, Sequence[int]]], room: int = 1) -> Ints:
    """(child, parents) pairs as kernels take them, with room for more parents."""
    blank = [0] * (room + max(len(parents) for _, parents in families))
    return np.array([[len(parents), child, *parents, *blank[len(parents) :]] for child, parents in families], np.int64)


def edge_cost(score: str, variables: int) -> float:
    """What each edge takes off a score: minus its prior log odds."""
    return math.log(variables) if score == "auto" else 0.0


class Scorer:
    """Scores are natural logs, and higher is better. Threads may share a scorer."""

    def __init__(self, data: Data, score: str = "auto") -> None:
        if not data.complete:
            raise ValueError("scores need complete data")
        size, cases = len(data.variables), max(round(data.worth), 1)
        self.data = data
        self.name = score
        largest = (cases * size + MAX_TABLE_CELLS * size) * math.log(cases + MAX_TABLE_CELLS)
        self.unit = 2.0 ** min(20, math.floor(58 - math.log2(largest)))
        """What kernels count as one nat. As a power of two, it keeps ties exact in floats."""
        self.edge_cost = edge_cost(score, size)
        terms = small_terms(score, cases, self.unit)
        keys = generator(0, "sets").integers(2**63, size=size)
        cache = np.zeros(2 ** min(size + 4, 23, (128 * size * size + 8 * len(data.weights)).bit_length()), np.int64)
        rows = rows_of(data)
        self._scoring = Scoring(
            rows,
            tally_for(rows),
            KINDS.index(score),
            cases,
            max(data.total, 1),
            data.scale,
            self.unit,
            terms,
            keys,
            cache,
        )
        self._idle = [self._scoring]
        self._known: dict[tuple[int, frozenset[int]], float] = {}

    def family(self, child: int, parents: Sequence[int]) -> float:
        """Minus infinity if the table would pass the limit."""
        key = (child, frozenset(parents))
        if key not in self._known:
            self._known[key] = self.families([(child, parents)])[0]
        return self._known[key]

    def families(self, families: Sequence[tuple[int, Sequence[int]]]) -> list[float]:
        """`family` for many (child, parents) pairs, at far less cost for each."""
        if not families:
            return []
        scores = self.units(family_rows(families)).tolist()
        cost = round(self.edge_cost * self.unit)
        return [
            -math.inf if score == IMPOSSIBLE else (score - cost * len(parents)) / self.unit
            for score, (_, parents) in zip(scores, families, strict=True)
        ]

    def total(self, graph: Graph) -> float:
        return math.fsum(self.families(list(enumerate(graph))))

    def units(self, families: Ints) -> Ints:
        """The scores of `family_rows`, in units and without the cost of their edges."""
        return self._run(families, np.array([np.arange(len(families)), np.full(len(families), -1)]))

    def gains(self, families: Ints, wanted: Bools, executor: Executor = SERIAL) -> Ints:
        """[f, v]: what family f gains by taking v as a parent, or by dropping it if it is one.

        In units, without the cost of the edge, and IMPOSSIBLE where it is not `wanted`.
        """
        own = self.units(families)
        pairs = np.array(np.nonzero(wanted), np.int64, order="C")
        # Threads cost more than they save on a small job.
        shares = min(4, pairs.shape[1] * len(self.data.weights) // _THREADED_CELLS)
        parts = np.array_split(pairs, shares * executor.jobs, axis=1) if shares and executor.jobs > 1 else [pairs]
        scores = np.concatenate(executor.threads(lambda part: self._run(families.copy(), part.copy()), parts))
        gains = np.full(wanted.shape, IMPOSSIBLE)
        gains[wanted] = np.where(scores == IMPOSSIBLE, IMPOSSIBLE, scores - own[pairs[0]])
        return gains

    @contextmanager
    def scoring(self) -> Iterator[Scoring]:
        """The kernels' argument, with a working space that no other thread has."""
        try:
            scoring = self._idle.pop()
        except IndexError:
            scoring = self._scoring._replace(tally=tally_for(self._scoring.rows))
        yield scoring
        self._idle.append(scoring)

    def _run(self, families: Ints, wanted: Ints) -> Ints:
        scores, done = np.empty(wanted.shape[1], np.int64), 0
        with self.scoring() as scoring:
            while done < len(scores):
                checkpoint()
                done = score_toggled(scoring, families, wanted, scores, done, WORK_A_CALL)
        return scores
