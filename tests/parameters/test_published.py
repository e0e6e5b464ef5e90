"""Facts with a confidence interval, against what the papers state and plain Monte Carlo."""

import json

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit

import bnspec

TREATED, BASELINE = "P(B=yes | A=yes)", "P(B=yes | A=no)"
RATIO = f"{TREATED} / {BASELINE}"
PAPER = f"{RATIO} = 2.60 (95% CI 1.02 to 6.63)"
SHRINK = stats.norm.ppf(0.95) / stats.norm.ppf(0.975)
STATED = 2.6 * (np.array([1.02, 6.63]) / 2.6) ** SHRINK
NORMALS = np.random.default_rng(0).standard_normal((3, 400_000))


def built(folder, *facts, more="", counts=None, a="[no, yes]"):
    text = f"bnspec: 1\nvariables: {{A: {a}, B: [no, yes]}}\nedges: [A -> B]\n{more}\nfacts:\n"
    text += "".join(f"  - {fact}\n" for fact in facts)
    if counts:
        rows = zip(["no,no", "no,yes", "yes,no", "yes,yes"], counts, strict=True)
        (folder / "a.csv").write_text("A,B,n\n" + "".join(f"{row},{n}\n" for row, n in rows if n))
        text += "data: {path: a.csv, weight: {column: n, kind: count}}\n"
    (folder / "a.yaml").write_text(text, "utf-8")
    return bnspec.run(folder / "a.yaml")


def ends(network, text):
    return network.evaluate(text, interval=True)[["lower", "upper"]].to_numpy()


def split(scores, low, value, high):
    return value + scores * np.where(scores < 0, value - low, high - value) / 1.959964


@pytest.mark.parametrize(
    "beside",
    [
        {},
        {"counts": [300, 3, 100, 2]},
        {"counts": [5000, 100, 5000, 200]},
        {"more": f"constraints: ['0.3% <= {BASELINE} <= 0.8%']"},
        {"more": f"constraints: ['{BASELINE} = 0.5%']"},
        {"more": f"experts: {{One: ['0.3% <= {BASELINE} <= 0.8%'], Two: ['0.5% <= {BASELINE} <= 2%']}}"},
        {"more": "pipeline: [{fit: {method: camap}}]", "counts": [300, 3, 100, 2]},
    ],
)
def test_a_ratio_has_its_estimate_and_its_interval(tmp_path, beside):
    result = built(tmp_path, PAPER, **beside)
    result.save(tmp_path / "out")
    for network in result.network, bnspec.read(tmp_path / "out/model.json"):
        assert network.evaluate(RATIO) == pytest.approx(2.6, abs=1e-9)
        assert ends(network, RATIO) == pytest.approx(STATED, rel=0.03)


def test_a_range_for_the_baseline_stays_uniform(tmp_path):
    result = built(tmp_path, PAPER, f"0.2% <= {BASELINE} <= 0.94%")
    result.save(tmp_path / "out")
    treated = np.random.default_rng(1).uniform(0.002, 0.0094, 400_000) * np.exp(
        split(NORMALS[0], *np.log([1.02, 2.6, 6.63]))
    )
    for network in result.network, bnspec.read(tmp_path / "out/model.json"):
        assert network.evaluate(BASELINE) == pytest.approx(0.0057, rel=0.04)
        assert ends(network, BASELINE) == pytest.approx([0.00237, 0.00903], rel=0.06)
        assert ends(network, TREATED) == pytest.approx(np.quantile(treated, [0.05, 0.95]), rel=0.1)


def test_so_does_its_estimate_where_nothing_is_sampled(tmp_path):
    result = built(tmp_path, PAPER, f"0.2% <= {BASELINE} <= 0.94%", more="pipeline: [{fit: {method: camap}}]")
    assert result.network.evaluate(BASELINE) == pytest.approx(0.0057, rel=0.07)


def test_cases_keep_their_say_on_the_baseline(tmp_path):
    network = built(tmp_path, PAPER, counts=[9800, 200, 0, 0]).network
    assert ends(network, BASELINE) == pytest.approx(stats.beta(201, 9800).ppf([0.05, 0.95]), rel=0.02)


