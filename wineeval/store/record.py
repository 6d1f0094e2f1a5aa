"""A run without its predictions: what run.json holds."""

import math
import statistics
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from wineeval.data.target import Target
from wineeval.errors import InputError
from wineeval.experiment import Experiment
from wineeval.protocol.metrics import Metric
from wineeval.protocol.scoring import Score
from wineeval.store.files import reading, to_json, versioned, write_text
from wineeval.wording import listed

FORMAT_VERSION = 1
STATUSES = ("ok", "skipped", "failed", "timeout")

# Model label, preparation, balancing.
Key = tuple[str, str, str]


@dataclass(frozen=True)
class Trial:
    """`recipe` is what the label stands for. `fits` holds lists with one value for each fold."""

    model: str
    prepare: str
    balance: str
    recipe: dict[str, Any]
    status: str
    note: str = ""
    device: str = ""
    digest: str = ""
    scores: dict[str, Score] = field(default_factory=dict)
    fits: dict[str, list[Any]] = field(default_factory=dict)

    @property
    def key(self) -> Key:
        return self.model, self.prepare, self.balance

    @property
    def name(self) -> str:
        return "/".join(part for part in self.key if part != "none")

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def broke(self) -> bool:
        return self.status in ("failed", "timeout")

    @property
    def stacked(self) -> bool:
        """Whether its time is a share of a stack's."""
        return any(size > 1 for size in self.fits.get("stack", ()))

    @property
    def rows_per_s(self) -> float:
        return self.mean("rows") / self.mean("fit_s")

    @property
    def samples_per_s(self) -> float:
        """Rows x epochs over seconds, of the fits that were tested; NaN without epochs."""
        if "epochs" not in self.fits:
            return math.nan
        pairs = zip(self.fits["rows"], self.fits["epochs"], strict=True)
        seconds = sum(self.fits["fit_s"]) - sum(self.fits.get("search_s", ()))
        return float(sum(rows * epochs for rows, epochs in pairs) / max(seconds, 1e-6))

    def mean(self, fact: str) -> float:
        """Over the folds; NaN for a trial that has none."""
        return statistics.fmean(self.fits.get(fact) or [math.nan])

    def stored(self) -> dict[str, Any]:
        return vars(self) | {"scores": {name: vars(score) for name, score in self.scores.items()}}

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Trial:
        scores = {name: _score(score) for name, score in stored["scores"].items()}
        trial = replace(cls(**stored), scores=scores)
        if trial.status not in STATUSES or not all(isinstance(part, str) for part in trial.key):
            raise ValueError(f"a trial is not valid: {trial.key}, {trial.status}")
        if trial.ok and not sum(trial.fits["fit_s"]) + sum(trial.fits["rows"]) >= 0:
            raise ValueError("a trial's timings are not valid")
        return trial


@dataclass(frozen=True)
class DataSummary:
    """`split` is "folds", "forward", "holdout" or "test". The lists have one entry for each fold;
    `train_counts` are its training rows of each class or level, before balancing."""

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
    experiment: Experiment
    data: DataSummary
    sort: str
    metrics: dict[str, MetricSummary]
    provenance: dict[str, Any]
    trials: list[Trial] = field(default_factory=list)


def write_record(record: Record, path: Path) -> None:
    stored = {"format_version": FORMAT_VERSION, **vars(record)} | {
        "experiment": asdict(record.experiment),
        "data": asdict(record.data),
        "metrics": {name: vars(metric) for name, metric in record.metrics.items()},
        "trials": [trial.stored() for trial in record.trials],
    }
    write_text(path, to_json(stored, open_levels=4))


def read_record(path: Path) -> Record:
    with reading(path, "run"):
        stored = versioned(path.read_bytes(), path, FORMAT_VERSION)
        try:
            experiment = Experiment(**stored["experiment"])
        except InputError as error:
            raise ValueError(error) from None
        record = Record(
            experiment,
            DataSummary(**stored["data"] | {"target": Target(**stored["data"]["target"])}),
            stored["sort"],
            {name: MetricSummary(**metric) for name, metric in stored["metrics"].items()},
            dict(stored["provenance"]),
            [Trial.restore(trial) for trial in stored["trials"]],
        )
        for trial in record.trials:
            if trial.ok and not {record.sort, *record.metrics} <= set(trial.scores):
                raise ValueError(f"{trial.name} lacks a score")
        return record


def _score(stored: dict[str, Any]) -> Score:
    def number(value: Any) -> float:
        return math.nan if value is None else float(value)

    return Score(
        number(stored["value"]),
        [number(fold) for fold in stored["folds"]],
        [int(shift) for shift in stored["shifts"]],
        float(stored["unit"]),
        float(stored["grain"]),
    )
