"""Runs independent tasks side by side and reports progress."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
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
    if any(is_abandoned() for is_abandoned in getattr(_task, "abandoned", ())):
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
        """As `map`, but always in this process. The error raised is that of the first item to have one."""
        outer, due = getattr(_task, "abandoned", ()), enumerate(items)
        outcomes: dict[int, Outcome] = {}
        failures: dict[int, Exception | None] = {}

        def has_failed_before(place: int) -> bool:
            return min(failures.copy(), default=place) < place

        def work() -> None:
            for place, item in due:
                _task.abandoned = (*outer, partial(has_failed_before, place))
                try:
                    checkpoint()
                    outcomes[place] = task(item)
                    advance(1)
                except Exception as failure:
                    failures[place] = failure
                    return

        # The caller works too: starting a thread and waiting for it takes as long as a small task.
        with self.progress(label, len(items)) as advance, ThreadPoolExecutor(self.jobs) as pool:
            try:
                helpers = [pool.submit(work) for _ in range(min(self.jobs, len(items)) - 1)]
                work()
                for helper in helpers:
                    helper.result()
            except BaseException:
                failures[-1] = None
                raise
            finally:
                _task.abandoned = outer
        if failures and (first := failures[min(failures)]):
            raise first
        return [outcomes[place] for place in range(len(items))]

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
