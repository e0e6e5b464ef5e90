"""Facts hold on the model, by enumeration; the estimate and the intervals are those of the cut-down posterior."""

import itertools
import json
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from scipy.optimize import fsolve
from scipy.stats import beta, norm

import bnspec
from bnspec.cli.main import bnspec as cli
from bnspec.core.diagnostics import BnspecError
from bnspec.core.expressions import Comparison
from bnspec.core.seeds import generator
from bnspec.parameters.facts import sampler
from bnspec.parameters.facts.solver import is_met
from tests.benchmarks import peers
from tests.benchmarks.facts import fitter, true_facts
from tests.support import brute_joint, needs_shared, random_model

SCREENING = ["P(D=yes) = 0.02", "P(D=yes | T=yes) = 0.25", "P(T=yes | D=yes) = 0.9"]


def spec(facts, edges=("D -> T",), names="DT", **more):
    variables = {name: {"states": ["no", "yes"]} for name in names}
    return {"bnspec": 1, "variables": variables, "edges": list(edges), "facts": list(facts), **more}


def cases(counts, names="DT"):
    """`counts` go by the joint states, the last variable fastest."""
    states = np.array(list(itertools.product(["no", "yes"], repeat=len(names))))
    return pd.DataFrame(np.repeat(states, counts, axis=0), columns=list(names))


def refusal(written, **options):
    with pytest.raises(BnspecError) as caught:
        bnspec.run(written, **options)
    (found,) = caught.value.diagnostics
    return found


@pytest.mark.parametrize("method", ["posterior", "camap", "cml", "cme"])
@pytest.mark.parametrize("data", [None, cases([40, 0, 0, 3])])
def test_a_prevalence_and_a_predictive_value_give_the_false_alarms(method, data):
    network = bnspec.run(spec(SCREENING, pipeline=[{"fit": {"method": method}}]), data=data).network
    assert network.evaluate("P(T=yes | D=no)") == pytest.approx(0.054 / 0.98, abs=1e-9)
    assert list(network.evaluate("P(T=yes | D=no)", interval=True)) == pytest.approx([0.054 / 0.98] * 3, abs=1e-7)


def drawn_facts(truth, rng, count):
    """Statements that are true of a network, each with its value on a joint distribution and its range."""
    size = len(truth.variables)
    for _ in range(count):
        a, b = rng.choice(size, 2, replace=False).tolist()

        def pair(joint, a=a, b=b):
            return np.einsum(joint, range(size), [a, b])

        def risk(joint, k, pair=pair):
            return pair(joint)[0, k] / pair(joint)[:, k].sum()

        first, second = (f"(X{a}=s0 | X{b}=s{k})" for k in (0, 1))
        text, value = [
            (f"P(X{a}=s0)", lambda j, pair=pair: pair(j)[0].sum()),
            (f"P(X{a}!=s0, X{b}=s1)", lambda j, pair=pair: pair(j)[1:, 1].sum()),
            (f"P{first}", lambda j, r=risk: r(j, 0)),
            (f"P{first} - P{second}", lambda j, r=risk: r(j, 0) - r(j, 1)),
            (f"odds{first} / odds{second}", lambda j, r=risk: (1 / r(j, 1) - 1) / (1 / r(j, 0) - 1)),
            (f"abs(P{first} - 0.5) + P{second}", lambda j, r=risk: abs(r(j, 0) - 0.5) + r(j, 1)),
        ][rng.integers(6)]
        true = float(value(brute_joint(truth)))
        low, high = (
            true + sign * rng.uniform(0.001, 0.1) * max(min(abs(true), abs(1 - true)), 1e-3) for sign in (-1, 1)
        )
        yield [
            (f"{text} = {true!r}", value, true, true),
            (f"{low!r} <= {text} <= {high!r}", value, low, high),
            (f"{text} > {low!r}", value, low, np.inf),
        ][rng.integers(3)]


