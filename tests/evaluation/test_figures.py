"""Clinical metrics, subgroups and intervals against statsmodels and scikit-learn, and checks that cannot fail."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import bnspec
from tests.evaluation.test_checks import checked

RISKS = {"low": 0.1, "mid": 0.3, "high": 0.7}
SPEC = {
    "bnspec": 1,
    "variables": {"Score": list(RISKS), "Ill": ["no", "yes"], "Sex": ["f", "m"]},
    "edges": ["Score -> Ill"],
    "tables": {
        "Ill": {"given": {f"Score={k}": {"no": 1 - p, "yes": p} for k, p in RISKS.items()}, "strength": "fixed"}
    },
}


def rows(count, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"Score": rng.choice(list(RISKS), count), "Sex": rng.choice(["f", "m"], count)})
    return frame.assign(Ill=np.where(rng.random(count) < expit(0.7 * logit(frame.Score.map(RISKS))), "yes", "no"))


def figures(*checks, data, spec=SPEC):
    """The table is fixed, so every fold predicts alike."""
    found = bnspec.run({**spec, "checks": list(checks)}, data=data).record["held_out"]["figures"]
    return [[own["value"], own["lower"], own["upper"]] for own in found]


def test_sensitivity_and_specificity_have_wilsons_interval_however_often_the_folds_repeat():
    proportion = pytest.importorskip("statsmodels.stats.proportion")
    frame = rows(300)
    ill, flagged, woman = frame.Ill == "yes", frame.Score != "low", frame.Sex == "f"
    expected = {
        "sensitivity(Ill) at 30% > 0": flagged[ill],
        "specificity(Ill=yes | Score) at 0.2 > 0": ~flagged[~ill],
        "sensitivity(Ill=no) > 0": (frame.Score != "high")[~ill],
        "sensitivity(Ill) at 0.3 > 0 when Sex=f": flagged[ill & woman],
        "(accuracy(Ill) when Sex!=f, Score>=mid) > 0": (ill == (frame.Score == "high"))[~woman & flagged],
    }
    for found, right in zip(figures(*expected, data=frame), expected.values(), strict=True):
        assert found == pytest.approx(
            [right.mean(), *proportion.proportion_confint(right.sum(), len(right), 0.1, "wilson")]
        )


def test_the_calibration_slope_is_a_logistic_regressions():
    models = pytest.importorskip("statsmodels.api")
    frame = rows(400)
    fit = models.Logit(frame.Ill == "yes", models.add_constant(logit(frame.Score.map(RISKS)))).fit(disp=0)
    (found,) = figures("calibration_slope(Ill) > 0", data=frame)
    assert found == pytest.approx([fit.params.iloc[1], *fit.conf_int(0.1).iloc[1]])


def test_observed_over_expected_has_the_interval_of_the_observed_share():
    proportion = pytest.importorskip("statsmodels.stats.proportion")
    frame = rows(400)
    checks = "observed_expected(Ill) < 2", "observed_expected(Ill=yes | Score) < 2 when Sex=f"
    for found, own in zip(figures(*checks, data=frame), (frame, frame[frame.Sex == "f"]), strict=True):
        observed, risks = (own.Ill == "yes").sum(), own.Score.map(RISKS)
        interval = np.array(proportion.proportion_confint(observed, len(own), 0.1, "wilson")) / risks.mean()
        assert found == pytest.approx([observed / risks.sum(), *interval])


def test_intervals_are_as_wide_as_the_bootstraps():
    frame, rng = rows(1600), np.random.default_rng(0)
    risk, ill = frame.Score.map(RISKS).to_numpy(), (frame.Ill == "yes").to_numpy()

    def metrics(at):
        ranks, n = pd.Series(risk[at]).rank().to_numpy(), ill[at].sum()
        chance = np.where(ill[at], risk[at], 1 - risk[at])
        auc = (ranks[ill[at]].sum() - n * (n + 1) / 2) / n / (len(at) - n)
        return auc, ((1 - chance) ** 2).mean(), -np.log(chance).mean()

    lower, upper = np.quantile([metrics(rng.integers(0, 1600, 1600)) for _ in range(600)], [0.05, 0.95], axis=0)
    found = np.array(figures("auc(Ill) > 0", "brier(Ill) > 0", "log_loss(Ill) > 0", data=frame))
    assert found[:, 2] - found[:, 1] == pytest.approx(upper - lower, rel=0.1)


def test_copies_within_a_group_do_not_narrow_an_interval():
    frame = rows(400).assign(home=range(400))
    (alone,) = figures("accuracy(Ill) > 0", data=frame)
    (copied,) = figures("accuracy(Ill) > 0", data=pd.concat([frame] * 4), spec=SPEC | {"data": {"group": "home"}})
    assert copied == pytest.approx(alone, abs=0.002)


def test_the_log_loss_of_whole_cases_is_a_mean_of_its_subgroups():
    frame = rows(200)
    whole, women, men = (
        own[0] for own in figures(*(f"log_loss > 0{w}" for w in ("", " when Sex=f", " when Sex=m")), data=frame)
    )
    assert whole == pytest.approx(np.where(frame.Sex == "f", women, men).mean())


def test_a_figure_is_shown_with_its_interval_or_with_why_it_has_none():
    checks = ("sensitivity(Ill) > 0", "sensitivity(Ill) > 0 when Ill=no", "calibration_slope(Ill) > 0 when Score=low")
    found = checked(SPEC, *checks, data=rows(200))
    assert "(90% interval 0." in found[0].message
    assert found[0].message.endswith("by 5-fold cross-validation, 10 times over")
    assert [own.status for own in found[1:]] == ["cannot_run"] * 2


@pytest.mark.parametrize(
    ("check", "said"),
    [
        ("sensitivity(Score) > 0", "needs a state"),
        ("sensitivity(Sex) > 0", "needs a state"),
        ("sensitivity(Score>=low) > 0", "every state"),
        ("sensitivity(Ill) at 20 > 0", "a threshold is a probability"),
        ("auc(Ill) at 0.2 > 0", "takes no threshold"),
        ("auc(Ill=yes) > 0", "not of one state"),
        ("rows > 0 when Sex=f", "`when` is for metrics"),
        ("P(Ill=yes) > 0 when Sex=f", "`when` is for metrics"),
        ("auc(Ill) > 0 when Sex", "needs a state"),
    ],
)
def test_misuse_is_refused(check, said):
    with pytest.raises(bnspec.BnspecError, match=said):
        checked(SPEC, check, data=rows(20))


def test_a_check_that_could_not_fail_says_so():
    spec = {
        "bnspec": 1,
        "variables": {name: ["no", "yes"] for name in "ABCD"},
        "edges": ["A, B -> C", "A, C -> D"],
        "constraints": [
            "A increases C",
            "C increases D",
            "P(C=yes | A=no, ...) <= 0.3",
            "P(C=yes | A=yes, B=no) >= 0.5",
        ],
    }
    notes = {
        "A increases C": True,
        "C increases D": False,  # A confounds it
        "C increases D when A=no": True,
        "P(C=yes | A=no, B=no) <= 0.3": True,
        "P(C=no | A=no) >= 0.6": True,
        "P(C=yes | A=no) <= 0.29": False,
        "P(C=yes | A=yes, B=no) - P(C=yes | A=no, B=no) >= 0.2": True,
        "P(C=yes | A=yes, B=no) - P(C=yes | A=no, B=no) >= 0.21": False,
        "P(C=yes | A=no, D=no) <= 0.3": False,
        "P(D=yes) <= 1": True,
        "edge A -> C": False,
    }
    found = checked(spec, *notes)
    assert all(own.passed for own in found)
    assert {own.origin.text: "note: " in own.message for own in found} == notes
    learned = {"bnspec": 1, "variables": SPEC["variables"], "structure": {"required": ["Score -> Ill"]}}
    found = checked(learned, "path Score -> Ill", "no edge Sex -> Ill", "no rejected constraints", data=rows(200))
    assert ["note: " in own.message for own in found] == [True, False, True]


def test_a_check_that_repeats_a_fact_says_so():
    spec = {"bnspec": 1, "variables": {"A": ["no", "yes"]}, "edges": [], "facts": ["0.1 <= P(A=yes) <= 0.2"]}
    found = checked(spec, "P(A = yes) <= 0.25", "P(A=yes) >= 0.1", "P(A=yes) <= 0.1999999 + P(A=no)")
    assert ["a fact guarantees" in own.message for own in found] == [True, True, False]
