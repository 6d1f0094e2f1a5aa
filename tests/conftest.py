import io
import sys
from dataclasses import dataclass

import pandas as pd
import pytest

import wineeval
from wineeval.cli.main import execute
from wineeval.models import outside
from wineeval.protocol import metrics


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def table(self):
        return pd.read_csv(io.StringIO(self.out))


@pytest.fixture(autouse=True)
def _own_folder_and_registries(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(outside, "_registered", {})
    known = dict(metrics.METRICS)
    yield
    metrics.METRICS.clear()
    metrics.METRICS.update(known)
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__") if module else "").startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process. The first argument is split at spaces."""

    def run(words, *more):
        capsys.readouterr()
        code = execute([*words.split(), *map(str, more)])
        return Result(code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def red_run(tmp_path_factory):
    """Quick models on red wine under every balancing. Do not change its files."""
    return wineeval.evaluate(
        models="dummy,ann2,tree,gnb,logistic,svm,best-subset",
        set={"ann2.max_epochs": 8},
        out=tmp_path_factory.mktemp("red") / "run",
        quiet=True,
    )
