"""Runs independent tasks side by side and reports progress."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Advance = Callable[[int], None]
Progress = Callable[[str, int], AbstractContextManager[Advance]]
"""Opens a bar from a label and a total."""

_task = threading.local()
_most_cores = ContextVar[int | None]("most_cores", default=None)


def checkpoint() -> None:
    """Long tasks call this between kernels. It ends a task whose caller has failed or was interrupted."""
    if any(event.is_set() for event in getattr(_task, "abandoned", ())):
        raise CancelledError


def cores() -> int:
    """Those of the machine that this thread's job may use."""
    present = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(present, _most_cores.get() or present)


@contextmanager
def limited_to(jobs: int | None) -> Iterator[None]:
    """Holds `cores` to the user's limit, for work that is not handed an executor."""
    before = _most_cores.get()
    _most_cores.set(jobs or before)
    try:
        yield
    finally:
        _most_cores.set(before)


@dataclass(frozen=True)
class Executor:
    jobs: int = 1
    bars: Progress | None = None

    @contextmanager
    def progress(self, label: str, total: int) -> Iterator[Advance]:
        with self.bars(label, total) if self.bars and label else nullcontext(lambda _: None) as advance:
            yield advance

    def map(self, task: Callable[[Item], Outcome], items: Sequence[Item], label: str = "") -> list[Outcome]:
        """Results in the order of `items`. A cluster may run these, so `task` must pickle and share no state.

        Bind what all tasks need with `functools.partial` of a module's function, and give them `SERIAL` to work with.
        """
        return self.threads(task, items, label)

    def threads(self, task: Callable[[Item], Outcome], items: Sequence[Item], label: str = "") -> list[Outcome]:
        """As `map`, but always in this process."""
        abandoned = threading.Event()
        events = (*getattr(_task, "abandoned", ()), abandoned)

        def adopt() -> None:
            _task.abandoned = events

        with self.progress(label, len(items)) as advance:

            def run(item: Item) -> Outcome:
                checkpoint()
                outcome = task(item)
                advance(1)
                return outcome

            if self.jobs == 1 or len(items) < 2:
                return [run(item) for item in items]
            with ThreadPoolExecutor(self.jobs, initializer=adopt) as pool:
                try:
                    return list(pool.map(run, items))
                finally:
                    abandoned.set()

    def stream(self, tasks: Iterator[Callable[[], Outcome]]) -> Iterator[Outcome]:
        """Results in order, from this process, with only a few tasks in memory at once."""
        first = list(islice(tasks, 2))
        with ThreadPoolExecutor(self.jobs) as pool:
            running: deque[Future[Outcome]] = deque()
            for task in chain(first, tasks):
                checkpoint()
                if len(first) < 2 or self.jobs == 1:
                    yield task()
                    continue
                running.append(pool.submit(task))
                if len(running) > self.jobs + 1:
                    yield running.popleft().result()
            yield from (future.result() for future in running)


SERIAL = Executor()