def test_figures_vary_independently(tmp_path):
    figures = {"P(A=yes)": (2, 5, 9), TREATED: (80, 90, 95), "P(B=no | A=no)": (91, 94, 96)}
    network = built(tmp_path, *(f"{q} = {v}% ({a}-{b})" for q, (a, v, b) in figures.items())).network
    a, b, c = (expit(split(z, *logit(np.array(own) / 100))) for z, own in zip(NORMALS, figures.values(), strict=True))
    wanted = np.quantile(a * b / (a * b + (1 - a) * (1 - c)), [0.05, 0.95])
    assert ends(network, "P(A=yes | B=yes)") == pytest.approx(wanted, rel=0.05)


def test_a_predictive_value_settles_a_cell(tmp_path):
    figures = {"P(A=yes)": (1, 2, 4), TREATED: (80, 90, 95), "P(A=yes | B=yes)": (20, 25, 31)}
    network = built(tmp_path, *(f"{q} = {v}% ({a}-{b})" for q, (a, v, b) in figures.items())).network
    a, b, c = (expit(split(z, *logit(np.array(own) / 100))) for z, own in zip(NORMALS, figures.values(), strict=True))
    assert network.evaluate(BASELINE) == pytest.approx(0.054 / 0.98)
    assert ends(network, BASELINE) == pytest.approx(np.quantile(a * b * (1 / c - 1) / (1 - a), [0.05, 0.95]), rel=0.06)


@pytest.mark.parametrize(
    ("expression", "figure", "wanted"),
    [
        ("odds(B=yes | A=yes) / odds(B=yes | A=no)", "0.5 (90% CI 0.2 to 0.8)", [0.2, 0.8]),
        (f"{TREATED} - {BASELINE}", "-2% (90% CI -5 to 0)", [-0.05, 0]),
        (f"{TREATED} - {BASELINE}", "0 (90% CI -0.1 to 0.05)", [-0.1, 0.05]),
        (f"1 - {RATIO}", "70% (90% CI 40 to 85)", [0.4, 0.85]),
        ("P(B=yes)", "98% (90% CI 93 to 100)", [0.93, expit(2 * logit(0.98) - logit(0.93))]),
    ],
)
def test_each_scale(tmp_path, expression, figure, wanted):
    network = built(tmp_path, f"{expression} = {figure}").network
    assert ends(network, expression) == pytest.approx(wanted, abs=0.02 * np.ptp(wanted))


def test_a_constraint_cuts_the_interval_short(tmp_path):
    network = built(
        tmp_path, f"{RATIO} = 1.3 (0.65 to 2.6)", f"{BASELINE} = 2%", more="constraints: [A increases B]"
    ).network
    ratios = 1.3 * 2 ** (NORMALS[0] / 1.959964)
    assert ends(network, RATIO) == pytest.approx(np.quantile(ratios[ratios > 1], [0.05, 0.95]), rel=0.03)


def test_a_decision_is_as_sure_as_the_paper(tmp_path):
    more = "utilities: {Harm: {given: {B=yes: -1000}, otherwise: 0}, Gain: {given: {A=yes: 20}, otherwise: 0}}"
    result = built(tmp_path, PAPER, f"{BASELINE} = 1%", more=more, a="{states: [no, yes], decision: true}")
    chance = stats.norm.cdf(np.log(3 / 2.6) / np.log(6.63 / 2.6) * 1.959964)
    assert result.network.decide().options["chance_best"]["yes"] == pytest.approx(chance, abs=0.02)


@pytest.mark.parametrize("treated", [1500, 1100, 500])
def test_the_test_allows_for_the_interval(tmp_path, treated):
    built(tmp_path, PAPER, counts=[49_000, 1000, 50_000 - treated, treated]).save(tmp_path / "out")
    [verdict] = json.loads((tmp_path / "out/run.json").read_text())["fit"]["facts"]
    error = np.sqrt((np.log(2.6 / 1.02) / 1.959964) ** 2 + 1 / 1000 + 1 / treated)
    wald = 2 * stats.norm.sf(np.log(2600 / treated) / error)
    assert verdict["p_value"] == pytest.approx(wald, rel=0.05)
    assert verdict["rejected"] == (wald < 0.05)


@pytest.mark.parametrize("predictive", [90, 89])
def test_a_figure_too_many_is_an_error(tmp_path, predictive):
    facts = ["P(A=yes) = 50% (45-55)", f"{TREATED} = 90% (85-94)", "P(B=no | A=no) = 90% (85-94)"]
    with pytest.raises(bnspec.BnspecError) as caught:
        built(tmp_path, *facts, f"P(A=yes | B=yes) = {predictive}% (84-93)")
    [found] = caught.value.diagnostics
    assert (found.code, len(found.spans)) == ("conflicting-facts", 4)
    assert "leave out one" in found.hint
