"""Rows and hidden variables that no case settles do not pass for evidence, however the model is asked."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner

import bnspec
from bnspec.cli.main import bnspec as command
from bnspec.core.model import Model
from bnspec.core.support import Support
from bnspec.core.variable import Variable
from bnspec.inference import rows
from bnspec.inference.bearing import requisite_tables
from bnspec.inference.guesses import guesses
from bnspec.inference.query import Query

FLAG = ["no", "yes"]
RARE = pd.DataFrame({"A": "no", "B": ["no"] * 99 + ["yes"]})
LINK = {"bnspec": 1, "variables": {"A": FLAG, "B": FLAG}, "edges": ["A -> B"]}
GUESS = "100% of this rests on rows of `B` that no case shows, such as `A=yes`"


def cli(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


def saved(folder, spec, frame):
    """The spec's file, and that of its model."""
    frame.to_csv(folder / "cases.csv", index=False)
    (folder / "spec.yaml").write_text(yaml.safe_dump(spec | {"data": "cases.csv"}))
    bnspec.run(folder / "spec.yaml").save(folder)
    return folder / "spec.yaml", folder / "model.json"


@pytest.mark.parametrize(
    ("query", "lines", "warned"),
    [
        ("P(B=yes | A=yes)", {}, True),
        ("P(B=yes | do(A=yes)) - P(B=yes | do(A=no))", {}, True),
        ("P(B=yes | A=no)", {}, False),
        ("P(B=yes)", {}, False),
        ("P(A=yes)", {}, False),
        ("P(B=yes | A=yes)", {"constraints": ["P(B=yes | A=yes) <= 0.1"]}, False),
        ("P(B=yes | A=yes)", {"constraints": ["P(B=yes | A=no) <= 0.1"]}, True),
        ("P(B=yes | A=yes)", {"constraints": ["A increases B"]}, True),
    ],
)
def test_every_answer_says_when_it_rests_on_an_empty_row(tmp_path, query, lines, warned):
    paths = saved(tmp_path, LINK | lines | {"checks": [f"{query} <= 0.99"], "outputs": [query]}, RARE)
    for path in paths:
        result = cli("query", path, query)
        assert (result.exit_code, GUESS in result.stderr, bool(result.stderr)) == (0, warned, warned)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            bnspec.read(path).evaluate(query)
        assert [GUESS in str(each.message) for each in caught] == [True] * warned
    run = bnspec.run(paths[0])
    assert (GUESS in run.checks[0].message) == warned
    assert [each.message for each in run.warnings] == [GUESS] * warned


def test_predictions_name_the_rows_that_are_guesses():
    network = bnspec.run(LINK, data=RARE).network
    with pytest.warns(UserWarning, match=GUESS):
        network.query("B", {"A": "yes"})
    with pytest.warns(UserWarning, match=r"1 of the 3 predictions rest on what no case shows \(row 2\)"):
        found = network.predict(pd.DataFrame({"A": ["no", "yes", None]}, list("abc")), "B")
    assert found.attrs["guessed"] == ["b"]


def test_a_finding_that_no_case_shows_is_a_guess_too():
    network = bnspec.run(LINK | {"edges": ["B -> A"]}, data=RARE).network
    with pytest.warns(UserWarning, match="the finding `A=yes`, which no case shows"):
        network.query("B", {"A": "yes"})
    with pytest.warns(UserWarning, match="no case shows"):
        assert network.predict(pd.DataFrame({"A": FLAG}), "B").attrs["guessed"] == [1]


def test_an_option_that_no_case_tried_is_a_guess(tmp_path):
    variables = {"A": {"states": FLAG, "decision": True}, "B": FLAG}
    spec = LINK | {"variables": variables, "utilities": {"Harm": {"given": {"B=yes": -10, "B=no": 0}}}}
    for path in saved(tmp_path, spec, RARE):
        assert GUESS in cli("decide", path).stderr
        with pytest.warns(UserWarning, match=GUESS):
            bnspec.read(path).decide()


