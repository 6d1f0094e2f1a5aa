import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.neighbors import KNeighborsClassifier

from tests.protocol.tables import drifting, noise, split, training
from wineeval.errors import InputError
from wineeval.protocol.folds import fold_notes, folds_digest, jackknife_blocks
from wineeval.protocol.stratify import deal

pytestmark = pytest.mark.filterwarnings("error")

FIFTHS = [0.2] * 5


def test_folds_are_pinned():
    """Stored baselines hold these digests: a change here makes them all incomparable."""
    cases = [{}, {"seed": 1}, {"holdout": 0.2}, {"kind": "regress"}, {"target": "alcohol"}]
    assert [folds_digest(split("red", **options)[1])[:12] for options in cases] == [
        "b9168798e069",
        "7ebe3d76bf8a",
        "51e1a5edb98b",
        "b9168798e069",
        "5c00aba6ee30",
    ]


def test_each_repeat_tests_every_row_once_and_differs():
    data, folds = split("white", repeats=2)
    for repeat in (folds[:5], folds[5:]):
        assert sorted(np.concatenate([fold.test for fold in repeat])) == list(range(4898))
        counts = np.array([np.bincount(data.y[fold.test], minlength=7) for fold in repeat])
        assert np.ptp(counts, axis=0).max() <= 2
    for fold in folds:
        assert len(fold.train) + len(fold.test) == 4898
        assert set(data.groups[fold.train]).isdisjoint(data.groups[fold.test])
    assert len(np.intersect1d(folds[0].test, folds[5].test)) < 0.3 * len(folds[0].test)
    assert folds_digest(split("white", model_seed=3)[1]) == folds_digest(folds[:5])


@pytest.mark.parametrize("seed", range(20))
def test_single_rows_are_dealt_as_evenly_as_can_be(seed):
    rng = np.random.default_rng(seed)
    k, rows = rng.integers(2, 11), rng.integers(10, 3000)
    strata = rng.choice(6, rows, p=rng.dirichlet([0.4] * 6))
    counts = pd.crosstab(deal(strata, np.arange(rows), [1 / k] * k, seed), strata).to_numpy()
    assert len(counts) == k
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 3


def test_no_fold_is_empty_with_as_many_groups_as_folds():
    rng = np.random.default_rng(0)
    for seed in range(200):
        sizes = [3, 3, 2, 1, 3] if seed < 50 else rng.choice([1, 2, 20, 21, 3000], 5)
        groups = np.repeat(np.arange(5), sizes)
        parts = deal(rng.integers(0, 1 + seed % 3, len(groups)), groups, FIFTHS, seed)
        assert len(set(parts)) == len(set(zip(parts, groups, strict=True))) == 5


