"""Finds the states of a column that declares none."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache

from bnspec.core.diagnostics import listing
from bnspec.core.quoting import scalar
from bnspec.core.scales import plain_order
from bnspec.core.variable import Variable, fold, number, tidy

SHEET_ERROR = re.compile(r"#(N/A|NAME\?|(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC)!)")
_MARKERS = {"*", ".", "..", "null", "<na>", "n.a.", "n/d", "\\n", "#na"}
_STATA_MARKER = re.compile(r"\.[a-z_]")
_REGIONS = {"EU", "EMEA", "APAC", "LATAM"}
_GENOTYPE = re.compile(r"(([a-z])[/|]?\2 ?)+")
_PADDED = re.compile(r"0\d+", re.ASCII)


def is_marker(text: str, others: Container[str]) -> bool:
    """Whether some program writes `text` for a missing cell. Beside `**`, a star is a rating. `Nat` is a name."""
    is_known = fold(text) in _MARKERS or SHEET_ERROR.fullmatch(text) or _STATA_MARKER.fullmatch(fold(text))
    return bool(is_known or text.strip() == "NaT") and text * 2 not in others


@lru_cache(maxsize=4096)
def natural(text: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key that puts `x2` before `x10`."""
    parts = re.split(r"([0-9]+)", fold(text))
    return [(len(part.lstrip("0")), part.lstrip("0")) if i % 2 else part for i, part in enumerate(parts)], text


def number_name(text: str) -> str:
    """One spelling for each number. Zeros in front mark a code, such as a postcode, and stay."""
    value = Decimal(text)
    if _PADDED.fullmatch(text) or abs(value.adjusted()) > 40:
        return text if value or _PADDED.fullmatch(text) else "0"
    name = f"{value:f}"
    return (name.rstrip("0").rstrip(".") if "." in name else name) if value else "0"


def state_names(cases: Mapping[str, int], numbers: Mapping[str, str | None]) -> dict[str, str]:
    """The state of each text. Of spellings that differ in case alone, the commonest names the state.

    Beside a genotype such as `Aa`, case is what tells the states apart.
    """
    numeric = all(numbers[text] is not None for text in cases)
    spellings: dict[str, Counter[str]] = {}
    names = {}
    for text, count in cases.items():
        spelled = numbers[text]
        # Among words, `1,2` is more likely a list than a number.
        is_number = spelled is not None and (numeric or number(text) is not None or text.count(",") == 0)
        names[text] = number_name(spelled) if spelled and is_number else tidy(text)
        spellings.setdefault(fold(names[text]), Counter())[names[text]] += count
    if spellings.keys() <= {"true", "false"}:
        return {text: fold(name) for text, name in names.items()}
    chosen = {key: max(counts, key=lambda name: (counts[name], name)) for key, counts in spellings.items()}
    genotypes = {name for name in names.values() if _GENOTYPE.fullmatch(fold(name))}
    if all(name.isupper() or name.islower() for name in genotypes):  # `XX` and `xx` alone may be a slip
        genotypes.clear()
    return {
        text: unicodedata.normalize("NFKC", name) if name in genotypes else chosen[fold(name)]
        for text, name in names.items()
    }


@dataclass(frozen=True)
class Question:
    """What the data leave open, and the line of a spec that gives each answer."""

    text: str
    choices: Mapping[str, str]
    """Each line, with when it is right."""


def unclear_markers(states: Collection[str], known: Sequence[str]) -> Question | None:
    """Asks about values such as `.` and `NULL`. As states they would take their share from the others."""
    if not (markers := sorted(state for state in states if is_marker(state, states))):
        return None
    lists = (*known, *markers), with_states(Variable("", ()), states).states
    missing, every = (", ".join(map(scalar, own)) for own in lists)
    choices = {
        f"missing: [{missing}]": "if so; or under `data`, for every column",
        f"states: [{every}]": "if it is a state",
    }
    return Question(f"does {listing(markers)} mean not known", choices)


def unclear_region(states: Collection[str]) -> Question | None:
    """For a column in which `NA` was read as a gap."""
    if _REGIONS.isdisjoint(states):
        return None
    wider, known = (", ".join(map(scalar, sorted(own))) for own in ([*states, "NA"], states))
    choices = {f"states: [{wider}]": "if so", f"states: [{known}]": "if it means not known"}
    return Question("is `NA` North America", choices)


def unclear_spellings(names: Mapping[str, str], numbers: Mapping[str, str | None]) -> Question | None:
    """Asks about texts that `state_names` has joined but that may differ, as `mL` and `ML`, or `1.1` and `1.10`."""
    if len(set(names.values())) == len(names):
        return None
    groups: dict[str, dict[str, str | None]] = {}
    for text in sorted(names, key=natural):
        groups.setdefault(names[text], {})[tidy(text)] = numbers[text]
    is_known = len(groups) > 1 and (plain_order(list(groups)) is not None or {*map(fold, groups)} == {"m", "f"})
    unclear = {
        name: list(texts)
        for name, texts in groups.items()
        if len(texts) > 1
        and (_may_be_codes(texts.values()) if number(name) is not None else not (is_known or _is_one_word(texts)))
    }
    if not unclear:
        return None
    states = with_states(Variable("", ()), groups).states
    apart = ", ".join(scalar(text) for name in states for text in unclear.get(name, [name]))
    others = {name: ", ".join(scalar(text) for text in unclear.get(name, ()) if text != name) for name in states}
    joined = ", ".join(f"{scalar(name)}: [{texts}]" for name, texts in others.items())
    return Question(
        f"are {listing(unclear[min(unclear)])} one state",
        {f"states: [{apart}]": "if they differ", f"states: {{{joined}}}": "if they are the same"},
    )


def _may_be_codes(spellings: Iterable[str | None]) -> bool:
    """`1.0` is `1`, but item `1.10` of a list is not item `1.1`."""
    decimals = {text.partition(".")[2] for text in spellings if text and "e" not in text}
    return len(decimals) > 1 and any(digits.strip("0") for digits in decimals)


def _is_one_word(spellings: Iterable[str]) -> bool:
    """Whether they are a word or phrase in lower case, in capitals or capitalised, and not short symbols."""
    words = [re.findall(r"[^\W\d_]+", re.sub("['\u2019]", "", text)) for text in spellings]
    differing = [forms for forms in map(set, zip(*words, strict=False)) if len(forms) > 1]
    usual = all(form in (form.lower(), form.upper(), form.capitalize()) for forms in differing for form in forms)
    folded = (fold(min(forms)) for forms in differing)
    is_word = ((len(form) > 2 and not _GENOTYPE.fullmatch(form)) or form in ("no", "ok") for form in folded)
    return not differing or (usual and any(is_word))


def with_states(variable: Variable, names: Iterable[str], order: Sequence[str] = ()) -> Variable:
    """`variable` with these states: in the given `order`, else by value if they are numbers, else in natural order."""
    if order:
        return replace(variable, states=tuple(dict.fromkeys(order)), ordered=True)
    values = {name: number(name) for name in set(names)}
    numeric = sorted((value, name) for name, value in values.items() if value is not None)
    words = sorted((name for name, value in values.items() if value is None), key=natural)
    return replace(variable, states=(*(name for _, name in numeric), *words), ordered=not words)
