import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

from bnspec.core.diagnostics import BnspecError
from bnspec.inference import contract
from bnspec.inference import elimination as plan
from bnspec.inference import reduction as question
from bnspec.inference.draws import Draws
from bnspec.inference.exact import marginals, most_probable, posterior
from bnspec.inference.rows import predict_one
from tests.inference.oracles import (
    awkward_model,
    brute_weights,
    grid,
    model_of,
    onto,
    quick,
    random_question,
    random_tables,
    seeds,
    witnesses,
)
from tests.support import brute_joint, random_model


@pytest.mark.parametrize(
    "forced",
    [{}, {(contract, "_SMALL_CELLS"): 0}, {(contract, "_SAFE_TOTAL"): 2}, {(plan, "_CELLS_PER_FACTOR"): 0}],
    ids=["default", "matrices", "logarithms", "careful plans"],
)
@quick
@given(seeds)
def test_answers_equal_enumeration(forced, seed):
    rng = np.random.default_rng(seed)
    model = awkward_model(rng)
    evidence, do = random_question(rng, model)
    targets = rng.permutation(len(model.variables))[: rng.integers(0, 4)].tolist()
    weights = brute_weights(model, evidence, do)
    with pytest.MonkeyPatch.context() as patch:
        for (module, name), value in {(plan, "_LAST_CELLS"): rng.choice([0, 10, 400]), **forced}.items():
            patch.setattr(module, name, value)
        if not weights.any():
            for ask in (lambda *args: posterior(args[0], targets, *args[1:]), marginals, most_probable):
                with pytest.raises(BnspecError, match="impossible-evidence"):
                    ask(model, evidence, do)
            return
        joint = weights / weights.sum()
        np.testing.assert_allclose(
            posterior(model, targets, evidence, do), onto(joint, targets), atol=1e-12, strict=True
        )
        for v, marginal in enumerate(marginals(model, evidence, do)):
            np.testing.assert_allclose(marginal, onto(joint, [v]), atol=1e-12)
        states, probability = most_probable(model, evidence, do)
    assert probability == pytest.approx(joint.max())
    assert joint[tuple(states.get(v, slice(None)) for v in range(joint.ndim))].sum() == pytest.approx(joint.max())


@quick
@given(seeds)
def test_compiled_answers_equal_enumeration(seed):
    rng = np.random.default_rng(seed)
    model = awkward_model(rng)
    (evidence, _), target = random_question(rng, model), int(rng.integers(len(model.variables)))
    masses = onto(brute_weights(model, evidence, {}), [target])
    if masses.any():
        answer = posterior(model, [target], evidence, compiled=True)
        np.testing.assert_allclose(answer, masses / masses.sum(), atol=1e-12)
    else:
        with pytest.raises(BnspecError, match="impossible-evidence"):
            posterior(model, [target], evidence, compiled=True)


@quick
@given(seeds)
def test_compiled_interventions_equal_enumeration(seed):
    rng = np.random.default_rng(seed)
    model = awkward_model(rng)
    target, *others = rng.permutation(len(model.variables)).tolist()
    states = [(v, int(rng.integers(model.variables[v].size))) for v in others]
    do, evidence = dict(states[::3]), dict(states[1::3])
    masses, found = onto(brute_weights(model, evidence, do), [target]), predict_one(model, target, evidence, do)
    assert bool(found) == masses.any()
    if found:
        np.testing.assert_allclose(found[0], masses / masses.sum(), atol=1e-12)


def test_impossible_evidence_is_named_though_the_target_does_not_need_it():
    coin, either = [[0.5, 0.5]], [[1, 0], [0, 1], [0, 1], [0, 1]]
    model = model_of([(), (), (0, 1), (), ()], [coin, coin, either, coin, coin])
    with pytest.raises(BnspecError, match="gives `X0=s0`, `X1=s0`, `X2=s1` probability 0"):
        posterior(model, [3], {0: 0, 1: 0, 2: 1, 4: 0})


def test_thousands_of_observations_that_cancel_out():
    evidence = {v: int(v > 1501) for v in range(1, 3002)}
    np.testing.assert_allclose(posterior(witnesses(3001), [0], evidence), [0.9, 0.1])
    np.testing.assert_allclose(marginals(witnesses(3001), evidence)[-1], [0.9, 0.1])
    assert most_probable(witnesses(3001), evidence) == ({0: 0, 3002: 0}, pytest.approx(0.9))


def test_one_certain_observation_outweighs_a_thousand_others():
    evidence = dict.fromkeys(range(1, 1001), 0) | {1001: 1}
    assert posterior(witnesses(1000), [0], evidence).tolist() == [0, 1]


def test_a_long_chain_equals_the_power_of_its_matrix():
    step = np.array([[0.999, 0.001], [0.002, 0.998]])
    model = model_of([(), *((v,) for v in range(1500))], [[[1, 0]], *[step] * 1500])
    expected = np.linalg.matrix_power(step, 1500)[0]
    np.testing.assert_allclose(posterior(model, [1500]), expected)
    np.testing.assert_allclose(marginals(model)[1500], expected)


def test_more_parents_than_numpy_has_axes():
    model = model_of([*[()] * 71, range(71)], [[[0.25, 0.75]], *[[[1]]] * 70, [[0.2, 0.8], [0.6, 0.4]]])
    np.testing.assert_allclose(posterior(model, [0, 5], {71: 0}), [[0.1], [0.9]])


def test_too_wide_a_graph_is_refused_with_size_cause_and_way_out():
    model = grid(40)
    with pytest.raises(BnspecError, match=r"(?s)GB of tables.*limit is 2.0 GB.*ties \d+ variables.*--samples"):
        posterior(model, [1599])
    for ask in (marginals, most_probable):
        with pytest.raises(BnspecError, match="inference-too-large"):
            ask(model)
    np.testing.assert_allclose(posterior(model, [1]), model.tables[0][0] @ model.tables[1])


def test_bad_targets_are_refused():
    with pytest.raises(BnspecError, match="`X1` more than once"):
        posterior(witnesses(2), [1, 0, 1])
    with pytest.raises(BnspecError, match="table-too-large"):
        posterior(witnesses(30), range(30))


def test_one_plan_serves_other_states_and_other_tables(monkeypatch):
    model, rng = random_model(3), np.random.default_rng(0)
    posterior(model, [0], {4: 0})
    monkeypatch.delattr(question, "best_plan")
    draws = [random_tables(rng, model.graph, [variable.size for variable in model.variables]) for _ in range(3)]
    for tables, answer in zip(draws, Draws(model, draws).posterior([0], {4: 1}, {}), strict=True):
        expected = onto(brute_joint(replace(model, tables=tables)), [0, 4])[:, 1]
        np.testing.assert_allclose(answer, expected / expected.sum())


def test_a_single_question_imports_nothing_heavy():
    modules = ", ".join(f"bnspec.inference.{name}" for name in ("exact", "sensitivity"))
    code = f"import sys, {modules}; print(*{{'numba', 'pandas', 'scipy'}} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""