def check_true_facts(seed, count, rows, gaps, method, constrained):
    truth, rng = random_model(seed, concentration=1.5), np.random.default_rng(seed)
    facts, joint = list(drawn_facts(truth, rng, count)), brute_joint(truth)
    written = {
        "bnspec": 1,
        "variables": {x.name: {"states": list(x.states), "ordered": True} for x in truth.variables},
        "edges": [f"X{p} -> X{v}" for v, parents in enumerate(truth.graph) for p in parents],
        "facts": [text for text, *_ in facts],
        "pipeline": [{"fit": {"method": method}}],
    }
    ceilings = [min(1.0, float(table[:, 0].max()) + 0.02) for table in truth.tables]
    if constrained:
        written["constraints"] = [f"P(X{v}=s0 | ...) <= {ceiling!r}" for v, ceiling in enumerate(ceilings)]
    codes = np.transpose(np.unravel_index(rng.choice(joint.size, rows, p=joint.ravel()), joint.shape))
    frame = pd.DataFrame(codes, columns=list(written["variables"])).map("s{}".format)
    frame = frame.mask((rng.random(codes.shape) < 0.2 * gaps) & (np.arange(rows) > 0)[:, None])
    try:
        built = bnspec.run(written, data=frame if rows else None)._outcome.build
    except BnspecError as failure:
        assume(failure.diagnostics[0].code != "unlinked-fact")
        raise
    for tables, near in (built.model.tables, 1e-9), *((each, 1e-7) for each in built.fit.draws(3, seed)):
        found = brute_joint(type(truth)("", truth.variables, truth.graph, tables))
        for text, value, low, high in facts:
            assert low - near * max(1, low) <= value(found) <= high + near * max(1, high), text
        assert not constrained or all(t[:, 0].max() <= c + near for t, c in zip(tables, ceilings, strict=True))


@settings(max_examples=25, phases=[Phase.generate], deadline=None, derandomize=True)
@given(
    st.integers(0, 10_000),
    st.integers(1, 6),
    st.sampled_from([0, 10, 300]),
    st.booleans(),
    st.sampled_from(["posterior", "camap"]),
    st.booleans(),
)
def test_true_facts_hold_by_enumeration(seed, count, rows, gaps, method, constrained):
    # Any step of a chain keeps the facts, so a short one shows as much.
    with patch.multiple(sampler, _PHASES=2, _FORGOTTEN=2, _PLAIN_DRAWS=1024):
        check_true_facts(seed, count, rows, gaps, method, constrained)


@pytest.mark.parametrize(
    ("fact", "low", "high"),
    [("0.6 <= P(D=yes)", 0.6, 1), ("P(D=yes) = 5% +- 1%", 0.04, 0.06), ("1e-5 <= P(D=yes) <= 1e-3", 1e-5, 1e-3)],
)
def test_a_range_with_no_data_is_about_even(fact, low, high):
    result = bnspec.run(spec([fact]))
    row = result.record["fit"]["tables"][0]["rows"][0]
    for found in result.network.evaluate("P(D=yes)", interval=True), [row[key][1] for key in ("p", "lower", "upper")]:
        assert (np.array(found) - low) / (high - low) == pytest.approx([0.5, 0.05, 0.95], abs=0.1)


def test_the_estimate_and_intervals_are_near_those_of_rejection_sampling():
    counts, rng = [12, 3, 1, 4], np.random.default_rng(0)
    d, no, yes = (rng.beta(a + 1, b + 1, 400_000) for a, b in ((5, 15), (3, 12), (4, 1)))
    positive = d * yes + (1 - d) * no
    kept = (abs(d * yes / positive - 0.3) <= 0.05) & (positive <= 0.35)
    facts = ["P(D=yes | T=yes) = 0.3 +- 0.05", "P(T=yes) <= 0.35"]
    network = bnspec.run(spec(facts, pipeline=[{"fit": {"ess": 2}}]), data=cases(counts)).network
    # The chance for a new case: each draw counts by the chance that it gives to what is known of the case.
    asked = {
        "P(D=yes)": (d, 1),
        "P(T=yes | D=no)": (no, 1 - d),
        "P(T=yes | D=yes)": (yes, d),
        "P(T=yes)": (positive, 1),
    }
    for text, (draws, given_) in asked.items():
        (value, *ends), deviation = network.evaluate(text, interval=True), draws[kept].std()
        assert value == pytest.approx(np.average(draws, weights=kept * given_), abs=0.1 * deviation)
        assert ends == pytest.approx(np.quantile(draws[kept], [0.05, 0.95]), abs=0.3 * deviation)


