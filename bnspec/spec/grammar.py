"""Parses the statements of a spec: edges, constraints, checks, queries and the keys of table rows."""

import functools
import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from importlib.resources import files
from typing import Any, Literal, overload

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from bnspec.core.diagnostics import BnspecError, error
from bnspec.core.expressions import Abs, Comparison, Product, Sum, mapped
from bnspec.spec import syntax
from bnspec.spec.slips import comma_slip
from bnspec.spec.syntax import Conditions, Event, Word
from bnspec.spec.text import Text

MAX_LENGTH = 100_000
MAX_BRACKETS = 32
Start = Literal["edges", "statement", "expression", "conditions"]

_SYMBOLS = {"≤": "<=", "≥": ">=", "≠": "!=", "==": "="}
_SETTING = re.compile(r"(?:P\(|[|,] )([^=]+)=([^|,)]*[^|,) ])")
_QUOTED = re.compile(r"`[^`]*`")
_NUMBER = r"-?(?:[0-9]++(?:\.[0-9]++)?|\.[0-9]++)"
_PUBLISHED = re.compile(
    rf"""(?<=\))\s*+=\s*+(?:(?:{_NUMBER})\s*+%?[\s(\[,;]++)?  # the estimate
    (?:(?:[0-9]++\s*+%\s*+)?[a-z][a-z .]*+[\s(\[,:=]*+)?       # 95% CI
    (?P<low>{_NUMBER})\s*+%?\s*+(?:to|[-\u2013,;])\s*+(?P<high>{_NUMBER})[\s%)\]]*+$""",
    re.VERBOSE | re.IGNORECASE,
)
_KINDS: dict[str, syntax.Kind] = {"P": "probability", "ODDS": "odds", "E": "expectation"}
_EXAMPLES = {
    "edges": "write edges as in `A -> B` or `A, B -> C`",
    "statement": "write it as in `P(C=c | A=a) <= 0.3` or `A increases C`",
    "expression": "write it as in `P(C | A=a)` or `P(C=c | do(A=a)) - P(C=c)`",
    "conditions": "write it as in `A=a, B=b`",
}
_WANTED = {
    "a name": {"NAME", "EFFECT", "OBJECT"},
    "a number": {"NUMBER"},
    "`P(`": {"P"},
    "`->`": {"_ARROW"},
    "a comparison": {"COMPARE"},
    "`)`": {"CLOSE"},
    "`}`": {"RBRACE"},
    "`,`": {"COMMA"},
    "`:`": {"COLON"},
    "`=`": {"EQUAL", "RELATE"},
}


def _word(text: str, start: int) -> Word:
    return Word(text[1:-1].replace("``", "`") if text[0] == "`" else str(text), start, start + len(text))


def _product(left: Sum[Any], factors: tuple[Sum[Any], ...] = (), divisors: tuple[Sum[Any], ...] = ()) -> Sum[Any]:
    """A chain such as `a * b / c` is one product, so that only brackets make an expression deep."""
    if len(left.terms) == 1 and not left.constant and isinstance(chain := left.terms[0][1], Product):
        return Sum(((left.terms[0][0], Product(chain.factors + factors, chain.divisors + divisors)),))
    return Sum(((1.0, Product((left, *factors), divisors)),))


