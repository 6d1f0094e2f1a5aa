import re
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_regression

from tests.protocol.leaky import goes_on, normal, plain, settled, stop

pytestmark = pytest.mark.filterwarnings("error")


def dates(rng, rows):
    return pd.Timestamp("2021") + pd.to_timedelta(rng.integers(0, 900, rows), "D")


def scores(message):
    return [float(n) for n in re.search(r"is (\S+) with \w+ and (\S+) without", message).groups()]


AFTERWARDS = {
    "a date": lambda rng, has: pd.Series(dates(rng, len(has))).where(has),
    "a reason": lambda rng, has: pd.Series(rng.choice(list("abcdefghijklmno"), len(has))).where(
        has
    ),
    "a reason or none": lambda rng, has: np.where(has, rng.choice(list("abcd"), len(has)), "n/a"),
    "a tick": lambda rng, has: np.where(has, "x", None),
    "a fee": lambda rng, has: np.where(has, rng.normal(size=len(has)), np.nan),
    "a fee or 0": lambda rng, has: has * rng.integers(1, 90, len(has)),
    "days or -1": lambda rng, has: np.where(has, rng.integers(0, 400, len(has)), -1),
    "a next payment": lambda rng, has: np.where(has, np.nan, rng.normal(size=len(has))),
}


@pytest.mark.parametrize("share", [1, 0.7])
@pytest.mark.parametrize("spelling", AFTERWARDS)
def test_a_column_filled_in_after_the_outcome_stops(spelling, share, rng):
    table = plain(rng)
    has = (table.y == "left").to_numpy() & (rng.random(800) < share)
    message = stop(table.assign(late=AFTERWARDS[spelling](rng, has)))
    assert all(flag in message for flag in ("--drop late", "--features '*,late'"))
    assert scores(message) == [pytest.approx(share, abs=0.25), pytest.approx(0.65, abs=0.1)]


def test_a_few_rows_of_other_classes_may_have_it_too(rng):
    table = plain(rng)
    has = rng.random(800) < np.where(table.y == "left", 0.93, 0.04)
    assert "--drop late" in stop(table.assign(late=AFTERWARDS["a date"](rng, has)))


def test_a_gap_that_tells_an_amount_of_zero(rng):
    has = rng.random(800) < 0.3
    table = plain(rng).assign(y=has * rng.uniform(50, 99, 800))
    assert "--drop paid" in stop(table.assign(paid=AFTERWARDS["a date"](rng, has)))


def test_each_flag_in_the_message_is_an_answer(rng):
    table = plain(rng)
    left = (table.y == "left").to_numpy()
    table = table.assign(fee=AFTERWARDS["a fee"](rng, left), **{"ended on": left * 1.0})
    words = shlex.split(stop(table, drop="c").split("Give")[1])
    drop, features = (words[words.index(flag) + 1] for flag in ("--drop", "--features"))
    assert goes_on(table, drop=drop) == ""
    assert settled(table, drop=drop).schema.names == ["a", "b"]
    assert "hold only if" in goes_on(table, drop="c", features=features)
    assert "--drop 'ended on'" in stop(table, features="*,fee")


RESTATED = {
    "in other words": lambda rng, y: np.where(y > 0, "yes", "no"),
    "as a flag with slips": lambda rng, y: (y > 0) ^ (rng.random(len(y)) < 0.01),
    "as a blurred flag": lambda rng, y: (y > 0) + rng.normal(0, 0.05, len(y)),
    "as codes": lambda rng, y: 2 * rng.integers(0, 4, len(y)) + (y > 0),
    "before the cut": lambda rng, y: y,
}


@pytest.mark.parametrize("spelling", RESTATED)
def test_a_column_that_restates_the_class_stops(spelling, rng):
    table = plain(rng, classes=False)
    assert "--drop z" in stop(table.assign(z=RESTATED[spelling](rng, table.y), y=table.y > 0))


