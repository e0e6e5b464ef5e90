"""Loads a spec, and reports every key and value that does not fit, each at its place."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from bnspec.core.diagnostics import BnspecError, Diagnostic, Span, did_you_mean, error, listing, nearest
from bnspec.core.files import MAX_SPEC_BYTES, decode, reading
from bnspec.spec.fields import Section
from bnspec.spec.models import Spec
from bnspec.spec.text import Node, Text, first_text
from bnspec.spec.tree import from_python, from_yaml

MAX_ERRORS = 100
Key = str | int

_EXPECTED = {
    "model_type": "expected keys and values here",
    "dict_type": "expected keys and values here",
    "list_type": "expected a list here",
    "tuple_type": "expected a list here",
    "float_parsing": "expected a number here",
    "float_type": "expected a number here",
    "int_parsing": "expected a whole number here",
    "int_type": "expected a whole number here",
    "bool_parsing": "expected `true` or `false` here",
    "bool_type": "expected `true` or `false` here",
}
_HINTS = {
    "model_type": "write `key: value`, with a space after the colon",
    "dict_type": "write `name: value`, with a space after the colon",
    "list_type": "write `[a, b]`, or one item a line after `- `",
    "float_parsing": "write it as in `0.25` or `1e-3`, with a decimal point",
}


@dataclass
class Document:
    """A spec with its faulty parts cut out, so that the compiler can go on and find the other mistakes."""

    file: str
    folder: Path
    tree: dict[Text, Node]
    problems: list[Diagnostic]
    spec: Spec = field(init=False)
    damaged: list[tuple[Key, ...]] = field(default_factory=list)
    sha256: str = ""
    """Of the bytes that were read, if it came from a file."""
    open_rows: bool = False
    """Whether a table may leave out rows without saying so, because an expert is about to be asked for them."""
    locked: bool = False
    """Whether the cases only test a locked model, and so change no table."""

    def span(self, *path: Key) -> Span:
        """The deepest key or item on `path` that the spec has."""
        span = Span(self.file)
        for parent, key in _walk(self.tree, path):
            text = next(k for k in parent if k == key) if isinstance(parent, dict) else first_text(parent[key])
            span = span if text is None else text.span()
        return span

    def intact(self, *path: Key) -> bool:
        """Whether nothing was cut from, or above, the part at `path`."""
        return not any(cut[: len(path)] == path[: len(cut)] for cut in self.damaged)


def load(spec: Path | Mapping[str, Any]) -> Document:
    """From a file, or from Python values."""
    if not isinstance(spec, Path):
        return _document("spec", Path(), from_python(spec), [])
    with reading(spec), spec.open("rb") as file:
        raw = file.read(MAX_SPEC_BYTES + 1)
    if len(raw) > MAX_SPEC_BYTES:
        raise error("too-large", f"a spec may have at most {MAX_SPEC_BYTES:,} bytes", Span(str(spec)))
    document = from_text(decode(raw, str(spec)), spec)
    document.sha256 = hashlib.sha256(raw).hexdigest()
    return document


def says_bnspec(path: Path) -> bool:
    """Whether a file is meant as a spec. It is not parsed, since other YAML may be as broken as a spec may."""
    try:
        with path.open("rb") as file:
            text = decode(file.read(MAX_SPEC_BYTES), str(path))
    except (OSError, BnspecError):
        return True  # `load` will say what is wrong
    return bool(
        re.search(
            r"""^["']?bnspec["']?[ \t]*:|(?:^|[{,])[ \t]*["']?bnspec["']?: *["']?\d+["']?\s*[,}#\n]""", text, re.M
        )
    )


def from_text(text: str, path: Path = Path("spec")) -> Document:
    """`path` names the spec in messages, and its folder is where the files that it names are. It need not exist."""
    return _document(str(path), path.parent, *from_yaml(text, str(path)))


def _document(name: str, folder: Path, tree: Node, problems: list[Diagnostic]) -> Document:
    start = first_text(tree)
    if not isinstance(tree, dict) or not any(key in tree for key in Spec.keys()):  # noqa: SIM118
        span = Span(name, 1) if start is None else start.span()
        raise error("not-a-spec", f"`{name}` is not a spec", span, hint="a spec starts with `bnspec: 1`")
    document = Document(name, folder, tree, problems)
    _check_version(document)
    document.spec = _validate(document)
    return document


