"""Metrics from outside: a user's function, or a scorer of scikit-learn's."""

import inspect
import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
lazy from sklearn.utils import ClassifierTags, RegressorTags, Tags, TargetTags

from wineeval.data.target import Target
from wineeval.errors import InputError, one_line
from wineeval.experiment import Kind
from wineeval.protocol.formulas import Undefined, over_folds
from wineeval.protocol.metric import Metric
from wineeval.protocol.outcome import Outcome, Output

type Scorers = Mapping[str, Callable[..., float]]
type Formula = Callable[[Outcome], float]

_UNBOUNDED = (-math.inf, math.inf)


def of_function(
    name: str, function: Callable[..., float], kind: Kind, higher: bool, probabilities: bool
) -> Metric:
    def formula(outcome: Outcome) -> float:
        replay, weights = _Replay(outcome), _weights(outcome)
        if weights and not {"sample_weight", "kwargs"} & {*inspect.signature(function).parameters}:
            raise Undefined("its function takes no sample_weight")
        if not probabilities:
            return function(replay.truth, replay.predict(), **weights)
        if not outcome.output.are_probabilities:
            return math.nan
        try:
            return function(replay.truth, replay.predict_proba(), **weights)
        except ValueError:  # scikit-learn's own want one column for two classes
            if outcome.target.n_classes != 2:
                raise
            return function(replay.truth, replay.predict_proba()[:, 1], **weights)

    return Metric(name, name, _guarded(formula), (kind,), higher, _UNBOUNDED, probabilities)


def of_scorer(
    name: str, scorer: Callable[..., float], target: Target, must_work: bool = False
) -> Metric:
    """Its values are the scorer's own, of which more is better."""

    def formula(outcome: Outcome) -> float:
        replay = _Replay(outcome)
        return scorer(replay, np.empty((len(replay.truth), 0)), replay.truth, **_weights(outcome))

    metric = Metric(name, name, _guarded(formula), (target.kind,), True, _UNBOUNDED)
    example = _example(target)
    try:
        metric.formula(example)
    except Undefined as reason:
        if must_work:
            raise InputError(f"{name} is no metric for this target: {reason}") from None
    return replace(metric, needs_scores=math.isnan(metric.compute(example.without_scores())))


def _guarded(formula: Formula) -> Formula:
    """It never stops a run, and compares rows within a fold only if all it does is rank them."""

    def safely(outcome: Outcome) -> float:
        try:
            with warnings.catch_warnings(action="ignore"):
                return float(formula(outcome))
        except Undefined:
            raise
        except Exception as error:
            raise Undefined(f"it raised {one_line(error)}") from error

    on_fold = Metric("", "", safely).compute
    ranks: dict[int, bool] = {}

    def only_ranks(target: Target) -> bool:
        example = _example(target)
        if (scores := example.output.scores) is None:
            return False
        flatter = Output.of_probabilities((scores + 1 / target.n_classes) / 2)
        if not math.isnan(on_fold(example.without_scores())):
            return False
        return math.isclose(on_fold(example), on_fold(replace(example, output=flatter)))

    def compute(outcome: Outcome) -> float:
        if (k := outcome.target.n_classes) not in ranks:
            ranks[k] = only_ranks(outcome.target)
        if ranks[k] and not math.isnan(value := over_folds(on_fold, outcome)):
            return value
        return safely(outcome.folds[0] if ranks[k] else outcome)  # which gives the reason

    return compute


def _example(target: Target) -> Outcome:
    random, k = np.random.RandomState(0), target.n_classes
    if not k:
        return Outcome.of(target, 1 + random.rand(20), Output(1 + random.rand(20)))
    truth = np.arange(10 + 2 * k) % k
    return Outcome.of(target, truth, Output.of_probabilities(random.dirichlet([1] * k, len(truth))))


def _weights(outcome: Outcome) -> dict[str, Any]:
    return {} if outcome.weight is None else {"sample_weight": outcome.weight.copy()}


class _Replay:
    """An estimator that answers with what is stored, in the user's labels, sorted."""

    def __init__(self, outcome: Outcome) -> None:
        self._target, self._output = outcome.target, outcome.output
        self._order = np.argsort(self._target.classes)
        self.truth = self._target.labels(outcome.truth).copy()
        if self._target.classes:
            self.classes_ = self._target.labels(self._order)

    def __sklearn_tags__(self) -> Tags:
        if self._target.classes:
            return Tags("classifier", TargetTags(True), classifier_tags=ClassifierTags())
        return Tags("regressor", TargetTags(True), regressor_tags=RegressorTags())

    def predict(self, x: Any = None) -> Any:
        return self._target.labels(self._output.prediction).copy()

    @property
    def predict_proba(self) -> Callable[..., Any]:
        scores = self._scores(as_probabilities=True)

        def predict_proba(x: Any = None) -> Any:
            return scores

        return predict_proba

    @property
    def decision_function(self) -> Callable[..., Any]:
        scores = self._scores(as_probabilities=False)

        def decision_function(x: Any = None) -> Any:
            return scores[:, 1] if len(self._order) == 2 else scores

        return decision_function

    def _scores(self, as_probabilities: bool) -> Any:
        if self._output.scores is None or self._output.are_probabilities != as_probabilities:
            raise AttributeError("the model gives no such scores")
        return self._output.scores[:, self._order]
