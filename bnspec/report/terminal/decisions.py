"""Advice on decisions, and outputs under scenarios, as terminal text."""

import textwrap
from collections.abc import Sequence

from bnspec.core.names import Names
from bnspec.evaluation.outputs import OutputRecord
from bnspec.inference.decisions.advice import Advice
from bnspec.report.decisions import belief_words, estimate_cells, policy_lines, worth
from bnspec.report.terminal.columns import columns
from bnspec.report.wording import percent

_MOST = 8


def advice_text(advice: Advice, names: Names) -> str:
    parts = [policy_text(advice, names)]
    if useful := [(name, value) for name, value in advice.information.items() if value != 0]:
        rows = [[name, "too large to work out" if value is None else worth(value)] for name, value in useful]
        parts.append(_most([f"learning this before {advice.decision}", "is worth"], rows))
    elif advice.information:
        parts.append(f"No one variable is worth learning before {advice.decision}.")
    if advice.beliefs:
        rows = [[belief_words(threat, names), worth(threat.value)] for threat in advice.beliefs]
        parts.append(_most(["doubts that threaten the choice", "settling it is worth"], rows))
    return "\n\n".join(parts)


def policy_text(advice: Advice, names: Names) -> str:
    lines = [f"The best policy has an expected utility of {worth(advice.utility)}."]
    for policy in advice.policy:
        own = policy_lines(policy, names)
        lines.append(
            f"  {policy.decision}: {own[0]}" if len(own) == 1 else "\n    ".join([f"  {policy.decision}:", *own])
        )
    if not advice.options:
        return "\n".join(lines)
    header = [f"{advice.decision}{', whatever is seen' * (len(advice.policy[0].situations) > 1)}", "utility"]
    rows = [[option.state, worth(option.utility)] for option in advice.options]
    for row, option in zip(rows, advice.options, strict=True):
        if option.chance_best is not None:
            row += [worth(option.lower), worth(option.upper), percent(option.chance_best)]
    return "\n".join([*lines, "", columns([*header, "90% from", "to", "chance of being best"][: len(rows[0])], rows)])


def _most(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return columns(header, rows[:_MOST]) + f"\nand {len(rows) - _MOST} more, which `--json` lists" * (len(rows) > _MOST)


def outputs_text(records: Sequence[OutputRecord]) -> str:
    if not records[0].scenario:
        return columns(
            ["output", "value", "90% from", "to"], ([r.output, *estimate_cells(r.estimate)] for r in records)
        )
    rows: dict[str, list[list[str]]] = {}
    for r in records:
        rows.setdefault(r.output, []).append(
            [r.scenario, *estimate_cells(r.estimate), *estimate_cells(r.difference, "+")]
        )
    header = ["scenario", "value", "90% from", "to", "difference", "90% from", "to"]
    return "\n\n".join(f"{output}\n{textwrap.indent(columns(header, own), '  ')}" for output, own in rows.items())
