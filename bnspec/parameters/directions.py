"""Sparse directions along which a region can be crossed without leaving its equalities."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from bnspec.parameters.region import Region

Vector = dict[int, float]
_ROUNDING = 1e-12


class Directions:
    """A basis of the moves that keep a region's equalities, by Gaussian elimination, and a point that meets them."""

    def __init__(self, region: Region) -> None:
        self.point = [0.0] * len(region.cells)
        self.free: dict[int, Vector] = {}
        self._touching: list[set[int]] = [set() for _ in region.cells]
        for *others, last in region.rows:
            self.point[last] = 1.0
            self._touching[last].update(others)
            for place in others:
                self.free[place] = {place: 1.0, last: -1.0}
                self._touching[place].add(place)
        for factors, bound, _ in region.equalities:
            missing = bound - sum(factor * self.point[place] for place, factor in factors.items())
            for place, step in self.hold(factors).items():
                self.point[place] += missing * step

    def hold(self, factors: Mapping[int, float]) -> Vector:
        """Takes out a direction that raises this sum at unit speed, if any, and makes the others keep the sum."""
        effects: Vector = {}
        for place, factor in factors.items():
            for name in self._touching[place]:
                effects[name] = _sum(effects.get(name, 0.0), factor * self.free[name][place])
        largest = max(map(abs, effects.values()), default=0.0)
        if not largest:
            return {}
        stable = (name for name, effect in effects.items() if abs(effect) >= 0.1 * largest)
        chosen = min(stable, key=lambda name: (len(self.free[name]), -name))
        speed = effects.pop(chosen)
        pivot = {place: step / speed for place, step in self.free.pop(chosen).items()}
        for place in pivot:
            self._touching[place].remove(chosen)
        for name, effect in effects.items():
            direction = self.free[name]
            for place, step in pivot.items() if effect else ():
                direction[place] = _sum(direction.get(place, 0.0), -effect * step)
                self._touching[place].add(name)
                if not direction[place]:
                    del direction[place]
                    self._touching[place].remove(name)
        return pivot


def adapted(region: Region, faces: Iterable[Mapping[int, float]]) -> list[Vector]:
    """A basis in which each direction moves one of `faces` and none of those before it.

    With the nearest faces first, a thin region has its own short direction across, and the others run along it.
    """
    directions, basis = Directions(region), []
    for factors in faces:
        if not directions.free:
            break
        if direction := directions.hold(factors):
            basis.append(direction)
    return basis


def _sum(a: float, b: float) -> float:
    return a + b if abs(a + b) > _ROUNDING * abs(b) else 0.0
