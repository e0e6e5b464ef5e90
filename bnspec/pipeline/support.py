"""Finds what neither the cases nor the spec settle, so that no guess passes for a finding."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from bnspec.compiler.plan import Plan
from bnspec.core.arrays import Bools, Floats
from bnspec.core.expressions import Sum
from bnspec.core.graph import Graph, ancestors, mutilated, reverse
from bnspec.core.knowledge import TableKnowledge
from bnspec.core.model import Model
from bnspec.core.seeds import generator
from bnspec.core.support import Support, Unidentified
from bnspec.core.tables import joint_size
from bnspec.data.coded import Data
from bnspec.inference.query import Query
from bnspec.parameters.constraints.linear import expand, ruled_out
from bnspec.parameters.facts.records import Fact

_NO_CASES = 0.5
_MARGIN = 1e-5
"""A smaller bound on a difference is only the margin of a strict inequality."""
_HALF = 0.5 + _MARGIN
"""A bound such as `>= 0.5` only tells which hidden state is which."""
_MOST_WORK = 2_000_000_000
_ROUNDING = 1e-9


def with_empty_rows(plan: Plan, model: Model, knowledge: TableKnowledge, counts: Sequence[Floats]) -> Model:
    """Marks the rows and states for which it has only its prior to go by."""
    variables, graph = model.variables, model.graph
    conditional = (fact for fact in plan.facts if any(query.given or query.do for query in fact.queries))
    known = {v for fact in conditional for v in fact.bears_on(graph)}
    known.update(own.child for own in knowledge.overall_estimates)
    rows, states = dict[int, Bools](), dict[int, tuple[int, ...]]()
    for v, variable in enumerate(variables):
        cases = counts[v].sum(axis=1)
        empty, unseen = cases < _NO_CASES, counts[v].sum(axis=0) < _NO_CASES
        if v in known or variable.decision or variable.size == 1 or not (empty.any() or unseen.any()):
            continue
        if plan.target is not None:
            # Its tables spell out a regression on fine bins, which needs only a case of each parent's state.
            strides = np.cumprod([1, *(variables[p].size for p in reversed(graph[v]))])
            levels = (np.arange(len(cases)) % high // low for low, high in pairwise(strides))
            empty &= np.any([np.bincount(level, cases)[level] < _NO_CASES for level in levels], axis=0)
        stated = np.zeros(counts[v].shape, bool)
        stated.flat[[cell for number in _numbers(model, knowledge, v) for cell in number]] = True
        if graph[v] and (empty := empty & ~stated.any(axis=1)).any():
            rows[v] = empty
        if not variable.hidden and not stated.any() and unseen.any() and not unseen.all():
            states[v] = tuple(np.flatnonzero(unseen).tolist())
    return replace(model, support=Support(rows, states, model.support.unidentified))


def _numbers(model: Model, knowledge: TableKnowledge, v: int, least: float = 0) -> Iterator[dict[int, float]]:
    """The sums of a table's cells, as a factor for each, on which the spec puts a number. An order puts none.

    The bounds on a sum count if together they rule out more than the `least` share of its range.
    """
    variables, parents = model.variables, model.graph[v]
    for cell in np.flatnonzero(~np.isnan(knowledge.expert_rows(variables, model.graph, v))).tolist():
        yield {cell: 1}
    for own in (each for each in knowledge.estimates if each.child == v):
        yield from ({row * variables[v].size + own.state: 1.0} for row in own.rows(variables, parents))
    bounds = defaultdict[frozenset[int], dict[bool, tuple[float, dict[int, float]]]](dict)
    for constraint in (each for each in knowledge.by_child.get(v, ()) if not each.influence):
        for linear in expand(variables, parents, constraint):
            factors, bound, equal = linear
            if equal:
                yield factors
            elif factors and (len(factors) == 1 or abs(bound) > _MARGIN):
                sides, side = bounds[frozenset(factors)], factors[min(factors)] > 0
                if (share := ruled_out(linear, variables[v].size)) >= sides.get(side, (0,))[0]:
                    sides[side] = share, factors
    for sides in bounds.values():
        shares, sums = zip(*sides.values(), strict=True)
        if sum(shares) > least:
            yield sums[0]


def unidentified(
    model: Model, knowledge: TableKnowledge, facts: Sequence[Fact], hidden: Sequence[str], data: Data
) -> tuple[Unidentified, ...]:
    """Each hidden variable is tried as if all others were seen, and then with those that share a family with it."""
    graph, children = model.graph, reverse(model.graph)
    unseen = {model.names.index[name] for name in hidden}
    # With no case below it, a variable keeps its prior, and no cases seem to stand behind it.
    informed = ancestors(graph, set(range(len(graph))) - unseen)
    latent = sorted(v for v in unseen & informed if not model.variables[v].decision)
    families = {v: {v, *children[v]} & informed for v in latent}
    near = tuple(tuple(u for u in latent if families[u] & families.get(v, set())) for v in range(len(graph)))
    found: list[Unidentified] = []
    groups = (tuple(sorted(ancestors(near, [v]))) for v in latent)
    for group in dict.fromkeys([*((v,) for v in latent), *groups]):
        if any(v in own.hidden for own in found for v in group):
            continue
        tables = sorted(set[int]().union(*(families[v] for v in group)))
        # Two studies of one quantity give one number.
        stated = {
            frozenset(replace(own, text="") for own in fact.queries): fact.queries
            for fact in facts
            if _gives_number(fact, group) and not fact.bears_on(graph).isdisjoint(tables)
        }
        patterns = _patterns(data, graph, [v for v in tables if v not in group], unseen)
        lacking, free = _freedom(model, knowledge, [*stated.values()], group, tables, patterns)
        if lacking > 0:
            found.append(Unidentified(group, free, lacking))
    return tuple(found)


def _gives_number(fact: Fact, hidden: Sequence[int]) -> bool:
    """One that the cases cannot show. An order gives none, nor does a bound that leaves half the range."""
    sides, operators = fact.claim.sides, fact.claim.operators
    is_order = all(side.terms for side in sides) and "=" not in operators
    for side, bound, sign in ((*sides, "<"), (*sides[::-1], ">")) if len(sides) == 2 and "=" not in operators else ():
        if side == Sum(((1, fact.queries[0]),)) and fact.queries[0].kind == "probability" and not bound.terms:
            is_order = (1 - bound.constant if sign in operators[0] else bound.constant) <= _HALF
    return not is_order and any(own.do or {*hidden} & {v for v, _ in (*own.events, *own.given)} for own in fact.queries)


def _patterns(data: Data, graph: Graph, signs: Sequence[int], unseen: set[int]) -> list[list[int]]:
    """The sets of these children that a case shows together. One counts as shown if something below it is."""
    below = reverse(mutilated(graph, signs))
    known = [
        np.any([data.codes[u] < data.sizes[u] for u in ancestors(below, [v])], axis=0) | (v in unseen) for v in signs
    ]
    if np.all(known, axis=0).any():
        return [[*signs]]
    return [np.compress(own, signs).tolist() for own in np.unique(known, axis=1).T]


def _freedom(
    model: Model,
    knowledge: TableKnowledge,
    facts: Sequence[Sequence[Query]],
    hidden: Sequence[int],
    tables: Sequence[int],
    patterns: Sequence[Sequence[int]],
) -> tuple[int, tuple[int, ...]]:
    """In how many directions these tables can move with no change to the cases or a stated number, and which move.

    That is the null space of the Jacobian at random tables (Goodman, 1974). Where that is too large, it only counts.
    """
    variables, graph = model.variables, model.graph
    shapes = [model.tables[v].shape for v in tables]
    starts = np.cumsum([0, *map(math.prod, shapes)]).tolist()
    numbers = [
        {start + cell: factor for cell, factor in number.items()}
        for v, start in zip(tables, starts, strict=False)
        for number in _numbers(model, knowledge, v, _HALF)
    ]
    others = sorted({p for v in tables for p in graph[v]} - {*tables})
    signs = [v for v in tables if v not in hidden]
    scope, shown = [*others, *signs, *hidden], [joint_size(variables, [*others, *own]) for own in patterns]
    work = joint_size(variables, scope) * len(patterns) + starts[-1] + len(numbers) + len(facts)
    if work * max(starts[-1], 100) ** 2 > _MOST_WORK:
        free, given = sum(rows * (size - 1) for rows, size in shapes), joint_size(variables, others)
        seen = min(sum(shown) - len(shown) * given, joint_size(variables, [*others, *signs]) - given)
        return free - seen - len(numbers) - len(facts), tuple(tables)

    rng, sizes = generator(0, "identification"), [variables[v].size for v in scope]
    states = {v: np.arange(math.prod(sizes)) // math.prod(sizes[k + 1 :]) % sizes[k] for k, v in enumerate(scope)}
    cells = np.concatenate([rng.dirichlet(np.ones(size), rows).ravel() for rows, size in shapes])
    places = []
    for v, start, (rows, size) in zip(tables, starts, shapes, strict=False):
        family = (*graph[v], v)
        places.append(start + sum(states[u] * joint_size(variables, family[k + 1 :]) for k, u in enumerate(family)))
        numbers += (dict.fromkeys(range(start + row * size, start + (row + 1) * size), 1.0) for row in range(rows))
    joint, blocks = cells[places].prod(axis=0), [np.zeros((len(cells), len(cells)))]
    # The logarithms of the cases' probabilities, by those of the cells.
    for pattern, size in zip(patterns, shown, strict=True):
        case = np.zeros(len(joint), np.int64)
        for v in (*others, *pattern):
            case = case * variables[v].size + states[v]
        blocks.append(np.zeros((size, len(cells))))
        for own in places:
            np.add.at(blocks[-1], (case, own), joint / np.bincount(case, joint)[case])
    for number in numbers:
        blocks.append(np.zeros((1, len(cells))))
        blocks[-1][0, [*number]] = cells[[*number]] * [*number.values()]
    jacobian = np.vstack([*blocks, *(_gradient(model, own, tables, cells, rng) for own in facts)])
    _, values, axes = np.linalg.svd(jacobian, full_matrices=False)
    null = axes[values < _ROUNDING * values[0]]
    moves = np.add.reduceat((null**2).sum(axis=0), starts[:-1]) > _ROUNDING
    return len(null), tuple(np.compress(moves, tables).tolist())


def _gradient(
    model: Model, queries: Sequence[Query], tables: Sequence[int], cells: Floats, rng: np.random.Generator
) -> Floats:
    """Of a fact, by the logarithms of these tables' `cells`. A random sum of its queries stands for its formula."""
    from bnspec.inference.gradients import QueryFunction

    starts = np.cumsum([0, *(table.size for table in model.tables)])
    own = np.concatenate([np.arange(starts[v], starts[v + 1]) for v in tables])
    every, gradient = np.concatenate([table.ravel() for table in model.tables]), np.zeros(starts[-1])
    every[own] = cells
    for function in (QueryFunction(model, query, starts) for query in queries):
        gradient[function.cells] += rng.standard_normal() * function.gradient(every[function.cells])[1]
    return gradient.take(own)