@v_args(inline=True)
class _Build(Transformer[Token, Any]):
    """One method for each rule of the grammar."""

    def word(self, token: Token) -> Word:
        return _word(token, token.start_pos or 0)

    def star(self, token: Token) -> Word:
        return self.word(token)._replace(text="")

    def names(self, *tokens: Token) -> tuple[Word, ...]:
        return tuple(map(self.word, tokens))

    def group(self, *items: Any) -> tuple[Any, ...]:
        return items

    events = group

    def edges(self, negation: Token | None, *groups: tuple[Word, ...]) -> syntax.Edges:
        return syntax.Edges(negation is None, groups)

    def statement(self, inner: Any, *_: Token) -> Any:
        return inner

    bracket = statement

    def expression(self, side: Sum[Any]) -> Sum[Any]:
        if not all(abs(n) < 1e15 for n in (side.constant, *(factor for factor, _ in side.terms))):
            raise ArithmeticError("a number here is too large")
        return side

    def comparison(self, *parts: Any) -> syntax.Arithmetic:
        *chain, tolerance = parts
        operators = tuple(_SYMBOLS.get(token, str(token)) for token in chain[1::2])
        if tolerance and (tolerance.terms or tolerance.constant < 0 or "=" not in operators):
            raise ArithmeticError("`+-` takes a plain number, and goes with `=`")
        return Comparison(tuple(map(self.expression, chain[::2])), operators, tolerance.constant if tolerance else 0.0)

    def worded(self, side: Sum[Any], phrase: Token) -> syntax.Worded:
        return syntax.Worded(side, self.word(phrase))

    def signed(self, sign: Token, value: Sum[Any]) -> Sum[Any]:
        return value.times(-1) if sign == "-" else value

    def add(self, left: Sum[Any], sign: Token, right: Sum[Any]) -> Sum[Any]:
        return left.plus(self.signed(sign, right))

    def multiply(self, left: Sum[Any], right: Sum[Any]) -> Sum[Any]:
        if left.terms and right.terms:
            return _product(left, factors=(right,))
        return left.times(right.constant) if left.terms else right.times(left.constant)

    def divide(self, left: Sum[Any], right: Sum[Any]) -> Sum[Any]:
        if right.terms:
            return _product(left, divisors=(right,))
        if not right.constant:
            raise ArithmeticError("this divides by 0")
        return left.times(1 / right.constant)

    def number(self, token: Token) -> Sum[Any]:
        value = float(token[:-1]) / 100 if token.endswith("%") else float(token)
        if not math.isfinite(value):
            raise ArithmeticError("a number here is too large")
        return Sum((), value)

    def term(self, quantity: Any) -> Sum[Any]:
        return Sum(((1.0, quantity),))

    def absolute(self, inside: Sum[Any], _: Token) -> Abs[Any]:
        return Abs(inside)

    def measure(self, name: Token, target: Any, given: Any, close: Token | None, at: Token | None) -> syntax.Measure:
        threshold, end = None if at is None else self.number(at).constant, (at or close or name).end_pos or 0
        return syntax.Measure(name.lower(), target, given, name.start_pos or 0, end, threshold)

    def within(self, side: Sum[Any], when: tuple[Event, ...], _: Token | None = None) -> Sum[Any]:
        def narrowed(term: Any) -> syntax.Measure:
            if not isinstance(term, syntax.Measure) or term.name in ("rows", "missing"):
                raise ArithmeticError("`when` is for metrics and influences; a query's evidence stands after its bar")
            return term._replace(when=term.when + when)

        return mapped(side, narrowed)

    def subgroup(self, comparison: syntax.Arithmetic, when: tuple[Event, ...]) -> syntax.Arithmetic:
        return replace(comparison, sides=tuple(self.within(side, when) for side in comparison.sides))

    def probability(self, start: Token, events: Any, conditions: Conditions | None, end: Token) -> syntax.Probability:
        kind = _KINDS[start.type]
        return syntax.Probability(events, conditions or Conditions(), start.start_pos or 0, end.end_pos or 0, kind)

    def bare(self, name: Token) -> tuple[Event]:
        return (self.event(name),)

    def conditions(self, *parts: Event | Conditions) -> Conditions:
        special = [part for part in parts if isinstance(part, Conditions)]
        do = tuple(event for part in special for event in part.do)
        return Conditions(tuple(p for p in parts if isinstance(p, Event)), do, any(p.others for p in special))

    def others(self) -> Conditions:
        return Conditions(others=True)

    def do(self, events: tuple[Event, ...], _: Token) -> Conditions:
        return Conditions(do=events)

    def cell(self, token: Token) -> syntax.Probability:
        at = token.start_pos or 0
        event, *given = (
            Event(_word(found[1], at + found.start(1)), "=", (_word(found[2], at + found.start(2)),))
            for found in _SETTING.finditer(token)
        )
        return syntax.Probability((event,), Conditions(tuple(given), (), token.endswith("...)")), at, at + len(token))

    def event(self, name: Token, operator: str = "", *state: Token) -> Event:
        return Event(self.word(name), _SYMBOLS.get(operator, str(operator)), self.names(*state))

    def among(self, name: Token, states: tuple[Word, ...]) -> Event:
        return Event(self.word(name), "in", states)

    def likelihood(self, name: Token, operator: Token, *parts: Any) -> Event:
        if operator not in ("=", "==") or any(number.terms for number in parts[1::2]):
            raise ArithmeticError("uncertain evidence takes `=` and plain numbers, as in `A={yes: 0.8, no: 0.2}`")
        return Event(self.word(name), "=", self.names(*parts[::2]), tuple(number.constant for number in parts[1::2]))

    def influence(self, cause: Token, verb: Token, effect: Token, when: Any, linked: Token | None) -> syntax.Influence:
        rising = verb.lower() == "increases"
        return syntax.Influence(self.word(cause), rising, self.word(effect), when or (), linked is not None)

    def when(self, *tokens: Token) -> tuple[Event, ...]:
        return tuple(self.event(name, "=", state) for name, state in zip(tokens[::2], tokens[1::2], strict=True))

    def independence(self, first: Token, second: Token, given: tuple[Word, ...] | None) -> syntax.Independence:
        return syntax.Independence(self.word(first), self.word(second), given or ())

    def link(self, kind: Token, start: Token, end: Token) -> syntax.Link:
        words = kind.lower().split()
        return syntax.Link(words[-1] == "edge", words[0] != "no", self.word(start), self.word(end))

    def best(self, name: Token, conditions: Conditions | None, _: Token, operator: Token, state: Token) -> syntax.Best:
        return syntax.Best(self.event(name, operator, state), conditions or Conditions())

    def no_rejected(self) -> syntax.NoRejected:
        return syntax.NoRejected()


