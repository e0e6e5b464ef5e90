"""Incomplete cases under one graph and the expert's tables: the E-step of EM."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bnspec.core import seeds
from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import BnspecError, Diagnostic, listing
from bnspec.core.executor import Executor
from bnspec.core.model import Model
from bnspec.core.tables import Assignment
from bnspec.data.coded import Data
from bnspec.data.counts import graph_counts, row_scales
from bnspec.inference.rows import Expectation, log_likelihood
from bnspec.parameters.fit import Fitter, impossible_cells
from bnspec.parameters.layout import TableLayout

_THINNED_ROWS = 4000
# A case that a constraint or a frequency of zero rules out still counts, in the cells where it is least impossible.
_FLOOR = 1e-100
_SHOWN_LINES = 6


class ImpossibleCase(BnspecError):
    """However its gaps are filled, the case with the cells `known` meets one of the expert's zeros."""

    def __init__(self, diagnostic: Diagnostic, known: Assignment = ()) -> None:
        super().__init__(diagnostic)
        self.known = known


class EStep:
    """Each row of `data` stands for `scale` times its weight."""

    def __init__(self, data: Data, fitter: Fitter, executor: Executor, scale: float = 1.0) -> None:
        self.data, self.fitter, self._executor, self._scale = data, fitter, executor, scale
        self.layout = layout = TableLayout(fitter.variables, fitter.graph)
        self._pseudo_counts, allowed = np.zeros(len(layout.row_of)), np.ones(len(layout.row_of))
        pseudo_counts, alloweds = layout.tables(self._pseudo_counts), layout.tables(allowed)
        for v in fitter.knowledge.tables:
            rows = fitter.knowledge.expert_rows(fitter.variables, fitter.graph, v)
            alloweds[v][rows == 0] = 0
            strengths = fitter.knowledge.expert_strengths(fitter.variables, fitter.graph, v)
            pseudo_counts[v][:] = np.nan_to_num(rows) * np.nan_to_num(strengths, posinf=0)[:, None]
        for v, pool in fitter.pools.items():
            pseudo_counts[v][pool.rows] = pool.mean * pool.strength[:, None]
        self._allowed = allowed
        self.seen = scale * layout.totals(layout.join(graph_counts(data, fitter.graph))) if fitter.facts else np.inf
        """Each row's cases without a gap, which only facts need."""
        self._loosest = Model("", fitter.variables, fitter.graph, layout.tables(layout.normalised(allowed)))
        self._expectation = Expectation(
            self._loosest, data.codes, np.float64(scale * data.scale) * data.weights, executor
        )
        self._discounts = np.ones(len(layout.row_of))
        for v, discounts in enumerate(layout.tables(self._discounts)):
            discounts[:] = row_scales(data, v, fitter.graph[v]) / data.scale

    def expect(self, table: Floats) -> tuple[Floats, float]:
        """The expected counts and the log-likelihood. Cells run as in `layout`."""
        counts, total = self._expectation(self.layout.tables(np.maximum(table, _FLOOR * self._allowed)))
        counts[counts < _FLOOR**0.5] = 0
        return counts * self._discounts, total

    def log_prior(self, tables: Sequence[Floats]) -> float:
        return float((self._pseudo_counts * np.log(np.maximum(self.layout.join(tables), _FLOOR))).sum())

    def under(self, fitter: Fitter) -> EStep:
        return EStep(self.data, fitter, self._executor, self._scale)

    def thinned(self, seed: int) -> EStep:
        """A few thousand of the cases, weighted to stand for all."""
        data = self.data
        if len(data.weights) <= _THINNED_ROWS:
            return self
        drawn = seeds.generator(seed, "thinning").multinomial(_THINNED_ROWS, data.weights / data.total)
        return EStep(data.reweighted(drawn), self.fitter, self._executor, data.total / _THINNED_ROWS)

    def check(self) -> None:
        """Refuses the first case that the expert's zeros rule out."""
        if self._allowed.all():
            return
        impossible = np.flatnonzero(np.isinf(log_likelihood(self._loosest, self.data.codes)))
        if not len(impossible):
            return
        variables, row = self.data.variables, self.data.codes[:, impossible[:1]]
        known = {v: state for v, state in enumerate(row[:, 0].tolist()) if state < variables[v].size}
        counts, _ = Expectation(self._loosest, row, np.ones(1))(self.layout.tables(self._allowed + _FLOOR))
        zeros = impossible_cells(variables, self.layout.tables(counts * (counts > _FLOOR**0.5)), self.fitter.knowledge)
        involved = sorted({v for states, _ in zeros for v, _ in states if v in known})
        spans = dict.fromkeys(origin.span.saying("a zero here") for _, origin in zeros)
        cells = listing(f"{variables[v].name}={variables[v].states[known[v]]}" for v in involved)
        message = f"the data have a case with {cells}, which the tables rule out whatever its missing cells are"
        hint = "correct the case, or replace a zero with a small probability"
        raise ImpossibleCase(
            Diagnostic("impossible-case", "error", message, tuple(spans)[:_SHOWN_LINES], hint), tuple(known.items())
        )
