"""Proposes what to make of a column: a variable with states or cuts, or nothing."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.diagnostics import listing
from bnspec.core.quoting import scalar
from bnspec.core.scales import is_range, plain_order
from bnspec.core.variable import MOST_NUMBERS, MOST_VALUES, Variable, fold, just_inside
from bnspec.data.auto_bins import round_cuts
from bnspec.data.coding.cells import shown
from bnspec.data.coding.states import (
    Question,
    is_marker,
    number_name,
    state_names,
    unclear_region,
    unclear_spellings,
    with_states,
)
from bnspec.data.drafting.profile import Profile

_LIKELY_MARKERS = {"-", "--", "??", "missing", "unknown", "unk", "not known", "don't know", "refused", "no answer"}
_LONGEST_STATE = 150
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"""( \d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.]\d{{2,4}}
         | \d\d?[- ]{_MONTH}[- ]\d{{2,4}} | {_MONTH}[ ]\d\d?,[ ]\d{{4}} ) ([ t]\d.*)?
       | \d\d?:\d\d:\d\d.*""",
    re.VERBOSE,
)
_KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index|rownames?)$|^unnamed: \d+$)|[a-z](ID|Id)$")
_NUMBERED_NAME = re.compile(
    r"id[\W_].*|idnum|[psu]id|seqn?|mrn|eid|(.*[\W_])?(nr|serial)"
    r"|(pat|patient|subj|subject|participant|respondent|customer)[\W_]?(id|no|num|number)?\.?"
    r"|(case|record|row|sample|study|serial|person|household|account)[\W_]?(id|no|num|number)\.?"
)
_SENTINEL = re.compile(r"-?9{2,}(\.9+)?")
_CODE = re.compile(r"-?(9+[6-9]|7+|8+|9)(\.9+)?|-1")
_DOUBTFUL = re.compile(r"[\s<>=]*[+-]?\d+[.,]\d{3}\s*")
_MOST_STRAY_WORDS = 3


@dataclass
class Proposal:
    name: str
    ignored: str = ""
    """Why the column is no variable."""
    leak: str = ""
    """How it gives the target away."""
    may_leak: str = ""
    """How it seems to, where a very good predictor would look the same."""
    states: list[str] = field(default_factory=list)
    ordered: bool = True
    automatic: bool = False
    """Whether `bins: auto` takes the place of `cuts`."""
    cuts: list[float] = field(default_factory=list)
    missing: dict[str, int] = field(default_factory=dict)
    """What is taken for a marker, with its number of cells."""
    suspect: tuple[list[str], str] | None = None
    """Values that may be markers, and why."""
    note: str = ""
    question: Question | None = None
    """What must be answered before the draft runs."""


def propose(column: Profile) -> Proposal:
    proposal = Proposal(column.name)
    if column.categories.declared:
        _declare(proposal, column)
        return proposal
    words = dict(column.words)
    for text in _markers(column):
        proposal.missing[text.strip()] = proposal.missing.get(text.strip(), 0) + words.pop(text)
    others = [text for text in words if text not in column.censored and not _DOUBTFUL.fullmatch(text)]
    if column.doubt and len(others) <= _MOST_STRAY_WORDS * (len(words) + len(column.values) > MOST_NUMBERS):
        raise column.doubt
    values, counts = _without_sentinels(column, proposal)
    cases = int(counts.sum()) + sum(words.values())
    different = len(values) + len(words)
    is_code = any(re.fullmatch(r"0\d+", text) for text in column.numerals)
    strays = [text for text in words if text not in column.censored]
    numeric = not words and not is_code
    is_measured = not is_code and (
        len(values) > MOST_NUMBERS or (not strays and len(values) > max(5, cases / 2) and (values % 1).any())
    )
    kept = set(values.tolist()) if len(values) <= MOST_VALUES else set()
    numerals = {text: n for text, n in column.numerals.items() if float(column.spelled[text] or 0) in kept}
    names = state_names(words | numerals, column.spelled)
    if not cases:
        proposal.ignored = "empty"
    elif not len(values) and all(_DATE.fullmatch(fold(text)) for text in words):
        proposal.ignored = "dates or times"
    elif (numeric or not is_measured) and _is_identifier(column.name, values if numeric else None, different, cases):
        proposal.ignored = "an identifier"
    elif (
        is_measured
        and (len(strays) <= _MOST_STRAY_WORDS or column.categories.codes)
        and not (numeric and unclear_spellings(names, column.spelled))
    ):
        _measure(proposal, column, values, counts, strays)
        if column.guess:
            proposal.note += f"; if {shown(column.guess)} is in the thousands, draft again with `--decimal ,`"
    elif len(values) > MOST_VALUES:
        proposal.ignored = (
            f"more than {MOST_VALUES} different values"
            + f", and {shown(min(strays, default=''))} is no number" * bool(strays)
        )
    else:
        _name_states(proposal, set(names.values()))
        region = unclear_region(proposal.states) if column.gaps["NA"] else None
        proposal.question = None if proposal.ignored else unclear_spellings(names, column.spelled) or region
    return proposal


def listed(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(scalar, texts))}]"


def listed_cuts(cuts: Iterable[float]) -> str:
    return listed(number_name(repr(cut)) for cut in cuts)


def _declare(proposal: Proposal, column: Profile) -> None:
    """The states that the file itself lists."""
    states = [text for text in column.categories.values if text]
    order = states if column.categories.ordered else plain_order(states)
    proposal.states, proposal.ordered = order or states, order is not None
    proposal.ignored = f"more than {MOST_VALUES} different values" * (len(states) > MOST_VALUES)
    _suspect_state(proposal)


def _markers(column: Profile) -> list[str]:
    """The words that stand for unknown values, beyond the default ones."""
    likely = _LIKELY_MARKERS if len(column.values) > MOST_NUMBERS else ()
    sentinels = {label for label, code in column.categories.codes.items() if _is_sentinel(code, column.values)}
    return [text for text in column.words if is_marker(text, column.words) or fold(text) in likely or text in sentinels]


def _is_sentinel(name: str, others: Floats) -> bool:
    return bool(_SENTINEL.fullmatch(name)) and len(others) > 1 and _is_apart(float(name), others)


def _is_apart(value: float, others: Floats) -> bool:
    """Whether a number lies far outside the rest."""
    return bool(np.abs(others - value).min() > np.ptp(others) or value < 0 <= others.min())


def _codes(values: Floats) -> list[str]:
    """The first values, as far as they look like a survey's codes for no answer and lie apart from the rest."""
    names = list(takewhile(_CODE.fullmatch, (number_name(repr(float(value))) for value in values[:-2])))
    while names and not _is_apart(float(names[-1]), values[len(names) :]):
        names.pop()
    return names


