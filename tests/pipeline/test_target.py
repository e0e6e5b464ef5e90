"""`target`, `bins: auto`, and the weak parents of an outcome."""

import itertools

import numpy as np
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression, Ridge

import bnspec
from bnspec.cli.main import bnspec as main
from bnspec.core.diagnostics import BnspecError
from bnspec.core.model import Model
from bnspec.core.variable import Variable
from bnspec.data.auto_bins import round_cuts
from bnspec.data.coded import Data
from bnspec.data.drafting.draft import draft_frame
from bnspec.parameters.target.additive import Additive
from bnspec.parameters.target.junction import JunctionTree
from bnspec.parameters.target.stacking import left_out, ridge, stacked
from tests.support import brute_joint

EFFECTS = np.array([0.9, -0.7, 0.6, 0.5, -0.5, 0.4])


def patients(rows, seed=0):
    """Correlated measurements with effects that add up, and the true risk of each row."""
    rng = np.random.default_rng(seed)
    cells = rng.normal(size=(rows, 6)) + 0.7 * rng.normal(size=(rows, 1))
    risk = expit(cells @ EFFECTS - 1)
    frame = pd.DataFrame((50 + 10 * cells).round(1), columns=list("ABCDEF"))
    return frame.assign(Y=np.where(rng.random(rows) < risk, "yes", "no")), risk


def spec(**keys):
    variables = {name: {"bins": "auto"} for name in "ABCDEF"} | {"Y": ["no", "yes"]}
    return {"bnspec": 1, "target": "Y", "variables": variables, "pipeline": "learn"} | keys


def built(frame, **keys):
    return bnspec.run(spec(**keys), data=frame).network


def parents(network, child):
    return {a for a, b in network.edges if b == child}


def miss(network):
    """How far the predictions for new cases are from the true risks."""
    frame, risk = patients(2000, seed=1)
    return np.abs(network.predict(frame, "Y")["yes"] - risk).mean()


@pytest.mark.parametrize("seed", range(4))
def test_the_network_holds_the_regression_and_the_predictors_distribution(seed):
    rng, sizes, target = np.random.default_rng(seed), [2, 3, 3, 2, 4], 2
    variables = tuple(Variable(f"X{v}", tuple("abcd"[:size])) for v, size in enumerate(sizes))
    graph = ((2, 3), (0, 2, 3), (), (2,), (1, 2))
    tables = [rng.dirichlet([3] * sizes[v], int(np.prod([sizes[p] for p in graph[v]]))) for v in range(5)]
    terms = [(), (0,), (1,), (3,), (4,), (1, 3)]
    effects = {term: rng.normal(0, 0.6, (1, *(sizes[v] for v in term), 3)) for term in terms}
    found = JunctionTree(variables, graph, target, ()).tables(
        dict(enumerate(t[None] for t in tables)), effects, np.ones(1), 60
    )
    before = brute_joint(Model("", variables, graph, tuple(tables)))
    after = brute_joint(Model("", variables, graph, tuple(found[v][0] for v in range(5))))
    rests = []
    for case in itertools.product(*(range(size) if v != target else [slice(None)] for v, size in enumerate(sizes))):
        logits = sum(effect[(0, *(case[v] for v in term))] for term, effect in effects.items())
        rests.append(softmax(np.log(after[case]) - logits))
    assert np.ptp(rests, axis=0) == pytest.approx(0, abs=1e-9)  # all but the intercept
    for summed in [(0, 1, 3, 4), (2, 4), (0, 2, 3)]:
        assert after.sum(axis=summed) == pytest.approx(before.sum(axis=summed), abs=2e-3)


def test_the_regression_finds_the_effects_on_three_classes():
    rng = np.random.default_rng(0)
    effects, cells = rng.normal(size=(2, 3, 3)), rng.integers(3, size=(2, 30_000))
    outcome = (effects[0, cells[0]] + effects[1, cells[1]] + rng.gumbel(size=(30_000, 3))).argmax(axis=1)
    data = Data.of([Variable(name, tuple("abc")) for name in "ABY"], np.vstack([cells, outcome]))
    regression = Additive(data, 2, [(0,), (1,)])
    found = regression.effects(regression.mean[None])
    fitted = softmax(found[()][0] + found[0,][0][:, None] + found[1,][0], axis=-1)
    assert fitted == pytest.approx(softmax(effects[0][:, None] + effects[1], axis=-1), abs=0.02)
    assert not regression.interactions()


