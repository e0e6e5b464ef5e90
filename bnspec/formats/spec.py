"""A network as a spec for a person to maintain."""

import math
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product

from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import Diagnostic, error
from bnspec.core.diagram import Utility
from bnspec.core.files import MAX_SPEC_BYTES
from bnspec.core.graph import Edge, edges_of
from bnspec.core.quoting import quote, scalar
from bnspec.core.scales import runs_downwards
from bnspec.core.variable import DEFAULT_MISSING, Variable
from bnspec.formats.network_file import NetworkFile, NoisyMax
from bnspec.formats.numbers import decimal_rows, shortest
from bnspec.formats.writing import DETAILS, Dialect, fitted, left_out

DIALECT = Dialect(
    "a spec", {*DETAILS, "tables", "decisions", "experience", "description", "marks"}, name=str.isprintable, graphs=True
)
_LONGEST_KEY = 1000
"""YAML wants a `?` before a longer key."""


def write(network: NetworkFile, notes: list[Diagnostic]) -> str:
    network = fitted(network, DIALECT, notes)
    variables, names = network.variables, [quote(variable.name) for variable in network.variables]
    if fewer := [variable.name for variable in variables if not set(variable.missing) >= set(DEFAULT_MISSING)]:
        notes.append(left_out("shorter list of missing markers", fewer, "a spec without data"))
    lines = ["bnspec: 1", *_prose("name", network.name, ""), *_prose("description", network.description, "")]
    if any(table is None for table in network.tables):
        lines += ["", "# What is not under `tables` is learned from cases. Name their file here:", "# data: cases.csv"]
    lines.append("")
    if any(variable.size > 1 and not variable.ordered for variable in variables):
        lines.append(
            "# Where the states run from lowest to highest, drop `ordered: false` to allow `increases` and `>=`."
        )
    lines.append("variables:")
    for variable in variables:
        if any(cut == math.nextafter(below, math.inf) for below, cut in pairwise((variable.limits[0], *variable.cuts))):
            lines.append("  # A cut a hair above a number gives that number a state of its own.")
        lines += _variable(variable)
    edges = [
        f"{', '.join(names[p] for p in parents)} -> {names[v]}" for v, parents in enumerate(network.graph) if parents
    ]
    lines += ["", "edges:" if edges else "edges: []", *(f"  - {scalar(edge, flow=False)}" for edge in edges)]
    lines += _unstated(network, names)
    tables = []
    for v, table in enumerate(network.tables):
        if table is not None and not variables[v].decision:
            noisy = network.noisy_max.get(v)
            rows = _noisy_max(network, v, noisy) if noisy and noisy.causes else _table(network, v, table)
            tables += [_key(variables[v].name, "  "), *rows, *_strength(network, v)]
    text = "\n".join([*lines, *(["", "tables:", *tables] if tables else []), *_utilities(network), ""])
    if len(text.encode()) > MAX_SPEC_BYTES:
        raise error("too-large", f"the spec would be past its limit of {MAX_SPEC_BYTES:,} bytes", hint="write `.json`")
    return text


def _unstated(network: NetworkFile, names: Sequence[str]) -> list[str]:
    """The marks of a learned graph, and the rules that its search had."""

    def listed(key: str, pairs: Iterable[tuple[Iterable[int], Iterable[int]]], indent: str = "  ") -> list[str]:
        texts = [" -> ".join(", ".join(names[v] for v in end) for end in pair) for pair in pairs]
        return [f"{indent}{key}:", *(f"{indent}  - {scalar(text, flow=False)}" for text in texts)] if texts else []

    def edges(key: str, own: Iterable[Edge], indent: str = "  ") -> list[str]:
        return listed(key, (([a], [b]) for a, b in sorted(own)), indent)

    marks = [*edges("open_edges", network.open_edges), *edges("learned_edges", network.learned)]
    marks += ["  copies:"] * bool(network.copies)
    for copy in network.copies:
        holder, other = (scalar(network.variables[v].name, flow=False) for v in (copy.holder, copy.other))
        marks += [f"    - holder: {holder}", f"      other: {other}", *edges("edges", copy.edges, " " * 6)]
    marks += ["  missing_links: true"] * (network.barred is not None)
    # A format may have added edges into a decision, and to forbid a copy's edge would settle the choice.
    free = {*edges_of(network.graph), *(copy.swapped(edge) for copy in network.copies for edge in copy.edges)}
    barred = defaultdict[tuple[int, ...], list[int]](list)
    for parents, children in network.barred or ():
        for child in children:
            barred[tuple(p for p in parents if (p, child) not in free)].append(child)
    rules = listed("forbidden", (pair for pair in barred.items() if pair[0]))
    rules += ["  trust_learned_directions: true"] * network.trust_learned
    note = "# A search found this graph. `do` is refused where it hangs on a line below, until you delete it."
    return [*(["", note, "unstated:", *marks] if marks else []), *(["", "structure:", *rules] if rules else [])]


def _key(text: str, indent: str) -> str:
    key = scalar(text, flow=False)
    return f"{indent}{key}:" if len(key.encode()) < _LONGEST_KEY else f"{indent}? {key}\n{indent}:"


def _flow_key(text: str) -> str:
    key = scalar(text)
    return f"{key}:" if len(key.encode()) < _LONGEST_KEY else f"? {key} :"


def _list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(scalar, texts))}]"


def _numbers(values: Iterable[float]) -> str:
    return _list(map(shortest, values))


