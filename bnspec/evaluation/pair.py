"""Opens two models to compare. Beside a lock file, a spec's is masked as its own lock would be."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bnspec.core.executor import Executor
from bnspec.formats.baseline import Baseline
from bnspec.pipeline.models import Opened, is_spec, open_model, opened_spec


def open_pair(paths: Sequence[Path], executor: Executor) -> list[Opened]:
    files = {path: open_model(path, executor) for path in paths if not is_spec(path)}
    lock = next((found for own in files.values() if (found := own.network.baseline) and found.masked), None)
    return [
        files.get(path) or (_masked(path, lock, executor) if lock else open_model(path, executor)) for path in paths
    ]


def _masked(path: Path, lock: Baseline, executor: Executor) -> Opened:
    from bnspec.evaluation.disclosure import mask_of
    from bnspec.pipeline.build import build_spec
    from bnspec.pipeline.load import load_spec

    loaded = load_spec(path, executor=executor)
    built = build_spec(loaded, executor, explain=False)
    mask = mask_of(loaded, built, lock)
    return opened_spec(loaded, replace(built, model=mask.model) if mask else built)
