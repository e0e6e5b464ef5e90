"""The Bayesian Interchange Format, as JavaBayes, bnlearn, pgmpy and aGrUM write it."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from bnspec.core.diagnostics import Diagnostic, Span, error, warning
from bnspec.core.tables import configurations
from bnspec.core.variable import Variable
from bnspec.formats.blocks import C_COMMENTS, Block, blank, parse, syntax, unexpected
from bnspec.formats.builder import Builder, TableHead, not_discrete
from bnspec.formats.network_file import NetworkFile
from bnspec.formats.numbers import Numbers, decimal_rows
from bnspec.formats.properties import described, position_property
from bnspec.formats.text import FileText
from bnspec.formats.writing import Dialect, fitted, matching, network_name

_LIST = r'(?:[^(){}";]++|"[^"\n]*+")*+'
_SYNTAX = syntax(
    rf"(?P<rows>(?:\({_LIST}\)[^(){{}};]*+;\s*+)++)"
    r"|(?P<whole>table|default)\b(?P<numbers>[^(){};]*+);"
    r"|type\s++(?P<type>continuous|discrete\s*+\[\s*+(?P<size>[0-9]{1,9})\s*+\]\s*+"
    r'\{(?P<states>(?:[^{}";]++|"[^"\n]*+")*+)\})\s*+;'
    r'|property\s(?P<property>(?:[^";]++|"[^"]*+")*+);',
    rf'(?:network|variable)\b(?:[^\n{{}}";]++|"[^"\n]*+")*+\s*+|probability\s*+\({_LIST}\)\s*+',
)
_ROW = re.compile(rf"\(({_LIST})\)(?P<numbers>[^;]*+);")
# What aGrUM, bnlearn and pgmpy all take for a name. A state may start with a digit, but aGrUM refuses a decimal.
_NAME = r"(?!(?:network|variable|probability|property|type|discrete|default|table)$)[A-Za-z_][A-Za-z0-9_]*"
_STATE = rf"{_NAME}[A-Za-z0-9_.-]*|-?[0-9]+|[0-9]+[A-DF-Za-df-z_][A-Za-z0-9_.-]*"
DIALECT = Dialect(
    "BIF", {"states", "tables", "positions"}, name=matching(_NAME), state=matching(_STATE), comment="// {}"
)


def read(source: FileText) -> NetworkFile:
    text = source.text
    if re.match(r"\s*<", text):  # Weka and JavaBayes give XMLBIF this extension too.
        from bnspec.formats import xmlbif

        return xmlbif.read(source)
    if "//" in text or "/*" in text:
        text = blank(text, f"(?<!:)(?:{C_COMMENTS})", '"[^"]*"')  # A bare property may hold a web address.
    builder, blocks = Builder(source), parse(source, text, _SYNTAX, "BIF")
    headers = [block for block in blocks if block.head.startswith("network")]
    if len(headers) > 1:
        raise error("bad-network", "the file holds more than one network", headers[1].span)
    about = Variable("", ())
    for header in headers:
        about = described(builder, Variable(_title(header), ()), _statements(header)[1], header.span)
        blocks = [block for block in blocks if block is not header] + header.inner
    for block in blocks:
        if block.inner or block.head.startswith("network"):
            raise unexpected(source, (block.inner or [block])[0].offset, "BIF")
        if block.head.startswith("variable"):
            with builder.trying(_title(block)):
                _variable(builder, block)
    tables = []
    for block in blocks:
        if block.head.startswith("probability"):
            with builder.trying():
                tables.append((_family(builder, block), block))
    builder.reserve(family for family, block in tables if block.statements)
    for family, block in tables:
        with builder.trying():
            _table(builder, family, block)
    return builder.network("" if about.name == "unknown" else about.name, about.description)


def _title(block: Block) -> str:
    return re.sub(r"^\w+", "", block.head).strip().strip('"')


def _statements(block: Block, *kinds: str) -> tuple[list[re.Match[str]], list[str]]:
    """Those of the kinds that belong in this block, and its properties."""
    statements = [match for match in block.statements if match["property"] is None]
    for match in statements:
        if not any(map(match.group, kinds)):
            raise unexpected(block.source, match.start("statement"), "BIF")
    return statements, [match["property"].replace('"', "").strip() for match in block.statements if match["property"]]


@lru_cache(4096)
def _names(text: str, spaces: bool) -> tuple[str, ...]:
    """A list with commas, whose names may hold spaces. With `spaces`, one without commas is split at those."""
    if '"' in text:
        return tuple(quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^\s,|"]+)', text))
    return tuple(text.split() if spaces and "," not in text else map(str.strip, text.split(",")))


def _variable(builder: Builder, block: Block) -> None:
    name, span, (types, properties) = _title(block), block.span, _statements(block, "type")
    if len(types) != 1:
        raise error("bad-network", f"`{name}` needs exactly one `type`", span)
    if types[0]["type"] == "continuous":
        raise not_discrete(name, "continuous", span)
    count = int(types[0]["size"])
    states = _names(types[0]["states"].rstrip().removesuffix(","), count != 1)
    if len(states) != count:
        # Every table must still fit the states as listed.
        message = f"`{name}` declares {count:,} states and lists {len(states):,}; took the list"
        builder.warnings.append(warning("read-in-doubt", message, builder.source.span(types[0].start("size"))))
    builder.declare(described(builder, Variable(name, states), properties, span), span)


def _family(builder: Builder, block: Block) -> TableHead:
    """The head has the child and then its parents. JavaBayes puts spaces alone between them."""
    text = block.head.partition("(")[2][:-1].rstrip().removesuffix("|")
    names: Sequence[str] = _names(text if '"' in text else text.replace("|", ","), False)
    if '"' not in text:
        names = [word for name in names for word in ([name] if name in builder.index else name.split())]
    return builder.family(names[0] if names else "", names[1:], block.span)


def _table(builder: Builder, family: TableHead, block: Block) -> None:
    statements, properties = _statements(block, "rows", "whole")
    if properties:
        builder.unread("other properties", builder.variables[family.child].name, family.span)
    runs, whole = [match for match in statements if match["rows"]], [match for match in statements if match["whole"]]
    numbers = Numbers(builder.source, whole[-1]["numbers"], whole[-1].start("numbers")) if whole else None
    if numbers and (len(whole) > 1 or (runs and whole[0]["whole"] == "table")):
        raise error("bad-table", f"{builder.title(family)} gives its rows twice", numbers.span())
    if numbers and whole[0]["whole"] == "table":
        # In a `table` the child runs slowest, and the last parent fastest.
        rows, states = builder.shape(family)
        builder.table(
            family, numbers.values(rows * states, builder.title(family)).reshape(states, rows).T, numbers.span
        )
    elif statements:
        found = [row for run in runs for row in _ROW.finditer(run.string, *run.span("rows"))]
        named_rows(builder, family, [_names(row[1], len(family.parents) != 1) for row in found], found, numbers)


def named_rows(
    builder: Builder,
    family: TableHead,
    keys: Sequence[tuple[str, ...]],
    found: Sequence[re.Match[str]],
    default: Numbers | None,
) -> None:
    """A table from rows in any order. Each has its parents' states in `keys`, and its `numbers` in `found`."""
    states = builder.variables[family.child].size

    def entry(index: int) -> Numbers:
        if default and index == len(found):
            return default
        return Numbers(builder.source, found[index]["numbers"], found[index].start("numbers"))

    def place(index: int) -> Span:
        return entry(index).span()

    chosen = builder.match_rows(family, keys, place, rest=default is not None)
    texts = [match["numbers"] for match in found] + ([default.text] if default else [])
    try:
        values = np.array([text.replace(",", " ").split(None, states) for text in texts], np.float64).reshape(
            len(texts), states
        )
    except ValueError:
        # Row by row is slower, and finds the one at fault.
        values = np.array([entry(i).values(states, f"a row of {builder.title(family)}") for i in range(len(texts))])
    builder.table(family, values[chosen], lambda row: place(chosen[row]))


def write(network: NetworkFile, notes: list[Diagnostic]) -> str:
    network = fitted(network, DIALECT, notes)
    variables = network.variables
    lines = [f"network {network_name(network, DIALECT, notes)} {{", "}"]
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
