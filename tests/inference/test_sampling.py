import numpy as np
import pytest
from hypothesis import given, settings
from scipy.stats import chisquare

from bnspec.core.diagnostics import BnspecError
from bnspec.inference import sample as module
from bnspec.inference.exact import posterior
from bnspec.inference.importance import estimate, estimate_marginals
from bnspec.inference.sample import batches, sample
from tests.inference.oracles import (
    awkward_model,
    brute_weights,
    grid,
    model_of,
    onto,
    quick,
    random_question,
    seeds,
    witnesses,
)
from tests.support import brute_joint, random_model


@pytest.mark.parametrize("seed", range(8))
def test_samples_follow_the_joint(seed):
    model = awkward_model(np.random.default_rng(seed))
    joint = brute_joint(model)
    counts = np.bincount(np.ravel_multi_index(sample(model, 200_000, seed), joint.shape), minlength=joint.size)
    possible = joint.ravel() > 0
    assert not counts[~possible].any()
    assert possible.sum() == 1 or chisquare(counts[possible], 200_000 * joint.ravel()[possible]).pvalue > 1e-4


def test_rows_depend_on_the_seed_alone(monkeypatch):
    model = random_model(0)
    whole = sample(model, 2000, 1)
    monkeypatch.setattr(module, "_BATCH_CELLS", 1500)
    assert np.array_equal(np.hstack(list(batches(model, 1000, 1))), whole[:, :1000])
    assert not np.array_equal(sample(model, 2000, 2), whole)
    assert sample(model, 0, 1).shape == (5, 0)


def test_a_sample_past_the_limit_is_refused():
    with pytest.raises(BnspecError, match="sample-too-large"):
        sample(random_model(0), 10**12, 0)


@settings(quick, max_examples=80)
@given(seeds)
def test_estimates_lie_within_their_errors(seed):
    rng = np.random.default_rng(seed)
    model = awkward_model(rng)
    evidence, do = random_question(rng, model)
    targets, weights = rng.permutation(len(model.variables))[:2].tolist(), brute_weights(model, evidence, do)
    if weights.any():
        values, errors = estimate(model, targets, evidence, do, 10_000, seed)
        assert (abs(values - onto(weights, targets) / weights.sum()) <= 6 * errors + 1e-12).all()
        assert errors.max() < 0.02
    else:
        with pytest.raises(BnspecError, match="impossible-evidence"):
            estimate(model, targets, evidence, do, 10_000, seed)


def test_errors_have_the_right_size_under_much_evidence():
    model = grid(6)
    evidence = {v: int(state) for v, state in enumerate(sample(model, 1, 0)[:, 0]) if v % 3 == 2}
    exact = posterior(model, [21], evidence)[0]
    runs = (estimate(model, [21], evidence, {}, 3000, seed) for seed in range(50))
    assert 0.5 < np.mean([((values[0] - exact) / errors[0]) ** 2 for values, errors in runs]) < 1.7


def test_weights_do_not_underflow():
    values, errors = estimate(witnesses(1001), [0], {v: int(v > 501) for v in range(1, 1002)}, {}, 2000, 0)
    assert abs(values[0] - 0.9) < 4 * errors[0] < 0.05


def test_evidence_that_the_samples_never_meet_is_an_error():
    model = model_of([(), (0,)], [[[1 - 1e-12, 1e-12]], np.eye(2)])
    with pytest.raises(BnspecError, match="too-few-samples"):
        estimate(model, [0], {1: 1}, {}, 1000, 0)


@settings(quick, max_examples=60)
@given(seeds)
def test_all_marginals_lie_within_their_errors(seed):
    rng = np.random.default_rng(seed)
    model = awkward_model(rng)
    evidence, do = random_question(rng, model)
    if (weights := brute_weights(model, evidence, do)).any():
        for v, (values, errors) in enumerate(estimate_marginals(model, evidence, do, 10_000, seed)):
            assert (abs(values - onto(weights, [v]) / weights.sum()) <= 6 * errors + 1e-12).all()
            assert errors.max() < 0.02
    else:
        with pytest.raises(BnspecError, match="impossible-evidence"):
            estimate_marginals(model, evidence, do, 10_000, seed)


def test_tables_that_the_evidence_does_not_move_add_no_noise():
    """A chain that forgets its start at once, so only its last table is worth learning."""
    forgetful = np.full((4, 4), 0.25)
    finding = [[0.01, 0.99]] * 3 + [[0.97, 0.03]]
    model = model_of([(), *((v,) for v in range(1000))], [forgetful[:1], *[forgetful] * 999, finding])
    values, errors = estimate(model, [999], {1000: 0}, {}, 2000, 0)
    assert abs(values[3] - 0.97) < 4 * errors[3] < 0.03
