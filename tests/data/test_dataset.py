import hashlib
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest

from tests.protocol.tables import drifting, load, mixed, noise
from wineeval.data.copies import count_repeats, identical_rows, same_in_either
from wineeval.data.read import read_table
from wineeval.data.shuffle import seed_for, shuffled
from wineeval.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

WINES = {
    "red": (
        "4a402cf041b025d4566d954c3b9ba8635a3a8a01e039005d97d6a710278cf05e",
        240,
        [10, 53, 681, 638, 199, 18],
    ),
    "white": (
        "76c3f809815c17c07212622f776311faeb31e87610d52c26d87d6e361b169836",
        937,
        [20, 163, 1457, 2198, 880, 175, 5],
    ),
}


@pytest.mark.parametrize("name", WINES)
def test_the_wine_files_are_the_originals(name):
    digest, repeated, counts = WINES[name]
    path = files("wineeval.data") / "files" / f"winequality-{name}.csv"
    assert hashlib.sha256(path.read_bytes()).hexdigest() == digest
    data = load(name)
    assert np.bincount(data.y).tolist() == counts
    assert data.target.classes == list(range(3, 3 + len(counts)))
    assert count_repeats(data.x, data.y).count == repeated
    assert load(str(path)).fingerprint() == data.fingerprint()


def test_quality_is_never_a_feature_of_the_built_in_data():
    data = load("both", target="type")
    assert data.x.shape == (6497, 11)
    assert data.target.classes[data.target.positive] == "red"
    assert "type" in load("both").schema.names
    with pytest.raises(InputError, match="cannot be a feature"):
        load("red", target="alcohol", features="pH,quality")


def test_bins_have_inclusive_upper_edges():
    data = load("red", bins="4,6")
    assert data.target.classes == ["<=4", "(4,6]", ">6"]
    assert np.bincount(data.y).tolist() == [63, 1319, 217]


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (["b", "a", "None"] * 20, ["None", "a", "b"]),
        ([True, False] * 30, [False, True]),
        ([0.5, 1.5] * 30, [0.5, 1.5]),
        ([10.0, 2.0, 3.0] * 20, [2, 3, 10]),
        ([0.5, 1.5, 2.5] * 20, []),
        (list(range(21)) * 3, []),
        ([1, 5, 9, 12, 40, 41], []),
    ],
)
def test_the_task_is_inferred(y, classes):
    data = load(noise(y))
    assert data.target.kind == ("classify" if classes else "regress")
    assert json_like(data.target.classes) == json_like(classes)
    assert data.target.labels(data.y).tolist() == y


def json_like(values):
    return [(type(value), value) for value in values]


@pytest.mark.parametrize(
    ("y", "typed", "expected"),
    [
        (["a", "b", "b"], None, "a"),
        ([0, 1], None, 1),
        ([0, 0, 1], "0.0", 0),
        ([0.5, 2.0, 2.0], "2", 2.0),
        ([True, True, False], "true", True),
        (["01", "1", "1"], "1", "1"),
    ],
)
def test_the_positive_class(y, typed, expected):
    target = load(noise(y * 10), positive=typed).target
    assert target.classes[target.positive] == expected


def test_order_arranges_the_classes_and_keeps_the_labels():
    y = ["mid", "high", "low", "mid"] * 5
    data = load(noise(y), order="low,mid,high")
    assert data.target.ordered
    assert data.y[:3].tolist() == [1, 2, 0]
    assert data.target.labels(data.y).tolist() == y


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": None}, "name the column"),
        ({"target": "Y"}, "did you mean 'y'"),
        ({"target": "day"}, "holds dates"),
        ({"kind": "regress"}, "numeric target"),
        ({"target": "age", "bins": "200"}, "empty"),
        ({"target": "real0", "kind": "classify"}, "classes must repeat"),
        ({"order": "a,b"}, "lacks 'c'"),
        ({"positive": "a"}, "two classes"),
        ({"features": "agee"}, "did you mean 'age'"),
        ({"features": "age", "drop": "age"}, "no column is left"),
        ({"group": "y"}, "cannot also be"),
        ({"time": "colour"}, "dates or numbers"),
    ],
)
def test_a_wrong_question_names_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        load(mixed(60), **options)


def test_rows_without_a_target_are_counted_and_the_rest_keep_their_numbers():
    data = load(noise([1, None, 0, 1, None, 0]))
    assert data.rows.tolist() == [0, 2, 3, 5]
    assert data.notes == ("rows with no 'y' are left out: 2",)


def test_columns_left_out_are_named_and_can_come_back():
    table = noise([0, 1] * 30, id=range(60), same=1, ward=list("abc") * 20)
    data = load(table, group="ward", drop="x1")
    assert data.schema.names == ["x0", "x2"]
    assert set(data.left_out) == {"id", "same", "ward"}
    assert load(table, features="*,id").schema.names == ["x0", "x1", "x2", "id", "ward"]


def test_a_row_without_a_group_is_alone():
    data = load(noise([0, 1, 0, 1], ward=["a", None, "a", None]), group="ward")
    assert data.groups.tolist() == [0, 1, 0, 2]


