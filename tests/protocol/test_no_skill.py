"""No skill scores as no skill, under any folds, metric and balancing."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import pearsonr
from sklearn import metrics as sk

from tests.protocol.tables import noise
from tests.running import digests, evaluate, scores, trials

CHANCE = {"roc_auc": 0.5, "roc_auc_ovo": 0.5, "point_auc": 0.5, "balanced_accuracy": 0.5, "mcc": 0}


def uneven(how):
    """The share of the positive class differs between the folds, and no feature matters."""
    place = np.arange(1800)
    table = noise(np.random.default_rng(0).random(1800) < np.minimum(0.05 + place / 900, 0.9))
    if how == "time":
        return table.assign(day=place), {"time": "day"}
    table["y"] ^= place // 300 == 3
    return table.assign(site=place // 300), {"group": "site", "time": "none"}


@pytest.mark.parametrize("how", ["time", "group"])
def test_telling_the_folds_apart_is_no_skill(how):
    table, folds = uneven(how)
    run = evaluate(table, models="dummy,logistic", metrics=[*CHANCE], **folds)
    rows = run.predictions().query("model == 'dummy'")
    assert abs(sk.roc_auc_score(rows["truth"], rows["p_True"]) - 0.5) > 0.05
    for name, chance in CHANCE.items():
        assert scores(run, name)["dummy"] == pytest.approx(chance, abs=1e-9), name
        assert scores(run, name)["logistic"] == pytest.approx(chance, abs=0.06), name


@pytest.mark.parametrize("how", ["time", "group"])
def test_a_perfect_model_stays_perfect(how):
    table, folds = uneven(how)
    table["x0"] += 20 * table["y"]
    run = evaluate(table, models="tree", metrics=[*CHANCE], features="x0", **folds)
    assert [scores(run, name)["tree"] for name in CHANCE] == pytest.approx([1] * len(CHANCE))


def test_rank_scores_are_the_mean_of_scikit_learns_over_the_folds():
    table = noise(np.arange(400) % 4 == 0)
    table["x0"] += table["y"]
    run = evaluate(table, models="gnb", metrics="roc_auc,average_precision", repeats=2)
    folds = [rows for _, rows in run.predictions().groupby(["repeat", "fold"])]
    for name in ("roc_auc", "average_precision"):
        each = [getattr(sk, f"{name}_score")(rows["truth"], rows["p_True"]) for rows in folds]
        assert scores(run, name)["gnb"] == pytest.approx(np.mean(each))
    table["y"] = table["x0"] + np.random.default_rng(0).normal(size=400) + np.arange(400) / 40
    run = evaluate(table.assign(day=range(400)), models="dummy,linear", time="day")
    folds = run.predictions().query("model == 'linear'").groupby("fold")
    each = [pearsonr(rows["truth"], rows["prediction"]).statistic for _, rows in folds]
    assert scores(run, "pearson_r") == pytest.approx({"dummy": 0, "linear": np.mean(each)})


def test_there_is_one_dummy():
    run = evaluate("red", models="dummy", balance=(), metrics="log_loss")
    assert len(set(digests(run).values())) == 1 < len(trials(run))
    board = run.leaderboard().filter(regex="macro_f1|log_loss")
    pd.testing.assert_frame_equal(board, board.iloc[[0] * len(board)].reset_index(drop=True))
