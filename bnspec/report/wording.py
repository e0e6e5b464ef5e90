"""Numbers and users' text as a page or a drawing shows them."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal

_UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
OBSTACLES = {
    "rule": "the spec's rules decide it",
    "cycle": "the arrow would close a loop",
    "max_parents": "its variable has as many parents as it may",
    None: "the inputs' confidences decided",
}
"""Why a belief about an edge has no evidence from data."""


def writable(text: str) -> str:
    """`text` with a mark in place of each character that XML or UTF-8 cannot hold."""
    return _UNWRITABLE.sub("\ufffd", text)


def percent(share: float, decimals: int = 0) -> str:
    """Only the impossible reads 0%, and only the certain 100%."""
    value, least = 100 * share, 10.0**-decimals
    if 0 < value < least:
        rounded = Decimal(f"{value:.{decimals + 1}g}")
        return f"{rounded:f}%" if rounded.adjusted() >= -4 - 2 * decimals else f"{rounded:e}%"
    if 100 - least < value < 100 - 1e-10:
        return f"{100 - float(f'{100 - value:.1g}'):g}%" if value <= 99.9999 else ">99.9999%"
    return f"{abs(value):.{decimals}f}%"


def amount(cases: float) -> str:
    """A count of cases, which is fractional when some were shared out over missing cells."""
    return f"{cases:,.1f}".removesuffix(".0") if cases < 100 else f"{cases:,.0f}"


def interval(low: float, high: float) -> str:
    """With as many decimals as it takes to tell the ends apart."""
    if high - low < 1e-9:
        rare = high > max(1.01 * low, 1e-15)
        return f"{percent(low, 1)}\N{EN DASH}{percent(high, 1)}" if rare else percent(low, 1)
    decimals = max(0, math.ceil(-math.log10(50 * (high - low))))
    return f"{100 * low:.{decimals}f}\N{EN DASH}{100 * high:.{decimals}f}%"


def figure(value: float | None, decimals: int = 3) -> str:
    return "\N{EN DASH}" if value is None else f"{value:,.{decimals}f}".replace("-", "\N{MINUS SIGN}")


def case(given: Iterable[tuple[str, str]]) -> str:
    """Variables with their states, as in "Tumour is yes and Calcium is raised"."""
    *others, last = [f"{name} is {state}" for name, state in given] or [""]
    return f"{', '.join(others)} and {last}" if others else last


def evidence(log_factor: float) -> str:
    """What the data say of a belief, from their log Bayes factor for it."""
    side, size = "for" if log_factor > 0 else "against", abs(log_factor)
    if size < 1:
        return "the data say little either way"
    odds = "over a million" if size > math.log(1e6) else f"about {float(f'{math.exp(size):.1g}'):,.0f}"
    return f"the data are {'strongly ' if size >= 3 else ''}{side} it, {odds} to 1"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def significant(value: float, sign: str = "") -> str:
    """Four digits. Just below 1, as a reliability is, it takes as many as show two of the distance."""
    if 1e-12 < (gap := 1 - abs(value)) < 0.001:
        return f"{value:{sign}.{1 - math.floor(math.log10(gap))}g}"
    return f"{value + 0.0:{sign}.4g}"


def sides(values: tuple[float | None, ...]) -> str:
    """The values of a fact's sides."""
    return " and ".join("no value" if value is None else significant(value) for value in values)
