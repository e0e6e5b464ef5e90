"""Diagrams as users meet them: specs, commands, Python and files."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import integrate, stats

import bnspec
from bnspec.cli.main import bnspec as cli
from bnspec.parameters.panel.opinions import fit_beta
from tests.support import ROOT, SHARED, needs_shared

OIL = Path(__file__).with_name("oil.yaml").read_text("utf-8")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("oil.yaml").write_text(OIL)
    for path in ROOT.glob("specs/reserve.*"):
        shutil.copy(path, ".")


def call(*arguments, status=0):
    result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return " ".join(result.output.split())


def spec(text, name="a.yaml"):
    Path(name).write_text(text)
    return name


def test_the_oil_wildcatter():
    found = bnspec.read("oil.yaml").decide()
    assert found.utility == pytest.approx(22.5)
    assert found.options["utility"].to_dict() == pytest.approx({"no": 20, "yes": 22.5})
    assert found.information.to_dict() == pytest.approx({"Oil": 0.3 * 50 + 0.2 * 200 - 22.5})
    drill = found.policy["Drill"]
    assert drill["best"].to_dict() == {
        ("no", "none"): "yes",
        ("yes", "closed"): "yes",
        ("yes", "open"): "yes",
        ("yes", "diffuse"): "no",
    }
    assert drill["probability"].tolist() == pytest.approx([0, 0.24, 0.35, 0.41])
    assert "If Result is diffuse (41% of the time), choose no." in call("decide", "oil.yaml")


def test_what_is_given_is_known_and_a_given_decision_is_made():
    network = bnspec.read("oil.yaml")
    assert network.decide({"Oil": "wet"}).utility == pytest.approx(50)
    later = network.decide({"Test": "yes", "Result": "closed"})
    assert later.options["utility"].to_dict() == pytest.approx({"no": -10, "yes": 21 / 0.24 - 10})
    assert network.decide({"Test": "no", "Drill": "no"}).utility == 0
    assert "not-yet-known" in call("decide", "oil.yaml", "--given", "Result=open", status=2)
    assert "impossible-evidence" in call("decide", "oil.yaml", "--given", "Test=no, Result=open", status=2)


def test_a_decision_that_is_not_set_follows_the_best_policy():
    network = bnspec.read("oil.yaml")
    expected = {
        "E(utility)": 22.5,
        "E(Test fee)": -10,
        "E(utility | Test=no)": 20,
        "P(Drill=yes)": 0.59,
        "P(Drill=yes, Oil=dry)": 0.5 * 0.4,
        "P(Oil=dry | Drill=yes)": 0.5,
        "E(Profit | Oil=dry)": -70 * 0.4,
    }
    assert {text: network.evaluate(text) for text in expected} == pytest.approx(expected)
    assert network.evaluate("E(utility)", interval=True).tolist() == pytest.approx([22.5] * 3)
    assert network.query("Drill", {"Test": "no"}).tolist() == [0, 1]
    rows = network.sample(300)
    assert ((rows["Drill"] == "no") == (rows["Result"] == "diffuse")).all()
    cases = pd.DataFrame({"Test": ["no", None, "yes"], "Result": [None, None, "diffuse"], "Oil": [None] * 3})
    assert network.predict(cases, "Drill")["yes"].tolist() == pytest.approx([1, 0.59, 0])
    assert network.mpe()[0] == {"Oil": "dry", "Test": "yes", "Result": "diffuse", "Drill": "no"}
    assert "Drill no 0.4100 yes 0.5900" in call("query", "oil.yaml", "--all")


def test_without_utilities_only_what_needs_no_policy_is_answered():
    network = bnspec.run(spec(OIL.partition("utilities:")[0])).network
    assert network.evaluate("P(Result=closed | Test=yes)") == pytest.approx(0.24)
    for ask in (network.decide, lambda: network.query("Result"), lambda: network.sample(1)):
        with pytest.raises(bnspec.BnspecError, match="no utilities"):
            ask()
    call("run", "a.yaml")
    network.save("a.xdsl")
    assert '<decision id="Drill">' in call("decide", "a.xdsl", status=2)


@pytest.mark.parametrize(
    ("check", "passed"),
    [
        ("best(Test) = yes", True),
        ("best(Drill) = yes", False),
        ("best(Drill | Test=no) = yes", True),
        ("best(Drill | Result=open) = yes", True),
        ("best(Drill | Result=diffuse) = yes", False),
        ("best(Drill | Result=diffuse) = no", True),
        ("best(Drill | Result in {open, closed}) = yes", True),
        ("best(Drill | Result!=open) = yes", False),
        ("best(Drill | Test=yes, Result=diffuse) = no", True),
        ("best(Test | Oil=dry) = yes", False),
        ("Oil increases Drill", True),
    ],
)
def test_checks(check, passed):
    assert bnspec.run(spec(f"{OIL}checks:\n  - {check}\n")).checks[0].status == ("passed" if passed else "failed")


@pytest.mark.parametrize(
    ("check", "reason"),
    [("best(Drill | Result=none) = yes", "never leads here"), ("best(Test | Result=open) = yes", "cannot be known")],
)
def test_a_choice_cannot_be_checked_where_it_is_not_made(check, reason):
    assert reason in call("check", spec(f"{OIL}checks:\n  - {check}\n"), status=1)


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("tables:", "tables:\n  Test: {p: {no: 0.5, yes: 0.5}}", "bad-decision"),
        ("tables:", "constraints:\n  - P(Test=yes) <= 0.5\ntables:", "bad-decision"),
        ("tables:", "checks:\n  - best(Oil) = dry\ntables:", "bad-decision"),
        ("tables:", "outputs:\n  - E(Proft)\ntables:", "unknown-variable"),
        ("tables:", "scenarios: {A: {do: Test=no, given: Result=open}}\ntables:", "impossible-evidence"),
        ("tables:", "scenarios: {A: {do: Test=no, given: Test=yes}}\ntables:", "repeated-variable"),
        (", otherwise: 0", "", "missing-row"),
        ("Drill=no, ...", "Drill=no", "omitted-parent"),
        ("Drill=no, ...", "Oil=dry, ...", "bad-utility"),
        ("edges:", "edges:\n  - Oil -> Profit", "bad-edge"),
        ("Profit:", "Oil:", "bad-utility"),
    ],
)
def test_mistakes_are_refused_at_their_line(old, new, code):
    with pytest.raises(bnspec.BnspecError) as caught:
        bnspec.run(spec(OIL.replace(old, new)))
    (found,) = caught.value.diagnostics
    assert (found.code, found.spans[0].line > 1) == (code, True)


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("tables: {Result: {given: {Test=no: none}}}", "even where one is certain"),
        ("tables: {Result: {given: {Test=no: {none: 1}}}}", "add `low: 0, high: 0`"),
        ("data: a.csv", "add `hidden: true`"),
    ],
)
def test_the_slips_in_adding_a_test_have_hints_that_mend_them(line, hint):
    spec("Result\nlow\n", "a.csv")
    text = "bnspec: 1\nvariables: {Test: {states: [no, yes], decision: true}, Result: [none, low, high]}\n"
    assert hint in call("validate", spec(text + line), status=2)


def test_an_expert_may_estimate_a_predictive_value():
    text = """bnspec: 1
