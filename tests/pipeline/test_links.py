"""A link that the search left out makes no effect zero, and no fact lose its bar."""

import itertools

import pandas as pd
import pytest
import yaml
from click.testing import CliRunner

import bnspec
from bnspec.cli.main import bnspec as main
from bnspec.core.diagnostics import BnspecError

EFFECT = "P(Y=yes | do(T=yes)) - P(Y=yes | do(T=no))"
VARIABLES = {name: ["no", "yes"] for name in "STY"}
TIERS = {"tiers": [["S"], ["T"], ["..."]]}
# Standardising these counts over S gives (3/50 - 20/200 + 50/200 - 20/50) / 2 = -0.095.
WARD = [180, 20, 47, 3, 30, 20, 150, 50]
STANDARDISED = pytest.approx(-0.095, abs=0.02)


def cases(counts):
    rows = pd.DataFrame(itertools.product(["no", "yes"], repeat=3), columns=list("STY"))
    return rows.loc[rows.index.repeat(counts)]


def run(counts=WARD, **lines):
    # `bic` gives no weak parents to a variable that can have no child.
    spec = {"bnspec": 1, "variables": VARIABLES, "structure": TIERS, "pipeline": [{"learn": {"score": "bic"}}]}
    return bnspec.run(spec | lines, data=cases(counts))


def test_an_effect_is_estimated_with_its_link_in():
    network = run().network
    assert ("T", "Y") not in network.edges
    assert network.evaluate(EFFECT) == STANDARDISED
    treated, untreated = (network.query("Y", do={"T": state})["yes"] for state in ("yes", "no"))
    assert treated - untreated == STANDARDISED
    assert network.evaluate("P(Y=yes | do(T=yes), S=yes)") == pytest.approx(50 / 200, abs=0.01)
    assert network.evaluate("P(S=yes | do(T=yes)) - P(S=yes | do(T=no))") == 0


def test_a_dropped_confounder_comes_back_with_the_link():
    """Standardised, the effect is -0.1, and the crude difference is +0.06."""
    network = run([63, 27, 8, 2, 5, 5, 54, 36]).network
    assert network.edges == [("S", "T")]
    assert -0.1 <= network.evaluate(EFFECT) < -0.01


def test_every_variable_at_once(tmp_path):
    cases(WARD).to_csv(tmp_path / "ward.csv", index=False)
    spec = {"bnspec": 1, "data": "ward.csv", "variables": VARIABLES, "structure": TIERS}
    (tmp_path / "ward.yaml").write_text(yaml.safe_dump(spec))
    asked = ["query", str(tmp_path / "ward.yaml"), "--all", "--given", "do(T=yes)", "--json"]
    rows = yaml.safe_load(CliRunner().invoke(main, asked).stdout)["distribution"]
    assert rows[-1]["probability"] == pytest.approx((3 / 50 + 50 / 200) / 2, abs=0.01)


def test_every_variable_at_once_gets_the_answers_that_each_gets_alone(tmp_path):
    """S follows T here, and Y is linked to S alone, though T has a weak effect on it too."""
    cases([90, 10, 80, 20, 20, 80, 15, 85]).to_csv(tmp_path / "ward.csv", index=False)
    spec = {"bnspec": 1, "data": "ward.csv", "variables": VARIABLES, "structure": {"tiers": ["T", "S", "Y"]}}
    (path := tmp_path / "ward.yaml").write_text(yaml.safe_dump(spec | {"pipeline": [{"learn": {"score": "bic"}}]}))
    asked = ["query", str(path), "--all", "--given", "do(T=yes)", "--json"]
    rows = yaml.safe_load(CliRunner().invoke(main, asked).stdout)["distribution"]
    network = bnspec.read(path)
    alone = [p for name in "STY" for p in network.query(name, do={"T": "yes"})]
    assert [row["probability"] for row in rows] == pytest.approx(alone)
    assert alone[-1] == pytest.approx(105 / 200, abs=0.005)


def test_a_check_of_no_effect_can_fail_and_leaves_the_model_alone():
    result = run(checks=[f"abs({EFFECT}) <= 0.01", "no path T -> Y"])
    assert [check.status for check in result.checks] == ["failed", "passed"]
    assert ("T", "Y") not in result.network.edges


def test_an_output_keeps_its_link_in_the_stored_model_which_is_no_finding(tmp_path):
    result = run(outputs=[EFFECT], checks=["no path T -> Y"])
    result.save(tmp_path)
    assert result.ok
    assert result.record["outputs"][0]["estimate"]["value"] == STANDARDISED
    assert bnspec.read(tmp_path / "model.json").evaluate(EFFECT) == STANDARDISED


