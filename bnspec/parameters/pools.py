"""Finds the cells that a region's equalities tie together.

Tied cells are one unknown. Were each to keep its own prior, that unknown would get several, and the product of
priors that lean towards zero has no finite integral.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace

from bnspec.core.arrays import Floats
from bnspec.parameters.directions import Directions, Vector
from bnspec.parameters.expand import Linear
from bnspec.parameters.region import Region


@dataclass(frozen=True)
class Pool:
    """Sums of cells that stay in proportion all over a region. A sum alone is tied to others in a looser way."""

    sums: list[list[int]]
    face: int
    """A face of the region whose slack is one of the sums."""


def pooled(region: Region, point: Floats) -> tuple[Region, list[Pool]]:
    """The pools, and the region with a redundant face for each pool that has none of its own."""
    if not region.equalities:
        return region, []
    slopes: list[Vector] = [{} for _ in region.cells]
    for name, direction in Directions(region).free.items():
        for place, step in direction.items():
            slopes[place][name] = step
    classes: dict[Hashable, list[list[int]]] = {}
    for places in _sums(region, slopes):
        total, value = dict[int, float](), point[places].sum()
        for place in places:
            for name, step in slopes[place].items():
                total[name] = total.get(name, 0.0) + step
        if key := frozenset((name, f"{step / value:.6e}") for name, step in total.items() if abs(step) > 1e-12):
            classes.setdefault(key, []).append(places)

    pools, inequalities = [], list(region.inequalities)
    for sums in classes.values():
        shortest = min(sums, key=len)
        pools.append(Pool(sums, shortest[0] if len(shortest) == 1 else len(region.cells) + len(inequalities)))
        if len(shortest) > 1:
            inequalities.append(Linear(dict.fromkeys(shortest, -1.0), 0.0))
    return replace(region, inequalities=inequalities), pools


def _sums(region: Region, slopes: list[Vector]) -> list[list[int]]:
    """The moving cells of each row that an equality ties, grouped where no equality tells them apart."""
    marks: list[list[tuple[int, float]]] = [[] for _ in region.cells]
    for number, linear in enumerate(region.equalities):
        for place, factor in linear.factors.items():
            marks[place].append((number, factor))
    sums: dict[Hashable, list[int]] = {}
    for number, row in enumerate(region.rows):
        moving = [place for place in row if slopes[place]]
        for place in moving if any(marks[place] for place in moving) else ():
            sums.setdefault((number, *marks[place]), []).append(place)
    return list(sums.values())