def _without_sentinels(column: Profile, proposal: Proposal) -> tuple[Floats, Ints]:
    """Codes are markers if one of them is all nines, as in 97, 98 and 99. Otherwise they are only suspect."""
    values, counts, doubtful = column.values, column.counts, list[str]()
    for step in (1, -1):
        codes = _codes(values[::step])
        if any(map(_SENTINEL.fullmatch, codes)):
            proposal.missing |= zip(codes, counts[::step].tolist(), strict=False)
            values, counts = values[::step][len(codes) :][::step], counts[::step][len(codes) :][::step]
        elif codes != ["-1"] or values[-1] > 1:
            doubtful += codes[::step]
    if doubtful:
        proposal.suspect = (
            doubtful,
            "the other values lie apart" + "; if so, take it out of `states`" * (len(values) <= MOST_NUMBERS),
        )
    elif (
        len(values) > MOST_NUMBERS
        and values[0] == 0
        and counts[0] > 1
        and values[1] > 4 * np.median(np.diff(values[1:12]))
    ):
        proposal.suspect = ["0"], f"{counts[0]:,} zeros, and then nothing below {values[1]:.7g}; if so, write `bins: 3`"
    return values, counts


def _is_identifier(name: str, values: Floats | None, different: int, cases: int) -> bool:
    if values is not None and (values % 1).any():
        return False
    is_named = _KEY_NAME.search(name) or (values is not None and _NUMBERED_NAME.fullmatch(fold(name)))
    if is_named and (different > MOST_NUMBERS or different == cases > 2):
        return True
    if different < cases or cases <= MOST_NUMBERS:
        return False
    if values is None or np.ptp(values) < 1.2 * cases:
        return True
    # The birthday problem: so many measurements, so close together, would have had ten ties or more.
    low, high = np.quantile(values, [0.25, 0.75])
    return bool(cases**2 / (4 * (high - low)) > 10)


