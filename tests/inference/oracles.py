"""Awkward networks, and answers by enumeration."""

import math
from dataclasses import replace

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from bnspec.core.model import Model
from bnspec.core.variable import Variable
from tests.support import brute_joint

quick = settings(max_examples=100, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32)


def model_of(graph, tables):
    tables = tuple(np.array(table, float) for table in tables)
    variables = (Variable(f"X{v}", tuple(f"s{k}" for k in range(table.shape[1]))) for v, table in enumerate(tables))
    return Model("test", tuple(variables), tuple(map(tuple, graph)), tables)


def random_tables(rng, graph, sizes):
    return [rng.dirichlet([1] * sizes[v], math.prod(sizes[p] for p in parents)) for v, parents in enumerate(graph)]


def awkward_model(rng):
    """It has zeros, variables of one state, unsorted parents and perhaps several parts."""
    size = rng.integers(1, 8)
    sizes, order, graph = rng.choice([1, 2, 2, 2, 3, 3], size), rng.permutation(size), [()] * size
    for place, v in enumerate(order):
        graph[v] = rng.choice(order[:place], rng.integers(0, min(place, 3) + 1), replace=False).tolist()
    tables = random_tables(rng, graph, sizes)
    for table in tables:
        if rng.random() < 0.5:
            table[(rng.random(table.shape) < 0.6) & (table < table.max(axis=1, keepdims=True))] = 0
            table /= table.sum(axis=1, keepdims=True)
    return model_of(graph, tables)


def random_question(rng, model):
    """Evidence and interventions, which may overlap and may be impossible."""
    evidence, do = {}, {}
    for v, variable in enumerate(model.variables):
        if (kind := rng.random()) < 0.3:
            evidence[v] = int(rng.integers(variable.size))
        elif kind < 0.4:
            evidence[v] = tuple(rng.integers(variable.size, size=2).tolist())
        if rng.random() < 0.15:
            do[v] = int(rng.integers(variable.size))
    return evidence, do


def restricted(joint, evidence):
    """The joint with zeros wherever it disagrees with the evidence."""
    for v, states in evidence.items():
        joint = joint * np.isin(np.indices(joint.shape)[v], states)
    return joint


def brute_weights(model, evidence, do):
    """P(everything, evidence) in the cut graph."""
    graph = tuple(() if v in do else parents for v, parents in enumerate(model.graph))
    tables = tuple(np.eye(t.shape[1])[[do[v]]] if v in do else t for v, t in enumerate(model.tables))
    return restricted(brute_joint(replace(model, graph=graph, tables=tables)), evidence)


def onto(joint, targets):
    return np.einsum(joint, range(joint.ndim), list(targets))


def grid(side, states=2):
    """Each node has the one above and the one to its left as parents, so the treewidth is `side`."""
    graph = [[v - side] * (v >= side) + [v - 1] * (v % side > 0) for v in range(side * side)]
    return model_of(graph, random_tables(np.random.default_rng(side), graph, [states] * len(graph)))


def witnesses(count):
    """A fair coin X0, `count` reports that are right nine times in ten, and last a copy of the coin."""
    return model_of([(), *[(0,)] * (count + 1)], [[[0.5, 0.5]], *[[[0.9, 0.1], [0.1, 0.9]]] * count, np.eye(2)])


def with_gaps(rng, model, codes, fraction):
    sizes = np.array([variable.size for variable in model.variables], codes.dtype)
    return np.where(rng.random(codes.shape) < fraction, sizes[:, None], codes)
