import re

import numpy as np
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner

import bnspec
from bnspec.cli.main import bnspec as cli
from bnspec.core.diagnostics import BnspecError
from bnspec.data.drafting.draft import draft
from bnspec.pipeline.load import load_spec
from tests.data.support import workbook
from tests.support import SHARED, needs_shared


def drafted(data, folder):
    """The draft's text, its YAML and the cases that it compiles to."""
    spec = folder / "specs" / "model.yaml"
    spec.parent.mkdir()
    text = draft(data, spec)
    spec.write_text(text, encoding="utf-8")
    return text, yaml.load(text, yaml.BaseLoader), load_spec(spec).dataset.cases


def test_each_kind_of_column(tmp_path):
    rng = np.random.default_rng(0)
    columns = {
        "Patient": np.arange(200) + 500,
        "Seen": rng.choice(["01/02/2024", "03/04/2024"], 200),
        "Name": [f"n{k % 150}" for k in range(200)],
        "Age": np.r_[rng.integers(20, 90, 197), [-999] * 3],
        "Insulin": np.where(rng.random(200) < 0.6, 0, rng.integers(40, 200, 200)),
        "Pain: worst #": rng.choice(["severe", "none", "mild", "*"], 200),
        "Band": rng.choice(["<10", "10-20", ">20", "*"], 200),
        "Colour": rng.choice(["red", "blue, dark", "RED", "red"], 200),
        "Sign": rng.choice(["+", "-"], 200),
        "Site": "one, only",
    }
    pd.DataFrame(columns).to_csv(tmp_path / "my data.csv", index=False)
    text, spec, cases = drafted(tmp_path / "my data.csv", tmp_path)
    variables = spec["variables"]
    assert (spec["data"]["path"], spec["data"]["ignore"]) == ("../my data.csv", ["Patient", "Seen", "Name"])
    assert "*" in spec["data"]["missing"]
    assert variables["Age"] == {"cuts": ["50", "70"], "missing": ["-999"]}
    assert "cuts" in variables["Insulin"]
    assert "# missing: [0]" in text
    assert variables["Pain: worst #"] == ["none", "mild", "severe"]
    assert variables["Band"] == ["<10", "10-20", ">20"]
    assert variables["Colour"] == {"states": ["blue, dark", "red"], "ordered": "false"}
    assert variables["Sign"] == ["-", "+"]
    assert (cases.coded().count, cases.missing(0)) == (200, 3)


@pytest.mark.parametrize("years", [2, 3, 12])
def test_a_draft_for_prediction_takes_later_years(tmp_path, years):
    rng = np.random.default_rng(0)
    year = 2000 - rng.integers(0, years, 600)
    cases = pd.DataFrame({"Year": year, "Stage": rng.integers(1, 4, 600), "Died": rng.random(600) < (2002 - year) / 20})
    cases.to_csv(tmp_path / "cases.csv", index=False)
    (spec := tmp_path / "spec.yaml").write_text(draft(tmp_path / "cases.csv", spec, "Died"))
    network = bnspec.read(spec)
    last, later = network.predict(pd.DataFrame({"Year": [2000, 2004], "Stage": 1}), "Died").to_numpy()
    assert (len(network.variables["Year"]), later) == (years, pytest.approx(last))
    with pytest.raises(BnspecError, match="to take other numbers, give it `cuts`") as failure:
        network.predict(pd.DataFrame({"Year": [2000], "Stage": 33}), "Died")
    assert "did you mean" not in str(failure.value)


@pytest.mark.parametrize(("last", "cases"), [("no,no,5", 42), ("yes,no,5", 4)])
def test_a_column_of_counts_is_a_weight_only_if_no_row_repeats(saved, tmp_path, last, cases):
    source = saved(f"A,B,Freq\nyes,yes,10\nyes,no,20\nno,yes,7\n{last}\n")
    assert drafted(source.paths[0], tmp_path)[2].count == cases


