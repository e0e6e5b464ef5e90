"""What `compare` and `diff` found, and drift, as terminal text."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bnspec.core.quoting import cell_text, quote
from bnspec.report.terminal.answers import chance
from bnspec.report.terminal.columns import columns
from bnspec.report.wording import case

if TYPE_CHECKING:
    from bnspec.evaluation.choices import ChoiceChange, OutputChange, UtilityChange
    from bnspec.evaluation.compare import Candidate, Ranking
    from bnspec.evaluation.diff import Diff, EdgeChange, Move, VariableChange
    from bnspec.evaluation.drift import Drift

_MOST_CHANGES, _MOST_EDGES = 20, 10


Section = tuple[str, Sequence[Sequence[str]] | None]
"""A title and its rows. With None for rows it is a note, and with no rows it is left out."""


def diff_sections(diff: Diff) -> list[Section]:
    note = "marginals: not compared, since a model is too large for exact inference, or has no best policy"
    marginals = _moves("marginals that moved", diff.marginals_moved or 0, diff.marginals)
    sections = [
        _choices(diff.choices),
        _variables(diff.variables),
        _utilities(diff.utilities),
        _edges("edges", diff.edges),
        _moves("table rows that moved", diff.rows_moved, diff.rows),
        (note, None) if diff.marginals_moved is None else marginals,
    ]
    return [("no differences", None)] if diff.same else sections


def diff_text(diff: Diff) -> str:
    return sections_text(diff_sections(diff), "\n\n")


def change_sections(drift: Drift) -> list[Section]:
    beyond = "" if drift.probability_allowed is None else f" by more than {drift.probability_allowed:g}"
    return [
        _choices(drift.choices),
        _variables(drift.variables),
        _utilities(drift.utilities),
        _outputs(drift.outputs),
        _edges("edges" + f" ({drift.edges_allowed} may change)" * bool(drift.edges_allowed), drift.edges, _MOST_EDGES),
        _edges("directions, on which `do` rests", drift.directions, _MOST_EDGES),
        _moves(f"table rows that moved{beyond}", drift.rows_moved, drift.rows),
    ]


def sections_text(sections: Sequence[Section], gap: str) -> str:
    shown = ((title, rows) for title, rows in sections if rows or rows is None)
    return gap.join(f"{title}\n{textwrap.indent(columns([], rows), '  ')}" if rows else title for title, rows in shown)


def where(ranges: Sequence[str]) -> str:
    return f", where {' and '.join(ranges)}" if ranges else ""


def _variables(changes: Sequence[VariableChange]) -> Section:
    def spelled(items: Sequence[str | float | None]) -> str:
        texts = ("none" if item is None else item if isinstance(item, str) else f"{item:.12g}" for item in items)
        return f"[{', '.join(texts)}]"

    rows = [[c.change, c.variable, " to ".join(map(spelled, filter(None, (c.before, c.after))))] for c in changes]
    return ("variables", rows)


def _choices(changes: Sequence[ChoiceChange] | None) -> Section:
    if changes is None:
        return "the best choices: not compared, since a diagram is too large to solve, or is unidentified", None
    rows = [[c.decision, f"{c.before} to {c.after}", "if " * bool(c.given) + case(c.given.items())] for c in changes]
    more = f": in {len(rows):,} situations, the first {_MOST_CHANGES}" * (len(rows) > _MOST_CHANGES)
    return (f"the best choice changed{more}", rows[:_MOST_CHANGES])


def _utilities(changes: Sequence[UtilityChange]) -> Section:
    rows = [[c.change, c.utility, _numbers(c), "if " * bool(c.given) + case(c.given.items())] for c in changes]
    return ("utilities", rows)


def _outputs(changes: Sequence[OutputChange]) -> Section:
    kinds = ("added" if c.before is None else "removed" if c.after is None else "moved" for c in changes)
    return ("outputs", [[kind, c.output, c.scenario, _numbers(c)] for kind, c in zip(kinds, changes, strict=True)])


def _numbers(change: UtilityChange | OutputChange) -> str:
    return " to ".join(f"{value:.6g}" for value in (change.before, change.after) if value is not None)


def _edges(title: str, changes: Sequence[EdgeChange], most: int | None = None) -> Section:
    rows = [[c.change, f"{quote(c.parent)} -> {quote(c.child)}"] for c in changes[:most]]
    return title + f": {len(changes):,}, the first {most}" * (len(rows) < len(changes)), rows


def _moves(title: str, count: int, moves: Sequence[Move]) -> Section:
    rows = [
        [
            f"{m.after - m.before:+.3g}",
            chance(m.before),
            "to",
            chance(m.after),
            cell_text(m.variable, m.state, m.given.items()) + where(m.ranges),
        ]
        for m in moves
    ]
    return (f"{title}: {count:,}" + f", the largest {len(moves)}" * (count > len(moves)), rows)


def comparison_text(comparison: Ranking) -> str:
    graphs = comparison.graphs
    source = "`data.test`" if comparison.source == "test" else f"{comparison.folds}-fold cross-validation"
    source += f", {comparison.repeats} times over" * (comparison.repeats > 1)
    variables = next(graph.nodes for graph in graphs if graph.chosen)
    nodes = [[name, *(_figure(graph.nodes.get(name), 2) for graph in graphs)] for name in variables]
    totals = ["total", *(_figure(graph.prediction_error, 2) for graph in graphs)]
    table = columns(
        ["prediction error", *map(_name, graphs)], [*nodes, totals, ["log loss a case", *map(_loss, graphs)]]
    )
    methods = [[_name(fit), _loss(fit), _figure(fit.prediction_error, 2), _note(fit)] for fit in comparison.methods]
    once = "\nThe fit methods were tried on the first dealing into folds only, so compare them with each other."
    return "\n\n".join(
        [
            f"{comparison.cases:,} held-out cases, from {source}. Lower is better. * is the spec's model.",
            "\n".join([table, *(f"{graph.name}: {_note(graph)}" for graph in graphs if _note(graph))]),
            columns(["fit method", "log loss a case", "prediction error", ""], methods)
            + once * (comparison.method_repeats < comparison.repeats),
        ]
    )


def _name(candidate: Candidate) -> str:
    return candidate.name + "*" * candidate.chosen


def _figure(value: float | None, decimals: int) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"


def _loss(candidate: Candidate) -> str:
    return "inf" if candidate.impossible else _figure(candidate.log_loss, 4)


def _note(candidate: Candidate) -> str:
    ruled_out = f"rules out {candidate.impossible:,} of the cases" if candidate.impossible else ""
    return "; ".join(filter(None, (candidate.note, ruled_out)))
