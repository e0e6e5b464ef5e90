import io
import math
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given

import bnspec
from bnspec.cli.main import bnspec as cli
from bnspec.core.variable import Variable
from bnspec.inference.evidence import weights_of_evidence
from bnspec.inference.rows import predict
from bnspec.inference.sample import sample
from tests.inference.oracles import onto, quick, restricted, seeds, with_gaps
from tests.support import brute_joint, random_model

SPEC = """
bnspec: 1
variables: {Ill: [no, yes], Test: [negative, positive], Fever: {cuts: [37.5, 39]}, Hat: [no, yes]}
edges: ['Ill -> Test, Fever']
tables:
  Ill: {p: {no: 0.9, yes: 0.1}, strength: 40}
  Hat: {p: {no: 0.5, yes: 0.5}}
  Test: {given: {Ill=no: {negative: 0.9, positive: 0.1}, Ill=yes: {negative: 0.2, positive: 0.8}}}
  Fever: {given: {Ill=no: {bin1: 0.8, bin2: 0.15, bin3: 0.05}, Ill=yes: {bin1: 0.2, bin2: 0.3, bin3: 0.5}}}
"""
ROWS = pd.DataFrame({"Test": ["positive", "negative", None], "Fever": [36.8, 38, None], "Hat": "no"}, [7, 8, 9])


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "m.yaml").write_text(SPEC)
    return tmp_path / "m.yaml"


def test_a_weight_is_the_log_of_a_likelihood_ratio(spec):
    network = bnspec.read(spec)
    weights = network.explain(ROWS.iloc[0], "Ill", "yes")
    assert list(weights.index) == ["Test", "Fever", "Hat"]
    assert weights.tolist() == pytest.approx([math.log(0.8 / 0.1), math.log(0.2 / 0.8), 0])
    # The target's own cell is no finding, and the likeliest state is `no`.
    assert network.explain({"Test": "negative", "Ill": "yes"}, "Ill").to_dict() == pytest.approx(
        {"Test": math.log(4.5)}
    )
    assert network.explain({}, "Ill").empty


@quick
@given(seeds)
def test_weights_equal_enumeration(seed):
    model, rng = random_model(seed, 6), np.random.default_rng(seed)
    joint, target, codes = brute_joint(model), int(rng.integers(6)), with_gaps(rng, model, sample(model, 4, seed), 0.2)
    found = weights_of_evidence(model, target, codes, predict(model, target, codes), np.zeros(4, int))
    for row, weights in zip(codes.T, found, strict=True):
        known = {v: int(code) for v, code in enumerate(row) if v != target and code < model.variables[v].size}
        assert np.flatnonzero(~np.isnan(weights)).tolist() == list(known)
        for v in known:
            both = onto(restricted(joint, known), [target])
            rest = onto(restricted(joint, {u: code for u, code in known.items() if u != v}), [target])
            ratio = (both[0] / rest[0]) / (both[1:].sum() / rest[1:].sum())
            assert weights[v] == pytest.approx(math.log(ratio), abs=1e-8)


def test_no_target_is_evidence_for_another(spec):
    found = bnspec.read(spec).predict(ROWS, ["Ill", "Test"])
    assert found["Ill", "yes"].tolist() == pytest.approx([0.02 / 0.74, 0.03 / 0.165, 0.1])
    assert found["Test"].loc[9, "positive"] == pytest.approx(0.17)


def test_a_rows_interval_is_that_of_the_prevalence_moved_by_its_evidence(spec):
    from scipy.stats import beta

    found = bnspec.read(spec).predict(ROWS, "Ill", interval=True)
    for figure, share in ("lower", 0.05), ("upper", 0.95):
        prevalence = beta.ppf(share, 4, 36)
        odds = prevalence / (1 - prevalence) * np.array([8 / 4, 2 / 4.5, 1])
        assert found[figure, "yes"].tolist() == pytest.approx(odds / (1 + odds), rel=0.12)
    assert list(found.index) == [7, 8, 9]