def test_a_lock_does_not_tell_which_rows_are_empty(tmp_path):
    assert cli("check", "--update", saved(tmp_path, LINK, RARE)[0]).exit_code == 0
    assert "support" not in json.loads((tmp_path / "spec.lock.json").read_text())


@pytest.mark.parametrize(
    "lines",
    [
        {"support": {"empty_rows": {"B": [2]}}},
        {"support": {"unseen_states": {"A": ["maybe"]}}},
        {"support": {"unidentified": [{"hidden": ["H"], "tables": ["A"], "lacking": 1}]}},
        {"target": "H"},
    ],
)
def test_a_stored_model_is_held_to_its_variables(tmp_path, lines):
    path = saved(tmp_path, LINK, RARE)[1]
    path.write_text(json.dumps(json.loads(path.read_text()) | lines))
    assert "bad-network" in cli("query", path, "B").stderr


def test_a_stored_model_keeps_its_target_and_what_the_data_rejected(tmp_path):
    frame = pd.DataFrame({"A": FLAG * 100, "B": FLAG[::-1] * 80 + FLAG * 20})
    spec, model = saved(tmp_path, LINK | {"target": "B", "constraints": ["A increases B"]}, frame)
    assert cli("check", "--update", spec).exit_code == cli("convert", spec, tmp_path / "copy.json").exit_code == 0
    for path in (model, tmp_path / "spec.lock.json", tmp_path / "copy.json"):
        result = cli("predict", path, tmp_path / "cases.csv")
        assert "P(B=yes)" in result.stdout
        assert "the data reject the spec's `A increases B`" in result.stderr
        assert bnspec.read(path).predict(frame).columns.name == "B"
    assert cli("query", model, "B").stdout == cli("query", model, "P(B)").stdout != ""
    assert cli("query", model, "B | A=no").stdout == cli("query", model, "P(B | A=no)").stdout != ""


def latent_classes(sizes, classes=2, edges=(), gaps=(), **lines):
    """A spec in which `H` has a child of each size, with its cases. Those lack each of the `gaps` by turns."""
    rng, children = np.random.default_rng(0), dict(zip("ABCD", sizes, strict=False))
    chances = np.linspace(0.1, 0.9, classes)[rng.integers(classes, size=400)]
    frame = pd.DataFrame({name: rng.binomial(size - 1, chances) for name, size in children.items()})
    frame["Z"] = rng.binomial(1, chances)
    for k, names in enumerate(gaps):
        frame[[*names]] = frame[[*names]].astype("Int64").mask(frame.index.to_series() % len(gaps) == k, axis=0)
    variables = {name: list(range(size)) for name, size in (children | {"Z": 2}).items()}
    variables["H"] = {"states": list(range(classes)), "hidden": True}
    lines["constraints"] = ["H increases A", *lines.get("constraints", ())]
    return {"bnspec": 1, "variables": variables, "edges": [f"H -> {', '.join(children)}", *edges]} | lines, frame


ACCURACY = ["80% <= P(A=1 | H=1) <= 95%", "5% <= P(A=1 | H=0) <= 20%"]
STATED = {"H=0": {0: 0.9, 1: 0.1}, "H=1": {0: 0.1, 1: 0.9}}


