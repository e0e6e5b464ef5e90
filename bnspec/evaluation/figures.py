"""The value of each metric that a check names, with a 90% confidence interval for the sampling of the cases."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from bnspec.compiler.claims import Metric
from bnspec.core.arrays import Bools, Floats, Ints
from bnspec.core.variable import Variable
from bnspec.evaluation.metrics import Scored, case_scores, placements, pooled
from bnspec.evaluation.records import Figure, Prediction
from bnspec.inference.query import TIED

_Z = NormalDist().inv_cdf(0.95)
_SUREST = 1e-9
_Estimate = tuple[float, float | None, float | None]


@dataclass(frozen=True, eq=False)
class Losses:
    """-ln P(case) of a fold's rows. The other fields are as in `Scored`."""

    values: Floats
    weights: Ints
    cases: Ints
    scale: float


def loss_figure(metric: Metric, folds: Sequence[Losses], repeats: int) -> Figure:
    values, weights = (np.concatenate([getattr(fold, name) for fold in folds]) for name in ("values", "weights"))
    cases = sum(int(fold.cases.sum()) for fold in folds) // repeats
    if not cases:
        return Figure(metric.text, 0, problem="no held-out case is in this subgroup")
    if np.isinf(values).any():
        return Figure(metric.text, cases)
    return Figure(metric.text, cases, *_mean(values, weights * _scale(folds, repeats), math.inf))


def target_figure(
    metric: Metric, target: Variable, record: Prediction, folds: Sequence[Scored], repeats: int
) -> Figure:
    scored = pooled(folds)

    def cannot(problem: str, hint: str = "") -> Figure:
        return Figure(metric.text, record.cases, problem=problem + (hint and f"\nhint: {hint}"))

    whom = "held-out case" + " of this subgroup" * bool(metric.when)
    if not record.cases:
        return cannot(f"no {whom} has a value for `{target.name}`")
    if record.impossible:
        message = f"the model rules out the evidence of {record.impossible} of the {record.cases} held-out cases"
        return cannot(message, "fit with a prior, or give the zeros a small probability")
    sizes = scored.weights.astype(np.float64) * _scale(folds, repeats)
    if metric.name == "auc":
        if record.auc is None:
            message = f"`auc` needs cases with different states of `{target.name}` that are held out together"
            return cannot(message, "hold out more cases, or lower `folds`")
        states = [target.states.index(curves.state) for curves in record.curves]
        return Figure(metric.text, record.cases, *_auc(record.auc, states, scored, sizes))
    if not metric.states:
        if getattr(record, metric.name) is None:
            return Figure(metric.text, record.cases)
        values = case_scores(scored)[metric.name]
        if metric.name == "accuracy":
            return Figure(metric.text, record.cases, *_share(values, sizes))
        return Figure(metric.text, record.cases, *_mean(values, sizes, math.inf if metric.name == "log_loss" else 2))
    risks, has = scored.posteriors[:, metric.states].sum(axis=1), np.isin(scored.observed, metric.states)
    if metric.name == "calibration_slope":
        if slope := _slope(risks, has, sizes):
            return Figure(metric.text, record.cases, *slope)
        return cannot("the slope has no finite value: the predictions are all alike, or part the cases perfectly")
    if metric.name == "observed_expected":
        if not (expected := math.fsum(risks * sizes) / math.fsum(sizes)):
            return cannot("the model expects no such case")
        share, lower, upper = _share(has.astype(np.float64), sizes)
        return Figure(
            metric.text, record.cases, share / expected, lower and lower / expected, upper and upper / expected
        )
    among = has == (metric.name == "sensitivity")
    if not among.any():
        event = " or ".join(target.states[k] for k in metric.states)
        return cannot(f"{'no' if metric.name == 'sensitivity' else 'every'} {whom} has `{target.name}` = {event}")
    right = (risks >= metric.threshold * (1 - TIED)) == has
    return Figure(metric.text, int(scored.cases[among].sum()) // repeats, *_share(right[among] * 1.0, sizes[among]))


def _scale(folds: Sequence[Scored] | Sequence[Losses], repeats: int) -> float:
    """The independent cases that a weight of 1 is worth. A case that is held out again is no new case."""
    worth = sum(fold.scale * int(fold.weights.sum()) for fold in folds)
    return worth / sum(int(fold.weights.sum()) for fold in folds) / repeats


def _mean(values: Floats, sizes: Floats, most: float) -> _Estimate:
    """The interval is normal on the log scale, since losses are skewed."""
    size = float(sizes.sum())
    mean = max(0.0, math.fsum(values * sizes) / size)
    if size < 2 or not mean:
        return mean, None, None
    factor = math.exp(_Z * math.sqrt((values - mean) ** 2 @ sizes / size / (size - 1)) / mean)
    return mean, mean / factor, min(most, mean * factor)


def _share(values: Floats, sizes: Floats) -> _Estimate:
    return _wilson(math.fsum(values * sizes) / math.fsum(sizes), float(sizes.sum()))


def _wilson(share: float, size: float) -> _Estimate:
    pull = _Z**2 / size
    half = math.sqrt(max(0, pull * share * (1 - share)) + pull**2 / 4)
    return share, max(0, (share + pull / 2 - half) / (1 + pull)), min(1, (share + pull / 2 + half) / (1 + pull))


def _auc(auc: float, states: Sequence[int], scored: Scored, sizes: Floats) -> _Estimate:
    """Wilson's interval for a share with DeLong's variance. Where that is 0, the rarer side gives the size."""
    influence, fewest = np.zeros(len(sizes)), math.inf
    for state in states:
        has, placed = scored.observed == state, placements(scored, state)
        for side in (has, ~has):
            size = float(sizes[side].sum())
            influence[side] += (placed[side] - placed[side] @ sizes[side] / size) / size / len(states)
            fewest = min(fewest, size)
    variance = float(influence**2 @ sizes)
    return _wilson(auc, auc * (1 - auc) / variance if variance > 1e-20 and 0 < auc < 1 else fewest)


def _slope(risks: Floats, has: Bools, sizes: Floats) -> _Estimate | None:
    """Cox's: the logistic regression of the outcome on the predicted log odds, with Wald's interval."""
    from scipy.special import expit, log_expit, logit

    x = logit(risks.clip(_SUREST, 1 - _SUREST))
    if has.all() or not has.any() or min(x[has].max() - x[~has].min(), x[~has].max() - x[has].min()) < 1e-9:
        return None
    design, beta = np.column_stack([np.ones(len(x)), x - x.mean()]), np.zeros(2)

    def likelihood(at: Floats) -> float:
        return float(log_expit(np.where(has, 1, -1) * (design @ at)) @ sizes)

    for _ in range(100):
        fitted = expit(design @ beta)
        covariance = np.linalg.pinv(design.T * (sizes * fitted * (1 - fitted)) @ design)
        step = covariance @ (design.T @ (sizes * (has - fitted)))
        while abs(step).max() > 1e-10 and likelihood(beta + step) < likelihood(beta):
            step /= 2
        beta = beta + step
        if abs(step).max() < 1e-9:
            break
    slope, margin = float(beta[1]), _Z * math.sqrt(covariance[1, 1])
    return slope, slope - margin, slope + margin
