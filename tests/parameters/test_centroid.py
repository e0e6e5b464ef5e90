"""The prior of `camap` and `qmap`, against centroids that are known exactly."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

from bnspec.core.executor import Executor
from bnspec.parameters.constraints import centroid, sampler
from tests.parameters.families import Family, worst_breach

ROW, PAIR, WIDE, SQUARE = Family(3), Family(2, 2), Family(3, 2), Family(2, 2, 2)
A, B = (0, 1), (1, 1)


def prior(family, constraints, **options):
    fit = family.fit(0, constraints, method="qmap", **options)
    assert not fit.warnings
    assert worst_breach(family.variables, family.parents, constraints, fit.priors[0]) <= 1e-9
    return fit.priors[0]


@pytest.mark.parametrize(
    ("family", "constraints", "second_state"),
    [
        (PAIR, [PAIR.order(A, B)], [1 / 3, 2 / 3]),
        (PAIR, [PAIR.order(A, B, margin=0.4)], [0.2, 0.8]),
        (PAIR, [PAIR.says({A: 1, B: 2}, "<=", 1)], [1 / 3, 1 / 6]),
        (ROW, [ROW.order((0, 1), (0, 0)), ROW.order((0, 2), (0, 1))], [5 / 18]),
        (PAIR, [PAIR.between(A, 0.3, 0.3 + 1e-9), PAIR.order(A, B)], [0.3, 0.65]),
        (PAIR, [PAIR.order(A, B), PAIR.order(B, A, margin=-1e-7), PAIR.between(A, 0, 0.5)], [0.25, 0.25]),
        (PAIR, [PAIR.says({A: 1}, "=", 0.3), PAIR.says({B: 1}, "=", 0)], [0.3, 0]),
        (SQUARE, [SQUARE.increases(1), SQUARE.increases(2), SQUARE.tie((1, 1), (2, 1))], [0.25, 0.5, 0.5, 0.75]),
        (PAIR, [PAIR.order(A, B), PAIR.order(B, A), PAIR.between(A, 0.6, 1)], [0.8, 0.8]),
        # At a shared value a, the rest of each row is a segment of length 1 - a, so a is Beta(1, 3).
        (WIDE, [WIDE.tie(A, B)], [0.25, 0.25]),
    ],
    ids=["order", "margin", "triangle", "sorted", "thin", "thin slant", "point", "tie", "implied tie", "wide tie"],
)
def test_simple_polytopes(monkeypatch, family, constraints, second_state):
    assert prior(family, constraints)[:, 1] == pytest.approx(second_state, abs=1e-6)
    monkeypatch.setattr(centroid, "_EXACT_DIMENSIONS", -1)
    assert prior(family, constraints)[:, 1] == pytest.approx(second_state, abs=0.003)


def test_a_small_region_is_exact_beside_a_sampled_one():
    family = Family(2, 10)
    found = prior(family, [family.order((row, 1), (row + 1, 1)) for row in range(9) if row != 3])[:, 1]
    assert found[:4] == pytest.approx(np.arange(1, 5) / 5, abs=1e-6)
    assert found[4:] == pytest.approx(np.arange(1, 7) / 7, abs=0.003)


@pytest.mark.parametrize("top", [1, 1e-4, 1e-9])
def test_order_statistics_below_any_bound(top):
    family = Family(2, 6)
    found = prior(family, [family.increases(1), family.says({(5, 1): 1}, "<=", top)])
    assert found[:, 1] / top == pytest.approx(np.arange(1, 7) / 7, abs=0.003 if top == 1 else 0.025)


def test_one_program_gives_every_region_starts_far_apart(monkeypatch):
    family, solved, solve = Family(2, 4), [], cp.Problem.solve
    constraints = [family.between((0, 1), 0.6, 1), family.between((1, 1), 0, 1e-9), family.order((2, 1), (3, 1))]
    feasible = family.fitter(constraints)._problem.feasible
    monkeypatch.setattr(cp.Problem, "solve", lambda *args, **options: solved.append(solve(*args, **options)))
    stack = feasible.stack
    starts = centroid.spread_starts(feasible, feasible.centre(np.ones(len(stack.faces.bounds))), [1, 2, 3])
    assert len(solved) == 1 and (starts > 0).all()
    points = starts[:, stack.floors]
    assert all(stack.faces.slack(point) == pytest.approx(start) for point, start in zip(points, starts, strict=True))
    spans = np.ptp(points[:, 1::2], axis=0)
    assert [spans[0] / 0.4, spans[1] / 1e-9, max(spans[2:])] == pytest.approx([0.9] * 3)


def test_r_hat_sees_chains_that_differ_or_drift():
    draws = np.random.default_rng(0).standard_normal((4, 4000, 4))
    draws[:2, :, 1] += 1
    draws[:, 2000:, 2] += 1
    draws[:, :, 3] = 0.3
    # Four of the eight halves have mean 1, and four mean 0: a variance of 2/7.
    assert centroid.split_r_hat(draws) == pytest.approx([1, (9 / 7) ** 0.5, (9 / 7) ** 0.5, 1], abs=0.01)


def along_the_axes(monkeypatch):
    """Leaves the chains only moves that change one row, which can hardly travel along a slanting strip."""

    def chains(feasible, *args):
        [chain] = sampler.chains(feasible, *args)
        rates = -feasible.stack.faces.matrix.toarray() @ np.array([[-1.0, 1, 0, 0], [0, 0, -1, 1]]).T
        moves, faces = np.nonzero(rates.T)
        starts = np.searchsorted(moves, [0, 1, 2])
        return [replace(chain, starts=starts, faces=faces.copy(), slopes=rates[faces, moves], powers=np.zeros((2, 2)))]

    monkeypatch.setattr(centroid, "chains", chains)
    monkeypatch.setattr(centroid, "_EXACT_DIMENSIONS", -1)


@pytest.mark.parametrize("method", ["camap", "qmap"])
def test_a_stuck_chain_is_noticed(monkeypatch, method):
    """One chain alone stays where it starts, with a standard error near 0."""
    along_the_axes(monkeypatch)
    strip = [PAIR.order(A, B), PAIR.order(B, A, margin=-1e-7)]
    fit = PAIR.fit(0, strip, method=method)
    [warning] = fit.warnings
    assert (warning.code, warning.spans) == ("not-converged", (strip[0].origin.span,))
    assert "disagree" in warning.message
    assert fit.priors[0] == pytest.approx(0.5, abs=0.01)
    assert worst_breach(PAIR.variables, PAIR.parents, strip, fit.tables[0]) <= 1e-9


def test_slow_chains_run_on_until_they_agree(monkeypatch):
    along_the_axes(monkeypatch)
    strip = [PAIR.order(A, B), PAIR.order(B, A, margin=-0.1), PAIR.between(A, 0, 0.5)]
    assert prior(PAIR, strip)[:, 1] == pytest.approx([0.25, 0.3], abs=0.01)


def test_threads_do_not_change_a_byte(monkeypatch):
    monkeypatch.setattr(centroid, "_EXACT_DIMENSIONS", -1)
    family = Family(3, 6)
    constraints = [family.order((row, 1), (row + 1, 1)) for row in (0, 2, 4)]
    assert len({prior(family, constraints, executor=Executor(jobs)).tobytes() for jobs in (1, 2, 5)}) == 1
