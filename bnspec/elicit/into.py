"""Adds items to the lists of a spec's text. It only inserts, so comments and layout stay as they are."""

import codecs
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from bnspec.core.diagnostics import Span, error
from bnspec.core.files import decode, reading, write_files
from bnspec.core.quoting import scalar

Items = Sequence[Mapping[str, str]]
Additions = Mapping[tuple[str, ...], Items]
"""By the keys of their list. The last of several keys may be left out in the spec, as `estimates` may."""


def add_to_file(path: Path, sha256: str, additions: Additions) -> None:
    """`sha256` is of the spec that the items were checked against."""
    with reading(path):
        raw = path.read_bytes()
    if hashlib.sha256(raw).hexdigest() != sha256:
        raise error("cannot-write", f"`{path}` changed while the answers were read", hint="run this again")
    text = decode(raw, str(path)).removeprefix("\ufeff")
    for keys, items in additions.items():
        if (changed := added(text, keys, items)) is None:
            hint = "write that part without YAML anchors, or leave out `--into` and paste the lines"
            raise error(
                "cannot-write", f"cannot add to `{keys[0]}` and leave the rest as it is", Span(str(path)), hint=hint
            )
        text = changed
    write_files({path: codecs.BOM_UTF8 * raw.startswith(codecs.BOM_UTF8) + text.encode()})


def added(text: str, keys: Sequence[str], items: Items) -> str | None:
    """None unless the result reads as the old spec with these items and no other change."""
    try:
        expected = _with_items(_values(text), keys, items)
        # This parser takes no tab between tokens, though the spec's does.
        start, end, new = _edit(text, yaml.compose(text.replace("\t", " "), _Placed), keys, items)
        changed = text[:start] + new.replace("\n", "\r\n" if "\r\n" in text else "\n") + text[end:]
        return changed if _values(changed) == expected else None
    except yaml.YAMLError:
        return None


class _Placed(yaml.BaseLoader):
    """Gives an alias its own place in the text, and not that of its anchor."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            event = self.get_event()  # type: ignore[no-untyped-call]
            return yaml.ScalarNode("", event.anchor, event.start_mark, event.end_mark)
        return super().compose_node(parent, index)


def _values(text: str) -> Any:
    """JSON has no aliases, so an item that one would repeat is noticed. Text at the very end may gain a line break."""

    def trimmed(mapping: dict[str, Any]) -> dict[str, Any]:
        return {key: value.rstrip("\n") if isinstance(value, str) else value for key, value in mapping.items()}

    return json.loads(json.dumps(yaml.load(text, yaml.CBaseLoader)), object_hook=trimmed)


def _with_items(value: Any, keys: Sequence[str], items: Items) -> Any:
    if keys and (isinstance(value, dict) or value == ""):
        value = value or {}
        return value | {keys[0]: _with_items(value.get(keys[0], ""), keys[1:], items)}
    return [*(value if isinstance(value, list) else [value] * bool(value)), *items]


def _edit(
    text: str, node: Any, keys: Sequence[str], items: Items, indent: int = 0, flow: bool = False
) -> tuple[int, int, str]:
    """The part of the text to replace, and what with. `indent` is for a block that starts here."""
    start, end = node.start_mark.index, node.end_mark.index
    if isinstance(node, yaml.ScalarNode):
        if node.value:
            # A single item that stood for a list.
            return start, end, f"[{scalar(node.value)}, {_flow((), items)[1:]}" + "\n" * text.endswith("\n", 0, end)
        return (
            (start, end, f" {_flow(keys, items)}")
            if flow or node.style
            else _below(text, end, block(keys, items, indent))
        )
    if isinstance(node, yaml.MappingNode) and keys:
        for key, value in node.value:
            if key.value == keys[0]:
                return _edit(text, value, keys[1:], items, key.start_mark.column + 2, bool(node.flow_style))
    else:
        keys = ()
    if node.flow_style:
        last = _end(node.value[-1]) if node.value else start + 1
        return last, last, ", " * bool(node.value) + _flow(keys, items)[1:-1]
    first = node.value[0][0] if keys else node.value[0]
    line = text[first.start_mark.index - first.start_mark.column : first.start_mark.index]
    column = first.start_mark.column if keys else line.rfind("-") if "-" in line else node.start_mark.column
    if keys and not indent:
        return _below(text, _end(node), ["", *block(keys, items, column)])
    return _below(text, _end(node), block(keys, items, column))


def _end(node: Any) -> int:
    """Where its last value ends. A block's own end lies past the comments that follow it."""
    node = node[1] if isinstance(node, tuple) else node
    is_block = isinstance(node, yaml.CollectionNode) and not node.flow_style
    return _end(node.value[-1]) if is_block else int(node.end_mark.index)


def _below(text: str, place: int, lines: Iterator[str] | list[str]) -> tuple[int, int, str]:
    """New lines after the one that `place` is in, or ends."""
    place = text.find("\n", place - 1) + 1 or len(text)
    return place, place, "\n" * (text[place - 1] != "\n") + "".join(f"{line}\n" for line in lines)


def block(keys: Sequence[str], items: Items, indent: int) -> Iterator[str]:
    for depth, key in enumerate(keys):
        yield f"{' ' * (indent + 2 * depth)}{scalar(key, flow=False)}:"
    for item in items:
        for place, (key, value) in enumerate(item.items()):
            yield f"{' ' * (indent + 2 * len(keys))}{'  ' if place else '- '}{key}: {scalar(value, flow=False)}"


def _flow(keys: Sequence[str], items: Items) -> str:
    if keys:
        return f"{{{scalar(keys[0])}: {_flow(keys[1:], items)}}}"
    mappings = (", ".join(f"{key}: {scalar(value)}" for key, value in item.items()) for item in items)
    return f"[{', '.join(f'{{{mapping}}}' for mapping in mappings)}]"
