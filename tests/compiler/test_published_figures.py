"""A figure that is typed as a paper prints it gets the line to write."""

import pytest

import bnspec

RATIO = "P(B=yes | A=yes) / P(B=yes | A=no)"


def loaded(path, fact):
    text = f"bnspec: 1\nvariables: {{A: [no, yes], B: [no, yes]}}\nedges: [A -> B]\nfacts:\n  - '{fact}'\n"
    path.write_text(text, "utf-8")
    return bnspec.read(path)


@pytest.mark.parametrize(
    ("typed", "mended"),
    [
        ("P(A=yes) = 23% (95% CI 20% to 26%)", "20% <= P(A=yes) <= 26%"),
        ("P(A=yes) = 23% (20-26)", "20% <= P(A=yes) <= 26%"),
        ("P(A=yes) = 20 to 26%", "20% <= P(A=yes) <= 26%"),
        ("P(A=yes) = 0.97 (95% CI, 0.96-0.98)", "0.96 <= P(A=yes) <= 0.98"),
        ("P(A=yes) = .41 (.36\u2013.46)", ".36 <= P(A=yes) <= .46"),
        ("P(A=yes) = 0.94 [0.89, 0.97]", "0.89 <= P(A=yes) <= 0.97"),
        (f"{RATIO} = 2.60 (95% confidence interval: 1.02 to 6.63)", f"1.02 <= {RATIO} <= 6.63"),
        (f"{RATIO} = 2.60; 95%CI [1.02; 6.63]", f"1.02 <= {RATIO} <= 6.63"),
    ],
)
def test_an_interval_is_rewritten_as_a_range(tmp_path, typed, mended):
    with pytest.raises(bnspec.BnspecError) as caught:
        loaded(tmp_path / "a.yaml", typed)
    assert f"`{mended}`" in caught.value.diagnostics[0].hint
