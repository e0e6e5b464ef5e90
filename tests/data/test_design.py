"""Survey weights and groups, from the file to the graph, the tables and the metrics."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bnspec
from bnspec.core.diagnostics import BnspecError
from bnspec.pipeline.load import load_spec
from bnspec.structure.scores.gtest import GTest
from bnspec.structure.scores.scorer import Scorer

SURVEY = {"weight": {"column": "w", "kind": "survey"}}
GROUPS = {"group": "home"}
AUC = {"pipeline": "learn", "checks": ["auc(A) >= 0"], "folds": 3}


def noise(rows, columns="ABCDEFGH", states=3, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.integers(states, size=(rows, len(columns))), columns=list(columns))


def weighted(frame, seed=1):
    return frame.assign(w=np.random.default_rng(seed).integers(50, 3000, len(frame)))


def households(frame, size=4):
    return frame.assign(home=range(len(frame))).loc[frame.index.repeat(size)].reset_index(drop=True)


def run(frame, data, **keys):
    return bnspec.run({"bnspec": 1, "data": data, **keys}, data=frame, jobs=1).record


def cases(frame, data, **keys):
    return load_spec({"bnspec": 1, "data": data, **keys}, frame).dataset.cases


def root(record, v=0):
    return record["fit"]["tables"][v]["rows"][0]


def kish(w):
    return w.sum() ** 2 / (w**2).sum()


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_noise_with_survey_weights_has_no_edges_and_predicts_nothing(gaps):
    frame = noise(600)
    frame = weighted(frame.mask(np.random.default_rng(2).random(frame.shape) < gaps))
    record = run(frame, SURVEY, **AUC)
    assert not record["edges"]
    assert not record["warnings"]
    assert record["held_out"]["predictions"][0]["auc"] == pytest.approx(0.5, abs=0.06)
    assert record["held_out"]["predictions"][0]["cases"] == frame.A.count()
    assert record["cases"] == record["held_out"]["cases"] == 600
    assert record["effective_cases"] == pytest.approx(kish(frame.w))


def test_a_dependence_that_only_the_sampling_made_is_not_learned_and_a_true_one_is():
    frame, rng = noise(6000, "ABC", 2), np.random.default_rng(3)
    frame["D"] = frame.C ^ (rng.random(6000) < 0.2)
    frame["w"] = np.where(frame.A == frame.B, 1, 4)
    record = run(frame[rng.random(6000) < 1 / frame.w], SURVEY, pipeline="learn")
    assert [sorted(edge) for edge in record["edges"]] == [["C", "D"]]


def test_neither_the_scale_of_the_weights_nor_the_order_of_the_rows_matters():
    frame = weighted(households(noise(60, "ABC"), 2))
    frame = frame.assign(B=frame.A.mask(frame.index % 7 == 0))
    others = frame.assign(w=frame.w * 1000), frame.assign(w=frame.w / 7e4).sample(frac=1, random_state=0)
    first, *rest = (run(each, SURVEY | GROUPS, **AUC) for each in (frame, *others))
    for record in rest:
        assert record["fit"]["tables"] == first["fit"]["tables"]
        assert record["held_out"] == first["held_out"]


def test_marginals_are_the_weighted_shares_and_intervals_follow_the_effective_size():
    frame = noise(4000, "A", 2)
    frame["w"] = np.random.default_rng(1).lognormal(frame.A, 0.8)
    share = frame.w[frame.A == 1].sum() / frame.w.sum()
    assert root(run(frame, SURVEY, pipeline=[{"fit": {"method": "ml"}}]))["p"][1] == pytest.approx(share, abs=1e-6)
    row = root(run(frame, SURVEY))
    width = 2 * stats.norm.ppf(0.95) * np.sqrt(share * (1 - share) / kish(frame.w))
    assert row["upper"][1] - row["lower"][1] == pytest.approx(width, rel=0.05)


def test_scores_and_tests_are_those_of_the_effective_counts():
    frame = weighted(noise(300, "AB"))
    data, size = cases(frame, SURVEY).coded(), kish(frame.w)
    table = pd.crosstab(frame.A, frame.B, frame.w, aggfunc="sum", normalize=True).to_numpy() * size
    g = stats.chi2_contingency(table, lambda_="log-likelihood").statistic
    scorer = Scorer(data, "aic")
    assert scorer.family(0, [1]) - scorer.family(0, []) == pytest.approx(g / 2 - 4, abs=1e-4)
    assert GTest(data).results(0, [], [1])[0, 0] == pytest.approx(g / (1 + 16 / (6 * size)), rel=1e-5)


def test_bins_hold_equal_shares_of_the_weight():
    frame = pd.DataFrame({"X": range(100), "w": [0.1] * 50 + [0.3] * 50})
    assert cases(frame, SURVEY, variables={"X": {"bins": 2}}).coded().variables[0].cuts == (66,)


def test_copied_households_are_worth_one_case_each():
    frame = households(noise(200))
    record = run(frame, GROUPS, **AUC)
    assert not record["edges"]
    assert record["held_out"]["predictions"][0]["auc"] == pytest.approx(0.5, abs=0.08)
    assert record["effective_cases"] == pytest.approx(200, rel=0.02)


@pytest.mark.parametrize("gap", [False, True])
def test_only_a_variable_that_members_share_loses_cases(gap):
    frame = households(noise(500, "A")).assign(B=noise(2000, "B", seed=1).B)
    record = run(frame.assign(B=frame.B.mask(gap & (frame.index == 0))), GROUPS)
    assert [sum(root(record, v)["counts"]) for v in (0, 1)] == pytest.approx([500, 2000], rel=0.1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("step", ["learn", "decompose"])
def test_what_describes_a_hospital_hides_no_link_among_its_patients_and_makes_none(step, seed):
    rng = np.random.default_rng(seed)
    frame = households(noise(12, "ABC", states=2, seed=seed), 150).assign(X=rng.random(1800) < 0.5)
    frame["Y"] = rng.random(1800) < np.where(frame.X, 0.6, 0.3)
    network = bnspec.run({"bnspec": 1, "data": GROUPS, "pipeline": step}, data=frame).network
    assert [sorted(edge) for edge in network.edges] == [["X", "Y"]]


@pytest.mark.parametrize("agreeing", [6, 8, 12])
@pytest.mark.parametrize("confidence", [0.55, 0.95])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_a_stated_link_between_hospitals_fares_as_in_a_file_of_hospitals(agreeing, confidence, gaps):
    a = np.arange(12) % 2
    hospitals = pd.DataFrame({"A": a, "B": a ^ (np.arange(12) >= agreeing), "X": np.arange(12) // 2 % 2})
    patients = households(hospitals, 150).assign(X=noise(1800, "X", states=2).X)
    patients["A"] = patients.A.mask(np.random.default_rng(1).random(1800) < gaps)
    keys = {"pipeline": "learn", "edges": [{"edge": "A -> B", "confidence": confidence}]}
    (found,), (expected,) = (run(*own, **keys)["steps"][0]["beliefs"] for own in ((patients, GROUPS), (hospitals, {})))
    assert (found["verdict"], found["evidence"]) == (expected["verdict"], pytest.approx(expected["evidence"]))


def test_a_link_between_hospitals_is_found_among_enough_of_them():
    homes = noise(100, "AB", states=2)
    frame = households(homes.assign(C=homes.A ^ (homes.index % 10 == 0)), 12)
    network = bnspec.run({"bnspec": 1, "data": GROUPS}, data=frame.assign(X=noise(1200, "X", seed=1).X)).network
    assert [sorted(edge) for edge in network.edges] == [["A", "C"]]


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_gaps_that_fall_by_chance_leave_households_their_worth(share):
    frame = households(noise(300, "AB", states=2), 6)
    frame["A"] = frame.A.mask(np.random.default_rng(0).random(1800) < share)
    data, known = cases(frame, GROUPS).coded(), frame.groupby("home").A.count()
    # Kish's effective size for a mean of households that weigh as much as they have known members.
    assert data.table_scales[0] * known.sum() == pytest.approx(known.sum() ** 2 / (known**2).sum(), rel=0.03)


def test_no_group_straddles_a_fold_a_split_or_a_resample():
    frame = households(noise(40, "A")).assign(B=noise(160, "B", seed=1).B)
    whole = cases(frame, GROUPS)
    folds = whole.folds(5, 0)
    assert (sum(folds) == whole.weights).all()
    training, held = whole.split(0.25, 0)
    assert held.count == 40
    parts = [part.design for part in (training, held, *(whole.apart(fold)[1] for fold in folds))]
    for design in (*parts, whole.coded().resampled(np.random.default_rng(0)).sample.design):
        assert set(np.bincount(design.groups, design.cases)) == {0, 4}


def test_copies_are_found_in_a_survey_too():
    record = run(pd.concat([weighted(noise(300))] * 3), SURVEY, pipeline="learn")
    assert not record["edges"]
    assert [found["code"] for found in record["warnings"]] == ["repeated-rows"]


def test_a_bare_weight_is_a_count_only_in_a_table_of_counts():
    assert cases(noise(500, "AB").value_counts().reset_index(name="w"), {"weight": "w"}).count == 500
    for frame in (noise(500, "AB"), noise(50, "ABCDEFGHIJKL")):
        with pytest.raises(BnspecError, match=r"(?s)weight-kind.*column: w, kind: count.*column: w, kind: survey"):
            cases(weighted(frame), {"weight": "w"})


@pytest.mark.parametrize(
    ("w", "home", "code"),
    [(-1, "a", "bad-weight"), (None, "a", "bad-weight"), (np.inf, "a", "bad-weight"), (1, None, "bad-group")],
)
def test_a_bad_weight_or_group_is_refused_at_its_row(w, home, code):
    frame = pd.DataFrame({"A": [0, 1], "w": [1.5, w], "home": ["b", home]})
    with pytest.raises(BnspecError, match=f"(?s){code}.*index 1"):
        cases(frame, SURVEY | GROUPS)


@pytest.mark.parametrize("marker", ["NA", "?", "nan"])
def test_cells_that_mark_gaps_make_no_group(marker):
    frame = pd.DataFrame({"A": [0, 1], "home": ["b", marker]})
    with pytest.raises(BnspecError, match=r"(?s)bad-group.*index 1"):
        cases(frame, GROUPS)
    assert len(cases(frame, GROUPS | {"missing": [""]}).group_labels) == 2


def test_a_group_is_one_however_it_is_spelt():
    homes = ["7", "7.0", "St Mary", "st  mary", "07", "1.1", "1.10"]
    assert len(cases(pd.DataFrame({"A": 0, "home": homes}), GROUPS).group_labels) == 5


@pytest.mark.parametrize("weight", [3, 100])
@pytest.mark.parametrize("gaps", [0, 5])
def test_a_row_is_worth_its_own_cases_whatever_their_weight(gaps, weight):
    """Within each stratum the weights are equal, so it is a simple random sample."""
    frame = pd.DataFrame({"S": [0] * 200 + [1] * 20, "Y": [0, 1] * 110, "w": [1] * 200 + [weight] * 20, "Z": 0.0})
    frame.loc[frame.index < gaps, "Z"] = None
    variables = {name: [0, 1] for name in "SYZ"}
    tables = run(frame, SURVEY, variables=variables, edges=["S -> Y"])["fit"]["tables"]
    assert [row["counts"] for row in tables[1]["rows"]] == [pytest.approx([100, 100]), pytest.approx([10, 10])]
    # The linearised variance of a weighted share.
    share = np.average(frame.S, weights=frame.w)
    variance = ((frame.w * (frame.S - share)) ** 2).sum() / frame.w.sum() ** 2
    assert sum(tables[0]["rows"][0]["counts"]) == pytest.approx(min(kish(frame.w), share * (1 - share) / variance))


def with_test_file(folder, rows, data):
    """The household `c` has no weight in the training data."""
    (folder / "train.csv").write_text("A,home,w\n0,a,2\n1,a,1\n0,b,1\n1,c,0\n")
    (folder / "test.csv").write_text(rows)
    files = {"path": str(folder / "train.csv"), "test": str(folder / "test.csv")}
    return bnspec.run({"bnspec": 1, "variables": {"A": [0, 1]}, "data": files | data}, jobs=1)


def test_a_group_in_both_the_training_and_the_test_file_is_refused_at_its_row(tmp_path):
    with pytest.raises(BnspecError) as failure:
        with_test_file(tmp_path, "A,home,w\n0,x,1\n1, b ,1\n", SURVEY | GROUPS)
    [found] = failure.value.diagnostics
    assert (found.code, found.spans[0].line, found.spans[0].file.endswith("test.csv")) == ("bad-group", 3, True)
    with pytest.raises(BnspecError, match="missing-column"):
        with_test_file(tmp_path, "A,w\n0,1\n", SURVEY | GROUPS)


def test_a_test_file_of_other_groups_is_scored_by_its_weights(tmp_path):
    result = with_test_file(tmp_path, "A,home,w\n0,c,3\n0,c,1\n1,d,1\n1,a,0\n", SURVEY | GROUPS)
    logs = np.log(result.network.query("A").to_numpy())
    assert result.record["held_out"]["log_loss"] == pytest.approx(-logs @ [0.8, 0.2])
