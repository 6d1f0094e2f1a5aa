"""A saved model: a zip of model.json and what it names. Nothing in it is pickled."""

import warnings
import zipfile
from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from wineeval.data.new_rows import NewRows
from wineeval.data.own_table import own_rows
from wineeval.data.schema import Column, Schema
from wineeval.data.slices import slices
from wineeval.data.target import Target
from wineeval.errors import InputError, one_line
from wineeval.models.plain.forms import is_plain
from wineeval.models.plain.trees import DamagedTreeError
from wineeval.models.predictor import Predictor
from wineeval.protocol.outcome import Output
from wineeval.protocol.rules import Formula, mean_of
from wineeval.protocol.trial_id import TrialId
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
    """Each of the formula's `fits` answers as the mean of its predictors. `about` names the trial
    and the versions."""

    schema: Schema
    target: Target
    fits: dict[TrialId, list[Predictor]]
    formula: Formula
    about: dict[str, Any]

    @property
    def predictors(self) -> list[Predictor]:
        return [predictor for predictors in self.fits.values() for predictor in predictors]

    @property
    def columns(self) -> list[Column]:
        """What new rows must have: the features, and whatever else a model was handed."""
        handed = (c for each in self.predictors if each.handover for c in each.handover.needed)
        others = {c.read.name: c.read for c in handed if c.role != "feature"}
        return [*self.schema.columns, *others.values()]

    @property
    def has_probabilities(self) -> bool:
        rule = self.formula.rules.get(self.formula.trial)
        return bool(rule and rule.steps) or hasattr(self.predictors[0].estimator, "predict_proba")

    def predict(self, rows: NewRows) -> Output:
        schema = self.schema.covering(rows.frame)
        coded = schema.code(rows.frame)
        parts = slices(len(coded), _ROWS_AT_ONCE)

        def answers(predictor: Predictor) -> Output:
            handover = predictor.handover
            table = own_rows(handover.needed, rows.frame, rows.cells) if handover else None
            return Output.joined(
                [
                    predictor.predict(coded[p], schema, None if table is None else table.iloc[p])
                    for p in parts
                ]
            )

        return self._answer(answers)

    def _answer(self, answers: Callable[[Predictor], Output]) -> Output:
        return self.formula.answer(
            lambda fit: mean_of(map(answers, self.fits[fit]), [1.0] * len(self.fits[fit]))
        )

    def require_sound(self) -> None:
        """Arrays and rules that do not fit each other show on any row."""
        if all(is_plain(each.estimator) and not each.handover for each in self.predictors):
            self._answer(lambda each: each.predict(np.zeros((1, len(self.columns))), self.schema))


def write_model(saved: Saved, path: Path) -> list[str]:
    """Returns the types that loading it must be told to trust."""
    fits: list[dict[str, Any]] = []
    foreign: set[str] = set()
    with (
        replacing(path) as draft,
        zipfile.ZipFile(draft, "w", zipfile.ZIP_ZSTANDARD, compresslevel=1) as file,
    ):
        for trial, predictor in ((t, each) for t, own in saved.fits.items() for each in own):
            folder = _folder(len(fits))
            fit: dict[str, Any] = {"trial": trial.parts, "present": predictor.present.tolist()}
            fit |= {"by_argmax": predictor.by_argmax, "labels": predictor.labels}
            fit["preparer"] = packed(predictor.preparer, file, f"{folder}preparer")
            fit["handover"] = packed(predictor.handover, file, f"{folder}handover")
            if is_plain(predictor.estimator):
                fit["estimator"] = packed(predictor.estimator, file, f"{folder}estimator")
            else:
                stored, types = outside.dumped(predictor.estimator)
                file.writestr(folder + _OUTSIDE, stored)
                foreign.update(types)
            fits.append(fit)
        described = {
            "format_version": FORMAT_VERSION,
            "about": saved.about,
            "target": asdict(saved.target),
            "columns": [asdict(column) for column in saved.schema.columns],
            "formula": saved.formula.stored(),
            "fits": fits,
        }
        # Zstandard is several times quicker for arrays, but any tool can read what is deflated.
        file.writestr("model.json", to_json(described, open_levels=2), zipfile.ZIP_DEFLATED)
    return sorted(foreign)


def read_model(path: Path, trust: Collection[str] = ()) -> Saved:
    with reading(path, "saved model"), zipfile.ZipFile(path) as file:
        described = versioned(file.read("model.json"), path, FORMAT_VERSION)
        if is_old := described["format_version"] == 1:
            described |= format_1.as_one_fit(described)
        target, about = Target(**described["target"]), described["about"]
        archives = {}
        for index, fit in enumerate(described["fits"]):
            if "estimator" not in fit:
                archives[index] = file.read(_folder(index) + _OUTSIDE)
        if is_old and archives and format_1.is_built_in(archive := Archive(archives[0]), described):
            estimators = {0: format_1.built_in(archive)}
        else:
            _require_trusted(archives.values(), path, trust)
            estimators = {i: _outside(each, path, trust, about) for i, each in archives.items()}
        fits: dict[TrialId, list[Predictor]] = {}
        for index, fit in enumerate(described["fits"]):
            preparer = unpacked(fit["preparer"], file)
            predictor = Predictor(
                estimators[index] if index in estimators else unpacked(fit["estimator"], file),
                format_1.preparer(preparer) if isinstance(preparer, dict) else preparer,
                target.n_classes,
                np.array(fit["present"], np.int64),
                fit["by_argmax"],
                unpacked(fit.get("handover"), file),
                fit.get("labels"),
            )
            fits.setdefault(TrialId(*fit["trial"]), []).append(predictor)
        schema = Schema([Column(**column) for column in described["columns"]])
        saved = Saved(schema, target, fits, Formula.restore(described["formula"]), about)
        saved.require_sound()
        return saved


def _folder(index: int) -> str:
    return f"{index}/" if index else ""


def _require_trusted(archives: Iterable[bytes], path: Path, trust: Collection[str]) -> None:
    if foreign := {name for each in archives for name in outside.foreign_types(each, trust)}:
        raise InputError(
            f"{path} holds code that wineeval does not know; if you trust it, give --trust "
            + ",".join(sorted(foreign))
        )


def _outside(stored: bytes, path: Path, trust: Collection[str], about: dict[str, Any]) -> Any:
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
