from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

import wineeval
from tests.protocol.tables import mixed, noise
from tests.running import evaluate, scores
from wineeval.data.wine import load_wine


def explain(run, **options):
    return wineeval.explain(run, quiet=True, **options).tables


def test_importance_is_measured_on_held_out_rows_and_by_whole_columns():
    table = mixed(600)
    table["y"] = (table["town"] < "t3") ^ (np.random.default_rng(0).random(600) < 0.1)
    found = explain(evaluate(table, models="tree"), show="importance")["importance"]
    assert found["feature"][0] == "town"
    assert found["importance"][0] > 0.2
    # The tree memorises the flipped labels by the other columns, which helps on no held-out row.
    assert found["importance"][1:].abs().max() < 0.04


def test_a_large_tables_curve_takes_the_last_folds_and_says_so(red_run, monkeypatch, cli):
    monkeypatch.setattr("wineeval.engine.importance.ROWS_FOR_A_CURVE", 200)
    curve = explain(red_run, trial="tree/prior", show="curve")["curve"]
    [trial] = (trial for trial in red_run.trials if trial.name == "tree/prior")
    assert curve["test"].iloc[-1] == pytest.approx(trial.scores["macro_f1"].folds[-1], abs=1e-6)
    assert set(curve["folds"]) == {1}
    assert "On 1 fold, with 3" in cli("explain --trial tree/prior --show curve", red_run.path).out


def test_the_learning_curve_ends_at_the_runs_own_score(red_run):
    curve = explain(red_run, trial="tree/prior", show="curve")["curve"]
    assert curve["rows"].tolist()[:2] == [13, 128]
    assert curve["test"].iloc[-1] == pytest.approx(scores(red_run, "macro_f1")["tree/prior"])
    assert curve["train"].iloc[-1] == 1


def test_the_trees_rules_are_in_the_columns_own_units(cli):
    table = noise(np.zeros(200)).assign(price=np.arange(200) % 100 * 10.0 + 1000)
    table["y"] = np.where(table["price"] > 1500, "$dear$", "cheap")
    table.to_csv("t.csv", index=False)
    evaluate("t.csv", target="y", models="tree", out="a")
    rules = cli("explain a --show tree --format csv --plots plots").table
    assert rules[["predicts", "when"]].to_numpy().tolist() == [
        ["cheap", "price <= 1505"],
        ["$dear$", "price > 1505"],
    ]
    assert Path("plots/tree.png").read_bytes().startswith(b"\x89PNG")


def test_best_subsets_of_red_wine_and_their_coefficients():
    run = evaluate("red", kind="regress", models="best-subset", set={"best-subset.size": 5})
    tables, red = explain(run, show="subsets"), load_wine("red")
    assert tables["subsets"]["fitted_mse"].round(5).tolist() == [
        0.50398,
        0.44515,
        0.43284,
        0.42770,
        0.42267,
    ]
    assert tables["subsets"]["held_out_mse"].tolist() == pytest.approx(
        [0.505, 0.446, 0.435, 0.430, 0.425], abs=0.015
    )
    columns = ["volatile acidity", "chlorides", "total sulfur dioxide", "sulphates", "alcohol"]
    plain = LinearRegression().fit(red[columns], red["quality"])
    assert tables["coefficients"]["term"].tolist() == ["(intercept)", *columns]
    assert tables["coefficients"]["coefficient"].tolist() == pytest.approx(
        [plain.intercept_, *plain.coef_]
    )
