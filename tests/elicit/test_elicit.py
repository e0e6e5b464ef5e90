"""`bnspec elicit`, with workbooks filled in and saved again by another library."""

import csv
import json
import shutil
import zipfile
from datetime import date
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import yaml
from click.testing import CliRunner

import bnspec
from bnspec.cli.main import bnspec as cli
from bnspec.core.quoting import quote
from bnspec.pipeline.load import load_spec
from tests.benchmarks.elicit import output_errors, trial
from tests.support import ROOT, random_model

SPEC = """\
bnspec: 1
variables:
  Age: {cuts: [40, 65], states: [young, middle, old]}
  Tumour: [no, yes]
edges: [Age -> Tumour]
words: ipcc
"""
OLD, YOUNG, MORE = "Age is old", "Age is young", "more Age"
CELL = "P(Tumour=yes | Age=old)"
LOWEST, HIGHEST, BEST, DIRECTION, WHY, REFERENCE = range(2, 8)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.yaml").write_text(SPEC)


def elicit(line, status=0):
    result = CliRunner().invoke(cli, f"elicit {line}", catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def ask(spec="a.yaml"):
    return [
        each["text"] for each in json.loads(elicit(f"{spec} --out q.xlsx --questions 500 --json").stdout)["questions"]
    ]


def fill(answers, change=lambda sheet: None, name="q.xlsx"):
    """`answers` has Lowest, Highest, Direction, Why, Reference and Best, by a piece of their question.

    A pair is a value and its format.
    """
    book = openpyxl.load_workbook("q.xlsx")
    for row in book.active.iter_rows(min_row=5):
        typed = next((typed for piece, typed in answers.items() if piece in row[1].value), ())
        for cell, value in zip((*row[LOWEST:BEST], *row[DIRECTION:], row[BEST]), typed, strict=False):
            if value is not ...:
                cell.value, cell.number_format = value if isinstance(value, tuple) else (value, "General")
    change(book.active)
    book.save(name)


def printed(line="a.yaml --answers q.xlsx", status=0):
    return yaml.load(elicit(line, status).stdout, yaml.BaseLoader)


def estimates(line="a.yaml --answers q.xlsx", status=0):
    items = [item for own in printed(line, status)["experts"].values() for item in own["estimates"]]
    return [item["estimate"] + f", best {item.get('best')}" * ("best" in item) for item in items]


def test_the_questions_are_plain_words():
    questions = ask()
    assert "Of 100 cases where Age is old (65 or more), how many have Tumour yes?" in questions
    scale = "young (below 40) → … → old (65 or more)"
    assert f"Does more Age ({scale}) make Tumour yes likelier, less likely, or can you not say?" in questions
    assert len(questions) == 2 + 3 + 1


def test_what_the_spec_says_is_not_asked_again():
    given = "tables: {Age: {p: {young: 0.3, middle: 0.4, old: 0.3}}}\n"
    Path("a.yaml").write_text(f"{SPEC}{given}constraints:\n- {CELL} >= 0.1\n- Age increases Tumour\n")
    assert sorted(question.split()[6] for question in ask()) == ["middle", "young"]


def test_a_common_row_with_no_cases_comes_first():
    rows = ["young,no", "young,yes", "middle,no", "middle,yes"] * 200 + ["old,?"] * 300
    Path("a.csv").write_text("\n".join(["Age,Tumour", *rows]))
    Path("a.yaml").write_text(SPEC.replace("cuts: [40, 65]", "ordered: false") + "data: a.csv\n")
    assert ask()[0] == "Of 100 cases where Age is old, how many have Tumour yes?"


def test_ranked_questions_cut_the_divergence_more_than_random_ones():
    rng = np.random.default_rng(0)
    trials = [trial(random_model(seed, size=14, max_parents=3), 30, rng) for seed in range(12)]
    before, random, ranked = np.sum(trials, axis=0)[:, 0]
    assert before - ranked > 1.3 * (before - random) > 0


def test_questions_ranked_for_an_output_cut_its_error_most():
    _, random, aimed, unaimed = output_errors(range(100, 104))
    assert aimed < 0.6 * min(random, unaimed)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ((20, 40), f"0.2 <= {CELL} <= 0.4"),
        ((" 20 % ", "40\u00a0%"), f"0.2 <= {CELL} <= 0.4"),
        (((0.2, "0%"), (1, "0.0%")), f"{CELL} >= 0.2"),
        ((None, (1, '0"%"')), f"{CELL} <= 0.01"),
        (((0.07, "0%"), 29), f"0.07 <= {CELL} <= 0.29"),
        (("0,5", "2,5"), f"0.005 <= {CELL} <= 0.025"),
        (("0,1%", "0.5"), f"0.001 <= {CELL} <= 0.005"),
        ((0, 1), f"{CELL} <= 0.01"),
        (("?", 10), f"{CELL} <= 0.1"),
        ((60, None), f"{CELL} >= 0.6"),
        (("10 - 20",), f"0.1 <= {CELL} <= 0.2"),
        (("between 10 and 20",), f"0.1 <= {CELL} <= 0.2"),
        (("less than 5%",), f"{CELL} <= 0.05"),
        (((0.001, "0.00E+00"), (0.2, "# ?/?")), f"0.001 <= {CELL} <= 0.2"),
        (("2.0E+01", "4e1"), f"0.2 <= {CELL} <= 0.4"),
        (("<5",), f"{CELL} <= 0.05"),
        (("At least 5", "30 out of 100"), f"0.05 <= {CELL} <= 0.3"),
        ((20, 20), f"0.11 <= {CELL} <= 0.33, best 0.2"),
        (("about 20",), f"0.11 <= {CELL} <= 0.33, best 0.2"),
        ((None, None, None, None, ..., "1 in 1000"), f"0.0005 <= {CELL} <= 0.002, best 0.001"),
        ((10, "~40", None, None, ..., 15), f"0.1 <= {CELL} <= 0.4, best 0.15"),
        (("one in a million", "1 in 10,000"), f"0.000001 <= {CELL} <= 0.0001"),
        (("1e-5", "1/3"), f"0.00001 <= {CELL} <= 0.333333"),
        (("1 to 5 per 1000",), f"0.001 <= {CELL} <= 0.005"),
        (("Very likely",), f"{CELL} is very likely"),
        (("about as likely as not", 80), f"0.33 <= {CELL} <= 0.8"),
    ],
)
def test_a_range_as_people_type_it(typed, expected):
    ask()
    fill({OLD: typed, YOUNG: (0, 100), MORE: (None, None, "Can\u2019t say")})
    assert estimates() == [expected]


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({OLD: (0.2, 0.4)}, "may be a probability"),
        ({OLD: (40, 20)}, "is above the highest"),
        ({OLD: (20, 140)}, "not a number out of 100"),
        ({OLD: (-5, 20)}, "not a number out of 100"),
        ({OLD: ("a few",)}, "not a number out of 100"),
        ({OLD: (10, "=1/0")}, "has no value"),
        ({OLD: ("#VALUE!", 10)}, "has no value"),
        ({OLD: (0, 0)}, "no room for doubt"),
        ({OLD: ("1 in 0",)}, "not a number out of 100"),
        ({OLD: ("1 in",)}, "not a number out of 100"),
        ({OLD: ("2,500 in 10000",)}, "decimals or thousands"),
        ({OLD: (10, 20, None, None, ..., 30)}, "outside its range"),
        ({OLD: ("<",)}, "has no number"),
        ({OLD: ((date(2020, 10, 20), "d-mmm"),)}, "for a date"),
        ({OLD: ("1 in 10-20",)}, "what they are out of"),
        ({OLD: (None, None, "likelier")}, "takes no `Direction`"),
        ({MORE: (None, None, "yes")}, "not a direction"),
        ({OLD: (10, 20, None, None, "spoilt")}, "nothing ties this answer"),
    ],
)
def test_what_cannot_be_read_is_an_error_at_its_row(answers, message):
    row = 5 + next(k for k, text in enumerate(ask()) if next(iter(answers)) in text)
    fill(answers)
    result = elicit("a.yaml --answers q.xlsx", 2)
    assert (message in result.stderr, f"q.xlsx:{row}\n" in result.stderr, result.stdout) == (True, True, "")


