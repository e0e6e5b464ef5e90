"""Turns a panel's answers into lines for the spec, and has the compiler hold them against each other and the spec."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import count, groupby
from typing import Literal

from bnspec.compiler.plan import Plan
from bnspec.core.diagnostics import BnspecError, Diagnostic, Span, listing, warning
from bnspec.core.graph import NamedEdge, edges_of, named_edges
from bnspec.core.quoting import cell_text, quote
from bnspec.core.variable import fold
from bnspec.elicit.sheet import Answer, HowMany, Question, Range, WhichWay
from bnspec.pipeline.load import LoadedSpec
from bnspec.spec.experts import EstimateItem, ExpertSpec
from bnspec.spec.fields import ConstraintItem
from bnspec.spec.text import File, Text


@dataclass(frozen=True)
class AnswerLine:
    kind: Literal["estimate", "constraint"]
    statement: str
    why: str
    source: str
    span: Span
    expert: str = ""
    """Whose estimate it is."""
    best: str = ""
    overall: bool = False
    refused: bool = False
    """Whether it conflicts with another answer or with the spec."""

    @property
    def path(self) -> tuple[str, ...]:
        """The keys of its list in a spec."""
        return ("experts", self.expert, "estimates") if self.kind == "estimate" else ("constraints",)

    @property
    def item(self) -> dict[str, str]:
        fields = {self.kind: self.statement, "best": self.best, "overall": "true" * self.overall}
        fields |= {"why": self.why, "source": self.source}
        return {key: text for key, text in fields.items() if text}


@dataclass(frozen=True)
class AnswerLines:
    lines: tuple[AnswerLine, ...]
    """Those that are not refused compile with the spec, all together. What it says already is left out."""
    edges: tuple[tuple[str, str], ...]
    """The edges that they make required, and that the model was not bound to have."""
    diagnostics: tuple[Diagnostic, ...]

    @property
    def ok(self) -> bool:
        return not any(each.severity == "error" for each in self.diagnostics)


def statement(plan: Plan, question: Question, reply: Range | bool) -> str:
    if isinstance(question, WhichWay):
        linked = (question.cause, question.variable) in _certain_edges(plan)
        verb = "increases" if reply else "decreases"
        return f"{quote(question.cause)} {verb} {quote(question.variable)}{'' if linked else ' if linked'}"
    assert isinstance(reply, Range)
    # Without `...` the line would fix the parents, against the step and against edges that the data dropped.
    term = cell_text(question.variable, question.state, question.given, others=bool(plan.steps) and not question.fact)
    if reply.word:
        return f"{term} is {reply.word}"
    low, high = _digits(reply.low), _digits(reply.high)
    return f"{term} <= {high}" if low == "0" else f"{term} >= {low}" if high == "1" else f"{low} <= {term} <= {high}"


def _digits(value: Decimal | None) -> str:
    return "" if value is None else f"{value.normalize():f}"


def lines_for(loaded: LoadedSpec, answers: Sequence[Answer]) -> AnswerLines:
    plan, problems = loaded.plan, list[Diagnostic]()
    stated = {("", each.origin.text, 0.0) for each in plan.knowledge.constraints}
    stated |= {(each.expert, each.origin.text, each.best or 0.0) for each in plan.knowledge.every_estimate}
    every = _lines(plan, answers, problems)
    lines = [line for line in every if (line.expert, line.statement, float(line.best or 0)) not in stated]
    kept, extended = {(line.span.file, line.span.line): line for line in lines}, plan
    # One error may hide another, so the rest are compiled again without the lines that it names.
    while kept:
        try:
            extended = _plan_with(loaded, list(kept.values()))
            break
        except BnspecError as failure:
            errors = [each for each in failure.diagnostics if each.severity == "error"]
            blamed = kept.keys() & {(span.file, span.line) for each in errors for span in each.spans}
            if not blamed:
                raise
            problems += errors
            kept = {place: line for place, line in kept.items() if place not in blamed}
    marked = tuple(replace(line, refused=(line.span.file, line.span.line) not in kept) for line in lines)
    edges = sorted(_certain_edges(extended) - _certain_edges(plan))
    return AnswerLines(marked, tuple(edges), tuple(problems))


def _lines(plan: Plan, answers: Sequence[Answer], notes: list[Diagnostic]) -> Iterator[AnswerLine]:
    """An estimate is one expert's. A direction is certain, so it takes all who answered together."""
    directions: dict[WhichWay, list[Answer]] = {}
    for answer in _named(plan, answers, notes):
        question, reply = answer.question, answer.reply
        if isinstance(question, WhichWay):
            directions.setdefault(question, []).append(answer)
        else:
            assert isinstance(reply, Range)
            said = statement(plan, question, reply), answer.why, answer.source, answer.span
            yield AnswerLine("estimate", *said, answer.expert, _digits(reply.best), question.fact)
    for question, own in directions.items():
        why = "; ".join(f"{each.expert}: " * (len(own) > 1) + each.why for each in own if each.why)
        rest = why, "; ".join(each.source for each in own), own[0].span
        if dissent := _dissent(plan, question, own):
            notes.append(dissent)
        else:
            yield AnswerLine("constraint", statement(plan, question, own[0].reply), *rest)


