"""What every fit method promises, on awkward regions and hostile counts."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bnspec.core.executor import Executor
from bnspec.parameters.fit import impossible_cells
from bnspec.parameters.methods import METHODS
from tests.parameters.families import Family, worst_breach

CONSTRAINED = [name for name, method in METHODS.items() if method.constrained]
F = Family(3, 2, 2)
REGIONS = {
    "ranges and orders": [F.between((0, 0), 0.6, 0.9), F.order((1, 0), (1, 2)), F.order((0, 0), (2, 0))],
    "increases": [F.increases(1), F.increases(2)],
    "thin": [F.says({(0, 0): 1, (1, 0): -1}, "<=", 1e-7), F.order((1, 0), (0, 0))],
    "equalities": [F.tie((0, 0), (1, 0)), F.says({(2, 1): 1}, "=", 0.3), F.says({(3, 0): 1, (3, 1): -2}, "=", 0)],
    "implied equalities": [F.order((0, 0), (1, 0)), F.order((1, 0), (2, 0)), F.order((2, 0), (0, 0))],
    "zeros": [F.says({(0, 0): 1}, "<=", 0), F.says({(1, 1): 1}, "=", 1), F.order((2, 0), (0, 0))],
    "strict": [F.order((0, 0), (1, 0), 1e-6), F.order((1, 0), (2, 0), 1e-6), F.between((2, 0), 0, 3e-6)],
    "tiny": [F.between((0, 0), 1e-7, 2e-7), F.order((1, 0), (0, 0)), F.says({(2, 2): 1}, ">=", 1 - 1e-7)],
    "a point": [F.says({(0, 0): 1}, ">=", 0.3), F.says({(0, 1): 1}, ">=", 0.7)],
}
COUNTS = {
    "none": 0,
    "few": [[0, 3, 1], [2, 0, 0], [0, 0, 0], [0.25, 0.5, 0]],
    "millions": [[1e6, 0, 2e5], [10, 3e6, 1e6], [5e5, 1, 0], [1e6, 1e6, 0]],
}


def assert_feasible(family, constraints, table):
    assert table.min() >= 0
    assert np.abs(table.sum(axis=1) - 1).max() < 1e-10  # a chain adds up rounding over its sweeps
    assert worst_breach(family.variables, family.parents, constraints, table) < 1e-9


@pytest.mark.parametrize("region", REGIONS)
@pytest.mark.parametrize("method", CONSTRAINED)
def test_tables_meet_the_constraints(method, region):
    fitter = F.fitter(REGIONS[region], method=method)
    for counts in COUNTS.values():
        assert_feasible(F, REGIONS[region], fitter.fit(F.counts(counts)).tables[0])
        assert_feasible(F, REGIONS[region], fitter.tables(F.counts(counts))[0])


@pytest.mark.parametrize("region", REGIONS)
def test_draws_meet_the_constraints(region):
    for counts in COUNTS.values():
        for tables in F.fit(counts, REGIONS[region]).draws(3, seed=1):
            assert_feasible(F, REGIONS[region], tables[0])


@pytest.mark.parametrize("method", CONSTRAINED)
@settings(max_examples=15)
@given(seed=st.integers(0, 2**32))
def test_random_statements_that_one_table_meets(method, seed):
    rng = np.random.default_rng(seed)
    family = Family(*rng.integers(1, 4, 3).tolist())
    truth = rng.multinomial(8, np.ones(family.shape[1]) / family.shape[1], family.shape[0]) / 8
    constraints = []
    for _ in range(rng.integers(1, 7)):
        factors = {tuple(rng.integers(family.shape).tolist()): rng.choice([-1, 1, 1, 2.5]) for _ in range(3)}
        value, sign = sum(f * truth[cell] for cell, f in factors.items()), rng.choice(["<=", "<=", "="])
        constraints.append(family.says(factors, sign, value + (sign != "=") * rng.choice([0, 1e-5, 0.2])))
    assert not family.conflicts(constraints)
    counts = rng.integers(0, 3, family.shape) * rng.choice([0.3, 1, 1e5], (family.shape[0], 1))
    assert_feasible(family, constraints, family.fit(counts, constraints, method=method).tables[0])


@pytest.mark.parametrize("method", METHODS)
def test_expert_rows(method):
    rows = {0: [0.1, 0.2, 0.7], 2: [0.0, 0.25, 0.75]}
    counts = [[4, 0, 1], [1, 2, 3], [0, 6, 0], [0, 0, 0]]
    fixed = F.fit(counts, table=F.table(rows, math.inf), method=method)
    assert fixed.tables[0][[0, 2]].tolist() == fixed.lower[0][[0, 2]].tolist() == list(rows.values())
    assert fixed.upper[0][[0, 2]].tolist() == fixed.draws(1, 0)[0][0][[0, 2]].tolist() == list(rows.values())
    assert fixed.ess[0][0] == math.inf and not fixed.variances[0][0].any()
    weighed = F.fit(counts, table=F.table(rows, 10), method=method)
    assert weighed.tables[0][0] == pytest.approx([5 / 15, 2 / 15, 8 / 15])
    assert weighed.tables[0][2] == pytest.approx([0, 8.5 / 16, 7.5 / 16], abs=0)
    assert weighed.tables[0][1, 0] < weighed.tables[0][1, 2]
    assert weighed.priors[0][0].tolist() == rows[0] and weighed.ess[0][0] == 10


@pytest.mark.parametrize("strength", [2, math.inf])
@pytest.mark.parametrize("method", CONSTRAINED)
def test_expert_rows_under_constraints(method, strength):
    constraints, rows = REGIONS["increases"], {0: [0.6, 0.4, 0.0], 1: [0.3, 0.3, 0.4]}
    counts = [[0, 50, 0], [70, 1, 0], [9, 0, 0], [20, 0, 0]]
    table = F.fit(counts, constraints, F.table(rows, strength), method=method).tables[0]
    assert_feasible(F, constraints, table)
    assert table[0, 2] == 0
    assert (table[:2].tolist() == list(rows.values())) == (strength == math.inf)


@pytest.mark.parametrize("method", METHODS)
def test_intervals_hold_the_estimate(method):
    fit = F.fit(COUNTS["few"], REGIONS["increases"] * METHODS[method].constrained, method=method)
    fit = pickle.loads(pickle.dumps(fit))
    assert (fit.lower[0] >= 0).all() and (fit.lower[0] <= fit.tables[0]).all()
    assert (fit.tables[0] <= fit.upper[0]).all() and (fit.upper[0] <= 1).all()
    assert (fit.variances[0] > 0).all()


@pytest.mark.parametrize("method", METHODS)
def test_one_state(method):
    family = Family(1, 2, 1)
    constraints = [family.between((0, 0), 0.5, 1), family.increases(1)] * METHODS[method].constrained
    fit = family.fit([[3], [0]], constraints, method=method)
    for tables in fit.tables, fit.lower, fit.upper, fit.draws(1, 0)[0]:
        assert tables[0].tolist() == [[1], [1]] and tables[2].tolist() == [[1]]


@pytest.mark.parametrize("method", CONSTRAINED)
def test_a_constraint_that_does_not_apply_changes_nothing(method):
    family, counts = Family(3, 2, 2), [[0, 1, 5], [4, 1, 0]]
    family.graph, family.shape = ((2,), (), ()), (2, 3)
    fit = family.fit(counts, [family.increases(1, if_linked=1)], method=method)
    assert fit.tables[0] == pytest.approx(family.fit(counts, method=method).tables[0])
    assert [(found.slack, found.binds, found.rejected) for found in fit.verdicts] == [(None, False, False)]


@pytest.mark.parametrize("method", ["posterior", "camap"])
def test_workers_do_not_change_the_result(method):
    tables = [
        F.fit(COUNTS["few"], REGIONS["equalities"], method=method, executor=Executor(jobs)).tables[0] for jobs in (1, 3)
    ]
    assert tables[0].tobytes() == tables[1].tobytes()


def test_cases_that_hit_a_zero():
    table = F.table({0: [0.0, 0.5, 0.5], 2: [0.5, 0.0, 0.5]}, 5)
    counts = F.counts([[0, 1, 1], [1, 1, 1], [0, 2, 0], [0, 0, 0]])
    assert impossible_cells(F.variables, counts, F.knowledge([], table)) == [
        (((1, 1), (2, 0), (0, 1)), table.row_origins[2])
    ]
