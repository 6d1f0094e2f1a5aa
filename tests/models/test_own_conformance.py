"""Real estimators and pipelines predict what a plain loop over the same folds makes them."""

import warnings

import numpy as np
import pandas as pd
import pytest
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTENC
from imblearn.pipeline import make_pipeline as sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone, is_classifier
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
    TargetEncoder,
)
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from skorch import NeuralNetClassifier, NeuralNetRegressor
from xgboost import XGBClassifier, XGBRegressor

import wineeval
from tests.models.networks import Layers
from tests.running import evaluate, trials

NUMBERS = ["a", "b", "c"]
NATIVE = [*NUMBERS, "size", "shop", "gappy", "flag"]
EVERYTHING = ["note", "town", *NATIVE, "count"]
FEW = {"n_estimators": 5, "random_state": 0, "n_jobs": 1}
NET = {"max_epochs": 2, "verbose": 0, "train_split": None}


def table(rows=240):
    random = np.random.default_rng(0)
    a, b, c = random.uniform(1, 9, (3, rows))
    sizes = pd.CategoricalDtype(["small", "medium", "large"], ordered=True)
    size = pd.Categorical.from_codes(random.integers(0, 3, rows), dtype=sizes)
    amount = a / b + size.codes + random.random(rows)
    words = random.integers(0, 500, (rows, 4)).astype(str)
    columns = {
        "note": [
            f"{'no' if n > 2.5 else 'ok'} {' '.join(w)}" for n, w in zip(amount, words, strict=True)
        ],
        "town": random.choice([f"t{n}" for n in range(40)], rows),
        "a": a,
        "b": b,
        "c": c.astype(np.float32),
        "size": size,
        "shop": pd.Categorical(random.integers(10, 14, rows)),
        "gappy": np.where(random.random(rows) < 0.1, np.nan, random.random(rows)),
        "flag": random.random(rows) < 0.3,
        "count": random.poisson(3, rows).astype(np.int16),
    }
    return pd.DataFrame(columns, random.permutation(rows) + 100), amount


def picking(*steps, rest="drop"):
    return make_column_transformer(*steps, remainder=rest)


def ratio(rows):
    return (rows["a"] / rows["b"]).to_frame()


def ranks(rows):
    return rows["size"].cat.codes.to_frame("rank").assign(big=rows["size"] > "small")


hot = OneHotEncoder(handle_unknown="ignore")
is_bad = make_scorer(f1_score, pos_label="bad")
by_mean = TargetEncoder(cv=KFold(3))
# The estimator, its columns, and what a plain loop must do besides.
CASES = {
    "logistic": (LogisticRegression(class_weight={"bad": 3, "good": 1}), NUMBERS),
    "forest": (RandomForestClassifier(**FEW), [*NUMBERS, "gappy", "flag"]),
    "multinomial": (MultinomialNB(), ["count", "a"]),
    "svc": (make_pipeline(SimpleImputer(), StandardScaler(), SVC()), ["gappy", *NUMBERS]),
    "target encoder": (make_pipeline(picking((by_mean, ["town"])), Ridge()), EVERYTHING),
    "ratio": (make_pipeline(FunctionTransformer(ratio), Ridge()), EVERYTHING),
    "order": (make_pipeline(FunctionTransformer(ranks), Ridge()), EVERYTHING),
    "by dtype": (
        make_pipeline(picking((hot, make_column_selector(dtype_include="category"))), Ridge()),
        EVERYTHING,
    ),
    "by place": (make_pipeline(picking((hot, [1]), ("passthrough", [2, 3])), Ridge()), EVERYTHING),
    "tf-idf": (
        make_pipeline(picking((TfidfVectorizer(), "note"), (hot, ["size"])), LogisticRegression()),
        EVERYTHING,
    ),
    "tf-idf by place": (
        make_pipeline(picking((TfidfVectorizer(), 0)), MultinomialNB()),
        EVERYTHING,
    ),
    "native": (HistGradientBoostingClassifier(max_iter=5), NATIVE),
    "monotonic": (HistGradientBoostingRegressor(max_iter=5, monotonic_cst=[1, -1, 0]), NUMBERS),
    "by name": (HistGradientBoostingRegressor(max_iter=5, monotonic_cst={"b": 1}), NATIVE),
    "search": (
        GridSearchCV(DecisionTreeClassifier(random_state=0), {"max_depth": [1, 4]}, scoring=is_bad),
        NUMBERS,
    ),
    "stack": (StackingClassifier([("forest", RandomForestClassifier(**FEW))], cv=2), NUMBERS),
    "poisson": (PoissonRegressor(), ["count", *NUMBERS]),
    "log target": (TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp), NUMBERS),
    "smotenc": (
        sampling_pipeline(
            SMOTENC(["size"], random_state=0),
            picking((OrdinalEncoder(), ["size"]), rest="passthrough"),
            DecisionTreeClassifier(random_state=0),
        ),
        ["size", *NUMBERS],
    ),
    "under": (sampling_pipeline(RandomUnderSampler(random_state=0), LogisticRegression()), NUMBERS),
    "balanced": (BalancedRandomForestClassifier(**FEW), NUMBERS),
    "lightgbm": (LGBMClassifier(**FEW, verbose=-1), NATIVE),
    "lightgbm up": (LGBMRegressor(**FEW, verbose=-1, monotone_constraints=[1, 1, 0]), NUMBERS),
    "xgboost": (XGBClassifier(**FEW, enable_categorical=True), NATIVE, "numbered"),
    "xgboost up": (XGBRegressor(**FEW, monotone_constraints={"b": 1}), NUMBERS),
    "skorch": (NeuralNetClassifier(Layers, **NET), NUMBERS, "numbered", "float32"),
    "skorch number": (NeuralNetRegressor(Layers, module__outputs=1, **NET), NUMBERS, "float32"),
}


