import numpy as np
import pandas as pd
import pytest

from tests.protocol.leaky import goes_on, panel, plain, series, settled, stop

pytestmark = pytest.mark.filterwarnings("error")


def days(step):
    return pd.DatetimeIndex(pd.Timestamp("2021-01-01") + pd.to_timedelta(step, "D"))


def months(step):
    return pd.DatetimeIndex(np.datetime64("1990-01") + np.asarray(step).astype("m8[M]"))


SPELLINGS = {
    "when": lambda t: {"when": months(t)},
    "year,month,day": lambda t: {"day": days(t).day, "month": days(t).month, "year": days(t).year},
    "Year,Month": lambda t: {"Year": months(t).year, "Month": months(t).month_name()},
    "fiscal_year,qtr": lambda t: {"fiscal_year": 1950 + t // 4, "qtr": t % 4 + 1},
    "yr,quarter": lambda t: {"yr": t // 4, "quarter": [f"Q{n % 4 + 1}" for n in t]},
    "label": lambda t: {"label": [f"Q{n % 4 + 1} {1950 + n // 4}" for n in t]},
    "ym": lambda t: {"ym": months(t).year * 100 + months(t).month},
    "year": lambda t: {"year": 1700 + t},
    "period": lambda t: {"period": t + 1},
    "week_no": lambda t: {"week_no": t + 1},
    "days_since_launch": lambda t: {"days_since_launch": t},
}
ORDERS = {
    "as made": lambda table: table,
    "backward": lambda table: table[::-1],
    "by target": lambda table: table.sort_values("y"),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("name", SPELLINGS)
@pytest.mark.parametrize("make", [series, panel])
def test_folds_go_forward_unasked(make, name, order, rng):
    table = make(rng)
    step = table.pop("step").to_numpy() if make is panel else np.arange(len(table))
    table = ORDERS[order](table.assign(**SPELLINGS[name](step)))
    data = settled(table)
    assert (data.time_column, data.group_column) == (name, None)
    assert np.unique(data.time, return_inverse=True)[1].tolist() == step[table.index].tolist()
    assert set(data.schema.names) == ({"shop", "price"} if make is panel else {"rate", "promo"})
    assert "--time none" in data.decisions[-1]
    assert settled(table, time=name).fingerprint() == data.fingerprint()


def test_classes_that_drift(rng):
    table = series(rng).assign(date=days(np.arange(400)))
    assert settled(table.assign(y=np.arange(400) // 25 % 2)).time_column == "date"


def test_a_dropped_date_still_orders_the_rows(rng):
    table = series(rng).assign(date=days(np.arange(400)))
    assert settled(table, drop="date").time_column == "date"


def test_a_date_that_is_the_only_column_stays_a_feature(rng):
    data = settled(series(rng)[["y"]].assign(date=days(np.arange(400))))
    assert (data.time_column, data.schema.names) == ("date", ["date"])


def test_time_none_shuffles_and_says_what_that_costs(rng):
    said = goes_on(series(rng).assign(date=days(np.arange(400))), time="none")
    assert all(word in said for word in ("hold only", "--time date", "on later rows"))


def test_where_the_table_cannot_tell_the_run_stops(rng):
    uneven = series(rng).assign(date=days(np.sort(rng.integers(0, 2000, 400))))
    assert settled(uneven).time_column == "date"
    unnamed = panel(rng).rename(columns={"step": "k"})
    year = rng.integers(2000, 2020, 800)
    pooled = plain(rng, classes=False).assign(year=year)
    pooled["y"] += (year - 2000) / 3 + rng.normal(size=20)[year - 2000]
    for table, name in [(uneven.sort_values("promo"), "date"), (unnamed, "k"), (pooled, "year")]:
        message = stop(table)
        assert all(word in message for word in (f"--time {name}", "--time none", "R2 is"))


def test_people_followed_through_time_pose_two_questions(rng):
    table = panel(rng).rename(columns={"shop": "patient", "step": "week"})
    assert all(flag in stop(table) for flag in ("--group patient", "--time week"))
    assert settled(table, time="week").group_column is None
    assert settled(table, group="patient").time_column is None


def test_what_only_looks_like_a_time_goes_on(rng):
    table = plain(rng, classes=False)
    assert goes_on(table.assign(date=days(np.arange(800)))) == ""
    age = rng.gamma(3, 3, 800).round()
    worn = table.assign(y=table.y - age / 2)
    assert goes_on(worn.assign(year_built=2020 - age)) == ""
    assert goes_on(worn.assign(born=days(-365 * age - rng.integers(0, 365, 800)))) == ""
    goes_on(worn.assign(year=2020 - age))
    month = np.arange(800) % 12 + 1
    assert goes_on(table.assign(month=month, y=table.y + 3 * np.sin(month / 2))) == ""
    assert goes_on(table.sort_values("y").assign(n=np.arange(800))) == ""


def test_a_test_table_must_be_later(rng):
    table = series(rng).assign(date=days(np.arange(400)))
    assert settled(table[:300], test=table[300:]).decisions == ()
    assert "--time none" in stop(table[::2], test=table[1::2])
    assert "hold only" in settled(table[::2], test=table[1::2], time="none").decisions[0]


def test_a_large_panel_is_probed_on_whole_series(rng):
    assert settled(panel(rng, shops=1500)).time_column == "step"
