import itertools
import math

import numpy as np
import pytest

from bnspec.core.diagnostics import BnspecError
from bnspec.core.equivalence import shd
from bnspec.core.executor import Executor
from bnspec.core.graph import edges_of, from_edges
from bnspec.core.knowledge import Rules
from bnspec.core.tables import MAX_TABLE_CELLS
from bnspec.structure.beliefs import weigh
from bnspec.structure.bootstrap import bootstrap
from bnspec.structure.scores import scorer as scorer_module
from bnspec.structure.scores.local import KINDS
from bnspec.structure.scores.priors import log_odds
from bnspec.structure.scores.scorer import Scorer
from bnspec.structure.search import orders as search_module
from bnspec.structure.search.step import learn
from tests.structure.enumeration import all_graphs, belief, log_likelihood, obeys, rules_around, sampled, table
from tests.support import needs_shared

methods = pytest.mark.parametrize("method", ["search", "hill_climb"])
PAIR = [[0, 0, 1, 1], [0, 1, 0, 1]]
TRIPLE = np.array(list(itertools.product((0, 1), repeat=3))).T


def posterior(scorer, graph, beliefs=()):
    odds = log_odds(beliefs, scorer.edge_cost)
    prior = sum(odds[edge] + scorer.edge_cost for edge in edges_of(graph) if edge in odds)
    return sum(scorer.family(v, parents) for v, parents in enumerate(graph)) + prior


@pytest.mark.parametrize("score", KINDS)
def test_search_finds_the_best_graph_within_rules_and_beliefs(score):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        model, data = sampled(seed, 4, 300, max_parents=3)
        rules = rules_around(model.graph, rng) if seed % 2 else Rules.free(4)
        beliefs = [belief(*rng.choice(4, 2, replace=False).tolist(), 0.95, bool(k)) for k in range(seed % 4)]
        scorer = Scorer(data, score)
        best = max(posterior(scorer, graph, beliefs) for graph in all_graphs(4) if obeys(graph, rules))
        graph, record = learn(data, rules, beliefs, score=score)
        assert obeys(graph, rules)
        assert posterior(scorer, graph, beliefs) == pytest.approx(best, abs=1e-4)
        assert record.total == scorer.total(graph)


@pytest.mark.parametrize("seed", range(5))
def test_no_single_step_improves_on_hill_climbing(seed):
    model, data = sampled(seed, 7, 1000, max_parents=3)
    rules, scorer = rules_around(model.graph, np.random.default_rng(seed)), Scorer(data, "bic")
    graph, record = learn(data, rules, method="hill_climb", score="bic")
    edges = set(edges_of(graph))
    for a, b in itertools.permutations(range(7), 2):
        other = from_edges(7, (edges ^ {(a, b)}) - {(b, a)})
        assert not obeys(other, rules) or scorer.total(other) <= record.total + 1e-4


@methods
@pytest.mark.parametrize("seed", range(6))
def test_rules_hold_and_a_start_is_never_made_worse(method, seed):
    model, data = sampled(seed, 25, 1500, max_parents=4)
    rules = rules_around(model.graph, np.random.default_rng(seed))
    graph, record = learn(data, rules, method=method, effort="quick", start=model.graph)
    assert obeys(graph, rules)
    assert record.total >= Scorer(data).total(model.graph)
    tight = Rules(rules.allowed, frozenset(), seed % 3)
    assert obeys(learn(data, tight, method=method, effort="quick")[0], tight)


def test_a_start_that_breaks_the_rules_is_refused():
    with pytest.raises(ValueError, match="breaks the rules"):
        learn(table(PAIR), Rules(np.zeros((2, 2), bool)), start=((), (0,)))


def test_the_result_depends_neither_on_threads_nor_on_how_the_work_is_cut(monkeypatch):
    _, data = sampled(0, 40, 3000, max_parents=4)
    expected = learn(data, Rules.free(40), seed=5)
    assert learn(data, Rules.free(40), seed=5, executor=Executor(3)) == expected
    for module in (scorer_module, search_module):
        monkeypatch.setattr(module, "WORK_A_CALL", 100_000)
    assert learn(data, Rules.free(40), seed=5) == expected


def test_a_parent_that_matters_only_jointly_is_found_among_many():
    rng = np.random.default_rng(0)
    codes = rng.integers(2, size=(60, 3000))
    codes[1] = rng.random(3000) < 0.2
    codes[2] = codes[0] ^ codes[1] ^ (rng.random(3000) < 0.05)
    graph, _ = learn(table(codes), Rules.free(60))
    assert any({v, *parents} == {0, 1, 2} for v, parents in enumerate(graph))


@methods
@pytest.mark.parametrize("score", KINDS)
def test_degenerate_data(method, score):
    def edges(data):
        return edges_of(learn(data, Rules.free(len(data.variables)), method=method, score=score)[0])

    assert edges(table([[0, 1, 1]])) == []
    assert edges(table([[0], [1], [0]], sizes=[2, 3, 4])) == []
    assert edges(table(PAIR, [0, 0, 0, 0])) == []
    assert [set(edge) for edge in edges(table([[0, 0], [0, 1], [0, 1]], [50, 50]))] == [{1, 2}]
    for scale in (10**9, 10**13, 10**16):
        assert edges(table(PAIR, [3 * scale, 21 * scale, 5 * scale, 35 * scale])) == []
        assert len(edges(table(PAIR, [3 * scale, 21 * scale, 5 * scale, 34 * scale]))) == 1