def test_where_facts_are_too_costly_to_check_a_cell_still_keeps_to_its_own():
    facts = ["0.1 <= P(T=yes | D=no) <= 0.12", "0.4 <= P(U=yes) <= 0.6"]
    with patch.object(sampler, "_WORK", 0), patch("bnspec.parameters.facts.draws._INTERVAL_WORK", 12):
        row = bnspec.run(spec(facts, ["D -> T -> U"], "DTU")).record["fit"]["tables"][1]["rows"][0]
    assert [row["lower"][1], row["upper"][1]] == pytest.approx([0.101, 0.119], abs=0.001)


def test_a_fact_with_much_room_changes_nothing():
    data = cases([500, 100, 50, 350])
    with_it, without = (bnspec.run(spec(facts), data=data).network for facts in (["P(T=yes) <= 0.9"], []))
    assert with_it.evaluate("P(D=yes | T=yes)") == pytest.approx(without.evaluate("P(D=yes | T=yes)"), abs=1e-4)


def test_fixed_rows_and_zeros_stay():
    tables = {"T": {"given": {"D=yes": {"no": 0.1, "yes": 0.9}}, "p": "unknown", "strength": "fixed"}}
    network = bnspec.run(spec(SCREENING[:2], tables=tables)).network
    assert network.evaluate("P(T=yes | D=yes)") == 0.9
    assert network.evaluate("P(T=yes | D=no)") == pytest.approx(0.054 / 0.98, abs=1e-9)
    tables = {"T": {"given": {"D=yes": {"no": 0, "yes": 1}, "D=no": {"no": 0.5, "yes": 0.5}}, "strength": 5}}
    assert bnspec.run(spec(SCREENING[:2], tables=tables)).network.evaluate("P(T=no | D=yes)") == 0


def test_a_fact_on_fixed_tables_alone_holds_or_is_refused():
    tables = {"D": {"p": {"no": 0.9, "yes": 0.1}, "strength": "fixed"}}
    assert bnspec.run(spec(["P(D=yes) <= 0.1"], tables=tables)).record["fit"]["facts"][0]["rows"] == []
    found = refusal(spec(["P(D=yes) >= 0.2"], tables=tables))
    assert (found.code, found.spans[0].label) == ("conflicting-facts", "came to 0.1")


@pytest.mark.parametrize("fact", ["P(D=yes | T=no) = 0", "P(D=no | T=no) >= 1"])
def test_a_stated_certainty_is_exact(fact):
    network = bnspec.run(spec([fact, "P(D=yes) = 0.3"])).network
    assert network.evaluate("P(T=no | D=yes)") == 0


def test_an_effect_through_even_tables_is_found():
    fact = "P(C=yes | do(A=yes)) - P(C=yes | do(A=no)) >= 0.3"
    assert bnspec.run(spec([fact], ["A -> B -> C"], "ABC", checks=[fact, "A increases B"])).ok


def test_expectations_and_uncertain_evidence():
    facts = ["E(N | D=yes) = 2 * E(N | D=no)", "P(D=yes | N={0: 0.1, 1: 0.3, 5: 1}) = 0.4"]
    written = spec(facts, ["D -> N"], "D")
    written["variables"]["N"] = {"states": [0, 1, 5]}
    joint = brute_joint(bnspec.run(written)._outcome.build.model)
    (without, with_it), seen = joint @ [0, 1, 5] / joint.sum(axis=1), joint @ [0.1, 0.3, 1]
    assert (with_it / without, seen[1] / seen.sum()) == pytest.approx((2, 0.4), abs=1e-9)


