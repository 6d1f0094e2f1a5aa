"""A fitted LightGBM model in LightGBM's own text format."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from wineeval.data.schema import Floats
from wineeval.libraries import imported


@dataclass(eq=False)
class LightBoosted:
    model: bytes

    def predict(self, x: Floats) -> Floats:
        return np.asarray(self._booster.predict(x, num_threads=1))

    def predict_proba(self, x: Floats) -> Floats:
        given = self.predict(x)
        return given if given.ndim == 2 else np.column_stack([1 - given, given])

    @cached_property
    def _booster(self) -> Any:
        return imported("lightgbm:Booster")(model_str=self.model.decode())
