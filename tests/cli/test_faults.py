"""Interrupts, kills, full disks and rival runs, on real processes."""

import os
import signal
import subprocess
import sys
import time

import pytest

import bnspec
from tests.support import ROOT

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
PLANT = ROOT / "specs/simulators/plant.yaml"


def start(*arguments, **options):
    command = [sys.executable, "-m", "bnspec", *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("number", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_in_mid_write_leaves_the_earlier_file(tmp_path, number):
    (tmp_path / "rows.csv").write_text("earlier")
    with start("sample", PLANT, "--rows", 10**8, "--out", tmp_path / "rows.csv") as process:
        while process.poll() is None and not any(path.stat().st_size for path in tmp_path.glob(".*")):
            time.sleep(0.01)
        process.send_signal(signal.Signals[number])
        said = process.communicate()[1]
    assert (tmp_path / "rows.csv").read_text() == "earlier"
    if number != "SIGKILL":
        assert (process.returncode, said.splitlines()[-1]) == (128 + signal.Signals[number], "interrupted")
        assert list(contents(tmp_path)) == ["rows.csv"]


def test_a_full_disk_replaces_none_of_the_outputs(tmp_path):
    import resource

    bnspec.run(PLANT).save(tmp_path)
    for path in tmp_path.iterdir():
        path.write_text("earlier")
    before = contents(tmp_path)

    def room_for_the_model_alone():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    with start("run", PLANT, "--out", tmp_path, preexec_fn=room_for_the_model_alone) as process:
        assert "error[cannot-write]" in process.communicate()[1]
    assert (process.returncode, contents(tmp_path)) == (2, before)


def test_two_runs_at_once_leave_whole_files(tmp_path):
    processes = [start("run", PLANT, "--out", tmp_path) for _ in range(2)]
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0, 0]
    assert sorted(contents(tmp_path)) == ["model.json", "report.html", "run.json"]
    assert bnspec.read(tmp_path / "model.json").query("Storm")["yes"] == pytest.approx(0.25)
