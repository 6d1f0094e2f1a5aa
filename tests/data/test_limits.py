import gzip

import openpyxl
import pandas as pd
import pytest

from wineeval.data import limits
from wineeval.data.read import read_table
from wineeval.errors import InputError

TABLE = pd.DataFrame({"a": range(30), "b": 1, "c": "x" * 500})
WRITERS = {"csv": "to_csv", "csv.gz": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}


@pytest.mark.parametrize("suffix", [*WRITERS, None])
@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MAX_ROWS", 29, "30 rows; the limit is 29"),
        ("MAX_COLUMNS", 2, "3 columns; the limit is 2"),
        ("MAX_UNPACKED_BYTES", 700, "unpacks to more than"),
    ],
)
def test_each_limit_holds_for_each_format(tmp_path, monkeypatch, suffix, limit, value, message):
    source = tmp_path / f"table.{suffix}" if suffix else TABLE
    if suffix:
        getattr(TABLE, WRITERS[suffix])(source, index=False)
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=message):
        read_table(source)


def test_a_gzip_bomb_is_refused_before_it_is_unpacked(tmp_path, monkeypatch):
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(b"0" * 2**23))
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2**20)
    monkeypatch.delattr(gzip, "decompress")
    with pytest.raises(InputError, match="unpacks to more than"):
        read_table(tmp_path / "bomb.gz")


def test_a_far_off_cell_is_refused_but_a_far_off_format_is_not(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active["A1"], book.active["A2"] = "a", 1
    book.active["XFD20000"].number_format = "0.0"
    book.save(path)
    assert read_table(path).frame.shape == (1, 1)
    book.active["XFD20000"] = 1
    book.save(path)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_table(path)
