"""Sets each expert beside the pool and the data."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import betaln, digamma, logsumexp, polygamma

from bnspec.core.knowledge import CellEstimate
from bnspec.core.tables import Tables, named_states, row_names
from bnspec.parameters.layout import TAILS, TableLayout
from bnspec.parameters.panel.mixture import by_row, pool
from bnspec.parameters.panel.opinions import beta_of, of_state
from bnspec.parameters.panel.overall import OverallPool
from bnspec.parameters.panel.ranges import cells_of
from bnspec.parameters.panel.records import ExpertRecord, Interval, OpinionRecord, PanelRecord, PooledCell


def review(
    layout: TableLayout,
    estimates: Sequence[CellEstimate],
    counts: Tables,
    fitted: tuple[Tables, Tables, Tables],
    overall: Mapping[OverallPool, Interval],
) -> PanelRecord:
    """`fitted` has the model's tables, and the lower and the upper ends of their intervals."""
    cells = [*_cells(layout, estimates, counts, fitted), *(_overall(layout, *pair) for pair in overall.items())]
    cells.sort(key=lambda cell: -round(cell.disagreement, 9))
    experts, every = [], [*estimates, *(each for own in overall for each in own.estimates)]
    for name, weight in {each.expert: each.weight for each in every}.items():
        own = [(cell.cases > 0, o.log_bayes_factor) for cell in cells for o in cell.opinions if o.expert == name]
        experts.append(ExpertRecord(name, weight, len(own), sum(seen for seen, _ in own), sum(log for _, log in own)))
    return PanelRecord(tuple(sorted(experts, key=lambda each: -round(each.log_bayes_factor, 9))), tuple(cells))


def _cells(
    layout: TableLayout, estimates: Sequence[CellEstimate], counts: Tables, fitted: tuple[Tables, Tables, Tables]
) -> Iterator[PooledCell]:
    for v, rows in by_row(layout, estimates).items():
        variable = layout.variables[v]
        mixture = pool(rows, variable.size)
        pooled = mixture.mean, *map(mixture.quantile, TAILS)
        for place, (row, own) in enumerate(rows.items()):
            for state in cells_of(own, variable.size):
                count, cases = float(counts[v][row, state]), float(counts[v][row].sum())
                # Of two states, an expert's estimate of the other serves where they gave none of this one.
                usable = [each for each in own if each.state == state or variable.size == 2]
                speakers = {each.expert: each for each in sorted(usable, key=lambda each: each.state == state)}
                yield PooledCell(
                    variable.name,
                    variable.states[state],
                    row_names(layout.variables, layout.graph[v], row),
                    *_compared([of_state(each, state) for each in speakers.values()], count, cases),
                    Interval(*(float(table[place, state]) for table in pooled)),
                    count,
                    cases,
                    Interval(*(float(tables[v][row, state]) for tables in fitted)),
                )


def _overall(layout: TableLayout, own: OverallPool, fitted: Interval) -> PooledCell:
    first, pooled = own.estimates[0], (own.mixture.mean, *map(own.mixture.quantile, TAILS))
    return PooledCell(
        layout.variables[first.child].name,
        layout.variables[first.child].states[first.state],
        named_states(layout.variables, first.given),
        *_compared(own.estimates, own.count, own.cases),
        Interval(*(float(table[0, 0]) for table in pooled)),
        own.count,
        own.cases,
        fitted,
        overall=True,
    )


def _compared(estimates: Sequence[CellEstimate], count: float, cases: float) -> tuple[tuple[OpinionRecord, ...], float]:
    a, b = np.array([beta_of(each) for each in estimates]).T
    weights = np.array([each.weight for each in estimates]) / sum(each.weight for each in estimates)
    evidence = betaln(a + count, b + cases - count) - betaln(a, b)
    factors = evidence - logsumexp(evidence, b=weights) if cases else np.zeros(len(a))
    log_odds = digamma(a) - digamma(b)
    between, within = weights @ (log_odds - weights @ log_odds) ** 2, weights @ (polygamma(1, a) + polygamma(1, b))
    pairs = zip(estimates, factors.tolist(), strict=True)
    opinions = (OpinionRecord(own.expert, own.low, own.high, own.best, factor, own.origin) for own, factor in pairs)
    return tuple(opinions), float(between / (between + within))
