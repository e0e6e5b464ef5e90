"""What the page needs to answer what-if questions: the tables, and the order of the sums. It only carries that out."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from bnspec.compiler.claims import Output
from bnspec.core.diagram import TOTAL, Diagram, Utility
from bnspec.core.expressions import Abs, Product, Sum, quantities
from bnspec.core.model import Model
from bnspec.core.quoting import quote
from bnspec.core.variable import Variable
from bnspec.inference.copied_columns import copies_at
from bnspec.inference.decisions.following import followed
from bnspec.inference.elimination import best_plan
from bnspec.inference.missing_links import could_affect
from bnspec.inference.open_edges import unstated_at
from bnspec.inference.query import Likelihood, Query, state_values, utility_query
from bnspec.inference.reduction import Factors
from bnspec.inference.unidentified import hangs_on

_MOST_TABLE_CELLS, _MOST_PLAN_CELLS, _MOST_OUTPUTS = 200_000, 5_000_000, 40


def what_if(diagram: Diagram, outputs: Sequence[Output]) -> dict[str, Any] | None:
    """None when the tables would swell the file, or an answer would keep the reader waiting.

    As in a query, the decisions that are not set follow the best policy, so the page needs only a chance network.
    """
    model, utilities = followed(diagram), diagram.utilities
    if sum(table.size for table in model.tables) + sum(u.values.size for u in utilities) > _MOST_TABLE_CELLS:
        return None
    factors = Factors(model)
    # A utility's factor is all ones. It is there so that the plan gives the joint distribution of its parents.
    elimination = best_plan([*factors.scopes, *(utility.parents for utility in utilities)], factors.sizes)
    if elimination.cells > _MOST_PLAN_CELLS:
        return None
    unsettled, everything = model.support.unsettled, range(len(model.graph))
    # The reader may add any finding, so setting a variable must settle the joint distribution of all the others.
    seen = tuple((v, ()) for v in everything if v not in unsettled)
    confounded = {v for v in everything if unsettled and hangs_on(model, Query("", seen, (), ((v, 0),)))}

    def is_told(query: Query) -> bool:
        return unsettled.isdisjoint(dict(query.given)) and confounded.isdisjoint(dict(query.do))

    shown = {output.text: output.plain for output in outputs if all(map(is_told, quantities(output.plain)))}
    sums = {TOTAL: utilities} | {quote(u.name): (u,) for u in utilities if len(utilities) > 1} if utilities else {}
    for name, own in sums.items():
        shown.setdefault(f"E({name})", Sum(((1.0, utility_query("", model.variables, own)),)))
    scenarios = {output.scenario: output.conditions for output in outputs if output.scenario}
    reach = could_affect(diagram.model, (v for v in range(len(model.graph)) if not unstated_at(model, {v})))
    return {
        "variables": [
            {
                "name": x.name,
                "states": x.states,
                "captions": x.captions,
                "decision": x.decision,
                "unstated": unstated_at(model, {v}),
                "copies": sorted({w for copy in copies_at(model, {v}) for w in (copy.holder, copy.other)} - {v}),
                "unidentified": v in unsettled,
                "confounded": v in confounded,
                "couldAffect": reach.get(v, []),
            }
            for v, x in enumerate(model.variables)
        ],
        "sizes": factors.sizes,
        "factors": [table.ravel().tolist() for table in model.tables] + [[1] * u.values.size for u in utilities],
        "utilities": [utility.values.tolist() for utility in utilities],
        "scopes": elimination.scopes,
        "steps": [step._asdict() for step in elimination.steps],
        "outputs": [
            {"text": text, "expression": _expression(model, utilities, expression)}
            for text, expression in list(shown.items())[:_MOST_OUTPUTS]
        ],
        "scenarios": [{"name": name, "findings": list(_findings(model, own))} for name, own in scenarios.items()],
    }


def _expression(model: Model, utilities: Sequence[Utility], whole: Sum[Query]) -> Any:
    """Nested lists, each of an operator and its operands."""

    def nested(part: Sum[Query] | Abs[Query] | Product[Query] | Query) -> Any:
        match part:
            case Sum():
                return ["+", part.constant, *(["*", factor, nested(term)] for factor, term in part.terms)]
            case Abs():
                return ["abs", nested(part.inside)]
            case Product():
                return ["/", ["*", 1, *map(nested, part.factors)], *map(nested, part.divisors)]
        term = _term(model, utilities, part)
        return ["odds", term] if part.kind == "odds" else term

    return nested(whole)


def _term(model: Model, utilities: Sequence[Utility], query: Query) -> dict[str, Any]:
    """An event is a weight for each state of its variable. In an expectation those are the states' values."""
    variables = model.variables
    given = [(v, {"weights": _weights(variables[v], seen), "set": False}) for v, seen in query.given]
    given += [(v, {"weights": _weights(variables[v], (state,)), "set": True}) for v, state in query.do]
    if query.utilities:
        return {"given": given, "utilities": [utilities.index(utility) for utility in query.utilities]}
    if query.kind == "expectation":
        return {"given": given, "events": [(v, state_values(variables[v])) for v, _ in query.events]}
    return {"given": given, "events": [(v, _weights(variables[v], states)) for v, states in query.events]}


def _weights(variable: Variable, seen: tuple[int, ...] | Likelihood) -> Sequence[float]:
    return seen.weights if isinstance(seen, Likelihood) else [int(k in seen) for k in range(variable.size)]


def _findings(model: Model, conditions: Query) -> Iterator[tuple[str, str]]:
    """As the page's address holds them."""
    for v, state in conditions.do:
        yield f"do.{model.variables[v].name}", model.variables[v].states[state]
    for v, seen in conditions.given:
        variable = model.variables[v]
        if isinstance(seen, tuple) and len(seen) == 1:
            yield f"see.{variable.name}", variable.states[seen[0]]
        else:
            weights = dict(zip(variable.states, _weights(variable, seen), strict=True))
            yield f"weigh.{variable.name}", json.dumps(weights)
