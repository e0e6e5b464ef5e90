"""GeNIe's XDSL. The child runs fastest, then the last parent."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bnspec.core.canonical import noisy_max
from bnspec.core.diagnostics import Diagnostic, error
from bnspec.core.diagram import with_utilities
from bnspec.core.variable import Variable
from bnspec.formats.builder import Builder, TableHead, not_discrete
from bnspec.formats.levels import bounds_of, with_intervals, with_values
from bnspec.formats.multi_attribute import weigh
from bnspec.formats.network_file import NetworkFile, NoisyMax
from bnspec.formats.no_forgetting import with_implied_edges
from bnspec.formats.numbers import decimal_rows, point, shortest
from bnspec.formats.text import FileText
from bnspec.formats.writing import IDENTIFIER, NUMBERED, Dialect, fitted, parents_first, places
from bnspec.formats.xml_tree import Element, document, escaped, parse


def _identifier(text: str) -> bool:
    """SMILE takes every character past ASCII for a letter."""
    return text.isprintable() and bool(re.fullmatch(IDENTIFIER, re.sub(r"[^\0-\x7f]", "a", text)))


DIALECT = Dialect("XDSL", NUMBERED, name=_identifier, state=_identifier, ascii=False, comment="<!-- {} -->")
_DEFINITIONS = {
    "cpt": "probabilities",
    "deterministic": "resultingstates",
    "noisymax": "parameters",
    "utility": "utilities",
}
_REFUSED = {"maux": "a utility with an expression", "equation": "an equation"}
_UNREAD = {
    "submodel": "the grouping into submodels",
    "textbox": "text boxes",
    "arccomment": "comments on edges",
    "cases": "saved cases",
    "property": "user properties",
    "properties": "user properties",
    "observationcost": "observation costs",
}


def read(source: FileText) -> NetworkFile:
    root, builder = parse(source, "smile"), Builder(source)
    nodes = root.one("nodes").children
    genie = next((genie for extensions in root.all("extensions") for genie in extensions.all("genie")), None)
    about = genie.attributes if genie else {}
    name = about.get("name") or root.attributes.get("id", "")
    _note_unread(builder, root, name)
    drawn = {node.attributes.get("id"): node for node in _drawn(builder, genie, name)} if genie else {}
    chance = []
    for node in sorted((node for node in nodes if node.tag != "mau"), key=lambda node: node.tag == "utility"):
        with builder.trying(identifier := node.attributes.get("id", "")):
            declare = builder.declare_utility if node.tag == "utility" else builder.declare
            declare(_variable(builder, node, drawn.get(identifier)), node.span)
            chance.append(node)
    release = re.fullmatch(r"aGrUM (\d{1,4})\.(\d{1,4})\.(\d{1,4}).*", about.get("app", ""))
    families = []
    for node in chance:
        with builder.trying():
            families.append((builder.family(node.attributes["id"], node.text_of("parents").split(), node.span), node))
    builder.reserve(family for family, _ in families)
    for family, node in families:
        if release and tuple(map(int, release.groups())) <= (3, 3, 1):
            family = builder.as_agrum_wrote(family)
        elif release and len(family.parents) > 1:
            builder.doubt("read the rows in GeNIe's order, which aGrUM did not keep up to 3.3.1", family)
        with builder.trying():
            _table(builder, family, node)
    weigh(builder, [node for node in nodes if node.tag == "mau"])
    return builder.network(name, genie.text_of("comment") if genie else "")


def _table(builder: Builder, family: TableHead, node: Element) -> None:
    if node.tag == "decision":
        return
    definition = node.one(_DEFINITIONS[node.tag])
    if node.tag == "utility":
        builder.listed_worth(family, definition.numbers)
    elif node.tag == "cpt":
        builder.listed(family, definition.numbers)
    elif node.tag == "deterministic":
        states = builder.variables[family.child].states
        # An identifier starts with a letter, so a number is the index of a state that has none.
        by_index = {str(code): state for code, state in enumerate(states)}
        named = {state.attributes.get("id") for state in node.all("state")}
        results = [word if word in named else by_index.get(word, word) for word in definition.text.split()]
        builder.determined(family, results, definition.span)
    else:
        _noisy_max(builder, family, node.one("strengths") if family.parents else None, definition)


def _drawn(builder: Builder, model: Element, name: str) -> Iterator[Element]:
    _note_unread(builder, model, name)
    yield from model.all("node")
    for submodel in model.all("submodel"):
        yield from _drawn(builder, submodel, submodel.attributes.get("id", name))


def _holds_intervals(element: Element) -> bool:
    return element.tag == "intervals" or (element.tag == "property" and element.attributes.get("id") == "intervals")


def _note_unread(builder: Builder, element: Element, owner: str) -> None:
    for child in element.children:
        if child.tag in _UNREAD and not _holds_intervals(child):
            builder.unread(_UNREAD[child.tag], owner, child.span)


def _variable(builder: Builder, node: Element, drawn: Element | None) -> Variable:
    name = node.attributes.get("id", "")
    if node.tag not in (*_DEFINITIONS, "decision"):
        kind = _REFUSED.get(node.tag, f"a <{node.tag}> node")
        raise not_discrete(name, kind, node.span)
    if "dynamic" in node.attributes:
        raise not_discrete(name, "a temporal node", node.span)
    _note_unread(builder, node, name)
    if any("label" in state.attributes for state in node.all("state")):
        builder.unread("state labels", name, node.span)
    variable = Variable(
        name, tuple(state.attributes.get("id", "") for state in node.all("state")), decision=node.tag == "decision"
    )
    if intervals := next(filter(_holds_intervals, node.children), None):
        variable = with_intervals(builder, variable, intervals.text.split(), intervals.span)
    elif values := node.optional("pointvalues"):
        variable = with_values(variable, values.text.split(), values.span)
    if not drawn:
        return variable
    box = drawn.text_of("position").split()
    low, high = point(" ".join(box[:2])), point(" ".join(box[2:]))
    centre = (low[0] / 2 + high[0] / 2, low[1] / 2 + high[1] / 2) if low and high else None
    label, description = drawn.text_of("name"), drawn.text_of("comment")
    return replace(variable, label="" if label == name else label, description=description, position=centre)


def _noisy_max(builder: Builder, family: TableHead, strengths: Element | None, parameters: Element) -> None:
    """`strengths` lists each parent's states from the strongest down, and `parameters` follow it, with the leak last.

    The child's states run downwards too.
    """
    name, states = builder.variables[family.child].name, builder.shape(family)[1]
    sizes = [builder.variables[p].size for p in family.parents]
    numbers, count = parameters.numbers, sum(sizes) + 1
    rows = numbers.values(count * states, f"the noisy-MAX of `{name}`").reshape(count, states)
    rows = builder.normalised(rows, name, lambda row: (f"a cause of `{name}`", numbers.span(row * states)))[:, ::-1]
    ranks = strengths.numbers.values(count - 1, f"<strengths> of `{name}`") if strengths else np.zeros(0)
    causes = []
    for start, size in zip(np.cumsum([0, *sizes]), sizes, strict=False):
        order = ranks[start : start + size]
        if sorted(order) != list(range(size)):
            raise error("bad-table", f"<strengths> of `{name}` must list each parent's states once", family.span)
        causes.append(rows[start + order.argsort()])
    builder.table(family, noisy_max(causes, rows[-1])[:, ::-1], lambda _: parameters.span)
    if builder.falling.isdisjoint(builder.variables[v].name for v in (family.child, *family.parents)):
        by_parent = {p: cause[:, ::-1] for p, cause in zip(family.parents, causes, strict=True)}
        builder.noisy_max[family.child] = NoisyMax(by_parent, rows[-1, ::-1])


def write(network: NetworkFile, notes: list[Diagnostic]) -> str:
    network = fitted(network, DIALECT, notes)
    tables, variables = network.model().tables, network.variables
    network = with_implied_edges(network, notes)
    identifier = network.name if _identifier(network.name) else "Network"
    lines = [f'<smile version="1.0" id="{identifier}" numsamples="10000">', "\t<nodes>"]
    for v in parents_first(network):  # GeNIe wants a node's parents before it.
        kind = "decision" if variables[v].decision else "cpt"
        lines.append(f'\t\t<{kind} id="{variables[v].name}">')
        lines += [f'\t\t\t<state id="{state}" />' for state in variables[v].states]
        numbers = " ".join(bounds_of(variables[v], "inf") or map(shortest, variables[v].values))
        # Older releases of GeNIe have no intervals, so cuts with no range go in a user property, which all can open.
        bare_cuts = variables[v].cuts and variables[v].range == (None, None)
        if numbers and not bare_cuts:
            tag = "intervals" if variables[v].cuts else "pointvalues"
            lines.append(f"\t\t\t<{tag}>{numbers}</{tag}>")
        lines += _parents(network, network.graph[v])
        if kind == "cpt":
            lines.append(f"\t\t\t<probabilities>{' '.join(decimal_rows(tables[v]))}</probabilities>")
        lines += [*([f'\t\t\t<property id="intervals">{numbers}</property>'] if bare_cuts else []), f"\t\t</{kind}>"]
    for utility in network.utilities:
        lines += [f'\t\t<utility id="{utility.name}">', *_parents(network, utility.parents)]
        lines += [f"\t\t\t<utilities>{decimal_rows(utility.values[None])[0]}</utilities>", "\t\t</utility>"]
    lines += ["\t</nodes>", "\t<extensions>", f'\t\t<genie version="1.0" app="bnspec" name="{escaped(network.name)}">']
    lines += _comment(network.description, "\t\t\t")
    nodes, _ = with_utilities(variables, network.graph, network.utilities)
    for variable, (x, y) in zip(nodes, places(network), strict=True):
        lines += [
            f'\t\t\t<node id="{variable.name}">',
            f"\t\t\t\t<name>{escaped(variable.label or variable.name)}</name>",
            '\t\t\t\t<interior color="e5f6f7" />',
            '\t\t\t\t<outline color="000080" />',
            '\t\t\t\t<font color="000000" name="Arial" size="8" />',
            f"\t\t\t\t<position>{x - 45} {y - 20} {x + 45} {y + 20}</position>",
            *_comment(variable.description, "\t\t\t\t"),
            "\t\t\t</node>",
        ]
    return document([*lines, "\t\t</genie>", "\t</extensions>", "</smile>"], notes)


def _parents(network: NetworkFile, parents: Sequence[int]) -> list[str]:
    return [f"\t\t\t<parents>{' '.join(network.variables[p].name for p in parents)}</parents>"] if parents else []


def _comment(text: str, indent: str) -> list[str]:
    return [f"{indent}<comment>{escaped(text)}</comment>"] if text else []
