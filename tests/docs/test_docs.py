"""The manual is true: its examples run, its links lead somewhere, and it lists every error code."""

import re
import shlex
import shutil
from decimal import Decimal
from pathlib import Path

import pytest
from click.testing import CliRunner

import bnspec
from bnspec.cli.main import bnspec as cli
from bnspec.spec.document import load
from bnspec.spec.models import Spec
from tests.docs import reference
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SECONDS = re.compile(r"\d+\.\d+ s\b")
FIGURE = re.compile(r"\d*\.\d+(?:e[+-]\d+)?")


def is_spec(language, body):
    return language == "yaml" and re.search(r"^bnspec: 1$", body, re.MULTILINE)


def runnable(page):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    return any(language in ("python", "console") or is_spec(language, body) for language, _, body in blocks)


def shows(output, piece):
    """Whether the piece is in the output. Times may be anything, and sampled figures differ a little by platform."""
    output, piece = (" ".join(SECONDS.sub("", text).split()) for text in (output, piece))
    words, figures = FIGURE.split(piece), FIGURE.findall(piece)
    return any(
        list(map(float, found.groups())) == [near(figure) for figure in figures]
        for found in re.finditer(f"(?={f'({FIGURE.pattern})'.join(map(re.escape, words))})", output)
    )


def near(figure):
    """Within 1%, or the last digit shown."""
    return pytest.approx(float(figure), rel=0.01, abs=10.0 ** Decimal(figure).as_tuple().exponent)


def test_a_wrong_figure_is_noticed():
    output = "fit  0.52 s\nauc = 0.7569 on 12 cases"
    assert shows(output, "fit 10.63 s auc = 0.757 on 12")
    assert not shows(output, "auc = 0.7769")
    assert not shows(output, "auc = 0.7569 on 13")


def run_session(body):
    """Each `$ bnspec` line must print the lines shown below it. `...` stands for lines left out."""
    for command, shown in re.findall(r"^\$ bnspec (.*)\n((?:(?!\$ ).*\n)*)", body, re.MULTILINE):
        result = CliRunner().invoke(cli, shlex.split(command, comments=True), catch_exceptions=False)
        assert result.exit_code == (2 if "error[" in shown else 1 if "FAILED" in shown else 0), result.output
        for piece in re.split(r"^ *\.\.\.$", shown, flags=re.MULTILINE):
            assert shows(result.output, piece), result.output


@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.stem)
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch):
    """A block with `title="NAME"` is saved as that file, and `append="NAME"` adds to it. Other specs are built."""
    monkeypatch.chdir(tmp_path)
    for folder in ("specs", "."):
        shutil.copytree(ROOT / "specs", folder, dirs_exist_ok=True)
    names = {}
    for language, options, body in BLOCK.findall(page.read_text("utf-8")):
        if title := re.search(r'title="(.*)"', options):
            Path(title[1]).write_text(body, "utf-8")
        elif added := re.search(r'append="(.*)"', options):
            Path(added[1]).write_text(Path(added[1]).read_text("utf-8") + body, "utf-8")
        elif is_spec(language, body):
            Path("example.yaml").write_text(body, "utf-8")
            assert bnspec.run("example.yaml").ok, body
        elif language == "console":
            run_session(body)
        elif language == "python":
            exec(body, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_part_of_a_spec_has_valid_keys_and_values(page, tmp_path):
    for language, _, body in BLOCK.findall(page.read_text("utf-8")):
        if language == "yaml" and not is_spec(language, body) and body.partition(":")[0] in Spec.model_fields:
            (tmp_path / "part.yaml").write_text(f"bnspec: 1\n{body}", "utf-8")
            assert not load(tmp_path / "part.yaml").problems, body


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_leads_to_every_page():
    linked = re.findall(r"\]\((docs/[^)#]*)", PAGES[0].read_text("utf-8"))
    assert set(PAGES[1:]) <= {ROOT / target for target in linked}


def test_the_reference_is_current():
    assert (ROOT / "docs/reference/keys.md").read_text("utf-8") == reference.page(), (
        "run: python -m tests.docs.reference"
    )


def test_the_error_codes_are_those_of_the_source():
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("bnspec/**/*.py"))
    raised = set(re.findall(r'\b(?:error|warning|unknown_name)\(\s*"([a-z-]+)",', source))
    cells = re.findall(r"^\| (`[^|]*)", (ROOT / "docs/reference/errors.md").read_text("utf-8"), re.MULTILINE)
    assert set(re.findall(r"[a-z-]+", " ".join(cells))) == raised
