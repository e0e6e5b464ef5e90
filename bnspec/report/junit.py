"""What `bnspec check` found, as JUnit XML."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree as ET

from bnspec.core.diagnostics import error
from bnspec.core.files import keep_apart, reading, write_text
from bnspec.evaluation.lock import CheckedSpec, lock_path
from bnspec.report.terminal.drift import drift_text

_TAGS = {"failed": "failure", "cannot_run": "error"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(results: Sequence[CheckedSpec], path: Path) -> None:
    keep_apart(path, [read for checked in results for read in (checked.spec, lock_path(checked.spec), *checked.inputs)])
    # What a spec that did not compile would have read is not known, so only an earlier report is safe to replace.
    if not all(checked.inputs for checked in results) and path.is_file():
        with reading(path), path.open("rb") as file:
            if (head := file.read(1000)) and b"<testsuite" not in head:
                raise error("would-overwrite", f"`{path}` may be an input", hint="write to another file")
    write_text(path, _junit(results))


def _junit(results: Sequence[CheckedSpec]) -> str:
    """A suite for each spec. What fails or drifts is a failure. What cannot run, and bad input, is an error."""
    root = ET.Element("testsuites", name="bnspec")
    for checked in results:
        suite = ET.SubElement(
            root, "testsuite", name=str(checked.spec), file=str(checked.spec), time=f"{checked.seconds:.3f}"
        )
        errors = checked.errors
        _case(suite, "no bad input", "error" if errors else None, "\n\n".join(map(str, errors)))
        for check in checked.checks:
            origin = check.origin
            _case(suite, origin.text, _TAGS.get(check.status), f"{check.message}\n--> {origin.span}")
        for name in checked.drift.skipped if checked.drift else ():
            _case(suite, name, "skipped", "the batch lacks a column that this needs")
        if checked.drift and not checked.updated:
            text = f"{drift_text(checked.drift)}\n--> {checked.lock}"
            _case(suite, "no drift", "failure" if checked.drift.drifted else None, text)
    for element in (root, *root):
        for name, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(name, str(len(element.findall(f".//{tag}"))))
    ET.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{_NOT_XML.sub(" ", ET.tostring(root, "unicode"))}\n'


def _case(suite: ET.Element, name: str, tag: str | None, text: str) -> None:
    case = ET.SubElement(suite, "testcase", name=name, classname=suite.attrib["name"])
    if tag:
        ET.SubElement(case, tag, message=text.partition("\n")[0]).text = text
