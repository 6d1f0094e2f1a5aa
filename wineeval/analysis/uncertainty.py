"""How sure a score is, and which trials can be told apart. docs/statistics.md has the rates.

A score varies with the rows that are tested, which a block jackknife measures, and with the rows
that are trained on, which no resampling of predictions shows. Two terms stand for the latter.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtrit

from wineeval.data.schema import Floats
from wineeval.protocol.balance import BALANCINGS
from wineeval.store.record import DataSummary, MetricSummary, Record
from wineeval.store.trial import Trial

CONFIDENCE = 0.95
_DRAWS = 2000
_ROUNDING = 1e-12


def half_width(trial: Trial, metric: str, data: DataSummary) -> float:
    """Half the 95% interval. The grain allows for a rare class that was never hit."""
    score = trial.scores[metric]
    if len(score.shifts) < 2:
        return math.nan
    by_test_rows = (score.jackknife() ** 2).sum()
    variance = by_test_rows * (1 + _leaning(trial, data)) + score.grain**2 / 2
    variance += (_by_training(np.array([score.folds]), data) ** 2).sum()
    return float(stdtrit(len(score.shifts) - 1, (1 + CONFIDENCE) / 2) * math.sqrt(variance))


class Comparison:
    """Trials scored on the same rows, compared in pairs. `values` are signed so that higher is
    better, and every array is in the order of `trials`."""

    def __init__(
        self, trials: Sequence[Trial], metric: str, sign: int, data: DataSummary, dropped: int
    ) -> None:
        self.entered = len(trials) + dropped
        scores = [trial.scores[metric] for trial in trials]
        self.trials = list(trials)
        self.values: Floats = sign * np.array([score.value for score in scores])
        self._blocks = len(scores[0].shifts)
        self._by_test = sign * np.array([score.jackknife() for score in scores])  # [trial, block]
        self._by_training = _by_training(np.array([score.folds for score in scores]), data)
        self._leanings = np.array([_leaning(trial, data) for trial in trials])

    @classmethod
    def of(cls, record: Record, metric: str) -> Comparison | None:
        return cls.of_trials(record.trials, metric, record.metrics[metric].sign, record.data)

    @classmethod
    def of_trials(
        cls, trials: Sequence[Trial], metric: str, sign: int, data: DataSummary
    ) -> Comparison | None:
        """Of those that have that score, best first."""
        scored = [t for t in trials if t.ok and not math.isnan(t.scores[metric].value)]
        scored.sort(key=lambda trial: -sign * trial.scores[metric].value)
        dropped = sum(trial.exit is not None for trial in trials)
        return cls(scored, metric, sign, data, dropped) if scored else None

    @cached_property
    def errors(self) -> Floats:
        """[trial, trial]: the standard error of the two's difference."""
        leaning = (self._by_test**2).sum(axis=1) * self._leanings
        paired = self._test_variances + _squared_distances(self._by_training)
        return np.sqrt(np.where(paired > 0, paired + np.add.outer(leaning, leaning), 0))

    @cached_property
    def draws(self) -> Floats:
        """[trial, draw]: errors that the scores might hold, by a multiplier bootstrap."""
        return self._by_test @ np.random.RandomState(0).standard_normal((self._blocks, _DRAWS))

    @cached_property
    def margins(self) -> Floats:
        """[trial, other]: the lead by which the other shows that the trial is not the best.

        This is Hsu's comparison with the best: were the trial the best, any other would pass its
        margin in 5% of tables.
        """
        if self._blocks < 2:
            return np.full((len(self.values),) * 2, np.inf)
        scales = np.sqrt(np.where(self._test_variances > 0, self._test_variances, np.inf))
        largest = [
            np.quantile(((self.draws - own) / scale[:, None]).max(axis=0), CONFIDENCE)
            for own, scale in zip(self.draws, scales, strict=True)
        ]
        tails = np.minimum(ndtr(-np.array(largest)), 1 - CONFIDENCE)
        tails *= len(self.trials) / self.entered  # those that a race dropped had their chance too
        return -stdtrit(self._blocks - 1, tails)[:, None] * self.errors + _ROUNDING

    @cached_property
    def behind(self) -> NDArray[np.bool_]:
        """Whether each trial is ruled out as the best."""
        return np.asarray((self.values - self.values[:, None] > self.margins).any(axis=1))

    def flattery(self, count: int) -> float:
        """By how much the mean score of the best `count` is too good for their being the best."""
        picks = np.argsort(-(self.values[:, None] + self.draws), axis=0)[:count]
        corrected = self.values[picks] - np.take_along_axis(
            self.draws - self.draws.mean(0), picks, 0
        )
        return max(0.0, float(self.values[:count].mean() - corrected.mean())) if count else 0.0

    def gain(self, pairs: Sequence[tuple[Trial, Trial]], among: int) -> tuple[float, bool]:
        """How much the first of a pair gains over the second on average, and whether that is more
        than noise, at 5% for `among` such questions together."""
        places = {trial.id: place for place, trial in enumerate(self.trials)}
        sides = [[places[trial.id] for trial in side] for side in zip(*pairs, strict=True)]

        def difference(terms: Floats) -> Floats:
            return np.asarray(terms[sides[0]].mean(axis=0) - terms[sides[1]].mean(axis=0))

        variance = (difference(self._by_test) ** 2).sum()
        variance += (difference(self._by_training) ** 2).sum()
        for side in sides:
            variance += (self._by_test[side].mean(axis=0) ** 2).sum() * self._leanings[side].mean()
        gain = float(difference(self.values))
        limit = -stdtrit(self._blocks - 1, (1 - CONFIDENCE) / 2 / among) * math.sqrt(variance)
        return gain, bool(abs(gain) > limit + _ROUNDING)

    @cached_property
    def _test_variances(self) -> Floats:
        return _squared_distances(self._by_test)


