import numpy as np
import pytest
from hypothesis import given

from bnspec.core.diagnostics import BnspecError
from bnspec.core.graph import ancestors
from bnspec.inference import rows as module
from bnspec.inference.exact import posterior
from bnspec.inference.rows import Expectation, log_likelihood, predict
from bnspec.inference.sample import sample
from tests.inference.oracles import awkward_model, grid, model_of, onto, quick, restricted, seeds, with_gaps, witnesses
from tests.support import brute_joint


def known(model, row, but=None):
    return {v: int(state) for v, state in enumerate(row) if state < model.variables[v].size and v != but}


def give_up(net, rows, *arguments):
    arguments[-3][:] = np.nan
    return len(rows)


@pytest.mark.parametrize("wide", [False, True])
@quick
@given(seeds)
def test_rows_equal_enumeration(wide, seed):
    rng = np.random.default_rng(seed)
    model = awkward_model(rng)
    joint, target = brute_joint(model), int(rng.integers(len(model.variables)))
    codes = np.array([rng.integers(size, size=8) for size in joint.shape], np.uint8)
    codes, weights = with_gaps(rng, model, codes, rng.random()), rng.integers(1, 5, 8)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "_BATCH_CELLS", 25)
        if wide:
            patch.setattr(module, "eliminate", give_up)
        answers, logs = predict(model, target, codes), log_likelihood(model, codes)
        counts, total = Expectation(model, codes, weights)(model.tables)
    expected = [np.zeros(table.shape) for table in model.tables]
    for r, row in enumerate(codes.T):
        masses = onto(restricted(joint, known(model, row, but=target)), [target])
        np.testing.assert_allclose(answers[r], masses / (masses.sum() or 1), atol=1e-12)
        masses = restricted(joint, known(model, row))
        np.testing.assert_allclose(np.exp(logs[r]), masses.sum())
        for v in ancestors(model.graph, [*known(model, row), *np.flatnonzero(np.array(joint.shape) == 1)]):
            family = onto(masses, [*model.graph[v], v]).reshape(expected[v].shape)
            expected[v] += weights[r] * family / (masses.sum() or 1)
    np.testing.assert_allclose(counts, np.concatenate(expected, axis=None), atol=1e-12)
    assert total == pytest.approx(logs @ weights)


def test_no_rows():
    assert predict(witnesses(2), 0, np.empty((4, 0), np.uint8)).shape == (0, 2)


def test_rows_with_thousands_of_cells_do_not_underflow():
    rows = np.array([[2, *[0] * 1501, *[1] * 1500, 2], [2, *[0] * 3001, 1]], np.uint8)
    np.testing.assert_allclose(predict(witnesses(3001), 0, rows.T), [[0.9, 0.1], [0, 1]])
    expected = np.log(0.5) + np.array([1500 * np.log(0.09), 3001 * np.log(0.1)])
    np.testing.assert_allclose(log_likelihood(witnesses(3001), rows.T), expected)


def test_variables_with_hundreds_of_states():
    table = np.random.default_rng(0).dirichlet([1] * 300, 2)
    answer = predict(model_of([(), (0,)], [[[0.5, 0.5]], table]), 0, np.array([[2, 2], [299, 300]], np.uint16))
    np.testing.assert_allclose(answer, [table[:, 299] / table[:, 299].sum(), [0.5, 0.5]])


@pytest.mark.parametrize(("side", "fraction"), [(40, 0.4), (14, 0.98)])
def test_wide_graphs_agree_with_single_queries(side, fraction):
    model, target = grid(side), side * side // 2
    codes = with_gaps(np.random.default_rng(0), model, sample(model, 3, 0), fraction)
    codes[-1] = 0
    expected = [posterior(model, [target], known(model, row, but=target)) for row in codes.T]
    np.testing.assert_allclose(predict(model, target, codes), expected)


def test_a_row_past_the_limit_is_refused():
    with pytest.raises(BnspecError, match="too many linked gaps"):
        predict(grid(40), 1599, np.full((1600, 1), 2, np.uint8))
