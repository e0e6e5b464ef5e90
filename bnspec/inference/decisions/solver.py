"""The best policy for a sequence of decisions in which nothing is forgotten, by backward induction.

From the last decision to the first, the utilities that a decision affects give way to one value function: the most
that they can yield in each situation. A situation holds only the observations that those utilities depend on.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bnspec.core.arrays import Bools, Floats
from bnspec.core.diagnostics import error, listing
from bnspec.core.diagram import Diagram, Utility, known_at
from bnspec.core.graph import Graph, ancestors, reverse
from bnspec.core.model import Model
from bnspec.core.tables import MAX_TABLE_CELLS, joint_size
from bnspec.core.variable import Variable
from bnspec.inference.decisions.expectations import Expectation, Expectations, net, rounding
from bnspec.inference.elimination import MAX_CELLS, Scope, too_large
from bnspec.inference.exact import posterior
from bnspec.inference.open_edges import refuse_unstated
from bnspec.inference.query import NO_EVIDENCE, TIED, Query
from bnspec.inference.unidentified import refuse_unidentified

_HINT = "give some of the decisions or observations, or let each decision see fewer variables"


@dataclass(frozen=True, eq=False)
class Rule:
    """How to make one decision."""

    parents: Scope
    """What is known by then and bears on it, in rising order. A configuration of them is a *situation*."""
    worth: Floats
    """By situation and option: the expectation of the utilities that the decision affects."""
    best: Bools
    """The options that tie for the most."""

    @cached_property
    def table(self) -> Floats:
        """Takes the first of the best."""
        first: Floats = (np.arange(self.best.shape[1]) == self.best.argmax(axis=1)[:, None]).astype(np.float64)
        return first


@dataclass(frozen=True, eq=False)
class Solution:
    diagram: Diagram
    given: Query
    rules: Mapping[int, Rule]
    """For the decisions that are still to be made, in their order."""
    utility: float
    noise: float
    """The error that rounding may have left in `utility`."""
    consulted: frozenset[int]
    """The variables that the rules were worked out from. To learn one that is not below them would change nothing."""

    @cached_property
    def model(self) -> Model:
        """The chance network in which the decisions follow the rules."""
        return self.applied(self.diagram.model)

    def applied(self, model: Model) -> Model:
        graph, tables = list(model.graph), list(model.tables)
        for d, rule in self.rules.items():
            graph[d], tables[d] = rule.parents, rule.table
        return replace(model, graph=tuple(graph), tables=tuple(tables))

    def expectations(
        self, model: Model, free: int | None = None, policies: Mapping[int, Floats] | None = None
    ) -> Expectations:
        """Under `policies`, or else the rules. The decision `free` is cut off from its parents, to try each option."""
        sums = Expectations(model, dict(self.given.given), dict(self.given.do))
        for d, rule in self.rules.items():
            sums.inform(d, () if d == free else rule.parents)
            sums.policies[d] = np.ones(sums.sizes[d]) if d == free else (policies or {}).get(d, rule.table)
        return sums


def solve(diagram: Diagram, given: Query = NO_EVIDENCE, learned: Collection[int] = ()) -> Solution:
    """`given` is known from the start, and so are the states of `learned`, whichever they turn out to be."""
    model = diagram.model
    if not diagram.utilities:
        hint = "add utilities, as under `utilities` in a spec" + ", or set each decision in the question" * bool(
            diagram.decisions
        )
        raise error("no-utility", "the model has no utilities, so no option is better than another", hint=hint)
    refuse_unstated(model, given.do)
    if model.support.unidentified:
        # A policy needs each utility's parents jointly with what is known, under every setting of the decisions.
        do = (*given.do, *((d, 0) for d in diagram.decisions))
        needed = {v for own in diagram.utilities for v in own.parents}.union(
            learned, *(model.graph[d] for d in diagram.decisions)
        )
        refuse_unidentified(model, [Query("", tuple((v, ()) for v in needed), given.given, do)])
    sums = Expectations(model, dict(given.given), dict(given.do))
    is_open, known = sums.reduced.is_open, known_at(model.variables, model.graph)
    stages = {d: set(filter(is_open, own.union(learned))) for d, own in known.items() if is_open(d)}
    _refuse_consequences(model, sums.reduced.graph, stages, given)
    terms: dict[int, list[Expectation]] = {}
    utilities, functions = list(diagram.utilities), dict[int, Utility]()
    for d in reversed(stages):
        own = affected(utilities, tuple(sums.graph), d)
        terms[d] = [sums.plan(utility, {*stages[d], d}) for utility in own]
        sums.inform(d, tuple(sorted({v for term in terms[d] for v in term.kept} - {d})))
        _refuse_large_rule(model, d, sums.graph[d])
        # Its numbers wait until the whole plan is known to fit.
        functions[d] = Utility("", sums.graph[d], np.empty(0))
        utilities = [*(utility for utility in utilities if utility not in own), functions[d]]
    rest = [sums.plan(utility, ()) for utility in utilities]
    for stage in (*terms.values(), rest):
        refuse_large(model, stage)
    if given.given:
        posterior(model, (), dict(given.given), dict(given.do))  # It refuses impossible evidence.
    rules, filled = dict[int, Rule](), dict[Utility, Floats]()

    def parts(stage: Sequence[Expectation], axes: Scope) -> Floats:
        return sums.parts([term._replace(parts=filled.get(term.utility)) for term in stage], axes)

    for d, stage in terms.items():
        found = parts(stage, (*sums.graph[d], d)).reshape(-1, sums.sizes[d], 2)
        worth = net(found)
        most = filled[functions[d]] = found[np.arange(len(worth)), worth.argmax(axis=1)]
        rules[d] = Rule(sums.graph[d], worth, best_options(worth, rounding(found) + rounding(most)[:, None]))
    consulted = frozenset(v for stage in terms.values() for term in stage for s in term.families.values() for v in s)
    whole = parts(rest, ())
    return Solution(diagram, given, dict(reversed(rules.items())), float(net(whole)), float(rounding(whole)), consulted)


def affected(utilities: Sequence[Utility], graph: Graph, decision: int) -> list[Utility]:
    below = ancestors(reverse(graph), [decision])
    return [utility for utility in utilities if not below.isdisjoint(utility.parents)]


def best_options(worth: Floats, noise: float | Floats) -> Bools:
    """Along the last axis, those that differ from the most by rounding at most."""
    most = worth.max(axis=-1, keepdims=True)
    best: Bools = worth >= most - TIED * np.abs(most) - noise
    return best


def refuse_large(model: Model, terms: Sequence[Expectation]) -> None:
    if sum(term.plan.cells for term in terms) > MAX_CELLS:
        raise too_large([term.plan for term in terms], (*model.variables, Variable("a utility", ())), _HINT)


def _refuse_consequences(model: Model, graph: Graph, decisions: Collection[int], given: Query) -> None:
    for v, _ in given.given:
        if causes := sorted(ancestors(graph, [v]).intersection(decisions)):
            name, names = model.variables[v].name, listing(model.variables[d].name for d in causes)
            message = f"`{name}` depends on {names}, so it cannot be known before that is decided"
            raise error("not-yet-known", message, hint=f"give {names} too, or leave `{name}` out")


def _refuse_large_rule(model: Model, decision: int, parents: Scope) -> None:
    if joint_size(model.variables, (*parents, decision)) > MAX_TABLE_CELLS:
        message = (
            f"the policy for `{model.variables[decision].name}` would have more than {MAX_TABLE_CELLS:,} cells, the "
            f"limit: it depends on {len(parents)} variables ({listing(model.variables[v].name for v in parents)})"
        )
        raise error("inference-too-large", message, hint=_HINT)
