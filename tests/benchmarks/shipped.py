"""The intervals of a lock file against those of its spec: python -m tests.benchmarks.shipped [NAME...]

Each line has the ratio of the widths over random marginals, conditionals and differences, as its 10th, 50th and 90th
percentile, and the share within 15%. `shift` is how far the masking moved the answers, in widths of the interval.
The lines of `TARGETS` have the same ratio for the predictions of 60 cases by a `model.json` with a target.
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import bnspec
from bnspec.compiler.checks import lower_expression
from bnspec.core.executor import SERIAL
from bnspec.core.quoting import quote
from bnspec.evaluation.lock import lock_text
from bnspec.evaluation.run import run
from bnspec.inference.answers import evaluate
from bnspec.pipeline.load import load_spec
from bnspec.pipeline.models import open_model
from tests.benchmarks.drift import spec_for
from tests.support import ROOT, SHARED

QUESTIONS = 12
EXAMPLES = ("coma", "reservoir", "penguins", "railway", "plant", "election")
SETS = ("heart", "titanic", "pbc")
TARGETS = {
    "heart": "diameter narrowing",
    "titanic": "survived",
    "birthwt": "low",
    "credit": "Status",
    "wine": "cultivar",
    "vote": "Class",
    "pima": "class",
}


def questions(model, rng):
    for k in range(QUESTIONS):
        a, b = (model.variables[v] for v in rng.choice(len(model.variables), 2, replace=False))
        event = f"{quote(a.name)}={quote(rng.choice(a.states))}"
        first, last = (f"P({event} | {quote(b.name)}={quote(state)})" for state in (b.states[0], b.states[-1]))
        yield (f"P({event})", last, f"{last} - {first}")[k % 3]


def cases_of(name):
    return pd.read_csv(SHARED / "data" / "tabular" / f"{name}.csv", na_values=["?"])


def predictions(name, folder):
    frame, target = cases_of(name), TARGETS[name]
    (result := bnspec.run(spec_for(frame) | {"target": target}, data=frame)).save(folder)
    networks, new = (result.network, bnspec.read(Path(folder, "model.json"))), frame.sample(60, random_state=0)
    own, stored = (network.predict(new, target, interval=True) for network in networks)
    return ((stored["upper"] - stored["lower"]) / (own["upper"] - own["lower"])).to_numpy().ravel()


def measure(name, path):
    if name in EXAMPLES:
        loaded = load_spec(ROOT / "specs" / f"{name}.yaml")
    else:
        frame = cases_of(name)
        loaded = load_spec(spec_for(frame), frame)
    loaded = replace(loaded, plan=replace(loaded.plan, checks=()))
    outcome, started = run(loaded, SERIAL, explain=False), time.process_time()
    path.write_text(lock_text(outcome))
    seconds, shipped, model = time.process_time() - started, open_model(path, SERIAL), outcome.build.model
    for text in questions(model, np.random.default_rng(0)):
        expression = lower_expression(model.names, text)
        own = evaluate(model, expression, outcome.posterior, interval=True)
        stored = evaluate(shipped.model, expression, shipped.posterior, interval=True)
        if (width := own["upper"] - own["lower"]) > 1e-9:
            yield (stored["upper"] - stored["lower"]) / width, abs(stored["value"] - own["value"]) / width, seconds


def main(*names):
    every = []
    with tempfile.TemporaryDirectory() as folder:
        for name in names or (*EXAMPLES, *SETS):
            found = np.array(list(measure(name, Path(folder, "lock.json"))))
            every.append(found)
            print(f"{name:10} {line(found)}  written in {found[0, 2]:.1f} s", flush=True)
        print(f"{'all':10} {line(np.concatenate(every))}")
        for name in (name for name in TARGETS if name in (names or TARGETS)):
            print(f"{name:10} {widths(predictions(name, folder))}  with a target", flush=True)


def widths(ratios):
    return f"{np.quantile(ratios, [0.1, 0.5, 0.9]).round(2)} {np.mean(abs(ratios - 1) <= 0.15):.0%}"


def line(found):
    ratios, shifts, _ = found.T
    return f"{widths(ratios)}  shift {shifts.mean():.3f}, {shifts.max():.2f}"


if __name__ == "__main__":
    main(*sys.argv[1:])