def test_the_command_predicts_every_target_and_explains(spec):
    ROWS.drop(columns="Hat").to_csv(data := spec.with_name("rows.csv"), index=False)
    options = ["--target", "Ill", "--target", "Hat", "--explain", "--interval"]
    done = CliRunner().invoke(cli, ["predict", str(spec), str(data), *options])
    found = pd.read_csv(io.StringIO(done.stdout), keep_default_na=False)
    assert found["P(Hat=yes)"].tolist() == [0.5] * 3
    assert (found["P(Ill=yes)_lower"] < found["P(Ill=yes)"]).all()
    assert found["Ill_explained"][0] == "for Ill=yes: Test=positive: +2.08; Fever=bin1 (below 37.5): -1.39"
    assert found["Ill_explained"][2] == ""


def predicted(spec, rows, *options):
    rows.to_csv(data := spec.with_name("new.csv"), index=False)
    done = CliRunner().invoke(cli, ["predict", str(spec), str(data), *options])
    assert done.exit_code == 0, done.output
    return pd.read_csv(io.StringIO(done.stdout))


@pytest.mark.parametrize("states", ["[no, yes]", "[yes, no]"])
def test_a_finding_keeps_its_sign_whichever_of_two_states_is_predicted(spec, states):
    spec.write_text(SPEC.replace("Ill: [no, yes]", f"Ill: {states}"))
    found = predicted(spec, pd.DataFrame({"Test": "positive", "Fever": [36, 40]}), "--target", "Ill", "--explain")
    assert found["Ill_predicted"].tolist() == ["no", "yes"]
    for text in found["Ill_explained"]:
        assert text.startswith("for Ill=yes: ")
        assert f"Test=positive: {math.log(0.8 / 0.1):+.2f}" in text


def test_of_more_states_the_predicted_one_is_explained_by_name(spec):
    found = predicted(spec, pd.DataFrame({"Ill": ["yes"]}), "--target", "Fever", "--explain")
    assert found["Fever_explained"][0] == f"for Fever=bin3 (39 or more): Ill=yes: {math.log(0.905 / 0.095):+.2f}"


def test_a_specs_target_is_what_is_predicted_by_default(spec):
    ROWS.to_csv(data := spec.with_name("rows.csv"), index=False)
    assert "with --target" in CliRunner().invoke(cli, ["predict", str(spec), str(data)]).stderr
    data.write_text("Ill,Test\n" + "no,negative\nyes,positive\n" * 10)
    spec.write_text("bnspec: 1\ndata: rows.csv\ntarget: Ill\n")
    assert predicted(spec, ROWS[:2])["Ill_predicted"].tolist() == ["yes", "no"]


@pytest.mark.parametrize(
    ("states", "cuts", "captions"),
    [
        ("bin1,bin2,bin3", (1, 2), "bin1 (below 1),bin2 (1 to below 2),bin3 (2 or more)"),
        ("<10,10-20,old", (10, 20), "<10,10-20,old (20 or more)"),
    ],
)
def test_a_bin_is_shown_with_its_range(states, cuts, captions):
    assert Variable("X", tuple(states.split(",")), cuts=cuts).captions == tuple(captions.split(","))


def test_no_bin_is_shown_without_its_range(spec):
    bnspec.run(spec).save(spec.parent)
    page = re.sub(r"<script.*?</script>|<[^>]*>", "", spec.with_name("report.html").read_text(), flags=re.S)
    asked = (["P(Fever)"], ["--all"], ["--mpe"], ["P(Ill=yes)", "--sensitivity"])
    for text in page, *(CliRunner().invoke(cli, ["query", str(spec), *words]).stdout for words in asked):
        assert "bin1 (below 37.5)" in text
        assert not re.search(r"bin\d(?! \()", text)
