"""Chooses where a run's tasks go, and where its data are read."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from bnspec.core.diagnostics import error
from bnspec.core.workers import Progress, Workers, cores

if TYPE_CHECKING:
    from bnspec.compiler.data import Reader
    from bnspec.core.cases import Cases


@contextmanager
def workforce(jobs: int | None = None, bars: Progress | None = None, scheduler: str | None = None) -> Iterator[Workers]:
    """`jobs` is the number of threads in this process, and defaults to every core."""
    if jobs is not None and not (isinstance(jobs, int) and 1 <= jobs <= 1024):
        raise error("bad-argument", f"`jobs` must be a whole number from 1 to 1024, not {jobs!r}")
    if scheduler is None:
        yield Workers(jobs or cores(), bars)
        return
    if find_spec("distributed") is None:
        raise error("cluster", "a scheduler needs the extra `cluster`", hint='install it: pip install ".[cluster]"')
    from bnspec.pipeline.cluster import connect

    with connect(scheduler, jobs or cores(), bars) as cluster:
        yield cluster


def reader(workers: Workers) -> Reader:
    """What reads a spec's data for these workers."""
    if type(workers) is Workers:
        return partial(_read_here, jobs=workers.jobs)
    from bnspec.pipeline.cluster import Cluster
    from bnspec.pipeline.sharding import read_shards

    assert isinstance(workers, Cluster)
    return partial(read_shards, workers)


def _read_here(*arguments: Any, **options: Any) -> Cases:
    from bnspec.formats.tables.cases import read_cases

    return read_cases(*arguments, **options)
