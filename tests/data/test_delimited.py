import csv
import gzip
import io
import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bnspec.core.diagnostics import BnspecError
from bnspec.core.variable import Variable
from bnspec.data.coding.read import read_cases
from bnspec.data.coding.rows import locate, read_rows
from bnspec.data.files import blocks
from bnspec.data.files.source import Source
from tests.data.support import faults, places, tally

CLEAN = "City,Dose,Smoker\nZürich,0.5,true\nGenève,1,false\nZürich,1,true\nZürich,1,true\nBern,,false\n"
ROWS = Counter(
    {("Zürich", "0.5", "true"): 1, ("Genève", "1", "false"): 1, ("Zürich", "1", "true"): 2, ("Bern", None, "false"): 1}
)
DECLARED = [
    Variable("City", ("Zürich", "Genève", "Bern")),
    Variable("Dose", ("0.5", "1")),
    Variable("Smoker", ("false", "true")),
]
AB = [Variable("A", ("no", "yes")), Variable("B", ("no", "yes"))]
WAYS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "a line that names the separator": "sep=;\n" + CLEAN.replace(",", ";"),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "title": "Survey, 2024\n\n" + CLEAN.replace("\n", ",\n"),
    "padded title": "Survey of smokers,,\n,,\n" + CLEAN,
    "comments": "# made by hand\n# units: mg\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("false\n", "false\n\n,,\n  \n"),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",true", ', "true"'),
    "letter case": CLEAN.replace("Zürich", "ZÜRICH", 1).replace("true", "TRUE").replace("false", "FALSE"),
    "floats": CLEAN.replace(",1,", ",1.0,", 2).replace("0.5", "5e-1"),
    "row labels": "".join(f"{r or ''},{line}\n" for r, line in enumerate(CLEAN.splitlines())),
    "separators after the rows": CLEAN.replace("e\n", "e,,\n"),
    "separators after the header": CLEAN.replace("Smoker", "Smoker,,"),
}


@pytest.mark.parametrize("variables", [DECLARED, ()], ids=["declared", "discovered"])
@pytest.mark.parametrize("way", WAYS)
def test_ways_of_saving_give_the_same_cases(saved, way, variables):
    assert tally(saved(WAYS[way]), variables) == ROWS


def test_headers_match_in_another_case_unless_both_cases_are_variables(saved):
    assert tally(saved(CLEAN.replace("City", " CITY")), DECLARED) == ROWS
    both = [Variable("a", ("1", "2")), Variable("A", ("1", "2"))]
    assert tally(saved("A,a\n1,2\n"), both) == {("2", "1"): 1}
    assert faults(saved("A,b\n1,2\n"), both)[0].code == "missing-column"


def test_a_named_encoding_and_separator(saved):
    source = saved("Имя:B\nлифт:x\n".encode("cp1251"), encoding="cp1251", separator=":")
    assert tally(source) == {("x", "лифт"): 1}


def test_an_unknown_value_is_shown_at_its_true_line_with_the_nearest_state(saved):
    source = saved('Title\n\nNote,A,B\n"two\nlines",no,no\n\n"and\nmore",yes,yse\n,maybe,no\n,no,yse\n')
    first, second = faults(source, AB)
    assert ("`maybe`" in first.message, first.spans[0].line, first.spans[0].column) == (True, 9, 2)
    span = second.spans[0]
    assert (span.line, span.column, span.length, span.label) == (8, 11, 3, "did you mean `yes`?")


def test_errors_are_capped(saved):
    names = [f"X{v}" for v in range(30)]
    rows = [",".join(names), *(",".join([f"bad{r}"] * 30) for r in range(500))]
    assert len(faults(saved("\n".join(rows)), [Variable(name, ("no", "yes")) for name in names])) == 20


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A,B\nno,no\nno\nyes,no\nno,no,no\nno,no\n", [("ragged-row", 3), ("ragged-row", 5)]),
        ("A,B\nno,no,\nno,no,yes\n", [("ragged-row", 3)]),
        ("A,B,A\nno,no,no\n", [("repeated-column", 1)]),
        ("A,B\nno,no\nA,B\nyes,no\n", [("repeated-header", 3)]),
        ('A,B\nno,no\nno,"yes\nno,no\n', [("open-quote", 3)]),
        ('A,B,Note\nno,no,"big\nyes,no,"small\nno,no,\n', [("open-quote", 2)]),
        ("id,A,B\n1,no,no\n2,no,yes\nTotal,,\n", [("not-a-case", 4)]),
        ("id,A,B\n1,no,no\n2,no,yes\n\nSource: a survey,,\n", [("not-a-case", 5)]),
    ],
)
@pytest.mark.parametrize("variables", [AB, ()], ids=["declared", "discovered"])
def test_rows_that_are_no_cases_are_refused_at_their_line(saved, text, expected, variables):
    assert places(faults(saved(text), variables)) == expected


