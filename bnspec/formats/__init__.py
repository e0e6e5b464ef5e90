"""Reads and writes network files, in the format that their extension names."""

import gzip
import importlib
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from bnspec.core.diagnostics import Diagnostic, Span, error, listing
from bnspec.core.files import replacing
from bnspec.core.model import Model
from bnspec.formats.marks import comments, with_marks
from bnspec.formats.network_file import NetworkFile
from bnspec.formats.text import FileText, refuse_too_large
from bnspec.formats.writing import Dialect, left_out

__all__ = ["READERS", "WRITERS", "NetworkFile", "read", "read_model", "with_names_of", "write"]

# Each extension with its module, which has `read(source) -> NetworkFile`, `write(network, notes) -> str`, or both.
# One that changes names to suit its format says how in `DIALECT`.
_BOTH = {
    ".json": "model_json",
    ".bif": "bif",
    ".xmlbif": "xmlbif",
    ".bifxml": "xmlbif",
    ".xml": "xmlbif",
    ".xdsl": "xdsl",
    ".net": "net",
    ".dne": "dne",
    ".dnet": "dne",
    ".uai": "uai",
    ".dot": "dot",
    ".gv": "dot",
}
READERS = _BOTH | {".dsc": "dsc", ".dagitty": "dot", ".csv": "edge_list", ".tsv": "edge_list", ".txt": "graph_text"}
WRITERS = _BOTH | {".mmd": "mermaid", ".mermaid": "mermaid", ".yaml": "spec", ".yml": "spec"}


def read(path: Path) -> NetworkFile:
    """Whatever the file holds: a whole network, one that lacks some tables, or a graph alone."""
    module = _format(path, READERS, "read")
    network: NetworkFile = module.read(source := FileText.load(path))
    dialect = _with_comments(module)
    return with_marks(network, source, dialect) if dialect else network


def read_model(path: Path) -> Model:
    """A network with all its tables."""
    return read(path).model()


def write(network: Model | NetworkFile, path: Path) -> list[Diagnostic]:
    """Replaces the file whole. The warnings list what the format made us rename or leave out."""
    module = _format(path, WRITERS, "write")
    notes: list[Diagnostic] = []
    network = NetworkFile.of(network) if isinstance(network, Model) else network
    if network.experience and WRITERS[_extension(path)] == "model_json":
        notes.append(left_out("experience", [network.variables[v].name for v in sorted(network.experience)], "a model"))
    text, dialect = module.write(network, notes), _with_comments(module)
    raw = (text + comments(network, dialect) if dialect else text).encode()
    refuse_too_large(raw, path)  # It could not be read back.
    with replacing(path) as file:
        file.write(gzip.compress(raw, 6, mtime=0) if path.suffix.lower() == ".gz" else raw)
    return notes


def with_names_of(original: Model, model: Model, path: Path) -> Model:
    """`model`, which was read from `path`, with those names of `original` back that its format would have changed."""
    dialect = _extension(path) in WRITERS and getattr(_format(path, WRITERS, "write"), "DIALECT", None)
    if not dialect:
        return model
    names = _restored(list(model.names.index), dialect.names(original.variables), list(original.names.index))
    variables = []
    for variable, name in zip(model.variables, names, strict=True):
        states = variable.states
        if name in original.names.index:
            twin = original.variables[original.names.index[name]]
            states = _restored(states, dialect.states(twin), twin.states)
        variables.append(replace(variable, name=name, states=states))
    return replace(model, variables=tuple(variables))


def _restored(found: Collection[str], written: Sequence[str], original: Sequence[str]) -> tuple[str, ...]:
    if tuple(found) == tuple(written):
        return tuple(original)
    present, own = set(found), set(original)
    back = {new: old for new, old in zip(written, original, strict=True) if old not in present and new not in own}
    return tuple(back.get(name, name) for name in found)


def _with_comments(module: ModuleType) -> Dialect | None:
    dialect: Dialect | None = getattr(module, "DIALECT", None)
    return dialect if dialect and dialect.comment else None


def _extension(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _format(path: Path, modules: dict[str, str], verb: str) -> ModuleType:
    if (extension := _extension(path)) not in modules:
        raise error(
            "unknown-format",
            f"cannot tell from its extension how to {verb} `{path.name}` as a network",
            Span(str(path)),
            hint=f"use one of {listing(modules, len(modules))}",
        )
    return importlib.import_module(f"{__name__}.{modules[extension]}")
