"""The Bayesian Interchange Format, as JavaBayes, bnlearn, pgmpy and aGrUM write it."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
from lark import Token

from bnspec.core.diagnostics import Diagnostic, Span, error, warning
from bnspec.core.model import configurations
from bnspec.core.variable import Variable
from bnspec.formats.networks.builder import Builder, Family, not_discrete
from bnspec.formats.networks.grammar import C_COMMENTS, Node, at, blank, numbers, parse
from bnspec.formats.networks.network_file import NetworkFile
from bnspec.formats.networks.numbers import Numbers, decimal_rows
from bnspec.formats.networks.properties import described, position_property
from bnspec.formats.networks.source import Source
from bnspec.formats.networks.writing import Dialect, fitted, network_name

_GRAMMAR = r"""
start: (network | variable | probability)*
network: "network" [NAME] "{" (PROPERTY | variable | probability)* "}"
variable: "variable" NAME "{" (PROPERTY | discrete | continuous)* "}"
discrete: "type" "discrete" SIZE STATES ";"
continuous: "type" "continuous" ";"
probability: "probability" FAMILY "{" (PROPERTY | ROWS | table | default)* "}"
table: "table" NUMBERS ";"
default: "default" NUMBERS ";"

NAME: /"[^"\n]*"|[^\s{}";][^\n{}";]*/
SIZE: /\[\s*[0-9]{1,9}\s*\]/
STATES: /\{(?:"[^"\n]*"|[^{}";]++)*+\}/
FAMILY: /\((?:"[^"\n]*"|[^(){}";]++)*+\)/
ROWS: /(?:\((?:"[^"\n]*"|[^(){}";]++)*+\)[^(){};]*+;\s*+)++/
NUMBERS: /[^\s(){};][^(){};]*/
PROPERTY: /property\s(?:"[^"]*"|[^";]++)*+;/
"""
_ROW = re.compile(r'\(((?:"[^"]*"|[^)"]++)*+)\)([^;]*);')
# What aGrUM and pgmpy both take for a name. A state may start with a digit, but aGrUM refuses a decimal.
_NAME = r"(?!(?:network|variable|probability|property|type|discrete|default|table)$)[A-Za-z_][A-Za-z0-9_.-]*"
_STATE = rf"{_NAME}|-?[0-9]+|[0-9]+[A-DF-Za-df-z_][A-Za-z0-9_.-]*"
_DIALECT = Dialect("BIF", {"states", "tables", "positions"}, name=_NAME, state=_STATE)


def read(source: Source) -> NetworkFile:
    text = source.text
    if text.lstrip().startswith("<"):  # Weka and JavaBayes give XMLBIF this extension too.
        from bnspec.formats.networks import xmlbif

        return xmlbif.read(source)
    if "//" in text or "/*" in text:
        text = blank(text, f"(?<!:)(?:{C_COMMENTS})", '"[^"]*"')  # A bare property may hold a web address.
    builder, blocks, whole = Builder(source), parse(source, text, _GRAMMAR, "BIF").children, Span(str(source.path))
    headers = [block.children for block in blocks if block.data == "network"]
    if len(headers) > 1:
        raise error("bad-network", "the file holds more than one network", whole)
    title, inside = (headers[0][0], headers[0][1:]) if headers else ("", [])
    name = (title or "").strip().strip('"')
    about = described(builder, Variable(name, ()), _properties(inside), whole)
    blocks += [block for block in inside if not isinstance(block, Token)]
    for block in blocks:
        if block.data == "variable":
            _variable(builder, block)
    tables = []
    for head, *entries in (block.children for block in blocks if block.data == "probability"):
        child, *parents = _head(builder, head)
        tables.append((builder.family(child, parents, at(source, head)), entries))
    builder.reserve(family for family, entries in tables if entries)
    for family, entries in tables:
        _table(builder, family, entries)
    return builder.network("" if name == "unknown" else name, about.description)


def _properties(entries: Sequence[Token | Node]) -> list[str]:
    texts = (entry[len("property") : -1] for entry in entries if isinstance(entry, Token))
    return [text.replace('"', "").strip() for text in texts]


def _names(text: str, *, spaces: bool) -> list[str]:
    """A list with commas, whose names may hold spaces. With `spaces`, one without commas is split at those."""
    if '"' in text:
        return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^\s,|"]+)', text)]
    return text.split() if spaces and "," not in text else [name.strip() for name in text.split(",")]


def _variable(builder: Builder, block: Node) -> None:
    token, *entries = block.children
    name, span = token.strip().strip('"'), at(builder.source, token)
    types = [entry for entry in entries if not isinstance(entry, Token)]
    if len(types) != 1:
        raise error("bad-network", f"`{name}` needs exactly one `type`", span)
    if types[0].data == "continuous":
        raise not_discrete(name, "continuous", span)
    size, listed = types[0].children
    count = int(size[1:-1].strip())
    states = _names(listed[1:-1].rstrip().removesuffix(","), spaces=count != 1)
    if len(states) != count:
        # Every table must still fit the states as listed.
        message = f"`{name}` declares {count:,} states and lists {len(states):,}; took the list"
        builder.warnings.append(warning("read-in-doubt", message, at(builder.source, size)))
    builder.declare(described(builder, Variable(name, tuple(states)), _properties(entries), span), span)


def _head(builder: Builder, token: Token) -> list[str]:
    """The child and then its parents. JavaBayes puts spaces alone between them."""
    text = token[1:-1].rstrip().removesuffix("|")
    names = _names(text if '"' in text else text.replace("|", ","), spaces=False)
    if '"' not in text and not all(name in builder.index for name in names):
        names = [word for name in names for word in ([name] if name in builder.index else name.split())]
    return names or [""]


def _table(builder: Builder, family: Family, entries: Sequence[Token | Node]) -> None:
    runs = [entry for entry in entries if isinstance(entry, Token) and entry.type == "ROWS"]
    whole = [(e.data, numbers(builder.source, e.children[0])) for e in entries if not isinstance(e, Token)]
    if len(whole) > 1 or (runs and whole and whole[0][0] == "table"):
        raise error("bad-table", f"{builder.title(family)} gives its rows twice", whole[-1][1].span())
    if whole and whole[0][0] == "table":
        # In a `table` the child runs slowest, and the last parent fastest.
        (rows, states), listed = builder.shape(family), whole[0][1]
        builder.table(family, listed.values(rows * states, builder.title(family)).reshape(states, rows).T, listed.span)
    elif runs or whole:
        _rows(builder, family, runs, whole[0][1] if whole else None)


def _rows(builder: Builder, family: Family, runs: Sequence[Token], default: Numbers | None) -> None:
    source, states = builder.source, builder.variables[family.child].size
    found = [(match, run.start_pos or 0) for run in runs for match in _ROW.finditer(run)]

    def entry(index: int) -> Numbers:
        if default and index == len(found):
            return default
        match, start = found[index]
        return Numbers(source, match[2], start + match.start(2))

    keys = [_names(match[1], spaces=len(family.parents) != 1) for match, _ in found]
    chosen = builder.match_rows(family, keys, lambda index: entry(index).span(), rest=default is not None)
    texts = [match[2] for match, _ in found] + ([default.text] if default else [])
    try:
        values = np.array([text.replace(",", " ").split() for text in texts], np.float64).reshape(len(texts), states)
    except ValueError:
        # Row by row is slower, and finds the one at fault.
        values = np.array([entry(i).values(states, f"a row of {builder.title(family)}") for i in range(len(texts))])
    builder.table(family, values[chosen], lambda row: entry(chosen[row]).span())


def write(network: NetworkFile, notes: list[Diagnostic]) -> str:
    network = fitted(network, _DIALECT, notes)
    variables = network.variables
    lines = [f"network {network_name(network, _NAME, notes)} {{", "}"]
    for variable in variables:
        lines += [
            f"variable {variable.name} {{",
            f"  type discrete [ {variable.size} ] {{ {', '.join(variable.states)} }};",
        ]
        lines += [*(f"  property {text};" for text in position_property(variable)), "}"]
    for variable, parents, table in zip(variables, network.graph, network.tables, strict=True):
        given = f" | {', '.join(variables[p].name for p in parents)}" if parents else ""
        lines.append(f"probability ( {variable.name}{given} ) {{")
        if table is not None:
            keys = (f"({', '.join(key)})" if key else "table" for key in configurations(variables, parents))
            lines += [f"  {key} {row};" for key, row in zip(keys, decimal_rows(table, ", "), strict=True)]
        lines.append("}")
    return "\n".join([*lines, ""])
