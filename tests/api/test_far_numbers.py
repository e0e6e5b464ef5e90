"""A number far outside the cases does not pass for the outer bin, and does not stop the other rows."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import bnspec
from bnspec.cli.main import bnspec as command

RNG = np.random.default_rng(0)
CASES = pd.DataFrame({"Age": [20, 80, *RNG.integers(20, 80, 198)], "Ill": RNG.choice(["no", "yes"], 200)})


def built(**age):
    spec = {"bnspec": 1, "variables": {"Age": age, "Ill": ["no", "yes"]}, "edges": ["Age -> Ill"]}
    return bnspec.run(spec, data=CASES)


@pytest.mark.parametrize("age", [{"cuts": [50]}, {"bins": 3}, {"bins": "auto"}])
@pytest.mark.parametrize("value", [670, 0.67, -1])
def test_a_query_or_a_whole_column_is_refused(tmp_path, age, value):
    (result := built(**age)).save(tmp_path)
    message = (
        "far outside the cases that `Age` was built on, which allow 4 to 400"  # 20 / 5, and 80 + 4 * 60 rounded up
    )
    for network in (result.network, bnspec.read(tmp_path / "model.json")):
        with pytest.raises(bnspec.BnspecError, match=message):
            network.query("Ill", {"Age": value})
        with pytest.raises(bnspec.BnspecError, match=message):
            network.evaluate(f"P(Ill=yes | Age={value})")
        with pytest.raises(bnspec.BnspecError, match=message):
            network.query("Ill", pd.Series({"Age": value}))
        with pytest.raises(bnspec.BnspecError, match=f"most of column `Age`.*{message}"):
            network.predict(pd.DataFrame({"Age": [50, value, value, value]}), "Ill")


@pytest.mark.parametrize("others", [[], [30], np.linspace(20, 80, 500)])  # Many different numbers are read in bulk.
def test_in_a_table_it_is_a_gap_and_the_other_rows_are_answered(others):
    network = built(cuts=[50], missing=[999]).network
    with pytest.warns(UserWarning, match=rf"`Age` is far outside the cases in 1 of .* \(row {len(others) + 1}\)"):
        found = network.predict(pd.DataFrame({"Age": [*others, 670, 999]}), "Ill")
    assert found.attrs["far"] == {"Age": [len(others)]}
    expected = network.predict(pd.DataFrame({"Age": [*others, np.nan, np.nan]}), "Ill")
    assert found.to_numpy() == pytest.approx(expected.to_numpy())


def test_it_does_not_stop_the_scoring_of_new_cases(tmp_path):
    CASES.to_csv(tmp_path / "cases.csv", index=False)
    CASES.assign(Age=[670, *CASES["Age"][1:]])[:150].to_csv(tmp_path / "new.csv", index=False)
    spec = tmp_path / "spec.yaml"
    spec.write_text(
        "bnspec: 1\ndata: {path: cases.csv, test: new.csv}\nvariables: {Age: {bins: 3}, Ill: [no, yes]}\n"
        "checks: [accuracy(Ill) > 0.3]\n"
    )
    for options in (["--update"], ["--locked", "--data", str(tmp_path / "new.csv")]):
        result = CliRunner().invoke(command, ["check", str(spec), *options])
        assert result.exit_code == 0, result.output


def test_a_number_a_little_outside_or_within_a_stated_range_takes_the_outer_bin():
    for network, values in ((built(cuts=[50]).network, [5, 115]), (built(cuts=[50], range=[0, 999]).network, [0, 670])):
        found = network.predict(pd.DataFrame({"Age": values}), "Ill")
        assert found.to_numpy() == pytest.approx(network.table("Ill").to_numpy())


@pytest.mark.parametrize(
    ("values", "cut", "far"),
    [
        (np.arange(40) ** 3 // 300, 4, [0, 1]),
        (np.geomspace(0.1, 500, 200), 4, [0, 1]),
        (np.geomspace(0.1, 500, 20), 4, []),  # Too few to tell.
        (np.geomspace(0.1, 500, 200) - 3, 4, []),
        (np.arange(40) ** 3 // 300, 0, []),  # The spec expects some.
        (np.random.default_rng(0).triangular(0, 15, 30, 500), 12, []),  # Temperatures with no frost so far.
        (np.random.default_rng(0).binomial(5, 0.5, 500), 2, [1]),  # A score that has not yet fallen.
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_negative_number_is_a_gap_only_as_a_code_in_a_count_or_an_amount(values, cut, far):
    cases = pd.DataFrame({"Nodes": values, "Ill": np.resize(["no", "yes"], len(values))})
    spec = {"bnspec": 1, "variables": {"Nodes": {"cuts": [cut]}, "Ill": ["no", "yes"]}, "edges": ["Nodes -> Ill"]}
    found = bnspec.run(spec, data=cases).network.predict(pd.DataFrame({"Nodes": [-1, -99, 0, 2, -3, -12.5]}), "Ill")
    assert found.attrs["far"].get("Nodes", []) == far


def test_a_lock_does_not_hold_the_extreme_cases(tmp_path):
    CASES.to_csv(tmp_path / "cases.csv", index=False)
    (tmp_path / "spec.yaml").write_text("bnspec: 1\ndata: cases.csv\nvariables: {Age: {cuts: [50]}, Ill: [no, yes]}\n")
    assert CliRunner().invoke(command, ["check", "--update", str(tmp_path / "spec.yaml")]).exit_code == 0
    assert "plausible" not in json.loads((tmp_path / "spec.lock.json").read_text())["variables"][0]
