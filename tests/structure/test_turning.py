import numpy as np
import pytest
from scipy.stats import dirichlet_multinomial, multinomial
from sklearn.linear_model import LogisticRegression

from bnspec.core.equivalence import shd
from bnspec.core.graph import edges_of, from_edges
from bnspec.core.knowledge import Rules
from bnspec.structure.revision import revised
from bnspec.structure.scores.logit import log_likelihood, scattered_log_likelihood
from bnspec.structure.search.step import learn
from bnspec.structure.turning import turned
from tests.structure.enumeration import belief, obeys, table

TRUTH = from_edges(5, [(0, 4), (1, 4), (2, 4), (3, 4)])
BACKWARDS = from_edges(5, [(1, 4), (2, 4), (3, 4), (4, 0)])
ROOM = [20_000] * 5


def columns(seed, rows=5000):
    """Four causes of five states, whose effects on the log odds of four outcomes add up."""
    rng = np.random.default_rng(seed)
    causes = rng.integers(5, size=(4, rows))
    logits = sum(rng.normal(size=(5, 4))[cause] for cause in causes)
    return [*causes, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]


def regression(causes, outcome):
    """Each case's probabilities, by scikit-learn."""
    dummies = np.hstack([np.eye(5)[cause] for cause in causes])
    return LogisticRegression(C=1e9, tol=1e-9, max_iter=1000).fit(dummies, outcome).predict_proba(dummies)


def test_the_logit_model_is_the_multinomial_regression():
    *causes, outcome = cases = columns(0, 600)
    expected = np.log(regression(causes, outcome)[np.arange(600), outcome]).sum()
    assert log_likelihood(table(cases), 4, [[0], [1], [2], [3]]) == pytest.approx(expected, abs=0.05)


def test_rows_that_scatter_round_the_model_are_dirichlet_multinomial():
    a, b, _, _, outcome = columns(0, 2000)
    outcome = np.where((a == b) & (np.arange(2000) % 2 == 0), a % 4, outcome)
    fitted, totals = regression([a, b], outcome), np.zeros(3)
    for row in range(25):
        counts, p = np.bincount(outcome[a * 5 + b == row], minlength=4), fitted[a * 5 + b == row][0]
        orders = multinomial.logpmf(counts, counts.sum(), [0.25] * 4) - counts.sum() * np.log(0.25)
        totals += [dirichlet_multinomial.logpmf(counts, c * p, counts.sum()) - orders for c in (10, 100, 1000)]
    assert scattered_log_likelihood(table([a, b, outcome]), 2, [0, 1]) == pytest.approx(totals.max(), abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_many_causes_stay_causes(seed):
    data = table(columns(seed))
    searched, _ = learn(data, Rules.free(5))
    assert shd(searched, TRUTH) > 0
    assert revised(searched, data, Rules.free(5), (), ROOM) == TRUTH


def test_a_true_effect_is_not_turned():
    rng, cases = np.random.default_rng(0), columns(0)
    cases[0] = (cases[4] + rng.geometric(0.5, 5000)) % 5
    assert turned(BACKWARDS, table(cases), Rules.free(5), (), ROOM) == BACKWARDS


def test_rules_beliefs_and_room_hold():
    data, free = table(columns(0)), Rules.free(5)
    assert turned(BACKWARDS, data, free, (), ROOM) == TRUTH
    assert turned(BACKWARDS, data, free, (), [2499] * 5) == BACKWARDS
    assert (4, 0) in edges_of(turned(BACKWARDS, data, free, [belief(4, 0, 1)] * 20, ROOM))
    barred = free.allowed.copy()
    barred[0, 4] = False
    for rules in (
        Rules(barred, frozenset()),
        Rules(free.allowed, frozenset({(4, 0)})),
        Rules(free.allowed, frozenset(), 3),
    ):
        assert obeys(turned(BACKWARDS, data, rules, (), ROOM), rules)
