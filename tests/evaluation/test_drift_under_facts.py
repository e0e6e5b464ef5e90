"""A sampled estimate is no drift by itself, and hides no edit."""

import pytest
import yaml
from click.testing import CliRunner

from bnspec.cli.main import bnspec as command
from tests.support import ROOT

SPEC = yaml.load((ROOT / "specs/reservoir.yaml").read_text(), yaml.BaseLoader)
PREVALENCE = {"bnspec": 1, "variables": {"D": ["no", "yes"]}, "facts": ["P(D=yes) = 2%"]}


@pytest.mark.parametrize(
    ("spec", "edit", "status"),
    [
        (SPEC, {"facts": SPEC["facts"][::-1]}, 0),
        (SPEC, {"facts": SPEC["facts"][::-1], "seed": 5}, 0),
        (SPEC, {"tables": {"Summer": {"p": {"cool": 0.602, "warm": 0.398}}}, "seed": 5}, 1),
        (PREVALENCE, {"facts": ["P(D=yes) = 2.1%"]}, 1),
    ],
)
def test_only_an_edit_is_drift(spec, edit, status, tmp_path):
    for written, options, wanted in (spec, ["--update"], 0), (spec | edit, [], status):
        (path := tmp_path / "a.yaml").write_text(yaml.safe_dump(written, sort_keys=False))
        result = CliRunner().invoke(command, ["check", str(path), *options], catch_exceptions=False)
        assert result.exit_code == wanted, result.output
