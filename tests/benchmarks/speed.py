"""Whole runs that once were slow: python -m tests.benchmarks.speed [quick] [dense] [influences]

Each calls bnspec as a user does, on a DataFrame, with every core. Times are seconds on the clock, and CPU seconds.
"""

import argparse
import time
from functools import partial

import numpy as np
import pandas as pd

import bnspec
from bnspec.core.executor import Executor, cores
from bnspec.core.graph import from_edges
from bnspec.evaluation.compare import compare
from bnspec.pipeline.load import load_spec
from bnspec.structure.scores.scorer import Scorer
from tests.benchmarks.everything import show
from tests.benchmarks.peers import PEERS, TWELVE, sample_case, timed

QUICK = {"bnspec": 1, "pipeline": [{"learn": {"effort": "quick", "score": "bic"}}]}
OTHERS = [(name, 10_000) for name in ("child", "water", "hepar2", "andes", "munin1")]
HELD_OUT = 2_000


def race(name, rows, seed):
    """bnspec's call also reads the frame and fits the tables. PyBNesian's only finds a graph, from an Arrow batch."""
    case = sample_case(name, rows, seed, held_out=1)
    result, ours = timed(partial(bnspec.run, QUICK, data=case.frame()))
    graph = from_edges(len(case.truth), ((int(a[1:]), int(b[1:])) for a, b in result.network.edges))
    (other, theirs), scorer = PEERS["PyBNesian hc"](case), Scorer(case.data, "bic")
    return f"{name}, {rows:,}", scorer.total(graph) - scorer.total(other), ours, theirs


def quick(seed):
    race("hailfinder", 20_000, seed)  # loads the kernels
    for cases in TWELVE, OTHERS:
        rows = [race(name, count, seed) for name, count in cases]
        rows.append(("total", *np.sum([row[1:] for row in rows], axis=0)))
        lines = ((name, f"{bic:+,.0f}", f"{a:.3f}", f"{b:.3f}", f"{b / a:.1f}x") for name, bic, a, b in rows)
        show(("network, rows", "BIC above PyBNesian's", "`bnspec.run`, s", "PyBNesian, s", "speed"), lines)


def questionnaire(factors, states, columns, rows, rng):
    """Each answer is cut from a normal score that loads on one factor, and a little on the others."""
    loadings = rng.uniform(0.1, 0.4, (factors, columns))
    loadings[rng.integers(factors, size=columns), np.arange(columns)] = rng.uniform(0.7, 1.5, columns)
    scores = rng.normal(size=(rows, factors)) @ loadings + rng.normal(size=(rows, columns))
    scores = scores / scores.std(axis=0) + rng.normal(0, 0.3, columns)
    return np.searchsorted(np.quantile(scores, np.arange(1, states) / states), scores)


def dense_graph(parents, states, columns, rows, rng):
    """Each column is a softmax of the effects of so many earlier ones."""
    codes = np.zeros((rows, columns), int)
    for v in range(columns):
        logits = rng.gumbel(size=(rows, states))
        for p in rng.permutation(v)[:parents]:
            effects = rng.normal(0, 0.9, (states, states))
            logits += (effects - effects.mean(axis=0))[codes[:, p]]
        codes[:, v] = logits.argmax(axis=1)
    return codes[:, rng.permutation(columns)]


def clocked(call):
    start, cpu = time.perf_counter(), time.process_time()
    return call(), f"{time.perf_counter() - start:.1f}", f"{time.process_time() - cpu:.1f}"


def dense(seed):
    def row(kind, make, columns, rows):
        frame = pd.DataFrame(make(columns, rows + HELD_OUT, np.random.default_rng(seed))).add_prefix("Q")
        result, *times = clocked(partial(bnspec.run, {"bnspec": 1}, data=frame[HELD_OUT:]))
        return kind, f"{columns} x {rows:,}", *times, str(len(result.network.edges)), f"{loss(result, frame):.2f}"

    def loss(result, frame):
        total, held = 0, frame[:HELD_OUT]
        for name in frame:
            table = result.network.table(name)
            places = np.zeros(HELD_OUT, int)
            for parent in filter(None, table.index.names):
                places = places * len(result.network.variables[parent]) + held[parent]
            total -= np.log(table.to_numpy()[places, held[name]]).mean()
        return total

    jobs = [
        ("one factor, 2 states", partial(questionnaire, 1, 2), 100, 2_000),
        ("one factor, 2 states", partial(questionnaire, 1, 2), 300, 2_000),
        ("three factors, 3 states", partial(questionnaire, 3, 3), 300, 5_000),
        ("six parents, 2 states", partial(dense_graph, 6, 2), 300, 1_000),
    ]
    row(*jobs[0][:2], 20, 500)
    show(("default `learn`", "columns x rows", "s", "CPU s", "edges", "held-out log loss"), (row(*job) for job in jobs))


def influences(seed):
    def row(count):
        rng, causes = np.random.default_rng(seed), [f"C{k}" for k in range(count)]
        frame = pd.DataFrame(rng.integers(3, size=(300, count)), columns=causes)
        frame["Y"] = 1 * (0.6 * (frame - 1).sum(axis=1) > rng.logistic(size=300))
        spec = {
            "bnspec": 1,
            "variables": {name: [0, 1, 2] for name in causes} | {"Y": [0, 1]},
            "edges": [f"{name} -> Y" for name in causes],
            "constraints": [f"{name} increases Y" for name in causes],
        }
        _, *times = clocked(lambda: compare(load_spec(spec, frame), Executor(cores())))
        return str(count), f"{2 * count * 3 ** (count - 1):,}", *times

    row(2)
    show(("`compare`, `increases` of 3 states", "inequalities", "s", "CPU s"), map(row, (4, 5, 6)))


def main():
    parts = {part.__name__: part for part in (quick, dense, influences)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options.seed)


if __name__ == "__main__":
    main()
