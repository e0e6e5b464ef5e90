"""Facts with a confidence interval, against what the papers state and plain Monte Carlo."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from scipy.special import expit, logit

import bnspec
from bnspec.cli.main import bnspec as command
from bnspec.parameters.panel.opinions import fit_beta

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
        {"counts": [300, 3, 0, 0]},
        {"more": f"constraints: ['0.3% <= {BASELINE} <= 0.8%']"},
        {"more": f"constraints: ['{BASELINE} = 0.5%']"},
        {"more": f"experts: {{One: ['0.3% <= {BASELINE} <= 0.8%'], Two: ['0.5% <= {BASELINE} <= 2%']}}"},
        {"more": "pipeline: [{fit: {method: camap}}]", "counts": [300, 3, 0, 0]},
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


@pytest.mark.parametrize(("predictive", "counts"), [(90, None), (89, None), (89, [45, 5, 6, 44])])
def test_a_figure_too_many_is_an_error(tmp_path, predictive, counts):
    facts = ["P(A=yes) = 50% (45-55)", f"{TREATED} = 90% (85-94)", "P(B=no | A=no) = 90% (85-94)"]
    with pytest.raises(bnspec.BnspecError) as caught:
        built(tmp_path, *facts, f"P(A=yes | B=yes) = {predictive}% (84-93)", counts=counts)
    [found] = caught.value.diagnostics
    assert (found.code, len(found.spans)) == ("conflicting-facts", 4)
    assert "leave out one" in found.hint


def quantiles(values, logs):
    order = np.argsort(values := np.broadcast_to(values, logs.shape), axis=None)
    mass = np.exp(logs - logs.max()).ravel()[order].cumsum()
    return values.ravel()[order][np.searchsorted(mass, mass[-1] * np.array([0.5, 0.05, 0.95]))]


def on_a_grid(counts):
    """The paper's density of the ratio times the likelihood, by the logarithms of the baseline and the ratio."""
    baseline, ratio = np.geomspace(5e-4, 0.06, 900)[:, None], np.geomspace(0.4, 16, 900)
    logs = stats.norm.logpdf(np.log(ratio), np.log(2.6), np.log(6.63 / 2.6) / 1.959964)
    for p, (no, yes) in zip((baseline, baseline * ratio), (counts[:2], counts[2:]), strict=True):
        logs = logs + yes * np.log(p) + no * np.log1p(-p)
    return baseline, ratio, logs


@pytest.mark.parametrize("more", ["", "pipeline: [{fit: {method: camap}}]"])
@pytest.mark.parametrize("counts", [[600, 10, 300, 8], [4900, 100, 4900, 100], [490_000, 10_000, 480_000, 20_000]])
def test_cases_are_pooled_with_a_figure(tmp_path, counts, more):
    result = built(tmp_path, PAPER, counts=counts, more=more)
    result.save(tmp_path / "out")
    _, ratio, logs = on_a_grid(counts)
    for network in result.network, bnspec.read(tmp_path / "out/model.json"):
        assert list(network.evaluate(RATIO, interval=True)) == pytest.approx(quantiles(ratio, logs), rel=0.025)


def test_cases_of_one_arm_move_a_ratio_and_its_baseline_together(tmp_path):
    result = built(tmp_path, PAPER, f"{BASELINE} = 0.6% (0.3 to 1.2)", counts=(counts := [0, 0, 9500, 500]))
    result.save(tmp_path / "out")
    baseline, ratio, logs = on_a_grid(counts)
    logs += stats.norm.logpdf(logit(baseline), logit(0.006), np.log(2) / 1.959964)
    for network in result.network, bnspec.read(tmp_path / "out/model.json"):
        for text, values in (RATIO, ratio), (BASELINE, baseline), (TREATED, baseline * ratio):
            assert list(network.evaluate(text, interval=True)) == pytest.approx(quantiles(values, logs), rel=0.04)


def test_cases_with_no_event_move_a_figure(tmp_path):
    network = built(tmp_path, f"{BASELINE} = 1% (0.5 to 2)", counts=[10_000, 0, 0, 0]).network
    risk = np.geomspace(1e-5, 0.02, 5000)
    logs = stats.norm.logpdf(logit(risk), logit(0.01), 0.3563) + 10_000 * np.log1p(-risk)
    assert list(network.evaluate(BASELINE, interval=True)) == pytest.approx(quantiles(risk, logs), rel=0.06)


