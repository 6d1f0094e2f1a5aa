"""What run.json holds, and the way to the files beside it."""

import json
import math
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from wineeval.data.sketch import COUNTERS
from wineeval.data.target import Target
from wineeval.errors import InputError
from wineeval.experiment import Experiment
from wineeval.protocol.metric import Metric
from wineeval.protocol.scoring import Predictions
from wineeval.store.files import reading, to_json, versioned, write_text
from wineeval.store.predictions import digest, read_predictions
from wineeval.store.trial import Curves, Result, Trial
from wineeval.wording import listed

FORMAT_VERSION = 2
RECORD, PREDICTIONS, CURVES = "run.json", "predictions.parquet", "curves.json"


@dataclass(frozen=True)
class DataSummary:
    """`split` is "folds", "forward", "holdout", "test" or "given". The lists have one entry a fold;
    `train_counts` are its training rows of each class or level, before balancing. `decisions`
    qualify every score, and go wherever the scores go. `sketch` is empty in format 1."""

    name: str
    fingerprint: str
    rows: int
    features: list[str]
    target: Target
    copies: str
    split: str
    folds_digest: str
    train_rows: list[int]
    test_rows: list[int]
    train_counts: list[list[int]]
    notes: list[str]
    group: str | None = None
    decisions: list[str] = field(default_factory=list)
    sketch: list[int] = field(default_factory=list)

    def difference(self, new: DataSummary) -> str | None:
        """Why scores on the two cannot be compared, if they cannot."""
        if self.target != new.target:
            changed = [k for k, v in vars(self.target).items() if v != getattr(new.target, k)]
            both = (getattr(data.target, changed[0]) for data in (self, new))
            return f"the target differs in its {changed[0]}: " + " against ".join(map(str, both))
        if self.features != new.features:
            only_one = sorted(set(self.features) ^ set(new.features))
            return f"the features differ: {listed(only_one) or 'in their order'}"
        if self.fingerprint != new.fingerprint:
            sizes = f"{self.name} with {self.rows:,} rows against {new.name} with {new.rows:,}"
            return f"the data differ: {sizes}, and the values are not the same"
        if self.folds_digest != new.folds_digest:
            return "the folds differ"
        return None


@dataclass(frozen=True)
class MetricSummary:
    """Enough to rank and show a metric whose code is absent. None is no bound."""

    title: str
    higher_is_better: bool
    lowest: float | None
    highest: float | None

    @classmethod
    def of(cls, metric: Metric) -> MetricSummary:
        lowest, highest = (bound if math.isfinite(bound) else None for bound in metric.bounds)
        return cls(metric.title, metric.higher_is_better, lowest, highest)

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1


@dataclass(frozen=True)
class Record:
    """`file` is where it was read from, and `format` that file's version. One kept alone, as a
    baseline, has no predictions."""

    experiment: Experiment
    data: DataSummary
    sort: str
    metrics: dict[str, MetricSummary]
    provenance: dict[str, Any]
    trials: list[Trial] = field(default_factory=list)
    file: Path = Path()
    format: int = FORMAT_VERSION

    @property
    def has_predictions(self) -> bool:
        return self.file.name == RECORD and self.file.with_name(PREDICTIONS).exists()

    def predictions_file(self) -> Path:
        if not self.has_predictions:
            raise InputError(f"this needs the run's {PREDICTIONS}, which is not beside {self.file}")
        return self.file.with_name(PREDICTIONS)

    def predictions_of(self, trial: Trial) -> Predictions:
        path, group = self.predictions_file(), [t.id for t in self.trials if t.ok].index(trial.id)
        with reading(path, "table of predictions"):
            found = read_predictions(path, self.data.target, group)
            if digest(found) != trial.digest:
                raise ValueError(f"{trial.name} differs from its digest in run.json")
            return found

    def curves_of(self, trial: Trial) -> Curves:
        return self._curves.get("/".join(trial.id.parts), [])

    def result_of(self, trial: Trial) -> Result:
        return Result(
            trial, self.predictions_of(trial) if trial.ok else None, self.curves_of(trial)
        )

    @cached_property
    def _curves(self) -> dict[str, Curves]:
        if not self.has_predictions or not (path := self.file.with_name(CURVES)).exists():
            return {}
        with reading(path, "table of curves"):
            return dict(json.loads(path.read_bytes()))


def write_record(record: Record, path: Path, **more: Any) -> None:
    """`more` are further top-level keys."""
    stored = {
        "format_version": FORMAT_VERSION,
        **more,
        "experiment": asdict(record.experiment),
        "data": asdict(record.data),
        "sort": record.sort,
        "metrics": {name: vars(metric) for name, metric in record.metrics.items()},
        "provenance": record.provenance,
        "trials": [trial.stored() for trial in record.trials],
    }
    write_text(path, to_json(stored, open_levels=4))


def read_record(path: Path) -> Record:
    with reading(path, "run"):
        return restore_record(versioned(path.read_bytes(), path, FORMAT_VERSION), path)


def restore_record(stored: dict[str, Any], path: Path) -> Record:
    try:
        experiment = Experiment(**stored["experiment"])
    except InputError as error:
        raise ValueError(error) from None
    record = Record(
        experiment,
        _summary(stored["data"]),
        stored["sort"],
        {name: MetricSummary(**metric) for name, metric in stored["metrics"].items()},
        dict(stored["provenance"]),
        [Trial.restore(trial) for trial in stored["trials"]],
        path,
        stored["format_version"],
    )
    for trial in record.trials:
        if trial.ok and not {record.sort, *record.metrics} <= set(trial.scores):
            raise ValueError(f"{trial.name} lacks a score")
    return record


def _summary(stored: dict[str, Any]) -> DataSummary:
    warnings = [note for note in stored["notes"] if note.startswith("WARNING")]  # format 1's
    stored.setdefault("decisions", warnings)
    stored["target"] = Target(**stored["target"])
    if len(sketch := [int(count) for count in stored.pop("sketch", [])]) not in (0, COUNTERS):
        raise ValueError("the table's sketch is not whole")
    return DataSummary(**stored, sketch=sketch)
