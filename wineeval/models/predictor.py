"""A fitted estimator with its preparation: coded rows in, answers in the data set's terms out."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wineeval.data.schema import Floats, Ints, Schema
from wineeval.protocol.outcome import Output
from wineeval.protocol.prepare import Preparer

# What a model that works in float32 may be off by.
_ROUNDING = 1e-4


@dataclass(frozen=True)
class Predictor:
    """`preparer` is None for an estimator that takes the raw table.

    The estimator's class i is the data set's class `present[i]`; where training saw one class
    there is no estimator. `by_argmax` says that `predict` would only repeat `predict_proba`.
    """

    estimator: Any
    preparer: Preparer | None
    n_classes: int
    present: Ints
    by_argmax: bool = False

    def predict(self, coded: Floats, schema: Schema) -> Output:
        x = schema.frame(coded) if self.preparer is None else self.preparer.transform(coded)
        if not self.n_classes:
            return Output(_checked(self.estimator.predict(x), len(coded)))
        if self.estimator is None:
            return Output.of_probabilities(self._widened(np.ones((len(coded), 1)), 0))
        if hasattr(self.estimator, "predict_proba"):
            given = _probabilities(self.estimator.predict_proba(x), len(coded), len(self.present))
            scores = self._widened(given, 0)
            return Output(scores.argmax(axis=1) if self.by_argmax else self._hard(x), scores, True)
        if hasattr(self.estimator, "codes_and_decisions"):
            codes, values = self.estimator.codes_and_decisions(x)
            return Output(self.present[codes], self._decisions(values))
        one_against_one = getattr(self.estimator, "decision_function_shape", "") == "ovo"
        if one_against_one or not hasattr(self.estimator, "decision_function"):
            return Output(self._hard(x))
        return Output(self._hard(x), self._decisions(self.estimator.decision_function(x)))

    def _hard(self, x: Any) -> Ints:
        codes = _checked(self.estimator.predict(x), len(x))
        if not np.isin(codes, np.arange(len(self.present))).all():
            raise ValueError("predict gave values that are not among the labels passed to fit")
        return self.present[codes.astype(np.int64)]

    def _decisions(self, given: Any) -> Floats | None:
        values = np.asarray(given, float).reshape(len(given), -1)
        if values.shape[1] == 1:
            values = np.hstack([-values, values])
        if values.shape[1] != len(self.present):
            return None
        return self._widened(values, np.finfo(np.float32).min)

    def _widened(self, scores: Floats, absent: Any) -> Floats:
        wide = np.full((len(scores), self.n_classes), absent, float)
        wide[:, self.present] = scores
        return wide


def _probabilities(values: Any, *shape: int) -> Floats:
    array = _checked(values, *shape)
    if (outside := array[(array < -_ROUNDING) | (array > 1 + _ROUNDING)]).size:
        raise ValueError(f"predict_proba gave values outside 0 to 1, such as {outside[0]:.4g}")
    sums = array.sum(axis=1)
    if (wrong := sums[np.abs(sums - 1) > _ROUNDING]).size:
        raise ValueError(f"predict_proba gave a row that sums to {wrong[0]:.4g}, not to 1")
    return array.clip(0, 1)


def _checked(values: Any, *shape: int) -> Floats:
    array = np.asarray(values, float)
    if array.shape not in (shape, (*shape, 1)):
        raise ValueError(f"the model's answers have shape {array.shape}, not {shape}")
    if not np.isfinite(array).all():
        raise ValueError("the model's answers hold NaN or infinity")
    return array.reshape(shape)
