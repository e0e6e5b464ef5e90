"""Spells out a plan: its steps, and what each statement stands for."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from bnspec.compiler.plan import Plan, Step
from bnspec.core.graph import Edge
from bnspec.core.knowledge import CellEstimate, Constraint, Relation, Term
from bnspec.core.quoting import cell_text, quote
from bnspec.core.tables import joint_size, named_states
from bnspec.core.variable import Variable
from bnspec.parameters.facts.records import Fact
from bnspec.report.influences import spelled_out, table_influences

MOST_SHOWN = 50


@dataclass(frozen=True)
class Expansion:
    statement: str
    where: str
    kind: str
    count: int
    lines: tuple[str, ...]
    """The first of the `count` things that it stands for."""
    meaning: str = ""
    """An influence in words."""


@dataclass(frozen=True)
class PlanOutline:
    variables: dict[str, tuple[str, ...]]
    steps: tuple[dict[str, Any], ...]
    statements: tuple[Expansion, ...]


def outline(plan: Plan) -> PlanOutline:
    names = [quote(variable.name) for variable in plan.variables]
    by_line: dict[tuple[str, str, str], list[str]] = {}

    def note(text: str, where: object, kind: str, edge: Edge) -> None:
        by_line.setdefault((text, str(where), kind), []).append(f"{names[edge[0]]} -> {names[edge[1]]}")

    for opinion in plan.opinions.values():
        for belief in opinion.beliefs:
            kind = f"{opinion.name}, {'edge' if belief.exists else 'no edge'}, confidence {belief.confidence:g}"
            note(belief.origin.text, belief.origin.span, kind, belief.edge)
    for edge, origin in plan.required.items():
        note(origin.text, origin.span, "required", edge)
    statements = [Expansion(*key, len(lines), tuple(lines[:MOST_SHOWN])) for key, lines in by_line.items()]
    graph = plan.certain_graph
    statements += [_constraint(plan, constraint, graph[constraint.child]) for constraint in plan.knowledge.constraints]
    statements += [_estimate(plan, estimate) for estimate in plan.knowledge.estimates]
    statements += [_estimate(plan, estimate, overall=True) for estimate in plan.knowledge.overall_estimates]
    statements += [_fact(plan, fact) for fact in plan.facts]
    for table in plan.knowledge.tables.values():
        if lines := table_influences(plan.variables, table):
            statements.append(Expansion(table.origin.text, str(table.origin.span), "table", len(lines), tuple(lines)))
    fit = {"step": "fit", "method": plan.fit.method} | ({"ess": plan.fit.ess} if plan.fit.ess else {})
    variables = {variable.name: variable.states for variable in plan.variables}
    return PlanOutline(variables, (*map(_step, plan.steps), fit), tuple(statements))


def _step(step: Step) -> dict[str, Any]:
    options = {
        key: "given" if isinstance(value, dict) else value
        for key, value in step.options
        if key not in ("name", "bootstrap", "forbidden", "inputs")
    }
    more = {"inputs": step.inputs or None, "bootstrap": step.options.bootstrap or None, "as": step.name}
    return {key: value for key, value in ({"step": step.kind} | options | more).items() if value is not None}


def _estimate(plan: Plan, estimate: CellEstimate, *, overall: bool = False) -> Expansion:
    variable, given = plan.variables[estimate.child], named_states(plan.variables, estimate.given)
    others = "..." in estimate.origin.text or len(given) < len(plan.certain_graph[estimate.child])
    cell = cell_text(variable.name, variable.states[estimate.state], given.items(), others=others and not overall)
    line = f"90% sure that {estimate.low:g} <= {cell} <= {estimate.high:g}" + " in the whole model" * overall
    return Expansion(estimate.origin.text, str(estimate.origin.span), f"estimate by {estimate.expert}", 1, (line,))


def _fact(plan: Plan, fact: Fact) -> Expansion:
    tables = ", ".join(quote(plan.variables[v].name) for v in sorted(fact.bears_on(plan.certain_graph)))
    line = f"bears on the tables of {tables}" + ", and of whatever is learned to lie above them" * bool(plan.steps)
    return Expansion(fact.origin.text, str(fact.origin.span), "fact", 1, (line,))


def _constraint(plan: Plan, constraint: Constraint, known: Sequence[int]) -> Expansion:
    parents = sorted({*known, *(() if constraint.if_linked is None else (constraint.if_linked,))})
    fixed = not plan.steps or int(plan.steps[-1].rules.allowed[:, constraint.child].sum()) == len(parents)
    free = [
        [v for v in parents if not all(v in dict(term.given) for term in relation.terms)]
        for relation in constraint.relations
    ]

    def lines() -> Iterator[str]:
        for relation, others in zip(constraint.relations, free, strict=True):
            for states in itertools.product(*(range(plan.variables[v].size) for v in others)):
                values = dict(zip(others, states, strict=True))
                yield _relation(plan.variables, constraint.child, relation, values, fixed)

    count = sum(joint_size(plan.variables, others) for others in free)
    origin, meaning = (
        constraint.origin,
        spelled_out(plan.variables, constraint.influence) if constraint.influence else "",
    )
    return Expansion(
        origin.text, str(origin.span), constraint.kind, count, tuple(itertools.islice(lines(), MOST_SHOWN)), meaning
    )


def _relation(
    variables: Sequence[Variable], child: int, relation: Relation, values: dict[int, int], fixed: bool
) -> str:
    def cell(term: Term) -> str:
        states = [quote(variables[child].states[state]) for state in term.states]
        event = quote(variables[child].name) + (f"={states[0]}" if len(states) == 1 else f" in {{{', '.join(states)}}}")
        given = sorted((values | dict(term.given)).items())
        settings = [f"{quote(variables[v].name)}={quote(variables[v].states[state])}" for v, state in given]
        conditions = ", ".join(settings if fixed else [*settings, "..."])
        factor = "" if abs(term.factor) == 1 else f"{abs(term.factor):g} * "
        return f"{factor}P({event} | {conditions})" if conditions else f"{factor}P({event})"

    left = [cell(term) for term in relation.terms if term.factor >= 0]
    right = [cell(term) for term in relation.terms if term.factor < 0]
    if relation.bound:
        (right if relation.bound > 0 else left).append(f"{abs(relation.bound):.12g}")
    return f"{' + '.join(left) or 0} {'=' if relation.equal else '<='} {' + '.join(right) or 0}"


def plan_text(plan: PlanOutline) -> str:
    lines = ["variables:"]
    lines += [f"  {name}: {', '.join(states)}" for name, states in plan.variables.items()]
    lines.append("steps:")
    for step in plan.steps:
        shown = {key: "+".join(value) if isinstance(value, tuple) else value for key, value in step.items()}
        lines.append(f"  {shown.pop('step')}: {', '.join(f'{key}={value}' for key, value in shown.items())}")
    lines += ["statements:"] * bool(plan.statements)
    for statement in plan.statements:
        lines.append(f"  {statement.statement}  ({statement.kind}; {statement.where})")
        lines += [f"    {line}" for line in (statement.meaning, *statement.lines) if line]
        if statement.count > len(statement.lines):
            lines.append(f"    and {statement.count - len(statement.lines):,} more")
    return "\n".join(lines)
