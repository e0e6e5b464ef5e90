"""Every kernel gives the same bytes interpreted as compiled."""

import ast
import copy
import importlib
import inspect
import math
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

import bnspec
from bnspec.core.jit import interpreted, kernel, tiers
from bnspec.core.jit.parts import parts_of
from bnspec.structure.scores import counting, gtest
from tests.support import ROOT

MODULES = [
    importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    for path in sorted((ROOT / "bnspec").rglob("*.py"))
    if "@kernel" in path.read_text(encoding="utf-8")
]
KERNELS = {each for module in MODULES for each in vars(module).values() if isinstance(each, tiers.Kernel)}


def as_bytes(value):
    if isinstance(value, counting.Tally):  # working space, most of which numpy's way of counting does not need
        return None
    return [as_bytes(each) for each in value] if isinstance(value, tuple) else np.asarray(value).tobytes()


def write_spec(folder, lines, states=(2, 3, 4, 2), gaps=0.0, rows=80):
    """Each column mostly follows the one before it."""
    rng = np.random.default_rng(len(lines))
    columns = [rng.integers(0, states[0], rows)]
    for size in states[1:]:
        columns.append(np.where(rng.random(rows) < 0.7, columns[-1] % size, rng.integers(0, size, rows)))
    cells = np.where(rng.random((len(states), rows)) < gaps, "", np.char.add("s", np.array(columns).astype(str)))
    records = [",".join([*row, f"{rng.uniform(0.5, 3):.2f}"]) for row in cells.T]
    (folder / "cases.csv").write_text("\n".join(["A,B,C,D,w", *records]))
    variables = [
        f"  {name}: {{states: [{', '.join(f's{k}' for k in range(size))}], ordered: {str(name != 'C').lower()}}}"
        for name, size in zip("ABCD", states, strict=True)
    ]
    data = [] if any(line.startswith("data") for line in lines) else ["data: cases.csv"]
    (folder / "spec.yaml").write_text("\n".join(["bnspec: 1", "name: made", "variables:", *variables, *data, *lines]))
    return folder / "spec.yaml"


def jobs(folder):
    for name in ("reserve", "reservoir"):
        yield bnspec.run(ROOT / "specs" / f"{name}.yaml")
    for score in ("aic", "bdeu", "bic", "qnml"):
        yield bnspec.run(write_spec(folder, [f"pipeline: [{{learn: {{score: {score}}}}}]"]))
    yield bnspec.run(write_spec(folder, ["pipeline: [{decompose: {leaf_size: 3}}]"]))
    yield bnspec.run(write_spec(folder, ["pipeline: learn"], states=(20, 3, 18, 2), rows=400))
    yield bnspec.run(
        write_spec(folder, ["data: {path: cases.csv, weight: {column: w, kind: survey}}", "pipeline: learn"])
    )
    knowledge = ["edges: [A -> B, 'A, B -> C', 'A, B -> D']", "constraints: [A decreases B, B increases D]"]
    model = bnspec.run(write_spec(folder, knowledge, gaps=0.1)).network
    yield model
    yield model.predict(model.sample(40), "C", given=["A", "D"])


def test_each_call_of_every_kernel_leaves_the_same_bytes(monkeypatch, tmp_path):
    calls, compared, differing = Counter(), set(), set()

    def both(self, *arguments):
        calls[self] += 1
        # A job's first calls of a kernel are often trivial, and its longest take seconds in the interpreter.
        if calls[self] not in (1, 3, 9, 27) or self.steps(arguments) > (100_000 if self in compared else 3_000_000):
            return self.compiled.run(*arguments)
        copies = copy.deepcopy(arguments)
        result, other = self.compiled.run(*arguments), interpreted.interpret(self.function, copies)
        compared.add(self)
        if as_bytes((result, arguments)) != as_bytes((other, copies)):
            differing.add(self.function.__name__)
        return result

    monkeypatch.setattr(tiers.Kernel, "__call__", both)
    monkeypatch.setattr(interpreted, "_SLOWER", 1)
    for _ in jobs(tmp_path):
        calls.clear()
    assert not differing
    assert not [each.function.__name__ for each in KERNELS - compared], "add a job that calls these"


