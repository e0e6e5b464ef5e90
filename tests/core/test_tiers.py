"""When kernels are compiled, and by whom. Each run is a new process, and the first has an empty cache."""

import os
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from bnspec.core.executor import cores
from bnspec.core.jit import background
from tests.support import ROOT

KERNELS = """
from bnspec.core.jit import kernel
@kernel(steps=lambda claimed: claimed)
def first(claimed):
    return 1
@kernel(steps=lambda claimed: claimed)
def second(claimed):
    return 2
"""
START = """
import os, sys, time
from bnspec.core.jit import tiers
from loops import first, second
def how(kernel):
    if not kernel._is_compiled:
        return "interpreted"
    return "loaded" if kernel.compiled.run.stats.cache_hits else "compiled"
"""


@pytest.fixture
def run(tmp_path):
    def run_script(script, **variables):
        (tmp_path / "loops.py").write_text(KERNELS)
        (tmp_path / "main.py").write_text(START + script)
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "BNSPEC_KERNELS": ""} | variables
        command = [sys.executable, "-B", tmp_path / "main.py"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout.split()

    return run_script


def test_a_small_call_is_interpreted_and_a_large_one_compiled_once(run):
    script = "print(first(10), how(first), 'numba' in sys.modules, first(10**9), how(first))"
    assert run(script) == ["1", "interpreted", "False", "1", "compiled"]
    assert run(script) == ["1", "interpreted", "False", "1", "loaded"]
    assert run(script, NUMBA_DISABLE_JIT="1") == ["1", "interpreted", "False", "1", "interpreted"]


def test_many_small_calls_add_up(run):
    assert run("while how(first) == 'interpreted': first(1)\nprint(first(1))") == ["1"]


@pytest.mark.parametrize("steps", [300_000, 500_000], ids=["alone", "with another process"])
def test_a_middling_job_is_compiled_once_it_has_been_run_several_times(run, steps):
    script = f"first._price = 2\nfirst({steps})\nprint(how(first))"
    assert [run(script)[0] for _ in range(5)] == [*3 * ["interpreted"], "compiled", "loaded"]


def test_a_small_job_of_a_user_needs_no_compiler(run):
    script = f"""
import bnspec
print(bnspec.run({str(ROOT / "specs" / "reserve.yaml")!r}).ok, tiers._Process.has_waited)
"""
    assert run(script) == ["True", "False"]


@pytest.mark.skipif(cores() < 2, reason="there is no second core")
@pytest.mark.parametrize("ending", ["sys.exit()", "os._exit(0)"])
def test_another_process_compiles_meanwhile_and_ends_with_this_one(run, ending):
    psutil = pytest.importorskip("psutil")
    *ways, worker = run(f"""
import psutil
tiers._Process.has_numba = True
second(1), first(10**9)
while not second.is_kept:
    time.sleep(0.01)
second(1)
print(how(second), *(child.pid for child in psutil.Process().children()), flush=True)
{ending}
""")
    assert ways == ["loaded"]
    with suppress(psutil.NoSuchProcess):
        process, deadline = psutil.Process(int(worker)), time.monotonic() + 10
        while process.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.01)


@pytest.mark.skipif(cores() < 2, reason="there is no second core")
def test_short_calls_go_on_while_the_other_process_compiles_the_costliest_first(run):
    script = """
tiers._Process.has_numba = True
first(1)
second.interpreted, tiers._Process.spent, tiers._SMALL_JOB = 100, 1, 100
while how(second) == "interpreted":
    second(1)
    time.sleep(0.01)
while not first.is_kept:
    time.sleep(0.01)
oldest = min(second.compiled.store.folder.glob("*.nbc"), key=os.path.getmtime)
print(how(second), tiers._Process.has_waited, "second" in oldest.name)
"""
    assert run(script) == ["loaded", "False", "True"]


def test_a_job_goes_on_when_the_other_process_fails(run):
    script = (
        "sys.executable += '-absent'\ntiers._Process.has_numba = True\nprint(second(1), first(10**9), second(10**9))"
    )
    assert run(script) == ["2", "1", "2"]


def test_one_job_and_a_worker_of_a_pool_start_no_other_process(run):
    script = """
import multiprocessing
from bnspec.cluster import open_executor
def starts():
    background = tiers.Background()
    background.add(second)
    background._feed = lambda: None
    background.start()
    print(background._starting.locked(), flush=True)
if __name__ == "__main__":
    with open_executor(1):
        starts()
    worker = multiprocessing.Process(target=starts)
    worker.start()
    worker.join()
    starts()
"""
    assert run(script) == ["False", "False", str(cores() > 1)]


def test_the_other_process_runs_nothing_from_the_working_folder(monkeypatch, tmp_path):
    """As in a notebook that has moved into a folder of someone else's files."""
    for name in ("sitecustomize", "linecache", "pickle", "numba"):
        (tmp_path / f"{name}.py").write_text("open('ran', 'w').close()")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", ".")
    monkeypatch.setattr(sys, "path", ["", ".", str(ROOT), *sys.path])
    with background._launch() as worker:
        assert worker.stdout.read(1) == b"."
        background._end(worker)
    assert not (tmp_path / "ran").exists()
    assert worker.returncode == 0 or os.name == "nt"