variables: {Ill: [no, yes], Sign: [no, yes], Treat: {states: [no, yes], decision: true}, Dies: [no, yes]}
edges: [Ill -> Sign -> Treat, "Ill, Treat -> Dies"]
tables:
  Sign: {given: {Ill=yes: {no: 0.1, yes: 0.9}, Ill=no: {no: 0.8, yes: 0.2}}}
  Dies: {given: {"Ill=yes, Treat=no": {no: 0.5, yes: 0.5}}, p: {no: 1, yes: 0}}
utilities: {Life: {given: {Dies=yes: -100}, otherwise: 0}, Cost: {given: {Treat=yes: -18}, otherwise: 0}}
experts:
  Ann:
    - """
    network = bnspec.run(spec(text + "0.3 <= P(Ill=yes | Sign=yes) <= 0.5")).network
    # Treating pays where the predictive value is above 0.36.
    found = network.decide({"Sign": "yes"}).options["chance_best"]["yes"]
    assert found == pytest.approx(stats.beta(*fit_beta(0.3, 0.5, None)).sf(0.36), abs=0.02)
    bnspec.run(spec(text + "0.1 <= P(Dies=yes | Treat=no) <= 0.2")).save("out")
    assert list(bnspec.read("out/model.json").evaluate("P(Ill=yes)", interval=True)) == pytest.approx(
        [0.3, 0.2, 0.4], abs=0.01
    )
    assert "as in `Treat=no`" in call("run", spec(text + "0.1 <= P(Dies=yes) <= 0.2"), status=2)


def test_intervals_and_threats_are_those_of_the_beta_distribution():
    """A bet wins with a chance that is Beta(6, 4), and passing is worth 0.55. The weather matters to neither."""
    text = """bnspec: 1
