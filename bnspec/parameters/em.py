"""Fits tables to cases with gaps, by expectation maximisation with the chosen fit as its M-step."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bnspec.core import seeds
from bnspec.core.arrays import Floats
from bnspec.core.counts import graph_counts
from bnspec.core.data import Data
from bnspec.core.diagnostics import warning
from bnspec.core.workers import SERIAL, Advance, Workers
from bnspec.parameters.em_cases import Cases, ImpossibleCase
from bnspec.parameters.em_records import EmRecord
from bnspec.parameters.em_worth import effective_counts
from bnspec.parameters.fit import Fit, Fitter

__all__ = ["EmRecord", "ImpossibleCase", "estimate"]

MAX_ITERATIONS = 600
_TRIAL_ITERATIONS = 25
_STARTS, _STARTS_PER_HIDDEN, _MOST_STARTS = 8, 3, 40
# EM has converged when the counts have about this far left to go, in standard errors.
_TOLERANCE = 0.05
# A change of merit that is too small to act on, in nats.
_SLIGHT = 1.0


class Run(NamedTuple):
    counts: Floats
    log_likelihood: float
    merit: float
    """The log-likelihood plus the log prior of the expert's rows, which tells a hidden variable's states apart."""
    iterations: int = 1
    converged: bool = False


def estimate(
    data: Data, fitter: Fitter, seed: int, workers: Workers = SERIAL, *, intervals: bool = True
) -> tuple[Fit, EmRecord | None]:
    """Counts complete data, and runs EM on any other. Raises `ImpossibleCase` for a case that the expert ruled out.

    The fit's counts, intervals and verdicts rest on what the known cells are worth. A caller who will read only
    its tables can save that work with `intervals=False`.
    """
    observed = graph_counts(data, fitter.graph)
    if data.complete:
        return fitter.fit(observed), None
    cases = Cases(data, fitter, workers)
    cases.check()
    gaps, layout = data.codes == data.sizes[:, None], cases.layout
    hidden = np.flatnonzero(gaps.all(axis=1) & (data.sizes > 1)).tolist()
    gaps[hidden] = False
    # Spreading one more case over each row keeps a zero in the first tables from staying for good.
    start, starts = _best_start(cases, layout.join(observed) + layout.uniform(), hidden, seed, workers)
    with workers.progress("Fitting by EM", MAX_ITERATIONS) as advance:
        run = _iterate(cases, start, MAX_ITERATIONS, advance)
    fit = fitter.fit(layout.tables(run.counts))
    if intervals:
        honest = fitter.fit(layout.tables(effective_counts(cases, fit, layout.join(observed), seed)))
        verdicts = (replace(v, slack=own.slack) for v, own in zip(honest.verdicts, fit.verdicts, strict=True))
        fit = replace(fit, counts=honest.counts, verdicts=tuple(verdicts), distribution=honest.distribution)
    if not run.converged:
        message = f"the tables were still moving after {run.iterations} iterations of EM"
        hint = "the known cells barely settle them; constraints, expert tables or fewer hidden states would help"
        fit = replace(fit, warnings=(*fit.warnings, warning("not-converged", message, hint=hint)))
    return fit, EmRecord(
        int(gaps.sum(axis=0) @ data.weights),
        int(data.weights[gaps.any(axis=0)].sum()),
        tuple(data.variables[v].name for v in hidden),
        starts,
        run.iterations,
        run.converged,
        run.log_likelihood,
        {variable.name: float(counts.sum()) for variable, counts in zip(data.variables, fit.counts, strict=True)},
    )


def _best_start(cases: Cases, plain: Floats, hidden: list[int], seed: int, workers: Workers) -> tuple[Floats, int]:
    """The counts after the best of several short runs, and how many there were.

    Later runs redraw only one hidden variable's tables, since a start that suits all of them at once is rare.
    """
    if not hidden:
        return plain, 1
    layout, fitter, trial = cases.layout, cases.fitter, cases.thinned(seed)
    # An M-step under constraints costs far more than one without, and they mostly decide only which state is which.
    rough = trial.under(Fitter(fitter.variables, fitter.graph, replace(fitter.knowledge, constraints=()), method="map"))
    singly = [[v] for v in hidden] * _STARTS_PER_HIDDEN if len(hidden) > 1 else []
    redrawn = [*[hidden] * (_STARTS - 1), *singly[: max(_MOST_STARTS - _STARTS, len(hidden))]]
    best = _iterate(rough, plain, _TRIAL_ITERATIONS)
    with workers.progress("Restarting EM", len(redrawn)) as advance:
        for number, chosen in enumerate(redrawn):
            rng, counts = seeds.generator(seed, "start", number), best.counts.copy()
            for v, table in enumerate(layout.tables(counts)):
                if not {v, *fitter.graph[v]}.isdisjoint(chosen):
                    spread = np.full(table.shape[1], 20.0 if v in chosen else 1.0)
                    table[:] = rng.dirichlet(spread, len(table)) * cases.data.cases / len(table)
            best = max(best, _iterate(rough, counts, _TRIAL_ITERATIONS), key=_merit)
            advance(1)
    told = {constraint.child for constraint in fitter.knowledge.constraints}.union(fitter.knowledge.tables)
    for v in hidden:
        if any(v == child or v in fitter.graph[child] for child in told):
            best = _relabelled(trial, best.counts, v)
    if fitter.knowledge.constraints:
        best = max((_iterate(trial, counts, _TRIAL_ITERATIONS) for counts in (best.counts, plain)), key=_merit)
    return best.counts, 1 + len(redrawn)


def _relabelled(cases: Cases, counts: Floats, hidden: int) -> Run:
    """Swaps a hidden variable's states while that suits the expert's knowledge better."""
    layout, size = cases.layout, cases.data.variables[hidden].size
    best, before = _step(cases, counts), None
    while best is not before:
        before = best
        for a, b in itertools.combinations(range(size), 2):
            swapped = counts.copy()
            for v, table in enumerate(layout.tables(swapped)):
                if hidden in (family := (*layout.graph[v], v)):
                    inner = cases.data.sizes[list(family[family.index(hidden) + 1 :])].prod()
                    cube = table.reshape(-1, size, inner)
                    cube[:, [a, b]] = cube[:, [b, a]]
            if (run := _step(cases, swapped)).merit > best.merit + _SLIGHT:
                best, counts = run, swapped
    return best


def _merit(run: Run) -> float:
    return run.merit


def _step(cases: Cases, counts: Floats) -> Run:
    tables = cases.fitter.tables(cases.layout.tables(counts))
    expected, log_likelihood = cases.expect(cases.layout.join(tables))
    return Run(expected, log_likelihood, log_likelihood + cases.log_prior(tables))


def _iterate(cases: Cases, counts: Floats, limit: int, advance: Advance = lambda _: None) -> Run:
    """EM, sped up by SQUAREM on the roots of the counts. Any counts give feasible tables, however far it leaps."""
    run, reach, iterations = _step(cases, counts), 4.0, 1
    while iterations + 3 <= limit:
        first = _step(cases, run.counts)
        second = _step(cases, first.counts)
        roots = [np.sqrt(each.counts + 1) for each in (run, first, second)]
        change, bend = roots[1] - roots[0], roots[2] - 2 * roots[1] + roots[0]
        leap = max(1.0, float(np.sqrt((change**2).sum() / max((bend**2).sum(), 1e-300))))
        if 2 * abs(roots[2] - roots[1]).max() * min(leap, 100) < _TOLERANCE:
            return second._replace(iterations=iterations + 2, converged=True)
        leap = min(leap, reach)
        landing = np.maximum(roots[0] + 2 * leap * change + leap**2 * bend, 1) ** 2 - 1
        run = _step(cases, np.maximum(landing, second.counts / 10))
        iterations += 3
        advance(3)
        # The fit's own prior may cost a little likelihood, so only a real fall undoes a leap.
        if run.merit < second.merit - _SLIGHT:
            run, reach = second, max(1.0, leap / 4)
        elif leap == reach:
            reach *= 4
    return run._replace(iterations=iterations)
