"""`bnspec sample`."""

from pathlib import Path

import click

from bnspec.cli import common


@click.command("sample")
@click.argument("path", metavar="MODEL", type=common.FILE)
@click.option("--rows", type=click.IntRange(1, 10**12), required=True, metavar="N", help="How many rows.")
@click.option("--seed", type=int, default=0, metavar="S", help="Default: 0.")
@click.option("--out", type=common.FILE, metavar="FILE", help="csv, tsv, parquet or xlsx. Default: CSV, printed.")
@common.json_option
@common.guarded
def command(path: Path, rows: int, seed: int, out: Path | None, as_json: bool) -> None:
    """Draw synthetic rows from a model."""
    from bnspec.data.files.write import check_sheet_size, labelled, write_rows
    from bnspec.inference.decisions.following import followed
    from bnspec.inference.sample import batches

    if out and out.name.lower().endswith(".xlsx"):
        check_sheet_size(rows)
    model = followed(common.model_for_rows(path, out, as_json).diagram)
    kept = [v for v in range(len(model.variables)) if v not in model.support.unsettled]
    variables = [model.variables[v] for v in kept]
    write_rows(out, (labelled(variables, codes[kept]) for codes in batches(model, rows, seed)))
    if as_json:
        common.say_json({"ok": True, "written": [out], "rows": rows, "seed": seed})
    elif out:
        common.say(f"wrote {rows:,} rows to {out}")
