"""Support vector machines, with their kernels worked out by matrix products."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from wineeval.data.schema import Floats
from wineeval.data.slices import slices

# Small enough that each block is finished while it is still in the cache.
_BLOCK_CELLS = 250_000
_KERNEL_CELLS = 4_000_000
_LEAST_PROBABILITY = 1e-7


def rbf(rows: Floats, others: Floats, gamma: float) -> Floats:
    """exp(-gamma |row - other|^2): [row, other]. Of rows with themselves, half is a mirror."""
    left = np.column_stack([rows, (rows**2).sum(axis=1), np.ones(len(rows))])
    right = gamma * np.vstack([2 * others.T, -np.ones(len(others)), -(others**2).sum(axis=1)])
    kernel = np.empty((len(rows), len(others)))
    for block in slices(len(rows), _BLOCK_CELLS, len(others)):
        known = block.start if rows is others else 0
        part = left[block] @ right[:, known:]
        kernel[block, known:] = np.exp(np.minimum(part, 0, out=part), out=part)
        if rows is others:
            kernel[known:, block] = part.T
    return kernel


@dataclass(eq=False)
class Rescaled:
    """A regressor that was trained on the standardised target."""

    regressor: Any
    centre: float
    scale: float

    def predict(self, x: Floats) -> Floats:
        return self.regressor.predict(x) * self.scale + self.centre


@dataclass(eq=False)
class Machine:
    """Support vectors with scikit-learn's `dual_coef_` and `intercept_`, and its kernel."""

    vectors: Floats
    gamma: float
    coefficients: Floats
    intercepts: Floats
    _: KW_ONLY
    kernel: str = "rbf"
    degree: int = 3
    coef0: float = 0.0

    def predict(self, x: Floats) -> Any:
        return self._sums(x)[:, 0]

    def _sums(self, x: Floats) -> Floats:
        blocks = slices(len(x), _KERNEL_CELLS, len(self.vectors))
        sums = [self._weigh(self._kernel(x[block])) for block in blocks]
        return np.concatenate(sums) + self.intercepts

    def _kernel(self, x: Floats) -> Floats:
        if self.kernel == "rbf":
            return rbf(x, self.vectors, self.gamma)
        products = x @ self.vectors.T
        if self.kernel == "linear":
            return products
        shifted = self.gamma * products + self.coef0
        return shifted**self.degree if self.kernel == "poly" else np.tanh(shifted)

    def _weigh(self, kernel: Floats) -> Floats:
        return kernel @ self.coefficients.T


@dataclass(eq=False)
class Voting(Machine):
    """One machine for each pair of classes, as in libsvm. `counts` are each class's vectors."""

    counts: Any
    break_ties: bool = False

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
        decisions = votes + margins / (3 * (np.abs(margins) + 1))
        return (decisions if self.break_ties else votes).argmax(axis=0), decisions.T

    def _weigh(self, kernel: Floats) -> Floats:
        cuts = np.cumsum(self.counts)[:-1]
        pieces = zip(np.hsplit(kernel, cuts), np.hsplit(self.coefficients, cuts), strict=True)
        by_class = np.stack([part @ weights.T for part, weights in pieces])  # [class, row, other]
        first, second = np.triu_indices(len(self.counts), 1)
        return (by_class[first, :, second - 1] + by_class[second, :, first]).T


@dataclass(eq=False, kw_only=True)
class Platt(Voting):
    """With libsvm's probabilities: a sigmoid for each pair, coupled as by Wu, Lin and Weng."""

    slopes: Floats  # [pair]
    offsets: Floats  # [pair]

    def predict_proba(self, x: Floats) -> Floats:
        k = len(self.counts)
        sums = self._sums(x) * (-1 if k == 2 else 1)  # scikit-learn turns a lone machine round
        wins = (1 - np.tanh((sums * self.slopes + self.offsets) / 2)) / 2  # [row, pair]
        beats, (first, second) = np.zeros((len(x), k, k)), np.triu_indices(k, 1)
        beats[:, first, second] = np.clip(wins, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        beats[:, second, first] = 1 - beats[:, first, second]
        q = (beats**2).sum(axis=1)[:, None] * np.eye(k) - beats * beats.mT  # [row, class, class]
        p = np.full((len(x), k), 1 / k)

        def slack() -> Floats:
            qp = np.matvec(q, p)
            return np.vecdot(p, qp)[:, None] - qp

        for _ in range(max(100, k)):
            if not (unsettled := np.abs(slack()).max(axis=1) >= 0.005 / k).any():
                break
            for label in range(k):
                p[:, label] += unsettled * slack()[:, label] / q[:, label, label]
                p /= p.sum(axis=1, keepdims=True)
        return p
