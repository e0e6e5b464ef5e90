"""Fits tables to cases with gaps, by expectation maximisation with the chosen fit as its M-step."""

import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bnspec.core import seeds
from bnspec.core.arrays import Bools, Floats
from bnspec.core.diagnostics import warning
from bnspec.core.executor import SERIAL, Advance, Executor
from bnspec.data.coded import Data
from bnspec.data.counts import graph_counts
from bnspec.parameters.em.e_step import EStep
from bnspec.parameters.em.records import EmRecord
from bnspec.parameters.fit import Fit, Fitter

MAX_ITERATIONS = 600
_TRIAL_ITERATIONS = 25
_STARTS, _STARTS_PER_HIDDEN, _MOST_STARTS = 8, 3, 40
# EM has converged when the counts have about this far left to go, in standard errors.
_TOLERANCE = 0.05
# A change of the log posterior that is too small to act on, in nats.
_SLIGHT = 1.0
_EXACT_CELLS, _NUDGE = 200, 1e-5
_CHAIN_STEPS = 60
_CHAIN_STEPS_WHEN_HIDDEN = 400


class Iterate(NamedTuple):
    counts: Floats
    log_likelihood: float
    log_posterior: float
    """The log-likelihood plus the log prior of the expert's rows, which tells a hidden variable's states apart."""
    iterations: int = 1
    converged: bool = False


def estimate(
    data: Data, fitter: Fitter, seed: int, executor: Executor = SERIAL, *, intervals: bool = True
) -> tuple[Fit, EmRecord]:
    """Runs EM. Raises `ImpossibleCase` for a case that the expert ruled out.

    The fit's counts, intervals and verdicts rest on the known cells' effective sample size. A caller who will read only
    its tables can save that work with `intervals=False`.
    """
    observed = graph_counts(data, fitter.graph)
    e_step = EStep(data, fitter, executor)
    e_step.check()
    gaps, layout = data.codes == data.sizes[:, None], e_step.layout
    hidden = np.flatnonzero(gaps.all(axis=1) & (data.sizes > 1)).tolist()
    gaps[hidden] = False
    # Spreading one more case over each row keeps a zero in the first tables from staying for good.
    start, starts = _best_start(e_step, layout.join(observed) + layout.uniform(), hidden, seed, executor)
    with executor.progress("Fitting by EM", MAX_ITERATIONS) as advance:
        run = as_stated = _iterate(e_step, start, MAX_ITERATIONS, advance)
    if any(fact.interval for fact in fitter.facts):
        # Only now may published figures give way, since they may be all that tells hidden states apart.
        run = _iterate(e_step.under(fitter.pooling()), run.counts, MAX_ITERATIONS)
    fit = fitter.fit(layout.tables(run.counts))
    if intervals:
        discounted = fitter.fit(layout.tables(effective_counts(e_step, fit, layout.join(observed), seed)))
        verdicts = (replace(v, slack=own.slack) for v, own in zip(discounted.verdicts, fit.verdicts, strict=True))
        fit = replace(fit, counts=discounted.counts, verdicts=tuple(verdicts), distribution=discounted.distribution)
    if intervals and fitter.facts:
        # Gaps that were filled in under the facts would speak for them. Going on from here keeps hidden states' names.
        free = e_step.under(fitter.without_facts())
        freed = _iterate(free, run.counts, MAX_ITERATIONS)
        plain = free.fitter.fit(layout.tables(freed.counts))
        counts = effective_counts(free, plain, layout.join(observed), seed)
        loss = freed.log_likelihood - as_stated.log_likelihood
        fit = fitter.judged(fit, plain.tables, layout.tables(counts), loss)
    if not run.converged:
        message = f"the tables were still moving after {run.iterations} iterations of EM"
        hint = "the known cells barely settle them; constraints, expert tables or fewer hidden states would help"
        fit = replace(fit, warnings=(*fit.warnings, warning("not-converged", message, hint=hint)))
    return fit, EmRecord(
        int(gaps.sum(axis=0) @ data.cases),
        int(data.cases[gaps.any(axis=0)].sum()),
        tuple(data.variables[v].name for v in hidden),
        starts,
        run.iterations,
        run.converged,
        run.log_likelihood,
        {variable.name: float(counts.sum()) for variable, counts in zip(data.variables, fit.counts, strict=True)},
    )


