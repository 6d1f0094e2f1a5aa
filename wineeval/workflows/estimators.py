"""A trial as a scikit-learn estimator that takes the raw table."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from wineeval.engine.evaluator import Evaluator
from wineeval.engine.listener import Listener
from wineeval.engine.refit import refitted
from wineeval.engine.setup import Supplied, resolve
from wineeval.errors import InputError
from wineeval.experiment import Execution, Experiment
from wineeval.protocol.trial_id import TrialId
from wineeval.workflows.objects import as_frame, joined
from wineeval.workflows.predict import FittedModel


@dataclass(frozen=True, repr=False)
class Instructions:
    """How to fit a trial. `experiment` is None where the saved file does not say."""

    name: str
    trial: TrialId | None
    experiment: Experiment | None
    supplied: Supplied
    features: list[str]
    has_probabilities: bool
    columns: list[Any] | None = None  # all that its table had, where that is more than features

    def __repr__(self) -> str:
        return repr(self.name)

    def __deepcopy__(self, memo: object) -> Self:
        return self


class _TableEstimator(BaseEstimator):
    model_: FittedModel

    def __init__(self, instructions: Instructions) -> None:
        self.instructions = instructions

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """The group, time and weight columns count where `X` has them."""
        trial, experiment, supplied = (
            self.instructions.trial,
            self.instructions.experiment,
            self.instructions.supplied,
        )
        if trial is None or experiment is None:
            raise InputError("this file does not say how its model was fitted; run `fit` again")
        frame = self._table(X)
        if self.instructions.columns:
            frame = frame.loc[
                :, frame.columns.isin([*self.instructions.columns, experiment.sample_weight])
            ]
        absent: dict[str, Any] = {
            role: "none"
            for role in ("group", "time")
            if not set(getattr(experiment, role).split(",")) <= set(frame.columns)
        }
        weight = experiment.sample_weight if experiment.sample_weight in frame else None
        if sample_weight is not None:
            frame, weight = joined(frame, sample_weight, "sample_weight")
        frame, target = joined(frame, np.asarray(y), str(experiment.target))
        bins = experiment.bins if pd.api.types.is_numeric_dtype(frame[target]) else ()
        experiment = replace(
            experiment, target=target, bins=bins, sample_weight=weight, folds=2, **absent
        )
        setup = resolve(
            experiment, replace(supplied, frames={"data": frame}), lambda each: each == trial
        )
        with Evaluator(Execution(), Listener()) as evaluator:
            return self.holding(FittedModel(refitted(evaluator, setup, trial), supplied))

    def holding(self, model: FittedModel) -> Self:
        self.model_ = model
        if classes := model.saved.target.classes:
            self.classes_ = model.saved.target.labels(np.argsort(classes))
        return self

    def predict(self, X: Any) -> Any:
        return self._answers(X)["prediction"].to_numpy()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _answers(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return self.model_.predict(self._table(X), quiet=True)

    def _table(self, X: Any) -> pd.DataFrame:
        """An array as wide as the features holds them in their order."""
        frame, names = as_frame(X), self.instructions.features
        is_bare = not hasattr(X, "columns") and frame.shape[1] == len(names)
        return frame.set_axis(names, axis=1) if is_bare else frame


class TableClassifier(ClassifierMixin, _TableEstimator):
    @available_if(lambda self: self.instructions.has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """[row, class], in the order of `classes_`."""
        answers = self._answers(X)
        return answers[[f"p_{label}" for label in self.classes_]].to_numpy(float)


class TableRegressor(RegressorMixin, _TableEstimator):
    pass


def estimator_of(model: FittedModel) -> TableClassifier | TableRegressor:
    about = model.saved.about
    trial = TrialId(**about["id"]) if "id" in about else None
    experiment = Experiment(**about["experiment"]) if trial else None
    supplied = replace(model.supplied, frames={}, cv=None)
    instructions = Instructions(
        about["trial"],
        trial,
        experiment,
        supplied,
        model.features,
        model.saved.has_probabilities,
        about.get("columns"),
    )
    return (TableClassifier if model.saved.target.classes else TableRegressor)(
        instructions
    ).holding(model)