def test_coding_is_undone_exactly():
    table = mixed(80)
    table.loc[:2, "day"] = [pd.NaT, pd.Timestamp("9999-12-31"), pd.Timestamp("1900-01-01 12:30")]
    data = load(table)
    expected = table.drop(columns="y").astype({"day": "datetime64[us]"})
    pd.testing.assert_frame_equal(data.schema.frame(data.x), expected)


def test_unseen_categories_get_new_codes():
    schema = load(noise([0, 1] * 3, c=list("bcbcbc")), features="c").schema
    new = read_table(pd.DataFrame({"c": ["a", "c", None], "n": 1})).frame
    assert schema.code(new).ravel().tolist() == [-1, 1, -1]
    assert schema.covering(new).code(new).ravel().tolist() == [2, 1, -1]


def test_the_fingerprint_follows_values_not_formats(tmp_path):
    table = mixed(80)
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet")
    expected = load(table).fingerprint()
    assert {load(str(path), target="y").fingerprint() for path in tmp_path.iterdir()} == {expected}
    changed = [
        table.assign(age=table.age + (table.index == 5)),
        table[::-1],
        table.assign(y=table.town),
    ]
    assert expected not in {load(other).fingerprint() for other in changed}


def test_a_test_table_may_hold_new_categories_and_classes():
    train = noise(list("ab") * 10, c=list("uv") * 10, n=[1, 2] * 10)
    test = noise(["a", "z", None], seed=1, c=["w", "u", "u"], n=[1.5, None, 1])
    data = load(train, test=test[test.columns[::-1]])
    assert data.target.classes == ["a", "b", "z"]
    assert data.rows[data.in_test_table].tolist() == [0, 1]
    assert data.schema.frame(data.x).c.tolist() == [*train.c, "w", "u"]
    assert "in the test table, rows with no 'y' are left out: 1" in data.notes
    with pytest.raises(InputError, match="lacks the column 'c'"):
        load(train, test=test.drop(columns="c"))
    with pytest.raises(InputError, match="test table has no 'y'"):
        load(train, test=test.assign(y=None))


def test_a_test_file_is_typed_like_the_training_sheet(tmp_path):
    noise([0, 1] * 5, code=["A", "7"] * 5).to_excel(
        tmp_path / "a.xlsx", sheet_name="s", index=False
    )
    noise([0, 1], code=[7, 7]).to_csv(tmp_path / "b.csv", index=False)
    data = load(str(tmp_path / "a.xlsx"), test=str(tmp_path / "b.csv"), target="y", sheet="s")
    assert data.schema.columns[-1].levels == ["7", "A"]


def test_the_dataset_as_asked_is_not_probed():
    data = load(drifting())
    assert (data.time, data.decisions) == (None, ())
    assert "day" in data.schema.names


def test_none_names_no_column():
    data = load(drifting(), group="none", time="none")
    assert (data.group_column, data.time_column, len(set(data.groups))) == (None, None, 600)


def test_a_time_may_be_given_in_parts():
    table = noise([0, 1] * 3, year=[2021, 2020, 2020, 2021, 2020, None])
    table["month"] = ["Jan", "Dec", "Feb", "Jan", "Apr", "May"]
    data = load(table, time="year,month")
    assert (data.time.tolist(), data.schema.names) == ([3, 2, 0, 3, 1], ["x0", "x1", "x2"])


@pytest.mark.parametrize("seed", range(5))
def test_repeats_equal_those_of_pandas(seed, monkeypatch):
    monkeypatch.setattr("wineeval.data.copies.BLOCK_ROWS", 64)
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.choice([0.0, -0.0, 1, 2, np.nan], (300, 4))).add_prefix("x")
    data = load(table.assign(z=1, y=rng.integers(0, 3, 300)))
    expected = table.fillna(9).groupby(list(table), sort=False).ngroup()
    assert identical_rows(data.x).tolist() == expected.tolist()
    repeats = count_repeats(data.x, data.y)
    agreeing = (pd.crosstab(expected, data.y).max(axis=1) - 1).sum()
    assert repeats.count == table.duplicated().sum()
    assert repeats.agreeing == pytest.approx(agreeing / repeats.count)
    assert repeats.chance == pytest.approx(repeats.count, rel=0.15)


def test_chance_is_what_shuffling_each_column_gives():
    rng = np.random.default_rng(0)
    x = np.repeat(rng.integers(0, 8, (2000, 4)), 3, axis=0).astype(float)
    expected = pd.DataFrame(rng.permuted(x, axis=0)).duplicated().sum()
    assert count_repeats(x, x[:, 0]).chance == pytest.approx(expected, rel=0.04)


def test_groupings_join_through_chains():
    joined = same_in_either(np.array([0, 0, 1, 1, 2, 3]), np.array([0, 1, 1, 2, 2, 3]))
    assert joined.tolist() == [0, 0, 0, 0, 0, 1]


def test_shuffles_are_uniform_and_pinned():
    counts = pd.Series([tuple(shuffled(3, seed_for(n))) for n in range(3000)]).value_counts()
    assert len(counts) == 6
    assert counts.between(430, 570).all()
    assert (seed_for(0, "folds"), shuffled(6, 1).tolist()) == (2063898628, [0, 4, 2, 5, 3, 1])
