"""`bnspec predict`."""

from pathlib import Path
from typing import Any, Literal

import click

from bnspec.cli import common


@click.command("predict")
@click.argument("path", metavar="MODEL", type=common.FILE)
@click.argument("data", type=common.FILE)
@click.option("--target", "targets", multiple=True, metavar="X", help="What to predict. Default: the model's `target`.")
@click.option("--given", multiple=True, metavar="A,B", help="The evidence. Default: every other variable in DATA.")
@click.option("--explain", is_flag=True, help="Add the findings that weigh most in each row, in log odds.")
@click.option("--interval", is_flag=True, help="Add 90% credible intervals, as `query` does.")
@click.option("--seed", type=int, default=0, metavar="S", help="For --interval. Default: 0.")
@click.option("--out", type=common.FILE, metavar="FILE", help="csv, tsv, parquet or xlsx. Default: CSV, printed.")
@common.file_options
@click.option(
    "--unknown",
    type=click.Choice(["error", "missing"]),
    help="What to make of a value that is no state. Default: a spec's `data.unknown`, else error.",
)
@common.json_option
@common.guarded
def command(
    path: Path,
    data: Path,
    targets: tuple[str, ...],
    given: tuple[str, ...],
    explain: bool,
    interval: bool,
    seed: int,
    out: Path | None,
    unknown: Literal["error", "missing"] | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Add to each row of DATA the posterior of each target, from whatever other cells the row has."""
    from bnspec.data.files.source import Source
    from bnspec.data.files.write import write_rows
    from bnspec.inference.answers import for_intervals
    from bnspec.inference.decisions.following import predicting
    from bnspec.inference.predictions import Predictor

    opened = common.model_for_rows(path, out, as_json, data)
    model, posterior = predicting(opened.diagram, opened.posterior)

    def variables(texts: tuple[str, ...]) -> list[int]:
        lists = ([text] if text in model.names.index else map(str.strip, text.split(",")) for text in texts)
        return list(dict.fromkeys(model.names.variable(name) for listed in lists for name in listed if name))

    target = opened.network.target
    if not (sought := variables(targets) if targets or target is None else [target]):
        raise click.UsageError("name a variable to predict with --target")
    unsure = for_intervals(posterior) if interval else None
    predictor = Predictor(model, sought, variables(given) if given else None, unsure, seed)
    with common.hinting_at_options():
        write_rows(out, predictor.table(Source((data,), unknown=unknown or opened.unknown, **reading), explain=explain))
    common.complain(predictor.warnings)
    if as_json:
        counts = {"rows": predictor.rows, "impossible": predictor.impossible}
        common.say_json({"ok": True, "written": [out], **counts, "diagnostics": predictor.warnings})
    elif out:
        common.say(f"wrote {predictor.rows:,} rows to {out}")
