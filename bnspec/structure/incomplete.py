"""Fills the gaps in data, so that every structure step can use every case.

This is structural EM with drawn cells. Cells drawn from a model repeat whatever it believes, as if they had been seen,
so the model keeps an edge only if the cases that show both of its ends bear it out.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bnspec.core import seeds
from bnspec.core.arrays import Bools, Floats
from bnspec.core.counts import family_counts
from bnspec.core.data import Data
from bnspec.core.graph import Graph, from_edges, topological_order
from bnspec.core.knowledge import Belief, Rules, TableKnowledge
from bnspec.core.model import Model
from bnspec.core.workers import SERIAL, Workers, checkpoint
from bnspec.inference.predict import predict
from bnspec.parameters.em import estimate
from bnspec.parameters.fit import Fitter
from bnspec.structure.equivalence import shd
from bnspec.structure.learn import learn
from bnspec.structure.priors import log_odds
from bnspec.structure.scorer import Scorer

ROUNDS = 4
PRUNE = True
CHAIN = 1
TAU = 0
COST = 1
METHOD = "map"
EFFORT = "quick"
_MOST_PREDICTORS = 4


def completed(
    data: Data, rules: Rules, beliefs: Sequence[Belief] = (), seed: int = 0, workers: Workers = SERIAL
) -> Data:
    """The same cases, with each gap drawn from its posterior under a network that the known cells support."""
    if data.complete:
        return data
    graph = from_edges(len(data.variables), rules.required)
    filled = _Filled(data, seeds.generator(seed, "gaps"))
    filled.draw(_fitted(data, graph, seed, workers))
    for _ in range(CHAIN):
        for v in np.flatnonzero(~filled.known.all(axis=1) & filled.known.any(axis=1) & (data.sizes > 1)).tolist():
            filled.regress(v)
    with workers.progress("Filling gaps", ROUNDS) as advance:
        for turn in range(ROUNDS):
            whole, before = filled.data(), graph
            graph, _ = learn(whole, rules, beliefs, effort=EFFORT, start=graph, seed=seeds.derive(seed, "gaps", turn))
            if PRUNE:
                graph = _borne_out(filled, graph, rules, beliefs, Scorer(whole).edge_cost * COST)
            filled = _Filled(data, filled.rng)
            filled.draw(_fitted(data, graph, seed, workers))
            advance(1)
            if not shd(graph, before):
                break
    return filled.data()


def _fitted(data: Data, graph: Graph, seed: int, workers: Workers) -> Model:
    fitter = Fitter(data.variables, graph, TableKnowledge(), method=METHOD)
    return Model("", data.variables, graph, estimate(data, fitter, seed, workers, intervals=False)[0].tables)


def _borne_out(filled: _Filled, graph: Graph, rules: Rules, beliefs: Sequence[Belief], edge_cost: float) -> Graph:
    """Drops, weakest first, each edge that does not earn its place on the cases that show both of its ends."""
    odds, kept = log_odds(beliefs, edge_cost), []
    for child, family in enumerate(graph):
        parents = list(family)
        while doubted := [
            p for p in parents if (p, child) not in rules.required and not filled.known[[*parents, child]].all()
        ]:
            support, weakest = min(
                (filled.gain(p, child, parents) + odds.get((p, child), -edge_cost), p) for p in doubted
            )
            if support > 0:
                break
            parents.remove(weakest)
        kept.append(tuple(parents))
    return tuple(kept)


class _Filled:
    """Cases whose gaps are being drawn, and which of their cells were known."""

    def __init__(self, data: Data, rng: np.random.Generator) -> None:
        self.variables, self.rng = data.variables, rng
        self.codes, self.weights = data.codes.copy(), data.weights.copy()
        self.known: Bools = data.codes < data.sizes[:, None]

    def data(self) -> Data:
        return Data.of(self.variables, self.codes, self.weights)

    def draw(self, model: Model) -> None:
        """Draws each case's gaps from their joint posterior, one variable after another."""
        for v in topological_order(model.graph):
            if not self.known[v].all():
                self._redraw(v, predict(model, v, self.codes[:, ~self.known[v]], possible=True))

    def regress(self, v: int) -> None:
        """Redraws a variable from those that best predict its known cells.

        Without this, the cells drawn at first would hide the edges of a variable that is mostly missing.
        """
        seen = self._part(range(len(self.variables)), self.known[v])
        scorer, chosen = Scorer(seen), list[int]()
        while len(chosen) < _MOST_PREDICTORS:
            options = [chosen, *([*chosen, u] for u in range(len(self.variables)) if u != v and u not in chosen)]
            best = options[int(np.argmax(scorer.families([(v, option) for option in options])))]
            if best is chosen:
                break
            chosen = best
        counts = family_counts(seen, v, chosen) + 1 / self.variables[v].size
        gaps = self.codes[chosen][:, ~self.known[v]]
        rows = np.ravel_multi_index(tuple(gaps), seen.sizes[chosen]) if chosen else np.zeros(gaps.shape[1], int)
        self._redraw(v, (counts / counts.sum(axis=1, keepdims=True))[rows])

    def gain(self, parent: int, child: int, parents: Sequence[int]) -> float:
        """What the child's score gains from one of its parents, on the cases that show both."""
        shown = self.known[[parent, child, *(p for p in parents if self.known[p].mean() < TAU)]].all(axis=0)
        if not shown.any():
            return 0.0
        columns = [child, parent, *(p for p in parents if p != parent)]
        scorer = Scorer(self._part(columns, shown))
        both, without = scorer.families([(0, range(1, len(columns))), (0, range(2, len(columns)))])
        return both - without + scorer.edge_cost

    def _part(self, columns: Sequence[int], rows: Bools) -> Data:
        codes = np.compress(rows, self.codes[list(columns)], axis=1)
        return Data(tuple(self.variables[v] for v in columns), codes, self.weights[rows])

    def _redraw(self, v: int, chances: Floats) -> None:
        """The cases of one row draw apart, so a row splits into one for each state that was drawn."""
        checkpoint()
        gaps = np.flatnonzero(~self.known[v])
        drawn = self.rng.multinomial(self.weights[gaps], chances)
        rows, states = np.nonzero(drawn)
        first = np.diff(rows, prepend=-1) > 0
        places = gaps[rows]
        if not first.all():
            copies = places[~first]
            places[~first] = len(self.weights) + np.arange(len(copies))
            self.codes, self.known = (np.hstack([each, each[:, copies]]) for each in (self.codes, self.known))
            self.weights = np.concatenate([self.weights, self.weights[copies]])
        self.codes[v, places], self.weights[places] = states, drawn[rows, states]
