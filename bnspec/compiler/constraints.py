"""Lowers constraints, and influences such as `A increases B`, to linear relations on the cells of one table."""

import itertools
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Literal

from bnspec.compiler.context import Context
from bnspec.compiler.resolver import Resolver
from bnspec.compiler.rules import RuleSet, arrow
from bnspec.core.diagnostics import BnspecError, Origin, Span, error, listing, warning
from bnspec.core.expressions import Abs, Comparison, Product, Sum, quantities
from bnspec.core.graph import Edge, Graph, directed_path, from_edges
from bnspec.core.knowledge import Constraint, Influence, Relation, Term
from bnspec.core.quoting import scalar
from bnspec.core.tables import MAX_TABLE_CELLS
from bnspec.spec import syntax
from bnspec.spec.experts import EstimateItem
from bnspec.spec.fields import ConstraintItem

_Side = syntax.Expression
_MOVE = "a constraint is on one variable's table; other statements go under `checks`"
_CONVEX = "`abs(...)` may only be bounded from above, as in `abs(...) <= 0.1`, and at most eight times a statement"
_FACT = "it is a fact about the whole model, so move it to `facts`:"
_OVERALL = "it is an estimate of the whole model, so say so:"


@dataclass
class Lowered:
    """A constraint whose strict relations still lack their margin."""

    origin: Origin
    child: int = -1
    relations: list[tuple[Relation, bool]] = field(default_factory=list)
    """Each with whether it is strict."""
    parents: set[int] = field(default_factory=set)
    """The edges into the child that it requires."""
    closed: list[tuple[frozenset[int], syntax.Probability, Resolver]] = field(default_factory=list)
    """The terms without `...`, each with the parents that it names."""
    if_linked: int | None = None
    influence: Influence | None = None
    as_fact: str = ""
    """How to state it of the whole model, if it can be."""


def lower_constraints(
    context: Context,
    items: Sequence[ConstraintItem],
    rules: RuleSet,
    believed: Mapping[Edge, Origin] | None = None,
    loose: Set[Edge] = frozenset(),
) -> list[Lowered]:
    """`believed` are the expert's edges, of which the `loose` give way to a rule. With None, no edge is doubted."""
    found = []
    for item, statement in context.parsed(items, "statement"):
        with context.trying():
            resolver, lowered = Resolver(context.names, item.statement), Lowered(item.origin)
            if isinstance(statement, Comparison):
                lower_comparison(resolver, statement, lowered, is_estimate=isinstance(item, EstimateItem))
            elif isinstance(statement, syntax.Influence):
                _influence(resolver, statement, lowered)
            else:
                raise error("bad-constraint", "this is not a statement about a table", item.origin.span, hint=_MOVE)
            found.append(lowered)
    stated = {**(believed or {}), **rules.required}
    firm = from_edges(len(context.variables), (edge for edge in stated if edge not in loose))
    meant = {(parent, each.child) for each in found if not _reads_as_fact(each) for parent in each.parents}
    sound = []
    for lowered in found:
        with context.trying():
            added = [(parent, lowered.child) for parent in sorted(lowered.parents)]
            for edge in (edge for edge in added if believed is not None and lowered.as_fact and edge not in stated):
                _refuse_backwards(context, lowered, edge, firm, stated, rules)
                # One that leaves out a parent is refused later.
                if edge not in meant and lowered.parents.issuperset(firm[lowered.child]):
                    meant.add(edge)
                    _warn_of_edge(context, lowered, edge)
            rules.require(added, lowered.origin)
            sound.append(lowered)
    return sound


def lower_comparison(
    resolver: Resolver, statement: syntax.Arithmetic, lowered: Lowered, *, is_estimate: bool = False
) -> None:
    terms = list(quantities(*statement.sides))
    if terms and all(isinstance(term, syntax.Probability) and not term.conditions.others for term in terms):
        lowered.as_fact = f"{_FACT}\nfacts:\n  - {scalar(lowered.origin.text, flow=False)}"
        if is_estimate:  # As a fact, it would be certain.
            lowered.as_fact = f"{_OVERALL}\n- {{estimate: {scalar(lowered.origin.text)}, overall: true}}"
    try:
        _comparison(resolver, statement, lowered)
    except BnspecError as failure:
        if lowered.as_fact and any(each.hint in (_MOVE, _CONVEX) for each in failure.diagnostics):
            raise BnspecError(replace(failure.diagnostics[0], hint=lowered.as_fact)) from None
        raise


def _reads_as_fact(lowered: Lowered) -> bool:
    """Whether it gives a figure, as a paper would. A comparison of rows speaks of cause and effect."""
    return bool(lowered.as_fact) and all(len(relation.terms) == 1 for relation, _ in lowered.relations)