def test_the_largest_of_several_sheets_is_named(tmp_path):
    source = workbook(tmp_path / "a.xlsx", Key=[["code", "means"], [1, "x"]], Data=[["A", "B"], [1, 2], [2, 1]])
    assert drafted(source.paths[0], tmp_path)[1]["data"]["sheet"] == "Data"


def test_the_sheet_is_asked_for_when_two_hold_the_same_columns(tmp_path):
    source = workbook(tmp_path / "a.xlsx", Old=[["A", "B"], [1, 2]], New=[["A", "B"], [1, 2], [2, 1]])
    arguments = ["init", str(source.paths[0]), "--out", str(tmp_path / "a.yaml")]
    assert "--sheet NAME" in CliRunner().invoke(cli, arguments).stderr
    assert CliRunner().invoke(cli, [*arguments, "--sheet", "Old"]).exit_code == 0
    assert load_spec(tmp_path / "a.yaml").dataset.cases.count == 1


def frame_draft(tmp_path, **columns):
    pd.DataFrame(columns).to_csv(tmp_path / "a.csv", index=False)
    return drafted(tmp_path / "a.csv", tmp_path)


def test_an_answer_named_frequency_is_no_weight(tmp_path):
    answers = np.random.default_rng(0).integers(1, 6, (13, 200))
    _, spec, cases = frame_draft(tmp_path, Frequency=answers[0], **{f"Q{k}": answers[k] for k in range(1, 13)})
    assert (cases.count, "Frequency" in spec["variables"]) == (200, True)


@pytest.mark.parametrize(("kind", "cases"), [("count", 60), ("survey", 40)])
def test_a_doubtful_weight_runs_as_either_kind_however_many_rows(tmp_path, kind, cases):
    answers = pd.DataFrame(np.random.default_rng(0).integers(3, size=(40, 9))).add_prefix("Q")
    answers.assign(n=[1, 1, 1, 3] * 10).to_csv(tmp_path / "a.csv", index=False)
    spec, line = tmp_path / "a.yaml", f"weight: {{column: n, kind: {kind}}}"
    CliRunner().invoke(cli, ["init", str(tmp_path / "a.csv"), "--out", str(spec)])
    spec.write_text(spec.read_text().replace(f"# {line}", line))
    assert load_spec(spec).dataset.cases.count == cases


def test_numeric_identifiers_are_ignored_and_large_measurements_are_not(tmp_path):
    rng = np.random.default_rng(0)
    columns = {"tag": rng.choice(3000, 600, False), "Patient": rng.integers(10**6, 10**7, 200).repeat(3)}
    _, spec, _ = frame_draft(tmp_path, **columns, Population=rng.choice(10**7, 600, False))
    assert (spec["data"]["ignore"], list(spec["variables"])) == (["tag", "Patient"], ["Population"])


def test_bounds_and_stata_s_markers(tmp_path):
    levels = [*["<2"] * 20, "<8", ">100", ".a", ".z", *range(2, 78)]
    _, spec, cases = frame_draft(tmp_path, X=levels, Y=[1, 2, ".b", 3] * 25)
    assert (float(spec["variables"]["X"]["cuts"][0]) >= 8, cases.missing(0), cases.missing(1)) == (True, 2, 25)


def test_the_decimal_mark_comes_from_the_whole_column(saved, tmp_path):
    source = saved("X\tY\n" + "".join(f"{k},234\tsome words\n" for k in range(1, 21)) * 500 + "2,5\tx\n")
    assert "# from 1.234 to 20.234" in drafted(source.paths[0], tmp_path)[0]


def test_a_number_in_doubt_has_a_way_forward(saved, tmp_path):
    source = saved("X\n" + "".join(f'"{k:,}"\n' for k in range(500, 3000, 100)))
    arguments = ["init", str(source.paths[0]), "--out", str(tmp_path / "a.yaml")]
    assert "--decimal ." in CliRunner().invoke(cli, arguments).stderr
    assert CliRunner().invoke(cli, [*arguments, "--decimal", "."]).exit_code == 0
    assert 1000 < load_spec(tmp_path / "a.yaml").plan.variables[0].cuts[0] < 2900


