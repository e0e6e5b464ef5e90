"""The compiler on text alone, as an editor would use it."""

import pickle

import pytest

from bnspec.compiler.compile import compile_spec, data_request
from bnspec.compiler.data import ColumnSummary
from bnspec.core.diagnostics import BnspecError
from bnspec.core.knowledge import Influence
from bnspec.core.variable import Variable
from bnspec.pipeline.load import load_spec
from bnspec.spec.document import from_text

HEAD = "bnspec: 1\nvariables:\n  Rain: [no, yes]\n  Wet: [no, yes]\n  Wind: [calm, strong]\n"


def test_text_gives_a_plan_and_symbols_with_no_file_in_sight():
    compiled = compile_spec(HEAD + "data: nowhere.csv\nedges: [Rain -> Wet]\n")
    assert (compiled.diagnostics, compiled.plan.graph) == ((), ((), (0,), ()))
    assert compiled.symbols.declared_at["Wet"].line == 4
    assert pickle.loads(pickle.dumps(compiled.plan)).graph == compiled.plan.graph


def test_undeclared_variables_wait_for_a_summary_of_the_columns():
    text = "bnspec: 1\ndata: nowhere.csv\nedges: [A -> B]\n"
    assert data_request(from_text(text)).discover
    compiled = compile_spec(text)
    assert (compiled.waiting, compiled.diagnostics) == (True, ())
    columns = ColumnSummary((Variable("A", ("x", "y")), Variable("B", ("x", "y"))))
    assert compile_spec(text, columns).plan.graph == ((), (0,))
    assert [d.code for d in compile_spec(text, ColumnSummary(columns.variables[:1])).diagnostics] == [
        "unknown-variable"
    ]


@pytest.mark.parametrize("data", ["nowhere.csv", "{path: nowhere.csv, columns: all}"])
def test_a_conflict_is_reported_beside_a_data_error_though_states_are_undeclared(data):
    text = f"""
    bnspec: 1
    variables: {{Open: , A: [no, yes]}}
    data: {data}
    edges: [A -> Open]
    constraints: [P(A=yes) <= 0.1, P(A=yes) >= 0.2, P(Open=x | A=no) <= 0.5]
    """
    with pytest.raises(BnspecError) as failure:
        load_spec(from_text(text))
    unread, conflict = failure.value.diagnostics
    assert ([span.line for span in unread.spans], [span.line for span in conflict.spans]) == ([4], [6, 6])


def test_an_influence_stays_one():
    (constraint,) = compile_spec(HEAD + "constraints: [Wind decreases Wet when Rain=yes]").plan.knowledge.constraints
    assert constraint.influence == Influence(cause=2, effect=1, rising=False, when=((0, 1),))


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("edges: [Rian -> Wet]", "edges: [Rain -> Wet]"),
        ("edgs: [Rain -> Wet]", "edges: [Rain -> Wet]"),
        ("checks: [P(Wind=strng) < 0.9]", "checks: [P(Wind=strong) < 0.9]"),
        ("pipeline: [{fit: {method: camp}}]", "pipeline: [{fit: {method: camap}}]"),
        ("edges: [Rain, Wind -> Wet]", 'edges: ["Rain, Wind -> Wet"]'),
        ("edges: [`Rain` -> Wet]", 'edges: ["`Rain` -> Wet"]'),
        (
            "edges: [Wind -> Wet]\nconstraints:\n- P(Wet=yes | Rain=yes) > 0.5",
            "edges: [Wind -> Wet]\nconstraints:\n- P(Wet=yes | Rain=yes, ...) > 0.5",
        ),
    ],
)
def test_a_fix_mends_its_line(wrong, right):
    (found,) = compile_spec(HEAD + wrong).diagnostics
    lines = (HEAD + wrong).split("\n")
    lines[found.fix.span.line - 1] = found.fix.line
    assert "\n".join(lines) == HEAD + right
    assert not compile_spec(HEAD + right).diagnostics
