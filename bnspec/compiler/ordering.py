"""What the names of states say about their order."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

from bnspec.core.variable import fold, number

_NO = "no|n|false|f|off|absent|negative|neg|none"
_YES = "yes|y|true|t|on|present|positive|pos"
_SCALES = [
    {word: rank for rank, words in enumerate(scale) for word in words.split("|")}
    for scale in (
        (_NO, "maybe", _YES),
        ("none|zero", "very low", "low|l|lo", "medium|m|med|mid|middle|moderate|normal", "high|h|hi", "very high"),
        ("none|no|absent|normal", "mild|minor|slight", "moderate", "severe|major|serious", "critical|fatal"),
        ("tiny", "small|short|light|few|weak", "medium", "large|big|long|tall|heavy|many|strong", "huge"),
        ("bad|poor", "fair|average", "good", "very good", "excellent"),
        ("never", "rarely", "sometimes", "often", "always"),
        ("child", "young", "adult|middle", "old|senior"),
        ("cold", "cool", "mild", "warm", "hot"),
        ("decreased|lowered|reduced", "normal", "increased|raised|elevated"),
    )
]


def _ranks(states: Sequence[str]) -> list[list[float]]:
    """The states' places on each scale that knows at least two of them."""
    numbers = [number(state) for state in states]
    if None not in numbers:
        return [[float(value) for value in numbers if value is not None]]
    words = [re.sub(r"[_-]", " ", fold(state)) for state in states]
    return [ranks for scale in _SCALES if len(ranks := [float(scale[w]) for w in words if w in scale]) > 1]


def runs_downwards(states: Sequence[str]) -> bool:
    """Whether some state plainly stands before a lower one."""
    return any(a > b for ranks in _ranks(states) for a, b in itertools.pairwise(ranks))


def affirmative(states: Sequence[str]) -> int | None:
    """Which of two states reads as yes, when the other reads as no."""
    for yes in (0, 1):
        if fold(states[yes]) in f"{_YES}|1".split("|") and fold(states[1 - yes]) in f"{_NO}|0".split("|"):
            return yes
    return None
