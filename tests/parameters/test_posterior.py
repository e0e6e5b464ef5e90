"""The truncated Dirichlet against numerical integration and closed forms."""

import numpy as np
import pytest
from scipy import stats

from tests.parameters.families import Family

ONE, PAIR = Family(2), Family(2, 2)
GRID = (np.arange(20_000) + 0.5) / 20_000


def summary(values, log_density):
    """The mean, 5% and 95% points, and standard deviation of a density on a grid."""
    weights = np.exp(log_density - log_density.max())
    weights /= weights.sum()
    mean = weights @ values
    lower, upper = np.interp([0.05, 0.95], weights.cumsum(), values)
    return mean, lower, upper, np.sqrt(weights @ (values - mean) ** 2)


def assert_matches(fit, cell, expected):
    mean, lower, upper, deviation = expected
    assert fit.tables[0][cell] == pytest.approx(mean, abs=0.1 * deviation)
    assert [fit.lower[0][cell], fit.upper[0][cell]] == pytest.approx([lower, upper], abs=0.5 * deviation)
    assert np.sqrt(fit.variances[0][cell]) == pytest.approx(deviation, rel=0.2)


def test_a_free_row_is_a_beta():
    fit, beta = ONE.fit([[6, 1]], ess=2), stats.beta(2, 7)
    found = [each[0][0, 1] for each in (fit.tables, fit.lower, fit.upper, fit.variances)]
    assert found == pytest.approx([beta.mean(), *beta.ppf([0.05, 0.95]), beta.var()])
    assert stats.kstest([tables[0][0, 1] for tables in fit.draws(500, 0)], beta.cdf).pvalue > 0.001


@pytest.mark.parametrize(("low", "high"), [(0.6, 1), (0.3, 0.3001), (1e-7, 3e-7)])
def test_a_range(low, high):
    p = low + (high - low) * GRID
    fit = ONE.fit([[6, 1]], [ONE.between((0, 1), low, high)], ess=1)
    assert_matches(fit, (0, 1), summary(p, stats.beta.logpdf(p, 1.5, 6.5)))


@pytest.mark.parametrize("ess", [0.1, 1, 5])
def test_an_order(ess):
    """By the quantiles of the larger cell, which also suits a density that soars at zero."""
    smaller, larger = stats.beta(2 + ess / 2, 1 + ess / 2), stats.beta(ess / 2, 3 + ess / 2)
    p = larger.ppf(GRID)
    fit = PAIR.fit([[1, 2], [3, 0]], [PAIR.increases(1)], ess=ess)
    assert_matches(fit, (1, 1), summary(p, np.log(smaller.cdf(p) + 1e-300)))
    draws = np.array([tables[0][1, 1] for tables in fit.draws(2000, 0)])
    assert draws.mean() == pytest.approx(fit.tables[0][1, 1], abs=0.02)


def test_a_thin_band_across_two_rows():
    band = [PAIR.says({(0, 1): sign, (1, 1): -sign}, "<=", 1e-6) for sign in (1, -1)]
    fit = PAIR.fit([[5, 1], [2, 4]], band, ess=2)
    assert_matches(fit, (0, 1), summary(GRID, stats.beta.logpdf(GRID, 2, 6) + stats.beta.logpdf(GRID, 5, 3)))


@pytest.mark.parametrize("ess", [0.4, 4])
@pytest.mark.parametrize("implied", [False, True])
def test_tied_cells_pool_their_counts_under_one_prior(implied, ess):
    tie = [PAIR.order((0, 1), (1, 1)), PAIR.order((1, 1), (0, 1))] if implied else [PAIR.tie((0, 1), (1, 1))]
    beta = stats.beta(ess / 2, 7 + ess / 2)
    assert_matches(PAIR.fit([[5, 0], [2, 0]], tie, ess=ess), (0, 1), summary(beta.ppf(GRID), 0 * GRID))


