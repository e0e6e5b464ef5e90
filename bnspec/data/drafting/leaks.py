"""Finds the columns that give an outcome away, and so cannot be known when it is to be predicted."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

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
_EVENT = r"death|dead|died|die|mortality|event|censor\w*|relapse|recur\w*|progression|surviv\w*|os|[pdre]fs"
_UNIT = r"(time|days?|weeks?|months?|years?|yrs|duration|length)"
_FOLLOW_UP = re.compile(
    rf"\b((follow ?up|fu|surv|{_EVENT}) ?{_UNIT}|{_UNIT} (to|until) ({_EVENT}))\b"
    rf"|\b{_UNIT} ((to|of) )?(last )?follow ?up\b|^(follow ?up|lenfol|tte)$"
)


def find_leaks(found: FileProfile, proposals: Sequence[Proposal], outcome: Proposal, weight: str | None) -> None:
    """Sets each one's `leak`. `weight` is the column that counts each row's cases."""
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
        if v in bins and known.any():
            levels = _thresholds(cases.numbers[v][rows][known], outcomes[known], weights[known])
        values, gaps = _counts(levels, outcomes[known], weights[known]), _counts(known * 1, outcomes, weights)
        own.leak = next(_reasons(values, gaps, variables[0]), own.leak)


def _variable(own: Proposal) -> Variable:
    missing = (*DEFAULT_MISSING, *own.missing)
    states = tuple(own.states or (f"bin{k + 1}" for k in range(len(own.cuts) + 1)))
    return Variable(own.name, states, cuts=() if own.automatic else tuple(own.cuts), missing=missing)


def _is_follow_up(name: str, outcome: Proposal) -> bool:
    """No count can tell such a time from a good predictor, so its name must."""
    if outcome.cuts:
        return False
    is_flag = len(outcome.states) == 2 and affirmative(outcome.states) is not None
    is_coded = is_flag or all(number(state) is not None for state in outcome.states)
    is_event = re.search(rf"\b({_EVENT})\b", name_words(" ".join([outcome.name, *outcome.states])))
    is_status = name_words(outcome.name) == "status" and is_coded
    if (is_event or is_status) and re.fullmatch("[a-z]? ?time|days|months", name_words(name)):
        return True
    own = rf"{_UNIT} (to|until) {re.escape(name_words(outcome.name))}"
    return bool(_FOLLOW_UP.search(name_words(name)) or re.fullmatch(own, name_words(name)))


def _thresholds(values: Floats, outcomes: Ints, weights: Ints) -> Ints:
    """Bins that would be the outcome's states, if it were cut from these numbers."""
    order, totals = np.argsort(values), np.bincount(outcomes, weights)
    ranks = np.bincount(outcomes[order], weights[order] * weights[order].cumsum().astype(float)) / np.maximum(totals, 1)
    ends = totals[np.argsort(ranks)].cumsum()[:-1]
    return np.searchsorted(values[order][np.searchsorted(weights[order].cumsum(), ends)], values)


def _counts(levels: Ints, outcomes: Ints, weights: Ints) -> Floats:
    counts = np.zeros((levels.max(initial=1) + 1, outcomes.max(initial=0) + 1))
    np.add.at(counts, (levels, outcomes), weights)
    return counts


def _reasons(values: Floats, gaps: Floats, outcome: Variable) -> Iterator[str]:
    """From the outcome's counts by the column's values, and by whether it has one."""
    # Goodman and Kruskal's lambda is near 1.
    errors, errors_without = values.sum() - values.max(axis=1).sum(), values.sum() - values.sum(axis=0).max()
    if errors <= _SLIPS * errors_without and _is_significant(values):
        yield f"it alone gives `{outcome.name}` in {int(values.sum() - errors):,} of {int(values.sum()):,} cases"
    k = int((gaps[1] / np.maximum(gaps.sum(axis=0), 1)).argmax())
    expected = gaps[1].sum() * (1 - gaps[:, k].sum() / max(gaps.sum(), 1))
    if gaps[1].sum() - gaps[1, k] <= _SLIPS * expected and _is_significant(gaps):
        yield f"it is filled in only where `{outcome.name}` is `{outcome.states[k]}`"


def _is_significant(counts: Floats) -> bool:
    """By the G-test."""
    from scipy.special import chdtrc, xlogy

    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return False
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    return bool(chdtrc(freedom, 2 * xlogy(counts, counts / expected).sum()) < _CHANCE)