def test_a_decision_keeps_its_link_to_the_utility():
    variables = VARIABLES | {"T": {"states": ["no", "yes"], "decision": True}}
    utilities = {"Life": {"given": {"Y=no": 100, "Y=yes": 0}}, "Cost": {"given": {"T=yes": -1, "T=no": 0}}}
    network = run(variables=variables, edges=["S -> T"], utilities=utilities).network
    assert network.evaluate("E(Life | do(T=yes)) - E(Life | do(T=no))") == pytest.approx(9.5, abs=2)
    assert network.evaluate("P(T=yes)") == pytest.approx(1)


def test_a_decision_whose_link_has_no_room_is_not_taken_to_be_idle():
    variables = VARIABLES | {"T": {"states": ["no", "yes"], "decision": True}}
    lines = {"edges": ["S -> T"], "utilities": {"Life": {"given": {"Y=no": 100, "Y=yes": 0}}}}
    with pytest.raises(BnspecError, match="left out `T -> Y`"):
        run(variables=variables, structure=TIERS | {"max_parents": 1}, **lines)


def test_a_stored_model_without_the_link_gives_no_number(tmp_path):
    run().save(tmp_path)
    with pytest.raises(BnspecError, match="left out `T -> Y`"):
        bnspec.read(tmp_path / "model.json").evaluate(EFFECT)


@pytest.mark.parametrize("structure", [{"required": ["S -> T"]}, TIERS | {"max_parents": 1}], ids=str)
def test_a_link_with_no_stated_direction_or_no_room_is_asked_for(structure):
    with pytest.raises(BnspecError, match="left out `T -> Y`"):
        run(structure=structure).network.evaluate(EFFECT)
    with pytest.raises(BnspecError, match="left out `T -> Y`"):
        run(structure=structure, outputs=[EFFECT])


@pytest.mark.parametrize("lines", [{"structure": TIERS | {"forbidden": ["T -> Y"]}}, {"edges": ["no edge T -> Y"]}])
def test_an_effect_that_the_spec_denies_is_zero(lines, tmp_path):
    (result := run(**lines)).save(tmp_path)
    for network in result.network, bnspec.read(tmp_path / "model.json"):
        assert network.evaluate(EFFECT) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    "lines",
    [
        {"facts": ["P(Y=yes | T=yes) = 0.9"]},
        {"facts": ["P(Y=yes | T=yes, S=yes) = 0.9"]},
        {"facts": ["P(Y=yes | do(T=yes)) = 0.9"], "structure": TIERS},
    ],
    ids=str,
)
def test_a_fact_brings_its_link_and_leaves_the_other_row_to_the_cases(lines):
    network = run([100, 100, 1, 1] * 2, **{"structure": {}} | lines).network
    assert network.evaluate(lines["facts"][0].removesuffix(" = 0.9")) == pytest.approx(0.9)
    assert network.evaluate("P(Y=yes | T=no)") == pytest.approx(0.5, abs=0.03)
    assert bool(network.open_edges) == ("structure" not in lines)


def test_a_fact_whose_link_is_forbidden_is_an_error():
    with pytest.raises(BnspecError, match="`T` has no bearing on `Y`"):
        run([25] * 8, facts=["P(Y=yes | T=yes) = 0.9"], structure={"forbidden": ["T -> Y", "Y -> T"]})


@pytest.mark.parametrize("key", ["constraints", "facts"])
def test_what_the_data_reject_reaches_every_interface(tmp_path, key):
    cases([10, 40, 40, 10] * 2).to_csv(tmp_path / "cases.csv", index=False)
    line = "T increases Y" if key == "constraints" else "P(Y=yes) = 0.9"
    spec = {"bnspec": 1, "data": "cases.csv", "variables": VARIABLES, "edges": ["T -> Y"], key: [line]}
    (path := tmp_path / "spec.yaml").write_text(yaml.safe_dump(spec))
    for warnings in bnspec.run(path).warnings, bnspec.read(path).warnings:
        assert [(each.code, line in each.spans[0].text) for each in warnings] == [("rejected", True)]
    for command in ["query", str(path), "P(Y=yes)"], ["check", str(path)]:
        assert "warning[rejected]" in CliRunner().invoke(main, command).output


