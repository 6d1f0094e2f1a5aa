"""Optional preparation steps, and the statistics that they and `explore` share."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wineeval.data.schema import Floats, Ints
from wineeval.data.target import Target, Values
from wineeval.errors import InputError, require_known
from wineeval.options import number, parsed, whole

STEPS = {
    "none": "impute, encode and standardise only",
    "outliers": "outliers:K drops training rows outside the IQR fences in more than K features (2)",
    "weak": "weak:R drops features whose |r| with the target is below R (0.1)",
    "log": "takes the logarithm of features whose skew is above 1",
    "power": "Yeo-Johnson transform of features whose |skew| is above 1",
}
SKEWED = 1.0


@dataclass(frozen=True)
class Steps:
    outliers: int | None = None
    weak: float | None = None
    unskew: str | None = None

    @classmethod
    def parse(cls, preparation: str) -> Steps:
        """From a name such as `outliers:2+weak:0.1+log`."""
        pairs = [step.strip().partition(":")[::2] for step in preparation.split("+")]
        given = dict(pairs)
        require_known("preparation step", given, STEPS)
        if len(given) < len(pairs):
            raise InputError(f"--prepare: {preparation} repeats a step; a comma compares two")
        if "log" in given and "power" in given:
            raise InputError("--prepare: log and power both undo skew; compare them as log,power")
        if extra := [name for name in ("none", "log", "power") if given.get(name)]:
            raise InputError(f"--prepare: {extra[0]} takes no value")
        return cls(
            parsed("prepare", whole(0), given["outliers"] or 2) if "outliers" in given else None,
            parsed("prepare", number(0, 1), given["weak"] or 0.1) if "weak" in given else None,
            next((name for name in ("log", "power") if name in given), None),
        )


def outside_fences(numbers: Floats) -> NDArray[np.bool_]:
    """The cells more than 1.5 IQR beyond their column's quartiles."""
    if not numbers.size:
        return np.zeros(numbers.shape, bool)
    low, high = pd.DataFrame(numbers).quantile([0.25, 0.75]).to_numpy(float)
    reach = 1.5 * (high - low)
    return (numbers < low - reach) | (numbers > high + reach)


def inliers(numbers: Floats, y: Values, target: Target, most: int) -> Ints:
    """Rows outside the fences in at most `most` columns. A class is never dropped whole."""
    kept = outside_fences(numbers).sum(axis=1) <= most
    if target.kind == "classify":
        kept |= ~np.isin(y, y[kept])
    return np.flatnonzero(kept)


def magnitudes(numbers: Floats) -> Floats:
    """A power of two near each column's largest size. Dividing by it is exact, and keeps squares
    from overflowing or vanishing."""
    largest = np.fmax(np.fmax.reduce(numbers, initial=0), -np.fmin.reduce(numbers, initial=0))
    return np.ldexp(0.5, np.frexp(largest)[1])


def moments(numbers: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and standard deviation; a constant column's are its value and 1."""
    unit = magnitudes(numbers)
    moved = numbers / unit
    first = moved[0].copy()
    moved -= first
    mean = moved.mean(axis=0)
    moved -= mean
    spread = np.sqrt(np.einsum("ij,ij->j", moved, moved) / len(moved)) * unit
    return (first + mean) * unit, np.where(spread > 0, spread, 1)


def skews(numbers: Floats) -> Floats:
    return np.nan_to_num(pd.DataFrame(numbers / magnitudes(numbers)).skew().to_numpy(float))


def correlations(x: Floats, y: Values, target: Target) -> Floats:
    """Each column's r with the target; with unordered classes, its largest |r| with any class."""
    centred = x / magnitudes(x)
    centred -= centred.mean(axis=0)
    spread = np.sqrt((centred**2).sum(axis=0))
    if target.kind == "regress" or target.ordered or target.n_classes == 2:
        numbers = target.as_numbers(y)
        numbers = numbers - numbers.mean()
        products = numbers @ centred / (np.sqrt(numbers @ numbers) or 1)
    else:
        counts = np.bincount(y)
        sums = np.zeros((len(counts), x.shape[1]))
        np.add.at(sums, y, centred)
        class_spread = np.sqrt(np.maximum(counts * (1 - counts / len(y)), 1e-12))
        products = np.abs(sums / class_spread[:, None]).max(axis=0)
    return products / np.where(spread > 0, spread, 1)
