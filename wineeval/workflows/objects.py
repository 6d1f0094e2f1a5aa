"""What Python callers give as objects where the command line takes names."""

import re
from collections.abc import Mapping
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from wineeval.data.limits import check_shape
from wineeval.engine.setup import Supplied
from wineeval.errors import InputError
from wineeval.experiment import FRAME
from wineeval.models.model import Model
from wineeval.models.outside import adapt
from wineeval.options import names
from wineeval.protocol.metrics import BUILT_IN, require_new_name

# The keywords that may give a value for each row, and the option that then names its column.
_BY_ROW = {"y": "target", "group": "group", "sample_weight": "sample_weight"}


def set_aside(given: dict[str, Any]) -> Supplied:
    """Takes the objects out of these keywords, and leaves names in their place."""
    frames = {k: as_frame(given[k]) for k in ("data", "test") if not is_name(given.get(k, ""))}
    for keyword, option in _BY_ROW.items():
        if keyword in given and (keyword == "y" or not is_name(given[keyword])):
            if "data" not in frames or (keyword == "y" and "target" in given):
                raise InputError(f"{keyword} as an array needs data as one, and no other {option}")
            frames["data"], given[option] = joined(frames["data"], given.pop(keyword), keyword)
    given |= dict.fromkeys(frames, FRAME)
    models: dict[str, Model] = {}
    if "models" in given:
        given["models"], models = _with_estimators(given["models"])
    scorers: dict[str, Any] = {}
    if "metrics" in given:
        given["metrics"] = [_scorer_name(*pair, scorers) for pair in _pairs(given["metrics"])]
    if "sort" in given:
        given["sort"] = _scorer_name(None, given["sort"], scorers)
    cv = given.pop("cv", None)
    if isinstance(cv, Integral):
        given["folds"], cv = cv, None
    elif cv is not None:
        if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
            raise InputError(f"cv must be a splitter, (train, test) pairs or a number, not {cv!r}")
        cv = cv if hasattr(cv, "split") else list(cv)
        given["cv"] = type(cv).__name__ if hasattr(cv, "split") else "a list of splits"
    return Supplied(frames, models, scorers=scorers, cv=cv)


def is_name(value: Any) -> bool:
    return isinstance(value, str | PathLike | Integral)


def as_frame(table: Any) -> pd.DataFrame:
    """From a pandas, Polars or Arrow table, or an array, whose columns are x0, x1 and so on."""
    if isinstance(table, pd.DataFrame):
        return table
    table = table.collect() if hasattr(table, "collect") else table
    if hasattr(table, "to_pandas") and hasattr(table, "columns"):
        return table.to_pandas()
    if hasattr(table, "toarray"):
        check_shape(*table.shape)
        table = table.toarray()
    try:
        if isinstance(table, Mapping) or np.ndim(table) == 2:
            frame = pd.DataFrame(table).infer_objects()
            return frame if isinstance(table, Mapping) else frame.add_prefix("x")
    except ValueError as error:
        raise InputError(f"these rows make no table: {error}") from None
    raise InputError(
        f"expected a path, a DataFrame or a 2-D array, not a {type(table).__name__}"
        + (" of one dimension" if np.ndim(table) == 1 else "")
    )


def joined(frame: pd.DataFrame, values: Any, keyword: str) -> tuple[pd.DataFrame, str]:
    """By position, as in scikit-learn. The column keeps its own name where that is free."""
    own = getattr(values, "name", None)
    array = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if array.shape not in ((len(frame),), (len(frame), 1)):
        raise InputError(
            f"{keyword} must have one value for each of the {len(frame):,} rows, but its shape is "
            f"{array.shape}"
        )
    column = pd.Series(array.ravel(), frame.index).infer_objects()
    name = own if isinstance(own, str) and own.strip() else keyword
    if name in frame and frame[name].astype(object).equals(column.astype(object)):
        return frame, name
    while name in frame or name in frame.index.names:
        name += "_"
    return frame.assign(**{name: column}), name


def _pairs(given: Any) -> list[tuple[Any, Any]]:
    if isinstance(given, Mapping):
        return list(given.items())
    if not isinstance(given, list | tuple):
        given = [given] if callable(given) or hasattr(given, "fit") else names(given)
    return [(None, each) for each in given]


def _scorer_name(label: Any, scorer: Any, scorers: dict[str, Any]) -> Any:
    """Without a label, a scorer is named after its function."""
    if not callable(scorer):
        return scorer
    if known := [name for name, other in scorers.items() if other is scorer]:
        return known[0]
    if label is None:
        made = re.match(r"make_scorer\((\w+)", repr(scorer))
        label = "neg_" * ("greater_is_better=False" in repr(scorer)) + (
            made[1] if made else "score"
        )
        if hasattr(scorer, "__name__"):
            raise InputError(
                f"give make_scorer({scorer.__name__}), or register_metric the function"
            )
        while label in scorers or label in BUILT_IN:
            label += "_"
    require_new_name(label)
    scorers[label] = scorer
    return label


def _with_estimators(models: Any) -> tuple[tuple[str, ...], dict[str, Model]]:
    """Names as `--models` takes them, and the estimator objects that some of them stand for."""
    texts, objects = [], {}
    for label, model in _pairs(models):
        if isinstance(model, str):
            texts.append(f"{label}={model}" if label else model)
            continue
        label = str(label or getattr(model, "__name__", type(model).__name__))
        if label in objects or set(label.removesuffix("+prepared")) & set("=+:."):
            raise InputError(
                f"give models as {{label: model}}, with distinct labels free of = + : . ({label!r})"
            )
        objects[label] = adapt(label, model)
        texts.append(label)
    return tuple(texts), objects
