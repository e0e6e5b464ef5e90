"""Sums up a built model's posterior in a few numbers, for its file. `stored.py` draws from those."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import TYPE_CHECKING, Protocol

import numpy as np

from bnspec.compiler.plan import Plan
from bnspec.core.arrays import Floats, Ints
from bnspec.core.blas import one_blas_thread
from bnspec.core.diagnostics import BnspecError
from bnspec.core.executor import SERIAL, Executor, cores
from bnspec.core.graph import Graph, ancestors
from bnspec.core.model import Model, barred_by
from bnspec.core.seeds import derive
from bnspec.core.tables import Tables
from bnspec.data.coded import Data
from bnspec.formats.baseline import BASE, ColumnProfile
from bnspec.formats.spread import LEVELS, Spread, StoredRegression, TableSpread
from bnspec.inference import exact
from bnspec.parameters.facts.records import Fact, contrasts
from bnspec.parameters.fit import Fit
from bnspec.parameters.layout import TableLayout
from bnspec.parameters.problem import FitProblem
from bnspec.pipeline.build import Build
from bnspec.pipeline.posterior import ModelPosterior
from bnspec.pipeline.statements import stored_constraint, stored_fact
from bnspec.pipeline.stored import row_levels
from bnspec.pipeline.tables import aim_of, fit_tables

if TYPE_CHECKING:
    from bnspec.parameters.facts.solver import FactSolver

_DRAWS, _DRAWN_CELLS = 1_000, 2_000_000
_MOST_PAIRED_ROWS = 200
_OUTWEIGHS_A_PANEL = 50
_PAIR_WORK, _MOST_RESIDUALS, _LEANING = 100_000_000, 3, 0.15
_QUICK_SEARCH = 100_000_000


class Masking(Protocol):
    def __call__(self, fit: Fit) -> tuple[Tables, Tables]:
        """The tables of a fit as they may be shown, and for each row the factor that hides its number of cases."""

    @property
    def counts(self) -> Tables:
        """As far as they may be shown."""


def two_digits(value: float) -> float:
    return float(f"{value:.2g}")


@one_blas_thread()
def spread_of(
    posterior: ModelPosterior, masking: Masking | None = None, columns: Mapping[str, ColumnProfile] | None = None
) -> Spread:
    """`columns` are a lock file's, whose masked sizes and gaps stand in for the real ones."""
    plan, built = posterior.plan, posterior.built
    model, fit, facts = built.model, built.fit, _facts_in_force(plan, built)
    if (figures := any(fact.interval for fact in facts)) and not posterior.resampled:
        facts = list(given_cases(built, facts, (masking or fit).counts).facts)
    if facts:  # Facts tie all tables together, so they are imposed again on each draw.
        knowledge = replace(built.knowledge, overall_estimates=(), contrasts=contrasts(facts))
        fit, _ = fit_tables(replace(plan, facts=()), model.graph, knowledge, plan.fit, built.data, Executor(cores()))
    queries = [query for fact in facts for query in fact.queries]
    under_facts = ancestors(model.graph, [v for query in queries for v, _ in (*query.events, *query.given)])
    shown, factors = masking(fit) if masking else (fit.tables, tuple(np.ones(len(own)) for own in fit.tables))
    worths = TableLayout(model.variables, model.graph).by_variable(fit.distribution.ess)
    count = int(np.clip(_DRAWN_CELLS // sum(table.size for table in fit.tables), 20, _DRAWS))
    drawn, tables = fit.draws(count, derive(plan.seed, "spread")), {}
    # A stored model can fit no other family for a panel's table.
    pooled = {estimate.child for estimate in built.knowledge.estimates}
    graphs = [own if all(own[v] == model.graph[v] for v in pooled) else model.graph for own in posterior.resampled]
    residuals = _residuals(replace(model, tables=shown), built.data if graphs else None)
    for v, variable in enumerate(model.variables):
        if variable.decision or np.isinf(fit.ess[v]).all():
            continue
        own = _table(built, fit, v, np.array([each[v] for each in drawn]), factors[v])
        if v in under_facts:
            rows = zip((worths[v] * factors[v]).clip(1e-6, 1e18).tolist(), shown[v].tolist(), strict=True)
            before = tuple((two_digits(worth), tuple(float(f"{p:.6g}") for p in row)) for worth, row in rows)
            own = own.model_copy(update={"before_facts": before, "flat": tuple(np.flatnonzero(fit.flat[v]).tolist())})
        if graphs:
            cases = two_digits(BASE * round(fit.counts[v].sum(axis=1) @ factors[v] / BASE))
            own = own.model_copy(
                update={"cases": cases, "rivals": _rivals(model, graphs, v), "residuals": residuals[v]}
            )
        tables[variable.name] = own
    spread = Spread(
        constraints=tuple(stored_constraint(model, own) for own in built.knowledge.constraints),
        facts=tuple(map(stored_fact, facts)),
        regression=_regression(plan, built, (columns or {}) if masking else None),
        tables=tables,
    )
    if not graphs:
        return spread
    rules = plan.steps[-1].rules
    allowed = rules.allowed & ~np.isin(range(len(model.variables)), list(pooled))
    learned = {"graphs": len(graphs), "max_parents": rules.max_parents, "barred": model.named(barred_by(allowed))}
    return spread.model_copy(update=learned | {"method": plan.fit.method, "ess": plan.fit.ess, "pooling": figures})


def problem_of(built: Build) -> FitProblem:
    model, knowledge = built.model, built.knowledge
    # The fit has since given the tables with an `overall` their numbers.
    tables = {v: replace(own, rows=model.tables[v]) if own.overall else own for v, own in knowledge.tables.items()}
    return FitProblem(TableLayout(model.variables, model.graph), replace(knowledge, tables=tables), None, 0, SERIAL)


def given_cases(built: Build, facts: Sequence[Fact], counts: Sequence[Floats]) -> "FactSolver":
    """With the published figures pooled with these cases."""
    from bnspec.parameters.facts.solver import FactSolver

    solver = FactSolver(problem_of(built), built.knowledge, facts)
    return solver.given(solver.layout.join(counts))


def is_quick(posterior: ModelPosterior) -> bool:
    """Whether a spread costs a run seconds at most. One of a learned graph takes many searches."""
    data = posterior.built.data
    if not (posterior.doubts_graph and isinstance(data, Data)):
        return True
    return len(data.variables) ** 2 * (len(data.weights) + 5_000) <= _QUICK_SEARCH


def _regression(plan: Plan, built: Build, masked: Mapping[str, ColumnProfile] | None) -> StoredRegression | None:
    if plan.fit.keeps_tables or not (aim := aim_of(plan, plan.fit, built.data)):
        return None
    from bnspec.parameters.target.tuning import held_tables

    (data, target), names = aim, [variable.name for variable in built.model.variables]
    held = held_tables(data, built.knowledge)
    children = {v for v, parents in enumerate(built.model.graph) if target in parents}
    # Cases drawn at a stated prevalence would be unlike the real ones.
    if not data.worth or children <= held or target in held:
        return None
    if masked is None:
        shares = (data.weights[own == data.sizes[v]].sum() / data.total for v, own in enumerate(data.codes))
        cases, missing = data.worth, dict(zip(names, shares, strict=True))
    elif names[target] in masked:
        cases, missing = masked[names[target]].cases, {name: own.missing for name, own in masked.items()}
    else:
        return None
    gaps = {name: share for name in names if (share := round(float(missing.get(name, 0)), 2))}
    return StoredRegression(
        target=names[target], cases=two_digits(cases), gaps=gaps, held=tuple(names[v] for v in sorted(held))
    )


def _facts_in_force(plan: Plan, built: Build) -> list[Fact]:
    """With the panel's pooled intervals for the whole model, unless the fit had to go without them."""
    judged = {verdict.origin.text for verdict in built.fit.facts}
    facts = [fact for fact in plan.facts if fact.origin.text in judged]
    if estimates := built.knowledge.overall_estimates:
        from bnspec.pipeline.panel import in_force

        for fact in in_force(built.model.variables, estimates, built.data, built.fit):
            # Cases may have stretched a range's ends, and all their digits would tell how many.
            sides = tuple(replace(side, constant=float(f"{side.constant:.3g}")) for side in fact.claim.sides)
            facts.append(fact if fact.interval else replace(fact, claim=replace(fact.claim, sides=sides)))
    return facts


def _residuals(model: Model, data: object) -> list[dict[str, tuple[tuple[float, ...], ...]]]:
    """The links that the graph left out and the cases lean towards. Each is stored once."""
    from scipy.special import chdtrc

    from bnspec.data.counts import family_counts

    size, found = len(model.variables), []
    if isinstance(data, Data) and size**2 * (len(data.weights) + 50_000) <= _PAIR_WORK:
        for v, u in combinations(range(size), 2):
            if u not in model.graph[v] and v not in model.graph[u]:
                with suppress(BnspecError):  # too large for exact inference
                    counts = family_counts(data, u, (v,))
                    expected = counts.sum() * exact.posterior(model, [v, u])
                    statistic = ((counts - expected) ** 2 / (expected + 1)).sum()
                    chance = chdtrc(max(1, (len(counts) - 1) * (counts.shape[1] - 1)), statistic)
                    found.append((chance, v, u, BASE * ((counts - expected) / BASE).round() + 0.0))
    chosen: list[dict[str, tuple[tuple[float, ...], ...]]] = [{} for _ in range(size)]
    for chance, v, u, own in sorted(found, key=lambda each: each[:3])[: _MOST_RESIDUALS * size]:
        if chance < _LEANING and own.any():
            chosen[v][model.variables[u].name] = tuple(map(tuple, own.tolist()))
    return [dict(sorted(own.items())) for own in chosen]


def _rivals(model: Model, graphs: Sequence[Graph], v: int) -> tuple[tuple[tuple[str, ...], tuple[int, ...]], ...]:
    return tuple(
        (tuple(model.variables[p].name for p in parents), tuple(k for k, own in enumerate(graphs) if own[v] == parents))
        for parents in sorted({graph[v] for graph in graphs} - {model.graph[v]})
    )


def _table(built: Build, fit: Fit, v: int, drawn: Floats, factors: Floats) -> TableSpread:
    table, variance, cases = fit.tables[v], fit.variances[v].sum(axis=1), fit.counts[v].sum(axis=1)
    model, estimates = built.model, (each for each in built.knowledge.estimates if each.child == v)
    estimated = sorted({row for each in estimates for row in each.rows(model.variables, model.graph[v])})
    padded = v not in built.knowledge.tables and not fit.ess[v].any()
    if padded:
        table = (table * cases[:, None] + 1 / table.shape[1]) / (cases[:, None] + 1)
    sizes = np.where(variance > 1e-30, (table * (1 - table)).sum(axis=1) / np.maximum(variance, 1e-30) - 1, 1e18)
    sizes = (sizes * factors).clip(0.01, 1e18)
    rows = np.flatnonzero(variance > 1e-30)
    rows = rows[np.argsort(-sizes[rows], kind="stable")[:_MOST_PAIRED_ROWS]]
    errors, levels = drawn[:, rows] - drawn[:, rows].mean(axis=0), row_levels(model, v)
    return TableSpread(
        concentration=tuple(
            None if fixed else two_digits(size) for size, fixed in zip(sizes, np.isinf(fit.ess[v]), strict=True)
        ),
        correlation=_correlation(errors, levels[:, rows], levels.max(axis=1) + 1, sizes[rows]),
        padded=bool(padded),
        quantiles=tuple(
            (row, _quantiles(drawn[:, row]))
            for row in estimated
            if (not cases[row] or BASE <= cases[row] < _OUTWEIGHS_A_PANEL) and np.ptp(drawn[:, row], axis=0).all()
        ),
    )


def _quantiles(drawn: Floats) -> tuple[tuple[float, ...], ...]:
    rest = drawn @ (1 - np.eye(drawn.shape[1]))
    logits = np.log(np.maximum(drawn, 1e-150) / np.maximum(rest, 1e-150))
    return tuple(map(tuple, np.quantile(logits, LEVELS, axis=0).T.round(2).tolist()))


def _correlation(errors: Floats, levels: Ints, counts: Ints, sizes: Floats) -> tuple[float, ...]:
    """By least squares over pairs of rows. The surer rows weigh more, as they do in most answers."""
    if len(sizes) < 2:
        return ()
    flat = np.moveaxis(errors, 1, 0).reshape(len(sizes), -1)
    flat = flat / np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1e-150)
    a, b = np.triu_indices(len(sizes), 1)
    weights = np.sqrt(sizes[a] * sizes[b]) / sizes.max()
    # Each parent's effects add up to zero, so rows that differ in it may err in opposite ways, as a regression's do.
    chance = np.append(0, 1 / counts[1:])
    shares = nnls((((levels[:, a] == levels[:, b]) - chance[:, None]) * weights).T, (flat @ flat.T)[a, b] * weights)
    shares /= max(1, shares @ (1 - chance))
    rounded = np.append(shares[0] - shares @ chance, shares[1:]).round(2) + 0.0
    return tuple(rounded.tolist()) if rounded.any() else ()


def nnls(matrix: Floats, values: Floats) -> Floats:
    """Lawson and Hanson's non-negative least squares. Importing scipy's would cost a small run a sixth of its time."""
    gram, aim, found = matrix.T @ matrix, values @ matrix, np.zeros(matrix.shape[1])
    for _ in range(3 * len(found)):
        free, slopes = found > 0, np.where(found > 0, 0, aim - gram @ found)
        if slopes.max() <= 1e-10 * abs(aim).max():
            break
        free[slopes.argmax()] = True
        while True:
            best = np.zeros(len(found))
            best[free] = np.linalg.lstsq(gram[np.ix_(free, free)], aim[free], rcond=None)[0]
            if not len(below := np.flatnonzero(best < 0)):
                break
            steps = found[below] / (found - best)[below]
            found = np.maximum(found + steps.min() * (best - found), 0)
            free[below[steps.argmin()]] = False
        found = best
    return found
