"""ARFF, KEEL, JSON Lines, zip files, files without a header, and other encodings."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from wineeval.data import limits
from wineeval.data.read import read_table
from wineeval.errors import InputError
from wineeval.experiment import Reading

TABLE = pd.DataFrame(
    {
        "net weight": [1.234, np.nan, 0],
        "town": pd.Categorical(["Köln", "O'Neil, 5% off", None]),
        "grade": pd.Categorical(["02", "1", "1"]),
    }
)
ARFF = r"""% A comment, with 'a quote
@RELATION towns
@ATTRIBUTE 'net weight' NUMERIC
@attribute town string
@attribute grade {1, 02}

@DATA
1.234, Köln, 02 % a remark
% another
?,'O\'Neil, 5% off',"1"
{1 ?}
"""
KEEL = """@relation towns
@attribute "net weight" real[0.0, 2.0]
@attribute town{Köln,"O'Neil, 5% off"}
@attribute grade {1,02}
@inputs "net weight", town
@outputs grade
@data
1.234, Köln, 02
<null>, "O'Neil, 5% off", 1
0.0, <null>, 1
"""
JSON_LINES = """{"net weight": 1.234, "town": "K\\u00f6ln", "grade": "02"}
{"grade": "1", "town": "O'Neil, 5% off"}

{"net weight": 0, "town": null, "grade": 1}
"""


def read(content, **options):
    Path("t").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table("t", Reading(**options))


def zipped(**members):
    with zipfile.ZipFile("t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return Path("t.zip").read_bytes()


@pytest.mark.parametrize(
    "content", [ARFF, KEEL, JSON_LINES, TABLE.to_json(orient="records", indent=1)]
)
def test_each_format_gives_the_table_also_from_a_zip(content):
    assert_frame_equal(read(content.replace("\n", "\r\n")).frame, TABLE)
    beside = {"README.md": "x", "d/t.names": "x", "__MACOSX/d/._t": "x", "d/": ""}
    assert_frame_equal(read(zipped(**beside, **{"d/t": content})).frame, TABLE)


def test_nested_objects_become_columns():
    assert read('{"a": {"b": 1}, "c": true}').frame.to_dict("list") == {"c": [True], "a.b": [1]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (KEEL + "1, Köln\n", "line 11 has 2 cells"),
        (ARFF.replace("@DATA", ""), "then @data"),
        (JSON_LINES + '{"a": }', "JSON Lines .*line 5"),
        ('{"a": [1]}', "column 'a' holds"),
    ],
)
def test_a_bad_file_names_its_cause(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_zip_must_hold_one_table_within_the_limit(monkeypatch):
    with pytest.raises(InputError, match="one table; this holds train, test"):
        read(zipped(train="a\n1", test="a\n2"))
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2**15)
    with pytest.raises(InputError, match="unpacks to more than"):
        read(zipped(t="0" * 2**20))


def test_without_a_header_the_columns_are_numbered():
    expected = {"Unnamed: 0": [5.1, 4.9], "Unnamed: 1": [3, 4], "Unnamed: 2": ["a", "b"]}
    pd.DataFrame(expected).to_excel("t.xlsx", header=False, index=False)
    book = Path("t.xlsx").read_bytes()
    for content in ("5.1,3,a\n4.9,4,b\n\n", "  5.1   3 a \n  4.9   4 b \n", book):
        assert read(content, header_line=0).frame.to_dict("list") == expected
        with pytest.raises(InputError, match="--header-line 0"):
            read(content)


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16", "koi8-r"])
def test_any_encoding_but_utf_8_is_named(encoding):
    content = "name,n\nЮлия,1\n"
    assert "--encoding" in read(content.encode(encoding)).notes[0]
    assert read(content.encode(encoding), encoding=encoding).notes == read(content).notes == ()


@pytest.mark.parametrize("sign", ["€", "\u2212", "≥", "°"])
def test_utf_8_that_is_no_prose_stays_utf_8(sign):
    frame = read(f"{sign},b\n" + f"{sign}x,1\n" * 300).frame
    assert frame[sign].unique().tolist() == [f"{sign}x"]
