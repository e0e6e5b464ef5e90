"""The pool, against integration on a grid and against rejection sampling."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bnspec
from bnspec.core.diagnostics import BnspecError
from bnspec.parameters.panel.opinions import fit_beta
from tests.benchmarks.panel import trial

RANGES = {"Ann": (0.1, 0.3), "Bo": (0.05, 0.4), "Cy": (0.3, 0.6)}
GRID = (np.arange(20_000) + 0.5) / 20_000
YES = "P(A=yes)"


def spec(experts=None, **more):
    experts = experts or {name: [f"{low} <= {YES} <= {high}"] for name, (low, high) in RANGES.items()}
    return {"bnspec": 1, "variables": {"A": ["no", "yes"]}, "experts": experts, "pipeline": "fit"} | more


def cases(yes, no):
    return pd.DataFrame({"A": ["yes"] * yes + ["no"] * no})


def density(weights=(1, 1, 1)):
    return np.dot(weights, [stats.beta(*fit_beta(*ends, None)).pdf(GRID) for ends in RANGES.values()])


def summed_up(mass):
    return [GRID @ mass / mass.sum(), *GRID[np.searchsorted(mass.cumsum() / mass.sum(), [0.05, 0.95])]]


def cell(run, state=1, table=0, row=0):
    found = run.record["fit"]["tables"][table]["rows"][row]
    return [found[key][state] for key in ("p", "lower", "upper")]


@pytest.mark.parametrize(
    "ends", [(0.1, 0.3), (1e-5, 1e-3), (1e-9, 0.5), (0.5, 0.5001), (0.99, 0.99999), (0.001, 0.999), (1e-9, 2e-9)]
)
def test_a_range_is_the_central_90_percent(ends):
    assert stats.beta(*fit_beta(*ends, None)).cdf(ends) == pytest.approx([0.05, 0.95], abs=1e-5)


def test_one_bound_and_a_best_estimate():
    assert stats.beta(*fit_beta(0, 0.1, None)).cdf(0.1) == pytest.approx(0.95)
    assert stats.beta(*fit_beta(0.66, 1, None)).cdf(0.66) == pytest.approx(0.05)
    assert stats.beta(*fit_beta(0, 0.1, 0.01)).cdf([0.01, 0.1]) == pytest.approx([0.5, 0.95])
    assert fit_beta(0, 0.99, None) == fit_beta(0.001, 1, None) == (1, 1)
    assert stats.beta(*fit_beta(0, 0.5, 0.49)).ppf(0.05) < 0.05
    low, high = (stats.beta(*fit_beta(0.1, 0.5, best)).median() for best in (0.15, 0.4))
    assert low < stats.beta(*fit_beta(0.1, 0.5, None)).median() < high


@pytest.mark.parametrize(("yes", "no"), [(0, 0), (9, 11), (1, 30)])
def test_the_posterior_is_the_mixture_times_the_likelihood(yes, no):
    own = spec()
    own["experts"]["Ann"] = {"weight": 2, "estimates": ["0.7 <= P(A=no) <= 0.9"]}
    run = bnspec.run(own, data=cases(yes, no) if no else None)
    expected = summed_up(density((2, 1, 1)) * GRID**yes * (1 - GRID) ** no)
    assert cell(run) == pytest.approx(expected, abs=1e-4)
    assert list(run.network.evaluate(YES, interval=True)) == pytest.approx(expected, abs=0.025)


@pytest.mark.parametrize("bound", [0.25, 0.5])
def test_a_constraint_cuts_the_mixture(bound):
    run = bnspec.run(spec(constraints=[f"{YES} >= {bound}"]))
    assert cell(run) == pytest.approx(summed_up(density() * (bound <= GRID)), abs=0.008)
    assert run.network.evaluate(YES, interval=True)["lower"] >= bound


def quantiles(ends, normals):
    return np.interp(stats.norm.cdf(normals), stats.beta(*fit_beta(*ends, None)).cdf(GRID), GRID)


def ten_rows(said, **more):
    """Each expert says the same of ten rows that are equally likely, and of either state by turns."""
    lines = ["{0} <= P(B=yes | A=a{2}) <= {1}", "1 - {1} <= P(B=no | A=a{2}) <= 1 - {0}"]
    experts = {name: [lines[k % 2].format(*ends, k) for k in range(10)] for name, ends in said.items()}
    variables = {"A": [f"a{k}" for k in range(10)], "B": ["no", "yes"]}
    return spec(
        experts,
        variables=variables,
        tables={"A": {"p": dict.fromkeys(variables["A"], 0.1), "strength": "fixed"}},
        **more,
    )


@pytest.mark.parametrize(
    ("said", "more", "least"),
    [
        ({"Ann": (0.2, 0.4)}, {}, 0),
        ({"Ann": (0.1, 0.2), "Bo": (0.5, 0.7)}, {}, 0),
        ({"Ann": (0.2, 0.4)}, {"constraints": ["P(B=yes | ...) <= 0.6"]}, 0),
        ({"Ann": (0.2, 0.4)}, {"facts": ["P(B=yes) >= 0.28"]}, 0.28),
    ],
)
def test_an_average_of_rows_keeps_the_experts_shared_error(tmp_path, said, more, least):
    normals = np.random.default_rng(0).multivariate_normal(np.zeros(10), (2 * np.eye(10) + 1) / 3, 20_000)
    means = np.hstack([quantiles(ends, normals).mean(axis=1) for ends in said.values()])
    (run := bnspec.run(ten_rows(said, **more))).save(tmp_path)
    for network, margin in (
        (run.network, 0.008),
        (bnspec.read(tmp_path / "model.json"), 0.04 if said.get("Bo") else 0.01),
    ):
        found = network.evaluate("P(B=yes)", interval=True)[["lower", "upper"]].to_numpy()
        assert found == pytest.approx(np.quantile(means[means >= least], [0.05, 0.95]), abs=margin)


def test_influences_that_few_draws_meet_do_not_mix_the_experts():
    rows, starts = [(i, j) for i in range(3) for j in range(3)], {"Ann": 0.1, "Bo": 0.4}
    said = {name: [(low + (i + j) / 100, low + 0.2 + (i + j) / 100) for i, j in rows] for name, low in starts.items()}
    experts = {
        name: [f"{a:.2f} <= P(B=yes | A=s{i}, C=s{j}) <= {b:.2f}" for (i, j), (a, b) in zip(rows, own, strict=True)]
        for name, own in said.items()
    }
    parent = {"states": ["s0", "s1", "s2"], "ordered": True}
    even = {"p": dict.fromkeys(parent["states"], 1 / 3), "strength": "fixed"}
    more = {"tables": {"A": even, "C": even}, "constraints": ["A increases B", "C increases B"]}
    network = bnspec.run(spec(experts, variables={"A": parent, "C": parent, "B": ["no", "yes"]}, **more)).network
    rng, shapes = np.random.default_rng(0), {(1, 1): 1 / 3, (3, 1): 1 / 6, (1, 3): 1 / 6, (3, 3): 1 / 3}
    normals = sum(rng.normal(0, share**0.5, (*shape, 100_000)) for shape, share in shapes.items()).reshape(9, -1)
    drawn = np.hstack([[quantiles(*pair) for pair in zip(own, normals, strict=True)] for own in said.values()])
    drawn = drawn.reshape(3, 3, -1)
    kept = drawn[..., (np.diff(drawn, axis=0) >= 0).all(axis=(0, 1)) & (np.diff(drawn, axis=1) >= 0).all(axis=(0, 1))]
    found = network.evaluate("P(B=yes)", interval=True)[["lower", "upper"]].to_numpy()
    assert found == pytest.approx(np.quantile(kept.mean(axis=(0, 1)), [0.05, 0.95]), abs=0.03)
    assert network.evaluate("P(B=yes | A=s2) - P(B=yes | A=s0)") == pytest.approx((kept[2] - kept[0]).mean(), abs=0.015)


def ordered_rows(said, columns=1, **more):
    """Each expert gives a range for each state of `A`, the same for all of `C`, and `A increases B`."""
    sizes = {"A": len(next(iter(said.values()))), "C": columns}
    states = {name: [f"s{k}" for k in range(size)] for name, size in sizes.items() if size > 1}
    experts = {
        name: [f"{low:.4f} <= P(B=yes | A=s{k}, ...) <= {high:.4f}" for k, (low, high) in enumerate(own)]
        for name, own in said.items()
    }
    variables = {name: {"states": own, "ordered": True} for name, own in states.items()} | {"B": ["no", "yes"]}
    even = {name: {"p": dict.fromkeys(own, 1 / len(own)), "strength": "fixed"} for name, own in states.items()}
    edges = [f"{name} -> B" for name in states]
    return spec(experts, variables=variables, edges=edges, tables=even, constraints=["A increases B"], **more)


@pytest.mark.parametrize("said", [[(0.2, 0.4)], [(0.19, 0.21), (0.3, 0.7)]])
def test_ordering_rows_that_are_alike_only_sorts_them(said):
    """One draw in 3,628,800 is in order, whoever the expert is."""
    network = bnspec.run(ordered_rows({f"E{k}": [ends] * 10 for k, ends in enumerate(said)})).network
    normals = np.random.default_rng(0).multivariate_normal(np.zeros(10), (2 * np.eye(10) + 1) / 3, 20_000)
    drawn = np.sort(np.vstack([quantiles(ends, normals) for ends in said]))
    for query, values in {"P(B=yes)": drawn.mean(axis=1), "P(B=yes | A=s9)": drawn[:, 9]}.items():
        expected = [values.mean(), *np.quantile(values, [0.05, 0.95])]
        assert list(network.evaluate(query, interval=True)) == pytest.approx(expected, abs=0.01 * len(said) ** 1.5)


def test_an_order_by_two_parents_leaves_the_level_as_unsure_as_it_was():
    """Rows that are alike are as likely to be in order at one level as at another, and so for either expert."""
    own = ordered_rows({"Ann": [(0.1, 0.3)] * 6, "Bo": [(0.3, 0.7)] * 6}, 6)
    found = bnspec.run(own | {"constraints": ["A increases B", "C increases B"]}).network.evaluate(
        "P(B=yes)", interval=True
    )
    normals = np.random.default_rng(0).normal(0, (1 / 3 + 1 / 18 + 1 / 108) ** 0.5, 20_000)
    levels = np.hstack([quantiles(ends, normals) for ends in ((0.1, 0.3), (0.3, 0.7))])
    assert list(found) == pytest.approx([levels.mean(), *np.quantile(levels, [0.05, 0.95])], abs=0.025)


@pytest.mark.parametrize(("rows", "columns", "slope"), [(7, 1, -0.002), (7, 1, -0.02), (2, 12, -0.02)])
def test_an_expert_loses_weight_as_far_as_they_contradict_an_influence(rows, columns, slope):
    lines = {"Ann": (0.1, 0.002), "Bo": (0.4, slope)}
    said = {name: [(low + k * s, low + 0.2 + k * s) for k in range(rows)] for name, (low, s) in lines.items()}
    rng, kept = np.random.default_rng(0), []
    shares = [((1, 1), 1 / 3), ((rows, 1), 1 / 6), ((1, columns), 1 / 6), ((rows, columns), 1 / 3)]
    shares = shares if columns > 1 else [((1, 1), 1 / 3), ((rows, 1), 2 / 3)]
    normals = sum(rng.normal(0, share**0.5, (*shape, 800_000 // columns)) for shape, share in shares)
    for own in said.values():
        scores = np.linspace(-6, 6, 200)
        drawn = np.array([np.interp(z, scores, quantiles(ends, scores)) for ends, z in zip(own, normals, strict=True)])
        kept += [drawn[..., (np.diff(drawn, axis=0) >= 0).all(axis=(0, 1))].mean(axis=(0, 1))]
    network = bnspec.run(ordered_rows(said, columns)).network
    assert network.evaluate("P(B=yes)") == pytest.approx(np.hstack(kept).mean(), abs=0.02)


def test_rows_with_many_cases_err_on_their_own():
    data = pd.DataFrame(
        [(f"a{k}", "yes" if n < 600 else "no") for k in range(10) for n in range(2000)], columns=[*"AB"]
    )
    found = bnspec.run(ten_rows({"Ann": (0.2, 0.4)}), data=data).network.evaluate("P(B=yes)", interval=True)
    assert found["upper"] - found["lower"] == pytest.approx(3.29 * (0.21 / 20_000) ** 0.5, rel=0.12)


def test_a_shared_error_leaves_each_cell_of_a_row_as_stated():
    said = {"a": (0.19, 0.21), "b": (0.3, 0.5)}
    lines = [f"{low} <= P(B={state} | A={a}) <= {high}" for state, (low, high) in said.items() for a in ("no", "yes")]
    network = bnspec.run(spec({"Ann": lines}, variables={"A": ["no", "yes"], "B": [*"abc"]})).network
    for state, ends in said.items():
        assert list(network.evaluate(f"P(B={state} | A=no)", interval=True))[1:] == pytest.approx(ends, rel=0.03)


def test_an_influence_cuts_two_mixtures():
    said = {"Ann": [(0.05, 0.15), (0.1, 0.2)], "Bo": [(0.6, 0.8), (0.5, 0.7)]}
    experts = {
        name: [f"{low} <= P(B=yes | A={a}) <= {high}" for a, (low, high) in zip(("no", "yes"), own, strict=True)]
        for name, own in said.items()
    }
    run = bnspec.run(spec(experts, variables={"A": ["no", "yes"], "B": ["no", "yes"]}, constraints=["A increases B"]))
    rng = np.random.default_rng(0)
    normals = rng.multivariate_normal([0, 0], [[1, 1 / 3], [1 / 3, 1]], 50_000).T
    first, second = np.hstack([[quantiles(*pair) for pair in zip(own, normals, strict=True)] for own in said.values()])
    for row, values in enumerate((first[first <= second], second[first <= second])):
        expected = [values.mean(), *np.quantile(values, [0.05, 0.95])]
        assert cell(run, table=1, row=row) == pytest.approx(expected, abs=0.015)


def test_an_equality_holds():
    assert cell(bnspec.run(spec(constraints=[f"{YES} = 0.9"]))) == pytest.approx([0.9] * 3)


def test_one_cell_of_three_says_nothing_of_the_other_two():
    own = spec({"Ann": ["0.19 <= P(A=a) <= 0.21"]}, variables={"A": ["a", "b", "c"]})
    assert cell(bnspec.run(own), 0)[1:] == pytest.approx([0.19, 0.21])
    # Laplace's rule on the rest.
    assert cell(bnspec.run(own, data=pd.DataFrame({"A": ["b"] * 8})))[0] == pytest.approx(0.8 * 9 / 10, abs=0.002)


def test_experts_on_different_cells_do_not_blur_each_other():
    experts = {"Ann": ["0.1 <= P(A=a) <= 0.2"], "Bo": ["0.5 <= P(A=b) <= 0.7"]}
    run = bnspec.run(spec(experts, variables={"A": ["a", "b", "c"]}))
    assert [*cell(run, 0)[1:], *cell(run, 1)[1:]] == pytest.approx([0.1, 0.2, 0.5, 0.7], abs=0.015)


def test_camap_keeps_to_the_pooled_interval():
    run = bnspec.run(spec(pipeline="camap"), data=cases(200, 0))
    assert cell(run)[0] == pytest.approx(summed_up(density())[2], abs=0.02)
    assert cell(run)[0] <= summed_up(density())[2] + 1e-4


@pytest.mark.parametrize("method", ["camap", "qmap", "cml", "cme"])
@pytest.mark.parametrize("certain", [{"constraints": [f"{YES} >= 0.8"]}, {"facts": [f"{YES} >= 0.8"]}])
def test_a_pooled_range_gives_way_to_what_is_certain(method, certain):
    run = bnspec.run(spec(pipeline=[{"fit": {"method": method}}], **certain), data=cases(5, 5))
    assert 0.8 - 1e-9 <= cell(run)[0] < 0.95


def test_a_pooled_range_gives_way_to_an_equality():
    run = bnspec.run(spec(pipeline="camap", constraints=[f"{YES} = 0.9"]), data=cases(5, 5))
    assert cell(run)[0] == pytest.approx(0.9)


LINKED = {"variables": dict.fromkeys("CA", ("no", "yes")), "edges": "C -> A"}


def test_estimates_of_the_whole_model_are_pooled(tmp_path):
    run = bnspec.run(spec(**LINKED))
    (found,) = run.record["panel"]["cells"]
    mean, low, high = summed_up(density())
    assert found["overall"] and list(found["pooled"].values()) == pytest.approx([mean, low, high], abs=1e-4)
    run.save(tmp_path)
    for network in run.network, bnspec.read(tmp_path / "model.json"):
        assert list(network.evaluate(YES, interval=True)) == pytest.approx([mean, low, high], rel=0.02)


def test_cases_update_an_estimate_of_the_whole_model():
    run = bnspec.run(spec({"Ann": [f"0.1 <= {YES} <= 0.3"]}, **LINKED), data=cases(16, 24).assign(C=["no", "yes"] * 20))
    expected = summed_up(stats.beta(*fit_beta(0.1, 0.3, None)).pdf(GRID) * GRID**16 * (1 - GRID) ** 24)
    assert list(run.network.evaluate(YES, interval=True)) == pytest.approx(expected, abs=0.015)


def test_an_estimate_that_figures_settle_only_cuts_them_short():
    figures = ["P(C=yes) = 50% (45-55)", "P(A=yes | C=yes) = 90% (85-94)", "P(A=yes | C=no) = 10% (6-15)"]
    run = bnspec.run(spec({"Ann": ["0.8 <= P(C=yes | A=yes) <= 0.92"]}, facts=figures, **LINKED))
    value, _, upper = run.network.evaluate("P(C=yes | A=yes)", interval=True)
    assert value == pytest.approx(0.9) and upper <= 0.92 and not run.record["warnings"]


def test_cases_overrule_an_estimate_of_the_whole_model():
    run = bnspec.run(spec(**LINKED), data=cases(9000, 1000).assign(C=["no", "yes"] * 5000))
    assert run.network.evaluate(YES) == pytest.approx(0.9, abs=0.005)
    assert run.record["panel"]["cells"][0]["count"] == 9000


@pytest.mark.parametrize("pipeline", ["fit", "camap"])
def test_estimates_that_no_model_meets_together_are_no_error(pipeline):
    # P(A) P(C | A) is at most P(C).
    experts = {
        "Ann": [f"{YES} >= 0.8", "P(C=yes | A=yes) >= 0.8"],
    }
    experts["Bo"] = [{"estimate": "P(C=yes) <= 0.1", "overall": True}]
    run = bnspec.run(spec(experts, pipeline=pipeline, **LINKED), data=cases(1, 1).assign(C=["no", "yes"]))
    assert [each["code"] for each in run.record["warnings"]] == ["panel-disagrees"]


def test_an_estimate_of_the_whole_model_does_not_overrule_those_of_cells():
    cells = [f"0.1 <= P(A=yes | C={state}) <= 0.3" for state in ("no", "yes")]
    run = bnspec.run(spec({"Ann": cells, "Bo": [f"0.6 <= {YES} <= 0.8"]}, **LINKED))
    assert cell(run, table=1)[1:] == pytest.approx([0.1, 0.3])
    assert [each["code"] for each in run.record["warnings"]] == ["panel-disagrees"]
    run = bnspec.run(spec({"Ann": cells, "Bo": [f"0.2 <= {YES} <= 0.4"]}, **LINKED))
    assert 0.2 < run.network.evaluate(YES) < 0.3 and not run.record["warnings"]


def test_facts_that_conflict_among_themselves_stay_an_error():
    with pytest.raises(BnspecError, match="no tables were found"):
        bnspec.run(spec(facts=["P(C=yes) <= 0.1", "P(C=yes) >= 0.2"], **LINKED))


def latent(experts, seed=0, **more):
    rng = np.random.default_rng(1)
    ill = rng.random(600) < 0.3
    data = pd.DataFrame({name: np.where(rng.random(600) < 0.1 + 0.75 * ill, "yes", "no") for name in "ABC"})
    variables = {"H": {"states": ["no", "yes"], "hidden": True}} | dict.fromkeys("ABC", ("no", "yes"))
    return bnspec.run(spec(experts, variables=variables, edges="H -> A, B, C", seed=seed, **more), data=data)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("estimate", "share"),
    [
        ("0.6 <= P(A=yes | H=yes) <= 0.95", 0.3),
        ("0.6 <= P(A=yes | H=no) <= 0.95", 0.7),
        ("0.1 <= P(H=yes) <= 0.5", 0.3),
        ("0.1 <= P(H=no) <= 0.5", 0.7),
        ("0.6 <= P(H=no | A=yes) <= 0.95", 0.7),
    ],
)
def test_an_estimate_tells_hidden_states_apart(estimate, share, seed):
    assert latent({"Ann": [estimate]}, seed).network.evaluate("P(H=yes)") == pytest.approx(share, abs=0.05)


def test_estimates_that_are_alike_for_both_hidden_states_do_not():
    with pytest.raises(BnspecError, match="nothing tells apart"):
        latent({"Ann": ["0.1 <= P(A=yes | H=yes) <= 0.5", "0.5 <= P(A=no | H=no) <= 0.9"]})


def test_the_record_says_whom_the_data_bear_out():
    panel = bnspec.run(spec(), data=cases(45, 55)).record["panel"]
    chances = {name: stats.betabinom(100, *fit_beta(*ends, None)).pmf(45) for name, ends in RANGES.items()}
    expected = {name: np.log(chance / np.mean([*chances.values()])) for name, chance in chances.items()}
    assert {each["name"]: each["log_bayes_factor"] for each in panel["experts"]} == pytest.approx(expected)
    assert [each["name"] for each in panel["experts"]] == ["Cy", "Bo", "Ann"]


def test_with_gaps_and_a_learned_graph():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.choice(["no", "yes"], (40, 3)), columns=[*"ABC"]).mask(rng.random((40, 3)) < 0.2)
    own = {"bnspec": 1, "experts": {"Ann": ["0.9 <= P(B=yes | A=yes, ...) <= 0.91"]}, "pipeline": "learn"}
    assert bnspec.run(own, data=data).network.evaluate("P(B=yes | A=yes)") == pytest.approx(0.905, abs=0.005)


@pytest.mark.parametrize(
    ("estimates", "more", "message"),
    [
        ([f"{YES} = 0.3"], {}, "no room for doubt"),
        ([f"0.4 <= {YES} <= 0.3"], {}, "is above the highest"),
        ([f"{YES} <= P(A=no)"], {}, "not the range of one cell"),
        ([{"estimate": f"{YES} <= 0.3", "best": 0.5}], {}, "outside its range"),
        ([f"{YES} <= 0.3", f"{YES} >= 0.1"], {}, "this cell twice"),
        ([f"{YES} <= 0.3", "P(A=no) <= 0.3"], {}, "cannot sum to 1"),
        ([f"{YES} <= 0.3"], {"tables": {"A": {"p": {"no": 1, "yes": 0}}}}, "gives this row already"),
        ([{"estimate": "P(A=yes | ...) <= 0.3", "overall": True}], {}, "has no `...`"),
        ([{"estimate": text, "overall": True} for text in (f"{YES} <= 0.3", "P(A=no) >= 0.6")], {}, "twice"),
        ([f"{YES} <= 0.3"], {"pipeline": [{"fit": {"method": "ml"}}]}, "cannot honour experts"),
    ],
)
def test_mistakes(estimates, more, message):
    with pytest.raises(BnspecError, match=message):
        bnspec.run(spec({"Ann": estimates}, **more))


def test_the_pool_beats_the_average_member_of_a_panel_with_a_wrong_one():
    pooled, average, _, covered, alone = np.mean([trial(seed, 0.5, 30) for seed in range(3)], axis=0)
    assert pooled < average and covered > 0.85 > alone
