"""One row of a run: its status, its scores and what its fits took."""

import math
import statistics
from dataclasses import dataclass, field
from typing import Any

from wineeval.protocol.rules import Rule
from wineeval.protocol.scoring import Predictions, Score
from wineeval.protocol.trial_id import TrialId

STATUSES = ("ok", "skipped", "failed", "timeout", "dropped")
EVEN_CLASSES = "the classes are already even"

# For each fold, each measure's value by epoch.
type Curves = list[dict[str, list[float]]]


@dataclass(frozen=True)
class Exit:
    """The heat of a race that dropped a trial. `luck` is how much that heat's choice flatters the
    final `metric` of those that went on."""

    heat: int
    metric: str
    luck: float


@dataclass(frozen=True)
class Trial:
    """`recipe` is what the label stands for. `fits` holds lists with one value for each fold.
    `rule` makes its answers of its sources', as learned from all that the run predicted."""

    id: TrialId
    recipe: dict[str, Any]
    status: str
    note: str = ""
    device: str = ""
    digest: str = ""
    scores: dict[str, Score] = field(default_factory=dict)
    fits: dict[str, list[Any]] = field(default_factory=dict)
    rule: Rule | None = None
    exit: Exit | None = None

    @property
    def name(self) -> str:
        return self.id.name

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def is_dummy(self) -> bool:
        return bool(self.recipe["model"] == "dummy")

    @property
    def is_blend(self) -> bool:
        """Whether its answers, and its times, are other models'."""
        return "members" in self.fits

    @property
    def broke(self) -> bool:
        return self.status in ("failed", "timeout")

    @property
    def was_spared(self) -> bool:
        """Whether it was left out only to save time, so that its having no score is no loss."""
        return self.status == "dropped" or (self.status, self.note) == ("skipped", EVEN_CLASSES)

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
        scores = {name: vars(score) for name, score in self.scores.items()}
        rest = {k: v for k, v in vars(self).items() if k not in ("id", "rule", "exit")}
        rest |= {"exit": vars(self.exit)} if self.exit else {}
        rule = {"rule": self.rule.stored()} if self.rule else {}
        return vars(self.id) | rest | {"scores": scores} | rule

    @classmethod
    def restore(cls, stored: dict[str, Any]) -> Trial:
        scores = {name: _score(score) for name, score in stored["scores"].items()}
        rest: dict[str, Any] = stored | {"scores": scores}
        rest["rule"] = Rule.restore(stored["rule"]) if "rule" in stored else None
        if found := stored.get("exit"):
            rest["exit"] = Exit(int(found["heat"]), str(found["metric"]), float(found["luck"]))
        trial = cls(TrialId(*map(rest.pop, ("model", "prepare", "balance"))), **rest)
        if trial.status not in STATUSES or not all(
            isinstance(part, str) for part in trial.id.parts
        ):
            raise ValueError(f"a trial is not valid: {trial.id.parts}, {trial.status}")
        if trial.ok and not sum(trial.fits["fit_s"]) + sum(trial.fits["rows"]) >= 0:
            raise ValueError("a trial's timings are not valid")
        return trial


@dataclass(frozen=True)
class Result:
    """A trial with what is stored beside it. `probed` is what a probe found in each fold."""

    trial: Trial
    predictions: Predictions | None = None
    curves: Curves = field(default_factory=list)
    probed: list[Any] = field(default_factory=list)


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
