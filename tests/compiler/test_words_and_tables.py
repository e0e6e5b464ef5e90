"""`words`, `logistic`, `at_least`, negative weights and overlapping rows."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bnspec
from bnspec.core.diagnostics import BnspecError


def bounds(plan):
    return sorted(r.bound / r.terms[0].factor for r in plan.knowledge.constraints[0].relations)


@pytest.mark.parametrize(
    ("words", "word", "expected"),
    [
        ("ipcc", "Very  likely", [0.9]),
        ("ipcc", "about as likely as not", [0.33, 0.66]),
        ("IPCC", "exceptionally unlikely", [0.01]),
        ("{rare: 0.1% to 1%}", "rare", [0.001, 0.01]),
        ("{usual: 60-90%}", "usual", [0.6, 0.9]),
        ("{remote: 1e-5 to 1e-3}", "remote", [1e-5, 1e-3]),
    ],
)
def test_a_word_is_its_range(compiled, words, word, expected):
    assert bounds(compiled(f"words: {words}\nconstraints:\n- P(C=yes | A=yes) is {word}")) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("checks: [P(A=yes) is likely]", "does not say what `likely` means"),
        ("words: ipcc\nchecks: [P(A=yes) is likly]", "has no `likly`"),
        ("words: ipcc\nchecks: [odds(A=yes) is likely]", "describes one probability"),
        ("words: nato\nchecks: [P(A=yes) is likely]", "expected `ipcc`"),
        ("words: {rare: 5 to 10}\nchecks: [P(A=yes) is rare]", "expected a range"),
        ("words: {rare: 0.1 to 50%}", "expected a range"),
        ("tables: {C: {logistic: {odds_ratios: {A: 2}}}}", "needs one of"),
        ("tables: {C: {at_least: {k: 2, of: [B=mid, B=high]}}}", "could never be true"),
        ("tables: {B: {ranked: {weights: {A: 0}, variance: 1}}}", "weight of 0"),
        ("tables: {C: {given: {'A=no, ...': {no: 1, yes: 0}, 'B=low, ...': {no: 0, yes: 1}}}}", "different numbers"),
    ],
)
def test_one_error_for_each_mistake(errors, text, message):
    (found,) = errors(text)
    assert message in found.message and found.spans[0].line > 5


def test_words_in_checks():
    spec = {"bnspec": 1, "variables": {"A": ["no", "yes"]}, "tables": {"A": {"p": {"no": 0.3, "yes": 0.7}}}}
    run = bnspec.run(spec | {"words": "ipcc", "checks": ["P(A=yes) is likely", "P(A=yes) is very likely"]})
    assert [check["status"] for check in run.record["checks"]] == ["passed", "failed"]


def test_rows_may_overlap_where_they_agree(compiled):
    rows = "{'A=no, ...': {no: 1, yes: 0}, 'B=low, ...': {no: 1, yes: 0}}"
    table = compiled(f"tables: {{C: {{given: {rows}, p: {{no: 0.5, yes: 0.5}}}}}}").knowledge.tables[2]
    assert table.rows[:, 1].tolist() == [0, 0, 0, 0, 0.5, 0.5]


def test_at_least(compiled):
    text = "bnspec: 1\nvariables: {A: [no, yes], B: [a, b, c], C: [no, yes], T: [yes, no]}\n"
    table = compiled(text + "tables: {T: {at_least: {k: 2, of: [A, B=b, B=c, C=no]}}}").knowledge.tables[3]
    cases = itertools.product([0, 1], [0, 1, 1], [1, 0])
    assert table.rows[:, 0].tolist() == [sum(case) >= 2 for case in cases]


def test_a_negative_weight_turns_its_parent_over(compiled):
    plus, minus = (
        compiled(f"tables: {{B: {{ranked: {{weights: {{A: 2, C: {w}}}, variance: 0.05}}}}}}").knowledge.tables[1].rows
        for w in (1, -1)
    )
    assert minus == pytest.approx(plus[[1, 0, 3, 2]])


def spill(level, **more):
    variables = {"Rain": ["no", "yes"], "Pump": ["ok", "failed"], "Spill": ["yes", "no"], "Fine": ["no", "yes"]}
    tables = {
        "Rain": {"p": {"no": 0.7, "yes": 0.3}},
        "Pump": {"given": {"Rain=no": {"ok": 0.99, "failed": 0.01}, "Rain=yes": {"ok": 0.8, "failed": 0.2}}},
        "Spill": {"logistic": {"odds_ratios": {"Rain=yes": 3, "Pump=failed": 12}, **level}},
        "Fine": {"logistic": {"odds_ratios": {"Spill": 50}, "overall": "1%"}},
    }
    return {"bnspec": 1, "variables": variables, "tables": tables, "strength": "fixed"} | more


def test_logistic_from_a_baseline():
    network = bnspec.run(spill({"baseline": "1%"})).network
    assert network.evaluate("odds(Spill=yes | Rain=yes, Pump=failed)") == pytest.approx(36 / 99)


@pytest.mark.parametrize("gaps", [None, 0, 0.3])
def test_logistic_meets_its_overall_whatever_the_parents_come_from(gaps):
    spec, data = spill({"overall": "5%"}), None
    if gaps is not None:
        rng = np.random.default_rng(0)
        data = pd.DataFrame({name: rng.choice(states, 60) for name, states in spec["variables"].items()})
        data = data.mask(rng.random(data.shape) < gaps)
        spec |= {"edges": "Rain -> Pump", "tables": {name: spec["tables"][name] for name in ("Spill", "Fine")}}
    value = bnspec.run(spec, data=data).network.evaluate
    assert (value("P(Spill=yes)"), value("P(Fine=yes)")) == pytest.approx((0.05, 0.01), rel=1e-5)
    assert value("odds(Spill=yes | Rain=no, Pump=failed) / odds(Spill=yes | Rain=no, Pump=ok)") == pytest.approx(12)


def test_constraints_judge_the_solved_table():
    bnspec.run(spill({"overall": "5%"}, constraints=["P(Spill=yes | Rain=no, Pump=ok) <= 3%"]))
    with pytest.raises(BnspecError) as caught:
        bnspec.run(spill({"overall": "5%"}, constraints=["P(Spill=yes | Rain=no, Pump=ok) >= 4%"]))
    assert caught.value.diagnostics[0].code == "table-breaks-constraint"


SIZES = {"Z": 3, "A": 2, "M": 4}
"""The parents are declared in another order than the tables name them."""


def rows_of(table, states, ordered=True):
    """Each row of `T`, asked of the built model, by the places of its parents' states."""
    variables = {name: {"states": [f"s{k}" for k in range(size)], "ordered": True} for name, size in SIZES.items()}
    variables["T"] = {"states": states, "ordered": ordered}
    value = bnspec.run({"bnspec": 1, "variables": variables, "tables": {"T": table}}).network.evaluate
    for z, a, m in np.ndindex(*SIZES.values()):
        yield (z, a, m), [value(f"P(T={state} | Z=s{z}, A=s{a}, M=s{m})") for state in states]


