"""A second process, which compiles kernels into the cache while this one goes on with its job."""

import atexit
import gc
import importlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any

from bnspec.core.executor import cores
from bnspec.core.files import discard_drafts

_IDLE_SECONDS = 10.0
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as module; module.serve()"


class Background:
    def __init__(self) -> None:
        self.waiting: deque[Any] = deque()
        """The kernels that are in use, and that nobody has begun to compile."""
        self._current: Any = None
        self._thread = threading.Thread()
        self._starting, self._added = threading.Lock(), threading.Event()

    def add(self, kernel: Any) -> None:
        self.waiting.append(kernel)
        self._added.set()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def start(self) -> None:
        if self.waiting and not self.is_running and _may_start() and self._starting.acquire(False):
            self._thread = threading.Thread(target=self._feed, daemon=True)
            self._thread.start()

    def take(self, kernel: Any = None) -> Any:
        """Takes that kernel off the list, or else the last one. None if it is not there."""
        with suppress(IndexError, ValueError):
            if kernel is None:
                return self.waiting.pop()
            self.waiting.remove(kernel)
            return kernel
        return None

    def is_at(self, kernel: Any) -> bool:
        """Whether the worker is compiling that kernel."""
        return self._current is kernel and self.is_running

    def _feed(self) -> None:
        # After a failure the lock stays held, and this process compiles for itself.
        with suppress(OSError), _launch() as worker:
            assert worker.stdin
            assert worker.stdout
            atexit.register(_end, worker)
            if not worker.stdout.read(1):
                return
            while self.waiting or self._added.wait(_IDLE_SECONDS):
                self._added.clear()
                costliest = max(self.waiting.copy(), key=lambda each: each.interpreted, default=None)
                self._current = kernel = costliest and self.take(costliest)
                if not kernel:
                    continue
                pickle.dump((kernel.function.__module__, kernel.function.__name__, kernel.types), worker.stdin)
                if not worker.stdout.read(1):
                    return
                kernel.is_kept, self._current = True, None
            _end(worker)
            self._starting.release()


def _may_start() -> bool:
    # Inside another program, `sys.executable` may be that program.
    is_python = Path(sys.executable or "").name.lower().startswith("python") and not hasattr(sys, "frozen")
    # The workers of a pool or a cluster fill the cores already.
    is_worker = "multiprocessing" in sys.modules and sys.modules["multiprocessing"].parent_process()
    return is_python and not is_worker and cores() > 1


def _launch() -> subprocess.Popen[bytes]:
    """It imports from where this process does. A relative path is left out, as it may mean another folder by now."""
    paths = [path for path in sys.path if isinstance(path, str) and Path(path).is_absolute()]
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _PROGRAM, *paths],
        env=os.environ | {"PYTHONPATH": ""},
        bufsize=0,  # a buffer has a lock, which a fork would inherit held
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )


def _end(worker: subprocess.Popen[bytes]) -> None:
    worker.terminate()  # so that it removes what it was writing
    with suppress(subprocess.TimeoutExpired):
        worker.wait(1)
    worker.kill()
    worker.wait()


def serve() -> None:
    """The worker's main thread only listens, so that it ends at once with its parent, however that ends."""
    gc.disable()  # it is short-lived
    importlib.import_module("bnspec.core.jit.compiled")
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _leave)
    os.write(1, b".")
    with suppress(EOFError):
        while True:
            threading.Thread(target=_compile, args=pickle.load(sys.stdin.buffer), daemon=True).start()
    _leave()


def _leave(*_: object) -> None:
    discard_drafts()
    os._exit(0)


def _compile(module: str, name: str, types: tuple[Any, ...]) -> None:
    try:
        getattr(importlib.import_module(module), name).compiled.run.compile(types)
        os.write(1, b".")
    except BaseException:
        _leave()
