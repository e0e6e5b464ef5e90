import itertools

import numpy as np
import pytest

from bnspec.core.diagnostics import BnspecError
from bnspec.core.equivalence import shd
from bnspec.core.graph import edges_of
from bnspec.core.knowledge import Belief, Rules
from bnspec.data.coded import Data
from bnspec.data.counts import family_counts
from bnspec.inference.sample import sample
from bnspec.structure import imputation
from bnspec.structure.available_cases import borne_out
from bnspec.structure.imputation import Imputation, systematic
from bnspec.structure.merge.edge_tests import _leave_one_out
from bnspec.structure.scores.scorer import Scorer
from bnspec.structure.search.consensus import consensus
from bnspec.structure.search.step import learn
from bnspec.structure.structural_em import completed, most_draws, most_rounds
from tests.inference.oracles import model_of, with_gaps
from tests.support import origin

COIN, COPY = [[0.5, 0.5]], [[0.85, 0.15], [0.15, 0.85]]
CHAIN = model_of([(), (0,), (1,), (2,), (3,)], [COIN, *[COPY] * 4])


def cases(model, rows, fractions):
    codes = with_gaps(np.random.default_rng(0), model, sample(model, rows, 0), np.array(fractions)[:, None])
    return Data.of(model.variables, codes)


def learned(data):
    rules = Rules.free(len(data.variables))
    filled = completed(data, rules)
    return borne_out(filled.imputation, learn(filled, rules)[0], rules, (), final=True)


def test_every_case_and_known_cell_stays_and_the_seed_decides_the_rest():
    data = cases(CHAIN, 500, [0, 0.4, 0.4, 0.4, 0])
    whole = completed(data, Rules.free(5), seed=1)
    assert whole.complete
    assert np.array_equal(family_counts(whole, 0, [4]), family_counts(data, 0, [4]))
    assert np.array_equal(whole.weights, completed(data, Rules.free(5), seed=1).weights)


def test_a_chain_is_found_though_few_cases_are_complete():
    assert shd(learned(cases(CHAIN, 3000, [0.5] * 5)), CHAIN.graph) == 0


def test_a_mostly_missing_column_gets_its_true_edge_and_noise_gets_none():
    model = model_of([(), (0,), *[()] * 8], [COIN, COPY, *[COIN] * 8])
    assert edges_of(learned(cases(model, 2000, [0, *[0.95] * 9]))) in ([(0, 1)], [(1, 0)])


def test_a_belief_does_not_become_evidence_between_columns_never_seen_together():
    codes = np.random.default_rng(0).integers(2, size=(2, 2000))
    codes[0, :1000] = codes[1, 1000:] = 2
    whole = completed(Data.of(CHAIN.variables[:2], codes), Rules.free(2), [Belief((0, 1), True, 0.999, origin())])
    assert learn(whole, Rules.free(2))[0] == ((), ())


def test_a_hidden_cause_explains_its_children():
    model = model_of([(), (0,), (0,), (0,), (0,)], [COIN, *[COPY] * 4])
    allowed = ~np.eye(5, dtype=bool)
    allowed[:, 0] = False
    rules = Rules(allowed, frozenset(edges_of(model.graph)))
    assert learn(completed(cases(model, 2000, [1, 0, 0, 0, 0]), rules), rules)[0] == model.graph


def test_the_cases_of_a_weighted_row_are_drawn_apart(monkeypatch):
    data = Data.of(CHAIN.variables[:1], np.array([[0, 1, 2]]), np.array([3, 1, 4]) * 10**8)
    np.testing.assert_allclose(family_counts(completed(data, Rules.free(1)), 0, []), [[6e8, 2e8]], rtol=1e-3)
    monkeypatch.setattr(imputation, "MAX_ADDED_CELLS", 0)
    with pytest.raises(BnspecError, match="too-many-gaps"):
        completed(data, Rules.free(1))


@pytest.mark.parametrize(("missing", "rounds"), [(0.005, 1), (0.2, 3), (0.5, 9), (0.95, 12)])
def test_more_gaps_get_more_rounds(missing, rounds):
    """With half missing, three pairs in four lack a cell, and 0.75 ** 9 is the first power below a tenth."""
    assert most_rounds(np.full(10, missing)) == rounds


