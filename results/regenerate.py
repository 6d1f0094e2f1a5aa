"""Makes everything in this folder again, or only the parts named: red, white, baseline, a study."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from wineeval.workflows.study import study_titles

HERE = Path(__file__).resolve().parent


def bench(*arguments, folder=HERE):
    command = [sys.executable, "-m", "bench", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout


def make(name, run):
    if name == "baseline":
        bench("run", "--repeats", 3, "--out", run)
        shutil.copy(run / "run.json", HERE / "baseline.json")
    elif name in ("red", "white"):
        (HERE / f"{name}.md").write_bytes(bench("run", name, "--format", "markdown", "--out", run))
        shutil.copy(run / "run.json", HERE / f"{name}.json")
        if name == "red":
            bench("report", "red.json", "--top", 14, "--plots", run)
            shutil.copy(run / "intervals.png", HERE / "red.png")
    else:
        (HERE / "studies").mkdir(exist_ok=True)
        output = ("--format", "markdown", "--plots", "plots", "--out", run)
        report = bench("run", "--study", name, *output, folder=HERE / "studies")
        (HERE / "studies" / f"{name}.md").write_bytes(report)


if __name__ == "__main__":
    for wanted in sys.argv[1:] or ["red", "white", "baseline", *study_titles()]:
        with TemporaryDirectory() as scratch:
            make(wanted, Path(scratch, "run"))
    bench("report", "red.json", "--top", 6, "--update", HERE.parent / "README.md")