def test_influences_and_equalities_hold_beside_facts():
    constraints = ["A increases C", "B increases C", "P(C=yes | A=no, B=yes) = P(C=yes | A=yes, B=no)"]
    facts = ["P(C=yes) = 0.05", "P(A=yes | C=yes) >= 0.8"]
    built = bnspec.run(spec(facts, ["A, B -> C"], "ABC", constraints=constraints))._outcome.build
    for a, b, c in built.model.tables, *built.fit.draws(50, 0):
        joint = np.outer(a, b).ravel() * c[:, 1]
        assert joint.sum() == pytest.approx(0.05, abs=1e-8) and joint[2:].sum() >= 0.04 - 1e-8
        assert c[0, 1] <= c[1, 1] == pytest.approx(c[2, 1], abs=1e-9) and c[2, 1] <= c[3, 1]


@pytest.mark.parametrize("pipeline", ["learn", "merge", "decompose"])
def test_facts_follow_a_structure_step(pipeline):
    result = bnspec.run(spec(SCREENING, pipeline=pipeline), data=cases([80, 10, 5, 30]))
    assert result.network.evaluate("P(T=yes | D=no)") == pytest.approx(0.054 / 0.98, abs=1e-9)


def test_the_run_says_what_each_fact_did():
    facts = ["P(D=yes) <= 0.1", "P(T=yes | D=yes) >= 0.82"]
    record = bnspec.run(spec(facts, pipeline=[{"fit": {"ess": 2}}]), data=cases([70, 10, 4, 16])).record
    prevalence, sensitivity = record["fit"]["facts"]
    assert prevalence["before"] == pytest.approx([21 / 102]) and 0.08 < prevalence["after"][0] < 0.1
    assert [(row["variable"], row["given"]) for row in sensitivity["rows"]] == [("T", {"D": "yes"})]
    # The binomial likelihood ratio of 20 in 100 against 0.1 is z = 2.98.
    assert prevalence["p_value"] == pytest.approx(0.00144, rel=0.1)
    assert (prevalence["rejected"], sensitivity["rejected"]) == (True, False)


def test_a_conflict_names_its_own_lines_only(tmp_path):
    facts = ["P(A=yes) = 0.3", "P(D=yes) = 0.5", "P(T=yes | D=no) <= 0.9", "P(T=yes | D=yes) >= 0.9", "P(T=yes) <= 0.2"]
    lines = ["bnspec: 1", "variables: {A: [no, yes], D: [no, yes], T: [no, yes]}", "edges: [D -> T]", "facts:"]
    (path := tmp_path / "spec.yaml").write_text("\n".join([*lines, *(f"  - {fact}" for fact in facts)]))
    found = refusal(path)
    assert (found.code, [span.line for span in found.spans]) == ("conflicting-facts", [6, 8, 9])


@pytest.mark.parametrize(
    ("fact", "more", "code"),
    [
        ("P(D=yes) <= 5", {}, "bad-fact"),
        ("D increases T", {}, "bad-fact"),
        ("rows >= 3", {}, "bad-fact"),
        ("0.5 <= P(D=yes) <= 0.4", {}, "conflicting-facts"),
        ("P(D=yes) < 0", {}, "conflicting-facts"),
        ("P(T=yes | D=yes) >= 2 * P(T=yes | D=no)", {"edges": []}, "unlinked-fact"),
        ("P(T=yes) >= 0.5", {"constraints": ["P(T=yes | ...) <= 0.4"]}, "conflicting-facts"),
        ("P(D=yes) = 0.1", {"pipeline": [{"fit": {"method": "ml"}}]}, "bad-pipeline"),
    ],
)
def test_refusals(fact, more, code):
    assert refusal(spec([fact], **more)).code == code


