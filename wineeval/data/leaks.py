"""Columns that would flatter every model: one that holds the answer, and a date that drifts."""

import numpy as np
import pandas as pd

from wineeval.data.schema import Floats, Ints
from wineeval.data.shuffle import shuffled
from wineeval.data.target import Target, Values

SAMPLE_ROWS = 5_000
FEWEST_ROWS = 20
GIVEN_AWAY = 0.99


def giveaways(coded: Floats, y: Values, target: Target, rows: Ints) -> list[int]:
    """Columns by which alone `rows`, which hold no copies, sort into their targets."""
    rows = rows[shuffled(len(rows), 0)[:SAMPLE_ROWS]]
    if len(rows) < FEWEST_ROWS:
        return []
    sample, values = coded[rows], _comparable(y[rows], target)
    return [index for index, column in enumerate(sample.T) if _tells(column, values, target)]


def drifts(time: Floats, y: Values, target: Target) -> bool:
    """Whether rows that are neighbours in time have clearly similar targets."""
    if len(y) < FEWEST_ROWS:
        return False
    # Shuffled first, so that the file's order within one day counts for nothing.
    order = shuffled(len(y), 0)
    order = order[np.argsort(time[order], kind="stable")]
    return _likeness(_comparable(y[order], target), target) > max(0.1, 3 / np.sqrt(len(y)))


def orders_rows(time: Floats) -> bool:
    """Whether the rows run forward or backward in time, if only shop by shop."""
    steps = np.diff(time[~np.isnan(time)])
    forward, backward = (steps > 0).sum(), (steps < 0).sum()
    return bool(forward + backward >= 10 and min(forward, backward) <= 0.15 * (forward + backward))


def _comparable(y: Values, target: Target) -> Values:
    return y if target.kind == "classify" else pd.Series(y).rank().to_numpy()


def _tells(column: Floats, values: Values, target: Target) -> bool:
    order = np.argsort(column, kind="stable")
    column, values = column[order], values[order]
    if _likeness(values, target, forgive=True) >= GIVEN_AWAY:
        return True
    # Categories have no order, so there only rows that share a value are compared.
    tied = column[1:] == column[:-1]
    enough = tied.mean() >= 0.8 and tied.sum() >= FEWEST_ROWS
    return bool(enough and _likeness(values, target, pairs=tied) >= GIVEN_AWAY)


def _likeness(
    values: Values, target: Target, forgive: bool = False, pairs: Values | None = None
) -> float:
    """1 when neighbours are alike, 0 when they are no more alike than any two rows.

    `forgive` overlooks the changes that even a perfect order has. `pairs` picks the neighbours.
    """
    steps = np.diff(values) if pairs is None else np.diff(values)[pairs]
    if target.kind == "regress":
        changes = (steps**2).sum() - (forgive and (np.diff(np.sort(values)) ** 2).sum())
        expected = 2 * values.var() * len(steps)
    else:
        counts = np.bincount(values)
        changes = (steps != 0).sum() - forgive * ((counts > 0).sum() - 1)
        expected = len(steps) * (1 - (counts**2).sum() / len(values) ** 2)
        if expected < 2 * (counts > 0).sum() + 4:
            return 0.0
    return float(1 - changes / expected) if expected else 0.0
