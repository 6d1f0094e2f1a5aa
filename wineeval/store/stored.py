"""Finding and opening a finished run."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wineeval.errors import InputError
from wineeval.protocol.scoring import Predictions
from wineeval.store.files import reading
from wineeval.store.predictions import read_predictions
from wineeval.store.record import Record, Trial, read_record

RUNS = Path("results", "runs")
RECORD, PREDICTIONS, CURVES, UNFINISHED = (
    "run.json",
    "predictions.parquet",
    "curves.json",
    "unfinished",
)

# For each fold, each measure's value by epoch.
Curves = list[dict[str, list[float]]]


@dataclass(frozen=True)
class Stored:
    """`path` is the record's file. A record kept alone, as a baseline, has no predictions."""

    path: Path
    record: Record

    @property
    def has_predictions(self) -> bool:
        return self.path.name == RECORD and self.path.with_name(PREDICTIONS).exists()

    def predictions_path(self) -> Path:
        if not self.has_predictions:
            raise InputError(f"this needs the run's {PREDICTIONS}, which is not beside {self.path}")
        return self.path.with_name(PREDICTIONS)

    def predictions(self, trial: Trial) -> Predictions:
        return read_predictions(self.predictions_path(), self.record, trial)

    def curves(self, trial: Trial) -> Curves:
        return self._curves.get("/".join(trial.key), [])

    @cached_property
    def _curves(self) -> dict[str, Curves]:
        path = self.path.with_name(CURVES)
        if not self.has_predictions or not path.exists():
            return {}
        with reading(path, "table of curves"):
            return dict(json.loads(path.read_bytes()))


def open_run(reference: str | os.PathLike[str]) -> Stored:
    """From a run's folder, its record's file, or `latest`."""
    path = locate(reference, RECORD)
    if path.is_dir():
        if (path / UNFINISHED).exists() and not (path / RECORD).exists():
            raise InputError(
                f"the run in {path} is unfinished; finish it with: run --resume {path}"
            )
        path /= RECORD
    return Stored(path, read_record(path))


def locate(reference: str | os.PathLike[str], marker: str) -> Path:
    """`latest` is the folder in results/runs whose `marker` is the newest."""
    if reference != "latest":
        return Path(reference).expanduser()
    found = list(RUNS.glob(f"*/{marker}"))
    if not found:
        raise InputError(f"there is no latest run: {RUNS} holds none with a {marker}")
    return RUNS / max(found, key=lambda path: path.stat().st_mtime_ns).relative_to(RUNS).parts[0]