def _prose(key: str, text: str, indent: str) -> list[str]:
    """Long text goes in a folded block, where a line end stands for a space and an empty line for a line end."""
    paragraphs = text.split("\n")
    plain = all(p.isprintable() and p == " ".join(p.split()) for p in paragraphs) and text == text.strip()
    if plain and (len(text) > 90 or len(paragraphs) > 1):
        lines = [f"{indent}{key}: >-"]
        for paragraph in paragraphs:
            wrapped = textwrap.wrap(paragraph, 100, break_long_words=False, break_on_hyphens=False)
            lines += [*(f"{indent}  {line}" for line in wrapped), ""]
        return lines[:-1]
    if len(paragraphs) > 1 and all(map(str.isprintable, paragraphs)) and text[0].strip() and paragraphs[-1].strip():
        # Folding would lose its stray spaces, so it keeps its own lines.
        return [f"{indent}{key}: |-", *(p and f"{indent}  {p}" for p in paragraphs)]
    return [f"{indent}{key}: {scalar(text, flow=False)}"] if text else []


def _variable(variable: Variable) -> list[str]:
    states = _list(variable.states)
    if any(variable.spellings):
        pairs = zip(variable.states, variable.spellings, strict=True)
        states = f"{{{', '.join(f'{_flow_key(state)} {_list(spellings)}' for state, spellings in pairs)}}}"
    markers = [marker for marker in variable.missing if marker not in DEFAULT_MISSING]
    ordered = str(variable.ordered).lower()
    # The spec names no data, so the means of its bins become stated values.
    numbers = variable.values or ([] if None in variable.means else [mean or 0.0 for mean in variable.means])
    values = (f"{_flow_key(state)} {shortest(x)}" for state, x in zip(variable.states, numbers, strict=False))
    keys = {
        "states": variable.states and states,
        "ordered": (runs_downwards(variable.states) if variable.cuts else variable.size > 1) and ordered,
        "column": variable.column and scalar(variable.column),
        "cuts": variable.cuts and _numbers(variable.cuts),
        "range": variable.cuts and variable.range != (None, None) and _numbers(variable.limits),
        "values": numbers and f"{{{', '.join(values)}}}",
        "missing": markers and _list(markers),
        "hidden": variable.hidden and "true",
        "decision": variable.decision and "true",
        "position": variable.position and _numbers(variable.position),
    }
    lines = [*_prose("label", variable.label, "    "), *_prose("description", variable.description, "    ")]
    entries = [f"{key}: {value}" for key, value in keys.items() if value]
    short = f"{_key(variable.name, '  ')} {{{', '.join(entries)}}}"
    if not lines and len(short) <= 110:
        return [short]
    return [_key(variable.name, "  "), *lines, *(f"    {entry}" for entry in entries)]


def _row_keys(network: NetworkFile, parents: Sequence[int]) -> Iterator[str]:
    variables = [network.variables[p] for p in parents]
    settings = ([f"{quote(parent.name)}={quote(state)}" for state in parent.states] for parent in variables)
    return (_key(", ".join(row), " " * 6) for row in product(*settings))


def _strength(network: NetworkFile, v: int) -> list[str]:
    """A row without experience gets none, so a spec with data will ask."""
    if (counts := network.experience.get(v)) is None:
        return []
    if counts.min() == counts.max():
        return [f"    strength: {counts[0]:.12g}"]
    rows = zip(_row_keys(network, network.graph[v]), counts.tolist(), strict=True)
    return ["    strength:", *(f"{key} {count:.12g}" for key, count in rows if count)]


def _distributions(variable: Variable, rows: Iterable[str]) -> dict[str, str]:
    states = [_flow_key(state) for state in variable.states]
    return {row: f"{{{', '.join(map(' '.join, zip(states, row.split(), strict=True)))}}}" for row in set(rows)}


def _noisy_max(network: NetworkFile, v: int, noisy: NoisyMax) -> list[str]:
    (leak,) = _distributions(network.variables[v], decimal_rows(noisy.leak[None])).values()
    strongest = scalar(network.variables[v].states[0])
    lines = ["    noisy_max:", f"      state: {strongest}", f"      leak: {leak}", "      causes:"]
    for p, cause in sorted(noisy.causes.items()):
        parent, rows = network.variables[p], decimal_rows(cause)
        written = _distributions(network.variables[v], rows)
        # A state with no effect needs no line, but a parent needs one.
        for k in [k for k in range(parent.size) if cause[k, :-1].any()] or [0]:
            lines.append(f"{_key(f'{quote(parent.name)}={quote(parent.states[k])}', ' ' * 8)} {written[rows[k]]}")
    return lines


def _table(network: NetworkFile, v: int, table: Floats) -> list[str]:
    variables, parents = network.variables, network.graph[v]
    rows = decimal_rows(table)
    written = _distributions(variables[v], rows)
    commonest, count = Counter(rows).most_common(1)[0]
    rest = commonest if not parents or (count >= 3 and 2 * count >= len(rows)) else None
    keyed = zip(_row_keys(network, parents), rows, strict=True)
    given = [f"{key} {written[row]}" for key, row in keyed if row != rest]
    lines = ["    given:", *given] if given else []
    return [*lines, f"    p: {written[rest]}{'  # every other row' * bool(given)}"] if rest else lines


def _utilities(network: NetworkFile) -> list[str]:
    lines = [line for utility in network.utilities for line in _utility(network, utility)]
    return ["", "utilities:", *lines] if lines else []


def _utility(network: NetworkFile, utility: Utility) -> list[str]:
    lines = [_key(utility.name, "  "), *_prose("label", utility.label, "    ")]
    lines += _prose("description", utility.description, "    ")
    lines += [f"    position: {_numbers(utility.position)}"] if utility.position else []
    values = decimal_rows(utility.values[:, None])
    if not utility.parents:
        return [*lines, f"    otherwise: {values[0]}"]
    rows = zip(_row_keys(network, utility.parents), values, strict=True)
    return [*lines, "    given:", *(f"{key} {value}" for key, value in rows)]
