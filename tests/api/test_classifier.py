import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import bnspec
from tests.support import ROOT

SPEC = {
    "bnspec": 1,
    "variables": {"Ill": {"states": ["well", "mild", "grave"], "column": "ill"}, "Test": ["no", "yes"]},
    "edges": ["Ill -> Test"],
    "strength": "fixed",
    "tables": {
        "Ill": {"p": {"well": 0.7, "mild": 0.2, "grave": 0.1}},
        "Test": {"given": {"Ill=well": {"no": 0.9, "yes": 0.1}}, "p": {"no": 0.2, "yes": 0.8}},
    },
}


@parametrize_with_checks([bnspec.Classifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_tells_penguins_apart_from_raw_columns_and_in_a_pipeline():
    birds = pd.read_csv(ROOT / "specs" / "penguins.csv").sample(frac=1, random_state=0)
    X, y = birds.drop(columns="species"), birds["species"]
    assert cross_val_score(bnspec.Classifier(), X, y, cv=2).min() > 0.95
    scaled = make_pipeline(StandardScaler(), bnspec.Classifier())
    assert cross_val_score(scaled, X.select_dtypes("number"), y, cv=2).min() > 0.9


def test_a_spec_gives_bayes_rule_and_keeps_a_class_that_no_case_has():
    X = pd.DataFrame({"Test": ["yes", "no", None]})
    fitted = pickle.loads(pickle.dumps(bnspec.Classifier(SPEC).fit(X, ["mild", "well", "well"])))
    assert fitted.classes_.tolist() == ["grave", "mild", "well"]
    expected = [np.array([0.08, 0.16, 0.07]) / 0.31, np.array([0.02, 0.04, 0.63]) / 0.69, [0.1, 0.2, 0.7]]
    assert fitted.predict_proba(X) == pytest.approx(np.array(expected))
    assert fitted.predict(X).tolist() == ["mild", "well", "well"]
    assert list(X) == ["Test"]


@pytest.mark.parametrize("dtype", [float, object])
def test_a_number_that_training_never_showed_counts_as_the_nearest(dtype):
    rng = np.random.default_rng(0)
    children = rng.choice([0, 1, 2, 5], 300)
    fitted = bnspec.Classifier().fit(pd.DataFrame({"children": children}), children + rng.logistic(size=300) > 2)
    new, seen = ([-1, 1.2, 4, 9, None], [0, 1, 5, 5, None])
    found, wanted = (fitted.predict_proba(pd.DataFrame({"children": each}, dtype=dtype)) for each in (new, seen))
    assert found == pytest.approx(wanted)
    assert found[0, 1] < found[4, 1] < found[3, 1]
