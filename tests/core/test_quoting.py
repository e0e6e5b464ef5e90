import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from bnspec.core.quoting import quote, scalar


@pytest.mark.parametrize("name", ["Road class", "Größe", "1.5", "no", "x-ray", "inside"])
def test_plain_names_stay_bare(name):
    assert quote(name) == scalar(name) == name


@pytest.mark.parametrize(
    ("name", "quoted"), [(">50K", "`>50K`"), ("cause of death", "`cause of death`"), ("a`b", "`a``b`"), ("-1", "`-1`")]
)
def test_other_names_go_in_backticks(name, quoted):
    assert quote(name) == quoted


@settings(max_examples=400, derandomize=True)
@given(st.text(" \n\t-?:,[]{}#&*!|>'\"%@`\\.<=aé\x85", max_size=5) | st.text(max_size=8))
def test_yaml_reads_a_scalar_back(text):
    flow, block = scalar(text), scalar(text, flow=False)
    document = f"{block}:\n  - {block}\n  - [{flow}, {flow}]\n  - {{{flow}: {flow}}}\n"
    assert yaml.load(document, yaml.BaseLoader) == {text: [text, [text, text], {text: text}]}
