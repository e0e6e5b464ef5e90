"""Files as other people's tools saved them."""

import re

import numpy as np
import pyagrum as gum
import pytest

from bnspec.core.diagnostics import BnspecError
from bnspec.formats import read, read_model, write
from bnspec.inference.exact import marginals
from tests.formats.support import TABLE_FORMATS, assert_same, edges, from_agrum
from tests.support import SHARED, needs_shared

pytestmark = needs_shared
PATHS = {path.name.partition("__")[2]: path for path in sorted(SHARED.glob("formats/*/*"))}
REFUSED = {
    "Continuous_Test.xdsl": "`PropLongLived` is an equation",
    # These have tables that are no distributions.
    "BIFReader_file3.bif": "`n6` has 10 numbers, and needs 12",
    "BNUAIReader_file3.uai": "`n6` .* sum to 0.8",
    "carpo.bifxml": "`N5` .* sum to 0",
    "dBN.bif": "`lasubt_1` .* twice",
    "mikailo.bifxml": "`imp1` .* outside 0 to 1",
    "pedigree1.uai": "`X0` .* sum to 0",
}
WITHOUT_TABLES = [name for name, path in PATHS.items() if path.parent.name == "graphs" or name == "EMTask1a.dne"]
DIAGRAMS = ["Bunce_s_Farm.xdsl", "CostOfTesting.dne"]
MODELS = [name for name in PATHS if name not in (*REFUSED, *WITHOUT_TABLES, *DIAGRAMS)]


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_node(name):
    with pytest.raises(BnspecError, match=REFUSED[name]):
        read(PATHS[name])


@pytest.mark.parametrize("name", MODELS)
def test_every_model_converts_to_every_format(tmp_path, name):
    model = read_model(PATHS[name])
    for extension in TABLE_FORMATS:
        notes = write(model, path := tmp_path / f"a{extension}")
        renamed = dict(re.findall(r"(?m)(?:^in \w+,|;) `([^`]*)` is `([^`]*)`", "\n".join(x.message for x in notes)))
        names = [f"X{v}" if extension == ".uai" else renamed.get(x.name, x.name) for v, x in enumerate(model.variables)]
        assert_same(read_model(path), model, names)


@pytest.mark.parametrize("name", [name for name in PATHS if name.endswith((".dot", ".dagitty"))])
def test_graphs_have_an_edge_for_each_arrow(name):
    assert edges(read(PATHS[name])) == set(re.findall(r'(\w+)"? -> (\w+)', PATHS[name].read_text()))


@pytest.mark.parametrize(
    "name", [name for name in MODELS if name.endswith((".net", ".bifxml")) or name in ("tree.bif", "asia2.bif")]
)
def test_pyagrum_finds_the_same_numbers(name):
    assert_same(read_model(PATHS[name]), from_agrum(gum.loadBN(str(PATHS[name]))), tolerance=1e-5)


@pytest.mark.parametrize(("name", "twin"), [("Hepar_II.xdsl", "hepar2"), ("Asia.xdsl", "asia"), ("Asia.dne", "asia")])
def test_the_same_network_from_another_tool(name, twin):
    assert_same(read_model(PATHS[name]), read_model(SHARED / f"networks/{twin}.bif.gz"), tolerance=1e-6)


def test_noisy_max_equals_the_table_that_genie_made_of_it():
    assert_same(read_model(PATHS["CancerOR2.xdsl"]), read_model(PATHS["CancerOR2_CPT.xdsl"]))


@pytest.mark.parametrize("name", ["chest_clinic.net", "TestRegression.dne", "ChestClinic.uai", "asia.uai"])
def test_the_chest_clinic_has_its_known_marginals(name):
    found = sorted(p.min() for p in marginals(read_model(PATHS[name])))
    np.testing.assert_allclose(found, [0.01, 0.0104, 0.055, 0.0648, 0.1103, 0.436, 0.45, 0.5], atol=1e-4)


def test_marginals_equal_the_beliefs_that_netica_saved():
    saved = re.findall(r"belief = \((.*)\)", PATHS["Cancer.dne"].read_text())
    for found, belief in zip(marginals(read_model(PATHS["Cancer.dne"])), saved, strict=True):
        np.testing.assert_allclose(found, np.array(belief.split(","), float), atol=1e-6)


def test_the_dog_problem_has_charniaks_numbers():
    model = read_model(PATHS["dog-problem_javabayes.bif"])
    assert model.tables[model.names.index["dog-out"]][:, 0].tolist() == [0.99, 0.97, 0.9, 0.3]
