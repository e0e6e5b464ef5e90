"""Reads the end of a statement such as `P(A=a) = 23% (95% CI 20 to 26)`, in the spellings that papers use."""

import re
from typing import NamedTuple

from bnspec.spec.text import Text

_NUMBER = r"[-+\u2212\u2013]?(?:[0-9]++(?:[.·][0-9]++)?|\.[0-9]++)(?:e[+-]?[0-9]++)?"
_LEVEL = r"[0-9]++(?:\.[0-9]++)?"
_NAME = r"(?:c\.?r?i\.?|(?:confidence|credible)\s++interval(?:\s*+[\[(]cr?i[\])])?)"
_FIGURE = re.compile(
    rf"""(?<![<>!])=\s*+(?P<value>{_NUMBER}(?:\s*+%)?)(?![0-9])
    (?:[\s(\[,;]++(?:(?P<level>{_LEVEL})\s*+%[\s-]*+)?{_NAME}(?:\s*+(?P<later>[89][059])\s*+%(?=\s*+[:=(\[]|\s++[0-9]))?
       [\s(\[,:=]*+|\s*+[(\[]\s*+)
    (?P<low>{_NUMBER})(?P<unit>\s*+%)?\s*+(?:to|[-\u2010-\u2014\u2212,;])\s*+(?P<high>{_NUMBER})(?P<units>\s*+%)?
    [\s)\]]*+$""",
    re.VERBOSE | re.IGNORECASE,
)
_PLAIN = str.maketrans("\u2212\u2013·", "--.")


class Figure(NamedTuple):
    equality: Text
    """The statement as far as the estimate."""
    low: float
    high: float
    level: float


def read_figure(text: Text) -> Figure | None:
    if not (found := _FIGURE.search(text)):
        return None
    value = found["value"].translate(_PLAIN)
    scale = 100 if value.endswith("%") or found["unit"] or found["units"] else 1
    low, high = (float(found[end].translate(_PLAIN)) / scale for end in ("low", "high"))
    equality = Text.at(text[: found.start("value")] + value, text.file, text.line, text.column, text.in_brackets)
    return Figure(equality, low, high, float(found["level"] or found["later"] or 95) / 100)


def rejoined(item: object) -> object:
    """YAML takes a line with `CI: 1.02, 6.63` for a key and its value."""
    if isinstance(item, dict) and len(item) == 1:
        [(key, value)] = item.items()
        if isinstance(key, Text) and isinstance(value, Text):
            whole = Text.at(f"{key}: {value}", key.file, key.line, key.column, key.in_brackets)
            if (figure := read_figure(whole)) and len(figure.equality) < len(key):
                return whole
    return item