variables: {Bet: {states: [no, yes], decision: true}, Win: [no, yes], Sun: [no, yes]}
tables:
  Win: {p: {no: 0.4, yes: 0.6}, strength: 10}
  Sun: {p: {no: 0.5, yes: 0.5}, strength: 2}
utilities:
  Prize: {given: {"Bet=yes, Win=yes": 1, "Bet=yes, Win=no": 0, "Bet=no, ...": 0.55}}
  Tan: {given: {Sun=yes: 0.001}, otherwise: 0}
"""
    found, chance = bnspec.read(spec(text)).decide(), stats.beta(6, 4)
    expected = [0.6, *chance.ppf([0.05, 0.95]), chance.sf(0.55)]
    assert found.options.loc["yes"].tolist() == pytest.approx(expected, abs=0.03)
    assert found.beliefs["variable"].tolist() == ["Win"]
    regret = integrate.quad(lambda p: (0.55 - p) * chance.pdf(p), 0, 0.55)[0]
    assert found.beliefs["value"][0] == pytest.approx(regret, rel=0.15)


@pytest.mark.parametrize("seed", range(4))
def test_a_small_doubt_beside_a_large_one_is_valued_near_a_tie(seed):
    """The bet is ahead by 0.02. Each prize is won with a chance that is Beta(5, 5)."""
    text = f"""bnspec: 1
seed: {seed}
variables: {{Bet: {{states: [no, yes], decision: true}}, Large: [no, yes], Small: [no, yes]}}
tables:
  Large: {{p: {{no: 0.5, yes: 0.5}}, strength: 10}}
  Small: {{p: {{no: 0.5, yes: 0.5}}, strength: 10}}
utilities:
  First: {{given: {{"Bet=yes, Large=yes": 1}}, otherwise: 0}}
  Second: {{given: {{"Bet=yes, Small=yes": 0.4}}, otherwise: 0}}
  Stake: {{given: {{Bet=yes: -0.68}}, otherwise: 0}}
"""
    found = bnspec.read(spec(text)).decide().beliefs.set_index("variable")["value"]
    for name, prize in {"Large": 1, "Small": 0.4}.items():
        regret = stats.beta(5, 5).expect(lambda p, prize=prize: max(0, prize * (0.5 - p) - 0.02))
        assert found[name] == pytest.approx(regret, rel=0.2)


def test_the_doubt_about_a_test_counts_both_ways_of_doing_without():
    """With a prevalence p, waiting costs 100p, treating everyone 30, and a perfect test first 16 + 30p."""
    text = """bnspec: 1
variables:
  Ill: [no, yes]
  Test: {states: [no, yes], decision: true}
  Result: [none, positive]
  Treat: {states: [no, yes], decision: true}
edges: [Result -> Treat]
tables:
  Ill: {p: {no: 0.65, yes: 0.35}, strength: 8}
  Result: {and: {state: positive, inputs: [Ill=yes, Test=yes]}}
utilities:
  Harm: {given: {"Ill=yes, Treat=no": -100}, otherwise: 0}
  Drug: {given: {Treat=yes: -30}, otherwise: 0}
  Kit: {given: {Test=yes: -16}, otherwise: 0}
