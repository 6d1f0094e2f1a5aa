import numpy as np
import pandas as pd
import xgboost

from tests.running import digests, evaluate, trials


def test_jobs_and_company_change_no_bit_after_150_epochs():
    table = {"bins": "4,6", "folds": 3, "epochs": 150}
    crowd = evaluate(
        "red",
        models="ann4,tree,xgboost",
        balance="none,weights,under,prior",
        jobs=2,
        set={"xgboost.n_estimators": 5, "xgboost.subsample": 0.5},
        **table,
    )
    alone = evaluate("red", models="ann4", balance="prior", jobs=1, **table)

    assert trials(crowd)["ann4"].fits["stack"] == [1, 1, 1]
    shared = crowd.predictions().query("model == 'ann4' and balance == 'prior'")
    pd.testing.assert_frame_equal(
        shared.reset_index(drop=True), alone.predictions(), check_exact=True
    )


def test_the_seed_moves_folds_and_the_model_seed_only_models():
    base, moved, reseeded = (
        evaluate("red", models="tree,gnb", **seeds)
        for seeds in ({}, {"seed": 1}, {"model_seed": 1})
    )
    assert digests(base)["gnb"] == digests(reseeded)["gnb"] != digests(moved)["gnb"]
    assert digests(base)["tree"] != digests(reseeded)["tree"]


def test_workers_do_not_hang_after_the_caller_has_used_openmp():
    x, y = np.random.default_rng(0).normal(size=(5000, 5)), np.arange(5000) % 2
    xgboost.XGBClassifier(n_estimators=2, n_jobs=2).fit(x, y)
    run = evaluate("red", models="xgboost", set={"xgboost.n_estimators": 2}, timeout=60)
    assert trials(run)["xgboost"].ok
