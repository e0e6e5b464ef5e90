"""Graphs in Graphviz's DOT, and in dagitty's dialect of it."""

import html
import itertools
import re
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Protocol

from lark import Lark, Token, UnexpectedInput

from bnspec.core.diagnostics import Diagnostic, Span
from bnspec.core.diagram import with_utilities
from bnspec.core.graph import edges_of
from bnspec.formats.blocks import C_COMMENTS, STRING, blank, unexpected, unquoted
from bnspec.formats.builder import Builder
from bnspec.formats.network_file import NetworkFile
from bnspec.formats.numbers import point
from bnspec.formats.text import MAX_DEPTH, FileText, too_deep
from bnspec.formats.writing import Dialect, fitted, matching, quoted

_GRAMMAR = rf"""
start: "strict"i? KIND [NAME] group ";"?
group: "{{" (chain | setting | ";")* "}}"
setting: NAME "=" (NAME | HTML)
chain: _end (ARROW _end)* ("[" (attribute | "," | ";")* "]")*
_end: nodes | group | "subgraph"i _subgraph
_subgraph: group | title group
title: NAME
nodes: node ("," node)*
node: NAME (":" NAME)*
attribute: NAME ["=" (NAME | HTML)]

KIND: /(?i:digraph|graph|dag|pdag|mag|pag)\b/
NAME: /{STRING}|-?[\w.\x80-\U0010ffff]+/
HTML: /<(?:[^<>]++|<[^<>]*+>)*+>/
ARROW.2: /<->|->|<-@|<-|--@|--|@->|@-@|@--/
%ignore /\s+/
"""
DIALECT = Dialect(
    "DOT", {"labels", "decisions", "unsettled direction"}, name=matching(r"[^\r]+"), graphs=True, comment="// {}"
)
_USED = ("label", "dir", "style", "pos", "latent", "unobserved")
_Attributes = dict[str, str]


class _Node(Protocol):
    """A lark tree. Its rule says which of its children are tokens and which are nodes."""

    data: str
    children: list[Any]


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def _parse(source: FileText) -> _Node:
    text, depth = blank(source.text, f"{C_COMMENTS}|(?m:^#.*)"), 0
    for match in re.finditer(rf'{STRING}|"[\s\S]*|[{{}}]', text):
        depth += (match[0] == "{") - (match[0] == "}")
        if depth > MAX_DEPTH:
            raise too_deep(source.span(match.start()))
    try:
        return _parser().parse(text)
    except UnexpectedInput as failure:
        ended = getattr(getattr(failure, "token", None), "type", "") == "$END"
        raise unexpected(source, len(text) if ended else failure.pos_in_stream or 0, "DOT") from None


@dataclass
class _Walk:
    builder: Builder
    dagitty: bool
    attributes: dict[int, _Attributes] = field(default_factory=dict)

    def span(self, token: Token) -> Span:
        return self.builder.source.span(token.start_pos or 0, len(token))

    def group(self, group: _Node, defaults: _Attributes) -> list[int]:
        """Adds the edges inside braces, and returns their nodes. `defaults` are the attributes of every edge."""
        members: dict[int, None] = {}
        for chain in (statement for statement in group.children if statement.data == "chain"):
            arrows = [part for part in chain.children if isinstance(part, Token)]
            trees = [part for part in chain.children if not isinstance(part, Token) and part.data != "title"]
            given = {unquoted(t.children[0]): t.children[1] or "" for t in trees if t.data == "attribute"}
            given = {key: given[key] for key in _USED if key in given}
            first = trees[0].children[0].children[0].lower() if trees[0].data == "nodes" else ""
            if first in ("graph", "node", "edge") and not arrows and not self.dagitty:
                if first == "edge":
                    defaults = defaults | given
                continue
            ends = [self.end(tree, defaults) for tree in trees if tree.data != "attribute"]
            members.update(dict.fromkeys(itertools.chain(*ends)))
            for arrow, (left, right) in zip(arrows, itertools.pairwise(ends), strict=True):
                self.edges(left, arrow, right, defaults | given)
            for v in ends[0] if not arrows and trees[0].data == "nodes" else ():
                self.attributes.setdefault(v, {}).update(given)
        return list(members)

    def end(self, tree: _Node, defaults: _Attributes) -> list[int]:
        if tree.data == "group":
            return self.group(tree, defaults)
        tokens = [node.children[0] for node in tree.children]
        return [self.builder.node(unquoted(token), self.span(token)) for token in tokens]

    def edges(self, left: list[int], arrow: Token, right: list[int], attributes: _Attributes) -> None:
        builder, span = self.builder, self.span(arrow)
        direction = unquoted(attributes.get("dir", "forward"))
        drawn = {"forward": str(arrow), "back": "<-", "both": "<->"}.get(direction, "--")
        if "invis" in attributes.get("style", ""):
            for v in left:
                builder.unread("invisible edges", builder.variables[v].name, span)
        else:
            builder.arrow(left, drawn, right, span)


def read(source: FileText) -> NetworkFile:
    kind, name, group = _parse(source).children
    walk = _Walk(builder := Builder(source), dagitty="graph" not in kind.lower())
    walk.group(group, {})
    for v, attributes in walk.attributes.items():
        variable, label = builder.variables[v], attributes.get("label", "")
        label = html.unescape(
            " ".join(re.sub("<[^>]*>", " ", label[1:-1]).split()) if label[:1] == "<" else unquoted(label)
        )
        builder.variables[v] = replace(
            variable,
            label="" if label in (variable.name, "\\N") else label,
            hidden=walk.dagitty and not attributes.keys().isdisjoint({"latent", "unobserved"}),
            position=point(unquoted(attributes.get("pos", ""))) if walk.dagitty else None,
        )
    return builder.graph(unquoted(name or ""))


def write(network: NetworkFile, notes: list[Diagnostic]) -> str:
    network = fitted(network, DIALECT, notes)
    nodes, graph = with_utilities(network.variables, network.graph, network.utilities)
    names = [quoted(node.name) for node in nodes]
    lines = [f"digraph {quoted(network.name)} {{", r'  node [label="\N"];']
    for v, (name, variable) in enumerate(zip(names, nodes, strict=True)):
        label = (variable.label or variable.name).replace("&", "&amp;")  # Graphviz expands entities in what it draws.
        shape = "box" if variable.decision else "hexagon" if v >= len(network.variables) else ""
        looks = [f"label={quoted(label)}"] * (label != variable.name) + [f"shape={shape}"] * bool(shape)
        lines.append(f"  {name} [{', '.join(looks)}];" if looks else f"  {name};")
    for parent, child in edges_of(graph):
        lines.append(
            f"  {names[parent]} -> {names[child]}{' [style=dashed]' * ((parent, child) in network.open_edges)};"
        )
    return "\n".join([*lines, "}", ""])
