"""Nearest neighbours, which are their training rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

lazy from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from wineeval.data.schema import Floats
from wineeval.data.target import Values


@dataclass(eq=False)
class Neighbours:
    """`p` is the power of the Minkowski distance. Whole numbers in `y` are classes."""

    x: Floats
    y: Values
    n_neighbors: int
    weights: str
    p: float

    def predict(self, x: Floats) -> Floats:
        return self._search.predict(x)

    def predict_proba(self, x: Floats) -> Floats:
        return self._search.predict_proba(x)

    @cached_property
    def _search(self) -> Any:
        kind = KNeighborsClassifier if self.y.dtype.kind == "i" else KNeighborsRegressor
        return kind(self.n_neighbors, weights=self.weights, p=self.p).fit(self.x, self.y)
