"""`bnspec.Result`."""

import os
from functools import cached_property
from typing import Any

from bnspec.api import arguments
from bnspec.api.network import Network
from bnspec.core.diagnostics import Diagnostic
from bnspec.evaluation.run import Run
from bnspec.pipeline.models import opened_spec


class Result:
    """What `bnspec.run` returns."""

    def __init__(self, outcome: Run) -> None:
        self._outcome = outcome
        self.network = Network(outcome.build.model, opened_spec(outcome.loaded, outcome.build))
        """The model."""
        self.checks = list(outcome.checks)
        """The result of each check, in the spec's order."""
        self.ok: bool = outcome.ok
        """Whether every check passed."""

    @cached_property
    def warnings(self) -> list[Diagnostic]:
        return [*self._outcome.warnings, *self._outcome.build.rejections]

    @property
    def record(self) -> dict[str, Any]:
        """What each step decided: the contents of run.json."""
        from bnspec.evaluation.run_file import as_dict, run_file

        return as_dict(run_file(self._outcome))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes model.json, run.json and report.html."""
        from bnspec.evaluation.run_file import run_file
        from bnspec.report.outputs import write_outputs

        write_outputs(self._outcome, run_file(self._outcome), arguments.path(folder))

    def __repr__(self) -> str:
        return f"<Result of {self._outcome.plan.name!r}: {len(self.checks)} checks, ok={self.ok}>"

    def _repr_html_(self) -> str:
        from bnspec.report.html.page import notebook_page

        return notebook_page(self._outcome)
