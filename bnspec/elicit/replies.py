"""What an expert may type in a cell. A `ValueError` has a message and a hint."""

import re
from collections.abc import Mapping
from decimal import Context, Decimal
from typing import NamedTuple

from bnspec.core.variable import fold
from bnspec.elicit.sheet import Range

Words = Mapping[str, tuple[float, float]]

_NO_ANSWER = re.compile(
    r"[-\u2013\u2014?]*|n/?a|unknown|unsure|not sure|no idea|skip|(i )?(can ?not|can.?t|don.?t|do not) (say|know|tell)"
)
_RISING = re.compile(r"likelier|more( likely)?|higher|up|increases?|\+")
_FALLING = re.compile(r"less( likely)?|lower|down|decreases?")
_POWERS = {"hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9}
_FIGURE = re.compile(
    r"(?P<number>\d{1,9}(?:[.,]\d{0,20})?|[.,]\d{1,20}|one) ?(?:(?P<percent>%|per ?cent)|e(?P<exponent>[-+]?\d\d?)"
    r"|(?:/|in|of|out of|per) ?(?:a |one )?(?P<whole>\d{1,3}(?:[,.' ]\d{3}){1,4}|\d{1,15})?"
    rf" ?(?P<power>{'|'.join(_POWERS)})?(?<=.\d|ed|nd|on))?",
    re.ASCII,
)
_BETWEEN = re.compile(r" ?(?:(?<!\de)[-\u2013\u2014]|to|and) ?")
_AT_LEAST = re.compile(r"^(>=?|≥|at least|over|above|more than) ?")
_AT_MOST = re.compile(r"^(<=?|≤|at most|under|up to|below|(less|fewer) than) ?")
_ABOUT = re.compile(r"^(about|around|roughly|approx(imately|\.)?|ca?\.|[~≈]) ?")


class _Figure(NamedTuple):
    number: Decimal
    out_of: Decimal | None
    """None if it does not say."""


def says_nothing(text: str) -> bool:
    return bool(_NO_ANSWER.fullmatch(fold(text).rstrip(".")))


def direction(text: str) -> bool:
    """Whether it says likelier."""
    word = fold(text).rstrip(".")
    if not _RISING.fullmatch(word) and not _FALLING.fullmatch(word):
        raise ValueError(f"`{text}` is not a direction", "type `likelier`, `less likely` or `cannot say`")
    return bool(_RISING.fullmatch(word))


def estimate(lowest: str, highest: str, best: str, out_of: int, words: Words) -> Range:
    """Any cell may be empty, but not all. A bare number is out of `out_of`."""
    typed = fold(lowest), fold(highest), fold(best)
    if found := _worded(*typed, {fold(word): ends for word, ends in words.items()}, out_of):
        return found
    low, high, middle = _sorted_out(*typed)
    values = _probabilities([_AT_LEAST.sub("", low), _AT_MOST.sub("", high), middle], [low, high, middle], out_of)
    least, most, centre = values[0] or Decimal(0), Decimal(1) if values[1] is None else values[1], values[2]
    if least > most:
        raise ValueError(f"the lowest, {low}, is above the highest, {high}", "swap or correct them")
    if centre is not None and not least <= centre <= most:
        raise ValueError(f"the best estimate, {middle}, is outside its range", "correct one of them")
    if least == most or (centre is not None and not (low or high)):
        return _about(least if centre is None else centre)
    return Range(least, most, centre if centre not in (0, 1) else None)


def _worded(low: str, high: str, best: str, words: Words, out_of: int) -> Range | None:
    """One word alone is its range, and with a word or a number at the other end it gives its own end."""
    low, high = low.rstrip("."), high.rstrip(".")
    if len(said := {low, high, best.rstrip(".")} - {""}) == 1 and (word := min(said)) in words:
        least, most = (Decimal(repr(end)) for end in words[word])
        return Range(least, most, None, word)
    if best in words:
        raise ValueError(f"`{best}` is a range, not a best estimate", "type a number here, or the word alone")
    if low not in words and high not in words:
        return None
    if not (low and high):
        low = high = low or high
    ends = (
        f"{100 * Decimal(repr(words[text][k])):f}%" if text in words else text for k, text in enumerate((low, high))
    )
    return estimate(next(ends), next(ends), best, out_of, {})


def _sorted_out(low: str, high: str, best: str) -> tuple[str, str, str]:
    """One cell may hold the whole range, or say itself which of the three it is."""
    if not (low and high):
        only = low or high or best
        rest = best if low or high else ""
        if _AT_LEAST.match(only) or _AT_MOST.match(only):
            return (only, "", rest) if _AT_LEAST.match(only) else ("", only, rest)
        if len(ends := _BETWEEN.split(only.removeprefix("between "))) == 2 and all(ends):
            # In `1 to 5 in 1000` the last words serve both ends.
            first, last = _FIGURE.fullmatch(bare := _ABOUT.sub("", ends[0])), _FIGURE.fullmatch(ends[1])
            if first and last and first["whole"] and last["number"] == ends[1]:
                hint = f"write both ends in full, as in `{first['number']} in {ends[1]} to {bare}`"
                raise ValueError(f"in `{only}`, {ends[1]} may be a number of cases or what they are out of", hint)
            shared = ends[1][last.end("number") :] if first and last and first["number"] == bare else ""
            return ends[0] + shared, ends[1], rest
        if _ABOUT.match(only) and not rest:
            return "", "", only
    return low, high, best


def _probabilities(texts: list[str], cells: list[str], out_of: int) -> list[Decimal | None]:
    if any(cell and not text for text, cell in zip(texts, cells, strict=True)):
        raise ValueError("a bound has no number", f"type a number from 0 to {out_of:,}")
    figures = {text: _figure(text, out_of) for text in texts if text}
    numbers = [figure.number for figure in figures.values()]
    if max(numbers) <= 1 and any(n % 1 for n in numbers) and not any(figure.out_of for figure in figures.values()):
        value = next(n for n in numbers if n % 1)
        hint = f"type `{value} in {out_of}` for cases, or `{(100 * value).normalize():f}%` if it is a probability"
        raise ValueError(f"`{value}` may be a probability or a number out of {out_of:,}", hint)
    return [rounded(figures[text].number / (figures[text].out_of or out_of)) if text else None for text in texts]


def _figure(text: str, out_of: int) -> _Figure:
    hint = (
        f"type a number from 0 to {out_of:,}, or as in `2.5%`, `1 in 1000` and `about 20`, or one of the spec's `words`"
    )
    if match := _FIGURE.fullmatch(_ABOUT.sub("", text)):
        number, whole = Decimal(match["number"].replace(",", ".").replace("one", "1")), None
        if match["exponent"] and int(match["exponent"]) >= 0:
            number = number.scaleb(int(match["exponent"]))
        elif match["percent"] or match["exponent"]:
            whole = Decimal(10) ** -int(match["exponent"] or -2)
        elif match["whole"] or match["power"]:
            whole = Decimal(re.sub(r"\D", "", match["whole"] or "1")) * _POWERS.get(match["power"], 1)
        limit = out_of if whole is None else whole
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", match["number"]) and 1000 * number <= limit:
            raise ValueError(f"`{match['number']}` may have decimals or thousands", "leave out the separator")
        if number <= limit and limit:
            return _Figure(number, whole)
    raise ValueError(f"`{text}` is not a number out of {out_of:,}", hint)


def _about(value: Decimal) -> Range:
    """A single number is taken to be right within a factor of two in its odds."""
    if value in (0, 1):
        hint = "say how near to that it is, as in `at most 1 in 1000`; what is certain goes under `tables`"
        raise ValueError("this leaves no room for doubt", hint)
    return Range(rounded(value / (2 - value), 2), rounded(2 * value / (1 + value), 2), value)


def rounded(probability: Decimal, digits: int = 6) -> Decimal:
    """To that many digits of its distance from 0 or from 1."""
    context = Context(digits)
    return context.plus(probability) if probability <= 0.5 else 1 - context.plus(1 - probability)
