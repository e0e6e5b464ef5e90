"""A simulated panel with one overconfident, wrong member: python -m tests.benchmarks.panel [--seed N] [--width W]

Every member gives a range for each row of a random network of binary variables. A sound member's log odds err by a
normal amount, and their range is honest about its size. The wrong member is far off, and much too sure.
"""

import argparse
import itertools
import time

import numpy as np
from scipy.special import expit, logit

import bnspec
from bnspec.core.executor import SERIAL
from bnspec.core.graph import edges_of
from bnspec.core.quoting import cell_text
from bnspec.core.tables import row_names
from bnspec.pipeline.build import build_spec
from bnspec.pipeline.load import load_spec
from tests.benchmarks.elicit import divergences
from tests.support import random_model

NETWORKS, SIZE, MEMBERS, ROWS = 12, 8, 4, (0, 30, 300)
SHARED_ERROR = 0.0, 0.5, 0.8
"""The share of the sound members' variance that they have in common, as people who read the same papers do."""
SPREAD, WRONG_BY, WRONG_SPREAD = 0.6, 1.5, 0.15


def panel(truth, shared, width, rng):
    """The wrong member comes last. The others' ranges are `width` times as wide as honest ones."""
    experts = {f"E{k}": [] for k in range(MEMBERS)}
    for v, (variable, table) in enumerate(zip(truth.variables, truth.tables, strict=True)):
        for row, state in np.ndindex(len(table), variable.size - 1):
            given = row_names(truth.variables, truth.graph[v], row).items()
            errors = SPREAD * (shared**0.5 * rng.normal() + (1 - shared) ** 0.5 * rng.normal(size=MEMBERS))
            errors[-1] = rng.choice([-WRONG_BY, WRONG_BY])
            spreads = [width * SPREAD] * (MEMBERS - 1) + [WRONG_SPREAD]
            cell = cell_text(variable.name, variable.states[state], given)
            for own, error, spread in zip(experts.values(), errors, spreads, strict=True):
                low, high = expit(logit(table[row, state]) + error + 1.645 * spread * np.array([-1, 1]))
                own.append(f"{low:.12f} <= {cell} <= {high:.12f}")
    return experts


def trial(seed, shared, rows, width=1.0):
    """The KL of the pool and of the average and best member, and the coverage of the first two."""
    truth, rng = random_model(seed, SIZE, max_states=2, concentration=1), np.random.default_rng([seed, rows])
    spec = {
        "bnspec": 1,
        "variables": {variable.name: list(variable.states) for variable in truth.variables},
        "edges": [f"X{a} -> X{b}" for a, b in edges_of(truth.graph)],
    }
    frame, experts = bnspec.Network(truth).sample(rows, seed) if rows else None, panel(truth, shared, width, rng)

    def judged(chosen):
        built = build_spec(load_spec(spec | {"experts": chosen}, frame), SERIAL)
        ends = zip(built.fit.lower, truth.tables, built.fit.upper, strict=True)
        inside = np.concatenate([((low <= true) & (true <= high)).ravel() for low, true, high in ends])
        return divergences(truth, built.model)[0], inside.mean()

    pooled, alone = judged(experts), np.array([judged({name: own}) for name, own in experts.items()])
    return pooled[0], alone[:, 0].mean(), alone[:, 0].min(), pooled[1], alone[:, 1].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--width", type=float, default=1.0)
    options = parser.parse_args()
    first, started = NETWORKS * options.seed, time.process_time()
    print("| shared error | rows | KL: pool | average member | best member | coverage: pool | average member |")
    print("|" + " ---: |" * 7)
    for shared, rows in itertools.product(SHARED_ERROR, ROWS):
        found = np.mean([trial(first + k, shared, rows, options.width) for k in range(NETWORKS)], axis=0)
        cells = [f"{shared:.0%}", rows, *(f"{kl:.3f}" for kl in found[:3]), *(f"{share:.0%}" for share in found[3:])]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    print(f"\n{time.process_time() - started:.0f} s")


if __name__ == "__main__":
    main()