@pytest.mark.parametrize(
    ("text", "outcomes"),
    [
        ("X\n" + "\n".join(map(str, [*range(30), "ND", "ND"])), [[15, 15, 2], [17, 15], [15, 17]]),
        ("X\n1.1\n1.10\n1.2\n1.2\n1.2", [[1, 1, 3], [2, 3]]),
        ("A,B,n\na,x,4\nb,y,4\nc,z,5\na,y,9", [[4, 9, 4, 5], [1, 1, 1, 1], [1, 1, 1, 1]]),
    ],
    ids=["a word among numbers", "codes or numbers", "counts or not"],
)
def test_a_draft_asks_and_runs_with_each_answer(saved, tmp_path, text, outcomes):
    spec = tmp_path / "a.yaml"
    result = CliRunner().invoke(cli, ["init", str(saved(text).paths[0]), "--out", str(spec)])
    assert (result.exit_code, "open-question" in result.stderr) == (0, True)
    with pytest.raises(BnspecError):
        load_spec(spec)
    asking = spec.read_text()
    choices = re.findall(r"# (\w+: .*# if .*)", asking)
    for choice, weights in zip(choices, outcomes, strict=True):
        spec.write_text(asking.replace(f"# {choice}", choice))
        assert load_spec(spec).dataset.cases.coded().cases.tolist() == weights


@needs_shared
@pytest.mark.parametrize(
    "path", sorted(SHARED.glob("data/*/data*")), ids=lambda path: f"{path.parent.name}/{path.name}"
)
def test_drafts_of_real_data_can_be_cut_in_every_fold(path, tmp_path):
    cases = drafted(path, tmp_path)[2]
    assert (
        sum(test.coded(train.coded().variables).count for train, test in map(cases.apart, cases.folds(5, 0)))
        == len(path.read_bytes().splitlines()) - 1
    )


@pytest.mark.parametrize(
    ("answers", "codes", "line"),
    [
        (range(1, 4), [97, 98, 99], "    missing: [97, 98, 99]"),
        (range(18, 80), [7777, 9999], "    missing: [7777, 9999]"),
        (range(18, 100), [-999, -998], "    missing: [-998, -999]"),
        (range(7), [77, 88], "    # missing: [77, 88]"),
        (range(40), [-9, -8], "    # missing: [-9, -8]"),
        (range(1, 4), [9], "    # missing: [9]"),
        (range(18, 100), [], None),
        (range(-9, 10), [], None),
        (range(-1, 2), [], None),
    ],
)
def test_a_surveys_codes_for_no_answer(tmp_path, answers, codes, line):
    pd.DataFrame({"Answer": [*answers, *codes] * 5}).to_csv(tmp_path / "a.csv", index=False)
    text = drafted(tmp_path / "a.csv", tmp_path)[0]
    assert line in text if line else "missing" not in text


def test_the_second_header_of_a_survey_monkey_export_is_no_case(tmp_path):
    rows = "".join(f"{1000 + k},{['Very', 'Not'][k % 2]},{'Car' * (k % 3 > 0)},Bike\n" for k in range(30))
    (tmp_path / "a.csv").write_text("Respondent ID,Pleased?,Which?,\n,Response,Car,Bike\n" + rows)
    text, spec, cases = drafted(tmp_path / "a.csv", tmp_path)
    assert (cases.count, spec["variables"]["Pleased?"]["states"]) == (30, ["Not", "Very"])
    assert "no name are not read: 4" in text


def test_neticas_columns_count_in_any_kind_of_file(tmp_path):
    (tmp_path / "a.csv").write_text("IDnum,NumCases,Frost\n1,90,no\n2,5,yes\n3,5,no\n")
    assert drafted(tmp_path / "a.csv", tmp_path)[2].count == 100
