"""Keeps what nobody stated of a learned graph in the comments of another tool's format, which that tool passes over."""

import json
import re
from collections import defaultdict
from dataclasses import replace

from bnspec.core.diagnostics import error
from bnspec.core.diagram import with_utilities
from bnspec.core.graph import Edge
from bnspec.core.model import Copy
from bnspec.formats.network_file import NetworkFile
from bnspec.formats.text import FileText
from bnspec.formats.writing import Dialect


def comments(network: NetworkFile, dialect: Dialect) -> str:
    """A line for each mark, as a JSON list of its kind and the names that the file has."""
    names = dialect.names(with_utilities(network.variables, network.graph, network.utilities)[0])
    marks: list[list[object]] = [["open", names[a], names[b]] for a, b in sorted(network.open_edges)]
    marks += [["learned", names[a], names[b]] for a, b in sorted(network.learned)]
    marks += [["trusted"]] if network.trust_learned else []
    for copy in network.copies:
        marks += [["copy", names[copy.holder], names[copy.other], names[a], names[b]] for a, b in copy.edges]
    if network.barred is not None:
        marks += [["searched"]]
        marks += [["barred", *([names[v] for v in own] for own in pair)] for pair in network.barred]
    # XML allows no `--` in a comment.
    texts = (json.dumps(mark).replace("--", r"-\u002d") for mark in marks)
    return "".join(dialect.comment.format(f"bnspec: {text}") + "\n" for text in texts)


def with_marks(network: NetworkFile, source: FileText, dialect: Dialect) -> NetworkFile:
    if "bnspec: [" not in source.text:
        return network
    index = {variable.name: v for v, variable in enumerate(network.variables)}
    edges, copies, barred = defaultdict[str, set[Edge]](set), defaultdict[Edge, list[Edge]](list), []

    def edge(parent: str, child: str) -> Edge:
        if index[parent] not in network.graph[index[child]]:
            raise ValueError
        return index[parent], index[child]

    start = re.escape(dialect.comment.partition("{}")[0])
    for line in re.finditer(rf"(?m)^[ \t]*+{start}bnspec: (\[.*\])", source.text):
        try:
            match json.loads(line[1]):
                case ["open" | "learned" as kind, parent, child]:
                    edges[kind].add(edge(parent, child))
                case ["trusted"]:
                    network = replace(network, trust_learned=True)
                case ["copy", holder, other, parent, child] if holder in (parent, child):
                    copies[index[holder], index[other]].append(edge(parent, child))
                case ["searched"]:
                    network = replace(network, barred=())
                case ["barred", [*parents], [*children]]:
                    barred.append((tuple(index[name] for name in parents), tuple(index[name] for name in children)))
                case _:
                    raise ValueError
        except (ValueError, KeyError, TypeError, RecursionError):
            span, hint = source.span(line.start(), len(line[0])), "correct its names, or delete the line"
            raise error("bad-network", "this mark of bnspec's does not fit the network", span, hint=hint) from None
    return replace(
        network,
        open_edges=network.open_edges | edges["open"],
        learned=frozenset(edges["learned"]),
        copies=tuple(Copy(*pair, tuple(own)) for pair, own in copies.items()),
        barred=None if network.barred is None else tuple(barred),
    )
