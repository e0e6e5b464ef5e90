"""Writes a first spec, from a data file or from a shipped example."""

from __future__ import annotations

from pathlib import Path

from bnspec.core.diagnostics import did_you_mean, error, listing
from bnspec.core.files import write_files
from bnspec.pipeline.schemas import schema_text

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


def start_from_data(data: Path, spec: Path) -> list[Path]:
    from bnspec.formats.tables.draft import draft

    return _start(spec, draft(data, spec), {})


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
