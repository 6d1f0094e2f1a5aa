"""Imputing, encoding and scaling, learned from training rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from wineeval.data.schema import MISSING_LEVEL, Floats, Ints, Schema
from wineeval.data.target import Target, Values
from wineeval.protocol.steps import SKEWED, Steps, correlations, skews

MOST_CATEGORIES = 32
DATE_PARTS = ("month", "weekday", "hour")
MICROSECONDS_AN_HOUR = 3.6e9


@dataclass(frozen=True)
class Preparer:
    """Turns coded rows into the matrix that models see.

    Its outputs are: the numbers (columns `plain`, then the parts of `dates`), a flag for each
    number in `gappy`, and a 0/1 column for each category in `levels`; of those, only `kept`.
    A rare or unseen category is all zeros.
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

    @classmethod
    def learn(
        cls, coded: Floats, y: Values, schema: Schema, target: Target, steps: Steps
    ) -> tuple["Preparer", Floats]:
        """The preparer, and these rows as it transforms them."""
        plain, dates = schema.indices("number", "boolean", "date"), schema.indices("date")
        numbers = _numbers(coded, plain, dates)
        gappy = np.flatnonzero(np.isnan(numbers).any(axis=0))
        fill = np.zeros(numbers.shape[1])
        fill[gappy] = np.nan_to_num(pd.DataFrame(numbers[:, gappy]).median().to_numpy(float))
        # New rows may have gaps where these have none.
        whole = np.setdiff1d(np.arange(len(fill)), gappy)
        fill[whole] = np.median(numbers[:: len(numbers) // 10_000 + 1, whole], axis=0)
        np.copyto(numbers, fill, where=np.isnan(numbers))
        measured = np.flatnonzero(np.isin(plain, schema.indices("number")))
        logged, powered = _learn_unskewing(numbers, measured, steps.unskew)
        _unskew(numbers, logged, powered)
        scale = numbers.std(axis=0)
        levels = [(int(index), _commonest(coded[:, index])) for index in schema.indices("text")]
        width = len(fill) + len(gappy) + sum(len(codes) for _, codes in levels)
        everything = cls(
            *(plain, dates, fill, gappy, logged, powered),
            *(numbers.mean(axis=0), np.where(scale > 0, scale, 1), levels, np.arange(width)),
        )
        del numbers
        x = everything.transform(coded)
        useful = x.min(axis=0) < x.max(axis=0)
        if steps.weak is not None:
            strength = np.abs(correlations(x, y, target))
            strong = strength >= min(steps.weak, strength.max())
            useful &= np.isin(everything.origins, everything.origins[strong])
        kept = np.flatnonzero(useful) if useful.any() else np.arange(1)
        return replace(everything, kept=kept), x if len(kept) == width else x[:, kept]

    def transform(self, coded: Floats) -> Floats:
        numbers = _numbers(coded, self.plain, self.dates)
        start = numbers.shape[1] + len(self.gappy)
        x = np.zeros((len(coded), start + sum(len(codes) for _, codes in self.levels)))
        gaps = np.isnan(numbers)
        x[:, numbers.shape[1] : start] = gaps[:, self.gappy]
        np.copyto(numbers, self.fill, where=gaps)
        _unskew(numbers, self.logged, self.powered)
        numbers -= self.centre
        np.divide(numbers, self.scale, out=x[:, : numbers.shape[1]])
        for index, codes in self.levels:
            x[:, start : start + len(codes)] = coded[:, index, None] == codes
            start += len(codes)
        return x if len(self.kept) == x.shape[1] else x.take(self.kept, axis=1)

    @property
    def origins(self) -> Ints:
        """The table column that each output comes from."""
        numbers = np.concatenate([self.plain, np.repeat(self.dates, len(DATE_PARTS))])
        categories = [np.full(len(codes), index) for index, codes in self.levels]
        return np.concatenate([numbers, numbers[self.gappy], *categories])[self.kept]

    def only(self, columns: tuple[int, ...]) -> "Preparer":
        """With just the outputs of these table columns; one output where they have none."""
        kept = self.kept[np.isin(self.origins, columns)]
        return replace(self, kept=kept if len(kept) else self.kept[:1])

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
        stamps = pd.to_datetime(coded[:, index], unit="us")
        parts += [getattr(stamps, part).to_numpy(float) for part in DATE_PARTS]
    numbers = coded.take(plain, axis=1)
    return np.column_stack([numbers, *parts]) if parts else numbers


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
    from scipy.stats import yeojohnson_normmax

    powered = []
    for index in measured[np.abs(skew) > SKEWED]:
        column = numbers[:, index]
        mean, sd = float(column.mean()), float(column.std())
        powered.append((int(index), mean, sd, float(yeojohnson_normmax((column - mean) / sd))))
    return [], powered


def _unskew(
    numbers: Floats,
    logged: list[tuple[int, float, float]],
    powered: list[tuple[int, float, float, float]],
) -> None:
    for index, lowest, offset in logged:
        numbers[:, index] = np.log(np.maximum(numbers[:, index], lowest) + offset)
    for index, mean, sd, power in powered:
        from scipy.stats import yeojohnson

        numbers[:, index] = yeojohnson((numbers[:, index] - mean) / sd, power)
