"""Models from outside the package."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import wineeval
from tests.protocol.tables import mixed, noise
from tests.running import bench, digests, evaluate, scores, trials

MINE = """
from sklearn.tree import DecisionTreeClassifier
print("a module that prints")

def stump():
    return DecisionTreeClassifier(max_depth=1)
"""


def test_estimators_pipelines_and_a_notebooks_class_in_one_run():
    class InACell(ClassifierMixin, BaseEstimator):
        def fit(self, x, y):
            x[:] = 0  # must not reach the other models
            self.classes_ = np.unique(y)
            return self

        def predict(self, x):
            return np.zeros(len(x), int)

    table = mixed(300)
    table["y"] = np.where(table["town"] < "t3", "near", "far")
    by_name = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["town"]))
    models = {
        "cell": InACell,
        "by name": make_pipeline(by_name, DecisionTreeClassifier()),
        "by function": make_pipeline(
            FunctionTransformer(lambda t: t[["town"]] < "t3"), LogisticRegression()
        ),
        "scaled": make_pipeline(StandardScaler(), LogisticRegression()),
        "knn": KNeighborsClassifier(),
        "ridge": Ridge(),
        "tree": "tree",
    }
    run = evaluate(table, models=models, balance="none,weights,smote,prior", group="none", jobs=1)

    accuracy, found = scores(run, "accuracy"), trials(run)
    for name in ("by name", "by function", "scaled", "tree"):
        assert min(accuracy[name], accuracy[f"{name}/weights"], accuracy[f"{name}/smote"]) > 0.9
    assert accuracy["cell"] == pytest.approx((table["y"] == "far").mean())
    assert "neither sample nor class weights" in found["knn/weights"].note
    assert "no probabilities" in found["cell/prior"].note
    assert found["ridge"].note == "it does not classify"
    assert digests(run)["tree"] == digests(evaluate(table, models="tree", group="none"))["tree"]


def test_lightgbm_and_a_file_in_the_working_directory():
    Path("mine.py").write_text(MINE)
    models = "gbm=lightgbm:LGBMClassifier,mine:stump,deep=mine.py:stump"
    done = bench(f"run --bins 5 --models {models} --balance none,weights --format csv",
                 "--set", "gbm.n_estimators=20", "--set", "deep.max_depth=4")  # fmt: skip
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("model,balance,status")
    run = wineeval.load_run("latest")
    accuracy = scores(run, "accuracy")
    assert accuracy["gbm"] > accuracy["mine:stump"] > 0.6
    assert accuracy["deep"] != accuracy["mine:stump"]
    assert "lightgbm" in run.provenance["versions"]


def test_an_entry_point_and_a_registered_model(cli, monkeypatch):
    Path("plug-1.dist-info").mkdir()
    Path("plug-1.dist-info/METADATA").write_text("Name: plug\nVersion: 1\n")
    Path("plug-1.dist-info/entry_points.txt").write_text("[wineeval.models]\nstump = plug:stump\n")
    Path("plug.py").write_text(MINE)
    monkeypatch.syspath_prepend(Path.cwd())
    wineeval.register("near", KNeighborsClassifier(), space={"n_neighbors": [1, 40]})

    assert "stump" in cli("list").out
    found = trials(evaluate("red", models="stump,near+tune", sort="accuracy", jobs=1))
    assert found["stump"].ok
    assert found["near+tune"].fits["chosen"] == [{"n_neighbors": 40}] * 5


def test_a_factory_that_reuses_one_object_cannot_leak_between_folds():
    shared = RandomForestClassifier(10, warm_start=True, n_jobs=-1)
    table = noise(np.random.default_rng(0).integers(0, 2, 200))
    assert (
        scores(evaluate(table, models={"warm": lambda: shared}, jobs=1), "accuracy")["warm"] < 0.62
    )


def test_class_weights_are_keyed_by_the_users_labels():
    run = evaluate(noise([3, 5, 8] * 50), models="logistic", set={"logistic.class_weight": {5: 50}})
    assert set(run.predictions()["prediction"]) == {5}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("nowhere:make", "cannot load nowhere:make: ModuleNotFoundError"),
        ("mine:stum", "did you mean 'stump'"),
        ("mine:", "expected package.module:factory"),
        ("collections:OrderedDict", "lacks fit or predict"),
    ],
)
def test_a_wrong_reference_is_named_before_any_work(cli, model, message):
    Path("mine.py").write_text(MINE)
    result = cli(f"run --models {model}")
    assert (result.code, result.out, Path("results").exists()) == (2, "", False)
    assert message in result.err


def test_a_model_that_is_not_installed_keeps_its_row(cli):
    result = cli("run --models gnb,nowhere:make --balance none --format csv")
    row = result.table.set_index("model").loc["nowhere:make"]
    assert (result.code, row["status"], pd.isna(row["accuracy"])) == (3, "failed", True)
    assert "No module named 'nowhere'" in row["note"]


def test_a_stored_run_never_causes_an_import():
    Path("mine.py").write_text(MINE + "open('imported', 'w')")
    assert bench("run --models m=mine:stump --balance none --out a").returncode == 0
    Path("imported").unlink()
    for command in ("check a", "fit a --out m.zip", "explain a", "run --extend a --balance over"):
        done = bench(command)
        assert (done.returncode, "--models m=mine:stump" in done.stderr) == (2, True), done.stderr
    assert bench("run --extend a --models gnb").returncode == 0
    assert not Path("imported").exists()
    assert bench("check a --models m=mine:stump").returncode == 0


@pytest.mark.parametrize(
    ("row", "reason"), [([-0.5, 1.5], "outside 0 to 1"), ([0.3, 0.3], "sums to 0.6")]
)
def test_false_probabilities_fail_their_trial(row, reason):
    class Wrong(LogisticRegression):
        def predict_proba(self, x):
            return np.tile(row, (len(x), 1))

    found = trials(evaluate(noise([0, 1] * 20), models={"wrong": Wrong(), "gnb": "gnb"}, jobs=1))
    assert (found["wrong"].status, found["gnb"].status) == ("failed", "ok")
    assert reason in found["wrong"].note


@pytest.mark.parametrize("name", ["lightgbm", "knn", "blend"])
def test_a_name_that_was_free_in_the_first_release_can_still_be_registered(name):
    wineeval.register(name, DummyClassifier())
    found = scores(evaluate("red", models=f"dummy,{name}", jobs=1), "accuracy")
    assert found[name] == found["dummy"]
