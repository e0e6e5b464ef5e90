"""The report in a browser, with real key presses and clicks."""

import json

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import bnspec
from bnspec.core.quoting import quote
from bnspec.report import wording
from bnspec.report.decisions import worth
from tests.pipeline.test_guesses import latent_classes
from tests.report.support import bar, shares, written
from tests.support import ROOT, SHARED, brute_joint, needs_shared, random_model

MARKUP = "</script><img src=x onerror=alert(1)>&a=b#c%20+`"
SMOKING, CANCER = "עישון", "סרטן"
LONG = "Concentration_of_dissolved_inorganic_nitrogen_in_surface_water_mg_per_litre"


@pytest.fixture(scope="module")
def railway(tmp_path_factory):
    return written(ROOT / "specs" / "railway.yaml", tmp_path_factory.mktemp("railway"))


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    spec = {
        "bnspec": 1,
        "variables": {
            SMOKING: ["לא", "כן"],
            CANCER: ["לא", "כן"],
            MARKUP: ["plain", MARKUP],
            "Région": {"states": ["a", "b"], "label": "Côte"},
            LONG: [f"{LONG}_{k}" for k in range(8)],
            "Twin": ["no", "yes"],
        },
        "edges": [f"{SMOKING} -> {CANCER}", f"{quote(MARKUP)} -> Twin", f"Région -> {LONG}"],
        "tables": {"Twin": {"given": {f"{quote(MARKUP)}=plain": {"no": 1, "yes": 0}}, "p": {"no": 0.2, "yes": 0.8}}},
        "checks": [f"edge {SMOKING} -> {CANCER}"],
    }
    return written(spec, tmp_path_factory.mktemp("names"))


def opened(model, folder):
    bnspec.Network(model).save(folder / "model.yaml")
    return written(folder / "model.yaml", folder)


@pytest.mark.parametrize("seed", range(3))
def test_clicks_give_the_answers_of_enumeration(seed, visit, tmp_path):
    model = random_model(seed, size=7, max_states=4, max_parents=3)
    page = visit(opened(model, tmp_path))
    a, b, c = np.random.default_rng(seed).choice(7, 3, replace=False).tolist()
    bar(page, a, 1).click()
    bar(page, b, 0).click(modifiers=["Shift"])
    bar(page, c, 0).click()
    bar(page, c, 1).click()
    model.tables[b][:] = np.arange(model.variables[b].size) == 0
    joint = brute_joint(model)
    for v in (a, c):
        np.moveaxis(joint, v, 0)[np.arange(model.variables[v].size) != 1] = 0
    expected = np.concatenate([joint.sum(axis=tuple(set(range(7)) - {v})) for v in range(7)]) / joint.sum()
    assert shares(page) == pytest.approx(expected, abs=1e-9)
    assert shares(visit(page.url)) == shares(page)


@needs_shared
def test_hepar2_agrees_with_python(visit, tmp_path):
    from bnspec import formats
    from bnspec.inference.exact import marginals

    model = formats.read(SHARED / "networks" / "hepar2.bif.gz").model()
    page, evidence = visit(opened(model, tmp_path)), dict.fromkeys(range(3, 70, 9), 0)
    for v, state in evidence.items():
        bar(page, v, state).click()
    page.get_by_label("Set").check()
    bar(page, 13, 1).click()
    assert shares(page) == pytest.approx(np.concatenate(marginals(model, evidence, {13: 1})), abs=1e-9)


def test_evidence_too_unlikely_for_a_float_in_a_network_with_no_bars(visit, tmp_path):
    """Two hundred signs speak for each state of the cause, and one more tips the odds to 3."""
    odds = [1e-3] * 200 + [1e3] * 200 + [3]
    rows = [{"C=no": 0.1 / max(r, 1), "C=yes": 0.1 * min(r, 1)} for r in odds]
    tables = {f"S{k}": {"given": {c: {"no": 1 - p, "yes": p} for c, p in row.items()}} for k, row in enumerate(rows)}
    spec = {"bnspec": 1, "variables": {name: ["no", "yes"] for name in ("C", *tables)}, "tables": tables}
    page = visit(f"{written(spec, tmp_path)}#show=C&{'&'.join(f'see.{name}=yes' for name in tables)}")
    expect(page.locator(".states")).to_contain_text("yes75.0% ▲ from 50.0%")
    assert page.locator("progress").last.evaluate("bar => bar.value") == pytest.approx(0.75, abs=1e-9)


