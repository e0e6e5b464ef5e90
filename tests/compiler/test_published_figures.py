"""A figure may be typed as a paper prints it."""

import pytest

import bnspec
from bnspec.pipeline.load import load_spec

RATIO = "P(B=yes | A=yes) / P(B=yes | A=no)"


def facts(folder, line, key="facts"):
    text = f"bnspec: 1\nvariables: {{A: [no, yes], B: [no, yes], C: [no, yes]}}\nedges: [A -> B]\n{key}:\n  - {line}\n"
    (folder / "a.yaml").write_text(text, "utf-8")
    return load_spec(folder / "a.yaml").plan.facts


@pytest.mark.parametrize(
    ("typed", "numbers"),
    [
        ("23% (95% CI 20% to 26%)", (0.23, 0.2, 0.26, 0.95)),
        ("23% (20-26)", (0.23, 0.2, 0.26, 0.95)),
        ("23 % (90% CI 20%-26%)", (0.23, 0.2, 0.26, 0.9)),
        ("0.97 (95% CI, 0.96-0.98)", (0.97, 0.96, 0.98, 0.95)),
        (".41 (.36\u2013.46)", (0.41, 0.36, 0.46, 0.95)),
        ("0·41 (95% CI 0·36\u20130·46)", (0.41, 0.36, 0.46, 0.95)),
        ("0.94 [0.89, 0.97]", (0.94, 0.89, 0.97, 0.95)),
        ("0.6 (CI: 0.5, 0.7)", (0.6, 0.5, 0.7, 0.95)),
        ("0.6 (99.5% confidence interval [CI]: 0.5 to 0.7)", (0.6, 0.5, 0.7, 0.995)),
        ("0.6; 95%CI [0.5; 0.7]", (0.6, 0.5, 0.7, 0.95)),
        ("0.6 (CI 90%: 0.5 - 0.7)", (0.6, 0.5, 0.7, 0.9)),
        ("93% (CI 90% to 95%)", (0.93, 0.9, 0.95, 0.95)),
        ("\u22122% (95% CrI \u22123.5 to \u22120.5)", (-0.02, -0.035, -0.005, 0.95)),
        ("-2% (-3--1)", (-0.02, -0.03, -0.01, 0.95)),
        ("1e-4 (5e-5-2e-4)", (1e-4, 5e-5, 2e-4, 0.95)),
    ],
)
def test_spellings(tmp_path, typed, numbers):
    [fact] = facts(tmp_path, f"P(B=yes | A=yes) - P(B=yes | A=no) = {typed}")
    assert (fact.claim.sides[1].constant, *fact.interval) == pytest.approx(numbers)
    assert fact.origin.text.endswith(typed)


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("P(A=yes) = 20 to 26%", "syntax", "`20% <= P(A=yes) <= 26%`"),
        ("P(A=yes) = 23% (IQR 20 to 26)", "syntax", "`20% <= P(A=yes) <= 26%`"),
        ("P(A=yes) = 23 (20 to 26)", "bad-fact", "did you mean 23%"),
        ("P(A=yes) = 23% (0.2 to 0.26)", "bad-fact", "outside"),
        ("P(A=yes) = 23% (26 to 20)", "bad-fact", "outside"),
        ("P(A=yes) = 23% (23 to 23)", "bad-fact", "no width"),
        ("P(A=yes) = 100% (92 to 100)", "bad-fact", "`0.92 <= P(A=yes) <= 1`"),
        ("P(A=yes) = 50% (0 to 100)", "bad-fact", "`0 <= P(A=yes) <= 1`"),
        ("P(A=yes) = 23% (100% CI 20 to 26)", "bad-fact", "level"),
        ("P(B=yes) <= P(A=yes) = 23% (20 to 26)", "bad-fact", "one expression"),
        (f"{RATIO} = 0.5 (-0.2 to 1.2)", "bad-fact", "cannot take"),
        ("P(C=yes | A=yes) / P(C=yes | A=no) = 1.0 (0.5 to 2)", "unlinked-fact", "no bearing"),
    ],
)
def test_mistakes(tmp_path, line, code, words):
    with pytest.raises(bnspec.BnspecError) as caught:
        facts(tmp_path, line)
    [found] = (each for each in caught.value.diagnostics if each.severity == "error")
    assert found.code == code
    assert words in f"{found.message} {found.hint}"


@pytest.mark.parametrize("key", ["checks", "constraints"])
def test_elsewhere_it_is_an_error(tmp_path, key):
    with pytest.raises(bnspec.BnspecError) as caught:
        facts(tmp_path, f"{RATIO} = 2.60 (95% CI: 1.02, 6.63)", key)
    hint = next(each.hint for each in caught.value.diagnostics if each.code == "syntax")
    assert "under `facts`" in hint
    assert f"`1.02 <= {RATIO} <= 6.63`" in hint
