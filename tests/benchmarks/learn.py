"""Structure learning beside the peers: `python -m tests.benchmarks.learn [PART...] [--seed N]`.

bnspec's times include turning the coded columns into its own form, which sorts them and merges equal rows. Tetrad takes
minutes, so its graphs are kept in the folder that `PEER_CACHE` names, if that is set.
"""

import argparse
import itertools
import math
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context

import numpy as np

from bnspec.core.equivalence import shd
from bnspec.core.executor import Executor, cores
from bnspec.core.knowledge import Rules, TableKnowledge
from bnspec.core.model import Model
from bnspec.core.seeds import generator
from bnspec.core.variable import Variable
from bnspec.data.coded import Data
from bnspec.structure.copied_columns import copied_columns, favouring_originals
from bnspec.structure.outcome_parents import most_cells
from bnspec.structure.revision import revised
from bnspec.structure.scores.bayes_factor import log_bayes_factor
from bnspec.structure.scores.scorer import Scorer, edge_cost
from bnspec.structure.search.step import learn
from tests.benchmarks.peers import PEERS, TWELVE, network, remembered, sample_case, timed
from tests.support import random_model

MAIN = ("alarm", "insurance", "hailfinder", "win95pts")
UNSEEN = ("water", "andes", "mildew", "munin1", "sachs")
DEFAULTS = "`score: auto`, `effort: normal`"
QUICK = {"score": "bic", "effort": "quick"}


def ours(case, seed=0, jobs=None, **options):
    """The stages of a `learn` step on complete data, with no expert."""
    size, executor = len(case.truth), Executor(jobs or cores())

    def step():
        data, rules = Data.of(case.variables, case.codes), Rules.free(size)
        if options.get("score", "auto") != "auto":
            return learn(data, rules, seed=seed, executor=executor, **options)[0]
        rules = favouring_originals(rules, (), copied_columns(data), None)
        graph, _ = learn(data, rules, seed=seed, executor=executor, **options)
        return revised(graph, data, rules, (), [most_cells(TableKnowledge(), v) for v in range(size)])

    return timed(step)


