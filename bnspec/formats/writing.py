"""Fits a network to what a format can hold, and notes each change."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, pairwise

from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import Diagnostic, error, listing, warning
from bnspec.core.diagram import decision_order, with_utilities
from bnspec.core.graph import topological_order
from bnspec.core.variable import DEFAULT_MISSING, Variable
from bnspec.formats.network_file import NetworkFile
from bnspec.formats.numbers import decimal_rows

Allowed = Callable[[str], object]
ANNOTATED = frozenset({"states", "tables", "labels", "descriptions", "positions", "description"})
"""What the formats of the graphical editors keep."""
NUMBERED = ANNOTATED | {"cuts", "range", "values", "decisions"}
"""What those keep that give states intervals or values. They all hold decisions and utilities too."""
IDENTIFIER = r"[A-Za-z][A-Za-z0-9_]*"
_SPELLED = {"<=": " le ", ">=": " ge ", "≤": " le ", "≥": " ge ", "<": " lt ", ">": " gt ", "+": " plus ", "%": " pct "}
DETAILS: dict[str, Callable[[Variable], object]] = {
    "states": lambda variable: variable.states,
    "labels": lambda variable: variable.label,
    "descriptions": lambda variable: variable.description,
    "positions": lambda variable: variable.position,
    "cuts": lambda variable: variable.cuts,
    "range": lambda variable: variable.range != (None, None),
    "values": lambda variable: variable.values and not variable.cuts,
    "values beside the cuts": lambda variable: variable.values and variable.cuts,
    "means in the bins": lambda variable: variable.means,
    "spellings": lambda variable: any(variable.spellings),
    "missing markers": lambda variable: variable.missing != DEFAULT_MISSING,
    "column names": lambda variable: variable.column,
    "`hidden` marks": lambda variable: variable.hidden,
    "`ordered` marks": lambda variable: variable.ordered and not variable.cuts,
}


@dataclass(frozen=True)
class Dialect:
    """What a format holds, as far as the programs that read it agree."""

    title: str
    keeps: Collection[str]
    """Keys of `DETAILS`, "tables", "decisions", "experience", "description", "unsettled direction" and "marks"."""
    name: Allowed = bool
    state: Allowed = bool
    graphs: bool = False
    """Whether it can hold a graph alone."""
    longest: int = 200
    """The length of a name that we make."""
    ascii: bool = True
    """Whether a name that we make must be ASCII."""
    unnamed: Callable[[Variable], bool] = lambda _: False
    """Whether the format gives a variable's states back without their names."""
    comment: str = ""
    """A line of comment, with `{}` for its text. Comments keep the marks of a learned graph."""

    def names(self, variables: Sequence[Variable]) -> tuple[str, ...]:
        return _renamed([variable.name for variable in variables], self.name, "v", self)

    def states(self, variable: Variable) -> tuple[str, ...]:
        return variable.states if self.unnamed(variable) else _renamed(variable.states, self.state, "s", self)


def matching(pattern: str) -> Allowed:
    return re.compile(pattern).fullmatch