def test_do_needs_stated_directions():
    written = spec(["P(T=yes | do(D=yes)) >= 0.9"], [], pipeline="learn")
    assert refusal(written, data=cases([80, 10, 5, 30])).code == "open-edge"


def test_a_rejected_fact_fails_the_check():
    for fact, ok in ("P(T=yes) <= 0.05", False), ("P(T=yes) <= 0.25", True):
        assert bnspec.run(spec([fact], checks=["no rejected constraints"]), data=cases([70, 10, 4, 16])).ok == ok


@pytest.mark.parametrize(
    ("fact", "ill"), [("P(H=yes) <= 0.4", "yes"), ("P(H=yes | A=yes) <= 0.4", "no"), ("P(A=yes) <= 0.9", None)]
)
def test_facts_tell_hidden_states_apart(fact, ill):
    # Three tests with a sensitivity of 0.9 and false alarms of 0.1, at a prevalence of 0.2.
    positives = np.array(list(itertools.product([0, 1], repeat=3))).sum(axis=1)
    chances = 0.2 * 0.9**positives * 0.1 ** (3 - positives) + 0.8 * 0.1**positives * 0.9 ** (3 - positives)
    written, data = spec([fact], ["H -> A, B, C"], "HABC"), cases((5000 * chances).round().astype(int), "ABC")
    written["variables"]["H"]["hidden"] = True
    if ill is None:
        assert refusal(written, data=data).code == "interchangeable-states"
    else:
        network = bnspec.run(written, data=data).network
        found = [network.evaluate(text) for text in (f"P(H={ill})", f"P(B=yes | H={ill})")]
        assert found == pytest.approx([0.2, 0.9], abs=0.02)


def test_the_report_and_the_terminal_show_the_facts(tmp_path):
    facts = [{"fact": "P(T=yes) <= 0.05", "source": "<b>Registry</b>"}]
    written = spec(facts, data={"path": "cases.csv"})
    cases([70, 10, 4, 16]).to_csv(tmp_path / "cases.csv", index=False)
    (tmp_path / "spec.yaml").write_text(json.dumps(written))
    output = CliRunner().invoke(cli, ["run", str(tmp_path / "spec.yaml"), "--out", str(tmp_path)]).output
    assert "the data reject it" in output and "moved P(T=yes | D=no)" in output
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "The data reject 1 fact" in page and "&lt;b&gt;Registry" in page


@pytest.mark.parametrize("data", [None, cases([400, 20, 30, 90])])
@pytest.mark.parametrize(
    "facts",
    [
        ["P(T=yes) <= 0.072", "P(T=no) <= 0.928"],
        [*SCREENING, "P(T=yes) = 0.072", "P(D=no) = 0.98"],
        [*SCREENING, "P(T=yes) >= 0.072"],
        [*SCREENING[1:], "P(D=yes, T=yes) = 0.018", "P(D=yes) = 0.02", "P(T=yes) = 0.072"],
    ],
)
@pytest.mark.parametrize("edges", [["D -> T"], ["A -> D, T", "D -> T"]])
def test_facts_may_follow_from_each_other(facts, data, edges):
    frame = None if data is None else data.assign(A=np.resize(["no", "yes", "yes"], len(data)))
    network = bnspec.run(spec(facts, edges, "ADT"), data=frame).network
    assert network.evaluate("P(T=yes)") == pytest.approx(0.072, abs=1e-9)


@pytest.mark.parametrize("method", ["posterior", "camap"])
@pytest.mark.parametrize(("low", "high", "floor"), [(0.08, 0.545, 0.344), (0, 0.5, 0.2), (0.1, 0.3, 0.25)])
def test_a_fact_does_not_press_the_estimate_against_a_constraint(method, low, high, floor):
    facts = ["P(D=yes) = 0.1", "P(T=yes | D=yes) = 0.9", f"P(T=yes) >= {0.09 + 0.9 * floor}"]
    more = {"constraints": [f"{low} <= P(T=yes | D=no) <= {high}"], "pipeline": [{"fit": {"method": method}}]}
    found = bnspec.run(spec(facts, **more)).network.evaluate("P(T=yes | D=no)")
    # What is left of the flat prior is uniform between the two.
    assert found == pytest.approx((floor + high) / 2, abs=0.15 * (high - floor))


