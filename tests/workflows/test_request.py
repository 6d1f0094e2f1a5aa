import doctest
import inspect
import re
import subprocess
import sys
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import pytest

import wineeval
from tests.protocol.tables import mixed
from tests.running import digests
from wineeval.cli.arguments import COMMANDS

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


@pytest.mark.parametrize("command", sorted(COMMANDS.keys() - {"list"}))
def test_the_keywords_are_the_flags_and_are_typed_and_documented(command, cli, capsys):
    special = {"run": "evaluate", "report": "render", "predict": "FittedModel.predict"}
    function = attrgetter(special.get(command, command))(wineeval)
    with pytest.raises(SystemExit):
        cli(f"{command} --help")
    flags = {
        name.replace("-", "_")
        for name in re.findall(r"^  --([\w-]+)", capsys.readouterr().out, re.M)
    }
    keywords = inspect.signature(function).parameters
    places = {"self", "data", "base", "new", "run", "runs", "folder"}
    shown_how = {"format", "plots", "junit", "all", "top", "columns"} - keywords.keys()
    own_function = {"study", "suite", "trust", "update", "block", "check"} - keywords.keys()
    assert keywords.keys() - places - {"y", "cv"} == flags - places - shown_how - own_function
    for name, keyword in keywords.items():
        assert keyword.kind != keyword.VAR_KEYWORD
        assert name == "self" or keyword.annotation != keyword.empty
        assert name in places or name in function.__doc__


def test_a_keyword_that_would_do_nothing_is_an_error(red_run):
    with pytest.raises(wineeval.InputError, match="did you mean 'folds'"):
        wineeval.evaluate(fold=3)
    with pytest.raises(TypeError, match="fit has no use for the option 'folds'"):
        wineeval.fit(red_run, folds=3)
    assert inspect.signature(wineeval.assert_no_regression).parameters.keys() == (
        inspect.signature(wineeval.check).parameters.keys() - {"update"}
    )


def test_the_docstrings_example_runs():
    [example] = doctest.DocTestFinder().find(
        wineeval.evaluate, globs={"evaluate": wineeval.evaluate}
    )
    assert doctest.DocTestRunner().run(example) == (0, 3)


def test_every_public_name_exists_and_a_run_displays_in_a_notebook(red_run):
    assert all(getattr(wineeval, name).__name__ == name for name in wineeval.__all__)
    assert red_run._repr_html_().count("<table>") == 1
    assert "leads with" in repr(red_run)


def test_a_script_without_a_main_guard_runs_once():
    script = "import wineeval\nfrom sklearn.naive_bayes import GaussianNB\nprint('once')\n"
    script += "class Mine(GaussianNB): pass\n"
    script += "print(wineeval.evaluate(models=[Mine()], balance='none').leaderboard()['status'][0])"
    Path("script.py").write_text(script)
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert done.stdout == "once\nok\n", done.stderr
