"""A fitted estimator with its preparation: coded rows in, answers in the data set's terms out."""

import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from wineeval.data.dataset import Dataset
from wineeval.data.schema import Floats, Ints, Schema
from wineeval.models.handover import Handover
from wineeval.models.stand_ins import with_stand_ins, without_stand_ins
from wineeval.protocol.outcome import Output
from wineeval.protocol.prepare import Preparer

# What a model that works in float32 may be off by.
_ROUNDING = 1e-4


@dataclass(frozen=True)
class Predictor:
    """The estimator's rows come from `preparer` or, if it takes the user's table, `handover`.

    Its class i is the data set's class `present[i]`, and it calls that `labels[i]` or else i.
    Where training saw one class there is no estimator. `by_argmax` says that `predict` would only
    repeat `predict_proba`.
    """

    estimator: Any
    preparer: Preparer | None
    n_classes: int
    present: Ints
    by_argmax: bool = False
    handover: Handover | None = None
    labels: list[Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """skorch's own pickles do not load under every release of torch."""
        if self.estimator is None or "skorch" not in sys.modules:
            return Predictor, (*vars(self).values(),)
        return _with_estimator, (with_stand_ins(self.estimator), replace(self, estimator=None))

    def in_its_class_order(self) -> Predictor:
        """Its scores come in the order of its `classes_`, which is sorted if it does not say."""
        if self.labels is None:
            return self
        own = np.asarray(getattr(self.estimator, "classes_", ())).tolist()
        if len(own) != len(self.labels) or any(label not in own for label in self.labels):
            own = sorted(self.labels)
        order = [self.labels.index(label) for label in own]
        return replace(self, present=self.present[order], labels=[self.labels[i] for i in order])

    def columns(self, schema: Schema) -> set[str]:
        """The names of those that its answers depend on."""
        if self.handover:
            return {column.read.name for column in self.handover.needed}
        names = schema.names
        return {names[index] for index in self.preparer.origins} if self.preparer else {*names}

    def table(self, data: Dataset, rows: Ints) -> pd.DataFrame | None:
        """What `predict` needs of these rows besides their codes."""
        return data.own.frame.take(rows) if self.handover and data.own else None

    def predict_rows(self, data: Dataset, rows: Ints) -> Output:
        return self.predict(data.x[rows], data.schema, self.table(data, rows))

    def predict(self, coded: Floats, schema: Schema, table: pd.DataFrame | None = None) -> Output:
        if self.handover is None:  # a model of format 1 may have no preparer either
            x = self.preparer.transform(coded) if self.preparer else schema.frame(coded)
            return self._answers(x)
        assert table is not None
        try:
            return self._answers(self.handover.apply(table, coded, schema))
        except Exception:  # new rows may have gaps where training had none
            if self.handover.is_filled or not table.isna().any(axis=None):
                raise
        return self._answers(replace(self.handover, is_filled=True).apply(table, coded, schema))

    def _answers(self, x: Any) -> Output:
        if not self.n_classes:
            return Output(_checked(self.estimator.predict(x), len(x)))
        if self.estimator is None:
            return Output.of_probabilities(self._widened(np.ones((len(x), 1)), 0))
        if hasattr(self.estimator, "predict_proba"):
            given = _probabilities(self.estimator.predict_proba(x), len(x), len(self.present))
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
        answers = self.estimator.predict(x)
        if self.labels is not None:
            places = {label: place for place, label in enumerate(self.labels)}
            answers = [places.get(label, -1) for label in np.ravel(answers).tolist()]
        codes = _checked(answers, len(x))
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


def _with_estimator(estimator: Any, predictor: Predictor) -> Predictor:
    return replace(predictor, estimator=without_stand_ins(estimator))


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
