"""What the names of states say about their order."""

import itertools
import re
from collections.abc import Sequence
from functools import lru_cache

from bnspec.core.variable import Variable, fold, number

_FLAGS = ("no/yes", "n/y", "false/true", "f/t", "off/on", "absent/present", "neg/pos", "negative/positive", "0/1")
_SCALES = [
    scale.split("/")
    for scale in (
        *_FLAGS,
        "no/maybe/yes",
        "negative/neutral/positive",
        "-/+/++/+++",
        "l/m/h",
        "first/second/third/fourth/fifth/sixth/seventh/eighth/ninth/tenth",
        "i/ii/iii/iv/v/vi",
        "none/zero/very low/low/medium/med/mid/moderate/normal/average/high/very high",
        "none/absent/normal/mild/minor/moderate/serious/major/severe/very severe/fatal",
        "very poor/bad/poor/fair/good/very good/excellent",
        "small/medium/large",
        "short/medium/long",
        "light/medium/heavy",
        "weak/moderate/strong",
        "cold/cool/mild/warm/hot",
        "decreased/normal/raised/elevated/increased",
        "young/middle/adult/old",
        "never/rarely/seldom/sometimes/often/usually/always",
        "strongly disagree/disagree/neutral/agree/strongly agree",
    )
]
_ABSENT = {"no", "none", "absent"}
_GOOD = {"good", "very good", "excellent"}
_NORMAL = {"normal", "ok", "healthy", "intact", "safe", "work", "works", "working", *_GOOD}
_LITTLE = {"low", "reduced", "decreased", "poor", "bad", "weak", "small", "short", "slow", "deficient", "lost"}
_ORDINAL = re.compile(r"(\d+)(?:st|nd|rd|th)\b(.*)")
_SIDES = {
    **dict.fromkeys(("<", "under", "below", "less than", "fewer than"), -2),
    **dict.fromkeys(("<=", "up to", "at most", "or less", "or fewer", "or under", "and under", "or younger"), -1),
    **dict.fromkeys((">=", "+", "at least", "or more", "or over", "and over", "and above", "or older"), 1),
    **dict.fromkeys((">", "over", "above", "more than", "greater than"), 2),
}
_SIDE = "|".join(map(re.escape, _SIDES))
_NUMBER = r"[$\u20ac\u00a3]?(?P<{0}>-?(?:\d+(?:\.\d+)?|inf))(?: ?(?!to\b)(?P<{0}_unit>[a-z%/]+))??"
_FIRST, _SECOND, _NAME = _NUMBER.format("first"), _NUMBER.format("second"), r"(?P<name>[a-z_.][\w. ]*?)"
_RANGES = [
    re.compile(form)
    for form in (
        rf"(?:(?P<side>{_SIDE}) ?)?{_FIRST}",
        rf"{_FIRST} ?(?P<side>{_SIDE})(?: ?(?P<second_unit>[a-z]+))?",
        rf"{_NAME} ?(?P<side>[<>]=?) ?{_FIRST}",
        rf"[\[(]?{_FIRST} ?(?:-|to|,) ?<?{_SECOND}[\])]?",
        rf"{_FIRST} ?<=? ?{_NAME} ?<=? ?{_SECOND}",
    )
]
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")


def _word(state: str) -> str:
    return fold(state.replace("_", " "))


def plain_order(states: Sequence[str]) -> list[str] | None:
    """The states from lowest to highest, if they are steps of a common scale or ranges such as `<10` and `10-20`."""
    order = _plain_order(tuple(states))
    return None if order is None else list(order)


@lru_cache(256)  # Many columns have the same states.
def _plain_order(states: tuple[str, ...]) -> Sequence[str] | None:
    words = {_word(state): state for state in states}
    for scale in _SCALES:
        if len(words) == len(states) and words.keys() <= set(scale):
            return [words[word] for word in scale if word in words]
    ordinals = {state: found for state in states if (found := _ORDINAL.fullmatch(_word(state)))}
    if len(ordinals) == len(states) and len({found[2] for found in ordinals.values()}) == 1:
        return sorted(states, key=lambda state: float(ordinals[state][1]))
    ranges = {state: parts for state in states if (parts := _range(state))}
    # With different units, such as 6m and 2y, the numbers do not give the order.
    units = {found.get(key) for found in ranges.values() for key in ("first_unit", "second_unit")}
    units = {unit.removesuffix("s") if len(unit) > 3 else unit for unit in units if unit}
    names = {found.get("name") for found in ranges.values()} - {None}
    if len(ranges) < len(states) or len(units) > 1 or len(names) > 1:
        return None

    def place(state: str) -> tuple[float, int, float, str]:
        found = ranges[state]
        return float(found["first"]), _SIDES.get(found.get("side", ""), 0), float(found.get("second", "-inf")), state

    return sorted(states, key=place)


def _range(state: str) -> dict[str, str] | None:
    text = fold(state)
    if len(text) > 80:
        return None
    text = text if text.startswith(("(", "[")) else _THOUSANDS.sub("", text)
    return next((found.groupdict() for form in _RANGES if (found := form.fullmatch(text))), None)


def is_range(state: str) -> bool:
    return _range(state) is not None


def runs_downwards(states: Sequence[str]) -> bool:
    """Whether some state plainly stands before a lower one."""
    numbers = [float(value) for value in map(number, states) if value is not None]
    if len(numbers) == len(states):
        return numbers != sorted(numbers)
    if order := plain_order(states):
        return order != list(states)
    words = list(map(_word, states))
    places = ([scale.index(word) for word in words if word in scale] for scale in _SCALES)
    return any(a > b for known in places for a, b in itertools.pairwise(known))


def is_absent(state: str) -> bool:
    """As `none` and `no injury` are."""
    return _word(state).partition(" ")[0] in _ABSENT


def is_normal(state: str) -> bool:
    """Whether it names what is the case when nothing has happened."""
    return is_absent(state) or _word(state) in _NORMAL


def ends_in_normal(states: Sequence[str]) -> bool:
    """As `[failed, worn, ok]` does, where more may mean more damage. `[poor, good]` and `[reduced, normal]` rise."""
    first, last = states[0], states[-1]
    rises = _word(last) in _GOOD or not _LITTLE.isdisjoint(_word(first).split()) or _word(first).startswith("under")
    return is_normal(last) and not (rises or is_normal(first) or plain_order(states))


def affirmative(states: Sequence[str]) -> int | None:
    """Which of two states reads as yes, when the other reads as no."""
    return next((yes for yes in (0, 1) if f"{fold(states[1 - yes])}/{fold(states[yes])}" in _FLAGS), None)


def states_of_interest(variable: Variable) -> list[int]:
    """The states whose probabilities describe a variable. Of two, the one that reads as yes, or else the second."""
    if variable.size == 2:
        return [0 if affirmative(variable.states) == 0 else 1]
    return list(range(variable.size)) if variable.size > 2 else []