@functools.cache
def _parser() -> Lark:
    grammar = files("bnspec.spec").joinpath("statements.lark").read_text("utf-8")
    return Lark(grammar, parser="lalr", start=list(_EXAMPLES), transformer=_Build())


@overload
def parse(text: Text, start: Literal["edges"]) -> syntax.Edges: ...
@overload
def parse(text: Text, start: Literal["statement"]) -> syntax.Statement | syntax.Worded: ...
@overload
def parse(text: Text, start: Literal["expression"]) -> syntax.Expression: ...
@overload
def parse(text: Text, start: Literal["conditions"]) -> Conditions: ...
def parse(text: Text, start: Start) -> Any:
    if len(text) > MAX_LENGTH:
        raise error("too-large", f"a statement may have at most {MAX_LENGTH:,} characters", text.span(0, 1))
    if text.count("(") > MAX_BRACKETS and _depth(text) > MAX_BRACKETS:
        raise error("too-deep", f"brackets may be nested {MAX_BRACKETS} deep at most", text.span(0, 1))
    try:
        return _parser().parse(str(text), start)
    except ArithmeticError as failure:
        raise error("not-linear", str(failure), text.span(), hint=_EXAMPLES[start]) from None
    except UnexpectedInput as failure:
        raise _syntax_error(text, start, failure) from None


def _depth(text: str) -> int:
    return max(itertools.accumulate((c == "(") - (c == ")") for c in _QUOTED.sub("x", text)))


def _syntax_error(text: Text, start: Start, failure: UnexpectedInput) -> BnspecError:
    ended = isinstance(failure, UnexpectedToken) and failure.token.type == "$END"
    place = len(text) if ended else failure.pos_in_stream or 0
    # The parser's own list is of what any such place allows. Trying each token tells what this one does.
    allowed = failure.interactive_parser.accepts() if failure.interactive_parser else set()
    wanted = " or ".join(name for name, tokens in _WANTED.items() if tokens & allowed)
    hint = _EXAMPLES[start]
    if re.search(r"[0-9],[0-9]", text[max(0, place - 1) : place + 2]):
        hint = "write numbers with a decimal point"
    elif start == "statement" and (found := _PUBLISHED.search(text)) and place > found.start():
        unit = "%" * bool(re.search(r"%(?!\s*[cC])", found[0]))
        hint = (
            f"write the range as `{found['low']}{unit} <= {text[: found.start()]} <= {found['high']}{unit}`. A "
            "paper's figure goes under `facts`, and only there, as in `P(A=a) = 23% (95% CI 20 to 26)`"
        )
    elif start == "statement" and "," in text and "(" not in text:
        hint = "name one variable on each side, and write a line for each pair"
    elif not ended and ("NAME" in allowed or text[place] not in "(),|<>="):
        hint += "; a name with punctuation goes in backticks, as in Income=`>50K`"
    message = "this statement ends too soon" if ended else "cannot read this statement"
    return error("syntax", message, text.span(place, place + 1).saying(wanted and f"expected {wanted}"), hint=hint)


def split_at_commas(texts: Sequence[Text], place: int, start: Start) -> tuple[range, BnspecError] | None:
    """For an item that does not parse: the neighbours in `[...]` with which it is one statement, if there are any."""
    for count in range(2, 12):
        for first in range(max(0, place - count + 1), min(place, len(texts) - count) + 1):
            pieces = texts[first : first + count]
            if all(piece.in_brackets for piece in pieces):
                try:
                    _parser().parse(", ".join(pieces), start)
                except (UnexpectedInput, ArithmeticError):
                    continue
                return range(first, first + count), comma_slip(pieces[0], pieces[-1])
    return None
