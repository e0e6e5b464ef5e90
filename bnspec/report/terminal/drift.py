"""Drift from a lock file as terminal text: its cause, then the largest changes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bnspec.core.diagnostics import listing
from bnspec.core.quoting import cell_text, quote
from bnspec.report.terminal.comparisons import Section, change_sections, sections_text, where
from bnspec.report.wording import percent

if TYPE_CHECKING:
    from bnspec.evaluation.drift import Drift
    from bnspec.evaluation.shift import Shift

_MOST_SHIFTS = 5
_OLD_LOCK = "the lock does not say what it was built from, so new cases may count as drift; `--update` records that"
_OLD_RELEASE = (
    "the first release wrote the lock, and tables are fitted otherwise since; "
    "such a lock cannot tell whether the spec or the data changed too"
)
_CAUSES = {
    "nothing": (
        "",
        "the spec and the data are as they were: the lock was edited, or another release of bnspec wrote it",
    ),
    "seed": ("only the seed changed", ""),
    "order": (
        "only the order of the spec changed",
        "only the order of the spec changed, but the model moved: the lock was edited, or another release wrote it",
    ),
    "spec": ("the spec changed, within what is allowed; `--update` records that", "the spec changed"),
    "data": ("the data changed, within what is allowed", "the data changed"),
    "both": (
        "the spec and the data changed, within what is allowed; `--update` records that",
        "the spec and the data both changed, so every move counts",
    ),
    "release": (
        "the data and the release of bnspec changed, within what is allowed; `--update` records that",
        "the data and the release of bnspec both changed, so every move counts",
    ),
    "batch": ("the lock has no profile of its cases, so the new ones were not tested for drift", ""),
    "unknown": (_OLD_LOCK, _OLD_RELEASE),
}
"""What to say of each cause without drift, and with it."""


def cause_text(drift: Drift) -> str:
    if drift.cause in ("data", "batch") and drift.shifts is not None:
        if drift.shifts:
            return "the new cases differ from those of the lock by more than sampling explains"
        if drift.drifted:
            how = "" if drift.undecided else " by no more than sampling explains"
            return f"the data changed{how}, {'but' if how else 'and'} the model moved too far"
        if drift.undecided:
            return "the lock has too few cases to tell whether the new ones differ from them"
        excused = " or `drift.probability` allows" * bool(drift.probability_allowed)
        return f"the new cases differ from those of the lock by no more than sampling explains{excused}"
    if drift.suppressed_moved:
        return "the spec changed, and moved table rows with fewer than five cases, which the lock does not show"
    if drift.intervals_moved:
        return f"the spec changed, and with it the intervals of {listing(drift.intervals_moved)}"
    return _CAUSES[drift.cause][drift.drifted]


def drift_sections(drift: Drift) -> list[Section]:
    shifts = drift.shifts or ()
    title = f"columns that shifted: {len(shifts):,}" + f", the clearest {_MOST_SHIFTS}" * (len(shifts) > _MOST_SHIFTS)
    rows = [[percent(s.before, 1), "to", percent(s.after, 1), _p(s.p_value), _share(s)] for s in shifts[:_MOST_SHIFTS]]
    absent = ("not tested, since the batch has no column for them", [[quote(name)] for name in drift.absent])
    skipped = ("checks that need those, and were skipped", [[text] for text in drift.skipped])
    unsure = ("may have shifted, as far as the lock's rounded counts show", [[quote(name)] for name in drift.undecided])
    masked: list[Section] = [("these numbers are masked, as a lock file's are", None)]
    masked *= drift.masked and bool(drift.rows or drift.outputs)
    return [(title, rows), unsure, *change_sections(drift), *masked, absent, skipped]


def drift_text(drift: Drift) -> str:
    return "\n".join(filter(None, [cause_text(drift), sections_text(drift_sections(drift), "\n")]))


def _share(shift: Shift) -> str:
    if shift.kind == "missing":
        return f"missing({quote(shift.variable)})"
    return cell_text(shift.variable, shift.state, shift.given.items()) + where(shift.ranges)


def _p(value: float) -> str:
    return f"p = {value:.1g}" if value > 1e-12 else "p < 1e-12"
