"""Gaussian naive Bayes that categories and flags do not derail."""

from dataclasses import dataclass
from typing import Any

from wineeval.data.target import Values
from wineeval.models.estimator import EstimatorModel


@dataclass(frozen=True)
class NaiveBayesModel(EstimatorModel):
    def train(self, estimator: Any, x: Any, y: Values, weight: Any, device: str) -> Any:
        """A flag that a small class never shows has no variance there, and that class would claim
        every row without the flag. So all classes share one variance on two-valued columns."""
        super().train(estimator, x, y, weight, device)
        flags = ((x == x.min(axis=0)) | (x == x.max(axis=0))).all(axis=0)
        estimator.var_[:, flags] = estimator.class_prior_ @ estimator.var_[:, flags]
        return estimator
