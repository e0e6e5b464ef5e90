"""Exact inference for one query at a time: posteriors, marginals and the most probable explanation."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.diagnostics import BnspecError, error, listing
from bnspec.core.graph import topological_order
from bnspec.core.model import Model
from bnspec.core.tables import MAX_TABLE_CELLS, joint_size
from bnspec.inference.contract import beliefs, distribution, maximum
from bnspec.inference.elimination import (
    MAX_CELLS,
    SAMPLING_HINT,
    EliminationPlan,
    Scope,
    best_plan,
    greedy_plan,
    too_large,
)
from bnspec.inference.reduction import NOTHING, Evidence, ReducedModel

MAX_TARGETS = 32
_MPE_HINT = "observe more variables, or ask for one variable at a time"


def posterior(
    model: Model,
    targets: Sequence[int],
    evidence: Evidence = NOTHING,
    do: Mapping[int, int] = NOTHING,
    *,
    compiled: bool = False,
) -> Floats:
    """P(targets | evidence, do), with an axis for each target.

    `compiled` is for a caller who may ask many times. It loads a kernel, which answers the plainest queries faster.
    """
    if compiled and len(targets) == 1 and not do and targets[0] not in evidence:
        from bnspec.inference.rows import predict_one

        if (known := known_states(evidence)) is not None and (found := predict_one(model, targets[0], known)):
            return found[0]
    reduced, families, plan = planned(model, targets, evidence, do)
    values, log_total = distribution(plan, reduced.factors(families))
    if log_total == -math.inf:
        raise contradiction(reduced)
    return reduced.widened(values, targets)


def known_states(evidence: Evidence) -> dict[int, int] | None:
    """None unless each finding is one state."""
    findings = ((v, seen[0] if isinstance(seen, tuple) and len(seen) == 1 else seen) for v, seen in evidence.items())
    known = {v: seen for v, seen in findings if isinstance(seen, int)}
    return known if len(known) == len(evidence) else None


def planned(
    model: Model, targets: Sequence[int], evidence: Evidence, do: Mapping[int, int]
) -> tuple[ReducedModel, dict[int, Scope], EliminationPlan]:
    """The families that a posterior needs, and the order of its sums."""
    check_targets(model, targets)
    reduced = ReducedModel(model, evidence, do)
    families = reduced.part(targets, reduced.risky)
    return reduced, families, reduced.plan(families, tuple(filter(reduced.is_open, targets)), SAMPLING_HINT)


def check_targets(model: Model, targets: Sequence[int]) -> None:
    if len(targets) < 2:
        return
    names = [model.variables[v].name for v in targets]
    if len(targets) > MAX_TARGETS or joint_size(model.variables, targets) > MAX_TABLE_CELLS:
        raise error(
            "table-too-large",
            f"the joint distribution of {listing(names)} is past the limit of "
            f"{MAX_TARGETS} variables and {MAX_TABLE_CELLS:,} cells",
            hint="ask for fewer variables at a time",
        )
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise error("repeated-variable", f"the query asks for {listing(repeated)} more than once")


def log_evidence(reduced: ReducedModel, families: Mapping[int, Scope], hint: str = SAMPLING_HINT) -> float:
    """The log of the sum of the families' product: of P(evidence | do), if they are all that it has."""
    return distribution(reduced.plan(families, (), hint), reduced.factors(families))[1]


def contradiction(reduced: ReducedModel) -> BnspecError:
    """The error for evidence of probability zero, naming only the observations in the part that fails."""
    for part in reduced.risky_parts():
        if log_evidence(reduced, part) == -math.inf:
            return reduced.impossible(u for v in part for u in reduced.shared.scopes[v])
    return reduced.impossible(reduced.evidence)


def marginals(
    model: Model, evidence: Evidence = NOTHING, do: Mapping[int, int] = NOTHING, hint: str = SAMPLING_HINT
) -> list[Floats]:
    """Every variable's own distribution."""
    reduced = ReducedModel(model, evidence, do)
    order, fixed = topological_order(reduced.graph), reduced.families()
    # Below the evidence, a variable with at most one open parent follows from that parent's marginal.
    direct = {v for v in order if v not in fixed and sum(map(reduced.is_open, reduced.graph[v])) <= 1}
    found: dict[int, Floats] = {}
    for families, plan in _groups(reduced, [v for v in reversed(order) if v not in direct], hint):
        joints, log_total = beliefs(plan, reduced.factors(families))
        if log_total == -math.inf:
            raise contradiction(reduced)
        for v, joint in zip(families, joints, strict=True):
            if v not in found and reduced.is_open(v):
                found[v] = joint.reshape(-1, joint.shape[-1]).sum(axis=0)
    for v in order:
        if not reduced.is_open(v):
            found[v] = reduced.widened(np.ones(()), [v])
        elif v not in found:
            rows = reduced.shared.cubes[v][reduced.cells(v)]
            found[v] = found[next(filter(reduced.is_open, reduced.graph[v]))] @ rows if rows.ndim > 1 else rows
    return [found[v] / found[v].sum() for v in range(len(order))]


def _groups(reduced: ReducedModel, targets: list[int], hint: str) -> list[tuple[dict[int, Scope], EliminationPlan]]:
    """Plans that cover the targets, which come lowest first.

    The ancestors of a few variables are often far simpler than the whole graph, so a costly group is halved.
    """
    groups, pending, covered, cells = [], [targets], set[int](), 0
    while pending:
        group = [v for v in pending.pop() if v not in covered]
        if not group:
            continue
        families = reduced.families(group)
        plan = (greedy_plan if len(group) > 1 else best_plan)(list(families.values()), reduced.shared.sizes)
        if len(group) > 1 and not plan.is_cheap():
            pending += group[len(group) // 2 :], group[: len(group) // 2]
            continue
        groups.append((families, plan))
        covered.update(families)
        cells += plan.cells
        if cells > MAX_CELLS:
            raise too_large([plan for _, plan in groups], reduced.model.variables, hint)
    return groups


def most_probable(
    model: Model, evidence: Evidence = NOTHING, do: Mapping[int, int] = NOTHING
) -> tuple[dict[int, int], float]:
    """The likeliest joint states of the variables whose state is not given, and their probability given the rest."""
    reduced = ReducedModel(model, evidence, do)
    unknown = [v for v in range(len(model.variables)) if v not in reduced.known]
    families = reduced.families(unknown)
    states, log_best = maximum(reduced.plan(families, (), _MPE_HINT), reduced.factors(families))
    if log_best == -math.inf:
        raise contradiction(reduced)
    log_total = log_evidence(reduced, reduced.families(), _MPE_HINT)
    return {v: states.get(v, 0) for v in unknown}, min(1.0, math.exp(log_best - log_total))
