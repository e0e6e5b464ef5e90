"""`bnspec init`."""

from pathlib import Path
from typing import Any

import click

from bnspec.cli import common
from bnspec.cli.schema import schema_text
from bnspec.core.diagnostics import Diagnostic, did_you_mean, error, listing
from bnspec.core.files import write_files

SCHEMA = "spec.schema.json"
_SCHEMA_LINE = "# yaml-language-server: $schema="


def examples() -> dict[str, Path]:
    package = Path(__file__).parent.parent
    # A wheel has them inside the package, and a checkout beside it.
    paths = [*package.glob("specs/*.yaml")] or package.parent.glob("specs/*.yaml")
    return {path.stem: path for path in sorted(paths)}


def start_from_example(name: str, spec: Path) -> list[Path]:
    shipped = examples()
    if name not in shipped:
        hint = did_you_mean(name, shipped) or f"choose from {listing(shipped)}"
        raise error("bad-argument", f"there is no example `{name}`", hint=hint)
    text = shipped[name].read_text("utf-8").partition("\n")[2]
    tables = shipped[name].parent.glob(f"{name}.csv")
    return _start(spec, text, {spec.parent / table.name: table.read_bytes() for table in tables})


def start_from_data(data: Path, spec: Path, **reading: Any) -> tuple[list[Path], list[Diagnostic]]:
    """The files that were written, and the questions that the draft leaves open."""
    from bnspec.data.drafting.draft import draft, open_questions

    with common.hinting_at_options():
        written = _start(spec, draft(data, spec, **reading), {})
    return written, open_questions(spec)


def _start(spec: Path, text: str, companions: dict[Path, bytes]) -> list[Path]:
    """Writes the spec, its data, and the schema that gives completion in editors."""
    files = {path: raw for path, raw in companions.items() if not (path.is_file() and path.read_bytes() == raw)}
    if not (spec.parent / SCHEMA).exists():
        files[spec.parent / SCHEMA] = schema_text("spec").encode()
    if spec.suffix.lower() not in (".yaml", ".yml"):
        raise error("bad-argument", f"`{spec}` is not the name of a spec", hint="give `--out` a name ending in .yaml")
    files = {spec: f"{_SCHEMA_LINE}{SCHEMA}\n{text}".encode()} | files
    for path in files:
        if path.exists() or path.is_symlink():
            raise error("would-overwrite", f"`{path}` exists already", hint="move it, or choose another `--out`")
    write_files(files)
    return list(files)


@click.command("init")
@click.argument("data", required=False, type=common.FILE)
@click.option("--example", metavar="NAME", help=f"Copy an example: {', '.join(examples())}.")
@click.option("--out", type=common.FILE, metavar="SPEC", help="Where to write. Default: NAME.yaml, in this folder.")
@click.option("--target", metavar="COLUMN", help="The outcome that the model is to predict.")
@common.file_options
@common.json_option
@common.guarded
def command(
    data: Path | None, example: str | None, out: Path | None, target: str | None, as_json: bool, **reading: Any
) -> None:
    """Draft a spec from a data file, or copy an example. Overwrites nothing."""
    if data and not example:
        spec = out or Path(f"{Path(data.name.removesuffix('.gz')).stem}.yaml")
        written, questions = start_from_data(data, spec, target=target, **reading)
    elif example and not data and target is None:
        written, questions = start_from_example(example, out or Path(f"{example}.yaml")), []
    else:
        raise click.UsageError("give either a DATA file, with any --target, or --example NAME")
    common.complain(questions)
    if as_json:
        common.say_json({"ok": True, "written": written, "diagnostics": questions})
    else:
        first = "answer the questions in it, then " * any(own.code == "open-question" for own in questions)
        common.say(f"wrote {', '.join(map(str, written))}\nnext: {first}bnspec run {written[0]}")
