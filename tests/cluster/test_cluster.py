"""A real scheduler and two worker processes, all on 127.0.0.1."""

import os
import signal
import socket
import subprocess
import sys

import distributed
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import bnspec
from bnspec.cli.main import bnspec as cli
from bnspec.cluster import open_executor
from bnspec.cluster.shards import Shards
from tests.support import ROOT

LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
STATES = {name: ["no", "yes"] for name in ("Storm", "Debris", "Filter blocked", "Valve stuck", "Low flow", "Noise")}


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    address, folder = free_address(), tmp_path_factory.mktemp("cluster")

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOCAL]
        return subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    processes = [start("scheduler", "--port", address.rpartition(":")[2])]
    processes += [start("worker", address, "--nthreads", "1", "--no-nanny", "--name", name) for name in "12"]
    try:
        with distributed.Client(address, timeout=90, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
            yield address, client, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def spec(tmp_path):
    header, *rows = (ROOT / "specs/plant.csv").read_text().splitlines(keepends=True)
    for shard, part in enumerate((rows[:900], [], rows[900:1500], rows[1500:])):
        (tmp_path / f"part {shard}.csv").write_text(header + "".join(part))
    return {"bnspec": 1, "variables": STATES, "data": tmp_path / "part *.csv"}


def saved(result, path):
    result.network.save(path)
    return path.read_bytes()


def test_a_fit_counts_shards_where_they_lie(cluster, spec, tmp_path, monkeypatch):
    monkeypatch.setattr(Shards, "gathered", property(lambda _: pytest.fail("rows left the workers")))
    spec |= {"edges": ["Storm -> Debris"], "constraints": ["Storm increases Debris"], "checks": ["rows = 2000"]}
    there, here = bnspec.run(spec, scheduler=cluster[0]), bnspec.run(spec)
    assert there.ok
    assert saved(there, tmp_path / "there.json") == saved(here, tmp_path / "here.json")
    assert there.record["inputs"] == here.record["inputs"]


def test_a_shard_that_is_there_twice_counts_once_in_a_learned_model(cluster, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).integers(5, size=(100, 10))).add_prefix("V")
    for name in "ab":
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    spec = {"bnspec": 1, "variables": {name: list(range(5)) for name in frame}, "data": tmp_path / "*.csv"}
    assert bnspec.run(spec, scheduler=cluster[0]).record["cases"] == 100


def test_a_bad_cell_in_a_shard_comes_back_at_its_line(cluster, spec, tmp_path):
    path = tmp_path / "part 2.csv"
    path.write_text(path.read_text() + ",".join(["maybe"] * 18))
    with pytest.raises(bnspec.BnspecError, match=r"part 2\.csv:602"):
        bnspec.run(spec, scheduler=cluster[0])


def test_a_worker_with_another_version_is_refused(cluster, spec, monkeypatch):
    with open_executor(scheduler=cluster[0]) as connected:
        monkeypatch.setattr("bnspec.cluster.executor.release", lambda: "bnspec 99")
        with pytest.raises(bnspec.BnspecError, match="this is bnspec 99, and the worker at"):
            connected.map(abs, [1])
    with pytest.raises(bnspec.BnspecError, match="this is bnspec 99, and the worker at"):
        bnspec.run(spec, scheduler=cluster[0])


def test_a_killed_worker_changes_no_byte(cluster, spec, tmp_path):
    address, client, processes = cluster
    spec |= {"pipeline": [{"decompose": {"leaf_size": 3, "bootstrap": 60}}], "checks": ["log_loss <= 9"]}
    here, pids = bnspec.run(spec), [process.pid for process in processes]

    class KillInMidBootstrap(distributed.SchedulerPlugin):
        """Kills whichever worker is busy, since Dask may give such short tasks all to one."""

        def start(self, scheduler):
            self.scheduler, self.killed = scheduler, None

        def transition(self, *args, **kwargs):
            busy = [worker.name for worker in self.scheduler.workers.values() if worker.processing]
            if self.killed is None and busy and len(self.scheduler.tasks) > 50:
                self.killed = busy[0]
                os.kill(pids[self.killed], signal.SIGKILL)

    client.register_plugin(KillInMidBootstrap(), name="kill")
    try:
        there = bnspec.run(spec, scheduler=address)
        killed = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.plugins["kill"].killed)
    finally:
        client.unregister_scheduler_plugin("kill")
    assert processes[killed].wait(5) != 0
    assert saved(there, tmp_path / "there.json") == saved(here, tmp_path / "here.json")
    assert there.record["steps"][0]["bootstrap"] == here.record["steps"][0]["bootstrap"]
    assert there.record["held_out"] == here.record["held_out"]


def test_an_unreachable_scheduler_is_a_clear_error(tmp_path):
    arguments = ["run", str(ROOT / "specs/coma.yaml"), "--out", str(tmp_path), "--scheduler", free_address()]
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert result.exit_code == 2
    assert result.stderr.startswith("error[cluster]: cannot reach a scheduler")
