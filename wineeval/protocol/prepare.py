"""Imputing, encoding and scaling, learned from training rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
lazy from scipy.stats import yeojohnson, yeojohnson_normmax

from wineeval.data.schema import MISSING_LEVEL, Floats, Ints, Schema, as_dates
from wineeval.data.target import Target, Values
from wineeval.protocol.steps import SKEWED, Steps, correlations, moments, skews

MOST_CATEGORIES = 32
DATE_PARTS = ("month", "weekday", "hour")
MICROSECONDS_AN_HOUR = 3.6e9
# In standard deviations: a new row's wild value, and its square, still fit a float32.
FURTHEST = 1e15


@dataclass(frozen=True)
class Preparer:
    """Turns coded rows into the matrix that models see.

    Its outputs are: the numbers (columns `plain`, then the parts of `dates`), a flag for each
    number in `gappy`, and a 0/1 column for each category in `levels`; of those, only `kept`.
    A rare or unseen category is all zeros. So is the one output of a `blank` preparer.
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

    @classmethod
    def learn(
        cls, coded: Floats, y: Values, schema: Schema, target: Target, steps: Steps
    ) -> tuple[Preparer, Floats]:
        """The preparer, and these rows as it transforms them."""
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
        measured = np.flatnonzero(np.isin(plain, schema.indices("number")))
        logged, powered = _learn_unskewing(numbers, measured, steps.unskew)
        _unskew(numbers, logged, powered)
        levels = [(int(index), _commonest(coded[:, index])) for index in schema.indices("text")]
        width = len(fill) + len(gappy) + sum(len(codes) for _, codes in levels)
        everything = cls(
            *(plain, dates, fill, gappy, logged, powered),
            *(*moments(numbers), levels, np.arange(width)),
        )
        x = everything._assemble(coded, numbers, gaps)
        del numbers
        useful = x.min(axis=0) < x.max(axis=0)
        if steps.weak is not None:
            strength = np.abs(correlations(x, y, target))
            strong = strength >= min(steps.weak, strength.max())
            useful &= np.isin(everything.origins, everything.origins[strong])
        if not useful.any():
            return replace(everything, kept=np.arange(1), blank=True), np.zeros((len(x), 1))
        preparer = replace(everything, kept=np.flatnonzero(useful))
        return preparer, x if useful.all() else x.take(preparer.kept, axis=1)

    def transform(self, coded: Floats) -> Floats:
        if self.blank:
            return np.zeros((len(coded), 1))
        numbers = _numbers(coded, self.plain, self.dates)
        gaps = np.isnan(numbers)
        np.copyto(numbers, self.fill, where=gaps)
        _unskew(numbers, self.logged, self.powered)
        return self._assemble(coded, numbers, gaps)

    def _assemble(self, coded: Floats, numbers: Floats, gaps: Values) -> Floats:
        """The kept outputs, always in C order: layout changes rounding. Uses up `numbers`."""
        with np.errstate(over="ignore"):
            numbers -= self.centre
            numbers /= self.scale
        np.clip(numbers, -FURTHEST, FURTHEST, out=numbers)
        flags = [gaps[:, self.gappy]]
        flags += [_one_hot(coded[:, index], codes) for index, codes in self.levels]
        width = numbers.shape[1]
        split = int(np.searchsorted(self.kept, width))
        x = np.empty((len(coded), len(self.kept)))
        x[:, :split] = numbers if split == width else numbers.take(self.kept[:split], axis=1)
        every = np.hstack(flags)
        is_whole = every.shape[1] == len(self.kept) - split
        x[:, split:] = every if is_whole else every.take(self.kept[split:] - width, axis=1)
        return x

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
        )

    def _every_origin(self) -> Ints:
        numbers = np.concatenate([self.plain, np.repeat(self.dates, len(DATE_PARTS))])
        categories = [np.full(len(codes), index) for index, codes in self.levels]
        return np.concatenate([numbers, numbers[self.gappy], *categories])

    def outputs(self, schema: Schema) -> list[tuple[str, float, float]]:
        """Each output's name, and the centre and scale that lead back to its own units."""
        names = schema.names
        numbers = [names[index] for index in self.plain]
        numbers += [f"{names[index]} ({part})" for index in self.dates for part in DATE_PARTS]
        flags = [f"{numbers[index]} is missing" for index in self.gappy]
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
        return [every[index] for index in self.kept]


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


def _commonest(column: Floats) -> Ints:
    counts = np.bincount(column.astype(np.int64) - MISSING_LEVEL)
    commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
    return np.sort(commonest[counts[commonest] > 0]) + MISSING_LEVEL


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
