"""Netica's DNET-1. The child runs fastest, then the last parent."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from bnspec.core.arrays import Bools
from bnspec.core.diagnostics import Diagnostic, Span, error, listing, warning
from bnspec.core.diagram import Utility
from bnspec.core.variable import MAX_STATES, Variable, fold, number, tidy
from bnspec.formats.blank_rows import BlankRows, refuse_reachable
from bnspec.formats.blocks import C_COMMENTS, STRING, blank, parse, syntax
from bnspec.formats.builder import Builder, TableHead, not_discrete
from bnspec.formats.dne_strings import quoted, unquoted
from bnspec.formats.fields import WORD, Fields
from bnspec.formats.levels import bounds_of, interval_names, with_intervals, with_values
from bnspec.formats.network_file import NetworkFile
from bnspec.formats.no_forgetting import with_implied_edges
from bnspec.formats.numbers import is_number, shortest
from bnspec.formats.text import FileText
from bnspec.formats.writing import (
    NUMBERED,
    Dialect,
    fitted,
    matching,
    nested,
    nested_counts,
    nested_worth,
    parents_first,
    places,
)

_STRUCTURE = rf'\{{(?:{STRING}|[^"{{}}]++)*+\}}'
_SYNTAX = syntax(
    rf'(?P<key>{WORD})\s*+=(?P<value>(?:{STRING}|[^"={{}};]++|{_STRUCTURE})*+);',
    rf"(?:define\s++)?(?:{WORD}\s*+){{1,2}}+(?:\([\w\s,]*+\)\s*+)?",
)
_NAME = matching(r"[A-Za-z][A-Za-z0-9_]{0,29}")
_UNREAD = {
    "equation": "equations",
    "fading": "fading",
    "evidence": "findings",
    "value": "findings",
    "likelihood": "findings",
    "StateComments": "comments on states",
}
_UNDEFINED = re.compile(r"(?:[\s(),*]|@undef)*+")
_NUMBERS = re.compile(r"[0-9.,()eE+\- \t\n]*+")
_BLANKS = ("*", "@undef", "@imposs")
_PENALTY = 1e4


def _unnamed(variable: Variable) -> bool:
    """Whether the levels alone say what the states are called."""
    if variable.cuts:
        return variable.states == interval_names(bounds_of(variable, "INFINITY"))
    return not variable.values and all(
        state == state.strip() and number(state) is not None for state in variable.states
    )


DIALECT = Dialect(
    "DNE", NUMBERED | {"experience"}, name=_NAME, state=_NAME, longest=30, unnamed=_unnamed, comment="// {}"
)


def read(source: FileText) -> NetworkFile:
    defined: dict[str, Fields] = {}
    builder, nodes = Builder(source), []
    blocks = [Fields(block, unquoted) for block in parse(source, blank(source.text, C_COMMENTS), _SYNTAX, "DNE")]
    nets = list(_objects(builder, blocks, defined))
    if len(nets) != 1 or nets[0].head[0] != "bnet":
        builder.stop_if_refused()
        raise error("bad-network", "a DNE file holds one `bnet`", nets[-1].span if nets else Span(str(source.path)))
    net = nets[0]
    for block in sorted(_objects(builder, net.inner(), defined), key=lambda block: block.text("kind") == "UTILITY"):
        name = block.head[-1]
        if block.head[0] == "NodeSet":
            builder.unread("node sets", name, block.span)
        elif block.text("kind") in ("CONSTANT", "ASSUME"):
            builder.unread("constants and notes", name, block.span)
        elif block.head[0] in ("node", "param"):  # A `param` is the loose end of a link, and has no table.
            with builder.trying(name):
                declare = builder.declare_utility if block.text("kind") == "UTILITY" else builder.declare
                declare(_variable(builder, block), block.span)
                nodes.append(block)
    families = []
    for block in nodes:
        with builder.trying():
            families.append((builder.family(block.head[-1], block.items("parents"), block.span), block))
    builder.reserve(family for family, block in families if _filled(block, "probs") or _filled(block, "functable"))
    blanks = []
    for family, block in families:
        with builder.trying():
            if family.child in builder.utilities and _filled(block, "functable"):
                blanks.append(_worth(builder, family, block))
            elif not builder.variables[family.child].decision:
                blanks.append(_table(builder, family, block))
    network = builder.network(net.text("title") or "".join(net.head[1:]), net.text("comment"))
    if found := [rows for rows in blanks if rows]:
        refuse_reachable(builder, network, found)
    return _with_inputs(network)


def _with_inputs(network: NetworkFile) -> NetworkFile:
    """A finished model often has no table for a root that is always given, and Netica takes that as uniform."""
    lacking = [v for v, table in enumerate(network.tables) if table is None]
    if not lacking or any(network.graph[v] for v in lacking) or not any(network.graph):
        return network
    names = listing(network.variables[v].name for v in lacking)
    message = f"there is no table for {names}, so all states are taken as equally likely"
    note = warning("missing-table", message, network.spans[lacking[0]])
    return replace(network, inputs=frozenset(lacking), warnings=(*network.warnings, note))


def _worth(builder: Builder, family: TableHead, block: Fields) -> BlankRows | None:
    """Rows that are marked as impossible get a loss so large that the best policy avoids them."""
    numbers, words = block.numbers("functable"), block.items("functable")
    barred = np.array([word == "@imposs" for word in words])
    numbers = replace(numbers, text=numbers.text.replace("@imposs", "0      "))
    values = numbers.values(builder.shape(family)[0], builder.title(family))
    if barred.any():
        values[barred] = -_PENALTY * max(1.0, float(np.abs(values).max()))
        builder.doubt("gave a large loss to the rows marked impossible, which the best policy avoids", family)
    builder.worth(family, values, numbers.span())
    return BlankRows(family, barred, impossible=True) if barred.any() else None


def _objects(builder: Builder, blocks: Iterable[Fields], defined: dict[str, Fields]) -> Iterator[Fields]:
    """Each with the fields that it inherits, as in `node A (base)`. What `define` names is only there to inherit."""
    for block in blocks:
        head, _, bases = block.block.head.partition("(")
        block.head = head.split()
        with builder.trying(block.head[-1]):
            names = re.findall(r"\w+", bases)
            if unknown := [name for name in names if name not in defined]:
                raise error("bad-network", f"`{block.head[-1]}` inherits from `{unknown[0]}`, not defined", block.span)
            block.inherit([defined[name] for name in names])
            if block.head[0] == "define":
                defined[block.head[-1]] = block
            else:
                defined.setdefault(block.head[-1], block)
                yield block


def _variable(builder: Builder, block: Fields) -> Variable:
    name, kind, levels = block.head[-1], block.text("kind"), block.items("levels")
    if kind not in ("", "NATURE", "DISCONNECTED", "DECISION", "UTILITY"):
        raise not_discrete(name, f"a {kind.lower()} node", block.span)
    if any(number(delay) for delay in block.items("delays")):
        raise not_discrete(name, "a node with a time delay", block.span)
    continuous = block.text("discrete") == "FALSE" and kind != "UTILITY"
    if continuous and len(levels) < 2:
        raise not_discrete(name, "continuous", block.span)
    for key, what in _UNREAD.items():
        if key in block:
            builder.unread(what, name, block.span)
    states, titles = block.items("states"), block.slots("statetitles")
    position = None
    for inner in block.inner():
        if inner.head[0] == "visual":
            position = position or inner.point("center")
        elif inner.block.statements:
            builder.unread("user fields", name, inner.span)
    count = len(levels) - continuous if levels else int(min(number(block.text("numstates")) or 0, MAX_STATES + 1))
    if not states:  # Titles may be left empty, and a comma may end their list.
        states = titles[:count] if count and not any(titles[count:]) else titles
        states += [""] * (count - len(states))
    title = block.text("title")
    variable = Variable(
        name, tuple(states), label="" if title == name else title, description=block.text("comment"), position=position
    )
    if kind == "UTILITY":
        return variable
    variable = replace(variable, decision=kind == "DECISION")
    if continuous:
        variable = with_intervals(builder, variable, levels, block.span)
    elif levels:
        variable = with_values(variable, levels, block.span)
    else:
        variable = replace(variable, states=tuple(state or f"s{k}" for k, state in enumerate(states)))
    if not block.items("states"):
        titles = [] if levels else ["" if state else f"#{k}" for k, state in enumerate(states)]
    variable = replace(variable, listing=-1 if name in builder.falling else 1)
    return _spelled(builder, variable, titles, block.span)


def _spelled(builder: Builder, variable: Variable, titles: Sequence[str], span: Span) -> Variable:
    """A case file may give a state by its title, and must give one with no name by its index."""
    pairs = list(zip(variable.states, [*titles, *[""] * variable.size], strict=False))
    spellings = [(tidy(title),) if fold(title) not in ("", fold(state)) else () for state, title in pairs]
    if not any(spellings):
        return variable
    texts = [text for own in spellings for text in own]
    # A title must not take the place of another state's name, of a number or of a gap.
    if len({*map(fold, texts)}) < len(texts) or any(
        variable.named(text) is not None or number(text) is not None for text in texts
    ):
        builder.unread("state titles", variable.name, span)
        return variable
    return replace(variable, spellings=tuple(spellings))


def _filled(block: Fields, key: str) -> bool:
    return key in block and not _UNDEFINED.fullmatch(block.numbers(key).text)


def _table(builder: Builder, family: TableHead, block: Fields) -> BlankRows | None:
    key, blank = next((key for key in ("probs", "functable") if _filled(block, key)), None), np.zeros(0, np.bool_)
    if key == "probs":
        like_exponents = any(re.fullmatch(r"[eE][eE\d]*", state) for state in builder.variables[family.child].states)
        if like_exponents or not _NUMBERS.fullmatch(block.numbers(key).text):
            blank = _mixed_rows(builder, family, block)
        else:
            builder.listed(family, block.numbers(key))
    elif key:
        blank = _function(builder, family, block)
    elif block.text("equation"):
        raise not_discrete(block.head[-1], "an equation with no table", block.span, "use Netica's Equation To Table")
    if _filled(block, "numcases"):
        counts = block.numbers("numcases")
        builder.experience(family, replace(counts, text=re.sub(r"\*|@\w+", lambda m: "0" * len(m[0]), counts.text)))
    if not key or not blank.any():
        return None
    builder.doubt("made uniform the rows that cannot occur, which matters only under `do`", family)
    return BlankRows(family, blank, impossible={"*", "@undef"}.isdisjoint(block.items(key)))


def _mixed_rows(builder: Builder, family: TableHead, block: Fields) -> Bools:
    """Besides numbers, a row may be the one state that the child takes, or blank. Returns which are blank."""
    numbers, words, (count, size) = block.numbers("probs"), block.items("probs"), builder.shape(family)
    codes = _codes(builder.variables[family.child])
    cells, starts = list[str](), list[int]()
    for index, word in enumerate(words):
        if len(cells) % size == 0:
            if len(starts) == count:
                raise error(
                    "bad-table", f"{builder.title(family)} has more than its {count:,} rows", numbers.span(index)
                )
            starts.append(index)
            if word in codes and number(word) is None:
                cells += ["1" if code == codes[word] else "0" for code in range(size)]
                continue
        if word not in _BLANKS and not is_number(word):
            raise error("bad-table", f"{builder.title(family)} has `{word[:40]}` for a number", numbers.span(index))
        cells.append(word)
    if len(cells) < count * size:
        message = f"{builder.title(family)} has {len(cells):,} numbers, and needs {count * size:,}"
        raise error("bad-table", message, numbers.span())
    table = np.array([0 if cell in _BLANKS else cell for cell in cells], np.float64).reshape(count, size)
    blank = np.array([all(cell in _BLANKS for cell in cells[k : k + size]) for k in range(0, len(cells), size)])
    table[blank] = 1 / size
    builder.table(family, table, lambda row: numbers.span(starts[row]))
    return blank


def _codes(variable: Variable) -> dict[str, int]:
    return {text: code for code, state in enumerate(variable.states) for text in (f"#{code}", state)}


def _function(builder: Builder, family: TableHead, block: Fields) -> Bools:
    """A result is a state's name, its index, its value, or a number within its interval. Returns which are blank."""
    variable, results = builder.variables[family.child], block.items("functable")
    codes, states = _codes(variable), dict[str, str | None]()
    for result in set(results):
        code = codes.get(result)
        if (
            number(result) is not None
            and (code := variable.code(result)) is not None
            and variable.name in builder.falling
        ):
            code = variable.size - 1 - code
        states[result] = None if result in _BLANKS else result if code is None else variable.states[code]
    builder.determined(family, [states[result] for result in results], block.numbers("functable").span())
    return np.array([result in _BLANKS for result in results])


