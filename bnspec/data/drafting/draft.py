"""Drafts a commented spec from a data file."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bnspec.core.diagnostics import Diagnostic, Span, error, warning
from bnspec.core.files import reading
from bnspec.core.names import unknown_name
from bnspec.core.quoting import quote, scalar
from bnspec.core.variable import DEFAULT_MISSING
from bnspec.data.coding.cells import shown
from bnspec.data.coding.sampling import weight_line
from bnspec.data.coding.states import Question
from bnspec.data.drafting.columns import Proposal, listed, listed_cuts, propose
from bnspec.data.drafting.counts import find_counts
from bnspec.data.drafting.leaks import find_leaks
from bnspec.data.drafting.profile import FileProfile, profile
from bnspec.data.files.source import Source

if TYPE_CHECKING:
    import pandas as pd

_QUESTION, _LEFT_OUT, _CHECK = "# QUESTION: ", "# LEFT OUT: ", "# CHECK: "
_YEAR = re.compile(r"(19|20)\d\d")


def draft(data_path: Path, spec_path: Path, target: str | None = None, **options: Any) -> str:
    """The text of a spec, to be saved at `spec_path`, that learns a network from the file.

    `options` are fields of `Source`. Where the file leaves a choice open, the draft asks, and runs once it is answered.
    """
    found, path = profile(Source((data_path,), **options)), scalar(_relative(data_path, spec_path), flow=False)
    return _text(found, f"`{data_path}`", [f"  path: {path}", *_reading(found, options)], target)


def draft_frame(frame: pd.DataFrame, target: str | None = None) -> str:
    """As `draft`, for cases that will come with the run. Whoever hands them over has chosen the columns."""
    return _text(profile(Source(frame=frame)), "the DataFrame", [], target)


def _text(found: FileProfile, what: str, reading: list[str], target: str | None) -> str:
    proposals = list(map(propose, found.columns))
    for proposal in proposals:
        proposal.ignored = "an identifier" if proposal.name == found.file.identifier else proposal.ignored
    counted, verdict = find_counts(found, proposals) or (None, "variable")
    proposals = [proposal for proposal in proposals if proposal.name != counted or verdict == "variable"]
    variables = [proposal for proposal in proposals if not proposal.ignored]
    if not variables:
        reasons = "; ".join(f"{shown(proposal.name)}: {proposal.ignored}" for proposal in proposals[:5])
        raise error("no-variables", f"{what} has no column to make a variable of", hint=reasons)
    outcome = None if target is None else _aimed(target, proposals, found)
    if outcome and reading:
        find_leaks(found, proposals, outcome, counted if verdict == "counts" else None)
    shared = _shared_markers(variables)
    gaps = sum((column.gaps for column in found.columns), Counter[str]())
    lines = [
        f"# Drafted from {found.rows:,} rows. Check each variable's states, then add what you know.",
        "bnspec: 1",
        "",
        "data:",
        *reading,
    ]
    if counted:
        lines += _weight(counted, verdict, is_reserved=counted == found.file.weight)
    if shared or gaps:
        tally = _tally(gaps + Counter(shared))
        lines.append(_noted(f"  missing: {listed([*DEFAULT_MISSING, *shared])}", f"read as unknown: {tally}"))
    if ignored := [proposal for proposal in proposals if proposal.ignored]:
        lines += ["  ignore:", *(_noted(f"    - {scalar(p.name)}", p.ignored) for p in ignored)]
    if nameless := [str(c + 1) for c, name in enumerate(found.file.names) if c and not name]:
        lines.append(f"  # Columns with no name are not read: {', '.join(nameless)}")
    if lines[-1] == "data:":
        lines[-1] = "data: {}"
    if outcome:
        lines += ["", _noted(f"target: {scalar(_name(outcome))}", "bins, graph and tables are chosen to predict it")]
        lines.append("# Remove each variable that is not known when you predict, or the model looks better than it is.")
    lines += ["", _noted("variables:", "states run from lowest to highest, unless `ordered: false`")]
    for proposal in variables:
        own = _declaration(proposal, shared)
        if proposal.leak:
            lines.append(_printable(f"  {_LEFT_OUT}{shown(proposal.name)} gives the outcome away: {proposal.leak}"))
        elif proposal.may_leak:
            lines.append(_printable(f"  {_CHECK}{shown(proposal.name)} may give the outcome away: {proposal.may_leak}"))
        lines += (f"  # {line[2:]}" for line in own) if proposal.leak else own
    variables = [proposal for proposal in variables if not proposal.leak]
    return "\n".join([*lines, "", "pipeline: learn", *_examples(variables, outcome), ""])


def _aimed(target: str, proposals: Sequence[Proposal], found: FileProfile) -> Proposal:
    """The target's proposal. The other measurements get automatic bins, unless their cuts must avoid some value."""
    by_name = {proposal.name: proposal for proposal in proposals}
    if target not in by_name:
        raise unknown_name("bad-target", f"the data have no variable `{target}`", target, list(by_name), None)
    if why := by_name[target].ignored:
        raise error("bad-target", f"`{target}` cannot be predicted, as it is no variable: {why}")
    censored = {column.name for column in found.columns if column.censored}
    for proposal in proposals:
        if proposal.cuts and not proposal.question and proposal.name not in {target, *censored}:
            proposal.automatic = True
        elif proposal.name != target and not proposal.question and _are_years(proposal.states):
            # New cases come from later years, which a list of states would refuse.
            proposal.cuts, proposal.states = sorted(map(float, proposal.states))[1:], []
            proposal.note = "a bin a year; a later year counts as the last"
    return by_name[target]