def test_a_target_is_predicted_near_the_truth_and_every_marginal_is_the_datas():
    frame, _ = patients(1500)
    network = built(frame)
    assert miss(network) < 0.045
    assert network.query("Y")["yes"] == pytest.approx((frame["Y"] == "yes").mean(), abs=0.005)
    for variable in network._model.variables[:6]:
        shares = np.bincount(np.searchsorted(variable.cuts, frame[variable.name], side="right")) / len(frame)
        assert network.query(variable.name).to_numpy() == pytest.approx(shares, abs=0.007)


def test_an_interaction_is_found():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(800, 5)), columns=list("ABCDE"))
    frame["Y"] = (frame["B"] ^ frame["D"] ^ (rng.random(800) < 0.1)).astype(int)
    network = bnspec.run({"bnspec": 1, "target": "Y"}, data=frame).network
    assert network.predict(frame, "Y")["1"].to_numpy() == pytest.approx(0.1 + 0.8 * (frame["B"] ^ frame["D"]), abs=0.1)


def test_gaps_in_the_training_cases_cost_little():
    frame, _ = patients(1000)
    assert miss(built(frame.mask(np.random.default_rng(2).random(frame.shape) < 0.1))) < 0.06


def test_the_order_of_rows_does_not_matter():
    frame, _ = patients(200)
    first, second = built(frame), built(frame[::-1])
    assert first.predict(frame, "Y").equals(second.predict(frame, "Y"))


def test_rules_hold():
    rules = {"required": ["A -> Y", "C -> D"], "forbidden": ["Y -> B", "Y -> E", "E -> Y"], "max_parents": 2}
    network = built(patients(600)[0], structure=rules)
    assert parents(network, "Y") == {"A", "B"}
    assert parents(network, "D") == {"C", "Y"}
    assert "Y" not in parents(network, "E")
    assert all(len(parents(network, name)) <= 2 for name in "ABCDEF")


def test_a_target_in_the_last_tier_has_parents_with_few_bins():
    network = built(patients(1500)[0], structure={"tiers": ["...", "Y"]})
    assert parents(network, "Y") == set("ABCDEF")
    assert network._model.tables[6].size <= 20_000
    assert miss(network) < 0.1


def test_influences_hold_against_the_data():
    network = built(patients(300)[0], constraints=["Y decreases A", "B increases Y"])
    model = network._model
    risks = model.tables[6][:, 1]
    assert parents(network, "Y") == {"B"}
    assert (np.diff(risks) >= -1e-9).all()
    below = model.tables[0].cumsum(axis=1).reshape(-1, 2, model.variables[0].size)
    assert (below[:, 1] >= below[:, 0] - 1e-9).all()


def test_a_stated_prevalence_changes_the_odds_of_every_case_alike():
    frame, _ = patients(300)
    plain, rare = built(frame), built(frame, tables={"Y": {"p": {"no": 0.99, "yes": 0.01}, "strength": "fixed"}})
    assert rare.query("Y")["yes"] == pytest.approx(0.01)
    odds = [np.log(p["yes"] / p["no"]) for p in (each.predict(frame, "Y") for each in (plain, rare))]
    assert np.ptp(odds[0] - odds[1]) < 0.01


def test_intervals_of_predictions_cover_the_true_risk():
    covered, given = [], {"bnspec": 1, "target": "Y", "edges": ["Y -> A, B, C, D"]}
    for seed in range(12):
        rng = np.random.default_rng(seed)
        cells, effects = rng.integers(2, size=(400, 4)), rng.normal(0, 0.8, 4)
        risks = expit((cells - 0.5) @ effects)
        frame = pd.DataFrame(cells, columns=list("ABCD")).assign(Y=1 * (rng.random(400) < risks))
        network = bnspec.run(given, data=frame).network
        for case, risk in zip(cells[:4], risks, strict=False):
            found = network.evaluate("P(Y=1 | A={}, B={}, C={}, D={})".format(*case), interval=True)
            covered.append(found["lower"] < risk < found["upper"])
            assert found["upper"] - found["lower"] < 0.3
    assert np.mean(covered) >= 0.8


def test_an_outcome_in_the_last_tier_gets_its_weak_parents_and_seldom_noise():
    variables = {name: {"bins": 3} for name in "ABCDEF"} | {"Y": ["no", "yes"], "Noise": [0, 1]}
    plain = {"bnspec": 1, "variables": variables, "structure": {"tiers": ["...", "Y"]}}
    found = []
    for seed in range(10):
        frame = patients(800, seed)[0].assign(Noise=np.random.default_rng(100 + seed).integers(2, size=800))
        found += parents(bnspec.run(plain, data=frame).network, "Y")
    assert found.count("Noise") <= 1
    assert len(found) >= 55


