import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from bnspec.core.executor import Executor
from bnspec.core.knowledge import Constraint, ExpertTable, Relation, TableKnowledge, Term
from bnspec.data.coded import Data
from bnspec.inference import rows as predict
from bnspec.inference.sample import sample
from bnspec.parameters.em.e_step import ImpossibleCase
from bnspec.parameters.em.iteration import estimate
from bnspec.parameters.fit import Fitter
from bnspec.parameters.methods import METHODS
from tests.inference.oracles import model_of, restricted, with_gaps
from tests.support import brute_joint, origin

PAIR = model_of([(), (0,)], [[[0.6, 0.4]], [[0.8, 0.2], [0.25, 0.75]]])
STAR = model_of([(), (0,), (0,), (0,)], [PAIR.tables[0], *[PAIR.tables[1]] * 3])
NO_KNOWLEDGE = TableKnowledge()


def cases(model, rows, fractions, seed=0):
    codes = with_gaps(np.random.default_rng(seed), model, sample(model, rows, seed), np.array(fractions)[:, None])
    return Data.of(model.variables, codes)


def at_least(child, bound, parent_state=1):
    relation = Relation((Term(-1, (1,), ((0, parent_state),)),), -bound)
    return TableKnowledge((Constraint(child, (relation,), "range", origin()),))


def fitted(model, data, knowledge=NO_KNOWLEDGE, method="map", seed=0, **options):
    return estimate(data, Fitter(model.variables, model.graph, knowledge, method=method), seed, **options)


def test_em_finds_the_maximum_of_the_likelihood():
    data = cases(PAIR, 5000, [0.5, 0.4])

    def loss(logits):
        p = expit(logits)
        joint = brute_joint(replace(PAIR, tables=(np.c_[p[:1], 1 - p[:1]], np.c_[p[1:], 1 - p[1:]])))
        rows = [{v: state for v, state in enumerate(row) if state < 2} for row in data.codes.T]
        return -data.weights @ np.log([restricted(joint, row).sum() for row in rows])

    best = minimize(loss, np.zeros(3))
    fit, record = fitted(PAIR, data, method="ml")
    np.testing.assert_allclose(np.concatenate([table[:, 0] for table in fit.tables]), expit(best.x), atol=1e-3)
    assert record.converged
    assert record.log_likelihood == pytest.approx(-best.fun, abs=0.01)
    assert record.missing_cells == (data.codes == 2).sum(axis=0) @ data.weights


def test_gaps_that_depend_on_a_known_cell_leave_no_bias():
    codes = sample(PAIR, 20_000, 0)
    codes[0, (codes[1] == 1) & (np.arange(20_000) % 10 > 0)] = 2
    fit, _ = fitted(PAIR, Data.of(PAIR.variables, codes), method="posterior")
    np.testing.assert_allclose(np.vstack(fit.tables), np.vstack(PAIR.tables), atol=0.03)


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if method.constrained])
def test_a_false_constraint_holds_and_is_rejected(method):
    fit, _ = fitted(PAIR, cases(PAIR, 2000, [0.3, 0.3]), at_least(1, 0.9), method)
    assert fit.tables[1][1, 1] >= 0.9 - 1e-9
    assert fit.verdicts[0].rejected


def test_a_case_against_a_constraint_of_certainty_is_not_dropped():
    data = Data.of(PAIR.variables, np.array([[1, 1, 0, 2], [0, 1, 0, 1]]), np.array([10, 10, 20, 1]))
    fit, _ = fitted(PAIR, data, at_least(1, 1.0), "cml")
    assert fit.tables[0][0, 1] == pytest.approx(21 / 41, abs=0.02)
    assert fit.verdicts[0].rejected


@pytest.mark.parametrize("flipped", [False, True])
@pytest.mark.parametrize("said_by", ["constraint", "table"])
def test_the_expert_names_the_states_of_a_hidden_variable(said_by, flipped):
    rows = PAIR.tables[1][::-1] if flipped else PAIR.tables[1]
    table = TableKnowledge(tables={1: ExpertTable(1, (0,), rows, 10, origin())})
    knowledge = table if said_by == "table" else at_least(1, 0.55, int(not flipped))
    fit, record = fitted(STAR, cases(STAR, 20_000, [1, 0.1, 0, 0]), knowledge, "cml", intervals=False)
    np.testing.assert_allclose(fit.tables[3], rows, atol=0.03)
    assert record.hidden == ("X0",)


