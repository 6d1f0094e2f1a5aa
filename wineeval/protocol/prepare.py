"""Imputing, encoding and scaling, learned from training rows."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
lazy from scipy.stats import yeojohnson, yeojohnson_normmax

from wineeval.data.dataset import Dataset
from wineeval.data.schema import MISSING_LEVEL, Floats, Ints, Schema, as_dates
from wineeval.data.slices import slices
from wineeval.data.target import Target, Values
from wineeval.protocol.encoding import Encoding, encoded_width
from wineeval.protocol.scaling import float32_units, learn_bounds, tame
from wineeval.protocol.steps import SKEWED, Steps, correlations, moments, skews

# A column with more is target-encoded.
MOST_CATEGORIES = 32
DATE_PARTS = ("month", "weekday", "hour")
MICROSECONDS_AN_HOUR = 3.6e9
# An output this large, and its square, still fit a float32.
FURTHEST = 1e15
_CELLS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Preparer:
    """Turns coded rows into the matrix that models see.

    Its outputs are: the numbers (columns `plain`, then the parts of `dates`), a flag for each
    number in `gappy` and in `wild`, a 0/1 column for each category in `levels`, and those of
    `encodings`; of all these, only `kept`. The one output of a `blank` preparer is zero.
    """

    plain: Ints
    dates: Ints
    fill: Floats
    gappy: Ints
    logged: list[tuple[int, float, float]]
    powered: list[tuple[int, float, float, float]]
    centre: Floats
    scale: Floats
    levels: list[tuple[int, Ints]]
    kept: Ints
    blank: bool = False
    bounds: Floats | None = None
    wild: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    encodings: list[Encoding] = field(default_factory=list)

    @classmethod
    def learn(
        cls, data: Dataset, rows: Ints, steps: Steps, scaled: bool = True
    ) -> tuple[Preparer, Floats]:
        """The preparer, and these rows to train on: as it transforms them, except that no row's
        target encoding comes from its own group."""
        coded, y, schema = data.x[rows], data.y[rows], data.schema
        plain, dates = schema.indices("number", "boolean", "date"), schema.indices("date")
        numbers = _numbers(coded, plain, dates)
        gaps = np.isnan(numbers)
        gappy = np.flatnonzero(gaps.any(axis=0))
        fill = np.zeros(numbers.shape[1])
        fill[gappy] = np.nan_to_num(pd.DataFrame(numbers[:, gappy]).median().to_numpy(float))
        # New rows may have gaps where these have none.
        whole = np.setdiff1d(np.arange(len(fill)), gappy)
        fill[whole] = np.median(numbers[:: len(numbers) // 10_000 + 1, whole], axis=0)
        np.copyto(numbers, fill, where=gaps)
        bounds = learn_bounds(numbers, fill) if scaled else None
        tamed = tame(numbers, bounds)
        wild = np.flatnonzero(tamed.any(axis=0))
        measured = np.flatnonzero(np.isin(plain, schema.indices("number")))
        logged, powered = _learn_unskewing(numbers, measured, steps.unskew)
        _unskew(numbers, logged, powered)
        levels, encodings, crossed = _learn_categories(data, rows, coded, numbers)
        centre, scale = moments(numbers) if scaled else float32_units(numbers)
        everything = cls(
            *(plain, dates, fill, gappy, logged, powered, centre, scale, levels, np.arange(0)),
            *(False, bounds, wild, encodings),
        )
        everything = replace(everything, kept=np.arange(len(everything._every_origin())))
        blocks = everything._blocks(coded, numbers, gaps, tamed, crossed)
        del coded, gaps, tamed
        useful = np.concatenate([block.min(axis=0) < block.max(axis=0) for block in blocks])
        if steps.weak is not None and not scaled:  # a wild value would hide a correlation
            useful &= np.isin(everything.origins, cls.learn(data, rows, steps)[0].origins)
        elif steps.weak is not None:
            strength = np.abs(correlations(everything._kept_of(blocks), y, data.target))
            strong = strength >= min(steps.weak, strength.max())
            useful &= np.isin(everything.origins, everything.origins[strong])
        if not useful.any():
            return replace(everything, kept=np.arange(1), blank=True), np.zeros((len(y), 1))
        preparer = replace(everything, kept=np.flatnonzero(useful))
        return preparer, preparer._kept_of(blocks)

    def transform(self, coded: Floats) -> Floats:
        if self.blank:
            return np.zeros((len(coded), 1))
        numbers = _numbers(coded, self.plain, self.dates)
        gaps = np.isnan(numbers)
        np.copyto(numbers, self.fill, where=gaps)
        tamed = tame(numbers, self.bounds)
        _unskew(numbers, self.logged, self.powered)
        encoded = [encoding.transform(coded) for encoding in self.encodings]
        return self._kept_of(self._blocks(coded, numbers, gaps, tamed, encoded))

    def _blocks(
        self, coded: Floats, numbers: Floats, gaps: Values, tamed: Values, encoded: list[Floats]
    ) -> list[Values]:
        """Every output, kept or not. Uses up `numbers`."""
        with np.errstate(over="ignore"):
            numbers -= self.centre
            numbers /= self.scale
        np.clip(numbers, -FURTHEST, FURTHEST, out=numbers)
        flags = [gaps[:, self.gappy], tamed[:, self.wild]]
        flags += [_one_hot(coded[:, index], codes) for index, codes in self.levels]
        return [numbers, np.hstack(flags), *encoded]

    def _kept_of(self, blocks: list[Values]) -> Floats:
        """Always in C order: layout changes rounding. In parts, so that no second copy is made."""
        x = np.empty((len(blocks[0]), len(self.kept)))
        for rows in slices(len(x), _CELLS_AT_ONCE, sum(block.shape[1] for block in blocks)):
            x[rows] = np.hstack([block[rows] for block in blocks]).take(self.kept, axis=1)
        return x

    @property
    def encoded(self) -> Values:
        """Which outputs are target encodings."""
        width = sum(len(encoding.names) for encoding in self.encodings)
        return (self.kept >= len(self._every_origin()) - width) & (not self.blank)

    @property
    def origins(self) -> Ints:
        """The table column that each output comes from."""
        return self._every_origin()[self.kept]

    def only(self, columns: tuple[int, ...]) -> Preparer:
        """Reading just these table columns, so that a search's fits do not each pay for the whole
        width; blank where they have no output."""
        outputs = np.isin(self._every_origin(), columns)
        kept = self.kept[outputs[self.kept]]
        if not len(kept):
            return replace(self, kept=self.kept[:1], blank=True)
        numbers, place = outputs[: len(self.fill)], np.cumsum(outputs) - 1
        return replace(
            self,
            plain=self.plain[numbers[: len(self.plain)]],
            dates=self.dates[np.isin(self.dates, columns)],
            fill=self.fill[numbers],
            gappy=place[self.gappy[numbers[self.gappy]]],
            logged=[(int(place[each[0]]), *each[1:]) for each in self.logged if numbers[each[0]]],
            powered=[(int(place[each[0]]), *each[1:]) for each in self.powered if numbers[each[0]]],
            centre=self.centre[numbers],
            scale=self.scale[numbers],
            levels=[(index, codes) for index, codes in self.levels if index in columns],
            kept=place[kept],
            bounds=None if self.bounds is None else self.bounds[:, numbers],
            wild=place[self.wild[numbers[self.wild]]],
            encodings=[encoding for encoding in self.encodings if encoding.column in columns],
        )

    def _every_origin(self) -> Ints:
        numbers = np.concatenate([self.plain, np.repeat(self.dates, len(DATE_PARTS))])
        categories = [np.full(len(codes), index) for index, codes in self.levels]
        categories += [np.full(len(each.names), each.column) for each in self.encodings]
        return np.concatenate([numbers, numbers[self.gappy], numbers[self.wild], *categories])

    def outputs(self, schema: Schema) -> list[tuple[str, float, float]]:
        """Each output's name, and the centre and scale that lead back to its own units."""
        names = schema.names
        numbers = [names[index] for index in self.plain]
        numbers += [f"{names[index]} ({part})" for index in self.dates for part in DATE_PARTS]
        flags = [f"{numbers[index]} is missing" for index in self.gappy]
        flags += [f"{numbers[index]} is wild" for index in self.wild]
        for index, codes in self.levels:
            known = dict(enumerate(schema.columns[index].levels)) | {MISSING_LEVEL: "(missing)"}
            flags += [f"{names[index]} = {known[code]}" for code in codes]
        units = np.ones(len(numbers))
        for index in np.flatnonzero(np.isin(self.plain, self.dates)).tolist():
            numbers[index], units[index] = f"{numbers[index]} (days)", 24 * MICROSECONDS_AN_HOUR
        for name, changes in (("log", self.logged), ("power", self.powered)):
            for change in changes:
                numbers[change[0]] = f"{name}({numbers[change[0]]})"
        every = list(zip(numbers, self.centre / units, self.scale / units, strict=True))
        every += [(name, 0.0, 1.0) for name in flags]
        for each in self.encodings:
            named = [f"{names[each.column]} ({name})" for name in each.names]
            every += zip(named, each.centre, each.scale, strict=True)
        return [every[index] for index in self.kept]