def test_the_keyboard_alone(railway, visit):
    page = visit(railway)
    press, prior = page.keyboard.press, shares(page)
    press("PageDown")
    page.wait_for_function("() => scrollY > 100")
    for _ in range(80):
        if page.evaluate("document.activeElement.id") != "find":
            press("Tab")
    page.keyboard.type("killed\n")
    expect(page.locator("#panel h3")).to_have_text("Killed")
    for key in ("Tab",) * 4 + ("Enter", "Escape"):
        press(key)
    expect(page.locator("#panel")).to_be_hidden()
    expect(page.locator("#find")).to_be_focused()
    expect(page.locator(".chip")).to_have_text(["Killed is yes ✕"])
    expect(bar(page, 7, 3)).to_contain_text("▲")
    for _ in range(10):
        if page.evaluate("document.activeElement.role") != "button":
            press("Tab")
    press("Space")
    expect(page.locator(".chip")).to_have_text(["Killed is yes ✕", "Season is spring ✕"])
    page.locator("#clear").press("Enter")
    assert (shares(page), page.url) == (prior, railway)


def test_back_closes_the_panel_and_links_keep_the_findings(railway, visit):
    page = visit(railway, width=390)
    page.locator('#picture a[href="#v1"] text').click()
    page.get_by_role("button", name="Observe driver").click()
    page.locator("#panel").get_by_role("link", name="Severity").click()
    page.go_back()
    expect(page.locator("#panel")).to_be_hidden()
    assert page.url == f"{railway}#see.Cause=driver"
    page.locator("nav").get_by_text("Inputs").click()
    expect(page.locator("#inputs")).to_be_in_viewport()
    expect(page).to_have_url(f"{railway}#see.Cause=driver")
    page.goto(f"{railway}#see.Killed=no&see.Gone=yes&see.Cause=gone")
    expect(page.locator(".chip.seen")).to_have_text(["Killed is no ✕"])
    expect(page.locator("#findings")).to_contain_text("The model has no variable Gone.")
    expect(page.locator("#findings")).to_contain_text("Cause has no state gone.")


NOTHING_CUT = """() => [document.documentElement, ...document.querySelectorAll(".scroll, #panel")]
  .every((box) => box.scrollWidth <= box.clientWidth + 1)"""


@pytest.mark.parametrize("width", [390, 1024, 1280])
def test_nothing_is_cut_off(width, railway, names, visit):
    for address, name in (railway, "Severity"), (names, LONG):
        page = visit(address, width=width)
        page.wait_for_function(NOTHING_CUT)
        assert page.locator("#picture [data-state] text").first.bounding_box()["height"] >= 9
        page.locator("#find").press_sequentially(f"{name[:12]}\n")
        expect(page.locator("#panel")).to_be_visible()
        page.wait_for_function(NOTHING_CUT)
        assert page.locator("#find").bounding_box()["width"] > 170


def test_a_table_stays_on_a_printed_page(names, visit):
    page = visit(names, width=670)
    page.emulate_media(media="print")
    assert page.evaluate("[...document.querySelectorAll('table')].every((t) => t.getBoundingClientRect().right < 671)")


def test_the_dark_scheme(railway, visit):
    colours = "['backgroundColor', 'color'].map((k) => +getComputedStyle(document.documentElement)[k].match(/\\d+/))"
    paper, ink = visit(railway, color_scheme="dark").evaluate(colours)
    assert paper < 50 < 200 < ink


def test_right_to_left_names_keep_their_sides(names, visit):
    statement = visit(names).locator("#checks code")
    cause, effect = (statement.get_by_text(name, exact=True).bounding_box()["x"] for name in (SMOKING, CANCER))
    assert cause < effect
    assert statement.text_content() == f"edge {SMOKING} -> {CANCER}"


def test_markup_in_a_finding_stays_text_and_survives_the_address(names, visit):
    page = visit(names)
    bar(page, 2, 1).click()
    page = visit(page.url)
    expect(page.locator(".chip")).to_have_text([f"{MARKUP} is {MARKUP} ✕"])
    expect(bar(page, 5, 1)).to_contain_text("▲80%")
    assert not page.locator("img").count()


def test_impossible_findings_are_said_to_be(names, visit):
    page = visit(names)
    bar(page, 2, 0).click()
    bar(page, 5, 1).click()
    expect(page.locator("#findings")).to_contain_text("These findings are impossible")
    assert set(page.locator("[data-state] text:last-child").all_text_contents()) == {"\N{EN DASH}"}
    page.locator(".chip").first.click()
    expect(bar(page, 2, 1)).to_contain_text("100%")