def _measure(proposal: Proposal, column: Profile, values: Floats, counts: Ints, strays: list[str]) -> None:
    """Cuts for a column of numbers, and a question if it has a few words."""
    _cut(proposal, values, counts)
    bounds = {text: censored for text, censored in column.censored.items() if text not in proposal.missing}
    if bounds:
        _cut_censored(proposal, values, counts, bounds, column.words)
    if not strays or proposal.ignored:
        return
    if column.categories.codes.keys() >= set(strays):
        proposal.suspect = strays[:1], f"a label is read as its number, here {column.categories.codes[strays[0]]}"
        return
    words = listed(dict.fromkeys(text.strip() for text in strays))
    bins = [f"bin{k + 1}: []" for k in range(len(proposal.cuts) + 1)]
    lowest, highest = ", ".join([f"bin1: {words}", *bins[1:]]), ", ".join([*bins[:-1], f"bin{len(bins)}: {words}"])
    missing = listed([*proposal.missing, *dict.fromkeys(text.strip() for text in strays)])
    choices = {
        f"missing: {missing}": "if it is not known"
        + "; it takes the place of any `missing` above" * bool(proposal.missing),
        f"states: {{{lowest}}}": "if it is a low value",
        f"states: {{{highest}}}": "if it is a high value",
    }
    text = f"what does {listing(shown(text).strip('`') for text in strays)} mean among the numbers"
    proposal.question = Question(text, choices)


def _cut_censored(
    proposal: Proposal, values: Floats, counts: Ints, bounds: Mapping[str, tuple[str, float]], cells: Mapping[str, int]
) -> None:
    """Cuts that no value such as `<5` straddles."""
    inside = {text: just_inside(*censored) for text, censored in bounds.items()}
    below = max((inside[text] for text, (sign, _) in bounds.items() if "<" in sign), default=-math.inf)
    highest = min((limit for sign, limit in bounds.values() if ">" in sign), default=math.inf)
    places = np.r_[values, [limit for _, limit in bounds.values()]]
    lowest = places[places > below].min(initial=math.inf)
    if lowest > highest or math.isinf(lowest):
        proposal.ignored = f"any cut would straddle a value such as {shown(min(bounds))}"
        return
    shares = round_cuts(np.r_[values, [*inside.values()]], np.r_[counts, [cells[text] for text in bounds]], 3)
    proposal.cuts = sorted({float(f"{cut:.15g}") for cut in np.clip(shares, lowest, highest)})
    proposal.note = f"from {values[0]:.7g} to {values[-1]:.7g}; no cut may lie within {shown(min(bounds))}"


def _cut(proposal: Proposal, values: Floats, counts: Ints) -> None:
    proposal.note = f"from {values[0]:.7g} to {values[-1]:.7g}"
    proposal.cuts = list(round_cuts(values, counts, 3 if counts.sum() >= 60 else 2))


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
    ranges = [state for state in found.states if is_range(state)]
    if order is None and len(ranges) > len(names) / 2 and (partly := plain_order(ranges)):
        others = [state for state in found.states if state not in ranges]
        proposal.states = [*others, *partly]
        proposal.note = f"if {shown(others[0])} is a step of this scale, put it in its place and delete this line"
    _suspect_state(proposal)


def _suspect_state(proposal: Proposal) -> None:
    if suspect := next((state for state in proposal.states if fold(state) in {*_LIKELY_MARKERS, "nd"}), None):
        proposal.suspect = (
            ([suspect], "if so, take it out of `states`") if suspect != "-" or not proposal.ordered else None
        )
