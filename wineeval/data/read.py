"""Read a file or a DataFrame as a typed table."""

import gzip
import io
import json
import math
import re
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy from pyarrow.parquet import ParquetFile

from wineeval.data import limits
from wineeval.data.arff import ARFF, read_arff
from wineeval.data.cells import UNNAMED, Cells, as_strings, column_from_series
from wineeval.data.columns import ColumnKind, Style, type_columns
from wineeval.data.delimited import read_delimited
from wineeval.data.header import VALUE
from wineeval.data.spellings import SPACES, matches, tidy
from wineeval.errors import InputError
from wineeval.experiment import Reading
from wineeval.wording import counted, listed
lazy from wineeval.data.sheets import read_workbook

type Source = str | Path | pd.DataFrame

_TOTAL = r"(?i)(?:(?:grand )?totals?|sum|summe|gesamt):?"
_GZIP, _PARQUET, _ZIP, _XLS = b"\x1f\x8b", b"PAR1\x15", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_NO_TABLE = r"(?i)(.*/)?(|\..*|index|(readme|licen[cs]e).*|.*[.-](names|md|pdf|docx?)(\.txt)?)"
# The first that decodes wins. Scored as prose, a UTF-8 "€1" loses to its Windows-1252 garble.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_UNSCORED: Any = {"steps": 1, "chunk_size": 1, "threshold": math.inf, "preemptive_behaviour": False}


@dataclass(frozen=True)
class TypedTable:
    """Typed columns under a RangeIndex, notes on what was not obvious, and each column's style."""

    frame: pd.DataFrame
    notes: tuple[str, ...]
    styles: dict[str, Style] = field(default_factory=dict)
    originals: dict[str, pd.Series] = field(default_factory=dict)


def read_table(
    source: Source, reading: Reading | None = None, kinds: Mapping[str, ColumnKind] | None = None
) -> TypedTable:
    """Read a table; docs/files.md has the rules. `kinds` forces the named columns to a kind.

    Numbers are float64, or int64 when all are whole and present. Booleans are "boolean", dates are
    naive datetime64[us], and text is a category with sorted levels. Raises InputError.
    """
    reading = reading or Reading()
    with naming(source):
        cells = read_cells(source, reading)
        known = {name: (kind, Style()) for name, kind in (kinds or {}).items()}
        frame, styles = type_columns(cells, reading, known, getattr(reading, "drop", ()))
    return TypedTable(frame, tuple(cells.notes), styles, cells.originals())


@contextmanager
def naming(source: Source) -> Iterator[None]:
    """Puts a file's name before its errors."""
    try:
        yield
    except InputError as error:
        prefix = f"{source}: " if isinstance(source, str | Path) else ""
        raise InputError(" ".join(f"{prefix}{error}".splitlines())) from None


def read_cells(source: Source, reading: Reading) -> Cells:
    """The named columns, not yet typed, without the rows that hold no data."""
    if isinstance(source, str | Path):
        cells = _file_cells(Path(source).expanduser(), reading)
    else:
        cells = _frame_cells(source, reading)
    _name_columns(cells)
    _skip_rows(cells)
    return cells


def _file_cells(path: Path, reading: Reading) -> Cells:
    """The format is told by the first bytes, because names often lie."""
    if path.is_dir():
        raise InputError("this is a folder, not a file")
    try:
        limits.check_bytes(path.stat().st_size)
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(str(error.strerror).lower()) from None
    if raw.startswith(_ZIP):
        with _failing_as("not a readable Excel workbook or zip file"):
            raw = _unzipped(raw)
    if raw.startswith(_GZIP):
        with _failing_as("damaged gzip file"), gzip.open(io.BytesIO(raw)) as stream:
            while stream.read(2**20):  # measured first, keeping nothing
                limits.check_bytes(stream.tell())
            raw = gzip.decompress(raw)
    if raw.startswith((_ZIP, _XLS)):
        with _failing_as("not a readable Excel workbook"):
            return read_workbook(raw, reading)
    if reading.sheet is not None:
        raise InputError("--sheet was given, but this is not an Excel workbook")
    if raw.startswith(_PARQUET) or path.suffix.lower() == ".parquet":
        with _failing_as("damaged Parquet file"):
            return _frame_cells(_read_parquet(raw), reading)
    return _text_cells(raw, reading)


