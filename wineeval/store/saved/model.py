"""A saved model: a zip of model.json and what it names. Nothing in it is pickled."""

import warnings
import zipfile
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wineeval.data.schema import Column, Ints, Schema
from wineeval.data.target import Target
from wineeval.errors import InputError, one_line
from wineeval.models.plain.forms import is_plain
from wineeval.models.plain.trees import DamagedTreeError
from wineeval.models.predictor import Predictor
from wineeval.store.files import reading, replacing, to_json, versioned
from wineeval.store.provenance import version_changes
from wineeval.store.saved import format_1, outside
from wineeval.store.saved.archive import Archive
from wineeval.store.saved.arrays import packed, unpacked

FORMAT_VERSION = 2
_OUTSIDE = "estimator.skops"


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
    predictor = saved.predictor
    described = {
        "format_version": FORMAT_VERSION,
        "about": saved.about,
        "target": asdict(saved.target),
        "columns": [asdict(column) for column in saved.schema.columns],
        "balance": saved.balance,
        "counts": saved.counts.tolist(),
        "present": predictor.present.tolist(),
        "by_argmax": predictor.by_argmax,
    }
    foreign: list[str] = []
    with (
        replacing(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file,
    ):
        described["preparer"] = packed(predictor.preparer, file, "preparer")
        if is_plain(predictor.estimator):
            described["estimator"] = packed(predictor.estimator, file)
        else:
            stored, foreign = outside.dumped(predictor.estimator)
            file.writestr(_OUTSIDE, stored)
        file.writestr("model.json", to_json(described, open_levels=2))
    return foreign


def read_model(path: Path, trust: Collection[str] = ()) -> Saved:
    with reading(path, "saved model"), zipfile.ZipFile(path) as file:
        described = versioned(file.read("model.json"), path, FORMAT_VERSION)
        if "estimator" in described:
            estimator = unpacked(described["estimator"], file)
        elif described["format_version"] == 1 and format_1.is_built_in(
            archive := Archive(file.read(_OUTSIDE)), described
        ):
            estimator = format_1.built_in(archive)
        else:
            estimator = _outside(file.read(_OUTSIDE), path, trust, described["about"])
        preparer = unpacked(described["preparer"], file)
        target = Target(**described["target"])
        predictor = Predictor(
            estimator,
            format_1.preparer(preparer) if isinstance(preparer, dict) else preparer,
            target.n_classes,
            np.array(described["present"], np.int64),
            described["by_argmax"],
        )
        schema = Schema([Column(**column) for column in described["columns"]])
        counts = np.array(described["counts"], np.int64)
        if is_plain(estimator):  # arrays that do not fit each other show on any row
            predictor.predict(np.zeros((1, len(schema.columns))), schema)
        return Saved(schema, target, predictor, described["balance"], counts, described["about"])


def _outside(stored: bytes, path: Path, trust: Collection[str], about: dict[str, Any]) -> Any:
    if foreign := outside.foreign_types(stored, trust):
        raise InputError(
            f"{path} holds code that wineeval does not know; if you trust it, give --trust "
            + ",".join(foreign)
        )
    changes = version_changes(about["versions"], Archive(stored).modules())
    try:
        estimator = outside.loaded(stored, trust)
    except Exception as error:
        if not changes or isinstance(error, DamagedTreeError):
            raise
        raise InputError(
            f"{path} does not load under the libraries installed here ({changes}; "
            f"{one_line(error)}); install those that it was saved with, or fit it again"
        ) from None
    if changes:
        warnings.warn(
            f"{path} holds objects of libraries that have changed: {changes}", stacklevel=4
        )
    return estimator
