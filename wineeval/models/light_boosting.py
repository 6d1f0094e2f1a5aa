"""LightGBM, which adds trees until rows held out of its training stop gaining."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from lightgbm import early_stopping
lazy from lightgbm.basic import LightGBMError

from wineeval.data.schema import Ints
from wineeval.data.target import Target, Values
from wineeval.errors import InputError
from wineeval.models.estimator import EstimatorModel
from wineeval.models.model import Fitted, Params, Task, fit_sample
from wineeval.protocol.balance import BALANCINGS
from wineeval.protocol.training import Sample, Training

VALIDATION_SHARE = 0.15
FEWEST_VALIDATION_ROWS = 10
PATIENCE = 30
# Where no rows can be held out.
PLAIN_ROUNDS = 100
# Small trees do best on a few thousand rows, and would need too many rounds on more.
ROWS_TO_A_LEAF, LEAVES = 250, (8, 63)


@dataclass(frozen=True)
class LightgbmModel(EstimatorModel):
    def build(self, params: Params, target: Target) -> Any:
        """Its estimators take LightGBM's other parameters too, but list only those once set."""
        estimator = super().build({}, target).set_params(**self.defaults | params)
        return estimator.set_params(verbosity=-1, deterministic=True, force_col_wise=True)

    def check(self, params: Params, target: Target) -> None:
        """LightGBM checks values only when it trains, so it trains on four rows."""
        super().check(params, target)
        estimator = self.build(params, target)
        if not isinstance(estimator.n_estimators, int) or estimator.n_estimators < 1:
            raise InputError(f"n_estimators must be 1 or more, not {estimator.n_estimators!r}")
        estimator.set_params(n_estimators=1, n_jobs=1, objective=None, class_weight=None)
        try:
            estimator.fit(np.eye(4), np.arange(4) % 2)
        except (LightGBMError, ValueError, TypeError) as error:
            raise InputError(str(error).partition(" at /")[0].strip()) from None

    def fit_one(self, task: Task, device: str) -> Fitted:
        """Validation rows are held out first, so that balancing never touches them."""
        training, held = task.training, task.training.rows[:0]
        split = training.validation(VALIDATION_SHARE)
        if split and len(split[1]) >= FEWEST_VALIDATION_ROWS:
            training, held = split
        sample, target = training.sample(self.input), training.data.target
        watching = _watching(training, sample, held)
        sized: Params = {} if watching else {"n_estimators": PLAIN_ROUNDS}
        sized["num_leaves"] = int(np.clip(len(training.rows) // ROWS_TO_A_LEAF, *LEAVES))
        estimator = self.build(sized | task.params, target)
        self.settle(estimator, task, np.unique(sample.y))

        def train(y: Values) -> Any:
            return estimator.fit(sample.x, y, sample_weight=sample.weight, **watching)

        fitted = fit_sample(sample, target, train)
        fitted.details = {"rounds": getattr(estimator, "n_estimators_", 0)}
        if not watching:
            fitted.notes.append(f"no rows to validate on: {estimator.n_estimators} rounds")
        return fitted


def _watching(training: Training, sample: Sample, rows: Ints) -> Params:
    """The arguments that stop `fit` by these rows, weighed as the balancing weighs their levels."""
    data, y = training.data, training.data.y[rows]
    if data.target.kind == "classify":
        present = np.unique(sample.y)
        rows = rows[np.isin(y, present)]
        y = np.searchsorted(present, data.y[rows])
    weight = np.ones(len(rows)) if data.weight is None else data.weight[rows]
    if not weight.any():
        return {}
    levels, strength = data.target.levels(y), float(BALANCINGS[training.balance].strength)
    assert sample.preparer is not None
    return {
        "eval_X": sample.preparer.transform(data.x[rows]),
        "eval_y": y,
        "eval_sample_weight": [weight * np.bincount(levels)[levels] ** -strength],
        "callbacks": [early_stopping(PATIENCE, verbose=False)],
    }
