"""How sure a score is, and which trials can be told apart. docs/statistics.md has the rates."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, stdtrit

from wineeval.data.schema import Floats
from wineeval.protocol.scoring import Score
from wineeval.store.record import DataSummary

CONFIDENCE = 0.95
_DRAWS = 2000


def half_width(score: Score, data: DataSummary) -> float:
    """Half the 95% interval: the wider of two, which miss different things.

    Fold scores, with Nadeau and Bengio's correction, see how training varies. The block jackknife
    sees how the pooled score varies with the test rows, and the grain a rare class never hit.
    """
    level, widths = (1 + CONFIDENCE) / 2, []
    folds = [fold for fold in score.folds if math.isfinite(fold)]
    if len(folds) > 1:
        overlap = sum(data.test_rows) / sum(data.train_rows)
        variance = np.var(folds, ddof=1) * (1 / len(folds) + overlap)
        widths.append(stdtrit(len(folds) - 1, level) * math.sqrt(variance))
    if len(score.shifts) > 1:
        variance = (score.jackknife() ** 2).sum() + score.grain**2
        widths.append(stdtrit(len(score.shifts) - 1, level) * math.sqrt(variance))
    return float(max(widths, default=math.nan))


def told_apart(scores: list[Score], data: DataSummary) -> NDArray[np.bool_]:
    """[trial, trial]: whether the two differ, at 5% for the whole table.

    Each difference is divided by its paired standard error. The threshold is the bootstrap
    quantile of the largest such statistic over all pairs.
    """
    values = np.array([score.value for score in scores])
    if len(scores) < 2 or len(scores[0].shifts) < 2:
        return np.zeros((len(scores), len(scores)), bool)
    terms = np.array([score.jackknife() for score in scores])  # [trial, block]
    by_rows = squared_distances(terms)
    variance = np.maximum(by_rows, _fold_variances(scores, data))
    grains = np.array([score.grain for score in scores])
    variance += np.maximum.outer(grains, grains) ** 2 / 2
    threshold = _largest_statistic(terms, by_rows)
    return np.abs(np.subtract.outer(values, values)) > threshold * np.sqrt(variance) + 1e-12


def squared_distances(points: Floats) -> Floats:
    return np.array([((points - point) ** 2).sum(axis=1) for point in points])


def _fold_variances(scores: list[Score], data: DataSummary) -> Floats:
    """Of each pair's mean difference over the folds."""
    folds = np.array([score.folds for score in scores])  # [trial, fold]
    folds = folds[:, np.isfinite(folds).all(axis=0)]
    n = folds.shape[1]
    if n < 2:
        return np.zeros((len(scores), len(scores)))
    overlap = sum(data.test_rows) / sum(data.train_rows)
    spread = squared_distances(folds - folds.mean(axis=1, keepdims=True)) / (n - 1)
    return spread * max(1 / n, overlap)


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
