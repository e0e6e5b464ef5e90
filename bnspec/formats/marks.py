"""Keeps what nobody stated of a learned model in the comments of another tool's format, which that tool passes over."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from bnspec.core.diagnostics import Span, error, listing, warning
from bnspec.core.diagram import with_utilities
from bnspec.core.graph import Edge
from bnspec.core.model import Copy
from bnspec.core.support import Support, Unidentified, unidentified_warnings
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
    for own in network.support.unidentified:
        marks += [["unidentified", [names[v] for v in own.hidden], [names[v] for v in own.tables], own.lacking]]
    # XML allows no `--` in a comment.
    texts = (json.dumps(mark).replace("--", r"-\u002d") for mark in marks)
    return "".join(dialect.comment.format(f"bnspec: {text}") + "\n" for text in texts)


def with_marks(network: NetworkFile, source: FileText, dialect: Dialect) -> NetworkFile:
    """The file may have been edited since, so a mark on an edge or a variable that it lacks is passed over."""
    if "bnspec: [" not in source.text:
        return network
    index = {variable.name: v for v, variable in enumerate(network.variables)}
    edges, copies, barred = defaultdict[str, set[Edge]](set), defaultdict[Edge, list[Edge]](list), []
    unidentified: list[Unidentified] = []
    gone = dict[str, int]()  # each name with the offset of its first mark

    def places(names: Iterable[str], offset: int) -> tuple[int, ...]:
        gone.update({name: offset for name in map(str, names) if name not in index and name not in gone})
        return tuple(index[name] for name in map(str, names) if name in index)

    start = re.escape(dialect.comment.partition("{}")[0])
    for line in re.finditer(rf"(?m)^[ \t]*+{start}bnspec: (\[.*\])", source.text):
        try:
            mark = json.loads(line[1])
        except (ValueError, RecursionError):
            mark = None
        match mark:
            case ["open" | "learned" as kind, str(), str()]:
                if len(at := places(mark[1:], line.start())) == 2 and at[0] in network.graph[at[1]]:
                    edges[kind].add((at[0], at[1]))
            case ["trusted"]:
                network = replace(network, trust_learned=True)
            case ["copy", str(holder), str(), str(), str()] if holder in mark[3:]:
                if len(at := places(mark[1:], line.start())) == 4 and at[2] in network.graph[at[3]]:
                    copies[at[0], at[1]].append((at[2], at[3]))
            case ["searched"]:
                network = replace(network, barred=())
            case ["barred", [*parents], [*children]]:
                barred.append((places(parents, line.start()), places(children, line.start())))
            case ["unidentified", [*hidden], [*tables], int(lacking)]:
                unidentified.append(Unidentified(places(hidden, line.start()), places(tables, line.start()), lacking))
            case _:
                span = source.span(line.start(), len(line[0]))
                raise error("bad-network", "this is no mark of bnspec's", span, hint="correct it, or delete the line")
    if gone:
        message = f"the network has no {listing(gone)}, so the marks that name it are left out"
        hint = "if it was renamed, rename it in these comments too, or `do` takes its arrows as stated"
        note = warning("left-out", message, source.span(min(gone.values())), hint=hint)
        network = replace(network, warnings=(*network.warnings, note))
    support = Support(unidentified=tuple(own for own in unidentified if own.hidden and own.tables))
    return replace(
        network,
        support=support,
        warnings=(*network.warnings, *unidentified_warnings(support, network.variables, Span(str(source.path)))),
        open_edges=network.open_edges | edges["open"],
        learned=frozenset(edges["learned"]),
        copies=tuple(Copy(*pair, tuple(own)) for pair, own in copies.items()),
        barred=None if network.barred is None else tuple(pair for pair in barred if all(pair)),
    )
