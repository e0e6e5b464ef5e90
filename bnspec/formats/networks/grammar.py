"""Parses a file by a lark grammar, with mistakes as diagnostics."""

from __future__ import annotations

import re
from functools import cache
from typing import Any, Protocol

from lark import Lark, Token, UnexpectedCharacters, UnexpectedToken

from bnspec.core.diagnostics import Span, error
from bnspec.formats.networks.numbers import Numbers
from bnspec.formats.networks.source import MAX_DEPTH, Source, too_deep

STRING = r'"(?:[^"\\]++|\\[\s\S])*+"'
C_COMMENTS = r"//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)"
_ESCAPES = {"n": "\n", "t": "\t", "\n": "", '"': '"', "\\": "\\"}


class Node(Protocol):
    """A lark tree. Its rule says which of its children are tokens and which are nodes."""

    data: str
    children: list[Any]


@cache
def _parser(grammar: str) -> Lark:
    return Lark(f"{grammar}\n%ignore /\\s+/", parser="lalr")


def blank(text: str, comments: str, strings: str = STRING) -> str:
    """`text` with spaces for its comments, so that a whole table can be one token and places stay as they are."""

    def spaces(match: re.Match[str]) -> str:
        unclosed = match[0].startswith("/*") and not match[0].endswith("*/")
        return match[0] if match[0][0] == '"' or unclosed else re.sub(".", " ", match[0])

    # The second choice takes an unclosed string whole, so that the search does not start again at each later quote.
    return re.sub(rf'{strings}|"[\s\S]*|{comments}', spaces, text)


def parse(source: Source, text: str, grammar: str, title: str) -> Node:
    """`text` is the source without its comments, and `title` names the format."""
    parser, depth = _parser(grammar), 0
    for match in re.finditer(rf'{STRING}|"[\s\S]*|[{{}}]', text):
        depth += (match[0] == "{") - (match[0] == "}")
        if depth > MAX_DEPTH:
            raise too_deep(source.span(match.start()))
    try:
        return parser.parse(text)
    except (UnexpectedCharacters, UnexpectedToken) as failure:
        if isinstance(failure, UnexpectedToken) and failure.token.type == "$END":
            span = source.span(max(0, len(source.text.rstrip()) - 1))
            raise error("bad-syntax", f"the {title} file ends too soon", span, hint="was it cut short?") from None
        start = failure.pos_in_stream or 0
        found = text[start : start + 30].split()[0]
        terminals = failure.accepts if isinstance(failure, UnexpectedToken) else failure.allowed
        patterns = {name: parser.get_terminal(name).pattern for name in terminals if name not in ("$END", "__IGNORE_0")}
        expected = {f"`{p.value}`" if p.type == "str" else name.strip("_").lower() for name, p in patterns.items()}
        span = source.span(start, len(found)).saying(f"expected {' or '.join(sorted(expected)) or 'the end'}")
        raise error("bad-syntax", f"`{found}` does not belong here in the {title} format", span) from None


def unquoted(text: str) -> str:
    """A string without its quotes and escapes. A backslash at the end of a line joins it to the next."""
    if not text.startswith('"'):
        return str(text)
    return re.sub(r"\\(\n\t*|.)", lambda match: _ESCAPES.get(match[1][0], match[0]), text[1:-1])


def at(source: Source, token: Token) -> Span:
    return source.line(token.line or 0, token.column or 0, len(token))


def numbers(source: Source, token: Token) -> Numbers:
    return Numbers(source, str(token), token.start_pos or 0)
