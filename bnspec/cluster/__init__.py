"""Dask, behind the interface of `core.executor`."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from bnspec.core.diagnostics import error
from bnspec.core.executor import Executor, Progress, cores, limited_to


@contextmanager
def open_executor(
    jobs: int | None = None, bars: Progress | None = None, scheduler: str | None = None
) -> Iterator[Executor]:
    """`jobs` is the number of threads in this process, and defaults to every core."""
    if jobs is not None and not (isinstance(jobs, int) and 1 <= jobs <= 1024):
        raise error("bad-argument", f"`jobs` must be a whole number from 1 to 1024, not {jobs!r}")
    if scheduler is None:
        with limited_to(jobs):
            yield Executor(jobs or cores(), bars)
        return
    if find_spec("distributed") is None:
        raise error("cluster", "a scheduler needs the extra `cluster`", hint='install it: pip install ".[cluster]"')
    from bnspec.cluster.executor import connect

    with limited_to(jobs), connect(scheduler, jobs or cores(), bars) as cluster:
        yield cluster
