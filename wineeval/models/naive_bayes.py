"""Gaussian naive Bayes that categories and flags do not derail."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wineeval.data.slices import slices
from wineeval.data.target import Values
from wineeval.models.estimator import EstimatorModel

_CELLS_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class NaiveBayesModel(EstimatorModel):
    def train(self, estimator: Any, x: Any, y: Values, weight: Any, device: str) -> Any:
        """In parts, since one `fit` copies the rows twice. Each part would smooth by its own
        variances, so that is done at the end."""
        smoothing, classes = estimator.var_smoothing, np.unique(y)
        estimator.set_params(var_smoothing=0)
        weight = None if weight is None else weight / weight.mean()  # it ignores tiny sums
        low, high = x.min(axis=0), x.max(axis=0)
        flags, squares, mean = np.ones(x.shape[1], bool), np.zeros(x.shape[1]), x.mean(axis=0)
        for rows in slices(len(x), _CELLS_AT_ONCE, x.shape[1]):
            part = x[rows]
            estimator.partial_fit(part, y[rows], classes, None if weight is None else weight[rows])
            flags &= ((part == low) | (part == high)).all(axis=0)
            squares += ((part - mean) ** 2).sum(axis=0)
        estimator.var_ += smoothing * (squares / len(x)).max()
        # A flag that a small class never shows has no variance there, and that class would claim
        # every row without the flag. So all classes share one variance on two-valued columns.
        estimator.var_[:, flags] = estimator.class_prior_ @ estimator.var_[:, flags]
        return estimator
