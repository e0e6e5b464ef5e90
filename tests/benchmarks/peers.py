"""Sampled cases, and the peers' structure learners behind one interface.

`PEERS[name](case)` gives (graph, seconds). Each is timed warm on data in its own form in memory, with its defaults,
and with BIC where it takes a score. Tetrad's two have BDeu with a sample size of 1 and a structure prior of 1, with
which they are the most accurate. They need Java 21 or later, and `TETRAD_JAR` must name the jar of Tetrad 7.6.8.
"""

import hashlib
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from bnspec.core.graph import Graph, from_edges
from bnspec.core.seeds import generator
from bnspec.data.coded import Data
from bnspec.data.counts import family_counts
from bnspec.formats import read_model
from bnspec.inference.sample import sample
from tests.support import SHARED

TWELVE = [(name, rows) for name in ("alarm", "insurance", "hailfinder", "win95pts") for rows in (5000, 10000, 20000)]


@cache
def network(name):
    """A network of the bnlearn repository, from the shared folder or else from pgmpy's copy."""
    path = SHARED / "networks" / f"{name}.bif.gz"
    if not path.exists():
        path = Path(find_spec("pgmpy").origin).parent / "utils" / "example_models" / path.name
    return replace(read_model(path), name=name)


def cells(codes, variables, parents):
    """Each case's row in a table with these parents."""
    row = np.zeros(codes.shape[1], np.int64)
    for p in parents:
        row = row * variables[p].size + codes[p]
    return row


def draw(model, rows, rng):
    return sample(model, rows, int(rng.integers(2**63)))


@dataclass(frozen=True, eq=False)
class Case:
    """Rows sampled from a network, with the columns shuffled: a file's order gives its graph away."""

    name: str
    variables: tuple
    truth: Graph
    codes: np.ndarray
    held_out: np.ndarray

    @cached_property
    def data(self):
        return Data.of(self.variables, self.codes)

    def frame(self):
        """Columns V0, V1, ... with every declared state, whether it was seen or not."""
        import pandas as pd

        states = [[f"s{k}" for k in range(variable.size)] for variable in self.variables]
        return pd.DataFrame({f"V{v}": pd.Categorical.from_codes(self.codes[v], s) for v, s in enumerate(states)})

    def log_loss(self, graph):
        """Nats a held-out case, with tables fitted in one way for all: one more case a row, spread evenly."""
        loss = 0.0
        for v, parents in enumerate(graph):
            counts = family_counts(self.data, v, parents) + 1 / self.variables[v].size
            row = cells(self.held_out, self.variables, parents)
            loss -= np.log(counts[row, self.held_out[v]] / counts.sum(axis=1)[row]).mean()
        return loss


def sample_case(model, rows, seed=0, held_out=5000):
    """`model` is a Model or the name of a network."""
    model = network(model) if isinstance(model, str) else model
    rng = generator(seed, "case", model.name, rows)
    order = rng.permutation(len(model.variables))
    place = np.argsort(order).tolist()
    truth = tuple(tuple(sorted(place[p] for p in model.graph[v])) for v in order)
    variables = tuple(model.variables[v] for v in order)
    return Case(model.name, variables, truth, draw(model, rows, rng)[order], draw(model, held_out, rng)[order])


def timed(call):
    """(result, seconds). A short call is repeated, and its best time counts."""
    times = []
    while len(times) < 3 and sum(times) < 0.3:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return result, min(times)


def _graph(case, arcs):
    return from_edges(len(case.variables), ((int(a[1:]), int(b[1:])) for a, b in arcs))


def _pyagrum(method, case):
    import pyagrum

    template = pyagrum.BayesNet()
    frame = case.frame()
    for name in frame:
        template.add(pyagrum.LabelizedVariable(name, name, list(frame[name].cat.categories)))
    times = []
    while len(times) < 2 and sum(times) < 0.3:
        learner = pyagrum.BNLearner(frame, template)
        getattr(learner, method)()
        if method != "useMIIC":
            learner.useScoreBIC()
        start = time.perf_counter()
        dag = learner.learnDAG()
        times.append(time.perf_counter() - start)
    return _graph(case, ((learner.nameFromId(a), learner.nameFromId(b)) for a, b in dag.arcs())), min(times)


def _pybnesian(case):
    import pyarrow
    import pybnesian

    batch = pyarrow.RecordBatch.from_pandas(case.frame())
    kind = pybnesian.DiscreteBNType()
    model, seconds = timed(lambda: pybnesian.hc(batch, bn_type=kind, score="bic", operators=["arcs"]))
    return _graph(case, model.arcs()), seconds


