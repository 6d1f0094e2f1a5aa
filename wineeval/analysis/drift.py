"""How far a score moves when the folds stay and only the model's randomness changes."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from wineeval.store.record import Record, Trial

# For a whole table, were the errors known exactly; docs/statistics.md has the measured rates.
FALSE_ALARMS = 0.003
# A change below this share of the score passes, however certain it is.
NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class Drift:
    """`change` is new minus old, and `limit` the size up to which reseeding explains it."""

    change: float
    limit: float


def drift(pairs: list[tuple[Trial, Trial]], metric: str, base: Record, tests: int) -> Drift:
    """Of the mean over these (old, new) trials, as one of so many tests in a table.

    The paired jackknife takes each row's change as independent, but one fit moves all its test
    rows together, and the more so the fewer rows it had. That widens a pair's share of the error,
    and lessens its weight in the mean. The paired fold scores give a second estimate.
    """
    data, repeats = base.data, base.experiment.repeats
    olds, news = ([trial.scores[metric] for trial in side] for side in zip(*pairs, strict=True))
    widening = np.array([1 + np.mean(data.test_rows) / old.mean("rows") for old, _ in pairs])
    weights = 1 / widening / (1 / widening).sum()
    both = list(zip(olds, news, strict=True))
    terms = (weights * np.sqrt(widening)) @ [new.jackknife() - old.jackknife() for old, new in both]
    by_fold = weights @ [np.subtract(new.folds, old.folds) for old, new in both]
    by_fold = by_fold[np.isfinite(by_fold)]
    fold_variance = by_fold.var(ddof=1) / len(by_fold) if len(by_fold) > 1 else 0.0
    freedom = max(1, len(terms) - 1) * repeats
    noise = -stdtrit(freedom, FALSE_ALARMS / tests) * math.sqrt(max(terms @ terms, fold_variance))
    before, after = (float(weights @ [score.value for score in side]) for side in (olds, news))
    return Drift(after - before, max(float(noise), NEGLIGIBLE * abs(before)))