@pytest.mark.parametrize(("facts", "more"), [([], "constraints: [A increases B]"), ([f"{RATIO} >= 1"], "")])
def test_cases_move_a_figure_only_as_far_as_what_is_certain(tmp_path, facts, more):
    network = built(tmp_path, PAPER, *facts, more=more, counts=[9600, 400, 9700, 300]).network
    assert ends(network, RATIO)[0] >= 1 and 1 <= network.evaluate(RATIO) < 1.03


def test_so_do_cases_with_gaps(tmp_path):
    rows = ["no,no,4900", "no,yes,100", "yes,no,4900", "yes,yes,100", "yes,,5000", "no,,5000"]
    (tmp_path / "gaps.csv").write_text("\n".join(["A,B,n", *rows]))
    network = built(tmp_path, PAPER, more="data: {path: gaps.csv, weight: {column: n, kind: count}}").network
    _, ratio, logs = on_a_grid([4900, 100, 4900, 100])
    assert list(network.evaluate(RATIO, interval=True)) == pytest.approx(quantiles(ratio, logs), rel=0.03)


def test_cases_of_a_test_alone_move_the_figures_of_a_hidden_disease(tmp_path):
    figures = {"P(A=yes)": (5, 10, 19), TREATED: (81, 90, 95), BASELINE: (4, 5, 6.2)}
    (tmp_path / "tests.csv").write_text("B,n\nno,2400\nyes,600\n")
    network = built(
        tmp_path,
        *(f"{q} = {v}% ({a}-{b})" for q, (a, v, b) in figures.items()),
        more="data: {path: tests.csv, weight: {column: n, kind: count}}",
        a="{states: [no, yes], hidden: true}",
    ).network
    a, b, c = (expit(split(z, *logit(np.array(own) / 100))) for z, own in zip(NORMALS, figures.values(), strict=True))
    logs = stats.binom.logpmf(600, 3000, a * b + (1 - a) * c)
    for text, values in zip(figures, (a, b, c), strict=True):
        assert list(network.evaluate(text, interval=True)) == pytest.approx(quantiles(values, logs), rel=0.08)


@pytest.mark.parametrize("second", [2.0, 0.5])
def test_two_studies_are_pooled(tmp_path, second):
    other = f"P(B=yes|A=yes)/P(B=yes|A=no) = {second} ({second / 2} to {second * 2})"
    network = built(tmp_path, PAPER, other, f"{BASELINE} = 1%").network
    logs, variances = np.log([2.6, second]), (np.log([6.63 / 2.6, 2]) / 1.959964) ** 2
    # Of two studies, DerSimonian and Laird's variance between them comes to this.
    weights = 1 / (variances + max(np.diff(logs)[0] ** 2 - variances.sum(), 0) / 2)
    wanted = np.exp(weights @ logs / weights.sum() + np.array([0, -1.645, 1.645]) / np.sqrt(weights.sum()))
    assert list(network.evaluate(RATIO, interval=True)) == pytest.approx(wanted, rel=0.02)


# Colditz and others (1994), on the BCG vaccine: the ill and all among the vaccinated, and among the controls.
BCG = np.array([
    [4, 6, 3, 62, 33, 180, 8, 505, 29, 17, 186, 5, 27],
    [123, 306, 231, 13598, 5069, 1541, 2545, 88391, 7499, 1716, 50634, 2498, 16913],
    [11, 29, 11, 248, 47, 372, 10, 499, 45, 65, 141, 3, 29],
    [139, 303, 220, 12867, 5808, 1451, 629, 88391, 7277, 1665, 27338, 2341, 17854],
])  # fmt: skip


