"""xgboost, on the device that it really uses."""

import json
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import xgboost
lazy from xgboost.sklearn import XGBRegressor

from wineeval.data.target import Target, Values
from wineeval.errors import InputError
from wineeval.models.estimator import EstimatorModel
from wineeval.models.model import Fitted, Params, Task


@dataclass(frozen=True)
class XgboostModel(EstimatorModel):
    def parameter_names(self, target: Target) -> list[str]:
        return [name for name in super().parameter_names(target) if name != "device"]

    def check(self, params: Params, target: Target) -> None:
        """xgboost checks values only when it trains, so it trains on four rows."""
        super().check(params, target)
        estimator = self.build(params, target)
        if not isinstance(estimator.n_estimators, int | None):
            raise InputError(f"n_estimators must be a whole number, not {estimator.n_estimators!r}")
        sized = ("monotone_constraints", "interaction_constraints", "feature_weights", "objective")
        estimator.set_params(n_estimators=1, n_jobs=1, **dict.fromkeys(sized))
        try:
            estimator.fit(np.eye(4), np.arange(4) % 2)
        except (ValueError, TypeError) as error:
            raise InputError(str(error).strip().splitlines()[0]) from None

    def warm_up(self, device: str) -> None:
        xgboost.set_config(nthread=1)  # its matrices are built outside n_jobs
        estimator = XGBRegressor(n_estimators=1, n_jobs=1)
        with warnings.catch_warnings(action="ignore"):  # the error below says it
            self.train(estimator, np.eye(4), np.arange(4.0), None, device)
        if used_device(estimator) != device:
            raise InputError(
                "--device cuda: xgboost finds no CUDA card, or is a build without CUDA"
            )

    def fit_one(self, task: Task, device: str) -> Fitted:
        fitted = super().fit_one(task, device)
        if (estimator := fitted.predictor.estimator) is not None:
            fitted.device = used_device(estimator)
            if fitted.device != "cpu":
                estimator.set_params(device="cpu")  # the rows to predict are in host memory
        return fitted

    def train(self, estimator: Any, x: Any, y: Values, weight: Any, device: str) -> Any:
        return super().train(estimator.set_params(device=device), x, y, weight, device)


def used_device(estimator: Any) -> str:
    """`get_params()` says cuda even after xgboost has fallen back to the CPU."""
    config = json.loads(estimator.get_booster().save_config())
    return config["learner"]["generic_param"]["device"].partition(":")[0]
