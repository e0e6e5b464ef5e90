"""Times every command and public function: python -m tests.benchmarks.everything [start] [commands] [functions]

`start` times whole processes. The other parts give each job's CPU seconds in this process, on a small network and with
ten times its variables or rows. A job may then take ten times as long. Ten times the variables may take a hundred times
as long where the job is about every pair of them. A `!` marks a job that takes over half as long again.
Where pyAgrum or PyBNesian has the same function, the fastest one's time follows, with its ratio to ours.
The networks are random, so nothing was tuned on them.
"""

import argparse
import compileall
import gc
import itertools
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path

import numpy as np
from click.testing import CliRunner

import bnspec
from bnspec.cli.main import bnspec as program
from bnspec.core.blas import one_blas_thread
from bnspec.core.executor import Executor, cores
from bnspec.core.jit import tiers
from bnspec.core.model import Model
from bnspec.core.tables import configurations
from bnspec.core.variable import Variable
from bnspec.elicit.sheet import DIRECTION, DIRECTIONS, HIGHEST, LOWEST, QUESTION, REFERENCE, HowMany, decode
from bnspec.report.live.view import View
from tests.support import ROOT

SIZES = [(20, 2_000), (200, 2_000), (20, 20_000)]
OF_PAIRS = re.compile("learn|decompose|merge")
"""The jobs that search for a whole graph."""
UTILITIES = 5
NEARBY = 8
"""Parents come from this many variables before a node, which keeps exact inference within reach at any size."""


def random_network(size, rng):
    sizes = rng.integers(2, 5, size)
    variables = tuple(Variable(f"X{v}", tuple(f"s{k}" for k in range(sizes[v])), ordered=True) for v in range(size))
    order, graph = rng.permutation(size), [()] * size
    for place, v in enumerate(order):
        near = order[max(0, place - NEARBY) : place]
        graph[v] = tuple(sorted(rng.choice(near, min(len(near), rng.integers(1, 4)), replace=False).tolist()))
    rows = [math.prod(sizes[p] for p in parents) for parents in graph]
    tables = tuple(0.98 * rng.dirichlet([0.5] * k, q) + 0.02 / k for k, q in zip(sizes, rows, strict=True))
    return Model("random", variables, tuple(graph), tables)


def true_constraints(model, count, rng):
    """Ranges and comparisons between rows, in turn, that the model's own tables meet."""
    for number in range(count):
        v = number % len(model.graph)
        table, parents = model.tables[v], model.graph[v]
        rows, k = list(configurations(model.variables, parents)), rng.integers(table.shape[1])

        def cell(row, v=v, k=k, rows=rows, parents=parents):
            given = ", ".join(f"X{p}={state}" for p, state in zip(parents, rows[row], strict=True))
            return f"P(X{v}=s{k}{' | ' * bool(given)}{given})"

        low, high = sorted(rng.choice(len(rows), 2, replace=len(rows) < 2), key=lambda row: table[row, k])
        if low != high and rng.random() < 0.5:
            yield f"{cell(low)} <= {cell(high)}"
        else:
            yield f"{max(0, table[low, k] - 0.2):.2f} <= {cell(low)} <= {min(1, table[low, k] + 0.2):.2f}"


def listed(key, lines, indent=""):
    return f"{indent}{key}:\n" + "".join(f"{indent}  - {line}\n" for line in lines)


def near(chance, by):
    return f"{max(0.001, chance - by):.3f} <= {{}} <= {min(0.999, chance + by):.3f}"