def test_rows_may_be_sorted_and_deleted_and_columns_added():
    def rearrange(sheet):
        rows = sorted(sheet.iter_rows(min_row=5, values_only=True), key=lambda row: row[1])
        sheet.delete_rows(5, len(rows))
        for r, row in enumerate((row for row in rows if "middle (40" not in row[1]), 6):
            for c, value in enumerate(row, 1):
                sheet.cell(r, c, value.upper() if isinstance(value, str) and c != WHY + 1 else value)
        sheet["B3"] = "The panel"
        sheet.insert_cols(1, 2)
        sheet.delete_rows(1)
        sheet.title = "Mine"

    numbers = {piece: 1 + next(k for k, text in enumerate(ask()) if piece in text) for piece in (OLD, MORE)}
    fill({OLD: (20, 40, None, "Seen: often,\nsadly # really"), MORE: (None, None, "likelier ")}, rearrange)
    result = elicit("a.yaml --answers q.xlsx")
    Path("a.yaml").write_text(SPEC + result.stdout)
    knowledge = load_spec(Path("a.yaml")).plan.knowledge
    origins = [each.origin for each in (*knowledge.constraints, *knowledge.estimates)]
    assert {(origin.text, origin.why, origin.source) for origin in origins} == {
        (f"0.2 <= {CELL} <= 0.4", "Seen: often, sadly # really", f"The panel, q.xlsx, question {numbers[OLD]}"),
        ("Age increases Tumour", "", f"The panel, q.xlsx, question {numbers[MORE]}"),
    }
    assert result.stderr == ""


