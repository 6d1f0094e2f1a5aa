"""Wild values, and numbers that a float32 would lose."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import StandardScaler

from tests.protocol.tables import load, noise, training
from tests.running import evaluate, scores

TREES = ("tree", "forest", "extra-trees", "xgboost")
FEW = {name: {"n_estimators": 20} for name in TREES[1:]}


def line(rows=400):
    random = np.random.default_rng(0)
    ratio = random.random(rows)
    return noise(5 * ratio + random.normal(0, 0.2, rows), 1, ratio=ratio)


@pytest.mark.parametrize("wild", [[999999999] * 3, [-99], [1e300, -1e300, 50, 1e5]])
def test_a_few_wild_values_wreck_no_model(wild):
    table = line()
    table.loc[: len(wild) - 1, "ratio"] = wild
    models = ",".join([*TREES, "svm", "linear", "best-subset"])
    found = scores(evaluate(table, models=models, set=FEW, folds=3, jobs=1), "r2")
    assert len(found) == 7
    assert min(found.values()) > 0.85


def test_a_wild_value_counts_as_the_nearest_ordinary_one_and_is_flagged():
    table = line(100)
    table.loc[[0, 98, 99], "ratio"] = [9999, -1e9, 1.5]
    data = load(table, features="ratio")
    preparer = training(data, np.arange(90)).preparer()
    (_, centre, scale), (flag, *_) = preparer.outputs(data.schema)
    x, ordinary = preparer.transform(data.x)[[0, 98, 99]], table.ratio[1:90]
    assert_allclose(x[:, 0] * scale + centre, [ordinary.max(), ordinary.min(), 1.5])
    assert (flag, x[:, 1].tolist()) == ("ratio is wild", [1, 1, 0])


@pytest.mark.parametrize("seed", range(5))
def test_long_tails_and_sparse_columns_are_plainly_standardised(seed):
    random = np.random.default_rng(seed)
    sparse = np.where(random.random(1000) < 0.05, random.exponential(100, 1000), 0)
    more = {"tail": random.lognormal(size=1000), "count": random.poisson(0.1, 1000)}
    data = load(noise(np.arange(1000) % 2, sparse=sparse, **more))
    assert_allclose(training(data).sample().x, StandardScaler().fit_transform(data.x), atol=1e-9)


@pytest.mark.parametrize("wine", ["red", "white"])
def test_the_wines_are_standardised_or_left_as_they_are(wine):
    data = load(wine)
    assert_allclose(training(data).sample().x, StandardScaler().fit_transform(data.x), atol=1e-9)
    assert_array_equal(training(data).sample("unscaled").x, data.x)


STEPS = np.arange(300) % 50


@pytest.mark.parametrize(
    "column",
    [
        1e12 + STEPS,
        1e-30 * STEPS,
        1e200 * STEPS,
        np.where(np.arange(300) < 200, 0, 1.7e9 + STEPS),
        np.where(np.arange(300) == 7, 1e300, STEPS),
        pd.Timestamp("2024-05-06 07:00") + pd.to_timedelta(STEPS, "ms"),
    ],
)
def test_trees_can_tell_any_two_values_apart(column):
    data = load(noise(np.arange(300) % 2, 1, value=column), features="value", time="none")
    x = training(data).sample("unscaled").x[:, 0].astype(np.float32)
    assert np.isfinite(x**2).all()
    assert (np.diff(np.unique(x)) > 1e-6).sum() == len(np.unique(data.x)) - 1
