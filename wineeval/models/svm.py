"""The SVM, with the RBF kernel worked out by matrix products where it fits in memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wineeval.data.schema import Floats
from wineeval.data.target import Values
from wineeval.models.estimator import EstimatorModel

KERNEL_CELLS = 40_000_000
# Small enough that each block is finished while it is still in the cache.
_BLOCK_CELLS = 250_000


@dataclass(frozen=True)
class SvmModel(EstimatorModel):
    def train(self, estimator: Any, x: Any, y: Values, weight: Any, device: str) -> Any:
        classify = y.dtype.kind == "i"
        centre, scale = (0.0, 1.0) if classify else (float(y.mean()), float(y.std()) or 1.0)
        targets = y if classify else (y - centre) / scale
        if estimator.kernel != "rbf" or estimator.get_params().get("probability") is True:
            fitted = super().train(estimator, x, targets, weight, device)
            return fitted if classify else Rescaled(fitted, centre, scale)
        named = {"scale": 1 / (x.shape[1] * (x.var() or 1)), "auto": 1 / x.shape[1]}
        gamma = float(named.get(estimator.gamma, estimator.gamma))
        if len(x) ** 2 <= KERNEL_CELLS:
            estimator.set_params(kernel="precomputed")
            super().train(estimator, rbf(x, x, gamma), targets, weight, device)
        else:
            super().train(estimator, x, targets, weight, device)
        parts = (x[estimator.support_], gamma, estimator.dual_coef_, estimator.intercept_)
        if classify:
            return RbfClassifier(*parts, estimator.n_support_)
        return Rescaled(RbfMachine(*parts), centre, scale)


def rbf(rows: Floats, others: Floats, gamma: float) -> Floats:
    """exp(-gamma |row - other|^2): [row, other]."""
    left = np.column_stack([rows, (rows**2).sum(axis=1), np.ones(len(rows))])
    right = gamma * np.vstack([2 * others.T, -np.ones(len(others)), -(others**2).sum(axis=1)])
    kernel = np.empty((len(rows), len(others)))
    for block in _blocks(len(rows), len(others), _BLOCK_CELLS):
        part = np.matmul(left[block], right, out=kernel[block])
        np.exp(np.minimum(part, 0, out=part), out=part)
    return kernel


def _blocks(rows: int, width: int, cells: int) -> list[slice]:
    step = max(16, cells // max(1, width))
    return [slice(start, start + step) for start in range(0, rows, step)]


@dataclass
class Rescaled:
    """A regressor that was trained on the standardised target."""

    regressor: Any
    centre: float
    scale: float

    def predict(self, x: Floats) -> Floats:
        return self.regressor.predict(x) * self.scale + self.centre


@dataclass
class RbfMachine:
    """Support vectors with scikit-learn's `dual_coef_` and `intercept_`."""

    vectors: Floats
    gamma: float
    coefficients: Floats
    intercepts: Floats

    def predict(self, x: Floats) -> Any:
        return self._sums(x)[:, 0]

    def _sums(self, x: Floats) -> Floats:
        blocks = _blocks(len(x), len(self.vectors), 4_000_000)
        sums = [self._weigh(rbf(x[block], self.vectors, self.gamma)) for block in blocks]
        return np.concatenate(sums) + self.intercepts

    def _weigh(self, kernel: Floats) -> Floats:
        return kernel @ self.coefficients.T


@dataclass
class RbfClassifier(RbfMachine):
    """One machine for each pair of classes, as in libsvm. `counts` are each class's vectors."""

    counts: Any

    def predict(self, x: Floats) -> Any:
        return self.codes_and_decisions(x)[0]

    def codes_and_decisions(self, x: Floats) -> tuple[Any, Floats]:
        """Both from one pass: the class with most votes, and scikit-learn's decision values."""
        sums = self._sums(x)  # [row, pair]
        if len(self.counts) == 2:
            return (sums[:, 0] >= 0).astype(np.int64), sums
        votes, margins = np.zeros((2, len(self.counts), len(x)))  # [class, row]
        for pair, first, second in zip(sums.T, *np.triu_indices(len(self.counts), 1), strict=True):
            votes[first] += pair > 0
            votes[second] += pair <= 0
            margins[first] += pair
            margins[second] -= pair
        return votes.argmax(axis=0), (votes + margins / (3 * (np.abs(margins) + 1))).T

    def _weigh(self, kernel: Floats) -> Floats:
        cuts = np.cumsum(self.counts)[:-1]
        pieces = zip(np.hsplit(kernel, cuts), np.hsplit(self.coefficients, cuts), strict=True)
        by_class = np.stack([part @ weights.T for part, weights in pieces])  # [class, row, other]
        first, second = np.triu_indices(len(self.counts), 1)
        return (by_class[first, :, second - 1] + by_class[second, :, first]).T
