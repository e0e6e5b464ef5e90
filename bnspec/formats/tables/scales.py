"""Recognises states whose order is plain from their names."""

from __future__ import annotations

import re
from collections.abc import Sequence

from bnspec.core.variable import fold

_SCALES = [
    scale.split("/")
    for scale in (
        "no/yes",
        "n/y",
        "false/true",
        "off/on",
        "absent/present",
        "neg/pos",
        "negative/neutral/positive",
        "-/+/++/+++",
        "l/m/h",
        "none/zero/very low/low/medium/med/mid/moderate/normal/average/high/very high",
        "none/mild/moderate/severe/very severe",
        "very poor/poor/fair/good/very good/excellent",
        "small/medium/large",
        "young/middle/adult/old",
        "never/rarely/seldom/sometimes/often/usually/always",
        "strongly disagree/disagree/neutral/agree/strongly agree",
    )
]
_NUMBER = r"(-?\d+(?:\.\d+)?)"
_RANGE = re.compile(
    rf"([<>\u2264\u2265]=?|[\[(])? ?{_NUMBER}([a-z%]*)(?: ?(?:-|\u2013|to|,) ?{_NUMBER}[a-z%]*[\])]?|\+)?"
)


def plain_order(states: Sequence[str]) -> list[str] | None:
    """The states from lowest to highest, if they are steps of a common scale or ranges such as `<10` and `10-20`."""
    words = {fold(state.replace("_", " ")): state for state in states}
    for scale in _SCALES:
        if len(words) == len(states) and words.keys() <= set(scale):
            return [words[word] for word in scale if word in words]
    ranges = {state: found for state in states if (found := _RANGE.fullmatch(fold(state)))}
    # With different units, such as 6m and 2y, the numbers do not give the order.
    if len(ranges) < len(states) or len({found[3] for found in ranges.values()} - {""}) > 1:
        return None
    side = {"<": -2, "<=": -1, "\u2264": -1, ">=": 1, "\u2265": 1, ">": 2}
    return sorted(states, key=lambda state: (float(ranges[state][2]), side.get(ranges[state][1], 0), state))
