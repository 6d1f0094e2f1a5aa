"""Give each column its kind: number, boolean, date or text."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wineeval.data import dates, spellings
from wineeval.data.cells import UNNAMED, Cells, RawColumn, as_strings
from wineeval.data.spellings import matches
from wineeval.errors import InputError
from wineeval.experiment import Reading
from wineeval.options import flag
from wineeval.wording import listed

ColumnKind = Literal["number", "boolean", "date", "text"]
# How a column is written: its "decimal" mark, "date_order", "unit", and the "digits" of its dates.
Style = dict[str, str]
Known = Mapping[str, tuple[ColumnKind, Style]]


def kind_of(column: pd.Series) -> ColumnKind:
    """The kind of a column that `read_table` returned."""
    kinds: dict[str, ColumnKind] = {"b": "boolean", "M": "date", "O": "text"}
    return kinds.get(column.dtype.kind, "number")


def type_columns(
    cells: Cells, reading: Reading, known: Known, unused: Collection[str] = ()
) -> tuple[pd.DataFrame, dict[str, Style]]:
    """The typed table and each column's style. What is worth saying is added to `cells.notes`.

    `known` columns are forced to a kind, and are read in their style where the table shows no
    other. An `unused` column that cannot be read is text.
    """
    typists = {c.name: _Typist(c, cells, reading, *known.get(c.name, ())) for c in cells.columns}
    typed, remarks, shared = {}, defaultdict(list), Style()
    for name, typist in typists.items():
        with suppress(InputError):  # the other columns may settle it
            typed[name] = typist.convert()
    for option in ("decimal", "date_order"):
        shown = {t.style.get(option) for t in typists.values() if t.has_changed(option)}
        shared |= {option: str(shown.pop())} if len(shown) == 1 else {}
    for name, typist in typists.items():
        try:
            typed[name] = typed[name] if name in typed else typist.convert(typist.usual | shared)
        except InputError:
            if name not in unused:
                raise
            typed[name] = _Typist(typist.column, cells, reading, "text").convert()
        for remark in typist.remarks if name not in unused else ():
            remarks[remark].append(name)
    cells.notes += [f"{remark}: {listed(names, 3)}" for remark, names in remarks.items()]
    frame = pd.DataFrame({name: typed[name] for name in typists}, copy=False)
    return frame, {name: shared | typist.style for name, typist in typists.items()}


class _Typist:
    """Types one column. It parses each distinct string once, and `codes` give each row's."""

    def __init__(
        self,
        column: RawColumn,
        cells: Cells,
        reading: Reading,
        kind: ColumnKind | None = None,
        usual: Mapping[str, str] = frozendict(),
    ) -> None:
        self.column, self.cells, self.reading = column, cells, reading
        self.kind, self.usual = kind, {**usual}
        self.style: Style = {}

    def has_changed(self, option: str) -> bool:
        return self.style.get(option) not in (None, self.usual.get(option))

    def convert(self, fallback: Style | None = None) -> Any:
        """Without a `fallback`, a column that can be read in two ways is an error."""
        self.fallback = fallback
        self.remarks: list[str] = []
        values, types = self.column.values, pa.types
        kind = self.kind or ("text" if self.column.labels else None)
        if types.is_timestamp(values.type) and kind in (None, "date"):
            return values.cast(pa.timestamp("us"), safe=False).to_numpy().copy()  # in UTC
        if types.is_duration(values.type) and kind in (None, "number"):
            self.remarks.append("durations read as seconds")
            return self._numbers(values.to_pandas().dt.total_seconds().to_numpy())
        spread = values.take(np.arange(0, len(values), 1 + len(values) // 2000))
        sample = spellings.tidy(as_strings(spread).fill_null("").unique())
        usual = self.usual.get("digits", "") if kind else None
        if kind in (None, "date") and (how := dates.digits_of(sample, self.column.name, usual)):
            self._spell(values)
            self.style["digits"] = how
            self.remarks.append(f"dates written as {how}")
            return self._parse_dates(dates.from_digits(self.distinct, how), forced=True)
        if values.type == pa.float64() and kind in (None, "number"):
            return self._numbers(values.to_numpy())
        if types.is_signed_integer(values.type) and not values.null_count and kind is None:
            return values.to_numpy().astype(np.int64)
        # The rest goes through its spelling, which also makes a float32 7.4 the float64 7.4.
        is_native = types.is_floating(values.type) or types.is_decimal(values.type)
        decimal = "." if is_native else self.column.decimal or self.reading.decimal
        has_fractions = matches(sample, r"-?\d+\.(?:\d\d?|\d{4,})|-?0\.\d+").any()
        if has_fractions and kind in (None, "number") and decimal != ",":
            with suppress(pa.ArrowInvalid):  # a short cut: these points cannot mark thousands
                strings = as_strings(values)
                numbers = pc.if_else(pc.equal(strings, ""), None, strings).cast(pa.float64())
                self.style |= {} if decimal else {"decimal": "."}
                return self._numbers(numbers.to_numpy())
        self._spell(values)
        return self._parse(kind, decimal, sample)

    def _spell(self, values: pa.ChunkedArray) -> None:
        encoded = as_strings(values).fill_null("").combine_chunks().dictionary_encode()
        self.distinct, self.codes = spellings.tidy(encoded.dictionary), encoded.indices.to_numpy()
        self.present = ~matches(self.distinct, spellings.MISSING)

    def _rows(self, chosen: np.ndarray) -> int:
        return int(chosen[self.codes].sum())

    def _all_match(self, pattern: str) -> bool:
        return bool(matches(self.distinct, pattern)[self.present].all())

    def _text(self, *why: str) -> pd.Categorical:
        self.remarks += [f"{reason}, so read as text" for reason in why]
        labels = self.distinct.filter(pc.not_equal(self.distinct, "")).unique().sort()
        recoded = pc.index_in(self.distinct, labels).fill_null(-1).to_numpy()
        return pd.Categorical.from_codes(recoded[self.codes], pd.Index(labels, dtype="str"))

    def _parse(self, kind: ColumnKind | None, decimal: str | None, sample: pa.Array) -> Any:
        if kind is None and not self.present.any():
            kind = "text" if len(self._text().categories) > 1 else "number"
        if kind == "boolean" or (kind is None and self._all_match("(?i)true|false")):
            true, false = (matches(self.distinct, p) for p in (spellings.TRUE, spellings.FALSE))
            self._refuse(self.present & ~true & ~false, "is not true or false")
            return pd.arrays.BooleanArray(true[self.codes], ~self.present[self.codes])
        parsed = self._parse_numbers(bool(kind), decimal) if kind in (None, "number") else None
        if parsed is None and kind in (None, "date"):
            sample = sample.filter(matches(sample, r".*\d\d.*"))[:50]
            if kind or (len(sample) and matches(dates.written_out(sample), dates.DATE).any()):
                parsed = self._parse_dates(dates.written_out(self.distinct), bool(kind))
        return self._text() if parsed is None else parsed

    def _parse_numbers(self, forced: bool, decimal: str | None) -> Any:
        bare, is_whole = self.distinct, self._all_match(r"[+-]?\d+")
        if is_whole and not forced and matches(bare, r"0\d+").any():
            return self._text("leading zeros")
        if is_whole and matches(bare, r"[+-]?\d{16,}").any():
            with suppress(pa.ArrowInvalid):  # a float would change the digits of a long id
                return bare.cast(pa.int64()).to_numpy()[self.codes]
            if not forced and np.nanmax(abs(spellings.as_numbers(bare, "."))) >= 2**53:
                return self._text("too many digits for a number")
        if self._all_match(r"-?\d{1,15}"):  # the same under either mark
            numbers = pc.if_else(self.present, bare, None).cast(pa.float64())
            return self._numbers(np.asarray(numbers)[self.codes])
        if 2 * self._rows(matches(bare, dates.CLOCK)) > self._rows(self.present):
            readings, self.style["unit"] = dict.fromkeys(".,", dates.as_seconds(bare)), "h:mm"
            self.remarks.append("times of day read as seconds since midnight")
        elif forced or matches(bare, r"[^\d]{0,5}\d.*").any():  # spares text the passes below
            bare = bare if self._all_match(r"-?[\d.,]+") else self._without_units(forced)
            readings = {mark: spellings.as_numbers(bare, mark) for mark in ".,"}
        else:
            return None
        if not self._fits(readings, "number", forced):
            return None
        mark = self._settle(readings, "number", "decimal", decimal)
        if mark == "," and matches(bare, ".*,.*").any():
            self.remarks.append("decimal commas")
        if matches(bare, r"[^:]*\d\.\d.*" if mark == "," else r"[^:]*\d,\d.*").any():
            self.remarks.append("thousands separators")
        return self._numbers(readings[mark][self.codes])

    def _without_units(self, forced: bool) -> pa.Array:
        """The cells without their one unit; as they are, if they are labels such as `2 doors`."""
        bare, units = spellings.without_units(self.distinct)
        has_unit = matches(units, ".+")
        if not has_unit.any():
            return bare
        unit = pd.Series(units.filter(has_unit)).mode()[0]
        is_usual, rows = np.asarray(pc.equal(units, unit)), self._rows(self.present)
        is_sign = not re.search(r"[^\W\d]|°", unit)  # 5 among $4 and $6 is in dollars too
        alone = r"[^\pL\p{Sc}%]*" if is_sign else r"0[.,]?0*"
        alone = r"-?0?[.,]\d+|0|1" if unit == "%" and (self.usual or not forced) else alone
        fits = is_usual | matches(self.distinct, alone)
        other = ~fits & (has_unit | matches(bare, r"[-+]?[\d.,]+"))
        is_quantity = is_sign or self._rows(has_unit) > rows / 2
        is_measured = forced or self.present.sum() > max(2, min(12, rows / 2))
        if is_quantity and is_measured and matches(units, spellings.UNIT)[has_unit].all():
            self._refuse(other, f"is not in {unit!r} like the rest; give the column one unit")
        are_labels = not (forced or is_sign) and self.present.sum() <= min(5, rows / 2)
        if not is_quantity or are_labels or (other.any() and not forced):
            return self.distinct
        self.style["unit"] = unit
        self.remarks.append("percentages read as fractions" if unit == "%" else f"read in {unit}")
        return pc.if_else(other, self.distinct, bare)

    def _parse_dates(self, days: pa.Array, forced: bool) -> np.ndarray | None:
        self.present &= matches(days, ".+")
        readings = dates.as_dates(days)
        if not self._fits(readings, "date", forced):
            return None
        order = self._settle(readings, "date", "date_order", self.reading.date_order)
        if matches(days, r"\d\d?[-/.]\d.*").any():
            self.remarks.append(f"dates with the {'day' if order == 'dmy' else 'month'} first")
        return readings[order][self.codes]

    def _fits(self, readings: dict[str, np.ndarray], kind: str, forced: bool) -> bool:
        """Is the column meant to be of this kind, a few stray cells aside?"""
        good = np.any([pd.notna(reading) for reading in readings.values()], axis=0)
        strays = self.present & ~good
        if forced or not strays.any():
            return True
        good_rows, stray_rows = self._rows(good), self._rows(strays)
        are_rare = stray_rows <= max(2, 0.02 * good_rows) and good_rows >= 2 * stray_rows
        among_measurements = good.sum() > 20 and (strays.sum() <= 5 or good_rows > 9 * stray_rows)
        are_codes = strays.sum() > 5 and matches(self.distinct, r"\pL+-?\d\S*")[strays].all()
        are_codes |= matches(self.distinct, r"0\d+").any()
        are_row_names = self.column.name == f"{UNNAMED}0"
        if (are_rare or among_measurements) and not (are_codes or are_row_names):
            return True
        is_mixed = good_rows > stray_rows and not are_row_names
        self.style, self.remarks = {}, [f"both {kind}s and words, so read as text"] * is_mixed
        return False

    def _settle(self, readings: dict[str, Any], kind: str, option: str, given: str | None) -> str:
        """The convention under which every cell reads, and reads in one way only."""
        unread = {c: self.present & pd.isna(readings[c]) for c in readings if given in (None, c)}
        complete = [choice for choice, bad in unread.items() if not bad.any()]
        if not complete:
            bad = min(unread.values(), key=self._rows)
            reads_otherwise = any(pd.notna(other[bad]).all() for other in readings.values())
            advice = f"fix it, or check {flag(option)}" if reads_otherwise else "fix or empty it"
            what = "time of day" if self.style.get("unit") == "h:mm" else kind
            self._refuse(bad, f"is not a {what}; {advice}")
        first, second = complete[0], complete[-1]
        differing = self.present & (readings[first] != readings[second])
        if first == second and given == getattr(self.reading, option):
            self.style[option] = first
        elif differing.any():
            has_points = kind == "number" and not matches(self.distinct, ".*,.*").any()
            lone = {"decimal": "."} if has_points and self.cells.points_are_decimal else {}
            if self.fallback is None or option not in lone | self.fallback:
                choices = f"{flag(option)} {first} or {flag(option)} {second}"
                self._refuse(differing, f"can be read in two ways; choose with {choices}")
            first = self.style[option] = (lone | (self.fallback or {}))[option]
        return first

    def _numbers(self, numbers: np.ndarray) -> np.ndarray:
        if (infinite := np.isinf(numbers)).any():
            self.remarks.append("infinite values read as missing")
            return np.where(infinite, np.nan, numbers)
        if (numbers == np.trunc(numbers)).all() and abs(numbers).max() < 2**63:
            return numbers.astype(np.int64)
        return numbers.copy()  # Arrow's view is read-only, and may be of the caller's DataFrame

    def _refuse(self, bad: np.ndarray, why: str) -> None:
        if bad.any():
            row = int(bad[self.codes].argmax())
            value = self.distinct[self.codes[row]].as_py()
            place = f"{self.cells.place_word} {self.cells.places[row]}"
            raise InputError(f"column {self.column.name!r}, {place}: {value[:60]!r} {why}")
