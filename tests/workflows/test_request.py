import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import wineeval
from tests.protocol.tables import mixed
from tests.running import digests
from wineeval.experiment import Execution, Experiment, Gate
from wineeval.workflows.keywords import CheckOptions

CONFIG = """
data = "t.csv"
target = "y"
models = ["deep=tree", "gnb"]
balance = ["none", "smote"]
drop = ["age"]
folds = 3
inner-folds = 2
set.deep.max_depth = 4
"""
FLAGS = (
    "--target y --models deep=tree,gnb --balance none,smote --drop age --folds 3 --inner-folds 2"
)


def test_flags_toml_and_python_give_the_same_run(cli):
    table = mixed(200)
    Path("project").mkdir()
    table.to_csv("project/t.csv", index=False)
    Path("project/run.toml").write_text(CONFIG)
    assert cli(f"run project/t.csv {FLAGS} --set deep.max_depth=4 --out flags").code == 0
    assert cli("run --config project/run.toml --out toml").code == 0
    python = wineeval.evaluate(
        table,
        target="y",
        models={"deep": "tree", "gnb": "gnb"},
        balance=["none", "smote"],
        drop=["age"],
        folds=3,
        inner_folds=2,
        set={"deep": {"max_depth": 4}},
    )

    flags, toml = wineeval.load_run("flags"), wineeval.load_run("toml")
    assert digests(flags) == digests(toml) == digests(python)
    assert flags.experiment == toml.experiment
    overridden = wineeval.evaluate(config="project/run.toml", set={"deep.min_samples_leaf": 2})
    settings = {"deep": {"max_depth": 4, "min_samples_leaf": 2}}
    assert overridden.experiment == replace(toml.experiment, set=settings)
    assert not wineeval.check(python, quiet=True).regressed
    with pytest.raises(wineeval.InputError, match="give the same data again"):
        wineeval.check(python.path)


def test_the_typed_keywords_are_the_options():
    options = {*Experiment.names(), *Execution.names(), *Gate.names(), "config", "quiet"}
    assert CheckOptions.__optional_keys__ == options
    with pytest.raises(wineeval.InputError, match="did you mean 'folds'"):
        wineeval.evaluate(fold=3)


def test_every_public_name_exists_and_a_run_displays_in_a_notebook(red_run):
    assert all(getattr(wineeval, name).__name__ == name for name in wineeval.__all__)
    assert red_run._repr_html_().count("<table>") == 2
    assert "leads with" in repr(red_run)


def test_a_script_without_a_main_guard_runs_once():
    script = "import wineeval\nfrom sklearn.naive_bayes import GaussianNB\nprint('once')\n"
    script += "class Mine(GaussianNB): pass\n"
    script += "print(wineeval.evaluate(models=[Mine()], balance='none').leaderboard()['status'][0])"
    Path("script.py").write_text(script)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.stdout == "once\nok\n", done.stderr
