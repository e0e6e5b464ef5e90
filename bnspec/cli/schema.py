"""`bnspec schema`."""

from __future__ import annotations

import click

from bnspec.cli import common


@click.command("schema")
@click.argument("kind", type=click.Choice(["spec", "model", "run"]), default="spec")
@click.option("--json", "as_json", is_flag=True, help="Changes nothing: a schema is JSON.")
@common.guarded
def command(kind: str, as_json: bool) -> None:
    """Print the JSON Schema of a spec, model.json or run.json."""
    from bnspec.pipeline.schemas import schema_text

    click.echo(schema_text(kind), nl=False)
