"""Links that the steps must not make, and parents that they must not lose."""

import numpy as np
import pytest

from bnspec.core.executor import SERIAL, Executor
from bnspec.core.graph import edges_of
from bnspec.inference.sample import sample
from bnspec.pipeline.structure import find_graphs, resampled_graphs
from tests.benchmarks.false_links import coded, links, of_case
from tests.benchmarks.peers import sample_case
from tests.inference.oracles import with_gaps
from tests.support import needs_shared, random_model

NOISE = np.random.default_rng(0).integers(5, size=(12, 500))


def found(codes, sizes, **keys):
    return find_graphs(*coded(codes, sizes, **keys), SERIAL, explain=True)


@pytest.mark.parametrize("step", ["learn", "decompose"])
def test_no_pair_of_noise_is_linked_in_half_the_resamples(step):
    (record,) = found(NOISE, [5] * 12, pipeline=[{step: {"bootstrap": 10}}]).records
    assert [edge for edge in record.bootstrap if edge.linked >= 0.5] == []


def test_a_resample_is_half_the_cases_and_copies_none():
    _, data = coded(NOISE, [5] * 12)
    half = data.resampled(np.random.default_rng(0))
    assert half.weights.max() == 1
    assert 200 < half.count < 300
    _, one = coded([[0]], [2])
    assert {one.resampled(np.random.default_rng(seed)).count for seed in range(10)} == {1}


def test_resampled_graphs_go_through_every_step():
    codes = np.array([[0, 0, 1, 1], [0, 1, 0, 1], [0, 1, 1, 0]]).repeat([60, 40, 40, 60], axis=1)
    codes[2] = 0
    pipeline = [{"learn": {"forbidden": "V1 -> V0"}}, {"merge": {"refine": False}}]
    plan, data = coded(codes, [2] * 3, edges=["V1 -> V2"], structure={"required": "V0 -> V2"}, pipeline=pipeline)
    graphs = resampled_graphs(plan, data, 30, SERIAL)
    assert graphs == resampled_graphs(plan, data, 30, Executor(2))
    assert all(0 in graph[2] for graph in graphs)
    assert 0 < sum(graph[1] == (0,) for graph in graphs) < 30


@pytest.mark.parametrize(
    "times",
    [2, 1 + 9 * (np.arange(500) < 50), np.arange(500) % 5 + 1, np.random.default_rng(0).poisson(1, 500)],
    ids=["twice", "oversampled", "uneven", "drawn with replacement"],
)
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_copied_rows_are_named_and_make_no_link(times, gaps):
    codes = np.where(np.random.default_rng(1).random(NOISE.shape) < gaps, 5, NOISE)
    graphs = found(codes.repeat(times, axis=1), [5] * 12)
    (warning,) = graphs.warnings
    assert warning.code == "repeated-rows"
    assert f"about {np.count_nonzero(np.broadcast_to(times, 500))}:" in warning.message
    assert edges_of(graphs.graph) == []


def test_a_published_score_counts_every_row_and_the_run_still_warns():
    graphs = found(NOISE.repeat(20, axis=1), [5] * 12, pipeline=[{"learn": {"score": "bic", "effort": "quick"}}])
    assert [warning.code for warning in graphs.warnings] == ["repeated-rows"]
    assert edges_of(graphs.graph)


@pytest.mark.parametrize("size", [4, 10, 20])
def test_rows_that_chance_repeats_are_cases(size):
    model = random_model(size, size, concentration=0.2)
    assert found(sample(model, 5000, 0), [variable.size for variable in model.variables]).warnings == ()


def test_drawn_cells_are_no_evidence():
    """A and B agree in 58 of the 100 cases that show B, which is no more than chance."""
    codes = np.array([[0, 0, 1, 1, 0, 1], [0, 1, 0, 1, 2, 2]]).repeat([29, 21, 21, 29, 450, 450], axis=1)
    (belief,) = found(codes, [2, 2], edges=["V0 -> V1"], pipeline=[{"learn": {"score": "bic"}}]).records[0].beliefs
    assert belief.evidence == pytest.approx(58 * np.log(1.16) + 42 * np.log(0.84) - np.log(100) / 2, abs=1e-3)


@needs_shared
def test_half_of_alarm_missing_makes_few_false_links():
    case = sample_case("alarm", 2000, 7, 1)
    plan, data = of_case(case, with_gaps(np.random.default_rng(0), case, case.codes, 0.5))
    ours, true = links(find_graphs(plan, data, SERIAL, explain=False).graph), links(case.truth)
    assert len(ours - true) <= 4
    assert len(ours & true) >= 32


def disease(seed, gaps=0.0):
    """V0 is its strong cause, V1 to V3 are weak ones of three states, and V4 is the disease."""
    rng = np.random.default_rng(seed)
    sex, weak = rng.integers(2, size=400), rng.integers(3, size=(3, 400))
    ill = rng.logistic(size=400) < 1.5 * sex + 0.25 * weak.sum(axis=0) - 1.5
    return [np.where(rng.random(400) < gaps, 2, sex), *weak, ill.astype(int)], [2, 3, 3, 3, 2]


WEAK = ["V1 -> V4", "V2 -> V4", "V3 -> V4"]
LAST = {"forbidden": "V4 -> *"}


@pytest.mark.parametrize("pipeline", ["learn", "decompose", "merge", [{"learn": {"method": "hill_climb"}}]], ids=str)
@pytest.mark.parametrize(
    "keys",
    [
        {"structure": LAST | {"required": WEAK}},
        {"structure": {"required": WEAK}},
        {"structure": LAST, "constraints": [edge.replace("->", "increases") for edge in WEAK]},
        {"structure": LAST, "edges": {"confidence": 1, "edges": WEAK}},
    ],
    ids=["required", "free to turn", "influences", "beliefs"],
)
def test_knowledge_leaves_the_strongest_cause_in(pipeline, keys):
    for seed in range(3):
        assert 0 in found(*disease(seed), pipeline=pipeline, **{"edges": "no edge V1 -> V2"} | keys).graph[4]


def test_knowledge_leaves_in_a_cause_with_gaps_but_keeps_to_max_parents():
    assert found(*disease(0, 0.25), structure=LAST | {"required": WEAK}).graph[4] == (0, 1, 2, 3)
    assert found(*disease(0), structure=LAST | {"required": WEAK, "max_parents": 3}).graph[4] == (1, 2, 3)


def test_a_stand_in_for_the_required_parents_stays_out():
    """V0 acts on V4 only through V1 to V3. Alone it is the cheaper parent."""
    rng = np.random.default_rng(0)
    source = rng.integers(2, size=200)
    middle = np.where(
        rng.random((3, 200)) < 0.7, 3 * source + rng.integers(3, size=(3, 200)), rng.integers(6, size=(3, 200))
    )
    codes, sizes = [source, *middle, 1 * (rng.logistic(size=200) < 0.3 * middle.sum(axis=0) - 2.25)], [2, 6, 6, 6, 2]
    # A stated `ess` leaves the search's own choice, to which weak parents are otherwise added.
    assert found(codes, sizes, structure=LAST, pipeline=["learn", {"fit": {"ess": 1}}]).graph[4] == (0,)
    assert found(codes, sizes, structure=LAST | {"required": WEAK}).graph[4] == (1, 2, 3)
