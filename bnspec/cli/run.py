"""`bnspec run`."""

import re
from pathlib import Path

import click

from bnspec.cli import common


@click.command("run")
@click.argument("spec", type=common.FILE)
@click.option("--out", type=common.FILE, metavar="DIR", help="Where to write. Default: build/NAME.")
@common.data_option
@common.jobs_option
@click.option("--scheduler", metavar="URL", help="Run on the dask.distributed cluster at this address.")
@common.json_option
@common.guarded
def command(
    spec: Path, out: Path | None, data: Path | None, jobs: int | None, scheduler: str | None, as_json: bool
) -> int:
    """Build a spec's model and report, and evaluate its checks."""
    from bnspec.core.executor import limited_to
    from bnspec.evaluation.run import run
    from bnspec.evaluation.run_file import run_file
    from bnspec.pipeline.load import load_spec
    from bnspec.report.outputs import write_outputs
    from bnspec.report.terminal.summary import summary

    with common.working(jobs, scheduler) as executor:
        outcome = run(load_spec(spec, data, executor), executor)
    # A spec's name must not lead out of build/.
    folder = out or Path("build", re.sub(r"[^\w .-]|^[. ]+$", "_", outcome.plan.name)[:60])
    record = run_file(outcome)
    with limited_to(jobs):
        written = write_outputs(outcome, record, folder)
    common.complain(outcome.warnings)
    if as_json:
        common.say_json(record)
    else:
        common.say(summary(record, outcome.build.model.names, written))
    return 0 if outcome.ok else common.FAILED
