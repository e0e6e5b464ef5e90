"""Importance sampling, for queries that are too large to answer exactly."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bnspec.core import seeds
from bnspec.core.arrays import Codes, Floats, Ints
from bnspec.core.diagnostics import error
from bnspec.core.model import Model
from bnspec.core.tables import case_rows
from bnspec.inference.elimination import greedy_plan
from bnspec.inference.exact import check_targets, contradiction, log_evidence
from bnspec.inference.reduction import Evidence, ReducedModel
from bnspec.inference.sample import batches

MIN_EFFECTIVE_SAMPLES = 50
# The proposal is learned in rounds, on samples that do not count towards the answer.
_ROUNDS, _ROUND_SAMPLES = 10, 20_000
# The effective samples that the old proposal is worth in each row, and the share that the tables keep in the new one.
_INERTIA, _DEFENCE = 100, 0.1


def estimate(
    model: Model, targets: Sequence[int], evidence: Evidence, do: Mapping[int, int], samples: int, seed: int
) -> tuple[Floats, Floats]:
    """P(targets | evidence, do) from `samples` weighted cases, and the standard error of each value."""
    check_targets(model, targets)
    reduced = ReducedModel(model, evidence, do)
    return _estimates(reduced, [*reduced.part(targets), *_unproven(reduced)], [targets], samples, seed)[0]


def estimate_marginals(
    model: Model, evidence: Evidence, do: Mapping[int, int], samples: int, seed: int
) -> list[tuple[Floats, Floats]]:
    """As `estimate`, for each variable. Those that are linked share their cases."""
    reduced, every = ReducedModel(model, evidence, do), range(len(model.variables))
    _unproven(reduced)  # It refuses impossible evidence. What it leaves unsettled is sampled below.
    found: dict[int, tuple[Floats, Floats]] = {}
    for part in reduced.parts(list(filter(reduced.is_open, every))):
        own = list(filter(reduced.is_open, part))
        found.update(zip(own, _estimates(reduced, list(part), [[v] for v in own], samples, seed), strict=True))
    return [found.get(v) or _estimates(reduced, [], [[v]], samples, seed)[0] for v in every]


def _estimates(
    reduced: ReducedModel, families: list[int], questions: Sequence[Sequence[int]], samples: int, seed: int
) -> list[tuple[Floats, Floats]]:
    """The joint distribution of each list of targets, with its errors, from one set of cases."""
    if not families:
        return [(reduced.widened(np.ones(()), own), reduced.widened(np.zeros(()), own)) for own in questions]
    sampler = _Sampler(reduced, families)
    if reduced.evidence and samples >= MIN_EFFECTIVE_SAMPLES:
        sampler.learn(min(samples // 5, _ROUND_SAMPLES), seed)

    asked = [list(filter(reduced.is_open, targets)) for targets in questions]
    shapes = [[reduced.shared.sizes[v] for v in own] for own in asked]
    moments, top = [np.zeros((2, math.prod(shape))) for shape in shapes], -1e300
    for codes, logs in sampler.draw(samples, seed):
        shrink, top = math.exp(min(0, top - logs.max())), max(top, logs.max())
        weights = np.exp(logs - top)
        for own, (sums, squares) in zip(asked, moments, strict=True):
            cells = sampler.cells(codes, own)
            sums[:] = sums * shrink + np.bincount(cells, weights, len(sums))
            squares[:] = squares * shrink**2 + np.bincount(cells, weights**2, len(sums))

    total, total_squares = moments[0].sum(axis=1)
    effective = total**2 / total_squares if total else 0
    if effective < MIN_EFFECTIVE_SAMPLES:
        raise error(
            "too-few-samples",
            f"the {samples:,} samples are worth {effective:.0f} under this evidence, "
            f"and an estimate needs {MIN_EFFECTIVE_SAMPLES}",
            hint="draw more samples" if effective else "the evidence is impossible, or too rare for so few samples",
        )
    found = []
    for targets, shape, (sums, squares) in zip(questions, shapes, moments, strict=True):
        values = sums / sums.sum()
        variances = (squares * (1 - values) ** 2 + (squares.sum() - squares) * values**2) / total**2
        # A state that no sample took is not known to be impossible: it keeps an error of one sample.
        errors = np.sqrt(variances + bool(shape) / effective**2)
        found.append((reduced.widened(values.reshape(shape), targets), reduced.widened(errors.reshape(shape), targets)))
    return found


def _unproven(reduced: ReducedModel) -> list[int]:
    """The families of each part whose evidence may be impossible, unless that is quick to settle exactly."""
    families: list[int] = []
    for part in reduced.risky_parts():
        if not greedy_plan(list(part.values()), reduced.shared.sizes).is_cheap():
            families += part
        elif log_evidence(reduced, part) == -math.inf:
            raise contradiction(reduced)
    return families


class _Sampler:
    """Draws some families from a proposal that agrees with the evidence. At first this is likelihood weighting."""

    def __init__(self, reduced: ReducedModel, families: list[int]) -> None:
        self.model = model = reduced.model
        self.families = sorted(set(families))
        drawn = sorted({*families, *(parent for v in families for parent in model.graph[v])})
        self.place = {v: k for k, v in enumerate(drawn)}
        self.variables = tuple(model.variables[v] for v in drawn)
        self.allowed = {v: reduced.masks.get(v, np.ones(model.variables[v].size)) for v in drawn}
        self.allowed |= {v: reduced.widened(np.ones(()), [v]) for v in drawn if not reduced.is_open(v)}
        self.prior = {}
        for v in filter(reduced.is_open, self.families):
            table = model.tables[v] * self.allowed[v]
            table[~table.any(axis=1)] = self.allowed[v]
            self.prior[v] = table / table.sum(axis=1, keepdims=True)
        self.proposal = dict(self.prior)

    def cells(self, codes: Codes, variables: Sequence[int]) -> Ints:
        return case_rows(self.variables, map(self.place.__getitem__, variables), codes)

    def draw(self, count: int, seed: int) -> Iterator[tuple[Codes, Floats]]:
        """Batches of cases, with the log of each one's weight."""
        model, place, proposal = self.model, self.place, self.proposal
        source = replace(
            model,
            variables=self.variables,
            graph=tuple(tuple(place[p] for p in model.graph[v]) if v in proposal else () for v in place),
            tables=tuple(proposal.get(v, self.allowed[v][None]) for v in place),
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = {v: np.log(model.tables[v] * self.allowed[v] / proposal.get(v, 1)).ravel() for v in self.families}
        ratios = {v: ratio for v, ratio in ratios.items() if (abs(ratio) > 1e-12).any()}  # the others are rounding
        for codes in batches(source, count, seed):
            logs = np.zeros(codes.shape[1])
            for v, ratio in ratios.items():
                logs += ratio[self.cells(codes, (*model.graph[v], v))]
            yield codes, logs

    def learn(self, count: int, seed: int) -> None:
        for turn in range(_ROUNDS):
            if not self._adapt(count, seeds.derive(seed, "proposal", turn)):
                break

    def _adapt(self, count: int, seed: int) -> bool:
        """Moves the proposal towards the posterior, and says whether another round is worth its time."""
        parts = list(self.draw(count, seed))
        codes, logs = np.hstack([codes for codes, _ in parts]), np.hstack([logs for _, logs in parts])
        if logs.max() == -math.inf:
            return True
        weights = np.exp(logs - logs.max())
        share = _effective(weights) / count
        # Flatter weights keep a handful of lucky samples from deciding the next proposal.
        for _ in range(10):
            if _effective(weights) < count / 20:
                weights **= 0.6
        weights *= _effective(weights) / weights.sum()
        is_off = False
        for v, old in self.proposal.items():
            counts = np.bincount(self.cells(codes, (*self.model.graph[v], v)), weights, old.size).reshape(old.shape)
            differs = _differs(counts, old, len(self.proposal) ** -0.5)
            is_off |= differs
            # The noise of every table that is learned multiplies in the weights, so a table needs a reason to start.
            if differs or old is not self.prior[v]:
                new = (counts + _INERTIA * old) / (counts.sum(axis=1, keepdims=True) + _INERTIA)
                self.proposal[v] = (1 - _DEFENCE) * new + _DEFENCE * self.prior[v]
        return is_off and share <= 0.5


def _differs(counts: Floats | Ints, table: Floats, level: float) -> bool:
    """Pearson's test, with rare cells damped, against Laurent and Massart's bound on the tail of chi-square."""
    expected = counts.sum(axis=1, keepdims=True) * table
    statistic, freedom = (np.sum(each / (expected + 1)) for each in ((counts - expected) ** 2, expected * (1 - table)))
    return bool(statistic > freedom + 2 * math.sqrt(-freedom * math.log(level)) - 2 * math.log(level))


def _effective(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum())
