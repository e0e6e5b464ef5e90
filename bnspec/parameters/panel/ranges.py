"""The pool as range constraints, for the methods that take no mixture as a prior."""

from collections.abc import Iterator, Sequence

import numpy as np

from bnspec.core.diagnostics import Origin
from bnspec.core.knowledge import CellEstimate, Constraint, Relation, Term
from bnspec.core.quoting import cell_text
from bnspec.core.tables import Tables, row_names, row_states
from bnspec.parameters.layout import TAILS, TableLayout
from bnspec.parameters.panel.mixture import by_row, pool

SOURCE = "the panel's pooled interval"


def cells_of(estimates: Sequence[CellEstimate], states: int) -> list[int]:
    """The states that one row's estimates speak of. Of two states, either speaks for both."""
    return list(dict.fromkeys(each.state for each in estimates))[: 1 if states == 2 else None]


def pooled_ranges(
    layout: TableLayout, estimates: Sequence[CellEstimate], feasible: tuple[Tables, Tables, Tables]
) -> Iterator[Constraint]:
    """The pool's 90% interval of each cell that has an estimate.

    `feasible` has tables that meet what is certain, and the ends of their intervals. A range that would rule those
    tables out is stretched over their interval, so the ranges never cause a conflict.
    """
    for v, rows in by_row(layout, estimates).items():
        variable, family = layout.variables[v], (layout.variables, layout.graph[v])
        mixture = pool(rows, variable.size)
        (lows, highs), (cells, lower, upper) = map(mixture.quantile, TAILS), (t[v][mixture.rows] for t in feasible)
        lows, highs = np.where(cells <= lows, lower, lows), np.where(cells >= highs, upper, highs)
        for place, (row, own) in enumerate(rows.items()):
            for state in cells_of(own, variable.size):
                low, high, given = float(lows[place, state]), float(highs[place, state]), row_states(*family, row)
                cell = cell_text(variable.name, variable.states[state], row_names(*family, row).items())
                span = next(each.origin.span for each in own if each.state == state)
                origin = Origin(f"{low:.3g} <= {cell} <= {high:.3g}", span, source=SOURCE)
                sides = (-1, -low), (1, high)
                relations = (Relation((Term(sign, (state,), given),), bound) for sign, bound in sides)
                yield Constraint(v, tuple(relations), "range", origin)
