"""`knn`, in the form in which it is saved."""

from dataclasses import dataclass
from typing import Any

from wineeval.data.target import Target, Values
from wineeval.models.estimator import EstimatorModel
from wineeval.models.model import Skipped
from wineeval.models.plain.neighbours import Neighbours


@dataclass(frozen=True)
class NeighboursModel(EstimatorModel):
    def parameter_names(self, target: Target) -> list[str]:
        return ["n_neighbors", "weights", "p"]

    def train(self, estimator: Any, x: Any, y: Values, weight: Any, device: str) -> Any:
        if weight is not None:
            raise Skipped("it takes neither sample nor class weights")
        count = min(estimator.n_neighbors, len(y))
        return Neighbours(x, y, count, estimator.weights, estimator.p)
