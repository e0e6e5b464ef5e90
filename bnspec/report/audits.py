"""What `bnspec check` found, as terminal text and as JUnit XML."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree as ET

from bnspec.core.diagnostics import error
from bnspec.core.files import keep_apart, reading, write_text
from bnspec.pipeline.lock import Audit, lock_path
from bnspec.report.changes import drift_text
from bnspec.report.checks import check_lines

_TAGS = {"failed": "failure", "cannot_run": "error"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def audit_text(audit: Audit) -> str:
    drifted = audit.drift and audit.drift.drifted
    parts = [check_lines(audit.checks)] if audit.checks or not audit.errors else []
    if audit.updated:
        parts.append(f"lock: wrote {audit.lock}")
    elif audit.drift:
        parts.append(f"lock: {'DRIFTED from' if drifted else 'agrees with'} {audit.lock}")
    elif not audit.errors:
        parts.append("lock: none (`--update` writes one)")
    if audit.drift and (details := drift_text(audit.drift)):
        parts.append(textwrap.indent(details, "  "))
    if drifted and not audit.updated:
        parts.append("  if this is meant, accept it with `--update`")
    verdict = "BAD INPUT" if audit.errors else "ok" if audit.ok else "FAILED"
    return "\n".join([f"{audit.spec}: {verdict}", *(textwrap.indent(part, "  ") for part in parts)])


def write_junit(audits: Sequence[Audit], path: Path) -> None:
    keep_apart(path, [read for audit in audits for read in (audit.spec, lock_path(audit.spec), *audit.inputs)])
    # What a spec that did not compile would have read is not known, so only an earlier report is safe to replace.
    if not all(audit.inputs for audit in audits) and path.is_file():
        with reading(path), path.open("rb") as file:
            if (head := file.read(1000)) and b"<testsuite" not in head:
                raise error("would-overwrite", f"`{path}` may be an input", hint="write to another file")
    write_text(path, _junit(audits))


def _junit(audits: Sequence[Audit]) -> str:
    """A suite for each spec. What fails or drifts is a failure. What cannot run, and bad input, is an error."""
    root = ET.Element("testsuites", name="bnspec")
    for audit in audits:
        suite = ET.SubElement(root, "testsuite", name=str(audit.spec), time=f"{audit.seconds:.3f}")
        errors = audit.errors
        _case(suite, "no bad input", 0, "error" if errors else None, "\n\n".join(map(str, errors)))
        for check in audit.checks:
            origin = check.origin
            _case(suite, origin.text, origin.span.line, _TAGS.get(check.status), f"{check.message}\n--> {origin.span}")
        if audit.drift and not audit.updated:
            text = f"the model drifted from {audit.lock}\n{drift_text(audit.drift)}"
            _case(suite, "no drift", 0, "failure" if audit.drift.drifted else None, text)
    for element in (root, *root):
        for name, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(name, str(len(element.findall(f".//{tag}"))))
    ET.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{_NOT_XML.sub(" ", ET.tostring(root, "unicode"))}\n'


def _case(suite: ET.Element, name: str, line: int, tag: str | None, text: str) -> None:
    spec = suite.attrib["name"]
    case = ET.SubElement(suite, "testcase", {"line": str(line)} if line else {}, name=name, classname=spec, file=spec)
    if tag:
        ET.SubElement(case, tag, message=text.partition("\n")[0]).text = text
