"""Good's weight of evidence: what each finding adds to the log odds of a hypothesis, given the other findings."""

from dataclasses import replace

import numpy as np

from bnspec.core.arrays import Codes, Floats, Ints
from bnspec.core.graph import markov_blankets
from bnspec.core.model import Model
from bnspec.inference.answers import answer
from bnspec.inference.bearing import bearing_cells
from bnspec.inference.decisions.following import predict_following
from bnspec.inference.query import Query, likeliest

# A smaller difference of two log odds is rounding.
_NOTHING = 1e-9


def explain(model: Model, query: Query, state: int | None) -> dict[int, float]:
    """In nats, for each finding of a query on one variable, with the largest in size first."""
    findings = {v: seen for v, seen in query.given if v not in query.listed}

    def without(v: int | None) -> Floats:
        given = tuple((u, seen) for u, seen in findings.items() if u != v)
        return answer(model, replace(query, given=given), compiled=True)["probability"]

    posteriors = np.array([without(v) for v in (None, *findings)])
    states = np.full(len(posteriors), likeliest(posteriors)[0].argmax() if state is None else state)
    log_odds = _log_odds(posteriors, states)
    weights = zip(findings, _moved(log_odds[:1], log_odds[1:]).tolist(), strict=True)
    return dict(sorted(weights, key=lambda pair: -abs(pair[1])))


def weights_of_evidence(model: Model, target: int, codes: Codes, posteriors: Floats, states: Ints) -> Floats:
    """In nats, by row and variable, for the state that `states` names in each row. NaN where there is no finding.

    `posteriors` are those of the rows as they are. An impossible row has no findings, and a decision is none.
    """
    sizes = np.array([variable.size for variable in model.variables])
    gaps, bears = codes >= sizes[:, None], np.zeros(codes.shape, bool)
    gaps[target] = True
    found = ~gaps & posteriors.any(axis=1)
    found[[variable.decision for variable in model.variables]] = False
    for v, met in bearing_cells(markov_blankets(model.graph), target, codes.shape[1], gaps.__getitem__):
        bears[v] |= met & found[v]
    weights, whole = np.where(found, 0.0, np.nan), _log_odds(posteriors, states)
    for v in np.flatnonzero(bears.any(axis=1)).tolist():
        rows = np.flatnonzero(bears[v])
        without = codes[:, rows]
        without[v] = sizes[v]
        before = predict_following(model, target, without, possible=True)
        weights[v, rows] = _moved(whole[rows], _log_odds(before, states[rows]))
    return weights.T


def _moved(after: Floats, before: Floats) -> Floats:
    """A finding adds nothing where the others already make the hypothesis certain, or impossible."""
    with np.errstate(invalid="ignore"):
        return np.where(abs(after - before) > _NOTHING, after - before, 0)


def _log_odds(posteriors: Floats, states: Ints) -> Floats:
    chosen = np.arange(posteriors.shape[1]) == states[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.log(posteriors[chosen]) - np.log(posteriors.sum(axis=1, where=~chosen)))