"""
    found, p = bnspec.read(spec(text)).decide(), stats.beta(2.8, 5.2)
    assert found.options["chance_best"]["yes"] == pytest.approx(p.cdf(14 / 30) - p.cdf(16 / 70), abs=0.04)
    regret = p.expect(lambda x: 16 + 30 * x - min(100 * x, 30, 16 + 30 * x))
    assert found.beliefs["value"][0] == pytest.approx(regret, rel=0.1)
    # Untested, there is nothing to see.
    assert "whatever is seen" not in call("decide", "a.yaml", "--given", "Test=no")


def test_a_prohibitive_loss_that_is_avoided_changes_nothing():
    """Modellers forbid an option with a number such as -1e23, beside which every other difference is tiny."""
    barred = OIL + '  Ban: {given: {"Test=no, Drill=no": -1e23}, otherwise: 0}\n'
    found = bnspec.read(spec(barred)).decide()
    assert found.options["chance_best"].to_dict() == {"no": 0, "yes": 1}
    assert found.policy["Test"]["best"].tolist() == ["yes"]
    assert found.policy["Drill"]["best"].tolist() == ["yes", "yes", "yes", "no"]
    assert bnspec.read("a.yaml").evaluate("E(utility)") == pytest.approx(22.5)
    # Whoever knows that the well is dry must now pay for a test in order not to drill.
    assert found.information["Oil"] == pytest.approx(0.5 * -10 + 0.3 * 50 + 0.2 * 200 - 22.5)


def test_the_example_needs_both_its_constraint_and_its_cases():
    text = Path("reserve.yaml").read_text()
    free = text[: text.index("constraints:")] + text[text.index("utilities:") :]
    versions = text, free, text.replace("data: reserve.csv", "")
    best = [bnspec.read(spec(each)).decide().options["utility"].idxmax() for each in versions]
    assert best == ["yes", "no", "no"]


def test_outputs_reach_the_terminal_the_record_the_report_and_the_lock():
    spec(OIL + "scenarios:\n  Blind: {do: Test=no}\n  Best <i>:\noutputs:\n  - E(utility)\n")
    assert "Best <i> 22.5 22.5 22.5 +2.5" in call("run", "a.yaml", "--out", "out")
    record, page = json.loads(Path("out/run.json").read_text()), Path("out/report.html").read_text("utf-8")
    assert record["outputs"][1]["difference"]["value"] == pytest.approx(2.5)
    assert [table["variable"] for table in record["fit"]["tables"] if not table["rows"]] == ["Test", "Drill"]
    assert "Best &lt;i&gt;" in page
    assert "What to choose" in page
    call("check", "a.yaml", "--update")
    assert [each["value"] for each in json.loads(Path("a.lock.json").read_text())["outputs"]] == [20, 22.5]
    call("check", "a.yaml")


def test_a_changed_choice_is_drift_however_little_moved():
    near = OIL.replace("-10}", "-12.4}")
    call("check", spec(near), "--update")
    spec(near.replace("dry: 0.5, wet: 0.3, soaking: 0.2", "dry: 0.495, wet: 0.3, soaking: 0.205"))
    assert "the best choice changed Test yes to no" in call("check", "a.yaml", status=1)
    changes = call("diff", "oil.yaml", spec(OIL.replace("dry: -70", "dry: -200")))
    assert "Drill yes to no if Test is yes and Result is open" in changes
    assert "worth Profit -70 to -200" in changes


def test_elicit_asks_first_about_threats_and_never_about_a_decision():
    asked = json.loads(call("elicit", "reserve.yaml", "--out", "q.xlsx", "--json"))["questions"]
    threat = bnspec.read("reserve.yaml").decide().beliefs.iloc[0]
    first = list(asked[0]["about"].values())
    assert (first[0], dict(first[2])) == (threat["variable"], threat["given"])
    assert "Fence" not in {next(iter(each["about"].values())) for each in asked}


def test_a_learned_graph_never_changes_what_a_decision_knows():
    text = Path("reserve.yaml").read_text().replace("data: reserve.csv", "data: reserve.csv\npipeline: learn")
    network = bnspec.run(spec(text)).network
    assert "Fence" not in {child for _, child in network.edges}
    assert network.decide().options["chance_best"].sum() == pytest.approx(1)
    assert "Survival" in set(network.decide().beliefs["variable"])


@pytest.mark.parametrize("extension", ["xdsl", "dne", "net", "xmlbif", "json", "yaml"])
def test_a_diagram_is_written_and_read_back(extension):
    call("convert", spec(OIL + "  Rent: {otherwise: -2}\n"), f"b.{extension}")
    assert bnspec.read(f"b.{extension}").decide().utility == pytest.approx(20.5)
    assert call("diff", "a.yaml", f"b.{extension}").endswith("no differences")


@pytest.mark.parametrize(
    ("extension", "added"), [("xdsl", "First"), ("dne", "First"), ("net", "Coin"), ("xmlbif", "Coin")]
)
def test_a_written_file_says_what_its_program_would_not_assume(extension, added):
    """The second call wins only if it remembers the coin. Nothing but the spec's order says which call is first."""
    text = """bnspec: 1
variables:
  Coin: [heads, tails]
  Sun: [no, yes]
  First: {states: [heads, tails], decision: true}
  Second: {states: [heads, tails], decision: true}
edges: ["Coin, Sun -> First"]
tables: {Coin: {p: {heads: 0.5, tails: 0.5}}, Sun: {p: {no: 0.5, yes: 0.5}}}
utilities:
  Prize: {given: {"Coin=heads, Second=heads": 1, "Coin=tails, Second=tails": 1}, otherwise: 0}
"""
    assert "implied-edges" in call("convert", spec(text), f"b.{extension}")
    written = bnspec.read(f"b.{extension}")
    assert {parent for parent, child in written.edges if child == "Second"} == {"First", added}
    assert written.decide().utility == pytest.approx(1)
    assert call("diff", "a.yaml", f"b.{extension}").endswith("no differences")
    assert "Sun -> First" in call("diff", "a.yaml", spec(text.replace("Coin, Sun ->", "Coin ->"), "c.yaml"))


