"""Columns of any kind as one float matrix, and back."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wineeval.data.columns import ColumnKind, Style, kind_of

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

MISSING_LEVEL = -1


@dataclass(frozen=True)
class Column:
    """`dtype` is what a model that takes the raw table is given.

    New rows are read by the `style` in which the column and its file were written, and checked
    against what was `typical` of it. Both are empty in a model that was saved without them.
    """

    name: str
    kind: ColumnKind
    dtype: str
    levels: list[str]
    style: Style = field(default_factory=dict)
    typical: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Schema:
    """Codes a table without learning from it.

    Numbers stay, booleans are 0 and 1, dates are microseconds since 1970, all with NaN for a
    missing cell. Text is its index in `levels`, or MISSING_LEVEL.
    """

    columns: list[Column]

    @classmethod
    def of(cls, frame: pd.DataFrame, source: pd.DataFrame | None = None) -> Schema:
        """`source` is the user's own DataFrame, whose text columns keep their dtype."""
        own = {} if source is None else {str(k).strip(): str(v) for k, v in source.dtypes.items()}
        return cls([_describe(frame[name], own.get(name)) for name in frame.columns])

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def indices(self, *kinds: ColumnKind) -> Ints:
        return np.flatnonzero([column.kind in kinds for column in self.columns])

    def covering(self, frame: pd.DataFrame) -> Schema:
        """This schema with the frame's unseen categories appended; old codes keep their meaning."""
        columns = list(self.columns)
        for index in self.indices("text"):
            column = columns[index]
            levels = dict.fromkeys([*column.levels, *frame[column.name].cat.categories])
            columns[index] = replace(column, levels=list(levels))
        return Schema(columns)

    def code(self, frame: pd.DataFrame) -> Floats:
        coded = np.empty((len(frame), len(self.columns)))
        for index, column in enumerate(self.columns):
            coded[:, index] = code_column(frame[column.name], column.levels)
        return coded

    def frame(self, coded: Floats) -> pd.DataFrame:
        return pd.DataFrame(
            {column.name: _decode(coded[:, i], column) for i, column in enumerate(self.columns)}
        )


def code_column(values: pd.Series, levels: list[str] | None = None) -> Floats:
    kind = kind_of(values)
    if kind == "text":
        codes = values.cat.codes if levels is None else values.cat.set_categories(levels).cat.codes
        return codes.to_numpy(float)
    if kind == "date":
        stamps = values.to_numpy("datetime64[us]")
        return np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64))
    # Adding zero turns -0.0 into 0.0, so that equal rows hash alike.
    return values.to_numpy(float, na_value=np.nan) + 0.0


def as_dates(coded: Floats) -> NDArray[np.datetime64]:
    stamps = np.nan_to_num(coded).astype(np.int64).view("datetime64[us]")
    stamps[np.isnan(coded)] = np.datetime64("NaT", "us")
    return stamps


def _describe(values: pd.Series, own_dtype: str | None) -> Column:
    kind = kind_of(values)
    if kind != "text":
        return Column(str(values.name), kind, str(values.dtype), [])
    dtype = own_dtype if own_dtype in ("category", "object") else "str"
    return Column(str(values.name), kind, dtype, list(values.cat.categories))


def _decode(values: Floats, column: Column) -> Any:
    if column.kind == "text":
        categories = pd.Categorical.from_codes(values.astype(np.int64), column.levels)
        return pd.Series(categories).astype(column.dtype)
    if column.kind == "date":
        return as_dates(values)
    if (values != np.round(values)).any():
        return values
    return values.astype(bool if column.kind == "boolean" else column.dtype)