def test_a_tie_of_one_state_pools_the_rest_too():
    family = Family(3, 2)
    fit = family.fit([[3, 0, 0], [2, 0, 0]], [family.tie((0, 0), (1, 0))], ess=0.6)
    assert_matches(fit, (0, 0), summary(stats.beta(5.2, 0.4).ppf(GRID), 0 * GRID))


def test_a_cell_forced_to_zero_leaves_the_prior():
    family = Family(3)
    fit = family.fit([[0, 4, 1]], [family.between((0, 0), 0, 0)], ess=1.5)
    assert fit.tables[0][0, 0] == fit.upper[0][0, 0] == 0
    assert_matches(fit, (0, 1), summary(GRID, stats.beta.logpdf(GRID, 4.5, 1.5)))


def test_an_order_within_a_row_by_rejection():
    family, draws = Family(4), np.random.default_rng(0).dirichlet([2.25, 0.25, 1.25, 0.25], 400_000)
    kept = draws[(draws[:, 0] <= draws[:, 1]) & (draws[:, 2] + draws[:, 3] >= 0.2)]
    constraints = [family.order((0, 0), (0, 1)), family.says({(0, 2): 1, (0, 3): 1}, ">=", 0.2)]
    assert family.fit([[2, 0, 1, 0]], constraints, ess=1).tables[0][0] == pytest.approx(kept.mean(axis=0), abs=0.012)


def test_a_million_cases_against_a_range():
    p = 0.6 + 2e-5 * GRID
    fit = ONE.fit([[8e5, 2e5]], [ONE.between((0, 1), 0.6, 1)])
    assert_matches(fit, (0, 1), summary(p, 2e5 * np.log(p) + 8e5 * np.log1p(-p)))


def test_a_million_cases_against_an_order():
    """The rows are pressed together, and wander as one by far more than the gap between them."""
    family, p = Family(2, 3), 0.49 + 0.02 * GRID
    fit = family.fit([[3e5, 7e5], [5e5, 5e5], [7e5, 3e5]], [family.increases(1)])
    for row in range(3):
        assert_matches(fit, (row, 1), summary(p, 1.5e6 * np.log(p * (1 - p))))


def test_an_experts_rare_state_keeps_its_size_under_a_constraint():
    family = Family(3)
    table = family.table({0: [1e-6, 0.3, 0.699999]}, 10)
    assert family.fit(0, [family.order((0, 0), (0, 1))], table).tables[0][0, 0] == pytest.approx(1e-6, rel=0.3)


def test_with_no_data_it_is_the_centroid():
    assert ONE.fit(0, [ONE.between((0, 1), 0.6, 1)]).tables[0][0, 1] == pytest.approx(0.8, abs=0.005)
    assert PAIR.fit(0, [PAIR.increases(1)]).tables[0][:, 1] == pytest.approx([1 / 3, 2 / 3], abs=0.01)


def test_in_a_small_spec_the_seed_moves_no_cell_by_half_of_a_locks_tolerance():
    family = Family(2, 3, 2)
    counts, constraints = [[3, 0], [1, 1], [0, 0], [2, 1], [0, 2], [1, 0]], [family.increases(1), family.increases(2)]
    tables = [family.fit(counts, constraints, ess=1, seed=seed).tables[0] for seed in range(6)]
    assert np.ptp(tables, axis=0).max() < 0.005


def test_the_m_step_is_smooth_and_near_the_mean():
    family = Family(3, 2, 2)
    fitter = family.fitter([family.increases(1), family.between((1, 0), 0.2, 0.5)])
    counts = np.array([[3, 8, 4], [1, 0, 6], [9, 2, 0], [4, 4, 4]])
    steps = [fitter.tables(family.counts(counts + nudge))[0] for nudge in (0, 1e-4, 2e-4)]
    assert np.abs(steps[1] - steps[0]).max() < 1e-4
    assert np.abs(steps[0] - 2 * steps[1] + steps[2]).max() < 1e-6
    assert steps[0] == pytest.approx(fitter.fit(family.counts(counts)).tables[0], abs=0.03)