def paired_with_none(trials: Iterable[Trial], part: str) -> dict[str, list[tuple[Trial, Trial]]]:
    """For each balancing or preparation, its trials with their twins that have `none` instead."""
    by_id, pairs = {trial.id: trial for trial in trials}, defaultdict(list)
    for trial in by_id.values():
        if (twin := by_id.get(replace(trial.id, **{part: "none"}), trial)) is not trial:
            pairs[getattr(trial.id, part)].append((trial, twin))
    return pairs


def around(value: float, half: float, metric: MetricSummary) -> tuple[float, float]:
    """An interval's ends, within the metric's bounds."""
    low, high = value - half, value + half
    return (
        low if metric.lowest is None else max(low, metric.lowest),
        high if metric.highest is None else min(high, metric.highest),
    )


def _by_training(folds: Floats, data: DataSummary) -> Floats:
    """Terms [trial, fold] whose squares sum to half of Nadeau and Bengio's allowance for
    overlapping training sets; the jackknife already holds a part of it."""
    folds = folds[:, np.isfinite(folds).all(axis=0)]
    if folds.shape[1] < 2:
        return np.zeros((len(folds), 1))
    overlap = sum(data.test_rows) / sum(data.train_rows)
    centred = folds - folds.mean(axis=1, keepdims=True)
    return centred * math.sqrt(overlap / 2 / (folds.shape[1] - 1))


def _leaning(trial: Trial, data: DataSummary) -> float:
    """The share by which balancing raises the variance: every fold then leans on the same few
    rare rows. It is the root of Kish's design effect of the class weights, less one."""
    counts = np.array([count for count in data.train_counts[-1] if count], float)
    weights = counts ** -(0 if trial.is_dummy else BALANCINGS[trial.id.balance].strength)
    return max(0.0, math.sqrt(counts.sum() * (counts @ weights**2)) / (counts @ weights) - 1)


def _squared_distances(points: Floats) -> Floats:
    return np.array([((points - point) ** 2).sum(axis=1) for point in points])
