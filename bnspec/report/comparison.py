"""What `bnspec compare` found, as terminal text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bnspec.report.columns import columns

if TYPE_CHECKING:
    from bnspec.pipeline.compare import Comparison, Contender


def comparison_text(comparison: Comparison) -> str:
    graphs = comparison.graphs
    source = "`data.test`" if comparison.source == "test" else f"{comparison.folds}-fold cross-validation"
    variables = next(graph.nodes for graph in graphs if graph.chosen)
    nodes = [[name, *(_figure(graph.nodes.get(name), 2) for graph in graphs)] for name in variables]
    totals = ["total", *(_figure(graph.prediction_error, 2) for graph in graphs)]
    table = columns(
        ["prediction error", *map(_name, graphs)], [*nodes, totals, ["log loss a case", *map(_loss, graphs)]]
    )
    methods = [[_name(fit), _loss(fit), _figure(fit.prediction_error, 2), _note(fit)] for fit in comparison.methods]
    return "\n\n".join(
        [
            f"{comparison.cases:,} held-out cases, from {source}. Lower is better. * is the spec's model.",
            "\n".join([table, *(f"{graph.name}: {_note(graph)}" for graph in graphs if _note(graph))]),
            columns(["fit method", "log loss a case", "prediction error", ""], methods),
        ]
    )


def _name(contender: Contender) -> str:
    return contender.name + "*" * contender.chosen


def _figure(value: float | None, decimals: int) -> str:
    return "-" if value is None else f"{value:.{decimals}f}"


def _loss(contender: Contender) -> str:
    return "inf" if contender.impossible else _figure(contender.log_loss, 4)


def _note(contender: Contender) -> str:
    ruled_out = f"rules out {contender.impossible:,} of the cases" if contender.impossible else ""
    return "; ".join(filter(None, (contender.note, ruled_out)))