@pytest.mark.parametrize(
    ("case", "lacking"),
    [
        (latent_classes([2, 2]), 2),
        (latent_classes([2, 2, 2]), 0),
        # Any invertible 2 by 2 matrix with rows that sum to 1 gives another factorisation, however many states.
        (latent_classes([5, 5]), 2),
        # Goodman (1974): 14 numbers and 15 degrees of freedom, but a rank of 13.
        (latent_classes([2, 2, 2, 2], 3), 1),
        # Hui and Walter (1980): two tests in two populations.
        (latent_classes([2, 2], edges=["Z -> H"]), 0),
        (latent_classes([2, 2], constraints=ACCURACY), 0),
        (latent_classes([2, 2], constraints=ACCURACY[:1]), 1),
        (latent_classes([2, 2], constraints=["P(B=1 | H=0) < P(B=1 | H=1)"]), 2),
        (latent_classes([2, 2], constraints=ACCURACY[:1], facts=["P(H=1) = 50% +- 5%"]), 0),
        (latent_classes([2, 2], constraints=["P(A=1 | H=1) >= 0.5", "P(A=1 | H=0) < 0.5"]), 2),
        (latent_classes([2, 2], constraints=["0.47 <= P(A=1 | H=1) <= 0.95", "P(A=1 | H=0) < 0.2"]), 0),
        (latent_classes([2, 2], facts=["P(A=1 | H=1) = 90% +- 3%", "P(A=1|H=1) = 88% +- 4%"]), 1),
        (latent_classes([2, 2], facts=["P(H=1 | B=1) > P(H=1 | B=0)"]), 2),
        # Three pairs show three shares and three covariances, for seven numbers. Two pairs show five.
        (latent_classes([2, 2, 2], gaps="ABC"), 1),
        (latent_classes([2, 2, 2], gaps="BC"), 2),
        (latent_classes([2, 2, 2, 2], gaps="CD"), 0),
        (latent_classes([2, 2], constraints=ACCURACY[:1], facts=["P(A=1 | H=1) = 90% +- 3%"]), 1),
        (latent_classes([2, 2], constraints=ACCURACY[:1], facts=["P(A=0 | H=1, B=1) = 10% +- 3%"]), 1),
        (latent_classes([2, 2], facts=["P(A=1 | H=1) = 90% +- 3%", "P(A=0 | H=1) = 10% +- 4%"]), 1),
        (latent_classes([2, 2], facts=["P(A=1 | H=1) = 90% +- 3%", "P(A=1 | H=0) = 10% +- 4%"]), 0),
        (latent_classes([2, 2], facts=["P(A=1 | H=1) >= 0.5", "0.5 > P(A=1 | H=0)"]), 2),
        (latent_classes([2, 2], facts=["P(A=1 | H=1) >= 0.8", "0.2 > P(A=1 | H=0)"]), 0),
        (latent_classes([2, 2], experts={"Ann": ACCURACY}), 0),
        (latent_classes([2, 2], experts={"Ann": ACCURACY[:1], "Bo": ACCURACY[:1]}), 1),
        (latent_classes([2, 2], experts={"Ann": [ACCURACY[0], "0.45 <= P(H=1) <= 0.55"]}), 0),
        (latent_classes([2, 2], experts={"Ann": [ACCURACY[0], "0.85 <= P(H=1 | A=1) <= 0.95"]}), 0),
        (latent_classes([2, 2], tables={"A": {"given": STATED, "strength": 50}}), 0),
        (latent_classes([2], tables={"A": {"given": STATED, "strength": "fixed"}}), 0),
    ],
)
def test_a_hidden_variable_is_answered_for_only_if_it_is_identified(case, lacking):
    network = bnspec.run(case[0], data=case[1]).network
    assert network.evaluate("P(A=1)") == pytest.approx((case[1]["A"] == 1).mean(), abs=0.03)
    if lacking:
        with pytest.raises(bnspec.BnspecError, match=f"state {lacking} more number"):
            network.query("H")
    else:
        assert network.evaluate("P(H=1)") == pytest.approx(0.5, abs=0.1)


def test_nothing_that_hangs_on_an_unidentified_variable_is_answered(tmp_path):
    spec, frame = latent_classes([2, 2], edges=["A -> B"], checks=["P(H=1) > 0.1", "P(B=1) > 0.1"])
    paths = saved(tmp_path, spec, frame)
    assert [check.status for check in bnspec.run(paths[0]).checks] == ["cannot_run", "passed"]
    for path in paths:
        for query in (["H"], ["P(A | H=1)", "--interval"], ["P(B | do(A=1))"], ["--mpe"], ["H", "--samples", 10]):
            assert "error[unidentified]" in cli("query", path, *query).stderr
        assert "error[unidentified]" in cli("predict", path, tmp_path / "cases.csv", "--target", "H").stderr
        assert cli("predict", path, tmp_path / "cases.csv", "--target", "B").exit_code == 0
        assert cli("query", path, "P(B | A=1)").exit_code == cli("query", path, "P(A | do(B=1))").exit_code == 0
        rows = json.loads(cli("query", path, "--all", "--json").stdout)["distribution"]
        assert {name for row in rows for name in row["states"]} == {"A", "B", "Z"}


