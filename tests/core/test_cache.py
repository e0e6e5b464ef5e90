"""The kernels' cache, tried on a package of its own, with a new process for each run."""

import os
import subprocess
import sys

import pytest

from bnspec.core.jit import cache

FILES = {
    "limits": "FACTOR = 2\nUNUSED = 0\n",
    "offsets": "import numpy as np\nOFFSETS = np.array([0, 0])\n",
    "shapes": "from collections import namedtuple\nPair = namedtuple('Pair', 'a b')\n",
    "parts": """
from bnspec.core.jit import routine
from limits import FACTOR
import offsets
@routine
def scaled(pair):
    return FACTOR * pair.a + offsets.OFFSETS[1] + 100
""",
    "main": """
from bnspec.core.jit import kernel
from parts import scaled
from shapes import Pair
@kernel(steps=lambda: 1)
def whole(pair):
    return scaled(pair)
print(whole(Pair(3, 4)), "kept" if whole.compiled.run.stats.cache_hits else "compiled")
""",
}


@pytest.fixture
def run(tmp_path):
    def run_with(**edits):
        for name, text in FILES.items():
            (tmp_path / f"{name}.py").write_text(text.replace(*edits.get(name, ("", ""))))
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "BNSPEC_KERNELS": "compiled"}
        environment["XDG_CACHE_HOME"] = str(tmp_path / "home")
        command = [sys.executable, "-B", tmp_path / "main.py"]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout.strip()

    assert run_with() == "106 compiled"
    return run_with


def test_a_kernel_is_compiled_again_just_when_something_in_it_changes(run):
    edits = {"limits": ("UNUSED = 0", "UNUSED = 1")}
    assert run(**edits) == "106 kept"
    for name, edit, expected in [
        ("parts", ("100", "200"), 2 * 3 + 200),
        ("limits", ("2", "5"), 5 * 3 + 200),
        ("offsets", ("0]", "7]"), 5 * 3 + 7 + 200),
        ("shapes", ("a b", "b a"), 5 * 4 + 7 + 200),
    ]:
        edits[name] = edit
        assert run(**edits) == f"{expected} compiled"


def test_a_damaged_cache_is_rebuilt(run, tmp_path):
    [file] = (path for path in (tmp_path / "cache").rglob("*") if path.is_file())
    sound = file.read_bytes()
    for damaged in (sound[: len(sound) // 2], sound[:500] + bytes(200 * [255]) + sound[700:]):
        file.write_bytes(damaged)
        assert run() == "106 compiled"
    assert run() == "106 kept"


def test_a_read_only_install_loads_what_is_there_and_compiles_the_rest(run):
    # File modes would not stop root.
    refusal = "import tempfile\ndef refuse(**_): raise PermissionError\ntempfile.TemporaryFile = refuse\nUNUSED"
    assert run(limits=("UNUSED", refusal)) == "106 kept"
    for _ in range(2):
        assert run(limits=("UNUSED", refusal), parts=("100", "200")) == "206 compiled"


@pytest.mark.skipif(os.name == "nt", reason="files have no numbered owner")
def test_another_users_file_is_neither_loaded_nor_written_through(monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "_folders", lambda _: ([tmp_path / "cache"], tmp_path / "cache"))
    store, key = cache.Store(len, ""), ()
    monkeypatch.setattr(cache, "_ingredients", lambda *_: ())
    store.save(key, b"code")
    assert store.sound(key) == b"code"

    [file], notes = store.folder.iterdir(), tmp_path / "notes.txt"
    notes.write_text("mine")
    file.unlink()
    file.symlink_to(notes)
    store.save(key, b"code")
    assert (store.sound(key), notes.read_text()) == (b"code", "mine")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fstat", lambda _: os.stat_result(10 * [54321]))
        assert store.sound(key) is None