@pytest.mark.parametrize(("separator", "encoding"), [(";", "cp1252"), (",", "utf-8-sig"), ("\t", "utf-16")])
def test_answers_saved_as_text(separator, encoding):
    ask()
    fill({OLD: ("2,5", "30,0%")}, lambda sheet: sheet.cell(3, 2, "Zoë"))
    with Path("q.csv").open("w", encoding=encoding, errors="replace", newline="") as file:
        rows = openpyxl.load_workbook("q.xlsx").active.values
        csv.writer(file, delimiter=separator).writerows(each for row in rows for each in (row, ()))
    assert estimates("a.yaml --answers q.csv") == [f"0.025 <= {CELL} <= 0.3"]
    assert list(printed("a.yaml --answers q.csv")["experts"]) == ["Zoë"]


def test_a_sort_that_left_the_references_behind_is_refused():
    def swap(sheet):
        sheet["H5"], sheet["H6"] = sheet["H6"].value, sheet["H5"].value

    ask()
    fill({"Of 100": (10, 60)}, swap)
    assert "sort whole rows" in elicit("a.yaml --answers q.xlsx", 2).stderr


def test_a_remark_without_an_answer_is_passed_on():
    ask()
    fill({OLD: (None, None, None, "Depends on the ward")})
    assert "Depends on the ward" in elicit("a.yaml --answers q.xlsx").stderr


def test_answers_that_contradict_their_own_expert_are_named_and_left_out():
    rows = [5 + k for k, text in enumerate(ask()) if "have Age" in text]
    fill({OLD: (None, 10), "have Age": (60, 90)})
    result = elicit("a.yaml --answers q.xlsx", 2)
    assert all(f"q.xlsx:{row}:" in result.stderr for row in rows)
    assert estimates(status=2) == [f"{CELL} <= 0.1"]
    elicit("a.yaml --answers q.xlsx --into a.yaml", 2)
    assert Path("a.yaml").read_text() == SPEC


