"""The metrics' arithmetic. It equals scikit-learn's, without the import or the input checks."""

from collections.abc import Callable

import numpy as np

from wineeval.data.schema import Floats
from wineeval.protocol.outcome import Outcome, Output, ratio

# Far below any tolerance that a user means, far above the error of subtracting decimals.
ROUNDING = 1e-9


class Undefined(Exception):
    """These rows have no such score. The message is the reason."""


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
    return float(ratio(outcome.tallies[0].sum(), outcome.tallies[1].sum()))


def balanced_accuracy(outcome: Outcome) -> float:
    return float(class_recall(outcome)[outcome.tallies[1] > 0].mean())


def weighted_f1(outcome: Outcome) -> float:
    return float(ratio(class_f(outcome) @ outcome.tallies[1], outcome.tallies[1].sum()))


def point_auc(outcome: Outcome) -> float:
    present = outcome.tallies[1] > 0
    if present.sum() < 2:
        return np.nan
    lift = class_recall(outcome) - class_false_positive_rate(outcome)
    return float((1 + lift[present].mean()) / 2)


def mcc(outcome: Outcome) -> float:
    hits, true, predicted = (ratio(tally, outcome.tallies[1].sum()) for tally in outcome.tallies)
    spread = (1 - true @ true) * (1 - predicted @ predicted)
    return float((hits.sum() - true @ predicted) / np.sqrt(spread)) if spread > 0 else 0.0


def quadratic_kappa(outcome: Outcome) -> float:
    _, true, predicted = outcome.tallies
    ranks = np.arange(len(true))
    costs = (ranks[:, None] - ranks) ** 2.0
    expected = ratio(true @ costs @ predicted, true.sum())
    return float(1 - (costs * outcome.confusion).sum() / expected) if expected else np.nan


def cost(outcome: Outcome) -> float:
    """The mean for a row."""
    return float(ratio((outcome.confusion * outcome.target.costs).sum(), outcome.confusion.sum()))


def within_one(outcome: Outcome) -> float:
    return outcome.mean(np.abs(outcome.output.prediction - outcome.truth) <= 1)


def net_of_folds(formula: Callable[[Outcome], float]) -> Callable[[Outcome], float]:
    """For a score of the labels whose best is 1 and whose value by chance is fixed.

    Where the folds' shares of the classes differ, an answer that only tells the folds apart gains
    or loses by pooling. So the score is rescaled to put answers shuffled within their folds at
    chance, as those shuffled among all rows are.
    """

    def by_chance(outcome: Outcome, parts: list[Outcome]) -> float:
        expected = sum(ratio(np.outer(*part.tallies[1:]), part.tallies[1].sum()) for part in parts)
        cells = np.divmod(np.arange(np.size(expected)), outcome.target.n_classes)
        return formula(Outcome.of(outcome.target, cells[0], Output(cells[1]), np.ravel(expected)))

    def compute(outcome: Outcome) -> float:
        value = formula(outcome)
        if not outcome.is_uneven:
            return value
        chance, by_folds = by_chance(outcome, [outcome]), by_chance(outcome, outcome.folds)
        if by_folds > 1 - ROUNDING:
            return np.nan
        return round(chance + (1 - chance) * (value - by_folds) / (1 - by_folds), 12)

    return compute


def over_folds(formula: Callable[[Outcome], float], outcome: Outcome) -> float:
    """The mean over the folds that have the score. Ranks mean nothing between two fits."""
    found = [value for part in outcome.folds if not np.isnan(value := formula(part))]
    return float(np.mean(found)) if found else np.nan


def log_loss(outcome: Outcome) -> float:
    if outcome.output.scores is None or not outcome.output.are_probabilities:
        return np.nan
    given = outcome.output.scores[np.arange(len(outcome.truth)), outcome.truth]
    return -outcome.mean(np.log(np.maximum(given, np.finfo(float).eps)))


def mse(outcome: Outcome) -> float:
    return outcome.mean(outcome.errors**2)


def brier(outcome: Outcome) -> float:
    """Of the positive class; with more classes, summed over them all."""
    if outcome.output.scores is None or not outcome.output.are_probabilities:
        return np.nan
    k = outcome.target.n_classes
    misses = (outcome.output.scores - (outcome.truth[:, None] == np.arange(k))) ** 2
    return outcome.mean(misses.sum(axis=1)) / (2 if k == 2 else 1)


def mape(outcome: Outcome) -> float:
    if not outcome.truth.all():
        raise Undefined("the target is 0 in some rows")
    return outcome.mean(np.abs(outcome.errors / outcome.truth))


def rmsle(outcome: Outcome) -> float:
    if min(outcome.truth.min(), outcome.output.prediction.min()) <= -1:
        raise Undefined("a target or a prediction is -1 or less")
    return outcome.mean((np.log1p(outcome.output.prediction) - np.log1p(outcome.truth)) ** 2) ** 0.5


def r2(outcome: Outcome) -> float:
    spread = outcome.mean((outcome.truth - outcome.mean(outcome.truth)) ** 2)
    return 1 - mse(outcome) / spread if np.ptp(outcome.truth) and spread else np.nan


def pearson_r(outcome: Outcome) -> float:
    if not np.ptp(outcome.truth):
        return np.nan
    if not np.ptp(outcome.output.prediction):
        return 0.0
    a, b = (each - outcome.mean(each) for each in (outcome.truth, outcome.output.prediction))
    return float(
        ratio(outcome.mean(a * b), outcome.mean(a * a) ** 0.5 * outcome.mean(b * b) ** 0.5)
    )


def within(outcome: Outcome, tolerance: float) -> float:
    return outcome.mean(np.abs(outcome.errors) <= tolerance * (1 + ROUNDING))


def mean_over_levels(outcome: Outcome, losses: Floats) -> float:
    counts = np.bincount(outcome.levels, outcome.weight)
    losses = losses if outcome.weight is None else losses * outcome.weight
    return float(ratio(np.bincount(outcome.levels, losses), counts)[counts > 0].mean())