def plain_loop(estimator, x, y, folds, needs):
    labels, method = np.unique(y), "predict"
    if "numbered" in needs:
        y = pd.Series(np.searchsorted(labels, y))
    if "float32" in needs:
        x = x.to_numpy(np.float32)
        y = y.to_numpy(copy=True) if "numbered" in needs else y.to_numpy(np.float32)[:, None]
    for test in (folds == fold for fold in np.unique(folds)):
        with warnings.catch_warnings(action="ignore"):
            fitted = clone(estimator).fit(x[~test], y[~test])
        answers = np.ravel(fitted.predict(x[test]))
        if hasattr(fitted, "predict_proba") and is_classifier(fitted):
            method = "predict_proba"
        scores = getattr(fitted, method)(x[test])
        yield test, labels[answers] if "numbered" in needs else answers, scores


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The models that share a table share a run."""
    rows, amount = table()
    targets = {True: np.where(amount > 3, "bad", "good"), False: amount}
    shared, found = {}, {}
    for name, (estimator, columns, *_) in CASES.items():
        shared.setdefault((is_classifier(estimator), *columns), {})[name] = estimator
    for (classifies, *columns), models in shared.items():
        data = rows[columns].assign(y=targets[classifies])
        out = tmp_path_factory.mktemp("run") / "run"
        run = evaluate(data, models=models, folds=3, jobs=1, out=out, group="none", time="none")
        found |= dict.fromkeys(models, (data, run))
    return found


@pytest.mark.parametrize("name", CASES)
def test_it_predicts_as_in_a_plain_loop(runs, name):
    (estimator, columns, *needs), (data, run) = CASES[name], runs[name]
    trial = trials(run)[name]
    assert trial.ok, trial.note
    assert ("it needed" in trial.note) == bool(needs)
    ours = run.predictions().query("model == @name").sort_values("row")
    loop = plain_loop(estimator, data[columns], data["y"], ours["fold"].to_numpy(), needs)
    for test, answers, scores in loop:
        if not is_classifier(estimator):
            np.testing.assert_allclose(ours["prediction"][test], answers, atol=1e-5)
            continue
        assert ours["prediction"][test].tolist() == answers.tolist()
        if scores.ndim == 2:
            np.testing.assert_allclose(ours[["p_bad", "p_good"]][test], scores, atol=1e-6)


@pytest.mark.parametrize("name", ["tf-idf", "native", "lightgbm", "xgboost", "skorch"])
def test_once_saved_it_predicts_the_same_from_a_frame_and_from_a_file(runs, name):
    (estimator, columns, *needs), (data, run) = CASES[name], runs[name]
    model = wineeval.fit(run, name, data=data, models={name: estimator}, quiet=True)
    loaded = wineeval.load_model("model.zip", trust=model.save("model.zip"))
    data.iloc[:, ::-1].to_csv("new.csv", index=False)
    expected = model.predict(data)["p_bad"]
    if not needs:
        plain = clone(estimator).fit(data[columns], data["y"]).predict_proba(data[columns])
        np.testing.assert_allclose(expected, plain[:, 0])
    for rows in (data, "new.csv"):
        np.testing.assert_allclose(loaded.predict(rows)["p_bad"], expected, atol=1e-6)
