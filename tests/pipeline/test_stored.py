"""The intervals of model.json and of a lock file, against those of the spec."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bnspec
from tests.evaluation.test_drift import SPEC, check, rows
from tests.support import ROOT

STATED = SPEC.replace("structure: {required: [", "edges: {edges: [Site -> Ill, Age -> Test, ")
pytestmark = pytest.mark.filterwarnings("ignore:.*masked-lock")
PAIR = "bnspec: 1\nvariables: {Ill: [no, yes], Test: [neg, pos]}\nedges: [Ill -> Test]\n"
EFFECT = "P(Test=pos | do(Ill=yes)) - P(Test=pos | do(Ill=no))"
PANEL = "experts: {A: {estimates: [1e-5 <= P(Ill=yes) <= 1e-3]}, B: {estimates: [1e-3 <= P(Ill=yes) <= 1e-2]}}\n"
FACTS = """\
facts:
  - P(Test=pos) = 15% +- 3%
  - 3 <= odds(Test=pos | Ill=yes) / odds(Test=pos | Ill=no) <= 8
  - -0.5 * P(Ill=no) + 0.1 <= 1e-5 - abs(P(Ill=yes) - 0.2)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("spec", "questions"),
    [
        (STATED, ["P(Ill=yes)", EFFECT]),
        (STATED + "pipeline: [{fit: {method: ml}}]\n", ["P(Ill=yes)", EFFECT]),
        (SPEC, ["P(Ill=yes | Test=pos)", "P(Ill=yes | Site=north) - P(Ill=yes | Site=south)"]),
        (PAIR + "constraints: [Ill increases Test, 0.1 <= P(Ill=yes) <= 0.3]\n", ["P(Ill=yes)", EFFECT]),
        (PAIR + FACTS, ["P(Test=pos)", "P(Ill=yes | Test=pos)", EFFECT]),
        (PAIR + PANEL, ["P(Ill=yes)"]),
        (PAIR + "experts: {A: {estimates: [0.1 <= P(Test=pos) <= 0.2]}}\n", ["P(Test=pos)"]),
    ],
    ids=["stated", "ml", "learned", "constraints", "facts", "panel", "pooled"],
)
def test_a_shipped_file_gives_the_intervals_of_its_spec(spec, questions):
    check("--update", spec=spec, data=rows(1000, 0))
    bnspec.run("a.yaml").save(".")
    built, *shipped = map(bnspec.read, ("a.yaml", "a.lock.json", "model.json"))
    for text in questions:
        own = built.evaluate(text, interval=True)
        for network in shipped:
            found, width = network.evaluate(text, interval=True), own["upper"] - own["lower"]
            assert found["upper"] - found["lower"] == pytest.approx(width, rel=0.2)
            assert found.tolist() == pytest.approx(own.tolist(), abs=0.25 * width)


@pytest.mark.filterwarnings("ignore:.*no case shows")
@pytest.mark.parametrize("seed", [2, 6, 7])  # With these the search finds the link.
def test_the_interval_of_a_weak_effect_is_not_pulled_towards_zero(seed):
    rng = np.random.default_rng(seed)
    cases = pd.DataFrame(rng.integers(0, 3, (2000, 3)), columns=[*"ABC"])
    cases["Chemo"] = chemo = rng.random(2000) < 0.1 + 0.2 * cases["A"]
    cases["Drug"] = drug = rng.random(2000) < np.where(chemo, 0.03, 0.2 + 0.1 * cases["A"])
    logits = cases[[*"ABC"]] @ [0.7, 0.5, 0.4] - 0.45 * chemo - 0.4 * drug - 2
    cases["Death"] = rng.random(2000) < 1 / (1 + np.exp(-logits))
    spec = {"bnspec": 1, "structure": {"tiers": [[*"ABC"], ["Chemo"], ["Drug"], ["Death"]]}}
    (result := bnspec.run(spec, data=cases)).save(".")
    text = "P(Death=true | do(Drug=true)) - P(Death=true | do(Drug=false))"
    own, found = (network.evaluate(text, interval=True) for network in (result.network, bnspec.read("model.json")))
    assert found[1:].mean() == pytest.approx(own[1:].mean(), abs=0.05 * (own["upper"] - own["lower"]))


def test_the_lower_end_of_a_rare_event_has_its_order_of_magnitude():
    check("--update", spec=PAIR + PANEL)
    own, found = (bnspec.read(path).evaluate("P(Ill=yes)", interval=True) for path in ("a.yaml", "a.lock.json"))
    assert 0.4 < found["lower"] / own["lower"] < 2.5