def fitted(network: NetworkFile, dialect: Dialect, notes: list[Diagnostic]) -> NetworkFile:
    """The network under names that the format allows. A renamed variable keeps its name as a label where it can."""
    if not dialect.graphs:
        network.refuse_cycle()
        if stateless := [variable.name for variable in network.variables if not variable.states]:
            message = f"{dialect.title} needs states, and there are none for {listing(stateless)}"
            raise error("no-states", message, hint="convert the graph to a spec (`.yaml`) or a drawing (`.dot`)")
    nodes, _ = with_utilities(network.variables, network.graph, network.utilities)
    size = len(network.variables)
    if "decisions" not in dialect.keeps and (held := [x.name for v, x in enumerate(nodes) if x.decision or v >= size]):
        message = f"{dialect.title} has no place for decisions and utilities: {listing(held)}"
        raise error("unknown-format", message, hint="use `.xdsl`, `.dne`, `.net`, `.xmlbif`, `.json` or `.yaml`")
    _note_losses(network, dialect, notes)
    variables, changes = [], []
    for variable, name in zip(nodes, dialect.names(nodes), strict=True):
        states = variable.states and dialect.states(variable)
        if name != variable.name:
            changes.append(f"`{variable.name}` is `{name}`")
        if own := [f"`{old}` is `{new}`" for old, new in zip(variable.states, states, strict=True) if old != new]:
            changes.append(f"of the states of `{variable.name}`, {', '.join(own)}")
        label = variable.label or (variable.name if name != variable.name else "")
        variables.append(replace(variable, name=name, states=states, label=label))
    if changes:
        notes.append(warning("renamed", f"in {dialect.title}, {'; '.join(changes)}"))
    renamed = zip(network.utilities, variables[size:], strict=True)
    utilities = tuple(replace(utility, name=node.name, label=node.label) for utility, node in renamed)
    return replace(network, variables=tuple(variables[:size]), utilities=utilities)


def parents_first(network: NetworkFile) -> list[int]:
    """The variables in an order that also keeps that of the decisions."""
    earlier = {later: (first,) for first, later in pairwise(decision_order(network.variables, network.graph))}
    return topological_order(tuple(tuple({*own, *earlier.get(v, ())}) for v, own in enumerate(network.graph)))


def left_out(what: str, names: Sequence[str], title: str) -> Diagnostic:
    return _all_left_out({what: names}, title)


def _all_left_out(lost: Mapping[str, Sequence[str]], title: str) -> Diagnostic:
    parts = (f"the {what} of {listing(names)}" for what, names in lost.items())
    return warning("left-out", f"{title} has no place for {'; '.join(parts)}")


def _note_losses(network: NetworkFile, dialect: Dialect, notes: list[Diagnostic]) -> None:
    variables = network.variables
    held = {what: [variable.name for variable in variables if has(variable)] for what, has in DETAILS.items()}
    held["tables"] = [
        x.name for x, table in zip(variables, network.tables, strict=True) if table is not None and not x.decision
    ]
    held["tables"] += [utility.name for utility in network.utilities]
    held["experience"] = [variables[v].name for v in sorted(network.experience)]
    held["description"] = [network.name] if network.description else []
    if "tables" in dialect.keeps and not dialect.comment:
        held["mark that no cases can settle the numbers"] = [
            variables[v].name for v in sorted(network.support.unsettled)
        ]
    if network.barred is not None and "tables" in dialect.keeps and not dialect.comment:
        held["mark on the links that the search may have missed"] = [network.name] * ("marks" not in dialect.keeps)
    lost = {}
    for what, edges in (
        ("unsettled direction", network.open_edges),
        ("mark on the learned direction", network.learned),
        ("mark on the choice between copies", {edge for copy in network.copies for edge in copy.edges}),
    ):
        if edges and what not in dialect.keeps and "marks" not in dialect.keeps:
            lost[what] = [f"{variables[p].name} -> {variables[c].name}" for p, c in sorted(edges)]
    hint = "the new file states these arrows as they stand, so check them before you ask it about `do`"
    if dialect.comment:
        hint = "bnspec reads the arrows' marks back from a comment, but other programs take the arrows as stated"
    hint *= bool(lost) and "tables" in dialect.keeps
    lost |= {what: names for what, names in held.items() if names and what not in dialect.keeps}
    if lost:
        notes.append(replace(_all_left_out(lost, dialect.title), hint=hint))


def _renamed(names: Sequence[str], allowed: Allowed, prefix: str, dialect: Dialect) -> tuple[str, ...]:
    kept, longest = {name for name in names if allowed(name)}, dialect.longest
    taken, serials = {name.casefold() for name in kept}, dict[str, Iterator[int]]()
    result = []
    for name in names:
        if name not in kept:
            stem = _identifier(name, prefix, dialect)
            name = stem = stem if allowed(stem) else f"{prefix}_{stem}"[:longest]
            while name.casefold() in taken:
                suffix = f"_{next(serials.setdefault(stem, count(2)))}"
                name = stem[: longest - len(suffix)] + suffix
            taken.add(name.casefold())
        result.append(name)
    return tuple(result)


