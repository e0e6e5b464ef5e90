"""Hugin's NET language, which SamIam, gRain and bnlearn write too. The child runs fastest, then the last parent."""

import html
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from bnspec.core.diagnostics import Diagnostic, error, listing, warning
from bnspec.core.diagram import with_utilities
from bnspec.core.variable import Variable
from bnspec.formats.blocks import STRING, blank, parse, syntax
from bnspec.formats.builder import Builder, not_discrete
from bnspec.formats.fields import WORD, Fields
from bnspec.formats.levels import bounds_of, with_intervals, with_values
from bnspec.formats.network_file import NetworkFile
from bnspec.formats.no_forgetting import with_implied_edges
from bnspec.formats.numbers import shortest
from bnspec.formats.text import FileText
from bnspec.formats.writing import (
    IDENTIFIER,
    NUMBERED,
    Dialect,
    fitted,
    left_out,
    matching,
    nested,
    nested_counts,
    nested_worth,
    places,
    quoted,
)

_SYNTAX = syntax(
    # Only an expression may hold an equals sign. Elsewhere one shows that a semicolon is missing.
    rf'(?P<key>(?P<model>model_data\b)|{WORD})\s*+=(?P<value>(?:{STRING}|[^"={{}};]++|(?(model)=|(?!)))++);',
    rf"instance\s++[^\s:{{}}]++\s*+:[^{{}}]*+|potential\s*+\([^(){{}};]*+\)\s*+|(?:{WORD}\s*+){{1,3}}+",
)
_WORDS = "net|node|potential|class|instance|discrete|continuous|decision|utility|function|temporal|data|states"
DIALECT = Dialect(
    "NET",
    NUMBERED | {"experience"},
    name=matching(rf"(?!(?:{_WORDS})$){IDENTIFIER}"),
    # pgmpy splits a state at spaces, commas and brackets, and reads ASCII alone. bnlearn takes `%` for a comment and
    # counts braces, even in quotes.
    state=matching(r"(?!.*/[/*])[!#$&'*+\--\[\]-z|~]+"),
    comment="% {}",
)
# SamIam reads ASCII alone. bnlearn and pgmpy look for blocks, and pgmpy for C's comments, inside quotes too.
_UNSAFE = re.compile(
    r"[^\t\n\r -~]|[{}]|&(?=#)|(?<=node)[ \t]|(?:(?<=potential)|(?<=states)|(?<=data))(?=\s*[(=])[^\r\n]|(?<=/)\*"
)
_PUNCTUATION = str.maketrans(dict.fromkeys('"\u2018\u2019\u201c\u201d', "'") | dict.fromkeys("\u2013\u2014", "-"))
_REFUSED = {
    "continuous": "continuous",
    "function": "a function node",
    "temporal": "a temporal node",
}


def read(source: FileText) -> NetworkFile:
    builder = Builder(source, any_sum=True)  # Hugin normalises every table when it compiles a network.
    blocks = [Fields(block) for block in parse(source, blank(source.text, "%[^\n]*"), _SYNTAX, "NET")]
    headers = [block for block in blocks if block.head[0] in ("net", "class")]
    # A class with no instances in it is an ordinary network.
    blocks = [inner for block in blocks for inner in (block.inner() if block.head[0] in ("net", "class") else [block])]
    for block in blocks:
        if block.head[0] == "instance" and len(block.head) > 1:
            with builder.trying():
                raise not_discrete(block.head[1].partition(":")[0], "an instance of a class", block.span)
    builder.stop_if_refused()
    if len(headers) > 1:
        raise error("bad-network", "the file holds more than one network", headers[1].span)
    for block in sorted(blocks, key=lambda block: block.head[0] == "utility"):
        if not block.head[0].startswith("potential"):
            with builder.trying(block.head[-1]):
                declare = builder.declare_utility if block.head[0] == "utility" else builder.declare
                declare(_variable(builder, block), block.span)
    builder.variables = _mirrored(builder.variables)
    by_agrum = any(header.text("software").startswith("aGrUM") for header in headers)
    for block in blocks:
        if block.head[0].startswith("potential"):
            with builder.trying():
                _potential(builder, block, by_agrum)
    if not headers:
        return builder.network()
    return builder.network(_text(headers[0], "name") or "".join(headers[0].head[1:]), _text(headers[0], "HR_Desc"))


def _text(block: Fields, key: str) -> str:
    return re.sub(r"&#[0-9]{1,7};", lambda match: html.unescape(match[0]), block.text(key))


def _mirrored(variables: Sequence[Variable]) -> list[Variable]:
    """Hugin's y runs upwards, and ours downwards."""
    ys = [variable.position[1] for variable in variables if variable.position] or [0]
    middle = min(ys) / 2 + max(ys) / 2
    return [
        replace(x, position=(x.position[0], middle - x.position[1] + middle)) if x.position else x for x in variables
    ]