def test_restarts_find_each_of_several_hidden_variables():
    graph = [tuple(4 * part + p for p in parents) for part in range(3) for parents in STAR.graph]
    model = model_of(graph, STAR.tables * 3)
    fit, _ = fitted(model, cases(model, 10_000, [1, 0, 0, 0] * 3), intervals=False)
    for v in (1, 5, 9):
        np.testing.assert_allclose(np.sort(fit.tables[v][:, 1]), [0.2, 0.75], atol=0.04)


def test_a_leaf_is_worth_its_known_cells():
    data = cases(PAIR, 1000, [0, 0.9])
    assert fitted(PAIR, data)[1].worth == {"X0": 1000, "X1": data.weights[data.codes[1] < 2].sum()}


def test_intervals_are_as_wide_as_the_estimates_vary():
    fits = [fitted(PAIR, cases(PAIR, 3000, [0.9, 0], seed), seed=seed)[0] for seed in range(40)]
    covered = [(f.lower[v] <= PAIR.tables[v]) & (PAIR.tables[v] <= f.upper[v]) for f in fits for v in (0, 1)]
    assert 0.8 < np.vstack(covered).mean() < 0.98


def test_a_case_that_no_filling_allows_is_an_error():
    tables = {v: ExpertTable(v, (0,), np.eye(2), math.inf, origin(line=v)) for v in (1, 2)}
    data = Data.of(STAR.variables, np.array([[0, 2], [0, 0], [0, 1], [1, 1]]))
    with pytest.raises(ImpossibleCase, match="a case with `X1=s0`, `X2=s1`, which") as caught:
        fitted(STAR, data, TableKnowledge(tables=tables))
    assert [span.line for span in caught.value.diagnostics[0].spans] == [1, 2]
    assert caught.value.known == ((1, 0), (2, 1), (3, 1))


def test_workers_do_not_change_a_bit(monkeypatch):
    monkeypatch.setattr(predict, "_BATCH_CELLS", 100)
    data = cases(STAR, 300, [0.3] * 4)
    one, two = (fitted(STAR, data, executor=Executor(jobs), intervals=False)[0] for jobs in (1, 2))
    assert np.array_equal(np.vstack(one.tables), np.vstack(two.tables))


@pytest.mark.parametrize("hits", [0.5, 0.8, 0.95])
@pytest.mark.parametrize(("whole", "exact_cells", "error"), [(200, 200, 0.1), (40, 200, 0.2), (2000, 0, 0.15)])
def test_a_root_known_in_some_cases_has_the_exact_intervals(hits, whole, exact_cells, error, monkeypatch):
    monkeypatch.setattr("bnspec.parameters.em.iteration._EXACT_CELLS", exact_cells)
    joint = np.array([[0.7 * hits, 0.7 * (1 - hits)], [0.3 * (1 - hits), 0.3 * hits]])
    counts = np.vstack([whole * joint, 2000 * joint.sum(axis=0)]).round().astype(int)
    codes = np.repeat(np.array(list(np.ndindex(3, 2))), counts.ravel(), axis=0).T
    # The likelihood factorises into Betas for the child, and for the root given the child.
    rng = np.random.default_rng(0)
    child = rng.beta(*counts.sum(axis=0)[::-1] + 1, 50_000)
    low, high = (rng.beta(*counts[[1, 0], k] + 0.5, 50_000) for k in (0, 1))
    root = child * high + (1 - child) * low
    wanted = [np.ptp(np.quantile(each, [0.05, 0.95])) for each in (root, child * high / root)]
    for seed in range(3):
        fit, _ = fitted(PAIR, Data.of(PAIR.variables, codes), method="posterior", seed=seed)
        assert [(fit.upper[v] - fit.lower[v])[-1, 1] for v in (0, 1)] == pytest.approx(wanted, rel=error)
