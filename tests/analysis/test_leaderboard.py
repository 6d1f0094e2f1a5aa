import numpy as np
import pytest
from sklearn import metrics

import wineeval
from tests.protocol.tables import mixed, noise
from tests.running import evaluate, scores


def test_scores_equal_scikit_learns_on_the_stored_predictions(red_run):
    board = red_run.leaderboard(metrics="mcc,log_loss").set_index(["model", "balance"])
    groups = red_run.predictions().groupby(["model", "balance"])
    assert len(groups) == 41
    for key, rows in groups:
        truth, predicted, row = rows["truth"], rows["prediction"], board.loc[key]
        assert row["accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))
        assert row["macro_f1"] == pytest.approx(metrics.f1_score(truth, predicted, average="macro"))
        assert row["mcc"] == pytest.approx(metrics.matthews_corrcoef(truth, predicted))
        aucs = [metrics.roc_auc_score(truth == c, predicted == c) for c in range(3, 9)]
        assert row["point_auc"] == pytest.approx(np.mean(aucs))
        assert 0 <= row["macro_f1_low"] <= row["macro_f1"] < row["macro_f1_high"] <= 1
    assert np.isnan(board.loc[("svm", "none"), "log_loss"])


def test_repeats_are_pooled_each_and_then_averaged():
    run = evaluate("red", models="tree", kind="regress", repeats=3)
    by_repeat = run.predictions().groupby("repeat")
    each = [metrics.root_mean_squared_error(r["truth"], r["prediction"]) for _, r in by_repeat]
    assert scores(run, "rmse")["tree"] == pytest.approx(np.mean(each))


def test_prior_labels_by_nones_probabilities_over_the_root_of_the_training_shares(red_run):
    rows = red_run.predictions().query("model == 'logistic'")
    plain, adjusted = (
        rows[(rows["balance"] == b) & (rows["fold"] == 0)] for b in ("none", "prior")
    )
    counts = rows.query("balance == 'none' and fold != 0")["truth"].value_counts().sort_index()
    leaning = plain.filter(regex="^p_").to_numpy() / np.sqrt(counts.to_numpy())
    assert adjusted["prediction"].tolist() == counts.index[leaning.argmax(axis=1)].tolist()


def test_an_accuracys_interval_is_about_the_binomial_one():
    row = evaluate(noise(np.arange(4000) % 2), models="gnb", holdout=0.5).leaderboard().iloc[0]
    assert row["accuracy_high"] - row["accuracy"] == pytest.approx(
        1.96 * np.sqrt(0.25 / 2000), rel=0.3
    )


def test_equal_models_tie_and_a_worse_one_does_not():
    table = mixed(1000)
    run = evaluate(table, models="logistic,same=logistic,near=logistic,dummy", set={"near.C": 0.9})
    assert run.leaderboard().set_index("model")["tied_with_best"].to_dict() == {
        "logistic": True, "same": True, "near": True, "dummy": False,
    }  # fmt: skip
    said = " ".join(run.findings())
    assert "cannot tell it from 2 of 3 other trials" in said
    assert run.recommendation().beats_dummy


def test_noise_is_not_ranked_as_fact():
    run = evaluate(
        noise(np.random.default_rng(0).integers(0, 2, 300)),
        models="dummy,tree,gnb,svm",
        sort="accuracy",
        balance=(),
    )
    assert run.leaderboard().query("status == 'ok'")["tied_with_best"].all()
    said = " ".join(run.findings())
    assert "Nothing clearly beats the dummy" in said
    assert "Balancing, over all models, made no clear difference." in said


def test_balancing_that_helps_is_said():
    table = noise(np.arange(3000) % 10 == 0)
    table["x0"] += table["y"]
    run = evaluate(table, models="logistic,gnb", balance="none,weights", sort="point_auc")
    by_balance = run.leaderboard().groupby("balance")["point_auc"].mean()
    gain = by_balance["weights"] - by_balance["none"]
    assert f"Balancing, over all models, clearly helped (weights by {gain:.3f})." in run.findings()


def test_a_registered_metric_sorts_and_is_shown_without_its_code():
    def errors(truth, prediction):
        return np.mean(truth != prediction)

    wineeval.register_metric("errors", errors, higher_is_better=False)
    run = evaluate("red", models="dummy,gnb", sort="errors")
    del wineeval.protocol.metrics.METRICS["errors"]
    board = wineeval.load_run(run.path).leaderboard()
    assert board["model"].tolist() == ["gnb", "dummy"]
    assert board["errors"].tolist() == pytest.approx(1 - board["accuracy"])
