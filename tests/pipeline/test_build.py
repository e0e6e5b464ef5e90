"""Whole specs, with answers from the papers or worked out by hand."""

import numpy as np
import pandas as pd
import pytest

import bnspec
from tests.support import ROOT, SHARED, needs_shared

FLAG = ["no", "yes"]
PANEL = """network panel {}
variable A { type discrete [2] { no, yes }; }
variable B { type discrete [2] { no, yes }; }
probability (A) { table 0.5, 0.5; }
probability (B | A) { (no) 0.95, 0.05; (yes) 0.1, 0.9; }
"""
COPIES = pd.DataFrame({"A": FLAG * 20, "B": FLAG * 20})


def spec(**keys):
    return {"bnspec": 1, "variables": {"A": FLAG, "B": FLAG}} | keys


def test_the_coma_example_has_the_papers_counts_and_the_centroid():
    rows = bnspec.run(ROOT / "specs/coma.yaml").record["fit"]["tables"][2]["rows"]
    assert [row["counts"] for row in rows] == [[0, 3], [1, 0], [3, 4], [9, 0]]
    np.testing.assert_allclose([row["prior"][1] for row in rows], [0.2, 0.5, 0.5, 0.8], atol=0.01)
    for row in rows:
        expected = (row["counts"][1] + row["ess"] * row["prior"][1]) / (sum(row["counts"]) + row["ess"])
        assert row["p"][1] == pytest.approx(expected)


def test_constraints_alone_give_the_prior():
    network = bnspec.run(spec(constraints=["P(A=yes) >= 0.6"], pipeline="camap")).network
    assert network.table("A")["yes"].item() == pytest.approx(0.8, abs=0.01)


def test_a_table_with_a_strength_is_a_prior():
    tables = {"A": {"p": {"no": 0.9, "yes": 0.1}}}
    network = bnspec.run(spec(tables=tables, strength=10, pipeline="fit"), data=COPIES).network
    assert network.table("A")["yes"].item() == pytest.approx((20 + 1) / (40 + 10))


def test_a_case_that_hits_a_zero_names_both_lines(tmp_path):
    (tmp_path / "rows.csv").write_text("A\nno\nno\nyes\n")
    (tmp_path / "spec.yaml").write_text(
        "bnspec: 1\ndata: rows.csv\ntables:\n  A: {p: {no: 1, yes: 0}, strength: 5}\npipeline: fit\n"
    )
    with pytest.raises(bnspec.BnspecError) as caught:
        bnspec.run(tmp_path / "spec.yaml")
    places = [(span.file[-4:], span.line) for span in caught.value.diagnostics[0].spans]
    assert places == [("yaml", 4), (".csv", 4)]


@pytest.mark.parametrize(
    ("constraints", "expected"), [([], [0.05, 0.9]), (["P(B=yes | A=yes, ...) <= 0.8"], [0.05, 0.8])]
)
def test_the_published_merge_keeps_an_inputs_table_within_the_constraints(tmp_path, constraints, expected):
    (tmp_path / "panel.bif").write_text(PANEL)
    networks, pipeline = (
        {"panel": {"file": tmp_path / "panel.bif"}},
        [{"merge": {"refine": False, "node_score": {"panel": {"A": 1, "B": 1}, "expert": {"A": 2, "B": 2}}}}],
    )
    result = bnspec.run(spec(edges=[], networks=networks, constraints=constraints, pipeline=pipeline), data=COPIES)
    np.testing.assert_allclose(result.network.table("B")["yes"], expected, atol=1e-5)


def test_a_merge_without_data_goes_by_confidence():
    networks = {"panel": {"edges": ["B -> A"], "confidence": 0.95}}
    assert bnspec.run(spec(edges=["A -> B"], networks=networks, pipeline="merge")).network.edges == [("B", "A")]


def test_a_direction_is_open_until_the_expert_settles_it():
    assert bnspec.run(spec(), data=COPIES).record["open_edges"] == [["A", "B"]]
    record = bnspec.run(spec(edges=["B -> A"], pipeline="learn"), data=COPIES).record
    assert (record["edges"], record["open_edges"]) == ([["B", "A"]], [])


