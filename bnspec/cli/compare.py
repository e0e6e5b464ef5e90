"""`bnspec compare`."""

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
    from bnspec.evaluation.compare import compare
    from bnspec.pipeline.load import load_spec
    from bnspec.report.terminal.comparisons import comparison_text

    with common.working(jobs) as executor:
        loaded = load_spec(spec, data, executor)
        found = compare(loaded, executor)
        copies = loaded.dataset.copies.warnings if loaded.dataset and loaded.dataset.copies else ()
    common.complain((*loaded.warnings, *copies))
    if as_json:
        common.say_json({"ok": True, **vars(found)})
    else:
        common.say(comparison_text(found))
