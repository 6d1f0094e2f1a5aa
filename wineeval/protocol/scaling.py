"""What keeps a column of numbers usable: bounds on wild values, and units that suit a float32."""

import numpy as np

from wineeval.data.schema import Floats
from wineeval.data.target import Values

# A wild value is more than this many times as far from the median as any ordinary one.
WILD_JUMP = 5
_SAMPLED_ROWS = 2_000


def learn_bounds(numbers: Floats, medians: Floats) -> Floats:
    """[4, column]: the fences beyond which a value is wild, and the ordinary values' range.

    It takes an empty stretch to make a value wild, so a long tail stays as it is.
    """
    low, high = numbers.min(axis=0), numbers.max(axis=0)
    with np.errstate(over="ignore"):
        sampled = np.sort(np.abs(_sampled(numbers) - medians), axis=0)
        usual = sampled[(len(sampled) - 1) * 3 // 4]
        for index in np.flatnonzero(np.maximum(high - medians, medians - low) > WILD_JUMP * usual):
            ordinary = _ordinary(np.ascontiguousarray(numbers[:, index]), medians[index])
            low[index], high[index] = ordinary.min(), ordinary.max()
        reach = WILD_JUMP * np.maximum(high - medians, medians - low)
        return np.array([medians - reach, medians + reach, low, high])


def _ordinary(column: Floats, median: float) -> Floats:
    """Values at the median are not counted, or all that a sparse column says would be wild."""
    distances = np.abs(column - median)
    away = distances[distances > 0]
    most_wild = max(len(away) // 10, min(3, len(away) // 5))
    outer = np.sort(np.partition(away, -most_wild - 1)[-most_wild - 1 :])
    jumps = np.flatnonzero(outer[1:] > WILD_JUMP * outer[:-1])
    return column[distances <= outer[jumps[0]]] if len(jumps) else column


def tame(numbers: Floats, bounds: Floats | None) -> Values:
    """Move each wild cell to the nearer end of the ordinary range, and say which they were."""
    if bounds is None:
        return np.zeros(numbers.shape, bool)
    wild = (numbers < bounds[0]) | (numbers > bounds[1])
    if wild.any():
        np.copyto(numbers, np.clip(numbers, bounds[2], bounds[3]), where=wild)
    return wild


def float32_units(numbers: Floats) -> tuple[Floats, Floats]:
    """A centre and a scale for each column, which are 0 and 1 unless trees would lose by that.

    Trees hold a float32, and scikit-learn's take values within 1e-7 of each other for equal.
    """
    ordered = np.sort(_sampled(numbers), axis=0)
    with np.errstate(over="ignore"):
        steps = np.diff(ordered, axis=0, prepend=np.nan)
        repeats = steps == 0
        ordered[repeats] = steps[repeats] = np.nan
        middle, step = _quantile(ordered, 0.5), _quantile(steps, 0.1)
        spread = _quantile(np.abs(ordered - middle), 0.75)
    # Where the sample is constant, the few rows that differ are all there is to go by.
    flat = np.flatnonzero(np.isnan(step))
    step[flat] = spread[flat] = np.ptp(numbers[:, flat] / 2, axis=0)
    centre = np.where(step < np.abs(middle) * 2.0**-18, middle, 0)
    scale = np.maximum(np.where(step < 1e-6, step, 1), spread / 1e9)
    return centre, np.ldexp(0.5, np.frexp(scale)[1])  # a power of two divides exactly


def _sampled(numbers: Floats) -> Floats:
    return numbers[:: len(numbers) // _SAMPLED_ROWS + 1]


def _quantile(values: Floats, share: float) -> Floats:
    """Of each column, past its NaNs. numpy's `nanquantile` loops over the columns."""
    places = (share * np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)).astype(np.int64)
    return np.take_along_axis(np.sort(values, axis=0), places[None], axis=0)[0]
