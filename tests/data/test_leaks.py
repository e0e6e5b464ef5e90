"""`init --target` leaves out the columns that give the outcome away, and no honest predictor."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import bnspec
from bnspec.cli.main import bnspec as command

RNG, SIZE = np.random.default_rng(0), 300
DIED = RNG.random(SIZE) < 0.3
CAUSE = RNG.choice(["heart", "cancer", "other"], SIZE)
TIMES = RNG.exponential(np.where(DIED, 300, 900)).round()
HONEST = {
    "age": RNG.normal(60 + 8 * DIED, 10).round(),
    "test": np.where(DIED ^ (RNG.random(SIZE) < 0.05), "pos", "neg"),
}


def drafted(folder, columns, target="died", outcome=DIED * 1, rows=SIZE):
    pd.DataFrame(HONEST | columns | {target: outcome})[:rows].to_csv(folder / "cases.csv", index=False)
    arguments = ["init", str(folder / "cases.csv"), "--target", target, "--out", str(folder / "spec.yaml")]
    result = CliRunner().invoke(command, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    return result, set(bnspec.run(folder / "spec.yaml").network.variables)


@pytest.mark.parametrize(
    "columns",
    [
        {"x": np.where(DIED, "dead", "alive")},
        {"x": np.where(DIED, 2, RNG.integers(2, size=SIZE))},
        {"x": np.where(DIED ^ (np.arange(SIZE) < 2), "dead", "alive")},
        {"x": np.where(RNG.random(SIZE) < 0.4, "", np.where(DIED, "D", "A"))},
        {"x": np.where(DIED, CAUSE, "none")},
        {"x": np.where(DIED & (RNG.random(SIZE) < 0.7), CAUSE, "")},
        {"x": np.where(DIED, TIMES, np.nan)},
        {"x": np.where(DIED, -1, 1) * RNG.uniform(0, 1000, SIZE).round(1) + 2500},
        *(
            {name: TIMES}
            for name in ["time", "dtime", "futime", "rfstime", "OS_MONTHS", "days_to_death", "Follow-up (days)"]
        ),
    ],
)
def test_a_leak_is_left_out_until_its_lines_are_put_back(tmp_path, columns):
    result, kept = drafted(tmp_path, columns)
    assert kept == {*HONEST, "died"}
    assert "warning[leak]" in result.stderr
    assert "answer the questions" not in result.stdout
    before, _, after = (tmp_path / "spec.yaml").read_text().partition("# LEFT OUT")
    lines, _, rest = after.partition("\n  died:")
    (tmp_path / "spec.yaml").write_text(before + "#" + lines.replace("\n  # ", "\n  ") + "\n  died:" + rest)
    assert set(bnspec.run(tmp_path / "spec.yaml").network.variables) == {*HONEST, *columns, "died"}


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"Time": TIMES}, {"target": "Status", "outcome": np.where(DIED, "bad", "good")}),
        ({"time_to_treatment": TIMES, "years_smoked": TIMES}, {}),
        ({"x": np.where(RNG.random(SIZE) < np.where(DIED, 0.9, 0.2), CAUSE, "")}, {}),
        ({"x": np.where(DIED, "a", "b")}, {"rows": 10}),
    ],
)
def test_a_good_predictor_stays(tmp_path, columns, options):
    result, kept = drafted(tmp_path, columns, **options)
    assert kept >= {*HONEST, *columns}
    assert "leak" not in result.stderr


@pytest.mark.parametrize(
    "column", [np.where(DIED ^ (np.arange(SIZE) < 2), "pos", "neg"), RNG.normal(6 * DIED, 1).round(2)]
)
def test_a_near_perfect_test_or_measurement_stays_with_a_warning(tmp_path, column):
    result, kept = drafted(tmp_path, {"x": column})
    assert "x" in kept
    assert "`x` may give the outcome away" in result.stderr