def _best_start(e_step: EStep, plain: Floats, hidden: list[int], seed: int, executor: Executor) -> tuple[Floats, int]:
    """The counts after the best of several short runs, and how many there were.

    Later runs redraw only one hidden variable's tables, since a start that suits all of them at once is rare.
    """
    if not hidden:
        return plain, 1
    layout, fitter, trial = e_step.layout, e_step.fitter, e_step.thinned(seed)
    # An M-step under constraints costs far more than one without, and they mostly decide only which state is which.
    rough = trial.under(Fitter(fitter.variables, fitter.graph, replace(fitter.knowledge, constraints=()), method="map"))
    singly = [[v] for v in hidden] * _STARTS_PER_HIDDEN if len(hidden) > 1 else []
    redrawn = [*[hidden] * (_STARTS - 1), *singly[: max(_MOST_STARTS - _STARTS, len(hidden))]]
    best = _iterate(rough, plain, _TRIAL_ITERATIONS)
    with executor.progress("Restarting EM", len(redrawn)) as advance:
        for number, chosen in enumerate(redrawn):
            rng, counts = seeds.generator(seed, "start", number), best.counts.copy()
            for v, table in enumerate(layout.tables(counts)):
                if not {v, *fitter.graph[v]}.isdisjoint(chosen):
                    spread = np.full(table.shape[1], 20.0 if v in chosen else 1.0)
                    table[:] = rng.dirichlet(spread, len(table)) * e_step.data.worth / len(table)
            best = max(best, _iterate(rough, counts, _TRIAL_ITERATIONS), key=_log_posterior)
            advance(1)
    informed = {constraint.child for constraint in fitter.knowledge.constraints}.union(fitter.knowledge.tables)
    informed.update(fitter.pools)
    for v in hidden:
        if fitter.facts or any(v == child or v in fitter.graph[child] for child in informed):
            best = _relabelled(trial, best.counts, v)
    if fitter.knowledge.constraints or fitter.facts or fitter.pools:
        best = max((_iterate(trial, counts, _TRIAL_ITERATIONS) for counts in (best.counts, plain)), key=_log_posterior)
    return best.counts, 1 + len(redrawn)


def _relabelled(e_step: EStep, counts: Floats, hidden: int) -> Iterate:
    """Swaps a hidden variable's states while that suits the expert's knowledge better."""
    layout, size = e_step.layout, e_step.data.variables[hidden].size
    best, before = _step(e_step, counts), None
    while best is not before:
        before = best
        for a, b in itertools.combinations(range(size), 2):
            swapped = counts.copy()
            for v, table in enumerate(layout.tables(swapped)):
                if hidden in (family := (*layout.graph[v], v)):
                    inner = e_step.data.sizes[list(family[family.index(hidden) + 1 :])].prod()
                    cube = table.reshape(-1, size, inner)
                    cube[:, [a, b]] = cube[:, [b, a]]
            if (run := _step(e_step, swapped)).log_posterior > best.log_posterior + _SLIGHT:
                best, counts = run, swapped
    return best


def _log_posterior(run: Iterate) -> float:
    return run.log_posterior


def _step(e_step: EStep, counts: Floats) -> Iterate:
    tables = e_step.fitter.tables(e_step.layout.tables(counts), e_step.seen)
    expected, log_likelihood = e_step.expect(e_step.layout.join(tables))
    return Iterate(expected, log_likelihood, log_likelihood + e_step.log_prior(tables))


def _iterate(e_step: EStep, counts: Floats, limit: int, advance: Advance = lambda _: None) -> Iterate:
    """EM, sped up by SQUAREM on the roots of the counts. Any counts give feasible tables, however long the step."""
    run, longest, iterations = _step(e_step, counts), 4.0, 1
    while iterations + 3 <= limit:
        first = _step(e_step, run.counts)
        second = _step(e_step, first.counts)
        roots = [np.sqrt(each.counts + 1) for each in (run, first, second)]
        change, bend = roots[1] - roots[0], roots[2] - 2 * roots[1] + roots[0]
        step_length = max(1.0, float(np.sqrt((change**2).sum() / max((bend**2).sum(), 1e-300))))
        if 2 * abs(roots[2] - roots[1]).max() * min(step_length, 100) < _TOLERANCE:
            return second._replace(iterations=iterations + 2, converged=True)
        step_length = min(step_length, longest)
        landing = np.maximum(roots[0] + 2 * step_length * change + step_length**2 * bend, 1) ** 2 - 1
        run = _step(e_step, np.maximum(landing, second.counts / 10))
        iterations += 3
        advance(3)
        # The fit's own prior may cost a little likelihood, so only a real fall undoes a step.
        if run.log_posterior < second.log_posterior - _SLIGHT:
            run, longest = second, max(1.0, step_length / 4)
        elif step_length == longest:
            longest *= 4
    return run._replace(iterations=iterations)


