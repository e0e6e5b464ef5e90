"""Finds the checks that no data could make fail, so that their passing is not taken for evidence."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, product
from typing import Any

import numpy as np

from bnspec.compiler.claims import Claim, Link, Metric, Missing, Quantity
from bnspec.compiler.plan import Plan
from bnspec.core.expressions import Comparison, Sum, holds, mapped, quantities
from bnspec.core.graph import active_trail, ancestors, directed_path, reverse, topological_order
from bnspec.core.knowledge import Constraint, Influence, Relation, TableKnowledge, Term
from bnspec.core.model import Model
from bnspec.inference.query import Query
from bnspec.spec.syntax import NoRejected

_MOST_ROWS = 16
_SHARES = ("accuracy", "auc", "prediction_error", "sensitivity", "specificity")


def why_vacuous(plan: Plan, model: Model, claim: Claim) -> str:
    """For a claim that holds. Empty where it could have failed, as far as we can tell."""
    match claim:
        case NoRejected() if not (plan.facts or _has_constraints(plan, model)):
            return "there is no constraint to test"
        case Link() if _is_ruled(plan, claim):
            return "the spec guarantees this, whatever the data say"
        case Influence() if used := _ordering(plan, model, claim):
            others = f", with {len(used) - 1} more," * (len(used) > 1)
            return f"the constraint at {used[0].origin.span}{others} keeps this from going the wrong way"
        case Comparison() if _is_always_true(claim):
            return "this is true of any model and any data"
        case Comparison() if any(_follows(claim, fact.claim) for fact in plan.facts if not fact.interval):
            return "a fact guarantees this, whatever the data say"
        case Comparison() if _is_ordered(plan, model, claim) or _is_implied(plan, model, claim):
            return "the constraints guarantee this, whatever the data say"
    return ""


def _has_constraints(plan: Plan, model: Model) -> bool:
    return any(c.if_linked in (None, *model.graph[c.child]) for c in plan.knowledge.constraints)


def _is_ruled(plan: Plan, claim: Link) -> bool:
    """Only where the graph is learned. In a stated graph the check guards against edits."""
    if not plan.steps:
        return False
    allowed = np.any([step.rules.allowed for step in plan.steps], axis=0)
    graph = plan.certain_graph if claim.exists else tuple(tuple(np.flatnonzero(own).tolist()) for own in allowed.T)
    found = claim.start in graph[claim.end] if claim.direct else directed_path(graph, claim.start, claim.end)
    return bool(found) == claim.exists


def _ordering(plan: Plan, model: Model, claim: Influence) -> list[Constraint]:
    """The influences that settle this one, by the propagation of signs along every path (Wellman, 1990).

    The cause must tell nothing of the effect but through its children, and the evidence must not follow from it.
    """
    graph, given = model.graph, {v for v, _ in claim.when}
    below = ancestors(reverse(graph), [claim.cause])
    between = below & ancestors(graph, [claim.effect])
    cut = tuple(tuple(p for p in parents if p != claim.cause) for parents in graph)
    if claim.effect not in below or given & below or active_trail(cut, claim.cause, claim.effect, given):
        return []
    rises, used = {claim.cause: True}, list[Constraint]()
    for v in (v for v in topological_order(graph) if v in between and v != claim.cause):
        stated = {
            own.cause: (constraint, own.rising)
            for constraint in plan.knowledge.by_child.get(v, ())
            if (own := constraint.influence) and set(own.when) <= set(claim.when)
        }
        parents = sorted(between.intersection(graph[v]))
        if not stated.keys() >= {*parents} or len(signs := {stated[p][1] == rises[p] for p in parents}) > 1:
            return []
        rises[v] = signs.pop()
        used += (stated[p][0] for p in parents)
    return used * (rises[claim.effect] == claim.rising)


def _is_ordered(plan: Plan, model: Model, claim: Comparison[Quantity]) -> bool:
    """Whether influences imply a claim such as `P(C=high | A=high) >= P(C=high | A=low)`."""
    if claim.operators not in (("<=",), (">=",)):
        return False
    low, high = (side.only for side in claim.sides[:: -1 if claim.operators == (">=",) else 1])
    if not (isinstance(low, Query) and isinstance(high, Query)) or low.do or high.do or len(low.events) != 1:
        return False
    a, b = ({v: own[0] for v, own in q.given if isinstance(own, tuple) and len(own) == 1} for q in (low, high))
    is_plain = a.keys() == b.keys() and len(a) == len(low.given) == len(high.given)
    if not (is_plain and low.kind == high.kind == "probability" and low.events == high.events):
        return False
    ((effect, states),), differing = low.events, [v for v in a if a[v] != b[v]]
    is_top = min(states) == model.variables[effect].size - len(states)
    if len(differing) != 1 or not (is_top or max(states) == len(states) - 1):
        return False
    (cause,) = differing
    when = tuple((v, k) for v, k in a.items() if v != cause)
    return bool(_ordering(plan, model, Influence(cause, effect, (b[cause] > a[cause]) == is_top, when)))


def _is_always_true(claim: Comparison[Quantity]) -> bool:
    """As `P(A=a) <= 1` is."""
    terms = {term for side in claim.sides for _, term in side.terms}
    term = terms.pop()
    is_metric = isinstance(term, Metric) and term.name in _SHARES
    if terms or not isinstance(term, Query | Metric | Missing):
        return False
    is_share = is_metric or isinstance(term, Missing) or (isinstance(term, Query) and term.kind == "probability")
    return is_share and all(holds(claim, dict.fromkeys(quantities(*claim.sides), value)) for value in (0.0, 1.0))


def _follows(claim: Comparison[Quantity], fact: Comparison[Any]) -> bool:
    """Whether each part of the claim is a part of the fact, or that with a looser bound."""

    def bounds(comparison: Comparison[Any]) -> Iterator[tuple[set[tuple[float, Any]], float]]:
        for side in _at_most_zero(comparison):
            plain = mapped(side, lambda term: replace(term, text="") if isinstance(term, Query) else term)
            yield set(plain.terms), plain.constant

    known = list(bounds(fact))
    return all(any(terms == own and constant <= limit for own, limit in known) for terms, constant in bounds(claim))


def _is_implied(plan: Plan, model: Model, claim: Comparison[Quantity]) -> bool:
    """Whether it is linear in one table, and each way of breaking it conflicts with that table's constraints."""
    terms = [term for side in claim.sides for _, term in side.terms]
    queries = [t for t in terms if isinstance(t, Query) and t.kind == "probability" and len(t.events) == 1]
    children = {query.events[0][0] for query in queries}
    if len(queries) < len(terms) or len(children) > 1 or (child := children.pop()) not in plan.knowledge.by_child:
        return False
    parents, constraints = model.graph[child], plan.knowledge.by_child[child]
    rows = {query: _rows(model, parents, query) for query in queries}
    # A query is a mean of its rows. So it is enough that the claim holds with any one row for each query.
    if not all(rows.values()) or np.prod([float(len(own)) for own in rows.values()]) > _MOST_ROWS:
        return False
    from bnspec.parameters.constraints.conflicts import find_conflicts

    for chosen in product(*rows.values()):
        row_of = dict(zip(rows, chosen, strict=True))
        for side in _at_most_zero(claim):
            cells = (Term(-factor, q.events[0][1], row_of[q]) for factor, q in side.terms if isinstance(q, Query))
            broken = Relation(tuple(cells), side.constant - 1e-5 * (abs(side.constant) or 1))
            opposite = Constraint(child, (broken,), "linear", constraints[0].origin)
            found = find_conflicts(model.variables, model.graph, TableKnowledge((*constraints, opposite)))
            if not any(each.code == "conflicting-constraints" for each in found):
                return False
    return True


def _rows(model: Model, parents: tuple[int, ...], query: Query) -> list[tuple[tuple[int, int], ...]]:
    """The rows that a query averages over. There are none if its evidence is not on the parents alone."""
    given = {v: states for v, states in query.given if isinstance(states, tuple)} | {v: (k,) for v, k in query.do}
    choices = [given.get(p, range(model.variables[p].size)) for p in parents]
    is_plain = len(given) == len(query.given) + len(query.do) and given.keys() <= set(parents)
    if not is_plain or np.prod([float(len(own)) for own in choices]) > _MOST_ROWS:
        return []
    return [tuple(zip(parents, states, strict=True)) for states in product(*choices)]


def _at_most_zero(claim: Comparison[Quantity]) -> Iterator[Sum[Quantity]]:
    for operator, (left, right) in zip(claim.operators, pairwise(claim.sides), strict=True):
        for sign in {"<": (1,), ">": (-1,), "=": (1, -1)}[operator[0]]:
            yield left.plus(right.times(-1)).times(sign).plus(Sum((), -claim.tolerance * (operator == "=")))
