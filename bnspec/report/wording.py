"""Numbers and users' text as a page or a drawing shows them."""

from __future__ import annotations

import re

_UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def writable(text: str) -> str:
    """`text` with a mark in place of each character that XML or UTF-8 cannot hold."""
    return _UNWRITABLE.sub("\ufffd", text)


def percent(share: float, decimals: int = 0) -> str:
    """Only the impossible reads 0%, and only the certain 100%."""
    value, least = 100 * share, 10.0**-decimals
    if 0 < value < least:
        return f"{value:.1g}%" if value >= 0.01 else "<0.01%"
    if 100 - least < value < 100 - 1e-10:
        return f"{100 - float(f'{100 - value:.1g}'):g}%" if value <= 99.99 else ">99.99%"
    return f"{abs(value):.{decimals}f}%"


def amount(cases: float) -> str:
    """A count of cases, which is fractional when some were shared out over missing cells."""
    return f"{cases:,.1f}".removesuffix(".0") if cases < 100 else f"{cases:,.0f}"
