import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

import wineeval
from tests.running import evaluate
from wineeval.models.plain.forms import plain_form
from wineeval.store.saved import outside
from wineeval.store.saved.archive import Archive
from wineeval.store.saved.outside_trees import rebuild_trees, without_trees

FORMATS = Path(__file__).with_name("formats")
pytestmark = pytest.mark.filterwarnings("ignore:.*libraries that have changed")


@pytest.mark.parametrize("path", sorted(FORMATS.glob("*/*.zip")), ids=lambda p: str(p)[-24:])
def test_what_every_release_saved_predicts_the_same_also_once_saved_again(path):
    table, expected = path.with_name("table.csv"), pd.read_csv(path.with_suffix(".csv"))
    wineeval.load_model(path).save("again.zip")
    for file in (path, "again.zip"):
        predicted = wineeval.load_model(file).predict(table)[:5]
        pd.testing.assert_frame_equal(predicted, expected, atol=1e-6)
    assert ("estimator.skops" in zipfile.ZipFile("again.zip").namelist()) == ("own" in path.name)


@pytest.mark.parametrize("costs", [None, "miss=9,false_alarm=1"])
def test_the_one_dummy_is_saved_under_any_balancing(costs):
    run = wineeval.evaluate(bins=6, models="dummy", balance="none,smote", costs=costs, quiet=True)
    plain, balanced = (
        wineeval.fit(run, trial, quiet=True).predict("red") for trial in ("dummy", "dummy/smote")
    )
    pd.testing.assert_frame_equal(plain, balanced)
    assert set(balanced["prediction"]) == {">6" if costs else "<=6"}


def test_a_built_in_model_predicts_without_scikit_learn():
    script = "import sys, wineeval; wineeval.load_model(sys.argv[1]).predict(sys.argv[2])"
    files = [FORMATS / "1" / name for name in ("classes-forest.zip", "table.csv")]
    command = [sys.executable, "-c", f"{script}; sys.exit('sklearn' in sys.modules)", *files]
    assert not subprocess.call(command)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "estimator",
    [
        *(DummyClassifier(strategy=s, random_state=3) for s in ("most_frequent", "stratified")),
        DummyClassifier(strategy="constant", constant=1),
        DummyRegressor(strategy="median"),
        DecisionTreeClassifier(max_leaf_nodes=9),
        RandomForestClassifier(5),
        ExtraTreesRegressor(5),
        GaussianNB(),
        LinearRegression(fit_intercept=False),
        LogisticRegression(),
        SVC(kernel="poly", gamma=0.3, coef0=1, break_ties=True),
        SVR(kernel="sigmoid", gamma=0.1),
        XGBClassifier(n_estimators=3, n_jobs=1, missing=0.0),
        XGBRegressor(n_estimators=3, n_jobs=1),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_plain_form_answers_as_its_library_does(estimator, classes):
    x, new = np.random.default_rng(classes).normal(size=(2, 200, 4)).round(1)
    estimator = clone(estimator).fit(x, (x[:, :classes] + new[:, :classes]).argmax(axis=1))
    method = "predict_proba" if hasattr(estimator, "predict_proba") else "predict"
    expected = getattr(estimator, method)(new)
    np.testing.assert_allclose(getattr(plain_form(estimator), method)(new), expected, atol=1e-6)


def with_member(source, name, change):
    """The zip's bytes, with those members changed whose names hold `name`."""
    changed = io.BytesIO()
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(changed, "w") as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if name in member else old.read(member))
    return changed.getvalue()


def with_first(field, value):
    def change(stored):
        array, changed = np.load(io.BytesIO(stored)), io.BytesIO()
        if field in (array.dtype.names or [None]):
            (array[field] if field else array)[0] = value
        np.save(changed, array)
        return changed.getvalue()

    return change


@pytest.mark.parametrize("name", ["classes-forest", "classes-own-pipeline", "classes-own-boosting"])
@pytest.mark.parametrize(
    ("field", "value"), [("left_child", 10**9), ("right_child", 0), ("feature", 10**6)]
)
def test_a_librarys_tree_that_points_outside_itself_is_never_walked(name, field, value):
    def change(skops):
        return with_member(io.BytesIO(skops), ".npy", with_first(field, value))

    Path("bad.zip").write_bytes(with_member(FORMATS / f"1/{name}.zip", ".skops", change))
    with pytest.raises(wineeval.InputError, match=r"is damaged.*a tree"):
        wineeval.load_model("bad.zip")


@pytest.mark.parametrize(("member", "value"), [("left", 0), ("right", -5), ("roots", 10**6)])
def test_nor_is_a_plain_one(member, value):
    wineeval.fit(evaluate("red", models="tree"), out="good.zip", quiet=True)
    Path("bad.zip").write_bytes(with_member("good.zip", member, with_first(None, value)))
    with pytest.raises(wineeval.InputError, match="is damaged"):
        wineeval.load_model("bad.zip")


def test_trees_rebuilt_in_the_installed_layout_answer_as_before():
    x = np.random.default_rng(0).normal(size=(100, 3))
    forest = RandomForestClassifier(3).fit(x, x.argmax(axis=1))
    rebuilt = outside.loaded(without_trees(Archive(outside.dumped([forest])[0])), ())
    assert isinstance(rebuilt[0].estimators_[0].tree_, dict)
    rebuild_trees(rebuilt)
    np.testing.assert_array_equal(rebuilt[0].predict_proba(-x), forest.predict_proba(-x))


def test_a_file_that_cannot_be_opened_says_the_true_cause(monkeypatch):
    def from_another_release(stored):
        described = json.loads(stored)
        described["about"]["versions"]["scikit-learn"] = "0.24"
        return json.dumps(described)

    def refuses(*_):
        raise TypeError("takes 4 arguments")

    own = FORMATS / "1/classes-own-pipeline.zip"
    Path("old.zip").write_bytes(with_member(own, "model.json", from_another_release))
    with pytest.warns(UserWarning, match="scikit-learn 0.24 then"):
        wineeval.load_model("old.zip")
    monkeypatch.setattr(outside, "loaded", refuses)
    with pytest.raises(wineeval.InputError, match=r"does not load under .*scikit-learn 0.24 then"):
        wineeval.load_model("old.zip")
    with pytest.raises(wineeval.InputError, match="is a directory"):
        wineeval.load_model(".")
    script = "import sys; sys.modules['xgboost'] = None; from wineeval.cli.main import main; main()"
    files = [FORMATS / "1" / name for name in ("xgboost.zip", "table.csv")]
    done = subprocess.run([sys.executable, "-c", script, "predict", *files], capture_output=True)
    assert b"needs a module that is not installed" in done.stderr
