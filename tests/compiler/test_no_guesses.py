"""A table or a hidden variable that leaves something open is refused, with a line that mends it."""

import re

import numpy as np
import pytest

GATES = ["noisy_or: {{causes: {{{}: 1}}}}", "or: [{}]", "and: [{}]"]


def quoted(diagnostic):
    return re.findall(r"`([^`]+)`", diagnostic.hint)


@pytest.mark.parametrize("gate", GATES)
@pytest.mark.parametrize(
    "states", ["[failed, ok]", "[Fail, Work]", "[dead, alive]", "[poor, good]", "[fire, no fire]", "[open, shut]"]
)
def test_an_effect_that_is_not_plain_is_asked_for(errors, gate, states):
    [found] = errors(f"  D: {states}\ntables: {{D: {{{gate.format('A')}}}}}")
    assert found.code == "missing-state" and "state: " in found.hint


@pytest.mark.parametrize("gate", GATES)
@pytest.mark.parametrize(
    "states", ["[low, high]", "[no fire, fire]", "[none, leak]", "{cuts: [3]}", "{states: [shut, open], ordered: true}"]
)
def test_a_plain_effect_is_taken(compiled, gate, states):
    plan = compiled(f"  D: {states}\ntables: {{D: {{{gate.format('A')}}}}}")
    assert plan.knowledge.tables[3].rows.tolist() == [[1, 0], [0, 1]]


def test_a_gate_may_say_when_a_system_fails_or_when_it_works(compiled, errors):
    text = "  D: [ok, failed]\n  E: [ok, failed]\ntables:\n  E:\n    "
    assert compiled(text + "or: [D=failed]").knowledge.tables[4].rows.tolist() == [[1, 0], [0, 1]]
    assert quoted(errors(text + "or: [D]")[0]) == ["D=ok", "D=failed"]
    mended = quoted(errors(text + "and: [D=ok, A]")[0])[0]
    assert compiled(text + mended).knowledge.tables[4].rows[:, 0].tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize("leak", ["", "leak: {failed: 0.01, worn: 0, ok: 0.99}, "])
def test_noisy_max_on_a_list_that_starts_with_the_failure(compiled, errors, leak):
    table = f"\ntables: {{D: {{noisy_max: {{{leak}causes: {{A: {{failed: 0.5, worn: 0.5, ok: 0}}}}}}}}}}"
    [found] = errors("  D: [failed, worn, ok]" + table)
    for declared in (quoted(found)[0], "D: [ok, worn, failed]"):
        rows = compiled(f"  {declared}{table}").knowledge.tables[3].rows
        np.testing.assert_allclose(rows[:, 0], [0.99 if leak else 1, 0])


PARTLY = "tables:\n  C:\n    strength: 5\n    given:\n      A=no: {no: 0.9, yes: 0.1}\n"


def test_a_forgotten_row_is_shown(compiled, errors):
    [found] = errors(PARTLY)
    assert found.code == "missing-row"
    row = quoted(found)[0].replace("...", "0.5")
    assert compiled(f"{PARTLY}      {row}").knowledge.tables[2].rows.tolist() == [[0.9, 0.1], [0.5, 0.5]]
    assert errors(PARTLY + "constraints: [A increases C]")[0].code == "missing-row"


@pytest.mark.parametrize("more", ["    p: unknown", "data: rows.csv", "constraints:\n  - P(C=yes | A=yes) >= 0.7"])
def test_a_row_may_be_left_open(compiled, more):
    assert np.isnan(compiled(PARTLY + more).knowledge.tables[2].rows[1]).all()


def test_unknown_alone_needs_no_strength(compiled):
    assert not compiled("data: rows.csv\ntables: {C: {p: unknown}}").knowledge.tables


def test_a_forgotten_table_is_named(loaded):
    [found] = loaded("tables: {A: {p: {no: 1, yes: 0}}, B: {p: unknown}}").warnings
    assert found.code == "missing-table" and "`C`" in found.message and "`B`" not in found.message


def test_a_mistake_beside_unknown_is_reported_once(errors):
    assert len(errors("tables: {C: {p: {no: 2, yes: 0}}}")) == 1
    assert len(errors("tables: {C: {p: unkown}}")) == 1


HIDDEN = """\
  H: {states: [no, yes], hidden: true}
  G: {states: [no, yes], hidden: true}
  T: {states: [x, y, z], hidden: true, ordered: false}
data: rows.csv
strength: 10
"""


def hidden(names, edges, said):
    lines = [line for line in HIDDEN.splitlines() if line[0] != " " or line[2] in names]
    return "\n".join([*lines, f"edges: [{edges}]", said])


def constraints(*lines):
    return "\n  - ".join(["constraints:", *lines])


def test_data_do_not_teach_a_row_of_a_hidden_family(errors):
    [found] = errors(hidden("H", "H -> A", "tables: {A: {given: {H=no: {no: 0.9, yes: 0.1}}}}"))
    assert found.code == "missing-row" and "`H=yes`" in found.message


@pytest.mark.parametrize(
    ("names", "edges", "said"),
    [
        ("H", "H -> A, H -> C", constraints("B increases C")),
        ("H", "H -> A", constraints("20% <= P(H=yes) <= 80%")),
        ("H", "H -> A", constraints("P(A=yes | ...) <= 0.3")),
        ("H", "H -> A", constraints("P(A=yes | H=no) <= 0.3", "P(A=no | H=yes) >= 0.7")),
        ("H", "H -> A", constraints("abs(P(A=yes | H=no) - P(A=yes | H=yes)) <= 0.9")),
        ("H", "H -> A", constraints("P(A=yes | H=no) <= 1", "H increases C if linked")),
        ("H", "H -> A", "tables: {H: {p: {no: 0.5, yes: 0.5}}}\nconstraints:"),
        ("H", "A -> H", "constraints:"),
        ("HG", "H -> A, G -> C", constraints("H increases G")),
        ("T", "T -> A", constraints("P(A=yes | T=x) <= 0.1")),
    ],
)
def test_interchangeable_states_are_refused_with_a_line_that_tells_them_apart(compiled, errors, names, edges, said):
    [found] = errors(hidden(names, edges, said))
    assert found.code == "interchangeable-states"
    assert compiled(hidden(names, edges, f"{said}\n  {quoted(found)[1]}")).knowledge.constraints


@pytest.mark.parametrize(
    ("names", "said"),
    [
        ("H", constraints("P(H=yes) <= 0.3")),
        ("H", constraints("B increases H")),
        ("H", "tables: {H: {p: {no: 0.8, yes: 0.2}}}"),
        ("H", "tables: {A: {given: {H=no: {no: 0.9, yes: 0.1}}, p: unknown}}"),
        ("HG", constraints("H increases G", "G increases C")),
    ],
)
def test_knowledge_that_tells_hidden_states_apart(compiled, names, said):
    assert compiled(hidden(names, "H -> A", said)).variables[3].hidden


def test_an_empty_column_is_as_good_as_hidden(errors, tmp_path):
    (tmp_path / "rows.csv").write_text("A,B,C\n,low,no\n,mid,yes\n")
    assert errors("data: rows.csv\nedges: [A -> C]")[0].code == "interchangeable-states"
