"""Statistical disclosure control: keeps single cases out of a lock file.

Rows with few cases are suppressed (the threshold rule), and the others get bounded multiplicative noise. As in the
cell-key method the noise is drawn from a key of the cases: the same cases give the same file, so an edited spec is
still judged to the last digits, while one case more draws all the noise afresh, and so does not show where it lies.
"""

import math
import re
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bnspec.cluster.shards import at_hand
from bnspec.compiler.plan import Plan
from bnspec.core.arrays import Bools, Floats
from bnspec.core.diagnostics import error
from bnspec.core.model import Model
from bnspec.core.seeds import derive, generator
from bnspec.core.tables import Tables, reorder, row_names, select_rows
from bnspec.core.variable import Variable, number
from bnspec.data.auto_bins import roundest
from bnspec.data.cases import Cases
from bnspec.data.coded import Data
from bnspec.evaluation.digests import data_key
from bnspec.formats.baseline import BASE, Adjustment, Baseline
from bnspec.parameters.fit import Fit
from bnspec.parameters.problem import FitProblem
from bnspec.pipeline.build import Build
from bnspec.pipeline.load import LoadedSpec
from bnspec.pipeline.spread import given_cases, problem_of

_MOST_CASES, _MOST_ERRORS = 1.5, 0.6
"""Noise moves a cell by at most so many cases, and so many standard errors."""
_PAST_A_CUT = 2
_PERSONAL = tuple(map(re.compile, ("@", r"\d{5}", r"\d[-/.]\d+[-/.]\d", r"\S(\s+\S+){6}")))
"""An address, an identifier, a date and a sentence."""
Adjusted = dict[tuple[int, int], float]
"""By variable and row: what its noise is multiplied by. If it has few cases, it is at most half suppressed."""


@dataclass(frozen=True, eq=False)
class _Noise:
    centre: Floats
    """The table, with its rows of few cases suppressed."""
    reach: Floats
    """How far the logarithm of each cell may move. A negative one mirrors the noise."""
    factors: Floats
    """By row: what hides its number of cases in a measure of its worth."""