def prepared_width(schema: Schema, target: Target) -> int:
    """About how many outputs the columns make, for estimates of time."""
    sizes = (len(column.levels) or 1 for column in schema.columns)
    return sum(size if size <= MOST_CATEGORIES else encoded_width(target) for size in sizes)


def _numbers(coded: Floats, plain: Ints, dates: Ints) -> Floats:
    parts = []
    for index in dates:
        stamps = pd.DatetimeIndex(as_dates(coded[:, index]))
        parts += [part.to_numpy(float) for part in (stamps.month, stamps.day_of_week, stamps.hour)]
    numbers = coded.take(plain, axis=1)
    if not parts:
        return numbers
    # Stacked as rows first: filling a wide matrix column by column is several times slower.
    return np.concatenate([numbers, np.ascontiguousarray(np.array(parts).T)], axis=1)


def _one_hot(column: Floats, codes: Ints) -> Values:
    table = np.arange(MISSING_LEVEL, codes.max() + 2)[:, None] == codes
    return table.take(column.astype(np.int64) - MISSING_LEVEL, axis=0, mode="clip")


def _learn_categories(
    data: Dataset, rows: Ints, coded: Floats, numbers: Floats
) -> tuple[list[tuple[int, Ints]], list[Encoding], list[Floats]]:
    """The categories that get a 0/1 column, the target encodings, and these rows under those."""
    levels, learned = [], []
    for index in data.schema.indices("text").tolist():
        codes = coded[:, index].astype(np.int64)
        counts = np.bincount(codes - MISSING_LEVEL)
        if np.count_nonzero(counts) > MOST_CATEGORIES:
            y, groups = data.y[rows], data.groups[rows]
            learned.append(Encoding.learn(index, codes, numbers, y, groups, data.target))
            # A mean hides how a category acts with other columns, so common ones keep their own.
            counts[counts * MOST_CATEGORIES <= len(rows)] = 0
        if counts.any():
            levels.append((index, np.flatnonzero(counts) + MISSING_LEVEL))
    return levels, [encoding for encoding, _ in learned], [crossed for _, crossed in learned]


