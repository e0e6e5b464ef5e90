import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, chi2_contingency

import bnspec
from bnspec.core.graph import edges_of, from_edges
from bnspec.core.knowledge import Rules
from bnspec.structure import revision
from bnspec.structure.revision import revised
from bnspec.structure.scores.bayes_factor import _trend, log_bayes_factor
from bnspec.structure.search.step import learn
from tests.structure.enumeration import belief, obeys, rules_around, sampled, table

TRUTH = from_edges(4, [(0, 3), (1, 3), (2, 3)])
WITHOUT = from_edges(4, [(0, 3), (1, 3)])


def revise(graph, data, rules=None, beliefs=(), room=20_000):
    return revised(graph, data, rules or Rules.free(len(graph)), beliefs, [room] * len(graph))


def weak_columns(effect):
    """Two strong parents of six states, and a third that shifts the log odds by `effect` in all 36 strata."""
    rng = np.random.default_rng(0)
    a, b, c = *rng.integers(6, size=(2, 5000)), rng.integers(2, size=5000)
    return [a, b, c, (rng.logistic(size=5000) < (a - b) + effect * c).astype(int)]


def test_one_table_has_the_ratio_of_two_chi_square_densities():
    counts = np.array([[60, 40], [35, 65]])
    statistic = chi2_contingency(counts, correction=False).statistic * 199 / 200
    information = 4 * 100 * 100 * 95 * 105 / (200**2 * 199)
    scales = 1 + information * np.array([0.25, 0.5, 1, 2]) ** 2
    expected = math.log(chi2.pdf(statistic, 1, scale=scales).mean() / chi2.pdf(statistic, 1))
    data = table([[0, 0, 1, 1], [0, 1, 0, 1]], counts.ravel())
    assert log_bayes_factor(data, 0, 1, []) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("states", [2, 5, 20])
def test_chance_seldom_passes_for_a_link_however_thin_the_strata(states):
    """A Bayes factor passes 20 at most once in 20 times where there is no link."""
    rng, factors = np.random.default_rng(states), []
    for _ in range(60):
        given = rng.integers(states, size=400)
        a, b = (given + rng.geometric(0.4, (2, 400))) % states
        factors.append(log_bayes_factor(table([a, b, given], sizes=[states] * 3), 0, 1, [2]))
    assert sum(factor > math.log(20) for factor in factors) <= 3


def test_a_weak_parent_that_the_score_cannot_afford_is_added():
    data = table(weak_columns(0.55))
    assert learn(data, Rules.free(4))[0] == WITHOUT
    assert revise(WITHOUT, data) == TRUTH
    assert revise(WITHOUT, data, room=143) == WITHOUT
    assert revise(WITHOUT, data, Rules(Rules.free(4).allowed, frozenset(), 2)) == WITHOUT
    assert (2, 3) not in edges_of(revise(WITHOUT, data, beliefs=[belief(2, 3, 1, exists=False)]))


@pytest.mark.parametrize(
    ("options", "added"), [({}, True), ({"method": "hill_climb"}, False), ({"score": "bic"}, False)]
)
def test_only_the_default_search_is_revised(options, added):
    columns = dict(zip("ABCY", weak_columns(0.55), strict=True))
    variables = {name: [str(state) for state in np.unique(column)] for name, column in columns.items()}
    spec = {"bnspec": 1, "variables": variables, "pipeline": [{"learn": options}]}
    assert (("C", "Y") in bnspec.run(spec, data=pd.DataFrame(columns)).network.edges) == added


def test_an_idle_parent_is_dropped_unless_it_is_required():
    a, b, _, child = weak_columns(0)
    data = table([a, b, np.arange(5000) % 2, child])
    assert revise(TRUTH, data) == WITHOUT
    assert revise(TRUTH, data, Rules(Rules.free(4).allowed, frozenset({(2, 3)}))) == TRUTH


def test_a_constant_column_is_no_parent():
    data = table([*weak_columns(0)[:2], [0] * 5000, weak_columns(0)[3]], sizes=[6, 6, 2, 2])
    assert revise(TRUTH, data) == WITHOUT


def test_any_complete_graph_of_a_collider_loses_the_right_link():
    a, b, _, child = weak_columns(0)
    data = table([a, b, child])
    for order in itertools.permutations(range(3)):
        assert revise(from_edges(3, itertools.combinations(order, 2)), data) == ((), (), (0, 1))


def test_the_rules_hold():
    for seed, cases in itertools.product(range(25), (3, 2000)):
        rng = np.random.default_rng(seed)
        start, (_, data) = sampled(seed + 100, 6, 1, max_parents=2)[0].graph, sampled(seed, 6, cases, max_parents=3)
        rules = rules_around(start, rng)
        assert obeys(revise(start, data, rules), rules)


def test_columns_that_share_a_cause_are_revised_with_bounded_work(monkeypatch):
    rng = np.random.default_rng(0)
    data = table(1 * (rng.normal(size=2000) + rng.normal(size=(20, 2000)) > 0))
    monkeypatch.setattr(revision, "_SPARE_FACTORS", 0)
    # The whole graph would have more than two links for each column.
    assert 0 < len(edges_of(revise(((),) * 20, data))) < 20


def test_the_rules_hold_where_steps_are_taken_together(monkeypatch):
    monkeypatch.setattr(revision, "_WIDE", 0)
    monkeypatch.setattr(revision, "_VARIABLES_A_STEP", 1)
    test_the_rules_hold()
    assert revise(from_edges(4, [(0, 3)]), table(weak_columns(0.55))) == TRUTH


@pytest.mark.parametrize("gaps", [0, 10])
def test_fine_scales_that_share_a_trend_are_not_counted_as_separate_evidence(gaps):
    """Given the class, B is A with noise. A table of theirs costs 162 numbers, and the trend one."""
    rng = np.random.default_rng(0)
    kind = rng.integers(2, size=400)
    a = rng.normal(3 + 3 * kind, 1.5)
    scales = {"A": a, "B": 2 + 2.5 * kind + 0.35 * (a - 3) + rng.normal(0, 1.4, 400)}
    frame = pd.DataFrame({name: own.round().clip(0, 9) for name, own in scales.items()} | {"Class": kind})
    frame.loc[frame.index < gaps, "A"] = np.nan
    variables = {"Class": [0, 1], "A": list(range(10)), "B": list(range(10))}
    assert len(bnspec.run({"bnspec": 1, "variables": variables}, data=frame).network.edges) == 3


def test_mantels_statistic_in_one_stratum_is_the_squared_correlation_times_the_cases_less_one():
    rng = np.random.default_rng(0)
    a = rng.integers(5, size=200)
    b = rng.binomial(3, 0.3 + a / 20)
    counts = pd.crosstab(a, b).to_numpy(float)[None]
    statistic, _ = _trend(counts, counts.sum(axis=2), counts.sum(axis=1), np.array([200.0]))
    assert statistic == pytest.approx(199 * np.corrcoef(a, b)[0, 1] ** 2)
