"""Lowers the graphs that people believe in: `edges` and `networks`."""

from dataclasses import dataclass, field

from bnspec.compiler.context import Context
from bnspec.compiler.network_files import read_graph
from bnspec.compiler.plan import Unstated
from bnspec.compiler.rules import RuleSet, arrow, cycle_error, expand, parsed_edges
from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import Origin, Span, error, warning
from bnspec.core.graph import Edge, edges_of, find_cycle, from_edges
from bnspec.core.knowledge import Belief, Opinion
from bnspec.spec.models import GraphSpec

DEFAULT_CONFIDENCE = 0.9


@dataclass
class StatedGraph:
    """An opinion that has not yet been held against the rules."""

    name: str
    covers: set[int]
    beliefs: dict[tuple[Edge, bool], Belief] = field(default_factory=dict)
    from_file: set[Edge] = field(default_factory=set)
    tables: dict[int, Floats] = field(default_factory=dict)
    unstated: Unstated = field(default_factory=Unstated)

    @property
    def edges(self) -> dict[Edge, Origin]:
        return {edge: belief.origin for (edge, exists), belief in self.beliefs.items() if exists}

    def opinion(self) -> Opinion:
        return Opinion(self.name, frozenset(self.covers), tuple(self.beliefs.values()), self.tables)


def read_opinion(context: Context, name: str, spec: GraphSpec, *, is_expert: bool) -> StatedGraph:
    found = StatedGraph(name, set(range(len(context.variables))) if is_expert and spec.file is None else set())
    confidence = spec.confidence or DEFAULT_CONFIDENCE
    for item, syntax in parsed_edges(context, spec.edges):
        with context.trying():
            origin = item.origin
            for edge in expand(context, item.statement, syntax):
                _add(context, found, Belief(edge, syntax.exists, item.confidence or confidence, origin))
    if spec.file is not None:
        with context.trying():
            graph = read_graph(context, spec.file, with_tables=not is_expert)
            found.covers |= graph.covers
            typed = {child for (_, child), _ in found.beliefs}
            found.tables = {v: table for v, table in graph.tables.items() if v not in typed}
            # A line in the spec speaks over the file.
            for edge, origin in graph.edges.items():
                if (edge, True) not in found.beliefs and (edge, False) not in found.beliefs:
                    found.beliefs[edge, True] = Belief(edge, True, confidence, origin)
                    found.from_file.add(edge)
            found.unstated = graph.unstated.among(found.from_file)
    return found


def _add(context: Context, found: StatedGraph, belief: Belief) -> None:
    same, opposite = (found.beliefs.get((belief.edge, belief.exists == agree)) for agree in (True, False))
    if other := opposite or (same if same and same.confidence != belief.confidence else None):
        message = f"two beliefs about {arrow(context, belief.edge)} disagree"
        raise error("structure-clash", message, belief.origin.span, other.origin.span, hint="keep one")
    found.beliefs.setdefault((belief.edge, belief.exists), belief)
    found.covers.update(belief.edge)


def harden(context: Context, expert: StatedGraph, rules: RuleSet) -> None:
    """What the expert is certain of, and what no data can speak to, becomes a rule."""
    for (edge, exists), belief in expert.beliefs.items():
        if belief.confidence == 1 or any(context.variables[v].hidden for v in edge):
            (rules.required if exists else rules.forbidden).setdefault(edge, belief.origin)


def settle(context: Context, found: StatedGraph, rules: RuleSet) -> None:
    """Reports each belief that the rules contradict. One from a file is left out."""
    if cycle := cycle_error(context, found.edges):
        context.refuse(cycle)
        return
    for edge in sorted(found.from_file):
        if span := rules.obstacle(edge):
            _leave_out(context, found, edge, span)
    size = len(context.variables)
    while cycle_edges := find_cycle(from_edges(size, found.edges | rules.required)):
        loose = [edge for edge in cycle_edges if edge in found.from_file and edge not in rules.required]
        if not loose:
            break
        rule = next(rules.required[edge] for edge in cycle_edges if edge in rules.required)
        _leave_out(context, found, loose[0], rule.span.saying("it would close a cycle with this"))
    if rules.max_parents is not None:
        _trim(context, found, rules, rules.max_parents)
    rules.check(found.edges | rules.required)
    for (edge, exists), belief in found.beliefs.items():
        if not exists and edge in rules.required:
            context.refuse(rules.clash(edge, rules.required[edge], belief.origin.span.saying("denied here")))


def _trim(context: Context, found: StatedGraph, rules: RuleSet, most: int) -> None:
    """No one edge is to blame for a family that is too large, so all of the file's go."""
    graph = from_edges(len(context.variables), found.edges | rules.required)
    for edge in edges_of(graph):
        if len(graph[edge[1]]) > most and edge in found.from_file and edge not in rules.required:
            _leave_out(context, found, edge, context.document.span("structure", "max_parents"))


def _leave_out(context: Context, found: StatedGraph, edge: Edge, rule: Span) -> None:
    belief = found.beliefs.pop((edge, True))
    found.from_file.remove(edge)
    found.tables.pop(edge[1], None)
    message = f"{arrow(context, edge)} from the file breaks a rule, and is left out"
    context.report(warning("left-out", message, belief.origin.span, rule))
