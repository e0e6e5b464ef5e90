"""The Bayesian Interchange Format, as JavaBayes, bnlearn, pgmpy and aGrUM write it."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
from lark import Token

from bnspec.core.diagnostics import Span, error
from bnspec.core.variable import Variable
from bnspec.formats.networks.builder import Builder, Family, not_discrete
from bnspec.formats.networks.grammar import C_COMMENTS, Node, at, blank, numbers, parse
from bnspec.formats.networks.network_file import NetworkFile
from bnspec.formats.networks.numbers import Numbers, point
from bnspec.formats.networks.source import Source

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
_PROPERTY = re.compile(r'property\s+"?(position|label|description)\b\s*=?(.*);', re.DOTALL)


def read(source: Source) -> NetworkFile:
    text = source.text
    if "//" in text or "/*" in text:
        text = blank(text, f"(?<!:)(?:{C_COMMENTS})", '"[^"]*"')  # A bare property may hold a web address.
    blocks = parse(source, text, _GRAMMAR, "BIF").children
    name, properties = "", {}
    for number, network in enumerate([block for block in blocks if block.data == "network"]):
        title, *inside = network.children
        if number:
            raise error("bad-network", "the file holds more than one network", Span(str(source.path)))
        name, properties = (title or "").strip().strip('"'), _properties(inside)
        blocks += [block for block in inside if not isinstance(block, Token)]
    builder = Builder(source)
    for block in blocks:
        if block.data == "variable":
            _variable(builder, block)
    for block in blocks:
        if block.data == "probability":
            _probability(builder, block)
    return builder.network("" if name == "unknown" else name, properties.get("description", ""))


def _properties(entries: Sequence[Token | Node]) -> dict[str, str]:
    matches = (_PROPERTY.match(entry) for entry in entries if isinstance(entry, Token))
    return {match[1]: match[2].strip().strip('"') for match in matches if match}


def _names(text: str, count: int | None = None) -> list[str]:
    """A list with commas, whose names may hold spaces, or else with spaces alone."""
    if '"' in text:
        return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^\s,|"]+)', text)]
    names = [name.strip() for name in text.split(",")]
    return names if len(names) == count else text.replace(",", " ").split()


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
    states = _names(listed[1:-1], count)
    if len(states) != count or not count:
        message = f"`{name}` declares {count:,} states and lists {len(states):,}"
        raise error("bad-network", message, at(builder.source, listed))
    properties = _properties(entries)
    position = point(properties.pop("position", ""))
    label, description = properties.get("label", ""), properties.get("description", "")
    builder.declare(Variable(name, tuple(states), label=label, description=description, position=position), span)


def _probability(builder: Builder, block: Node) -> None:
    head, *entries = block.children
    source = builder.source
    names = [name.strip() for name in re.split("[|,]", head[1:-1])]
    if not all(name in builder.index for name in names):
        names = _names(head[1:-1].replace("|", ",") if '"' not in head else head[1:-1]) or [""]
    family = builder.family(names[0], names[1:], at(source, head))
    runs = [entry for entry in entries if isinstance(entry, Token) and entry.type == "ROWS"]
    whole = [(entry.data, numbers(source, entry.children[0])) for entry in entries if not isinstance(entry, Token)]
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

    keys = [_names(match[1], len(family.parents)) for match, _ in found]
    chosen = builder.match_rows(family, keys, lambda index: entry(index).span(), rest=default is not None)
    texts = [match[2] for match, _ in found] + ([default.text] if default else [])
    try:
        values = np.array([text.replace(",", " ").split() for text in texts], np.float64).reshape(len(texts), states)
    except ValueError:
        # Row by row is slower, and finds the one at fault.
        values = np.array([entry(i).values(states, f"a row of {builder.title(family)}") for i in range(len(texts))])
    builder.table(family, values[chosen], lambda row: entry(chosen[row]).span())
