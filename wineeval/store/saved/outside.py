"""A user's own estimator in skops' format, which holds no pickle and names the types it needs."""

import sys
import warnings
from collections.abc import Collection
from functools import cache
from importlib import import_module
from typing import Any

from wineeval.errors import InputError, one_line
from wineeval.models.outside import make_cwd_importable
from wineeval.models.stand_ins import StandIn, with_stand_ins, without_stand_ins
from wineeval.store.saved.archive import Archive
from wineeval.store.saved.outside_trees import check_trees, rebuild_trees, without_trees

# Beyond skops' own list. Trees are checked before they are built.
TRUSTED = (
    "sklearn.tree._tree.Tree",
    "wineeval.models.ann.network.Network",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
    "xgboost.sklearn.XGBRegressor",
    "numpy.dtype",
    f"{StandIn.__module__}.StandIn",
)


def dumped(estimator: Any) -> tuple[bytes, list[str]]:
    """Its bytes, and the types that loading them must be told to trust."""
    try:
        stored = _skops().dumps(with_stand_ins(estimator))
        foreign = foreign_types(stored, ())
        if not (in_script := [name for name in foreign if name.startswith("__main__.")]):
            loaded(stored, foreign)
            return stored, foreign
        why = f"no other program could import {in_script[0]}"
    except Exception as error:
        why = one_line(error)
    raise InputError(
        f"this model cannot be saved without pickle ({why}); define its classes and functions at "
        "the top of a module that you import, with no lambda"
    )


def foreign_types(stored: bytes, trust: Collection[str]) -> list[str]:
    types = _skops().get_untrusted_types(data=stored)
    return [name for name in types if name not in (*TRUSTED, *trust)]


def loaded(stored: bytes, trust: Collection[str]) -> Any:
    if trust:
        make_cwd_importable()
    is_other_layout = check_trees(archive := Archive(stored))
    with warnings.catch_warnings(action="ignore"):  # of other versions, which the caller names
        estimator = _skops().loads(
            without_trees(archive) if is_other_layout else stored, trusted=[*TRUSTED, *trust]
        )
    if is_other_layout:
        rebuild_trees(estimator)
    has_stand_ins = any(node["__module__"] == StandIn.__module__ for node in archive.nodes())
    return without_stand_ins(estimator) if has_stand_ins else estimator


@cache
def _skops() -> Any:
    """skops walks all of scikit-learn, whose adapter for torch would cost two seconds."""
    adapter = "sklearn.externals.array_api_compat.torch"
    sys.modules.setdefault(adapter, None)  # type: ignore[arg-type]
    try:
        return import_module("skops.io")
    finally:
        if sys.modules[adapter] is None:
            del sys.modules[adapter]
