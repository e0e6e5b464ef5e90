"""A round trip hides a reader and a writer that are wrong together, so other tools check the order of tables."""

import shutil
import subprocess
from dataclasses import replace

import pyagrum as gum
import pytest
from pgmpy import readwrite

import bnspec
from bnspec.core.variable import Variable
from bnspec.formats import read, read_model, write
from tests.formats.support import GARDEN, assert_same, from_agrum, from_pgmpy
from tests.support import random_model

RANDOM = random_model(1, size=8, max_states=4, max_parents=3, concentration=0.2)
AWKWARD = replace(
    GARDEN,
    name="my garden",
    open_edges=frozenset({(0, 2)}),
    learned_edges=frozenset({(1, 2)}),
    barred=(((2,), (0, 1)),),
    description="Rain = wet; mostly.",
    variables=(
        Variable("table", ("<=50K", "1.5"), label='Say "rain"', description="Rain, in mm.", position=(-1.5, 2)),
        Variable("Größe (cm)", ("very low", "a,b", "é")),
        Variable("1st", ("0", "1e5")),
    ),
)
NUMBERED = replace(
    GARDEN,
    description="The node Wet, potential (Rain), states = (a) and data = 1 /* {",
    variables=(
        Variable("Rain.mm", ("<5%", "more"), cuts=(5,), range=(0, None), label="Tom\u2019s \u0434"),
        Variable("Season-of", ("a", "b{", "c"), values=(1, 2, 4.5), description="Feeds the node Wet."),
        GARDEN.variables[2],
    ),
)
MARKED = replace(
    AWKWARD,
    variables=tuple(
        replace(own, name=name) for own, name in zip(GARDEN.variables, ["nodes", "variable_2", "a--b"], strict=True)
    ),
)
PGMPY = {".bif": "BIF", ".bifxml": "XMLBIF", ".net": "NET", ".xdsl": "XDSL"}


@pytest.mark.parametrize("model", [RANDOM, AWKWARD, NUMBERED, MARKED])
@pytest.mark.parametrize("extension", PGMPY)
def test_pgmpy_reads_what_we_write(tmp_path, extension, model):
    write(model, path := tmp_path / f"a{extension}")
    assert_same(from_pgmpy(getattr(readwrite, f"{PGMPY[extension]}Reader")(str(path)).get_model()), read_model(path))


@pytest.mark.parametrize("model", [RANDOM, AWKWARD, NUMBERED, MARKED])
@pytest.mark.parametrize("extension", [".bif", ".bifxml", ".net"])
def test_pyagrum_reads_what_we_write(tmp_path, extension, model):
    write(model, path := tmp_path / f"a{extension}")
    assert_same(from_agrum(gum.loadBN(str(path))), read_model(path), tolerance=1e-6)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with bnlearn")
@pytest.mark.parametrize("model", [RANDOM, AWKWARD, NUMBERED, MARKED])
@pytest.mark.parametrize("kind", ["bif", "net"])
def test_bnlearn_reads_what_we_write_and_we_read_its_dsc(tmp_path, kind, model):
    write(model, path := tmp_path / f"a.{kind}")
    script = f"if (!require(bnlearn)) quit(status = 9); write.dsc('b.dsc', read.{kind}('a.{kind}'))"
    done = subprocess.run(["Rscript", "-e", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    if done.returncode == 9:
        pytest.skip("needs bnlearn")
    assert not done.returncode, done.stderr
    assert_same(read_model(tmp_path / "b.dsc"), read_model(path), tolerance=1e-6)


def test_net_is_ascii_and_hides_from_bnlearn_what_looks_like_a_block(tmp_path):
    write(NUMBERED, path := tmp_path / "a.net")
    text, again = path.read_text("ascii"), read(path)
    assert (text.count("node Wet"), text.count("%"), text.count("{")) == (1, 0, text.count("}"))
    assert (again.description, again.variables[0].label) == (NUMBERED.description, "Tom's \u0434")


@pytest.mark.parametrize("extension", [".xdsl", ".uai"])
def test_pyagrum_reads_what_we_write_where_its_order_of_parents_does_not_matter(tmp_path, extension):
    write(tree := random_model(2, size=8, max_parents=1), path := tmp_path / f"a{extension}")
    names = [str(v) for v in range(8)] if extension == ".uai" else None
    assert_same(from_agrum(gum.loadBN(str(path))), tree, names, tolerance=1e-6)


@pytest.mark.parametrize("extension", [".bif", ".bifxml", ".net", ".xdsl", ".uai"])
def test_we_read_what_pyagrum_writes(tmp_path, extension):
    gum.initRandom(1)
    bn = gum.fastBN("b[3]->d[2]<-a[2];c[4]->d->e[3]<-b")
    gum.saveBN(bn, str(path := tmp_path / f"a{extension}"))
    assert_same(read_model(path), from_agrum(bn), tolerance=1e-5)
    assert [found.code for found in read(path).warnings] == ["read-in-doubt"] * (extension in (".xdsl", ".uai"))


@pytest.mark.parametrize("extension", PGMPY)
def test_we_read_what_pgmpy_writes(tmp_path, extension):
    write(RANDOM, path := tmp_path / "a.xdsl")
    writer = getattr(readwrite, f"{PGMPY[extension]}Writer")(readwrite.XDSLReader(str(path)).get_model())
    writer.write(str(path := tmp_path / f"b{extension}"))
    assert_same(read_model(path), RANDOM, tolerance=1e-4)


def test_pyagrum_and_we_read_each_other_s_diagrams(tmp_path):
    gum.initRandom(1)
    diagram = gum.fastID("A[3]->C[4]<-B; C->*D[3]->$U<-A; B->U; D->$V")
    diagram.saveBIFXML(str(theirs := tmp_path / "a.bifxml"))
    write(read(theirs), ours := tmp_path / "b.bifxml")
    for solved in (diagram, gum.loadID(str(ours))):
        solver = gum.ShaferShenoyLIMIDInference(solved)
        solver.makeInference()
        assert bnspec.read(theirs).decide().utility == pytest.approx(solver.MEU()["mean"], rel=1e-5)
