"""A risk model's figures lie near 0 and near 1, and must keep their digits when they are shown."""

import math
from pathlib import Path

import pytest
from click.testing import CliRunner

import bnspec
from bnspec.cli.main import bnspec as cli
from bnspec.report.wording import interval, significant

SPEC = """
bnspec: 1
variables: {Pump: [ok, failed], Valve: [ok, failed], Flood: [no, yes]}
tables:
  Pump: {p: {ok: 0.99999, failed: 0.00001}}
  Valve: {p: {ok: 0.99998, failed: 0.00002}}
  Flood: {and: [Pump=failed, Valve=failed]}
outputs: [P(Pump=ok)]
"""


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.yaml").write_text(SPEC)


def lines(*arguments):
    return [" ".join(line.split()) for line in CliRunner().invoke(cli, arguments).stdout.splitlines()]


def bits(p):
    """The entropy of a rare event, to first order."""
    return p * math.log2(math.e / p)


def test_the_sensitivity_table():
    assert lines("query", "a.yaml", "P(Flood=yes)", "--sensitivity") == [
        "Flood=yes has probability 2e-10",
        "",
        "observing bits lowest at highest at",
        f"Pump {bits(2e-10) - 1e-5 * bits(2e-5):.3g} 0.0000 ok 2e-05 failed",
        f"Valve {bits(2e-10) - 2e-5 * bits(1e-5):.3g} 0.0000 ok 1e-05 failed",
        "",
        "table cell value slope odds halved odds doubled",
        "P(Pump=ok) 0.99999 -2e-05 4e-10 1e-10",
        "P(Valve=ok) 0.99998 -1e-05 4e-10 1e-10",
    ]


def test_the_variables_are_ranked_however_rare_the_event():
    Path("a.yaml").write_text(
        SPEC.replace("0.99999, failed: 0.00001", "0.9999999, failed: 1e-7").replace(
            "0.99998, failed: 0.00002", "0.99999999999, failed: 1e-11"
        )
    )
    information = bnspec.read("a.yaml").sensitivity("Flood", "yes")[0]["information"]
    assert list(information.index) == ["Valve", "Pump"]
    assert information.tolist() == pytest.approx([1e-18 * math.log2(1e11), 1e-18 * math.log2(1e7)], rel=1e-6, abs=0)


def test_a_reliability_is_not_shown_as_certain():
    assert "P(Pump=ok) 0.99999 0.99999 0.99999" in lines("run", "a.yaml")
    values = 1, 1 - 1e-15, 0.99999972, -0.99996, 0.12345678, 1.00001
    assert [*map(significant, values)] == ["1", "1", "0.99999972", "-0.99996", "0.1235", "1"]


def test_the_interval_of_a_rare_event_has_both_its_ends():
    assert interval(1e-11, 5e-10) == "1e-9%\N{EN DASH}5e-8%"
    assert interval(0.3, 0.3 + 1e-12) == "30.0%"
