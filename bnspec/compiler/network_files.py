"""Matches a network file's variables, states and tables to the spec's, by name."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bnspec import formats
from bnspec.compiler.context import Context
from bnspec.compiler.plan import Unstated
from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import BnspecError, Origin, Span, error, warning
from bnspec.core.graph import Edge, edges_of
from bnspec.core.model import Copy
from bnspec.core.tables import reorder, select_rows
from bnspec.core.variable import Variable, fold
from bnspec.spec.text import Text


@dataclass(frozen=True)
class FileGraph:
    covers: set[int]
    edges: dict[Edge, Origin]
    tables: dict[int, Floats]
    unstated: Unstated


def read_graph(context: Context, file: Text, *, with_tables: bool) -> FileGraph:
    path, span = context.document.folder / file.as_path(), file.span()
    try:
        network = formats.read(path)
    except BnspecError as failure:
        raise BnspecError(*(d if d.spans else d.at(span) for d in failure.diagnostics)) from None
    context.network_files.append(path)
    context.report(*network.warnings)
    ours = _match_variables(context, network.variables, span)
    edges = {}
    for edge in edges_of(network.graph):
        parent, child = ours[edge[0]], ours[edge[1]]
        text = f"{context.name(parent)} -> {context.name(child)}"
        edges[parent, child] = Origin(text, network.edge_spans.get(edge, span))
    tables = {}
    if with_tables and any(table is not None for table in network.tables):
        orders = [_match_states(context, ours[v], variable, span) for v, variable in enumerate(network.variables)]
        for v, (parents, table) in enumerate(zip(network.graph, network.tables, strict=True)):
            if table is not None and all(orders[u] for u in (*parents, v)):
                rows = select_rows(network.variables, parents, {parent: orders[parent] for parent in parents})
                family = [ours[parent] for parent in parents]
                tables[ours[v]] = reorder(table[rows][:, orders[v]], context.variables, family, sorted(family))
    return FileGraph(set(ours), edges, tables, _unstated(network, ours, len(context.variables)))


def _unstated(network: formats.NetworkFile, ours: Sequence[int], size: int) -> Unstated:
    def edges(theirs: Iterable[Edge]) -> list[Edge]:
        return [(ours[parent], ours[child]) for parent, child in theirs]

    barred = network.barred and tuple((tuple(ours[p] for p in a), tuple(ours[c] for c in b)) for a, b in network.barred)
    if barred is not None and (unsearched := tuple(sorted({*range(size)} - {*ours}))):
        barred = (*barred, (unsearched, tuple(range(size))), (tuple(ours), unsearched))
    return Unstated(
        frozenset(edges(network.open_edges)),
        frozenset(edges(() if network.trust_learned else network.learned)),
        tuple(Copy(ours[copy.holder], ours[copy.other], tuple(edges(copy.edges))) for copy in network.copies),
        barred,
    )


def _loose(name: str) -> str:
    """Formats that allow only identifiers spell `Road class` as `Road_class`."""
    return re.sub(r"[\s_.-]+", "_", fold(name))


def _match_variables(context: Context, theirs: Sequence[Variable], span: Span) -> list[int]:
    by_loose: dict[str, list[int]] = {}
    for v, variable in enumerate(context.variables):
        by_loose.setdefault(_loose(variable.name), []).append(v)
    ours: dict[int, None] = {}
    for variable in theirs:
        near = by_loose.get(_loose(variable.name)) or by_loose.get(_loose(variable.label), [])
        exact = variable.name in context.names.index or len(near) != 1
        with context.trying():
            v = context.names.variable(variable.name, span) if exact else near[0]
            if v in ours:
                message = f"two variables of this file match `{context.name(v)}`"
                raise error("repeated-variable", message, span, hint="rename one of them")
            ours[v] = None
    if len(ours) < len(theirs):
        raise BnspecError
    return list(ours)


def _match_states(context: Context, v: int, theirs: Variable, span: Span) -> list[int]:
    """The file's index of each of our states, or [] if the states differ."""
    ours = context.variables[v]
    if ours.cuts and ours.cuts == theirs.cuts:
        return list(range(ours.size))
    by_loose = {_loose(state): code for code, state in enumerate(ours.states)}
    codes = [by_loose.get(_loose(state)) if ours.code(state) is None else ours.code(state) for state in theirs.states]
    # Bins with other cuts are other states, whatever they are called.
    if len(codes) == ours.size and set(codes) == set(range(ours.size)) and not (ours.cuts and theirs.cuts):
        return [codes.index(code) for code in range(ours.size)]
    message = (
        f"this file gives `{ours.name}` other states or cuts, so its tables that involve `{ours.name}` are not used"
    )
    context.report(warning("left-out", message, span, hint=f"its states are {', '.join(theirs.states[:8])}"))
    return []
