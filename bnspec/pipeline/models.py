"""Opens a MODEL: a network file in any format, or a spec, which is then built."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from bnspec.core.diagnostics import Diagnostic
from bnspec.core.model import Model
from bnspec.core.workers import Workers

if TYPE_CHECKING:
    from bnspec.parameters.fit import Fit


@dataclass(frozen=True, eq=False)
class Opened:
    model: Model
    fit: Fit | None
    """How sure the tables are. Only a spec tells."""
    warnings: tuple[Diagnostic, ...]
    inputs: tuple[Path, ...]
    """Every file that was read."""


def is_spec(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def open_model(path: Path, workers: Workers) -> Opened:
    if not is_spec(path):
        from bnspec.formats import networks

        network = networks.read(path)
        return Opened(network.model(), None, network.warnings, (path,))
    from bnspec.compiler.compile import compile_spec
    from bnspec.pipeline.run import build_plan

    plan = compile_spec(path)
    built = build_plan(plan, workers, explain=False)
    return Opened(built.model, built.fit, (*plan.warnings, *built.fit.warnings), plan.inputs)
