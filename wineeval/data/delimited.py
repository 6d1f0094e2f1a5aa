"""CSV and its relatives: from bytes to columns of strings."""

import csv
import io
import math
import re
from collections.abc import Iterator
from itertools import islice

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from wineeval.data.cells import Cells, Column
from wineeval.data.header import Row, find_header, first_rows, title_notes, usual_length
from wineeval.data.limits import check_shape
from wineeval.data.spellings import SPACES, matches
from wineeval.errors import InputError
from wineeval.experiment import Reading

_SEPARATORS = "\t;|,"  # the comma loses a tie: it is the likeliest to be part of a cell
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BATCH_CELLS = 500_000


def read_delimited(raw: bytes, reading: Reading) -> Cells:
    text = _as_utf8(raw, reading.encoding)
    sep = _SEPARATOR_NAMES.get(reading.sep or "", reading.sep)
    if declared := re.match(rb'(?i)"?sep=([\t -~])"?[,;\t ]*\n', text):
        sep = sep or declared[1].decode()
        text = text[declared.end() - 1 :]  # an empty line stays, so line numbers hold
    sep = sep or _guess_separator(text, reading.header_line)
    if len(sep) != 1 or not sep.isascii() or sep in '"\r\n':
        raise InputError(f"--sep must be one plain character, 'tab' or 'space', not {sep!r}")

    head = first_rows(_rows(text, sep, reading.header_line or 1), reading.header_line)
    position = find_header(head, reading.header_line)
    header, body = head[position], head[position + 1 :]
    notes = title_notes(head, position)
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
    columns = [Column(name, values) for name, values in zip(names, table.columns, strict=True)]
    return Cells(columns, lines, "line", notes, points_are_decimal=sep != ";")


def _as_utf8(raw: bytes, encoding: str | None) -> bytes:
    """The text with line feeds only, and without empty lines at the end."""
    try:
        decoded = raw.decode(encoding) if encoding else None
    except (LookupError, UnicodeError) as error:
        raise InputError(f"--encoding {encoding} does not fit: {error}") from None
    if decoded is None:
        # The first that fits wins: ranked as prose, a UTF-8 "€1" loses to its Windows-1252 garble.
        fits = charset_normalizer.from_bytes(
            raw, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
        )
        decoded = str(min(fits, key=lambda fit: _ENCODINGS.index(fit.encoding), default="\0"))
    if "\0" in decoded:
        raise InputError(
            "holds binary data: expected xlsx, Parquet, or text in UTF-8, UTF-16 or Windows-1252; "
            "name another encoding with --encoding"
        )
    text = decoded.lstrip("\ufeff").encode()
    del decoded
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n").rstrip(b"\n")


def _guess_separator(text: bytes, header_line: int | None) -> str:
    """The separator that cuts most rows into the same number of cells."""

    def head(sep: str) -> list[Row]:
        return first_rows(_rows(text, sep, header_line or 1, check_quotes=False), header_line)

    def regularity(sep: str) -> float:
        rows = head(sep)
        length, count = usual_length(rows)
        return count / len(rows) if length > 1 else 0

    sep = max(_SEPARATORS, key=regularity)
    lines = [row.cells[0] for row in head("\x1f")]
    if not lines:
        return sep
    if sep not in lines[0] and all(re.fullmatch(r"-?[\d.]+(,\d+)?", line) for line in lines[1:]):
        return ";" if len(lines) > 1 and sep == "," else sep  # one column, with decimal commas
    if regularity(sep) >= 0.5:
        return sep
    if " " in lines[0] and regularity(" ") > 0.6 and re.search(r'"\s+"|[\d"]\s+-?\d', lines[-1]):
        return " "
    return next((mark for mark in _SEPARATORS if mark in lines[0]), ",")


def _rows(text: bytes, sep: str, first_line: int, check_quotes: bool = True) -> Iterator[Row]:
    """Rows with their line numbers, from `first_line` on."""
    row_lines: list[str] = []

    def lines() -> Iterator[str]:
        for line in islice(io.BytesIO(text), first_line - 1, None):
            row_lines.append(line.decode())
            yield row_lines[-1].replace(" \n", "\n") if sep == " " else row_lines[-1]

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


def _read_regular(
    text: bytes, sep: str, skip: int, width: int
) -> tuple[pa.Table, np.ndarray] | None:
    """The quick way, for files where every line is one whole row. None for any other."""
    if sep == " " or (b' "' in text and re.search(rb'[\n%b] +"' % re.escape(sep.encode()), text)):
        return None  # Arrow takes a quote after a space for part of the cell
    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=skip, use_threads=False, block_size=2**24
            ),
            pyarrow.csv.ParseOptions(
                delimiter=sep, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    lines = np.arange(skip + 1, text.count(b"\n") + 2)
    return (table, lines) if len(lines) == table.num_rows else None


def _read_row_by_row(
    text: bytes, sep: str, skip: int, width: int, longest: float
) -> tuple[pa.Table, np.ndarray]:
    """Any rows. Trailing separators may bring one to `longest` cells."""

    def checked_rows() -> Iterator[Row]:
        for row in _rows(text, sep, skip + 1):
            if len(row.cells) == width:
                yield row
            elif width < len(row.cells) <= longest and not "".join(row.cells[width:]).strip(SPACES):
                yield row._replace(cells=row.cells[:width])
            elif row.filled:
                raise _ragged(row, width)

    rows, lines = checked_rows(), []
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while batch := list(islice(rows, _BATCH_CELLS // width)):
        lines += [row.line for row in batch]
        for chunk, cells in zip(chunks, zip(*(r.cells for r in batch), strict=True), strict=True):
            chunk.append(pa.array(cells, pa.string()))
    columns = {str(n): pa.chunked_array(chunk, pa.string()) for n, chunk in enumerate(chunks)}
    return pa.table(columns), np.array(lines, dtype=np.int64)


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
