"""How the user's table is handed to the user's model: as it is, or as little changed as works."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from wineeval.data.own_table import OwnColumn
from wineeval.data.schema import Floats, Schema
from wineeval.protocol.prepare import MICROSECONDS_AN_HOUR, Preparer

_TEXT_NOTES = {
    "category": "text as categories",
    "encoded": "text and dates encoded as numbers",
    "alone": "its one column of text alone",
}


@dataclass(frozen=True)
class Handover:
    """The model gets `columns`, of which the `blank` ones hold zeros and only keep a place.

    `text` is what becomes of columns that are not numbers: "kept", "category", "encoded" (by
    `encoder`) or "alone" (a Series). `fills` has each column's value for a gap, by position, to
    use if it `is_filled`. `array` is a dtype, where the model gets no DataFrame.
    """

    columns: list[OwnColumn]
    blank: list[str] = field(default_factory=list)
    text: str = "kept"
    is_filled: bool = False
    fills: list[Any] = field(default_factory=list)
    array: str | None = None
    encoder: Preparer | None = None

    @property
    def needed(self) -> list[OwnColumn]:
        return [column for column in self.columns if column.read.name not in self.blank]

    def changes(self) -> list[str]:
        said = {
            _TEXT_NOTES.get(self.text, ""): self.text != "kept",
            "gaps filled": self.is_filled,
            f"a {self.array} array": self.array is not None,
        }
        return [change for change, is_made in said.items() if is_made]

    def ways(self, table: pd.DataFrame) -> Iterator[Handover]:
        """Those that differ on this table, the least changed first."""
        given = table[[column.read.name for column in self.needed]]
        words = [name for name in given if not is_number(given[name])]
        has_gaps = any(_gaps(given[name]).any() for name in given)
        texts = ["kept"]
        texts += ["alone"] * (given.shape[1] == len(words) == 1)
        texts += ["category"] * any(given[name].dtype != "category" for name in words)
        texts += ["encoded"] * bool(words)
        for array in (None, "float64", "float32"):
            for text, is_filled in product(
                texts[-1:] if array else texts, sorted({False, has_gaps})
            ):
                yield replace(self, text=text, is_filled=is_filled, array=array)

    def learn(
        self, table: pd.DataFrame, coded: Floats, schema: Schema, encoded: Floats | None
    ) -> tuple[Handover, Any]:
        """With its fills, and these training rows as it hands them over. `encoded` is what the
        encoder made of them while it learned."""
        frame = self._converted(table, coded, schema, encoded)
        learned = replace(self, fills=[_fill_for(values) for _, values in frame.items()])
        return learned, learned._finished(frame)

    def apply(self, table: pd.DataFrame, coded: Floats, schema: Schema) -> Any:
        encoded = self.encoder.transform(coded) if self.encoder else None
        return self._finished(self._converted(table, coded, schema, encoded))

    def _converted(
        self, table: pd.DataFrame, coded: Floats, schema: Schema, encoded: Floats | None
    ) -> pd.DataFrame:
        """No column moves, because a model may know it by its position."""
        places = {name: place for place, name in enumerate(schema.names)}
        outputs = self._outputs(encoded, schema)
        given: dict[Any, Any] = {}
        for column in self.columns:
            name, place = column.read.name, places.get(column.read.name)
            values: Any = np.zeros(len(table), np.int64) if name in self.blank else table[name]
            if self.text in ("kept", "alone") or column.role == "withheld" or is_number(values):
                pass
            elif place is None or (self.text == "encoded" and column.read.kind in ("text", "date")):
                made = outputs.get(place, [])
                values = made.pop(0)[1] if made else np.zeros(len(table))
            elif values.dtype != "category":
                values = _from_codes(coded[:, place], column)
            given[column.name] = values.array if isinstance(values, pd.Series) else values
        more = dict(output for made in outputs.values() for output in made)
        frame = pd.DataFrame(given | more, table.index)
        # pandas would make `str` of an object column.
        objects = [name for name, values in given.items() if str(values.dtype) == "object"]
        for name in objects:
            frame[name] = pd.Series(given[name].to_numpy(), table.index, object, copy=True)
        return frame.rename(columns=str) if more else frame

    def _outputs(self, encoded: Floats | None, schema: Schema) -> dict[Any, list[Any]]:
        """For each encoded column, its outputs' names and their values in their own units."""
        outputs: dict[Any, list[Any]] = {}
        if self.encoder and encoded is not None and not self.encoder.blank:
            described = zip(self.encoder.origins, self.encoder.outputs(schema), strict=True)
            for values, (origin, (name, centre, scale)) in zip(encoded.T, described, strict=True):
                outputs.setdefault(origin, []).append((name, values * scale + centre))
        return outputs

    def _finished(self, frame: pd.DataFrame) -> Any:
        for name, fill in zip(frame.columns, self.fills, strict=True) if self.is_filled else ():
            if fill is not None and (gaps := _gaps(frame[name])).any():
                values = frame[name].astype(float) if is_number(frame[name]) else frame[name]
                frame[name] = values.mask(gaps, fill)
        if self.array:
            return frame.to_numpy(self.array, copy=True, na_value=np.nan)
        return frame.iloc[:, 0] if self.text == "alone" else frame


def is_number(values: Any) -> bool:
    return pd.api.types.is_numeric_dtype(values.dtype)


def _from_codes(coded: Floats, column: OwnColumn) -> Any:
    if column.read.kind == "text":
        levels = column.read.levels
        return pd.Categorical.from_codes(
            np.where(coded < len(levels), coded, -1).astype(int), levels
        )
    return coded / (24 * MICROSECONDS_AN_HOUR) if column.read.kind == "date" else coded


def _gaps(values: pd.Series) -> Any:
    if is_number(values):
        return ~np.isfinite(values.to_numpy(float, na_value=np.nan))
    return values.isna().to_numpy()


def _fill_for(values: pd.Series) -> Any:
    if is_number(values):
        numbers = values.to_numpy(float, na_value=np.nan)
        return float(np.median(numbers[known])) if (known := np.isfinite(numbers)).any() else 0.0
    if pd.api.types.infer_dtype(values) == "string":
        return ""
    commonest = values.mode().tolist()[:1]
    return next((value for value in commonest if isinstance(value, str | int | float)), None)
