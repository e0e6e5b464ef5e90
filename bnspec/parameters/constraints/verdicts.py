"""Judges each constraint by the data alone: whether they break it, and whether chance explains that."""

import math
from collections.abc import Sequence
from itertools import islice, pairwise

import numpy as np

from bnspec.core.arrays import Bools, Floats
from bnspec.core.executor import checkpoint
from bnspec.core.jit import kernel
from bnspec.core.tables import row_names
from bnspec.parameters.constraints.feasible_set import FeasibleSet
from bnspec.parameters.constraints.linear import Linear
from bnspec.parameters.constraints.records import RowCounts, Verdict
from bnspec.parameters.layout import TableLayout, largest

FALSE_ALARMS = 0.05
"""The chance that any constraint at all is rejected when all of them are true."""
_JOINT_ALARMS = 0.01
"""The same for the tests of whole tables. It fits in what the others, which are cautious, leave unspent."""
_SHOWN_ROWS, _TIGHT = 40, 1e-5


@kernel(steps=lambda counts: 200 * counts.size)
def _log_ratio(factors: Floats, counts: Floats, bound: float) -> float:
    """The log likelihood that rows of `counts` must give up for the sum of `factors` times cells to reach `bound`.

    Every row's least factor is 0. At a price for the statement, a row's best cells are count / (level + price *
    factor), where the level makes them sum to 1, or is 0 when an empty cell takes up what is left.
    """
    low, high, best = -30.0, 60.0, 0.0
    for _ in range(40):
        price = math.exp((low + high) / 2)
        used, dual = 0.0, -price * bound
        for row in range(len(counts)):
            total, level = 0.0, 0.0
            for k in range(counts.shape[1]):
                total += counts[row, k]
                level = max(level, counts[row, k] - price * factors[row, k])
            for _ in range(60):  # Newton's method on 1 / mass, which rises to its root without overshooting
                mass, slope = 0.0, 0.0
                for k in range(counts.shape[1]):
                    if counts[row, k] > 0:
                        cell = counts[row, k] / (level + price * factors[row, k])
                        mass, slope = mass + cell, slope + cell * cell / counts[row, k]
                if mass <= 1 + 1e-12:
                    break
                level += mass * (mass - 1) / slope
            dual += total - level
            for k in range(counts.shape[1]):
                if counts[row, k] > 0:
                    used += factors[row, k] * counts[row, k] / (level + price * factors[row, k])
                    dual += counts[row, k] * math.log((level + price * factors[row, k]) / total)
        best = max(best, dual)
        low, high = ((low + high) / 2, high) if used > bound else (low, (low + high) / 2)
    return best


def holm(p_values: Floats) -> Bools:
    """The statements that Holm's procedure rejects."""
    order = np.argsort(p_values, kind="stable")
    rejected = np.zeros(len(order), np.bool_)
    rejected[order] = np.logical_and.accumulate(p_values[order] * np.arange(len(order), 0, -1) <= FALSE_ALARMS)
    return rejected


def judge(feasible: FeasibleSet, counts: Floats, table: Floats) -> tuple[Verdict, ...]:
    """A likelihood ratio test for each constraint, and Holm's procedure over all of them."""
    layout, statements = feasible.layout, feasible.statements
    tables = layout.tables(counts)
    tests = [
        _test(statements.linears[start:end], tables[constraint.child])
        for constraint, (start, end) in zip(feasible.constraints, pairwise(statements.starts), strict=True)
    ]
    p_values = np.array([p_value for p_value, _ in tests])
    rejected = holm(p_values)
    for owner, (p_value, rows) in _refuted_together(feasible, counts, table, rejected):
        tests[owner], rejected[owner] = (p_value, tests[owner][1] or rows), True
    slacks = np.full(len(tests), np.inf)
    np.minimum.at(slacks, statements.owners, np.where(statements.equal, 0, np.maximum(statements.slack(table), 0)))
    return tuple(
        Verdict(
            constraint.origin,
            layout.variables[constraint.child].name,
            constraint.kind,
            float(slack) if np.isfinite(slack) else None,
            bool(rows),
            bool(rejects),
            p_value,
            tuple(_shown(layout, constraint.child, tables, *each) for each in islice(rows.items(), _SHOWN_ROWS)),
            len(rows),
        )
        for constraint, slack, rejects, (p_value, rows) in zip(
            feasible.constraints, slacks, rejected, tests, strict=True
        )
    )