_R = """
suppressMessages(library(bnlearn))
given <- commandArgs(TRUE)
sizes <- as.integer(given[-(1:2)])
codes <- matrix(readBin(given[1], "integer", file.size(given[1]) / 2, size = 2), ncol = length(sizes))
columns <- lapply(seq_along(sizes), function(v) factor(codes[, v], levels = seq_len(sizes[v]) - 1))
frame <- as.data.frame(setNames(columns, paste0("V", seq_along(sizes) - 1)))
learner <- get(given[2])
invisible(learner(learning.test))
seconds <- system.time(graph <- suppressWarnings(learner(frame)))[["elapsed"]]
cat(seconds, t(arcs(graph)))
"""


def _outside(program, name, source, method, case):
    """Runs a script whose last line of output is its seconds, and then the two ends of each edge."""
    with tempfile.TemporaryDirectory() as folder:
        script, codes = Path(folder, name), Path(folder, "codes")
        script.write_text(source)
        case.codes.astype(np.int16).tofile(codes)
        command = [*program, script, codes, method, *(str(variable.size) for variable in case.variables)]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seconds, *names = output.splitlines()[-1].split()
    return _graph(case, zip(names[::2], names[1::2], strict=True)), float(seconds)


def _bnlearn(method, case):
    return _outside(["Rscript"], "learn.R", _R, method, case)


_JAVA = """
import edu.cmu.tetrad.data.*;
import edu.cmu.tetrad.graph.*;
import edu.cmu.tetrad.search.*;
import edu.cmu.tetrad.search.score.BdeuScore;
import java.nio.*;
import java.nio.file.*;
import java.util.*;

class Learn {
    public static void main(String[] given) throws Exception {
        ShortBuffer codes = ByteBuffer.wrap(Files.readAllBytes(Path.of(given[0])))
            .order(ByteOrder.nativeOrder()).asShortBuffer();
        int[][] columns = new int[given.length - 2][codes.remaining() / (given.length - 2)];
        List<Node> nodes = new ArrayList<>();
        for (int v = 0; v < columns.length; v++) {
            nodes.add(new DiscreteVariable("V" + v, Integer.parseInt(given[v + 2])));
            for (int row = 0; row < columns[v].length; row++) columns[v][row] = codes.get();
        }
        DataSet data = new BoxDataSet(new VerticalIntDataBox(columns), nodes);
        edu.cmu.tetrad.util.RandomUtil.getInstance().setSeed(0);
        long start = System.nanoTime();
        BdeuScore score = new BdeuScore(data);
        score.setSamplePrior(1);
        score.setStructurePrior(1);
        Graph graph;
        if (given[1].equals("GRaSP")) {
            Grasp search = new Grasp(score);
            search.bestOrder(nodes);
            graph = search.getGraph(false);
        } else {
            graph = new PermutationSearch(new Boss(score)).search(false);
        }
        StringBuilder line = new StringBuilder("\\n" + (System.nanoTime() - start) / 1e9);
        for (Node child : graph.getNodes())
            for (Node parent : graph.getParents(child)) line.append(" " + parent.getName() + " " + child.getName());
        System.out.println(line);
    }
}
"""


def _tetrad(method, case):
    return _outside(["java", "-cp", os.environ["TETRAD_JAR"]], "Learn.java", _JAVA, method, case)


PEERS = {
    "pyAgrum MIIC": partial(_pyagrum, "useMIIC"),
    "pyAgrum hill climbing": partial(_pyagrum, "useGreedyHillClimbing"),
    "pyAgrum tabu": partial(_pyagrum, "useLocalSearchWithTabuList"),
    "PyBNesian hc": _pybnesian,
    **{f"bnlearn {method}": partial(_bnlearn, method) for method in ("hc", "tabu", "mmhc", "h2pc")},
    **{f"Tetrad {method}": partial(_tetrad, method) for method in ("GRaSP", "BOSS")},
}


def remembered(peer, case, seed):
    """`PEERS[peer](case)`, from the folder that `PEER_CACHE` names if it has been run on the same rows before."""
    if "PEER_CACHE" not in os.environ:
        return PEERS[peer](case)
    path = Path(os.environ["PEER_CACHE"], f"{case.name}-{case.codes.shape[1]}-{seed}-{peer.split()[-1]}.json")
    digest = hashlib.sha1(case.codes.tobytes()).hexdigest()
    kept = json.loads(path.read_text()) if path.exists() else {}
    if kept.get("codes") != digest:
        graph, seconds = PEERS[peer](case)
        kept = {"graph": graph, "seconds": seconds, "codes": digest}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(kept))
    return tuple(map(tuple, kept["graph"])), kept["seconds"]
