import cvxpy as cp
import numpy as np
import pytest

from tests.parameters.families import Family

PAIR = Family(2, 2)


def test_ml_is_frequencies_and_uniform_in_an_unseen_row():
    assert PAIR.fit([[3, 1], [0, 0]], method="ml").tables[0].tolist() == [[0.75, 0.25], [0.5, 0.5]]


def test_map_spreads_its_ess_evenly():
    assert PAIR.fit([[3, 0], [0, 0]], method="map").tables[0][0] == pytest.approx([3.5 / 4, 0.5 / 4])
    assert PAIR.fit([[3, 0], [0, 0]], method="map", ess=6).tables[0][0] == pytest.approx([6 / 9, 3 / 9])


def test_me_fills_the_lowest_cells_first():
    table = Family(3, 3).fit([[5, 1, 0], [2, 2, 1], [0, 0, 0]], method="me").tables[0]
    assert table == pytest.approx(np.array([[5 / 8, 1.5 / 8, 1.5 / 8], [1 / 3] * 3, [1 / 3] * 3]))


def test_cml_pools_rows_that_are_out_of_order():
    family = Family(2, 4)
    table = family.fit([[9, 1], [2, 8], [20, 10], [0, 5]], [family.increases(1)], method="cml").tables[0]
    assert table[:, 1] == pytest.approx([0.1, 18 / 40, 18 / 40, 1], abs=1e-7)


@pytest.mark.parametrize("scale", [1, 1e6])
def test_cml_agrees_with_a_conic_solver(scale):
    family, counts = Family(3, 3), np.random.default_rng(0).integers(1, 9, (3, 3))
    x = cp.Variable((3, 3))
    region = [cp.sum(x, axis=1) == 1, x[:-1, 0] >= x[1:, 0], x[:-1, 2] <= x[1:, 2], x[0, 1] + 2 * x[2, 1] <= 0.5]
    cp.Problem(cp.Maximize(cp.sum(cp.multiply(counts, cp.log(x)))), region).solve(cp.CLARABEL)
    constraints = [family.increases(1), family.says({(0, 1): 1, (2, 1): 2}, "<=", 0.5)]
    assert family.fit(counts * scale, constraints, method="cml").tables[0] == pytest.approx(x.value, abs=1e-4)


def test_cme_keeps_its_one_case_where_that_is_enough():
    family = Family(3)
    table = family.fit([[5, 2, 2]], [family.between((0, 1), 0.28, 1)], method="cme").tables[0]
    assert table[0] == pytest.approx([0.5, 0.28, 0.22], abs=1e-3)


def test_cme_widens_as_far_as_the_constraints_need():
    family = Family(3)
    table = family.fit([[6, 2, 0]], [family.between((0, 0), 0, 0.3)], method="cme").tables[0]
    assert table[0] == pytest.approx([0.3, 0.35, 0.35], abs=1e-3)


def test_qmap_is_equation_11_or_its_projection():
    constraints = [PAIR.between((0, 1), 0.6, 1), PAIR.between((1, 1), 0.6, 1)]
    table = PAIR.fit([[6, 1], [1, 6]], constraints, method="qmap", ess=5).tables[0]
    assert table[:, 1] == pytest.approx([0.6, (6 + 5 * 0.8) / 12], abs=1e-3)
