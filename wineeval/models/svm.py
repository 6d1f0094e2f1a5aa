"""The SVM, with the RBF kernel worked out by matrix products where it fits in memory."""

from dataclasses import dataclass
from typing import Any

from wineeval.data.target import Values
from wineeval.models.estimator import EstimatorModel
from wineeval.models.plain.kernels import Machine, Rescaled, Voting, rbf

KERNEL_CELLS = 40_000_000


@dataclass(frozen=True)
class SvmModel(EstimatorModel):
    def train(self, estimator: Any, x: Any, y: Values, weight: Any, device: str) -> Any:
        classify = y.dtype.kind == "i"
        centre, scale = (0.0, 1.0) if classify else (float(y.mean()), float(y.std()) or 1.0)
        targets = y if classify else (y - centre) / scale
        named = {"scale": 1 / (x.shape[1] * (x.var() or 1)), "auto": 1 / x.shape[1]}
        gamma = float(named.get(estimator.gamma, estimator.gamma))
        estimator.set_params(gamma=gamma)
        if estimator.kernel != "rbf" or estimator.get_params().get("probability") is True:
            fitted = super().train(estimator, x, targets, weight, device)
            return fitted if classify else Rescaled(fitted, centre, scale)
        if len(x) ** 2 <= KERNEL_CELLS:
            estimator.set_params(kernel="precomputed")
            super().train(estimator, rbf(x, x, gamma), targets, weight, device)
        else:
            super().train(estimator, x, targets, weight, device)
        parts = (x[estimator.support_], gamma, estimator.dual_coef_, estimator.intercept_)
        if classify:
            return Voting(*parts, estimator.n_support_)
        return Rescaled(Machine(*parts), centre, scale)
