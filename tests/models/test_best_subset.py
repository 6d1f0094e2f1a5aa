from itertools import combinations

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from tests.protocol.tables import noise
from tests.running import evaluate, scores, trials
from wineeval.models import gram


def problem(seed, outputs):
    random = np.random.default_rng(seed)
    x = random.normal(size=(60, 6)) @ random.normal(size=(6, 6))
    x[:, 5] = x[:, 0] - x[:, 1] if seed % 2 else x[:, 5]
    y = x @ random.normal(size=(6, outputs)) + 3 * random.normal(size=(60, outputs))
    weight, judge = (random.uniform(0.1, 4, 60) if used else None for used in (seed & 2, seed & 4))

    def error(columns):
        chosen = x[:, list(columns)]
        residuals = LinearRegression().fit(chosen, y, weight).predict(chosen) - y
        return np.average((residuals**2).sum(axis=1), weights=weight if judge is None else judge)

    return x, y, weight, judge, error


@pytest.mark.parametrize("outputs", [1, 3, 20])
@pytest.mark.parametrize("seed", range(8))
def test_the_best_of_each_size_is_brute_forces(seed, outputs):
    x, y, weight, judge, error = problem(seed, outputs)
    fits = gram.LeastSquares(x, y, weight, judge)
    for size, subset in enumerate(fits.best_of_each_size(6), 1):
        assert len(subset) == size
        assert error(subset) == pytest.approx(min(map(error, combinations(range(6), size))))
        expected = LinearRegression().fit(x[:, subset], y, weight).predict(x[:, subset])
        np.testing.assert_allclose(fits.predict(x, subset), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_stepwise_adds_the_best_column_each_time(seed, monkeypatch):
    monkeypatch.setattr(gram, "MOST_EXHAUSTIVE_COLUMNS", 0)
    x, y, weight, judge, error = problem(seed, 2)
    chosen = []
    for subset in gram.LeastSquares(x, y, weight, judge).best_of_each_size(6):
        best = min(error([*chosen, column]) for column in range(6) if column not in chosen)
        assert error(subset) == pytest.approx(best)
        chosen = list(subset)


def test_inner_folds_find_the_true_columns_and_stepwise_says_so():
    table = noise(np.zeros(400), 40)
    table["y"] = 3 * table["x7"] - 2 * table["x30"] + np.random.default_rng(0).normal(size=400)
    run = evaluate(table, models="best-subset")
    trial = trials(run)["best-subset"]
    assert all({"x7", "x30"} <= set(found) and len(found) < 6 for found in trial.fits["columns"])
    assert "stepwise" in trial.note
    assert scores(run, "r2")["best-subset"] > 0.9
