"""Finds the columns that give an outcome away, and so cannot be known when it is to be predicted."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from bnspec.core.arrays import Floats, Ints
from bnspec.core.names import name_words
from bnspec.core.scales import affirmative
from bnspec.core.variable import DEFAULT_MISSING, Variable, number
from bnspec.data.coding.read import read_cases
from bnspec.data.drafting.columns import Proposal
from bnspec.data.drafting.profile import FileProfile

_SLIPS = 0.03
"""Of the errors made without the column, the share that may remain with it."""
_CHANCE = 1e-5
_NEAR = 1.2
"""From a cut to the median of the tail that it cuts off, in quartile ranges: 0.8 if normal, and 1 if flat."""
_EVENT = r"death|dead|died|die|mortality|event|censor\w*|relapse|recur\w*|progression|surviv\w*|os|[pdre]fs"
_UNIT = r"(time|days?|weeks?|months?|years?|yrs|duration|length)"
_FOLLOW_UP = re.compile(
    rf"\b((follow ?up|fu|surv|{_EVENT}) ?{_UNIT}|{_UNIT} (to|until) ({_EVENT}))\b"
    rf"|\b{_UNIT} ((to|of) )?(last )?follow ?up\b|^(follow ?up|lenfol|tte)$"
)


def find_leaks(found: FileProfile, proposals: Sequence[Proposal], outcome: Proposal, weight: str | None) -> None:
    """Sets each one's `leak` or `may_leak`. `weight` is the column that counts each row's cases."""
    others = [own for own in proposals if own is not outcome and not own.ignored]
    for own in others:
        if (own.cuts or all(number(state) is not None for state in own.states)) and _is_follow_up(own.name, outcome):
            own.leak = "it is a time of follow-up, which ends with the outcome"
    if outcome.question or not (others := [own for own in others if not own.question]):
        return
    variables = [_variable(own) for own in (outcome, *others)]
    source = replace(found.source, unknown="missing", weight=weight)
    bins = [v for v, own in enumerate(others, 1) if own.automatic]
    unread = [own.name for own in found.columns if own.name not in {weight, *(own.name for own in variables)}]
    cases = read_cases(source, variables, bins=bins, ignore=unread)
    rows = cases.codes[0] < variables[0].size
    outcomes, weights = cases.codes[0, rows].astype(np.int64), cases.weights[rows]
    for v, own in enumerate(others, 1):
        known = cases.codes[v, rows] < variables[v].size
        levels = cases.codes[v, rows][known].astype(np.int64)
        numbers = cases.numbers[v][rows][known] if v in bins and known.any() else None
        if numbers is not None:
            levels = _thresholds(numbers, outcomes[known], weights[known])
        values, gaps = _counts(levels, outcomes[known], weights[known]), _counts(known * 1, outcomes, weights)
        own.leak = _filled_for_one(gaps, variables[0]) or own.leak
        # Goodman and Kruskal's lambda is near 1.
        total, right = values.sum(), values.max(axis=1).sum()
        if total - right <= _SLIPS * (total - values.sum(axis=0).max()) and _is_significant(values):
            reason = f"it alone gives `{outcome.name}` in {int(right):,} of {int(total):,} cases"
            is_copy = right == total if numbers is None else _is_cut(numbers, levels)
            if is_copy or _names_event(own):
                own.leak = reason
            else:
                own.may_leak = reason


def _variable(own: Proposal) -> Variable:
    missing = (*DEFAULT_MISSING, *own.missing)
    states = tuple(own.states or (f"bin{k + 1}" for k in range(len(own.cuts) + 1)))
    return Variable(own.name, states, cuts=() if own.automatic else tuple(own.cuts), missing=missing)


def _names_event(own: Proposal) -> bool:
    return bool(re.search(rf"\b({_EVENT})\b", name_words(" ".join([own.name, *own.states]))))


def _is_follow_up(name: str, outcome: Proposal) -> bool:
    """No count can tell such a time from a good predictor, so its name must."""
    if outcome.cuts:
        return False
    is_flag = len(outcome.states) == 2 and affirmative(outcome.states) is not None
    is_coded = is_flag or all(number(state) is not None for state in outcome.states)
    is_status = name_words(outcome.name) == "status" and is_coded
    if (_names_event(outcome) or is_status) and re.fullmatch("[a-z]? ?time|days|months", name_words(name)):
        return True
    own = rf"{_UNIT} (to|until) {re.escape(name_words(outcome.name))}"
    return bool(_FOLLOW_UP.search(name_words(name)) or re.fullmatch(own, name_words(name)))


def _thresholds(values: Floats, outcomes: Ints, weights: Ints) -> Ints:
    """Bins that would be the outcome's states, if it were cut from these numbers."""
    order, totals = np.argsort(values), np.bincount(outcomes, weights)
    ranks = np.bincount(outcomes[order], weights[order] * weights[order].cumsum().astype(float)) / np.maximum(totals, 1)
    ends = totals[np.argsort(ranks)].cumsum()[:-1]
    return np.searchsorted(values[order][np.searchsorted(weights[order].cumsum(), ends)], values)


def _is_cut(values: Floats, levels: Ints) -> bool:
    """Whether the cases crowd up to each threshold, as if it defined the outcome. Distinct groups thin out there."""
    groups = [np.quantile(values[levels == k], [0, 0.25, 0.5, 0.75, 1]) for k in np.unique(levels)]
    return all(
        below[4] > above[2] - _NEAR * (above[3] - above[1]) or above[0] < below[2] + _NEAR * (below[3] - below[1])
        for below, above in pairwise(groups)
    )


def _counts(levels: Ints, outcomes: Ints, weights: Ints) -> Floats:
    counts = np.zeros((levels.max(initial=1) + 1, outcomes.max(initial=0) + 1))
    np.add.at(counts, (levels, outcomes), weights)
    return counts


def _filled_for_one(gaps: Floats, outcome: Variable) -> str:
    """From the outcome's counts by whether the column has a value."""
    k = int((gaps[1] / np.maximum(gaps.sum(axis=0), 1)).argmax())
    expected = gaps[1].sum() * (1 - gaps[:, k].sum() / max(gaps.sum(), 1))
    if gaps[1].sum() - gaps[1, k] <= _SLIPS * expected and _is_significant(gaps):
        return f"it is filled in only where `{outcome.name}` is `{outcome.states[k]}`"
    return ""


def _is_significant(counts: Floats) -> bool:
    """By the G-test."""
    from scipy.special import chdtrc, xlogy

    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return False
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return bool(chdtrc(freedom, 2 * xlogy(counts, counts / expected).sum()) < _CHANCE)
