"""What every model in the registry must do."""

import numpy as np
import pandas as pd
import pytest

import wineeval
from tests.protocol.tables import mixed, noise
from tests.running import digests, evaluate, scores, trials
from wineeval.models.registry import MODELS

FITTED = [name for name, model in MODELS.items() if not model.blends]
QUICK = {"forest": 8, "extra-trees": 8, "xgboost": 8, "ordinal-forest": 30}


def quick(name):
    if MODELS[name].stacks:
        return {"models": name, "set": {name: {"max_epochs": 25, "learning_rate": 0.01}}}
    return {"models": name, "set": {name: {"n_estimators": QUICK[name]}} if name in QUICK else {}}


def awkward_table():
    """Mixed columns with gaps, a name that xgboost refuses, labels with holes, and a lone row."""
    table = mixed(300).rename(columns={"real1": "pH<3"})
    table["y"] = np.where(table["real0"] > 0.3, 8, 3)
    table.loc[0, "y"] = 5
    table["one off"] = np.arange(300) == 7
    return table


@pytest.mark.parametrize("name", [name for name in FITTED if name != "linear"])
def test_it_classifies_under_every_balancing_and_can_be_saved(name):
    table = awkward_table()
    run = evaluate(table, balance=(), folds=3, **quick(name))

    skipped = {trial.id.balance for trial in trials(run).values() if not trial.ok}
    allowed = {"svm": {"prior"}, "ordinal-forest": {"weights", "under", "over", "smote", "prior"}}
    allowed["knn"] = {"weights"}
    assert skipped == allowed.get(name, set())
    assert not any(trial.broke for trial in trials(run).values())
    assert name == "dummy" or scores(run, "accuracy")[name] > 0.75
    predictions = run.predictions()
    assert set(predictions["prediction"]) <= {3, 5, 8}
    assert predictions.groupby("balance")["row"].apply(lambda r: sorted(r) == [*range(300)]).all()
    if name not in allowed:
        np.testing.assert_allclose(predictions[["p_3", "p_5", "p_8"]].sum(axis=1), 1, atol=1e-5)
    assert digests(evaluate(table, folds=3, jobs=1, **quick(name)))[name] == digests(run)[name]

    model = wineeval.fit(run, name, quiet=True)
    assert model.save("model.zip") == []
    pd.testing.assert_frame_equal(
        wineeval.load_model("model.zip").predict(table), model.predict(table)
    )


@pytest.mark.parametrize("name", FITTED)
def test_it_regresses_on_any_scale_or_says_that_it_cannot(name):
    table = mixed(300)
    table["y"] = 1e6 + 1e4 * (table["real0"] + np.random.default_rng(1).normal(0, 0.2, 300))
    if name in ("gnb", "logistic", "ordinal-forest"):
        with pytest.raises(wineeval.InputError, match="no model that you named can be fitted"):
            evaluate(table, **quick(name))
        return
    run = evaluate(table, balance="none,weights,under,over", folds=3, **quick(name))
    unfitted = [trial.name for trial in trials(run).values() if not trial.ok]
    assert unfitted == (["knn/weights"] if name == "knn" else [])
    assert name == "dummy" or scores(run, "r2")[name] > 0.5
    wineeval.fit(run, name, out="model.zip", quiet=True)
    predicted = wineeval.load_model("model.zip").predict(table)["prediction"]
    assert name == "dummy" or np.corrcoef(predicted, table["y"])[0, 1] > 0.7


@pytest.mark.parametrize("name", FITTED)
def test_every_value_of_its_search_space_is_valid(name):
    kind = "regress" if name == "linear" else "classify"
    target = evaluate(noise([0, 1] * 10), models="dummy", kind=kind).data.target
    for parameter, values in MODELS[name].space.items():
        for value in values:
            MODELS[name].check({parameter: value}, target)
    with pytest.raises(wineeval.InputError, match="unknown parameter 'nonsense'"):
        MODELS[name].check({"nonsense": 1}, target)


def test_a_tiny_table_and_a_fold_with_one_class_train():
    run = evaluate(
        noise([0] * 7 + [1]),
        folds=2,
        balance=(),
        set={m: {"n_estimators": 3} for m in QUICK if m != "ordinal-forest"},
    )
    assert not [trial.name for trial in trials(run).values() if trial.broke]
    assert "no rows to validate on: 200 epochs" in trials(run)["ann4"].note


def test_white_wines_class_of_five_survives_each_balancing():
    run = evaluate("white", models="gnb,ann2", balance=(), epochs=1)
    assert all(trial.ok and np.min(trial.fits["counts"]) >= 4 for trial in trials(run).values())
    assert trials(run)["ann2/under"].fits["rows"] == [28] * 5
    assert [counts[-1] for counts in run.data.train_counts] == [4] * 5
    assert "neighbours" in trials(run)["gnb/smote"].note


@pytest.mark.parametrize(
    ("name", "accuracy", "macro_f1"),
    [("tree", 0.498, 0.267), ("forest", 0.605, 0.281), ("xgboost", 0.580, 0.285),
     ("svm", 0.604, 0.279), ("gnb", 0.546, 0.327), ("logistic", 0.593, 0.279)],
)  # fmt: skip
def test_red_wine_scores_agree_with_plain_scikit_learn(name, accuracy, macro_f1):
    run = evaluate("red", models=name)
    assert scores(run, "accuracy")[name] == pytest.approx(accuracy, abs=0.03)
    assert scores(run, "macro_f1")[name] == pytest.approx(macro_f1, abs=0.04)


def test_copied_rows_with_random_labels_score_at_chance_under_every_balancing():
    table = noise(np.random.default_rng(0).random(200) < 0.3, 5)
    run = evaluate(pd.concat([table] * 6), models="tree,ann2,svm", balance=(), epochs=10)
    assert len(scores(run, "point_auc")) == 17
    assert max(scores(run, "point_auc").values()) < 0.61
    assert (
        scores(evaluate(pd.concat([table] * 6), models="tree", copies="split"), "point_auc")["tree"]
        > 0.98
    )
