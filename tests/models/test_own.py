"""What a user's own model is handed, and what is done where it cannot take that."""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as sampling_pipeline
from lightgbm import LGBMRegressor
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xgboost import XGBRegressor

import wineeval
from tests.models.networks import ByTown
from tests.protocol.tables import load, mixed, noise, training
from tests.running import evaluate, scores, trials
from wineeval.data.dataset import load_dataset
from wineeval.experiment import FRAME, Experiment
from wineeval.models.model import Task
from wineeval.models.outside import adapt


class Spy(ClassifierMixin, BaseEstimator):
    def fit(self, x, y, sample_weight=None, groups=None):
        self.x_, self.y_, self.weight_, self.groups_ = x, y, sample_weight, groups
        return self

    def predict(self, x):
        return np.repeat(np.asarray(self.y_)[:1], len(x))


def fitted(estimator, data, rows=None, **how):
    return adapt("mine", estimator).fit_one(Task(training(data, rows, **how), {}, 0), "cpu")


def handed(data, rows=None, **how):
    return fitted(Spy(), data, rows, **how).predictor.estimator


def odd_table(rows=60):
    n = np.arange(rows)
    columns = {
        " spaced  name": np.where(n % 7, n % 11, np.inf),
        "object": pd.Series(np.where(n % 5, " a", None), dtype=object),
        "digits": (n % 4).astype(str),
        "constant": 1,
        "small": (n % 9).astype(np.uint8),
        "nullable": pd.array([1, None, 3] * (rows // 3), "Int64"),
        "cut": pd.cut(n % 13, 3),
        "when": pd.to_datetime(n % 6, unit="D").tz_localize("Europe/Paris"),
        "y": pd.Categorical(n % 2 + 5),
    }
    return pd.DataFrame(columns).set_axis([f"r{i}" for i in n])


def test_a_frames_own_rows_and_labels_arrive():
    table = odd_table()
    table.iloc[3] = None
    table = table.astype({"y": "category"})
    spy = handed(load(table), np.arange(10, 40))
    pd.testing.assert_frame_equal(spy.x_, table.drop(columns="y")[11:41])
    pd.testing.assert_series_equal(spy.y_, table["y"][11:41])


@pytest.mark.parametrize("as_file", [False, True])
def test_a_test_tables_rows_get_the_same_dtypes(as_file):
    table = odd_table().drop(columns=["object", " spaced  name"]).reset_index(drop=True)
    table[40:].to_csv("test.csv", index=False)
    asked = Experiment(data=FRAME, target="y", test="test.csv" if as_file else FRAME)
    data = load_dataset(asked, {"data": table[:40]} | ({} if as_file else {"test": table[40:]}))
    pd.testing.assert_frame_equal(handed(data).x_, table.drop(columns="y"))


def test_a_files_columns_arrive_as_pandas_would_read_them():
    mixed(100).drop(columns="day").to_csv("table.csv", index=False)
    spy, table = handed(load("table.csv", target="y")), pd.read_csv("table.csv")
    pd.testing.assert_frame_equal(spy.x_, table.drop(columns="y"))
    pd.testing.assert_series_equal(spy.y_, table["y"])


@pytest.mark.parametrize("balance", ["over", "smote", "weights"])
def test_balancing_keeps_the_dtypes(balance):
    table = mixed(100).astype({"town": "category", "count": np.int8, "real1": np.float32})
    spy = handed(load(table), balance=balance)
    pd.testing.assert_series_equal(spy.x_.dtypes, table.dtypes.drop("y"))
    assert spy.y_.groupby(spy.y_).size().nunique() == (3 if balance == "weights" else 1)
    assert (spy.x_["real0"].nunique() > 100) == (balance == "smote")
    assert spy.x_.index.is_unique


def test_scores_follow_the_models_classes_not_our_order():
    table = noise(["low", "mid", "high"] * 20).assign(x0=[0.0, 5.0, 10.0] * 20)
    data = load(table, order="low,mid,high")
    predictor = fitted(LogisticRegression(), data).predictor
    output = predictor.predict(data.x, data.schema, predictor.table(data, np.arange(60)))
    assert output.prediction.tolist() == output.scores.argmax(axis=1).tolist() == [0, 1, 2] * 20


def with_ids(rows=200):
    table = noise(np.zeros(rows), 2)
    table.insert(0, "customer_id", np.arange(rows))
    return table.assign(y=table.x0 - table.x1, leak=table.x0 - table.x1)


def test_ids_go_only_where_they_are_asked_for_and_dropped_columns_nowhere():
    data = load(with_ids(), drop="leak")
    assert list(fitted(Ridge(), data).predictor.estimator.feature_names_in_) == ["x0", "x1"]
    asking = make_pipeline(FunctionTransformer(lambda t: t.assign(z=t.customer_id % 2)), Ridge())
    assert fitted(asking, data).notes == ["it asked for 'customer_id'"]
    with pytest.raises(KeyError, match="leak"):
        fitted(make_pipeline(FunctionTransformer(lambda t: t[["leak"]]), Ridge()), data)


@pytest.mark.parametrize(
    "estimator",
    [
        HistGradientBoostingRegressor(monotonic_cst=[0, 1, -1], max_iter=30),
        HistGradientBoostingRegressor(monotonic_cst=[1, -1], max_iter=30),
        XGBRegressor(monotone_constraints="(0,1,-1)", n_estimators=30),
        LGBMRegressor(monotone_constraints=[0, 1, -1], verbose=-1),
        make_pipeline(make_column_transformer(("passthrough", [1, 2])), Ridge()),
    ],
)
def test_a_column_that_is_left_out_keeps_its_position(estimator):
    data = load(with_ids(), drop="leak")
    predictor, rows = fitted(estimator, data).predictor, np.arange(200)
    table = predictor.table(data, rows).drop(columns="customer_id")
    assert np.corrcoef(predictor.predict(data.x, data.schema, table).prediction, data.y)[0, 1] > 0.9


@pytest.mark.parametrize(
    ("estimator", "columns", "needed"),
    [
        (LogisticRegression(), "real0,gappy", "gaps filled"),
        (MultinomialNB(), "age,colour,day", "text and dates encoded as numbers"),
        (LogisticRegression(), "real0,colour,gappy", "encoded as numbers, gaps filled"),
        (XGBRegressor(n_estimators=2), "real0,colour,gappy,day", "text as categories"),
    ],
)
def test_a_bare_estimator_gets_the_least_that_works(estimator, columns, needed):
    table = mixed(200)
    data = load(table.assign(y=table.real1) if "XGB" in str(estimator) else table, features=columns)
    found = fitted(estimator, data)
    assert found.notes[0].endswith(needed)
    handed_over = found.predictor.handover.apply(data.own.frame, data.x, data.schema)
    name = columns.partition(",")[0]
    assert handed_over[name].equals(table[name])


def test_many_categories_and_a_gap_that_only_test_rows_have():
    codes = np.arange(1000) % 100
    table = noise(codes * 1.5, 1, shop=[f"s{code}" for code in codes])
    table.loc[0, "x0"] = np.nan
    run = evaluate(table, models={"ridge": Ridge()}, jobs=1, group="none", copies="split")
    assert scores(run, "r2")["ridge"] > 0.99


def test_a_new_row_with_a_gap_is_answered_though_training_had_none():
    table, models = noise([0, 1] * 20), {"m": LogisticRegression()}
    model = wineeval.fit(evaluate(table, models=models, jobs=1), data=table, models=models)
    gappy, filled = (table[:1].assign(x0=x0) for x0 in (np.nan, table.x0.median()))
    pd.testing.assert_frame_equal(model.predict(gappy), model.predict(filled))


def test_a_failure_that_no_preparation_cures_names_its_cause():
    with pytest.raises(Exception, match=r"could not convert.*encoded as numbers.*Negative values"):
        fitted(MultinomialNB(), load(mixed(100), features="real0,town"))


def test_prepared_asks_for_the_whole_preparation():
    table = noise(np.arange(200) % 2, 2)
    table = table.assign(x0=table.x0 * 1000, x1=table.x1 + 3 * table.y)
    models = {"knn": KNeighborsClassifier(), "knn+prepared": KNeighborsClassifier()}
    found = scores(evaluate(table, models=models, jobs=1), "accuracy")
    assert found["knn"] < 0.7 < 0.85 < found["knn+prepared"]
    with pytest.raises(wineeval.InputError, match="prepared already"):
        evaluate(table, models="forest+prepared")


def reviews(rows=120):
    words = np.random.default_rng(0).integers(0, 300, (rows, 5)).astype(str)
    y = ["good", "bad"] * (rows // 2)
    return pd.DataFrame(
        {"text": [" ".join([a, *b]) for a, b in zip(y, words, strict=True)], "y": y}
    )


def test_a_table_of_text_alone():
    table = reviews()
    table.loc[7, "text"] = None
    table.to_csv("reviews.csv", index=False)
    picking = make_column_transformer((TfidfVectorizer(), "text"))
    models = {
        "bare": make_pipeline(TfidfVectorizer(), MultinomialNB()),
        "named": make_pipeline(picking, MultinomialNB()),
    }
    run = evaluate("reviews.csv", target="y", models=models, jobs=1, balance="none,over,smote")
    assert len(scores(run, "accuracy")) == 6
    assert min(scores(run, "accuracy").values()) > 0.8
    model = wineeval.fit(run, "bare", models=models, quiet=True)
    new = pd.DataFrame({"text": ["very bad", "so good"] * 5})
    assert model.predict(new)["prediction"].tolist() == ["bad", "good"] * 5
    with pytest.raises(wineeval.InputError, match="no column is left"):
        evaluate(table, models="tree")


def test_text_that_is_asked_for_is_explained_and_refitted():
    table = reviews().assign(z=np.arange(120) % 7 / 10)
    picking = make_column_transformer((TfidfVectorizer(), "text"))
    given = {"models": {"m": make_pipeline(picking, LogisticRegression())}, "jobs": 1}
    run = evaluate(table, folds=3, **given)
    found = wineeval.explain(run, show="importance", data=table, quiet=True, **given)
    assert found.tables["importance"]["feature"].tolist() == ["text", "z"]
    estimator = wineeval.fit(run, data=table, quiet=True, **given).as_estimator()
    assert estimator.fit(table[:80], table.y[:80]).score(table[80:], table.y[80:]) > 0.9


def test_a_pipeline_with_a_sampler_takes_no_other_balancing():
    models = {"m": sampling_pipeline(SMOTE(), LogisticRegression())}
    found = trials(evaluate(noise([0, 0, 1] * 30), models=models, balance=(), jobs=1))
    assert found.pop("m").ok
    assert {(t.status, "sampler" in t.note) for t in found.values()} == {("skipped", True)}


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: make_pipeline(StandardScaler(), m)])
@pytest.mark.parametrize("balance", ["none", "weights"])
def test_a_search_gets_the_training_rows_groups(wrap, balance):
    table = noise(np.arange(90) % 4 == 0, site=[f"s{n * 7 % 9}" for n in range(90)])
    search = GridSearchCV(
        LogisticRegression(), {"C": [0.1, 1]}, cv=GroupKFold(3), scoring="roc_auc"
    )
    ours = fitted(wrap(search), load(table, group="site"), np.arange(60), balance=balance)
    ours = ours.predictor.estimator
    ours, x, rows = ours[-1] if hasattr(ours, "steps") else ours, table.iloc[:60, :3], table[:60]
    x = x if wrap(None) is None else StandardScaler().fit_transform(x)
    weights = {"sample_weight": np.where(rows.y, 2, 2 / 3)} if balance == "weights" else {}
    search.fit(x, rows.y, groups=rows.site, **weights)
    assert ours.cv_results_["split0_test_score"] == pytest.approx(
        search.cv_results_["split0_test_score"]
    )


def test_so_does_a_splitter_that_only_routing_reaches():
    table = noise(np.arange(90) * 0.5, site=np.arange(90) % 9)
    assert not fitted(RidgeCV(cv=GroupKFold(3)), load(table, group="site")).notes


def test_warnings_are_noted_once_but_not_those_for_developers():
    class Wary(LogisticRegression):
        def fit(self, x, y):
            warnings.warn(f"the gap is {x.iloc[:, 0].sum()}", stacklevel=1)
            warnings.warn("soon gone", FutureWarning, stacklevel=1)
            return super().fit(x, y)

    note = trials(evaluate(mixed(100), models={"m": Wary(max_iter=1)}, jobs=1))["m"].note
    assert (note.count("the gap is"), note.count("converge"), note.count("soon")) == (1, 1, 0)


def test_torch_modules_and_pandas_objects_are_saved():
    table = noise(np.arange(60) * 0.5, town=pd.cut(np.arange(60) % 7, 3))
    table = table.rename(columns={"x0": "a", "x1": "b", "x2": "c"})
    run = evaluate(table, models={"m": ByTown()}, jobs=1)
    model = wineeval.fit(run, data=table, models={"m": ByTown()}, quiet=True)
    loaded = wineeval.load_model("m.zip", trust=model.save("m.zip"))
    expected = ByTown().fit(table.drop(columns="y"), table.y).predict(table)
    np.testing.assert_allclose(loaded.predict(table)["prediction"], expected)


def test_a_class_from_a_script_is_refused_before_any_fit(monkeypatch):
    class InScript(LogisticRegression):
        def fit(self, x, y):
            Path("fitted").touch()
            return super().fit(x, y)

    InScript.__module__, InScript.__qualname__ = "__main__", "InScript"
    monkeypatch.setattr(sys.modules["__main__"], "InScript", InScript, raising=False)
    table, models = noise([0, 1] * 20), {"m": InScript()}
    run = evaluate(table, models=models, jobs=1)
    Path("fitted").unlink()
    with pytest.raises(wineeval.InputError, match=r"import __main__.InScript.*top of a module"):
        wineeval.fit(run, data=table, models=models, out="m.zip", quiet=True)
    assert not Path("fitted").exists()
