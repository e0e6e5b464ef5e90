"""Writes docs/reference/keys.md from the spec's models: python -m tests.docs.reference"""

from typing import Literal, get_args, get_origin

from bnspec.spec.fields import Section
from bnspec.spec.models import Spec
from tests.support import ROOT

HEAD = """# Spec reference

Every key of a spec. This page is generated from the same models as `bnspec schema`.
[The spec language](spec.md) explains the statements, with examples.
"""


def parts(annotation):
    yield annotation
    for inner in get_args(annotation):
        yield from parts(inner)


def sections(section=Spec, path="", found=None):
    """Each section, with the places where it stands."""
    found = {} if found is None else found
    first = section not in found
    found.setdefault(section, []).append(path)
    for key, field in zip(section.keys(), section.model_fields.values(), strict=True) if first else ():
        for part in parts(field.annotation):
            if isinstance(part, type) and issubclass(part, Section):
                name = f"{key}.NAME" if get_origin(field.annotation) is dict else key
                sections(part, f"{path}.{name}".lstrip("."), found)
    return found


def row(key, field):
    choices = [value for part in parts(field.annotation) if get_origin(part) is Literal for value in get_args(part)]
    text = " ".join((field.description or "See below.").split())
    if len(choices) > 1 and not all(f"`{choice}`" in text for choice in choices):
        text += f" Choices: {', '.join(f'`{choice}`' for choice in choices)}."
    if field.is_required():
        text += " Required."
    elif field.default not in (None, [], {}):
        text += f" Default: `{str(field.default).lower()}`."
    return f"| `{key}` | {text} |"


def page():
    blocks = [HEAD]
    for section, paths in sections().items():
        title = ", ".join(f"`{path}`" for path in paths) if paths[0] else "Top level"
        rows = "\n".join(map(row, section.keys(), section.model_fields.values()))
        blocks.append(f"## {title}\n\n{section.__doc__}\n\n| key | meaning |\n| --- | --- |\n{rows}\n")
    return "\n".join(blocks)


if __name__ == "__main__":
    (ROOT / "docs/reference/keys.md").write_text(page(), "utf-8")
