"""The user's sample weights, in every model."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from tests.protocol.tables import load, noise, training
from wineeval.models.model import Skipped, Task
from wineeval.models.outside import adapt
from wineeval.models.registry import MODELS

ROWS = np.arange(300)
IS_TRUE = ROWS % 3 == 0


def weighted(table, weight):
    return replace(load(table), weight=weight)


def contested():
    """Two rows in three contradict the others, and weigh little or nothing."""
    table = noise(np.zeros(300), 1)
    table["y"] = (table.x0 > 0) == IS_TRUE
    return weighted(table, np.where(IS_TRUE, 3, 0.01 * (ROWS % 2)))


@pytest.mark.parametrize("name", sorted(MODELS.keys() - {"dummy", "linear", "blend", "knn"}))
def test_a_built_in_model_follows_the_heavy_rows(name):
    data, model = contested(), MODELS[name]
    params = {"epochs": 60, "learning_rate": 0.01} if model.stacks else {}
    params = {"min_samples_leaf": 10} if "min_samples_leaf" in model.space else params
    model.load(data.target)
    [(_, fitted)] = model.fit([Task(training(data), params, 0)], "cpu", lambda share: None)
    predicted = fitted.predictor.predict_rows(data, ROWS).prediction
    assert (predicted == (data.x[:, 0] > 0)).mean() > 0.85


@pytest.mark.parametrize("balance", ["weights", "under", "over", "smote"])
def test_weights_follow_their_rows_and_multiply_a_balancings(balance):
    data = weighted(noise(IS_TRUE), ROWS + 1.0)
    sample = training(data, balance=balance).sample()
    by_class = np.where(sample.y, 1.5, 0.75) if balance == "weights" else 1
    np.testing.assert_allclose(sample.weight, (sample.source + 1) * by_class)


def test_an_outside_model_gets_them_or_is_skipped():
    data = contested()
    task = Task(training(data), {}, 0)
    ours = adapt("m", LogisticRegression()).fit_one(task, "cpu").predictor.estimator
    plain = LogisticRegression().fit(data.x, data.y, sample_weight=data.weight)
    np.testing.assert_allclose(ours.coef_, plain.coef_)
    with pytest.raises(Skipped, match="weights"):
        adapt("m", KNeighborsClassifier()).fit_one(task, "cpu")
