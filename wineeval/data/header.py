"""Find the header among the first rows of a text file or a sheet."""

from collections import Counter
from collections.abc import Iterable
from itertools import compress, islice
from typing import NamedTuple

import pyarrow as pa

from wineeval.data.cells import UNNAMED
from wineeval.data.dates import DATE
from wineeval.data.limits import check_shape
from wineeval.data.spellings import MISSING, SPACES, matches
from wineeval.errors import InputError

HEAD_ROWS = 60
# Anything that may be a number, boolean or date: enough to tell data from a name.
VALUE = rf"[-+$€£(]*[.,]?\d[\d.,' ]*(?:[eE][-+]?\d+)?[%€)]?|(?i:true|false)|(?:{DATE})"


class Row(NamedTuple):
    line: int  # where it starts, from 1
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> list[int]:
        """The positions of the cells that are not empty."""
        return [position for position, cell in enumerate(self.cells) if cell.strip(SPACES)]


def first_rows(rows: Iterable[Row]) -> list[Row]:
    """Enough non-empty rows to judge the layout by."""
    return list(islice((row for row in rows if row.filled), HEAD_ROWS))


def usual_length(rows: list[Row]) -> tuple[int, int]:
    """The commonest number of cells (the larger one in a tie), and how many rows have it."""
    lengths = Counter(len(row.cells) for row in rows)
    return max(lengths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))


def find_header(rows: Iterable[Row], header_line: int | None) -> tuple[Row, list[Row], list[str]]:
    """The header, the first rows below it, and a note on what was above it."""
    head = first_rows(row for row in rows if row.line >= (header_line or 1))
    if header_line and (not head or head[0].line != header_line):
        raise InputError(f"--header-line {header_line} is an empty line, or past the end")
    if not head:
        raise InputError("the file is empty")
    if header_line == 0:
        return Row(0, 0, [f"{UNNAMED}{n}" for n in range(usual_length(head)[0])]), head, []
    position = 0 if header_line else _guess_header(head)
    note = f"skipped the title above the header in line {head[position].line}"
    return head[position], head[position + 1 :], [note] * bool(position)


def _guess_header(head: list[Row]) -> int:
    longest = max(len(row.cells) for row in head)
    check_shape(0, longest)
    padded = [row.cells + [""] * (longest - len(row.cells)) for row in head]
    flat = pa.array([cell.strip(SPACES) for cells in padded for cell in cells], pa.string())
    is_value = matches(flat, VALUE).reshape(len(head), longest)
    is_word = ~is_value & ~matches(flat, MISSING).reshape(len(head), longest)

    body = slice(len(head) // 2, None)
    value_columns = is_value[body].sum(axis=0) > is_word[body].sum(axis=0)
    names_values = (is_word & value_columns).any(axis=1)
    length = usual_length(head)[0]
    width = min(length, int((is_value | is_word)[body].any(axis=0).sum()))

    def is_title(position: int) -> bool:
        filled = head[position].filled
        over_row_names = filled == [1] and length == 2
        if 2 * len(filled) <= width and not over_row_names:
            return True
        # A wide line is a title only if a better header follows.
        rivals = range(position + 1, len(head))
        if filled[-1] >= length >= len(head[position + 1].cells):
            rival = position + 1
        else:
            rival = next((p for p in rivals if len(head[p].filled) > len(filled)), position)
        return bool(rival > position and names_values[rival] and not is_value[rival].any())

    position = next((p for p in range(len(head) - 1) if not is_title(p)), len(head) - 1)
    header, below = head[position], padded[position + 1 :]
    if is_value[position].any():
        is_data = not _count_up(list(compress(header.cells, is_value[position])))
    else:
        recurring = [any(cells[p] == header.cells[p] for cells in below) for p in header.filled]
        is_data = 2 * sum(recurring) > len(recurring)
    if is_data and not names_values[position]:
        raise InputError(
            f"found no header: line {header.line} looks like data; give --header-line 0 if the "
            "columns have no names, or else the line that has them"
        )
    return position


def _count_up(names: list[str]) -> bool:
    """Numbers that are surely names: pandas's 0, 1, 2, or one year after another."""
    first = int(names[0]) if names[0].isdecimal() else 1
    expected = [str(first + step) for step in range(len(names))]
    return len(names) > 2 and names == expected and (first == 0 or 1900 <= first <= 2100)
