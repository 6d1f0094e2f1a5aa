"""Text files as people save them."""

import csv
import gzip
import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from wineeval.data.read import read_table
from wineeval.errors import InputError
from wineeval.experiment import Reading

WHITE = Path(__file__).parents[2] / "wineeval/data/files/winequality-white.csv"
CLEAN = "town,price,rooms\nKöln,1234.5,3\nNone,0.27,4\nSão Paulo,-7.4,5\n"
EXPECTED = pd.DataFrame(
    {
        "town": pd.Categorical(["Köln", "None", "São Paulo"]),
        "price": [1234.5, 0.27, -7.4],
        "rooms": [3, 4, 5],
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read_content(content, kinds=None, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, Reading(**options), kinds)

    return read_content


SAME_TABLE = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("São Paulo", '"São Paulo"').replace(",", "   "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "split accents": CLEAN.replace("ö", "o\u0308"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    "sep line": "sep=;\n" + GERMAN,
    "title": "House prices\n\n" + CLEAN,
    "padded title": "House prices,,\n,,\n" + CLEAN,
    "title with commas": "Houses, flats, huts, and so on\n" + CLEAN,
    "export details": "Exported by,Ann\nOn,2024-01-01\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators in the header": CLEAN.replace("\n", ",\n", 1),
    "trailing separators in the data": CLEAN.replace("\n", ",\n").replace("rooms,", "rooms"),
    "one trailing separator": CLEAN.replace(",4\n", ",4,\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "stray spaces": CLEAN.replace(",", " ,\xa0").replace("o P", "o\xa0P"),
    "space before a quote": CLEAN.replace(",0.27", ', "0.27"'),
    "totals": CLEAN + "Total,1227.37,12\n",
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_a_file_as_people_save_it_gives_the_clean_table(read, content):
    assert_frame_equal(read(content).frame, EXPECTED, check_exact=True)


def test_only_what_is_not_obvious_is_noted(read):
    assert read(CLEAN).notes == read(CLEAN.replace(",", ";")).notes == ()
    assert read("Houses\n" + GERMAN).notes == (
        "skipped the title above the header in line 2",
        "decimal commas: price",
    )


def test_the_wine_file_is_read_exactly():
    table = read_table(WHITE)
    expected = pd.read_csv(WHITE, sep=";")
    assert_frame_equal(table.frame, expected, check_exact=True)
    assert table.notes == ()


def test_a_csv_imports_no_more_than_it_needs():
    code = (
        f"import sys; from wineeval.data.read import read_table; read_table({str(WHITE)!r}); "
        "assert not {'sklearn', 'scipy', 'python_calamine', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=WHITE.parents[3])


def test_quoted_separators_quotes_and_line_ends(read):
    frame = read('a,b\r\n"x,y",1\r\n"two\r\n\r\nlines",2\r\n"say ""hi""",3\r\n5" nail,4\r\n').frame
    assert frame["a"].tolist() == ["x,y", "two\n\nlines", 'say "hi"', '5" nail']


@pytest.mark.parametrize(
    "content",
    [
        ",a,b\n7,0.5,x\n9,1.5,y\n",
        '"","a","b"\n"7",0.5,"x"\n"9",1.5,"y"\n',
        '"a","b"\n"7",0.5,"x"\n"9",1.5,"y"\n',
        '"a" "b"\n"7" 0.5 "x"\n"9" 1.5 "y"\n',
        '"a";"b"\n"7";0,5;"x"\n"9";1,5;"y"\n',
    ],
)
def test_row_names_shift_no_column(read, content):
    expected = {"Unnamed: 0": [7, 9], "a": [0.5, 1.5], "b": ["x", "y"]}
    assert read(content).frame.to_dict("list") == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n7.4\n", {"x": [7.4]}),
        ("x\n7,4\n0,7\n", {"x": [7.4, 0.7]}),
        ("wine name\nred wine\nwhite wine\n", {"wine name": ["red wine", "white wine"]}),
        ("a,b\nx,y\n", {"a": ["x"], "b": ["y"]}),
        (",a\n0,1.5\n", {"Unnamed: 0": [0], "a": [1.5]}),
        ("a,b\nx;y,1\nz;w,2\n", {"a": ["x;y", "z;w"], "b": [1, 2]}),
        ("a, cm;b, kg\n1,5;2,5\n", {"a, cm": [1.5], "b, kg": [2.5]}),
        ("0,1,2,y\n5,6,7,a\n", {"0": [5], "1": [6], "2": [7], "y": ["a"]}),
        ("age,2020\n5,6\n", {"age": [5], "2020": [6]}),
        (
            "firm,n\nShell,1\nTotal,2\nTotal,3\n",
            {"firm": ["Shell", "Total", "Total"], "n": [1, 2, 3]},
        ),
    ],
)
def test_small_and_odd_tables(read, content, expected):
    assert read(content).frame.to_dict("list") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,2,3\n\n4,5\n6,7,8\n", "line 4 has 2 cells where the header has 3"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ('sep=,\na,b\n"x\ny",2\n3\n', "line 5 has 1 cell "),
        ("a,b,c\n" + "1,2,3\n" * 500 + "4,5\n", "line 502 has 2 cells"),
        ("a,b,\n1,2,\n3,4,5,\n6,7,\n", "line 3 has 4 cells"),
        ("a,b,c\n1,x,\n2,y, z,\n3,w,v\n", "line 3 has 4 cells"),
        ("a,b\n0.5,2,3\n0.7,5,6\n", "line 2 has 3 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n4,w\n', "line 3 opens a quote"),
        ('a,b\n1,"x\n2,y\n3,"z\n4,w\n', "line 2 opens a quote"),
        ("5.1,3.5,setosa\n4.9,3,setosa\n", "no header: line 1 .*--header-line"),
        ("39,clerk,?\n50,cook,3\n40,cook,4\n", "no header"),
        ("red,big\nblue,big\nred,small\n", "no header"),
        ("", "empty"),
        (" \n\n", "empty"),
        ("a,b\n", "no data rows"),
        ("a,b,a \n1,2,3\n", "2 columns are named 'a'"),
        (bytes(range(256)) * 8, "binary.*--encoding"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged gzip"),
        (b"PK\x03\x04 and no more", "not a readable Excel workbook"),
        (b"PAR1\x15 and no more", "damaged Parquet"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_gets_one_line_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=rf"table\.csv: .*{message}") as caught:
        read(content)
    assert "\n" not in str(caught.value)


def test_a_folder_and_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="a folder"):
        read_table(tmp_path)
    with pytest.raises(InputError, match=r"absent\.csv: no such file"):
        read_table(tmp_path / "absent.csv")


def test_options_settle_what_cannot_be_worked_out(read):
    assert read("a:b\n1:2\n", sep=":").frame.to_dict("list") == {"a": [1], "b": [2]}
    assert list(read("a\tb\n1\t2\n", sep="tab").frame) == ["a", "b"]
    assert list(read("x,y\n\n400,500\n1,2\n", header_line=3).frame) == ["400", "500"]
    assert read("a\nЮлия\n".encode("cp1251"), encoding="cp1251").frame["a"][0] == "Юлия"


@pytest.mark.parametrize(
    "option",
    [
        {"sep": ";;"},
        {"encoding": "ascii"},
        {"encoding": "klingon"},
        {"header_line": 99},
        {"header_line": -1},
        {"decimal": ";"},
        {"date_order": "ymd"},
        {"sheet": "one"},
    ],
    ids=str,
)
def test_a_wrong_option_is_named(read, option):
    with pytest.raises(InputError, match="--" + next(iter(option)).replace("_", "-")):
        read(CLEAN, **option)


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(
        st.tuples(
            st.floats(allow_nan=False, allow_infinity=False),
            st.integers(-(2**63), 2**63 - 1),
            st.text("abé€ ,;|\t\n\"'", max_size=8).map(lambda middle: f"x{middle}y"),
            st.booleans(),
            st.dates(pd.Timestamp("1900").date()),
        ),
        max_size=12,
    ),
    sep=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from([[], [["A title"], []]]),
    trailing=st.sampled_from([[], [""]]),
)
def test_any_table_in_any_dialect_comes_back(
    tmp_path_factory, rows, sep, decimal, line_end, quoting, encoding, title, trailing
):
    rows = [*rows, (0.25, 1, "label", True, pd.Timestamp("2024-02-01").date())]
    names = ["real", "whole", "text", "flag", "day"]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=sep, lineterminator=line_end, quoting=quoting)
    writer.writerows([*title, names + trailing])
    writer.writerows([repr(row[0]).replace(".", decimal), *row[1:], *trailing] for row in rows)
    path = tmp_path_factory.getbasetemp() / "dialect.csv"
    path.write_bytes(text.getvalue().encode(encoding))

    dtypes = [np.float64, np.int64, "category", "boolean", "datetime64[us]"]
    expected = pd.DataFrame(rows, columns=names).astype(dict(zip(names, dtypes, strict=True)))
    assert_frame_equal(read_table(path).frame, expected, check_exact=True)


@pytest.mark.parametrize("label", ["€1", "\u22124", "话棍", "é charset=windows-1252"])
def test_utf_8_is_never_taken_for_windows_1252(read, label):
    assert read(f"a,b\n{label} x,1\n").frame["a"][0] == f"{label} x"
