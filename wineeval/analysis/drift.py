"""How far a score moves when the folds stay and only the model's randomness changes."""

import math

import numpy as np
from scipy.special import ndtri

from wineeval.protocol.scoring import Score

FALSE_ALARMS = 0.005


def allowed_change(pairs: list[tuple[Score, Score]], tests: int) -> float:
    """The limit for the mean change over these (old, new) scores, in a table of so many tests."""
    terms = np.mean([new.jackknife() - old.jackknife() for old, new in pairs], axis=0)
    by_fold = np.mean([np.subtract(new.folds, old.folds) for old, new in pairs], axis=0)
    by_fold = by_fold[np.isfinite(by_fold)]
    fold_variance = by_fold.var(ddof=1) / len(by_fold) if len(by_fold) > 1 else 0.0
    variance = max((terms**2).sum(), fold_variance)
    size = abs(float(np.mean([old.value for old, _ in pairs])))
    return max(float(-ndtri(FALSE_ALARMS / tests)) * math.sqrt(variance), 0.01 * size)