def effective_counts(e_step: EStep, fit: Fit, observed: Floats, seed: int) -> Floats:
    """`fit.counts`, cut down to each row's effective sample size. `observed` counts the families without a gap."""
    layout = e_step.layout
    table, counts = layout.join(fit.tables), layout.join(fit.counts)
    totals, ess = layout.totals(counts), layout.join(fit.ess)
    free = np.isfinite(ess)
    # A row that follows its regression closely, as a root's does, is still only as sure as that regression is.
    ess = np.where(free, np.minimum(ess, np.maximum(fit.distribution.ess - totals, 1)), 0)
    weights = totals + ess
    thinned, moving = e_step.thinned(seed), (free & (weights > 0))[layout.row_of]
    if moving.sum() <= _EXACT_CELLS:
        extra = _extra_by_slopes(thinned, fit, weights, moving)
    else:
        unseen = any(not each.any() for each in layout.tables(observed))
        extra = _extra_by_chain(
            thinned, fit, weights, moving, _CHAIN_STEPS_WHEN_HIDDEN if unseen else _CHAIN_STEPS, seed
        )
    # Each row's posterior variance over what it would be, had the expected counts been seen.
    complete = layout.totals(table * (1 - table)) / (weights + 1)
    inflation = 1 + np.maximum(layout.totals(extra), 0) / np.maximum(complete, 1e-300)
    effective = np.minimum(np.maximum((weights + 1) / inflation - 1 - ess, layout.totals(observed)), totals)
    # Subtracting, not scaling, keeps the whole pull of the known cells against a constraint that holds the table back.
    left = np.maximum(counts - (totals - effective)[layout.row_of] * table, 0)
    exact = np.isclose(totals, layout.totals(observed), rtol=1e-12)[layout.row_of]
    return np.where(exact, observed, layout.normalised(left) * effective[layout.row_of])


def _extra_by_slopes(e_step: EStep, fit: Fit, weights: Floats, moving: Bools) -> Floats:
    """The variance that the gaps add to each cell, as in supplemented EM (Meng and Rubin).

    Where an EM step hands on the share f of a disturbance, the variance is 1 / (1 - f) of that with no gaps. In units
    of the latter's deviations the step's Jacobian is symmetric, and its eigenvalues are those shares.
    """
    layout, table = e_step.layout, e_step.layout.join(fit.tables)
    cells, (base, _) = np.flatnonzero(moving & (table > _NUDGE**2)), e_step.expect(table)
    sizes, extra = weights[layout.row_of[cells]], np.zeros(len(table))
    units = np.sqrt(table[cells] / (sizes + 1))
    slopes, covariance = np.zeros((2, len(cells), len(cells)))
    for k, cell in enumerate(cells):
        nudged = layout.normalised(table * (1 + _NUDGE * (np.arange(len(table)) == cell)))
        change, scales = e_step.expect(nudged)[0] - base, units[k] / units / table[cell] / _NUDGE
        slopes[k] = (change - table * layout.totals(change)[layout.row_of])[cells] / sizes * scales
        covariance[k] = (fit.held(nudged, table) - table)[cells] * scales
    variances, axes = np.linalg.eigh((covariance + covariance.T) / 2)
    axes *= np.sqrt(np.clip(variances, 0, 1))
    shares, turns = np.linalg.eigh(axes.T @ (slopes + slopes.T) @ axes / 2)
    parts = (axes @ turns) ** 2
    # A direction that the cases say nothing of is as unsure as one case would leave it.
    shares = np.clip(shares, 0, 1 - 1 / (sizes @ parts + 1))
    extra[cells] = units**2 * (parts @ (shares / (1 - shares)))
    return extra


def _extra_by_chain(e_step: EStep, fit: Fit, weights: Floats, moving: Bools, steps: int, seed: int) -> Floats:
    """The same for many cells, with some noise.

    A chain draws tables as if the expected counts had been seen, and takes an E-step from each draw. Its variance is
    1 / (1 - f^2) and its covariance with the step before is f / (1 - f^2), which add up to 1 / (1 - f) in every
    direction at once.
    """
    layout, rng, table = e_step.layout, seeds.generator(seed, "worth"), e_step.layout.join(fit.tables)
    centre = table * weights[layout.row_of]
    alpha, extra, (base, _) = centre, np.zeros(len(table)), e_step.expect(table)
    for _ in range(steps):
        # The smallest gamma variates underflow, and a row of zeros would become uniform.
        draw = np.where(moving, layout.normalised(rng.standard_gamma(alpha) + 1e-200 * table), table)
        draw = fit.held(draw, table)
        alpha = np.maximum(centre + e_step.expect(draw)[0] - base, centre / 100)
        shift = np.where(moving, layout.normalised(alpha) - table, 0)
        extra += shift * (shift + draw - table)
    return extra / steps
