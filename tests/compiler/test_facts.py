"""A line under `constraints` that is really a fact is told so, with lines that work."""

import pytest

from bnspec.compiler.compile import compile_spec

HEAD = "bnspec: 1\nvariables: {S: [no, yes], D: [no, yes], T: [no, yes]}\n"
CHAIN = "edges: [S -> D -> T]\n"
TABLE = "tables: {T: {given: {D=no: {no: 0.9, yes: 0.1}, D=yes: {no: 0.1, yes: 0.9}}}, S: {p: unknown}}\n"


@pytest.mark.parametrize(
    ("graph", "line", "code", "severity"),
    [
        (CHAIN, "P(D=yes | T=yes) = 0.25", "is-a-fact", "error"),
        (CHAIN, "P(S=yes | T=yes) >= P(S=yes | T=no)", "is-a-fact", "error"),
        (TABLE, "0.2 <= P(D=yes | T=yes) <= 0.3", "is-a-fact", "error"),
        ("structure: {forbidden: [T -> D]}\n", "P(D=yes | T=yes) = 0.25", "is-a-fact", "error"),
        ("", "P(D=yes | T=yes) = 0.25", "is-a-fact", "warning"),
        (CHAIN, "P(D=yes) = 2% +- 1%", "omitted-parent", "error"),
        (CHAIN, "P(T=yes | S=yes) >= 0.3", "omitted-parent", "error"),
        (CHAIN, "P(D=yes, T=yes) <= 0.1", "bad-constraint", "error"),
        (CHAIN, "P(T=yes | do(S=yes)) <= 0.1", "bad-constraint", "error"),
        (CHAIN, "P(S=yes) <= P(T=yes)", "bad-constraint", "error"),
        (CHAIN, "odds(D=yes | S=yes) / odds(D=yes | S=no) >= 2", "not-linear", "error"),
        (CHAIN, "abs(P(S=yes) - 0.5) >= 0.1", "not-linear", "error"),
    ],
)
def test_the_hint_has_the_lines_to_write(graph, line, code, severity):
    found = compile_spec(f"{HEAD}{graph}constraints:\n  - {line}\n").diagnostics[-1]
    assert (found.code, found.severity, found.spans[0].text) == (code, severity, f"  - {line}")
    assert "|" in line or found.fix is None
    graph += "edges: [D -> T]\n" * (graph not in (CHAIN, TABLE))
    mended = compile_spec(HEAD + graph + found.hint[found.hint.index("facts:\n") :])
    assert {each.code for each in mended.diagnostics} <= {"unused"}
    assert [fact.origin.text for fact in mended.plan.facts] == [line]
    assert mended.plan.graph == compile_spec(HEAD + graph).plan.graph


@pytest.mark.parametrize(
    "rest",
    [
        f"{CHAIN}constraints: [P(T=yes | D=yes) = 0.9]",
        "constraints: [P(T=yes | D=yes) = 0.9, D increases T]",
        "constraints: [P(T=yes | D=yes) >= P(T=yes | D=no)]",
    ],
)
def test_a_cell_is_left_in_peace(rest):
    assert not compile_spec(HEAD + rest).diagnostics