@pytest.mark.parametrize("counts", [None, [4900, 100, 4900, 100]])
def test_cases_may_differ_from_studies_as_much_as_those_differ(tmp_path, counts):
    a, m, c, n = BCG
    ratios, spans = a / m / (c / n), np.exp(1.96 * np.sqrt(1 / a - 1 / m + 1 / c - 1 / n))
    trials = (f"{RATIO} = {r:.4f} ({r / s:.4f} to {r * s:.4f})" for r, s in zip(ratios, spans, strict=True))
    result = built(tmp_path, *trials, counts=counts)
    # The published mean of the logarithms, its error, and the variance between the trials.
    mean, variance, between = -0.7141, 0.1787**2, 0.3088
    if counts:
        weights = 1 / np.array([variance + between, 2 * (1 / 100 - 1 / 5000)])
        mean, variance = np.average([mean, 0], weights=weights), 1 / weights.sum()
    wanted = np.exp(mean + np.array([0, -1.645, 1.645]) * variance**0.5)
    assert list(result.network.evaluate(RATIO, interval=True)) == pytest.approx(wanted, rel=0.02)
    assert not result.record["fit"]["facts"][0]["rejected"]


def locked(folder, fact, counts, more=""):
    built(folder, fact, counts=counts, more=more)
    assert CliRunner().invoke(command, ["check", "--update", str(folder / "a.yaml")]).exit_code == 0
    with pytest.warns(match="masked-lock"):
        return bnspec.read(folder / "a.lock.json")


def test_a_lock_has_the_pooled_figure_but_for_noise(tmp_path):
    found = locked(tmp_path, PAPER, counts := [900, 40, 900, 22]).evaluate(RATIO, interval=True)
    _, ratio, logs = on_a_grid(counts)
    assert list(found) == pytest.approx(quantiles(ratio, logs), rel=0.11)
    assert found.iloc[0] != pytest.approx(built(tmp_path, PAPER, counts=counts).network.evaluate(RATIO), rel=1e-4)


@pytest.mark.parametrize("few", [[0, 3], [4, 0]])
def test_a_figure_in_a_lock_shows_no_row_of_few_cases(tmp_path, few):
    network = locked(tmp_path, f"{TREATED} = 30% (10 to 60)", [900, 20, *few])
    assert network.evaluate(TREATED) == pytest.approx(0.3)


def test_unless_a_check_hangs_on_that_row(tmp_path):
    network = locked(tmp_path, f"{TREATED} = 30% (10 to 60)", [900, 20, 0, 2], f"checks: ['{TREATED} > 0.33']")
    assert network.evaluate(TREATED) > 0.33


def test_a_rare_row_with_no_case_does_not_silence_the_others():
    data = pd.DataFrame([("a", "no")] * 8000 + [("a", "yes")] * 2000, columns=[*"AB"])
    spec = {
        "bnspec": 1,
        "variables": {"A": ["a", "b"], "B": ["no", "yes"]},
        "edges": "A -> B",
        "tables": {"A": {"p": {"a": 0.998, "b": 0.002}, "strength": "fixed"}},
        "facts": ["P(B=yes) = 20% (10 to 36)"],
    }
    found = ends(bnspec.run(spec, data=data).network, "P(B=yes)")
    assert found == pytest.approx(stats.beta(2000, 8000).ppf([0.05, 0.95]), abs=0.0015)


def test_a_stored_figure_allows_for_a_link_that_the_search_left_out(tmp_path):
    counts = [1220, 36, 520, 22, 450, 30, 670, 56]
    data = pd.DataFrame(np.repeat(list(itertools.product(["no", "yes"], repeat=3)), counts, axis=0), columns=[*"CAB"])
    odds = "odds(B=yes | A=yes) / odds(B=yes | A=no)"
    variables = {name: ["no", "yes"] for name in "CAB"}
    result = bnspec.run({"bnspec": 1, "variables": variables, "facts": [f"{odds} = 2.6 (1.02 to 6.63)"]}, data=data)
    assert not {("A", "B"), ("B", "A")} & set(result.network.edges)
    result.save(tmp_path)
    # Woolf's variance of the crude table, pooled with the paper's.
    weights = 1 / np.array([1 / 1670 + 1 / 66 + 1 / 1190 + 1 / 78, (np.log(6.63 / 2.6) / 1.959964) ** 2])
    upper = np.exp(weights @ np.log([78 / 1190 * 1670 / 66, 2.6]) / weights.sum() + 1.645 / np.sqrt(weights.sum()))
    for network in result.network, bnspec.read(tmp_path / "model.json"):
        assert ends(network, odds)[1] == pytest.approx(upper, rel=0.08)


