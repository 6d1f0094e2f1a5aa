"""`ordinal-forest`: a regression forest on class ranks, cut so that each class keeps its share."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from wineeval.data.copies import first_of_each, identical_rows, same_in_both
from wineeval.data.target import Target, Values
from wineeval.models.estimator import EstimatorModel
from wineeval.models.model import Fitted, Task
from wineeval.models.plain.trees import CutRegressor

_FIXED = ("bootstrap", "oob_score")


@dataclass(frozen=True)
class OrdinalForestModel(EstimatorModel):
    def unsuited(self, target: Target, balance: str) -> str | None:
        if target.kind != "classify" or not (target.ordered or target.n_classes == 2):
            return "it needs ordered classes (--order)"
        return None if balance == "none" else "it cuts at the class shares, so takes no balancing"

    def parameter_names(self, target: Target) -> list[str]:
        return [name for name in super().parameter_names(target) if name not in _FIXED]

    def fit_one(self, task: Task, device: str) -> Fitted:
        """On one row of each set of copies: a twin in the bag would spoil out-of-bag values."""
        training = task.training
        data, rows = training.data, training.rows
        twins = same_in_both(data.groups[rows], identical_rows(data.x[rows]))
        sets = same_in_both(twins, pd.factorize(data.y[rows])[0])
        if (weight := data.weight) is not None:  # copies weigh the same
            sets = same_in_both(sets, pd.factorize(weight[rows])[0])
        distinct = rows[first_of_each(sets)]
        training = replace(training, key=(*training.key, "distinct"), rows=distinct)
        return super().fit_one(replace(task, training=training), device)

    def train(self, estimator: Any, x: Any, y: Values, weight: Any, device: str) -> Any:
        estimator.fit(x, y.astype(float), sample_weight=weight)
        sizes = np.bincount(y, weight)
        weighted: Any = {} if weight is None else {"weights": weight, "method": "inverted_cdf"}
        shares = np.cumsum(sizes)[:-1] / sizes.sum()
        return CutRegressor(estimator, np.quantile(estimator.oob_prediction_, shares, **weighted))
