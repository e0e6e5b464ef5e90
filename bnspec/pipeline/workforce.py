"""Chooses where a run's tasks go."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from bnspec.core.diagnostics import error
from bnspec.core.workers import Progress, Workers, cores


@contextmanager
def workforce(jobs: int | None = None, bars: Progress | None = None) -> Iterator[Workers]:
    """`jobs` defaults to every core."""
    if jobs is not None and not (isinstance(jobs, int) and 1 <= jobs <= 1024):
        raise error("bad-argument", f"`jobs` must be a whole number from 1 to 1024, not {jobs!r}")
    yield Workers(jobs or cores(), bars)