def test_a_plain_network_has_no_intervals():
    shutil.copy(ROOT / "tests/formats/files/garden.json", "plain.json")
    with pytest.raises(bnspec.BnspecError, match="no intervals"):
        bnspec.read("plain.json").query("Rain", interval=True)


def test_a_lock_of_version_2_is_checked_and_refuses_the_intervals_that_it_would_get_wrong():
    for name in ("coma.csv", "coma.yaml"):
        shutil.copy(ROOT / "specs" / name, name.replace("coma.yaml", "a.yaml"))
    text = (ROOT / "tests/formats/files/coma.lock.json").read_text()
    Path("a.lock.json").write_text(text)
    assert json.loads(check("--json"))["specs"][0]["drift"]["cause"] == "nothing"
    assert bnspec.read("a.lock.json").evaluate("P(Coma=yes)", interval=True)["lower"] < 0.45
    Path("a.lock.json").write_text(text.replace('"seed": 0', '"seed": 0, "facts": true'))
    with pytest.raises(bnspec.BnspecError, match="does not record its facts"):
        bnspec.read("a.lock.json").evaluate("P(Coma=yes)", interval=True)


@pytest.mark.parametrize(
    ("old", "new"),
    [('"variable": "Test"', '"variable": "X"'), ('"Ill": "no"', '"Ill": "x"'), ('": {"conc', 'x": {"conc')],
)
def test_a_spread_that_does_not_fit_is_refused(old, new):
    check("--update", spec=PAIR + "constraints: [Ill increases Test]\n")
    Path("a.lock.json").write_text(Path("a.lock.json").read_text().replace(old, new, 1))
    assert "does not fit the model" in check(status=2)


@pytest.mark.parametrize("method", ["none", "ml"])
def test_a_method_that_does_not_fit_is_refused(method):
    check("--update", spec=PAIR + "constraints: [Ill increases Test]\n")
    path = Path("a.lock.json")
    path.write_text(path.read_text().replace('"spread": {', f'"spread": {{"graphs": 1, "method": "{method}", '))
    with pytest.raises(bnspec.BnspecError, match="does not fit the model"):
        bnspec.read(path).evaluate("P(Ill=yes)", interval=True)


def patients(count):
    """Five findings that go together, of which the first is often unknown."""
    rng = np.random.default_rng(0)
    findings = np.digitize(rng.normal(size=(count, 1)) + 0.6 * rng.normal(size=(count, 5)), [-1, 0, 1])
    cases = pd.DataFrame(findings, columns=[*"ABCDE"]).astype("Int64")
    cases["Ill"] = rng.random(count) < 1 / (1 + np.exp(3 - findings @ [0.5, 0.4, 0.3, 0.3, 0.2]))
    cases.loc[::2, "A"] = pd.NA
    return cases


AIMED = {"bnspec": 1, "target": "Ill", "edges": ["A -> B -> C -> D -> E", *(f"Ill -> {name}" for name in "ABCDE")]}


@pytest.mark.filterwarnings("ignore:.*guess")
@pytest.mark.parametrize("learned", [False, True])
def test_a_prediction_is_as_sure_as_the_regression_even_of_findings_that_no_case_has_together(learned):
    spec = {"bnspec": 1, "target": "Ill", "pipeline": "learn"} if learned else AIMED
    (result := bnspec.run(spec, data=patients(1500))).save(".")
    new = pd.DataFrame([[0, 3, 0, 3, 0], [3, 0, 3, 0, 3], [1, 1, 1, 1, 1], [3, 3, 3, 2, 2]], columns=[*"ABCDE"])
    own, found = (x.predict(new, "Ill", interval=True) for x in (result.network, bnspec.read("model.json")))
    ratios = (found["upper"] - found["lower"]) / (own["upper"] - own["lower"])
    assert ratios.to_numpy() == pytest.approx(1, abs=0.35 if learned else 0.25)


def test_a_lock_has_the_regressions_cases_masked_and_its_names_are_checked():
    patients(42).to_csv("cases.csv", index=False)
    check("--update", spec=json.dumps(AIMED | {"data": "cases.csv"}))
    locked = json.loads(Path("a.lock.json").read_text())["spread"]["regression"]
    assert (locked["cases"], locked["gaps"]["A"] in (0.38, 0.5, 0.62)) == (40, True)  # 15, 20 or 25 of them
    bnspec.run("a.yaml").save(".")
    stored = json.loads(Path("model.json").read_text())
    assert stored["spread"]["regression"] == {"target": "Ill", "cases": 42, "gaps": {"A": 0.5}}
    stored["spread"]["regression"]["target"] = "Well"
    Path("model.json").write_text(json.dumps(stored))
    with pytest.raises(bnspec.BnspecError, match="regression"):
        bnspec.read("model.json")