def _refuted_together(
    feasible: FeasibleSet, counts: Floats, table: Floats, rejected: Bools
) -> list[tuple[int, tuple[float, dict[int, Linear]]]]:
    """Tests all of a table's constraints at once, where none is rejected alone, and blames those that hold it back.

    The likelihood ratio has a chi-bar-squared tail, which Perlman (1969) bounds by the number of statements.
    """
    layout, statements, cells = feasible.layout, feasible.statements, feasible.cells
    children = np.array([constraint.child for constraint in feasible.constraints], np.int64)
    tried = np.setdiff1d(np.flatnonzero(np.bincount(children) > 1), children[rejected])
    seen = np.zeros(len(counts))
    seen[cells] = counts[cells] * np.isin(layout.variable_of[feasible.rows], tried)
    if not seen.any():
        return []
    from scipy.special import chdtrc, xlogy

    totals, owners = layout.totals(seen), layout.variable_of[layout.row_of]
    shares = np.where(totals[layout.row_of] > 0, seen / np.maximum(totals, 1e-300)[layout.row_of], table)
    free = np.bincount(layout.variable_of, (totals > 0) * (np.bincount(layout.row_of) - 1))[tried]
    # As in `_tail`, twice what many cases need covers having few.
    sides = np.bincount(children[statements.owners], 1 + statements.equal, tried[-1] + 1)[tried]
    freedom = np.minimum(2 * free, sides)

    def losses(best: Floats) -> Floats:
        lost: Floats = xlogy(seen, shares) - xlogy(seen, best)
        return lost

    def p_values(best: Floats) -> Floats:
        ratios = np.maximum(np.bincount(owners, losses(best))[tried], 0)
        tails: Floats = (chdtrc(freedom, 2 * ratios) + chdtrc(np.maximum(freedom - 1, 1), 2 * ratios)) / 2
        return np.where(freedom > 0, tails, 1)

    # The likeliest table fits no worse than the estimate, so it is seldom needed.
    level = _JOINT_ALARMS / len(tried)
    if (p_values(table) > level).all():
        return []
    best = feasible.project(shares, totals + 1e-6)
    refuted = {v: p for v, p in zip(tried.tolist(), p_values(best).tolist(), strict=True) if p <= level}
    # A region that the cases hardly strain is not blamed for the others.
    strain = np.zeros(len(counts))
    strain[cells] = np.bincount(feasible.stack.owners, losses(best)[cells])[feasible.stack.owners]
    strained = (
        abs(statements.matrix) @ (strain >= np.minimum(largest(strain, owners, len(layout.shapes)), 2)[owners]) > 0
    )
    found: dict[int, tuple[float, dict[int, Linear]]] = {}
    for k in np.flatnonzero(strained & (statements.equal | (statements.slack(best) < _TIGHT))).tolist():
        if (v := children[owner := int(statements.owners[k])]) in refuted:
            rows = (cell // layout.shapes[v][1] for cell in statements.linears[k].factors)
            found.setdefault(owner, (refuted[v], {}))[1].update(dict.fromkeys(rows, statements.linears[k]))
    return [*found.items()]


def _test(linears: Sequence[Linear], counts: Floats) -> tuple[float, dict[int, Linear]]:
    """A constraint's p-value, and the rows whose frequencies break it, each with the statement, worst first."""
    sides = [linear for linear in linears if linear.factors]
    sides += [Linear({c: -f for c, f in factors.items()}, -bound) for factors, bound, equal in sides if equal]
    evidence = [(ratio, side) for side in sides if (ratio := _evidence(side, counts))]
    if not evidence:
        return 1.0, {}
    evidence.sort(key=lambda each: -each[0])
    rows: dict[int, Linear] = {}
    for _, side in evidence:
        for cell in side.factors:
            rows.setdefault(cell // counts.shape[1], side)
    seen = counts.sum(axis=1) > 0
    tried = sum(any(seen[cell // counts.shape[1]] for cell in side.factors) for side in sides)
    p_value = tried * _tail(evidence[0][0])
    if tried > 2:
        # Rows that each break a constraint a little can refute it together, so sums of its statements are tested too.
        # Upper and lower bounds would cancel, and are summed apart.
        ways = [[each for each in sides if (each.factors[min(each.factors)] > 0) == up] for up in (True, False)]
        sums = [_tail(_evidence(_summed(way, counts), counts)) for way in ways if way]
        p_value = 2 * min(p_value, len(sums) * min(sums))
    return min(1.0, p_value), rows


def _tail(log_ratio: float) -> float:
    """The chi-squared tail. It is twice what a one-sided test needs with many cases, which covers having few."""
    return math.erfc(math.sqrt(log_ratio))


def _measured(side: Linear, counts: Floats) -> tuple[Floats, Floats, float, float]:
    """An inequality's factors with each row's least at 0, its rows' counts, their frequencies' sum, and its bound."""
    rows = {row: place for place, row in enumerate(dict.fromkeys(cell // counts.shape[1] for cell in side.factors))}
    seen, factors = counts[list(rows)], np.zeros((len(rows), counts.shape[1]))
    for cell, factor in side.factors.items():
        factors[rows[cell // counts.shape[1]], cell % counts.shape[1]] = factor
    least = factors.min(axis=1, keepdims=True)
    factors, bound = factors - least, side.bound - least.sum()
    observed = float((factors * seen / np.maximum(seen.sum(axis=1, keepdims=True), 1e-300)).sum())
    return factors, seen, observed, float(bound)


def _evidence(side: Linear, counts: Floats) -> float:
    """The log likelihood ratio against an inequality: 0 if the frequencies meet it."""
    factors, seen, observed, bound = _measured(side, counts)
    if observed <= bound + 1e-12 * observed:
        return 0.0
    if bound <= 0:  # it says that these cases cannot occur
        return math.inf
    checkpoint()
    return max(_log_ratio(factors / factors.max(), seen, bound / factors.max()), 1e-300)


def _summed(sides: Sequence[Linear], counts: Floats) -> Linear:
    """Each statement is weighed by how precisely the data measure it, judged by its rows' totals alone."""
    totals, factors, bound = counts.sum(axis=1).tolist(), dict[int, float](), 0.0
    for side in sides:
        cases = [totals[row] for row in {cell // counts.shape[1] for cell in side.factors}]
        if all(cases):
            weight = 1 / sum(1 / each for each in cases)
            bound += weight * side.bound
            for cell, factor in side.factors.items():
                factors[cell] = factors.get(cell, 0.0) + weight * factor
    return Linear(factors, bound)


def _shown(layout: TableLayout, child: int, tables: Sequence[Floats], row: int, side: Linear) -> RowCounts:
    states, counts = layout.variables[child].states, tables[child]
    *_, observed, bound = _measured(side, counts)
    return RowCounts(
        row_names(layout.variables, layout.graph[child], row),
        dict(zip(states, counts[row].tolist(), strict=True)),
        tuple(state for cell, state in enumerate(states, row * len(states)) if cell in side.factors),
        max(observed - bound, 0) / max(map(abs, side.factors.values())),
    )
