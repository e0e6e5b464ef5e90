"""Check results as terminal text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from bnspec.pipeline.check_records import CheckResult, Status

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
