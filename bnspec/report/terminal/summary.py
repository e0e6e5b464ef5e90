"""A run as terminal text."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from bnspec.core.names import Names
from bnspec.report.terminal.checks import check_lines
from bnspec.report.terminal.columns import columns
from bnspec.report.terminal.decisions import advice_text, outputs_text
from bnspec.report.terminal.panel import panel_text
from bnspec.report.wording import OBSTACLES, counted, sides, significant

if TYPE_CHECKING:
    from bnspec.evaluation.run_file import FitRecord, RunFile
    from bnspec.parameters.constraints.records import Verdict
    from bnspec.parameters.facts.records import FactVerdict
    from bnspec.pipeline.structure import StepRecord


_MOST = 12


def summary(run: RunFile, names: Names, written: Sequence[Path]) -> str:
    worth = f" (effective sample size {run.effective_cases:,.0f})" if run.effective_cases else ""
    sizes = (
        counted(len(run.fit.tables), "variable"),
        counted(len(run.edges), "edge"),
        counted(run.cases, "case") + worth,
    )
    steps: list[tuple[str, str, str]] = [(step.step, _step(step), f"{step.seconds:.2f} s") for step in run.steps]
    steps.append(("fit", _fit(run.fit), f"{run.fit.seconds:.2f} s"))
    parts = [f"{run.name}: {', '.join(sizes)}\n{textwrap.indent(columns((), steps), '  ')}"]
    if run.steps and run.edges:
        parts.append(
            _listed("edges:", [f"{', '.join(t.parents)} -> {t.variable}" for t in run.fit.tables if t.parents])
        )
    if overruled := list(_overruled(run)):
        parts.append(_listed("beliefs that were overruled:", overruled))
    if rejected := [_rejection(verdict, run, names) for verdict in run.fit.constraints if verdict.rejected]:
        parts.append(_listed("constraints that the data reject, and that hold all the same:", rejected))
    if run.fit.facts:
        facts = sorted(run.fit.facts, key=lambda fact: not fact.rejected)
        parts.append(_listed("facts, with their values before and after:", list(map(_fact, facts))))
    if run.panel:
        parts.append(panel_text(run.panel))
    if run.target and (run.learned_edges or run.open_edges):
        parts.append(f"edges were chosen to predict {run.target}, and need not run from cause to effect")
    if run.learned_edges and not run.target:
        parts.append(_listed("directions that only the data gave:", [f"{a} -> {b}" for a, b in run.learned_edges]))
    if run.open_edges and not run.target:
        parts.append(_listed("directions that nothing settles:", [f"{a} -- {b}" for a, b in run.open_edges]))
    if run.held_out and run.held_out.log_loss is not None:
        parts.append(
            f"log loss of a whole case: {run.held_out.log_loss:.4f} on {counted(run.held_out.cases, 'held-out case')}"
        )
    if run.decision:
        parts.append(advice_text(run.decision, names))
    if run.outputs:
        parts.append(outputs_text(run.outputs))
    if run.checks:
        parts.append(check_lines(run.checks))
    parts.append(f"wrote {', '.join(path.name for path in written)} to {written[0].parent}")
    return "\n\n".join(parts)


def _listed(title: str, lines: Sequence[str]) -> str:
    more = [f"and {len(lines) - _MOST} more, in the report"] * (len(lines) > _MOST)
    return "\n  ".join([title, *lines[:_MOST], *more])


def _step(step: StepRecord) -> str:
    how = ""
    if step.learn:
        how = f"{step.learn.method} by {step.learn.score}"
    if step.decompose:
        how = f"{counted(sum(not part.sides for part in step.decompose.tree), 'part')}, {step.decompose.combine}"
    if step.merge:
        sources = Counter(
            "agreed" if n.reason == "symmetric" else f"from {n.source or 'neither'}" for n in step.merge.nodes
        )
        how = "families: " + ", ".join(f"{count} {source}" for source, count in sources.most_common())
        how = f"by the confidences of {', '.join(step.merge.inputs)}" if step.merge.node_score == "confidence" else how
    parts = [counted(len(step.edges), "edge"), how]
    if step.bootstrap:
        steady = {frozenset((edge.parent, edge.child)) for edge in step.bootstrap if edge.linked >= 0.8}
        parts.append(f"{sum(frozenset(edge) in steady for edge in step.edges)} found in 80% of resamples")
    return "; ".join(filter(None, parts))


def _fit(fit: FitRecord) -> str:
    text = fit.method + (", with EM for missing cells" if fit.em else "")
    if fit.constraints:
        binding, rejected = sum(c.binds for c in fit.constraints), sum(c.rejected for c in fit.constraints)
        text += f"; {counted(len(fit.constraints), 'constraint')}, {binding} binding, {rejected} rejected"
    if fit.facts:
        text += f"; {counted(len(fit.facts), 'fact')}, {sum(fact.rejected for fact in fit.facts)} rejected"
    return text


def _fact(fact: FactVerdict) -> str:
    verdict = f"; the data reject it (p = {fact.p_value:.2g})" * fact.rejected
    lines = [f"{fact.origin.text}  ({fact.origin.span})", f"{sides(fact.before)} -> {sides(fact.after)}{verdict}"]
    for row in fact.rows:
        given = ", ".join(f"{name}={state}" for name, state in row.given.items())
        moved = f"{significant(row.before)} -> {significant(row.after)}"
        lines.append(f"moved P({row.variable}={row.state}{given and ' | '}{given}): {moved}")
    return "\n    ".join(lines)


def _rejection(verdict: Verdict, run: RunFile, names: Names) -> str:
    note = (
        " (effective cases, allowing for missing cells)"
        if run.fit.em
        else " (effective cases)" * bool(run.effective_cases)
    )
    lines = [f"{verdict.origin.text}  ({verdict.origin.span})"]
    for row in verdict.counts[:2]:
        given = ", ".join(f"{name}={state}" for name, state in names.captioned(row.given.items())) or "all cases"
        counts = ", ".join(
            f"{count:,.0f} {names.caption(verdict.variable, state)}" for state, count in row.counts.items()
        )
        lines.append(f"{given}: {counts}{note}")
    if verdict.rows > 2:
        lines.append(f"and {counted(verdict.rows - 2, 'more row')}")
    return "\n    ".join(lines)


def _overruled(run: RunFile) -> Iterator[str]:
    for belief in run.steps[-1].beliefs if run.steps else ():
        if belief.verdict != "kept":
            cause = (
                OBSTACLES[belief.obstacle] if belief.evidence is None else f"log Bayes factor {belief.evidence:+.1f}"
            )
            weight = f" ({cause}; {belief.where})" + f"\n    why: {belief.why}" * bool(belief.why)
            yield f"{'' if belief.exists else 'no edge '}{belief.parent} -> {belief.child}: {belief.verdict}{weight}"
