"""The learned prior finds the patterns that it is built to find, and no others."""

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import betaln, expit, rel_entr, softmax

from bnspec.core.knowledge import Constraint, Relation, TableKnowledge, Term
from bnspec.core.tables import reorder
from bnspec.core.variable import Variable
from bnspec.parameters.fit import Fitter
from bnspec.parameters.prior import regression
from bnspec.pipeline.spread import nnls
from tests.parameters.families import Family, worst_breach
from tests.support import origin


def test_an_unseen_row_follows_rows_that_agree():
    counts = np.array([[0, 0], *[[18, 2]] * 11])
    assert Family(2, 3, 4).fit(counts).tables[0][0, 0] == pytest.approx(0.9, abs=0.08)


def test_an_unseen_row_follows_the_parent_that_matters():
    counts = np.repeat([[19, 1], [1, 19]], 6, axis=0)
    counts[[2, 9]] = 0
    table = Family(2, 2, 3, 2).fit(counts).tables[0]
    assert table[2, 0] > 0.8 and table[9, 0] < 0.2


def test_the_cases_of_other_variables_move_no_table():
    family = Family(2, 3, 2)
    for counts in 0, [[3, 0], [1, 1], [0, 0], [2, 1], [0, 2], [1, 0]]:
        fitter, alone = family.fitter([family.increases(1)]), family.counts(counts)
        beside = [alone[0], np.array([[9.0, 0, 1]]), np.array([[400.0, 2]])]
        assert fitter.fit(beside).tables[0] == pytest.approx(fitter.fit(alone).tables[0], abs=1e-12)


def test_shuffling_unordered_states_moves_nothing():
    family, rng = Family(4, 3, 5, 2), np.random.default_rng(0)
    graph = (family.parents, (), (1,), (1, 2))
    fitter, counts = Fitter(family.variables, graph, TableKnowledge()), rng.poisson(0.6, (3, 5, 2, 4)).astype(float)
    shuffle = np.ix_(*map(rng.permutation, counts.shape))
    others = [np.zeros(shape) for shape in ((1, 3), (3, 5), (15, 2))]
    plain, shuffled = (
        fitter.tables([c.reshape(-1, 4), *others])[0].reshape(c.shape) for c in (counts, counts[shuffle])
    )
    assert shuffled == pytest.approx(plain[shuffle], abs=1e-9)


def test_an_unseen_state_lies_between_its_ordered_neighbours():
    counts = [np.array([[95.0, 5], [80, 20], [50, 50], [0, 0], [5, 95]]), np.zeros((1, 5))]
    variables = [Variable("Y", ("no", "yes"), True), Variable("X", tuple("abcde"), True)]
    assert Fitter(variables, ((1,), ()), TableKnowledge()).tables(counts)[0][3, 1] == pytest.approx(0.8, abs=0.08)


