"""Finds how many complete cases the expected counts of EM are worth."""

import numpy as np

from bnspec.core import seeds
from bnspec.core.arrays import Bools, Floats
from bnspec.parameters.em_cases import Cases
from bnspec.parameters.fit import Fit

_STEPS = 60
_STEPS_WHEN_HIDDEN = 400


def effective_counts(cases: Cases, fit: Fit, observed: Floats, seed: int) -> Floats:
    """`fit.counts` less the share that only echoes `fit.tables`. `observed` counts the families without a gap."""
    layout = cases.layout
    table, counts = layout.join(fit.tables), layout.join(fit.counts)
    totals, ess = layout.totals(counts), layout.join(fit.ess)
    free = np.isfinite(ess)
    ess = np.where(free, ess, 0)
    weights = totals + ess
    unseen = any(not each.any() for each in layout.tables(observed))
    inflation = _inflation(cases.thinned(seed), table, weights, free, _STEPS_WHEN_HIDDEN if unseen else _STEPS, seed)
    worth = np.minimum(np.maximum((weights + 1) / inflation - 1 - ess, layout.totals(observed)), totals)
    # Subtracting, not scaling, keeps the whole pull of the known cells against a constraint that holds the table back.
    left = np.maximum(counts - (totals - worth)[layout.row_of] * table, 0)
    exact = np.isclose(totals, layout.totals(observed), rtol=1e-12)[layout.row_of]
    return np.where(exact, observed, layout.normalised(left) * worth[layout.row_of])


def _inflation(cases: Cases, table: Floats, weights: Floats, free: Bools, steps: int, seed: int) -> Floats:
    """Each row's posterior variance over what it would be, had the expected counts been seen.

    A chain draws tables as if they had been, and takes an E-step from each draw. Where a step hands on the share f of
    a disturbance, the ratio sought is 1 / (1 - f). The chain's variance is 1 / (1 - f^2) and its covariance with the
    step before is f / (1 - f^2), which add up to that in every direction at once.
    """
    layout, rng = cases.layout, seeds.generator(seed, "worth")
    centre, moving = table * weights[layout.row_of], (free & (weights > 0))[layout.row_of]
    alpha, extra, (base, _) = centre, np.zeros(len(table)), cases.expect(table)
    for _ in range(steps):
        # The smallest gamma variates underflow, and a row of zeros would become uniform.
        draw = np.where(moving, layout.normalised(rng.standard_gamma(alpha) + 1e-200 * table), table)
        alpha = np.maximum(centre + cases.expect(draw)[0] - base, centre / 100)
        shift = np.where(moving, layout.normalised(alpha) - table, 0)
        extra += shift * (shift + draw - table)
    complete = layout.totals(table * (1 - table)) / (weights + 1)
    return 1 + np.maximum(layout.totals(extra), 0) / steps / np.maximum(complete, 1e-300)