def test_enough_data_overrule_a_belief_and_the_run_says_so():
    pipeline = [{"learn": {"bootstrap": 5}}]
    (step,) = bnspec.run(spec(edges=["no edge A -> B", "no edge B -> A"], pipeline=pipeline), data=COPIES).record[
        "steps"
    ]
    assert sorted(belief["verdict"] for belief in step["beliefs"]) == ["dropped", "kept"]
    assert [edge["linked"] for edge in step["bootstrap"]] == [1]


def test_cuts_come_from_the_training_cases_alone(tmp_path):
    (tmp_path / "train.csv").write_text("X\n1\n2\n3\n4\n")
    (tmp_path / "test.csv").write_text("X\n100\n200\n300\n")
    data = {"path": tmp_path / "train.csv", "test": tmp_path / "test.csv"}
    network = bnspec.run({"bnspec": 1, "variables": {"X": {"bins": 2}}, "data": data}).network
    assert [network.query("X", given={"X": value})["bin2"] for value in (2.4, 2.5)] == [0, 1]


@needs_shared
@pytest.mark.parametrize("pipeline", ["camap", "merge", "decompose"])
def test_the_three_methods_run_on_sachs(pipeline):
    folder = SHARED / "data/sachs"
    edges = {"file": folder / "expert_graph.txt"}
    network = bnspec.run({"bnspec": 1, "data": folder / "data.tsv", "edges": edges, "pipeline": pipeline}).network
    assert {frozenset(edge) for edge in network.edges} >= {frozenset(("raf", "mek")), frozenset(("erk", "akt"))}
    observed = pd.read_csv(folder / "data.tsv", sep="\t")["pkc"].value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(network.query("pkc"), observed, atol=0.05)


@pytest.mark.parametrize(("cause", "effect"), ["AB", "BA"])
def test_if_linked_applies_whichever_variable_is_declared_first(cause, effect):
    network = bnspec.run(spec(constraints=[f"{cause} decreases {effect} if linked"]), data=COPIES).network
    assert network.edges == [(cause, effect)]
    assert network.table(effect)["yes"].is_monotonic_decreasing


def test_a_denied_edge_that_comes_back_reversed_is_pointed_out():
    result = bnspec.run(spec(edges=["no edge A -> B"], pipeline="learn"), data=COPIES)
    assert (result.network.edges, [w.code for w in result.warnings]) == ([("B", "A")], ["linked-in-reverse"])


@needs_shared
def test_pima_with_zeros_for_gaps():
    variables = {
        "Glucose": {"cuts": [100, 140], "missing": [0]},
        "Insulin": {"bins": 3, "missing": [0]},
        "Diabetes": {"column": "Outcome", "states": {"no": [0], "yes": [1]}},
    }
    path, checks = SHARED / "data/pima/data.tsv", ["missing(Insulin) < 50%", "auc(Diabetes) >= 0.7"]
    edges, constraints = ["Glucose -> Insulin, Diabetes"], ["Glucose increases Diabetes"]
    result = bnspec.run(spec(variables=variables, data=path, edges=edges, constraints=constraints, checks=checks))
    frame = pd.read_csv(path, sep="\t")
    assert result.ok
    assert result.checks[0].values["missing(Insulin)"] == pytest.approx((frame.Insulin == 0).mean())
    observed = frame.Outcome[frame.Glucose >= 140].mean()
    assert result.network.query("Diabetes", given={"Glucose": 160})["yes"] == pytest.approx(observed, abs=0.02)


@needs_shared
def test_the_lake_keeps_all_its_38_years():
    folder = SHARED / "data/vansjo_lake"
    data = {"path": folder / "data_discrete.csv", "ignore": ["year"]}
    record = bnspec.run({"bnspec": 1, "data": data, "edges": {"file": folder / "expert_edges.csv"}}).record
    assert record["cases"] == 38
    assert sorted(record["edges"]) == sorted(pd.read_csv(folder / "expert_edges.csv").to_numpy().tolist())