@pytest.mark.parametrize("sizes", [(2, 2), (3, 3, 2), (6,)])
def test_an_empty_row_of_a_rare_outcome_stays_rare(sizes):
    family = Family(2, *sizes)
    totals = np.append(0, np.full(family.shape[0] - 1, 200_000 // (family.shape[0] - 1)))
    hits = np.random.default_rng(0).binomial(totals, 0.0002)
    assert 0.0002 / 3 < family.fit(np.stack([totals - hits, hits], axis=1)).tables[0][0, 1] < 0.0002 * 3


def test_the_moments_are_those_of_the_exact_posterior():
    """By importance sampling from the prior, over the whole grid."""
    family, counts, rng = Family(2, 2, 2), np.array([[9.0, 1], [4, 3], [2, 6], [0, 0]]), np.random.default_rng(0)
    size = 400_000
    scale, strength = (rng.choice(grid, (size, 1)) for grid in (regression._SCALES, regression._STRENGTHS))
    logs = np.log(counts.sum(axis=0) + 0.5)
    intercept = np.sqrt(regression._INTERCEPT_SCALE**2 + logs.var()) * rng.standard_normal((size, 1))
    effects = scale * rng.standard_normal((size, 2)) @ np.array([[-1, -1, 1, 1], [-1, 1, -1, 1]]) / np.sqrt(2)
    mean = expit(np.sqrt(2) * (intercept + effects))
    a, b = strength * mean, strength * (1 - mean)
    weights = softmax((betaln(a + counts[:, 1], b + counts[:, 0]) - betaln(a, b)).sum(axis=1))
    drawn = rng.beta(a + counts[:, 1], b + counts[:, 0])
    fit = family.fit(counts)
    assert fit.tables[0][:, 1] == pytest.approx(weights @ drawn, abs=0.02)
    deviations = np.sqrt(weights @ drawn**2 - (weights @ drawn) ** 2)
    assert np.sqrt(fit.variances[0][:, 1]) == pytest.approx(deviations, rel=0.1)
    assert np.std([tables[0][:, 1] for tables in fit.draws(2000, 0)], axis=0) == pytest.approx(deviations, rel=0.1)


@pytest.mark.parametrize("stated", ["nothing", "influences", "ranges"])
def test_empty_rows_err_together(stated):
    """The mean of 256 rows is known no better than 100 cases tell it, which is to a standard error of about 0.05."""
    family, rng = Family(2, *[2] * 8), np.random.default_rng(0)
    totals = rng.multinomial(100, np.full(256, 1 / 256))
    hits = rng.binomial(totals, expit(0.3 * (np.indices([2] * 8).sum(axis=0).ravel() - 4)))
    constraints = {
        "nothing": [],
        "influences": [family.increases(p) for p in family.parents],
        "ranges": [Constraint(0, (Relation((Term(1.0, (1,), ()),), 0.99),), "range", origin())],
    }[stated]
    drawn = [tables[0] for tables in family.fit(np.stack([totals - hits, hits], axis=1), constraints).draws(200, 0)]
    assert 0.035 < np.std([table[:, 1].mean() for table in drawn]) < 0.065
    assert max(worst_breach(family.variables, family.parents, constraints, table) for table in drawn[:3]) < 1e-9


def test_draws_under_an_influence_keep_the_equalities_too():
    family = Family(3, 3, 2)
    constraints = [family.increases(1), family.tie((0, 0), (1, 0)), family.between((2, 1), 0.2, 0.3)]
    for tables in family.fit(np.random.default_rng(0).poisson(2, family.shape), constraints).draws(20, 0):
        assert worst_breach(family.variables, family.parents, constraints, tables[0]) < 1e-9
        assert tables[0].sum(axis=1) == pytest.approx(1, abs=1e-9)


def test_confounders_leave_no_effect_on_a_treatment_that_has_none():
    """The counts are their own expectation, so whatever is found is bias. The crude difference is above 0.2."""
    family, strata = Family(2, *[2] * 9), np.indices([2] * 8).reshape(8, -1).T - 0.5
    risk = 0.6 * strata.sum(axis=1) + 0.8 * (strata[:, :-1] * strata[:, 1:]).sum(axis=1)
    totals, chances = 4 * np.stack([expit(-risk), expit(risk)], axis=1), np.repeat(expit(risk - 0.5), 2)
    counts = family.counts(totals.reshape(-1, 1) * np.stack([1 - chances, chances], axis=1))
    fitter = Fitter(family.variables, (*family.graph[:-1], family.parents[:-1]), TableKnowledge())
    table = fitter.tables([*counts[:-1], totals])[0]
    assert abs(np.mean(table[1::2, 1] - table[::2, 1])) < 0.01


def test_the_strength_follows_the_spread_of_the_rows():
    rng, family = np.random.default_rng(0), Family(3, 10, 10)
    for strength in 0.3, 3, 30:
        counts = [rng.multinomial(40, row) for row in rng.dirichlet([strength / 3] * 3, 100)]
        assert strength / 3 < np.median(family.fit(counts).ess[0]) < strength * 3  # half a step of the grid


def test_many_cases_outweigh_the_prior():
    counts = np.array([[1e5, 9e5], *[[9e5, 1e5]] * 11])
    assert Family(2, 3, 4).fit(counts).tables[0] == pytest.approx(counts / 1e6, abs=1e-3)


def test_the_order_of_the_parents_does_not_matter():
    family, order = Family(3, 2, 4, 3), (3, 1, 2)
    counts = np.random.default_rng(0).poisson(0.7, family.shape)
    expected = reorder(family.fit(counts).tables[0], family.variables, family.parents, order)
    fitter = Fitter(family.variables, (order, (), (), ()), TableKnowledge())
    found = fitter.tables(family.counts(reorder(counts, family.variables, family.parents, order)))[0]
    assert found == pytest.approx(expected, abs=1e-9)


def test_many_increases_push_the_corners_out_less():
    """Under a flat prior, the first and last of 32 ordered rows would be near 0 and 1."""
    family = Family(2, *[2] * 5)
    truth = 0.2 + 0.02 * np.indices([2] * 5).sum(axis=0).ravel()
    hits = np.random.default_rng(0).binomial(10, truth)
    counts, constraints = np.stack([10 - hits, hits], axis=1), [family.increases(p) for p in family.parents]
    errors = [np.abs(family.fit(counts, constraints, ess=ess).tables[0][:, 1] - truth).max() for ess in (None, 2)]
    assert errors[0] < 0.75 * errors[1]


@pytest.mark.parametrize("family", [Family(2, 2), Family(3, 3, 3, 2)])
def test_true_influences_beat_saying_nothing(family):
    """The last state is rare, and only the first parent moves it, so the other influences hold with ties."""
    rng, (rows, states) = np.random.default_rng(0), family.shape
    height = np.indices([v.size for v in family.variables[1:]])[0].ravel()
    truth = softmax(np.outer(height - 4, np.arange(states)), axis=1)
    fitters, errors = [family.fitter(), family.fitter([family.increases(p) for p in family.parents])], np.zeros(2)
    for _ in range(20):
        counts = family.counts(rng.multinomial(30, truth.ravel() / rows).reshape(family.shape))
        errors += [rel_entr(truth, fitter.tables(counts)[0]).sum() for fitter in fitters]
    assert errors[1] < errors[0]


def test_the_fit_under_influences_meets_them_whatever_the_seed():
    family = Family(3, 3, 2)
    counts, constraints = np.random.default_rng(0).poisson(2, family.shape), [family.increases(1), family.increases(2)]
    first, second = (family.fit(counts, constraints, seed=seed).tables[0] for seed in (0, 1))
    assert first == pytest.approx(second, abs=1e-12)
    assert first == pytest.approx(family.fitter(constraints).tables(family.counts(counts))[0], abs=1e-9)
    assert worst_breach(family.variables, family.parents, constraints, first) < 1e-12


def test_an_influence_on_an_experts_rows_cuts_down_their_own_prior():
    family = Family(2, 2)
    table = family.table({0: [0.5, 0.5], 1: [0.5, 0.5]}, 2)
    counts = [np.zeros((2, 2)), np.array([[50.0, 50.0]])]
    fitted = family.fitter([family.increases(1)], table).fit(counts).tables[0]
    assert fitted[:, 1] == pytest.approx([1 / 3, 2 / 3], abs=0.005)


RARE = [[200, 2], [300, 2], [250, 3], [3, 0]]


@pytest.mark.parametrize("method", ["posterior", "camap"])
@pytest.mark.parametrize(
    "relation",
    [
        ({(3, 1): 1}, "<=", 1),
        ({(3, 1): 1}, ">=", 0),
        ({(3, 0): 1, (3, 1): 1}, "=", 1),
        ({(3, 1): 1, (0, 1): -1}, "<=", 1),
    ],
)
def test_a_relation_that_always_holds_changes_nothing(relation, method):
    family = Family(2, 4)
    for others in [], [family.between((3, 1), 0.01, 0.2)]:
        expected = family.fit(RARE, others, method=method).tables[0]
        found = family.fit(RARE, [*others, family.says(*relation)], method=method).tables[0]
        assert found == pytest.approx(expected, abs=1e-12)


def test_a_looser_bound_moves_a_cell_less_and_the_way_that_it_points():
    family = Family(2, 4)
    free = family.fit(RARE).tables[0][3, 1]
    tight, loose, loosest = (
        family.fitter([family.says({(3, 1): 1}, "<=", bound)]).tables(family.counts(RARE))[0][3, 1]
        for bound in (0.5, 0.9, 0.99)
    )
    assert tight < loose < free
    assert loosest == pytest.approx(free, abs=0.002)


def test_a_small_upper_bound_is_not_taken_for_zero():
    family = Family(2, 2)
    table = family.fit([[5, 0], [3, 3]], [family.says({(0, 1): 1}, "<=", 0.01)]).tables[0]
    assert 0.001 < table[0, 1] < 0.01


def test_ranges_on_other_rows_inform_an_unseen_one():
    """The rows with cases are all extreme, but the expert says that most of the others are not."""
    family, counts = Family(2, 2, 2, 2, 2, 2), np.zeros((32, 2))
    counts[[0, 5, 10, 20]] = [20, 0]
    moderate = [family.between((row, 1), 0.3, 0.7) for row in range(2, 32) if not counts[row].any()]
    assert family.fit(counts, moderate).tables[0][1, 1] > 2 * family.fit(counts).tables[0][1, 1]


@pytest.mark.parametrize("family", [Family(2), Family(2, 2)])
def test_what_has_not_happened_yet_is_not_ruled_out(family):
    """Jeffreys's interval for no event in 40 cases is the yardstick."""
    fit = family.fit([[40 / family.shape[0], 0]] * family.shape[0])
    assert fit.upper[0][0, 1] == pytest.approx(stats.beta(0.5, 40.5).ppf(0.95), rel=0.5)


def test_a_state_that_no_case_has_is_not_declared_safe():
    """The outcome is rare while the parent is off, as it is under a noisy OR of any strength."""
    fit = Family(2, 2).fit([[199_960, 40], [0, 0]])
    assert fit.lower[0][1, 1] < 0.0002 and fit.upper[0][1, 1] > 0.5


def test_non_negative_least_squares_agree_with_scipy():
    rng = np.random.default_rng(0)
    for _ in range(300):
        rows, columns = rng.integers(1, 9, 2)
        matrix, values = rng.integers(-1, 2, (rows, columns)) + 0.0, rng.normal(size=rows)  # often of low rank
        found = nnls(matrix, values)
        assert found.min() >= 0
        assert matrix @ found == pytest.approx(matrix @ optimize.nnls(matrix, values)[0], abs=1e-8)
