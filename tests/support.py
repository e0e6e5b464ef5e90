"""What tests and benchmarks of several layers share."""

import itertools
import math
import os
from pathlib import Path

import numpy as np
import pytest

from bnspec.core.diagnostics import Origin, Span
from bnspec.core.model import Model
from bnspec.core.variable import Variable

ROOT = Path(__file__).parent.parent
# Third-party networks and data, which are no part of the repository.
SHARED = Path(os.environ.get("BNSPEC_SHARED", ROOT.parent / "shared"))
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the third-party networks and data are absent")


def origin(text="statement", line=1):
    return Origin(text, Span("test.yaml", line))


def random_model(seed, size=5, max_states=3, max_parents=2, concentration=0.7):
    """A network whose declared order is not a topological one."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, max_states + 1, size)
    variables = tuple(Variable(f"X{v}", tuple(f"s{k}" for k in range(sizes[v])), ordered=True) for v in range(size))
    order, graph = rng.permutation(size), [()] * size
    for place, v in enumerate(order):
        count = rng.integers(0, min(place, max_parents) + 1)
        graph[v] = tuple(sorted(rng.choice(order[:place], count, replace=False).tolist()))
    tables = [rng.dirichlet([concentration] * sizes[v], math.prod(sizes[p] for p in graph[v])) for v in range(size)]
    return Model("random", variables, tuple(graph), tuple(tables))


def brute_joint(model):
    """The joint distribution by enumeration, with an axis for each variable."""
    sizes = [variable.size for variable in model.variables]
    joint = np.ones(sizes)
    for case in itertools.product(*map(range, sizes)):
        for v, parents in enumerate(model.graph):
            row = 0
            for p in parents:
                row = row * sizes[p] + case[p]
            joint[case] *= model.tables[v][row, case[v]]
    return joint
