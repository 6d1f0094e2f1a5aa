"""The metrics' arithmetic. It equals scikit-learn's, without the import or the input checks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from wineeval.data.schema import Floats
from wineeval.protocol.outcome import Outcome

# Far below any tolerance that a user means, far above the error of subtracting decimals.
ROUNDING = 1e-9


def ratio(top: Any, bottom: Any) -> Floats:
    """Zero where the bottom, and so the top, is zero."""
    return top / np.where(bottom == 0, 1, bottom)


def class_precision(outcome: Outcome) -> Floats:
    hits, _, predicted = outcome.tallies
    return ratio(hits, predicted)


def class_recall(outcome: Outcome) -> Floats:
    hits, true, _ = outcome.tallies
    return ratio(hits, true)


def class_f(outcome: Outcome, beta: float = 1.0) -> Floats:
    hits, true, predicted = outcome.tallies
    return ratio((1 + beta**2) * hits, beta**2 * true + predicted)


def class_false_positive_rate(outcome: Outcome) -> Floats:
    hits, true, predicted = outcome.tallies
    return ratio(predicted - hits, true.sum() - true)


def positive_or_mean(by_class: Floats, outcome: Outcome) -> float:
    positive = outcome.target.positive
    return float(by_class.mean() if positive is None else by_class[positive])


def accuracy(outcome: Outcome) -> float:
    return float(outcome.tallies[0].sum() / len(outcome.truth))


def balanced_accuracy(outcome: Outcome) -> float:
    return float(class_recall(outcome)[outcome.tallies[1] > 0].mean())


def weighted_f1(outcome: Outcome) -> float:
    return float(class_f(outcome) @ outcome.tallies[1] / len(outcome.truth))


def point_auc(outcome: Outcome) -> float:
    present = outcome.tallies[1] > 0
    if present.sum() < 2:
        return np.nan
    lift = class_recall(outcome) - class_false_positive_rate(outcome)
    return float((1 + lift[present].mean()) / 2)


def mcc(outcome: Outcome) -> float:
    hits, true, predicted = (tally / len(outcome.truth) for tally in outcome.tallies)
    spread = (1 - true @ true) * (1 - predicted @ predicted)
    return float((hits.sum() - true @ predicted) / np.sqrt(spread)) if spread > 0 else 0.0


def quadratic_kappa(outcome: Outcome) -> float:
    _, true, predicted = outcome.tallies
    ranks = np.arange(len(true))
    costs = (ranks[:, None] - ranks) ** 2.0
    expected = true @ costs @ predicted / len(outcome.truth)
    return float(1 - (costs * outcome.confusion).sum() / expected) if expected else np.nan


def within_one(outcome: Outcome) -> float:
    return float((np.abs(outcome.output.prediction - outcome.truth) <= 1).mean())


def ranked_counts(is_positive: Any, scores: Floats) -> tuple[Floats, Floats]:
    """True and false positives at each distinct threshold, from none to all."""
    order = np.argsort(-scores)
    ranked = scores[order]
    ends = np.append(np.flatnonzero(ranked[1:] != ranked[:-1]), len(scores) - 1)
    hits = np.cumsum(is_positive[order])[ends]
    return np.append(0.0, hits), np.append(0.0, ends + 1 - hits)


def _over_curves(outcome: Outcome, area: Callable[[Floats, Floats], Any]) -> float:
    """Of the positive class; with more classes, the mean over one against the rest."""
    scores, present = outcome.output.scores, np.flatnonzero(outcome.tallies[1])
    if scores is None or len(present) < 2:
        return np.nan
    classes = present if outcome.target.positive is None else [outcome.target.positive]
    return float(np.mean([area(*ranked_counts(outcome.truth == c, scores[:, c])) for c in classes]))


def roc_auc(outcome: Outcome) -> float:
    return _over_curves(outcome, lambda tp, fp: np.trapezoid(tp / tp[-1], fp / fp[-1]))


def average_precision(outcome: Outcome) -> float:
    return _over_curves(outcome, lambda tp, fp: np.diff(tp) @ (tp[1:] / (tp + fp)[1:]) / tp[-1])


def log_loss(outcome: Outcome) -> float:
    if outcome.output.scores is None or not outcome.output.are_probabilities:
        return np.nan
    given = outcome.output.scores[np.arange(len(outcome.truth)), outcome.truth]
    return float(-np.log(np.maximum(given, np.finfo(float).eps)).mean())


def mse(outcome: Outcome) -> float:
    return float((outcome.errors**2).mean())


def r2(outcome: Outcome) -> float:
    return float(1 - mse(outcome) / outcome.truth.var()) if np.ptp(outcome.truth) else np.nan


def pearson_r(outcome: Outcome) -> float:
    if not np.ptp(outcome.truth):
        return np.nan
    if not np.ptp(outcome.output.prediction):
        return 0.0
    return float(np.corrcoef(outcome.truth, outcome.output.prediction)[0, 1])


def within(outcome: Outcome, tolerance: float) -> float:
    return float((np.abs(outcome.errors) <= tolerance * (1 + ROUNDING)).mean())


def mean_over_levels(outcome: Outcome, losses: Floats) -> float:
    counts = np.bincount(outcome.levels)
    return float(ratio(np.bincount(outcome.levels, losses), counts)[counts > 0].mean())