@dataclass(frozen=True, eq=False)
class Mask:
    """A build as a lock file may show it."""

    plan: Plan
    built: Build
    cases: Cases
    adjusted: Adjusted = field(default_factory=dict)

    @cached_property
    def key(self) -> int:
        return data_key(self.cases)

    @cached_property
    def model(self) -> Model:
        return self.model_with(self.adjusted)

    def model_with(self, adjusted: Adjusted) -> Model:
        """It meets the constraints and the facts."""
        built, plan = self.built, self.plan
        cells = self._problem.layout.join(self._masked(built.fit, adjusted)[0])
        if plan.facts and built.fit.facts:
            # Rows that are worth so much move no further than the facts need.
            solver, worth = given_cases(built, plan.facts, self._counts(adjusted)), 1e3 * built.fit.distribution.ess
            if solver.broken(solver.facts, cells):
                with np.errstate(all="ignore"):
                    posterior = solver.posterior(solver.whole, cells, worth)
                    _, cells, broken = solver.solved(solver.facts, solver.whole, cells, posterior)
                if broken:
                    message = "this fact cannot be met once the lock file's tables are masked"
                    raise error("fit-failed", message, broken[0].origin.span, hint="give it a margin, as in `+- 1%`")
        return replace(self.centre, tables=self._problem.layout.tables(cells))

    @cached_property
    def centre(self) -> Model:
        """`model` before the noise."""
        variables, data = list(self.built.model.variables), self.built.data
        for v, variable in enumerate(variables):
            if v in self.cases.numbers and v not in self.cases.automatic:
                variable = replace(variable, cuts=_round_cuts(variable.cuts, self.cases.numbers[v], self.cases))
            variables[v] = _with_rough_means(variable, data, v) if isinstance(data, Data) else variable
        tables = tuple(noise.centre for noise in self._noises(self.built.fit, self.adjusted))
        return replace(self.built.model, variables=tuple(variables), tables=tables)

    @cached_property
    def margins(self) -> Tables:
        """How far the noise may have moved each cell."""
        noises = self._noises(self.built.fit, self.adjusted)
        moves = ((noise.centre, noise.centre * np.expm1(abs(noise.reach))) for noise in noises)
        return tuple((1 - table) * own + table * (own.sum(axis=1, keepdims=True) - own) for table, own in moves)

    @property
    def suppressed(self) -> str:
        """A checksum of the rows of few cases, which shows whether an edit moved them. Sampled tables are left out."""
        fit, sampled = self.built.fit, self.built.knowledge.by_child
        few = (table[_few(fit, v)] for v, table in enumerate(fit.tables) if v not in sampled)
        cells = sorted(f"{cell:.3g}" for rows in few for cell in rows.ravel().tolist())
        return f"{derive(self.key, 'suppressed', ' '.join(cells)) >> 47:04x}"

    @property
    def adjustments(self) -> tuple[Adjustment, ...]:
        """`adjusted` by name."""
        variables, graph = self.built.model.variables, self.built.model.graph
        rows = sorted(self.adjusted.items())
        return tuple((variables[v].name, row_names(variables, graph[v], row), own) for (v, row), own in rows)

    def __call__(self, fit: Fit) -> tuple[Tables, Tables]:
        """The masked tables, within the constraints, and the factors of their rows' worth."""
        return self._masked(fit, self.adjusted)

    @property
    def counts(self) -> Tables:
        return self._counts(self.adjusted)

    def _counts(self, adjusted: Adjusted) -> Tables:
        """For published figures to be pooled with. They are suppressed and perturbed as the tables are."""
        fit, found = self.built.fit, []
        for v, (counts, scales) in enumerate(zip(fit.counts, self._scales(adjusted), strict=True)):
            kept = 1 - _few(fit, v) * abs(np.nan_to_num(scales, nan=2)) / 2
            reach = _reach(counts) * np.nan_to_num(scales, nan=1)[:, None]
            found.append(kept[:, None] * counts * np.exp(reach * self._uniform(v, "cells", counts.shape[1])))
        return tuple(found)

    def _scales(self, adjusted: Adjusted) -> list[Floats]:
        """By variable and row. One that is not adjusted has no number."""
        scales = [np.full(len(table), np.nan) for table in self.built.fit.tables]
        for (v, row), scale in adjusted.items():
            scales[v][row] = scale
        return scales

    def _masked(self, fit: Fit, adjusted: Adjusted) -> tuple[Tables, Tables]:
        layout, noises = self._problem.layout, self._noises(fit, adjusted)
        logs = [own.reach * self._uniform(v, "cells", own.reach.shape[1]) for v, own in enumerate(noises)]
        cells = layout.normalised(layout.join([own.centre for own in noises]) * np.exp(layout.join(logs)))
        inside = self._problem.project(cells, np.maximum(fit.distribution.ess, 1e-6))
        # A step back from the edge keeps an influence from becoming a tie.
        cells = np.where(inside == cells, cells, 0.9 * inside + 0.1 * layout.join(fit.tables))
        if self._problem.feasible:
            cells = self._problem.project(layout.normalised(cells), np.maximum(fit.distribution.ess, 1e-6))
        return layout.tables(cells), tuple(own.factors for own in noises)

    @cached_property
    def _problem(self) -> FitProblem:
        return problem_of(self.built)

    def _noises(self, fit: Fit, adjusted: Adjusted) -> list[_Noise]:
        layout, step = self._problem.layout, self.plan.fit
        worths, stated = layout.by_variable(fit.distribution.ess), layout.by_variable(self._problem.strengths)
        found, scales = [], self._scales(adjusted)
        for v, (table, counts, prior) in enumerate(zip(fit.tables, fit.counts, fit.priors, strict=True)):
            cases, fixed = counts.sum(axis=1), np.isinf(fit.ess[v])
            ess = np.where(fixed, 1, fit.ess[v])
            total = np.maximum(cases + ess, 1e-300)[:, None]
            # A row that constraints or a target have moved is not its prior plus its cases, and is only perturbed.
            plain = (abs(table * total - prior * ess[:, None] - counts) < 0.25).all(axis=1)
            few, usual = _few(fit, v), np.isnan(scales[v])
            hidden = few & plain
            # The default prior of a row is learned from the other rows' cases.
            learned = (stated[v] == 0) & bool(step.method == "posterior" and not step.ess and cases.any())
            centre = np.where((hidden & (cases > 0))[:, None], prior, table)
            # A flat prior would give a rare outcome even odds, and that of greatest entropy mirrors the row's cases.
            flat = (np.ptp(prior, axis=1) < 1e-9) | (step.method in ("me", "cme"))
            if cases.any() and (pooled := hidden & flat & (stated[v] == 0) & ~learned).any():
                centre[pooled] = self._pooled(v, counts)
            centre = np.where(usual[:, None], centre, table + abs(scales[v][:, None]) / 2 * (centre - table))
            reach = _reach(centre * worths[v][:, None])
            reach *= np.where(usual, learned | ((cases > 0) & ~hidden & ~fixed), scales[v])[:, None]
            shift = np.where(few, -cases * plain, _MOST_CASES * self._uniform(v, "rows", 1)[:, 0] * ~fixed)
            found.append(_Noise(centre, reach, 1 + shift / (np.maximum(ess, 1) + cases)))
        return found

    def _pooled(self, v: int, counts: Floats) -> Floats:
        """The shares of the states over all rows, from counts that are randomly rounded."""
        totals, rng = counts.sum(axis=0), generator(self.key, "pooled", self.built.model.variables[v].name)
        rounded: Floats = BASE * np.floor(totals / BASE + rng.random(len(totals))) * (totals >= BASE) + 0.5
        return rounded / float(rounded.sum())

    def _uniform(self, v: int, purpose: str, width: int) -> Floats:
        """Between -1 and 1, and the same for a row in whatever order the variables are declared."""
        variables, parents = self.built.model.variables, self.built.model.graph[v]
        drawn = generator(self.key, purpose, variables[v].name).uniform(-1, 1, (len(self.built.fit.tables[v]), width))
        return reorder(drawn, variables, sorted(parents, key=lambda p: variables[p].name), parents)


