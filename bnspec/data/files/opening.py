"""Opens each of a source's files with the reader for its kind."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from bnspec.core.diagnostics import error
from bnspec.core.files import reading
from bnspec.data.files.batches import DataFile
from bnspec.data.files.source import Source

MOST_COLUMNS = 20_000
# Formats that are not read, each with its extensions and a pattern of its first bytes.
_OTHERS = {
    "an OpenDocument spreadsheet": (".ods .fods", rb"PK.{28}mimetypeapplication/vnd.oasis"),
    "a binary Excel workbook": (".xlsb", None),
    "a Numbers spreadsheet": (".numbers", None),
    "a Word document": (".doc .docx", None),
    "a PDF document": (".pdf", rb"%PDF-"),
    "a SAS file": (".sas7bdat .xpt", rb"HEADER RECORD\*{7}"),
    "an SPSS portable file": (".por", None),
    "an R data file": (".rds .rda .rdata", rb"RD[AX][23]\n"),
    "a MATLAB file": (".mat", rb"MATLAB \d\.\d MAT"),
    "an Arrow file": (".feather .arrow", rb"ARROW1\0"),
    "an HDF5 or NetCDF file": (".h5 .hdf5 .nc", rb"\x89HDF"),
    "a Python pickle or array": (".pkl .pickle .npy .npz", rb"\x80[\x04\x05]\x95|\x93NUMPY"),
    "a database": (".sqlite .duckdb .mdb .accdb .dbf", rb"SQLite format 3"),
    "JSON": (".json .jsonl .ndjson", rb'\s*(\[\s*)?\{\s*"'),
    "XML or HTML": (".xml .html .htm", rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)"),
    "an archive": (".zip .7z .rar .tar .bz2 .xz .zst", rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd"),
}


def open_files(source: Source, wanted: Collection[str]) -> Iterator[DataFile]:
    """Each file in turn. The `wanted` columns help to find the sheet and the header."""
    if source.frame is not None:
        from bnspec.data.files.frame import open_frame

        yield replace(open_frame(source.frame), decimal=source.decimal)
        return
    for path in source.paths:
        opened = _open(path, source, wanted)
        if len(opened.names) > MOST_COLUMNS:
            raise error("too-large", f"`{path}` has more than {MOST_COLUMNS:,} columns", *source.spans)
        if {"IDnum", "NumCases"} <= set(opened.names):  # Netica's cases, in a table of another kind
            opened = replace(opened, weight="NumCases", identifier="IDnum", has_indices=True)
        yield replace(opened, decimal=source.decimal)


def _open(path: Path, source: Source, wanted: Collection[str]) -> DataFile:
    with reading(path, *source.spans), path.open("rb") as file:
        start = file.read(128)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    for kind, (suffixes, pattern) in _OTHERS.items():
        if suffix in suffixes.split() or (pattern and re.match(pattern, start, re.DOTALL)):
            hint = "save the table as CSV, xlsx or Parquet"
            raise error("unknown-format", f"`{path}` is {kind}, which is not read as data", *source.spans, hint=hint)
    # The first bytes say what a file is more reliably than its name.
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from bnspec.data.files.workbook import open_workbook

        _refuse(path, source, "a workbook", "encoding", "separator")
        return open_workbook(path, source, wanted)
    if start.startswith(b"PAR1\x15") or path.suffix.lower() == ".parquet":
        from bnspec.data.files.parquet import open_parquet

        _refuse(path, source, "a Parquet file", "encoding", "separator", "sheet", "skip")
        return open_parquet(path, source)
    is_spss = start.startswith((b"$FL2@(#)", b"$FL3@(#)")) or suffix in (".sav", ".zsav")
    if is_spss or start.startswith(b"<stata_dta>") or suffix == ".dta":
        from bnspec.data.files.statistical import open_statistical

        program = "SPSS" if is_spss else "Stata"
        _refuse(path, source, f"from {program}", "separator", "sheet", "skip")
        return open_statistical(path, source, program)
    if suffix == ".arff" or start.lower().startswith(b"@relation"):
        from bnspec.data.files.arff import open_arff

        _refuse(path, source, "an ARFF file", "separator", "sheet", "skip")
        return open_arff(path, source)
    if (suffix == ".cas" or b"~->[CASE-1]->~" in start) and source.separator is None:
        from bnspec.data.files.netica import open_netica

        _refuse(path, source, "a case file", "sheet")
        return open_netica(path, source)
    from bnspec.data.files.delimited import open_delimited

    _refuse(path, source, "a text file", "sheet")
    return open_delimited(path, source, wanted)


def _refuse(path: Path, source: Source, kind: str, *options: str) -> None:
    for option in options:
        if getattr(source, option) is not None:
            raise error("unused-option", f"`{option}` does not apply to `{path}`, which is {kind}", *source.spans)