def test_an_unidentified_variable_is_not_sampled_and_keeps_its_mark_in_other_formats(tmp_path):
    path = saved(tmp_path, *latent_classes([2, 2]))[1]
    assert {*cli("sample", path, "--rows", 1).stdout.split()[0].replace('"', "").split(",")} == {*"ABZ"}
    with pytest.warns(UserWarning, match="unidentified"):
        assert {*bnspec.read(path).sample(1)} == {*"ABZ"}
    for copy in ("m.bif", "m.xdsl", "m.net"):
        assert cli("convert", path, tmp_path / copy).exit_code == 0
        assert "error[unidentified]" in cli("query", tmp_path / copy, "H").stderr
    for copy in ("m.uai", "m.yaml"):
        assert "mark that no cases can settle" in cli("convert", path, tmp_path / copy).stderr


def test_the_front_door_passes_an_unidentified_confounder():
    spec, frame = latent_classes([2, 2], edges=["A -> Z -> B"])
    mediator, exposure = (
        frame[frame["A"] == 1]["Z"].value_counts(normalize=True),
        frame["A"].value_counts(normalize=True),
    )
    risks = frame.groupby(["A", "Z"])["B"].mean()
    expected = sum(mediator[z] * exposure[a] * risk for (a, z), risk in risks.items())
    assert bnspec.run(spec, data=frame).network.evaluate("P(B=1 | do(A=1))") == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("is_wide", [False, True])
def test_the_weight_of_each_row_on_what_no_case_shows_is_that_of_brute_force(monkeypatch, is_wide):
    if is_wide:
        monkeypatch.setattr(rows, "eliminate", lambda *a: a[-3].fill(np.nan) or len(a[1]))
    rng, graph = np.random.default_rng(0), ((), (0,), (0, 1), (2,))
    tables = [rng.dirichlet(np.ones(3), 3 ** len(own)) for own in graph]
    tables[3][0] = [0, 0.5, 0.5]  # So that the kernel also sums parts that do not hold the target.
    empty, unseen = {v: np.arange(len(tables[v])) % 4 == 1 for v in (1, 2, 3)}, {1: (2,)}
    variables = tuple(Variable(name, ("a", "b", "c")) for name in "WXYZ")
    model = Model("", variables, graph, tuple(tables), support=Support(empty, unseen))
    w, x, y, _ = states = np.indices((3,) * 4).reshape(4, -1)
    used = [0 * w, w, 3 * w + x, y]
    joint = np.prod([table[row, state] for table, row, state in zip(tables, used, states, strict=True)], axis=0)
    for target in range(4):
        codes = np.indices((4,) * 4).reshape(4, -1).astype(np.uint8)
        codes = codes[:, codes[target] == 3]
        guessed = np.empty(codes.shape[1])
        rows.predict(model, target, codes, guessed=guessed)
        for case, found in zip(codes.T, guessed, strict=True):
            weights = joint * ((case == states.T) | (case == 3)).all(axis=1)
            term = Query("", ((target, ()),), tuple((v, (int(k),)) for v, k in enumerate(case) if k < 3), ())
            bearing = requisite_tables(graph, term) - {0} if weights.any() else ()
            shares = [1 if v == 1 and case[1] == 2 else weights @ empty[v][used[v]] / weights.sum() for v in bearing]
            assert found == pytest.approx(max(shares, default=0))
            if weights.any():
                assert len(list(guesses(model, [term]))) == sum(share >= 0.1 for share in shares)
