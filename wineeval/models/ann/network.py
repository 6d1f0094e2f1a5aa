"""A trained network as plain arrays, so that it predicts without torch and loads anywhere."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wineeval.data.slices import slices
from wineeval.models.plain.formulas import softmax

NORM_EPSILON = 1e-5
_ROWS_AT_ONCE = 4096  # keeps a long table's activations in cache


@dataclass(eq=False)
class Network:
    """Linear, ReLU, BatchNorm for each hidden layer but the last, which has no BatchNorm."""

    weights: list[NDArray[Any]]  # each [out, in]
    biases: list[NDArray[Any]]  # each [out]
    norm_scales: list[NDArray[Any]]  # these four: [width] for each BatchNorm
    norm_shifts: list[NDArray[Any]]
    running_means: list[NDArray[Any]]
    running_variances: list[NDArray[Any]]
    n_classes: int  # 0 regresses
    target_mean: float = 0.0
    target_deviation: float = 1.0

    def predict_proba(self, x: NDArray[Any]) -> NDArray[np.float64]:
        """Probabilities [row, class] for standardised `x` [row, feature]."""
        if not self.n_classes:
            raise ValueError("a regression network has no class probabilities")
        return softmax(self._outputs(x))

    def predict(self, x: NDArray[Any]) -> NDArray[Any]:
        """Class codes, or numbers on the target's own scale: [row]."""
        outputs = self._outputs(x)  # [row, output]
        if self.n_classes:
            return outputs.argmax(axis=1)
        return outputs[:, 0] * self.target_deviation + self.target_mean

    def _outputs(self, x: NDArray[Any]) -> NDArray[np.float64]:
        outputs = np.empty((len(x), len(self.biases[-1])))  # [row, output]
        for rows in slices(len(x), _ROWS_AT_ONCE):
            outputs[rows] = self._forward(np.asarray(x[rows], dtype=np.float64))
        return outputs

    def _forward(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        for layer in range(len(self.weights) - 1):
            values = values @ self.weights[layer].T  # [row, width]
            values += self.biases[layer]
            np.maximum(values, 0, out=values)
            if layer < len(self.norm_scales):
                deviation = np.sqrt(self.running_variances[layer] + NORM_EPSILON)  # [width]
                values -= self.running_means[layer]
                values *= self.norm_scales[layer] / deviation
                values += self.norm_shifts[layer]
        return values @ self.weights[-1].T + self.biases[-1]
