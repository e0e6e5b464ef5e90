"""Influences are spelled out with their end states, and discounted counts go by their own name."""

import pandas as pd
import pytest

from bnspec.pipeline.load import load_spec
from bnspec.report.terminal.plan import outline, plan_text
from tests.report.test_page import cases, report

VARIABLES = {
    "Load": ["light", "heavy"],
    "Rust": ["no", "yes"],
    "Pipe": {"states": ["failed", "worn", "ok"], "ordered": True},
}


@pytest.mark.parametrize(
    ("said", "words"),
    [
        ({"constraints": ["Load increases Pipe"]}, "from failed towards ok."),
        ({"constraints": ["Load decreases Pipe when Rust=yes"]}, "from ok towards failed, where Rust is yes."),
        (
            {"tables": {"Pipe": {"ranked": {"weights": {"Load": 1, "Rust": 1}, "variance": 0.1}}}},
            "from failed towards ok.",
        ),
    ],
)
def test_a_list_in_the_wrong_order_shows(said, words, tmp_path):
    spec, sentence = (
        {"bnspec": 1, "variables": VARIABLES} | said,
        f"As Load goes from light to heavy, Pipe shifts {words}",
    )
    assert sentence in plan_text(outline(load_spec(spec).plan))
    assert sentence in report(tmp_path, spec)["v2"]


def test_a_table_that_runs_both_ways_is_not_called_an_influence():
    rows = {"Pipe=worn": {"no": 0, "yes": 1}}
    spec = {"bnspec": 1, "variables": VARIABLES, "tables": {"Rust": {"given": rows, "p": {"no": 1, "yes": 0}}}}
    assert "shifts" not in plan_text(outline(load_spec(spec).plan))


@pytest.mark.parametrize("gaps", [0, 30])
def test_only_plain_counts_are_called_cases_seen(gaps, tmp_path):
    frame = cases(["A", "B"], {"no no": 40, "yes yes": 40})
    frame = pd.concat([frame, cases(["A", "B"], {"? yes": gaps})])
    spec = {
        "variables": {"A": ["no", "yes"], "B": ["no", "yes"]},
        "edges": ["A -> B"],
        "constraints": ["A decreases B"],
    }
    page = report(tmp_path, spec, frame)
    assert ("cases seen" in page.html) == (not gaps)
    assert ("effective cases" in page["attention"]) == ("Effective cases" in page["v1"]) == bool(gaps)
