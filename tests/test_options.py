import json
import tomllib
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from wineeval.errors import InputError
from wineeval.experiment import Execution, Experiment
from wineeval.options import check_keys, names, parameters

FLAGS = {
    "data": "wine.csv",
    "bins": "4, 6.5",
    "features": 'pH,"a, b"',
    "folds": "3",
    "holdout": "0.25",
    "positive": "1",
    "header_line": "2",
    "set": ["forest.n_estimators=300", "forest.bootstrap=false", "my.mod:make.kind=rbf"],
    "space": ["tree.max_depth=2,4", "tree.criterion=gini,entropy"],
}
TOML = """
data = "wine.csv"
bins = [4, 6.5]
features = ["pH", "a, b"]
folds = 3
holdout = 0.25
positive = 1
header-line = 2
[set]
forest.n_estimators = 300
forest.bootstrap = false
"my.mod:make".kind = "rbf"
[space.tree]
max_depth = [2, 4]
criterion = ["gini", "entropy"]
"""
PYTHON = {
    "data": Path("wine.csv"),
    "bins": np.array([4, 6.5]),
    "features": ("pH", "a, b"),
    "folds": np.int64(3),
    "holdout": 0.25,
    "positive": np.int64(1),
    "header_line": 2,
    "set": {"forest.n_estimators": np.int32(300), "forest": {"bootstrap": False}}
    | {"my.mod:make": {"kind": "rbf"}},
    "space": {"tree": {"max_depth": range(2, 5, 2), "criterion": ("gini", "entropy")}},
}


def test_flags_toml_python_and_stored_json_agree():
    flags = Experiment(**FLAGS)
    assert (flags.bins, flags.features, flags.folds) == ((4.0, 6.5), ("pH", "a, b"), 3)
    assert flags.set == {
        "forest": {"n_estimators": 300, "bootstrap": False},
        "my.mod:make": {"kind": "rbf"},
    }
    assert Experiment(**check_keys(tomllib.loads(TOML), Experiment.names())) == flags
    assert Experiment(**PYTHON) == flags
    assert Experiment(**json.loads(json.dumps(asdict(flags)))) == flags
    assert Experiment.take(FLAGS).chosen() == {name: getattr(flags, name) for name in FLAGS}


def test_none_is_the_default():
    assert Experiment(**dict.fromkeys(Experiment.names())) == Experiment()


def test_each_class_takes_its_own_keys():
    given = {"folds": "3", "jobs": "2"}
    assert Experiment.take(given) == Experiment(folds=3)
    assert Execution.take(given) == Execution(jobs=2)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("a, b,,a", ("a", "b")),
        ("a,\r\nb", ("a", "b")),
        (set("dbcae"), tuple("abcde")),
        ([np.True_, 2], ("True", "2")),
        (5, ("5",)),
    ],
)
def test_names(given, expected):
    assert names(given) == expected


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("1e-3", 0.001),
        ("None", None),
        ("True", True),
        ("sqrt", "sqrt"),
        ("(32,16)", [32, 16]),
        ("[gini]", ["gini"]),
        ("gini,", ["gini"]),
        ("sqrt,0.5,None", ["sqrt", 0.5, None]),
        ('{"a": 1}', {"a": 1}),
        ("{[1]: 2}", "{[1]: 2}"),
        ("a=b", "a=b"),
    ],
)
def test_a_parameter_as_typed(typed, expected):
    assert parameters((f"m.p={typed}",)) == {"m": {"p": expected}}


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("folds", "1", "at least 2"),
        ("folds", "2.5", "whole number"),
        ("folds", True, "whole number"),
        ("folds", 10**6, "at most 1,000"),
        ("seed", "-1", "at least 0"),
        ("holdout", "20", "below 1"),
        ("holdout", "nan", "above 0"),
        ("holdout", True, "expected a number"),
        ("holdout", 10**400, "expected a number"),
        ("bins", "6,4", "must rise"),
        ("bins", "low", "expected a number"),
        ("bins", "inf", "finite"),
        ("copies", "grup", "did you mean 'group'"),
        ("kind", np.array(["a", "b"]), "unknown value"),
        ("models", " ,", "at least one"),
        ("features", {"a": 1}, "got a dict"),
        ("target", ["a"], "got a list"),
        ("tune", "yes", "true or false"),
        ("set", "forest.n_estimators", "MODEL.PARAMETER=VALUE"),
        ("set", "n_estimators=3", "MODEL.PARAMETER=VALUE"),
        ("set", "forest.=3", "MODEL.PARAMETER=VALUE"),
        ("set", {1: {"a": 2}}, "MODEL.PARAMETER=VALUE"),
        ("set", "svm.C=NaN", "finite"),
        ("set", {"svm.kernel": len}, "put it in the estimator"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_value_is_one_line_with_its_flag(name, value, cause):
    with pytest.raises(InputError, match=f"^--{name}: .*{cause}") as caught:
        Experiment(**{name: value})
    assert "\n" not in str(caught.value)


def test_options_that_contradict_or_do_not_exist():
    with pytest.raises(InputError, match="give one"):
        Experiment(test="t.csv", holdout=0.2)
    with pytest.raises(InputError, match="about classes"):
        Experiment(kind="regress", bins=5)
    with pytest.raises(InputError, match="did you mean 'folds'"):
        check_keys({"fold": 3}, Experiment.names())
