"""The user's own weight for each row."""

import pandas as pd

from wineeval.data.columns import kind_of
from wineeval.data.schema import Floats
from wineeval.errors import InputError


def row_weights(column: pd.Series) -> Floats:
    weights = column.to_numpy(float) if kind_of(column) == "number" else None
    if weights is None or not (weights >= 0).all() or not weights.any():
        raise InputError(
            f"the weights in {column.name!r} must be numbers from 0 up, with no gap, and not all 0"
        )
    return weights
