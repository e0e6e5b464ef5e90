"""Ten ranked questions against ten random ones: python -m tests.benchmarks.elicit [NETWORK...] [--seed N]

A simulated expert knows the true network. The answers go into the spec as `bnspec elicit --answers` would print them.
"""

import argparse
import math
from dataclasses import replace
from decimal import Decimal

import numpy as np

import bnspec
from bnspec import formats
from bnspec.core.executor import SERIAL
from bnspec.core.graph import edges_of
from bnspec.core.model import Model
from bnspec.core.quoting import cell_text, quote
from bnspec.core.tables import reorder
from bnspec.elicit.answers import statement
from bnspec.elicit.ranking import rank_questions
from bnspec.elicit.sheet import HowMany, Range
from bnspec.inference.marginals import prior_marginals
from bnspec.pipeline.build import build_spec
from bnspec.pipeline.load import load_spec
from tests.support import SHARED, random_model

NETWORKS = ("asia", "sachs", "alarm", "insurance", "hepar2", "hailfinder", "win95pts")
ROWS, REPEATS, ASKED = (30, 300), 5, 10
# Each end of a range lies this far from the truth.
NEAREST, FURTHEST = 0.02, 0.2


def reply(truth, question, rng):
    """A range that holds the true value, a direction that holds throughout, or None."""
    v = truth.names.index[question.variable]
    cube = truth.tables[v].reshape(*(truth.variables[p].size for p in truth.graph[v]), -1)
    if isinstance(question, HowMany):
        states = {truth.names.index[name]: state for name, state in question.given} | {v: question.state}
        value = cube[tuple(truth.variables[u].states.index(states[u]) for u in (*truth.graph[v], v))]
        below, above = rng.uniform(NEAREST, FURTHEST, 2)
        ends = max(0, math.floor(100 * (value - below))), min(100, math.ceil(100 * (value + above)))
        return Range(*(Decimal(end) / 100 for end in ends))
    steps = np.diff(cube.cumsum(axis=-1), axis=truth.graph[v].index(truth.names.index[question.cause]))
    rises, falls = (steps < 1e-6).all(), (steps > -1e-6).all()
    return None if rises == falls else bool(rises)


def divergences(truth, model):
    """KL from the truth: of the joint distribution, and as a mean over table rows."""
    terms = [
        (true * np.log(np.maximum(true, 1e-300) / np.maximum(fitted, 1e-300))).sum(axis=1)
        for true, fitted in zip(truth.tables, model.tables, strict=True)
    ]
    return sum(map(np.dot, prior_marginals(truth).rows, terms)), np.concatenate(terms).mean()


def trial(truth, rows, rng, output=None):
    """The divergences with no answers, with answers to random questions, and to the ranked ones.

    With an output in the spec, its squared errors instead, and last with questions that were ranked without it.
    """
    names = [quote(variable.name) for variable in truth.variables]
    spec = {
        "bnspec": 1,
        "variables": {v.name: {"states": list(v.states), "ordered": True} for v in truth.variables},
        "edges": [f"{names[a]} -> {names[b]}" for a, b in edges_of(truth.graph)],
    }
    frame = bnspec.Network(truth).sample(rows, int(rng.integers(2**31)))
    loaded = load_spec(spec | {"outputs": [output] if output else []}, frame)
    plan, built = loaded.plan, build_spec(loaded, SERIAL)

    def judged(model):
        if output:
            return (bnspec.Network(model).evaluate(output) - bnspec.Network(truth).evaluate(output)) ** 2
        return divergences(truth, model)

    pool = [each.question for each in rank_questions(plan, built, 10**6)]
    sheets = [[pool[k] for k in rng.permutation(len(pool))[:ASKED]], pool[:ASKED]]
    if output:
        sheets.append([each.question for each in rank_questions(replace(plan, outputs=()), built, ASKED)])
    found = [judged(built.model)]
    for questions in sheets:
        lines = {True: [], False: []}
        for question in questions:
            if (answer := reply(truth, question, rng)) is not None:
                lines[isinstance(question, HowMany)].append(statement(plan, question, answer))
        told = spec | {"experts": {"Expert": lines[True]}, "constraints": lines[False]}
        found.append(judged(build_spec(load_spec(told, frame), SERIAL).model))
    return found


def output_errors(seeds):
    """The root mean squared error of a variable's probability given a parent, in random networks, as in `trial`."""
    found = []
    for seed in seeds:
        truth = random_model(seed, size=14, max_parents=3)
        v = max(v for v, parents in enumerate(truth.graph) if parents)
        child, parent = truth.variables[v], truth.variables[truth.graph[v][0]]
        output = cell_text(child.name, child.states[0], [(parent.name, parent.states[0])])
        found.append(trial(truth, ROWS[0], np.random.default_rng(seed), output))
    return np.sqrt(np.mean(found, axis=0))


def load(name):
    """With each node's parents in rising order, as a spec has them."""
    model = formats.read_model(SHARED / "networks" / f"{name}.bif.gz")
    graph = tuple(tuple(sorted(parents)) for parents in model.graph)
    tables = (reorder(t, model.variables, a, b) for t, a, b in zip(model.tables, model.graph, graph, strict=True))
    return Model(name, model.variables, graph, tuple(tables))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=NETWORKS)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(f"The share of the KL divergence that {ASKED} answers remove, over {REPEATS} samples a line.\n")
    print("| network | rows | joint KL before | random | ranked | ranked wins | mean row KL: random | ranked |")
    print("| --- |" + " ---: |" * 7)
    cuts, wins = [], 0
    for name in options.networks:
        truth = load(name)
        for rows in ROWS:
            rng = np.random.default_rng([options.seed, rows, *name.encode()])
            trials = np.array([trial(truth, rows, rng) for _ in range(REPEATS)])
            means, won = trials.mean(axis=0), int((trials[:, 2, 0] < trials[:, 1, 0]).sum())
            cuts.append(1 - means[1:] / means[0])
            wins += won
            print(line(name, rows, f"{means[0, 0]:.3f}", cuts[-1], f"{won} of {REPEATS}"), flush=True)
    print(line("mean", "", "", np.mean(cuts, axis=0), f"{wins} of {REPEATS * len(cuts)}"))
    errors = output_errors(range(30 * options.seed, 30 * options.seed + 30))
    print("\nAn output's error: before {:.3f}, random {:.3f}, ranked for it {:.3f}, without it {:.3f}".format(*errors))


def line(name, rows, before, cuts, wins):
    joint, by_row = (" | ".join(f"{cut:.1%}" for cut in column) for column in cuts.T)
    return f"| {name} | {rows} | {before} | {joint} | {wins} | {by_row} |"


if __name__ == "__main__":
    main()
