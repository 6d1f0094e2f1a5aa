"""The models that are one formula: the dummy, linear ones and Gaussian naive Bayes."""

from dataclasses import dataclass

import numpy as np

from wineeval.data.schema import Floats


def softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


@dataclass(eq=False)
class Constant:
    """One number, or each class's probability. With a `seed` it draws a class by those."""

    values: Floats
    seed: int | None = None

    def predict(self, x: Floats) -> Floats:
        return np.full(len(x), self.values[0])

    def predict_proba(self, x: Floats) -> Floats:
        if self.seed is None:
            return np.tile(self.values, (len(x), 1))
        return np.random.RandomState(self.seed).multinomial(1, self.values, len(x)).astype(float)


@dataclass(eq=False)
class Linear:
    slopes: Floats  # [output, column]; two classes have one output
    intercepts: Floats  # [output]

    def predict(self, x: Floats) -> Floats:
        return x @ self.slopes[0] + self.intercepts[0]

    def predict_proba(self, x: Floats) -> Floats:
        logits = x @ self.slopes.T + self.intercepts
        return softmax(logits if len(self.slopes) > 1 else np.hstack([0 * logits, logits]))


@dataclass(eq=False)
class Gaussians:
    means: Floats  # [class, column]
    variances: Floats  # [class, column]
    priors: Floats  # [class]

    def predict_proba(self, x: Floats) -> Floats:
        pairs = zip(self.means, self.variances, strict=True)
        misfits = [
            ((x - mean) ** 2 / spread + np.log(spread)).sum(axis=1) for mean, spread in pairs
        ]
        with np.errstate(divide="ignore"):
            return softmax(np.log(self.priors) - np.transpose(misfits) / 2)
