"""How far a learned graph moves: `python -m tests.benchmarks.stability [SET...] [--seed N]`.

`pipeline: learn` on real data with gaps, with numbers in three quantile bins. Times are CPU seconds on one thread.
"""

import argparse

import numpy as np
import pandas as pd

from bnspec.core.graph import edges_of, named_edges
from bnspec.core.knowledge import TableKnowledge
from bnspec.core.model import Model
from bnspec.core.seeds import generator
from bnspec.inference.rows import log_likelihood
from bnspec.parameters.em.iteration import estimate
from bnspec.parameters.fit import Fitter
from tests.benchmarks.false_links import TABULAR, loaded, steps
from tests.benchmarks.learn import show
from tests.support import SHARED

SETS = ("infarction", "vote", "pbc", "nhefs")
TRIES, FOLDS = 4, 3


def read(name):
    if name == "infarction":
        path = SHARED / "data" / "myocardial_infarction" / "data.tsv"
        return pd.read_csv(path, sep="\t", na_values="*").drop(columns="C1")
    return pd.read_csv(TABULAR / f"{name}.csv")


def binned(frame, seed):
    numbers = [name for name in frame.select_dtypes("number") if frame[name].nunique() > 12]
    return loaded(frame, {name: {"bins": 3} for name in numbers}, seed=seed)


def learned(frame, seed):
    """(links, seconds)."""
    plan, data = binned(frame, seed)
    found, seconds = steps(plan, data)
    return set(map(frozenset, named_edges(plan.variables, edges_of(found.graph)))), seconds


def log_loss(frame, seed):
    """Of a held-out row's known cells."""
    plan, data = binned(frame, seed)
    total = 0
    for held in generator(0, "folds").multinomial(data.weights, [1 / FOLDS] * FOLDS).T:
        train, test = data.reweighted(data.weights - held), data.reweighted(held)
        graph = steps(plan, train)[0].graph
        fit, _ = estimate(train, Fitter(data.variables, graph, TableKnowledge()), seed, intervals=False)
        total -= log_likelihood(Model("", data.variables, graph, fit.tables), test.codes) @ test.weights
    return total / data.count


def measured(name, seed):
    frame, rng = read(name), generator(seed, "stability")
    first, _ = learned(frame, seed)
    runs = [
        [learned(frame, seed + 1 + k) for k in range(TRIES)],
        [learned(frame.drop(index=row), seed) for row in rng.choice(frame.index, TRIES, replace=False)],
        [learned(frame.sample(frac=1, random_state=rng)[rng.permutation(frame.columns)], seed) for _ in range(TRIES)],
    ]
    changes = [[len(first ^ links) for links, _ in kind] for kind in runs]
    seconds = np.median([seconds for kind in runs for _, seconds in kind])
    moved = (f"{np.mean(counts):.1f} ({max(counts)})" for counts in changes)
    return [name, len(first), *moved, f"{log_loss(frame, seed):.3f}", f"{seconds:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help=f"any of {', '.join(SETS)}; all by default")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    show(
        f"Links that come or go, mean (worst) of {TRIES}; log loss over {FOLDS} folds",
        ["data", "links", "another seed", "one row fewer", "rows and columns shuffled", "log loss", "seconds"],
        [measured(name, options.seed) for name in options.sets or SETS],
    )


if __name__ == "__main__":
    main()
