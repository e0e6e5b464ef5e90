"""The solver against an enumeration of every policy."""

import itertools
import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from bnspec.core.diagnostics import BnspecError
from bnspec.core.diagram import Diagram, Utility
from bnspec.core.graph import ancestors
from bnspec.core.model import Model
from bnspec.core.variable import Variable
from bnspec.inference import answers
from bnspec.inference.decisions.advice import information, options
from bnspec.inference.decisions.policies import best_policies, policy_worth, rivals
from bnspec.inference.decisions.solver import solve
from bnspec.inference.draws import Draws
from bnspec.inference.query import Likelihood, Query, utility_query


def random_diagram(seed):
    """Declared in a random order, with zeros in its tables and a variable of one state now and then."""
    rng = np.random.default_rng(seed)
    size = int(rng.integers(2, 7))
    order, sizes = rng.permutation(size).tolist(), rng.choice([1, 2, 2, 2, 2, 2, 3], size).tolist()
    decisions = rng.choice(size, min(size, int(rng.integers(1, 4))), replace=False)
    variables = [Variable(f"V{v}", tuple("abc"[:n]), decision=v in decisions) for v, n in enumerate(sizes)]
    graph = [tuple(sorted(p for p in order[: order.index(v)] if rng.random() < 0.4)) for v in range(size)]
    tables = []
    for v, parents in enumerate(graph):
        table = rng.dirichlet(np.ones(sizes[v]), math.prod(sizes[p] for p in parents))
        table[table < 0.15] = 0
        tables.append(table / table.sum(axis=1, keepdims=True))
    utilities = []
    for k in range(rng.integers(1, 4)):
        parents = tuple(np.flatnonzero(rng.random(size) < 0.5).tolist())
        utilities.append(Utility(f"U{k}", parents, rng.integers(-9, 10, math.prod(sizes[p] for p in parents)) * 1.0))
    return Diagram.of(Model("", tuple(variables), tuple(graph), tuple(tables)), utilities)


def enumerated(diagram, weights=(), fixed=(), learned=()):
    """The most that any policy is worth, each being a function of all that was seen and done before."""
    model, fixed = diagram.model, dict(fixed)
    sizes = [variable.size for variable in model.variables]
    cases = np.indices(sizes).reshape(len(sizes), -1)

    def rows(parents):
        return np.ravel_multi_index(cases[list(parents)], [sizes[p] for p in parents]) if parents else 0 * cases[0]

    chance = np.ones(cases.shape[1])
    for v, table in enumerate(model.tables):
        if v in fixed:
            chance *= cases[v] == fixed[v]
        elif v not in diagram.decisions:
            chance *= table[rows(model.graph[v]), cases[v]]
    for v, own in weights:
        chance *= np.array(own)[cases[v]]
    worth = sum(utility.values[rows(utility.parents)] for utility in diagram.utilities)
    known, domains = set(learned), {}
    for d in diagram.decisions:
        known |= set(model.graph[d])
        if d not in fixed:
            domains[d] = sorted(known)
        known.add(d)
    counts = {d: math.prod(sizes[p] for p in parents) for d, parents in domains.items()}
    assume(math.prod(sizes[d] ** count for d, count in counts.items()) <= 5000)
    obeyed = np.ones((1, cases.shape[1]), bool)
    for d, count in counts.items():
        policies = np.array(list(itertools.product(range(sizes[d]), repeat=count)))
        obeyed = (obeyed[:, None] & (policies[:, rows(domains[d])] == cases[d])).reshape(-1, cases.shape[1])
    return float((obeyed @ (chance * worth) / (obeyed @ chance)).max())


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_the_best_policy_is_the_best_of_all(seed):
    diagram = random_diagram(seed)
    best, solution = enumerated(diagram), solve(diagram)
    assert solution.utility == pytest.approx(best, abs=1e-9)
    total = utility_query("", diagram.model.variables, diagram.utilities)
    assert answers.value(solution.model, total) == pytest.approx(best, abs=1e-9)
    for state, option in enumerate(options(solution, None)):
        assert option.utility == pytest.approx(
            enumerated(diagram, fixed={min(solution.rules, key=diagram.decisions.index): state}), abs=1e-9
        )


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_information_and_uncertain_evidence(seed):
    diagram = random_diagram(seed)
    model, base = diagram.model, enumerated(diagram)
    found = information(solve(diagram))
    for name, value in found.items():
        v = model.names.index[name]
        assert value == pytest.approx(enumerated(diagram, learned=[v]) - base, abs=1e-9)
        weights = (0.9, 0.2, 0.5)[: model.variables[v].size]
        seen = solve(diagram, Query("", (), ((v, Likelihood(weights)),), ()))
        assert seen.utility == pytest.approx(enumerated(diagram, [(v, weights)]), abs=1e-9)
    real = {d for d in diagram.decisions if model.variables[d].size > 1}
    before = [
        x.name for v, x in enumerate(model.variables) if not x.decision and not real & ancestors(model.graph, [v])
    ]
    assert sorted(found) == (before if real else [])


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_each_draw_gets_the_best_of_all_policies(seed):
    diagram, rng = random_diagram(seed), np.random.default_rng(seed)
    solution, sets = solve(diagram), []
    assume(solution.rules)
    for _ in range(4):
        tables = [table * rng.exponential(size=table.shape) ** 2 for table in diagram.model.tables]
        sets.append(tuple(table / table.sum(axis=1, keepdims=True) for table in tables))
    best = [enumerated(Diagram.of(replace(diagram.model, tables=own), diagram.utilities)) for own in sets]
    draws = Draws(solution.model, sets, fixed=solution.rules)
    assert policy_worth(solution, draws, best_policies(solution, draws)) == pytest.approx(best, abs=1e-9)
    worth = [policy_worth(solution, draws, each) for each in ({}, *rivals(solution, draws))]
    assert np.max(worth, axis=0) == pytest.approx(best, abs=1e-9)


def test_a_diagram_too_large_is_refused_before_anything_is_allocated():
    """Thirty decisions each see one noisy sign of a hidden state, so the last must weigh them all."""
    variables, graph = [Variable("Truth", ("a", "b"))], [()]
    for k in range(30):
        variables += Variable(f"Sign{k}", ("a", "b")), Variable(f"Act{k}", ("a", "b"), decision=True)
        graph += (0,), (2 * k + 1,)
    tables = tuple(np.array([[0.6, 0.4], [0.4, 0.6]])[: 2 ** len(parents)] for parents in graph)
    diagram = Diagram(Model("", tuple(variables), tuple(graph), tables), (Utility("U", (0, 60), np.eye(2).ravel()),))
    tracemalloc.start()
    with pytest.raises(BnspecError, match="the policy for `Act29`"):
        solve(diagram)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6