def test_disagreement_is_no_error_and_a_direction_takes_everyone():
    ask()
    fill({OLD: (None, 10), MORE: (None, None, "likelier")}, name="one.xlsx")
    fill({OLD: (50,), MORE: (None, None, "more")}, name="two.xlsx")
    fill({MORE: (None, None, "less")}, name="three.xlsx")
    both = "a.yaml --answers one.xlsx --answers two.xlsx"
    assert (list(printed(both)["experts"]), estimates(both)) == (["one", "two"], [f"{CELL} <= 0.1", f"{CELL} >= 0.5"])
    assert [item["constraint"] for item in printed(both)["constraints"]] == ["Age increases Tumour"]
    result = elicit(f"{both} --answers three.xlsx")
    assert "panel-disagrees" in result.stderr and "constraints" not in result.stdout
    elicit(f"{both} --into a.yaml")
    assert "panel-disagrees" in elicit("a.yaml --answers three.xlsx").stderr


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "rest",
    [
        "# The end, with no line break",
        "experts:   # none yet\nconstraints:\n\n# More\ndescription: |\n  Two\n  lines\n",
        "experts:\n    Bo:\n    - P(Age=old) <= 0.5  # his\n\n    # Hers\n    q:\n        weight: 2\nconstraints: []\n",
        "experts:\n  q:\n    estimates:\n      - estimate: P(Age=old) <= 0.5\n        why: >\n          Long\n# End\n",
        "experts: {q: [P(Age=old) <= 0.5,]}  # é\nconstraints: P(Age=old) <= 0.9 # one\n",
        "experts: {Bo: {weight: 2}}\nconstraints:\n- P(Age=old) <= 0.9\n...\n",
        "experts:\n  q: P(Age=old) <= 0.5\n",
        "experts:\n  Bo: [&half P(Age=old) <= 0.5]\n  q:\n    - *half\n",
        "description: |\n  No line break follows",
        "experts: {\n  \tBo: {weight: 2}}\n",
    ],
)
def test_into_only_inserts(rest, newline):
    ask()
    fill({OLD: (20, 40, None, "Seen: often, [sadly] # really"), MORE: (None, None, "likelier")})
    Path("a.yaml").write_bytes((before := (SPEC + rest).replace("\n", newline)).encode())
    assert "added 2 statements" in elicit("a.yaml --answers q.xlsx --into a.yaml").stdout
    after = Path("a.yaml").read_bytes().decode()
    characters = iter(after)
    assert all(character in characters for character in before) and after.count("\n") == after.count(newline)
    knowledge = load_spec(Path("a.yaml")).plan.knowledge
    assert ("q", 0.2, 0.4, "Seen: often, [sadly] # really") in [
        (each.expert, each.low, each.high, each.origin.why) for each in knowledge.estimates
    ]
    assert knowledge.constraints[-1].influence.rising
    assert "added nothing" in elicit("a.yaml --answers q.xlsx --into a.yaml").stdout


def test_into_leaves_alone_a_list_that_an_alias_repeats():
    ask()
    fill({OLD: (20, 40)})
    Path("a.yaml").write_text(before := f"{SPEC}experts:\n  q: &same\n    - P(Age=old) <= 0.5\n  Bo: *same\n")
    assert "anchors" in elicit("a.yaml --answers q.xlsx --into a.yaml", 2).stderr
    assert Path("a.yaml").read_text() == before


VESSEL = """\
bnspec: 1
variables: {Paint: [blue, red], Surge: [no, yes], Valve: [opens, sticks], Burst: [no, yes]}
edges: [Surge -> Valve, "Surge, Valve -> Burst"]
tables:
  Surge: {p: {no: 0.998, yes: 0.002}}
  Valve: {given: {Surge=no: {opens: 1, sticks: 0}}}
  Burst: {given: {"Surge=no, ...": {no: 1, yes: 0}}}
"""


