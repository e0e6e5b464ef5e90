"""`bnspec check`."""

from __future__ import annotations

from pathlib import Path

import click

from bnspec.cli import common


@click.command("check")
@click.argument("specs", metavar="SPEC...", nargs=-1, required=True, type=common.FILE)
@click.option("--update", is_flag=True, help="Write each spec's lock file, STEM.lock.json.")
@common.data_option
@click.option("--junit", type=common.FILE, metavar="FILE", help="Also write the results as JUnit XML.")
@common.jobs_option
@common.json_option
@common.guarded
def command(
    specs: tuple[Path, ...], update: bool, data: Path | None, junit: Path | None, jobs: int | None, as_json: bool
) -> int:
    """Build specs, evaluate their checks, and hold each model to its lock file."""
    from bnspec.pipeline.lock import audit
    from bnspec.report.audits import audit_text, write_junit

    audits = []
    for spec in specs:
        with common.working(jobs) as workers:
            audits.append(audit(spec, data, workers, update=update))
        common.complain(audits[-1].diagnostics)
        if not as_json:
            common.say(audit_text(audits[-1]))
    if junit:
        write_junit(audits, junit)
    ok = all(found.ok for found in audits)
    if as_json:
        common.say_json({"ok": ok, "specs": audits})
    return common.BAD_INPUT if any(found.errors for found in audits) else 0 if ok else common.FAILED
