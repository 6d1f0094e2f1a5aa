"""The kernel is compiled once, wherever that can be kept. Each compiling takes a few seconds."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.running import ROOT
from wineeval.models.ann import compiled
from wineeval.process import ONE_THREAD

LOAD = "from wineeval.models.ann.trainer import warm_up; warm_up()"
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


@pytest.fixture
def start(tmp_path):
    """Starts a process on a copy of the package, which can write neither there nor at home."""
    shutil.copytree(ROOT / "wineeval", "wineeval", ignore=shutil.ignore_patterns("__pycache__"))
    # Files in the way of the folders stop root too, as permissions would not.
    Path("wineeval/models/ann/__pycache__").touch()
    Path("home").touch()
    Path("temporary").mkdir()
    ours = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    environment |= {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "temporary")}
    return lambda: subprocess.Popen(
        [sys.executable, "-c", LOAD],
        env=environment | {"NUMBA_DEBUG_CACHE": "1"},
        stdout=subprocess.PIPE,
        text=True,
    )


def compiles(process):
    printed = process.communicate()[0]
    assert not process.returncode
    assert "temporary" in printed
    return "data saved" in printed


@posix
def test_without_a_writable_folder_two_workers_compile_once_and_again_after_a_change(start):
    assert sorted(map(compiles, [start(), start()])) == [False, True]
    with Path("wineeval/models/ann/vectors.py").open("a") as source:
        source.write("# changed\n")
    assert compiles(start())


@posix
def test_a_temporary_folder_that_others_can_write_to_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    compiled._private_temporary_folder().chmod(0o777)
    with pytest.raises(PermissionError):
        compiled._private_temporary_folder()


def test_code_that_can_be_cached_nowhere_still_runs():
    assert compiled._with_cache(eval("lambda: 7"))() == 7


@posix
def test_loading_leaves_nothing_to_compile_starts_no_thread_and_imports_no_torch():
    script = """
import os, sys, numpy as np, psutil
from wineeval.models.registry import MODELS
assert "numba" not in sys.modules
threads = psutil.Process().num_threads()
MODELS["ann7"].load(None)
assert psutil.Process().num_threads() == threads
if child := os.fork():
    sys.exit(os.waitpid(child, 0)[1] != 0)
from numba.core.event import install_recorder
from wineeval import AnnClassifier, AnnRegressor
with install_recorder("numba:compiler_lock") as compiling:
    for model in AnnClassifier(), AnnRegressor(weight_decay=1):
        model.fit(np.eye(200), np.arange(200) % 2)
assert not compiling.buffer and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | dict(ONE_THREAD))
