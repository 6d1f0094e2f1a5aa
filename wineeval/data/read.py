"""Read a file or a DataFrame as a typed table."""

import gzip
import io
import zlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy from pyarrow.parquet import ParquetFile

from wineeval.data import limits
from wineeval.data.cells import UNNAMED, Cells, as_strings, column_from_series
from wineeval.data.columns import ColumnKind, type_columns
from wineeval.data.delimited import read_delimited
from wineeval.data.spellings import SPACES, VALUE, matches, tidy
from wineeval.errors import InputError
from wineeval.experiment import Reading
lazy from wineeval.data.sheets import read_workbook

_WORK_IT_OUT = Reading()
_TOTAL = r"(?i)(?:(?:grand )?totals?|sum|summe|gesamt):?"
_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1\x15", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Table:
    """Typed columns under a RangeIndex, and short notes on what was not obvious."""

    frame: pd.DataFrame
    notes: tuple[str, ...]


def read_table(
    source: str | Path | pd.DataFrame,
    reading: Reading = _WORK_IT_OUT,
    kinds: Mapping[str, ColumnKind] | None = None,
) -> Table:
    """Read a table; docs/files.md has the rules.

    Numbers are float64, or int64 when all are whole and present. Booleans are "boolean", dates are
    naive datetime64[us], and text is a category with sorted levels. `kinds` forces the named
    columns to a kind; names that the table lacks are ignored. Raises InputError.
    """
    if isinstance(source, pd.DataFrame):
        return _typed(_frame_cells(source, reading), reading, kinds)
    if not isinstance(source, str | Path):
        raise InputError(f"expected a path or a DataFrame, not a {type(source).__name__}")
    try:
        return _typed(_file_cells(Path(source).expanduser(), reading), reading, kinds)
    except InputError as error:
        raise InputError(" ".join(f"{source}: {error}".splitlines())) from None


def _typed(cells: Cells, reading: Reading, kinds: Mapping[str, ColumnKind] | None) -> Table:
    _name_columns(cells)
    _drop_empty_rows(cells)
    if not len(cells.places):
        raise InputError("the table has no data rows")
    _drop_totals(cells)
    frame = type_columns(cells, reading, kinds or {})
    return Table(frame, tuple(cells.notes))


def _file_cells(path: Path, reading: Reading) -> Cells:
    """The format is told by the first bytes, because names often lie."""
    raw = _unpacked(path)
    if raw.startswith(_WORKBOOKS):
        return read_workbook(raw, reading)
    if reading.sheet is not None:
        raise InputError("--sheet was given, but this is not an Excel workbook")
    if raw.startswith(_PARQUET) or path.suffix.lower() == ".parquet":
        return _frame_cells(_read_parquet(raw), reading)
    return read_delimited(raw, reading)


def _unpacked(path: Path) -> bytes:
    if path.is_dir():
        raise InputError("this is a folder, not a file")
    try:
        limits.check_bytes(path.stat().st_size)
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(str(error.strerror).lower()) from None
    if not raw.startswith(_GZIP):
        return raw
    try:
        with gzip.open(io.BytesIO(raw)) as stream:  # measured first, keeping nothing
            while stream.read(2**20):
                limits.check_bytes(stream.tell())
        return gzip.decompress(raw)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"damaged gzip file ({error})") from None


def _read_parquet(raw: bytes) -> pd.DataFrame:
    try:
        file = ParquetFile(pa.BufferReader(raw))
        metadata = file.metadata
        limits.check_shape(metadata.num_rows, metadata.num_columns)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        limits.check_bytes(sum(group.total_byte_size for group in groups))
        # Int64 keeps long ids exact where one is missing.
        return file.read().to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
    except InputError, MemoryError:
        raise
    except Exception as error:  # damage surfaces as errors of many types
        raise InputError(f"damaged Parquet file ({error})") from None


def _frame_cells(frame: pd.DataFrame, reading: Reading) -> Cells:
    limits.check_shape(*frame.shape)
    named = [(_flat_name(name), series) for name, series in frame.items()]
    taken = dict(named)
    for level in reversed(range(frame.index.nlevels)):
        index = frame.index.get_level_values(level)
        is_time = isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)
        name = "date" if index.name is None and is_time else _flat_name(index.name)
        is_repeated = name in taken and index.equals(pd.Index(taken[name]))
        if name and not is_repeated:
            named.insert(0, (f"{name} (index)" if name in taken else name, index.to_series()))
    columns = [column_from_series(name, series, reading.decimal) for name, series in named]
    return Cells(columns, np.arange(len(frame)) + 1)


def _flat_name(name: object) -> str:
    parts = name if isinstance(name, tuple) else (name,)
    return " ".join(str(part) for part in parts if part is not None).strip()


def _name_columns(cells: Cells) -> None:
    """Tidy the names. A column with neither name nor content comes from a stray separator."""
    names = tidy(pa.array([column.name for column in cells.columns], pa.string())).to_pylist()
    for column, name in zip(cells.columns, names, strict=True):
        column.name = " ".join(name.split())
    cells.columns = [c for c in cells.columns if c.name or not _is_empty(c.values).all()]
    for position, column in enumerate(cells.columns):
        column.name = column.name or f"{UNNAMED}{position}"
    for name, count in Counter(column.name for column in cells.columns).items():
        if count > 1:
            raise InputError(f"{count} columns are named {name!r}; give each its own name")


def _drop_empty_rows(cells: Cells) -> None:
    empty = np.arange(len(cells.places))
    for column in cells.columns:
        empty = empty[_is_empty(column.values.take(empty))]
        if not len(empty):
            return
    kept = np.ones(len(cells.places), dtype=bool)
    kept[empty] = False
    cells.keep_rows(kept)
    cells.notes.append(f"skipped {len(empty):,} empty row{'s' * (len(empty) != 1)}")


def _drop_totals(cells: Cells) -> None:
    """A last row of the word Total and then only numbers is no part of the data."""
    first, last = cells.columns[0].values, len(cells.places) - 1
    if (
        last < 2
        or not _is_text(first)
        or not matches(tidy(first[last:].combine_chunks()), _TOTAL)[0]
    ):
        return
    rest = [as_strings(column.values[last:])[0].as_py() or "" for column in cells.columns[1:]]
    is_numbers = any(rest) and matches(tidy(pa.array(rest)), f"|{VALUE}").all()
    if is_numbers and pc.index(first, first[last]).as_py() == last:
        cells.notes.append(f"skipped the totals in {cells.place_word} {cells.places[last]}")
        cells.keep_rows(np.arange(last + 1) < last)


def _is_empty(values: pa.ChunkedArray) -> np.ndarray:
    if _is_text(values):
        return pc.equal(pc.utf8_trim(values, SPACES), "").fill_null(True).to_numpy()
    return values.is_null().to_numpy()


def _is_text(values: pa.ChunkedArray) -> bool:
    return values.type in (pa.string(), pa.large_string())