@pytest.mark.parametrize(
    ("content", "options", "code"),
    [
        ("", {}, "no-rows"),
        ("A,B\n", {}, "no-rows"),
        (b"A,B\n\0\1\2", {}, "not-text"),
        (gzip.compress(b"A,B\nno,no\n" * 9, mtime=0)[:-9], {}, "cannot-read"),
        (b"A,B\n\xff,no\n", {"encoding": "utf-8"}, "bad-encoding"),
        ("A,B\nno,no\n", {"encoding": "hex"}, "bad-encoding"),
        ("A,B\nno,no\n", {"separator": "::"}, "bad-separator"),
        ("A,B\nno,no\n", {"sheet": "one"}, "unused-option"),
        (b"PK\3\4 cut short", {}, "cannot-read"),
        (b"PAR1\x15 cut short", {}, "cannot-read"),
    ],
)
def test_unreadable_files(saved, content, options, code):
    assert [fault.code for fault in faults(saved(content, **options), AB)] == [code]


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("A,B\n1,5,2,7\n3,5,4,8\n", "ragged-row"),
        ("A,,\nx,y,z\nx,q,z\np,y,r\n", "nameless-column"),
        ("x,y,z\nx,q,z\np,y,r\n", "no-header"),
    ],
)
def test_a_case_is_never_taken_for_the_header(saved, text, code):
    assert faults(saved(text))[0].code == code


def test_states_that_look_like_a_header_or_a_total_are_cases_where_declared(saved):
    knee = [Variable("A", ("A", "Total")), Variable("B", ("B", "x"))]
    assert tally(saved("A,B\nA,B\nA,x\nTotal,x\n"), knee).total() == 3


def test_a_row_with_nothing_known_is_a_case_and_an_empty_row_is_not(saved):
    assert tally(saved("id,A,B\n1,no,no\n2,,\n,,\n"), AB) == {("no", "no"): 1, (None, None): 1}


def test_a_single_column_may_hold_other_separators(saved):
    assert tally(saved("A\nx;y\nz\nz\n")) == {("x;y",): 1, ("z",): 2}


def test_rows_keep_their_order_and_cells_and_may_lack_columns(saved):
    source = saved("id;b\n007;YES\n008;\n009;no\n")
    (rows,) = read_rows(source, AB)
    assert (rows.codes.tolist(), rows.present) == ([[2, 2, 2], [1, 2, 0]], (1,))
    assert rows.cells.to_pydict() == {"id": ["007", "008", "009"], "b": ["YES", "", "no"]}


def test_locate_skips_rows_that_stand_for_no_case(saved):
    source = saved("A,B,n\nyes,no,0\n\nno,no,3\nyes,no,1\n", weight="n")
    assert locate(source, AB, ((0, 1), (1, 0))).line == 5


def test_a_small_file_is_read_without_pandas_or_numba(saved):
    script = (
        "import sys, pathlib; from bnspec.data.coding import read as cases\n"
        "from bnspec.data.files import source; from bnspec.data.drafting import draft\n"
        "path = pathlib.Path(sys.argv[1]); draft.draft(path, path)\n"
        "cases.read_cases(source.Source((path,)), [], discover=True).coded()\n"
        "print(sorted({'pandas', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, saved(CLEAN).paths[0]], text=True).strip() == "[]"


cells = st.text('ab",;\n é', max_size=6).map("x{}x".format)


@settings(max_examples=80)
@given(
    st.lists(st.tuples(cells, cells), min_size=1, max_size=30),
    st.integers(24, 90),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_blocks_of_any_size_hold_what_the_csv_module_wrote(tmp_path_factory, rows, size, encoding):
    text = io.StringIO()
    csv.writer(text).writerows([("A", "B"), *rows])
    path = tmp_path_factory.getbasetemp() / "blocks.csv"
    path.write_bytes(text.getvalue().encode(encoding))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", size)
        batches = [batch.cells for batch in read_rows(Source((path,), separator=","), [])]
    assert [tuple(row.values()) for batch in batches for row in batch.to_pylist()] == rows


def test_many_blocks_give_the_same_cases_and_lines_on_any_number_of_threads(saved, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 200)
    text = CLEAN + CLEAN.partition("\n")[2] * 99
    for jobs in (1, 3):
        assert tally(saved(text), jobs=jobs) == {row: 100 * count for row, count in ROWS.items()}
        assert places(faults(saved(text + "Basel,1,true\n" * 50), DECLARED, jobs=jobs)) == [("unknown-value", 502)]


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([*'AB,,;\t\n\n\r"" 1.#é', "no", "1,234", "sep=", "\ufeff", "Total", "9e999"]), max_size=25)
)
def test_any_text_gives_cases_or_a_diagnostic(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes("".join(pieces).encode())
    try:
        assert read_cases(Source((path,)), [], discover=True).count > 0
    except BnspecError as failure:
        assert str(failure).startswith("error[")
