"""How sure a score is, and which trials can be told apart. docs/statistics.md has the rates.

A score varies with the rows that are tested, which a block jackknife measures, and with the rows
that are trained on, which no resampling of predictions shows. Two terms stand for the latter.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtrit

from wineeval.data.schema import Floats
from wineeval.protocol.balance import BALANCINGS
from wineeval.store.record import DataSummary
from wineeval.store.trial import Trial

CONFIDENCE = 0.95
_DRAWS = 2000


def half_width(trial: Trial, metric: str, data: DataSummary) -> float:
    """Half the 95% interval. The grain allows for a rare class that was never hit."""
    score = trial.scores[metric]
    if len(score.shifts) < 2:
        return math.nan
    by_test_rows = (score.jackknife() ** 2).sum()
    variance = by_test_rows * (1 + _leaning(trial, data)) + score.grain**2 / 2
    variance += (_by_training(np.array([score.folds]), data) ** 2).sum()
    return float(stdtrit(len(score.shifts) - 1, (1 + CONFIDENCE) / 2) * math.sqrt(variance))


def told_apart(trials: list[Trial], metric: str, data: DataSummary) -> NDArray[np.bool_]:
    """[trial, trial]: whether the two differ, at 5% for the whole table.

    Each difference is divided by its paired standard error. The threshold is the bootstrap
    quantile of the largest such statistic over all pairs.
    """
    scores = [trial.scores[metric] for trial in trials]
    if len(scores) < 2 or len(scores[0].shifts) < 2:
        return np.zeros((len(scores), len(scores)), bool)
    values = np.array([score.value for score in scores])
    terms = np.array([score.jackknife() for score in scores])  # [trial, block]
    by_test_rows = _squared_distances(terms)
    by_training = _squared_distances(_by_training(np.array([s.folds for s in scores]), data))
    leaning = (terms**2).sum(axis=1) * [_leaning(trial, data) for trial in trials]
    errors = np.sqrt(by_test_rows + by_training + np.add.outer(leaning, leaning))
    threshold = _largest_statistic(terms, by_test_rows)
    return np.abs(np.subtract.outer(values, values)) > threshold * errors + 1e-12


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


def _largest_statistic(terms: Floats, variances: Floats) -> float:
    blocks = terms.shape[1]
    draws = terms @ np.random.RandomState(0).standard_normal((blocks, _DRAWS))  # [trial, draw]
    scales = np.sqrt(np.where(variances > 0, variances, np.inf))
    largest = np.zeros(_DRAWS)
    for trial in range(1, len(terms)):
        statistics = np.abs(draws[:trial] - draws[trial]) / scales[trial, :trial, None]
        np.maximum(largest, statistics.max(axis=0), out=largest)
    tail = min(ndtr(-np.quantile(largest, CONFIDENCE)), (1 - CONFIDENCE) / 2)
    return float(-stdtrit(blocks - 1, tail))
