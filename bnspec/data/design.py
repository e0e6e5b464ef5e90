"""Survey weights and groups: how cases were sampled, and what they are worth beside independent ones."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

import numpy as np

from bnspec.core.arrays import Bools, Codes, Floats, Ints

_HEAVIEST = 2**24
_MOST_PAIRED = 5  # of the variables in which a group's members are most alike
_LARGE_GROUP, _SHARED = 10, 0.8  # the cases of a group, and the intraclass correlation of what describes it


def whole_weights(survey: Floats) -> Ints:
    """Survey weights as whole numbers in the same proportions, whatever their scale. Sums of these are exact."""
    weights = np.maximum(np.rint(survey / survey.max() * _HEAVIEST), survey > 0).astype(np.int64)
    reduced: Ints = weights // np.gcd.reduce(weights)
    return reduced


@dataclass(frozen=True, eq=False)
class Design:
    """Has an entry for the cases that share their cells, their survey weight and their group."""

    cases: Ints
    weights: Ints
    """Of each of the entry's cases."""
    groups: Ints | None

    @property
    def totals(self) -> Ints:
        return self.cases * self.weights

    def taking(self, cases: Ints) -> Design:
        """With so many of each entry's cases, less the entries that have none."""
        keep: Bools = cases > 0
        return Design(cases[keep], self.weights[keep], None if self.groups is None else self.groups[keep])

    def half(self, rng: np.random.Generator) -> Ints:
        """Each entry's cases in a random half of the groups, or else of the cases."""
        if self.groups is None:
            return rng.binomial(self.cases, 0.5)
        drawn: Ints = self.cases * (rng.random(self.groups.max() + 1) < 0.5)[self.groups]
        return drawn

    def shared(self, codes: Codes, sizes: Ints) -> list[int]:
        """The variables that describe the group and not its members, if the groups are large."""
        return self._shared(self._excess(column, column < size) for column, size in zip(codes, sizes, strict=True))

    def _shared(self, found: Iterable[tuple[float, int]]) -> list[int]:
        """From each variable's `_excess`."""
        if self.groups is None or len(np.unique(self.groups)) > self.cases.sum() / _LARGE_GROUP:
            return []
        return [v for v, (excess, freedom) in enumerate(found) if excess > _SHARED * freedom > 0]

    def scales(self, codes: Codes, sizes: Ints) -> tuple[float, Floats | None]:
        """The independent cases that a weight of 1 is worth: to a test of dependence, and with groups to each table.

        By Kish's effective sample size, in which two members of a group covary by their intraclass correlation.
        A code below its variable's entry in `sizes` is known.
        """
        totals = self.totals.astype(float)
        total, squares = totals.sum(), (totals * self.weights).sum()
        if self.groups is None or (pairs := self._clustering.pairs) < 1 or self.groups.min() == self.groups.max():
            return float(total / squares), None
        known = codes < sizes[:, None]
        found = list(map(self._excess, codes, known))
        own = np.array(found)
        excess, freedom = own.T
        alike = np.clip(excess / np.maximum(freedom, 1), 0, 1)
        linked, shared, order = 0.0, self._shared(found), np.argsort(-alike, kind="stable").tolist()
        outer, inner = ([v for v in order if (v in shared) == side][:_MOST_PAIRED] for side in (True, False))
        # Links among the shared variables are judged apart, or every link would be judged on one case a group.
        for a, b in (*combinations(inner, 2), *product(outer, inner)):
            # Rao and Scott's first-order correction: what the joint table has beyond its margins.
            both = self._excess(codes[a].astype(np.int64) << 16 | codes[b], known[a] & known[b])
            joint = np.array(both) - own[a] - own[b]
            linked = max(linked, min(joint[0] / joint[1] if joint[1] > 0 else 1.0, alike[a], alike[b]))
        alike[freedom == 0] = alike.max()  # as of a hidden variable, which is known only through the others
        # A variable with gaps has fewer cases in a group.
        among = (self._clustering if not rows.any() else self._among(rows) for rows in known)
        crowding = np.array([own.pairs / own.total for own in among])
        return float(total / (squares + linked * pairs)), 1 / (squares / total + alike * crowding)

    @cached_property
    def _clustering(self) -> _Clustering:
        assert self.groups is not None
        totals = self.totals.astype(float)
        return _Clustering(self.groups, totals, totals * self.weights)

    def _excess(self, column: Codes | Ints, known: Bools) -> tuple[float, int]:
        """Of the known cells. Gaps that fall by chance would make the members of a group seem to differ."""
        return self._among(known).excess(column[known].astype(np.int64)) if known.any() else (0, 0)

    def _among(self, rows: Bools) -> _Clustering:
        return (self if rows.all() else self.taking(self.cases * rows))._clustering


class _Clustering:
    """Measures how much more often two members of a group share a state than two cases at large."""

    def __init__(self, groups: Ints, totals: Floats, squares: Floats) -> None:
        self._groups, self._totals, self._squares = groups, totals, squares
        within = (np.bincount(groups, totals) ** 2).sum()
        self.pairs = within - squares.sum()
        """The products of weights, summed over the ordered pairs of cases that share a group."""
        self.total = totals.sum()
        self._between = 1 - within / self.total**2

    def excess(self, column: Ints) -> tuple[float, int]:
        """The intraclass correlation times the degrees of freedom, and those."""
        if self.pairs < 1 or self._between < 1e-9:
            return 0, 0
        states = np.unique(column, return_inverse=True)[1]
        shares = np.bincount(states, self._totals) / self.total
        cells, places = np.unique(self._groups * len(shares) + states, return_inverse=True)
        agreeing = np.bincount(places, self._totals) ** 2 - np.bincount(places, self._squares)
        excess = (agreeing / shares[cells % len(shares)]).sum() / self.pairs - 1
        # Shares from the same few groups fit them too well.
        return excess / self._between, len(shares) - 1
