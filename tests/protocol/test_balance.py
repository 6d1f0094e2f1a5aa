import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.class_weight import compute_sample_weight

from tests.protocol.tables import load, mixed, noise, split, training
from wineeval.protocol.balance import BALANCINGS
from wineeval.protocol.derived import fitted_trial
from wineeval.protocol.outcome import Output
from wineeval.protocol.rules import ByPrior
from wineeval.protocol.training import Source, Training
from wineeval.protocol.trial_id import TrialId

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("balance", BALANCINGS)
def test_white_wine_s_class_of_five_survives(balance):
    data, folds = split("white")
    for fold in folds:
        sample = training(data, fold.train, balance=balance).sample()
        before, after = np.bincount(data.y[fold.train]), np.bincount(sample.y)
        even = {"under": 4, "over": before.max(), "smote": before.max()}.get(balance)
        assert after.tolist() == ([even] * 7 if even else before.tolist())
        assert len(sample.x) == BALANCINGS[balance].size(before)
        assert np.isin(sample.source, fold.train).all()
        assert ("capped" in sample.note) == (balance == "smote")
        if balance != "smote":
            assert_array_equal(sample.x, sample.preparer.transform(data.x[sample.source]))


def test_weights_equal_scikit_learn_s_when_a_class_is_absent():
    data = load("red")
    sample = training(data, np.flatnonzero(data.y != 1), balance="weights").sample()
    assert_allclose(sample.weight, compute_sample_weight("balanced", sample.y))


@pytest.mark.parametrize("columns", [2, 20])
@pytest.mark.parametrize("seed", range(3))
def test_smote_equals_imbalanced_learn(columns, seed):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(200, columns)), rng.choice([0, 2, 3], 200, p=[0.2, 0.7, 0.1])
    recipe = BALANCINGS["smote"].recipe(x, y, seed)
    expected_x, expected_y = SMOTE(random_state=seed).fit_resample(x, y)
    assert_allclose(recipe.cook(x, np.arange(columns)), expected_x, atol=1e-12)
    assert_array_equal(y[recipe.source], expected_y)


def test_smote_searches_a_large_class_in_parts(monkeypatch):
    monkeypatch.setattr("wineeval.protocol.balance.MOST_SEARCHED", 100)
    x, y = np.random.default_rng(0).random((1000, 1)), (np.arange(1000) % 3 == 0) * 1
    recipe = BALANCINGS["smote"].recipe(x, y, 0)
    gaps = abs(x[recipe.source[1000:]] - x[recipe.partner])
    assert (y[recipe.partner] == 1).all()
    assert 0 < gaps.min() < gaps.mean() < 0.03
    assert recipe.note == "SMOTE sought neighbours in parts of 100 rows"


def test_a_wide_part_has_the_neighbours_that_a_tree_finds(monkeypatch):
    monkeypatch.setattr("wineeval.protocol.balance.MOST_SEARCHED", 100)
    x, y = np.random.default_rng(0).random((1000, 9)), (np.arange(1000) % 3 == 0) * 1
    by_pairs = BALANCINGS["smote"].recipe(x, y, 0)
    monkeypatch.setattr("wineeval.protocol.balance._MOST_COLUMNS_FOR_A_TREE", 9)
    np.testing.assert_array_equal(by_pairs.partner, BALANCINGS["smote"].recipe(x, y, 0).partner)


def test_smote_repeats_a_lone_row_and_moves_between_two():
    data = load(noise(["lone", "pair", "pair"] + ["usual"] * 20))
    sample = training(data, balance="smote").sample("raw")
    assert_array_equal(sample.x[sample.y == 0], data.x[[0] * 20])
    steps = (sample.x[sample.y == 1] - data.x[1]) / (data.x[2] - data.x[1])
    assert np.ptp(steps, axis=1).max() < 1e-9
    assert (steps.min(), steps.max(), len(set(steps[:, 0]))) == (0, 1, 20)
    assert "lone row" in sample.note


@pytest.mark.parametrize("balance", BALANCINGS)
@pytest.mark.parametrize("rows", [[0, 1, 2], [0, 30], list(range(45))], ids=["one", "even", "many"])
def test_odd_training_sets(balance, rows):
    data = load(noise([0] * 10 + list(range(1, 36)) + [0] * 30), kind="classify")
    sample = training(data, np.array(rows), balance=balance).sample()
    assert set(sample.y) == set(data.y[rows])
    assert len(sample.x) == BALANCINGS[balance].size(np.bincount(data.y[rows]))


def test_smote_keeps_each_column_s_kind():
    table = mixed(300)
    data = load(table)
    given = training(data, balance="smote")
    raw, prepared = given.sample("raw"), given.sample()
    made, parents = data.schema.frame(raw.x)[300:], table.iloc[raw.source[300:]]
    for name in ("colour", "town", "flag"):
        assert made[name].astype(str).fillna("").tolist() == [*parents[name].astype(str).fillna("")]
    assert made.gappy.isna().tolist() == parents.gappy.isna().tolist()
    assert made.age.dtype == np.int64
    assert made.real0.isin(table.real0).mean() < 0.05
    assert_array_equal(prepared.x, prepared.preparer.transform(raw.x))


@pytest.mark.parametrize("target", ["quality", "alcohol"])
def test_regression_is_balanced_by_level(target):
    data = load("red", target=target, kind="regress")
    levels = data.target.levels(data.y)
    counts = np.bincount(levels)
    assert len(counts) == {"quality": 6, "alcohol": 10}[target]
    for balance, each in [
        ("weights", counts.mean()),
        ("under", min(counts)),
        ("over", max(counts)),
    ]:
        sample = training(data, balance=balance).sample()
        assert np.bincount(levels[sample.source], sample.weight) == pytest.approx(each)


def test_prior_divides_by_the_root_of_the_share():
    adjusted = (
        ByPrior(np.array([90, 10, 0]))
        .apply(Output.of_probabilities(np.array([[0.6, 0.4, 0.0]])))
        .scores
    )
    assert adjusted[0] == pytest.approx([1 / 3, 2 / 3, 0])
    assert [fitted_trial(TrialId("m", balance=b)).balance for b in ("prior", "over")] == [
        "none",
        "over",
    ]


@pytest.mark.parametrize("balance", ["under", "over", "smote"])
def test_a_sample_depends_on_its_seeds_and_key_alone(balance):
    data, rows = load(mixed(200)), np.arange(200)

    def drawn(source, key=(0, 0), balance=balance, prepare="none"):
        return Training(source, key, rows, prepare, balance).sample().x.tobytes()

    expected, busy = drawn(Source(data, 0)), Source(data, 0)
    others = [drawn(busy, (0, 1)), drawn(busy, balance="none"), drawn(busy, prepare="log")]
    assert drawn(busy) == expected
    assert expected not in [*others, drawn(Source(data, 1)), drawn(Source(data, 0, model_seed=1))]
