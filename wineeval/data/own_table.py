"""The table as the user has it, for the user's own models: names, order, dtypes and labels."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from wineeval.data.cells import Cells, as_strings, column_from_series
from wineeval.data.columns import kind_of
from wineeval.data.read import TypedTable
from wineeval.data.schema import Column, Ints, Schema
from wineeval.data.spellings import tidy
from wineeval.data.target import Target, Values
from wineeval.experiment import Question

# An idle column is constant or empty. A withheld one, such as an id, must be asked for.
type Role = Literal["feature", "idle", "withheld"]

_TEXT = ("str", "string", "object")


@dataclass(frozen=True)
class OwnColumn:
    """`read` says how new rows are read, and the rest how a model is to get them. Only a column
    that `is_original` had a dtype before it was read."""

    read: Column
    role: Role
    name: str | int
    dtype: str
    is_original: bool = False
    categories: list[Any] | None = None
    ordered: bool = False

    @classmethod
    def of(cls, read: Column, role: Role, typed: pd.Series, own: pd.Series | None) -> OwnColumn:
        if own is None:
            dtype = {"text": "str", "boolean": "bool"}.get(read.kind, str(typed.dtype))
            return cls(read, role, read.name, dtype)
        name = own.name.item() if isinstance(own.name, np.generic) else own.name
        name = name if isinstance(name, str | int) else read.name
        column = cls(read, role, name, str(own.dtype), True)
        if not isinstance(own.dtype, pd.CategoricalDtype):
            return column
        return replace(column, categories=own.cat.categories.tolist(), ordered=own.cat.ordered)

    def restored(self, typed: pd.Series, own: pd.Series | None = None) -> pd.Series:
        """New rows in the dtype and spelling of training: `own`, where that has them already."""
        if self.categories is not None:
            return self._as_categories(typed)
        if own is not None and self.is_original and _is_alike(str(own.dtype), self.dtype):
            if kind_of(typed) != "text":
                return own
            is_respelt = typed.notna().to_numpy() & (typed.to_numpy(object) != _spelt(own))
            return own.mask(is_respelt, typed.to_numpy(object)) if is_respelt.any() else own
        if kind_of(typed) == "date" and "," in self.dtype:  # with a time zone, and read as UTC
            typed = typed.dt.tz_localize("UTC")
        elif self.dtype.startswith("timedelta"):
            typed = pd.to_timedelta(typed, unit="s")
        elif self.dtype.startswith(("int", "uint", "bool")):
            numbers = typed.astype(float)
            if (numbers % 1 != 0).any() or (numbers.min() < 0 and self.dtype[0] == "u"):
                return numbers  # gaps or fractions
            if self.dtype != "bool" and numbers.abs().max() > np.iinfo(self.dtype).max:
                return typed
        with suppress(TypeError, ValueError):
            return typed.astype(pd.api.types.pandas_dtype(self.dtype))
        return typed

    def _as_categories(self, typed: pd.Series) -> pd.Series:
        """Unseen categories come after the known ones."""
        known = self.categories or []
        places = {spelling: place for place, spelling in enumerate(_spelt(pd.Series(known)))}
        labels = typed.astype("category").cat.remove_unused_categories().cat
        new = [label for label in labels.categories if label not in places]
        places |= {label: len(known) + place for place, label in enumerate(new)}
        codes = np.array([*(places[label] for label in labels.categories), -1])[labels.codes]
        if new and not isinstance(known[0], str):
            with suppress(ValueError):
                new = pd.to_numeric(new).tolist()
        dtype = pd.CategoricalDtype([*known, *new], self.ordered)
        return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype), typed.index)


@dataclass(frozen=True)
class OwnTable:
    """The rows of a dataset. `labels` holds each class as the user has it; for numbers, only its
    dtype counts. A file's `rows` get their dtypes only when a model needs them."""

    columns: list[OwnColumn]
    labels: pd.Series
    rows: pd.DataFrame
    is_restored: bool = True

    @classmethod
    def of(
        cls,
        table: TypedTable,
        test: Cells | None,
        typed: pd.DataFrame,
        schema: Schema,
        left_out: dict[str, str],
        target: Target,
        y: Values,
        question: Question,
    ) -> OwnTable:
        """`typed` has the table's rows that `y` is of, under their row numbers, then the test's."""
        size = len(y)
        numbers, is_whole = typed.index[:size], size == len(table.frame)
        own = {k: v if is_whole else v.iloc[numbers] for k, v in table.originals.items()}
        columns = [
            OwnColumn.of(read, role, typed[read.name], own.get(read.name))
            for read, role in _described(table, typed, schema, left_out, question)
        ]
        labels = _labels(target, y, own.get(target.name))
        # A DataFrame's index stays its index, unless it is asked for or is all that there is.
        if any(column.is_original for column in columns):
            columns = [c for c in columns if c.is_original or c.read.name in question.features]
        names = [column.read.name for column in columns]
        if not own:
            return cls(columns, labels, typed[names], False)
        index = next(iter(own.values())).index
        rows = pd.DataFrame(
            {name: own.get(name, typed[name][:size]).set_axis(index) for name in names}, copy=False
        )
        if test is not None:
            tested = own_rows(columns, typed[size:], test)
            categories = tested.select_dtypes("category").dtypes.to_dict()  # with unseen ones
            rows = pd.concat([rows.astype(categories), tested], ignore_index=True)
        return cls(columns, labels, rows)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The `columns` in the user's order, still under the reader's names."""
        if self.is_restored:
            return self.rows
        rows = self.rows if self.rows.index.is_unique else self.rows.reset_index(drop=True)
        return pd.DataFrame({c.read.name: c.restored(rows[c.read.name]) for c in self.columns})

    def only(self, rows: Ints) -> OwnTable:
        return replace(self, rows=self.rows.take(rows))


def own_rows(columns: list[OwnColumn], typed: pd.DataFrame, cells: Cells) -> pd.DataFrame:
    """New rows, as these columns were in training. The index of `typed` numbers them in `cells`."""
    own = {name: values.iloc[typed.index] for name, values in cells.originals().items()}
    index = next((values.index for values in own.values()), typed.index)
    written = {column.name: column.values for column in cells.columns}
    rows = {}
    for column in columns:
        name = column.read.name
        values = column.restored(typed[name], own.get(name))
        if column.dtype in _TEXT and column.read.kind != "text" and name not in own:
            strings = as_strings(written[name]).to_pandas().iloc[typed.index]  # "12%", not 0.12
            values = strings.mask(strings == "").astype(column.dtype)
        rows[name] = values.set_axis(index)
    return pd.DataFrame(rows, copy=False)


def _described(
    table: TypedTable,
    typed: pd.DataFrame,
    schema: Schema,
    left_out: dict[str, str],
    question: Question,
) -> list[tuple[Column, Role]]:
    found: dict[str, tuple[Column, Role]] = {c.name: (c, "feature") for c in schema.columns}
    if not question.features or "*" in question.features:
        for name in left_out.keys() & set(typed) - found.keys() - {
            *question.drop,
            question.sample_weight,
        }:
            values, style = typed[name], table.styles.get(name, {})
            read = Column(name, kind_of(values), str(values.dtype), [], style)
            found[name] = read, "idle" if left_out[name] in ("constant", "empty") else "withheld"
    return [found[name] for name in typed if name in found]


def _labels(target: Target, y: Values, own: pd.Series | None) -> pd.Series:
    """The user's `own` replace those that were read from them, where they match one for one."""
    if target.kind == "regress":
        dtype = own.dtype if own is not None and own.dtype.kind in "iuf" else float
        return pd.Series(dtype=dtype, name=target.name)
    if own is not None:
        found = own.iloc[np.unique(y, return_index=True)[1]]
        is_plain = all(isinstance(label, str | int | float) for label in found.tolist())
        is_binned = kind_of(own) == "number" and isinstance(target.classes[0], str)
        if is_plain and not is_binned and len(found) == target.n_classes == own.nunique():
            return found
    return pd.Series(target.classes, name=target.name)


def _is_alike(dtype: str, other: str) -> bool:
    return dtype == other or (dtype in _TEXT and other in _TEXT)


def _spelt(values: pd.Series) -> Any:
    """As the reader spells them."""
    strings = as_strings(column_from_series("", values, ".").values).combine_chunks()
    return tidy(strings.cast(pa.large_string())).to_numpy(zero_copy_only=False)
