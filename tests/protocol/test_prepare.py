from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PowerTransformer, StandardScaler

from tests.protocol.tables import load, mixed, noise, training
from wineeval.data.wine import load_wine
from wineeval.errors import InputError
from wineeval.protocol.steps import Steps, correlations, outside_fences

pytestmark = pytest.mark.filterwarnings("error")

PREPARATIONS = ["none", "outliers:1", "weak:0.1", "log", "power", "outliers+weak+log"]


def outputs(data, rows=None, prepare="none"):
    """Every row, as prepared by what was learned from `rows`."""
    preparer = training(data, rows, prepare=prepare).preparer()
    names = [name for name, _, _ in preparer.outputs(data.schema)]
    return pd.DataFrame(preparer.transform(data.x), columns=names)


def test_numbers_equal_scikit_learn_s_pipeline():
    table = mixed(200)
    table.loc[150:160, "real0"] = np.nan
    data = load(table, features="real0,gappy,count,flag")
    plain = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(data.x[:100])
    found = outputs(data, np.arange(100))
    assert found.pop("gappy is missing").tolist() == table.gappy.isna().tolist()
    assert_allclose(found, plain.transform(data.x), atol=1e-12)


@pytest.mark.parametrize("prepare", PREPARATIONS)
def test_a_subset_of_columns_gives_those_columns_outputs_and_reads_no_other(prepare):
    data, random = load(mixed(200, blocks=2)), np.random.default_rng(0)
    whole = training(data, np.arange(100), prepare=prepare)
    everything, origins = whole.preparer().transform(data.x), whole.preparer().origins
    for size in range(1, 24):
        columns = np.union1d(random.choice(data.x.shape[1], size), random.choice(origins))
        sample, wanted = replace(whole, columns=tuple(columns)).sample(), np.isin(origins, columns)
        assert_array_equal(sample.preparer.transform(data.x), everything[:, wanted])
        assert_array_equal(sample.x, whole.sample().x[:, wanted])
        assert_array_equal(sample.preparer.origins, origins[wanted])
        assert {*sample.preparer.plain, *dict(sample.preparer.levels)} <= {*columns}


@pytest.mark.parametrize("prepare", PREPARATIONS)
@pytest.mark.parametrize("balance", ["none", "smote"])
def test_only_training_rows_are_learned_from(prepare, balance):
    data, rows = load(mixed(200)), np.arange(120)
    same = np.minimum(np.arange(200), 120)
    both = data, replace(data, x=data.x[same], y=data.y[same])
    first, second = (training(d, rows, prepare=prepare, balance=balance).sample() for d in both)
    assert_array_equal(first.x, second.x)
    assert_array_equal(first.preparer.transform(data.x), second.preparer.transform(data.x))


@pytest.mark.parametrize("prepare", PREPARATIONS)
def test_a_matrix_is_the_same_after_the_cache_lost_it(prepare):
    given = training(load(mixed(200)), prepare=prepare)
    first = given.sample().x
    given.source.matrices.clear()
    second = given.sample().x
    assert first is not second
    assert first.strides == second.strides
    assert_array_equal(first, second)


def test_categories_and_dates():
    table = mixed(200)
    table.loc[199, ["colour", "day"]] = ["unseen", pd.Timestamp("9999-12-31")]
    table.loc[0, "day"] = pd.NaT
    data, rows = load(table, features="colour,day"), np.arange(150)
    found = outputs(data, rows)
    for colour in ("red", "green", "blue"):
        assert found[f"colour = {colour}"].tolist() == (table.colour == colour).tolist()
    assert found.filter(like="colour").sum(axis=1).tolist() == [1] * 199 + [0]
    units = training(data, rows).preparer().outputs(data.schema)
    own = {name: found[name][1:] * scale + centre for name, centre, scale in units}
    assert_allclose(own["day (month)"], table.day.dt.month[1:])
    assert_allclose(own["day (weekday)"], table.day.dt.day_of_week[1:], atol=1e-9)
    days = table.day.to_numpy("M8[D]").astype(int)[1:]
    assert_allclose(own["day (days)"], [*days[:-1], days[:149].max()])
    assert "day (hour)" not in own