@pytest.mark.parametrize("goal", ["checks: [P(Burst=yes) <= 1e-3]", "outputs: [P(Burst=yes)]"])
def test_rare_rows_that_a_goal_rests_on_come_first(goal):
    Path("a.yaml").write_text(VESSEL)
    assert "Paint" in ask()[0]
    Path("a.yaml").write_text(VESSEL + goal)
    assert ["Surge is yes" in text for text in ask()] == [True, True, True, False]
    assert [text[-18:] for text in ask("a.yaml --about Valve")] == ["have Valve sticks?"]
    assert "no variable `Vale`" in elicit("a.yaml --out q.xlsx --about Vale", 2).stderr


def test_a_target_puts_its_own_table_first():
    Path("a.csv").write_text("A,B,C\n" + "no,no,no\nyes,yes,yes\nno,yes,no\n" * 3)
    for target, other in ("AC", "CA"):
        Path("a.yaml").write_text(f"bnspec: 1\ndata: a.csv\nedges: [B -> A, B -> C]\npipeline: fit\ntarget: {target}")
        assert not any(f"{other} yes" in text for text in ask()[:2])


def test_a_rare_event_is_asked_of_more_cases():
    Path("a.yaml").write_text(
        f"{SPEC}experts:\n  Bo:\n  - 1e-5 <= {CELL} <= 1e-3\n  - P(Tumour=yes | Age=young) >= 0.99"
    )
    assert {text for text in ask() if not text.startswith(("Of 100 ", "Does"))} == {
        "Of 100,000 cases where Age is old (65 or more), how many have Tumour yes?",
        "Of 10,000 cases where Age is young (below 40), how many have Tumour no?",
    }
    fill({OLD: (5, 200)})
    assert estimates() == [f"0.00005 <= {CELL} <= 0.002"]


def test_answers_on_facts_are_pooled_and_then_hold():
    assert "Of 100 cases where Tumour is yes, how many have Age old (65 or more)?" in ask("a.yaml --facts")
    fill({"Of 100 cases, how many have Tumour": (10, 20)}, name="one.xlsx")
    fill({"Of 100 cases, how many have Tumour": (25, 35)}, name="two.xlsx")
    elicit("a.yaml --answers one.xlsx --answers two.xlsx --into a.yaml")
    assert "added nothing" in elicit("a.yaml --answers two.xlsx --into a.yaml").stdout
    (cell,) = bnspec.run("a.yaml").record["panel"]["cells"]
    # Each tail of the pool is the outer tenth of one expert's opinion.
    assert [cell["pooled"][end] for end in ("lower", "upper")] == pytest.approx([0.11, 0.34], abs=0.003)
    assert 0.11 < cell["fitted"]["value"] < 0.34
    fill({"Of 100 cases, how many have Tumour": (80, 90)}, name="late.xlsx")
    elicit("a.yaml --answers late.xlsx --into a.yaml")
    assert bnspec.run("a.yaml").record["panel"]["cells"][0]["pooled"]["upper"] > 0.85


def test_two_experts_with_one_name():
    ask()
    for name, author, answers in (
        ("one", "Ann", {OLD: (10, 20)}),
        ("more", "ann ", {OLD: (10, 20), YOUNG: (1, 5)}),
        ("other", "Ann", {OLD: (50, 60)}),
    ):
        fill(answers, lambda sheet, author=author: sheet.cell(3, 2, author), f"{name}.xlsx")
    line = "a.yaml --answers one.xlsx --answers more.xlsx --answers other.xlsx"
    assert {name: len(own["estimates"]) for name, own in printed(line)["experts"].items()} == {"Ann": 2, "Ann (2)": 1}
    assert "same-name" in elicit(f"{line} --into a.yaml").stderr
    assert "added nothing" in elicit(f"{line} --into a.yaml").stdout


def test_an_answer_about_a_state_that_is_gone():
    ask()
    fill({OLD: (10, 20)})
    Path("a.yaml").write_text(SPEC.replace("old", "senior"))
    assert "`Age` has no state `old`" in elicit("a.yaml --answers q.xlsx", 2).stderr


