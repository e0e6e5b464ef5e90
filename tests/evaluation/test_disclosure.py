"""Attempts to read cases off a lock file."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import bnspec
from bnspec.cli.main import bnspec as command
from tests.evaluation.test_drift import SPEC, check, rows

WARDS = """\
bnspec: 1
variables: {Ward: [a, b, c, d, e, f, g], Ill: [no, yes]}
data: rows.csv
edges: [Ward -> Ill]
"""
ML = WARDS + "pipeline: [{fit: {method: ml}}]\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def wards(*more):
    cases = [(ward, "yes" if k % 3 == 0 else "no") for ward in "abcde" for k in range(31)]
    return pd.DataFrame([*cases, *more], columns=["Ward", "Ill"])


def locked(spec, data):
    check("--update", spec=spec, data=data)
    return json.loads(Path("a.lock.json").read_text())


def table(lock, v=1):
    return np.array([row["p"] for row in lock["variables"][v]["rows"]])


@pytest.mark.parametrize("method", ["ml", "map", "me", "camap"])
def test_the_row_of_a_lone_case_is_that_of_no_case(method):
    lock = locked(ML.replace("ml", method), wards(("f", "yes")))
    assert table(lock)[5].tolist() == table(lock)[6].tolist()
    assert len({*lock["spread"]["tables"]["Ill"]["concentration"][5:]}) == 1
    assert lock["baseline"]["columns"]["Ward"]["shares"][5:] == [0, 0]


def test_no_row_is_a_ratio_of_counts_but_each_is_within_its_sampling_error():
    shares = table(locked(ML, wards()))[:5, 1]
    counts = np.outer(shares, np.arange(1, 200))
    assert abs(counts - counts.round()).min() > 1e-6
    assert abs(shares - 11 / 31).max() < (11 * 20 / 31**3) ** 0.5


@pytest.mark.parametrize("spec", [ML, WARDS])
def test_two_locks_do_not_show_the_ward_of_the_case_between_them(spec):
    before, found = table(locked(spec, wards())), 0
    for place, ward in enumerate("abcde"):
        for state in ("no", "yes"):
            moves = abs(table(locked(spec, wards((ward, state)))) - before)[:5, 1]
            assert moves.all()
            found += moves.argmax() == place
    assert found <= 6  # A guess finds 2 of the 10, and exact tables all.


def test_a_cut_is_no_value_of_a_case():
    frame = rows(100, 0).assign(Age=np.random.default_rng(0).normal(55, 12, 100).round(4))
    cuts = locked(SPEC, frame)["variables"][0]["cuts"]
    assert not {*cuts} & {*frame.Age}
    assert [(frame.Age < cut).sum() for cut in cuts] == pytest.approx([33, 66], abs=2)


def test_the_constraints_the_facts_and_rare_odds_outlast_the_noise():
    spec = WARDS.replace("Ill: [no, yes]", "Ill: [no, yes], Leak: [no, yes]")
    spec += "constraints: ['P(Ill=yes | Ward=a) >= P(Ill=yes | Ward=b)', 'P(Ill=yes | Ward=c) = 0.4']\n"
    spec += "facts: [P(Ill=yes) = 0.3]\ntables: {Leak: {p: {no: 0.999999, yes: 0.000001}, strength: 1000}}\n"
    for count in range(4):
        ill = table(locked(spec, wards(*[("d", "no")] * count).assign(Leak="no")))[:, 1]
        with pytest.warns(match="masked"):
            network = bnspec.read("a.lock.json")
        assert ill[0] >= ill[1]
        assert [ill[2], network.evaluate("P(Ill=yes)")] == pytest.approx([0.4, 0.3], abs=1e-6)
        assert network.evaluate("P(Leak=yes)") == pytest.approx(1e-3 / (1155 + count), rel=0.03)
    check()
    assert "No differences" in CliRunner().invoke(command, ["diff", "a.lock.json", "a.yaml", "--markdown"]).output


@pytest.mark.parametrize(
    "notes", [[f"P{k}" for k in range(30)], ["none"] * 29 + ["ann@example.org"], ["none"] * 29 + ["born 1950-03-02"]]
)
def test_names_and_notes_do_not_get_in_as_states(notes):
    output = check("--update", spec=SPEC, data=rows(30, 0).assign(Site=notes), status=2)
    assert re.search("values of `Site` that belong to single cases", output)
    assert not Path("a.lock.json").exists()


def test_the_identifier_of_a_few_visits_does_not_get_in():
    check("--update", spec=SPEC, data=rows(60, 0).assign(Site=[f"P{k // 3}" for k in range(60)]), status=2)


@pytest.mark.parametrize(
    "states", [("10000-19999", "20000-29999", "over 90000"), ("White", "Black", "Native Hawaiian or Other Islander")]
)
def test_a_rare_category_is_no_identifier(states):
    check("--update", spec=SPEC, data=rows(61, 0).assign(Site=[*states[:2] * 30, states[2]]))


@pytest.mark.parametrize("fit", ["{}", "{method: ml}", "{method: map}", "{ess: 1}"])
def test_a_suppressed_row_keeps_a_rare_outcome_rare(fit):
    cases = [(ward, "yes" if k < 2 else "no") for ward in "abcde" for k in range(100)] + [("f", "no")] * 4
    lock = locked(WARDS + f"pipeline: [{{fit: {fit}}}]\n", pd.DataFrame(cases, columns=["Ward", "Ill"]))
    assert table(lock)[5, 1] < 0.1


CHOICE = WARDS.replace("Ill: [no, yes]", "Ill: [no, yes], Treat: {states: [no, yes], decision: true}").replace(
    "Ward -> Ill", "Ward -> Ill, Ward -> Treat"
)
CHOICE += """\
pipeline: [{fit: {method: map}}]
utilities: {Gain: {given: {"Treat=yes, Ill=yes": 64, "Treat=yes, Ill=no": -36}, otherwise: 0}}
"""


@pytest.mark.parametrize("more", range(4))
def test_a_lock_advises_what_its_spec_does(more):
    # To treat pays above a risk of 0.36. Five wards are at 11 of 31, and one has all of its few cases ill.
    data = wards(*[("f", "yes")] * (more + 1), ("g", "no")).assign(Treat="no")
    lock = locked(CHOICE, data)
    assert (table(lock)[:, 1] > 0.36).tolist() == [False] * 5 + [True, False]
    assert all(abs(scale) == 1 for *_, scale in lock["baseline"]["adjusted"])
    check()
    check(spec=CHOICE + "checks: [P(Ill=yes) < 0.9]\n")
    assert "No differences" in CliRunner().invoke(command, ["diff", "a.lock.json", "a.yaml", "--markdown"]).output


@pytest.mark.parametrize("more", range(4))
def test_a_lock_passes_the_checks_that_its_spec_does(more):
    checks = "checks: ['P(Ill=yes | Ward=a) >= 0.354', 'P(Ill=yes | Ward=b) = 0.355 +- 0.005', 'P(Ill=yes) <= 0.355']\n"
    assert table(locked(ML + checks, wards(*[("e", "no")] * more)))[0, 1] > 11 / 31 - 0.001
    check("--locked")
    check(spec=ML)


def test_an_edit_that_moves_only_suppressed_rows_is_drift():
    given = ", ".join(f"Ward={ward}: {{no: 0.9, yes: 0.1}}" for ward in "abcdefg")
    spec = WARDS + f"strength: 10\ntables: {{Ill: {{given: {{{given}}}, strength: {{Ward=f: 100}}}}}}\n"
    locked(spec, wards(("f", "yes")))
    assert "fewer than five cases" in check(spec=spec.replace("100", "1"), status=1)


def test_whoever_asks_a_lock_is_told_that_it_is_masked():
    locked(WARDS, wards())
    for arguments in (["query", "a.lock.json", "P(Ill=yes)"], ["convert", "a.lock.json", "a.bif"]):
        assert "masked-lock" in CliRunner().invoke(command, arguments).stderr
    assert "masked" not in check()
    with pytest.warns(match="masked"):
        bnspec.read("a.lock.json")


def test_the_last_digits_of_another_machine_do_not_rewrite_a_lock():
    cell, path = table(locked(WARDS, wards()))[0, 0].item(), Path("a.lock.json")
    path.write_text(text := path.read_text().replace(str(cell), f"{cell + 1e-11:.12g}"))
    check("--update")
    assert path.read_text() == text
    check("--update", spec=WARDS + "description: Wards.\n")
    assert "Wards." in path.read_text()