def _are_years(states: Sequence[str]) -> bool:
    return len(states) > 1 and all(map(_YEAR.fullmatch, states))


def open_questions(spec: Path) -> list[Diagnostic]:
    """What a draft that has just been written asks, and what it leaves out for giving the outcome away."""
    with reading(spec):
        lines = [line.strip() for line in spec.read_text("utf-8").split("\n")]
    found = []
    for number, line in enumerate(lines, 1):
        if line.startswith(_QUESTION):
            hint = "below this line, take the `#` from the answer that is right"
            found.append(warning("open-question", line.removeprefix(_QUESTION), Span(str(spec), number), hint=hint))
        elif line.startswith(_LEFT_OUT):
            hint = "it is left out; if it is known when you predict, take the `#` from its lines, below this one"
            found.append(warning("leak", line.removeprefix(_LEFT_OUT), Span(str(spec), number), hint=hint))
        elif line.startswith(_CHECK):
            hint = "it is kept; unless it is known when you predict, remove its lines, below this one"
            found.append(warning("leak", line.removeprefix(_CHECK), Span(str(spec), number), hint=hint))
    return found


def _reading(found: FileProfile, options: dict[str, Any]) -> Iterator[str]:
    """The keys that say how to read the file, with the reason for each that the user did not give."""
    subheader = found.file.subheader
    reasons = {
        "sheet": "the largest of several",
        "encoding": "",
        "separator": "",
        "decimal": "as the numbers further down show",
        "skip": f"more of the header, from {shown(subheader.span.text)}; 0 if that is a case" if subheader else "",
    }
    for key, reason in reasons.items():
        if (value := getattr(found.source, key)) is not None:
            line = f'  {key}: "{value}"' if key == "decimal" else f"  {key}: {scalar(str(value))}"
            yield _noted(line, reason) if options.get(key) is None else line


def _weight(column: str, verdict: str, *, is_reserved: bool) -> list[str]:
    count, survey = weight_line(column, "count"), weight_line(column, "survey")
    if verdict == "counts":
        reason = "Netica's count of each row's cases" if is_reserved else "each combination comes once, with its count"
        return [_noted(f"  {count}", reason)]
    if verdict == "variable":
        uses = {count: "counts each row's cases", survey: "is a survey weight"}
        return [
            _noted(f"  # {line}", f"only if it {use}; then take it out of `variables`") for line, use in uses.items()
        ]
    choices = {count: "if it does", survey: "if it is a survey weight", "columns: all": "if it is a variable"}
    return [f"  {line}" for line in _asking(Question(f"does {shown(column)} count each row's cases", choices))]


