import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from bnspec.core.diagnostics import BnspecError, error
from bnspec.core.variable import Variable
from bnspec.data.coding.rows import read_rows
from bnspec.data.files.source import Source
from bnspec.data.files.write import labelled, write_rows

STATES = (
    "01",
    "1",
    "NA",
    "=1+1",
    "TRUE",
    "true",
    'a "b", c',
    "x;y",
    " pad ",
    "two\nlines",
    "é",
    "<r><t>x</t></r>",
    "_x0041_",
    "1,234",
)
VARIABLES = [Variable("=A, first", STATES), Variable("B", ("no", "yes"))]
CODES = np.array([np.arange(len(STATES) + 1), np.arange(len(STATES) + 1) % 2], np.uint8)
SUFFIXES = ["csv", "tsv", "csv.gz", "parquet", "xlsx"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_what_is_written_reads_back_as_the_same_states(tmp_path, suffix):
    paths = [tmp_path / f"{name}.{suffix}" for name in "ab"]
    for path in paths:
        write_rows(path, [labelled(VARIABLES, CODES[:, :4]), labelled(VARIABLES, CODES[:, 4:])])
    assert np.hstack([rows.codes for rows in read_rows(Source((paths[0],)), VARIABLES)]).tolist() == CODES.tolist()
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_pandas_reads_the_same_text_and_numbers(tmp_path):
    shares = np.random.default_rng(0).random(len(STATES)) ** 40
    write_rows(tmp_path / "a.csv", [pa.record_batch({"State": STATES, "p": shares})])
    frame = pd.read_csv(tmp_path / "a.csv", dtype=str, keep_default_na=False)
    assert tuple(frame["State"].replace("'=1+1", "=1+1")) == STATES
    assert list(map(float, frame["p"])) == shares.tolist()


def test_text_in_a_csv_file_is_never_a_formula(tmp_path):
    write_rows(tmp_path / "a.csv", [pa.record_batch({"=A": ["@SUM(A1)", "+cmd|x", "-2+f(1)", "-1", "+ve", "="]})])
    assert (tmp_path / "a.csv").read_text().split() == ["'=A", "'@SUM(A1)", '"\'+cmd|x"', "'-2+f(1)", "-1", "+ve", "="]


def test_text_in_a_workbook_is_never_a_formula(tmp_path):
    write_rows(tmp_path / "a.xlsx", [pa.record_batch({"=A": ["=1+1", "{=A1}", "007"], "p": [0.5, 1, None]})])
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (text, "s") for text in ("=A", "=1+1", "{=A1}", "007")
    ]
    assert [cell.value for cell in sheet["B"]] == ["p", 0.5, 1, None]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failure_leaves_the_old_file_whole(tmp_path, suffix):
    def batches():
        yield labelled(VARIABLES, CODES)
        raise error("unknown-value", "a later row is bad")

    path = tmp_path / f"a.{suffix}"
    path.write_text("old")
    with pytest.raises(BnspecError, match="later row"):
        write_rows(path, batches())
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_standard_output_is_csv(capsysbinary):
    write_rows(None, [labelled(VARIABLES[1:], CODES[1:, :2])])
    assert capsysbinary.readouterr().out == b"B\nno\nyes\n"


def test_refusals(tmp_path):
    with pytest.raises(BnspecError, match="unknown-format"):
        write_rows(tmp_path / "a.doc", [])
    with pytest.raises(BnspecError, match="too-large"):
        write_rows(tmp_path / "a.xlsx", [labelled(VARIABLES, np.zeros((2, 1_048_576), np.uint8))])