def _named(plan: Plan, answers: Sequence[Answer], notes: list[Diagnostic]) -> Iterator[Answer]:
    """Sheets with one name are one expert's, unless they answer a question differently. Repeats are left out."""
    spellings = {fold(each.expert): each.expert for each in plan.knowledge.every_estimate}
    said: dict[str, dict[Question, Answer]] = {}
    for _, group in groupby(answers, lambda answer: answer.span.file):
        sheet = [(_asked(answer.question), answer) for answer in group]
        name = first = spellings.setdefault(fold(sheet[0][1].expert), sheet[0][1].expert)
        for number in count(2):
            earlier = said.setdefault(name, {})
            if all(earlier.get(question, answer).reply == answer.reply for question, answer in sheet):
                break
            name = f"{first} ({number})"
        if name != first:
            message = f"another sheet of `{first}` has other answers, so this one is taken to be from `{name}`"
            hint = "if it is one person's later version, give only that"
            notes.append(warning("same-name", message, Span(sheet[0][1].span.file), hint=hint))
        for question, answer in sheet:
            if (known := earlier.setdefault(question, answer)) is answer or known.reply != answer.reply:
                yield replace(answer, expert=name)


def _asked(question: Question) -> Question:
    return replace(question, out_of=100) if isinstance(question, HowMany) else question


def _dissent(plan: Plan, question: WhichWay, answers: Sequence[Answer]) -> Diagnostic | None:
    """The spec's own word counts too, since opposite influences would together say that there is none."""
    views = [(answer.expert, bool(answer.reply), answer.span) for answer in answers]
    for constraint in plan.knowledge.constraints:
        if (own := constraint.influence) and not own.when:
            named = WhichWay(plan.variables[own.effect].name, plan.variables[own.cause].name)
            views += [("the spec", own.rising, constraint.origin.span)] * (named == question)
    if len({rising for _, rising, _ in views}) == 1:
        return None
    up, down = (listing(name for name, rising, _ in views if rising == side) for side in (True, False))
    message = f"no line says how `{question.cause}` moves `{question.variable}`: up for {up}, and down for {down}"
    return warning(
        "panel-disagrees", message, *(span for *_, span in views[:4]), hint="talk it over, or let data decide"
    )


def _certain_edges(plan: Plan) -> set[NamedEdge]:
    return set(named_edges(plan.variables, edges_of(plan.certain_graph)))


def _plan_with(loaded: LoadedSpec, lines: Sequence[AnswerLine]) -> Plan:
    """Each line stands at its answer's row, as if the workbook were a spec."""
    document, spec = copy(loaded.document), loaded.document.spec
    experts, constraints = dict(spec.experts), list[ConstraintItem]()
    for line in lines:
        file = File(line.span.file, [line.statement] * line.span.line)
        item = {key: Text.at(text, file, line.span.line - 1) for key, text in line.item.items()}
        if line.kind == "estimate":
            own = experts.get(name := Text.at(line.expert, file), ExpertSpec())
            experts[name] = own.model_copy(update={"estimates": [*own.estimates, EstimateItem.model_validate(item)]})
        else:
            constraints.append(ConstraintItem.model_validate(item))
    document.spec = spec.model_copy(update={"experts": experts})
    return replace(loaded, document=document).plan_with(constraints)
