"""The probability of each state and each table row with no evidence: exact where that is cheap, or else sampled."""

from dataclasses import dataclass

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import BnspecError
from bnspec.core.model import Model
from bnspec.core.tables import case_rows
from bnspec.inference.contract import beliefs
from bnspec.inference.elimination import EliminationPlan
from bnspec.inference.reduction import NOTHING, ReducedModel

SAMPLES = 20_000
# A picture is not worth the gigabytes that a query may take.
_MOST_CELLS = 5_000_000


@dataclass(frozen=True, eq=False)
class Marginals:
    rows: tuple[Floats, ...]
    """For each variable, the probability of each configuration of its parents."""
    states: tuple[Floats, ...]
    samples: int
    """How many simulated cases it is estimated from. 0 when it is exact."""


def is_cheap(model: Model) -> bool:
    """Whether a small plan sums out the whole model."""
    return _cheap_plan(ReducedModel(model, NOTHING, NOTHING)) is not None


def edge_joints(model: Model) -> dict[tuple[int, int], Floats]:
    """P(a, b) for the two ends of each edge, either way round, from one pass. It has none unless that is cheap."""
    reduced, found = ReducedModel(model, NOTHING, NOTHING), dict[tuple[int, int], Floats]()
    if plan := _cheap_plan(reduced):
        for v, joint in enumerate(beliefs(plan, reduced.shared.cubes)[0]):
            for axis, u in enumerate(reduced.shared.scopes[v][:-1] if reduced.is_open(v) else ()):
                found[u, v] = joint.sum(axis=tuple(k for k in range(joint.ndim - 1) if k != axis))
                found[v, u] = found[u, v].T
    return found


def prior_marginals(model: Model, seed: int = 0) -> Marginals:
    reduced = ReducedModel(model, NOTHING, NOTHING)
    if plan := _cheap_plan(reduced):
        joints, _ = beliefs(plan, reduced.shared.cubes)
        rows = [joint.reshape(table.shape).sum(axis=1) for joint, table in zip(joints, model.tables, strict=True)]
    else:
        rows = _sampled(model, seed)
    states = (row @ table for row, table in zip(rows, model.tables, strict=True))
    return Marginals(tuple(rows), tuple(states), 0 if plan else SAMPLES)


def _cheap_plan(reduced: ReducedModel) -> EliminationPlan | None:
    try:
        plan = reduced.plan(dict(enumerate(reduced.shared.scopes)), (), "")
    except BnspecError:
        return None
    return plan if plan.cells <= _MOST_CELLS else None


def _sampled(model: Model, seed: int) -> list[Floats]:
    from bnspec.inference.sample import batches

    rows = [np.zeros(len(table)) for table in model.tables]
    for codes in batches(model, SAMPLES, seed):
        for shares, parents in zip(rows, model.graph, strict=True):
            shares += np.bincount(case_rows(model.variables, parents, codes), minlength=len(shares)) / SAMPLES
    return rows