def write(network: NetworkFile, notes: list[Diagnostic]) -> str:
    titles = list(map(_titles, network.variables))
    network = replace(network, variables=tuple(map(_without_spellings, network.variables, titles)))
    network = with_implied_edges(fitted(network, DIALECT, notes), notes)
    variables, centres = network.variables, places(network)
    name, title = (network.name, "") if _NAME(network.name) else ("Network", network.name)
    lines = ["// ~->[DNET-1]->~", "", f"bnet {name} {{", *_texts(title=title, comment=network.description)]
    lines += ["\tvisual V1 {", "\t\tdefdispform = BELIEFBARS;", "\t\tnodelabeling = TITLE;", "\t\t};"]
    for v in parents_first(network):
        variable, parents, table = variables[v], [variables[p] for p in network.graph[v]], network.tables[v]
        sizes = [parent.size for parent in parents]
        lines += [
            "",
            f"node {variable.name} {{",
            f"\tkind = {'DECISION' if variable.decision else 'NATURE'};",
            *_states(variable, titles[v]),
        ]
        lines.append(f"\tparents = ({', '.join(p.name for p in parents)});")
        if table is not None and not variable.decision:
            lines += ["\tprobs =", "\t\t" + nested(table, sizes, ",", "\t\t") + ";"]
        if v in network.experience:
            lines.append("\tnumcases = " + nested_counts(network.experience[v], sizes, ",", "\t\t") + ";")
        lines += _ending(variable, v, centres[v])
    for v, utility in enumerate(network.utilities, len(variables)):
        parents = [variables[p] for p in utility.parents]
        lines += ["", f"node {utility.name} {{", "\tkind = UTILITY;", "\tdiscrete = FALSE;", "\tchance = DETERMIN;"]
        lines += [f"\tparents = ({', '.join(p.name for p in parents)});", "\tfunctable ="]
        lines.append("\t\t" + nested_worth(utility.values, [p.size for p in parents], ",", "\t\t") + ";")
        lines += _ending(utility, v, centres[v])
    return "\n".join([*lines, "};", ""])