@pytest.mark.parametrize(
    ("fact", "edges", "unlinked"),
    [
        ("P(D=yes | T=yes) = 0.25", [], True),
        ("P(D=yes | T=yes) = 0.25", ["D, T -> S"], True),
        ("P(D=yes | do(T=yes)) = 0.25", ["D -> T"], True),
        ("P(D=yes | T=yes) = 0.25", ["S -> D, T"], False),
        ("P(D=yes | T=yes, S=yes) = 0.25", ["D, T -> S"], False),
        ("P(D=yes | T=yes, S=yes) = 0.25", ["S -> D"], True),
        ("P(D=yes | T=yes, S=yes) = 0.25", ["T -> S -> D"], False),
        ("P(D=yes | T=yes) <= 2 * P(D=yes | T=no)", [], False),
        ("P(D=yes) = 0.25", [], False),
    ],
)
def test_a_bar_that_changes_nothing_is_refused(fact, edges, unlinked):
    if unlinked:
        with pytest.raises(BnspecError, match="`T` has no bearing on `D`"):
            bnspec.run(spec([fact], edges, "DTS"))
    else:
        assert bnspec.run(spec([], edges, "DTS") | {"facts": [fact], "checks": [fact]}).ok


@pytest.mark.parametrize(
    ("fact", "prevalence"),
    [
        ("P(T=yes | D=yes) = 0.1", (0.05 - 1 / 28) / (0.1 - 1 / 28)),
        ("P(T=yes | D=no) = 0.02", (0.05 - 0.02) / (3 / 52 - 0.02)),
        ("P(T=yes, D=yes) = 0.045", None),
        ("P(D=yes | T=yes) <= 0.3", None),
        ("P(T=yes | D=yes) >= 0.12", None),
    ],
)
def test_facts_leave_an_overall_probability_and_its_odds_ratios_met(fact, prevalence):
    tables = {"T": {"logistic": {"state": "yes", "overall": "5%", "odds_ratios": {"D=yes": 3}}}}
    result = bnspec.run(spec([fact], tables=tables, checks=[fact]))
    joint = brute_joint(result._outcome.build.model)
    assert result.ok and joint[:, 1].sum() == pytest.approx(0.05, rel=1e-6)
    assert joint[1, 1] * joint[0, 0] / joint[1, 0] / joint[0, 1] == pytest.approx(3, rel=1e-9)
    assert prevalence is None or joint[1].sum() == pytest.approx(prevalence)


def test_a_fact_that_no_baseline_allows_is_refused():
    tables = {"T": {"logistic": {"state": "yes", "overall": "5%", "odds_ratios": {"D=yes": 3}}}}
    assert refusal(spec(["P(T=yes | D=yes) = 0.2"], tables=tables)).code == "conflicting-facts"


def test_only_a_fact_that_bears_on_a_table_stands_in_for_it():
    tables = {"A": {"p": {"no": 0.5, "yes": 0.5}}}
    for fact, blank in ("P(D=yes) = 0.1", "T"), ("P(T=yes | D=yes) = 0.9", "D"), ("P(D=yes | T=yes) = 0.3", ""):
        found = bnspec.run(spec([fact], names="ADT", tables=tables)).warnings
        assert "".join(v for v in "ADT" for w in found if w.code == "missing-table" and f"`{v}`" in w.message) == blank


