"""`bnspec init`."""

from __future__ import annotations

from pathlib import Path

import click

from bnspec.cli import common


@click.command("init")
@click.argument("data", required=False, type=common.FILE)
@click.option("--example", metavar="NAME", help="Copy a shipped example: coma, railway, plant or penguins.")
@click.option("--out", type=common.FILE, metavar="SPEC", help="Where to write. Default: NAME.yaml, in this folder.")
@common.json_option
@common.guarded
def command(data: Path | None, example: str | None, out: Path | None, as_json: bool) -> None:
    """Draft a spec from a data file, or copy an example. Overwrites nothing."""
    from bnspec.pipeline.starters import start_from_data, start_from_example

    if data and not example:
        written = start_from_data(data, out or Path(f"{Path(data.name.removesuffix('.gz')).stem}.yaml"))
    elif example and not data:
        written = start_from_example(example, out or Path(f"{example}.yaml"))
    else:
        raise click.UsageError("give either a DATA file or --example NAME")
    if as_json:
        common.say_json({"ok": True, "written": written})
    else:
        common.say(f"wrote {', '.join(map(str, written))}\nnext: bnspec run {written[0]}")