@methods
def test_beliefs_cannot_make_a_table_too_large(method):
    data = table(np.zeros((6, 1), int), sizes=[100] * 6)
    graph, _ = learn(data, Rules.free(6), [belief(p, 0, 1.0) for p in range(1, 6)], method=method, score="bdeu")
    assert graph[0]
    assert all(100 ** (1 + len(parents)) <= MAX_TABLE_CELLS for parents in graph)


@methods
def test_required_parents(method):
    required = frozenset((p, 0) for p in range(1, 40))
    rules = Rules(Rules.free(40).allowed, required)
    assert learn(table(np.zeros((40, 1), int)), rules, method=method)[0] == from_edges(40, required)
    with pytest.raises(BnspecError, match="table-too-large"):
        learn(table(np.zeros((40, 1), int), sizes=[2] * 40), rules, method=method)


@methods
@pytest.mark.parametrize(("cases", "verdict"), [(1, "kept"), (10**10, "dropped")])
def test_enough_data_overrule_a_wrong_belief(method, cases, verdict):
    for weights, held in [([2, 2, 2, 2], belief(1, 0, 0.95)), ([6, 1, 1, 6], belief(0, 1, 0.95, exists=False))]:
        data = table(PAIR, [cases * weight for weight in weights])
        rules = Rules.free(2) if held.exists else Rules(np.array([[False, True], [False, False]]))
        graph, _ = learn(data, rules, [held], method=method)
        assert [record.verdict for record in weigh(data, graph, rules, [held], "auto")] == [verdict]


def test_a_v_structure_reverses_a_belief_and_the_evidence_is_the_difference_in_score():
    data, rules = table(TRIPLE, [900, 100, 300, 700, 300, 700, 50, 950]), Rules.free(3)
    beliefs = [belief(2, 0), belief(1, 2), belief(0, 1, exists=False)]
    graph, _ = learn(data, rules, beliefs, score="bic")
    assert graph == ((), (), (0, 1))

    def gain(child, parent, others):
        fit = log_likelihood(data, child, [*others, parent]) - log_likelihood(data, child, others)
        return fit - 2 ** len(others) * math.log(4000) / 2

    records = weigh(data, graph, rules, beliefs, "bic")
    assert [record.verdict for record in records] == ["reversed", "kept", "kept"]
    expected = [gain(0, 2, []) - gain(2, 0, [1]), gain(2, 1, [0]), -gain(1, 0, [])]
    assert [record.evidence for record in records] == pytest.approx(expected, abs=1e-3)


def test_an_edge_that_would_close_a_cycle_has_no_weight_of_evidence():
    (record,) = weigh(table(TRIPLE), ((), (0,), (1,)), Rules.free(3), [belief(2, 0)])
    assert (record.verdict, record.evidence) == ("dropped", None)


@pytest.mark.parametrize("confidence", [0.2, 0.6, 0.9])
def test_a_confidence_is_the_prior_probability_of_the_edge(confidence):
    forward, backward = (math.exp(log_odds([belief(0, 1, confidence)], 3.0)[edge]) for edge in [(0, 1), (1, 0)])
    assert forward / (1 + forward + backward) == pytest.approx(confidence)
    assert backward < forward
    assert log_odds([belief(0, 1, confidence)] * 2)[0, 1] == pytest.approx(2 * math.log(forward))


def _step(data, seed):
    return learn(data, Rules.free(len(data.variables)), effort="quick", seed=seed)[0]


def test_bootstrap_counts_only_settled_directions():
    collider = table(TRIPLE, [900, 100, 300, 700, 300, 700, 50, 950])
    supports = bootstrap(_step, collider, 10, 0, Executor(2))
    assert supports == bootstrap(_step, collider, 10, 0)
    assert [(s.parent, s.child, s.linked) for s in supports[:2]] == [("X0", "X2", 1), ("X1", "X2", 1)]
    assert supports[0].forward > 0.7
    (pair,) = bootstrap(_step, table(PAIR, [90, 10, 10, 90]), 10, 0)
    assert (pair.linked, pair.forward, pair.backward, pair.open) == (1, 0, 0, 1)
    (pair,) = bootstrap(_step, table(PAIR, [90, 10, 10, 90]), 10, 0, beliefs=[belief(1, 0)])
    assert (pair.parent, pair.forward, pair.open) == ("X1", 1, 0)


def test_bootstrap_finds_a_weak_edge_only_sometimes():
    (pair,) = bootstrap(_step, table(PAIR, [60, 40, 40, 60]), 40, 0)
    assert 0.2 < pair.linked < 0.95


@needs_shared
def test_alarm_is_learned_almost_whole():
    from tests.benchmarks.peers import sample_case

    case = sample_case("alarm", 10_000, held_out=1)
    graph, record = learn(case.data, Rules.free(37))
    assert record.total >= Scorer(case.data).total(case.truth)
    assert shd(graph, case.truth) <= 4


def test_a_search_of_dense_columns_ends_on_its_count_of_looks(monkeypatch):
    rng = np.random.default_rng(0)
    data = table(1 * (rng.normal(size=600) + rng.normal(size=(25, 600)) > 0))
    whole = learn(data, Rules.free(25))[1].total
    monkeypatch.setitem(search_module._EFFORTS, "normal", search_module._Effort(10**6, 40, 12, 3))
    graph, record = learn(data, Rules.free(25))
    assert record.total == pytest.approx(whole, rel=0.005)
    monkeypatch.setattr(search_module, "WORK_A_CALL", 100_000)
    assert learn(data, Rules.free(25), executor=Executor(2))[0] == graph
