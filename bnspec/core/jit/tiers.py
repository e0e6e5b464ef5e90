"""Decides when a kernel is compiled.

While a second process compiles, this one goes on interpreting, and waits only before a long call. With no second
process it is the ski-rental rule: a kernel is interpreted until that would have cost as much as compiling it. A job
that is plainly not small will need several kernels, so it stops to compile any that nobody has begun.
"""

import inspect
import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from bnspec.core.executor import checkpoint
from bnspec.core.jit.background import Background
from bnspec.core.jit.interpreted import interpret
from bnspec.core.jit.parts import Function, parts_of, routine

if TYPE_CHECKING:
    from bnspec.core.jit.compiled import Compiled

FORCED = "interpreted" if os.environ.get("NUMBA_DISABLE_JIT", "0") != "0" else os.environ.get("BNSPEC_KERNELS")
"""`compiled` or `interpreted`, to leave no choice."""
# In seconds.
_STEP = 1e-6
_TO_COMPILE_A_BYTE = 2e-4
_TO_LOAD = 0.2  # numba, and a kernel from the cache
_TO_START = 0.7  # the compiler
_SMALL_JOB = 4.0
_SLOW_RUNS = 3  # after which the job is taken to be one that will be run again and again


class _Process:
    """What the kernels share. A race between threads can only make a choice a little worse."""

    spent = 0.0
    """On interpreting and on waiting for the compiler."""
    has_numba = is_slow = is_repeated = has_waited = False
    background = Background()


class Kernel:
    def __init__(self, function: Callable[..., Any], steps: Callable[..., Any]) -> None:
        self.function, self._steps = routine(function), steps
        self._places = [function.__code__.co_varnames.index(name) for name in inspect.signature(steps).parameters]
        self.interpreted, self._is_compiled = 0.0, False
        self.types: tuple[Any, ...] | None = None
        self.is_kept = False

    def __call__(self, *arguments: Any) -> Any:
        if FORCED == "compiled" or self._is_compiled:
            return self.compiled.run(*arguments)
        if FORCED == "interpreted" or self._is_better_interpreted(arguments):
            start = time.thread_time()
            result = interpret(self.function, arguments)
            spent = time.thread_time() - start
            self.interpreted += spent
            _Process.spent += spent
            return result
        if not self.is_kept:
            self._wait_for_code()
        self._is_compiled = True
        return self.compiled.run(*arguments)

    @cached_property
    def compiled(self) -> "Compiled":
        from bnspec.core.jit.compiled import Compiled

        _Process.has_numba = True
        return Compiled(self.function)

    @cached_property
    def _price(self) -> float:
        return _TO_COMPILE_A_BYTE * sum(len(part.__code__.co_code) for part in parts_of(self.function))

    def steps(self, arguments: tuple[Any, ...]) -> float:
        return float(self._steps(*(arguments[place] for place in self._places)))

    def _is_better_interpreted(self, arguments: tuple[Any, ...]) -> bool:
        cost = _STEP * self.steps(arguments)
        own, total = self.interpreted + cost, _Process.spent + cost
        if total < _TO_LOAD and not _Process.has_numba:
            return True
        if self.types is None:
            types = self.compiled.types(arguments)
            self.is_kept = bool(self.compiled.store.sound(types))
            # Another thread may have been first.
            if self.types is None and not self.is_kept and self.compiled.store.folder:
                self.types = types
                _Process.background.add(self)
            self.types = types
        if self.is_kept:
            return False
        background = _Process.background
        if total > 2 * _TO_LOAD:
            background.start()
        if own < _TO_LOAD:
            return True
        if folder := self.compiled.store.folder:
            self._note_slow_run(folder)
        if _Process.is_repeated:
            return False
        price = self._price + (0 if _Process.has_waited else _TO_START)
        has_nothing_to_compile = background.is_at(self) and not background.waiting
        if has_nothing_to_compile or (background.is_running and total < _SMALL_JOB):
            return cost < price / 2  # the code may be ready by then
        return own < price and total < _SMALL_JOB

    def _note_slow_run(self, folder: Path) -> None:
        """The rule holds from run to run too. Otherwise a job that ends before its kernels are ready stays slow."""
        if not _Process.is_slow:
            _Process.is_slow, path = True, folder / f"{self.function.__name__}.runs"
            with suppress(OSError), path.open("ab") as runs:
                if runs.tell() >= _SLOW_RUNS:
                    runs.truncate(0)
                    _Process.is_repeated = True
                runs.write(b".")

    def _wait_for_code(self) -> None:
        if not _Process.has_waited:
            _Process.has_waited = True
            condition = "" if self.compiled.store.folder else " if NUMBA_CACHE_DIR names a folder that can be written"
            logging.getLogger("bnspec").info("compiling for this machine; later runs skip this%s", condition)
        _Process.spent += self._price
        background = _Process.background
        background.take(self)
        while background.is_at(self):
            checkpoint()
            if other := background.take():
                other.compiled.run.compile(other.types)
                other.is_kept = True
            else:
                time.sleep(0.05)


def kernel(steps: Callable[..., Any]) -> Callable[[Function], Function]:
    """Marks a loop that Python calls. Compiled, it releases the GIL, so that threads use every core.

    `steps` takes some of its arguments, by their names, and says roughly how many passes of an inner loop the call
    makes. Python sees Ctrl-C only between calls, so a caller cuts long work into calls of well under a second.
    """

    def mark(function: Function) -> Function:
        return cast(Function, Kernel(function, steps))

    return mark