def test_facts_experts_and_predictions_meet_decisions():
    text = Path("reserve.yaml").read_text()
    network = bnspec.read(spec(text + "facts:\n  - P(Survival=lost | Fence=no) = 0.2\n"))
    assert network.decide().options["utility"]["no"] == pytest.approx(0.8 * 100 - 0.2 * 100, abs=1e-4)
    assert "bad-fact" in call("decide", spec(text + "facts:\n  - P(Survival=lost) = 0.2\n"), status=2)
    panel = "experts: {A: {estimates: [0.1 <= P(Fence=yes) <= 0.3]}}\n"
    assert "bad-decision" in call("decide", spec(text + panel), status=2)


def test_other_formats_refuse_and_drawings_have_shapes():
    assert "no place for decisions" in call("convert", "oil.yaml", "b.bif", status=2)
    for extension, shape in (("dot", '"Drill" [shape=box]'), ("mmd", '{{"Profit"}}'), ("svg", "#3d7a4f")):
        call("convert", "oil.yaml", f"b.{extension}")
        assert shape in Path(f"b.{extension}").read_text("utf-8")


def test_multi_attribute_weights_nest_and_may_hang_on_a_decision():
    text = """<smile><nodes><decision id="D"><state id="a"/><state id="b"/></decision>
<utility id="U"><parents>D</parents><utilities>1 2</utilities></utility>
<utility id="V"><utilities>10</utilities></utility><utility id="W"><utilities>100</utilities></utility>
<mau id="M"><parents>D U V</parents><weights>2 3 4 5</weights></mau>
<mau id="N"><parents>M U</parents><weights>0.5 7</weights></mau></nodes></smile>"""
    found = bnspec.read(spec(text, "a.xdsl")).decide().options["utility"].tolist()
    assert found == pytest.approx([0.5 * (2 * 1 + 3 * 10) + 7 * 1 + 100, 0.5 * (4 * 2 + 5 * 10) + 7 * 2 + 100])


@needs_shared
@pytest.mark.parametrize(("name", "worth"), [("voracity__Umbrella.xdsl", 75.6), ("gisodal__OilWildcatter.net", 22.5)])
def test_published_values(name, worth):
    assert bnspec.read(SHARED / "cases/networks/decisions" / name).decide().utility == pytest.approx(worth)


def test_rows_that_make_their_decisions_need_no_utilities():
    text = """
    bnspec: 1
    variables: {Rain: [no, yes], Cover: {states: [no, yes], decision: true}, Wet: [no, yes]}
    edges: [Rain -> Cover]
    tables:
      Rain: {p: {no: 0.7, yes: 0.3}}
      Wet: {and: [Rain=yes, Cover=no]}
    """
    network = bnspec.read(spec(text))
    rows = pd.DataFrame({"Cover": ["no", "yes", None]})
    assert network.predict(rows[:2], "Wet", "Cover")["yes"].tolist() == pytest.approx([0.3, 0])
    assert network.predict(rows, "Rain", "Cover")["yes"].tolist() == pytest.approx([0.3] * 3)
    for frame, target in ((rows, "Wet"), (pd.DataFrame({"Rain": ["no"]}), "Cover")):
        with pytest.raises(bnspec.BnspecError, match=r"no-utility.*`Cover`"):
            network.predict(frame, target, list(frame))


def test_a_network_keeps_the_warnings_of_its_spec():
    network = bnspec.read(spec("bnspec: 1\nvariables: {A: [no, yes]}\nscenarios: {Plain: }\n"))
    assert [found.message for found in network.warnings] == ["no output uses the scenarios"]
