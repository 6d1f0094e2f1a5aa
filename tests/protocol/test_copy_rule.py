import numpy as np
import pandas as pd
import pytest

from tests.protocol.leaky import goes_on, plain, settled
from tests.protocol.tables import load, noise, split
from wineeval.data.wine import load_wine
from wineeval.errors import InputError
from wineeval.protocol import copy_rule
from wineeval.protocol.copy_rule import settle_copies
from wineeval.protocol.folds import fold_notes

pytestmark = pytest.mark.filterwarnings("error")


def repeated(x, times, rng):
    table = pd.DataFrame(x).add_prefix("x").assign(y=rng.integers(0, 2, len(x)))
    return pd.concat([table] * times).sample(frac=1, random_state=rng)


def parity(rng, flipped):
    bits = rng.integers(0, 2, (2000, 3))
    return pd.DataFrame(bits).assign(y=(bits.sum(axis=1) + (rng.random(2000) < flipped)) % 2)


def sales(rng):
    product = rng.integers(0, 30, 2000)
    y = rng.normal(size=30)[product] + rng.normal(0, 0.35, 2000)
    return pd.DataFrame(rng.normal(size=(30, 4))[product]).assign(y=y)


def two_of_white(rng):
    wine = load_wine("white").sample(frac=1, random_state=rng)
    return wine[["density", "chlorides"]].assign(y=wine.quality)


CASES = {
    "continuous": (lambda rng: repeated(rng.normal(size=(100, 4)), 20, rng), {"group"}),
    "two of white, in a file of their own": (two_of_white, {"group", "ask"}),
    "noisy parity": (lambda rng: parity(rng, 0.1), {"split"}),
    "parity": (lambda rng: parity(rng, 0), {"split"}),
    "sales": (sales, {"split"}),
    "bits": (lambda rng: repeated(rng.integers(0, 2, (500, 11)), 4, rng), {"group", "ask"}),
    "one column": (lambda rng: repeated(rng.normal(size=(500, 1)), 3, rng), {"group", "ask"}),
}


def verdict(table, **options):
    try:
        return settle_copies(load(table, **options), "auto").copies
    except InputError as error:
        assert "--copies" in str(error)
        return "ask"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("case", CASES)
def test_the_reference_cases(case, seed):
    make, right = CASES[case]
    assert verdict(make(np.random.default_rng(seed))) in right


@pytest.mark.parametrize("features", ["density,chlorides", "alcohol", "pH,sulphates,alcohol"])
def test_features_cannot_hide_copies(features):
    data, _ = split("white", features=features)
    wine = load_wine("white")
    assert data.copies == "group"
    assert (pd.Series(data.groups).groupby([wine[c] for c in wine]).nunique() == 1).all()


@pytest.mark.parametrize("policy", ["auto", "group"])
@pytest.mark.parametrize("features", [None, "*,id"])
def test_an_id_cannot_hide_copies(policy, features):
    table = load_wine("red").assign(id=range(1599))
    data, _ = split(table, target="quality", features=features, copies=policy)
    assert len(set(data.groups)) == 1599 - 240


def test_the_policies_on_red_wine():
    for policy, *sizes in [("group", 1599, 1359), ("drop", 1359, 1359), ("split", 1599, 1599)]:
        data, _ = split("red", copies=policy)
        assert [data.copies, len(data.y), len(set(data.groups))] == [policy, *sizes]
        assert (data.decisions if policy == "split" else data.notes)[-1].startswith(
            "240 rows (15%)"
        )
    assert split("red", copies="drop")[0].rows.tolist() == [
        *load_wine("red").drop_duplicates().index
    ]
    assert split(noise([0, 1] * 10))[0].copies == "none"


def test_drop_keeps_copies_that_disagree_in_one_fold():
    table = noise([0, 1] * 10)
    data, _ = split(pd.concat([table, table[:1], table[1:2].assign(y=0)]), copies="drop")
    assert data.rows.tolist() == [*range(20), 21]
    assert data.groups[-1] == data.groups[1]


def test_groups_and_copies_both_hold():
    table = noise([0, 1] * 100, ward=np.arange(200) // 5)
    table = pd.concat([table, table[:50:5].assign(ward=np.arange(30, 40))], ignore_index=True)
    _, folds = split(table, group="ward", repeats=3)
    for fold in folds:
        for column in ("ward", "x0"):
            assert set(table[column][fold.train]).isdisjoint(table[column][fold.test])


@pytest.mark.parametrize(("policy", "first"), [("auto", 10), ("drop", 10), ("split", 0)])
def test_a_test_row_s_copy_does_not_train(policy, first):
    table = noise([0, 1] * 30)
    test = pd.concat([table[:10], table[:10], noise([0, 1] * 5, seed=1)])
    data, [fold] = split(table, test=test, copies=policy)
    assert data.rows[fold.train].tolist() == list(range(first, 60))
    assert data.rows[fold.test].tolist() == list(range(30))
    assert [note[-16:] for note in fold_notes(data, [fold])] == ["do not train: 10"] * bool(first)


@pytest.mark.parametrize("scale", [1, 1e-12])
def test_asking_shows_both_scores_at_any_scale(scale):
    rng = np.random.default_rng(0)
    table = pd.concat([noise(rng.normal(size=300))] * 3)
    table["y"] = (table.y + rng.normal(0, 0.01, 900)) * scale
    with pytest.raises(InputError, match=r"R2 is 0\.[89]\d with them split and -\d\.\d\d grouped"):
        split(table)


def test_a_few_repeats_need_no_tree(monkeypatch):
    monkeypatch.delattr(copy_rule, "probe")
    table = noise(np.random.default_rng(0).normal(size=1000))
    assert verdict(pd.concat([table, table[:5].assign(y=0.5)])) == "group"


def test_white_wines_density_and_chlorides_are_grouped_as_a_table_of_their_own():
    table = load_wine("white")[["density", "chlorides", "quality"]]
    assert split(table, target="quality")[0].copies == "group"


BOOKKEEPING = {
    "batch": lambda rng, export: {"batch": np.where(export, "feb", "jan")},
    "load": lambda rng, export: {"load": export},
    "stamp": lambda rng, export: {"stamp": pd.date_range("2024", periods=len(export), freq="s")},
    "three": lambda rng, export: {
        "file": np.where(export, "b.csv", "a.csv"),
        "took": rng.random(len(export)),
        "at": pd.Timestamp("2024") + pd.to_timedelta(rng.random(len(export)), "h"),
    },
}


@pytest.mark.parametrize("classes", [True, False])
@pytest.mark.parametrize("again", [600, 200])
@pytest.mark.parametrize("columns", BOOKKEEPING)
def test_bookkeeping_cannot_hide_copies(columns, again, classes, rng):
    once = plain(rng, 600, classes)
    twice = pd.concat([once, once[:again]])
    added = BOOKKEEPING[columns](rng, 1 * (np.arange(len(twice)) >= 600))
    twice = twice.assign(**added).sample(frac=1, random_state=rng)
    data = settled(twice)
    assert data.groups.tolist() == pd.factorize(twice.index)[0].tolist()
    assert all(repr(name) in data.decisions[0] for name in added)
    assert len(settled(twice, copies="drop").y) == 600
    assert "may cross folds" in goes_on(twice, copies="split")


def test_a_treatment_is_not_bookkeeping(rng):
    once = plain(rng, 300, classes=False)
    treated = once.assign(dose=1, y=once.y + 1)
    assert goes_on(pd.concat([once.assign(dose=0), treated])) == ""
