"""DataFrames, Parquet and workbooks."""

import datetime
from collections import Counter
from dataclasses import replace
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter

from bnspec.core.variable import Variable
from bnspec.data.coding.read import read_cases
from bnspec.data.coding.rows import read_rows
from bnspec.data.files.source import Source
from tests.data.support import faults, places, tally, workbook

WORDS, NUMBERS, TRUTHS = ["b", "a", None, "b"], ["2", "1", None, "2"], ["true", "false", None, "true"]
COLUMNS = {
    "object": (pd.Series(WORDS, dtype=object), WORDS),
    "string": (pd.Series(WORDS, dtype="string[python]"), WORDS),
    "arrow string": (pd.Series(WORDS, dtype="string[pyarrow]"), WORDS),
    "category": (pd.Series(WORDS, dtype="category"), WORDS),
    "float": (pd.Series([2.0, 1.0, np.nan, 2.0]), NUMBERS),
    "float32": (pd.Series([0.1, 1, np.nan, 0.1], dtype="float32"), ["0.1", "1", None, "0.1"]),
    "float category": (pd.Series([2.0, 1.0, np.nan, 2.0], dtype="category"), NUMBERS),
    "nullable integer": (pd.Series([2, 1, None, 2], dtype="Int8"), NUMBERS),
    "arrow integer": (pd.Series([2, 1, None, 2], dtype=pd.ArrowDtype(pa.int64())), NUMBERS),
    "decimal": (pd.Series([Decimal("2.0"), Decimal(1), None, Decimal(2)]), NUMBERS),
    "bool": (pd.Series([True, False]), ["true", "false"]),
    "nullable bool": (pd.Series([True, False, None, True], dtype="boolean"), TRUTHS),
    "date": (pd.Series(pd.to_datetime(["2024-02-01", None])), ["2024-02-01", None]),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_each_type_of_column_in_a_frame_and_in_parquet(kind, tmp_path):
    series, cells = COLUMNS[kind]
    frame = pd.DataFrame({"X": series}).set_axis(np.arange(len(series)) ** 2)
    frame.to_parquet(tmp_path / "data.parquet")
    declared = [Variable("X", tuple({cell for cell in cells if cell}), missing=())]
    for source in (Source(frame=frame), Source((tmp_path / "data.parquet",))):
        assert tally(source) == tally(source, declared) == Counter(zip(cells))


def test_a_mixed_column_keeps_true_apart_from_one():
    frame = pd.DataFrame({"X": [1, "1", 1.0, True, "a", None, np.nan, pd.NA, pd.NaT]}, dtype=object)
    assert tally(Source(frame=frame)) == {("1",): 3, ("true",): 1, ("a",): 1, (None,): 4}


def test_a_categorical_declares_its_states_and_their_order():
    grades = pd.Categorical(["high", "low"], ["low", "mid", "high"], ordered=True)
    frame = pd.DataFrame({"Grade": grades, "Kind": grades.as_unordered()})
    found = read_cases(Source(frame=frame), [], discover=True).variables
    assert [(v.states, v.ordered) for v in found] == [(("low", "mid", "high"), True), (("high", "low", "mid"), False)]
    assert tally(Source(frame=frame), [Variable("Grade", ("low", "high"))]).total() == 2


def test_a_frame_s_error_names_the_index():
    frame = pd.DataFrame({"X": ["no", "yse"]}, index=["p1", "p2"])
    assert "index p2: did you mean `yes`?" in str(faults(Source(frame=frame), [Variable("X", ("no", "yes"))])[0])


def test_floats_reach_their_bins_exactly():
    values = np.r_[np.random.default_rng(0).lognormal(0, 9, 1000), 1.234, 950]
    cases = read_cases(Source(frame=pd.DataFrame({"X": values}), decimal=","), [Variable("X", ("a", "b"))], bins={0})
    assert cases.numbers[0].tolist() == sorted(values)


def test_shards_may_differ_in_column_order_and_type(tmp_path):
    pd.DataFrame({"A": ["x", "y"], "B": [1, 2]}).to_parquet(tmp_path / "0.parquet")
    pd.DataFrame({"B": [2.0, None], "A": pd.Categorical(["y", "z"], ["z", "unused", "y"])}).to_parquet(
        tmp_path / "1.parquet"
    )
    pd.DataFrame({"A": [], "B": []}).to_parquet(tmp_path / "2.parquet")
    source = Source(tuple(sorted(tmp_path.iterdir())))
    assert tally(source) == {("x", "1"): 1, ("y", "2"): 2, ("z", None): 1}
    assert [rows.cells.to_pydict() for rows in read_rows(source, [])][1] == {"A": ["y", "z"], "B": ["2", None]}
    assert faults(source, [Variable("A", ("x", "y"))])[0].spans[0].file.endswith("1.parquet, row 2")


def test_a_sheet_with_a_margin_a_title_and_typed_cells(tmp_path):
    day = datetime.date(2024, 2, 1)
    rows = [[], [None, "Survey"], [], [None, "A", "B", "C"], [None, True, 1.0, day], [], [None, "FALSE", "#N/A", day]]
    source = workbook(tmp_path / "data.xlsx", Notes=[["Read me"], ["first"]], Data=rows)
    assert tally(source) == {("true", "1", "2024-02-01"): 1, ("false", None, "2024-02-01"): 1}
    assert places(faults(source, [Variable("A", ("true",))])) == [("unknown-value", 7)]


def test_a_sheet_s_text_is_read_by_its_own_marks_and_its_numbers_as_they_are(tmp_path):
    source = workbook(tmp_path / "data.xlsx", Data=[["X", "Y"], ["1.234", 1.234], [7, 950], ["2,5", "2,5"]])
    numbers = read_cases(source, [Variable(name, ("a", "b")) for name in "XY"], bins={0, 1}).numbers
    assert (numbers[0].tolist(), numbers[1].tolist()) == ([2.5, 7, 1234], [2.5, 950, 1.234])


def test_a_sheet_s_error_is_no_gap(tmp_path):
    assert places(faults(workbook(tmp_path / "data.xlsx", Data=[["X"], [1], ["#DIV/0!"]]))) == [("unknown-value", 3)]


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    source = workbook(
        tmp_path / "data.xlsx", Data=[[], [None, "A", "B"], [None, "x", 1], [None, None, 2], [None, None, 3]]
    )
    book = openpyxl.load_workbook(source.paths[0])
    book.active.merge_cells("B3:B4")
    book.save(source.paths[0])
    assert tally(source) == {("x", "1"): 1, ("x", "2"): 1, (None, "3"): 1}


def test_a_cell_in_the_far_corner_is_refused_before_the_sheet_is_loaded(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "data.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["A", "x"])
        sheet.write("XFD20000", "stray")
    assert faults(Source((tmp_path / "data.xlsx",)))[0].code == "too-large"


def test_the_sheet_is_not_guessed(tmp_path):
    source = workbook(tmp_path / "data.xlsx", One=[["A", "B"], ["x", "x"]], Two=[["A", "C"], ["y", "y"]])
    assert faults(source)[0].code == "which-sheet"
    assert faults(replace(source, sheet="Three"))[0].code == "unknown-sheet"
    assert tally(replace(source, sheet="two")) == {("y", "y"): 1}
    assert tally(source, [Variable("C", ())]) == {("y",): 1}
