"""Folds that the user gives as `cv`: a scikit-learn splitter, or pairs of row positions."""

from typing import Any

import numpy as np
import pandas as pd

from wineeval.data.dataset import Dataset
from wineeval.data.schema import Ints
from wineeval.errors import InputError, one_line
from wineeval.protocol.folds import Fold


def given_folds(cv: Any, data: Dataset, table: pd.DataFrame | None) -> list[Fold]:
    """A split that tests a row again begins a new repeat. `table` is the user's own."""
    places = data.rows if table is None else np.flatnonzero(table.notna().any(axis=1))[data.rows]
    own = np.full(places.max() + 1 if table is None else len(table), -1)
    own[places] = np.arange(len(places))  # rows without a target stay -1
    try:
        splits = [(own[train], own[test]) for train, test in _splits(cv, data, own, table)]
    except Exception as error:
        hint = "; name them with group=" if "groups" in str(error) and not data.group_column else ""
        raise InputError(f"cv gave no splits of these rows ({one_line(error)}){hint}") from None
    folds: list[Fold] = []
    repeat, first, tested = 0, 0, np.zeros(len(places), bool)
    for index, sides in enumerate(splits):
        train, test = (side[side >= 0] for side in sides)
        if len(train) < 2 or not len(test) or np.isin(test, train).any():
            raise InputError(
                f"cv: split {index} has an empty side, or tests rows that it trains on"
            )
        if tested[test].any():
            repeat, first, tested = repeat + 1, index, np.zeros_like(tested)
        tested[test] = True
        folds.append(Fold(repeat, index - first, train, test))
    if not folds:
        raise InputError("cv holds no split")
    return folds


def _splits(cv: Any, data: Dataset, own: Ints, table: pd.DataFrame | None) -> Any:
    if not hasattr(cv, "split"):
        return cv
    x = np.empty((len(own), 0)) if table is None else table
    groups = None
    if name := data.group_column:
        # The user's own values, since some splitters go by their order.
        groups = table[name] if table is not None and name in table else data.groups[own]
    return cv.split(x, data.target.labels(data.y[own]), groups)
