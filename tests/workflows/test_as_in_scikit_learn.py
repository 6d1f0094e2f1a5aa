"""What a user of scikit-learn would guess."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics as sk
from sklearn import model_selection as splitters
from sklearn.base import clone, is_classifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB

import wineeval
from tests.protocol.tables import mixed, noise
from tests.running import digests, evaluate, scores, trials

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(240, 3)).round(3)
NUMBER = (X @ [1, 2, 0] + RANDOM.normal(size=240) + 20).round(3)
LABEL = np.where(NUMBER > 21, "bad", "good")
QUIET = {"balance": "none", "quiet": True}


def test_arrays_lists_and_frames_give_the_same_run():
    frame = pd.DataFrame(X, index=range(240, 0, -1)).add_prefix("x")
    forms = [
        (X, LABEL),
        (X.tolist(), LABEL.tolist()),
        (frame, pd.Series(LABEL, name="grade")),
        (pl.from_pandas(frame), pl.Series("grade", LABEL)),
        (pl.from_pandas(frame).lazy(), LABEL[:, None]),
    ]
    runs = [wineeval.evaluate(*form, models="tree", **QUIET) for form in forms]
    assert all(
        digests(run) == digests(evaluate(frame.assign(y=LABEL), models="tree")) for run in runs
    )
    model = wineeval.fit(runs[0], quiet=True)
    for rows in (X, pl.from_pandas(frame)):
        assert model.predict(rows)["prediction"].tolist() == LABEL.tolist()


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"y": LABEL[:9]}, "one value for each of the 240 rows"),
        ({"y": LABEL, "target": "x0"}, "no other target"),
        ({"data": NUMBER, "y": LABEL}, "one dimension"),
        ({"y": LABEL, "sample_weight": X[:, 0] + 0.5}, "from 0 up"),
        ({"y": LABEL, "cv": splitters.GroupKFold()}, "name them with group="),
        ({"y": LABEL, "cv": [(range(200), range(150, 240))]}, "tests rows that it trains on"),
        ({"y": LABEL, "cv": [(range(200), [999])]}, "no splits of these rows"),
        ({"y": LABEL, "cv": splitters.KFold(), "folds": 3}, "do nothing"),
        ({"y": LABEL, "metrics": "neg_mean_squared_error"}, "no metric for this target"),
        ({"y": LABEL, "metrics": sk.f1_score}, "make_scorer"),
    ],
)
def test_a_slip_is_named(keywords, cause):
    with pytest.raises(wineeval.InputError, match=cause):
        wineeval.evaluate(**{"data": X, "models": "gnb", **QUIET, **keywords})


@pytest.mark.parametrize(
    "cv",
    [
        splitters.KFold(3),
        splitters.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
        splitters.ShuffleSplit(3, random_state=0),
        splitters.TimeSeriesSplit(3),
        splitters.GroupKFold(4),
        [(np.arange(240) < 100, np.arange(240) > 200)],
    ],
    ids=lambda cv: type(cv).__name__,
)
def test_cv_gives_scikit_learns_splits(cv):
    groups = np.arange(240) % 17 if isinstance(cv, splitters.GroupKFold) else None
    run = wineeval.evaluate(X, NUMBER, cv=cv, group=groups, models="linear", **QUIET)
    theirs = splitters.cross_validate(LinearRegression(), X, NUMBER, groups=groups, cv=cv)
    assert trials(run)["linear"].scores["r2"].folds == pytest.approx(theirs["test_score"], abs=1e-5)
    assert not wineeval.check(run, quiet=True).regressed
    assert "given as cv" in run.report()
    if groups is None:
        assert len(wineeval.fit(run.path, data=X, y=NUMBER, quiet=True).features) == 3


def test_given_splits_count_the_rows_that_have_no_target():
    y = np.where(np.arange(240) % 10, NUMBER, np.nan)
    cv = splitters.PredefinedSplit(np.arange(240) // 120 - 1)
    rows = wineeval.evaluate(X, y, cv=cv, models="linear", **QUIET).predictions()["row"]
    assert rows.tolist() == [row for row in range(120, 240) if row % 10]


@pytest.mark.parametrize("model", ["linear", LinearRegression()], ids=str)
def test_weights_count_in_fitting_and_scoring(model):
    weight, cv = np.random.default_rng(1).exponential(size=240) ** 2, splitters.KFold(3)
    run = wineeval.evaluate(X, NUMBER, sample_weight=weight, cv=cv, models={"m": model}, **QUIET)
    expected = splitters.cross_val_predict(
        LinearRegression(), X, NUMBER, cv=cv, params={"sample_weight": weight}
    )
    np.testing.assert_allclose(run.predictions()["prediction"], expected)
    board = wineeval.load_run(run.path).leaderboard(metrics="explained_variance").iloc[0]
    for name, metric in (("r2", sk.r2_score), ("explained_variance", sk.explained_variance_score)):
        assert board[name] == pytest.approx(metric(NUMBER, expected, sample_weight=weight))


def test_scorers_and_their_names_are_metrics():
    f2 = sk.make_scorer(sk.fbeta_score, beta=2, pos_label="bad")
    loss = sk.make_scorer(sk.zero_one_loss, greater_is_better=False)
    wineeval.register_metric("auc", sk.roc_auc_score, probabilities=True)
    wanted = [loss, "f1_macro", "neg_log_loss", "log_loss", "f2", "roc_auc_ovr", "roc_auc", "auc"]
    run = wineeval.evaluate(X, LABEL, models="logistic,svm", metrics=wanted, sort=f2, **QUIET)
    row = run.leaderboard().set_index("model").loc["logistic"]
    assert run.sort == "fbeta_score"
    pairs = {
        "fbeta_score": "f2",
        "f1_macro": "macro_f1",
        "roc_auc_ovr": "roc_auc",
        "auc": "roc_auc",
    }
    assert row[list(pairs)].tolist() == pytest.approx(row[list(pairs.values())].tolist())
    assert row["neg_zero_one_loss"] == pytest.approx(row["accuracy"] - 1)
    assert row["neg_log_loss"] == pytest.approx(-row["log_loss"])
    assert np.isnan(scores(run, "neg_log_loss")["svm"])
    assert not wineeval.check(run, quiet=True).regressed


def test_a_metric_that_raises_is_undefined_with_the_reason():
    wineeval.register_metric("broken", lambda truth, prediction: 1 / 0)
    row = evaluate(noise([0, 1] * 20), models="gnb", metrics="broken").leaderboard().iloc[0]
    assert (row["status"], np.isnan(row["broken"]), row["accuracy"] > 0) == ("ok", True, True)
    assert "no broken: it raised ZeroDivisionError" in row["note"]


@pytest.mark.parametrize("model", ["logistic", "best-subset", GaussianNB()], ids=str)
def test_a_model_as_an_estimator_takes_the_raw_table(model):
    table = mixed(200)
    x, y = table.drop(columns="y"), table["y"]
    if model == "best-subset":
        y = table["real0"] * 2 + np.random.default_rng(1).normal(size=200)
    elif not isinstance(model, str):
        x = x.filter(like="real")
    balance = "none" if model == "best-subset" else "prior"
    fitted = wineeval.fit(
        wineeval.evaluate(x, y, models={"m": model}, balance=balance, quiet=True), quiet=True
    )
    estimator = fitted.as_estimator()

    assert is_classifier(estimator) == (model != "best-subset")
    assert estimator.predict(x).tolist() == fitted.predict(x)["prediction"].tolist()
    assert clone(estimator).fit(x, y).predict(x).tolist() == estimator.predict(x).tolist()
    assert splitters.cross_val_score(estimator, x, y, cv=2, error_score="raise").min() > 0.5
    scoring = "neg_log_loss" if is_classifier(estimator) else None
    found = permutation_importance(estimator, x, y, n_repeats=1, scoring=scoring, random_state=0)
    assert x.columns[found.importances_mean.argmax()] == "real0"


def test_a_loaded_model_can_be_fitted_again():
    wineeval.fit(wineeval.evaluate(X, LABEL, models="tree", **QUIET), out="m.zip", quiet=True)
    again = clone(wineeval.load_model("m.zip").as_estimator()).fit(X, LABEL[::-1])
    assert again.predict(X).tolist() == LABEL[::-1].tolist()