@pytest.mark.parametrize("counts", [[4, 1, 56, 4], [2, 0, 90, 10], [2, 0, 400, 1]])
def test_treated_cases_move_a_ratio_where_a_panel_gives_its_baseline(tmp_path, counts):
    panel = f"experts: {{One: ['3% <= {BASELINE} <= 8%']}}"
    network = built(tmp_path, f"{RATIO} = 0.3 (0.15 to 0.6)", more=panel, counts=counts).network
    baseline = stats.beta(*fit_beta(0.03, 0.08, None)).rvs(NORMALS.shape[1], random_state=0)
    ratio = np.exp(split(NORMALS[0], *np.log([0.15, 0.3, 0.6])))
    weights = stats.binom.pmf(counts[1], sum(counts[:2]), baseline)
    weights *= stats.binom.pmf(counts[3], sum(counts[2:]), baseline * ratio)
    expected = np.quantile(ratio, [0.5, 0.05, 0.95], weights=weights, method="inverted_cdf")
    assert list(network.evaluate(RATIO, interval=True)) == pytest.approx(expected, rel=0.1)


STRENGTH = "tables: {B: {given: {A=no: {no: 0.7, yes: 0.3}}, strength: 20}}"
BASELINES = {
    STRENGTH: (6, 14),
    f"experts: {{One: ['2% <= {BASELINE} <= 15%']}}": fit_beta(0.02, 0.15, None),
}
FACTOR = 0.3 * 2 ** (NORMALS[0] / 1.959964)
TREATED_RISKS = {
    f"{RATIO} = 0.3 (0.15 to 0.6)": lambda p: p * FACTOR,
    f"{BASELINE} / {TREATED} = 0.3 (0.15 to 0.6)": lambda p: p / FACTOR,
    "odds(B=yes | A=no) / odds(B=yes | A=yes) = 0.3 (0.15 to 0.6)": lambda p: expit(logit(p) - np.log(FACTOR)),
    f"{TREATED} - {BASELINE} = 10% (5 to 15)": lambda p: p + 0.1 + 0.05 * NORMALS[0] / 1.959964,
}


@pytest.mark.parametrize("counts", [[16, 4, 19, 1], [4, 1, 56, 4]])
@pytest.mark.parametrize("figure", TREATED_RISKS)
@pytest.mark.parametrize("baseline", BASELINES)
def test_an_experts_baseline_a_papers_effect_and_a_few_cases(tmp_path, baseline, figure, counts):
    """By importance sampling. The treated risk follows from the other two, and has no prior of its own."""
    result = built(tmp_path, figure, more=baseline, counts=counts)
    result.save(tmp_path / "out")
    risk = np.random.default_rng(1).beta(*BASELINES[baseline], NORMALS.shape[1])
    weights = np.nan_to_num(stats.binom.pmf(counts[3], sum(counts[2:]), TREATED_RISKS[figure](risk)))
    weights *= stats.binom.pmf(counts[1], sum(counts[:2]), risk)
    interval = np.quantile(risk, [0.05, 0.95], weights=weights, method="inverted_cdf")
    assert result.network.evaluate(BASELINE) == pytest.approx(np.average(risk, weights=weights), rel=0.06)
    for network in result.network, bnspec.read(tmp_path / "out/model.json"):
        assert ends(network, BASELINE) == pytest.approx(interval, abs=0.1 * np.ptp(interval))