def _asking(question: Question, column: str = "") -> list[str]:
    text = f"in column {shown(column)}, {question.text}" if column else question.text
    return [
        f"{_QUESTION}{_printable(text)}?",
        *(_noted(f"# {line}", when, 4) for line, when in question.choices.items()),
    ]


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def _relative(data_path: Path, spec_path: Path) -> str:
    path = data_path.parent.resolve() / data_path.name
    try:
        return Path(os.path.relpath(path, spec_path.parent.resolve())).as_posix()
    except ValueError:  # on another drive
        return path.as_posix()


def _shared_markers(variables: Sequence[Proposal]) -> dict[str, int]:
    """Markers that are set once for the file: signs and words that several columns use, with their cells."""
    uses = Counter(marker for proposal in variables for marker in proposal.missing)
    return {
        marker: sum(proposal.missing.get(marker, 0) for proposal in variables)
        for marker in sorted(uses)
        if uses[marker] > 1 and not any(map(str.isdigit, marker))
    }


def _declaration(proposal: Proposal, shared: dict[str, int]) -> Iterator[str]:
    name = _name(proposal)
    own = {marker: cells for marker, cells in sorted(proposal.missing.items()) if marker not in shared}
    keys = [] if name == proposal.name else [f"column: {scalar(proposal.name)}"]
    if proposal.automatic:
        keys.append(_noted("bins: auto", proposal.note, 4))
    elif proposal.cuts:
        keys.append(_noted(f"cuts: {listed_cuts(proposal.cuts)}", proposal.note, 4))
    elif proposal.question:
        keys.append("ordered: false")
    elif len(proposal.states) == 1 and "," in proposal.states[0]:  # a list of it would look like a slip
        keys.append(_noted(f"states: {{{scalar(proposal.states[0])}: []}}", "the only value in the data", 4))
    elif proposal.ordered and not (keys or own or proposal.suspect):
        yield f"  {scalar(name)}: {listed(proposal.states)}"
        return
    else:
        keys.append(f"states: {listed(proposal.states)}")
        if not proposal.ordered:
            keys.append(_noted("ordered: false", proposal.note, 4) if proposal.note else "ordered: false")
    if own:
        keys.append(_noted(f"missing: {listed(own)}", f"check that this means unknown: {_tally(own)}", 4))
    if proposal.question:
        keys += _asking(proposal.question, proposal.name)
    elif proposal.suspect:
        values, why = proposal.suspect
        question = f"does {' or '.join(map(shown, values))} mean unknown? {why}"
        keys.append(_noted(f"# missing: {listed([*own, *values])}", question, 4))
    yield f"  {scalar(name)}:"
    yield from (f"    {key}" for key in keys)


def _name(proposal: Proposal) -> str:
    """YAML keys are one short line."""
    return "".join(c if c.isprintable() else "_" for c in proposal.name[:200]).strip()


def _examples(variables: Sequence[Proposal], outcome: Proposal | None) -> list[str]:
    if len(variables) < 2:
        return []
    if outcome:
        variables = [*(proposal for proposal in variables if proposal is not outcome), outcome]
    first, last = quote(_name(variables[0])), quote(_name(variables[-1]))
    return [
        "",
        "# What you know can go here, for example:",
        "# structure:",
        "#   forbidden:",
        f"#     - {scalar(f'{last} -> {first}', flow=False)}",
        "# checks:",
        f"#   - {scalar(f'accuracy({last}) >= 0.7', flow=False)}",
    ]


def _tally(cells: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {shown(text) if text else 'empty'}" for text, count in sorted(cells.items()))


def _noted(line: str, note: str, indent: int = 0) -> str:
    return f"{line:<{30 - indent}}  # {note}"
