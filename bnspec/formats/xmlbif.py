"""XMLBIF 0.3, as JavaBayes, Weka, pgmpy and aGrUM write it. The child runs fastest, then the last parent."""

from bnspec.core.diagnostics import Diagnostic
from bnspec.core.diagram import with_utilities
from bnspec.core.variable import Variable
from bnspec.formats.builder import Builder, not_discrete
from bnspec.formats.network_file import NetworkFile
from bnspec.formats.no_forgetting import with_implied_edges
from bnspec.formats.numbers import decimal_rows
from bnspec.formats.properties import described, position_property
from bnspec.formats.text import FileText
from bnspec.formats.writing import ANNOTATED, Dialect, fitted, left_out, matching, network_name
from bnspec.formats.xml_tree import TEXT, Element, document, escaped, parse

DIALECT = Dialect("XMLBIF", ANNOTATED | {"decisions"}, name=matching(TEXT), state=matching(TEXT), comment="<!-- {} -->")


def read(source: FileText) -> NetworkFile:
    network, builder = parse(source, "bif").one("network"), Builder(source)
    for element in sorted(network.all("variable"), key=lambda element: _kind(element) == "utility"):
        with builder.trying(element.text_of("name")):
            declare = builder.declare_utility if _kind(element) == "utility" else builder.declare
            declare(_variable(builder, element), element.span)
    for element in network.all("definition", "probability"):
        with builder.trying():
            parents = [given.text for given in element.all("given")]
            family = builder.family(element.one("for").text, parents, element.span)
            if (table := element.optional("table")) and table.text and not builder.variables[family.child].decision:
                (builder.listed_worth if family.child in builder.utilities else builder.listed)(family, table.numbers)
    name = network.text_of("name")
    return builder.network(name, described(builder, Variable(name, ()), _properties(network), network.span).description)


def _kind(element: Element) -> str:
    return next((value.lower() for key, value in element.attributes.items() if key.lower() == "type"), "nature")


def _variable(builder: Builder, element: Element) -> Variable:
    name, kind = element.one("name").text, _kind(element)
    if kind not in ("nature", "chance", "discrete", "decision", "utility"):
        raise not_discrete(name, f"a {kind} node", element.span)
    states = tuple(outcome.text for outcome in element.all("outcome", "value"))
    variable = Variable(name, states, decision=kind == "decision")
    return described(builder, variable, _properties(element), element.span)


def _properties(element: Element) -> list[str]:
    return [entry.text for entry in element.all("property")]


def write(network: NetworkFile, notes: list[Diagnostic]) -> str:
    network = with_implied_edges(fitted(network, DIALECT, notes), notes, limited_memory=True)

    def properties(owner: str, **texts: str) -> list[str]:
        # pgmpy refuses a file in which a property has a second equals sign.
        notes.extend(left_out(f"`=` in the {key}", [owner], "XMLBIF") for key, text in texts.items() if "=" in text)
        return [f"{key} = {escaped(text.replace('=', ' '))}" for key, text in texts.items() if text]

    lines = ['<BIF VERSION="0.3">', "<NETWORK>", f"<NAME>{escaped(network_name(network, DIALECT, notes))}</NAME>"]
    lines += [f"<PROPERTY>{text}</PROPERTY>" for text in properties(network.name, description=network.description)]
    nodes, graph = with_utilities(network.variables, network.graph, network.utilities)
    for node in nodes:
        texts = properties(node.name, description=node.description, label=node.label)
        kind = "decision" if node.decision else "nature" if node.states else "utility"
        lines += [f'<VARIABLE TYPE="{kind}">', f"  <NAME>{escaped(node.name)}</NAME>"]
        # aGrUM wants one outcome of a utility.
        lines += [f"  <OUTCOME>{escaped(state)}</OUTCOME>" for state in node.states or ["0"]]
        lines += [f"  <PROPERTY>{text}</PROPERTY>" for text in texts + position_property(node)]
        lines.append("</VARIABLE>")
    tables = (*network.tables, *(utility.values[:, None] for utility in network.utilities))
    for node, parents, table in zip(nodes, graph, tables, strict=True):
        lines += ["<DEFINITION>", f"  <FOR>{escaped(node.name)}</FOR>"]
        lines += [f"  <GIVEN>{escaped(nodes[p].name)}</GIVEN>" for p in parents]
        if table is not None and not node.decision:
            lines += ["  <TABLE>", *(f"    {row}" for row in decimal_rows(table)), "  </TABLE>"]
        lines.append("</DEFINITION>")
    # Pure ASCII, which older editors read whatever encoding they assume.
    return document([*lines, "</NETWORK>", "</BIF>"], notes).encode("ascii", "xmlcharrefreplace").decode()
