"""A DataFrame as CSV or JSON, at full precision."""

import json
import re
from typing import Any

import pandas as pd

from wineeval.store.files import finite

_FORMULA = re.compile(r"[=@\t\r].|[+-](?!\d*\.?\d*(e[+-]?\d+)?$).", re.DOTALL)


def as_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = frame.set_axis(range(frame.shape[1]), axis=1)
    for position, column in safe.items():
        if not pd.api.types.is_numeric_dtype(column):
            changed = {v: _as_text(v) for v in column.dropna().unique() if _as_text(v) != v}
            safe[position] = column.astype(object).replace(changed) if changed else column
    header = [_as_text(str(name)) for name in frame.columns]
    return safe.to_csv(index=False, header=header, lineterminator="\n")


def as_json(tables: dict[str, pd.DataFrame]) -> str:
    """One table is a list of rows; several are lists by name. A missing value is null."""
    rows = {name: finite(frame.to_dict("records")) for name, frame in tables.items()}
    whole = next(iter(rows.values())) if len(rows) == 1 else rows
    return json.dumps(whole, indent=1, ensure_ascii=False, default=str) + "\n"


def _as_text(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