class Workload:
    """A network, rows drawn from it, and a spec for each feature, in one folder. The beliefs grow with it."""

    def __init__(self, folder, size, rows, seed):
        self.folder, self.rows, rng = folder, rows, np.random.default_rng([seed, size])
        self.model = random_network(size, rng)
        self.network = bnspec.Network(self.model)
        self.frame = self.network.sample(rows, seed)
        self.given = self.frame.iloc[0, 1:6].to_dict()
        self.query = f"P(X0=s0 | {', '.join(f'{name}={state}' for name, state in self.given.items())})"
        self.network.save(folder / "true.bif")
        self.network.save(folder / "true.json")
        self.half = self.frame.iloc[: rows // 20, 1::2]
        for name, frame in {
            "rows": self.frame,
            "half": self.half,
            "new": self.network.sample(rows, seed + 1),
            "gaps": self.frame.mask(rng.random(self.frame.shape) < 0.1),
            "survey": self.frame.assign(w=rng.uniform(1, 5, rows).round(2), home=np.arange(rows) // 3),
        }.items():
            frame.to_csv(folder / f"{name}.csv", index=False)
        for name, text in self.specs(rng).items():
            (folder / f"{name}.yaml").write_text(text)

    def specs(self, rng):
        model, size = self.model, len(self.model.graph)
        head = "bnspec: 1\nvariables:\n" + "".join(f"  {v.name}: [{', '.join(v.states)}]\n" for v in model.variables)
        edges, data = listed("edges", (f"{a} -> {b}" for a, b in self.network.edges)), "data: rows.csv\n"
        beliefs = listed("constraints", true_constraints(model, 5 * size, rng))
        marginals = [f"P(X{v}=s0)" for v in range(size)]
        known = marginals[: size // 10]
        facts = listed("facts", (near(self.network.evaluate(text), 0.05).format(text) for text in known))
        cells = [(first_cell(model, v), model.tables[v][0, 0]) for v in range(0, size, 2)]
        panel = "experts:\n" + "".join(
            f"  Member {k}:\n" + listed("estimates", (near(p, k / 20).format(text) for text, p in cells), "    ")
            for k in (1, 2, 3)
        )
        root = model.graph.index(())
        deciding = re.sub(rf"X{root}: (.*)", rf"X{root}: {{states: \1, decision: true}}", head)
        worths = "".join(f"  U{v}: {{given: {{X{v}=s0: 10}}, otherwise: 0}}\n" for v in range(UTILITIES))
        bodies = {
            "beliefs": edges + beliefs,
            "fit": data + edges + "checks: [P(X0=s0) > 0]\n",
            "plain fit": data + edges + "pipeline: [fit: {method: map}]\n",
            "metrics": data + edges + "checks: [accuracy(X0) > 0, log_loss < 1000]\n",
            "outputs": data + edges + listed("outputs", marginals[:3]),
            "gaps": "data: gaps.csv\n" + edges,
            "survey": "data: {path: survey.csv, weight: {column: w, kind: survey}, group: home}\n" + edges,
            "posterior": data + edges + beliefs,
            "camap": data + edges + beliefs + "pipeline: camap\n",
            "facts": data + edges + facts,
            "panel": data + edges + panel,
            "learn": data,
            "learn with gaps": "data: gaps.csv\n",
            "quick learn": data + "pipeline: [learn: {effort: quick, score: bic}]\n",
            "decompose": data + "pipeline: decompose\n",
            "merge": data + edges + "pipeline: merge\n",
            "target": data + "target: X0\n",
        }
        specs = {name: head + body for name, body in bodies.items()}
        return specs | {"decision": deciding + data + edges + "utilities:\n" + worths}

    def run(self, *line):
        with chdir(self.folder):
            result = CliRunner().invoke(program, list(map(str, line)), catch_exceptions=False)
        assert result.exit_code < 2, result.output

    def fresh(self, name):
        """A file that a command will not write over."""
        (self.folder / name).unlink(missing_ok=True)
        return name

    def locked(self, spec):
        if not (self.folder / f"{spec}.lock.json").exists():
            self.run("check", f"{spec}.yaml", "--update")
        return spec

    @cached_property
    def answers(self):
        """A workbook with an answer for each variable."""
        import openpyxl

        self.run("elicit", "fit.yaml", "--out", "answers.xlsx", "--questions", len(self.model.graph))
        book = openpyxl.load_workbook(self.folder / "answers.xlsx")
        rows = (row for sheet in book for row in sheet.iter_rows())
        headings = [cell.value for cell in next(row for row in rows if QUESTION in [cell.value for cell in row])]
        for row in (dict(zip(headings, row, strict=False)) for row in rows):
            if reference := REFERENCE in row and decode(str(row[REFERENCE].value)):
                is_range = isinstance(reference.question, HowMany)
                for heading, value in ({LOWEST: 10, HIGHEST: 60} if is_range else {DIRECTION: DIRECTIONS[0]}).items():
                    row[heading].value = value
        book.save(self.folder / "answers.xlsx")
        return "answers.xlsx"

    def copied(self, spec):
        return shutil.copy(self.folder / f"{spec}.yaml", self.folder / "copy.yaml")


def first_cell(model, v):
    given = ", ".join(f"X{p}=s0" for p in model.graph[v])
    return f"P(X{v}=s0{' | ' * bool(given)}{given})"


def commands(load):
    """For each command, what gives its arguments and prepares the files that they name."""
    query, predict = load.query, ("half.csv", "--target", "X0", "--out", "predicted.csv")
    specs = sorted(path.stem for path in load.folder.glob("*.yaml") if path.stem not in ("beliefs", "copy", "draft"))
    plain = {
        "validate": ("validate", "beliefs.yaml"),
        "validate --plan": ("validate", "beliefs.yaml", "--plan"),
        **{f"run, {name}": ("run", f"{name}.yaml") for name in specs},
        "check --update": ("check", "fit.yaml", "--update"),
        "check --update, learn": ("check", "learn.yaml", "--update"),
        "compare": ("compare", "fit.yaml"),
        "decide": ("decide", "decision.yaml"),
        "query": ("query", "true.json", query),
        "query --all": ("query", "true.json", "--all", "--given", "X1=s0"),
        "query --mpe": ("query", "true.json", "X1=s0", "--mpe"),
        "query --sensitivity": ("query", "true.json", query, "--sensitivity"),
        "query --samples": ("query", "true.json", query, "--samples", 10 * load.rows),
        "query --interval, spec": ("query", "fit.yaml", query, "--interval"),
        "query --interval, spec with facts": ("query", "facts.yaml", query, "--interval"),
        "query --interval, spec with learn": ("query", "learn.yaml", query, "--interval"),
        "predict": ("predict", "true.json", *predict),
        "predict --explain": ("predict", "true.json", *predict, "--explain"),
        "predict --interval": ("predict", "fit.yaml", *predict, "--interval"),
        "sample": ("sample", "true.json", "--rows", load.rows, "--out", "sampled.csv"),
        "diff": ("diff", "true.json", "fit.yaml"),
        "diff --markdown --draw": ("diff", "true.json", "fit.yaml", "--markdown", "--draw", "diff.svg"),
        **{f"convert to {kind}": ("convert", "true.bif", f"made/true.{kind}") for kind in ("xdsl", "yaml", "svg")},
        "schema": ("schema", "spec"),
    }

    def check(*options):
        return lambda: ("check", f"{load.locked('fit')}.yaml", *options)

    def interval(spec):
        return lambda: ("query", f"{load.locked(spec)}.lock.json", query, "--interval")

    def writing(name, *line):
        return lambda: (*line, "--out", load.fresh(name))

    return {name: partial(tuple, line) for name, line in plain.items()} | {
        "check --markdown --junit": check("--markdown", "--junit", "checks.xml"),
        "check --data": check("--data", "new.csv"),
        "check --locked": check("--locked", "--data", "new.csv"),
        "query --interval, lock": interval("fit"),
        "query --interval, lock with facts": interval("facts"),
        "query --interval, lock with learn": interval("learn"),
        "init": writing("draft.yaml", "init", "rows.csv"),
        "init --target": writing("draft.yaml", "init", "rows.csv", "--target", "X0"),
        "elicit": writing("questions.xlsx", "elicit", "fit.yaml"),
        "elicit --about --facts": writing("questions.xlsx", "elicit", "fit.yaml", "--about", "X0", "--facts"),
        "elicit --answers --into": lambda: (
            "elicit",
            (spec := load.copied("fit")),
            "--answers",
            load.answers,
            "--into",
            spec,
        ),
    }


def command_jobs(load):
    def watch():
        view = View(load.folder / "fit.yaml")
        view.rebuild(Executor(cores()))
        return partial(view.rebuild, Executor(cores()))

    jobs = {name: lambda line=line: partial(load.run, *line()) for name, line in commands(load).items()}
    return dict(sorted((jobs | {"watch, a rebuild": watch}).items()))


def function_jobs(load):
    frame, folder, given = load.frame, load.folder, load.given

    def true(method, *arguments, **options):
        """On a network that has no plans from earlier calls."""
        model = Model(load.model.name, load.model.variables, load.model.graph, load.model.tables)
        return partial(getattr(bnspec.Network(model), method), *arguments, **options)

    def built(spec, method, *arguments, **options):
        return partial(getattr(bnspec.read(folder / f"{spec}.yaml"), method), *arguments, **options)

    def run(spec):
        return partial(bnspec.run, folder / f"{spec}.yaml", data=frame)

    def decision():
        decide = built("decision", "decide")
        return lambda: attrgetter("options", "policy", "information", "beliefs")(decide())

    def classifier():
        return partial(bnspec.Classifier().fit, frame.drop(columns="X0"), frame["X0"])

    return {
        **{f"run, {name}": partial(run, name) for name in ("plain fit", "fit", "posterior", "camap", "quick learn")},
        "Result.record": lambda: partial(getattr, run("fit")(), "record"),
        "Result.save": lambda: partial(run("fit")().save, folder / "saved"),
        "read": lambda: partial(bnspec.read, folder / "true.bif"),
        "save": lambda: true("save", folder / "saved.bif"),
        "query": lambda: true("query", "X0", given),
        "query, interval": lambda: built("fit", "query", "X0", given, interval=True),
        "evaluate": lambda: true("evaluate", f"{load.query} - P(X0=s0)"),
        "mpe": lambda: true("mpe", given),
        "sensitivity": lambda: true("sensitivity", "X0", "s0", given),
        "explain": lambda: true("explain", frame.iloc[0], "X0"),
        "predict": lambda: true("predict", load.half, "X0", list(load.half)),
        "predict, interval": lambda: built("fit", "predict", load.half, "X0", list(load.half), interval=True),
        "decide": decision,
        "sample": lambda: true("sample", load.rows),
        "table": lambda: true("table", "X0"),
        "to_networkx": lambda: true("to_networkx"),
        "Classifier.fit": classifier,
        "Classifier.predict_proba": lambda: partial(classifier()().predict_proba, frame.drop(columns="X0")),
    }


def peer_jobs(load):
    """By function, each peer's ways to do it. PyBNesian is given its own form of the rows, and reads no spec."""
    import pyagrum
    import pyarrow as pa
    import pybnesian

    from tests.benchmarks.inference import peer_ways

    pyagrum.setNumberOfThreads(1)  # whose idle threads would count as work
    frame, path, edges = load.frame, str(load.folder / "true.bif"), list(load.network.edges)
    bn, rows = pyagrum.loadBN(path), [("X0", row) for row in load.half.to_dict("records")]
    batch = pa.record_batch({v: pa.array(frame[v].tolist(), pa.string()).dictionary_encode() for v in frame})

    def pyagrum_fit():
        learner = pyagrum.BNLearner(frame, bn)
        learner.useSmoothingPrior(1)
        return learner.learnParameters(bn.dag())

    def pybnesian_fit():
        fitted = pybnesian.DiscreteBN(list(frame), edges)
        fitted.fit(batch)
        return fitted

    def climb():
        return pybnesian.hc(batch, bn_type=pybnesian.DiscreteBNType(), score="bic", operators=["arcs"])

    return {
        "run, plain fit": [("pyAgrum", pyagrum_fit), ("PyBNesian", pybnesian_fit)],
        "run, quick learn": [("PyBNesian", climb)],
        "read": [("pyAgrum", partial(pyagrum.loadBN, path))],
        "save": [("pyAgrum", partial(pyagrum.saveBN, bn, str(load.folder / "peer.bif")))],
        "query": [("pyAgrum", peer_ways(bn, [("X0", load.given)])[1])],
        "predict": [("pyAgrum", way) for way in peer_ways(bn, rows)],
        "sample": [
            ("pyAgrum", lambda: pyagrum.BNDatabaseGenerator(bn).drawSamples(load.rows)),
            ("PyBNesian", partial(pybnesian_fit().sample, load.rows, 0)),
        ],
    }


def show(header, rows):
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(row) + " |", flush=True)
    print()


def process(folder, *arguments, cold=False):
    """Seconds for the whole process. `cold` gives it no compiled kernels."""
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"PYTHONPATH": str(ROOT)} | ({"NUMBA_CACHE_DIR": cache} if cold else {})
        start = time.perf_counter()
        line = [sys.executable, "-m", "bnspec", *map(str, arguments)]
        subprocess.run(line, cwd=folder, env=environment, check=True, capture_output=True)
        return time.perf_counter() - start


def start(folder, seed):
    compileall.compile_dir(ROOT / "bnspec", quiet=1)  # as pip does
    shutil.copytree(ROOT / "specs", folder, dirs_exist_ok=True)
    Workload(folder / "large", 1_000, 20, seed)
    lines = {
        "--help": ["--help"],
        "run coma.yaml": ["run", "coma.yaml"],
        "check *.yaml": ["check", *folder.glob("*.yaml")],
        "validate`, 1,000 variables with 5,000 `constraints": ["validate", "large/beliefs.yaml"],
    }
    rows = []
    for name, line in lines.items():
        warm = min(process(folder, *line) for _ in range(3))
        rows.append((f"`bnspec {name}`", f"{process(folder, *line, cold=True):.2f}", f"{warm:.2f}"))
    show(("command", "cold, s", "warm, best of three, s"), rows)


def cpu_seconds(prepare):
    job = prepare()
    gc.collect()
    start = time.process_time()
    job()
    return time.process_time() - start


@one_blas_thread()  # whose idle threads would count as work
def growth(title, jobs_of, loads, only, peers=()):
    def beside(ways, ours):
        if not ways:
            return ""
        seconds, peer = min((cpu_seconds(lambda way=way: way), peer) for peer, way in ways)
        return f"{peer} {seconds:.4f} ({seconds / ours:.2g}x)"

    def row(name):
        cpu_seconds(jobs[0][name])  # imports and kernels
        for _, way in peers[0].get(name, ()) if peers else ():
            way()
        small, wide, long = times = [cpu_seconds(own[name]) for own in jobs]
        # Below a hundredth of a second, times are mostly noise.
        fair = 1.5 * max(small, 0.01)
        is_steep = wide > fair * (100 if OF_PAIRS.search(name) else 10) or long > fair * 10
        ratios = f"{wide / small:.1f}x", f"{long / small:.1f}x"
        theirs = (beside(own.get(name), ours) for own, ours in zip(peers, times, strict=False))
        return name + " !" * is_steep, *(f"{seconds:.4f}" for seconds in times), *ratios, *theirs

    jobs, sizes = list(map(jobs_of, loads)), [f"{size} x {rows:,}" for size, rows in SIZES]
    names = [name for name in jobs[0] if re.search(only, name)]
    columns = *sizes, "10x variables", "10x rows", *(f"fastest peer, {size}" for size in sizes if peers)
    show((f"{title}, CPU s, by variables x rows", *columns), map(row, names))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["start", "commands", "functions"])
    parser.add_argument("--only", default="", metavar="PATTERN", help="the jobs whose names have this")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    gc.set_threshold(500_000)  # as the command does
    tiers.FORCED = "compiled"  # or a small job would be timed as it is interpreted, and a large one as it compiles
    with tempfile.TemporaryDirectory() as root:
        if "start" in options.parts:
            start(Path(root, "examples"), options.seed)
        if options.parts != ["start"]:
            loads = [Workload(Path(root, f"{size} {rows}"), size, rows, options.seed) for size, rows in SIZES]
        if "commands" in options.parts:
            growth("command", command_jobs, loads, options.only)
        if "functions" in options.parts:
            growth("function", function_jobs, loads, options.only, list(map(peer_jobs, loads)))


if __name__ == "__main__":
    main()
