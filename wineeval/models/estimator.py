"""The one adapter for any scikit-learn estimator."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from sklearn.base import clone

from wineeval.data.schema import Ints
from wineeval.data.target import Target, Values
from wineeval.errors import InputError, require_known
from wineeval.libraries import imported
from wineeval.models.model import Fitted, Model, Params, Task, fit_sample
from wineeval.models.parts import fit, parameters, parts

# "module:name", or what it names: something that returns an estimator when called.
Factory = str | Callable[[], Any]

_THREAD_COUNTS = ("n_jobs", "nthread", "num_threads", "thread_count")


@dataclass(frozen=True)
class EstimatorModel(Model):
    """`by_argmax` promises that `predict` is the largest of `predict_proba`, which saves a pass."""

    classifier: Factory | None = None
    regressor: Factory | None = None
    by_argmax: bool = True

    def unsuited(self, target: Target, balance: str) -> str | None:
        return None if self._factory(target) else f"it does not {target.kind}"

    def load(self, target: Target) -> None:
        try:
            self.build({}, target)
        except Exception as error:
            if "libomp" in str(error):  # said somewhere in a page of text
                raise ImportError("it needs OpenMP; on macOS: brew install libomp") from error
            raise

    def build(self, params: Params, target: Target) -> Any:
        """An unfitted estimator. A default that this kind's estimator lacks is passed over."""
        factory = self._factory(target)
        assert factory is not None
        estimator = (imported(factory) if isinstance(factory, str) else factory)()
        known = parameters(estimator)
        chosen = {k: v for k, v in self.defaults.items() if k in known} | params
        chosen = {
            name: _as_estimator_wants(value, known.get(name)) for name, value in chosen.items()
        }
        if chosen:
            estimator.set_params(**chosen)
        return estimator

    def parameter_names(self, target: Target) -> list[str]:
        return list(parameters(self.build({}, target)))

    def check(self, params: Params, target: Target) -> None:
        require_known("parameter", params, self.parameter_names(target))
        try:
            built = parts(self.build(params, target))
        except (ValueError, TypeError) as error:
            raise InputError(str(error)) from None
        for part in built:
            _check_values(part)

    def may_seed_itself(self, params: Params, target: Target) -> bool:
        return not all(
            "random_state" in parameters(part) or type(part).__module__.startswith("sklearn.")
            for part in parts(self.build(params, target))
        )

    def fit_one(self, task: Task, device: str) -> Fitted:
        data, sample = task.training.data, task.training.sample(self.input)
        estimator = self.build(task.params, data.target)
        self.settle(estimator, task, np.unique(sample.y))
        return fit_sample(
            sample,
            data.target,
            lambda y: self.train(estimator, sample.x, y, sample.weight, device),
            self.by_argmax,
            task.threads,
        )

    def train(self, estimator: Any, x: Any, y: Values, weight: Any, device: str) -> Any:
        fit(estimator, x, y, weight)
        return estimator

    def settle(
        self, estimator: Any, task: Task, present: Ints, labels: list[Any] | None = None
    ) -> None:
        """One thread, a seed where it has none, and class weights keyed as `fit` will see the
        `present` classes: by `labels`, or else numbered from 0."""
        settled: Params = {}
        for name, value in parameters(estimator).items():
            last = name.rpartition("__")[2]
            # scikit-learn's None is one thread already, and some estimators refuse any other.
            is_one = value is None and _owner(estimator, name).__module__.startswith("sklearn.")
            if last in _THREAD_COUNTS and not is_one:
                settled[name] = 1
            elif last == "random_state" and (value is None or task.training.reseed):
                settled[name] = task.seed
            elif last == "class_weight" and isinstance(value, dict):
                if labels and all(label in value for label in labels):
                    continue
                given = {str(label): weight for label, weight in value.items()}
                names = [str(label) for label in task.training.data.target.classes]
                require_known("class in class_weight", given, names)
                keyed = zip(labels or range(len(present)), present, strict=True)
                settled[name] = {key: given.get(names[code], 1.0) for key, code in keyed}
        if settled:
            estimator.set_params(**settled)

    def _factory(self, target: Target) -> Factory | None:
        return self.classifier if target.kind == "classify" else self.regressor


def _check_values(part: Any) -> None:
    """scikit-learn's `fit` checks the parameters before the rows, so it is given none."""
    home = getattr(getattr(part, "fit", None), "__module__", "")
    if not home.startswith(("sklearn.", "imblearn.")) or len(parts(part)) > 1:
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            clone(part).fit(np.empty((0, 0)), np.empty(0))
    except Exception as error:
        if f"parameter of {type(part).__name__} " in str(error):
            raise InputError(str(error)) from None


def _as_estimator_wants(value: Any, default: Any) -> Any:
    """JSON has no tuples."""
    return tuple(value) if isinstance(value, list) and isinstance(default, tuple) else value


def _owner(estimator: Any, name: str) -> type:
    path = name.rpartition("__")[0]
    return type(parameters(estimator).get(path) if path else estimator)