@pytest.mark.parametrize(
    ("shares", "risks", "cases"),
    [
        ([0.5, 0.5], [0.05, 0.15], 0),
        ([0.5, 0.5], [0.05, 0.15], 15),
        ([0.98, 0.02], [0.2, 0.2], 0),
        ([0.25] * 4, [0.05, 0.1, 0.1, 0.15], 8),
    ],
)
def test_so_where_the_ratio_averages_over_strata(tmp_path, shares, risks, cases):
    """Each untreated row has one event, and so has the first treated row."""
    strata, baseline = [f"s{i}" for i in range(len(shares))], "P(B=yes | do(A=no))"
    given = {f"A=no, S={s}": {"no": 1 - p, "yes": p} for s, p in zip(strata, risks, strict=True)}
    spec = {
        "bnspec": 1,
        "variables": {"A": ["no", "yes"], "S": strata, "B": ["no", "yes"]},
        "edges": ["A -> B", "S -> B"],
        "tables": {
            "S": {"p": dict(zip(strata, shares, strict=True)), "strength": "fixed"},
            "B": {"given": given, "strength": 20} | ({} if cases else {"p": "unknown"}),
        },
        "facts": [f"P(B=yes | do(A=yes)) / {baseline} = 0.3 (0.15 to 0.6)"],
    }
    cells = itertools.product(["no", "yes"], strata, range(cases))
    rows = [(a, s, "yes" if i == 0 and (a == "no" or s == "s0") else "no") for a, s, i in cells]
    result = bnspec.run(spec, data=pd.DataFrame(rows, columns=[*"ASB"]) if cases else None)
    result.save(tmp_path / "out")
    rng, risks = np.random.default_rng(1), np.array(risks)
    untreated = rng.beta(20 * risks, 20 * (1 - risks), (len(FACTOR), len(risks)))
    risk, weights = untreated @ shares, np.ones(len(FACTOR))
    if cases:
        treated = rng.dirichlet(np.ones(len(risks)), len(FACTOR)) * (risk * FACTOR)[:, None] / shares
        weights = np.nan_to_num(stats.binom.pmf(np.eye(len(risks))[0], cases, treated)).prod(axis=1)
        weights *= stats.binom.pmf(1, cases, untreated).prod(axis=1)
    interval = np.quantile(risk, [0.05, 0.95], weights=weights, method="inverted_cdf")
    assert result.network.evaluate(baseline) == pytest.approx(np.average(risk, weights=weights), rel=0.05)
    for network in result.network, bnspec.read(tmp_path / "out/model.json"):
        assert ends(network, baseline) == pytest.approx(interval, abs=0.1 * np.ptp(interval))


def test_so_where_one_dose_is_compared_with_the_next():
    data = pd.DataFrame([("high", "no")] * 30 + [("low", "no")] * 9 + [("low", "yes")], columns=[*"AB"])
    low, high = "P(B=yes | A=low)", "P(B=yes | A=high)"
    spec = {
        "bnspec": 1,
        "variables": {"A": ["no", "low", "high"], "B": ["no", "yes"]},
        "edges": "A -> B",
        "tables": {"B": {"given": {"A=no": {"no": 0.8, "yes": 0.2}}, "strength": 10}},
        "facts": [f"{low} / {high} = 2 (1.6 to 2.5)", f"{low} / {BASELINE} = 0.5 (0.4 to 0.625)"],
    }
    risk, (a, b) = np.random.default_rng(1).beta(2, 8, NORMALS.shape[1]), 0.5 * 1.25 ** (NORMALS[:2] / 1.959964)
    weights = stats.binom.pmf(1, 10, risk * a) * stats.binom.pmf(0, 30, risk * a * b)
    found = bnspec.run(spec, data=data).network.evaluate(BASELINE)
    assert found == pytest.approx(np.average(risk, weights=weights), rel=0.08)


@pytest.mark.parametrize("counts", [[9, 1, 0, 0], [200, 300, 0, 0]])
@pytest.mark.parametrize("baseline", BASELINES)
def test_cases_are_pooled_with_a_figure_and_not_with_an_expert_on_the_same_row(tmp_path, baseline, counts):
    network = built(tmp_path, f"{BASELINE} = 40% (20 to 52)", more=baseline, counts=counts).network
    risk = expit(split(NORMALS[0], *logit([0.2, 0.4, 0.52])))
    expected = quantiles(risk, stats.binom.logpmf(counts[1], sum(counts), risk))[0]
    assert network.evaluate(BASELINE) == pytest.approx(expected, rel=0.03)


def test_a_case_does_not_pool_a_ratio_with_a_panel_on_both_of_its_rows(tmp_path):
    panel = f"experts: {{One: ['3% <= {BASELINE} <= 8%', '3% <= {TREATED} <= 8%']}}"
    network = built(tmp_path, f"{RATIO} = 0.3 (0.15 to 0.6)", more=panel, counts=[1, 0, 1, 0]).network
    assert network.evaluate(RATIO) == pytest.approx(0.3, rel=0.03)