def _refuse_backwards(
    context: Context, lowered: Lowered, edge: Edge, graph: Graph, stated: Mapping[Edge, Origin], rules: RuleSet
) -> None:
    """A predictive value is given a finding, which is no parent."""
    path = directed_path(graph, edge[1], edge[0])
    reasons = [stated[step].span.saying(arrow(context, step)) for step in itertools.pairwise(path)]
    if not path and _reads_as_fact(lowered) and (obstacle := rules.obstacle(edge)):
        reasons = [obstacle]
    if reasons:
        given, child = map(context.name, edge)
        message = f"this is no cell of a table, since `{given}` cannot be a parent of `{child}`"
        raise error("is-a-fact", message, lowered.origin.span, *reasons[:3], hint=lowered.as_fact)


def _warn_of_edge(context: Context, lowered: Lowered, edge: Edge) -> None:
    message = f"this adds the edge {arrow(context, edge)}, which the spec does not state"
    hint = f"if that is the way of cause and effect, add it to `edges`. If not, link them there; {lowered.as_fact}"
    context.report(warning("is-a-fact", message, lowered.origin.span, hint=hint))


def _influence(resolver: Resolver, statement: syntax.Influence, lowered: Lowered) -> None:
    lowered.influence = influence = resolver.influence(statement)
    cause, effect, when = influence.cause, influence.effect, influence.when
    steps, size = resolver.names.variables[cause].size - 1, resolver.names.variables[effect].size
    if steps * size * size > MAX_TABLE_CELLS:
        raise error("too-large", "these variables have too many states for an influence", lowered.origin.span)
    lowered.child, lowered.if_linked = effect, cause if statement.if_linked else None
    lowered.parents = {v for v, _ in when} | (set() if statement.if_linked else {cause})
    sign = 1.0 if statement.rising else -1.0
    for step, k in itertools.product(range(steps), range(1, size)):
        below, above = (tuple(sorted((*when, (cause, state)))) for state in (step, step + 1))
        tail = tuple(range(k, size))
        lowered.relations.append((Relation((Term(sign, tail, below), Term(-sign, tail, above)), 0.0), False))


def _comparison(resolver: Resolver, statement: syntax.Arithmetic, lowered: Lowered) -> None:
    # The middle of a chain is in two relations.
    cells: dict[int, Term] = {}

    def cell(factor: float, term: object) -> Term:
        if id(term) not in cells:
            cells[id(term)] = _term(resolver, term, lowered)
        return Term(factor, cells[id(term)].states, cells[id(term)].given)

    for (left, right), operator in zip(itertools.pairwise(statement.sides), statement.operators, strict=True):
        gap = right.plus(left.times(-1)) if operator[0] == ">" else left.plus(right.times(-1))
        if operator != "=":
            gaps = _without_abs(gap, lowered)
        elif any(isinstance(term, Abs) for _, term in gap.terms):
            raise _not_convex(lowered)
        else:
            slack: _Side = Sum((), -statement.tolerance)
            gaps = [gap.plus(slack), gap.times(-1).plus(slack)] if statement.tolerance else [gap]
        for gap in gaps:
            terms = tuple(itertools.starmap(cell, gap.terms))
            if not terms:
                raise error("bad-constraint", "this compares two numbers", lowered.origin.span, hint="add a `P(...)`")
            relation = Relation(terms, -gap.constant, operator == "=" and not statement.tolerance)
            lowered.relations.append((relation, operator in "<>"))
            if len(terms) == 1 and terms[0].factor and not statement.tolerance and not _has_abs(statement):
                _check_level(relation.bound / terms[0].factor, lowered)


def _has_abs(statement: syntax.Arithmetic) -> bool:
    return any(isinstance(term, Abs) for side in statement.sides for _, term in side.terms)


def _check_level(level: float, lowered: Lowered) -> None:
    if not -1e-12 <= level <= 1 + 1e-12:
        hint = f"did you mean {level:g}%?" if 1 < level <= 100 else "a probability lies between 0 and 1"
        raise error("bad-constraint", f"this compares a probability with {level:g}", lowered.origin.span, hint=hint)


def _not_convex(lowered: Lowered) -> BnspecError:
    return error("not-linear", "this does not describe one convex region", lowered.origin.span, hint=_CONVEX)


def _without_abs(gap: _Side, lowered: Lowered) -> list[_Side]:
    """Sums that are all at most 0 exactly when `gap` is."""
    plain = replace(gap, terms=tuple(pair for pair in gap.terms if not isinstance(pair[1], Abs)))
    choices: list[tuple[_Side, _Side]] = []
    for factor, term in gap.terms:
        if isinstance(term, Abs):
            if factor < 0 or len(choices) == 8 or any(isinstance(inner, Abs) for _, inner in term.inside.terms):
                raise _not_convex(lowered)
            choices.append((term.inside.times(factor), term.inside.times(-factor)))
    return [plain.plus(*signed) for signed in itertools.product(*choices)]


