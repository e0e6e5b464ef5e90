import threading
import time

import pytest

from bnspec.core.executor import Executor, checkpoint


def until_abandoned():
    for _ in range(10_000):
        checkpoint()
        time.sleep(0.001)
    raise AssertionError("the task was never told to stop")


@pytest.mark.parametrize("jobs", [1, 2, 5])
@pytest.mark.parametrize("count", [0, 1, 40])
def test_outcomes_come_in_the_order_of_the_items(jobs, count):
    executor = Executor(jobs)
    nested = executor.threads(lambda n: executor.threads(str, range(n)), range(count))
    assert nested == [[str(k) for k in range(n)] for n in range(count)]


def test_as_many_tasks_as_jobs_run_at_once():
    barrier = threading.Barrier(3, timeout=10)
    assert len(set(Executor(3).threads(lambda _: (barrier.wait(), threading.get_ident())[1], range(6)))) == 3


def test_the_first_item_gives_the_error_and_later_ones_are_abandoned():
    barrier, stopped = threading.Barrier(3, timeout=10), threading.Event()

    def task(item):
        barrier.wait()
        if item == 0:
            assert stopped.wait(10)
            checkpoint()
        if item == 2:
            try:
                Executor(2).threads(lambda _: until_abandoned(), "ab")
            finally:
                stopped.set()
        raise ValueError(item)

    with pytest.raises(ValueError, match="0"):
        Executor(3).threads(task, range(9))
    checkpoint()


def test_an_interruption_stops_every_task():
    barrier, caller, started = threading.Barrier(2, timeout=10), threading.get_ident(), time.monotonic()

    def task(_):
        barrier.wait()
        if threading.get_ident() == caller:
            raise KeyboardInterrupt
        until_abandoned()

    with pytest.raises(KeyboardInterrupt):
        Executor(2).threads(task, range(4))
    assert time.monotonic() - started < 9
    checkpoint()