@pytest.mark.parametrize("rows", [40, 800])
@pytest.mark.parametrize("restate", [np.log, lambda y: -y, lambda y: (y * 0.19).round(2)])
def test_a_column_that_restates_the_number_stops(restate, rows, rng):
    table = plain(rng, rows, classes=False)
    y = 100 * np.exp(table.y)
    assert "'z' alone gives the target away" in stop(table.assign(z=restate(y), y=y))


FORMULAS = {
    "p + q": "pq",
    "p - q": "pq",
    "p + q + r - s": "pqrs",
    "(p + q + r) / 3": "pqr",
    "0.3 * p + 0.7 * q": "pq",
    "p * q": "pq",
    "100 * p / q": "pq",
    "1000 * p / q ** 2": "pq",
    "p * q - 20 * r": "pqr",
    "p * q * (1 - r / 1000)": "pqr",
    "(p - q) / p * 100": "pq",
}


@pytest.mark.parametrize("slips", [0, 0.02])
@pytest.mark.parametrize("formula", FORMULAS)
def test_a_target_worked_out_from_columns_stops(formula, slips, rng):
    table = normal(rng, 500).join(pd.DataFrame(rng.integers(50, 900, (500, 4)), columns=[*"pqrs"]))
    y = table.eval(formula).round(2)
    message = stop(table.assign(y=y.where(rng.random(500) >= slips, rng.permutation(y))))
    assert f"--drop {','.join(FORMULAS[formula])} " in message
    assert scores(message)[0] > 0.6 > scores(message)[1]


def test_other_spellings_of_a_sum(rng):
    table, stay = normal(rng, 500), rng.integers(1, 40, 500)
    start = dates(rng, 500)
    ended = table.assign(start=start, end=start + pd.to_timedelta(stay, "D"), y=stay)
    assert "--drop start,end" in stop(ended)
    p, q = rng.integers(0, 7, (2, 500))
    assert "--drop p,q" in stop(table.assign(p=p, q=q, y=p + q))
    extra = np.where(rng.random(500) < 0.3, np.nan, rng.uniform(0, 9, 500))
    assert "--drop a,extra" in stop(table.assign(extra=extra, y=table.a + np.nan_to_num(extra)))
    wide = normal(rng, 500, [f"x{n}" for n in range(60)])
    assert "--drop x3,x41" in stop(wide.assign(y=wide.x3 - wide.x41))
    assert "--drop x0,x1,x2," in stop(wide.assign(y=wide.iloc[:, :24].sum(axis=1)))
    assert "hold only if" in goes_on(table.assign(y=table.a + table.b), features="*,a,b")


def test_made_up_tables_go_on_with_a_sentence(rng):
    table = normal(rng, 300)
    assert "'a' alone gives the target away" in goes_on(table.assign(y=table.a > 0))
    grade = rng.integers(0, 10, 300)
    assert "'grade' alone" in goes_on(table.assign(grade=grade, y=grade > 5))
    town = rng.choice(list("abcdefghijkl"), 300)
    assert "'town' alone" in goes_on(table.assign(town=town, y=town < "d"))
    x, y = make_regression(300, 6, n_informative=4, random_state=0)
    assert "a sum or difference" in goes_on(pd.DataFrame(x).add_prefix("x").assign(y=y))


@pytest.mark.parametrize("rows", [30, 300])
def test_strong_honest_columns_go_on(rows, rng):
    table = normal(rng, rows)
    assert goes_on(table.assign(y=table.a + table.b + rng.normal(0, 0.2, rows))) == ""
    assert goes_on(table.assign(y=table.a + table.b > 0)) == ""
    assert goes_on(table.assign(y=np.arange(rows) < 3)) == ""
    y = table.a > table.b
    gappy = table.c.where(rng.random(rows) < np.where(y, 0.8, 0.3))
    assert goes_on(table.assign(c=gappy, y=y)) == ""


def test_a_fixed_test_table_does_not_excuse_a_column(rng):
    table = plain(rng)
    table["z"] = table.y.str.upper()
    assert "--drop z" in stop(table[:600], test=table[600:])
