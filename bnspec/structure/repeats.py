"""Finds rows that are repeated more often than chance explains, as after a faulty join or oversampling.

Every score takes cases to be independent, and a copy makes its row's accidents look like dependence. Equal rows are
no fault in themselves, since a common row comes up again and again. A rare one does not, unless by design.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

import numpy as np

from bnspec.core.arrays import Ints
from bnspec.core.graph import Graph
from bnspec.core.knowledge import Rules
from bnspec.core.seeds import generator
from bnspec.core.tables import case_rows
from bnspec.data.coded import Data
from bnspec.data.counts import graph_counts
from bnspec.data.design import Design

_FEWEST_ROWS = 20  # repeated ones, to judge by
_EXCESS = 4 / 3  # of cases over what chance gives, which leaves room for a network that fits poorly
_NEAR = 0.01  # of the distinct rows, that may differ from another in one column only
_SAMPLES = 500, 40_000  # rows at most
_MOST_FACTORS, _STARTS = 24, 4


def without_repeats(data: Data, seed: int = 0, stated: Graph | None = None) -> Data:
    """The cases less their copies, or `data` itself if chance explains its equal rows, as under a `stated` graph."""
    if data.sample:
        # The design effect of groups allows for the copies in them.
        return _weighted_without_repeats(data, seed) if data.sample.design.groups is None else data
    if (data.weights > 1).sum() < _FEWEST_ROWS:
        return data
    # One or two counts may be those of a design, so they are judged by how rare the rows are.
    if (factor := np.gcd.reduce(data.weights)) > 1 and len(np.unique(data.weights)) > 2:
        return without_repeats(data.reweighted(data.weights // factor), seed, stated)
    return _without_rare_repeats(data, seed, stated)


def without_sure_copies(data: Data, seed: int, stated: Graph | None) -> Data:
    """As `without_repeats`, but only where neither replicates, types of case nor rounded counts would look the same."""
    factor = np.gcd.reduce(data.weights)
    if (data.weights > 1).sum() < _FEWEST_ROWS or (factor == 1 and _has_near_repeats(data)):
        return data
    thinned = _without_rare_repeats(data, seed, stated)
    if thinned is data or factor == 1:
        return thinned
    return without_sure_copies(data.reweighted(data.weights // factor), seed, stated)


def _has_near_repeats(data: Data) -> bool:
    """Separate cases that often agree in every column also agree in all but one. Copies do not."""
    keys = generator(0, "near repeats").integers(2**63, size=len(data.codes), dtype=np.uint64)
    whole = np.zeros(len(data.weights), np.uint64)
    for column, key in zip(data.codes, keys, strict=True):
        whole += column.astype(np.uint64) * key
    hashes = (whole - column.astype(np.uint64) * key for column, key in zip(data.codes, keys, strict=True))
    merged = accumulate(len(own) - len(np.unique(own)) for own in hashes)
    return any(count > _NEAR * len(whole) for count in merged)


def _without_rare_repeats(data: Data, seed: int, stated: Graph | None) -> Data:
    # Here a gap is a state like any other.
    variables = tuple(replace(v, states=(*v.states, "")) for v in data.variables)
    marked = data if data.complete else replace(data, variables=variables)
    if stated and _thinned(marked, stated) is None:
        return data
    thinned = data
    for graph in _explanations(marked, seed):
        if (weights := _thinned(marked, graph)) is None:
            return data
        thinned = data.reweighted(weights)
    return data if _is_designed(data) else thinned


def _is_designed(data: Data) -> bool:
    """Whether the rows are the runs of an experiment: they fill the grid of some columns too well for chance."""
    from scipy.special import bdtr

    rows = len(data.weights)

    def unevenness(grid: tuple[Ints, int]) -> float:
        counts = np.bincount(grid[0], minlength=grid[1])
        return float(counts.var() / counts.mean())

    found = (np.unique(column, return_inverse=True) for column in data.codes)
    columns = sorted(((own, len(levels)) for levels, own in found if len(levels) > 1), key=unevenness)[:_MOST_FACTORS]
    # An outcome may be as even as a factor, and would lead the search astray if it came first.
    for cells, size in columns[:_STARTS]:
        factors = 1
        while wider := [(cells * levels + own, size * levels) for own, levels in columns if size * levels < 2 * rows]:
            cells, size = min(wider, key=unevenness)
            factors, empty, chance = factors + 1, size - len(np.unique(cells)), math.exp(-rows / size)
            if empty < size * chance / 2 and bdtr(empty, size, chance) * math.comb(len(data.codes), factors) < 0.01:
                return True
    return False


def _weighted_without_repeats(data: Data, seed: int) -> Data:
    """A survey weight is no copy, so the cases are judged without theirs."""
    plain = Data(data.variables, data.codes, data.cases)
    if (thinned := without_repeats(plain, seed)) is plain:
        return data
    return Data.sampled(data.variables, data.codes, Design(thinned.weights, data.weights // data.cases, None))


def _explanations(data: Data, seed: int) -> Iterator[Graph]:
    """Ever dearer graphs. They are learned from each row once, or they would learn the copies."""
    size, rows = len(data.variables), len(data.weights)
    yield ((),) * size
    from bnspec.structure.search.step import learn

    steps = sorted({1 + rows // most for most in _SAMPLES}, reverse=True)
    for step, effort in (steps[0], "one pass"), *((step, "quick") for step in steps):
        once = data.reweighted(1 * (generator(seed, "repeats").random(rows) < 1 / step))
        yield learn(once, Rules.free(size), effort=effort, seed=seed)[0]


def _thinned(data: Data, graph: Graph) -> Ints | None:
    """Each row's cases without copies, if the rows that are rare under the graph have too many."""
    expected = np.full(len(data.weights), float(data.count))
    for v, counts in enumerate(graph_counts(data, graph)):
        table = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        expected *= table.ravel()[case_rows(data.variables, (*graph[v], v), data.codes)]
    rare = expected < 1
    # Where most rows are common, the distinct rows say little of the graph. A few popular rows prove nothing either.
    if rare.mean() < 0.5 or (data.weights[rare] > 1).sum() < max(_FEWEST_ROWS, rare.sum() / 20):
        return None
    # A Poisson count that is known not to be 0 has this mean.
    means = np.maximum(expected[rare], 1e-9)
    copies = data.weights[rare].sum() / (means / -np.expm1(-means)).sum()
    if copies < _EXCESS:
        return None
    return np.where(rare, 1, np.maximum(np.rint(data.weights / copies), 1)).astype(np.int64)
