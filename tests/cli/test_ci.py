"""What continuous integration reads and runs: Markdown, JUnit and the pre-commit hooks."""

import re
from pathlib import Path
from xml.etree import ElementTree as ET

import pytest
import yaml
from markdown_it import MarkdownIt

from tests.cli.test_commands import SPEC, call, folder, write  # noqa: F401
from tests.support import ROOT


def test_markdown_has_the_verdict_and_keeps_names_as_text():
    name = "<b>@x|[y](z)`*"
    spec = SPEC.replace("void", f"'{name}'") + f"  - P(Test=`{name.replace('`', '``')}` | Ill=no) > 0.5\n"
    write("a.yaml", spec)
    call("check", "a.yaml", "--update", status=1)
    write("a.yaml", spec.replace(f"pos: 0.2, '{name}': 0", f"pos: 0.1, '{name}': 0.1"))
    checked = call("check", "a.yaml", "--markdown", status=1).stdout
    for text in (checked, call("diff", "a.lock.json", "a.yaml", "--markdown").stdout):
        page = ET.fromstring(f"<div>{MarkdownIt().enable('table').render(text).replace('<br>', '<br/>')}</div>")
        assert not page.findall(".//a") + page.findall(".//b") + page.findall(".//em")
        assert "<b>@x|[y](z)" in page.find("pre/code").text
    assert checked.startswith("### `a.yaml`: FAILED\n\n**Lock:** DRIFTED from `a.lock.json`: the spec changed\n")
    assert MarkdownIt().enable("table").render(checked).count("<td>") == 6
    assert "No differences" in call("diff", "a.yaml", "a.yaml", "--markdown").stdout
    call("check", "a.yaml", "--markdown", "--json", status=2)


def test_junit_has_only_what_the_schema_of_jenkins_allows():
    counts = {"name", "tests", "failures", "errors", "time"}
    allowed = {"testsuites": counts, "testsuite": counts | {"file"}, "testcase": {"name", "classname", "time"}}
    write("a.yaml", SPEC + "  - P(Ill=yes) < 0.3\n  - rows > 1\n")
    call("check", "a.yaml", "--junit", "j.xml", status=1)
    elements = list(ET.parse("j.xml").iter())
    assert {element.tag for element in elements} == {*allowed, "failure", "error"}
    for suite in (element for element in elements if element.tag == "testsuite"):
        assert counts <= set(suite.attrib)
        assert re.fullmatch(r"\d+\.\d{3}", suite.attrib["time"])
        assert all(case.tag == "testcase" and case.attrib["name"] for case in suite)
    assert all(set(element.attrib) <= allowed.get(element.tag, {"message"}) for element in elements)


@pytest.mark.parametrize("hook", yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text()), ids=lambda h: h["id"])
def test_a_hook_passes_over_other_yaml_but_no_broken_spec(hook):
    Path("specs").mkdir()
    others = {
        "specs/api.yaml": "name: api\ndata: [1]\nservices:\n  bnspec:\n    image: x\n",
        "specs/chart.yml": "{{ if .x }}\n\t- [",
        "specs/empty.yaml": "",
    }
    for name, text in (others | {"specs/a.yaml": "\ufeff" + SPEC, "specs/b.yaml": SPEC + "  - [\n"}).items():
        write(name, text)
        assert re.search(hook["files"], name)
    program, *command = hook["entry"].split()
    assert program == "bnspec"
    assert not call(*command, *others).output
    assert call(*command, *others, "specs/a.yaml").stdout.startswith("specs/a.yaml: ")
    assert "specs/b.yaml" in call(*command, *others, "specs/b.yaml", status=2).stderr
