"""The one adapter for any scikit-learn estimator."""

import inspect
import random
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np
lazy from sklearn.base import clone
lazy from sklearn.compose import ColumnTransformer
lazy from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder

from wineeval.data.dataset import Dataset
from wineeval.data.target import Target, Values
from wineeval.errors import InputError, require_known
from wineeval.models.model import Fitted, Model, Params, Skipped, Task, fit_sample
from wineeval.protocol.training import Sample

# "module:name", or what it names: something that returns an estimator when called.
Factory = str | Callable[[], Any]

_THREAD_COUNTS = ("n_jobs", "nthread", "num_threads", "thread_count")


@dataclass(frozen=True)
class EstimatorModel(Model):
    """`by_argmax` promises that `predict` is the largest of `predict_proba`, which saves a pass.
    `raw` says whether it takes the raw DataFrame; None works that out."""

    classifier: Factory | None = None
    regressor: Factory | None = None
    by_argmax: bool = True
    raw: bool | None = False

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
        estimator = (resolve_name(factory) if isinstance(factory, str) else factory)()
        known = _parameters(estimator)
        chosen = {k: v for k, v in self.defaults.items() if k in known} | params
        chosen = {
            name: _as_estimator_wants(value, known.get(name)) for name, value in chosen.items()
        }
        if chosen:
            estimator.set_params(**chosen)
        return estimator

    def parameter_names(self, target: Target) -> list[str]:
        return list(_parameters(self.build({}, target)))

    def check(self, params: Params, target: Target) -> None:
        require_known("parameter", params, self.parameter_names(target))
        try:
            parts = _parts(self.build(params, target))
        except (ValueError, TypeError) as error:
            raise InputError(str(error)) from None
        for part in parts:
            _check_values(part)

    def takes_raw_table(self, data: Dataset, params: Params) -> bool:
        if self.raw is not None:
            return self.raw
        return _picks_columns(self.build(params, data.target), data)

    def may_seed_itself(self, params: Params, target: Target) -> bool:
        return not all(
            "random_state" in _parameters(part) or type(part).__module__.startswith("sklearn.")
            for part in _parts(self.build(params, target))
        )

    def fit_one(self, task: Task, device: str) -> Fitted:
        data = task.training.data
        raw = self.takes_raw_table(data, task.params)
        sample = task.training.sample("raw" if raw else self.input)
        estimator = self.build(task.params, data.target)
        _settle(estimator, task, sample, data.target)
        x = data.schema.frame(sample.x) if raw else sample.x
        if self.outside:
            x = x.copy()  # other models share it, and this one may write to it
            _seed_globals(task.seed)
        return fit_sample(
            sample,
            data.target,
            lambda y: self.train(estimator, x, y, sample.weight, device),
            self.by_argmax,
        )

    def train(self, estimator: Any, x: Any, y: Values, weight: Any, device: str) -> Any:
        estimator.fit(x, y, **({} if weight is None else _weighting(estimator, y, weight)))
        return estimator

    def _factory(self, target: Target) -> Factory | None:
        return self.classifier if target.kind == "classify" else self.regressor


def _parameters(estimator: Any) -> Params:
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def _parts(estimator: Any) -> list[Any]:
    nested = _parameters(estimator).values()
    return [estimator, *(v for v in nested if hasattr(v, "get_params") and not inspect.isclass(v))]


def _check_values(part: Any) -> None:
    """scikit-learn's `fit` checks the parameters before the rows, so it is given none."""
    home = getattr(getattr(part, "fit", None), "__module__", "")
    if not home.startswith(("sklearn.", "imblearn.")) or len(_parts(part)) > 1:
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


def _settle(estimator: Any, task: Task, sample: Sample, target: Target) -> None:
    """One thread, a seed where it has none, and class weights keyed as `fit` will see them."""
    settled: Params = {}
    for name, value in _parameters(estimator).items():
        last = name.rpartition("__")[2]
        # scikit-learn's None is one thread already, and some of its estimators refuse any other.
        is_one = value is None and _owner(estimator, name).__module__.startswith("sklearn.")
        if last in _THREAD_COUNTS and not is_one:
            settled[name] = 1
        elif last == "random_state" and (value is None or task.training.reseed):
            settled[name] = task.seed
        elif last == "class_weight" and isinstance(value, dict):
            given = {str(label): weight for label, weight in value.items()}
            labels = [str(label) for label in target.classes]
            require_known("class in class_weight", given, labels)
            present = enumerate(np.unique(sample.y))
            settled[name] = {code: given.get(labels[label], 1.0) for code, label in present}
    if settled:
        estimator.set_params(**settled)


def _owner(estimator: Any, name: str) -> type:
    path = name.rpartition("__")[0]
    return type(_parameters(estimator).get(path) if path else estimator)


def _seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


def _weighting(estimator: Any, y: Values, weight: Any) -> Params:
    """The arguments that make `fit` honour the weights; or none, after setting `class_weight`."""
    prefix, last = "", estimator
    while hasattr(last, "steps"):
        name, last = last.steps[-1]
        prefix += f"{name}__"
    if "sample_weight" in inspect.signature(last.fit).parameters:
        return {f"{prefix}sample_weight": weight}
    if "class_weight" in _parameters(last) and y.dtype.kind == "i":
        last.set_params(class_weight=dict(zip(y.tolist(), weight.tolist(), strict=True)))
        return {}
    raise Skipped("it takes neither sample nor class weights")


def _picks_columns(estimator: Any, data: Dataset) -> bool:
    """Whether it holds a ColumnTransformer or an encoder, or starts with a step that fails on a
    plain array."""
    parts = _parts(estimator)
    if any(isinstance(part, ColumnTransformer | OneHotEncoder | OrdinalEncoder) for part in parts):
        return True
    probe = np.nan_to_num(data.x[:50])
    for step in _first_steps(estimator):
        if isinstance(step, FunctionTransformer) or not type(step).__module__.startswith(
            "sklearn."
        ):
            try:
                clone(step, safe=False).fit(probe.copy(), data.y[:50]).transform(probe.copy())
            except AttributeError, IndexError, KeyError, TypeError:
                return True
            except Exception:  # anything else is for the real fit to report
                continue
    return False


def _first_steps(estimator: Any) -> Iterator[Any]:
    for part in _parts(estimator):
        for _, step in getattr(part, "steps", [])[:-1]:
            if hasattr(step, "transform"):
                yield step