def _term(resolver: Resolver, term: object, lowered: Lowered) -> Term:
    if isinstance(term, Product):
        how = "divide only by a number other than 0" if term.divisors else "multiply only by a number"
        raise error("not-linear", f"a constraint is linear: it can {how}", lowered.origin.span, hint=_MOVE)
    if not isinstance(term, syntax.Probability) or term.kind != "probability" or term.conditions.do or term.events[1:]:
        raise error("bad-constraint", "this is not a cell of a table", lowered.origin.span, hint=_MOVE)
    event, conditions = term.events[0], term.conditions
    child, *parents = resolver.distinct(e.variable for e in (event, *conditions.given))
    if lowered.child not in (-1, child):
        message = (
            f"this mixes the tables of {listing(resolver.names.variables[v].name for v in (lowered.child, child))}"
        )
        raise error("bad-constraint", message, resolver.span(event.variable), hint=_MOVE)
    lowered.child = child
    lowered.parents.update(parents)
    if not conditions.others:
        lowered.closed.append((frozenset(parents), term, resolver))
    return Term(1.0, resolver.states(event), resolver.assignment(conditions.given))


def fix_parents(
    context: Context, lowered: Lowered, known: Mapping[int, Origin], rules: RuleSet, *, isolated: bool
) -> None:
    """A term without `...` must name every known parent, and then fixes them.

    `isolated` says that a structure step follows and that no edge of the spec touches the child.
    """
    child = context.name(lowered.child)
    for named, term, resolver in lowered.closed:
        omitted = [parent for parent in known if parent not in named]
        if omitted or isolated:
            span = resolver.text.span(term.start, term.end)
            written = resolver.text[term.start : term.end]
            opened = f"{written[:-1]}{', ' if named else ' | '}...)"
            ways = f"or write `{opened}` if it holds in every row, whatever they are"
            if lowered.as_fact:
                ways += f". If it is an average over them, {lowered.as_fact}"
            if not (omitted or named) and _reads_as_fact(lowered) and context.spec.target == child:
                message = f"this is no cell of a table, since the parents of the target `{child}` are yet to be chosen"
                raise error("is-a-fact", message, span, hint=lowered.as_fact)
            if not omitted:
                message = f"this would fix the parents of `{child}`, which has no edge in `edges` or `required`"
                raise error("omitted-parent", message, span, hint=f"state the edges to its parents, {ways}")
            names = listing(map(context.name, omitted))
            reasons: list[Span] = [
                known[parent].span.saying(f"makes `{context.name(parent)}` a parent") for parent in omitted
            ]
            message = f"this leaves out {names}, among the parents of `{child}`"
            raise error(
                "omitted-parent",
                message,
                span,
                *reasons[:3],
                hint=f"name every parent, {ways}",
                # A prevalence that held in every row would leave the parents no effect.
                fix=None if _reads_as_fact(lowered) and not named else span.replacing(written, opened),
            )
        rules.fixed.setdefault(lowered.child, (named, lowered.origin))


def finish(found: list[Lowered]) -> tuple[Constraint, ...]:
    """Gives each strict inequality a margin far below the smallest probability stated for its table."""
    scales: dict[int, float] = {}
    for lowered in found:
        for relation, _ in lowered.relations:
            level = abs(relation.bound) / _weight(relation)
            sizes = (size for size in (level, abs(1 - level)) if size > 1e-14)
            scales[lowered.child] = min(scales.get(lowered.child, 1.0), *sizes)
    constraints = []
    for lowered in found:
        margin = min(1e-6, 1e-4 * scales.get(lowered.child, 1.0))
        relations = tuple(
            replace(relation, bound=relation.bound - margin * _weight(relation)) if strict else relation
            for relation, strict in lowered.relations
        )
        kind = _kind([relation for relation, _ in lowered.relations])
        constraints.append(
            Constraint(lowered.child, relations, kind, lowered.origin, lowered.if_linked, lowered.influence)
        )
    return tuple(constraints)


def _weight(relation: Relation) -> float:
    return max(abs(term.factor) for term in relation.terms) or 1.0


def _kind(relations: list[Relation]) -> Literal["range", "intra-distribution", "cross-distribution", "linear"]:
    if all(len(relation.terms) == 1 for relation in relations):
        return "range"
    pairs = [
        r.terms for r in relations if len(r.terms) == 2 and r.terms[0].factor == -r.terms[1].factor and not r.bound
    ]
    if len(pairs) == len(relations):
        if all(first.given == second.given for first, second in pairs):
            return "intra-distribution"
        if all(first.states == second.states for first, second in pairs):
            return "cross-distribution"
    return "linear"
