"""Workbooks, Parquet and DataFrames."""

import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

from wineeval.data.read import read_table
from wineeval.errors import InputError
from wineeval.experiment import Reading

TABLE = pd.DataFrame(
    {
        "real": [0.1, np.nan, 1.234, 1e-300],
        "whole": [1, 2, 3, -4],
        "gappy": [1, np.nan, 3, 4],
        "label": pd.Categorical(["01", "1", "None", None]),
        "flag": pd.array([True, None, False, True], "boolean"),
        "when": np.array(["2024-02-01", "NaT", "2024-03-04T05:06:07", "1999-12-31"], "M8[us]"),
        "void": np.nan,
    }
)


def workbook(tmp_path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.xlsx", "t.parquet", "frame"])
def test_every_format_gives_the_same_frame(tmp_path, name):
    source = tmp_path / name
    if name == "frame":
        source = TABLE
    elif name == "t.xlsx":
        TABLE.to_excel(source, index=False)
    elif name == "t.parquet":
        TABLE.to_parquet(source)
    else:
        TABLE.to_csv(source, index=False, sep="\t" if name == "t.tsv" else ",")
    assert_frame_equal(read_table(source).frame, TABLE, check_exact=True)


def test_a_sheet_as_people_lay_it_out(tmp_path):
    rows = [[], [None, "Title"], [], [None, "a", "b", 2020], [None, 1.234, "x", 1], []]
    path = workbook(tmp_path, empty=[], data=[*rows, [None, "n/a", 7, "2"], [None, 5, "y", 3]])
    expected = {"a": [1.234, np.nan, 5], "b": pd.Categorical(["x", "7", "y"]), "2020": [1, 2, 3]}
    assert_frame_equal(read_table(path).frame, pd.DataFrame(expected))


def test_a_real_number_beside_a_decimal_comma_is_never_read_as_thousands(tmp_path):
    path = workbook(tmp_path, data=[[], ["a"], [1.234], ["1,5"]])
    with pytest.raises(InputError, match="row 4: '1,5'"):
        read_table(path)
    assert read_table(path, Reading(decimal=",")).frame["a"].tolist() == [1.234, 1.5]


def test_several_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path, red=[["a"], [1]], white=[["a"], [2]], blank=[])
    assert read_table(path, Reading(sheet="white")).frame["a"].tolist() == [2]
    for sheet, message in [
        (None, r"\('red', 'white'\).*--sheet"),
        ("whit", "did you mean 'white'"),
        ("blank", "'blank' is empty"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(path, Reading(sheet=sheet))


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet"])
def test_a_file_cut_short_is_an_error(tmp_path, name):
    path = tmp_path / name
    TABLE.to_excel(path) if name == "t.xlsx" else TABLE.to_parquet(path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(InputError, match=r"not a readable Excel|damaged Parquet"):
        read_table(path)


def test_the_callers_frame_is_neither_changed_nor_shared():
    mine = TABLE.rename(columns={"real": " real "})
    before = mine.copy()
    frame = read_table(mine).frame
    frame.iloc[0] = frame.iloc[2]
    assert_frame_equal(mine, before)


DAY = datetime.date(2024, 2, 1)
MIDNIGHT = pd.Series([DAY, DAY], dtype="datetime64[us]")


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pd.Series(["1", " 2.5", None], dtype=object), [1, 2.5, np.nan]),
        (pd.Series([1, "?", 2.5, pd.NA], dtype=object), [1, np.nan, 2.5, np.nan]),
        (pd.Series([1, "a", "b", True]), pd.Categorical(["1", "a", "b", "True"])),
        (pd.Series([True, None], dtype=object), pd.array([True, None], "boolean")),
        (pd.Series([None, None], dtype=object), [np.nan, np.nan]),
        (pd.Series([1, None], dtype="Int8"), [1, np.nan]),
        (pd.Series([1, 2], dtype="uint64"), [1, 2]),
        (pd.Series([1.0, 2.0], dtype="Float64"), [1, 2]),
        (pd.Series([7.4, 1.234], dtype="float32"), [7.4, 1.234]),
        (pd.Series([0.5, 2], dtype="float16"), [0.5, 2]),
        (pd.Series([0.5, 0], dtype="Sparse[float]"), [0.5, 0]),
        (pd.Series([1.5, np.inf]), [1.5, np.nan]),
        (pd.Series([Decimal("1.234"), Decimal(2)]), [1.234, 2]),
        (pd.Series([Decimal("1.5")], dtype=pd.ArrowDtype(pa.decimal128(4, 3))), [1.5]),
        (pd.Series([2**70, 1]), pd.Categorical([str(2**70), "1"])),
        (pd.Series([10, 2, None], dtype="category"), pd.Categorical(["10", "2", None])),
        (pd.Series(pd.Categorical(["b"], ["b", "unused"])), pd.Categorical(["b"])),
        (pd.Series(pd.cut([1, 9], [0, 5, 10])), pd.Categorical(["(0, 5]", "(5, 10]"])),
        (pd.Series(pd.to_timedelta(["1.5s", "1min"])), [1.5, 60]),
        (pd.Series([datetime.time(8, 30)]), [8 * 3600 + 30 * 60]),
        (pd.Series([DAY, DAY]), MIDNIGHT),
        (pd.Series(pd.PeriodIndex(["2024-02"] * 2, freq="M")), MIDNIGHT),
        (pd.Series(pd.to_datetime(["2024-02-01 01:00+01:00"] * 2)), MIDNIGHT),
    ],
)
def test_any_dtype_becomes_one_of_ours(column, expected):
    frame = read_table(pd.DataFrame({"x": column, "other": 1})).frame
    assert_series_equal(frame["x"], pd.Series(expected, name="x"), check_exact=True)