def _identifier(name: str, prefix: str, dialect: Dialect) -> str:
    text = re.sub("|".join(map(re.escape, _SPELLED)), lambda match: _SPELLED[match[0]], name)
    text = re.sub(r"(?<![\w.])-(?=\.?\d)", " minus ", text)
    if dialect.ascii:
        text = unicodedata.normalize("NFKD", text.replace("ß", "ss"))
        text = "".join(c if c.isascii() else " " for c in text if not unicodedata.combining(c))
    text = "_".join("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text).split())
    return (text if text[:1].isalpha() else prefix + text)[: dialect.longest]


def network_name(network: NetworkFile, dialect: Dialect, notes: list[Diagnostic]) -> str:
    """For a format that holds the network's name as an identifier alone."""
    (name,) = _renamed([network.name], dialect.name, "network", dialect)
    if name != network.name:
        others = [notes.pop().message] if notes and notes[-1].code == "renamed" else []
        notes.append(warning("renamed", "; ".join([*others, f"the network `{network.name}` is now `{name}`"])))
    return name


def quoted(text: str) -> str:
    """A string with C's escapes, as Hugin, Netica and Graphviz read it."""
    return '"' + re.sub(r"\r\n?|\n", r"\\n", text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def nested(table: Floats, sizes: Sequence[int], comma: str, indent: str) -> str:
    """A row a line, in one level of brackets for each parent. `sizes` are the parents'."""
    parts = [f"({row})" for row in decimal_rows(table, f"{comma} ")]
    for size in reversed(sizes):
        parts = ["(" + f"{comma}\n{indent}".join(parts[i : i + size]) + ")" for i in range(0, len(parts), size)]
    return parts[0]


def nested_worth(values: Floats, sizes: Sequence[int], comma: str, indent: str) -> str:
    """A utility's numbers, in brackets even if there is only one."""
    return nested(values.reshape(-1, sizes[-1] if sizes else 1), sizes[:-1], comma, indent)


def nested_counts(counts: Floats, sizes: Sequence[int], comma: str, indent: str) -> str:
    """A number for each row of a table, laid out as its rows are."""
    return nested_worth(counts, sizes, comma, indent) if sizes else f"{counts[0]:.12g}"


def places(network: NetworkFile) -> list[tuple[int, int]]:
    """Each node's centre in pixels, for editors that would otherwise pile the nodes up in a corner."""
    nodes, graph = with_utilities(network.variables, network.graph, network.utilities)
    given = {v: node.position for v, node in enumerate(nodes) if node.position}
    if given:
        xs, ys = zip(*given.values(), strict=True)
        extent = max(max(xs) - min(xs), max(ys) - min(ys))
        if min(*xs, *ys) < 0 or max(*xs, *ys) > 1e6 or 0 < extent < 20:  # The units are not an editor's pixels.
            scale = 1 if 20 <= extent <= 1e6 else 800 / extent if 1e-9 < extent < 1e300 else 0
            given = {
                v: (100 + x * scale - min(xs) * scale, 100 + y * scale - min(ys) * scale) for v, (x, y) in given.items()
            }
    top = max((y for _, y in given.values()), default=0) + 100
    depths: dict[int, int] = {}
    columns: dict[int, Iterator[int]] = {}
    for v in topological_order(graph):
        depths[v] = max((depths[p] + 1 for p in graph[v]), default=0)
        if v not in given:
            given[v] = (next(columns.setdefault(depths[v], count(100, 160))), top + 120 * depths[v])
    return [(round(given[v][0]), round(given[v][1])) for v in range(len(given))]
