"""Target encoding of columns with many categories."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import TargetEncoder

import wineeval
from tests.protocol.tables import load, noise, training
from tests.running import evaluate, scores


def shops(codes, y):
    return noise(y, 1, shop=[f"s{code}" for code in codes])


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_new_rows_get_scikit_learns_encoding(classes):
    random = np.random.default_rng(classes)
    y = random.integers(0, classes, 900) if classes else random.normal(size=900)
    table = shops([*random.integers(0, 90, 899), "new"], y)
    data = load(table, features="shop")
    preparer = training(data, np.arange(800)).preparer()
    _, centres, scales = zip(*preparer.outputs(data.schema), strict=True)
    plain = TargetEncoder().fit(table[["shop"]][:800], y[:800])
    found = preparer.transform(data.x) * scales + centres
    assert_allclose(found, plain.transform(table[["shop"]]), atol=1e-12)


@pytest.mark.parametrize("balance", ["none", "over", "smote"])
@pytest.mark.parametrize("given", ["scaled", "unscaled"])
def test_no_training_row_is_encoded_by_its_own_target_or_its_copys(balance, given):
    random = np.random.default_rng(0)
    table = shops(random.integers(0, 700, 1000), random.random(1000) < 0.3)
    data = load(pd.concat([table] * 3), features="x0,shop")
    data = replace(data, groups=np.arange(3000) % 1000)
    sample = training(data, balance=balance).sample(given)
    assert abs(np.corrcoef(sample.x[:, -1], sample.y)[0, 1]) < 0.1
    assert np.corrcoef(sample.preparer.transform(data.x)[:, -1], data.y)[0, 1] > 0.6


def test_a_category_that_is_the_group_says_nothing():
    codes = np.arange(400) // 4
    data = replace(load(shops(codes, codes % 3), features="x0,shop"), groups=codes)
    assert training(data).preparer().origins.tolist() == [0]


def test_many_classes_and_categories_make_a_narrow_matrix_that_keeps_the_answer():
    codes = np.arange(10_000) % 1000
    data = load(shops(codes, [f"c{code % 50}" for code in codes]), features="shop")
    given = training(data)
    assert given.sample().x.shape == (10_000, 32)
    assert len(np.unique(given.preparer().transform(data.x) > 0, axis=0)) == 50


def test_a_common_category_keeps_its_own_column_and_subsets_keep_the_encoding():
    codes = np.r_[np.arange(900) % 100, [7] * 100]
    data = load(shops(codes, codes % 2))
    sample = training(data, columns=(1,)).sample()
    names = [name for name, _, _ in sample.preparer.outputs(data.schema)]
    assert names == ["shop = s7", "shop (share of 1)"]
    whole = training(data).preparer().transform(data.x)
    assert_array_equal(sample.preparer.transform(data.x), whole[:, 1:])


def test_two_hundred_districts_are_learned_and_saved():
    random = np.random.default_rng(0)
    codes, area = random.integers(0, 200, 6000), random.uniform(30, 150, 6000)
    price = random.normal(0, 50, 200)[codes] + area + random.normal(0, 10, 6000)
    table = shops(codes, price).assign(x0=area)
    run = evaluate(table, models="linear,xgboost", jobs=1)
    assert scores(run, "rmse")["linear"] < 10.5
    assert scores(run, "rmse")["xgboost"] < 12
    model = wineeval.fit(run, "linear", out="model.zip", quiet=True)
    assert wineeval.load_model("model.zip").predict(table).equals(model.predict(table))