def _check_version(document: Document) -> None:
    tree: dict[Any, Any] = document.tree
    if tree.get("bnspec") is None:
        span, hint = next(iter(tree)).span(), "start the spec with `bnspec: 1`"
        document.problems += error("missing-key", "the spec does not state its version", span, hint=hint).diagnostics
        tree["bnspec"] = "1"
    elif tree["bnspec"] != "1":
        hint = "write `bnspec: 1`, or upgrade bnspec if the spec is newer"
        raise error("unknown-version", "this release reads version 1 of specs", document.span("bnspec"), hint=hint)


def _validate(document: Document) -> Spec:
    while True:
        try:
            return Spec.model_validate(document.tree)
        except ValidationError as failure:
            faults = failure.errors(include_url=False, include_input=False)
        # What is missing beside a misspelt key, or from a part that was cut, is no second mistake.
        strangers = {fault["loc"][:-1] for fault in faults if fault["type"] == "extra_forbidden"}
        places = [list(_walk(document.tree, fault["loc"])) for fault in faults[:MAX_ERRORS]]
        earlier = list(document.damaged)
        for fault, place in zip(faults, places, strict=False):
            path = tuple(key for _, key in place)
            follows = any(cut[: len(path)] == path for cut in earlier)
            if not (follows or (fault["type"] == "missing" and fault["loc"][:-1] in strangers)):
                document.problems += _diagnose(document, fault, place).diagnostics
            document.damaged += [path, *((*path[:-1], key) for key in _meant(fault))]
        if len(faults) > MAX_ERRORS or not all(places):
            raise BnspecError(*document.problems)
        cuts = {(id(place[-1][0]), place[-1][1]): place[-1] for place in places}
        for parent, key in reversed(cuts.values()):
            del parent[key]


def _walk(node: Any, path: Sequence[Key]) -> Iterator[tuple[Any, Any]]:
    """Each container on `path` with the key into it. Keys that a short form leaves out are passed over."""
    for key in path:
        if key in node if isinstance(node, dict) else isinstance(node, list) and key in range(len(node)):
            yield node, key
            node = node[key]


def _sections(annotation: Any) -> Iterator[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
    for inner in get_args(annotation):
        yield from _sections(inner)


def _keys_at(path: Sequence[Key]) -> list[str]:
    """The keys that the mapping at `path` may have."""
    section: type[Section] = Spec
    for key in path:
        fields = dict(zip(section.keys(), section.model_fields.values(), strict=True))
        if isinstance(key, str) and key in fields:
            section = next(_sections(fields[key].annotation), section)
    return section.keys()


def _meant(fault: ErrorDetails) -> list[str]:
    """The key that an unknown one probably stands for."""
    if fault["type"] != "extra_forbidden":
        return []
    near = nearest(str(fault["loc"][-1]), _keys_at(fault["loc"][:-1]))
    return [near] if near else []


def _diagnose(document: Document, fault: ErrorDetails, place: list[tuple[Any, Any]]) -> BnspecError:
    path, kind = [key for _, key in place], fault["type"]
    span = document.span(*path)
    if kind == "extra_forbidden":
        key, keys = str(fault["loc"][-1]), _keys_at(fault["loc"][:-1])
        hint = f"the keys here are {listing(keys, 20)}"
        if "p" in keys and not did_you_mean(key, keys):
            hint = "a distribution goes under `p`, as in `p: {no: 0.8, yes: 0.2}`"
        fix = span.replacing(key, nearest(key, keys))
        return error("unknown-key", f"unknown key `{key}`", span.saying(did_you_mean(key, keys)), hint=hint, fix=fix)
    if kind == "missing" and isinstance(fault["loc"][-1], str):
        return error("missing-key", f"`{fault['loc'][-1]}` is missing", span, hint="add it here")
    value = place[-1][0][place[-1][1]] if place else None
    message = fault["msg"].removeprefix("Value error, ").replace("Input should be", "this should be").replace("'", "`")
    fix = None
    if isinstance(value, Text):
        # pydantic gives a literal's choices only as text, each in quotation marks.
        choices = fault["ctx"]["expected"].split("'")[1::2] if kind == "literal_error" else []
        span = value.span().saying(did_you_mean(value, choices))
        fix = value.span().replacing(value, nearest(value, choices))
    hint = _HINTS.get(kind, "`bnspec schema` lists what each key takes")
    if isinstance(value, list) and path[:1] == ["tables"]:
        hint = "give each number with its state's name, as in `{no: 0.8, yes: 0.2}`"
    if isinstance(value, Text) and kind == "dict_type" and path[:1] == ["tables"] and "given" in path[2:-1]:
        hint = "give every state its probability, even where one is certain, as in `{no: 0, yes: 1}`"
    if isinstance(value, dict) and "text" in message:
        hint = "put text that holds `: ` in quotes"
    return error("wrong-value", _EXPECTED.get(kind, message), span, hint=hint, fix=fix)
