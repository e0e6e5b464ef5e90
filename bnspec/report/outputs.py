"""Writes a run's files, and a network in the format that a path names."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from bnspec.core.diagnostics import Diagnostic
from bnspec.core.files import keep_apart, write_files
from bnspec.formats import networks

if TYPE_CHECKING:
    from bnspec.pipeline.run import Outcome
    from bnspec.pipeline.run_file import RunFile


def write_outputs(outcome: Outcome, record: RunFile, folder: Path) -> list[Path]:
    from bnspec.formats.networks import model_json
    from bnspec.pipeline import run_file
    from bnspec.report.page import report_page

    files = {
        folder / "model.json": model_json.dumps(outcome.build.model).encode(),
        folder / "run.json": run_file.dumps(record),
        folder / "report.html": report_page(outcome, record).encode(),
    }
    for path in files:
        keep_apart(path, outcome.plan.inputs)
    write_files(files)
    return list(files)


def save_network(network: networks.NetworkFile, path: Path) -> list[Diagnostic]:
    """Returns what the format made us rename or leave out."""
    from bnspec.report.pictures import is_picture, network_picture, save_picture

    return save_picture(network_picture(network), path) if is_picture(path) else networks.write(network, path)
