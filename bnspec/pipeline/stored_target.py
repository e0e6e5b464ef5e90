"""The errors of a target's regression, for a stored model. The tables that it wrote err together, not one by one.

The file has no cases, so the regression's covariance is that of a parametric bootstrap: a fit to cases drawn from the
model, as many as it had, with as many gaps.
"""

from dataclasses import replace

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.knowledge import TableKnowledge
from bnspec.core.model import Model
from bnspec.core.seeds import derive, generator
from bnspec.data.coded import Data
from bnspec.formats.spread import StoredRegression
from bnspec.inference.exact import posterior
from bnspec.inference.sample import batches
from bnspec.parameters.problem import FitProblem
from bnspec.parameters.target import additive
from bnspec.parameters.target.tuning import DRAW_SWEEPS, Tuning

_SAMPLES, _MOST_CASES = 3, 5_000


class TargetErrors:
    def __init__(self, model: Model, stored: StoredRegression, problem: FitProblem, knowledge: TableKnowledge) -> None:
        self._target, self._layout = model.names.index[stored.target], problem.layout
        held = {v: own for v, own in knowledge.tables.items() if model.variables[v].name in stored.held}
        knowledge = replace(knowledge, tables=held)
        self._tunings = [Tuning(problem, knowledge, _cases(model, stored, k), self._target) for k in range(_SAMPLES)]
        self._tree, parents = self._tunings[0].tree, model.graph[self._target]
        self._rows = posterior(model, parents) if parents else np.ones(1)
        self._effects: dict[additive.Term, Floats] = {}
        for v, family in self._tree.families.items():
            cube = np.log(model.tables[v].clip(1e-100)).reshape([model.variables[u].size for u in family])
            logits = np.moveaxis(cube, family.index(self._target), -1)[None]
            self._effects[tuple(u for u in family if u != self._target)] = logits - logits.mean(-1, keepdims=True)

    def write(self, cells: Floats, seed: int) -> None:
        """Makes the target's posterior in each draw the model's own, with a draw of the regression's errors."""
        if len(self._tree.families) == 1:  # As in `Tuning`.
            return
        first, rng = self._layout.first_cell, generator(seed, "target")
        for tuning, share in zip(self._tunings, np.array_split(cells, _SAMPLES), strict=True):
            regression = tuning.regression
            errors = regression.draws(len(share), rng) - regression.mean
            for part in additive.batches(len(share), 4 * cells.shape[1]):
                effects = regression.effects(errors[part])
                effects |= {term: own + effects.get(term, 0) for term, own in self._effects.items()}
                tables = {v: share[part, first[v] : first[v + 1]] for v in self._tree.families}
                for v, table in self._tree.tables(tables, effects, self._rows, DRAW_SWEEPS).items():
                    tables[v][:] = table


def _cases(model: Model, stored: StoredRegression, number: int) -> Data:
    rows, seed = int(np.clip(stored.cases, 1, _MOST_CASES)), derive(0, "stored cases", number)
    codes, rng = np.hstack(list(batches(model, rows, seed))), generator(seed, "gaps")
    for own, variable in zip(codes, model.variables, strict=True):
        # One case stays, since a variable with none would leave the regression.
        own[1:][rng.random(rows - 1) < stored.gaps.get(variable.name, 0)] = variable.size
    return Data.of(model.variables, codes, scale=stored.cases / rows)
