"""What an estimator is made of, and what its `fit` needs besides rows and labels."""

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np
lazy from sklearn import config_context
lazy from sklearn.utils.metadata_routing import get_routing_for_object

from wineeval.data.schema import Floats
from wineeval.models.model import Params, Skipped

_BY_POSITION = ("monoton", "interaction_c", "categorical_f", "cat_features", "feature_weights")


def parameters(estimator: Any) -> Params:
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def parts(estimator: Any) -> list[Any]:
    nested = parameters(estimator).values()
    return [estimator, *(v for v in nested if hasattr(v, "get_params") and not inspect.isclass(v))]


def holds_sampler(estimator: Any) -> bool:
    pipelines = [part for part in parts(estimator) if hasattr(part, "steps")]
    return any(hasattr(step, "fit_resample") for each in pipelines for _, step in each.steps)


def counts_columns(estimator: Any, given: int) -> bool:
    """Whether it knows columns by their position, other than with a list for just so many."""
    for name, value in parameters(estimator).items():
        last = name.rpartition("__")[2]
        if last.startswith(("monoton", "feature_weights")) and _is_positional(value):
            return len(value.split(",") if isinstance(value, str) else value) != given
        if last.startswith(_BY_POSITION) and _is_positional(value):
            return True
    return any(map(_is_positional, _selectors(estimator)))


def lone_positions(estimator: Any) -> set[int]:
    """The columns that a step takes by one number, as a vectoriser takes its text."""
    return {selector for selector in _selectors(estimator) if isinstance(selector, int)}


def _selectors(estimator: Any) -> Iterator[Any]:
    for part in parts(estimator):
        yield from (entry[-1] for entry in getattr(part, "transformers", None) or ())


def _is_positional(value: Any) -> bool:
    if isinstance(value, str):  # xgboost and LightGBM also take "(1,0,-1)"
        return "," in value and not any(map(str.isalpha, value))
    if isinstance(value, slice):
        return isinstance(value.start, int) or isinstance(value.stop, int)
    if isinstance(value, list | tuple | set | range | np.ndarray):
        return any(map(_is_positional, value))
    return isinstance(value, int | float | np.number | np.bool_)


def fit(estimator: Any, x: Any, y: Any, weight: Floats | None = None, groups: Any = None) -> None:
    """With the weights, and with the groups if anything in it splits by them."""
    if groups is not None:
        given = {"groups": groups} | ({} if weight is None else {"sample_weight": weight})
        if routed := _routed(estimator, given):
            with config_context(enable_metadata_routing=True):
                estimator.fit(x, y, **routed)
            return
    prefix, last = _last_step(estimator)
    arguments = {} if weight is None else _weighting(estimator, y, weight)
    if groups is not None and _splits_by_groups(last):
        arguments[f"{prefix}groups"] = groups
    estimator.fit(x, y, **arguments)


def _routed(estimator: Any, given: Params) -> Params:
    """What scikit-learn's metadata routing would deliver, if that leaves no weights behind."""
    try:
        with config_context(enable_metadata_routing=True):
            wanted = get_routing_for_object(estimator).consumes("fit", given)
    except Exception:  # not all of scikit-learn routes, and less of other libraries
        return {}
    is_whole = "sample_weight" in wanted or "sample_weight" not in given
    return {name: given[name] for name in wanted} if is_whole else {}


def _splits_by_groups(estimator: Any) -> bool:
    splitter = getattr(estimator, "cv", None)
    if hasattr(splitter, "get_n_splits") and _takes(estimator, "groups", "**"):
        return "Group" in type(splitter).__name__ or "sklearn." not in type(splitter).__module__
    return _takes(estimator, "groups")


def _last_step(estimator: Any) -> tuple[str, Any]:
    prefix = ""
    while hasattr(estimator, "steps"):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def _takes(estimator: Any, *names: str) -> bool:
    found = inspect.signature(estimator.fit).parameters.values()
    return any(("**" if each.kind is each.VAR_KEYWORD else each.name) in names for each in found)


def _weighting(estimator: Any, y: Any, weight: Floats) -> Params:
    """The arguments that make `fit` honour the weights; or none, after setting `class_weight`."""
    if holds_sampler(estimator):
        raise Skipped("its sampler changes the rows, so it cannot take weights")
    if name := _weight_argument(estimator):
        return {name: weight}
    last, pairs = _last_step(estimator)[1], set(zip(y.tolist(), weight.tolist(), strict=True))
    if "class_weight" not in parameters(last):
        raise Skipped("it takes neither sample nor class weights")
    if len(dict(pairs)) < len(pairs):
        raise Skipped("it takes no sample weights")
    last.set_params(class_weight=dict(pairs))
    return {}


def _weight_argument(estimator: Any) -> str | None:
    prefix, last = _last_step(estimator)
    if _takes(last, "sample_weight"):
        return f"{prefix}sample_weight"
    if not _takes(last, "**"):
        return None
    # These pass their arguments on as they are: searches, wrapped regressors, votes and stacks.
    inner = [getattr(last, "regressor", None)]
    if hasattr(last, "refit"):
        inner = [getattr(last, "estimator", None)]
    elif isinstance(members := getattr(last, "estimators", None), list):
        inner = [member for _, member in members if member != "drop"]
    names = {member if member is None else _weight_argument(member) for member in inner}
    return f"{prefix}{names.pop()}" if len(names) == 1 and None not in names else None
