import itertools
import math

import numpy as np
import pytest
from scipy.stats import truncnorm

from bnspec.core.canonical import gate, noisy_max, ranked


def test_noisy_max_equals_enumeration_of_what_each_cause_does():
    rng = np.random.default_rng(0)
    causes, leak = [rng.dirichlet(np.ones(4), size) for size in (2, 3, 2)], rng.dirichlet(np.ones(4))
    expected = np.zeros((12, 4))
    for row, given in enumerate(itertools.product(*causes)):
        for effects in itertools.product(range(4), repeat=4):
            expected[row, max(effects)] += math.prod(p[k] for p, k in zip((*given, leak), effects, strict=True))
    np.testing.assert_allclose(noisy_max(causes, leak), expected)


def test_noisy_or_keeps_zeros_and_tiny_probabilities():
    flu, cold = np.array([[1, 0], [0.2, 0.8]]), np.array([[1, 0], [1, 1e-20]])
    np.testing.assert_allclose(noisy_max([flu, cold], np.array([1.0, 0.0]))[:, 1], [0, 1e-20, 0.8, 0.8], atol=0)


@pytest.mark.parametrize("variance", [0.001, 0.05, 10])
def test_ranked_is_a_truncated_normal_about_the_weighted_mean(variance):
    means = [(3 * a + b) / 4 for a in (1 / 4, 3 / 4) for b in (1 / 6, 3 / 6, 5 / 6)]
    scale = math.sqrt(variance)
    expected = [np.diff(truncnorm(-m / scale, (1 - m) / scale, m, scale).cdf(np.linspace(0, 1, 6))) for m in means]
    np.testing.assert_allclose(ranked([2, 3], [3, 1], variance, 5), expected, atol=1e-12)


def test_ranked_at_extreme_variances():
    np.testing.assert_allclose(ranked([3], [1], 1e-300, 3), np.eye(3))
    np.testing.assert_allclose(ranked([3], [1], 1e300, 4), 0.25)


def test_gates():
    active = [np.array([False, True]), np.array([True, False, True])]
    assert gate("and", active).tolist() == [[1 - p, p] for p in (0, 0, 0, 1, 0, 1)]
    assert gate("or", active).tolist() == [[1 - p, p] for p in (1, 0, 1, 1, 1, 1)]
