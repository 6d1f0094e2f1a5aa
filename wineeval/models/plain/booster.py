"""A fitted xgboost model in xgboost's own format, which its later releases promise to read."""

import json
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wineeval.data.schema import Floats
from wineeval.libraries import imported
from wineeval.models.plain.formulas import softmax


@dataclass(eq=False)
class Boosted:
    """`model` is UBJSON. `missing` is a number that stands for a gap, if one does."""

    model: bytes
    missing: float | None = None

    def predict(self, x: Floats) -> Floats:
        return self._booster.predict(self._matrix(x))

    def predict_proba(self, x: Floats) -> Floats:
        objective = json.loads(self._booster.save_config())["learner"]["objective"]["name"]
        if objective == "multi:softmax":  # whose own answers are labels
            return softmax(self._booster.predict(self._matrix(x), output_margin=True))
        given = self.predict(x)
        return given if given.ndim == 2 else np.column_stack([1 - given, given])

    def _matrix(self, x: Floats) -> Any:
        return imported("xgboost:DMatrix")(x, missing=self.missing, nthread=1)

    @cached_property
    def _booster(self) -> Any:
        with warnings.catch_warnings(action="ignore"):  # of settings that only training uses
            return imported("xgboost:Booster")({"nthread": 1}, model_file=bytearray(self.model))