def test_the_draws_give_the_expected_counts_of_brute_force():
    """A gap below a collider ties its parents' gaps together, and so rows that differ only two steps away."""
    model = model_of([(), (0,), (), (1, 2), (3,)], [COIN, COPY, COIN, [[0.9, 0.1], *COPY, [0.05, 0.95]], COPY])
    data, states = cases(model, 300, [0.5] * 5), np.array(list(itertools.product((0, 1), repeat=5)))
    a, b, c, d, e = states.T
    joint = model.tables[1][a, b] * model.tables[3][2 * b + c, d] * model.tables[4][d, e]
    fits = ((data.codes.T[:, None] == states) | (data.codes.T[:, None] == 2)).all(axis=2) * joint
    filled = Imputation(data, np.random.default_rng(0), 1024)
    filled.draw(model)
    expected = data.weights @ (fits / fits.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(family_counts(filled.data(), 4, [0, 1, 2, 3]).ravel(), expected, atol=0.05)


def test_systematic_sampling_keeps_rows_whole_and_totals_within_rounding():
    drawn = systematic(np.ones(1000, int), np.tile([0.123, 0, 0.877, 0], (1000, 1)), np.random.default_rng(0))
    assert (drawn.sum(axis=1) == 1).all()
    assert drawn.sum(axis=0).tolist() == [123, 0, 877, 0]


@pytest.mark.parametrize("draws", [1, 32])
def test_the_draws_do_not_tie_two_variables_together(draws):
    model = model_of([(), ()], [COIN, COIN])
    filled = Imputation(cases(model, 4000, [1, 1]), np.random.default_rng(0), draws)
    filled.draw(model)
    np.testing.assert_allclose(family_counts(filled.data(), 0, [1]), 1000, atol=60)


@pytest.mark.parametrize("score", ["auto", "bic", "aic", "bdeu", "qnml"])
def test_a_sliver_of_a_case_moves_a_score_by_a_sliver(score):
    variables, codes = CHAIN.variables[:2], np.array([[0, 1, 1, 0], [0, 1, 0, 1]])
    whole = Data.of(variables, codes, np.array([20, 20, 1, 0]))
    parted = Data.of(variables, codes, np.array([20_000, 20_000, 999, 1]), 0.001)
    assert Scorer(parted, score).family(0, [1]) == pytest.approx(Scorer(whole, score).family(0, [1]), abs=0.02)


def test_draws_are_fewer_where_they_would_cost_much():
    few, many = cases(CHAIN, 500, [0.1] * 5), cases(model_of([()] * 40, [COIN] * 40), 20_000, [0.5] * 40)
    dense = tuple(tuple(range(max(v - 12, 0), v)) for v in range(40))
    assert (most_draws(few, 3, "normal"), most_draws(few, 3, "quick"), most_draws(many, 9, "normal")) == (32, 4, 1)
    assert most_draws(cases(model_of([()] * 40, [COIN] * 40), 500, [0.1] * 40), 3, "normal", dense) == 1


def test_a_consensus_keeps_the_rules():
    data, allowed = cases(CHAIN, 2000, [0] * 5), np.triu(np.ones((5, 5), bool), 1)
    assert consensus(data, Rules(allowed, frozenset({(0, 4)})), (), 7, 0) == ((), (0,), (1,), (2,), (0, 3))


@pytest.mark.parametrize("seed", range(4))
def test_a_consensus_is_the_same_one_of_equivalent_graphs(seed):
    assert consensus(cases(CHAIN, 2000, [0] * 5), Rules.free(5), (), 4, seed) == CHAIN.graph


def test_weak_links_beside_gaps_do_not_hang_on_the_seed():
    """Twenty pairs are so weakly linked that many lie near the cost of an edge, where one draw would decide."""
    weak = [[0.56, 0.44], [0.44, 0.56]]
    model = model_of([family for v in range(0, 40, 2) for family in ((), (v,))], [COIN, weak] * 20)
    data, rules = cases(model, 1500, [0.12] * 40), Rules.free(40)
    graphs = [learn(completed(data, rules, seed=seed), rules, effort="quick")[0] for seed in range(3)]
    assert 4 <= len(edges_of(graphs[0])) <= 16
    assert max(shd(a, b) for a, b in itertools.combinations(graphs, 2)) <= 1


def test_a_part_of_a_case_is_left_out_whole():
    data = Data.of(CHAIN.variables[:1], np.array([[0, 1]]), np.array([12, 1]), 0.25)
    assert _leave_one_out(data, 0, []) == pytest.approx(3 * np.log(2.5 / 3.25) + 0.25 * np.log(0.5 / 4), abs=1e-6)
