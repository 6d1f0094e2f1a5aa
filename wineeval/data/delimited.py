"""CSV and its relatives: from UTF-8 to columns of strings."""

import csv
import io
import math
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from wineeval.data.cells import Cells, RawColumn
from wineeval.data.header import Row, find_header, first_rows, usual_length
from wineeval.data.limits import check_shape
from wineeval.data.spellings import matches
from wineeval.errors import InputError
from wineeval.experiment import Reading

_SEPARATORS = "\t;|,"  # the comma loses a tie: it is the likeliest to be part of a cell
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_BATCH_CELLS = 500_000
type _Read = tuple[pa.Table, np.ndarray]  # the cells, and the line of each row


def read_delimited(text: bytes, reading: Reading) -> Cells:
    sep = _SEPARATOR_NAMES.get(reading.sep or "", reading.sep)
    if declared := re.match(rb'(?i)"?sep=([\t -~])"?[,;\t ]*\n', text):
        sep = sep or declared[1].decode()
        text = text[declared.end() - 1 :]  # an empty line stays, so line numbers hold
    sep = sep or _guess_separator(text, reading.header_line)
    if len(sep) != 1 or not sep.isascii() or sep in '"\r\n':
        raise InputError(f"--sep must be one plain character, 'tab' or 'space', not {sep!r}")

    rows = _rows(text, sep, reading.header_line or 1)
    header, body, notes = find_header(rows, reading.header_line)
    names = header.cells[: header.filled[-1] + 1]
    length = usual_length(body)[0]
    lacks_a_name = length == len(header.cells) + 1 and any(length - 1 in r.filled for r in body)
    if lacks_a_name and all(len(row.cells) == length for row in body):
        names = ["", *header.cells]
        notes.append("the header is one name short, so the first column is read as row names")
    elif length >= len(header.cells):
        names = header.cells
    check_shape(text.count(b"\n") + 1 - header.last_line, len(names))

    read = _read_regular(text, sep, header.last_line, len(names))
    # Where the last column may be empty, a surplus empty cell may mean that a row has shifted.
    longest = math.inf if all(len(names) - 1 in row.filled for row in body) else length
    table, lines = read or _read_row_by_row(text, sep, header.last_line, len(names), longest)
    if len(names) > len(header.cells) and not _are_row_names(table.column(0)):
        raise _ragged(body[0], len(header.cells))
    columns = [RawColumn(name, values) for name, values in zip(names, table.columns, strict=True)]
    return Cells(columns, lines, "line", notes, points_are_decimal=sep != ";")


def _guess_separator(text: bytes, header_line: int | None) -> str:
    """The separator that cuts most rows into the same number of cells."""
    heads = {
        sep: first_rows(_rows(text, sep, header_line or 1, check_quotes=False))
        for sep in f"{_SEPARATORS} \x1f"
    }
    lengths = {sep: usual_length(rows) for sep, rows in heads.items()}
    regularity = {sep: n / len(heads[sep]) if size > 1 else 0 for sep, (size, n) in lengths.items()}
    sep, lines = max(_SEPARATORS, key=regularity.__getitem__), [r.cells[0] for r in heads["\x1f"]]
    if not lines:
        return sep
    if sep not in lines[0] and all(re.fullmatch(r"-?[\d.]+(,\d+)?", line) for line in lines[1:]):
        return ";" if len(lines) > 1 and sep == "," else sep  # one column, with decimal commas
    if regularity[sep] >= 0.5:
        return sep
    if " " in lines[0] and regularity[" "] > 0.6 and re.search(r'"\s+"|[\d"]\s+-?\d', lines[-1]):
        return " "
    return next((mark for mark in _SEPARATORS if mark in lines[0]), ",")


def _rows(text: bytes, sep: str, first_line: int, check_quotes: bool = True) -> Iterator[Row]:
    """Rows with their line numbers, from `first_line` on."""
    row_lines: list[str] = []

    def lines() -> Iterator[str]:
        for line in islice(io.BytesIO(text), first_line - 1, None):
            row_lines.append(line.decode())
            yield " ".join(row_lines[-1].split()) + "\n" if sep == " " else row_lines[-1]

    line = first_line
    try:
        for cells in csv.reader(lines(), delimiter=sep, skipinitialspace=True):
            if check_quotes and len(row_lines) > 1:
                # A stray quote swallows the lines below it; the strict reader notices.
                snug = row_lines if sep == " " else [re.sub('" +', '"', s) for s in row_lines]
                list(csv.reader(snug, delimiter=sep, skipinitialspace=True, strict=True))
            yield Row(line, line + len(row_lines) - 1, cells)
            line += len(row_lines)
            row_lines.clear()
    except csv.Error:
        if check_quotes:
            raise InputError(
                f"line {line} opens a quote that is not closed, "
                f"or has a cell of over {csv.field_size_limit():,} characters"
            ) from None


def _read_regular(text: bytes, sep: str, skip: int, width: int) -> _Read | None:
    """The quick way, for files where every line is one whole row. None for any other."""
    if sep == " " or (b' "' in text and re.search(rb'[\n%b] +"' % re.escape(sep.encode()), text)):
        return None  # Arrow takes a quote after a space for part of the cell
    names = [str(position) for position in range(width)]
    reading = ReadOptions(column_names=names, skip_rows=skip, use_threads=False, block_size=2**24)
    parsing = ParseOptions(delimiter=sep, newlines_in_values=True, ignore_empty_lines=False)
    as_text = ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    try:
        table = read_csv(pa.BufferReader(text), reading, parsing, as_text)
    except pa.ArrowInvalid:
        return None
    lines = np.arange(skip + 1, text.count(b"\n") + 2)
    return (table, lines) if len(lines) == table.num_rows else None


def _read_row_by_row(text: bytes, sep: str, skip: int, width: int, longest: float) -> _Read:
    """Any rows. Trailing separators may bring one to `longest` cells."""
    rows, lines, batches = _rows(text, sep, skip + 1), [], []
    schema = pa.schema(dict.fromkeys(map(str, range(width)), pa.string()))
    while batch := list(islice(rows, _BATCH_CELLS // width)):
        for row in (row for row in batch if len(row.cells) != width):
            if row.filled and not (row.filled[-1] < width < len(row.cells) <= longest):
                raise _ragged(row, width)
            row.cells[:] = row.cells[:width] if row.filled else [""] * width
        lines += [row.line for row in batch]
        columns = list(zip(*(row.cells for row in batch), strict=True))
        batches.append(pa.record_batch(columns, schema=schema))
    return pa.Table.from_batches(batches, schema), np.array(lines, dtype=np.int64)


def _are_row_names(values: pa.ChunkedArray) -> bool:
    """R's row names are distinct, and are not measurements."""
    names = values.filter(pc.not_equal(values, ""))
    fractions = matches(names.combine_chunks(), r"-?\d*[.,]\d+")
    return len(names.unique()) == len(names) > 2 * fractions.sum()


def _ragged(row: Row, width: int) -> InputError:
    return InputError(
        f"line {row.line} has {len(row.cells)} cell{'s' * (len(row.cells) != 1)} where the header "
        f"has {width}; fix that line, or set --sep or --header-line"
    )
