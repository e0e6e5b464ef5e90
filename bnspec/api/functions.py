"""`bnspec.run` and `bnspec.read`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bnspec.api import arguments
from bnspec.api.network import Network
from bnspec.cluster import open_executor
from bnspec.pipeline.models import open_model

if TYPE_CHECKING:
    import pandas as pd

    from bnspec.api.result import Result


def run(
    spec: str | os.PathLike[str] | Mapping[str, Any],
    *,
    data: pd.DataFrame | str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Result:
    """Builds the model of a spec, given as a file or a dict, and evaluates its checks. It writes no file.

    `data` takes the place of the spec's data file. `jobs` is the number of threads, and `scheduler` the address of a
    dask.distributed cluster. Neither changes the result.
    """
    from bnspec.api.result import Result
    from bnspec.evaluation.run import run as run_spec
    from bnspec.pipeline.load import load_spec

    with open_executor(jobs, scheduler=scheduler) as executor:
        rows = Path(data) if isinstance(data, os.PathLike) else data
        loaded = load_spec(spec if isinstance(spec, Mapping) else arguments.path(spec), rows, executor)
        return Result(run_spec(loaded, executor))


def read(path: str | os.PathLike[str]) -> Network:
    """The network in a file of any format. A spec is built."""
    with open_executor() as executor:
        opened = open_model(arguments.path(path), executor)
    arguments.warn(found for found in opened.warnings if found.code == "masked-lock")
    return Network(opened.model, opened)
