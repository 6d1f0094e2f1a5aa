from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr
from sklearn import metrics as sk

from wineeval.data.target import Target
from wineeval.errors import InputError
from wineeval.protocol.metrics import (
    BUILT_IN,
    METRICS,
    chosen_metrics,
    find_metric,
    register_metric,
)
from wineeval.protocol.outcome import Outcome, Output
from wineeval.protocol.scoring import Predictions, score, why_undefined

GRADES = Target("y", "classify", [3, 4, 6, 9], ordered=True)
NUMBER = Target("y", "regress", [])


@pytest.fixture(autouse=True)
def registry():
    before = dict(METRICS)
    yield
    METRICS.clear()
    METRICS.update(before)


def measured(name, outcome):
    return find_metric(name, outcome.target).compute(outcome)


def guesses(target, seed=0, present=None, rows=120):
    """Probabilities with many ties, and some skill."""
    rng, k = np.random.default_rng(seed), target.n_classes
    truth = rng.integers(0, present or k, rows)
    scores = rng.integers(0, 4, (rows, k)) + np.eye(k)[truth]
    return Outcome.of(target, truth, Output.of_probabilities(scores / scores.sum(1, keepdims=True)))


def by_level(losses, truth):
    return pd.Series(losses).groupby(truth).mean().mean()


@pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("target", "present"),
    [(GRADES, 4), (GRADES, 3), *((Target("y", "classify", [0, 1], True, p), 2) for p in (0, 1))],
)
def test_class_metrics_equal_scikit_learn(target, present, seed):
    outcome = guesses(target, seed, present)
    y, p = target.labels(outcome.truth), target.labels(outcome.output.prediction)
    scores, labels = outcome.output.scores, target.classes
    every = {"labels": labels, "zero_division": 0}
    binary = target.positive is not None
    how = {"pos_label": target.positive} if binary else {"average": "macro", **every}
    judged = [target.positive] if binary else range(present)

    def each(metric, columns):
        return np.mean([metric(y == labels[c], columns[:, c]) for c in judged])

    expected = {
        "accuracy": sk.accuracy_score(y, p),
        "macro_f1": sk.f1_score(y, p, average="macro", **every),
        "weighted_f1": sk.f1_score(y, p, average="weighted", **every),
        "point_auc": each(sk.roc_auc_score, p[:, None] == labels),
        "balanced_accuracy": sk.balanced_accuracy_score(y, p),
        "precision": sk.precision_score(y, p, **how),
        "recall": sk.recall_score(y, p, **how),
        "f0.5": sk.fbeta_score(y, p, beta=0.5, **how),
        "F2": sk.fbeta_score(y, p, beta=2, **how),
        "mcc": sk.matthews_corrcoef(y, p),
        "roc_auc": each(sk.roc_auc_score, scores),
        "average_precision": each(sk.average_precision_score, scores),
        "log_loss": sk.log_loss(y, scores, labels=labels),
        "brier": sk.brier_score_loss(y, scores, labels=labels),
        "quadratic_kappa": sk.cohen_kappa_score(y, p, labels=labels, weights="quadratic"),
        "within_one": np.mean([abs(labels.index(a) - labels.index(b)) < 2 for a, b in np.c_[y, p]]),
        "mae": sk.mean_absolute_error(y, p),
        "level_mae": by_level(abs(y - p), y),
        "level_mse": by_level((y - p) ** 2, y),
    }
    assert {name for name in BUILT_IN if METRICS[name].suits(target)} <= set(expected)
    assert {name: measured(name, outcome) for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("few_levels", [True, False])
def test_regression_metrics_equal_scikit_learn(few_levels):
    rng = np.random.default_rng(0)
    y = rng.poisson(3, 200) * 1.0 if few_levels else rng.lognormal(size=200)
    p, levels = y + rng.normal(size=200), y if few_levels else pd.cut(y, 10, labels=False)
    expected = {
        "rmse": sk.root_mean_squared_error(y, p),
        "mae": sk.mean_absolute_error(y, p),
        "mse": sk.mean_squared_error(y, p),
        "r2": sk.r2_score(y, p),
        "pearson_r": pearsonr(y, p).statistic,
        "within_0.5": np.mean(abs(y - p) <= 0.5),
        "within:1": np.mean(abs(y - p) <= 1),
        "level_mae": by_level(abs(y - p), levels),
        "level_mse": by_level((y - p) ** 2, levels),
    }
    assert {name for name in BUILT_IN if METRICS[name].suits(NUMBER)} <= {
        *expected,
        "mape",
        "rmsle",
    }
    outcome = Outcome.of(NUMBER, y, Output(p))
    assert {name: measured(name, outcome) for name in expected} == pytest.approx(expected)


def test_mape_and_rmsle_equal_scikit_learn_or_are_undefined():
    y, p = np.random.default_rng(0).lognormal(size=(2, 50))
    outcome = Outcome.of(NUMBER, y, Output(p))
    assert measured("mape", outcome) == pytest.approx(sk.mean_absolute_percentage_error(y, p))
    assert measured("rmsle", outcome) == pytest.approx(sk.root_mean_squared_log_error(y, p))
    assert np.isnan(measured("mape", Outcome.of(NUMBER, y - y[0], Output(p))))
    assert np.isnan(measured("rmsle", Outcome.of(NUMBER, y, Output(p - 2))))


@pytest.mark.parametrize("name", sorted(BUILT_IN))
def test_a_weight_counts_as_that_many_rows(name):
    y, p = np.random.default_rng(0).integers(1, 9, (2, 120)) * 1.0
    k = GRADES.n_classes
    grades = replace(GRADES, costs=np.arange(k * k).reshape(k, k).tolist())
    outcome = guesses(grades) if METRICS[name].suits(grades) else Outcome.of(NUMBER, y, Output(p))
    weight = np.random.default_rng(1).integers(0, 4, 120)
    repeated = measured(name, outcome.take(np.repeat(np.arange(120), weight)))
    assert measured(name, replace(outcome, weight=1.0 * weight)) == pytest.approx(repeated)


def test_the_reference_point_auc():
    truth, prediction = (np.repeat(v, [1437, 41, 34, 438]) for v in ([0, 0, 1, 1], [0, 1, 0, 1]))
    outcome = Outcome.of(Target("y", "classify", ["a", "b"], positive=1), truth, Output(prediction))
    assert measured("point_auc", outcome) == pytest.approx(0.950113, abs=5e-7)


@pytest.mark.filterwarnings("error")
def test_edges():
    target = Target("y", "classify", [0, 1], positive=1)
    truth = np.array([1, 1, 0, 0])
    unknowable = Outcome.of(target, truth, Output(truth * 0, np.full((4, 2), -np.inf)))
    assert measured("roc_auc", unknowable) == 0.5
    assert measured("mcc", unknowable) == measured("precision", unknowable) == 0
    assert np.isnan(measured("log_loss", unknowable))
    assert np.isnan(measured("roc_auc", unknowable.without_scores()))
    assert np.isnan(measured("point_auc", unknowable.take([0, 1])))
    flat = Outcome.of(NUMBER, np.array([0.1, 0.7]), Output(np.array([0.4, 0.4])))
    assert (measured("within_0.3", flat), measured("pearson_r", flat)) == (1, 0)
    assert np.isnan(measured("r2", flat.take([0])))


def test_names():
    for name in ("within_0.00001", "within_2500000", "within_1234.567"):
        assert find_metric(name, NUMBER).name == name
    found = chosen_metrics(["Macro-F1", "f_0.50", "f0.5"], GRADES)
    assert [metric.name for metric in found] == ["accuracy", "macro_f1", "point_auc", "f0.5"]
    colours = Target("y", "classify", ["a", "b", "c"])
    for name, cause in [("acuracy", "did you mean"), ("mae", "--order"), ("rmse", "no metric")]:
        with pytest.raises(InputError, match=cause):
            find_metric(name, colours)


def test_a_registered_metric_sees_the_user_s_labels_and_sorted_classes():
    outcome = guesses(Target("y", "classify", ["low", "mid", "high"], ordered=True))
    register_metric("highs", lambda truth, prediction: np.mean(prediction == "high"))
    register_metric("loss", sk.log_loss, probabilities=True, higher_is_better=False)
    assert measured("highs", outcome) == np.mean(outcome.output.prediction == 2)
    assert measured("loss", outcome) == pytest.approx(measured("log_loss", outcome))
    assert np.isnan(measured("loss", outcome.without_scores()))
    assert METRICS["loss"].sign == -1


def test_a_registered_metric_cannot_change_the_predictions():
    register_metric("gap", lambda y, p: np.subtract(p, y, out=p).max(), kind="regress")
    outcome = Outcome.of(NUMBER, np.array([1.0, 2]), Output(np.array([2.0, 5])))
    assert measured("gap", outcome) == measured("gap", outcome) == 3


@pytest.mark.parametrize(
    "wrong",
    [
        {"name": "accuracy"},
        {"name": "a,b"},
        {"function": "f1"},
        {"kind": "regression"},
        {"kind": "regress", "probabilities": True},
    ],
)
def test_a_bad_registration(wrong):
    with pytest.raises(InputError):
        register_metric(**{"name": "mine", "function": sk.f1_score, **wrong})


def predictions(outcome, repeats=1, blocks=10):
    index = np.arange(len(outcome.truth))
    repeat, row = np.divmod(index, len(index) // repeats)
    return Predictions(repeat, row % 3, row, row % blocks, outcome)


def test_scores_are_pooled_and_the_jackknife_equals_brute_force():
    given = predictions(guesses(GRADES), repeats=2)
    y, p = given.outcome.truth, given.outcome.output.prediction

    def f1(rows):
        return sk.f1_score(y[rows], p[rows], labels=range(4), average="macro", zero_division=0)

    def pooled(rows):
        return np.mean([f1(rows & (given.repeat == repeat)) for repeat in (0, 1)])

    found = score(given, [METRICS["macro_f1"]])["macro_f1"]
    assert found.value == pytest.approx(pooled(True))
    folds = [f1((given.repeat == r) & (given.fold == k)) for r in (0, 1) for k in range(3)]
    assert found.folds == pytest.approx(folds, rel=1e-5)
    without = np.array([pooled(given.block != block) for block in range(10)])
    assert found.jackknife() == pytest.approx((without - without.mean()) * 0.9**0.5, abs=1e-4)


def test_the_jackknife_of_a_mean_is_its_standard_error():
    errors = np.random.default_rng(0).random(40)
    given = predictions(Outcome.of(NUMBER, np.zeros(40), Output(errors)), blocks=40)
    found = score(given, [METRICS["mae"]])["mae"]
    assert np.square(found.jackknife()).sum() == pytest.approx(errors.var(ddof=1) / 40, rel=0.01)
    assert found.grain == 0


def test_a_perfect_score_still_has_a_grain():
    truth = np.arange(60) % 4
    given = predictions(Outcome.of(GRADES, truth, Output(truth)))
    found = score(given, [METRICS["accuracy"]])["accuracy"]
    assert not found.jackknife().any()
    assert found.grain == pytest.approx(4**0.5 / 60, rel=0.01)


def test_a_registered_metric_may_refuse_a_fold_or_the_whole():
    outcome = guesses(GRADES, present=3, rows=60)
    register_metric("loss", sk.log_loss, probabilities=True)
    assert np.isnan(score(predictions(outcome), [METRICS["loss"]])["loss"].value)
    assert "it raised ValueError" in why_undefined(predictions(outcome), METRICS["loss"])
    outcome.truth[0] = 3
    found = score(predictions(outcome), [METRICS["loss"]])["loss"]
    assert found.value == pytest.approx(measured("log_loss", outcome))
    assert np.isnan(found.folds).tolist() == [False, True, True]
