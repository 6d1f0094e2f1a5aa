"""Excel workbooks: choose the sheet, and turn it into columns."""

import io
import re
import zipfile

import numpy as np
import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from wineeval.data.cells import Cells, column_from_series, spell
from wineeval.data.header import Row, find_header
from wineeval.data.limits import check_bytes, check_shape
from wineeval.errors import InputError, require_known
from wineeval.experiment import Reading

_CALAMINE_CELL_BYTES = 32


def read_workbook(raw: bytes, reading: Reading) -> Cells:
    if raw.startswith(b"PK"):
        _check_size(zipfile.ZipFile(io.BytesIO(raw)))
    with CalamineWorkbook.from_filelike(io.BytesIO(raw)) as workbook:
        sheet = _choose_sheet(workbook, reading.sheet)
        grid, top = sheet.to_python(), sheet.start[0] + 1 if sheet.start else 1
    rows = (Row(n, n, [spell(cell) for cell in cells]) for n, cells in enumerate(grid, top))
    header, _, notes = find_header(rows, reading.header_line)
    first = max(top, header.line + 1)
    body = np.array(grid, dtype=object)[first - top :]
    body[body == ""] = None
    columns = [
        column_from_series(name, pd.Series(values, dtype=object), reading.decimal)
        for name, values in zip(header.cells, body.T, strict=True)
    ]
    return Cells(columns, np.arange(len(body)) + first, "row", notes)


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None) -> CalamineSheet:
    ordinary = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    names = [s.name for s in workbook.sheets_metadata if (s.typ, s.visible) == ordinary]
    if wanted is not None:
        require_known("sheet", [wanted], workbook.sheet_names)
        names = [wanted]
    sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    sheets = [sheet for sheet in sheets if sheet.start]
    if not sheets:
        raise InputError(f"sheet {wanted!r} is empty" if wanted else "the workbook is empty")
    if len(sheets) > 1:
        listed = ", ".join(repr(sheet.name) for sheet in sheets)
        raise InputError(f"the workbook has several sheets ({listed}); choose one with --sheet")
    return sheets[0]


def _check_size(archive: zipfile.ZipFile) -> None:
    """Calamine allocates a sheet's whole rectangle, so one far-off cell could exhaust memory."""
    check_bytes(sum(member.file_size for member in archive.infolist()))
    for name in archive.namelist():
        if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            continue
        rows = columns = 0
        with archive.open(name) as xml:
            # The declared dimension is no help: it may be absent, or count formatted empty cells.
            while block := xml.read(2**22):
                if filled := re.findall(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)><[vfi]', block):
                    rows = max(rows, int(filled[-1][1]))
                    columns = max(columns, *map(_column_number, {cell[0] for cell in filled}))
        check_shape(rows - 1, columns, _CALAMINE_CELL_BYTES)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))
