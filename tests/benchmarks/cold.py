"""Times commands with an empty cache of kernels and with a full one: python -m tests.benchmarks.cold [GROUP ...]

The groups are `check` (all the examples at once), `examples` (`run` of each) and `small` (a user's first jobs, on
random networks). The first is the default. CPU seconds are those of every process.
"""

import argparse
import compileall
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from bnspec.api.network import Network
from tests.benchmarks.everything import random_network
from tests.support import ROOT

SIZES = [(5, 300), (10, 1_000), (20, 3_000)]


def small_jobs(folder):
    for columns, rows in SIZES:
        network, name = Network(random_network(columns, np.random.default_rng(columns))), f"{columns}x{rows}"
        network.sample(rows).to_csv(folder / f"{name}.csv", index=False)
        network.save(folder / f"{name}.json")
        variables = "".join(f"  {v}: [{', '.join(states)}]\n" for v, states in network.variables.items())
        head = f"bnspec: 1\nname: small\ndata: {name}.csv\nvariables:\n{variables}"
        edges = ", ".join(f"{parent} -> {child}" for parent, child in network.edges)
        for job, line in (("fit", f"edges: [{edges}]"), ("learn", "pipeline: learn")):
            (folder / f"{job}{name}.yaml").write_text(head + line)
            yield f"{job} {name}", ["run", f"{job}{name}.yaml", "--out", "out"]
        yield f"query {name}", ["query", f"{name}.json", "P(X0 | X1=s0)"]
        yield f"predict {name}", ["predict", f"{name}.json", f"{name}.csv", "--target", "X0", "--out", "out.csv"]
        yield f"sample {name}", ["sample", f"{name}.json", "--rows", str(rows), "--out", "out.csv"]


def jobs(group, folder, source):
    specs = sorted((source / "specs").glob("*.yaml"))
    if group == "check":
        yield "check specs/*.yaml", ["check", *specs]
    elif group == "examples":
        yield from ((f"run {spec.name}", ["run", spec, "--out", "out"]) for spec in specs)
    else:
        yield from small_jobs(folder)


def timed(arguments, folder, environment):
    """Seconds, CPU seconds, and whether it said that it was compiling."""
    start, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    command = [sys.executable, "-m", "bnspec", *arguments]
    said = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True).stderr
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
    return time.perf_counter() - start, used, "compiling" in said


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=["check"])
    parser.add_argument("--only", default="", help="the jobs whose names have this text")
    parser.add_argument("--source", type=Path, default=ROOT, help="another checkout to time")
    options = parser.parse_args()
    compileall.compile_dir(options.source / "bnspec", quiet=1)  # as pip does
    print("| job | cold | warm | ratio | cold CPU | warm CPU | waits for the compiler |\n" + "| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as name:
        folder, usual = Path(name), os.environ | {"PYTHONPATH": str(options.source), "BNSPEC_KERNELS": ""}
        for label, arguments in (job for group in options.groups for job in jobs(group, folder, options.source)):
            if options.only in label:
                empty = {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder)}
                cold, cold_cpu, waits = timed(arguments, folder, usual | empty)
                timed(arguments, folder, usual | {"BNSPEC_KERNELS": "compiled"})
                warm, warm_cpu, _ = timed(arguments, folder, usual)
                figures = " | ".join(f"{each:.1f}" for each in (cold, warm, cold / warm, cold_cpu, warm_cpu))
                print(f"| {label} | {figures} | {'yes' if waits else 'no'} |", flush=True)


if __name__ == "__main__":
    main()