def _learn_unskewing(
    numbers: Floats, measured: Ints, how: str | None
) -> tuple[list[tuple[int, float, float]], list[tuple[int, float, float, float]]]:
    """(column, lowest, offset) for each logarithm, (column, mean, sd, lambda) for each power."""
    if how is None:
        return [], []
    skew = skews(numbers[:, measured])
    if how == "log":
        lowest = {int(i): float(numbers[:, i].min()) for i in measured[skew > SKEWED]}
        return [(i, low, 0.0 if low > 0 else 1 - low) for i, low in lowest.items()], []
    powered = []
    for index in measured[np.abs(skew) > SKEWED]:
        column = numbers[:, index]
        mean, sd = (float(moment[0]) for moment in moments(column[:, None]))
        powered.append((int(index), mean, sd, float(yeojohnson_normmax((column - mean) / sd))))
    return [], powered


def _unskew(
    numbers: Floats,
    logged: list[tuple[int, float, float]],
    powered: list[tuple[int, float, float, float]],
) -> None:
    for index, lowest, offset in logged:
        column = np.maximum(numbers[:, index], lowest)
        numbers[:, index] = np.log1p(column - lowest) if offset else np.log(column)
    for index, mean, sd, power in powered:
        with np.errstate(over="ignore"):  # clipped later
            numbers[:, index] = yeojohnson((numbers[:, index] - mean) / sd, power)
