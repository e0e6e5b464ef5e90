"""Inference beside pyAgrum: `python -m tests.benchmarks.inference [query] [predict] [columns] [sample] [--seed N]`."""

import argparse
import gzip
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pyagrum

import bnspec
from tests.benchmarks.peers import timed
from tests.support import SHARED

NETWORKS = ("alarm", "insurance", "hailfinder", "win95pts", "hepar2", "andes", "pigs", "munin")
QUERIES, PREDICTED, PEER_PREDICTED, SAMPLED = 200, 1000, 100, 10_000


def load(name):
    path = SHARED / "networks" / f"{name}.bif.gz"
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, "network.bif")
        plain.write_bytes(gzip.decompress(path.read_bytes()))
        return bnspec.read(path), pyagrum.loadBN(str(plain))


def once(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def peer_ways(bn, questions):
    """Two calls that give the answers: with one engine for all, and with a new one each time."""
    kept = pyagrum.LazyPropagation(bn)

    def ask(engine, target, given):
        engine.setEvidence(given)
        engine.setTargets({target})
        return engine.posterior(target).tolist()

    return (
        lambda: [ask(kept, *question) for question in questions],
        lambda: [ask(pyagrum.LazyPropagation(bn), *question) for question in questions],
    )


def peer_answers(bn, questions):
    """The answers, and the seconds for each in the faster way."""
    (answers, reusing), (_, renewing) = map(once, peer_ways(bn, questions))
    return answers, min(reusing, renewing) / len(questions)


def agree(ours, theirs):
    # pyAgrum reads BIF numbers in single precision.
    np.testing.assert_allclose(np.concatenate(ours), np.concatenate(theirs), atol=1e-5)


def query(network, bn, rng):
    """Milliseconds for a query, each with a new target and five new observed variables"""
    questions = []
    for case in network.sample(QUERIES + 1, seed=int(rng.integers(2**32))).to_dict("records"):
        target, *observed = rng.choice(list(case), 6, replace=False).tolist()
        questions.append((target, {name: case[name] for name in observed}))
    target, given = questions.pop()
    network.query(target, given=given)
    ours, seconds = once(lambda: [network.query(target, given=given) for target, given in questions])
    theirs, peer_seconds = peer_answers(bn, questions)
    agree(ours, theirs)
    return seconds / QUERIES, peer_seconds


def predict(network, bn, rng):
    """Milliseconds to predict 1,000 rows, each with its own half of the cells (pyAgrum's are scaled from 100 rows)"""
    frame = network.sample(PREDICTED, seed=int(rng.integers(2**32)))
    target = str(rng.choice(frame.columns))
    frame = frame.drop(columns=target)
    return _predict(network, bn, frame.mask(rng.random(frame.shape) < 0.5), target)


def columns(network, bn, rng):
    """Milliseconds to predict 1,000 rows that share half of the columns (pyAgrum's are scaled from 100 rows)"""
    frame = network.sample(PREDICTED, seed=int(rng.integers(2**32)))
    target, *observed = rng.choice(frame.columns, frame.shape[1] // 2 + 1, replace=False).tolist()
    return _predict(network, bn, frame[observed], target)


def _predict(network, bn, frame, target):
    network.predict(frame.head(1), target)
    ours, seconds = timed(lambda: network.predict(frame, target))
    questions = [(target, row.dropna().to_dict()) for _, row in frame.head(PEER_PREDICTED).iterrows()]
    theirs, peer_seconds = peer_answers(bn, questions)
    agree(ours.to_numpy()[:PEER_PREDICTED], theirs)
    return seconds, peer_seconds * PREDICTED


def sample(network, bn, rng):
    """Milliseconds to sample 10,000 rows (bnspec's include making a DataFrame, and pyAgrum's do not)"""
    network.sample(1, seed=0)
    _, seconds = timed(lambda: network.sample(SAMPLED, seed=int(rng.integers(2**32))))
    return seconds, timed(lambda: pyagrum.BNDatabaseGenerator(bn).drawSamples(SAMPLED))[1]


def main():
    parts = {part.__name__: part for part in (query, predict, columns, sample)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    loaded = {name: load(name) for name in NETWORKS}
    for part in map(parts.__getitem__, options.parts or parts):
        print(f"{part.__doc__}:\n\n| network | bnspec | pyAgrum | times faster |\n| --- | ---: | ---: | ---: |")
        ratios = []
        for name, (network, bn) in loaded.items():
            ours, theirs = part(network, bn, np.random.default_rng(options.seed))
            ratios.append(theirs / ours)
            print(f"| {name} | {ours * 1e3:,.2f} | {theirs * 1e3:,.2f} | {ratios[-1]:.1f} |", flush=True)
        print(f"| geometric mean | | | **{geometric_mean(ratios):.1f}** |\n")


if __name__ == "__main__":
    main()
