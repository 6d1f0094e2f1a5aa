"""A saved model: a zip of model.json and estimator.skops. Nothing in it is pickled."""

import json
import sys
import zipfile
from collections.abc import Collection
from dataclasses import asdict, dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from wineeval.data.schema import Column, Ints, Schema
from wineeval.data.target import Target
from wineeval.errors import InputError, one_line
from wineeval.models.outside import make_cwd_importable
from wineeval.models.predictor import Predictor
from wineeval.protocol.prepare import Preparer
from wineeval.store.files import reading, replacing, to_json, versioned

FORMAT_VERSION = 1
# What the built-in models hold beyond skops' own list. Saved files name these classes, so moving
# one needs a migration.
TRUSTED = (
    "sklearn.tree._tree.Tree",
    "wineeval.models.ann.network.Network",
    "wineeval.models.ordinal.CutRegressor",
    "wineeval.models.svm.RbfClassifier",
    "wineeval.models.svm.RbfMachine",
    "wineeval.models.svm.Rescaled",
    "xgboost.core.Booster",
    "xgboost.sklearn.XGBClassifier",
    "xgboost.sklearn.XGBRegressor",
    "numpy.dtype",
)


@dataclass(frozen=True)
class Saved:
    """`counts` are the classes' training rows. `about` names the trial and the versions."""

    schema: Schema
    target: Target
    predictor: Predictor
    balance: str
    counts: Ints
    about: dict[str, Any]


def write_model(saved: Saved, path: Path) -> list[str]:
    """Returns the types that loading it must be told to trust."""
    predictor, preparer = saved.predictor, saved.predictor.preparer
    try:
        estimator = _skops().dumps(predictor.estimator)
        types = _skops().get_untrusted_types(data=estimator)
        foreign = [name for name in types if name not in TRUSTED]
        if foreign:
            make_cwd_importable()
            _skops().loads(estimator, trusted=types)
    except Exception as error:
        hint = "its classes and functions must be importable by name, so no lambda"
        raise InputError(
            f"this model cannot be saved without pickle ({one_line(error)}); {hint}"
        ) from None
    described = {
        "format_version": FORMAT_VERSION,
        "about": saved.about,
        "target": asdict(saved.target),
        "columns": [asdict(column) for column in saved.schema.columns],
        "balance": saved.balance,
        "counts": saved.counts.tolist(),
        "present": predictor.present.tolist(),
        "by_argmax": predictor.by_argmax,
        "preparer": preparer and json.loads(json.dumps(vars(preparer), default=np.ndarray.tolist)),
    }
    with (
        replacing(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file,
    ):
        file.writestr("model.json", to_json(described, open_levels=2))
        file.writestr("estimator.skops", estimator)
    return foreign


def read_model(path: Path, trust: Collection[str] = ()) -> Saved:
    with reading(path, "saved model"), zipfile.ZipFile(path) as file:
        described = versioned(file.read("model.json"), path, FORMAT_VERSION)
        stored = file.read("estimator.skops")
        types = _skops().get_untrusted_types(data=stored)
        if foreign := [name for name in types if name not in (*TRUSTED, *trust)]:
            raise InputError(
                f"{path} holds code that wineeval does not know; if you trust it, give --trust "
                + ",".join(foreign)
            )
        if trust:
            make_cwd_importable()
        try:
            estimator = _skops().loads(stored, trusted=types)
        except ImportError as error:
            raise InputError(f"{path} needs a module that is not installed: {error}") from None
        target = Target(**described["target"])
        predictor = Predictor(
            estimator,
            described["preparer"] and _preparer(described["preparer"]),
            target.n_classes,
            np.array(described["present"], np.int64),
            described["by_argmax"],
        )
        schema = Schema([Column(**column) for column in described["columns"]])
        counts = np.array(described["counts"], np.int64)
        return Saved(schema, target, predictor, described["balance"], counts, described["about"])


def _preparer(stored: dict[str, Any]) -> Preparer:
    arrays: dict[str, Any] = {k: np.array(stored[k], float) for k in ("fill", "centre", "scale")}
    arrays |= {k: np.array(stored[k], np.int64) for k in ("plain", "dates", "gappy", "kept")}
    arrays["levels"] = [(index, np.array(codes, np.int64)) for index, codes in stored["levels"]]
    return Preparer(**stored | arrays)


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
