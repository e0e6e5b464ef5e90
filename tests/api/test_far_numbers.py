"""A number far outside the cases is refused, and does not pass for the outer bin."""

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
def test_it_is_refused_however_it_is_given(tmp_path, age, value):
    (result := built(**age)).save(tmp_path)
    message = "far outside the cases that `Age` was built on, 20 to 80"
    for network in (result.network, bnspec.read(tmp_path / "model.json")):
        with pytest.raises(bnspec.BnspecError, match=message):
            network.query("Ill", {"Age": value})
        with pytest.raises(bnspec.BnspecError, match=message):
            network.evaluate(f"P(Ill=yes | Age={value})")
        # Many different numbers are read in bulk.
        for others in ([], np.linspace(20, 80, 500)):
            with pytest.raises(bnspec.BnspecError, match=message):
                network.predict(pd.DataFrame({"Age": [*others, value]}), "Ill")


def test_a_number_a_little_outside_or_within_a_stated_range_takes_the_outer_bin():
    for network, values in ((built(cuts=[50]).network, [5, 115]), (built(cuts=[50], range=[0, 999]).network, [0, 670])):
        found = network.predict(pd.DataFrame({"Age": values}), "Ill")
        assert found.to_numpy() == pytest.approx(network.table("Ill").to_numpy())


def test_a_lock_does_not_hold_the_extreme_cases(tmp_path):
    CASES.to_csv(tmp_path / "cases.csv", index=False)
    (tmp_path / "spec.yaml").write_text("bnspec: 1\ndata: cases.csv\nvariables: {Age: {cuts: [50]}, Ill: [no, yes]}\n")
    assert CliRunner().invoke(command, ["check", "--update", str(tmp_path / "spec.yaml")]).exit_code == 0
    assert "extent" not in json.loads((tmp_path / "spec.lock.json").read_text())["variables"][0]