def test_search_ignores_accents_and_knows_labels(names, visit):
    page = visit(names)
    for typed in ("region", "COTE"):
        page.locator("#find").fill("")
        page.locator("#find").press_sequentially(f"{typed}\n")
        expect(page.locator("#panel h3")).to_have_text("Région Côte")
        page.keyboard.press("Escape")
        expect(page.locator("#panel")).to_be_hidden()


def test_a_variable_is_not_set_on_an_unstated_direction(visit, tmp_path):
    frame = pd.DataFrame({"A": ["no", "yes"] * 50, "B": ["no", "yes"] * 45 + ["yes", "no"] * 5})
    page = visit(written({"bnspec": 1}, tmp_path, frame))
    prior = shares(page)
    bar(page, 0, 1).click(modifiers=["Shift"])
    expect(page.locator("#findings")).to_contain_text("A cannot be set, as nobody has stated the direction of A → B")
    assert shares(page) == prior


def test_a_copied_column_is_not_set(visit, tmp_path):
    copied = ["no", "yes"] * 50
    frame = pd.DataFrame({"A": copied, "B": copied, "C": ["no", "yes"] * 45 + ["yes", "no"] * 5})
    page = visit(written({"bnspec": 1, "structure": {"trust_learned_directions": True}}, tmp_path, frame))
    prior = shares(page)
    bar(page, 1, 1).click(modifiers=["Shift"])
    expect(page.locator("#findings")).to_contain_text("B cannot be set: no case tells it from A")
    assert shares(page) == prior


@needs_shared
def test_a_large_drawing_opens_on_its_variables(visit, tmp_path):
    from bnspec import formats

    page = visit(opened(formats.read(SHARED / "networks" / "andes.bif.gz").model(), tmp_path))
    view, *cards = page.evaluate("[frame, ...cards].map((part) => part.getBoundingClientRect().toJSON())")
    assert sum(view["left"] < c["x"] < view["right"] and view["top"] < c["y"] < view["bottom"] for c in cards) > 15


def test_the_page_rounds_as_python_does(names, visit):
    figures = [0, 1, 0.3141, 0.004, 0.0096, 0.99961, 3e-6, 0.999997, 1.5e-7, 1e-8, 3.2e-12, 1 - 1e-9]
    shown = visit(names).evaluate("(all) => all.map((p) => [percent(p), percent(p, 1)])", figures)
    assert shown == [[wording.percent(p), wording.percent(p, 1)] for p in figures]
    values = [0.99999972, 0.99996, 0.3141, 1, 12345.6]
    assert visit(names).evaluate("(all) => all.map(figure)", values) == [*map(worth, values)]


OIL = """bnspec: 1
variables:
  Oil: {states: [dry, wet, soaking], values: {dry: 0, wet: 2, soaking: 5}}
  Test: {states: [no, yes], decision: true}
  Result: {states: [closed, open, diffuse, none], ordered: false}
  Drill: {states: [no, yes], decision: true}
edges: ["Oil, Test -> Result", "Test, Result -> Drill"]
tables:
  Oil: {p: {dry: 0.5, wet: 0.3, soaking: 0.2}}
  Result:
    given:
      Test=yes, Oil=dry: {closed: 0.1, open: 0.3, diffuse: 0.6, none: 0}
      Test=yes, Oil=wet: {closed: 0.3, open: 0.4, diffuse: 0.3, none: 0}
      Test=yes, Oil=soaking: {closed: 0.5, open: 0.4, diffuse: 0.1, none: 0}
    p: {closed: 0, open: 0, diffuse: 0, none: 1}
utilities:
  Cost: {given: {Test=yes: -10}, otherwise: 0}
  Payoff: {given: {"Drill=yes, Oil=dry": -70, "Drill=yes, Oil=wet": 50, "Drill=yes, Oil=soaking": 200}, otherwise: 0}
scenarios:
  Drill blind: {given: "Test=no, Drill=yes"}
  A rumour: {given: "Oil={dry: 1, wet: 2, soaking: 4}"}
  Not diffuse: {do: Test=yes, given: Result!=diffuse}
outputs:
  - E(utility)
  - E(Oil) - 2 * abs(P(Oil=dry, Drill=yes) - 1)
  - odds(Oil=dry) / P(Oil!=wet)
"""


def readings(page):
    return page.locator("#readings dd").evaluate_all("(all) => all.map((each) => +each.dataset.value)")


