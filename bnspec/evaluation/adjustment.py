"""Keeps the masking of a lock file from turning a best choice or a check.

All rows start exact. They are masked in blocks, and a block that turns something is halved. That leaves the few rows on
which something hangs. Those get their noise mirrored, which moves them away from the tie, or else less of it.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from bnspec.core.diagnostics import BnspecError
from bnspec.core.executor import checkpoint
from bnspec.core.model import Model
from bnspec.evaluation.checks import held_by_model
from bnspec.evaluation.disclosure import Adjusted, Mask
from bnspec.inference.decisions.advice import chances
from bnspec.inference.decisions.following import solved

_SCALES = (None, -1, None, 1, -1 / 2, 1 / 2, -1 / 8, 1 / 8, -1 / 64, 1 / 64)
"""Of a row's noise, in the order in which they are tried. None is the usual masking."""


def adjusted(mask: Mask) -> Mask:
    built = mask.built
    checks, rules = held_by_model(mask.plan, built), {}
    if built.utilities and built.diagram.decisions:
        with suppress(BnspecError):  # too large to solve
            solution = solved(built.diagram)
            rules = {d: (rule, chances(solution, d, any_policy=True) > 0) for d, rule in solution.rules.items()}

    def turned(model: Model) -> Iterator[object]:
        own = replace(built, model=model)
        yield from checks - held_by_model(mask.plan, own)
        for d, (rule, possible) in rules.items():
            new = solved(own.diagram).rules[d]
            if new.parents != rule.parents or (new.best & ~rule.best)[possible].any():
                yield "decision", d

    def keeps(trial: Adjusted, excused: set[object]) -> bool:
        checkpoint()
        with suppress(BnspecError):  # a fact cannot be met
            return all(each in excused for each in turned(mask.model_with(trial) if trial else mask.model))
        return False

    if not (checks or rules or mask.plan.facts) or keeps({}, set()):
        return mask
    # Rows of few cases come first, so that what room there is goes to hiding them.
    cases = {(v, row): count for v, own in enumerate(built.fit.counts) for row, count in enumerate(own.sum(axis=1))}
    left = sorted((key for key in cases if np.isfinite(built.fit.ess[key[0]][key[1]])), key=cases.__getitem__)
    found: Adjusted = dict.fromkeys(left, 0.0)
    excused = set(turned(mask.model_with(found)))  # by the rounding of a bin's mean

    def refused(rows: Sequence[tuple[int, int]], scale: float | None) -> list[tuple[int, int]]:
        nonlocal found
        block = set(rows)
        trial = {key: own for key, own in found.items() if key not in block}
        trial |= {} if scale is None else dict.fromkeys(rows, scale)
        if not rows or keeps(trial, excused):
            found = trial
            return []
        half = len(rows) // 2
        return refused(rows[:half], scale) + refused(rows[half:], scale) if half else list(rows)

    for scale in _SCALES:
        left = refused(left, scale)
    return replace(mask, adjusted=found)