@pytest.mark.parametrize(
    ("lines", "linked"),
    [
        ({"structure": {}}, True),
        ({"structure": {"forbidden": ["T -> Y", "Y -> T"]}}, False),
        ({"structure": {}, "edges": ["S -> T"], "pipeline": ["fit"]}, False),
    ],
    ids=str,
)
@pytest.mark.parametrize("other", ["0.8 <= {} <= 0.9", "0.1 <= {} <= 0.2"])
def test_an_overall_estimate_is_linked_or_left_out_and_never_an_error(lines, linked, other):
    texts = {"Al": "0.8 <= {} <= 0.95", "Bo": other}
    experts = {name: [{"estimate": text.format("P(Y=yes | T=yes)"), "overall": True}] for name, text in texts.items()}
    result = run([25] * 8, experts=experts, **lines)
    assert any("`T` has no bearing on `Y`" in each.message for each in result.warnings) != linked
    assert result.network.evaluate("P(Y=yes | T=no)") == pytest.approx(0.5, abs=0.01)


# T has a weak effect on S, and S a strong one on Y. Of 200 untreated cases 92 have Y, and of 200 treated ones 106.
MEDIATED, IN_ORDER = [99, 11, 83, 9, 9, 81, 11, 97], {"tiers": ["T", "S", "Y"]}


@pytest.mark.parametrize("forbidden", [[], ["T -> Y"]])
def test_an_effect_may_run_through_a_dropped_link_to_a_cause(forbidden):
    network = run(MEDIATED, structure=IN_ORDER | {"forbidden": forbidden}).network
    assert network.edges == [("S", "Y")]
    assert network.evaluate(EFFECT) == pytest.approx(106 / 200 - 92 / 200, abs=0.012)


def test_of_many_links_the_estimate_has_those_that_the_cases_favour():
    """Y has five causes. T moves the first by about 0.1, and none of the others."""
    rows = pd.DataFrame(itertools.product([0, 1], repeat=7), columns=list("TABCDEY"))
    first, outcome = 0.45 + 0.1 * rows["T"], 0.1 + 0.4 * rows.A + 0.1 * rows[list("BCDE")].sum(axis=1)
    counts = 20 * first.where(rows.A == 1, 1 - first) * outcome.where(rows.Y == 1, 1 - outcome)
    data = rows.loc[rows.index.repeat(counts.round())]
    effect = "P(Y=1 | do(T=1)) - P(Y=1 | do(T=0))"
    structure = {"tiers": ["T", list("ABCDE"), "Y"], "required": ["A, B, C, D, E -> Y"]}
    spec = {"bnspec": 1, "structure": structure, "pipeline": [{"learn": {"score": "bdeu"}}]}
    assert ("T", "A") not in bnspec.run(spec, data=data).network.edges
    network = bnspec.run(spec | {"outputs": [effect]}, data=data).network
    assert [child for parent, child in network.edges if parent == "T"] == ["A", "Y"]
    assert network.evaluate(effect) == pytest.approx(data.groupby("T").Y.mean().diff()[1], abs=0.01)


def test_an_effect_may_run_through_a_dropped_link_from_an_effect():
    """T moves S by 0.8, and S moves Y by 0.08."""
    network = run([99, 81, 11, 9, 9, 11, 85, 95], structure=IN_ORDER | {"forbidden": ["T -> Y"]}).network
    assert network.edges == [("T", "S")]
    assert network.evaluate(EFFECT) == pytest.approx(0.8 * 0.08, abs=0.015)


@pytest.mark.parametrize("counts", [MEDIATED, [90, 10, 80, 20, 20, 80, 15, 85]])
def test_each_term_of_an_expression_is_as_if_asked_alone(counts):
    terms = ["P(S=yes | do(T=yes))", "P(Y=yes | do(T=yes))", "P(Y=yes | do(S=yes))"]
    network = run(counts, structure=IN_ORDER).network
    total = sum(map(network.evaluate, terms))
    assert network.evaluate(" + ".join(terms)) == pytest.approx(total, abs=1e-12)
    assert run(counts, structure=IN_ORDER, checks=[f"{' + '.join(terms)} = {total!r}"]).ok
    # Nothing confounds T, so to see it is to set it.
    assert network.evaluate("P(Y=yes | do(T=yes)) - P(Y=yes | T=yes)") == pytest.approx(0, abs=1e-12)


def test_the_denial_that_a_refusal_prints_settles_it(tmp_path):
    run(MEDIATED, structure=IN_ORDER).network.save(tmp_path / "a.json")
    with pytest.raises(BnspecError, match="left out `T -> Y`") as refusal:
        bnspec.read(tmp_path / "a.json").evaluate(EFFECT)
    denial = yaml.safe_load(refusal.value.diagnostics[0].hint.partition("none:")[2])["structure"]
    run(MEDIATED, structure=IN_ORDER | denial).network.save(tmp_path / "a.json")
    assert bnspec.read(tmp_path / "a.json").evaluate(EFFECT) == pytest.approx(0, abs=1e-12)