@pytest.mark.parametrize(
    ("values", "bins", "cuts"),
    [
        (np.linspace(0.3, 99.6, 500), 4, (30, 50, 70)),
        (np.r_[np.zeros(800), np.arange(1, 201)], 3, (1, 100)),
        (np.linspace(-0.0199, 0.0201, 99), 2, (0,)),
        (np.array([7.0]), 3, (10, 20)),
    ],
)
def test_automatic_cuts_are_round_and_apart(values, bins, cuts):
    assert round_cuts(values, np.ones(len(values), int), bins) == cuts


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ({"variables": {"A": {"bins": 2}, "Y": {"states": {"any": ["no", "yes"]}}}}, "bad-target"),
        ({"target": "Z"}, "unknown-variable"),
        ({"variables": {"A": {"bins": "many"}, "Y": ["no", "yes"]}}, "wrong-value"),
        ({"variables": {"A": {"bins": "auto", "states": ["low", "high"]}, "Y": ["no", "yes"]}}, "bad-variable"),
        ({"variables": {"A": {"bins": 2}, "Y": {"states": ["no", "yes"], "hidden": True}}}, "bad-target"),
    ],
)
def test_mistakes(keys, code):
    with pytest.raises(BnspecError) as failure:
        built(patients(50)[0], **keys)
    assert code in [diagnostic.code for diagnostic in failure.value.diagnostics]


def test_init_drafts_a_target_that_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame, _ = patients(200)
    frame.to_csv("cases.csv", index=False)
    assert "did you mean `Y`" in CliRunner().invoke(main, ["init", "cases.csv", "--target", "y"]).output
    assert CliRunner().invoke(main, ["init", "cases.csv", "--target", "Y"]).exit_code == 0
    ran = CliRunner().invoke(main, ["run", "cases.yaml"])
    assert ran.exit_code == 0 and "chosen to predict Y" in ran.output and "directions" not in ran.output
    from_frame = bnspec.run(yaml.load(draft_frame(frame, "Y"), yaml.BaseLoader), data=frame).network
    assert bnspec.read("cases.yaml").predict(frame, "Y").equals(from_frame.predict(frame, "Y"))
    assert all(a != "A" or b != "Y" for a, b in from_frame.edges) and "Y" in parents(from_frame, "A")


def test_leaving_a_case_out_agrees_with_fitting_without_it():
    rng = np.random.default_rng(0)
    x, ones = rng.normal(size=(60, 4)), np.ones(60)
    y = x[:, 0] > rng.logistic(size=60)

    def mode(rows):
        return LogisticRegression(fit_intercept=False, tol=1e-9).fit(x[rows], y[rows]).coef_

    p = expit(x @ mode(slice(None))[0])
    covariance = np.linalg.inv(x.T @ (x * (p * (1 - p))[:, None]) + np.eye(4))
    found = left_out(x, mode(slice(None)), covariance, (y - p)[:, None], (p * (1 - p))[:, None, None], ones)
    assert found[:10, 0] == pytest.approx([x[k] @ mode(np.arange(60) != k)[0] for k in range(10)], abs=0.03)


def test_a_discriminants_score_of_a_case_knows_nothing_of_its_class():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(12, 30)), np.array([[-1.0], [1.0]] * 6)
    x -= x.mean(axis=0)
    wanted = np.ravel([Ridge(0.3 * 12).fit(np.delete(x, k, 0), np.delete(y, k)).predict(x[[k]]) for k in range(12)])
    assert ridge(x, y, np.ones(12))[1][:, 0] == pytest.approx(wanted / np.sqrt((wanted**2).mean()))


def test_a_column_stays_linked_to_its_copy_when_it_interacts_with_another():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1500, 2)).round(2), columns=["A", "B"])
    frame = frame.assign(C=2 * frame["A"], D=3 * frame["B"], Y=frame["A"] * frame["B"] > rng.logistic(size=1500))
    network = bnspec.Classifier().fit(frame.drop(columns="Y"), frame["Y"]).network_
    assert {frozenset("AC"), frozenset("BD")} <= set(map(frozenset, network.edges))


def test_stacking_finds_the_weights_of_two_predictors_and_none_below_zero():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 20_000, 1))
    y = 0.6 * first + 0.9 * second - 0.4 > rng.logistic(size=first.shape)

    def derivatives(logits):
        return y - expit(logits), (expit(logits) * expit(-logits))[..., None]

    assert stacked(first, second, derivatives) == pytest.approx([0.6, 0.9, -0.4], abs=0.05)
    assert stacked(first, -second, derivatives)[1] == 0