def test_scenarios_outputs_and_utilities(visit, tmp_path):
    """The oil wildcatter's best policy is worth 22.5: to test, for 10, and to drill unless the result is diffuse."""
    (tmp_path / "oil.yaml").write_text(OIL)
    page = visit(written(tmp_path / "oil.yaml", tmp_path))
    assert np.take(readings(page), [0, 3, 4]) == pytest.approx([22.5, -10, 32.5], abs=1e-9)
    bar(page, 1, 0).click()
    expect(page.locator(".chip")).to_have_text(["Test is set to no ✕"])
    expect(page.locator("#readings dd").first).to_have_text("20 ▼ from 22.5")
    records = json.loads((tmp_path / "run.json").read_text())["outputs"]
    for scenario in ("Drill blind", "A rumour", "Not diffuse"):
        page.get_by_role("button", name=scenario).click()
        page.reload()
        expect(page.locator('#scenarios [aria-pressed="true"]')).to_have_text([scenario])
        expected = [record["estimate"]["value"] for record in records if record["scenario"] == scenario]
        assert readings(page)[:3] == pytest.approx(expected, abs=1e-9)


def test_an_output_with_conditions_of_its_own(visit, tmp_path):
    model = random_model(1, size=6)
    effect = "P(X0=s0 | do(X1=s0), X2=s1) - P(X0=s0 | do(X1=s1), X2=s1)"
    opened(model, tmp_path)
    with (tmp_path / "model.yaml").open("a") as spec:
        spec.write(f'outputs: ["{effect}"]\n')
    page = visit(written(tmp_path / "model.yaml", tmp_path) + "#see.X3=s0&see.X2=s0")
    expected = bnspec.Network(model).evaluate(effect.replace("X2=s1", "X2=s1, X3=s0"))
    assert readings(page) == pytest.approx([expected], abs=1e-9)


def test_setting_a_variable_shows_no_effect_of_zero_where_the_search_only_found_no_link(visit, tmp_path):
    counts = pd.DataFrame({"S": [*"00001111"], "T": [*"00110011"], "Y": [*"01010101"]})
    counts.loc[counts.index.repeat([180, 20, 47, 3, 30, 20, 150, 50])].to_csv(tmp_path / "ward.csv", index=False)
    spec = {
        "bnspec": 1,
        "data": str(tmp_path / "ward.csv"),
        "structure": {"tiers": [*"STY"]},
        "pipeline": [{"learn": {"score": "bic"}}],
        "outputs": ["P(Y=1)", "P(S=1)"],
    }
    page = visit(written(spec, tmp_path))
    bar(page, 1, 1).click(modifiers=["Shift"])
    expect(page.locator("#findings .problems")).to_contain_text("cannot tell what setting T does to Y")
    expect(page.locator("#readings dd")).to_have_text(["?", "0.5"])
    expect(bar(page, 2, 1)).to_contain_text("?")
    bar(page, 1, 1).click(modifiers=["Shift"])
    bar(page, 0, 1).click(modifiers=["Shift"])
    expect(page.locator("#findings .problems")).to_be_empty()
    assert float(bar(page, 2, 1).get_attribute("data-p")) == pytest.approx(70 / 250, abs=0.01)


def test_nothing_that_hangs_on_an_unidentified_variable_is_shown(visit, tmp_path):
    spec, frame = latent_classes([2, 2], edges=["A -> B"])
    address = written(spec, tmp_path, frame)
    page, (a, b, z, h) = visit(address), range(4)
    expect(bar(page, h, 0)).to_have_count(0)
    assert [page.locator(f"#v{v} table").count() for v in (a, b, z, h)] == [0, 0, 1, 0]
    expect(page.locator(f'#influence a[href="#v{h}"]')).to_have_count(0)
    bar(page, a, 1).click()
    assert shares(page)[3] == pytest.approx(frame["B"][frame["A"] == 1].mean(), abs=0.02)
    expect(page.locator("#moved")).not_to_contain_text("H")
    bar(page, a, 1).click(modifiers=["Shift"])
    expect(page.locator(".problems").first).to_contain_text("cannot be set")
    assert shares(page)[3] == pytest.approx(frame["B"].mean(), abs=0.02)
    bar(page, b, 1).click(modifiers=["Shift"])
    assert shares(page)[3] == 1
    expect(visit(page.url.replace("do.A", "see.H")).locator(".problems").first).to_contain_text("can settle H")
