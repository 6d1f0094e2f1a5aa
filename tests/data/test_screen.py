import numpy as np
import pandas as pd
import pytest

from wineeval.data.read import read_table
from wineeval.data.screen import unusable_columns

ROWS = 600
RNG = np.random.default_rng(0)
COUNT = np.arange(ROWS)
SPARSE = RNG.choice(900_000, ROWS, replace=False) + 100_000


def reason(name, values):
    frame = read_table(pd.DataFrame({name: values, "other": 1})).frame
    return unusable_columns(frame).get(name)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("n", COUNT + 1, "row numbers"),
        ("shuffled", RNG.permutation(ROWS), "row numbers"),
        ("filtered", RNG.choice(3 * ROWS, ROWS, replace=False), "row numbers"),
        ("Unnamed: 0", SPARSE, "row numbers"),
        ("Unnamed: 0", COUNT % 100, "row numbers"),
        ("Unnamed: 0", ["Mazda RX4", "Valiant"], "row names"),
        ("index", [3, 17, 40], "row numbers"),
        ("CustomerID", SPARSE, "an id"),
        ("id_país", SPARSE, "an id"),
        ("account_number", SPARSE, "an id"),
        ("id", ["a", "b", "c"], "an id"),
        ("ticket", [f"T-{n}" for n in SPARSE], "an id: nearly every row has its own value"),
        ("review", [f"a fine wine of batch {n % 400}" for n in COUNT], "free text"),
        ("same", [7, 7, None], "constant"),
        ("same", ["x", "x"], "constant"),
        ("void", [None, None], "empty"),
    ],
)
def test_what_is_left_out(name, values, expected):
    assert reason(name, values) == expected


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("weight", RNG.normal(size=ROWS)),
        ("income", SPARSE),
        ("sorted price", np.sort(SPARSE)),
        ("paid", SPARSE),
        ("ACID", SPARSE),
        ("rating", COUNT % 10 + 1),
        ("rating", np.arange(1, 11)),
        ("year", np.arange(1950, 2020)),
        ("index", RNG.normal(size=ROWS)),
        ("shop_id", COUNT % 20),
        ("town", [f"town {n % 3000}" for n in range(12_000)]),
        ("answer", ["I do not agree at all", "I agree with all of it"] * 50),
        ("day", pd.date_range("2020", periods=ROWS)),
        ("flag", COUNT % 2 == 0),
        ("ticked", ["x", None, "x"]),
    ],
)
def test_real_features_are_kept(name, values):
    assert reason(name, values) is None


def test_row_names_under_a_header_that_is_one_short(tmp_path):
    (tmp_path / "r.csv").write_text('"a","b"\n"12",0.5,1\n"3",1.5,2\n"140",2.5,2\n')
    assert unusable_columns(read_table(tmp_path / "r.csv").frame) == {"Unnamed: 0": "row numbers"}
