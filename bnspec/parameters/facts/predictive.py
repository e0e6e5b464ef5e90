"""One set of tables that sums up a sample from the posterior, and meets the facts."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import repeat

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.model import Model
from bnspec.inference.draws import Draws
from bnspec.inference.gradients import QueryFunction
from bnspec.inference.query import Query
from bnspec.parameters.facts.centre import Posterior, find_centre
from bnspec.parameters.facts.sampler import WALKERS
from bnspec.parameters.facts.system import System
from bnspec.parameters.layout import TableLayout

_ERRORS = 2.5
"""Within so many standard errors of the sample, a row stays at the centre, which is free of noise."""
_INNER = 0.2, 0.8
"""The quantiles of a fact's value between which the estimate is kept."""


def predictive(
    layout: TableLayout,
    system: System,
    function: Callable[[Query], QueryFunction],
    posterior: Posterior,
    centre: Floats,
    sample: Floats,
) -> Floats:
    """The tables with the least expected KL divergence: each row's mean, weighted by its parents' probability.

    Facts tie the tables together, so plain means would not multiply to the mean of a joint probability.
    """
    weights, chains = _weights(layout, system, sample), np.arange(len(sample)) % WALKERS
    mean, shares = (weights * sample).sum(axis=0), np.zeros((WALKERS, len(centre)))
    np.add.at(shares, chains, weights * (sample - mean))
    # The mean of a cell with next to no cases rests on rare draws, which a sample may lack.
    unseen = posterior.ess * posterior.mean * len(sample) < 20
    mean = np.where(unseen, np.maximum(mean, centre), mean)
    differs = abs(mean - centre) > _ERRORS * np.sqrt((shares**2).sum(axis=0)) + 1e-12 * centre
    moved = (system.totals(1.0 * differs) > 0) & np.isfinite(posterior.ess)
    if not moved.any():
        return centre
    mean = np.where(moved, mean / system.totals(mean), centre)
    ess = system.totals(mean * (1 - mean)) / (system.totals(sample.var(axis=0)) + 1e-12)
    inner = [
        replace(bound, low=max(low, bound.low), high=min(high, bound.high))
        if bound.low < low < high < bound.high
        else bound
        for bound, (low, high) in zip(system.bounds, np.quantile(system.values(sample), _INNER, axis=0).T, strict=True)
    ]
    near = Posterior(mean, np.where(np.isinf(posterior.ess), np.inf, np.maximum(ess, 1)), posterior.linears)
    own, other = (find_centre(System(layout, inner, function), near, start, hold=0) for start in (centre, mean))
    # Facts can be met in two ways that mirror each other. Noise must not choose, so the centre's way has the edge.
    far = [np.nansum(ess * mean * np.log(mean / each.point) * moved) for each in (own, other)]
    return other.point if other.met and (not own.met or far[1] < 0.8 * far[0]) else own.point


def _weights(layout: TableLayout, system: System, sample: Floats) -> Floats:
    """The probability of each cell's row in each draw, as a share of that in all."""
    # The other tables are the same in every draw as far as these can tell, so they are left even.
    graph = tuple(parents if v in system.tables else () for v, parents in enumerate(layout.graph))
    own = TableLayout(layout.variables, graph)
    model = Model("", tuple(layout.variables), graph, own.tables(own.uniform()))
    stacks: list[Iterable[Floats]] = list(map(repeat, model.tables))
    for v in system.tables:
        stacks[v] = sample[:, system.table_of == v].reshape(-1, *layout.shapes[v])
    draws = Draws(model, list(zip(*stacks, strict=False)))
    rows = np.hstack([draws.posterior(graph[v], {}, {}).reshape(len(sample), -1) for v in system.tables]) + 1e-200
    weights: Floats = (rows / rows.sum(axis=0))[:, system.row_of]
    return weights