def _ending(node: Variable | Utility, v: int, centre: tuple[int, int]) -> list[str]:
    visual = ["\tvisual V1 {", f"\t\tcenter = {centre};", f"\t\theight = {v + 1};", "\t\t};"]
    return [*_texts(title=node.label, comment=node.description), *visual, "\t};"]


def _titles(variable: Variable) -> tuple[str, ...]:
    """What Netica shows for each state: a name that it does not allow, or else the state's one spelling in words."""
    names, titles = DIALECT.states(variable), []
    for state, name, own in zip(variable.states, names, variable.spellings or [()] * variable.size, strict=True):
        in_words = len(own) == 1 and number(own[0].removeprefix("#")) is None
        titles.append(own[0] if in_words and state == name else state)
    return () if _unnamed(variable) or tuple(titles) == names else tuple(titles)


def _without_spellings(variable: Variable, titles: Sequence[str]) -> Variable:
    kept = set(titles)
    return replace(variable, spellings=tuple(tuple(s for s in own if s not in kept) for own in variable.spellings))


def _states(variable: Variable, titles: Sequence[str]) -> list[str]:
    named = not _unnamed(variable)
    levels = bounds_of(variable, "INFINITY") or (list(map(shortest, variable.values)) if named else variable.states)
    lists = {"states": variable.states if named else (), "statetitles": [*map(quoted, titles)], "levels": levels}
    lines = [f"\tdiscrete = {'FALSE' if variable.cuts else 'TRUE'};", *["\tchance = CHANCE;"] * (not variable.decision)]
    return lines + [f"\t{key} = ({', '.join(items)});" for key, items in lists.items() if items]


def _texts(**texts: str) -> list[str]:
    return [f"\t{key} = {quoted(text)};" for key, text in texts.items() if text]
