"""`bnspec.Network`, against enumeration and closed forms."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bnspec
from bnspec import BnspecError, Network
from bnspec.core.model import Model
from bnspec.core.variable import Variable
from tests.support import brute_joint, random_model

MODEL = random_model(1, max_parents=3)
JOINT, NETWORK = brute_joint(MODEL), Network(MODEL)
TYPED = Network(
    Model(
        "typed",
        (
            Variable("Age", ("young", "old"), cuts=(50,)),
            Variable("Flag", ("yes", "no")),
            Variable("Count", ("1", "0", "2")),
        ),
        ((), (0,), ()),
        (np.array([[0.7, 0.3]]), np.array([[0.1, 0.9], [0.8, 0.2]]), np.array([[0.5, 0.5, 0]])),
    )
)


def test_a_table_is_labelled_and_is_a_copy():
    table = TYPED.table("Flag")
    assert (table.index.name, table.columns.name, table.loc["old", "yes"]) == ("Age", "Flag", 0.8)
    table.iloc[:] = 0
    table.index.name = "mine"
    assert TYPED.table("Flag").loc["old", "yes"] == 0.8
    assert TYPED.query("Age").index.name == "Age"
    v = max(range(5), key=lambda v: len(MODEL.graph[v]))
    for states, row in NETWORK.table(f"X{v}").iterrows():
        given = dict(zip((f"X{p}" for p in MODEL.graph[v]), states, strict=True))
        assert np.allclose(NETWORK.query(f"X{v}", given), row)


def test_a_joint_query_with_one_of_several_states():
    expected = JOINT[:, 1][..., [0, 1]].sum((1, 3)).T
    answer = NETWORK.query(["X3", "X0"], {"X1": "s1", "X4": ["s0", "s1"]})
    assert np.allclose(answer.unstack(), expected / expected.sum())


@pytest.mark.parametrize(
    ("name", "value", "state"),
    [
        ("Age", 52.0, "old"),
        ("Age", np.int64(49), "young"),
        ("Flag", True, "yes"),
        ("Flag", np.False_, "no"),
        ("Count", 1, "1"),
        ("Count", 0.0, "0"),
    ],
)
def test_values_name_states(name, value, state):
    assert TYPED.query(name, {name: value})[state] == 1


def test_the_explanation_and_the_sensitivity():
    states, probability = NETWORK.mpe({"X0": "s1"})
    assert list(states.values()) == [f"s{k}" for k in np.unravel_index(JOINT[1].argmax(), JOINT[1].shape)]
    assert probability == pytest.approx(JOINT[1].max() / JOINT[1].sum())
    variables, cells = TYPED.sensitivity("Flag", True)
    assert variables.loc["Age", ["low", "high"]].tolist() == pytest.approx([0.1, 0.8])
    assert sorted(abs(cells.slope)) == pytest.approx([0.3, 0.7, 0.7])


def test_estimates_come_with_their_errors():
    found = NETWORK.query("X0", {"X1": "s1"}, samples=5000)
    assert (abs(found.probability - JOINT[:, 1].sum((1, 2, 3)) / JOINT[:, 1].sum()) < 4 * found.error).all()


def test_the_interval_of_a_cell_is_that_of_its_beta_distribution():
    spec = {"bnspec": 1, "variables": {"A": ["a", "b"]}, "tables": {"A": {"p": {"a": 0.5, "b": 0.5}, "strength": 4}}}
    network = bnspec.run({**spec, "pipeline": "fit"}, data=pd.DataFrame({"A": list("a" * 4 + "b" * 12)})).network
    found = network.query("A", interval=True)
    assert found.loc["a"].tolist() == pytest.approx([0.3, *stats.beta(6, 14).ppf([0.05, 0.95])], abs=0.02)
    assert found.equals(network.query("A", interval=True))


def test_intervals_of_a_diagnostic_query_cover_the_truth_nine_times_in_ten():
    even = {"p": {"a": 0.5, "b": 0.5}, "strength": 2}
    spec = {"bnspec": 1, "variables": dict.fromkeys("AB", ("a", "b")), "edges": ["A -> B"]}
    spec |= {"tables": {"A": even, "B": {"given": {"A=a": even["p"], "A=b": even["p"]}, "strength": 2}}}
    rng, covered = np.random.default_rng(0), []
    for seed in range(30):
        tables = rng.dirichlet([1, 1], 1), rng.dirichlet([1, 1], 2)
        truth = Network(Model("m", tuple(Variable(name, ("a", "b")) for name in "AB"), ((), (0,)), tables))
        row = bnspec.run(spec, data=truth.sample(30, seed)).network.query("A", {"B": "b"}, interval=True).loc["a"]
        covered.append(row.lower <= truth.query("A", {"B": "b"})["a"] <= row.upper)
    assert sum(covered) >= 23


def test_predict_keeps_the_index_and_flags_impossible_rows():
    frame = pd.DataFrame({"Age": [60, np.nan, 20, 20], "Count": [1, None, 2, 0], "Note": "x"}, index=list("zyxw"))
    with pytest.warns(UserWarning, match="rules out the evidence of 1 of the 4 rows"):
        found = TYPED.predict(frame, "Flag")
    assert found["yes"].to_dict() == pytest.approx({"z": 0.8, "y": 0.31, "x": 0, "w": 0.1})
    assert found.attrs == {"impossible": ["x"], "guessed": [], "far": {}, "absent": []}
    with pytest.warns(UserWarning, match="no column for `Count`") as caught:
        assert TYPED.predict(frame[["Age"]], "Flag").attrs["absent"] == ["Count"]
    assert caught[0].filename == __file__
    assert TYPED.predict(frame, "Flag", given="Age")["yes"].tolist() == pytest.approx([0.8, 0.31, 0.1, 0.1])
    assert TYPED.predict(frame, "Flag", given=[])["yes"].tolist() == pytest.approx([0.31] * 4)
    assert TYPED.predict(frame[:0], "Flag").shape == (0, 2)


@pytest.mark.parametrize("name", ["age_years", "PatientAge", "Aeg", "Age at entry (years)"])
def test_a_renamed_column_is_not_dropped(name):
    frame = pd.DataFrame({name: [60], "Count": [1]})
    for ask in (lambda: TYPED.predict(frame, "Flag"), lambda: TYPED.query("Flag", frame.iloc[0])):
        with pytest.raises(BnspecError, match="rename it to `Age`"):
            ask()
    assert TYPED.predict(frame, "Flag", given="Count")["yes"].tolist() == pytest.approx([0.31])


def test_query_takes_the_rows_that_predict_takes():
    variables = (replace(TYPED._model.variables[0], column="years"), *TYPED._model.variables[1:])
    network = Network(replace(TYPED._model, variables=variables))
    frame = pd.DataFrame({"id": range(4), "YEARS": [60, None, "?", "<7,5"], "Count": 1.0, "Flag": [True, False] * 2})
    for r, expected in enumerate([0.8, 0.31, 0.31, 0.1]):
        for row in (frame.iloc[r], frame.iloc[[r]]):
            assert network.query("Flag", row)["yes"] == pytest.approx(expected)
    assert network.query("Flag", frame.iloc[0], do={"Age": "young"})["yes"] == pytest.approx(0.1)
    assert network.query("Age", frame.iloc[0])["old"] == pytest.approx(0.24 / 0.31)
    assert network.query("Flag", {"years": 60, "Count": np.nan})["yes"] == pytest.approx(0.8)


def test_an_unseen_value_need_not_stop_a_batch():
    frame = pd.DataFrame({"Age": ["60", "elderly", "<60"], "Count": [7, 1, 1]})
    with pytest.warns(UserWarning, match="taken as not known") as caught:
        assert TYPED.predict(frame, "Flag", unknown="missing")["yes"].tolist() == pytest.approx([0.8, 0.31, 0.31])
    assert "`Age` has no state in 2 cells" in str(caught[0].message)


def test_a_sample_follows_the_model_and_feeds_predict():
    frame = NETWORK.sample(5000, seed=1)
    assert np.allclose(pd.crosstab(frame.X0, frame.X1, dropna=False) / 5000, JOINT.sum((2, 3, 4)), atol=0.03)
    assert np.allclose(NETWORK.predict(frame, "X0").iloc[7], NETWORK.query("X0", frame.iloc[7].drop("X0")))
    assert NETWORK.sample(0).shape == (0, 5)


def test_a_network_can_be_saved_pickled_and_turned_into_a_graph(tmp_path):
    NETWORK.save(tmp_path / "m.xdsl")
    for copy in (bnspec.read(tmp_path / "m.xdsl"), pickle.loads(pickle.dumps(NETWORK))):
        assert copy.variables == NETWORK.variables
        assert np.allclose(copy.query("X0", {"X1": "s0"}), NETWORK.query("X0", {"X1": "s0"}))
    graph = TYPED.to_networkx()
    assert (list(graph), list(graph.edges(data="open"))) == (["Age", "Flag", "Count"], [("Age", "Flag", False)])


def test_a_network_is_not_saved_over_its_spec(tmp_path):
    (spec := tmp_path / "a.yaml").write_text("bnspec: 1\nvariables: {A: [a, b]}\n")
    for network in (bnspec.read(spec), bnspec.run(spec).network):
        with pytest.raises(BnspecError, match="would-overwrite"):
            network.save(spec)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda n: n.table("age"),
        lambda n: n.table(["Age"]),
        lambda n: n.query([]),
        lambda n: n.query(None),
        lambda n: n.query(["Age", "Age"]),
        lambda n: n.query("Age", "Flag=yes"),
        lambda n: n.query("Age", {"Flag": 1}),
        lambda n: n.query("Age", {"Flag": []}),
        lambda n: n.query("Flag", do={"Age": float("nan")}),
        lambda n: n.query("Flag", {"Age": 60, "Note": "x"}),
        lambda n: n.query("Flag", pd.Series({"Note": "x"})),
        lambda n: n.query("Flag", pd.DataFrame({"Age": [1, 2]})),
        lambda n: n.predict(pd.DataFrame({"Age": [1]}), "Flag", unknown="skip"),
        lambda n: n.query("Flag", {"Count": 2}),
        lambda n: n.query("Flag", {"Age": "old"}, {"Age": "old"}),
        lambda n: n.query("Flag", do={"Age": ["young", "old"]}),
        lambda n: n.query("Flag", samples=0),
        lambda n: n.query("Flag", samples=True),
        lambda n: n.query("Flag", interval=True),
        lambda n: n.query("Flag", interval=0.95),
        lambda n: n.sensitivity("Flag", "maybe"),
        lambda n: n.predict([{"Age": 1}], "Flag"),
        lambda n: n.predict(pd.DataFrame({"x": [1]}), "Flag"),
        lambda n: n.predict(pd.DataFrame({"Age": ["elderly"]}), "Flag"),
        lambda n: n.predict(pd.DataFrame({"Flag": ["yes"]}), "Flag", "Flag"),
        lambda n: n.sample(-1),
        lambda n: n.sample(2.5),
        lambda n: n.sample(10**12),
        lambda n: n.sample(1, seed="a"),
        lambda n: n.save(3),
        lambda n: n.save("network.unknown"),
    ],
)
def test_every_bad_argument_is_a_bnspec_error(mistake):
    with pytest.raises(BnspecError):
        mistake(TYPED)


def test_predictions_follow_the_unknown_of_their_spec(tmp_path):
    (tmp_path / "cases.csv").write_text("A,B\nx,no\ny,yes\n")
    table = {"given": {"A=x": {"no": 0.9, "yes": 0.1}, "A=y": {"no": 0.3, "yes": 0.7}}}
    spec = {"bnspec": 1, "variables": {"A": ["x", "y"], "B": ["no", "yes"]}, "strength": "fixed", "pipeline": "fit"}
    spec |= {"tables": {"A": {"p": {"x": 0.5, "y": 0.5}}, "B": table}}
    network = bnspec.run(spec | {"data": {"path": str(tmp_path / "cases.csv"), "unknown": "missing"}}).network
    frame = pd.DataFrame({"A": ["z", "y"]})
    with pytest.warns(UserWarning, match="unknown-value"):
        assert network.predict(frame, "B")["yes"].tolist() == pytest.approx([0.4, 0.7])
    with pytest.warns(UserWarning, match="unknown-value"):
        assert network.query("B", given=frame.iloc[0])["yes"] == pytest.approx(0.4)
    with pytest.raises(bnspec.BnspecError, match="unknown-value"):
        network.predict(frame, "B", unknown="error")
