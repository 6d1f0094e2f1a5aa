import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_series_equal

from wineeval.data.columns import kind_of
from wineeval.data.read import read_table
from wineeval.errors import InputError
from wineeval.experiment import Reading

MEASUREMENTS = [f"{n}.5" for n in range(50)]


@pytest.fixture
def read(tmp_path):
    """Reads the cells as column x of a file, beside a column that repeats one cell."""

    def read_column(cells, kind=None, beside="1", sep=";", **options):
        path = tmp_path / "table.csv"
        lines = [f"x{sep}other", *(f'"{cell}"{sep}{beside}' for cell in cells)]
        path.write_text("\n".join(lines), encoding="utf-8")
        kinds = {"x": kind, "absent": "date"} if kind else None
        return read_table(path, Reading(**options), kinds)

    return read_column


def dates(*days):
    return np.array(days, "datetime64[us]")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "+2", "3.0", "1e3"], [1, 2, 3, 1000]),
        (["1", "?", "NA", "n/a", "null", "#N/A", "-", "", "None"], [1] + [np.nan] * 8),
        (["0.5", "nan", "-inf"], [0.5, np.nan, np.nan]),
        (["0.30000000000000004", ".5"], [0.1 + 0.2, 0.5]),
        (["9007199254740993", "1"], [2**53 + 1, 1]),
        (["1,234,567", "1,234", "1,23,456"], [1234567, 1234, 123456]),
        (["1.234", "1,5"], [1234, 1.5]),
        (["1,234", "0,270"], [1.234, 0.27]),
        (["1'234.5", "1 000"], [1234.5, 1000]),
        (["$1,200.50", "($3)", "\u22124", "5-"], [1200.5, -3, -4, -5]),
        (["12.5%", "7 %"], [0.125, 0.07]),
        (["TRUE", "false", "NA"], pd.array([True, False, None], "boolean")),
        (["2024-02-01", "?", "2024/2/3 4:05"], dates("2024-02-01", "NaT", "2024-02-03T04:05")),
        (["2024-02-01T01:00:00.5+01:00"], dates("2024-02-01T00:00:00.5")),
        (["01.02.2024", "13.02.2024"], dates("2024-02-01", "2024-02-13")),
        (["1/2/24 1:30 PM", "1/13/24 12:00 am"], dates("2024-01-02T13:30", "2024-01-13")),
        (
            ["5 Jan 2024", "March 6, 2024", "07-Apr-24"],
            dates("2024-01-05", "2024-03-06", "2024-04-07"),
        ),
        (["2024-01", "2024-12"], dates("2024-01-01", "2024-12-01")),
    ],
    ids=lambda value: str(value[0]),
)
def test_values_are_read_as_meant(read, cells, expected):
    assert_series_equal(read(cells).frame["x"], pd.Series(expected, name="x"), check_exact=True)


@pytest.mark.parametrize(
    "labels",
    [
        ["None", "NA", "01", "1", "red", "?"],
        ["None", "NA"],
        ["01", "1", "2"],
        ["yes", "no"],
        ["2", "3", "4", "5more"] * 10,
        ["12345678901234567890", "12345678901234567891"],
        ["9007199254740993", "9007199254740992", "NA"],
        ["$1", "€1"],
        ["2010-11", "2011-12", "2012-13"],
        ["1.2.10", "1.2.11"],
        ["0x10", "0x11"],
        [str(n) for n in range(1000, 1500)] + [f"C{n}" for n in range(6)],
    ],
    ids=lambda labels: labels[0],
)
def test_labels_stay_as_typed(read, labels):
    column = read([*labels, ""]).frame["x"]
    assert column[:-1].tolist() == labels
    assert pd.isna(column.iloc[-1])
    assert column.cat.categories.tolist() == sorted(set(labels))


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["5", "6", "five", "5"], "line 4: 'five' is not a number"),
        ([*MEASUREMENTS, *["unknown"] * 80], "line 52: 'unknown'"),
        ([*MEASUREMENTS * 2, *(f"<{n}" for n in range(8))], "line 102: '<0'"),
        (["7.4", "7.5", "7,6"], "line 4: '7,6'"),
        (["2024-01-01", "2024-01-02", "2024-02-31"], "line 4: '2024-02-31' is not a date"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "line 4: '01/15/2024'"),
        (["5", "1,234"], "line 3: '1,234' .*--decimal"),
        (["5", "1.234"], "line 3: '1.234' .*--decimal"),
        (["01/01/2024", "01/02/2024"], "line 3: '01/02/2024' .*--date-order"),
    ],
)
def test_a_stray_or_ambiguous_cell_stops_the_reading(read, cells, message):
    with pytest.raises(InputError, match=f"column 'x', {message}"):
        read(cells)


def test_a_mixture_that_is_read_as_text_is_noted(read):
    assert read(["2", "3", "5more"] * 9).notes == ("both numbers and words, so read as text: x",)


@pytest.mark.parametrize(
    ("cell", "context", "expected"),
    [
        ("1,234", {"decimal": ","}, 1.234),
        ("1,234", {"decimal": "."}, 1234),
        ("1,234", {"beside": "0,5"}, 1.234),
        ("1,234", {"beside": "0.5"}, 1234),
        ("1.234", {"beside": "0,5"}, 1234),
        ("1.234", {"sep": ","}, 1.234),
        ("01/02/2024", {"date_order": "dmy"}, pd.Timestamp("2024-02-01")),
        ("01/02/2024", {"beside": "12/31/2024"}, pd.Timestamp("2024-01-02")),
    ],
)
def test_an_option_or_another_column_settles_it(read, cell, context, expected):
    assert read([cell], **context).frame["x"][0] == expected


def test_a_wrong_decimal_mark_never_rescales(read):
    with pytest.raises(InputError, match=r"'0\.27' is not a number; .*--decimal"):
        read(["0.27"], decimal=",")


@pytest.mark.parametrize(
    ("cell", "kind", "expected"),
    [
        ("1.50", "text", "1.50"),
        ("NA", "text", "NA"),
        ("007", "number", 7),
        ("0", "boolean", False),
        ("2024-02-01", "date", pd.Timestamp("2024-02-01")),
    ],
)
def test_a_forced_kind(read, cell, kind, expected):
    column = read([cell], kind).frame["x"]
    assert (kind_of(column), column[0]) == (kind, expected)


@pytest.mark.parametrize("kind", ["number", "boolean", "date", "text"])
def test_an_empty_column_takes_any_kind(read, kind):
    frame = pd.DataFrame({"x": [np.nan], "other": 1})
    for table in read([""], kind), read_table(frame, kinds={"x": kind}):
        assert kind_of(table.frame["x"]) == kind
        assert table.frame["x"].isna().all()


@pytest.mark.parametrize("kind", ["number", "boolean", "date"])
def test_a_cell_that_cannot_be_the_forced_kind(read, kind):
    with pytest.raises(InputError, match="column 'x', line 3: 'red' is not"):
        read(["", "red"], kind)


def test_typed_columns_forced_to_text_are_spelled_as_in_a_file():
    frame = pd.DataFrame({"a": [1.0, 2.5], "b": [True, False], "c": [10, 2]})
    forced = read_table(frame, kinds=dict.fromkeys("abc", "text")).frame
    assert forced.to_dict("list") == {"a": ["1", "2.5"], "b": ["True", "False"], "c": ["10", "2"]}