@pytest.mark.parametrize(
    "column",
    [
        [[1], [2]],
        [{"a": 1}, 2],
        [b"a", b"b"],
        [1j, 2j],
        pd.array([[1]], pd.ArrowDtype(pa.list_(pa.int8()))),
    ],
    ids=str,
)
def test_a_cell_must_be_plain(column):
    with pytest.raises(InputError, match="column 'x' holds"):
        read_table(pd.DataFrame({"x": column}))


def test_names_become_unique_strings():
    assert list(read_table(pd.DataFrame([[1, 2]])).frame) == ["0", "1"]
    nested = pd.DataFrame([[1, 2]], columns=pd.MultiIndex.from_tuples([("a", "max"), ("b", "")]))
    assert list(read_table(nested).frame) == ["a max", "b"]
    with pytest.raises(InputError, match="2 columns are named '1'"):
        read_table(pd.DataFrame([[1, 2]], columns=[1, "1"]))


@pytest.mark.parametrize(
    ("index", "names"),
    [
        (pd.Index([7, 7]), ["a"]),
        (pd.Index(["x", "y"], name="key"), ["key", "a"]),
        (pd.Index([1, 2], name="a"), ["a"]),
        (pd.Index([8, 9], name="a"), ["a (index)", "a"]),
        (pd.date_range("2024", periods=2), ["date", "a"]),
        (pd.MultiIndex.from_tuples([(1, 2, 3)] * 2, names=["p", None, "q"]), ["p", "q", "a"]),
    ],
)
def test_a_named_or_datetime_index_becomes_a_column(index, names):
    frame = read_table(pd.DataFrame({"a": [1, 2]}, index=index)).frame
    assert list(frame) == names
    assert_series_equal(frame["a"], pd.Series([1, 2], name="a"), check_index_type=True)


@pytest.mark.parametrize("frame", [pd.DataFrame(), TABLE[:0], TABLE[[]], TABLE[["void"]]])
def test_a_frame_without_data(frame):
    with pytest.raises(InputError, match="no data rows"):
        read_table(frame)
