"""Writes a run's files, and a network in the format that a path names."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from bnspec import formats
from bnspec.core.diagnostics import Diagnostic
from bnspec.core.files import keep_apart, write_files

if TYPE_CHECKING:
    from bnspec.evaluation.run import Run
    from bnspec.evaluation.run_file import RunFile


def write_outputs(outcome: Run, record: RunFile, folder: Path) -> list[Path]:
    from bnspec.evaluation import run_file
    from bnspec.formats import model_json
    from bnspec.pipeline.spread import is_quick, spread_of
    from bnspec.report.html.page import report_page

    spread = spread_of(outcome.posterior) if is_quick(outcome.posterior) else None
    plan, built = outcome.plan, outcome.build
    model = model_json.dumps(
        built.model, plan.utilities, outcome.output_values, spread, target=plan.target, rejected=built.rejected
    )
    files = {
        folder / "model.json": model.encode(),
        folder / "run.json": run_file.dumps(record),
        folder / "report.html": report_page(outcome, record).encode(),
    }
    for path in files:
        keep_apart(path, outcome.loaded.inputs)
    write_files(files)
    return list(files)


def save_network(network: formats.NetworkFile, path: Path) -> list[Diagnostic]:
    """Returns what the format made us rename or leave out."""
    from bnspec.report.drawing.pictures import is_picture, network_picture, save_picture

    return save_picture(network_picture(network), path) if is_picture(path) else formats.write(network, path)