def test_validate_shows_facts_and_finds_their_conflicts(tmp_path):
    (path := tmp_path / "spec.yaml").write_text(json.dumps(spec(SCREENING)))
    output = CliRunner().invoke(cli, ["validate", "--plan", str(path)]).output
    assert "P(D=yes | T=yes) = 0.25  (fact;" in output and "bears on the tables of D, T" in output
    path.write_text(json.dumps(spec([*SCREENING, "P(T=yes) >= 0.1"])))
    result = CliRunner().invoke(cli, ["validate", str(path)])
    assert result.exit_code == 2 and "conflicting-facts" in result.output


def test_gaps_do_not_speak_for_a_fact():
    data = cases([175, 175, 75, 75]).sample(frac=1, random_state=0, ignore_index=True)
    data.loc[100:, "D"] = None
    share = (data["D"][:100] == "yes").mean()
    (verdict,) = bnspec.run(spec(["P(D=yes) <= 0.1"]), data=data).record["fit"]["facts"]
    assert verdict["before"] == pytest.approx([share], abs=0.015) and verdict["rejected"]
    # The binomial likelihood ratio of the hundred known cases.
    z = np.sqrt(200 * (share * np.log(share / 0.1) + (1 - share) * np.log((1 - share) / 0.9)))
    assert norm.isf(verdict["p_value"]) == pytest.approx(z, rel=0.15)


def test_facts_on_a_test_give_a_hidden_prevalence():
    written = spec(["P(T=yes | D=yes) = 0.9", "P(T=no | D=no) = 0.95"])
    written["variables"]["D"]["hidden"] = True
    network = bnspec.run(written, data=cases([1600, 400], "T")).network
    # Rogan and Gladen's estimate, and its binomial error.
    mean, error = (0.2 - 0.05) / 0.85, np.sqrt(0.2 * 0.8 / 2000) / 0.85
    wanted = [mean, mean - 1.645 * error, mean + 1.645 * error]
    assert list(network.evaluate("P(D=yes)", interval=True)) == pytest.approx(wanted, abs=0.5 * error)


def test_cases_reject_no_fact_that_they_cannot_tell_from_others():
    written = spec(["P(D=yes) = 8%", "P(D=yes | T=yes) = 0.4", "P(T=yes | D=yes) >= 0.8"], ["S -> D -> T"], "SDT")
    written["variables"]["D"]["hidden"] = True
    record = bnspec.run(written, data=cases([2400, 440, 920, 240], "ST")).record
    assert [fact["rejected"] for fact in record["fit"]["facts"]] == [False] * 3


def flat(rng, count):
    return rng.random((3, count))


def ordered(rng, count):
    return rng.random(count), *np.sort(rng.random((2, count)), axis=0)


def few_rows(rng, count):
    return (rng.beta(a + 1, b + 1, count) for a, b in ((1, 3), (0, 3), (1, 0)))


def thin(rng, count):
    return rng.beta(0.4, 0.4, (3, count))


def alike(rng, count):
    return rng.random(count), *[rng.random(count)] * 2


def panel(rng, count):
    low, high = (fitted_beta(*ends).rvs(count, random_state=rng) for ends in ((0.05, 0.2), (0.6, 0.85)))
    return np.where(rng.random(count) < 0.5, low, high), *rng.random((2, count))


def fitted_beta(low, high):
    return beta(*np.exp(fsolve(lambda logs: beta(*np.exp(logs)).cdf([low, high]) - [0.05, 0.95], [1.5, 1.5])))


EXPERTS = {"A": {"estimates": ["0.05 <= P(D=yes) <= 0.2"]}, "B": {"estimates": ["0.6 <= P(D=yes) <= 0.85"]}}


