"""A table between reading and typing: what every format is turned into."""

from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

from wineeval.errors import InputError

UNNAMED = "Unnamed: "  # followed by the position from 0, as in pandas


@dataclass
class Column:
    name: str
    values: pa.ChunkedArray  # strings, or the type that the source gave
    decimal: str | None = None  # known where the strings were written from real numbers


@dataclass
class Cells:
    columns: list[Column]
    places: np.ndarray  # each row's number in the source, for messages
    place_word: str = "row"
    notes: list[str] = field(default_factory=list)
    points_are_decimal: bool = True  # may 1.234 be read as a fraction without other evidence?

    def keep_rows(self, kept: np.ndarray) -> None:
        self.places = self.places[kept]
        for column in self.columns:
            column.values = column.values.filter(kept)


def column_from_series(name: str, series: pd.Series, decimal: str | None) -> Column:
    """A DataFrame's or a sheet's column. Mixed values become strings, to be typed like a CSV's."""
    if isinstance(series.dtype, pd.CategoricalDtype):
        levels = column_from_series(name, series.cat.categories.to_series(), ".").values
        codes = series.cat.codes.to_numpy()
        labels = as_strings(levels).combine_chunks()
        encoded = pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), labels)
        return Column(name, pa.chunked_array([encoded]))
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.start_time
    content = pd.api.types.infer_dtype(series, skipna=True)
    is_typed = series.dtype != object and content not in ("interval", "complex")
    if is_typed or content in ("string", "floating", "boolean", "timedelta"):
        values = _to_arrow(series)
        if pa.types.is_nested(values.type) or "binary" in str(values.type):
            raise _not_plain(name, str(values.type))
        return Column(name, values)
    cells = series.dropna()
    types = set(map(type, cells))
    for cell_type in types:
        if issubclass(cell_type, list | tuple | set | dict | np.ndarray | bytes | complex):
            raise _not_plain(name, cell_type.__name__)
    has_floats = any(issubclass(cell_type, float | np.floating | Decimal) for cell_type in types)
    mark = (decimal or ".") if has_floats else None
    strings = np.full(len(series), None)
    strings[series.notna().to_numpy()] = [spell(cell, mark or ".") for cell in cells]
    return Column(name, pa.chunked_array([pa.array(strings, pa.large_string())]), mark)


def _not_plain(name: str, what: str) -> InputError:
    return InputError(
        f"column {name!r} holds {what} values; a cell must be a number, boolean, date or text"
    )


def spell(cell: object, decimal: str = ".") -> str:
    """A cell as it would be typed. Sheets hold every number as a float, and 5.0 was typed 5."""
    if isinstance(cell, float | np.floating):
        return str(cell).removesuffix(".0").replace(".", decimal)
    return str(cell).replace(".", decimal) if isinstance(cell, Decimal) else str(cell)


def as_strings(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_boolean(values.type):  # Arrow would write true and false
        return pa.chunked_array([pa.array(["False", "True"]).take(values.cast(pa.int8()))])
    if pa.types.is_temporal(values.type):
        return _to_arrow(values.to_pandas().astype("str"))
    return values.cast(pa.large_string())


def _to_arrow(series: pd.Series) -> pa.ChunkedArray:
    values = pa.array(series, from_pandas=True)
    return values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])
