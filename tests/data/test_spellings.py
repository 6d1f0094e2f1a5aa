"""Dates, times of day and units, as people write them."""

import numpy as np
import pandas as pd
import pytest

from wineeval.data.columns import kind_of
from wineeval.data.read import read_table
from wineeval.errors import InputError
from wineeval.experiment import Question

pytestmark = pytest.mark.filterwarnings("error")

DAYS = pd.date_range("2021-01-01", periods=400, unit="us")
MOMENTS = pd.date_range("2021-01-01 00:00:07", periods=400, freq="7919s", unit="us")
MONTHS = pd.date_range("2018-01-01", periods=40, freq="MS", unit="us")
QUARTERS = pd.date_range("2015-01-01", periods=20, freq="QS", unit="us")
MONDAYS = pd.date_range("2020-12-21", periods=60, freq="W-MON", unit="us")
RANDOM = np.random.default_rng(0)


@pytest.fixture(params=["file", "frame"])
def read(request):
    def read_column(name, cells):
        frame = pd.DataFrame({name: list(cells), "other": 1})
        frame.to_csv("t.csv", index=False)
        return read_table("t.csv" if request.param == "file" else frame).frame[name]

    return read_column


@pytest.mark.parametrize(
    ("times", "spelling"),
    [
        (DAYS, "%Y%m%d"),
        (DAYS, "%a, %d %b %Y"),
        (DAYS, "%A, %B %d, %Y"),
        (DAYS, "%B %dth, %Y"),
        (DAYS, "%d%b%Y"),
        (DAYS, "%d%b%y"),
        (DAYS, "%Y-%b-%d"),
        (MOMENTS, "%Y%m%d%H%M%S"),
        (MOMENTS, "%Y%m%dT%H%M%SZ"),
        (MOMENTS, "%d%b%Y:%H:%M:%S"),
        (MOMENTS, "%a, %d %b %Y %H:%M:%S GMT"),
        (MOMENTS, "%a %b %d %H:%M:%S %Y"),
        (MOMENTS, "%a %b %d %H:%M:%S +0000 %Y"),
        (MOMENTS, "%d/%b/%Y:%H:%M:%S +0000"),
        (MONTHS, "%Y%m"),
        (MONTHS, "%b %Y"),
        (MONTHS, "%Y %B"),
        (MONTHS, "%m/%Y"),
        (MONTHS, "%YM%m"),
        (MONDAYS, "%G-W%V"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_date_that_shows_itself_needs_no_name(read, times, spelling):
    assert read("x", times.strftime(spelling)).tolist() == times.tolist()


@pytest.mark.parametrize(
    ("name", "cells", "times"),
    [
        ("x", [f"{q.year} Q{q.quarter}" for q in QUARTERS], QUARTERS),
        ("x", DAYS.astype("int64") // 10**6, DAYS),
        ("created_at", MOMENTS.astype("int64") // 10**6, MOMENTS),
        ("ts", MOMENTS.astype("int64") // 10**3, MOMENTS),
        ("eventTime", MOMENTS.astype("int64") * 1000, MOMENTS),
        ("Order Date", (DAYS - pd.Timestamp("1899-12-30")).days, DAYS),
        ("saledate", (MOMENTS - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1), MOMENTS),
        ("date", DAYS.strftime("%d%m%Y"), DAYS),
        ("date", DAYS.strftime("%m%d%Y"), DAYS),
        ("date", [20210101, None, 0], pd.DatetimeIndex(["2021-01-01", None, None])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_dates_written_as_numbers(read, name, cells, times):
    assert read(name, cells).tolist() == times.tolist()


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("price", 40_000, 46_000),
        ("zip", 10_000, 70_000),
        ("time", 10_000, 20_000),
        ("sales_to_date", 40_000, 46_000),
        ("income_month", 40_000, 46_000),
        ("candidate", 40_000, 46_000),
        ("order", 20_210_101, 20_210_128),
        ("account", 19_000_000, 21_000_000),
        ("postcode", 200_000, 202_000),
        ("phone", 1_600_000_000, 1_700_000_000),
        ("date", 1, 32),
    ],
)
def test_ordinary_numbers_are_no_dates(read, name, low, high):
    numbers = RANDOM.integers(low, high, 300)
    assert read(name, numbers).tolist() == numbers.tolist()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["13:05:59", "0:00", "23:59:59.5", "NA"], [47159, 0, 86399.5, np.nan]),
        (["1:30 PM", "12:15 am", "12:00pm"], [48600, 900, 43200]),
        (["59:30", "1:00:15"], [3570, 3615]),
        (["72.5 kg", "80kg", "1,200.5 KG", "0", "?"], [72.5, 80, 1200.5, 0, np.nan]),
        (["-3,5 °C", "20 °C", "4 °C"], [-3.5, 20, 4]),
        (["1 year", "2 years", "10 years"], [1, 2, 10]),
        (["USD 5", "USD 6.5", "7 USD"], [5, 6.5, 7]),
        (["12 widgets", "7 widgets", "9 widgets"], [12, 7, 9]),
        (["90 km/h", "120 km/h", "7 km/h"], [90, 120, 7]),
    ],
    ids=lambda value: str(value[0]),
)
def test_times_of_day_and_units_are_numbers(read, cells, expected):
    np.testing.assert_array_equal(read("x", cells), expected)


@pytest.mark.parametrize(
    "labels",
    [
        ["36 months", "60 months"] * 20,
        ["6 months", "1 year", "2 years"] * 20,
        [f"{n} {street}" for n in range(30) for street in ("Elm", "Oak")],
        [f"{n}{seat}" for n in range(30) for seat in "ABCG"],
        ["1st", "2nd", "3rd", "4th"],
    ],
    ids=lambda labels: labels[0],
)
def test_labels_with_numbers_in_them_stay_labels(read, labels):
    assert read("x", labels).tolist() == labels


@pytest.mark.parametrize(
    ("usual", "odd"), [("{} kg", "160 lb"), ("{}k", "950"), ("${}", "€5"), ("{}%", "12")]
)
def test_mixed_units_stop_the_reading_unless_the_column_is_dropped(usual, odd):
    frame = pd.DataFrame({"x": [*map(usual.format, range(50, 90)), *[odd] * 15], "other": 1})
    with pytest.raises(InputError, match=f"'x', row 41: '{odd}' .* one unit"):
        read_table(frame)
    assert kind_of(read_table(frame, Question(drop="x")).frame["x"]) == "text"
