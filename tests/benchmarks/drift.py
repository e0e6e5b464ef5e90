"""False alarms and catches of the tests of new cases: python -m tests.benchmarks.drift [TRIALS] [SET...]

Each set gets a learned graph, with its numeric columns in three bins. The sets in `OTHERS` had no part in the design.
"""

import sys
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import bnspec
from bnspec.core.diagnostics import BnspecError
from bnspec.core.executor import SERIAL
from bnspec.data.cases import Cases
from bnspec.evaluation.shift import profile, shifts
from bnspec.pipeline.build import build
from bnspec.pipeline.load import load_spec
from tests.support import SHARED

ROWS, MOST_ROWS, REPEATS = 1000, 5000, 10
OTHERS = ("adult/data.tsv", "college_plans/data.tsv", "coronary/data.csv", "sachs/data.tsv", "alarm", "insurance")
FAULTS = ("marginal", "shuffled", "no edge", "swapped", "unit", "missing")


def spec_for(frame):
    variables = {}
    for name, column in frame.items():
        variables[name] = {}
        if pd.api.types.is_numeric_dtype(column) and column.nunique() > 12:
            tied = column.value_counts(normalize=True).max() > 0.2
            variables[name] = {"cuts": [float(column[column > column.min()].median())]} if tied else {"bins": 3}
    return {"bnspec": 1, "variables": variables, "pipeline": "learn"}


def taken(cases, rows):
    return Cases.of(cases.variables, cases.codes[:, rows], None, {v: x[rows] for v, x in cases.numbers.items()})


def locked(plan, cases):
    model = build(plan, cases.coded(), SERIAL, explain=False, intervals=False).model
    return model, profile(model, cases, plan.seed)


def spoilt(cases, rows, model, fault, rng):
    """The rows with the fault in a random column that can have it, or None."""
    codes, numbers = cases.codes[:, rows], {v: x[rows] for v, x in cases.numbers.items()}
    linked = {v for child, parents in enumerate(model.graph) if parents for v in (child, *parents)}
    every = set(range(len(codes)))
    able = {"shuffled": linked, "no edge": every - linked, "swapped": every - set(numbers), "unit": set(numbers)}.get(
        fault, every
    )
    if not able:
        return None
    v = rng.choice(sorted(able))
    size, order = model.variables[v].size, np.arange(len(rows))
    states = np.searchsorted(model.variables[v].cuts, numbers[v], "right") if v in numbers else codes[v].copy()
    states = np.where(codes[v] == size, size, states)
    first, second = np.argsort(-np.bincount(states, minlength=size + 1)[:size], kind="stable")[:2]
    if fault == "marginal":  # a tenth of the known cells leave one state for the others
        # The commonest state would be one that chance had raised, so that it would move by less.
        counts = np.bincount(states, minlength=size + 1)[:size]
        first = rng.choice(np.flatnonzero(counts >= min(0.12 * counts.sum(), counts.max())))
        moved = rng.permutation(np.flatnonzero(states == first))[: np.sum(states < size) // 10]
        if np.isin(states, (first, size)).all():
            return None
        order[moved] = rng.choice(np.flatnonzero((states != first) & (states < size)), len(moved))
    elif fault in ("shuffled", "no edge"):
        order = rng.permutation(order)
    elif fault == "swapped":
        codes[v, states == first], codes[v, states == second] = second, first
    elif fault == "unit":
        numbers[v] = numbers[v] * 2.2
    else:
        codes[v, rng.random(len(rows)) < 0.8] = size
    codes[v] = codes[v, order]
    if v in numbers:
        numbers[v] = np.where(codes[v] == size, np.nan, numbers[v][order])
    return Cases.of(cases.variables, codes, None, numbers)


def frames():
    for path in sorted((SHARED / "data" / "tabular").glob("*.csv")):
        yield path.stem, partial(pd.read_csv, path, na_values=["?"])
    for name in OTHERS:
        if "/" in name:
            read = partial(pd.read_csv, SHARED / "data" / name, sep="\t" if "tsv" in name else ",", na_values=["*"])
            yield name.split("/")[0][:8], read
        else:
            yield name[:8], lambda name=name: bnspec.read(SHARED / "networks" / f"{name}.bif.gz").sample(10_000)


def measure(frame, trials):
    loaded, alarms, tried = load_spec(spec_for(frame), frame), Counter(), Counter()
    cases, rng = loaded.dataset.cases, np.random.default_rng(0)
    rows = np.repeat(np.arange(len(cases.weights)), cases.weights)

    def count(name, lock, new):
        if new:
            tried[name] += 1
            alarms[name] += bool(shifts(*lock, new).sure)

    for trial in range(trials):
        plan, (old, rest) = replace(loaded.plan, seed=trial), np.array_split(rng.permutation(rows)[:MOST_ROWS], 2)
        try:
            half, drawn = locked(plan, taken(cases, old)), locked(plan, taken(cases, rng.choice(rows, ROWS)))
        except BnspecError:  # tied cuts
            continue
        for share in (0.01, 0.1, 0.5, 1):
            count("more rows", half, taken(cases, np.append(old, rest[: max(1, round(share * len(old)))])))
        count("other half", half, taken(cases, rest))
        for _ in range(REPEATS):
            count("fresh", drawn, taken(cases, rng.choice(rows, ROWS)))
            for fault in FAULTS:
                count(fault, drawn, spoilt(cases, rng.choice(rows, ROWS), drawn[0], fault, rng))
    return alarms, tried


def main(trials=5, *names):
    columns, alarms, tried = ("more rows", "other half", "fresh", *FAULTS), Counter(), Counter()
    print(f"{'':8}", *(f"{name:>10}" for name in columns))
    for stem, read in frames():
        if not names or stem in names:
            own, of = measure(read(), int(trials))
            alarms, tried = alarms + own, tried + of
            print(f"{stem:8}", *(f"{f'{own[name]}/{of[name]}':>10}" for name in columns), flush=True)
    print(f"{'all':8}", *(f"{alarms[name] / max(1, tried[name]):>10.1%}" for name in columns))


if __name__ == "__main__":
    main(*sys.argv[1:])
