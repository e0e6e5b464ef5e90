"""Cases whose gaps are drawn many times over, with a memory of which cells were known."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from bnspec.core.arrays import Bools, Codes, Floats, Ints
from bnspec.core.diagnostics import error
from bnspec.core.executor import checkpoint
from bnspec.core.graph import Graph, markov_blankets, topological_order
from bnspec.core.model import Model
from bnspec.core.seeds import derive
from bnspec.core.tables import case_rows
from bnspec.data.coded import Data, Sample
from bnspec.data.counts import family_counts
from bnspec.data.design import Design
from bnspec.inference.bearing import bearing_cells
from bnspec.inference.rows import predict
from bnspec.structure.scores.scorer import Scorer, family_rows

MAX_ADDED_CELLS = 500_000_000
_SELDOM = 0.4
_MOST_PREDICTORS, _PREDICTOR_ROWS = 4, 5000


class Imputation:
    """Each case stands as `draws` copies that share its worth, so any table's counts are near its expected counts.

    Copies stay in one row until they draw different states.
    """

    def __init__(self, data: Data, rng: np.random.Generator, draws: int = 1) -> None:
        self.variables, self.rng = data.variables, rng
        self.worth, self._scale, self._sizes = data.worth, data.scale / draws, data.sizes
        # A case has the same number of copies, however much it weighs.
        sample = data.sample or Sample(data.codes, Design(data.weights, np.ones_like(data.weights), None))
        self._known: Bools = sample.codes < data.sizes[:, None]
        self._weights, totals = sample.design.weights, sample.design.totals
        self.missing: Floats = np.array([totals[~known].sum() for known in self._known]) / data.total
        """The share of each variable's cells."""
        self._room, self._copies = sample.codes.copy(), sample.design.cases * draws
        self._origins = np.arange(len(totals))
        """Each row's place in `_known` and `_weights`."""

    @property
    def _codes(self) -> Codes:
        return self._room[:, : len(self._copies)]

    def data(self) -> Data:
        return Data.of(self.variables, self._codes, self._copies * self._weights[self._origins], self._scale)

    def draw(self, model: Model) -> None:
        """Draws each copy's gaps from their joint posterior, one variable after another."""
        blankets = markov_blankets(model.graph)
        for v in topological_order(model.graph):
            if len(gaps := self._gaps(v)):
                keys = self._evidence_keys(v, gaps, blankets)
                _, firsts, contexts = np.unique(keys, return_index=True, return_inverse=True)
                self._redraw(v, gaps, contexts, predict(model, v, self._codes[:, gaps[firsts]], possible=True))

    def regress(self, v: int) -> None:
        """Redraws a variable from those that best predict its known cells.

        Without this, the cells drawn at first would hide the edges of a variable that is often missing.
        """
        used = self._known[v] & (self._known[v].cumsum() % (1 + self._known[v].sum() // _PREDICTOR_ROWS) == 0)
        seen = self._part(range(len(self.variables)), used)
        scorer, chosen = Scorer(seen), list[int]()
        while len(chosen) < _MOST_PREDICTORS:
            others = np.isin(np.arange(len(self.variables)), [v, *chosen], invert=True)
            gains = scorer.gains(family_rows([(v, chosen)]), others[None])[0] / scorer.unit
            if gains.max() <= scorer.edge_cost:
                break
            chosen.append(int(gains.argmax()))
        counts, gaps = family_counts(seen, v, chosen) + 1 / self.variables[v].size, self._gaps(v)
        contexts = case_rows(self.variables, chosen, self._codes)[gaps]
        self._redraw(v, gaps, contexts, counts / counts.sum(axis=1, keepdims=True))

    def seldom_shown(self, variables: Sequence[int]) -> bool:
        """Whether drawn cells far outweigh the cases that show all the variables, were gaps independent."""
        return bool((1 - self.missing[list(variables)]).prod() < _SELDOM)

    def showing(self, shown: Sequence[int], others: Sequence[int] = ()) -> Data:
        """The cases that show all of `shown`, with those columns and then the `others`."""
        return self._part([*shown, *others], np.logical_and.reduce(self._known[list(shown)]))

    def _part(self, columns: Sequence[int], used: Bools) -> Data:
        rows = np.flatnonzero(used[self._origins])
        codes, weights = self._codes[list(columns)].take(rows, axis=1), self._weights[self._origins[rows]]
        return Data.of([self.variables[v] for v in columns], codes, self._copies[rows] * weights, self._scale)

    def _gaps(self, v: int) -> Ints:
        return np.flatnonzero(~self._known[v][self._origins])

    def _evidence_keys(self, v: int, rows: Ints, blankets: Sequence[set[int]]) -> Ints:
        """A hash of the cells that bear on `v` in each row, so that rows with one posterior are solved once."""
        keys, cells = np.zeros(len(rows), np.int64), cache(lambda u: self._codes[u][rows])
        for u, met in bearing_cells(blankets, v, len(rows), lambda u: cells(u) == self._sizes[u]):
            keys += (cells(u) + np.int64(1)) * met * derive(0, "evidence", u)
        return keys

    def _redraw(self, v: int, gaps: Ints, contexts: Ints, chances: Floats) -> None:
        """Draws from each context's row of `chances`. A row splits into one for each state that its copies drew."""
        checkpoint()
        # Like copies of a case stand together, to share the states out evenly. Any order that two variables had in
        # common would tie their draws together, so the rest is shuffled.
        cases = self.rng.permutation(len(self._weights))[self._origins[gaps]]
        order = np.argsort(cases * len(chances) + contexts + self.rng.random(len(gaps)))
        gaps = gaps[order]
        drawn = systematic(self._copies[gaps], chances[contexts[order]], self.rng)
        rows, states = np.nonzero(drawn)
        places, again = gaps[rows], np.diff(rows, prepend=-1) == 0
        places[again] = self._repeat(places[again])
        self._room[v, places], self._copies[places] = states, drawn[rows, states]

    def _repeat(self, rows: Ints) -> Ints:
        """Adds a row like each of these, and says where."""
        start, end = len(self._copies), len(self._copies) + len(rows)
        if (end - len(self._weights)) * len(self.variables) > MAX_ADDED_CELLS:
            raise error(
                "too-many-gaps",
                f"filling the gaps of the weighted cases would add more than {MAX_ADDED_CELLS:,} cells",
                hint="ignore the columns with the most gaps, or give the graph in `edges` and use `pipeline: fit`",
            )
        if end > self._room.shape[1]:
            self._room = np.pad(self._codes, ((0, 0), (0, max(len(rows), start // 2))))
        self._room[:, start:end] = self._room.take(rows, axis=1)
        self._origins = np.concatenate([self._origins, self._origins[rows]])
        self._copies = np.concatenate([self._copies, self._copies[rows]])
        return np.arange(start, end)


def systematic(trials: Ints, chances: Floats, rng: np.random.Generator) -> Ints:
    """Shares each row's trials out among the states, by systematic sampling.

    The means are a multinomial's, but each row hands its rounding on to the next, so neighbours' errors cancel.
    """
    drawn, tails = np.zeros(chances.shape, np.int64), chances[:, ::-1].cumsum(axis=1)[:, ::-1]
    left = drawn[:, -1]
    left[:] = trials
    for state in range(chances.shape[1] - 1):
        parts, whole = np.modf(left * (chances[:, state] / np.maximum(tails[:, state], np.finfo(float).tiny)))
        extra = np.diff(np.floor(parts.cumsum() + rng.random()), prepend=0)
        drawn[:, state] = np.minimum((whole + extra).astype(np.int64), left)
        left -= drawn[:, state]
    return drawn


@dataclass(frozen=True, eq=False)
class Completed(Data):
    """Data in which some cells were drawn."""

    imputation: Imputation
    agreed: Graph | None
    """The graph that they were drawn from, if many searches agreed on it."""