@pytest.mark.parametrize("prepare", PREPARATIONS)
def test_columns_that_are_constant_in_training_say_nothing(prepare):
    late = {"late": [0.1] * 30 + [7.0] * 10, "absent": [None] * 30 + [1, 2] * 5}
    table, rows = noise([0, 1] * 20, 1, **late, word=["a"] * 30 + ["b"] * 10), np.arange(30)
    data = load(table)
    assert list(outputs(data, rows, prepare)) == ["x0"]
    subset = training(data, rows, prepare=prepare, columns=(1, 2)).sample()
    assert not subset.x.any()
    assert subset.preparer.transform(data.x).tolist() == [[0]] * 40
    for name in ("late", "absent", "word"):
        assert outputs(load(table, features=name), rows, prepare).to_numpy().tolist() == [[0]] * 40


def test_a_subset_equals_a_table_of_those_columns():
    table = mixed(200)
    sample = training(load(table), columns=(5, 9, 11)).sample()
    alone = training(load(table, features="gappy,colour,day")).sample()
    assert_allclose(sample.x, alone.x, atol=1e-12)
    assert_array_equal(sample.preparer.transform(load(table).x), sample.x)


@pytest.mark.parametrize("prepare", ["none", "weak", "log", "power"])
@pytest.mark.parametrize("scale", [1e-200, 1e-12, 1e200])
def test_the_unit_of_a_column_does_not_matter(prepare, scale):
    table = mixed(100)[["skewed", "real0", "y"]]
    scaled = table.assign(skewed=table.skewed * scale, real0=table.real0 * scale)
    assert_allclose(*(outputs(load(t), prepare=prepare) for t in (table, scaled)), atol=1e-5)


@pytest.mark.parametrize("prepare", ["none", "log", "power"])
def test_wild_values_stay_finite_in_float32(prepare):
    table = mixed(100)[["skewed", "y"]].assign(low=lambda t: t.skewed * 1e19 - 1e20)
    table.loc[98:, "skewed"] = [1e300, -1e300]
    x = outputs(load(table), np.arange(90), prepare).to_numpy(np.float32)
    assert x.shape == (100, 2)
    assert np.isfinite(x**2).all()


def test_the_reference_outliers_and_weak_features():
    assert (outside_fences(load_wine("red").to_numpy()).sum(axis=1) > 2).sum() == 37
    data = load("red")
    assert len(training(data, prepare="outliers:2").sample().y) == 1599 - 33
    kept = outputs(data, prepare="weak:0.1")
    assert set(data.schema.names) - set(kept) == {"residual sugar", "free sulfur dioxide", "pH"}
    assert list(outputs(data, prepare="weak:0.9")) == ["alcohol"]


def test_outliers_never_take_a_whole_class():
    table = noise(["odd"] * 2 + ["a", "b"] * 49)
    table.iloc[:3, :3] += 50
    kept = training(load(table), prepare="outliers:2").kept_rows()
    assert set(range(100)) - set(kept) == {2}


def test_log_and_power_change_the_skewed_features():
    data, wine = load("red"), load_wine("red").drop(columns="quality")
    skewed, scaled = wine.loc[:, wine.skew() > 1], StandardScaler().fit_transform
    logs = outputs(data, prepare="log").filter(like="log(")
    assert_allclose(logs, scaled(np.log(skewed)), atol=1e-9)
    powers = outputs(data, prepare="power").filter(like="power(")
    assert_allclose(powers, PowerTransformer().fit_transform(scaled(skewed)), atol=1e-5)


def test_unordered_classes_correlate_by_their_best_indicator():
    data = load(mixed(200), features="real0,real1,age")
    expected = [max(abs(np.corrcoef(x, data.y == c)[0, 1]) for c in range(3)) for x in data.x.T]
    assert correlations(data.x, data.y, data.target) == pytest.approx(expected)


def test_steps_are_parsed():
    assert Steps.parse("outliers:0 + weak+power") == Steps(0, 0.1, "power")
    for wrong in ("outlier", "outliers:x", "weak:2", "log+power", "log:2", "weak:0.1+weak:0.2", ""):
        with pytest.raises(InputError):
            Steps.parse(wrong)