def _variable(builder: Builder, block: Fields) -> Variable:
    *kinds, name = block.head
    if refused := next((_REFUSED[kind] for kind in kinds if kind in _REFUSED), None):
        raise not_discrete(name, refused, block.span)
    if kinds not in (["node"], ["discrete", "node"], ["decision"], ["utility"]) or block.inner():
        raise error("syntax", "expected `node NAME {...}` or `potential (...) {...}`", block.span)
    states, values, subtype = block.items("states"), block.items("state_values"), block.text("subtype")
    if subtype == "boolean" and not any(states):
        states = ["false", "true"]
    label, position = _text(block, "label"), block.point("position")
    variable = Variable(
        name,
        tuple(states),
        decision=kinds == ["decision"],
        label="" if label == name else label,
        description=_text(block, "HR_Desc"),
        position=position,
    )
    if subtype == "interval" and values:
        return with_intervals(builder, variable, values, block.span)
    return with_values(variable, values, block.span) if subtype == "number" and values else variable


def _potential(builder: Builder, block: Fields, by_agrum: bool) -> None:
    children, _, parents = block.block.head.partition("(")[2][:-1].partition("|")
    if len(children.split()) != 1 or block.inner():
        raise error("syntax", "expected `potential (CHILD | PARENTS) {...}`, with one child", block.span)
    name = children.strip()
    family = builder.family(name, parents.split(), block.span)
    if builder.variables[family.child].decision:
        return
    for key, what in (("fading", "fading"), ("model_data", "expressions")):
        if block.items(key):
            builder.unread(what, name, block.span)
    if "data" in block and family.child in builder.utilities:
        builder.listed_worth(family, block.numbers("data"))
    elif "data" in block:
        data = block.numbers("data")
        # aGrUM's comment on a row starts with the parent that runs fastest, which in early releases was the first.
        comment = by_agrum and re.search(r"% *([^\s=]+)=", data.source.text[data.offset : data.offset + len(data.text)])
        builder.listed(
            builder.as_agrum_wrote(family) if comment and [comment[1]] == parents.split()[:1] else family, data
        )
    elif block.items("model_data"):
        raise not_discrete(name, "an expression with no table", block.span, hint="have Hugin generate its table")
    if block.items("experience"):
        builder.experience(family, block.numbers("experience"))


def write(network: NetworkFile, notes: list[Diagnostic]) -> str:
    if network.experience and network.fitted_to_data:
        names = listing(network.variables[v].name for v in sorted(network.experience))
        notes.append(warning("left-out", f"left out the experience of {names}, which R's bnlearn cannot read in NET"))
        network = replace(network, experience={})
    network = with_implied_edges(fitted(network, DIALECT, notes), notes, limited_memory=True)
    nodes, graph = with_utilities(network.variables, network.graph, network.utilities)
    placed = [replace(x, position=place) for x, place in zip(nodes, places(network), strict=True)]
    variables = _mirrored(placed)
    lines = [
        "net",
        "{",
        "    node_size = (100 40);",
        *_texts(notes, network.name, name=network.name, HR_Desc=network.description),
        "}",
    ]
    for variable in variables:
        kind = "decision" if variable.decision else "node" if variable.states else "utility"
        lines += ["", f"{kind} {variable.name}", "{"]
        lines += [f"    states = ({' '.join(map(quoted, variable.states))});"] * (kind != "utility")
        lines += _numbers(variable, notes)
        lines += _texts(notes, variable.name, label=variable.label or variable.name, HR_Desc=variable.description)
        lines += ["    position = ({:.0f} {:.0f});".format(*variable.position or ()), "}"]
    tables = (*network.tables, *(utility.values for utility in network.utilities))
    for v, (variable, parents, table) in enumerate(zip(variables, graph, tables, strict=True)):
        sizes = [variables[p].size for p in parents]
        given = f" | {' '.join(variables[p].name for p in parents)}" if parents else ""
        lines += ["", f"potential ({variable.name}{given})", "{"]
        if table is not None and not variable.decision:
            lines.append(f"    data = {(nested if variable.states else nested_worth)(table, sizes, '', ' ' * 11)};")
        if v in network.experience:
            lines.append(f"    experience = {nested_counts(network.experience[v], sizes, '', ' ' * 17)};")
        lines.append("}")
    return "\n".join([*lines, ""])


def _numbers(variable: Variable, notes: list[Diagnostic]) -> list[str]:
    if not variable.cuts and any(low >= high for low, high in pairwise(variable.values)):
        notes.append(left_out("values", [variable.name], "NET, in which they must rise,"))
        return []
    numbers = " ".join(bounds_of(variable, "infinity") or map(shortest, variable.values))
    subtype = "interval" if variable.cuts else "number"
    return [f"    subtype = {subtype};", f"    state_values = ({numbers});"] if numbers else []


def _texts(notes: list[Diagnostic], owner: str, **texts: str) -> list[str]:
    """Not every reader takes an escaped quote, so it becomes an apostrophe. The rest that is unsafe becomes `&#N;`."""
    plain = {key: text.translate(_PUNCTUATION) for key, text in texts.items()}
    if plain != texts:
        notes.append(left_out("double quotes and typographic punctuation in the texts", [owner], "NET"))
    safe = {key: _UNSAFE.sub(lambda match: f"&#{ord(match[0])};", text) for key, text in plain.items() if text}
    return [f"    {key} = {quoted(text)};" for key, text in safe.items()]
