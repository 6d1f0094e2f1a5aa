"""A saved model: a zip of model.json and what it names. Nothing in it is pickled."""

import warnings
import zipfile
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wineeval.data.new_rows import NewRows
from wineeval.data.own_table import own_rows
from wineeval.data.schema import Column, Ints, Schema
from wineeval.data.target import Target
from wineeval.errors import InputError, one_line
from wineeval.models.plain.forms import is_plain
from wineeval.models.plain.trees import DamagedTreeError
from wineeval.models.predictor import Predictor
from wineeval.protocol.outcome import Output
from wineeval.store.files import reading, replacing, to_json, versioned
from wineeval.store.provenance import version_changes
from wineeval.store.saved import format_1, outside
from wineeval.store.saved.archive import Archive
from wineeval.store.saved.arrays import packed, unpacked

FORMAT_VERSION = 2
_OUTSIDE = "estimator.skops"
_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True)
class Saved:
    """`counts` are the classes' training rows. `about` names the trial and the versions."""

    schema: Schema
    target: Target
    predictor: Predictor
    balance: str
    counts: Ints
    about: dict[str, Any]

    @property
    def columns(self) -> list[Column]:
        """What new rows must have: the features, and whatever else the model was handed."""
        handed = self.predictor.handover.needed if self.predictor.handover else []
        return [*self.schema.columns, *(c.read for c in handed if c.role != "feature")]

    def predict(self, rows: NewRows) -> Output:
        schema, handover = self.schema.covering(rows.frame), self.predictor.handover
        coded = schema.code(rows.frame)
        table = own_rows(handover.needed, rows.frame, rows.cells) if handover else None
        parts = [slice(i, i + _ROWS_AT_ONCE) for i in range(0, len(coded), _ROWS_AT_ONCE)]
        return Output.joined(
            [
                self.predictor.predict(coded[p], schema, None if table is None else table.iloc[p])
                for p in parts
            ]
        )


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
        "labels": predictor.labels,
    }
    foreign: list[str] = []
    with (
        replacing(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file,
    ):
        described["preparer"] = packed(predictor.preparer, file, "preparer")
        described["handover"] = packed(predictor.handover, file, "handover")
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
            unpacked(described.get("handover"), file),
            described.get("labels"),
        )
        schema = Schema([Column(**column) for column in described["columns"]])
        counts = np.array(described["counts"], np.int64)
        if (
            is_plain(estimator) and not predictor.handover
        ):  # arrays that do not fit each other show on any row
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
        if in_script := [name for name in trust if name.startswith("__main__.")]:
            raise InputError(
                f"{path} needs {in_script[0]}, so it loads only in a script that defines that"
            ) from None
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