@contextmanager
def _failing_as(what: str) -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # damage surfaces as errors of many types
        raise InputError(f"{what} ({error})") from None


def _unzipped(raw: bytes) -> bytes:
    """The one table in a zip file. A workbook is a zip too, and stays as it is."""
    archive = zipfile.ZipFile(io.BytesIO(raw))
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        return raw
    names = [name for name in archive.namelist() if not re.fullmatch(_NO_TABLE, name)]
    if len(names) != 1:
        raise InputError(f"a zip must hold one table; this holds {listed(names) or 'none'}")
    limits.check_bytes(archive.getinfo(names[0]).file_size)
    return archive.read(names[0])


def _read_parquet(raw: bytes) -> pd.DataFrame:
    file = ParquetFile(pa.BufferReader(raw))
    limits.check_shape(file.metadata.num_rows, file.metadata.num_columns)
    groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
    limits.check_bytes(sum(group.total_byte_size for group in groups))
    # Int64 keeps long ids exact where one is missing.
    return file.read().to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)


def _text_cells(raw: bytes, reading: Reading) -> Cells:
    encoding = reading.encoding
    if encoding is None:
        best = charset_normalizer.from_bytes(raw, cp_isolation=_ENCODINGS, **_UNSCORED).best()
        encoding = best.encoding if best else None
    with _failing_as(f"--encoding {encoding} does not fit"):
        text = raw.decode(encoding).lstrip("\ufeff").encode() if encoding else b"\0"
    if b"\0" in text:
        raise InputError("holds binary data, or text in an encoding that --encoding must name")
    text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    text = text.rstrip(b"\n")
    if re.match(rb'\s*\[?\s*\{\s*["}]', text):
        limits.check_shape(text.count(b"}\n"), 0)
        objects = re.sub(rb"\}(?=\s*\n\s*\{)", b"},", text.strip().strip(b"[]"))
        with _failing_as("not valid JSON Lines"):
            cells = _frame_cells(pd.json_normalize(json.loads(b"[%b]" % objects)), reading)
    else:
        cells = read_arff(text) if ARFF.search(text[: 2**18]) else read_delimited(text, reading)
    cells.encoding = encoding
    if encoding not in ("utf_8", reading.encoding):
        cells.notes.append(f"not UTF-8, so read as {encoding}; --encoding names another")
    return cells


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
    for column, (_, series) in zip(columns[-frame.shape[1] :], frame.items(), strict=False):
        column.original = series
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


def _skip_rows(cells: Cells) -> None:
    """Empty rows, and a last row of the word Total and then only numbers, are no data."""
    empty = np.arange(len(cells.places))
    for column in cells.columns:
        empty = empty[_is_empty(column.values.take(empty))] if len(empty) else empty
    cells.skipped = np.isin(np.arange(len(cells.places)), empty)
    if cells.skipped.all():
        raise InputError("the table has no data rows")
    cells.notes += [f"skipped {counted(len(empty), 'empty row')}"] * bool(len(empty))
    first, last = cells.columns[0].values, int(np.flatnonzero(~cells.skipped)[-1])
    if last > 1 and re.fullmatch(_TOTAL, str(first[last]).strip()):
        rest = [as_strings(column.values[last:])[0].as_py() or "" for column in cells.columns[1:]]
        is_numbers = any(rest) and matches(tidy(pa.array(rest)), f"|{VALUE}").all()
        if is_numbers and pc.index(first, first[last]).as_py() == last:
            cells.notes.append(f"skipped the totals in {cells.place_word} {cells.places[last]}")
            cells.skipped[last] = True
    if cells.skipped.any():
        cells.places = cells.places[~cells.skipped]
        for column in cells.columns:
            column.values = column.values.filter(~cells.skipped)


def _is_empty(values: pa.ChunkedArray) -> np.ndarray:
    if values.type in (pa.string(), pa.large_string()):
        return pc.equal(pc.utf8_trim(values, SPACES), "").fill_null(True).to_numpy()
    return values.is_null().to_numpy()