def mask_of(loaded: LoadedSpec, built: Build, like: Baseline | None = None) -> Mask | None:
    """With the adjustments of the lock that has the baseline `like`, where the build still has those rows."""
    if not loaded.dataset:
        return None
    variables, adjusted = built.model.variables, Adjusted()
    for name, given, scale in like.adjusted if like else ():
        if (v := built.model.names.index.get(name)) is not None and len(parents := built.model.graph[v]) == len(given):
            own = {
                p: [k for k, s in enumerate(variables[p].states) if s == given.get(variables[p].name)] for p in parents
            }
            adjusted |= {(v, row): scale for row in select_rows(variables, parents, own)}
    return Mask(loaded.plan, built, at_hand(loaded.dataset.cases), adjusted)


def _reach(cases: Floats) -> Floats:
    """How far noise may move the logarithm of a cell that is worth so many cases."""
    alpha = np.maximum(cases, 1e-300)
    reach: Floats = np.minimum(_MOST_CASES / alpha, _MOST_ERRORS * np.sqrt(np.minimum(alpha, 1 / alpha)))
    return reach


def _few(fit: Fit, v: int) -> Bools:
    found: Bools = (fit.counts[v].sum(axis=1) < BASE - 1e-6) & ~np.isinf(fit.ess[v])
    return found


def _round_cuts(cuts: tuple[float, ...], values: Floats, cases: Cases) -> tuple[float, ...]:
    """A quantile may be one case's value. The roundest number that is at most two cases away takes its place."""
    known = ~np.isnan(values)
    levels, places = np.unique(values[known], return_inverse=True)
    below, found = np.append(0, np.bincount(places, cases.weights[known]).cumsum()), list[float]()
    past = min(_PAST_A_CUT, (below[-1] / (len(cuts) + 1) - 1) // 2)
    for cut in cuts:
        near = np.flatnonzero(abs(below - below[np.searchsorted(levels, cut)]) <= max(past, 0))
        low, high = levels[max(near[0], 1) - 1], levels[min(near[-1], len(levels) - 1)]
        low = max([low, *found])
        found.append(roundest(low, high, (low + high) / 2) if low < high else max(cut, math.nextafter(low, math.inf)))
    return tuple(found)


def _with_rough_means(variable: Variable, data: Data, v: int) -> Variable:
    """An exact mean gives away the values of a few cases, and two locks' means that of the case between them."""
    cuts, means = variable.cuts, list(variable.means)
    for k, count in enumerate(np.bincount(data.codes[v], data.cases, variable.size)[: len(means)]):
        if (mean := means[k]) is None:
            continue
        # One case moves the mean by about this distance over the count.
        distance = min(abs(mean - cut) for cut in cuts[max(k - 1, 0) : k + 1])
        if count < BASE and not (k in (0, len(cuts)) and variable.range[k > 0] is None):
            means[k] = None  # The middle stands in. An open bin has none.
        elif distance:
            low, high = variable.range
            rounded = round(mean, -math.floor(math.log10(distance * BASE / max(count, BASE))))
            means[k] = min(max(rounded, -math.inf if low is None else low), math.inf if high is None else high) + 0.0
    return replace(variable, means=tuple(means))


def refuse_personal_states(loaded: LoadedSpec, cases: Cases) -> None:
    """States that the spec declares are public already. Those found in the data may be names, notes or identifiers."""
    declared = {str(name): own for name, own in loaded.document.spec.variables.items()}
    for v, variable in enumerate(cases.variables):
        if v in cases.numbers or variable.cuts or (variable.name in declared and declared[variable.name].states):
            continue
        counts = np.bincount(cases.codes[v], cases.weights, variable.size + 1)[:-1]
        texts = {state: count for state, count in zip(variable.states, counts, strict=True) if number(state) is None}
        # A form that a common state has too, as `10000-19999` may, is that of the column's categories.
        alike = ([count for state, count in texts.items() if form.search(state)] for form in _PERSONAL)
        is_text = any(1 in own and max(own) < BASE for own in alike)
        # The identifier of a patient with a few visits.
        is_key = (rare := counts[(counts > 0) & (counts < BASE)]).sum() > counts.sum() / 2 and len(rare) >= 2 * BASE
        if is_text or is_key or (counts == 1).sum() > max(BASE - 1, variable.size / 2):
            message = f"a lock file would show values of `{variable.name}` that belong to single cases"
            hint = "list the column under `data.ignore`, or declare its `states` or `bins`"
            spans = [cases.spans[variable.name]] if variable.name in cases.spans else [loaded.document.span("data")]
            raise error("personal-states", message, *spans, hint=hint)