@pytest.mark.parametrize("pure", [True, False])
@pytest.mark.parametrize("n_groups", [30, 300])
def test_groups_are_balanced_about_as_well_as_by_scikit_learn(n_groups, pure):
    ours, theirs = [], []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        groups = np.repeat(np.arange(n_groups), rng.geometric(0.1, n_groups))
        y = rng.choice(3, len(groups), p=[0.6, 0.3, 0.1])
        y = rng.permutation(np.arange(n_groups) % 10 // 4)[groups] if pure else y
        plain = np.empty_like(y)
        for part, (_, test) in enumerate(StratifiedGroupKFold().split(y, y, groups)):
            plain[test] = part
        for found, parts in ((ours, deal(y, groups, FIFTHS, seed)), (theirs, plain)):
            found.append(pd.crosstab(parts, y, normalize="columns").std().mean())
    assert np.mean(ours) <= np.mean(theirs) + 0.005


def test_20_000_groups_are_balanced_and_their_sizes_do_not_decide_their_folds():
    rng = np.random.default_rng(0)
    sizes = rng.geometric(0.3, 20_000)
    groups = np.repeat(np.arange(20_000), sizes)
    y = (rng.random(20_000) < 0.2).astype(int)[groups]
    parts = deal(y, groups, FIFTHS, 0)
    assert np.ptp(pd.crosstab(parts, y).to_numpy(), axis=0).max() <= 10
    largest = pd.Series(parts[sizes[groups] >= 12]).value_counts(normalize=True)
    assert largest.max() < 0.28
    held = deal(y, groups, [0.8, 0.2], 0) == 1
    assert sizes[groups[held]].mean() == pytest.approx(sizes[groups].mean(), rel=0.05)


def test_regression_folds_are_stratified():
    y = np.random.default_rng(0).lognormal(size=500)
    ranks = y.argsort().argsort()
    for target, chosen in [
        (y, ranks >= 450),
        (np.where(ranks < 320, 0, y), ranks < 320),
        (np.where(ranks >= 230, 99, y), ranks >= 230),
    ]:
        assert np.ptp([chosen[fold.test].sum() for fold in split(noise(target))[1]]) <= 1
    data, folds = split("red", kind="regress", copies="split")
    assert np.ptp([np.bincount(data.y[f.test].astype(int)) for f in folds], axis=0).max() <= 1


@pytest.mark.parametrize("share", [0.1, 0.2, 0.5])
@pytest.mark.parametrize(
    "y",
    [np.arange(20) / 3, np.arange(33) / 3, np.arange(150) % 50, np.arange(1000) % 7 == 0],
    ids=["20 numbers", "33 numbers", "classes of 3", "two classes"],
)
def test_a_holdout_has_its_share_however_small_the_strata(y, share):
    kind = "regress" if y.dtype == float else "classify"
    data, folds = split(noise(y), holdout=share, repeats=3, kind=kind)
    for fold in folds:
        assert len(fold.test) == pytest.approx(share * len(y), abs=1)
        if kind == "classify":
            held = np.bincount(data.y[fold.test], minlength=data.target.n_classes)
            assert np.abs(held - share * np.bincount(data.y)).max() < 1


def test_a_class_in_one_group_is_kept_and_named():
    table = noise(["rare"] * 4 + ["a", "b"] * 48, ward=np.arange(100) // 4)
    data, folds = split(table, group="ward")
    assert data.target.classes == ["a", "b", "rare"]
    assert fold_notes(data, folds) == [
        "classes tested in a fold that has none of them to train on: rare"
    ]
    data, folds = split(table, group="ward", holdout=0.7, repeats=10)
    assert all(0 in fold.train for fold in folds)
    assert fold_notes(data, folds) == ["classes never tested, which count as 0 in macro-F1: rare"]
    assert fold_notes(*split("white")) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"group": "ward"}, "12 rows in 3 groups are too few for 5 folds"),
        ({"holdout": 0.01}, "too few for --holdout"),
        ({"time": "ward"}, "at 3 times"),
        ({"group": "ward", "test": noise([0, 1, 0], seed=1, ward=[0, 1, 2])}, "no training row"),
    ],
)
def test_too_few_rows(options, cause):
    with pytest.raises(InputError, match=cause):
        split(noise([0, 1] * 6, ward=np.arange(12) // 4), **options)


def test_forward_folds_do_not_reward_drift():
    def accuracy(table, **options):
        data, folds = split(table, **options)
        x, y, model = data.x[:, :3], data.y, KNeighborsClassifier(1)
        return np.mean(
            [model.fit(x[f.train], y[f.train]).score(x[f.test], y[f.test]) for f in folds]
        )

    tables = [drifting(seed=seed) for seed in range(4)]
    assert np.mean([accuracy(table) for table in tables]) < 0.6
    assert np.mean([accuracy(table, time="none") for table in tables]) > 0.8


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("time", [None, "t"])
@pytest.mark.parametrize("holdout", [None, 0.25])
def test_outer_inner_and_validation_splits_keep_groups_and_time(seed, time, holdout):
    rng = np.random.default_rng(seed)
    ward = rng.integers(0, 100, 400)
    table = noise(rng.integers(0, 3, 400), ward=ward, t=ward + rng.integers(0, 3, 400))
    data, folds = split(table, group="ward", time=time, holdout=holdout)
    for fold in folds:
        outer = training(data, fold.train, balance="over")
        parts = [*outer.inner(3), outer.validation(0.2)]
        assert len(parts) == 4
        assert all({*part.rows, *test} <= set(fold.train) for part, test in parts)
        for part, test in [(outer, fold.test), *parts]:
            train = part.sample().source
            assert set(ward[train]).isdisjoint(ward[test])
            assert time is None or table.t[train].max() < table.t[test].min()


def test_forward_folds_test_equal_stretches_after_the_first():
    _, folds = split(drifting())
    assert [(len(f.train), f.test[0], len(f.test)) for f in folds] == [
        (start, start, 100) for start in range(100, 600, 100)
    ]


def test_only_the_past_of_a_test_table_trains():
    table = drifting(100)
    data, [fold] = split(table[:80].drop(index=[70]), test=table.iloc[[70, 90]], time="day")
    assert data.rows[fold.train].tolist() == list(range(70))


def test_jackknife_blocks_hold_whole_groups_or_stretches_of_time():
    data, folds = split("red")
    blocks = jackknife_blocks(data, folds)
    assert len(set(zip(blocks, data.groups, strict=True))) == 1359
    assert len(set(blocks)) == 40
    assert np.bincount(blocks).max() < 55
    blocks = jackknife_blocks(*split(drifting()))[100:]
    assert (np.diff(blocks) >= 0).all()
    assert set(np.bincount(blocks)) == {12, 13}
