"""The tree of parts: each is split at a separator, which both of its sides keep."""

from __future__ import annotations

from dataclasses import dataclass

from bnspec.core import seeds
from bnspec.core.workers import checkpoint
from bnspec.structure.decompose.blankets import Linker, Links
from bnspec.structure.decompose.separator import Cut, find_cut
from bnspec.structure.decompose_records import Outcome

_ALWAYS_SPLIT = 8


@dataclass(frozen=True)
class Part:
    nodes: frozenset[int]
    outcome: Outcome
    separator: frozenset[int] = frozenset()
    sides: tuple[int, ...] = ()
    """Places in the tree."""


def grow(links: Links, linker: Linker, leaf_size: int, seed: int) -> list[Part]:
    """The root first, and each part before its sides."""
    waiting: list[tuple[Links, frozenset[int], frozenset[int]]] = [(links, frozenset(links), frozenset())]
    tree: list[Part] = []
    for above, own, shared in waiting:
        checkpoint()
        nodes = own | shared
        if len(nodes) <= leaf_size:
            tree.append(Part(nodes, "leaf_size"))
            continue
        links = linker.side(above, own, shared)
        cut = find_cut(links, seeds.generator(seed, "separator", len(tree)))
        if cut is None or not _worthwhile(cut, len(nodes)):
            tree.append(Part(nodes, "complete" if cut is None else "dense"))
            continue
        tree.append(Part(nodes, "split", cut.separator, (len(waiting), len(waiting) + 1)))
        waiting += [(links, side, cut.separator) for side in cut.sides]
    return tree


def _worthwhile(cut: Cut, size: int) -> bool:
    """Sides that are nearly the whole would double the leaves at every level, for no gain."""
    return size <= _ALWAYS_SPLIT or sum((len(side) + len(cut.separator)) ** 2 for side in cut.sides) <= size**2