def show(title, header, rows):
    print(f"### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print(flush=True)


def label(case):
    return f"{case.name}, {case.codes.shape[1]:,}"


def shd_copies_aside(graph, case):
    """The SHD once copied columns are renamed for the best, since which of them gets the edges is luck."""

    def swapped(a, b):
        name = [{a: b, b: a}.get(v, v) for v in range(len(graph))]
        return tuple(tuple(sorted(name[p] for p in graph[v])) for v in name)

    for group in copied_columns(case.data):
        for pair in itertools.combinations(group, 2):
            graph = min(graph, swapped(*pair), key=partial(shd, case.truth))
    return shd(graph, case.truth)


def oracle(case):
    """The true graph, less each link whose Bayes factor does not outweigh the odds against an edge."""

    def supported(child, parents):
        factors = {p: log_bayes_factor(case.data, p, child, [q for q in parents if q != p]) for p in parents}
        weakest = min(factors, key=factors.get, default=None)
        if weakest is None or factors[weakest] > edge_cost("auto", len(case.truth)):
            return parents
        return supported(child, tuple(p for p in parents if p != weakest))

    return timed(lambda: tuple(itertools.starmap(supported, enumerate(case.truth))))


def against_tetrad(title, samples, first):
    """`samples` has (network, rows) pairs. A network may be a function of the seed."""
    seeds, learners = range(first, first + 3), ("bnspec", "oracle", "Tetrad GRaSP", "Tetrad BOSS")
    results, labels = np.zeros((len(learners), len(seeds), len(samples), 3)), {}
    for (k, seed), (i, (model, rows)) in itertools.product(enumerate(seeds), enumerate(samples)):
        case = sample_case(model(seed) if callable(model) else model, rows, seed, held_out=1)
        runs = [ours(case, seed), oracle(case), *(remembered(peer, case, seed) for peer in learners[2:])]
        labels[i] = label(case)
        results[:, k, i] = [(shd(g, case.truth), shd_copies_aside(g, case), seconds) for g, seconds in runs]

    def errors(runs):
        return "{:.0f} ({:.0f})".format(*runs[..., :2].reshape(-1, 2).sum(axis=0))

    rows = [[name, *map(errors, results[:, :, i])] for i, name in labels.items()]
    rows += [[f"all, seed {seed}", *map(errors, results[:, k])] for k, seed in enumerate(seeds)]
    totals = results.sum(axis=(1, 2))
    rows.append(["all", *map(errors, results)])
    rows.append(["of the best peer's", *("{:.2f} ({:.2f})".format(*r[:2]) for r in totals / totals[2:].min(axis=0))])
    rows.append(["seconds", *(f"{seconds:.1f}" for seconds in totals[:, 2])])
    title += f": total SHD (copies aside), seeds {first} to {first + 2}, {DEFAULTS}"
    show(title, ["network, rows", *learners], rows)


def at_rows(networks, *counts):
    return list(itertools.product(networks, counts))


def random_network(size, states, parents, seed):
    return replace(random_model(seed, size, states, parents), name=f"random{size}")


def four(seed):
    against_tetrad("The main networks", at_rows(MAIN, 5000, 20_000), seed)


def designed(seed):
    large = at_rows(MAIN, 5000, 20_000)
    against_tetrad("Networks that shaped `auto`", large + at_rows(("child", "hepar2", "barley"), 1000, 5000), seed)


def unseen(seed):
    small = ("sachs", "water", "mildew", partial(random_network, 40, 4, 4))
    samples = at_rows(small, 1000, 5000) + at_rows(("pathfinder", "andes"), 1000)
    against_tetrad("Networks that nothing was tuned on", samples, seed)


def contest(title, cases, seed, peers=tuple(PEERS)):
    learners = {"bnspec": partial(ours, seed=seed)} | {name: PEERS[name] for name in peers}
    runs = {name: [learner(case) for case in cases] for name, learner in learners.items()}
    errors = {name: [shd(g, case.truth) for (g, _), case in zip(runs[name], cases, strict=True)] for name in runs}
    losses = {name: [case.log_loss(g) for (g, _), case in zip(runs[name], cases, strict=True)] for name in runs}
    best = min(peers, key=lambda name: sum(errors[name]))
    totals = [
        [
            name,
            sum(errors[name]),
            f"{sum(errors[name]) / sum(errors[best]):.2f}",
            f"{np.mean(losses[name]):.3f}",
            f"{sum(seconds for _, seconds in runs[name]):.2f}",
        ]
        for name in sorted(runs, key=lambda name: sum(errors[name]))
    ]
    title += f" (seed {seed}, {DEFAULTS})"
    show(title, ["learner", "total SHD", "of the best peer's", "mean held-out log loss", "seconds"], totals)
    each = [
        [label(case), errors["bnspec"][i], errors[best][i], f"{losses['bnspec'][i]:.3f}", f"{losses[best][i]:.3f}"]
        for i, case in enumerate(cases)
    ]
    show(f"{title}, case by case", ["network, rows", "SHD", f"SHD, {best}", "log loss", f"log loss, {best}"], each)


def twelve(seed):
    cases = [sample_case(name, rows, seed) for name, rows in TWELVE]
    contest("The main networks at 5,000, 10,000 and 20,000 rows", cases, seed)


def few_rows(seed):
    contest(
        "The main networks at 300 and 1,000 rows",
        [sample_case(name, rows, seed) for name in MAIN for rows in (300, 1000)],
        seed,
    )


def many_state_network(concentration, seed, size=20):
    """Variables of 10 to 100 states with up to two parents, and rows drawn from a Dirichlet distribution."""
    rng = generator(seed, "many states", str(concentration))
    sizes = np.exp(rng.uniform(math.log(10), math.log(101), size)).astype(int)
    graph = tuple(tuple(sorted(rng.permutation(v)[: rng.integers(1, 3)].tolist())) for v in range(size))
    variables = tuple(Variable(f"X{v}", tuple(map(str, range(sizes[v])))) for v in range(size))
    tables = tuple(
        rng.dirichlet([concentration / sizes[v]] * sizes[v], sizes[list(graph[v])].prod()) for v in range(size)
    )
    return Model(f"random (concentration {concentration})", variables, graph, tables)


def many_states(seed):
    models = ["barley", "mildew", many_state_network(1, seed), many_state_network(10, seed)]
    contest("Many states, 1,000 rows", [sample_case(model, 1000, seed) for model in models], seed)
    # The two slowest peers are left out, to keep the run short.
    peers = [name for name in PEERS if name not in ("pyAgrum MIIC", "bnlearn h2pc")]
    contest("Many states, 10,000 rows", [sample_case(model, 10_000, seed) for model in models], seed, peers)


def scores(seed):
    """`auto` against the other scores, on networks that had no part in its design."""
    names, rows = ("auto", "bic", "bdeu", "qnml"), []
    for case in (sample_case(name, rows, seed) for name in UNSEEN for rows in (500, 5000)):
        graphs = [ours(case, seed, score=score, effort="quick")[0] for score in names]
        rows.append([label(case), *(f"{shd(graph, case.truth)} ({case.log_loss(graph):.2f})" for graph in graphs)])
    title = f"Scores on other networks: SHD (held-out log loss), seed {seed}, `effort: quick`"
    show(title, ["network, rows", *names], rows)


def race(title, cases, seed):
    rows, times = [], []
    for case in cases:
        (graph, seconds), (other, theirs) = ours(case, seed, **QUICK), PEERS["PyBNesian hc"](case)
        scorer = Scorer(case.data, "bic")
        rows.append([label(case), f"{scorer.total(graph) - scorer.total(other):+,.0f}"])
        times.append((seconds, theirs))
    rows, times = [*rows, ["total", ""]], [*times, np.sum(times, axis=0)]
    rows = [[*row, f"{a:.3f}", f"{b:.3f}", f"{b / a:.1f}x"] for row, (a, b) in zip(rows, times, strict=True)]
    show(
        f"{title}, seed {seed}",
        ["network, rows", "BIC above PyBNesian's", "seconds", "PyBNesian", "speed"],
        rows[: len(cases) + (len(cases) > 1)],
    )


def quick(seed):
    race("`effort: quick`, `score: bic`", [sample_case(name, rows, seed) for name, rows in TWELVE], seed)


def million(seed):
    race("A million rows, `effort: quick`, `score: bic`", [sample_case("alarm", 1_000_000, seed)], seed)


def tiled(model, copies):
    """Copies of a network side by side."""
    size = len(model.graph)
    variables = tuple(Variable(f"{v.name} {k}", v.states) for k in range(copies) for v in model.variables)
    graph = tuple(tuple(p + k * size for p in parents) for k in range(copies) for parents in model.graph)
    return Model(f"{model.name} x {copies}", variables, graph, model.tables * copies)


def growth(seed):
    alarm, rows = network("alarm"), []
    sizes = [(1, 10_000), (1, 100_000), (1, 1_000_000), (3, 10_000), (10, 10_000), (30, 10_000)]
    for case in (sample_case(tiled(alarm, copies), count, seed) for copies, count in sizes):
        (graph, both), (_, one) = ours(case, seed), ours(case, seed, jobs=1)
        rows.append([len(graph), f"{case.codes.shape[1]:,}", shd(graph, case.truth), f"{both:.2f}", f"{one:.2f}"])
    title = f"Growth, on copies of alarm (seed {seed}, {DEFAULTS})"
    show(title, ["variables", "rows", "SHD", "seconds", "on one core"], rows)


def _ten_million(seed):
    case = sample_case("alarm", 10_000_000, seed)
    graph, seconds = ours(case, seed)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return [label(case), shd(graph, case.truth), f"{seconds:.1f}", f"{peak / 2**30:.2f}"]


def memory(seed):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        row = pool.submit(_ten_million, seed).result()
    show(
        f"Ten million rows (seed {seed}, {DEFAULTS})",
        ["network, rows", "SHD", "seconds", "peak GiB, with sampling"],
        [row],
    )


PARTS = {
    part.__name__: part
    for part in (memory, four, designed, unseen, twelve, few_rows, many_states, scores, quick, million, growth)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    ours(sample_case("asia", 100))
    for part in arguments.parts or PARTS:
        PARTS[part](arguments.seed)


if __name__ == "__main__":
    main()
