"""What is typical of a training column, and whether new rows can be the same quantity."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wineeval.data.columns import kind_of
from wineeval.data.schema import Column, Floats
from wineeval.wording import counted, listed

# So few rows may all be unusual by chance, so they are never refused.
FEW_ROWS = 5
_SAMPLE_ROWS = 5_000
# An honest sample is refused with a chance below e to the minus this, for each column.
_SURPRISE = 14


@dataclass(frozen=True)
class Shift:
    """What is odd about a column of new rows. If it `is_other`, it is not what was learned."""

    what: str
    is_other: bool = False


def typical_of(values: pd.Series) -> dict[str, float]:
    """For text, `novel` is the share of new labels to expect: that of the labels seen only once.

    For numbers, `small` and `large` hold 98% of the sizes other than zero, and `size` is their
    median. `values` counts the distinct ones. `trend` is the correlation with the row number, and
    `memory` that with the row before.
    """
    typical = {"rows": float(values.count()), "gaps": 1 - values.count() / len(values)}
    if kind_of(values) == "text":
        typical["novel"] = (values.value_counts() == 1).sum() / max(1, typical["rows"])
    elif kind_of(values) == "number" and typical["rows"]:
        numbers = _present(values)
        sample = numbers[:: 1 + len(numbers) // _SAMPLE_ROWS]
        sizes = abs(sample[sample != 0]) if sample.any() else np.zeros(1)
        small, size, large = np.quantile(sizes, [0.01, 0.5, 0.99], method="nearest")
        ranks = np.searchsorted(np.sort(sample), sample)
        typical |= {"low": numbers.min(), "high": numbers.max(), "spread": _spread(sample)}
        typical |= {"small": small, "size": size, "large": large, "values": len(set(sample))}
        typical["trend"] = _correlation(ranks, np.arange(len(ranks)))
        typical["memory"] = _correlation(ranks[1:], ranks[:-1])
    return {name: float(value) for name, value in typical.items()}


def shift_of(values: pd.Series, column: Column) -> Shift | None:
    if not values.count():
        if column.typical["gaps"] ** (len(values) / FEW_ROWS) > 1e-3:
            return None
        return Shift("is empty", len(values) > FEW_ROWS)
    if column.kind == "text":
        return _new_labels(values, column)
    return _new_numbers(_present(values), column.typical) if "low" in column.typical else None


def likelier_scale(values: pd.Series, scale: float, typical: dict[str, float]) -> float | None:
    """`scale` or 1, whichever gives the training sizes. None if a few rows do so under both."""
    sizes = abs(_present(values))
    if not sizes.any() or not typical.get("size"):
        return 1
    size = float(np.median(sizes[sizes != 0]))
    usual = [f for f in (1, scale) if typical["small"] <= round(size * f, 12) <= typical["large"]]
    if len(usual) == 2 and len(sizes) <= FEW_ROWS:
        return None
    return min(usual or (1, scale), key=lambda f: abs(math.log(size * f / typical["size"])))


def _new_labels(values: pd.Series, column: Column) -> Shift | None:
    counts = values.value_counts()
    new = counts[~counts.index.isin(column.levels) & (counts > 0)]
    if new.empty:
        return None
    rows, share = int(counts.sum()), new.sum() / counts.sum()
    expected = column.typical["novel"] + 1 / (column.typical["rows"] + 1)
    # One new label, such as a new shop's, may well fill a few rows more.
    is_many = rows > (FEW_ROWS if len(new) > 1 else 2 * FEW_ROWS)
    is_other = is_many and share >= 0.8 and _is_surprising(share, rows, 2 * expected)
    what = f"has a new label in {new.sum():,} of {counted(rows, 'row')}"
    known = f", where training had {listed(map(repr, column.levels), 3)}" * bool(is_other)
    return Shift(f"{what} ({listed(map(repr, new.index), 3)}){known}", is_other)


def _new_numbers(numbers: Floats, typical: dict[str, float]) -> Shift | None:
    low, high, sizes = typical["low"], typical["high"], abs(numbers)
    odd = (numbers < low) | (numbers > high)
    outside = int(odd.sum())
    if typical["memory"] < 0.8:  # else some run of the training rows lies at either end
        odd |= sizes > 2 * typical["large"]
    odd |= sizes < typical["small"] / 2 if abs(typical["trend"]) < 0.9 else False
    is_zero = (numbers == 0) & (low <= 0 <= high)  # zero is zero in any unit
    rows = int((~is_zero).sum())
    share = odd[~is_zero].sum() / max(1, rows)
    expected = 0.05 + 4 / typical["rows"]
    trained = f"{low:.6g} to {high:.6g}"
    if (
        rows > FEW_ROWS
        and share >= 0.4
        and _is_surprising(share, rows, expected)
        and not _goes_on(numbers, typical)
    ):
        ranges = f"{numbers.min():.6g} to {numbers.max():.6g}, where training had {trained}"
        return Shift(f"seems to be in other units: it runs from {ranges}", True)
    what = f"is outside the training range, {trained}, in {counted(outside, 'row')}"
    return Shift(what) if outside else None


def _goes_on(numbers: Floats, typical: dict[str, float]) -> bool:
    """Whether the numbers carry on where training stopped, as a counter, year or price does."""
    low, high, middle = typical["low"], typical["high"], float(np.median(numbers))
    span, is_up = high - low, middle > high
    # Other units stretch the spread as well; so does growth, but less.
    stretch = _spread(numbers) / (typical["spread"] or 1)
    is_stretched = stretch > (3 if typical["trend"] > 0.5 else 1.3)
    if low <= middle <= high:
        return typical["values"] > 2 and 0.2 < stretch < (3 if typical["trend"] > 0.5 else 1.8)
    edge = high if is_up else low
    if abs(middle - edge) <= 0.15 * abs(edge) and 0.8 < abs(middle) / (typical["size"] or 1) < 1.25:
        return True  # no two units are so alike
    gap = numbers.min() - high if is_up else low - numbers.max()
    if typical["trend"] * (1 if is_up else -1) > 0.9:
        return abs(middle - edge) <= 10 * span and (is_up or middle > edge / 3 or middle < 0)
    # Units that shrink the spread cannot be told by it, but they end nearer to zero.
    may_move = is_up or (typical["memory"] > 0.8 and not 0 < middle < edge / 3)
    return bool(may_move and typical["values"] > 2 and gap <= span / 2 and not is_stretched)


def _is_surprising(share: float, rows: int, expected: float) -> bool:
    """By Chernoff's bound on a share of independent rows."""
    if share <= expected:
        return False
    rest = (1 - share) * math.log((1 - share) / (1 - expected)) if share < 1 else 0
    return rows * (share * math.log(share / expected) + rest) > _SURPRISE


def _present(values: pd.Series) -> Floats:
    numbers = values.to_numpy(float, na_value=np.nan)
    return numbers[~np.isnan(numbers)]


def _spread(numbers: Floats) -> float:
    low, high = np.quantile(numbers, [0.05, 0.95], method="nearest")
    return min(float(high) - float(low), np.finfo(float).max)


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.corrcoef(a, b)[0, 1]) if len(a) > 2 and np.ptp(a) and np.ptp(b) else 0