def test_many_weak_interactions_add_up():
    rng = np.random.default_rng(0)
    cells = rng.choice([-1, 1], size=(12, 3000))
    for k in range(1, 12):
        cells[k] = np.where(rng.random(3000) < 0.4, cells[k - 1], cells[k])
    risks = expit(0.3 * cells.sum(axis=0) + 0.12 * (cells[1:] * cells[:-1]).sum(axis=0))
    frame, y = pd.DataFrame(cells.T).add_prefix("X"), 1 * (rng.random(3000) < risks)
    found = bnspec.run({"bnspec": 1, "target": "Y"}, data=frame.assign(Y=y)).network.predict(frame, "Y")["1"]
    additive = LogisticRegression().fit(frame, y).predict_proba(frame)[:, 1]
    assert abs(found - risks).mean() < 0.85 * abs(additive - risks).mean()


def test_a_bound_on_the_prevalence_is_a_fact_and_holds_as_one():
    frame, line = patients(300)[0], "P(Y=yes) <= 0.1"
    with pytest.raises(BnspecError) as failure:
        built(frame, constraints=[line])
    (diagnostic,) = failure.value.diagnostics
    assert diagnostic.code == "is-a-fact" and diagnostic.hint.endswith(f"facts:\n  - {line}")
    plain, rare = built(frame), built(frame, facts=[line])
    assert 0.07 < rare.query("Y")["yes"] <= 0.1 + 1e-6
    odds = [np.log(p["yes"] / p["no"]) for p in (each.predict(frame, "Y") for each in (plain, rare))]
    assert np.ptp(odds[0] - odds[1]) < 0.05


def test_facts_constraints_rules_and_gaps_hold_together():
    frame, _ = patients(400)
    frame = frame.assign(A=np.where(frame["A"] > 50, "high", "low"))
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.05)
    network = built(
        frame,
        variables=spec()["variables"] | {"A": ["low", "high"]},
        structure={"required": ["Y -> A"], "forbidden": ["C -> D", "D -> C"]},
        constraints=["P(A=high | Y=no, ...) <= 0.2", "Y increases C"],
        facts=["P(Y=yes | A=high) >= 0.75"],
    )
    assert network.query("A", {"Y": "no"})["high"] <= 0.2 + 1e-6
    assert network.query("Y", {"A": "high"})["yes"] >= 0.75 - 1e-6
    assert (network.query("C", {"Y": "no"}) - network.query("C", {"Y": "yes"})).cumsum().min() > -1e-6
    assert not {("C", "D"), ("D", "C")} & set(network.edges)


def test_a_weight_counts_as_so_many_rows():
    frame = patients(150)[0].assign(n=np.arange(150) % 3 + 1)
    steps = {"pipeline": [{"learn": {"score": "bic"}}]}
    weighted = built(frame, data={"weight": {"column": "n", "kind": "count"}}, **steps)
    copied = built(frame.loc[frame.index.repeat(frame["n"])].drop(columns="n"), **steps)
    assert weighted.predict(frame, "Y").to_numpy() == pytest.approx(copied.predict(frame, "Y").to_numpy())


def test_an_experts_estimates_hold_beside_a_target():
    frame, _ = patients(60)
    frame["G"] = np.where(np.random.default_rng(1).random(60) < np.where(frame["Y"] == "yes", 0.7, 0.3), "pos", "neg")
    keys = {"variables": spec()["variables"] | {"G": ["neg", "pos"]}, "edges": ["Y -> G"]}
    cell = built(frame, experts={"A": ["0.9 <= P(G=pos | Y=yes) <= 0.95"]}, **keys)
    plain = built(frame, experts={"A": ["0.9 <= P(G=pos | Y=yes) <= 0.95"]}, target=None, **keys)
    assert cell.evaluate("P(G=pos | Y=yes)") == pytest.approx(plain.evaluate("P(G=pos | Y=yes)"), abs=0.01)
    assert cell.evaluate("P(G=pos | Y=yes)") > 0.88 and parents(cell, "A") >= {"Y"}


def test_an_estimate_of_the_prevalence_stays_an_estimate():
    frame, _ = patients(60)
    with pytest.raises(BnspecError) as caught:
        built(frame, experts={"A": ["0.04 <= P(Y=yes) <= 0.06"]})
    advice, line = caught.value.diagnostics[0].hint.split("\n")
    assert "facts" not in advice
    # Twenty cases in sixty pull it up, as they would not a fact.
    assert 0.06 < built(frame, experts={"A": yaml.safe_load(line)}).evaluate("P(Y=yes)") < 0.15
