"""Check results, and what `bnspec check` found, as terminal text."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from bnspec.evaluation.lock import CheckedSpec
from bnspec.evaluation.records import CheckResult, Status
from bnspec.report.terminal.drift import drift_text

WORDS: dict[Status, str] = {"passed": "passed", "failed": "FAILED", "cannot_run": "CANNOT RUN"}


def check_lines(results: Sequence[CheckResult]) -> str:
    """Each check with what was found, and a tally."""
    width = max((len(WORDS[result.status]) for result in results), default=0)
    lines = []
    for result in results:
        origin = result.origin
        lines.append(f"{WORDS[result.status]:{width}}  {origin.text}")
        details = result.message.splitlines()
        if not result.passed:
            details += [f"why: {origin.why}"] * bool(origin.why) + [f"--> {origin.span}"]
        lines += [f"{'':{width}}    {detail}" for detail in details]
    return "\n".join([*lines, tally(results)])


def tally(results: Sequence[CheckResult]) -> str:
    counts = Counter(result.status for result in results)
    parts = [f"{counts[status]} {word.lower()}" for status, word in WORDS.items() if counts[status]]
    return f"checks: {', '.join(parts) or 'none'}"


def verdict(checked: CheckedSpec) -> str:
    return "BAD INPUT" if checked.errors else "ok" if checked.ok else "FAILED"


def lock_words(checked: CheckedSpec) -> str:
    """What stands before the lock file's name."""
    if checked.updated:
        return "wrote"
    if checked.drift:
        untested = checked.drift.undecided or (checked.drift.cause == "batch" and checked.drift.shifts is None)
        return "DRIFTED from" if checked.drift.drifted else "used" if untested else "agrees with"
    return "" if checked.errors else "none (`--update` writes one)"


def checked_text(checked: CheckedSpec) -> str:
    drift = checked.drift
    parts = [check_lines(checked.checks)] if checked.checks or not checked.errors else []
    if words := lock_words(checked):
        parts.append(f"lock: {words} {checked.lock or ''}".rstrip())
    if drift and (drift.drifted or not checked.updated) and (details := drift_text(drift)):
        parts.append(textwrap.indent(details, "  "))
    if drift and drift.drifted and not checked.updated and drift.cause != "batch":
        parts.append("  if this is meant, accept it with `--update`")
    return "\n".join([f"{checked.spec}: {verdict(checked)}", *(textwrap.indent(part, "  ") for part in parts)])
