"""A table between reading and typing: what every format is turned into."""

from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

from wineeval.errors import InputError

UNNAMED = "Unnamed: "  # followed by the position from 0, as in pandas
_REAL = (float, np.floating, Decimal)
_NOT_PLAIN = (list, tuple, set, dict, np.ndarray, bytes, complex)


@dataclass
class RawColumn:
    name: str
    values: pa.ChunkedArray  # strings, or the type that the source gave
    decimal: str | None = None  # known where the strings were written from real numbers
    labels: bool = False  # the source says that these are text, whatever they look like
    original: pd.Series | None = None  # a DataFrame's own, with the rows that are skipped


@dataclass
class Cells:
    columns: list[RawColumn]
    places: np.ndarray  # each row's number in the source, for messages
    place_word: str = "row"
    notes: list[str] = field(default_factory=list)
    points_are_decimal: bool = True  # may 1.234 be read as a fraction without other evidence?
    encoding: str | None = None  # of a text file
    skipped: np.ndarray = field(default_factory=lambda: np.zeros(0, bool))  # by row of the source

    def originals(self) -> dict[str, pd.Series]:
        kept = ~self.skipped if self.skipped.any() else slice(None)
        return {c.name: c.original.iloc[kept] for c in self.columns if c.original is not None}


def column_from_series(name: str, series: pd.Series, decimal: str | None) -> RawColumn:
    """A DataFrame's or a sheet's column. Mixed values become strings, to be typed like a CSV's."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        levels = column_from_series(name, series.cat.categories.to_series(), ".").values
        codes = series.cat.codes.to_numpy()
        return RawColumn(
            name, as_strings(levels).take(pa.array(codes, mask=codes < 0)), labels=True
        )
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.start_time
    content = pd.api.types.infer_dtype(series, skipna=True)
    is_typed = series.dtype != object and content not in ("interval", "complex")
    if is_typed or content in ("string", "floating", "boolean", "timedelta"):
        values = pa.chunked_array(pa.array(series, from_pandas=True))
        if not pa.types.is_nested(values.type) and "binary" not in str(values.type):
            return RawColumn(name, values)
    cells = series.dropna()
    types = set(map(type, cells))
    if any(issubclass(cell_type, _NOT_PLAIN) for cell_type in types):
        raise InputError(f"column {name!r} holds cells that are no number, boolean, date or text")
    mark = (decimal or ".") if any(issubclass(cell_type, _REAL) for cell_type in types) else None
    strings = np.full(len(series), None)
    strings[series.notna().to_numpy()] = [spell(cell, mark or ".") for cell in cells]
    return RawColumn(name, pa.chunked_array([pa.array(strings, pa.large_string())]), mark)


def spell(cell: object, decimal: str = ".") -> str:
    """A cell as it would be typed. Sheets hold every number as a float, and 5.0 was typed 5."""
    typed = str(cell).removesuffix(".0") if isinstance(cell, float | np.floating) else str(cell)
    return typed.replace(".", decimal) if isinstance(cell, _REAL) else typed


def as_strings(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_boolean(values.type):  # Arrow would write true and false
        return pa.chunked_array([pa.array(["False", "True"]).take(values.cast(pa.int8()))])
    if pa.types.is_temporal(values.type):
        return pa.chunked_array(pa.array(values.to_pandas().astype("str")))
    return values.cast(pa.large_string())