@pytest.mark.parametrize("name", ["railway", "penguins", "plant"])
def test_after_a_structure_step_every_line_compiles(name):
    shutil.copy(ROOT / "specs" / f"{name}.csv", ".")
    spec = yaml.load((ROOT / "specs" / f"{name}.yaml").read_text(), yaml.BaseLoader)
    spec.pop("constraints", None)
    Path("a.yaml").write_text(yaml.safe_dump(spec))
    count = len(ask())
    fill({"how many": ("1%", "99%"), "likelier": (None, None, "less likely")})
    Path("b.yaml").write_text(Path("a.yaml").read_text() + (lines := elicit("a.yaml --answers q.xlsx").stdout))
    knowledge = load_spec(Path("b.yaml")).plan.knowledge
    assert len(knowledge.constraints) + len(knowledge.estimates) == count
    assert "also make edges required" in lines
    assert all(line.endswith((", ...) <= 0.99", "| ...) <= 0.99")) for line in estimates())
    assert all(item["constraint"].endswith("if linked") for item in printed().get("constraints", ()))


def test_odd_names_stay_text_and_come_back():
    cause, effect = "=cmd|' /C calc'!A0", "@SUM(1) `a`: #b _x0041_"
    variables = {cause: {"states": ["+1", "<r>x</r>"], "ordered": True, "label": "=\x01"}, effect: ["-2", "{=A1}"]}
    spec = {"bnspec": 1, "name": "=1+1", "variables": variables, "edges": [f"{quote(cause)} -> {quote(effect)}"]}
    Path("a.yaml").write_text(yaml.safe_dump(spec))
    count = len(ask())
    assert b"<f" not in zipfile.ZipFile("q.xlsx").read("xl/worksheets/sheet1.xml").replace(b"<formula1", b"")
    fill({"Of 100": (10, 90), "likelier": (None, None, "MORE")})
    Path("b.yaml").write_text(yaml.safe_dump(spec) + elicit("a.yaml --answers q.xlsx").stdout)
    record = bnspec.run("b.yaml").record
    assert len(record["fit"]["constraints"]) + len(record["panel"]["cells"]) == count == 4


@pytest.mark.parametrize(
    "change",
    [
        lambda sheet: sheet.cell(5, LOWEST + 1, 0),
        lambda sheet: sheet.cell(6, WHY + 1, "Ask me later"),
        lambda sheet: sheet.cell(5, 2, "A better wording"),
        lambda sheet: setattr(sheet["B5"], "comment", openpyxl.comments.Comment("About 20", "")),
        lambda sheet: sheet.cell(40, 12, "A note"),
        lambda sheet: sheet.parent.create_sheet().cell(1, 1, "Sums"),
    ],
)
def test_work_is_never_overwritten(change):
    ask()
    first = Path("q.xlsx").read_bytes()
    ask()
    assert Path("q.xlsx").read_bytes() == first
    fill({}, change)
    filled = Path("q.xlsx").read_bytes()
    assert "would-overwrite" in elicit("a.yaml --out q.xlsx", 2).stderr
    assert Path("q.xlsx").read_bytes() == filled


def test_other_files_are_neither_overwritten_nor_taken_for_answers():
    book = openpyxl.Workbook()
    for row in (["Age", "Tumour"], [30, "no"]):
        book.active.append(row)
    book.save("cases.xlsx")
    Path("junk.xlsx").write_text("junk")
    assert "also an input" in elicit("a.yaml --data cases.xlsx --out cases.xlsx", 2).stderr
    for name, code in ("cases", "not-a-questionnaire"), ("junk", "cannot-read"):
        assert "would-overwrite" in elicit(f"a.yaml --out {name}.xlsx", 2).stderr
        assert code in elicit(f"a.yaml --answers {name}.xlsx", 2).stderr
    assert "unknown-format" in elicit("a.yaml --out q.csv", 2).stderr
    assert "Give either" in elicit("a.yaml", 2).stderr
