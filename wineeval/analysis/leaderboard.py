"""A run's trials in order, with intervals, ties and timings."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from wineeval.analysis.recommendation import Recommendation, recommend
from wineeval.analysis.uncertainty import Comparison, around, half_width
from wineeval.errors import InputError
from wineeval.protocol.metrics import HEADLINE, find_metric, spelled
from wineeval.protocol.outside_metrics import Scorers
from wineeval.protocol.scoring import score
from wineeval.protocol.trial_id import TrialId
from wineeval.store.record import MetricSummary, Record
from wineeval.store.trial import Trial


def with_metrics(
    stored: Record,
    metrics: Iterable[str] = (),
    sort: str | None = None,
    scorers: Scorers = frozendict(),
) -> Record:
    """The record, ranked by `sort`, with any metric that it lacks worked out from predictions."""
    record, target = stored, stored.data.target

    def canonical(name: str) -> str:
        known = [found for found in (name, spelled(name)) if found in record.metrics]
        return known[0] if known else find_metric(name, target, scorers).name

    record = replace(record, sort=canonical(sort or record.sort))
    wanted = dict.fromkeys([*map(canonical, metrics), record.sort])
    lacking = [find_metric(name, target, scorers) for name in wanted if name not in record.metrics]
    if not lacking:
        return record
    if not stored.has_predictions:
        raise InputError(f"{stored.file} has no {lacking[0].name}, and no predictions beside it")
    trials = [
        replace(t, scores=t.scores | score(stored.predictions_of(t), lacking)) if t.ok else t
        for t in record.trials
    ]
    added = {metric.name: MetricSummary.of(metric) for metric in lacking}
    return replace(record, trials=trials, metrics=record.metrics | added)


def with_decisions(scores: pd.DataFrame, decisions: Sequence[str]) -> pd.DataFrame:
    """CSV and JSON have no place for notes, so what qualifies the scores stands in each row."""
    return scores.assign(decisions=" ".join(decisions)) if decisions else scores


@dataclass(frozen=True)
class Board:
    record: Record

    @cached_property
    def compared(self) -> Comparison | None:
        return Comparison.of(self.record, self.record.sort)

    @property
    def ranked(self) -> list[Trial]:
        """The trials that have the sort metric, best first."""
        return self.compared.trials if self.compared else []

    @cached_property
    def recommendation(self) -> Recommendation | None:
        return recommend(self.record, self.compared) if self.compared else None

    @cached_property
    def trials(self) -> list[Trial]:
        rest = [trial for trial in self.record.trials if trial.id not in self._places]
        return self.ranked + sorted(rest, key=lambda trial: (not trial.ok, not trial.broke))

    def value(self, trial: Trial) -> float:
        return trial.scores[self.record.sort].value

    def is_tied(self, trial: Trial) -> bool:
        """Whether it may be the best."""
        place = self._places.get(trial.id)
        return bool(self.compared and place is not None and not self.compared.behind[place])

    def is_recommended(self, trial: Trial) -> bool:
        return bool(self.recommendation and self.recommendation.trial == trial.name)

    def interval(self, trial: Trial, name: str) -> tuple[float, float, float]:
        """The score, and the ends of its 95% interval."""
        if not trial.ok:
            return math.nan, math.nan, math.nan
        value, half = trial.scores[name].value, half_width(trial, name, self.record.data)
        return value, *around(value, half, self.record.metrics[name])

    def frame(self) -> pd.DataFrame:
        frame = pd.DataFrame([self._row(trial) | self._advice(trial) for trial in self.trials])
        return with_decisions(frame, self.record.data.decisions)

    @cached_property
    def _places(self) -> dict[TrialId, int]:
        return {trial.id: place for place, trial in enumerate(self.ranked)}

    def _advice(self, trial: Trial) -> dict[str, Any]:
        """The figures stand in the recommended row, and the sentences in every row."""
        advice = self.recommendation
        figures = [math.nan] * 3
        if advice and self.is_recommended(trial):
            figures = [advice.expected, advice.low, advice.high]
        return {
            "recommended": self.is_recommended(trial),
            **dict(zip(("expected", "expected_low", "expected_high"), figures, strict=True)),
            "recommendation": " ".join(advice.lines) if advice else "",
        }

    def _row(self, trial: Trial) -> dict[str, Any]:
        def scores(names: Iterable[str]) -> dict[str, float]:
            return {
                name + suffix: value
                for name in names
                for suffix, value in zip(
                    ("", "_low", "_high"), self.interval(trial, name), strict=True
                )
            }

        headline = HEADLINE[self.record.data.target.kind]
        return {
            "model": trial.id.model,
            "balance": trial.id.balance,
            "status": trial.status,
            **scores(headline),
            "tied_with_best": self.is_tied(trial),
            "fit_s": trial.mean("fit_s"),
            "rows_per_s": trial.rows_per_s,
            "device": trial.device,
            "note": trial.note,
            "prepare": trial.id.prepare,
            "stacked": trial.stacked,
            "samples_per_s": trial.samples_per_s,
            "predict_s": trial.mean("predict_s"),
            **scores(name for name in self.record.metrics if name not in headline),
        }
