"""`run`, `validate`, `init`, `convert` and `schema`, as a user types them."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from click.testing import CliRunner

from bnspec.cli.main import bnspec
from tests.support import ROOT

EXAMPLES = sorted(path.stem for path in ROOT.glob("specs/*.yaml"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "mes modèles").mkdir()
    monkeypatch.chdir(tmp_path / "mes modèles")


def call(*arguments, status=0):
    result = CliRunner().invoke(bnspec, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def conforms(value, kind):
    jsonschema.validate(value, json.loads((ROOT / f"schemas/{kind}.schema.json").read_text()))


@pytest.mark.parametrize("kind", ["spec", "model", "run"])
def test_the_stored_schemas_are_current(kind):
    stored = json.loads((ROOT / f"schemas/{kind}.schema.json").read_text())
    assert json.loads(call("schema", kind).stdout) == stored, f"run: bnspec schema {kind} > schemas/{kind}.schema.json"


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs_and_everything_fits_its_schema(name):
    call("init", "--example", name, "--out", "mine.yaml")
    conforms(yaml.safe_load(Path("mine.yaml").read_text()), "spec")
    assert Path("mine.yaml").read_text().startswith("# yaml-language-server: $schema=spec.schema.json\n")
    printed = json.loads(call("run", "mine.yaml", "--json").stdout)
    assert printed == json.loads(Path(f"build/{name}/run.json").read_text())
    conforms(printed, "run")
    conforms(json.loads(Path(f"build/{name}/model.json").read_text()), "model")


@pytest.mark.parametrize("text", ["bnspec: 1\nvariabels: {}", "bnspec: 1\npipeline: lern", "variables: {A: [a]}"])
def test_the_schema_refuses_what_the_compiler_does(text):
    with pytest.raises(jsonschema.ValidationError):
        conforms(yaml.safe_load(text), "spec")


def test_init_overwrites_nothing():
    Path("coma.csv").write_text("mine")
    assert "would-overwrite" in call("init", "--example", "coma", status=2).stderr
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("coma.csv", "mine")]


def test_a_drafted_spec_runs():
    call("init", ROOT / "specs/penguins.csv", "--out", "models/draft.yaml")
    assert "344 cases" in call("run", "models/draft.yaml").stdout


def test_exit_statuses():
    Path("bad.yaml").write_text("bnspec: 1\nvariables: {A: [no, yes]}\nedges: [A -> B]")
    Path("fails.yaml").write_text("bnspec: 1\nvariables: {A: [no, yes]}\nchecks: [P(A=yes) > 0.9]")
    result = call("run", "bad.yaml", "--json", status=2)
    assert "bad.yaml:3:14" in result.stderr
    assert json.loads(result.stdout)["diagnostics"][0]["code"] == "unknown-variable"
    assert not Path("build").exists()
    assert "FAILED" in call("run", "fails.yaml", status=1).stdout
    assert call("validate", "bad.yaml", "absent.yaml", "fails.yaml", status=2).stdout.endswith("fails.yaml: valid\n")


def test_a_name_cannot_lead_out_of_the_build_folder():
    Path("spec.yaml").write_text("bnspec: 1\nname: ../../out\nvariables: {A: [no, yes]}")
    call("run", "spec.yaml")
    assert len(list(Path("build").glob("*/model.json"))) == 1


def test_the_plan_shows_what_an_influence_stands_for():
    printed = call("validate", "--plan", ROOT / "specs/coma.yaml").stdout
    assert "P(Coma=yes | Tumour=no, Calcium=raised) <= P(Coma=yes | Tumour=yes, Calcium=raised)" in printed


def test_convert_never_writes_over_its_input():
    call("convert", ROOT / "specs/simulators/plant.yaml", "plant.bif")
    before = Path("plant.bif").read_bytes()
    Path("link.bif").symlink_to("plant.bif")
    call("convert", "plant.bif", "link.bif", status=2)
    assert Path("plant.bif").read_bytes() == before


def test_help_imports_no_machinery():
    program = "import sys, bnspec.cli.main; print({'numpy', 'pydantic', 'yaml', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "set()\n"
