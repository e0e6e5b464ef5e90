"""Facts: the error that they save, the coverage of the intervals that they leave, and the time that they take."""

import argparse
import itertools
import math
import time

import numpy as np

from bnspec.core.expressions import Comparison, Sum
from bnspec.core.knowledge import TableKnowledge
from bnspec.core.seeds import generator
from bnspec.inference.exact import posterior
from bnspec.inference.query import Query
from bnspec.parameters.facts.records import Fact
from bnspec.parameters.fit import Fitter
from tests.benchmarks.elicited import markdown, sampled_counts
from tests.benchmarks.fit import geometric_mean
from tests.benchmarks.peers import network
from tests.support import origin

NETWORKS = ["asia", "sachs", "alarm", "insurance", "hepar2"]


def true_facts(model, count, rng, share=0.2):
    """By turns a state's probability, and that given a state of a variable above or below it, up to two edges away.

    Each is a range that `share` of sqrt(p(1 - p)) wide, with the truth anywhere in it.
    """
    size, graph, facts = len(model.graph), model.graph, []
    above = [{*parents, *(u for p in parents for u in graph[p])} for parents in graph]
    order = rng.permutation(size).tolist()
    for number in range(count):
        v = order[number // 2 % size]
        near = sorted(above[v] | {u for u in range(size) if v in above[u]})
        given = ()
        if number % 2 and near:
            u = int(rng.choice(near))
            given = ((u, (int(rng.choice(np.flatnonzero(posterior(model, [u]) > 0.01))),)),)
        chances = posterior(model, [v], dict(given))
        state = int(rng.integers(len(chances)))
        if 1e-6 < (p := chances[state]) < 1 - 1e-6:
            width = share * math.sqrt(p * (1 - p))
            low = p - rng.random() * width
            side = Sum(((1.0, Query("", ((v, (state,)),), given, ())),))
            ends = Sum((), max(low, 0)), Sum((), min(low + width, 1))
            facts.append(Fact(origin(line=number + 1), Comparison((ends[0], side, ends[1]), ("<=", "<="))))
    return facts


def joint_divergence(model):
    """The KL divergence from the model's joint distribution, as a function of other tables."""
    joints = [posterior(model, [*parents, v]).ravel() for v, parents in enumerate(model.graph)]
    joint, true = np.concatenate(joints), np.concatenate([table.ravel() for table in model.tables])
    return lambda tables: joint[joint > 0] @ np.log((true / np.concatenate([t.ravel() for t in tables]))[joint > 0])


def fitter(model, facts):
    return Fitter(model.variables, model.graph, TableKnowledge(), facts=facts)


def kl(seed, repeats):
    lines, ratios = [], []
    for name in NETWORKS:
        model = network(name)
        divergence = joint_divergence(model)
        for rows in 20, 100:
            found, covered = np.zeros(3), np.zeros(2)
            for repeat in range(repeats):
                rng = generator(seed, name, rows, repeat)
                facts, counts = true_facts(model, 2 * len(model.graph), rng), sampled_counts(model, rows, rng)
                fits = [fitter(model, own).fit(counts) for own in ((), facts)]
                fits.append(fitter(model, facts).nudged(fits[0]))
                found += [divergence(fit.tables) / repeats for fit in fits]
                covered += [coverage(model, fit) / repeats for fit in fits[:2]]
            ratios.append([*found[1:] / found[0], *covered])
            lines.append([name, rows, found[0], *ratios[-1]])
    ratios = np.transpose(ratios)
    lines.append(["**all**", "", "", *map(geometric_mean, ratios[:2]), *ratios[2:].mean(axis=1)])
    header = ["network", "rows", "KL without", "with facts", "projected", "coverage without", "with facts"]
    markdown("Joint KL, and that with two facts a variable as a share of it", header, lines)


def limit(seed, repeats):
    """What the same facts could give at best: with ranges a tenth as wide."""
    lines = []
    for name, rows in itertools.product(NETWORKS[1:4], (20, 100)):
        model, found = network(name), np.zeros(2)
        for repeat in range(repeats):
            rng = generator(seed, name, rows, repeat)
            facts, counts = true_facts(model, 2 * len(model.graph), rng, 0.02), sampled_counts(model, rows, rng)
            found += [joint_divergence(model)(fitter(model, own).fit(counts).tables) for own in ((), facts)]
        lines.append([name, rows, found[1] / found[0]])
    markdown("The same share with nearly exact facts", ["network", "rows", "with facts"], lines)


def coverage(model, fit):
    """Of the 90% intervals of the true cells that are not 0 or 1."""
    true, lower, upper = (np.concatenate([t.ravel() for t in each]) for each in (model.tables, fit.lower, fit.upper))
    return ((lower <= true) & (true <= upper))[(true > 0) & (true < 1)].mean()


def speed(seed, _):
    lines = []
    for name, count in ("asia", 2), ("alarm", 60), ("andes", 300):
        model, rng = network(name), generator(seed, name)
        facts = true_facts(model, 2 * count, rng)[:count]
        for rows in 0, 100:
            counts = [table * bool(rows) for table in sampled_counts(model, rows or 1, rng)]
            started = time.process_time()
            fit = fitter(model, facts).fit(counts)
            fitted = time.process_time()
            assert fit.lower and fit.upper
            lines.append([name, len(facts), rows, fitted - started, time.process_time() - fitted])
    # The first lines load the kernels.
    markdown("CPU seconds", ["network", "facts", "rows", "fit and verdicts", "cells' intervals"], lines[2:])


if __name__ == "__main__":
    parser, parts = argparse.ArgumentParser(description=__doc__), {"kl": kl, "limit": limit, "speed": speed}
    parser.add_argument("parts", nargs="*", help=" or ".join(parts))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    for part in options.parts or parts:
        parts[part](options.seed, options.repeats)
