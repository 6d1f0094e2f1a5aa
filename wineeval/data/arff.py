"""Weka's ARFF and KEEL's dialect of it, rewritten line for line as CSV."""

import re

from wineeval.data.cells import Cells
from wineeval.data.delimited import read_delimited
from wineeval.errors import InputError
from wineeval.experiment import Reading

ARFF = re.compile(rb"(?im)^[ \t]*@attribute[ \t]")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = rf"(?im)^\s*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{?)\s*({_QUOTED}|[^,}}\s]*)"
_CELL = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,]*)")
_SPARSE_CELL = re.compile(rf"(\d+)\s+({_QUOTED}|[^,}}]*)")


def read_arff(text: bytes) -> Cells:
    """Nominal attributes are text, whatever their labels. The others are typed like a CSV's."""
    head, *data = re.split(r"(?im)^[ \t]*@data\b.*", text.decode(), maxsplit=1)
    if not data or not (attributes := re.findall(_ATTRIBUTE, head)):
        raise InputError("an ARFF or KEEL file needs @attribute lines, and then @data")
    zeros = [first if is_nominal else "0" for _, is_nominal, first in attributes]
    lines = [",".join(_as_csv(name) for name, _, _ in attributes)]
    for line in data[0].split("\n")[1:]:
        line = re.sub(rf"({_QUOTED})|(?:^|\s)%.*", r"\1", line).strip() if "%" in line else line
        if line.lstrip().startswith("{"):  # a sparse row lists only the cells that are not zero
            given = {int(position): cell for position, cell in _SPARSE_CELL.findall(line)}
            line = ",".join((dict(enumerate(zeros)) | given).values())
        is_plain = not re.search(r"""['"?<]""", line)
        lines.append(line if is_plain else ",".join(map(_as_csv, _CELL.findall(line))))
    table = ("\n" * head.count("\n") + "\n".join(lines)).rstrip("\n").encode()
    cells = read_delimited(table, Reading(sep=",", header_line=head.count("\n") + 1))
    for column, (_, is_nominal, _) in zip(cells.columns, attributes, strict=False):
        column.decimal, column.labels = ".", bool(is_nominal)
    return cells


def _as_csv(cell: str) -> str:
    if re.fullmatch(_QUOTED, cell):
        cell = re.sub(r"\\([^nrt])|\\.", lambda escape: escape[1] or " ", cell[1:-1])
    elif cell.strip() in ("?", "<null>"):
        cell = ""
    return '"' + cell.replace('"', '""') + '"'
