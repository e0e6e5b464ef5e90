"""Some bounds as functions of the cells of the tables that they depend on."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from bnspec.core.arrays import Bools, Floats, Ints
from bnspec.inference.gradients import QueryFunction, QueryFunctions
from bnspec.inference.query import Query
from bnspec.parameters.facts.bounds import Bound
from bnspec.parameters.facts.flat import FlatSide, log_density_of_average
from bnspec.parameters.layout import TableLayout, owners_of, starts_of

_MANY_POINTS = 16
"""From so many points on, it pays to find the sums that the bounds have in common."""


class System:
    """A *point* has the cells of those tables along its last axis."""

    def __init__(
        self, layout: TableLayout, bounds: Sequence[Bound], function: Callable[[Query], QueryFunction]
    ) -> None:
        self.bounds = bounds
        self.low, self.high = np.array([(bound.low, bound.high) for bound in bounds]).reshape(-1, 2).T
        self.logits = np.flatnonzero([bound.is_logit for bound in bounds])
        self.deviations = np.array([bound.deviations for bound in bounds], np.float64).reshape(-1, 2).T
        functions = {query: function(query) for bound in bounds for query in bound.queries}
        works = {query: own.work + len(own.cells) for query, own in functions.items()}
        self.work, self.works = sum(works.values()), np.array([sum(map(works.__getitem__, b.queries)) for b in bounds])
        """About how many cells one evaluation visits: in all, and for each bound."""
        self.tables = sorted({v for own in functions.values() for v in own.families})
        self.rows = np.flatnonzero(np.isin(layout.variable_of, self.tables))
        self.cells = np.flatnonzero(np.isin(layout.variable_of, self.tables)[layout.row_of])
        """Where the rows and cells of a point are among those of the network."""
        self.starts = starts_of(layout.widths[self.rows])
        self.row_of = owners_of(self.starts)
        self.table_of = layout.variable_of[self.rows][self.row_of]
        self._functions = {query: (own, np.searchsorted(self.cells, own.cells)) for query, own in functions.items()}

    def totals(self, points: Floats) -> Floats:
        """For each cell, the sum of its row."""
        return np.add.reduceat(points, self.starts[:-1], axis=-1)[..., self.row_of]

    def moved(self, points: Floats, logits: Floats) -> Floats:
        points = points * np.exp(logits)
        return points / self.totals(points)

    @cached_property
    def uses(self) -> Bools:
        """Whether each bound depends on each cell's row."""
        uses = np.zeros((len(self.bounds), len(self.cells)))
        for row, bound in zip(uses, self.bounds, strict=True):
            for query in bound.queries:
                row[self._functions[query][1]] = 1
        return self.totals(uses) > 0

    def values(self, points: Floats) -> Floats:
        """As (point, bound)."""
        if len(points) < _MANY_POINTS:
            return self.of_columns(np.ascontiguousarray(points.T), np.arange(len(self.bounds))).T
        found = dict(zip(self._functions, self._together.values(points.T), strict=True))
        return np.array([bound.value(found) for bound in self.bounds]).reshape(-1, len(points)).T

    @cached_property
    def _together(self) -> QueryFunctions:
        return QueryFunctions([own for own, _ in self._functions.values()], self.cells)

    def of_columns(self, columns: Floats, chosen: Ints) -> Floats:
        """The values of some bounds, as (bound, point)."""
        bounds = [self.bounds[k] for k in chosen.tolist()]
        found = {query: own.values(columns[cells]) for query, own, cells in self._needed(bounds)}
        return np.array([bound.value(found) for bound in bounds]).reshape(-1, columns.shape[1])

    def flat_density(self, columns: Floats, sides: Iterable[FlatSide]) -> Floats:
        """Of some probabilities and odds, or in a ratio of their logarithms, where their rows are uniform."""
        density = np.ones(columns.shape[1])
        for side in sides:
            own, cells = self._functions[side.query]
            if len(side.rows) > 1:
                value, gradients = own.gradients(columns[cells])
                density *= np.exp(self._log_density(side, value, gradients / columns[cells]))
            else:
                value = own.values(columns[cells])
            if side.of_ratio:
                density *= value / (1 + value) ** 2 if side.query.kind == "odds" else value
        return density

    def flat_slopes(self, point: Floats, sides: Iterable[FlatSide]) -> Floats:
        """Of the logarithm of that density, by the logits."""
        slopes = np.zeros(len(point))
        for side in sides:
            own, cells = self._functions[side.query]
            value, gradient = own.gradient(point[cells])
            power = side.of_ratio * (2 / (1 + value) - 1 if side.query.kind == "odds" else 1)
            if len(side.rows) > 1:
                low, high = self._log_density(side, value * np.exp([-0.01, 0]), (gradient / point[cells])[:, None])
                power += (high - low) / 0.01
            slopes[cells] += np.nan_to_num(gradient / value * power)
        return slopes - point * self.totals(slopes)

    def _log_density(self, side: FlatSide, values: Floats, gradients: Floats) -> Floats:
        """Of the side's probability. `gradients` are by its cells, as (cell, point)."""
        rows = self.rows[self.row_of[self._functions[side.query][1]]]
        weights = np.array([np.ptp(np.nan_to_num(gradients[rows == row]), axis=0) for row in side.rows])
        values = values / (1 + values) if side.query.kind == "odds" else values
        return log_density_of_average(values, weights / weights.sum(axis=0))

    def linearised(self, columns: Floats, chosen: Ints | None = None) -> tuple[Floats, Floats]:
        """The values, and their derivatives by the logarithms of the cells. Any axis of the points comes last."""
        bounds = self.bounds if chosen is None else [self.bounds[k] for k in chosen.tolist()]
        found, gradients = dict[Query, float | Floats](), {}
        for query, own, cells in self._needed(bounds):
            found[query], gradient = (own.gradient if columns.ndim == 1 else own.gradients)(columns[cells])
            gradients[query] = cells, gradient
        slopes = np.zeros((len(bounds), *columns.shape))
        for row, bound in zip(slopes, bounds, strict=True):
            for query, slope in bound.slopes(found):
                cells, gradient = gradients[query]
                row[cells] += slope * gradient
        return np.array([bound.value(found) for bound in bounds]), slopes

    def _needed(self, bounds: Sequence[Bound]) -> Iterator[tuple[Query, QueryFunction, Ints]]:
        for query in dict.fromkeys(query for bound in bounds for query in bound.queries):
            yield query, *self._functions[query]
