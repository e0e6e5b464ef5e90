"""What each fact did to the tables, and whether the data reject it."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bnspec.core.arrays import Floats
from bnspec.core.tables import row_names
from bnspec.parameters.constraints.verdicts import holm
from bnspec.parameters.facts.centre import Centre, Posterior, find_centre
from bnspec.parameters.facts.records import Fact, FactVerdict, MovedRow
from bnspec.parameters.facts.solver import FactSolver
from bnspec.parameters.facts.system import System

_SHOWN_ROWS = 3
_SMOOTHING = 0.1
"""The cases that a row gains in the test, so that every logit is finite."""


def judge(
    solver: FactSolver, table: Floats, met: Floats, centre: Centre, counts: Floats, most: float
) -> Iterator[FactVerdict]:
    """`table` is the fit without the facts, and `met` that with them. No fact costs more log-likelihood than `most`."""
    before, after = solver.model(table), solver.model(met)
    with np.errstate(all="ignore"):
        p_values = np.array([_p_value(solver, fact, table, counts, most) for fact in solver.facts])
    for fact, own, p_value, rejected in zip(solver.facts, solver.spans(), p_values, holm(p_values), strict=True):
        rows = tuple(_moved_rows(solver, table, met, centre, own))
        values = solver.sides(before, fact), solver.sides(after, fact)
        yield FactVerdict(fact.origin, *values, rows, bool(rejected), float(p_value))


def _moved_rows(solver: FactSolver, table: Floats, met: Floats, centre: Centre, own: slice) -> Iterator[MovedRow]:
    """A fact's part in a cell's move is its multiplier times its slope."""
    layout, system = solver.layout, solver.whole
    mean, point = table[system.cells], met[system.cells]
    moves = point - mean
    pushes = centre.forces[own] @ centre.slopes[own] * centre.variances * np.maximum(centre.point, mean)
    parts = np.clip(pushes * np.sign(moves), 0, abs(moves))
    parts[parts < 0.01 * np.minimum(mean, 1 - mean)] = 0
    by_row = np.maximum.reduceat(parts, system.starts[:-1]).round(12)
    for row in np.argsort(-by_row, kind="stable")[: min(_SHOWN_ROWS, np.count_nonzero(by_row))]:
        first, end = system.starts[row : row + 2]
        # Of two states that moved alike, the later, which is the one that people speak of.
        state = int(np.flatnonzero(abs(moves[first:end]) >= 0.999 * abs(moves[first:end]).max())[-1])
        v = int(layout.variable_of[system.rows[row]])
        given = row_names(layout.variables, layout.graph[v], int(system.rows[row] - layout.first_row[v]))
        values = float(mean[first + state]), float(point[first + state])
        yield MovedRow(layout.variables[v].name, layout.variables[v].states[state], given, *values)


def _p_value(solver: FactSolver, fact: Fact, table: Floats, counts: Floats, most: float) -> float:
    """A likelihood ratio test of this fact alone, on the counts alone."""
    system, problem = solver.system([fact]), solver.problem
    counts, known = counts[system.cells], problem.known[system.cells]
    if not counts.any():
        return 1.0
    alpha = np.where(known, table[system.cells], counts + _SMOOTHING / solver.layout.widths[system.rows][system.row_of])
    free = alpha / system.totals(alpha)
    values = system.values(free[None])[0]
    if ((system.low <= values) & (values <= system.high)).all():
        return 1.0
    ess = np.where(np.isinf(problem.strengths[system.rows][system.row_of]), np.inf, system.totals(alpha))

    def lost(own: System) -> float:
        centre = find_centre(own, Posterior(free, ess), free, hold=0, tolerance=0.05, precision=1e-3)
        return min(float(counts[counts > 0] @ np.log(free / centre.point)[counts > 0]), most) if centre.met else 0

    loss = lost(system)
    if fact.interval and loss > 0:
        from scipy.optimize import minimize_scalar

        # The paper is a second sample, so the two are compared at the value that suits both best.
        [bound], gap = system.bounds, float(values[0] - system.low[0])
        deviation = math.copysign(bound.deviations[gap > 0], gap)

        def both(score: float) -> float:
            value = bound.low + score * deviation
            return score**2 / 2 + lost(System(solver.layout, [replace(bound, low=value, high=value)], solver.function))

        if deviation:
            furthest = min(gap / deviation, math.sqrt(2 * loss))
            best = minimize_scalar(both, bounds=(0, furthest), options={"xatol": 0.01})
            loss = min(loss, float(best.fun), (gap / deviation) ** 2 / 2)
    if not loss > 0:
        return 1.0
    # The cases could have missed any end of the fact.
    ends = int(np.isfinite([system.low, system.high]).sum())
    return min(1.0, ends * math.erfc(math.sqrt(loss)) / 2)
