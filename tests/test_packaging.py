"""An installed copy works from a folder outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.running import ROOT, commit_everything

SHIPPED = ("bench", "wineeval", "pyproject.toml", "README.md", "LICENSE")
WHERE = "import bench, wineeval; print(bench.__file__, wineeval.__file__)"


def run(*command, **how):
    done = subprocess.run(command, capture_output=True, text=True, **how)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_prints_the_leaderboard(source, tmp_path):
    """It borrows this environment's libraries, so that nothing is downloaded."""
    clone, site = tmp_path / "clone", tmp_path / "site"
    clone.mkdir()
    for name in SHIPPED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, clone / name)
    if source == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", clone)
        package = next(Path("dist").glob("*.whl"))
    else:
        shutil.copy(ROOT / ".gitignore", clone)
        commit_everything(clone)
        package = f"git+{clone.as_uri()}"
    offline = ("--no-deps", "--no-index", "--no-build-isolation")
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, package)

    installed = {"env": os.environ | {"PYTHONPATH": str(site)}}
    assert all(
        file.startswith(str(site)) for file in run(sys.executable, "-c", WHERE, **installed).split()
    )
    shutil.rmtree(site / "bench")  # another package of that name may take its place
    (site / "bench.py").write_text("raise SystemExit('not ours')")
    wineeval = site / "bin" / "wineeval"
    assert "gnb" in run(wineeval, "white", "--models", "gnb", "--balance", "none", **installed)
    assert "<table>" in run(wineeval, "report", "latest", "--format", "html", **installed)
    assert "cortez" in run(wineeval, "list", **installed)
