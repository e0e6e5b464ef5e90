"""The verdicts of `bnspec check` on a lock file, and what the file holds."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

from bnspec.cli.main import bnspec as command
from bnspec.core.model import Model
from bnspec.core.variable import Variable
from bnspec.data.cases import Cases
from bnspec.evaluation.shift import _homogeneity, profile, shifts
from tests.support import ROOT

SPEC = """\
bnspec: 1
variables:
  Age: {bins: 3, states: [young, middle, old]}
  Ill: [no, yes]
  Test: [neg, pos]
  Site: {}
data: rows.csv
structure: {required: [Age -> Ill, Ill -> Test]}
"""
RARE = """\
bnspec: 1
variables: {Leak: [no, yes]}
tables: {Leak: {p: {no: 0.999999, yes: 0.000001}, strength: fixed}}
"""


def rows(count, seed):
    rng = np.random.default_rng(seed)
    age = rng.normal(55, 12, count).round(2)
    ill = rng.random(count) < 1 / (1 + np.exp((55 - age) / 10))
    test = rng.random(count) < np.where(ill, 0.8, 0.2)
    site = rng.choice(["north", "south"], count)
    return pd.DataFrame(
        {"Age": age, "Ill": np.where(ill, "yes", "no"), "Test": np.where(test, "pos", "neg"), "Site": site}
    )


def check(*arguments, status=0, spec=None, data=None):
    if spec:
        Path("a.yaml").write_text(spec)
    if data is not None:
        data.to_csv("rows.csv", index=False)
    result = CliRunner().invoke(command, ["check", "a.yaml", *arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout if "--json" in arguments else result.output


@pytest.fixture(autouse=True)
def locked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    check("--update", spec=SPEC, data=rows(1000, 0))


def test_comments_order_checks_and_the_way_of_saving_change_nothing():
    spec = SPEC.replace("  Site: {}\n", "").replace("variables:\n", "variables:  # four\n  Site: {label: Where}\n")
    spec = (
        spec.replace("Age -> Ill, Ill -> Test", "Ill->Test, {edge: Age -> Ill, why: Known.}") + "checks: [rows > 1]\n"
    )
    rows(1000, 0).iloc[::-1, ::-1].to_csv("rows.csv", index=False, sep=";", lineterminator="\r\n")
    assert json.loads(check("--json", spec=spec))["specs"][0]["drift"]["cause"] == "order"
    assert json.loads(check("--json", spec=SPEC + "# A comment.\n"))["specs"][0]["drift"]["cause"] == "nothing"


def test_the_order_of_variables_may_turn_a_learned_edge_and_is_no_drift():
    spec = "bnspec: 1\ndata: rows.csv\nvariables:\n"
    check("--update", spec=spec + "  Ill: {}\n  Test: {}\n")
    check(spec=spec + "  Test: {}\n  Ill: {}\n")


def test_turning_a_mapping_of_states_round_is_an_edit_and_no_mere_order():
    spec = SPEC + "constraints: [Ill increases Test]\n"
    check("--update", spec=spec.replace("[neg, pos]", "{states: {a: neg, b: pos}}"))
    assert "the spec changed" in check(spec=spec.replace("[neg, pos]", "{states: {b: pos, a: neg}}"), status=1)


def test_a_new_output_is_put_down_to_the_spec():
    assert "the spec changed" in check(spec=SPEC + "outputs: [P(Ill=yes)]\n", status=1)


def test_another_seed_is_no_drift_and_hides_no_edit():
    spec = SPEC.replace("rows.csv", "{path: rows.csv, test: {fraction: 0.5}}")
    check("--update", spec=spec)
    assert "only the seed changed" in check(spec=spec + "seed: 7\n")
    assert "the spec changed" in check(spec=spec + "seed: 7\nconstraints: ['P(Site=north | ...) = 0.6']\n", status=1)


@pytest.mark.parametrize("chance", [0.009, 0.000002, 0])
def test_a_rare_event_is_judged_on_its_odds(chance):
    check("--update", spec=RARE)
    edited = RARE.replace("0.999999", f"{1 - chance:.6f}").replace("0.000001", f"{chance:.6f}")
    assert "P(Leak=yes)" in check(spec=edited, status=1)
    check(spec=edited + "drift: {probability: 0.01}\n")


def test_a_direction_that_is_no_longer_stated_is_drift():
    text = Path("a.lock.json").read_text()
    Path("a.lock.json").write_text(text.replace(', "baseline"', ', "learned_edges": [["Age", "Ill"]], "baseline"'))
    assert re.search("settled +Age -> Ill", check(status=1))


@pytest.mark.parametrize("more", [1, 100, 1000])
def test_more_rows_of_the_same_kind_pass_unless_the_spec_states_a_limit(more):
    extra = rows(more, 1)
    extra.loc[0, "Site"] = "east"
    assert "no more than sampling explains" in check(data=pd.concat([rows(1000, 0), extra]))
    assert "moved too far" in check(spec=SPEC + "drift: {probability: 0.00001}\n", status=1)


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({"Age": lambda f: f.Age * 12}, r"to +100.0% .*P\(Age=old\), where Age is [\d.]+ or more"),
        ({"Test": lambda f: f.Test.to_numpy()[::-1]}, r"P\(Test=\w+ \| Ill=\w+\)"),
        ({"Ill": lambda f: f.Ill.map({"no": "yes", "yes": "no"})}, r"P\(Ill=\w+ \| "),
        ({"Test": lambda f: f.Test.where(f.index < 200)}, r"0.0% +to +80.0% .*missing\(Test\)"),
        ({"Site": lambda f: f.Site.where(f.index >= 200, "north")}, r"P\(Site=\w+\)"),
        ({"Site": lambda f: f.Site.replace("north", "N")}, r"P\(Site=N\)"),
    ],
)
def test_faults_in_the_data_are_named(change, shown):
    output = check(data=rows(1000, 0).assign(**change), status=1)
    assert "by more than sampling explains" in output
    assert re.search(shown, output)


def test_new_rows_hide_no_edit():
    spec = SPEC + "constraints: ['P(Site=north | ...) = 0.55']\n"
    assert "both changed" in check(spec=spec, data=rows(1010, 0), status=1)


def test_households_are_not_taken_for_independent_cases():
    spec = SPEC.replace("rows.csv", "{path: rows.csv, group: home}")
    first, second = (pd.concat([rows(60, seed).assign(home=range(60))] * 50) for seed in (0, 1))
    check("--update", spec=spec, data=first)
    check(data=second)
    check("--update", spec=SPEC, data=first)
    check(data=second, status=1)


def test_the_g_test_is_scipys():
    table = np.array([[300, 500, 200], [90, 100, 60]])
    expected = stats.chi2_contingency(table, lambda_="log-likelihood").pvalue
    assert _homogeneity(table[0] / 1000, 1000, table[1] / 250, 250) == pytest.approx(expected)


def test_a_baseline_that_does_not_fit_is_refused_at_its_line():
    text = Path("a.lock.json").read_text()
    Path("a.lock.json").write_text(text.replace('"shares": [', '"shares": [0.1, ', 1))
    line = text[: text.index('"shares"')].count("\n") + 1
    assert f"a.lock.json:{line}" in check(status=2)


def test_a_lock_of_version_1_is_held_to_the_limits_of_its_time():
    shutil.copy(ROOT / "tests/formats/files/garden.json", "a.lock.json")
    CliRunner().invoke(command, ["convert", "a.lock.json", "a.yaml"])
    assert "does not say what it was built from" in check()
    stored = json.loads(Path("a.lock.json").read_text())
    for move, status in ((0.009, 0), (0.002, 1)):
        row = stored["variables"][0]["rows"][0]
        row["p"] = [row["p"][0] - move, row["p"][1] + move]
        Path("a.lock.json").write_text(json.dumps(stored))
        assert ("the first release wrote the lock" in check(status=status)) == bool(status)


def test_a_locked_model_is_tried_on_a_batch_as_it_was_shipped():
    checks = "checks: ['accuracy(Ill | Test) >= 0.7', rows = 300, P(Site=south) > 0.4, no rejected constraints]\n"
    Path("a.yaml").write_text(SPEC + checks + "constraints: [Ill increases Test]\n")
    Path("rows.csv").unlink()
    lock, batch = Path("a.lock.json").read_bytes(), rows(300, 5)
    batch.to_csv("new.csv", index=False)
    (found,) = json.loads(check("--locked", "--data", "new.csv", "--json"))["specs"]
    agreeing = ((batch.Ill == "yes") == (batch.Test == "pos")).mean()
    assert found["checks"][0]["values"] == {"accuracy(Ill | Test)": pytest.approx(agreeing)}
    batch.assign(Site="north", Test=batch.Test.map({"pos": "neg", "neg": "pos"})).to_csv("new.csv", index=False)
    (found,) = json.loads(check("--locked", "--data", "new.csv", "--json", status=1))["specs"]
    assert [own["status"] for own in found["checks"]] == ["failed", "passed", "passed", "failed"]
    assert [shift["variable"] for shift in found["drift"]["shifts"]] == ["Site"]
    assert Path("a.lock.json").read_bytes() == lock


@pytest.mark.parametrize(("leaks", "status"), [(0, 0), (5, 1)])
def test_a_model_built_on_no_cases_is_itself_what_a_batch_is_held_to(leaks, status):
    check("--update", spec=RARE)
    batch = pd.DataFrame({"Leak": ["yes"] * leaks + ["no", "?"] * 500})
    assert "sampling explains" in check("--locked", "--data", "rows.csv", data=batch, status=status)


def test_a_batch_changes_no_table_and_so_needs_no_strength():
    check("--update", spec=RARE.replace(", strength: fixed", ""))
    check("--locked", "--data", "rows.csv", data=pd.DataFrame({"Leak": ["no"] * 100}))


def test_a_batch_without_the_outcome_is_tested_on_the_rest():
    spec = SPEC + "checks: ['auc(Ill) > 0.6', 'missing(Ill) < 5%', rows = 500]\n"
    output = check("--locked", "--junit", "j.xml", spec=spec, data=rows(500, 3).drop(columns="Ill"))
    assert re.search(r"no column for them\s+Ill\s+checks that need those, and were skipped\s+auc\(Ill\)", output)
    assert "checks: 1 passed" in output
    assert Path("j.xml").read_text().count("<skipped") == 2
    assert "P(Site=" in check("--locked", data=rows(500, 3).drop(columns="Ill").assign(Site="north"), status=1)
    assert "there is no column" in check("--locked", data=pd.DataFrame({"Other": [1, 2]}), status=2)


@pytest.mark.parametrize(("column", "more"), [("Ill", "target: Ill\n"), ("Ill", ""), ("Age", "")])
def test_a_batch_with_an_empty_column_is_drift_and_no_fault_of_the_spec(column, more):
    check("--update", spec=SPEC + more + "checks: ['auc(Ill) > 0.6']\n")
    output = check("--locked", "--json", data=rows(500, 3).assign(**{column: None}), status=1)
    assert [shift["variable"] for shift in json.loads(output)["specs"][0]["drift"]["shifts"]] == [column]


def test_a_subgroup_by_number_asks_for_cuts():
    spec = SPEC.replace("bins: 3, states: [young, middle, old]", "bins: auto")
    assert "`cuts`, with 70" in check(spec=spec + "checks: [auc(Ill) > 0.6 when Age>=70]\n", status=2)


def test_a_shuffled_column_is_caught_though_it_has_no_edge():
    check("--update", spec=SPEC.replace("structure: {required: [Age -> Ill, Ill -> Test]}", "edges: [Age -> Ill]"))
    check(data=rows(1000, 1))
    assert "Test=" in check(data=rows(1000, 1).assign(Test=lambda f: f.Test.to_numpy()[::-1]), status=1)


def test_a_reordering_hides_no_move_of_the_model():
    stored = json.loads(Path("a.lock.json").read_text())
    stored["variables"][3]["rows"][0]["p"] = [0.45, 0.55]
    Path("a.lock.json").write_text(json.dumps(stored))
    spec = SPEC.replace("  Site: {}\n", "").replace("variables:\n", "variables:\n  Site: {}\n")
    assert "but the model moved" in check(spec=spec, status=1)


def test_an_edit_far_smaller_than_the_noise_is_drift():
    check("--update", spec=SPEC + "pipeline: [learn, {fit: {method: map, ess: 1}}]\n")
    assert "the spec changed" in check(spec=SPEC + "pipeline: [learn, {fit: {method: map, ess: 1.1}}]\n", status=1)


def test_a_stated_limit_is_not_tripped_by_the_noise():
    spec = SPEC.replace("bins: 3", "cuts: [50, 60]") + "drift: {probability: 0.03}\n"
    check("--update", spec=spec, data=rows(150, 0))
    for seed in range(5):
        check(data=pd.concat([rows(150, 0), rows(1, seed)]))


@pytest.mark.parametrize(
    ("edges", "claim", "noted"),
    [
        ("", "A decreases C", True),
        ("", "P(C=no | A=yes) >= P(C=no | A=no)", True),
        (", A -> C", "P(C=no | A=yes) >= P(C=no | A=no)", False),
        (", 'D -> A, C'", "P(C=no | A=yes) >= P(C=no | A=no)", False),
    ],
)
def test_a_check_that_a_chain_of_influences_guarantees_says_so(edges, claim, noted):
    spec = "bnspec: 1\nvariables: {A: [no, yes], B: [no, yes], C: [no, yes], D: [no, yes]}\n"
    spec += f"edges: [A -> B -> C{edges}]\nconstraints: [A increases B, B decreases C]\nchecks: ['{claim}']\n"
    assert ("note: the constraint" in check("--update", spec=spec)) == noted


def test_locked_needs_a_lock_that_fits_the_spec_and_writes_none():
    check("--locked", "--update", status=2)
    assert "lacks `Sex`" in check("--locked", spec=SPEC.replace("  Site:", "  Sex: [f, m]\n  Site:"), status=2)
    Path("a.lock.json").unlink()
    assert "--update" in check("--locked", status=2)


def test_a_lone_case_is_not_given_away_by_the_mean_of_its_bin():
    frame = rows(1000, 0).assign(Age=lambda f: [117.25, 103.75, *f.Age[2:].clip(upper=99)])
    check("--update", spec=SPEC.replace("bins: 3", "cuts: [100, 110]"), data=frame)
    assert json.loads(Path("a.lock.json").read_text())["variables"][0]["means"][1:] == [None, 117]
    check()


def test_the_means_of_two_locks_do_not_give_away_the_case_between_them():
    spec, found = SPEC.replace("bins: 3", "cuts: [50, 60]"), set()
    for age in (66.1, 66.2, 66.3):
        frame = rows(1000, 0).assign(Age=lambda f: [age, *f.Age[1:]])  # noqa: B023
        check("--update", spec=spec, data=frame)
        found.add(json.loads(Path("a.lock.json").read_text())["variables"][0]["means"][2])
    (mean,) = found
    assert mean == pytest.approx(frame.Age[frame.Age >= 60].mean(), abs=0.05)


def test_the_first_releases_lock_is_checked_and_monitored():
    shutil.copy(ROOT / "tests/formats/files/plant.lock.json", "a.lock.json")
    shutil.copy(ROOT / "specs/plant.csv", "plant.csv")
    spec = (ROOT / "specs/plant.yaml").read_text()
    assert "agrees with" in check(spec=spec + "drift: {probability: 0.05}\n")
    assert "not tested for drift" in check("--locked")


def test_many_states_too_rare_for_a_share_are_no_drift():
    def sites(seed):
        rng = np.random.default_rng(seed)
        return rows(1000, seed).assign(Site=np.where(rng.random(1000) < 0.9, "s0", rng.choice(states, 1000)))

    states = [f"s{k}" for k in range(40)]
    check("--update", spec=SPEC.replace("Site: {}", f"Site: [{', '.join(states)}]"), data=sites(0))
    check(data=sites(1))


def test_swapped_codes_of_like_shares_show_in_what_they_go_with():
    def graded(seed):
        rng = np.random.default_rng(seed)
        grade = rng.integers(0, 4, 1000)
        ill = rng.random(1000) < np.array([0.02, 0.4, 0.62, 0.98])[grade]
        return pd.DataFrame({"Grade": np.array([*"abcd"])[grade], "Ill": np.where(ill, "yes", "no")})

    spec = "bnspec: 1\nvariables: {Grade: [a, b, c, d], Ill: [no, yes]}\ndata: rows.csv\nedges: [Grade -> Ill]\n"
    check("--update", spec=spec, data=graded(0))
    for seed in (1, 2, 3):
        check("--locked", data=graded(seed))
        assert "Grade=" in check("--locked", data=graded(seed).replace({"b": "c", "c": "b"}), status=1)


def test_the_shares_of_an_older_lock_need_not_add_up():
    lock = json.loads(Path("a.lock.json").read_text())
    lock["baseline"]["columns"]["Site"]["shares"] = [0.667, 0.667]  # Version 2 rounded each on its own.
    Path("a.lock.json").write_text(json.dumps(lock))
    check()


def test_a_rare_event_is_shown_and_not_its_complement():
    spec = RARE.replace("fixed", "10") + "data: rows.csv\n"
    check("--update", spec=spec, data=pd.DataFrame({"Leak": ["no"] * 1000}))
    for rare in (0.002, 0.005, 0.009):
        assert "P(Leak=yes)" in check(
            spec=spec.replace("0.999999, yes: 0.000001", f"{1 - rare}, yes: {rare}"), status=1
        )


@pytest.mark.parametrize("strength", ["3", "fixed"])
def test_an_edit_that_moves_only_intervals_is_drift(strength):
    spec = "bnspec: 1\nvariables: {Leak: [no, yes]}\ntables: {Leak: {p: {no: 0.7, yes: 0.3}, strength: 365}}\n"
    check("--update", spec=spec)
    check(spec=spec.replace("365", "366") + "seed: 5\n")
    assert "the intervals of `Leak`" in check(spec=spec.replace("365", strength), status=1)


def screened(count, positive):
    return pd.DataFrame({"Test": ["pos"] * positive + ["neg"] * (count - positive)})


@pytest.mark.parametrize("arguments", [(), ("--locked", "--data", "rows.csv")], ids=["build", "batch"])
@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        ((30, 5), (50, 29), 1, "by more than sampling explains"),  # Fisher's p is 0.0004
        ((30, 10), (50, 24), 0, "too few cases to tell"),  # the lock would show the same of 6 in 30, where it is 0.02
        ((6, 0), (50, 45), 0, "too few cases to tell"),
        ((30, 15), (50, 25), 0, "no more than sampling explains"),
    ],
)
def test_a_lock_of_few_cases_gives_no_false_all_clear(old, new, status, said, arguments):
    check("--update", spec="bnspec: 1\ndata: rows.csv\nvariables: {Test: [neg, pos]}\n", data=screened(*old))
    shown = check(*arguments, data=screened(*new), status=status)
    assert said in shown
    assert ("agrees with" in shown) == ("no more" in said)


@pytest.mark.parametrize(("count", "size"), [(30, 2), (30, 10), (100, 25)])
def test_false_alarms_stay_rare_where_chance_decides_which_states_are_suppressed(count, size):
    rng, variables = np.random.default_rng(0), (Variable("A", tuple(map(str, range(size)))),)
    model, alarms = Model(name="a", variables=variables, graph=((),), tables=(np.full((1, size), 1 / size),)), 0
    for key in range(100):
        old, new = (Cases.of(variables, [rng.integers(size, size=n, dtype=np.uint8)]) for n in (count, 2000))
        alarms += bool(shifts(model, profile(model, old, key), new).sure)
    assert alarms <= 8


@pytest.mark.parametrize("counts", [[10] * 10, [95, 5], [50, 30, 10, 5, 5]])
def test_a_lock_of_a_hundred_cases_clears_the_very_same_shares(counts):
    variables = (Variable("A", tuple(map(str, range(len(counts))))),)
    model = Model(name="a", variables=variables, graph=((),), tables=(np.array([counts]) / 100,))
    old, new = (Cases.of(variables, [np.arange(len(counts), dtype=np.uint8).repeat(counts).repeat(k)]) for k in (1, 10))
    found = shifts(model, profile(model, old, 0), new)
    assert (found.sure, found.undecided) == ((), ())


def test_a_model_of_weak_beliefs_is_not_taken_to_be_rounded():
    spec = "bnspec: 1\nvariables: {Test: [neg, pos]}\ntables: {Test: {p: {neg: 0.9, pos: 0.1}, strength: 10}}\n"
    check("--update", spec=spec)
    assert stats.beta.sf(0.6, 1, 9) < 0.001
    check("--locked", "--data", "rows.csv", data=screened(200, 120), status=1)


@pytest.mark.parametrize(("release", "status"), [("0.0.1", 1), (r"\g<1>.99", 0)], ids=["minor", "patch"])
def test_new_rows_hide_no_release_that_may_move_a_model(release, status):
    lock = Path("a.lock.json")
    lock.write_text(re.sub(r'"release": "(\d+\.\d+)[^"]*"', f'"release": "{release}"', lock.read_text()))
    check()
    assert ("the release of bnspec both changed" in check(data=rows(1000, 1), status=status)) == status
