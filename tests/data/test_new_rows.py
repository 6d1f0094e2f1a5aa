"""New rows are read the way that the training table was written."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wineeval
from tests.protocol.tables import load
from tests.running import evaluate
from wineeval.data.new_rows import read_new_rows
from wineeval.data.schema import Column, Schema
from wineeval.errors import InputError
from wineeval.experiment import Reading

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 300
RANDOM = np.random.default_rng(0)
STORE, MEMBER = RANDOM.integers(1, 5, ROWS), RANDOM.random(ROWS) < 0.5
DISCOUNT, KM = RANDOM.integers(0, 40, ROWS), RANDOM.integers(1000, 90000, ROWS)
WEIGHT = RANDOM.uniform(50, 110, ROWS).round(1)
DAYS = pd.DatetimeIndex(RANDOM.choice(pd.date_range("2021-01-01", periods=300), ROWS))
SHOP = pd.DataFrame(
    {
        "store": [f"{n:03}" for n in STORE],
        "member": np.where(MEMBER, "yes", "no"),
        "paid": MEMBER * (STORE > 1) * 1,
        "damage": RANDOM.choice(["None", "Mild"], ROWS),
        "discount": [f"{n}%" for n in DISCOUNT],
        "km": KM,
        "weight": [f"{n} kg" for n in WEIGHT],
        "date": DAYS.strftime("%Y%m%d"),
        "y": np.where(KM > 45000, "old", "new"),
    }
)


def saved(frame, name="new.csv", **options):
    frame.to_csv(name, index=False, **options)
    return name


def trained(source, **options):
    """The data set, and its columns as they come back from a saved model."""
    data = load(source, **{"target": "y", "time": "none", "group": None, **options})
    stored = json.dumps([asdict(column) for column in data.schema.columns], allow_nan=False)
    return data, [Column(**column) for column in json.loads(stored)]


def coded(source, columns, **options):
    frame = read_new_rows(source, Reading(**options), columns).frame
    return Schema(columns).covering(frame).code(frame)


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"store": STORE},
        {"store": STORE.astype(float)},
        {"member": SHOP.member.str.title()},
        {"member": MEMBER},
        {"member": MEMBER * 1},
        {"paid": SHOP.paid == 1},
        {"paid": np.where(SHOP.paid, "Yes", "No")},
        {"damage": SHOP.damage.replace("None", None)},
        {"discount": DISCOUNT},
        {"discount": DISCOUNT / 100},
        {"weight": WEIGHT},
        {"date": DAYS},
        {"date": (DAYS - pd.Timestamp("1899-12-30")).days},
        {"remark": ["01/02/2024"] * ROWS},
    ],
    ids=lambda change: "".join(change),
)
def test_another_spelling_gives_the_training_values(change):
    data, columns = trained(SHOP)
    new = SHOP.assign(**change)
    np.testing.assert_array_equal(coded(saved(new), columns), data.x)
    np.testing.assert_array_equal(coded(new, columns), data.x)
    for row in range(3):
        np.testing.assert_array_equal(coded(new[row : row + 1], columns)[0], data.x[row])
    tested = trained(SHOP, test=saved(new))[0]
    np.testing.assert_array_equal(tested.x[tested.in_test_table], data.x)


@pytest.mark.parametrize(
    "change",
    [
        {"km": np.nan},
        {"km": KM * 1000},
        {"km": KM / 1000},
        {"weight": WEIGHT * 2.2},
        {"weight": [f"{n} lb" for n in WEIGHT]},
        {"member": np.where(MEMBER, "ja", "nein")},
    ],
    ids=lambda change: "".join(change),
)
def test_another_quantity_is_refused_until_it_is_allowed(change):
    (name,), new, columns = change, SHOP.assign(**change)[:40], trained(SHOP)[1]
    for attempt in (lambda: coded(new, columns), lambda: trained(SHOP, test=new)):
        with pytest.raises(InputError, match=f"'{name}' .*--allow-shift {name}$"):
            attempt()
    assert name in "".join(read_new_rows(new, Reading(allow_shift=name), columns).notes)
    assert trained(SHOP, test=new, allow_shift=name)[0].in_test_table.sum() == 40


def test_a_lone_number_that_may_be_a_percentage_or_a_fraction_is_refused():
    columns = trained(SHOP.assign(discount=["1%", "50%", "100%"] * 100))[1]
    with pytest.raises(InputError, match="'discount' may be a percentage or a fraction"):
        coded(SHOP[:1].assign(discount=1), columns)


def test_a_few_odd_cells_are_answered_and_counted():
    columns, new = trained(SHOP)[1], SHOP[:30].copy()
    new.loc[:1, ["store", "km"]] = "009", 10**9
    notes = "\n".join(read_new_rows(new, Reading(), columns).notes)
    assert "'store' has a new label in 2 of 30 rows" in notes
    assert f"'km' is outside the training range, {KM.min()} to {KM.max()}, in 2 rows" in notes
    assert np.isnan(coded(new[:1].assign(weight=None), columns)).sum() == 1


@pytest.mark.parametrize("seed", range(5))
def test_honest_and_later_rows_are_never_refused(seed):
    rng, n = np.random.default_rng(seed), 600
    table = pd.DataFrame(
        {
            "counter": rng.integers(1, 30, n).cumsum() + 0.5,
            "year": np.repeat(np.arange(2014, 2026), 50),
            "day": pd.date_range("2020", periods=n),
            "skewed": rng.lognormal(0, 3, n),
            "rare": rng.lognormal(0, 1, n) * (rng.random(n) < 0.05),
            "gappy": np.where(rng.random(n) < 0.9, np.nan, rng.random(n)),
            "town": rng.zipf(1.3, n).astype(str).astype(object) + "t",
            "y": rng.integers(0, 2, n),
        }
    )
    for training in (table[:400], table[:400].sample(frac=1, random_state=seed)):
        columns = trained(training, features=list(table)[:-1])[1]
        for new in (
            table[400:401],
            table[400:408],
            table[400:],
            table[:20],
            table.sample(30, random_state=0),
        ):
            assert len(coded(new, columns)) == len(new)


def test_the_training_tables_marks_hold_unless_the_new_table_shows_its_own():
    Path("t.tsv").write_text(
        "km\tprice\tday\ty\n" + "1.234\t2,5\t13/02/2024\ta\n5\t3\t1/3/2024\tb\n" * 4
    )
    columns = trained("t.tsv")[1]
    for content in ("km\tprice\tday\n1.234\t3\t01/02/2024", 'km,price,day\n"1,234",2.5,2024-02-01'):
        Path("new").write_text(content)
        row = read_new_rows("new", Reading(), columns).frame.iloc[0]
        assert (row.km, row.day) == (1234, pd.Timestamp("2024-02-01"))


def test_rows_without_a_header_may_lack_the_target():
    table = SHOP[["y", "km", "member", "discount"]]
    data, columns = trained(
        saved(table, "t.data", header=False), target="Unnamed: 0", header_line=0
    )
    for new in (table, table.drop(columns="y")):
        np.testing.assert_array_equal(coded(saved(new, header=False), columns), data.x)
    with pytest.raises(InputError, match="has 2 columns and no header"):
        coded(saved(table[["km", "member"]], header=False), columns)


@pytest.mark.parametrize("encoding", ["cp1251", "utf-8"])
def test_the_training_files_options_are_tried_where_they_are_needed(encoding):
    table = SHOP[["km", "y"]].assign(town=np.where(MEMBER, "Москва", "Тверь"))
    data, columns = trained(
        saved(table, "t", sep=":", encoding="cp1251"), sep=":", encoding="cp1251"
    )
    for sep in ":,":
        np.testing.assert_array_equal(
            coded(saved(table, sep=sep, encoding=encoding), columns), data.x
        )


def test_a_model_with_no_memory_reads_its_kinds_and_checks_nothing():
    kinds = {"date": "number", "weight": "text", "store": "text", "km": "number"}
    columns = [Column(name, kind, "", ["001"]) for name, kind in kinds.items()]
    columns = [
        replace(column, levels=[]) if column.kind == "number" else column for column in columns
    ]
    frame = read_new_rows(saved(SHOP.assign(store=1, km=None)), Reading(), columns).frame
    assert frame.loc[0, ["date", "weight", "store"]].tolist() == [
        int(SHOP.date[0]),
        SHOP.weight[0],
        "1",
    ]


def test_there_is_one_answer_for_each_row(cli):
    table = SHOP.assign(y=(KM > 45000) * 5)
    run = evaluate(table, models="tree", balance="none", time="none", jobs=1)
    model = wineeval.fit(run, data=table, out="m.zip", quiet=True)
    lines = table[:4].assign(store=9).to_csv(index=False).splitlines()
    Path("new.csv").write_text("\n".join([*lines[:3], "," * 8, lines[3], "", lines[4], "," * 8]))
    result = cli("predict m.zip new.csv --keep date")
    answers = [f"{day},{y}" for day, y in zip(table.date[:4], table.y[:4], strict=True)]
    shown = [",".join(line.split(",")[:2]) for line in result.out.splitlines()[1:]]
    assert shown == [*answers[:2], ",", answers[2], ",", answers[3], ","]
    assert "'store' has a new label in 4 of 4 rows" in result.err
    gappy = model.predict(table[:2].reindex([0, 77, 1]), quiet=True)["prediction"]
    assert gappy.fillna(-1).to_dict() == {0: table.y[0], 77: -1, 1: table.y[1]}
