"""Give each column its kind: number, boolean, date or text."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wineeval.data import spellings
from wineeval.data.cells import UNNAMED, Cells, Column, as_strings
from wineeval.data.spellings import matches
from wineeval.errors import InputError
from wineeval.experiment import Reading

ColumnKind = Literal["number", "boolean", "date", "text"]

_CHOICES = {"--decimal": [".", ","], "--date-order": ["dmy", "mdy"]}


def kind_of(column: pd.Series) -> ColumnKind:
    """The kind of a column that `read_table` returned."""
    if pd.api.types.is_bool_dtype(column.dtype):
        return "boolean"
    if pd.api.types.is_datetime64_any_dtype(column.dtype):
        return "date"
    return "number" if pd.api.types.is_numeric_dtype(column.dtype) else "text"


def type_columns(cells: Cells, reading: Reading, kinds: Mapping[str, ColumnKind]) -> pd.DataFrame:
    """The typed table. What is worth saying is added to `cells.notes`."""
    typist = _Typist(cells, reading)
    typed, ambiguous = {}, []
    for column in cells.columns:
        try:
            typed[column.name] = typist.convert(column, kinds.get(column.name))
        except _AmbiguousError:
            ambiguous.append(column)
    typist.has_seen_every_column = True
    for column in ambiguous:
        typed[column.name] = typist.convert(column, kinds.get(column.name))
    for remark, names in typist.remarks.items():
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        cells.notes.append(f"{remark}: {', '.join(names[:3])}{more}")
    return pd.DataFrame({column.name: typed[column.name] for column in cells.columns}, copy=False)


class _AmbiguousError(InputError):
    """The column alone cannot settle it; the table's other columns may."""


class _Spellings:
    """A column as its distinct strings and a code for each row, so each is parsed once."""

    def __init__(self, column: Column, strings: pa.ChunkedArray) -> None:
        encoded = strings.cast(pa.large_string()).fill_null("").combine_chunks().dictionary_encode()
        self.name = column.name
        self.distinct = spellings.tidy(encoded.dictionary)
        self.codes = encoded.indices.to_numpy()
        self.present = ~matches(self.distinct, spellings.MISSING)

    def rows(self, chosen: np.ndarray) -> int:
        return int(chosen[self.codes].sum())

    def all_match(self, pattern: str) -> bool:
        return bool(matches(self.distinct, pattern)[self.present].all())

    def as_text(self) -> pd.Categorical:
        labels = self.distinct.filter(pc.not_equal(self.distinct, "")).unique().sort()
        recoded = pc.index_in(self.distinct, labels).fill_null(-1).to_numpy()
        return pd.Categorical.from_codes(recoded[self.codes], pd.Index(labels, dtype="str"))