@pytest.mark.parametrize("gaps", [0, 0.05])
def test_a_whole_job_in_short_interpreted_calls_gives_the_same_model(monkeypatch, tmp_path, gaps):
    lines = ["edges: [A -> B, 'A, B -> C', C -> D]"] if gaps else ["pipeline: [{learn: {effort: quick}}]"]
    spec, written = write_spec(tmp_path, lines, gaps=gaps, rows=60), []
    monkeypatch.setattr(interpreted, "_SLOWER", 100_000)
    for tier in ("compiled", "interpreted"):
        monkeypatch.setattr(tiers, "FORCED", tier)
        bnspec.run(spec).network.save(tmp_path / "model.json")
        written.append((tmp_path / "model.json").read_bytes())
    assert written[0] == written[1]


def test_kernels_use_only_what_is_known_to_agree():
    known = {"math": vars(interpreted.LIBRARIES[math]), "np": vars(interpreted.LIBRARIES[np])}
    for part in set().union(*(parts_of(each.function) for each in KERNELS)):
        for node in (node for line in ast.parse(inspect.getsource(part)).body[0].body for node in ast.walk(line)):
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in known:
                assert node.attr in known[node.value.id], part.__name__
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
                # Numba multiplies out a whole power, and Python's `pow` may round otherwise.
                assert ast.unparse(node.right) == "1 / 3", part.__name__


@kernel(steps=lambda: 0)
def functions(x, out):
    for i in range(len(x) - 1):
        a, b = x[i], x[i + 1]
        out[0, i], out[1, i], out[2, i], out[3, i] = math.log(a), math.exp(a), math.sqrt(a), math.log1p(a)
        out[4, i], out[5, i], out[6, i] = math.lgamma(a), math.erfc(a), abs(a) ** (1 / 3)
        out[7, i], out[8, i], out[9, i] = max(a, b), min(a, b), a / b


def test_mathematics_agrees_to_the_last_digit_and_outside_its_domain():
    rng = np.random.default_rng(0)
    edges = [0, -1, 1e-320, 800, -800, 1e308, np.inf, -np.inf, 1, np.nan, 2, 0]
    x = np.concatenate([edges, rng.normal(0, 3, 2000), np.exp(rng.normal(0, 8, 2000))])
    compiled, other = np.zeros((2, 10, len(x)))
    functions.compiled.run(x, compiled)
    interpreted.interpret(functions.function, (x, other))
    np.testing.assert_array_equal(other, compiled)
    assert compiled[:2, 0].tolist() == [-np.inf, 1]


def test_the_interpreter_leaves_numpys_own_random_numbers_alone(monkeypatch):
    monkeypatch.setattr(tiers, "FORCED", "interpreted")
    before = as_bytes(np.random.get_state())
    bnspec.run(ROOT / "specs" / "reserve.yaml")
    assert as_bytes(np.random.get_state()) == before


@kernel(steps=lambda: 0)
def indexed(cube, flags, out):
    plane, row = cube[-1], cube[np.uint64(1), -2]
    out[0], out[1], out[2], out[3] = cube[1, np.uint32(2), -1], plane[-3, 1], row[1:][1], plane[:, 1][2]
    out[4], out[5], out[-1] = plane.size, len(row), flags[1]
    plane[0, -1], flags[-1] = 7.9, True
    cube[0, 1] = 5


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("kind", [np.uint8, np.float64])
def test_compiled_indexing_is_numpys(order, kind):
    given = np.arange(36, dtype=kind).reshape((3, 3, 4), order=order), np.array([False, True, False]), np.zeros(7)
    expected = copy.deepcopy(given)
    indexed.compiled.run(*given)
    indexed.function(*expected)
    assert as_bytes(given) == as_bytes(expected)


def test_the_estimate_of_a_test_of_independence_counts_the_cells_of_its_tables():
    index = SimpleNamespace(weights=np.ones(2000), sizes=np.full(12, 200))
    assert gtest._tests.steps((index, np.arange(2), np.arange(2, 12))) >= 2000 * 200 * 10
