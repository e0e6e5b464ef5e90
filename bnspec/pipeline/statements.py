"""A plan's constraints, facts and rules by name, as a model file stores them, and back."""

import numpy as np

from bnspec.compiler.checks import lower_expression
from bnspec.compiler.published import check_figure
from bnspec.core.diagnostics import Origin, Span
from bnspec.core.expressions import Abs, Comparison, Product, Sum
from bnspec.core.knowledge import Constraint, Influence, Relation, Rules, Term
from bnspec.core.model import Model
from bnspec.core.tables import Assignment, named_states
from bnspec.formats.spread import Spread, StoredConstraint, StoredFact, StoredRelation
from bnspec.inference.query import Query
from bnspec.parameters.facts.records import Fact


def stored_constraint(model: Model, constraint: Constraint) -> StoredConstraint:
    variables, own, linked = model.variables, constraint.influence, constraint.if_linked
    child = variables[constraint.child]

    def relation(found: Relation) -> StoredRelation:
        terms = tuple(
            (float(term.factor), tuple(child.states[k] for k in term.states), named_states(variables, term.given))
            for term in found.terms
        )
        return StoredRelation(terms=terms, bound=float(found.bound), equal=found.equal)

    return StoredConstraint(
        text=str(constraint.origin.text),
        variable=child.name,
        relations=tuple(map(relation, constraint.relations)),
        if_linked=None if linked is None else variables[linked].name,
        influence=(variables[own.cause].name, own.rising, named_states(variables, own.when)) if own else None,
    )


def constraint_of(model: Model, stored: StoredConstraint, span: Span) -> Constraint:
    index = model.names.index
    child, own = index[stored.variable], stored.influence

    def given(states: dict[str, str]) -> Assignment:
        return tuple((index[name], model.variables[index[name]].states.index(own)) for name, own in states.items())

    def relation(found: StoredRelation) -> Relation:
        place = model.variables[child].states.index
        terms = (Term(factor, tuple(map(place, states)), given(parents)) for factor, states, parents in found.terms)
        return Relation(tuple(terms), found.bound, found.equal)

    return Constraint(
        child,
        tuple(map(relation, stored.relations)),
        "linear",
        Origin(stored.text, span),
        None if stored.if_linked is None else index[stored.if_linked],
        own and Influence(index[own[0]], child, own[1], given(own[2])),
    )


def stored_fact(fact: Fact) -> StoredFact:
    claim = fact.claim
    stored = {"sides": tuple(map(_text, claim.sides)), "operators": claim.operators, "tolerance": claim.tolerance}
    return StoredFact.model_validate(stored | {"interval": fact.interval, "correlations": fact.correlations})


def fact_of(model: Model, stored: StoredFact, span: Span) -> Fact:
    sides = tuple(lower_expression(model.names, side) for side in stored.sides)
    claim = Comparison(sides, stored.operators, stored.tolerance)
    fact = Fact(Origin(", ".join(stored.sides), span), claim, stored.interval, stored.correlations)
    check_figure(fact, stored.sides[0])
    return fact


def _text(side: Sum[Query]) -> str:
    parts = []
    for factor, term in side.terms:
        if isinstance(term, Product):
            text = " * ".join(f"({_text(part)})" for part in term.factors) or "1"
            text += "".join(f" / ({_text(part)})" for part in term.divisors)
        else:
            text = f"abs({_text(term.inside)})" if isinstance(term, Abs) else str(term.text)
        parts.append((factor, text if abs(factor) == 1 else f"{abs(factor)!r} * {text}"))
    if side.constant or not parts:
        parts.append((side.constant, repr(abs(side.constant))))
    return " ".join(f"{'-' if sign < 0 else '+'} {text}" for sign, text in parts).removeprefix("+ ")


def rules_of(model: Model, spread: Spread) -> Rules:
    allowed = Rules.free(len(model.variables)).allowed
    for pair in spread.barred:
        allowed[np.ix_(*([model.names.index[name] for name in names] for names in pair))] = False
    return Rules(allowed, max_parents=spread.max_parents)