class _Typist:
    """Types one table's columns, and remembers which conventions they have shown."""

    def __init__(self, cells: Cells, reading: Reading) -> None:
        self.cells = cells
        self.given = {"--decimal": reading.decimal, "--date-order": reading.date_order}
        for option, value in self.given.items():
            if value is not None and value not in _CHOICES[option]:
                raise InputError(f"{option} must be one of {_CHOICES[option]}, not {value!r}")
        self.shown: defaultdict[str, set[str]] = defaultdict(set)
        self.remarks: defaultdict[str, list[str]] = defaultdict(list)
        self.has_seen_every_column = False

    def convert(self, column: Column, kind: ColumnKind | None) -> Any:
        values, types = column.values, pa.types
        if types.is_dictionary(values.type):
            kind, values = kind or "text", values.cast(values.type.value_type)
        if types.is_duration(values.type) and kind in (None, "number"):
            self.remarks["durations read as seconds"].append(column.name)
            return self._numbers(column.name, values.to_pandas().dt.total_seconds().to_numpy())
        if types.is_timestamp(values.type) and kind in (None, "date"):
            return values.cast(pa.timestamp("us"), safe=False).to_numpy().copy()  # in UTC
        if values.type == pa.float64() and kind in (None, "number"):
            return self._numbers(column.name, values.to_numpy())
        if types.is_signed_integer(values.type) and not values.null_count and kind is None:
            return values.to_numpy().astype(np.int64)
        # The rest goes through its spelling, which also makes a float32 7.4 the float64 7.4.
        is_native = types.is_floating(values.type) or types.is_decimal(values.type)
        decimal = "." if is_native else column.decimal or self.given["--decimal"]
        strings = as_strings(values)
        if kind in (None, "number") and decimal != ",":
            numbers = _plain_fractions(strings)
            if numbers is not None:
                if decimal is None:
                    self.shown["--decimal"].add(".")
                return self._numbers(column.name, numbers)
        return self._parse(_Spellings(column, strings), kind, decimal)

    def _parse(self, column: _Spellings, kind: ColumnKind | None, decimal: str | None) -> Any:
        if kind is None and not column.present.any():
            kind = "text" if len(column.as_text().categories) > 1 else "number"
        if kind == "text":
            return column.as_text()
        if kind == "boolean" or (kind is None and column.all_match("(?i)true|false")):
            return self._parse_booleans(column)
        parsed = None if kind == "date" else self._parse_numbers(column, bool(kind), decimal)
        if parsed is None:
            parsed = self._parse_dates(column, bool(kind))
        return column.as_text() if parsed is None else parsed

    def _parse_booleans(self, column: _Spellings) -> Any:
        true = matches(column.distinct, r"(?i)true|yes|t|y|1(?:\.0)?")
        false = matches(column.distinct, r"(?i)false|no|f|n|0(?:\.0)?")
        if (bad := column.present & ~true & ~false).any():
            raise InputError(f"{self._point_at(column, bad)} is not true or false")
        return pd.arrays.BooleanArray(true[column.codes], ~column.present[column.codes])

    def _parse_numbers(self, column: _Spellings, forced: bool, decimal: str | None) -> Any:
        if column.all_match(r"[+-]?\d+"):
            digits = self._keep_digits(column, forced)
            if digits is not None:
                return digits
        if (
            not forced
            and not matches(column.distinct, r"[^a-zA-Z]*(?:\d[eE][-+]?)?\d[^a-zA-Z]*").any()
        ):
            return None  # spares a text column the passes below
        bare = spellings.without_signs(column.distinct)
        readings = {mark: spellings.as_numbers(bare, mark) for mark in _CHOICES["--decimal"]}
        if not self._fits(column, readings, "number", forced):
            return None
        mark = self._settle(column, readings, "number", "--decimal", decimal)
        if mark == "," and matches(bare, ".*,.*").any():
            self.remarks["decimal commas"].append(column.name)
        if matches(bare, r".*\d\.\d.*" if mark == "," else r".*\d,\d.*").any():
            self.remarks["thousands separators"].append(column.name)
        if matches(column.distinct, ".*%").any():
            self.remarks["percentages read as fractions"].append(column.name)
        return self._numbers(column.name, readings[mark][column.codes])

    def _keep_digits(self, column: _Spellings, forced: bool) -> Any:
        """The column, if a float would change its digits: those of 007, or of a long id."""
        if not forced and matches(column.distinct, r"0\d+").any():
            self.remarks["leading zeros, so read as text"].append(column.name)
            return column.as_text()
        if not matches(column.distinct, r"[+-]?\d{16,}").any():
            return None
        try:
            return column.distinct.cast(pa.int64()).to_numpy()[column.codes]
        except pa.ArrowInvalid:
            if forced or np.nanmax(abs(spellings.as_numbers(column.distinct, "."))) < 2**53:
                return None
            self.remarks["too many digits for a number, so read as text"].append(column.name)
            return column.as_text()

    def _parse_dates(self, column: _Spellings, forced: bool) -> np.ndarray | None:
        days = column.distinct
        if column.all_match(r"(?:19|20)\d\d-(?:0[1-9]|1[0-2])"):
            days = pc.utf8_replace_slice(days, 7, 7, "-01")
        if not forced and not matches(days, spellings.DATE).any():
            return None
        readings = spellings.as_dates(days, _CHOICES["--date-order"])
        if not self._fits(column, readings, "date", forced):
            return None
        order = self._settle(column, readings, "date", "--date-order", self.given["--date-order"])
        if matches(days, r"\d\d?[-/.]\d.*").any():
            first = "day" if order == "dmy" else "month"
            self.remarks[f"dates with the {first} first"].append(column.name)
        return readings[order][column.codes]

    def _fits(
        self, column: _Spellings, readings: dict[str, np.ndarray], kind: str, forced: bool
    ) -> bool:
        """Is the column meant to be of this kind, a few stray cells aside?"""
        good = np.any([pd.notna(reading) for reading in readings.values()], axis=0)
        strays = column.present & ~good
        if forced or not strays.any():
            return True
        good_rows, stray_rows = column.rows(good), column.rows(strays)
        if column.name == f"{UNNAMED}0":  # row names
            return False
        are_rare = stray_rows <= max(2, 0.02 * good_rows) and good_rows >= 2 * stray_rows
        among_measurements = good.sum() > 20 and (strays.sum() <= 5 or good_rows > 9 * stray_rows)
        are_codes = strays.sum() > 5 and matches(column.distinct, r"\pL+-?\d\S*")[strays].all()
        are_codes |= matches(column.distinct, r"0\d+").any()
        if (are_rare or among_measurements) and not are_codes:
            return True
        if good_rows > stray_rows:
            self.remarks[f"both {kind}s and words, so read as text"].append(column.name)
        return False

    def _settle(
        self,
        column: _Spellings,
        readings: dict[str, np.ndarray],
        kind: str,
        option: str,
        given: str | None,
    ) -> str:
        """The convention under which every cell reads, and reads in one way only."""
        unread = {
            choice: column.present & pd.isna(reading)
            for choice, reading in readings.items()
            if given in (None, choice)
        }
        complete = [choice for choice, bad in unread.items() if not bad.any()]
        if not complete:
            bad = min(unread.values(), key=column.rows)
            reads_otherwise = any(pd.notna(other[bad]).all() for other in readings.values())
            advice = f"fix it, or check {option}" if reads_otherwise else "fix or empty it"
            raise InputError(f"{self._point_at(column, bad)} is not a {kind}; {advice}")
        if len(complete) == 1:
            if given is None:
                self.shown[option].add(complete[0])
            return complete[0]
        first, second = complete
        differing = column.present & (readings[first] != readings[second])
        if not differing.any():
            return first
        if self.has_seen_every_column:
            if len(self.shown[option]) == 1:
                return next(iter(self.shown[option]))
            only_points = kind == "number" and not matches(column.distinct, ".*,.*").any()
            if only_points and self.cells.points_are_decimal:
                return "."
        raise _AmbiguousError(
            f"{self._point_at(column, differing)} can be read in two ways; "
            f"choose with {option} {first} or {option} {second}"
        )

    def _numbers(self, name: str, numbers: np.ndarray) -> np.ndarray:
        if (infinite := np.isinf(numbers)).any():
            self.remarks["infinite values read as missing"].append(name)
            return np.where(infinite, np.nan, numbers)
        if (numbers == np.trunc(numbers)).all() and abs(numbers).max() < 2**63:
            return numbers.astype(np.int64)
        return numbers.copy()  # Arrow's view is read-only, and may be of the caller's DataFrame

    def _point_at(self, column: _Spellings, chosen: np.ndarray) -> str:
        row = int(chosen[column.codes].argmax())
        value = column.distinct[column.codes[row]].as_py()
        place = f"{self.cells.place_word} {self.cells.places[row]}"
        return f"column {column.name!r}, {place}: {value[:60]!r}"


def _plain_fractions(strings: pa.ChunkedArray) -> np.ndarray | None:
    """A short cut for the usual column, whose points cannot be thousands separators."""
    if not matches(strings[:100].combine_chunks(), r"-?\d+\.(?:\d\d?|\d{4,})|-?0\.\d+").any():
        return None
    try:
        return pc.if_else(pc.equal(strings, ""), None, strings).cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
