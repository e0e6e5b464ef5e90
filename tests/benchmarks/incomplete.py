"""Data with gaps: `python -m tests.benchmarks.incomplete [em] [structure] [intervals] [infarction] [--seed N]`."""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum

import bnspec
from bnspec.core.equivalence import shd
from bnspec.core.executor import Executor, cores
from bnspec.core.knowledge import Rules, TableKnowledge
from bnspec.core.seeds import generator
from bnspec.data.coded import Data
from bnspec.inference.rows import log_likelihood
from bnspec.inference.sample import sample
from bnspec.parameters.em.iteration import estimate
from bnspec.parameters.fit import Fitter
from bnspec.structure.available_cases import borne_out
from bnspec.structure.search.step import learn
from bnspec.structure.structural_em import completed
from tests.benchmarks.peers import network, sample_case, timed
from tests.inference.oracles import with_gaps
from tests.support import SHARED

ROWS = 2000


def fit(model, codes, seed, **options):
    fitter = Fitter(model.variables, model.graph, TableKnowledge())
    return estimate(Data.of(model.variables, codes), fitter, seed, Executor(cores()), **options)[0]


def pyagrum_em(model, codes):
    """(tables, seconds), with the smoothing that it needs to give no case probability zero."""
    bn = pyagrum.BayesNet()
    for v, variable in enumerate(model.variables):
        bn.add(pyagrum.LabelizedVariable(f"V{v}", "", [f"s{k}" for k in range(variable.size)]))
    for v, parents in enumerate(model.graph):
        for parent in reversed(parents):
            bn.addArc(parent, v)
    labels = [np.array([*bn.variable(v).labels(), "?"]) for v in range(len(codes))]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cases.csv")
        pd.DataFrame({f"V{v}": labels[v][column] for v, column in enumerate(codes)}).to_csv(path, index=False)
        learner = pyagrum.BNLearner(str(path), bn, ["?"])
    learner.useEM(1e-4)
    learner.useSmoothingPrior(0.25)
    start = time.perf_counter()
    learned = learner.learnParameters(bn.dag())
    seconds = time.perf_counter() - start
    for v in range(len(codes)):
        bn.cpt(v).fillWith(learned.cpt(f"V{v}"))
    return tuple(bn.cpt(v).toarray().reshape(table.shape) for v, table in enumerate(model.tables)), seconds


def em(seed):
    print("EM with 2,000 rows and 20% of the cells missing. KL is of the joint distribution:\n")
    print("| network | | seconds | times faster | KL |\n| --- | --- | ---: | ---: | ---: |")
    for name in "alarm", "child":
        em_on(name, seed)


def em_on(name, seed):
    model = network(name)
    codes = with_gaps(generator(seed, "gaps"), model, sample(model, ROWS, seed), 0.2)
    fresh = sample(model, 10**5, ~seed)
    fit(model, codes[:, :50], seed)
    runs = {
        "pyAgrum EM": pyagrum_em(model, codes),
        "bnspec": timed(lambda: fit(model, codes, seed).tables),
        "bnspec, tables alone": timed(lambda: fit(model, codes, seed, intervals=False).tables),
    }
    for tool, (tables, seconds) in runs.items():
        divergence = (log_likelihood(model, fresh) - log_likelihood(replace(model, tables=tables), fresh)).mean()
        print(f"| {name} | {tool} | {seconds:.2f} | {runs['pyAgrum EM'][1] / seconds:.0f} | {divergence:.4f} |")


def structure(seed):
    print("SHD of `learn` on 2,000 rows, summed over alarm, insurance, hailfinder and win95pts:\n")
    print("| missing | no gaps | gaps filled | incomplete rows dropped |\n| --- | ---: | ---: | ---: |")
    cases = [sample_case(name, ROWS, seed, 1) for name in ("alarm", "insurance", "hailfinder", "win95pts")]

    def distance(case, data):
        rules = Rules.free(len(case.variables))
        if data.complete:
            return shd(learn(data, rules, seed=seed)[0], case.truth)
        filled = completed(data, rules, (), seed)
        graph, _ = learn(filled, rules, start=filled.agreed, searched=filled.agreed is not None, seed=seed)
        return shd(borne_out(filled.imputation, graph, rules, (), final=True), case.truth)

    whole = sum(distance(case, case.data) for case in cases)
    for label, first, rest in (("5%", 0.05, 0.05), ("20%", 0.2, 0.2), ("40%", 0.4, 0.4), ("90% of 3 columns", 0.9, 0)):
        filled = dropped = 0
        for case in cases:
            fractions = np.where(np.arange(len(case.variables)) < 3, first, rest)[:, None]
            codes = with_gaps(generator(seed, "gaps"), case, case.codes, fractions)
            filled += distance(case, Data.of(case.variables, codes))
            dropped += distance(case, Data.of(case.variables, codes[:, (codes == case.codes).all(axis=0)]))
        print(f"| {label} | {whole} | {filled} | {dropped} |", flush=True)


def intervals(seed):
    print("How often a 90% interval holds the true cell, on 2,000 rows, for cells between 0.02 and 0.98:\n")
    print("| missing | bnspec | expected counts taken as seen |\n| --- | ---: | ---: |")
    for fraction in (0, 0.2, 0.5):
        hits = {True: [], False: []}
        for model in map(network, ("sachs", "alarm", "insurance")):
            codes = with_gaps(generator(seed, "gaps"), model, sample(model, ROWS, seed), fraction)
            for honest, found in hits.items():
                fitted = fit(model, codes, seed, intervals=honest)
                for table, lower, upper in zip(model.tables, fitted.lower, fitted.upper, strict=True):
                    found += ((lower <= table) & (table <= upper))[abs(table - 0.5) < 0.48].tolist()
        print(f"| {fraction:.0%} | {np.mean(hits[True]):.0%} | {np.mean(hits[False]):.0%} |", flush=True)


def infarction(seed):
    path = SHARED / "data" / "myocardial_infarction" / "data.tsv"
    frame = pd.read_csv(path, sep="\t", na_values="*").drop(columns="C1")
    spec = {
        "bnspec": 1,
        "seed": seed,
        "variables": {name: {"bins": 3} for name in frame if frame[name].nunique() > 12},
        "data": {"path": str(path), "missing": ["*"], "columns": "all", "ignore": ["C1"]},
        "pipeline": "learn",
    }
    bnspec.run(spec)
    result, seconds = timed(lambda: bnspec.run(spec))
    print("`pipeline: learn` on the myocardial infarction data:\n")
    print("| rows | variables | gaps | edges | seconds |\n| ---: | ---: | ---: | ---: | ---: |")
    gaps, edges = frame.isna().sum().sum(), len(result.network.edges)
    print(f"| {len(frame):,} | {frame.shape[1]} | {gaps:,} | {edges} | {seconds:.1f} |")


def main():
    parts = {part.__name__: part for part in (em, structure, intervals, infarction)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options.seed)
        print(flush=True)


if __name__ == "__main__":
    main()
