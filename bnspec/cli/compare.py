"""`bnspec compare`."""

from __future__ import annotations

from pathlib import Path

import click

from bnspec.cli import common


@click.command("compare")
@click.argument("spec", type=common.FILE)
@common.data_option
@common.jobs_option
@common.json_option
@common.guarded
def command(spec: Path, data: Path | None, jobs: int | None, as_json: bool) -> None:
    """Score a spec's graphs, node by node, and every fit method, on held-out cases."""
    from bnspec.compiler.compile import compile_spec
    from bnspec.pipeline.compare import compare
    from bnspec.pipeline.workforce import reader
    from bnspec.report.comparison import comparison_text

    with common.working(jobs) as workers:
        plan = compile_spec(spec, data, reader(workers))
        found = compare(plan, workers)
    common.complain(plan.warnings)
    if as_json:
        common.say_json({"ok": True, **vars(found)})
    else:
        common.say(comparison_text(found))
