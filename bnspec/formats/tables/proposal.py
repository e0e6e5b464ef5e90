"""Proposes what to make of a column: a variable with states, bins or cuts, or nothing."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.cases import quantiles
from bnspec.core.scales import plain_order
from bnspec.core.variable import Variable, fold
from bnspec.formats.tables.cells import shown
from bnspec.formats.tables.profile import Profile
from bnspec.formats.tables.states import MOST_NUMBERS, MOST_VALUES, is_marker, number_name, state_names, with_states

_LIKELY_MARKERS = {"-", "--", "??", "missing", "unknown", "unk", "nd", "not known", "don't know"}
_LONGEST_STATE = 150
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"""( \d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.]\d{{2,4}}
         | \d\d?[- ]{_MONTH}[- ]\d{{2,4}} | {_MONTH}[ ]\d\d?,[ ]\d{{4}} ) ([ t]\d.*)?
       | \d\d?:\d\d:\d\d.*""",
    re.VERBOSE,
)
_KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index|rownames?)$|^unnamed: \d+$)|[a-z](ID|Id)$")
_SENTINEL = re.compile(r"-?9{2,}(\.9+)?")


@dataclass
class Proposal:
    name: str
    ignored: str = ""
    """Why the column is no variable."""
    states: list[str] = field(default_factory=list)
    ordered: bool = True
    bins: int = 0
    cuts: list[float] = field(default_factory=list)
    missing: dict[str, int] = field(default_factory=dict)
    """What is taken for a marker, with its number of cells."""
    suspect: tuple[str, str] | None = None
    """A value that may be a marker, and why."""
    note: str = ""


def propose(column: Profile, rows: int) -> Proposal:
    proposal = Proposal(column.name)
    words = dict(column.words)
    for text in _markers(column):
        proposal.missing[text.strip()] = proposal.missing.get(text.strip(), 0) + words.pop(text)
    if column.doubt and all(re.fullmatch(r"\s*[+-]?\d+[.,]\d{3}\s*", text) for text in words):
        raise column.doubt
    values, counts = _without_sentinels(column, proposal)
    cases = int(counts.sum()) + sum(words.values())
    different = len(values) + len(words)
    is_code = any(re.fullmatch(r"0\d+", text) for text in column.numerals)
    numeric = not words and not is_code
    if not cases:
        proposal.ignored = "empty"
    elif not len(values) and all(_DATE.fullmatch(fold(text)) for text in words):
        proposal.ignored = "dates or times"
    elif _is_identifier(column.name, values if numeric else None, different, cases):
        proposal.ignored = "an identifier"
    elif numeric and (different > MOST_NUMBERS or (different > max(5, cases / 2) and (values % 1).any())):
        _cut(proposal, values, counts)
    elif len(values) > MOST_VALUES:
        proposal.ignored = (
            f"more than {MOST_VALUES} different values"
            + f", and {shown(min(words, default=''))} is no number" * bool(words)
        )
    else:
        kept = set(values.tolist())
        numerals = {text: n for text, n in column.numerals.items() if float(column.spelled[text] or 0) in kept}
        _name_states(proposal, set(state_names(words | numerals, column.spelled).values()))
    return proposal


def _markers(column: Profile) -> list[str]:
    """The words that stand for unknown values, beyond the default ones."""
    if len(column.values) > MOST_NUMBERS and len(column.words) <= 3 and not column.doubt:
        return list(column.words)
    likely = _LIKELY_MARKERS | {"none"} if len(column.values) > MOST_NUMBERS else ()
    return [text for text in column.words if is_marker(text, column.words) or fold(text) in likely]


def _without_sentinels(column: Profile, proposal: Proposal) -> tuple[Floats, Ints]:
    """Takes a number such as -999 for a marker when it lies far outside the rest."""
    values, counts = column.values, column.counts
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        if len(values) < 3 or not _SENTINEL.fullmatch(name := number_name(repr(float(values[end])))):
            continue
        others = values[rest]
        if np.abs(others - values[end]).min() > np.ptp(others) or values[end] < 0 <= others[0]:
            proposal.missing[name] = int(counts[end])
            values, counts = others, counts[rest]
    if len(values) > 2 and values[0] in (-1, -9) and values[1] >= 0 and values[-1] > 1:
        proposal.suspect = f"{values[0]:.7g}", "the only negative value"
    elif (
        len(values) > MOST_NUMBERS
        and values[0] == 0
        and counts[0] > 1
        and values[1] > 4 * np.median(np.diff(values[1:12]))
    ):
        proposal.suspect = "0", f"{counts[0]:,} zeros, and then nothing below {values[1]:.7g}; if so, write `bins: 3`"
    return values, counts


def _is_identifier(name: str, values: Floats | None, different: int, cases: int) -> bool:
    if _KEY_NAME.search(name) and (different > MOST_NUMBERS or different == cases > 2):
        return values is None or not (values % 1).any()
    if different < cases or cases <= MOST_NUMBERS:
        return False
    return values is None or bool(not (values % 1).any() and np.ptp(values) < 1.2 * cases)


def _cut(proposal: Proposal, values: Floats, counts: Ints) -> None:
    cases = int(counts.sum())
    proposal.note = f"from {values[0]:.7g} to {values[-1]:.7g}"
    bins = 3 if cases >= 60 else 2
    # Cross-validation finds the cuts again on parts of the rows, so they must stay apart with room to spare.
    margin = min(0.15, max(0.02, 1.5 / cases**0.5))
    shares = [0, *(k / bins + side for k in range(1, bins) for side in (-margin, margin))]
    at = np.searchsorted(np.cumsum(counts), np.multiply(shares, cases), side="right")
    if (at[:-1:2] < at[1::2]).all():
        proposal.bins = bins
        return
    commonest = int(counts.argmax())
    proposal.note += f"; {counts[commonest] / cases:.0%} are {values[commonest]:.7g}, so equal bins would tie"
    if commonest == 0:
        cuts = [values[1], *quantiles(values[1:], counts[1:], 2)]
    else:
        cuts = list(values[commonest : commonest + 2])
    proposal.cuts = sorted(set(map(float, cuts)))


def _name_states(proposal: Proposal, names: set[str]) -> None:
    if len(names) > MOST_VALUES:
        proposal.ignored = f"more than {MOST_VALUES} different values"
        return
    if max(map(len, names)) > _LONGEST_STATE:
        proposal.ignored = "free text"
        return
    found = with_states(Variable(proposal.name, ()), names)
    order = list(found.states) if found.ordered else plain_order(found.states)
    proposal.states, proposal.ordered = order or list(found.states), order is not None
    if order is None and (suspect := next((state for state in found.states if fold(state) in _LIKELY_MARKERS), None)):
        proposal.suspect = suspect, "if so, take it out of `states`"