@pytest.mark.parametrize("ordered", [True, "descending"])
def test_ranked_with_a_negative_weight_is_a_truncated_normal(ordered):
    table = {"ranked": {"weights": {"M": -3, "A": 1, "Z": 2}, "variance": 0.04}}
    for (z, a, m), row in rows_of(table, ["x", "y", "z"], ordered):
        mean = (3 * (1 - (m + 0.5) / 4) + (a + 0.5) / 2 + 2 * (z + 0.5) / 3) / 6
        expected = np.diff(stats.truncnorm(-mean / 0.2, (1 - mean) / 0.2, mean, 0.2).cdf(np.linspace(0, 1, 4)))
        assert row == pytest.approx(expected if ordered is True else expected[::-1])


def test_logistic_multiplies_the_odds_in_every_row():
    ratios = {"M=s3": 5, "M=s1": 0.25, "A=s0": 2, "Z=s2": 7}
    for (z, a, m), row in rows_of({"logistic": {"state": "x", "baseline": "20%", "odds_ratios": ratios}}, ["x", "y"]):
        assert row[0] / row[1] == pytest.approx(0.25 * [1, 0.25, 1, 5][m] * [2, 1][a] * [1, 1, 7][z])


@pytest.mark.parametrize("k", [1, 2, 3])
def test_at_least_counts_parents_in_every_row(k):
    table = {"at_least": {"k": k, "state": "x", "of": ["M=s3", "M=s0", "A=s0", "Z=s1"]}}
    for (z, a, m), row in rows_of(table, ["x", "y"]):
        assert row[0] == ((m in (0, 3)) + (a == 0) + (z == 1) >= k)


def test_overlapping_rows_in_every_row():
    same = {"x": 0.25, "y": 0.75}
    given = {"M=s1, ...": same, "A=s0, Z=s2, ...": {"y": "75%", "x": "1/4"}, "Z=s2, A=s0, M=s1": same}
    for (z, a, m), row in rows_of({"given": given, "p": {"x": 0.9, "y": 0.1}}, ["x", "y"]):
        assert row[0] == pytest.approx(0.25 if m == 1 or (a, z) == (0, 2) else 0.9)