@pytest.mark.parametrize(
    ("prior", "more", "counts"),
    [
        (flat, {}, None),
        (ordered, {"constraints": ["D increases T"]}, None),
        (alike, {"constraints": ["P(T=yes | D=yes) = P(T=yes | D=no)"]}, None),
        (few_rows, {"pipeline": [{"fit": {"ess": 2}}]}, [3, 0, 0, 1]),
        (thin, {"pipeline": [{"fit": {"ess": 0.8}}]}, None),
        (panel, {"experts": EXPERTS}, None),
    ],
)
@pytest.mark.parametrize(
    ("facts", "holds"),
    [
        (["P(T=yes) <= 0.1"], lambda joint, t: t <= 0.1),
        (["P(D=yes | T=yes) >= 0.5"], lambda joint, t: joint / t >= 0.5),
        (["P(D=yes | T=yes) = 0.3", "P(T=yes) <= 0.5"], lambda joint, t: (abs(joint / t - 0.3) < 0.005) & (t <= 0.5)),
    ],
)
def test_the_posterior_is_that_of_rejection_sampling(prior, more, counts, facts, holds):
    d, no, yes = prior(np.random.default_rng(0), 600_000)
    positive = d * yes + (1 - d) * no
    kept = holds(d * yes, positive)
    network = bnspec.run(spec(facts, **more), data=cases(counts) if counts else None).network
    for text, draws in {"P(D=yes)": d, "P(T=yes)": positive, "P(D=yes, T=yes)": d * yes}.items():
        (value, *ends), own = network.evaluate(text, interval=True), draws[kept]
        assert value == pytest.approx(own.mean(), abs=0.15 * own.std())
        assert own.std() < 0.005 or [(own <= end).mean() for end in ends] == pytest.approx([0.05, 0.95], abs=0.04)


def test_a_shipped_model_has_the_exact_intervals_too(tmp_path):
    bnspec.run(spec(["P(T=yes) <= 0.1"], constraints=["D increases T"])).save(tmp_path)
    d, no, yes = ordered(np.random.default_rng(0), 200_000)
    kept = d[d * yes + (1 - d) * no <= 0.1]
    _, *ends = bnspec.read(tmp_path / "model.json").evaluate("P(D=yes)", interval=True)
    assert [(kept <= end).mean() for end in ends] == pytest.approx([0.05, 0.95], abs=0.04)


@pytest.mark.parametrize(
    ("hits", "alarms", "counts"),
    [
        ((0.87, 0.93), (0.02, 0.08), [1600, 400]),
        ((0.7, 0.9), (0.05, 0.15), [14_000, 6000]),
        ((0.91, 0.99), (0.005, 0.035), [1900, 100]),
    ],
)
def test_ranges_on_a_test_widen_a_hidden_prevalence(hits, alarms, counts):
    ranges = {"yes": hits, "no": alarms}
    written = spec([f"{low} <= P(T=yes | D={state}) <= {high}" for state, (low, high) in ranges.items()])
    written["variables"]["D"]["hidden"] = True
    rng = np.random.default_rng(0)
    hits, alarms = (rng.uniform(*ends, 50_000) for ends in ranges.values())
    exact = (rng.beta(*counts[::-1], 50_000) - alarms) / (hits - alarms)
    value, *ends = bnspec.run(written, data=cases(counts, "T")).network.evaluate("P(D=yes)", interval=True)
    assert value == pytest.approx(exact.mean(), abs=0.2 * exact.std())
    assert ends == pytest.approx(np.quantile(exact, [0.05, 0.95]), abs=0.6 * exact.std())


@needs_shared
def test_draws_under_many_equalities_keep_their_spread():
    truth = peers.network("alarm")
    exact = true_facts(truth, 60, generator(2, "alarm"), 0)[:30]
    facts = [replace(fact, claim=Comparison(fact.claim.sides[1:], ("=",))) for fact in exact]
    fit = fitter(truth, facts).fit([np.zeros(table.shape) for table in truth.tables])
    drawn = fit.draws(60, 0)
    distances = [np.mean([abs(a - b).mean() for a, b in zip(own, fit.tables, strict=True)]) for own in drawn]
    assert min(distances) > np.median(distances) / 2
    loose = [replace(fact, claim=replace(fact.claim, tolerance=1e-8)) for fact in facts]
    assert all(is_met(fact, replace(truth, tables=own)) for own in drawn[:3] for fact in loose)
