"""Copies of cases, and directions that nobody stated, do not pass for evidence."""

import numpy as np
import pandas as pd
import pytest

import bnspec

NAMES = [f"V{k}" for k in range(12)]
NOISE = pd.DataFrame(np.random.default_rng(0).integers(5, size=(300, 12)), columns=NAMES)
VARIABLES = {name: list(range(5)) for name in NAMES}
FLAG = ["no", "yes"]


@pytest.mark.parametrize("lines", [{}, {"edges": ["V1, V2, V3 -> V0"]}], ids=["learned", "stated"])
@pytest.mark.parametrize("times", [3, np.arange(300) % 5 + 1], ids=["even", "uneven"])
def test_copies_change_no_table_interval_or_metric(lines, times):
    spec = {"bnspec": 1, "variables": VARIABLES, "data": {"test": {"fraction": 0.3}}} | lines
    spec["checks"] = ["accuracy(V0) < 0.3"]
    once, copied = (bnspec.run(spec, data=frame) for frame in (NOISE, NOISE.loc[NOISE.index.repeat(times)]))
    assert [[each.code for each in own.warnings] for own in (once, copied)] == [[], ["repeated-rows"]]
    assert copied.checks[0].message == once.checks[0].message
    assert copied.network.query("V0", interval=True).equals(once.network.query("V0", interval=True))


def separate_cases(kind):
    rng = np.random.default_rng(0)
    if kind == "replicates":
        runs = rng.integers(4, size=(60, 8)).repeat(3, axis=0)
        return np.c_[runs, rng.random(180) < np.where(runs[:, 0], 0.8, 0.2)]
    if kind == "syndromes":
        return (rng.random((40, 40)) < 0.12)[rng.integers(40, size=1000)] & (rng.random((1000, 40)) < 0.85)
    cells = np.indices((3, 3, 3)).reshape(3, -1).T
    return cells.repeat(10 * rng.integers(1, 30 if kind == "rounded counts" else 3, 27), axis=0)


@pytest.mark.parametrize("lines", [{}, {"edges": ["V0 -> V1"]}], ids=["learned", "stated"])
@pytest.mark.parametrize("kind", ["replicates", "syndromes", "rounded counts", "unbalanced design"])
def test_separate_cases_that_repeat_all_count(kind, lines):
    frame = pd.DataFrame(separate_cases(kind).astype(int)).add_prefix("V").map("s{}".format)
    result = bnspec.run({"bnspec": 1} | lines, data=frame)
    assert result.record["cases"] == len(frame)
    assert all("tables count every row" in each.hint for each in result.warnings if each.code == "repeated-rows")


@pytest.mark.parametrize("lines", [{}, {"edges": ["V0 -> V1"]}], ids=["learned", "stated"])
@pytest.mark.parametrize("times", [[2], [3], [2, 3]])
@pytest.mark.parametrize(("levels", "lost"), [((2,) * 6, []), ((4, 5), []), ((3,) * 4, [3, 17, 40, 66])])
def test_every_replicate_of_a_design_counts_though_its_outcomes_never_vary(levels, lost, times, lines):
    runs = np.delete(np.indices(levels).reshape(len(levels), -1).T, lost, axis=0)
    outcomes = runs.sum(axis=1) > runs.sum(axis=1).mean(), np.random.default_rng(0).integers(4, size=(len(runs), 2))
    frame = pd.DataFrame(np.c_[*outcomes, runs].repeat(np.resize(times, len(runs)), axis=0)).add_prefix("V")
    result = bnspec.run({"bnspec": 1} | lines, data=frame)
    assert result.record["cases"] == len(frame)
    assert "repeated-rows" not in [each.code for each in result.warnings]


def test_copies_with_a_binned_column_and_rows_that_are_said_to_be_cases():
    frame = NOISE.assign(X=np.arange(300) / 7).loc[NOISE.index.repeat(np.arange(300) % 3 + 1)]
    variables = VARIABLES | {"X": {"bins": 3}}
    spec = {"bnspec": 1, "variables": variables, "edges": []}
    assert bnspec.run(spec, data=frame).record["cases"] == 300
    assert bnspec.run(spec | {"data": {"group": "id"}}, data=frame.assign(id=range(600))).record["cases"] == 600
