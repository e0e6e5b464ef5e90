from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bnspec.core.knowledge import Constraint, Relation, Term
from tests.parameters.families import Family
from tests.support import origin

PAIR = Family(2, 2)


def verdict(family, counts, constraint):
    return family.fit(counts, [constraint], method="cml").verdicts[0]


def test_a_constraint_with_room():
    found = verdict(PAIR, [[8, 2], [3, 7]], PAIR.increases(1))
    assert (found.binds, found.rejected, found.p_value, found.counts) == (False, False, 1, ())
    assert found.slack == pytest.approx(0.5)


def test_an_order_has_the_p_value_of_the_g_test():
    counts = [[4, 6], [7, 3]]
    found = verdict(PAIR, counts, PAIR.increases(1))
    assert found.binds and not found.rejected
    assert found.p_value == pytest.approx(stats.chi2_contingency(counts, False, "log-likelihood").pvalue)
    assert [(row.given, row.counts) for row in found.counts] == [
        ({"X1": "s0"}, {"s0": 4, "s1": 6}),
        ({"X1": "s1"}, {"s0": 7, "s1": 3}),
    ]


@pytest.mark.parametrize(("seen", "low"), [([30, 10, 0], 0.3), ([7, 0, 0], 0.6), ([2, 5, 1], 0.5)])
def test_a_range_has_the_p_value_of_the_binomial_likelihood_ratio(seen, low):
    family, hits, n = Family(3), seen[2], sum(seen)
    statistic = 2 * (stats.binom.logpmf(hits, n, hits / n) - stats.binom.logpmf(hits, n, low))
    found = verdict(family, [seen], family.says({(0, 2): 1}, ">=", low))
    assert found.p_value == pytest.approx(stats.chi2.sf(statistic, 1), rel=1e-5)


@pytest.mark.parametrize("method", ["posterior", "camap"])
def test_a_million_cases_reject(method):
    [found] = PAIR.fit([[3e5, 7e5], [6e5, 4e5]], [PAIR.increases(1)], method=method).verdicts
    assert found.rejected and found.binds and found.slack < 1e-3


def test_one_case_rejects_a_zero():
    assert verdict(PAIR, [[9, 1], [0, 0]], PAIR.says({(0, 1): 1}, "=", 0)).rejected


@pytest.mark.parametrize("counts", [[[40, 10], [10, 40]], [[10, 40], [40, 10]]])
def test_an_equality_is_rejected_from_either_side(counts):
    assert verdict(PAIR, counts, PAIR.tie((0, 1), (1, 1))).rejected


def test_many_rows_that_each_disagree_a_little_reject_together():
    family = Family(2, 2, 30)
    assert verdict(family, np.repeat([[4, 6], [6, 4]], 30, axis=0), family.increases(1)).rejected


def test_a_bound_on_many_rows_is_tested_on_their_sum():
    family, term = Family(2, 40), Term(1, (1,), ())
    band = Constraint(0, (Relation((term,), 0.3), Relation((replace(term, factor=-1),), -0.1)), "range", origin())
    assert verdict(family, [5, 5], band).rejected


def test_a_row_without_cases_is_no_evidence():
    found = verdict(PAIR, [[1, 1], [0, 0]], PAIR.says({(0, 1): 1, (1, 1): 1}, "<=", 0.4))
    assert found.binds and found.p_value > 0.5


def test_many_constraints_raise_the_bar_by_holms_steps():
    """The first three have p-values of 0.0003, 0.0048 and 0.027. The second lies between 0.05 / 11 and 0.05 / 10."""
    family = Family(2, 11)
    counts = [[68, 32], [64, 36], [61, 39], *[[50, 50]] * 8]
    constraints = [family.says({(row, 0): 1}, "<=", 0.5) for row in range(11)]

    def rejected(chosen):
        return [found.rejected for found in family.fit(counts, chosen, method="cml").verdicts]

    assert rejected(constraints[2:3]) == [True]
    assert rejected(constraints)[:4] == [True, True, False, False]
    assert not any(rejected(constraints[1:] + constraints[-1:]))


def test_two_orders_that_the_data_refute_only_together():
    """Nothing is known of the middle row, so the best table pools the outer two. The last row is near enough."""
    family, outer = Family(2, 4), [[30, 70], [70, 30]]
    orders = [family.says({(row, 1): 1, (row + 1, 1): -1}, "<=", 0) for row in (0, 1)]
    constraints = [*orders, family.says({(3, 1): 1}, "=", 0.45)]
    counts = [outer[0], [0, 0], outer[1], [5, 5]]
    statistic = stats.chi2_contingency(outer, False, "log-likelihood").statistic
    statistic += stats.power_divergence([5, 5], [5.5, 4.5], lambda_=0).statistic
    for method in ("posterior", "cml"):
        found = family.fit(counts, constraints, method=method).verdicts
        assert [each.rejected for each in found] == [True, True, False]
        assert found[0].p_value == pytest.approx(stats.chi2.sf(statistic, [3, 4]).mean(), rel=1e-3)
    assert not any(verdict(family, counts, each).rejected for each in constraints)


@pytest.mark.parametrize("cases", [5, 200])
def test_true_constraints_that_only_just_hold_are_seldom_rejected(cases):
    family, rng = Family(2, 4), np.random.default_rng(0)
    orders = [family.says({(row, 1): 1, (row + 1, 1): -1}, "<=", 0) for row in range(3)]
    fits = (family.fit(rng.multinomial(cases, [0.5, 0.5], 4), orders, method="cml") for _ in range(100))
    assert sum(any(each.rejected for each in fit.verdicts) for fit in fits) <= 8
